"""Matrix products on a GPU."""

from gpu_sip._core.executor import Executor, Operands
from gpu_sip._core.operands import Layout
from gpu_sip._cuda import runtime
from gpu_sip._ops.elementwise import elementwise_launch
from gpu_sip._ops.gemm.policy import configure
from gpu_sip._ops.gemm.problem import Gemm, fold_shared_axes
from gpu_sip._ops.kernel_executor import KernelExecutor

_A, _B, _C = range(3)
_ALPHA_AND_BETA, _BETA = range(4), range(2, 4)


def prepare(operands: Operands, result: Layout, problem: Gemm) -> Executor:
    description = str(problem)
    if result.size == 0 or problem.a.columns == 0:
        scale = elementwise_launch("convert.cu", "Scale", result, result)
        description += ", which only scale out by beta"
        return KernelExecutor(operands, result, scale, description, (_C, _C), _BETA)

    problem, order = fold_shared_axes(problem), (_A, _B, _C)
    if not problem.c.row_major:
        problem, order = problem.transposed(), (_B, _A, _C)
    config = configure(problem, runtime.device_facts(operands.device))
    description += f" ({config})"
    launch = config.launch(problem)
    return KernelExecutor(operands, result, launch, description, order, _ALPHA_AND_BETA)
