"""From the end of a reply with calls to the arrival of the next request, as the API sees it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from harness.api import calls, says
from harness.desk import Desk, desk
from harness.report import Metrics, percentiles
from harness.watch import END, wait_for

LOOKUPS = 100
SLOW_TOOL = """
[tools.wait]
description = "Wait for 200 ms."
risk = "low"
input_schema.properties.number = { type = "integer" }
command = ["sleep", "0.2"]
"""


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    orders = [{"order_id": f"ORD-2024-00{n % 9 + 1}"} for n in range(LOOKUPS)]
    lookups = [calls("query_order_status", [order], writes=2) for order in orders]
    waits = calls("wait", [{"number": n} for n in range(10)], writes=2)
    for front in ("run", "chat"):
        with desk(program, [*lookups, says([END])]) as it:
            gaps, connections = turn(it, front, LOOKUPS + 1)
        found = percentiles("SQLite lookup", gaps[1:]) | {"connections": connections}
        found["first lookup, creating the shop, ms"] = gaps[0] * 1000
        with desk(program, [waits, says([END])], SLOW_TOOL) as it:
            found["ten calls of 200 ms, ms"] = turn(it, front, 2)[0][0] * 1000
        yield front, found


def turn(it: Desk, front: str, requests: int) -> tuple[list[float], int]:
    """The gap after each reply, and how many connections were used."""
    cap = ["--max-rounds", str(requests + 1)]
    if front == "run":
        it.run("run", *cap, "Go")
    else:
        with it.chat(*cap) as app:
            app.start(">", settle=0.3)
            app.press("Go", 0.1)
            app.press("\r", 0)
            wait_for(app, END)
    exchanges = [it.api.exchanges.get(timeout=5) for _ in range(requests)]
    gaps = [after.arrived - before.sent[-1] for before, after in itertools.pairwise(exchanges)]
    return gaps, len({exchange.port for exchange in exchanges})
