"""Time other settings of the kernels' policies on this GPU, and write its architecture's table."""

import argparse
import dataclasses
import functools
import itertools
import json
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gpu_sip
from bench import exp, fft_case, gemm_case, harness, linalg
from bench.operations import MODULES, interleaved
from gpu_sip._cli.main import positive_integer
from gpu_sip._cli.place import Place, best_place
from gpu_sip._core.plan import request_of
from gpu_sip._cuda import tuning

# By the first word of a key: the values to try for each of that policy's settings.
_CHOICES: dict[str, dict[str, Sequence[Any]]] = {
    "route": {"cublas": (False, True)},
    "gemm": {"blocks_wanted": (6, 9, 13, 20), "max_tile_side": (2, 4, 8)},
    "skinny": {"threads": (64, 128, 256), "bytes_in_flight": (64, 128)},
    "solve": {"block_kib": (12, 24, 44), "max_warps": (1, 2, 4, 8)},
    "exp": {"threads": (128, 256, 512), "unroll": (2, 4, 8)},
    "fft": {"block_kib": (8, 16, 32, 64), "max_radix": (16, 32)},
    "chunks": {"scratch_mib": (12, 24, 48, 192)},
}
_LEAST_GAIN = 1.03  # over the defaults; less may be noise


def _cases() -> Iterator[Any]:
    products = [
        linalg.Case("matmul", dtype, m, n, k)
        for m, n, k, _ in gemm_case.SHAPES
        for dtype in ("complex64", "float32", "complex128")
    ]
    skinny = [linalg.Case("matmul", "complex64", m, 1024, 80) for m in (4, 8, 16)]
    return interleaved(
        products,
        [*skinny, *linalg.solve_cases("complex64")],
        [exp.Case(dtype, "scaled") for dtype in ("float32", "float16", "float64", "complex64")],
        [fft_case.Case(form, "float32", n) for form in ("rfft", "fft") for n in fft_case.LENGTHS],
    )


def _plan(
    task: harness.Task, out: Any, chosen: dict[str, Any], asked: dict[str, Any]
) -> gpu_sip.Plan:
    """With the settings `chosen`. The keys and defaults that the policies ask for go in `asked`."""

    def changes_for(key: str, defaults: Any) -> tuning.Changes:
        asked[key] = defaults
        return dict(chosen.get(key, {}))

    operation, *rest = request_of(task.function, *task.inputs, **task.options, out=out)
    with tuning.trying(changes_for):  # as an operation of its own, which the cache does not know
        return gpu_sip.Plan((dataclasses.replace(operation), *rest))  # type: ignore[arg-type]


def _trials(key: str, defaults: Any) -> list[tuning.Changes]:
    """The defaults first."""
    choices = _CHOICES[key.split()[0]]
    every = (
        dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())
    )
    return [{}, *(each for each in every if defaults._replace(**each) != defaults)]


def tune(
    task: harness.Task, place: Place, most_trials: int | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """A table entry for each key that a trial improves. The route goes last, against our best."""
    out, asked = task.new_out(), dict[str, Any]()
    _plan(task, out, {}, asked)
    chosen: dict[str, Any] = {}

    def setup(plan: Any) -> harness.Run:
        return functools.partial(plan.result(), *task.inputs, out=task.new_out())

    for key in sorted(asked, key=lambda key: key.startswith("route")):
        trials = _trials(key, asked[key])[:most_trials]
        with ThreadPoolExecutor() as compilers:
            plans = [
                compilers.submit(_plan, task, out, chosen | {key: each}, {}) for each in trials
            ]
        setups = {str(i): functools.partial(setup, plan) for i, plan in enumerate(plans)}
        results = list(harness.race(setups, task.error_of, task.tolerance, place).values())
        for trial, result in zip(trials, results, strict=True):
            if "failure" in result:
                print(f"  {key} with {trial}: {result['failure']}", file=sys.stderr)
        seconds = [result.get("seconds", float("inf")) for result in results]
        best = seconds.index(min(seconds))
        if seconds[best] * _LEAST_GAIN < seconds[0] < float("inf"):
            chosen[key] = trials[best]
            yield key, {"settings": trials[best], "speed_up": round(seconds[0] / seconds[best], 3)}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.tune", description=__doc__)
    parser.add_argument("--budget", type=positive_integer, default=480, metavar="SECONDS")
    parser.add_argument("--mib", type=positive_integer, default=256, help="working set of a case")
    parser.add_argument("--cases", type=positive_integer, help="stop after so many")
    parser.add_argument("--trials", type=positive_integer, help="at most so many for each key")
    parser.add_argument(
        "--output",
        type=Path,
        default=tuning.TABLES,
        metavar="FOLDER",
        help="default: the package's",
    )
    arguments = parser.parse_args(argv)
    deadline = time.monotonic() + arguments.budget

    place = dataclasses.replace(best_place(), quick=True)
    if not place.is_gpu:
        parser.error(f"a GPU is required, but {place.why_no_gpu}")
    table = harness.describe_machine(place, arguments.mib << 20)
    table["entries"] = {}
    if table["timings_are_void"] and arguments.output.resolve() == tuning.TABLES.resolve():
        parser.error("these timings are void, so give an --output outside the package")
    arguments.output.mkdir(parents=True, exist_ok=True)
    path = tuning.table_path(arguments.output, int(place.xp.cuda.Device().compute_capability))

    for case in itertools.islice(_cases(), arguments.cases):
        if time.monotonic() > deadline:
            print(f"The budget is spent, before {case}", file=sys.stderr)
            break
        print(f"tuning {case}", file=sys.stderr)
        task = MODULES[type(case)].task(case, place, arguments.mib << 20)
        table["entries"].update(tune(task, place, arguments.trials))
        path.write_text(json.dumps(table, indent=1) + "\n")
    print(f"{len(table['entries'])} settings beat the defaults; see {path}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
