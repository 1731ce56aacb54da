"""What can be known of the kernels without a GPU: their loads, and the Python time of a call."""

import json
import subprocess
import sys
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gpu_sip
from bench.gemm_case import Case
from gpu_sip._cuda.facts import (
    INSTRUCTIONS_PER_BYTE,
    LINE_BYTES,
    SECTOR_BYTES,
    WAVEFRONTS_PER_BYTE,
)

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


def run_on_virtual_gpu(cases: Sequence[Case]) -> dict[str, Any]:
    """In a new process, since the virtual GPU must be in place before CuPy is imported."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.virtual_gpu", "-m", "bench.model"],
        input=json.dumps(cases),
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        return {"failure": done.stderr.strip().rpartition("\n")[2]}
    return dict(json.loads(done.stdout))


def count(case: Case) -> dict[str, Any]:
    """One case's loads and occupancy. The virtual GPU must be installed."""
    import cupy

    from tests import virtual_gpu

    a, b, _ = case.arrays(cupy, _WORKING_SET)
    with virtual_gpu.trace() as events:
        gpu_sip.cgemm_batched(a, b, **case.options)
    launch = events.launches[0]
    threads = launch.block[0]
    resident = virtual_gpu.devices.resident_blocks(threads, launch.registers, launch.shared_bytes)
    return {
        "case": str(case),
        **loads(events.launches, len(a) * case.item_bytes)._asdict(),
        "launches": len(events.launches),
        "threads": threads,
        "registers": launch.registers,
        "resident_blocks": resident,
        "kib_in_flight": resident * (a.nbytes + b.nbytes) // launch.grid[0] >> 10,
    }


def _call_seconds() -> dict[str, float]:
    import cupy

    from tests import virtual_gpu

    virtual_gpu.use_pool(True)
    a, b, c = (cupy.zeros((100, 4, 4), "complex64") for _ in range(3))
    plan = gpu_sip.plan(gpu_sip.cgemm_batched, a, b, out=c)
    calls: dict[str, Callable[[], object]] = {
        "cgemm_batched(a, b)": lambda: gpu_sip.cgemm_batched(a, b),
        "cgemm_batched(a, b, out=c)": lambda: gpu_sip.cgemm_batched(a, b, out=c),
        "plan(a, b, out=c)": lambda: plan(a, b, out=c),
        "cupy.matmul(a, b)": lambda: cupy.matmul(a, b),
    }
    for call in calls.values():
        call()
    with virtual_gpu.trace(execute=False):
        return {
            name: min(timeit.repeat(call, number=2000, repeat=15)) / 2000
            for name, call in calls.items()
        }


if __name__ == "__main__":
    rows = [count(Case(*fields)) for fields in json.load(sys.stdin)]
    json.dump({"loads": rows, "calls": _call_seconds()}, sys.stdout)
