"""matmul in extended precision, with a bound on the error of every element."""

import ml_dtypes
import numpy as np

import gpu_sip
from tests import exp_reference, reference
from tests.places import owner
from tests.reference import C32

DTYPES = exp_reference.DTYPES | {"complex32": C32}


def widen(x):
    x = np.asarray(x)
    return reference.exact(x) if x.dtype == C32 else exp_reference.widen(x)


def values(shape, dtype, seed=0):
    if dtype == C32 or np.dtype(dtype).kind == "c":
        return reference.normal(shape, np.dtype(dtype), seed)
    return np.asarray(np.random.default_rng((seed, *shape)).standard_normal(shape)).astype(dtype)


def precision(dtype):
    return ml_dtypes.finfo(np.float16 if dtype == C32 else dtype)


def op(x, trans):
    x = widen(x).conj() if trans == "C" else widen(x)
    return x if trans == "N" or x.ndim == 1 else x.swapaxes(-1, -2)


def assert_matmul(
    result, a, b, c, trans_a="N", trans_b="N", alpha=1, beta=0, bias=0, activation=None
):
    """Within the worst-case error of the sums, plus one rounding. Only relu is known here."""
    left, right = op(a, trans_a), op(b, trans_b)
    terms = (beta * widen(c) if beta else 0, widen(bias))
    expected = alpha * (left @ right) + sum(terms)
    magnitude = abs(alpha) * (abs(left) @ abs(right)) + sum(map(abs, terms))
    expected = {None: expected, "relu": np.maximum(expected, 0)}[activation]
    assert result.shape == expected.shape

    stored = precision(result.dtype)
    slack = (left.shape[-1] + 8) * min(float(stored.eps), 2.0**-23) * magnitude
    for part in (np.real, np.imag):
        allowed = (
            slack + float(stored.eps) / 2 * abs(part(expected)) + float(stored.smallest_subnormal)
        )
        assert (abs(part(widen(result)) - part(expected)) <= allowed).all()


def check_matmul(place, a, b, out=None, route=None, out_dtype=None, **options):
    """Multiply in `place`; check the result, the route on a GPU, and all other bytes."""
    arrays = {"a": a, "b": b, "out": out, "bias": options.get("bias")}
    arrays = {name: x for name, x in arrays.items() if isinstance(x, np.ndarray)}
    roots = [owner(array) for array in arrays.values()]
    copies = place.put(*arrays.values(), *roots)
    there = options | dict(zip(arrays, copies, strict=False)) | {"out_dtype": out_dtype}
    plan = gpu_sip.plan(gpu_sip.matmul, **there)
    assert route is None or plan.route == (route if place.route == "kernel" else "host"), plan
    result = gpu_sip.matmul(**there)
    assert out is None or result is there["out"]
    got = place.get(result)
    assert got.dtype == (out_dtype or (a if out is None else out).dtype)
    assert_matmul(got, a, b, out, **options)

    if out is not None:
        out[...] = got
    for root, copy in zip(roots, copies[len(arrays) :], strict=True):
        assert place.get(copy).tobytes() == root.tobytes()
    return plan
