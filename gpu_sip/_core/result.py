"""The dtype and layout of a call's result, checked against its inputs, `out` and `out_dtype`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_sip._core.dtypes import DType, as_dtype, name_of
from gpu_sip._core.errors import ArgumentError
from gpu_sip._core.executor import Operands
from gpu_sip._core.operands import Layout, dense_layout


def result_dtype(
    job: str, allowed: Sequence[DType], out: Layout | None, out_dtype: Any = None
) -> DType:
    """The one of `allowed` that the caller asks for, or else the first."""
    name, dtype = "out", out.dtype if out else allowed[0]
    if out_dtype is not None:
        name, dtype = "out_dtype", as_dtype("out_dtype", out_dtype)
    if out and out.dtype != dtype:
        raise TypeError(
            f"out is {name_of(out.dtype)} but out_dtype is {name_of(dtype)}; leave out_dtype out"
        )
    if dtype not in allowed:
        names = " or ".join(dict.fromkeys(map(name_of, allowed)))
        raise TypeError(
            f"{name} is {name_of(dtype)}, but {job} must be {names}; "
            "convert the inputs or the result with astype"
        )
    return dtype


def result_layout(
    job: str, operands: Operands, shape: tuple[int, ...], dtype: DType, like: Layout | None = None
) -> Layout:
    """That of `out`, or of a new array: in C order, or with its axes in the order of `like`'s."""
    out = operands.out or dense_layout(shape, dtype, operands.device, like and like.canonical())
    if out.shape != shape:
        raise ArgumentError(
            "out", f"out has shape {out.shape}, but {job}'s is {shape}; pass that shape"
        )
    return out


def check_same_dtype(a: Layout, b: Layout) -> None:
    if a.dtype != b.dtype:
        raise TypeError(
            f"a is {name_of(a.dtype)} and b is {name_of(b.dtype)}, but they must have one dtype; "
            "convert one with astype"
        )


def batch_shape(a: Layout, b: Layout) -> tuple[int, ...]:
    """Of the result of two batches of matrices."""
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ArgumentError(
            "b",
            f"the batch axes of a, {a.shape[:-2]}, and of b, {b.shape[:-2]}, do not broadcast; "
            "each pair, counted from the right, must be equal or include a 1",
        ) from None
