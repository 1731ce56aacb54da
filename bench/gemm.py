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


def _function(case: Case, place: Place, a: Array, b: Array) -> harness.Run:
    out = case.unwritten_result(place.xp, len(a))
    return functools.partial(gpu_sip.cgemm_batched, a, b, **case.options, out=out)


def _plan(case: Case, place: Place, a: Array, b: Array) -> harness.Run:
    out = case.unwritten_result(place.xp, len(a))
    plan = gpu_sip.plan(gpu_sip.cgemm_batched, a, b, **case.options, out=out)
    return functools.partial(plan, a, b, out=out)


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    a, b, expected = case.arrays(place.xp, working_set)

    def error_of(result: Array) -> float:
        periods = place.xp.from_dlpack(result) if hasattr(result, "is_cuda") else result
        if periods.dtype.kind == "f":  # a pair of reals along the last axis
            periods = periods.view(case.dtype)
        return relative_error(periods.reshape(-1, *expected.shape), expected)

    contenders = {harness.OURS: _function, harness.OURS_PLANNED: _plan}
    peers = [name for name in peers if name in PEERS]
    setups = {
        name: functools.partial(setup, case, place, a, b)
        for name, setup in (*contenders.items(), *((name, PEERS[name]) for name in peers))
    }
    return {
        "operation": "cgemm_batched",
        "case": str(case),
        "group": case.dtype_name,
        "batch": len(a),
        "bytes": len(a) * case.item_bytes,
        "aims_at_copy_speed": True,
        "goals": {},
        "contenders": harness.race(setups, error_of, TOLERANCES[case.dtype], place),
    }
