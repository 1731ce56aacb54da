"""Measures cgemm_batched and its peers on one case."""

import functools
from collections.abc import Sequence
from typing import Any

import gpu_sip
from bench import harness
from bench.gemm_case import Case
from bench.gemm_peers import PEERS
from gpu_sip._cli.accuracy import TOLERANCES, relative_error
from gpu_sip._cli.place import Place
from gpu_sip._core.operands import Array


def task(case: Case, place: Place, working_set: int) -> harness.Task:
    a, b, expected = case.arrays(place.xp, working_set)

    def error_of(result: Array) -> float:
        periods = harness.from_torch(result, place)
        if periods.dtype.kind == "f":  # a pair of reals along the last axis
            periods = periods.view(case.dtype)
        return relative_error(periods.reshape(-1, *expected.shape), expected)

    new_out = functools.partial(case.unwritten_result, place.xp, len(a))
    judging = (error_of, TOLERANCES[case.dtype], len(a) * case.item_bytes)
    return harness.Task(gpu_sip.cgemm_batched, (a, b), case.options, new_out, *judging)


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    ours = task(case, place, working_set)
    setups = {
        name: functools.partial(PEERS[name], case, place, *ours.inputs)
        for name in peers
        if name in PEERS
    }
    return {
        "operation": "cgemm_batched",
        "case": str(case),
        "group": case.dtype_name,
        "batch": len(ours.inputs[0]),
        "goals": {harness.COPY: 0.85} if place.is_gpu else {},
        "bytes": ours.nbytes,
        "contenders": ours.race(place, setups),
    }


def counted(case: Case, xp: Any) -> harness.Counted:
    a, b, _ = case.arrays(xp, harness.COUNTED_BYTES)
    run = functools.partial(gpu_sip.cgemm_batched, a, b, **case.options)
    return harness.Counted(run, len(a) * case.item_bytes, a.nbytes + b.nbytes)
