"""The results as Markdown."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bench.harness import COPY, OURS, OURS_PLANNED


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
    for operation, rows in itertools.groupby(results["cases"], lambda row: row["operation"]):
        lines += [f"\n## {operation}\n", *_timings({**results, "cases": list(rows)})]
    if "model" in results:
        lines += _model(results["model"])
    return "\n".join(lines) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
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
        seconds = {name: each["seconds"] for name, each in contenders.items() if "seconds" in each}
        losses += [
            f"- {case}: {name} failed: {each['failure']}"
            for name, each in contenders.items()
            if "failure" in each
        ]
        share = speedup = ""
        if OURS in seconds:
            of_copy = row["bytes"] / seconds[OURS] / results["copy_bytes_per_second"]
            share = f"{of_copy:.0%}"
            if of_copy < row["goals"].get(COPY, 0):
                losses.append(f"- {case}: {share} of the copy bandwidth")
            if peers := [
                (t, name) for name, t in seconds.items() if name not in (OURS, OURS_PLANNED)
            ]:
                best_seconds, best = min(peers)
                ratio = best_seconds / seconds[OURS]
                speedup = f"{ratio:.2f}x"
                speedups[row["group"]].append(ratio)
                if ratio < 1 and best not in row["goals"]:
                    losses.append(f"- {case}: {speedup} the speed of {best}")
            losses += [
                f"- {case}: {ratio:.2f}x the speed of {peer}, below the goal of {goal}x"
                for peer, goal in row["goals"].items()
                if peer in seconds and (ratio := seconds[peer] / seconds[OURS]) < goal
            ]
        times = [f"{seconds[name] * 1e3:.4f}" if name in seconds else "" for name in names]
        rows.append([case, str(row["batch"]), *times, share, speedup])

    return [
        *_table(["case", "batch", *(f"{name} ms" for name in names), "of copy", "vs best"], rows),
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
        *_table(["case", *loads, *(name.replace("_", " ") for name in counts)], rows),
        "\n# Python time of a warm call, with launches as no-ops\n",
        *_table(["call", "us", "peer", "peer us", "ratio"], map(_call_row, model["calls"])),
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
    return [heading, *_table(["items", "batch", "us an item"], cells)] if rows else []
