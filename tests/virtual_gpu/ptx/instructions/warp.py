"""Barriers, shuffles and votes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...errors import ThreadFault
from ..decoder import Collective, Decoder, Reader, Step, instruction
from ..machine import Machine

_LANES = np.arange(32, dtype=np.uint32)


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


def _reducing_barrier(decoder: Decoder) -> Step:
    reduction = decoder.require("popc", "and", "or")
    decoder.require("u32" if reduction == "popc" else "pred")
    write = decoder.target(decoder.operands[0])
    read = decoder.source(decoder.operands[2], "pred")

    def run(machine: Machine) -> None:
        flags = read(machine)
        votes = machine.mask & (~flags if reduction == "and" else flags)
        count = votes.reshape(-1, machine.block_width).sum(axis=1, dtype=np.uint32)
        result = {"popc": count, "and": count == 0, "or": count != 0}[reduction]
        write(machine, result.repeat(machine.block_width))
        _block_barrier(machine)

    return run


@instruction("bar", "barrier")
def barrier(decoder: Decoder) -> Collective:
    if decoder.take("warp"):
        decoder.require("sync")
        members = decoder.source(decoder.operands[0], "b32")
        return Collective(_members_arrived(members), _warp_barrier, joins_other_sites=True)
    decoder.ignore("cta", "aligned")
    reduces = decoder.require("sync", "red") == "red"
    if len(decoder.operands) != (3 if reduces else 1):
        raise decoder.unsupported("thread count")
    return Collective(_block_arrived, _reducing_barrier(decoder) if reduces else _block_barrier)


@instruction("shfl")
def shuffle(decoder: Decoder) -> Collective:
    decoder.require("sync")
    decoder.require("b32")
    mode = decoder.require("up", "down", "bfly", "idx")
    result, _, flag = decoder.operands[0].partition("|")
    write = decoder.target(result)
    write_flag = decoder.target(flag)
    value, offset, control, members = [decoder.source(each, "b32") for each in decoder.operands[1:]]

    def run(machine: Machine) -> None:
        thread = np.arange(machine.size)
        lane = thread & 31
        distance = offset(machine) & 31
        segment = control(machine) >> 8 & 31
        limit = (lane & segment) | (control(machine) & 31 & ~segment)
        if mode == "up":
            peer = lane - distance
        elif mode == "down":
            peer = lane + distance
        elif mode == "bfly":
            peer = lane ^ distance
        else:
            peer = (lane & segment) | (distance & ~segment)
        in_range = peer >= limit if mode == "up" else peer <= limit
        peer = np.where(in_range, peer, lane)
        source = thread - lane + peer
        defined = machine.mask[source] & (members(machine) >> peer & 1 != 0)
        write(machine, np.where(defined, machine.broadcast(value(machine))[source], 0xFFFFFFFF))
        write_flag(machine, in_range)

    return Collective(_members_arrived(members), run)


@instruction("vote")
def vote(decoder: Decoder) -> Collective:
    decoder.require("sync")
    mode = decoder.require("all", "any", "uni", "ballot")
    decoder.require("b32" if mode == "ballot" else "pred")
    write = decoder.target(decoder.operands[0])
    read = decoder.source(decoder.operands[1], "pred")
    members = decoder.source(decoder.operands[2], "b32")

    def run(machine: Machine) -> None:
        voters = ballot(machine.mask) & members(machine)
        ayes = ballot(machine.mask & read(machine)) & voters
        uniform = (ayes == voters) | (ayes == 0)
        results = {"ballot": ayes, "any": ayes != 0, "all": ayes == voters, "uni": uniform}
        write(machine, results[mode])

    return Collective(_members_arrived(members), run)


def _peer_values(machine: Machine, values: np.ndarray, members: np.ndarray) -> tuple:
    """Per thread, the values of its warp's 32 lanes, and which of them take part."""
    table = machine.broadcast(values).reshape(-1, 32).repeat(32, axis=0)
    return table, (ballot(machine.mask) & members)[:, None] >> _LANES & 1 != 0


_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@instruction("redux")
def reduce_warp(decoder: Decoder) -> Collective:
    decoder.require("sync")
    name = decoder.require(*_REDUCTIONS)
    write = decoder.target(decoder.operands[0])
    read = decoder.source(decoder.operands[1], decoder.require("u32", "s32", "b32"))
    members = decoder.source(decoder.operands[2], "b32")

    def run(machine: Machine) -> None:
        own = read(machine)
        table, included = _peer_values(machine, own, members(machine))
        table = np.where(included, table, 0 if name in ("add", "xor") else own[:, None])
        write(machine, _REDUCTIONS[name].reduce(table, axis=1, dtype=own.dtype))

    return Collective(_members_arrived(members), run)


@instruction("match")
def match_any(decoder: Decoder) -> Collective:
    decoder.require("any")
    decoder.require("sync")
    write = decoder.target(decoder.operands[0])
    read = decoder.source(decoder.operands[1], decoder.require("b32", "b64"))
    members = decoder.source(decoder.operands[2], "b32")

    def run(machine: Machine) -> None:
        own = read(machine)
        table, included = _peer_values(machine, own, members(machine))
        equal = included & (table == own[:, None])
        write(machine, np.packbits(equal, bitorder="little").view(np.uint32))

    return Collective(_members_arrived(members), run)


@instruction("activemask")
def active_mask(decoder: Decoder) -> Step:
    decoder.require("b32")
    write = decoder.target(decoder.operands[0])
    return lambda machine: write(machine, ballot(machine.mask))
