"""Scalar parameters, such as alpha and beta."""

import numbers
from typing import Any

import numpy as np

from gpu_sip._core.errors import ArgumentError

_USUAL = frozenset((int, float, complex, np.float32, np.float64, np.complex64, np.complex128))


def as_scalar(argument: str, value: object) -> complex:
    if type(value) not in _USUAL:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        # complex() alone would parse a string, and would wait for the GPU to fetch a device value.
        if not isinstance(value, numbers.Number | np.bool_):
            raise TypeError(
                f"{argument} has type {type(value).__name__}, but must be a Python or NumPy "
                "number; for an array of one element, pass its .item()"
            )
    try:
        return complex(value)  # type: ignore[call-overload, no-any-return]
    except OverflowError:
        raise ArgumentError(
            argument, f"{argument} is too large for a float; pass a value below 1.8e308"
        ) from None


def as_factors(alpha: Any, beta: Any) -> tuple[float, float, float, float]:
    """The parts of both. The usual ones are spared the making of two complex numbers."""
    if (
        type(beta) is int
        and not beta
        and (type(alpha) is float or (type(alpha) is int and alpha == 1))
    ):
        return alpha, 0.0, 0.0, 0.0
    alpha, beta = as_scalar("alpha", alpha), as_scalar("beta", beta)
    return alpha.real, alpha.imag, beta.real, beta.imag


def is_complex(value: object) -> bool:
    """By its type, as in NumPy: `1 + 0j` is complex."""
    kind = type(value)
    return kind is not float and kind is not int and (kind is complex or np.iscomplexobj(value))  # type: ignore[arg-type]


def as_integer(argument: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} is {value!r}, but must be an integer; convert it with int")
    return int(value)


def as_flag(argument: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} is {value!r}, but must be True or False")
    return bool(value)
