"""Measures a connector's routine and its peers on one case."""

from collections.abc import Callable, Sequence
from typing import Any

from bench import harness
from bench.blas_case import LOOP_BATCH, Case
from bench.blas_peers import PEERS, Arrays, returning
from gpu_sip import blas
from gpu_sip._cli.accuracy import relative_error
from gpu_sip._cli.place import Place
from gpu_sip._core.operands import Array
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
    if not case.routine.startswith("gemv"):
        return {}
    goals = {"loop": 10.0} if case.batch == LOOP_BATCH else {}
    return goals | ({"cublas": 2, "cublas-gemv": 2} if case.large and case.m <= 16 else {})


def measure(case: Case, place: Place, peers: Sequence[str]) -> dict[str, Any]:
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
        "aims_at_copy_speed": case.large and uses_kernel(case),
        "goals": _goals(case, place),
        "contenders": harness.race(setups, error_of, case.tolerance, place),
    }
