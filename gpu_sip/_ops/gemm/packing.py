"""A batch on cuBLAS, with any operand that it cannot describe passed through dense scratch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_sip._ops.backends.base import Memory, Runner, swapped
from gpu_sip._ops.backends.gpu import GpuBackend
from gpu_sip._ops.gemm import library
from gpu_sip._ops.gemm.problem import Gemm, Matrices

_C = 2


def prepare(problem: Gemm, backend: GpuBackend) -> Runner:
    """At most a launch to pack each operand, one cuBLAS call, and a launch to unpack C."""
    if elements_to_pack(problem.transposed()) < elements_to_pack(problem):
        return swapped(prepare(problem.transposed(), backend))

    listed = problem.listed
    packed = [problem.a, problem.b, problem.c]
    sizes, packers, unpack = {}, {}, None
    for slot in _slots_to_pack(problem):
        given = packed[slot]
        packed[slot] = dense(given, problem.batch)
        count = problem.count if any(given.batch_strides) else 1
        original, target = (x.layout((count,), backend.device) for x in (given, packed[slot]))
        sizes[slot] = target.size * target.dtype.itemsize
        if slot != _C or problem.reads_c:
            packers[slot] = backend.copier(original, target, (listed, False))
        if slot == _C:
            unpack = backend.copier(target, original, (False, listed))
    multiply = library.prepare(replace(problem, a=packed[0], b=packed[1], c=packed[_C]), backend)
    assert multiply is not None

    def run(a: Any, b: Any, c: Any, alpha: complex, beta: complex) -> None:
        scratch: dict[int, Memory] = {slot: backend.allocate(n) for slot, n in sizes.items()}
        given: Sequence[Any] = (a, b, c)
        used = {slot: memory.ptr for slot, memory in scratch.items()}
        if listed:
            items = np.arange(problem.count)
            in_scratch = [ptr + items * packed[slot].batch_strides[0] for slot, ptr in used.items()]
            _tables, addresses = backend.upload_tables(a, b, c, *in_scratch)
            given, used = addresses[:3], dict(zip(used, addresses[3:], strict=True))
        for slot, pack in packers.items():
            pack(given[slot], scratch[slot].ptr)
        a, b, c = (used.get(slot, address) for slot, address in enumerate(given))
        multiply(a, b, c, alpha, beta)
        if unpack is not None:
            unpack(scratch[_C].ptr, given[_C])

    return run


def _slots_to_pack(problem: Gemm) -> list[int]:
    return [slot for slot, form in enumerate(library.forms_of(problem)) if form is None]


def elements_to_pack(problem: Gemm) -> int:
    m, n, k = problem.extents
    return sum((m * k, k * n, m * n * (1 + problem.reads_c))[i] for i in _slots_to_pack(problem))


def dense(x: Matrices, batch: tuple[int, ...]) -> Matrices:
    """Column-major, unless conjugated: BLAS conjugates only what it transposes. A batch axis along
    which the matrices repeat is not expanded."""
    size = x.dtype.itemsize
    rows, columns = (x.columns * size, size) if x.conjugate else (size, x.rows * size)
    strides, step = [], x.rows * x.columns * size
    for extent, stride in zip(batch, x.batch_strides, strict=True):
        strides.append(step if stride else 0)
        step *= extent if stride else 1
    return replace(x, row_stride=rows, column_stride=columns, batch_strides=tuple(strides))
