"""Check and time gpu_sip beside its peers. Without a GPU, time the host and model the GPU."""

import argparse
import dataclasses
import itertools
import json
import sys
import time
import traceback
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench import blas_case, exp, fft_case, gemm_case, harness, jobs, linalg, report
from bench.model import run_on_virtual_gpu
from bench.operations import MODULES, interleaved
from gpu_sip._cli.main import positive_integer
from gpu_sip._cli.place import Place, best_place

_GPU_MIB, _HOST_MIB = 1024, 32
_CASES_WITH_COMPILED_PEERS = 18


def _chosen_cases(arguments: argparse.Namespace, working_set: int) -> Iterator[Any]:
    """Everything, unless some part is asked for."""
    shapes = gemm_case.random_shapes(arguments.random) if arguments.random else arguments.shapes
    lists = (shapes, arguments.routines, arguments.lengths, arguments.jobs)
    flags = (arguments.exp, arguments.matmul, arguments.solve)
    everything = not any(flags) and all(each is None for each in lists)

    def chosen(given: Sequence[Any] | None, whole: Iterable[Any]) -> Iterable[Any]:
        """An option with no values asks for all of them."""
        return given or (whole if everything or given == [] else ())

    def among(dtypes: Container[str]) -> list[str]:
        return [dtype for dtype in arguments.dtypes if dtype in dtypes]

    for dtype, shape in itertools.product(
        among(gemm_case.DTYPES), chosen(shapes, gemm_case.SHAPES)
    ):
        yield gemm_case.Case(dtype, *shape)
    for routine in chosen(arguments.routines, blas_case.ROUTINES):
        for dtype in among(blas_case.DTYPES):
            yield from blas_case.cases(routine, dtype, working_set)
    for dtype in among(exp.DTYPES) if everything or arguments.exp else ():
        yield from exp.cases(dtype)
    for dtype in among(fft_case.DTYPES):
        yield from fft_case.cases(
            chosen(arguments.lengths, fft_case.LENGTHS), arguments.forms, dtype
        )
    for dtype in among(linalg.DTYPES) if everything or arguments.matmul else ():
        yield from linalg.matmul_cases(dtype, working_set)
    for dtype in among(linalg.DTYPES) if everything or arguments.solve else ():
        yield from linalg.solve_cases(dtype)
    yield from map(jobs.Case, chosen(arguments.jobs, jobs.JOBS))


def _compile_side_by_side(cases: Sequence[Any], place: Place, deadline: float) -> None:
    """A small run of a case compiles the same kernels as a large one."""

    def run_small(case: Any) -> None:
        if time.monotonic() < deadline and (call := MODULES[type(case)].counted(case, place.xp)):
            call.run()

    with ThreadPoolExecutor() as threads:
        for case in cases:
            threads.submit(run_small, case)  # a failure will show again when it is timed


def _affordable(arguments: argparse.Namespace, index: int) -> list[str]:
    """torch.compile takes seconds for each case, so on a budget it gets only the first few."""
    is_spared = arguments.budget and index >= _CASES_WITH_COMPILED_PEERS
    return [name for name in arguments.peers if not (is_spared and name == "torch.compile")]


def _save(results: dict[str, Any], output: str) -> str:
    """After each case, since time on a GPU is too scarce to lose to a later failure."""
    partial = Path(f"{output}.json.partial")
    partial.write_text(json.dumps(results))
    partial.replace(f"{output}.json")
    text = report.render(results)
    Path(f"{output}.md").write_text(text)
    return text


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    dtypes = list(dict.fromkeys((*gemm_case.DTYPES, *blas_case.DTYPES, *exp.DTYPES)))
    peers = list({peer: None for module in MODULES.values() for peer in module.PEERS})
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--shapes",
        nargs="+",
        type=gemm_case.parse_shape,
        help="of cgemm_batched, such as 8 or 4x1x16:CN",
    )
    choice.add_argument("--random", type=positive_integer, metavar="COUNT", help="random shapes")
    parser.add_argument(
        "--routines", nargs="*", choices=blas_case.ROUTINES, help="of the connector (none: all)"
    )
    for name in ("exp", "matmul", "solve"):
        parser.add_argument(f"--{name}", action="store_true", help=f"the cases of {name}")
    parser.add_argument("--jobs", nargs="*", choices=jobs.JOBS, help="the examples (none: all)")
    parser.add_argument(
        "--lengths", nargs="*", type=fft_case.parse_length, help="of the transforms (none: all)"
    )
    parser.add_argument("--forms", nargs="+", choices=fft_case.FORMS, default=fft_case.FORMS)
    usable = [name for name in dtypes if name != "bfloat16" or harness.installed("ml_dtypes")]
    parser.add_argument("--dtypes", nargs="+", choices=dtypes, default=usable)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument(
        "--mib",
        type=positive_integer,
        help=f"working set of a case (default: {_GPU_MIB} on a GPU, {_HOST_MIB} on the host)",
    )
    parser.add_argument(
        "--output", default="bench-results", help="writes OUTPUT.json and OUTPUT.md"
    )
    parser.add_argument("--require-gpu", action="store_true", help="fail without a GPU")
    parser.add_argument(
        "--budget",
        type=positive_integer,
        metavar="SECONDS",
        help="take each operation in turn until then",
    )
    arguments, start = parser.parse_args(argv), time.monotonic()

    place = best_place()
    if arguments.require_gpu and not place.is_gpu:
        parser.error(f"a GPU is required, but {place.why_no_gpu}")
    Path(arguments.output).parent.mkdir(parents=True, exist_ok=True)
    working_set = (arguments.mib or (_GPU_MIB if place.is_gpu else _HOST_MIB)) << 20
    cases = list(_chosen_cases(arguments, working_set))

    results = harness.describe_machine(place, working_set)
    results |= {"cases": [], "not_reached": []}
    if arguments.budget:
        place = dataclasses.replace(place, quick=True)
        cases = list(interleaved(*(list(group) for _, group in itertools.groupby(cases, type))))
        _compile_side_by_side(cases, place, start + arguments.budget / 4)
    succeeded = True
    for index, case in enumerate(cases):
        if arguments.budget and time.monotonic() > start + arguments.budget:
            break
        print(f"timing {case}", file=sys.stderr)
        try:
            row = MODULES[type(case)].measure(
                case, place, working_set, _affordable(arguments, index)
            )
            results["cases"].append(row)
            succeeded &= harness.ours_passed(row)
        except Exception:  # in making its data; the other cases must still have their turn
            traceback.print_exc()
            succeeded = False
        results["not_reached"] = list(map(str, cases[index + 1 :]))
        _save(results, arguments.output)
    if not place.is_gpu:
        print("counting the kernels' loads on the virtual GPU", file=sys.stderr)
        results["model"] = run_on_virtual_gpu(cases)

    print(_save(results, arguments.output))
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
