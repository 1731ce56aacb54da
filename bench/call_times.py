"""The Python time of warm calls, with launches as no-ops. The virtual GPU must be installed."""

import functools
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import cupy.cublas
import numpy as np

import gpu_sip
from gpu_sip import blas
from tests import virtual_gpu

_ROUNDS, _CALLS = 25, 1000

# Each of ours, and the call of CuPy's that it is held against.
_STATEMENTS = {
    "cgemm_batched(a, b)": "cupy.matmul(a, b)",
    "cgemm_batched(a, b, out=c)": "cupy.matmul(a, b)",
    "plan(a, b, out=c)": "cupy.matmul(a, b)",
    "matmul(a, b)": "cupy.matmul(a, b)",
    "matmul(a, b, bias=a)": "cupy.matmul(a, b)",
    "matmul(A, A)": "cupy.matmul(A, A)",
    "solve(a, b)": "cupy.matmul(a, b)",
    "exp(a)": "cupy.matmul(a, b)",
    "exp(a, base=2, scale=0.5, shift=1, out=c)": "cupy.matmul(a, b)",
    "exp_plan(a, out=c)": "cupy.matmul(a, b)",
    "fft(a)": "cupy.matmul(a, b)",
    "fft(a, out=c)": "cupy.matmul(a, b)",
    "fft_plan(a, out=c)": "cupy.matmul(a, b)",
    "dot(h, 64, x, 1, y, 1)": "cublas.dotc(x, y)",
    "dot(h, 64, x, 1, y, 1, on_gpu)": "cublas.dotc(x, y, on_gpu)",
    "dot(h, 64, x, 1, y, 1, on_host)": "cublas.dotc(x, y, on_host)",
    "dotu(h, 64, x, 1, y, 1, on_gpu)": "cublas.dotu(x, y, on_gpu)",
    "dot(h, 64, z, 1, z, 1, double)": "cublas.dotc(z, z, double)",
    "nrm2(h, 64, x, 1)": "cublas.nrm2(x)",
    "nrm2(h, 64, x, 1, norm)": "cublas.nrm2(x, norm)",
    "axpy(h, 64, 2j, x, 1, y, 1)": "cublas.axpy(2j, x, y)",
    "scal(h, 64, 2j, x, 1)": "cublas.scal(2j, x)",
    "gemv(h, 'N', 64, 64, 2j, A, 64, x, 1, 0, y, 1)": "cublas.gemv('N', 2j, A, x, 0, y)",
    "gemm(h, 'N', 'N', 64, 64, 64, 2j, A, 64, A, 64, 0, C, 64)": (
        "cublas.gemm('N', 'N', A, A, C, 2j, 0)"
    ),
    "gemm_batched_strided(h, 'N', 'N', 4, 4, 4, 2j, a, 4, 16, b, 4, 16, 0, c, 4, 16, 1000)": (
        "cupy.matmul(a, b)"
    ),
}


def warm_calls() -> list[dict[str, Any]]:
    virtual_gpu.use_pool(True)
    zeros = functools.partial(cupy.zeros, dtype="complex64")
    names = {**vars(gpu_sip), **vars(blas), "cupy": cupy, "cublas": cupy.cublas, "h": blas.Handle()}
    names |= {name: zeros((1000, 4, 4)) for name in "abc"} | {name: zeros(64) for name in "xy"}
    names |= {name: zeros((64, 64), order="F") for name in "AC"}
    names |= {"on_gpu": zeros(()), "on_host": np.zeros((), "F"), "norm": zeros((), dtype="f")}
    names |= {"z": zeros(64, dtype="D"), "double": zeros((), dtype="D")}
    names["plan"] = gpu_sip.plan(gpu_sip.cgemm_batched, names["a"], names["b"], out=names["c"])
    names["exp_plan"] = gpu_sip.plan(gpu_sip.exp, names["a"], scale=0.5, out=names["c"])
    names["fft_plan"] = gpu_sip.plan(gpu_sip.fft, names["a"], out=names["c"])

    rows = []
    with virtual_gpu.trace(execute=False):
        for pair in _STATEMENTS.items():
            timers = [timeit.Timer(statement, globals=names) for statement in pair]
            # In turns, so that both meet the same noise.
            rounds = [[timer.timeit(_CALLS) for timer in timers] for _ in range(_ROUNDS)]
            ours, theirs = np.min(rounds, axis=0) / _CALLS
            rows.append({"call": pair[0], "seconds": ours, "peer": pair[1], "peer_seconds": theirs})
    return rows


def pointer_batches() -> Iterator[dict[str, Any]]:
    """Shuffled 4x4 items, which lie apart or, as blocks of one tall matrix, interleave."""
    for layout in ("apart", "interleaved"):
        for batch in (1000, 10_000, 100_000):
            ld, step = (4, 16) if layout == "apart" else (12 * batch, 4)
            buffer = cupy.empty(48 * batch, "complex64")
            starts = np.random.default_rng(0).permutation(3 * batch).reshape(3, batch) * step
            a, b, c = ([buffer[start:] for start in each] for each in starts.tolist())
            call: Callable[[], None] = functools.partial(
                blas.gemm_batched, None, "N", "N", 4, 4, 4, 1, a, ld, b, ld, 0, c, ld, batch
            )
            with virtual_gpu.trace(execute=False):
                seconds = min(timeit.repeat(call, number=1, repeat=4))
            yield {"layout": layout, "batch": batch, "seconds": seconds}
