"""Check and time gpu_sip beside its peers. Without a GPU, time the host and model the GPU."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import blas, blas_case, blas_peers, gemm, gemm_case, gemm_peers, harness, report
from bench.model import run_on_virtual_gpu
from gpu_sip._cli.main import positive_integer
from gpu_sip._cli.place import best_place

_GPU_MIB, _HOST_MIB = 1024, 32


def _chosen_cases(
    arguments: argparse.Namespace, working_set: int
) -> tuple[list[gemm_case.Case], list[blas_case.Case]]:
    """Everything, unless some shapes or routines are asked for."""
    shapes = gemm_case.random_shapes(arguments.random) if arguments.random else arguments.shapes
    routines = blas_case.ROUTINES if arguments.routines == [] else arguments.routines
    if not (shapes or routines):
        shapes, routines = gemm_case.SHAPES, blas_case.ROUTINES
    return [
        gemm_case.Case(dtype, *shape)
        for dtype in arguments.dtypes
        if dtype in gemm_case.DTYPES
        for shape in shapes or ()
    ], [
        case
        for routine in routines or ()
        for dtype in arguments.dtypes
        if dtype in blas_case.DTYPES
        for case in blas_case.cases(routine, dtype, working_set)
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    dtypes = list(dict.fromkeys((*gemm_case.DTYPES, *blas_case.DTYPES)))
    peers = list(gemm_peers.PEERS | blas_peers.PEERS)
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
    parser.add_argument("--dtypes", nargs="+", choices=dtypes, default=dtypes)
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
    arguments = parser.parse_args(argv)

    place = best_place()
    if arguments.require_gpu and not place.is_gpu:
        parser.error(f"a GPU is required, but {place.why_no_gpu}")
    Path(arguments.output).parent.mkdir(parents=True, exist_ok=True)
    working_set = (arguments.mib or (_GPU_MIB if place.is_gpu else _HOST_MIB)) << 20
    products, routines = _chosen_cases(arguments, working_set)

    results = harness.describe_machine(place, working_set)
    results["cases"] = []
    cases: list[gemm_case.Case | blas_case.Case] = [*products, *routines]
    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        if isinstance(case, gemm_case.Case):
            results["cases"].append(gemm.measure(case, place, working_set, arguments.peers))
        else:
            results["cases"].append(blas.measure(case, place, arguments.peers))
        # Saved as it goes, since time on a GPU is too scarce to lose to a later failure.
        Path(f"{arguments.output}.json").write_text(json.dumps(results, indent=1))
    if not place.is_gpu:
        print("counting the kernels' loads on the virtual GPU", file=sys.stderr)
        results["model"] = run_on_virtual_gpu(products, list(filter(blas.uses_kernel, routines)))
        Path(f"{arguments.output}.json").write_text(json.dumps(results, indent=1))

    text = report.render(results)
    Path(f"{arguments.output}.md").write_text(text)
    print(text)
    return 0 if all(harness.ours_passed(row) for row in results["cases"]) else 1


if __name__ == "__main__":
    sys.exit(main())
