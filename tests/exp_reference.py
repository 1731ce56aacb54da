"""`base ** (scale * x + shift)` in extended precision, and distances from it in ulps."""

import ml_dtypes
import numpy as np

import gpu_sip

WIDE = np.longdouble
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
REALS = {"float16": np.dtype("f2"), "bfloat16": BFLOAT16}
REALS |= {"float32": np.dtype("f4"), "float64": np.dtype("f8")}
DTYPES = REALS | {"complex64": np.dtype("c8"), "complex128": np.dtype("c16")}

quietly = np.errstate(all="ignore")


@quietly
def widen(x):
    x = np.asarray(x)
    return x.astype(np.clongdouble) if x.dtype.kind == "c" else x.astype("f8").astype(WIDE)


def halves(value):
    """Two parts of 32 bits or fewer, whose products with one another are exact."""
    mantissa, exponent = np.frexp(value)
    high = np.ldexp(np.trunc(np.ldexp(mantissa, 32)), exponent - 32)
    return high, np.where(np.isfinite(value), value - high, 0)


@quietly
def exact_exp(x, base=None, scale=1, shift=0):
    x, scale, shift = widen(x), widen(scale), widen(shift)
    y = scale * x + shift
    if y.dtype.kind == "f":  # largest terms first, so that cancellation loses nothing
        (s1, s2), (x1, x2) = halves(scale), halves(x)
        y = np.where(np.isfinite(y), s1 * x1 + shift + s2 * x1 + s1 * x2 + s2 * x2, y)
    return np.exp(y) if base in (None, -1) else np.power(WIDE(base), y)


@quietly
def ulps(result, expected):
    """Infinity counts as the number after the largest. A misplaced NaN is infinitely far."""
    info = ml_dtypes.finfo(result.dtype)
    result = widen(result)
    if result.dtype.kind == "f":
        top = np.ldexp(WIDE(1), info.maxexp)
        result, expected = np.minimum(result, top), np.minimum(expected, top)
    exponent = np.frexp(np.maximum(abs(expected), WIDE(float(info.smallest_normal))))[1]
    distance = abs(result - expected) / np.ldexp(WIDE(1), exponent - 1 - info.nmant)
    return np.where(np.isnan(result) & np.isnan(expected), 0, np.nan_to_num(distance, nan=np.inf))


def exp_in(place, x, **options):
    return place.get(gpu_sip.exp(place.put(x), **options))


def worst_ulps(place, x, out_dtype=None, **parameters):
    result = exp_in(place, x, out_dtype=out_dtype, **parameters)
    return float(ulps(result, exact_exp(x, **parameters)).max(initial=0))
