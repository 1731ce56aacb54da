"""Chooses who computes a product that is given by its addresses: a library, or our own code."""

from gpu_sip._core.operands import HOST
from gpu_sip._ops.backends.base import MAX_INT, Backend, Runner, do_nothing
from gpu_sip._ops.gemm import host, library
from gpu_sip._ops.gemm.policy import repays_kernel
from gpu_sip._ops.gemm.problem import Gemm, fold_whole_batch


def prepare(problem: Gemm, backend: Backend) -> Runner:
    """For a batch with one axis and no negative batch stride, whose items BLAS can take."""
    m, n, k = problem.extents
    if 0 in (m, n, problem.count):
        return do_nothing
    run = _choose(problem, backend)
    if k:
        return run
    # With nothing to add, a beta of one must change nothing, not even an infinity's other part.
    return lambda a, b, c, alpha, beta: None if beta == 1 else run(a, b, c, alpha, beta)


def _choose(problem: Gemm, backend: Backend) -> Runner:
    if backend.device == HOST:
        return _as_one_product(problem, backend) or host.prepare_runner(problem, backend)

    from gpu_sip._cuda.runtime import device_facts
    from gpu_sip._ops.backends.gpu import GpuBackend
    from gpu_sip._ops.gemm import gpu, packing

    assert isinstance(backend, GpuBackend)
    only_scales = problem.a.columns == 0
    if only_scales and problem.count == 1:
        return library.prepare_scaling(problem.c, backend)
    if only_scales or repays_kernel(problem, device_facts(backend.device)):
        return gpu.prepare_runner(problem, backend)
    if problem.listed:
        return packing.prepare(problem, backend)
    return (
        _as_one_product(problem, backend)
        or library.prepare(problem, backend)
        or packing.prepare(problem, backend)
    )


def _as_one_product(problem: Gemm, backend: Backend) -> Runner | None:
    """A matrix shared by a batch is then read once, and not once for each item."""
    if problem.count > 1:
        problem = fold_whole_batch(problem, MAX_INT)
    return library.prepare(problem, backend) if problem.count == 1 and problem.a.columns else None
