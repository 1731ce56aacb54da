"""Checks, then times. Knows no operation."""

import datetime
import functools
import importlib.util
import os
import platform
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import gpu_sip
from gpu_sip._cli.place import Place
from gpu_sip._config import versions
from gpu_sip._core.operands import Array

Run: TypeAlias = Callable[[], Array]

OURS, OURS_PLANNED = "gpu_sip", "gpu_sip.plan"
COPY = "a copy"  # among a case's goals: the share of the copy bandwidth
COUNTED_BYTES = 1 << 19  # a working set of some tens of blocks, for the model
# NumPy and SciPy each bring an OpenBLAS, whose idle threads spin this long on the other's cores.
_SPIN_SECONDS = 0.15


class Counted(NamedTuple):
    """A call for the model to count, with the bytes that it must move, and must read."""

    run: Callable[[], object]
    job_bytes: int
    read_bytes: int


def installed(module: str) -> Any:
    return importlib.import_module(module) if importlib.util.find_spec(module) else None


def to_torch(array: Array) -> Array:
    """Without a copy. NumPy cannot export bfloat16."""
    torch = installed("torch")
    if array.dtype.name == "bfloat16":
        return torch.from_dlpack(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_dlpack(array)


def from_torch(result: Array, place: Place) -> Array:
    """An array of `place`, for any contender's result."""
    if not hasattr(result, "is_cuda"):
        return result
    return place.xp.from_dlpack(result.float() if "bfloat16" in str(result.dtype) else result)


def our_setups(
    function: Callable[..., Array],
    inputs: tuple[Array, ...],
    options: Mapping[str, Any],
    new_out: Callable[[], Array],
) -> dict[str, Callable[[], Run | None]]:
    """An array function, called plainly and through a plan."""

    def planned() -> Run:
        out = new_out()
        plan = gpu_sip.plan(function, *inputs, **options, out=out)
        arrays = {name: value for name, value in options.items() if hasattr(value, "strides")}
        return functools.partial(plan, *inputs, **arrays, out=out)

    return {
        OURS: lambda: functools.partial(function, *inputs, **options, out=new_out()),
        OURS_PLANNED: planned,
    }


def describe_machine(place: Place, working_set: int) -> dict[str, Any]:
    found = versions("torch", "nvmath-python")
    if place.is_gpu:
        from gpu_sip._cuda import runtime

        found |= runtime.cuda_versions()
    source, target = (place.xp.ones(working_set // 8, "f4") for _ in range(2))
    copy_seconds = place.seconds_per_call(functools.partial(place.xp.copyto, target, source))
    return {
        "date": datetime.date.today().isoformat(),
        "place": str(place),
        "is_gpu": place.is_gpu,
        "timings_are_void": "virtual GPU" in place.name,
        "host": f"{platform.machine()}, {os.cpu_count()} cores",
        "versions": found,
        "working_set_bytes": working_set,
        "copy_bytes_per_second": working_set / copy_seconds,
    }


def race(
    setups: Mapping[str, Callable[[], Run | None]],
    error_of: Callable[[Array], float],
    tolerance: float,
    place: Place,
) -> dict[str, dict[str, Any]]:
    """For each contender that can run: its error and time, or why it has no time."""
    results: dict[str, dict[str, Any]] = {}
    for name, setup in setups.items():
        try:
            run = setup()
            if run is None:
                continue
            error = error_of(run())
            if error <= tolerance:
                if not place.is_gpu:
                    time.sleep(_SPIN_SECONDS)
                results[name] = {"error": error, "seconds": place.seconds_per_call(run)}
            else:
                results[name] = {"failure": f"wrong result, with error {error:.1e}"}
        except Exception as failure:  # one contender's failure must not cost the others their run
            results[name] = {"failure": repr(failure)}
    return results


def ours_passed(row: Mapping[str, Any]) -> bool:
    failed = {name for name, each in row["contenders"].items() if "failure" in each}
    return not failed & {OURS, OURS_PLANNED}
