"""Moving arrays to the GPU or leaving them on the host, and timing work there."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_sip._config import why_no_gpu
from gpu_sip._core.operands import Array

_SAMPLES = 7
_SAMPLE_SECONDS = 0.01  # long enough to bury the timer's resolution and the first launch's latency
_MAX_CALLS = 1000


@dataclass(frozen=True)
class Place:
    xp: Any = np  # the module, numpy or cupy
    name: str = "the host"
    why_no_gpu: str | None = None
    quick: bool = False  # shorter samples, for a run of many cases on a budget

    @property
    def is_gpu(self) -> bool:
        return self.xp is not np

    def to_host(self, array: Array) -> Array:
        return array.get() if self.is_gpu else array

    def seconds_per_call(self, function: Callable[[], object]) -> float:
        """The median over several samples of back-to-back calls, after a warm-up."""
        function()
        seconds = _SAMPLE_SECONDS / (5 if self.quick else 1)
        calls = max(1, round(seconds / max(self._time(function, 1), seconds / _MAX_CALLS)))
        return statistics.median(self._time(function, calls) for _ in range(_SAMPLES)) / calls

    def _time(self, function: Callable[[], object], calls: int) -> float:
        if not self.is_gpu:
            begun = time.perf_counter()
            for _ in range(calls):
                function()
            return time.perf_counter() - begun
        start, end = self.xp.cuda.Event(), self.xp.cuda.Event()
        start.record()
        for _ in range(calls):
            function()
        end.record()
        end.synchronize()
        return float(self.xp.cuda.get_elapsed_time(start, end)) / 1e3

    def __str__(self) -> str:
        return f"{self.name} (no GPU: {self.why_no_gpu})" if self.why_no_gpu else self.name


def best_place() -> Place:
    """The current GPU, if the kernels can run there."""
    if reason := why_no_gpu():
        return Place(why_no_gpu=reason)
    from gpu_sip._cuda import runtime

    device = runtime.current_device()
    return Place(runtime.cupy, f"GPU {device}: {runtime.device_name(device)}")
