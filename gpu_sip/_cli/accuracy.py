"""Random inputs, and how far a result may be from its exact value."""

from typing import NamedTuple

import numpy as np

from gpu_sip._core.dtypes import DType, complex32, complex64, complex128, real_of
from gpu_sip._core.operands import Array
from gpu_sip._ops.convert.api import astype
from gpu_sip._ops.fft.factors import has_no_prime_above

# Of the largest error over the largest value, for normal random inputs and k up to 32.
TOLERANCES = {complex32: 1e-3, complex64: 2e-6, complex128: 4e-15}
TOLERANCES |= {real_of(dtype): TOLERANCES[dtype] for dtype in (complex64, complex128)}
TOLERANCES[np.dtype(np.float16)] = TOLERANCES[complex32]


class Outcome(NamedTuple):
    label: str
    dtype: DType
    error: float
    tolerance: float | None = None  # None for that of the dtype

    @property
    def passed(self) -> bool:
        return self.error <= (self.tolerance or TOLERANCES[self.dtype])


def is_smooth(n: int) -> bool:
    return has_no_prime_above(n, 13)


def transform_tolerance(n: int, point: DType) -> float:
    """Of the relative L2 error."""
    return 2e-15 if point == complex128 else 4e-7 if is_smooth(n) else 1e-6


def random_complex(generator: np.random.Generator, shape: tuple[int, ...], dtype: DType) -> Array:
    return astype(generator.standard_normal((*shape, 2)).view(complex128)[..., 0], dtype)


def exact_op(x: Array, trans: str) -> Array:
    """op(x) in double precision."""
    wide = astype(x, complex128)
    return wide if trans == "N" else (wide.conj() if trans == "C" else wide).swapaxes(-1, -2)


def relative_error(result: Array, expected: Array) -> float:
    """NaN if the result holds one, so compare it with `<=`. `expected` may broadcast."""
    return float(abs(astype(result, complex128) - expected).max() / abs(expected).max())


def l2_error(result: Array, expected: Array) -> float:
    """Relative. `expected` may broadcast."""
    return float(((abs(result - expected) ** 2).mean() / (abs(expected) ** 2).mean()) ** 0.5)
