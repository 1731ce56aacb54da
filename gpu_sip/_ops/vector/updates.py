"""The routines that write a vector. Its increment is not 0, unless it has one element."""

import functools
from collections.abc import Callable

from gpu_sip._ops.backends.base import Backend, Runner, do_nothing
from gpu_sip._ops.vector.walk import Vectors, Walk


def axpy(backend: Backend, vectors: Vectors) -> Runner:
    """out += alpha * a"""
    apart = _in_pieces(backend, vectors, _library_axpy)

    @functools.cache
    def in_place() -> Runner:
        """OpenBLAS would form an imaginary part from the real part that it has just written."""
        return _in_pieces(backend, vectors, _library_axpy, copied=(0,))

    def run(x: int, _: int, y: int, alpha: complex, beta: complex) -> None:
        (apart if x != y else in_place())(x, 0, y, alpha, beta)

    return run


def scal(backend: Backend, vectors: Vectors) -> Runner:
    """out *= alpha"""
    return _in_pieces(backend, vectors, _library_scal)


def copy(backend: Backend, vectors: Vectors) -> Runner:
    """out = a. CuPy binds no copy routine, and the backends' own take any length and increment."""
    if vectors.n == 0:
        return do_nothing
    source, _, target = (each or 0 for each in vectors.forwards().increments)
    move = backend.copier(*(vectors.layout(each, backend.device) for each in (source, target)))
    origin = vectors.offset(source, 0)

    def run(x: int, _: int, y: int, alpha: complex, beta: complex) -> None:
        if x != y:  # else they are the same vector
            move(x + origin, y)

    return run


def _in_pieces(
    backend: Backend,
    vectors: Vectors,
    prepare: Callable[[Backend, Vectors], Runner],
    copied: tuple[int, ...] = (),
) -> Runner:
    if vectors.n == 0:
        return do_nothing
    walk = Walk(backend, vectors, prepare, copied)

    def run(a: int, b: int, out: int, alpha: complex, beta: complex) -> None:
        for run_piece, addresses in walk.pieces(a, b, out):
            run_piece(*addresses, alpha, beta)

    return walk.whole or run


def _library_axpy(backend: Backend, vectors: Vectors) -> Runner:
    dtype, sessions = vectors.dtype, backend.sessions
    function = backend.routine("axpy", dtype)
    n, incx, incy = backend.constants(*vectors.sizes)

    def run(x: int, _: int, y: int, alpha: complex, beta: complex) -> None:
        session = sessions.mine.load(dtype, alpha, beta)
        function(session.handle, n, session.alpha, x, incx, y, incy)

    return run


def _library_scal(backend: Backend, vectors: Vectors) -> Runner:
    dtype, sessions = vectors.dtype, backend.sessions
    function = backend.routine("scal", dtype)
    n, incx = backend.constants(*vectors.sizes)

    def run(_: int, __: int, x: int, alpha: complex, beta: complex) -> None:
        if alpha != 1:  # which would turn inf + 0j into inf + nanj
            session = sessions.mine.load(dtype, alpha, beta)
            function(session.handle, n, session.alpha, x, incx)

    return run
