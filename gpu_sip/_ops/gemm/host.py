"""Matrix products on the host. NumPy gets them in pieces, so that temporaries stay small."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpu_sip._core.axes import pieces
from gpu_sip._core.dtypes import is_complex_dtype, widened
from gpu_sip._core.executor import Executor, Operands
from gpu_sip._core.operands import HOST, Array, array_at
from gpu_sip._ops.backends.base import Backend, Runner, swapped
from gpu_sip._ops.convert.host import convert
from gpu_sip._ops.gemm import library
from gpu_sip._ops.gemm.activations import DEFINITIONS
from gpu_sip._ops.gemm.checks import Product
from gpu_sip._ops.gemm.epilogue import Epilogue
from gpu_sip._ops.gemm.problem import Gemm, Op
from gpu_sip._ops.host_executor import HostExecutor

_Piece: TypeAlias = tuple[slice, ...]

_PIECE_BYTES = 1 << 22  # measured: at 1 << 19, Python costs a tenth of the time
_MIN_PIECE_ROWS = 512  # of one large product, so that BLAS stays at full speed
# numpy.matmul spends 50 ns on a BLAS call per item. Measured on x86-64, whole-batch arithmetic is
# faster up to 3x3x3 in complex64, and no longer so at that size in complex128.
_MAX_TINY_TERM_BYTES = 3 * 3 * 3 * 8
_MIN_TINY_BATCH = 512
# A BLAS call from Python costs 2 us, and setting up NumPy's loop over the batch 15 us.
_MIN_NUMPY_BATCH, _MAX_NUMPY_TERMS = 8, 32**3


def prepare(operands: Operands, product: Product) -> Executor:
    problem, epilogue, (of_a, of_b, of_result) = product.problem, product.epilogue, product.new_axes
    shape = product.result.shape
    run = _product(problem, shape[: len(shape) + len(of_result) - 2], *product.ops, epilogue)
    is_complex = is_complex_dtype(problem.c.dtype)

    def compute(a: Array, b: Array, bias: Any, out: Array, *scalars: float) -> None:
        reals, imaginaries = scalars[0:6:2], scalars[1:6:2]
        alpha, beta, *shift = map(complex, reals, imaginaries) if is_complex else reals
        if problem.bias:
            bias = np.expand_dims(np.broadcast_to(bias, shape), of_result)
        elif epilogue.shifts:
            (bias,) = shift
        if of_result:
            a, b, out = map(np.expand_dims, (a, b, out), (of_a, of_b, of_result))
        run(a, b, out, alpha, beta, bias, scalars[6:])

    def without_bias(a: Array, b: Array, out: Array, *scalars: float) -> None:
        compute(a, b, None, out, *scalars)

    description = f"{problem}{epilogue}"
    return HostExecutor(
        operands, product.result, compute if problem.bias else without_bias, description
    )


def prepare_runner(problem: Gemm, backend: Backend) -> Runner:
    """For a batch with one axis, whose items BLAS can take."""
    m, n, k = problem.extents
    many_small = problem.count >= _MIN_NUMPY_BATCH and m * n * k <= _MAX_NUMPY_TERMS
    if not problem.listed and (k == 0 or many_small):
        return _numpy_runner(problem)
    item = (k and library.prepare(problem.item(), backend)) or _numpy_runner(problem.item())
    strides = [stride for (stride,) in problem.batch_axes.strides]

    def run(a: Any, b: Any, c: Any, alpha: complex, beta: complex) -> None:
        if problem.listed:
            addresses = [table.tolist() for table in (a, b, c)]
        else:
            addresses = list(map(itertools.count, (a, b, c), strides))
        for _, a, b, c in zip(range(problem.count), *addresses, strict=False):
            item(a, b, c, alpha, beta)

    return run


def _numpy_runner(problem: Gemm) -> Runner:
    if not problem.c.row_major:
        return swapped(_numpy_runner(problem.transposed()))
    operands = (problem.a, problem.b, problem.c)
    layouts = [(x.transposed() if x.conjugate else x).layout(problem.batch, HOST) for x in operands]
    op_a, op_b = (Op.C if x.conjugate else Op.N for x in operands[:2])
    product = np.errstate(all="ignore")(_product(problem, problem.batch, op_a, op_b, Epilogue()))
    return lambda a, b, c, alpha, beta: product(*map(array_at, layouts, (a, b, c)), alpha, beta)


def _product(
    problem: Gemm, batch: tuple[int, ...], op_a: Op, op_b: Op, epilogue: Epilogue
) -> Callable[..., None]:
    """`product(a, b, out, alpha, beta)` on arrays whose batch axes broadcast to `batch`.

    With an epilogue it also takes the bias, as None, a number or an array of the shape of `out`,
    and the activation's parameters.
    """
    m, n, k = problem.extents
    wide = widened(problem.c.dtype)
    piece_items = max(_PIECE_BYTES // max((m * k + k * n + m * n) * wide.itemsize, 1), 1)
    has_temporaries = problem.reads_c or problem.c.dtype != wide or epilogue.activation
    piece_rows = (
        max(_MIN_PIECE_ROWS, _PIECE_BYTES // max(n * wide.itemsize, 1)) if has_temporaries else m
    )
    tiny = min(m, n) > 1 and 0 < m * n * k * wide.itemsize <= _MAX_TINY_TERM_BYTES
    multiply = _tiny_matmul if tiny and math.prod(batch) >= _MIN_TINY_BATCH else np.matmul
    activation = DEFINITIONS[epilogue.activation].function if epilogue.activation else None

    def compute_piece(
        a: Array, b: Array, out: Array, alpha: complex, beta: complex, bias: Any, parameters: Any
    ) -> None:
        sums = multiply(a, b, out if not beta and out.dtype == wide else None)
        # A factor of one is skipped, as it would turn inf + 0j into inf + nanj.
        if alpha != 1 and k:
            sums *= alpha
        if beta:
            sums += _scaled(beta, _widen(out))
        if bias is not None:
            sums += _widen(bias) if problem.bias else bias
        if activation:
            sums = activation(sums, *parameters)
        if sums is not out:
            convert(sums, out)

    def compute(
        a: Array,
        b: Array,
        out: Array,
        alpha: complex,
        beta: complex,
        bias: Any = None,
        parameters: Any = (),
    ) -> None:
        if k == 0 and epilogue.only_scales:
            return _scale(out, beta)
        if out.size <= piece_items * min(m, piece_rows) * n:
            return compute_piece(
                _apply(op_a, a), _apply(op_b, b), out, alpha, beta, bias, parameters
            )
        for piece in pieces(batch, piece_items):
            left, right = _apply(op_a, _select(a, piece)), _apply(op_b, _select(b, piece))
            for first in range(0, m, piece_rows):
                rows = slice(first, first + piece_rows)
                part, part_bias = (
                    out[(*piece, rows)],
                    bias[(*piece, rows)] if problem.bias else bias,
                )
                compute_piece(left[..., rows, :], right, part, alpha, beta, part_bias, parameters)

    return compute


def _scale(out: Array, beta: complex) -> None:
    if not beta:
        out[...] = 0
    elif out.dtype != widened(out.dtype):
        convert(_scaled(beta, _widen(out)), out)
    elif beta != 1:
        out *= beta


def _scaled(factor: complex, x: Array) -> Array:
    return x if factor == 1 else factor * x


def _widen(x: Array) -> Array:
    if (dtype := widened(x.dtype)) == x.dtype:
        return x
    wide = np.empty_like(x, dtype)
    convert(x, wide)
    return wide


def _apply(op: Op, x: Array) -> Array:
    x = _widen(x)
    if op is Op.N:
        return x
    return (x.conj() if op is Op.C else x).swapaxes(-1, -2)


def _tiny_matmul(a: Array, b: Array, out: Array) -> Array:
    """numpy.matmul with the batch as the fastest axis, so that NumPy's loops are long."""
    rank = max(a.ndim, b.ndim)
    a, b = (np.moveaxis(x[(None,) * (rank - x.ndim)], (-2, -1), (0, 1)).copy() for x in (a, b))
    sums = a[:, 0, None] * b[0]
    for step in range(1, len(b)):
        sums += a[:, step, None] * b[step]
    sums = np.moveaxis(sums, (0, 1), (-2, -1))
    if out is None:
        return sums
    out[...] = sums
    return out


def _select(x: Array, piece: _Piece) -> Array:
    """The part of an input that broadcasts against a piece of the result."""
    cuts = zip(piece[len(piece) + 2 - x.ndim :], x.shape, strict=False)
    return x[tuple(cut if extent > 1 else slice(None) for cut, extent in cuts)]
