"""Measures a transform and its peers on one case. A peer returns None where it cannot run."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft

import gpu_sip
from bench import harness
from bench.fft_case import FORMS, Case
from gpu_sip._cli.accuracy import is_smooth, l2_error, transform_tolerance
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import complex_of
from gpu_sip._core.operands import Array
from gpu_sip._ops.fft.problem import Kind

_ONE_BLOCK_BYTES = 128 << 10


def _array_library(case: Case, place: Place, x: Array) -> harness.Run:
    """cupy.fft copies any view, so it is given an array of its own unless frames overlap."""
    x = x if case.form == "spectrogram" else x.copy()
    return case.by_library(place.xp.fft if place.is_gpu else scipy.fft, x, place.xp)  # type: ignore[no-any-return]


def _torch(case: Case, place: Place, x: Array) -> harness.Run | None:
    if (torch := harness.installed("torch")) is None:
        return None
    window = case.options(place.xp).get("window")
    window = None if window is None else harness.to_torch(window)
    return case.by_library(torch.fft, harness.to_torch(x), place.xp, window)  # type: ignore[no-any-return]


def _bare_cufft(case: Case, place: Place, x: Array) -> harness.Run | None:
    """A prebuilt plan and result. Its irfft has no factor and may overwrite its input, so neither
    that nor the forms that need a further pass have this peer."""
    if not place.is_gpu or case.form not in ("rfft", "fft"):
        return None
    kind = "R2C" if case.kind is Kind.RFFT else "C2C"
    plan = importlib.import_module("cupyx.scipy.fft").get_fft_plan(x, axes=-1, value_type=kind)
    out, forward = plan.get_output_array(x), place.xp.cuda.cufft.CUFFT_FORWARD

    def run() -> Array:
        plan.fft(x, out, forward)
        return out

    return run


def _vkfft(case: Case, place: Place, x: Array) -> harness.Run | None:
    if not (place.is_gpu and case.form in ("rfft", "fft") and harness.installed("pyvkfft")):
        return None
    out = place.xp.empty((len(x), case.kind.outputs(case.n)), complex_of(case.real))
    application = importlib.import_module("pyvkfft.cuda").VkFFTApp(
        x.shape, x.dtype.type, ndim=1, inplace=False, r2c=case.kind is Kind.RFFT
    )
    return functools.partial(application.fft, x, out)


PEERS = {"fft": _array_library, "torch.fft": _torch, "cufft": _bare_cufft, "pyvkfft": _vkfft}


def _goals(case: Case, place: Place) -> dict[str, float]:
    if case.small:
        return {}
    if not place.is_gpu:
        return {"fft": 0.9}
    if case.form in FORMS[3:]:
        return dict.fromkeys(PEERS, 2.0)
    if case.n >= 65_536 or not is_smooth(case.n):
        return {"cufft": 1.5}
    points = case.n if case.n % 2 or case.kind is Kind.FFT else case.n // 2
    fits = points * 2 * case.real.itemsize <= _ONE_BLOCK_BYTES
    return {"cufft": 1.0} | ({harness.COPY: 0.85} if fits else {})


def _unwritten(case: Case, xp: Any, x: Array, expected: Array) -> Array:
    dtype = complex_of(case.real) if expected.dtype.kind == "c" else case.real
    return xp.full((len(x), expected.shape[1]), np.nan, dtype)


def task(case: Case, place: Place, working_set: int) -> harness.Task:
    x, expected, read_bytes = case.arrays(place.xp, working_set)
    new_out = functools.partial(_unwritten, case, place.xp, x, expected)

    def error_of(result: Array) -> float:
        return l2_error(harness.from_torch(result, place).reshape(-1, *expected.shape), expected)

    # Squaring doubles the error, and the peers promise none.
    tolerance = 4 * transform_tolerance(case.n, complex_of(case.real))
    judging = (error_of, tolerance, read_bytes + new_out().nbytes)
    return harness.Task(
        getattr(gpu_sip, case.kind.value), (x,), case.options(place.xp), new_out, *judging
    )


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    ours = task(case, place, working_set)
    setups = {
        name: functools.partial(PEERS[name], case, place, *ours.inputs)
        for name in peers
        if name in PEERS
    }
    return {
        "operation": "The transforms",
        "case": str(case),
        "group": f"{case.form}, {case.dtype_name}, {'small' if case.small else 'large'}",
        "batch": len(ours.inputs[0]),
        "goals": _goals(case, place),
        "bytes": ours.nbytes,
        "contenders": ours.race(place, setups),
    }


def counted(case: Case, xp: Any) -> harness.Counted | None:
    if case.small:
        return None
    x, expected, read_bytes = case.arrays(xp, 2 * harness.COUNTED_BYTES)
    out = _unwritten(case, xp, x, expected)
    run = functools.partial(getattr(gpu_sip, case.kind.value), x, **case.options(xp), out=out)
    return harness.Counted(run, read_bytes + out.nbytes, read_bytes)
