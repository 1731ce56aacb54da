"""Products that a BLAS library can take as they lie: in one call, with no copy and no compiling."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from gpu_sip._core.dtypes import BLAS_LETTERS, widened
from gpu_sip._cuda.facts import WORD_BYTES
from gpu_sip._ops.backends.base import MAX_INT, Backend, Runner, max_span, swapped
from gpu_sip._ops.gemm.problem import Gemm, Matrices


class Form(NamedTuple):
    """Matrices as BLAS describes them: an op on column-major storage."""

    op: str
    ld: int


def form_of(x: Matrices, listed: bool = False, written: bool = False) -> Form | None:
    """None if BLAS has no way to describe them."""
    size = x.dtype.itemsize
    forms = [] if x.conjugate else [("N", x)]
    if not written:
        forms.insert(
            0 if x.row_major else len(forms), ("C" if x.conjugate else "T", x.transposed())
        )
    for op, stored in forms:
        ld = stored.rows if stored.columns == 1 else stored.column_stride // size
        # Unable to see listed addresses, cuBLAS may take them to be as aligned as the columns.
        aligned = not listed or x.batch_strides[0] % math.gcd(WORD_BYTES, ld * size) == 0
        whole_columns = stored.rows == 1 or stored.row_stride == size
        if aligned and whole_columns and stored.rows <= ld <= MAX_INT:
            return Form(op, ld)
    return None


def forms_of(problem: Gemm) -> tuple[Form | None, ...]:
    a, b, c, listed = problem.a, problem.b, problem.c, problem.listed
    return form_of(a, listed), form_of(b, listed), form_of(c, listed, written=True)


def prepare(problem: Gemm, backend: Backend) -> Runner | None:
    """None if the operands must be packed first. Only a GPU's library takes a batch.

    A listed batch takes the addresses of its tables, on the GPU.
    """
    direct = _gemv(problem, backend) or _gemm(problem, backend)
    if direct is None and (transposed := _gemm(problem.transposed(), backend)):
        return swapped(transposed)
    return direct


def _gemv(problem: Gemm, backend: Backend) -> Runner | None:
    matrix, x, y = problem.a, problem.b, problem.c
    is_one_vector = problem.count == 1 and y.columns == 1 and not x.conjugate
    if not (is_one_vector and x.dtype in BLAS_LETTERS and (form := form_of(matrix))):
        return None
    dtype, sessions = matrix.dtype, backend.sessions
    if max(abs(v.row_stride) * v.rows for v in (x, y)) // dtype.itemsize > max_span(dtype):
        return None
    increments = (each.row_stride // dtype.itemsize or 1 for each in (x, y))
    function = backend.routine("gemv", dtype)
    stored = matrix if form.op == "N" else matrix.transposed()
    op, lda, m, n, incx, incy = backend.constants(*form, stored.rows, stored.columns, *increments)
    x_low, y_low = x.lowest_offset, y.lowest_offset

    def run(a: int, x: int, y: int, alpha: complex, beta: complex) -> None:
        s = sessions.mine.load(dtype, alpha, beta)
        function(s.handle, op, m, n, s.alpha, a, lda, x + x_low, incx, s.beta, y + y_low, incy)

    return run


def _gemm(problem: Gemm, backend: Backend) -> Runner | None:
    form_a, form_b, form_c = forms_of(problem)
    if not (form_a and form_b and form_c):
        return None
    dtype, sessions = widened(problem.a.dtype), backend.sessions
    op_a, lda, op_b, ldb, ldc = backend.constants(*form_a, *form_b, form_c.ld)
    m, n, k, count = backend.constants(*problem.extents, problem.count)
    strided = problem.count > 1 and not problem.listed
    name = "gemmStridedBatched" if strided else "gemmBatched" if problem.listed else "gemm"
    function = backend.product_routine(name, problem.a.dtype, problem.c.dtype)

    if strided:
        stride_a, stride_b, stride_c = (
            x.batch_strides[0] // x.dtype.itemsize for x in (problem.a, problem.b, problem.c)
        )

        def run_strided(a: int, b: int, c: int, alpha: complex, beta: complex) -> None:
            s = sessions.mine.load(dtype, alpha, beta)
            factors = (a, lda, stride_a, b, ldb, stride_b)
            function(
                s.handle, op_a, op_b, m, n, k, s.alpha, *factors, s.beta, c, ldc, stride_c, count
            )

        return run_strided

    batch: tuple[Any, ...] = (count,) if problem.listed else ()

    def run(a: int, b: int, c: int, alpha: complex, beta: complex) -> None:
        s = sessions.mine.load(dtype, alpha, beta)
        function(s.handle, op_a, op_b, m, n, k, s.alpha, a, lda, b, ldb, s.beta, c, ldc, *batch)

    return run


def prepare_scaling(c: Matrices, backend: Backend) -> Runner:
    """C = beta C for one matrix, on a GPU. geam is documented to read no term whose factor is 0."""
    dtype, sessions, low = c.dtype, backend.sessions, c.lowest_offset
    c = replace(c, row_stride=abs(c.row_stride))
    stored = c if form_of(c, written=True) else c.transposed()
    form = form_of(stored, written=True)
    assert form is not None
    function = backend.routine("geam", dtype)
    op, ld, m, n = backend.constants(*form, stored.rows, stored.columns)

    def run(a: int, b: int, c: int, alpha: complex, beta: complex) -> None:
        s = sessions.mine.load(dtype, beta, 0)
        function(s.handle, op, op, m, n, s.alpha, c + low, ld, s.beta, c + low, ld, c + low, ld)

    return run
