"""Measures a connector's routine and its peers on one case."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from bench import harness
from bench.blas_case import LOOP_BATCH, Case
from bench.blas_peers import PEERS, Arrays, returning
from gpu_sip import blas
from gpu_sip._cli.accuracy import relative_error
from gpu_sip._cli.place import Place
from gpu_sip._core.operands import Array
from gpu_sip._ops.gemm.policy import MIN_KERNEL_BATCH
from gpu_sip._ops.gemm.problem import MAX_SIZE


def connector(case: Case, place: Place, arrays: Arrays) -> harness.Run:
    function = getattr(blas, case.routine)
    return returning(arrays.out, function, blas.Handle(), *case.arguments(*arrays))


def uses_kernel(case: Case) -> bool:
    return case.batch > 1 and max(case.m, case.n, case.k) <= MAX_SIZE


def _goals(case: Case, place: Place) -> dict[str, float]:
    """The least speed wanted, as a multiple of a peer's."""
    if not place.is_gpu:
        return {"scipy": 0.9} if case.large else {}
    if not uses_kernel(case):
        return {"cublas": 0.98} if case.large else {}
    goals = {harness.COPY: 0.85} if case.large else {}
    if not case.routine.startswith("gemv"):
        return goals
    goals |= {"loop": 10.0} if case.batch == LOOP_BATCH else {}
    return goals | ({"cublas": 2, "cublas-gemv": 2} if case.large and case.m <= 16 else {})


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    a, b = case.inputs(place.xp)
    expected, rows = case.expected(a, b), case.shapes[2][0]

    def error_of(result: Array) -> float:
        return relative_error(place.xp.atleast_1d(result)[..., :rows], expected)

    def with_own_output(setup: Callable[..., harness.Run | None]) -> Callable[[], Any]:
        return lambda: setup(case, place, Arrays(a, b, case.output(place.xp, b)))

    contenders = {harness.OURS: connector} | {name: PEERS[name] for name in peers if name in PEERS}
    setups = {name: with_own_output(setup) for name, setup in contenders.items()}
    return {
        "operation": "The BLAS connector",
        "case": str(case),
        "group": f"{case.routine}, {'large' if case.large else 'small'}",
        "batch": case.batch,
        "bytes": case.bytes,
        "goals": _goals(case, place),
        "contenders": harness.race(setups, error_of, case.tolerance, place),
    }


def counted(case: Case, xp: Any) -> harness.Counted | None:
    if not uses_kernel(case):
        return None
    case = case._replace(batch=1).filling(harness.COUNTED_BYTES)
    case = case._replace(batch=max(case.batch, MIN_KERNEL_BATCH))
    a, b = case.inputs(xp)
    arguments = case.arguments(a, b, case.output(xp, b))
    run = functools.partial(getattr(blas, case.routine), None, *arguments)
    written = case.batch * case.m * case.n * case.dtype.itemsize
    return harness.Counted(run, case.bytes, case.bytes - written)
