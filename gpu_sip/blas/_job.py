"""A call whose sizes have been checked, for any arrays of one dtype and place."""

import functools
import struct
from collections.abc import Callable
from typing import Any

from gpu_sip._core.errors import ArgumentError
from gpu_sip._core.overlap import overlap_exactly
from gpu_sip._ops.backends import backend_for
from gpu_sip._ops.backends.base import Backend, Runner
from gpu_sip.blas._operand import Operand, Setting


class Routine:
    """`lower(setting, variant, *sizes)` checks a call's integers, and gives its Job.

    `variant` holds whatever else chooses code. `first` names the array that sets dtype and place.
    """

    def __init__(self, first: str, sizes: int, lower: Callable[..., "Job"]) -> None:
        self.first, self.lower = first, lower
        self.pack = struct.Struct(f"{sizes}q").pack  # as a key, it tells 4 from 4.0


class Job:
    """Two inputs and an output, any of which may be absent.

    `prepare` makes the runner. It may compile, so it waits until a call has passed every check.
    `in_place` allows `a` to be the output itself.
    """

    nbytes = 8192  # its charge in the cache: a round figure above its Python objects

    def __init__(
        self,
        setting: Setting,
        a: Operand | None,
        b: Operand | None,
        out: Operand | None,
        prepare: Callable[[Backend], Runner],
        in_place: bool = False,
    ) -> None:
        self.backend = backend_for(setting.device)
        self.a, self.b, self.out = a, b, out
        self._prepare, self._in_place = prepare, in_place
        self.runner: Runner | None = None
        # An input may touch the output only if their addresses differ by strictly between these.
        self.a_low, self.a_high = _danger_zone(a, out)
        self.b_low, self.b_high = _danger_zone(b, out)

    def build(self) -> Runner:
        self.runner = self._prepare(self.backend)
        return self.runner

    def refuse_overlap(self, a: int, b: int, out: int) -> None:
        if self.a_low < a - out < self.a_high and not (self._in_place and a == out):
            _refuse_overlap(self.a, self.out, a - out)
        if self.b_low < b - out < self.b_high:
            _refuse_overlap(self.b, self.out, b - out)


def _danger_zone(x: Operand | None, out: Operand | None) -> tuple[int, int]:
    if x and out and x.reach and out.reach:
        return -x.reach * x.dtype.itemsize, out.reach * out.dtype.itemsize
    return 0, 0


@functools.lru_cache(maxsize=1024)  # of calls that passed, since an exception is not kept
def _refuse_overlap(x: Any, out: Any, distance: int) -> None:
    if overlap_exactly(x.layout, out.layout, distance):
        raise overlap_error(out.name, out.name, x.name)


def overlap_error(argument: str, out: str, other: str) -> ArgumentError:
    return ArgumentError(
        argument,
        f"{out} shares an element with {other}, but an output needs memory of its own; write it "
        "elsewhere, or pass a copy",
    )
