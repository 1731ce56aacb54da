"""The transforms in extended precision, by NumPy, which no route of the library uses for them."""

import numpy as np

import gpu_sip
from tests.exp_reference import widen
from tests.places import owner
from tests.reference import C32, exact

KINDS = ["rfft", "irfft", "fft", "ifft"]


def samples(kind, shape, dtype="f4", seed=0):
    """Real for rfft, and otherwise of the complex type of that precision."""
    re, im = np.random.default_rng((seed, *shape)).standard_normal((2, *shape))
    if kind == "rfft":
        return re.astype(dtype)
    return (re + 1j * im).astype(np.result_type(dtype, "c8"))


def rows(kind, batch, n, dtype="f4"):
    return samples(kind, (batch, n // 2 + 1 if kind == "irfft" else n), dtype)


def exact_transform(kind, x, n=None, axis=-1, norm=None, window=None, power=False):
    x = np.moveaxis(exact(x) if x.dtype == C32 else widen(x), axis, -1)
    n = n or (2 * x.shape[-1] - 2 if kind == "irfft" else x.shape[-1])
    padded = np.zeros((*x.shape[:-1], n // 2 + 1 if kind == "irfft" else n), x.dtype)
    padded[..., : x.shape[-1]] = x[..., : padded.shape[-1]]
    if window is not None:
        padded *= widen(window)
    result = np.moveaxis(getattr(np.fft, kind)(padded, n, norm=norm), -1, axis)
    return abs(result) ** 2 if power else result


def tolerance(n, dtype):
    if np.finfo(dtype).bits == 64:
        return 2e-15
    return 4e-7 if pow(2 * 3 * 5 * 7 * 11 * 13, 32, n) == 0 else 1e-6


def assert_transform(result, kind, x, **options):
    """The whole within the stated L2 error, and no single value far beyond it."""
    expected, axis = exact_transform(kind, x, **options), options.get("axis", -1)
    assert result.shape == expected.shape
    assert (result.dtype.kind == "c") == (expected.dtype.kind == "c")
    if expected.size:
        n = options.get("n") or (x if kind == "rfft" else expected).shape[axis]
        allowed = tolerance(n, result.dtype) * (2 if options.get("power") else 1)
        errors = abs(result - expected)
        assert np.linalg.norm(errors.ravel()) <= allowed * np.linalg.norm(expected.ravel())
        assert errors.max() <= 4 * allowed * abs(expected).max()


def check_transform(place, kind, x, out=None, **options):
    """Transform in `place`; check the result, and that no other byte of any buffer has changed."""
    arrays = {"x": x, "out": out, "window": options.get("window")}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    roots = [owner(array) for array in arrays.values()]
    copies = place.put(*arrays.values(), *roots)
    there = dict(zip(arrays, copies, strict=False))
    result = getattr(gpu_sip, kind)(**{**options, **there})
    assert result is there["out"] if out is not None else result.flags.c_contiguous
    values = place.get(result)
    assert_transform(values, kind, x, **options)

    if out is not None:
        out[...] = values
    for root, copy in zip(roots, copies[len(arrays) :], strict=True):
        assert place.get(copy).tobytes() == root.tobytes()
    return values
