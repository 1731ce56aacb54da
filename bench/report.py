"""The results as Markdown."""

import itertools
import math
import operator
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bench.harness import ALL_OURS, COPY, OURS

_operation = operator.itemgetter("operation")


class Goal(NamedTuple):
    """Speeds are ours over that of `against`."""

    case: str
    against: str
    reached: float
    wanted: float

    @property
    def is_met(self) -> bool:
        return self.reached >= self.wanted


def goals_of(row: Mapping[str, Any], results: Mapping[str, Any]) -> Iterator[Goal]:
    """A peer for which a case sets no goal must not be faster."""
    seconds = _seconds(row)
    ours = seconds.get(OURS, math.inf)
    rivals = {name: each for name, each in seconds.items() if name not in ALL_OURS}
    if COPY in row["goals"]:
        rivals[COPY] = row["bytes"] / results["copy_bytes_per_second"]
    for name, theirs in rivals.items():
        yield Goal(row["case"], name, theirs / ours, row["goals"].get(name, 1))


def _seconds(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: each["seconds"] for name, each in row["contenders"].items() if "seconds" in each}


def render(results: Mapping[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    kind = "Void" if results["timings_are_void"] else "GPU" if results["is_gpu"] else "Host"
    lines = [
        f"# {kind} timings, {results['date']}\n",
        f"- Ran on {results['place']}",
        f"- Host: {results['host']}",
        f"- Versions: {versions}",
        f"- Working set: {results['working_set_bytes'] >> 20} MiB a case",
        f"- Copy bandwidth: {results['copy_bytes_per_second'] / 1e9:.1f} GB/s, read plus written",
    ]
    for operation, rows in itertools.groupby(sorted(results["cases"], key=_operation), _operation):
        lines += [f"\n## {operation}\n", *_timings({**results, "cases": list(rows)})]
    if "model" in results:
        lines += _model(results["model"])
    return "\n".join(lines) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table]


def _timings(results: Mapping[str, Any]) -> list[str]:
    names = list(dict.fromkeys(name for row in results["cases"] for name in row["contenders"]))
    rows, losses = [], []
    speedups = defaultdict(list)
    for row in results["cases"]:
        case, contenders = row["case"], row["contenders"]
        seconds = _seconds(row)
        losses += [
            f"- {case}: {name} failed: {each['failure']}"
            for name, each in contenders.items()
            if "failure" in each
        ]
        goals = list(goals_of(row, results))
        losses += [
            f"- {case}: {goal.reached:.2f}x the speed of {goal.against}, "
            f"below the goal of {goal.wanted}x"
            for goal in goals
            if not goal.is_met
        ]
        share = speedup = ""
        if OURS in seconds:
            share = f"{row['bytes'] / seconds[OURS] / results['copy_bytes_per_second']:.0%}"
            if ratios := [goal.reached for goal in goals if goal.against != COPY]:
                speedup = f"{min(ratios):.2f}x"
                speedups[row["group"]].append(min(ratios))
        times = [f"{seconds[name] * 1e3:.4f}" if name in seconds else "" for name in names]
        rows.append([case, str(row["batch"]), *times, share, speedup])

    return [
        *table(["case", "batch", *(f"{name} ms" for name in names), "of copy", "vs best"], rows),
        "\nGeometric mean of our speed over the best peer's:\n",
        *(f"- {group}: {statistics.geometric_mean(each):.2f}x" for group, each in speedups.items()),
        "\n### Losses\n",
        *(losses or ["None."]),
    ]


def _model(model: Mapping[str, Any]) -> list[str]:
    heading = "\n# Kernel loads: a model of an H100, not a measurement\n"
    if "failure" in model:
        return [
            heading,
            f"The virtual GPU did not run (`make bench` sets it up): {model['failure']}",
        ]
    loads = ("memory", "issue", "pipe")
    counts = ("launches", "threads", "registers", "resident_blocks", "kib_in_flight")
    rows = [
        [row["case"], *(f"{row[name]:.2f}" for name in loads), *(str(row[name]) for name in counts)]
        for row in model["loads"]
    ]
    return [
        heading,
        "Each load is a share of the time that a plain copy of the same bytes would take.\n",
        *table(["case", *loads, *(name.replace("_", " ") for name in counts)], rows),
        "\n# Python time of a warm call, with launches as no-ops\n",
        *table(["call", "us", "peer", "peer us", "ratio"], map(_call_row, model["calls"])),
        *_pointer_batches(model["pointer_batches"]),
    ]


def _call_row(row: Mapping[str, Any]) -> list[str]:
    ours, theirs = row["seconds"] * 1e6, row["peer_seconds"] * 1e6
    return [row["call"], f"{ours:.2f}", row["peer"], f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def _pointer_batches(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    cells = [
        [row["layout"], str(row["batch"]), f"{row['seconds'] / row['batch'] * 1e6:.2f}"]
        for row in rows
    ]
    heading = "\n# Python time of gemm_batched, with every check\n"
    return [heading, *table(["items", "batch", "us an item"], cells)] if rows else []
