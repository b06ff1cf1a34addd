"""Whole commands on the sample shop, from launch to exit."""

import resource
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from time import monotonic as now

from harness.api import calls, says
from harness.desk import desk
from harness.report import Metrics

ORDER = '{"order_id": "ORD-2024-001"}'
COMMANDS = {
    "--version": ["--version"],
    "run, with one lookup": ["run", "Where is ORD-2024-001?"],
    "tools list": ["tools", "list"],
    "tools call": ["tools", "call", "query_order_status", "--args", ORDER],
    "approvals list": ["approvals", "list"],
    "history list": ["history", "list"],
    "audit verify": ["audit", "verify"],
}
LAUNCHES = 30


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    lookup = calls("query_order_status", [{"order_id": "ORD-2024-001"}])
    with desk(program, [lookup, says(["It has shipped."])]) as it:
        yield "`true`, for comparison", launch([*it.argv()[:-1], "true"])
        for name, args in COMMANDS.items():
            it.run(*args)
            yield name, launch(it.argv(*args))


def launch(argv: list[str]) -> Metrics:
    cpu, times = children_cpu(), []
    for _ in range(LAUNCHES):
        began = now()
        subprocess.run(argv, capture_output=True, check=True)
        times.append(now() - began)
    return {
        "ms": statistics.median(times) * 1000,
        "CPU ms": (children_cpu() - cpu) / LAUNCHES * 1000,
    }


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
