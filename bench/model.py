"""What can be known of the kernels without a GPU: their loads, and the Python time of a call."""

import functools
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gpu_sip
from bench import blas_case, gemm_case
from gpu_sip._cuda.facts import (
    INSTRUCTIONS_PER_BYTE,
    LINE_BYTES,
    SECTOR_BYTES,
    WAVEFRONTS_PER_BYTE,
)
from gpu_sip._ops.gemm.policy import MIN_KERNEL_BATCH

_WORKING_SET = 1 << 19  # some tens of blocks


class Loads(NamedTuple):
    """Defined in docs/performance.md."""

    memory: float
    issue: float
    pipe: float


def loads(launches: Sequence[Any], job_bytes: int) -> Loads:
    """From the virtual GPU's record of a call that had to move `job_bytes`."""
    moved = instructions = wavefronts = 0.0
    for counters in (launch.counters for launch in launches):
        read, written = counters.global_read, counters.global_write
        moved += SECTOR_BYTES * (read.distinct_sectors + written.sectors)
        instructions += counters.instructions
        wavefronts += counters.shared_read.wavefronts + counters.shared_write.wavefronts
        wavefronts += (read.sectors + written.sectors) * SECTOR_BYTES / LINE_BYTES
    return Loads(
        moved / job_bytes,
        instructions / INSTRUCTIONS_PER_BYTE / job_bytes,
        wavefronts / WAVEFRONTS_PER_BYTE / job_bytes,
    )


def run_on_virtual_gpu(
    products: Sequence[gemm_case.Case], routines: Sequence[blas_case.Case]
) -> dict[str, Any]:
    """In a new process, since the virtual GPU must be in place before CuPy is imported."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.virtual_gpu", "-m", "bench.model"],
        input=json.dumps([products, routines]),
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        return {"failure": done.stderr.strip().rpartition("\n")[2]}
    return dict(json.loads(done.stdout))


def count(case: gemm_case.Case | blas_case.Case) -> dict[str, Any]:
    """One case's loads and occupancy. The virtual GPU must be installed."""
    import cupy

    from tests import virtual_gpu

    if isinstance(case, gemm_case.Case):
        a, b, _ = case.arrays(cupy, _WORKING_SET)
        run = functools.partial(gpu_sip.cgemm_batched, a, b, **case.options)
        job_bytes, read_bytes = len(a) * case.item_bytes, a.nbytes + b.nbytes
    else:
        case = case._replace(batch=1).filling(_WORKING_SET)
        case = case._replace(batch=max(case.batch, MIN_KERNEL_BATCH))
        a, b = case.inputs(cupy)
        arguments = case.arguments(a, b, case.output(cupy, b))
        run = functools.partial(getattr(gpu_sip.blas, case.routine), None, *arguments)
        job_bytes = case.bytes
        read_bytes = job_bytes - case.batch * case.m * case.n * case.dtype.itemsize
    with virtual_gpu.trace() as events:
        run()
    launch = events.launches[0]
    threads = launch.block[0]
    resident = virtual_gpu.devices.resident_blocks(threads, launch.registers, launch.shared_bytes)
    return {
        "case": str(case),
        **loads(events.launches, job_bytes)._asdict(),
        "launches": len(events.launches),
        "threads": threads,
        "registers": launch.registers,
        "resident_blocks": resident,
        "kib_in_flight": resident * read_bytes // launch.grid[0] >> 10,
    }


def _main() -> None:
    from bench import call_times

    products, routines = json.load(sys.stdin)
    cases = [gemm_case.Case(*each) for each in products], [blas_case.Case(*x) for x in routines]
    results = {"loads": [*map(count, cases[0]), *map(count, cases[1])]}
    results["calls"] = call_times.warm_calls()
    results["pointer_batches"] = list(call_times.pointer_batches()) if routines else []
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    _main()
