"""Turning runs into a Markdown table."""

import json
import math
import statistics
import sys
from collections.abc import Iterable, Mapping

Metrics = dict[str, float]


def percentiles(name: str, seconds: list[float]) -> Metrics:
    ranked = sorted(seconds) or [math.inf]
    return {
        f"{name} p{p} ms": ranked[math.ceil(len(ranked) * p / 100) - 1] * 1000 for p in (50, 99)
    }


def format_cell(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.2f}" for value in values)
    return f"{statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})"


def print_run(labels: Mapping[str, object], run: Metrics) -> None:
    """Prints one line of JSON to standard error."""
    rounded = {key: round(value, 3) for key, value in run.items()}
    print(json.dumps({**labels, **rounded}), file=sys.stderr)


def print_table(title: str, columns: Iterable[tuple[str, Metrics]]) -> None:
    """Prints the median and the range of each metric, over the runs that share a column name."""
    runs: dict[str, list[Metrics]] = {}
    for column, run in columns:
        runs.setdefault(column, []).append(run)
    print(f"\n| {title} | {' | '.join(runs)} |\n|{'---|' * (len(runs) + 1)}")
    for key in dict.fromkeys(key for column in runs.values() for run in column for key in run):
        cells = [format_cell([run[key] for run in it if key in run]) for it in runs.values()]
        print(f"| {key} | {' | '.join(cells)} |", flush=True)
