"""Matrix products on a GPU, by our own kernels."""

import operator
from typing import Any, NamedTuple

from gpu_sip._core.executor import Executor, Operands
from gpu_sip._core.operands import Layout
from gpu_sip._cuda import runtime
from gpu_sip._cuda.templates import Launch
from gpu_sip._ops.backends.base import Runner
from gpu_sip._ops.backends.gpu import GpuBackend
from gpu_sip._ops.elementwise import elementwise_launch
from gpu_sip._ops.gemm.policy import configure
from gpu_sip._ops.gemm.problem import Gemm, fold_shared_axes
from gpu_sip._ops.gpu_executor import KernelExecutor

_A, _B, _C = range(3)
_ALPHA_AND_BETA, _BETA = range(4), range(2, 4)


class _Kernel(NamedTuple):
    """The fields are KernelExecutor's."""

    launch: Launch | None
    description: str
    pointer_order: tuple[int, ...]
    scalars: range


def prepare(operands: Operands, result: Layout, problem: Gemm) -> Executor:
    return KernelExecutor(operands, result, *_choose_kernel(problem, result))


def prepare_runner(problem: Gemm, backend: GpuBackend) -> Runner:
    """For a batch with one axis, whose result is not empty."""
    launch, _, order, taken = _choose_kernel(
        problem, problem.c.layout(problem.count, backend.device)
    )
    assert launch is not None
    start = runtime.launcher(launch, backend.device, len(order), len(taken))
    pick_pointers, pick_scalars = operator.itemgetter(*order), operator.itemgetter(*taken)

    def run(a: Any, b: Any, c: Any, alpha: complex, beta: complex) -> None:
        pointers = pick_pointers((a, b, c))
        if problem.listed:
            _tables, pointers = backend.upload_tables(*pointers)
        start(*pointers, *pick_scalars((alpha.real, alpha.imag, beta.real, beta.imag)))

    return run


def _choose_kernel(problem: Gemm, result: Layout) -> _Kernel:
    description = str(problem)
    if result.size == 0 or problem.a.columns == 0:
        scale = elementwise_launch("convert.cu", "Scale", result, result, (problem.listed,) * 2)
        return _Kernel(scale, f"{description}, which only scale out by beta", (_C, _C), _BETA)

    problem, order = fold_shared_axes(problem), (_A, _B, _C)
    if not problem.c.row_major:
        problem, order = problem.transposed(), (_B, _A, _C)
    config = configure(problem, runtime.device_facts(result.device))
    return _Kernel(config.launch(problem), f"{description} ({config})", order, _ALPHA_AND_BETA)
