"""`cgemm_batched`: its arguments, their checks, and the choice of place."""

from typing import Any

import numpy as np

from gpu_sip._core.call import call
from gpu_sip._core.dtypes import COMPLEX, DType, name_of, widened
from gpu_sip._core.errors import ArgumentError
from gpu_sip._core.executor import Executor, Operands, Operation, Request
from gpu_sip._core.operands import HOST, Array, Layout
from gpu_sip._core.plan import plannable
from gpu_sip._core.result import result_dtype, result_layout
from gpu_sip._core.scalars import as_scalar
from gpu_sip._ops.gemm import host
from gpu_sip._ops.gemm.problem import MAX_SIZE, Op, as_op, lower, matrix_shape


def _prepare(
    operands: Operands, trans_a: object, trans_b: object, reads_out: bool, out_dtype: Any
) -> Executor:
    a, b = operands.inputs
    op_a, op_b = as_op("trans_a", trans_a), as_op("trans_b", trans_b)
    dtype = _result_dtype(a, b, operands.out, out_dtype)
    shape = _result_shape(a, op_a, b, op_b)
    result = result_layout("the product", operands, shape, dtype)
    problem = lower(a, op_a, b, op_b, result, reads_out)
    if operands.device == HOST:
        return host.prepare(operands, result, problem, op_a, op_b)

    from gpu_sip._ops.gemm import gpu

    return gpu.prepare(operands, result, problem)


def _result_dtype(a: Layout, b: Layout, out: Layout | None, out_dtype: Any) -> DType:
    for name, dtype in (("a", a.dtype), ("b", b.dtype)):
        if dtype not in COMPLEX:
            raise TypeError(
                f"{name} is {name_of(dtype)}, but must be complex32, complex64 or complex128; "
                "convert it with astype"
            )
    if a.dtype != b.dtype:
        raise TypeError(
            f"a is {name_of(a.dtype)} and b is {name_of(b.dtype)}, but they must have one dtype; "
            "convert one with gpu_sip.astype"
        )
    job = f"a product of {name_of(a.dtype)}"
    return result_dtype(job, (a.dtype, widened(a.dtype)), out, out_dtype)


def _result_shape(a: Layout, op_a: Op, b: Layout, op_b: Op) -> tuple[int, ...]:
    for name, shape in (("a", a.shape), ("b", b.shape)):
        if len(shape) < 2:
            raise ArgumentError(
                name,
                f"{name} has shape {shape}, but needs at least two axes; "
                "make a vector a column with [..., None]",
            )
        if max(shape[-2:]) > MAX_SIZE:
            raise ArgumentError(
                name,
                f"{name} holds {shape[-2]}x{shape[-1]} matrices, but cgemm_batched takes at most "
                f"{MAX_SIZE}x{MAX_SIZE}; use matmul, from CuPy or NumPy, for larger ones",
            )
    (m, k), (b_rows, n) = matrix_shape(a, op_a), matrix_shape(b, op_b)
    if k != b_rows:
        raise ArgumentError(
            "b",
            f"op(a) is {m}x{k} and op(b) is {b_rows}x{n}, but op(b) needs {k} rows; check the "
            f"shapes {a.shape} and {b.shape} against trans_a={op_a.name} and trans_b={op_b.name}",
        )
    try:
        return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    except ValueError:
        raise ArgumentError(
            "b",
            f"the batch axes of a, {a.shape[:-2]}, and of b, {b.shape[:-2]}, do not broadcast; "
            "each pair, counted from the right, must be equal or include a 1",
        ) from None


_CGEMM_BATCHED = Operation(("a", "b"), _prepare)


def _request(
    a: Array,
    b: Array,
    trans_a: str,
    trans_b: str,
    alpha: complex,
    beta: complex,
    out: Array,
    out_dtype: Any,
) -> Request:
    alpha, beta = as_scalar("alpha", alpha), as_scalar("beta", beta)
    reads_out = bool(beta)
    if reads_out and out is None:
        raise ArgumentError(
            "out", f"beta is {beta}, so out is needed for the term beta * out; pass out, or beta=0"
        )
    options = (trans_a, trans_b, reads_out, out_dtype)
    return _CGEMM_BATCHED, (a, b), out, options, (alpha.real, alpha.imag, beta.real, beta.imag)


@plannable(_request)
def cgemm_batched(
    a: Array,
    b: Array,
    *,
    trans_a: str = "N",
    trans_b: str = "N",
    alpha: complex = 1,
    beta: complex = 0,
    out: Array = None,
    out_dtype: Any = None,
) -> Array:
    """`alpha * op(a) @ op(b) + beta * out`, for batches of complex matrices of up to 32 x 32.

    CuPy arrays are multiplied on their GPU, by one kernel on the current stream, without waiting.
    NumPy arrays are multiplied on the host.

    Args:
        a: complex32, complex64 or complex128, with any strides. The last two axes are the matrix.
        b: Of the same dtype. The leading axes of `a` and `b` broadcast.
        trans_a: op for `a`: "N" as it is, "T" transposed, "C" conjugate-transposed.
        trans_b: The same for `b`.
        alpha: A real or complex number.
        beta: A real or complex number. If it is 0, `out` is not read; otherwise `out` is needed.
        out: Where to write the result. It may have any strides, and may overlap an input.
        out_dtype: complex64 keeps the float32 sums of a complex32 product unrounded.

    Returns:
        `out`, or a new C-ordered array where the inputs are.

    Raises:
        TypeError: An argument has a wrong type or dtype.
        ArgumentError: An argument has a wrong value.
    """
    return call(_request(a, b, trans_a, trans_b, alpha, beta, out, out_dtype))
