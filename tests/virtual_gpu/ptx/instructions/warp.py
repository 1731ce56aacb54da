"""Barriers, for a block and for a warp."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...errors import ThreadFault
from ..decoder import Collective, Decoder, Reader, instruction
from ..machine import Machine


def ballot(flags: np.ndarray) -> np.ndarray:
    """For each thread, the flags of its warp as a bit mask."""
    return np.packbits(flags, bitorder="little").view(np.uint32).repeat(32)


def _members_arrived(members: Reader) -> Callable[[Machine, np.ndarray], np.ndarray]:
    """Threads wait for the lanes in their member mask, except those that have exited."""

    def arrived(machine: Machine, present: np.ndarray) -> np.ndarray:
        wanted = members(machine)
        if len(wanted) > 1 or wanted[0] != 0xFFFFFFFF:
            left_out = machine.mask & (wanted & machine.special("%lanemask_eq") == 0)
            if left_out.any():
                raise ThreadFault("a thread is not in its own member mask", left_out.argmax())
        if machine.converged:
            return present
        return wanted & ballot(machine.live & ~present) == 0

    return arrived


def _block_arrived(machine: Machine, present: np.ndarray) -> np.ndarray:
    """Warps that have exited entirely are excused; a partly exited warp is divergent."""
    expected = machine.exists & (ballot(machine.live) != 0)
    complete = (present == expected).reshape(-1, machine.block_width).all(axis=1)
    return complete.repeat(machine.block_width)


def _block_barrier(machine: Machine) -> None:
    machine.shared.races.block_barrier(machine.threads, machine.converged)


def _warp_barrier(machine: Machine) -> None:
    machine.shared.races.warp_barrier(machine.threads)


@instruction("bar", "barrier")
def barrier(decoder: Decoder) -> Collective:
    if decoder.take("warp"):
        decoder.require("sync")
        members = decoder.source(decoder.operands[0], "b32")
        return Collective(_members_arrived(members), _warp_barrier, joins_other_sites=True)
    decoder.ignore("cta", "aligned")
    decoder.require("sync")
    if len(decoder.operands) != 1:
        raise decoder.unsupported("thread count")
    return Collective(_block_arrived, _block_barrier)
