"""Check and time cgemm_batched beside its peers. Without a GPU, time the host and model the GPU."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import gemm, harness, report
from bench.gemm_case import DTYPES, SHAPES, Case, parse_shape, random_shapes
from bench.gemm_peers import PEERS
from bench.model import run_on_virtual_gpu
from gpu_sip._cli.main import positive_integer
from gpu_sip._cli.place import best_place

_GPU_MIB, _HOST_MIB = 1024, 32


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--shapes", nargs="+", type=parse_shape, default=SHAPES, help="such as 8 or 4x1x16:CN"
    )
    choice.add_argument("--random", type=positive_integer, metavar="COUNT", help="random shapes")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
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
    shapes = random_shapes(arguments.random) if arguments.random else arguments.shapes
    cases = [Case(dtype, *shape) for dtype in arguments.dtypes for shape in shapes]

    results = harness.describe_machine(place, working_set)
    results["cases"] = []
    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        results["cases"].append(gemm.measure(case, place, working_set, arguments.peers))
        # Saved as it goes, since time on a GPU is too scarce to lose to a later failure.
        Path(f"{arguments.output}.json").write_text(json.dumps(results, indent=1))
    if not place.is_gpu:
        print("counting the kernels' loads on the virtual GPU", file=sys.stderr)
        results["model"] = run_on_virtual_gpu(cases)
        Path(f"{arguments.output}.json").write_text(json.dumps(results, indent=1))

    text = report.render(results)
    Path(f"{arguments.output}.md").write_text(text)
    print(text)
    return 0 if all(harness.ours_passed(row) for row in results["cases"]) else 1


if __name__ == "__main__":
    sys.exit(main())
