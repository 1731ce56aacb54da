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

OURS, OURS_PLANNED, OURS_ON_TENSORS = ALL_OURS = "gpu_sip", "gpu_sip.plan", "gpu_sip.torch"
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
    """Without a copy. NumPy cannot export the 16-bit types that it lacks."""
    torch = installed("torch")
    if array.dtype.name == "bfloat16":
        return torch.from_dlpack(array.view(np.int16)).view(torch.bfloat16)
    if array.dtype == gpu_sip.complex32:
        return torch.from_dlpack(array.view(np.int32)).view(torch.complex32)
    return torch.from_dlpack(array)


def from_torch(result: Array, place: Place) -> Array:
    """An array of `place`, for any contender's result."""
    if not hasattr(result, "is_cuda"):
        return result
    wider = {"torch.bfloat16": result.float, "torch.complex32": result.cfloat}
    return place.xp.from_dlpack(wider.get(str(result.dtype), result.detach)())


class Task(NamedTuple):
    """A call of an array function, and how to judge anyone's result of it."""

    function: Callable[..., Array]
    inputs: tuple[Array, ...]
    options: Mapping[str, Any]
    new_out: Callable[[], Array]
    error_of: Callable[[Array], float]
    tolerance: float
    nbytes: int  # that it must move

    def race(self, place: Place, peers: Mapping[str, Callable[[], Run | None]]) -> dict[str, Any]:
        """Called plainly, through a plan and on tensors, and then the peers."""
        ours = {OURS: self._plain, OURS_PLANNED: self._planned}
        if any("torch" in name for name in peers) and installed("torch"):
            ours[OURS_ON_TENSORS] = self._on_tensors
        return race({**ours, **peers}, self.error_of, self.tolerance, place)

    def _plain(self) -> Run:
        return functools.partial(self.function, *self.inputs, **self.options, out=self.new_out())

    def _planned(self) -> Run:
        out = self.new_out()
        plan = gpu_sip.plan(self.function, *self.inputs, **self.options, out=out)
        return functools.partial(plan, *self.inputs, **self._named_arrays(), out=out)

    def _on_tensors(self) -> Run:
        arrays = {**self._named_arrays(), "out": self.new_out()}
        options = {**self.options, **{name: to_torch(x) for name, x in arrays.items()}}
        return functools.partial(self.function, *map(to_torch, self.inputs), **options)

    def _named_arrays(self) -> dict[str, Array]:
        return {name: value for name, value in self.options.items() if hasattr(value, "strides")}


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
    return not failed & set(ALL_OURS)
