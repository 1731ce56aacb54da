"""Conversion of NumPy arrays."""

import numpy as np

from gpu_sip._core.dtypes import complex32
from gpu_sip._core.operands import Array


def convert(x: Array, out: Array) -> None:
    if x.dtype == out.dtype or complex32 not in (x.dtype, out.dtype):
        np.copyto(out, x, casting="unsafe")
    else:
        for source, target in zip(_parts(x), _parts(out), strict=True):
            np.copyto(target, source, casting="unsafe")


def _parts(x: Array) -> tuple[Array, Array]:
    if x.dtype == complex32:
        return x["real"], x["imag"]
    return (x.real, x.imag) if x.dtype.kind == "c" else (x, 0)
