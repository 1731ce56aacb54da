"""Random inputs, and how far a product may be from its double-precision value."""

import numpy as np

from gpu_sip._core.dtypes import DType, complex32, complex64, complex128, real_of
from gpu_sip._core.operands import Array
from gpu_sip._ops.convert.api import astype

# Of the largest error over the largest value, for normal random inputs and k up to 32.
TOLERANCES = {complex32: 1e-3, complex64: 2e-6, complex128: 4e-15}
TOLERANCES |= {real_of(dtype): TOLERANCES[dtype] for dtype in (complex64, complex128)}
TOLERANCES[np.dtype(np.float16)] = TOLERANCES[complex32]


def random_complex(generator: np.random.Generator, shape: tuple[int, ...], dtype: DType) -> Array:
    return astype(generator.standard_normal((*shape, 2)).view(complex128)[..., 0], dtype)


def exact_op(x: Array, trans: str) -> Array:
    """op(x) in double precision."""
    wide = astype(x, complex128)
    return wide if trans == "N" else (wide.conj() if trans == "C" else wide).swapaxes(-1, -2)


def relative_error(result: Array, expected: Array) -> float:
    """NaN if the result holds one, so compare it with `<=`. `expected` may broadcast."""
    return float(abs(astype(result, complex128) - expected).max() / abs(expected).max())
