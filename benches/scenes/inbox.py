"""The inbox, bulk approval and `rules backtest`, on refunds that a batch left waiting."""

import re
import sqlite3
import statistics
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic as now

from harness.api import calls, says
from harness.app import App
from harness.desk import Desk, desk
from harness.report import Metrics
from harness.watch import LIMIT, settle

from .commands import children_cpu

F2, DOWN, ESCAPE = "\x1bOQ", "\x1b[B", "\x1b[27u"
BACKLOG_CALLS_PER_ROW = 20
IDLE_SECONDS = 5
CONFIG = """
[databases.shop]
url = "sqlite:shop.db"
seed = "shop.sql"

[tools.get_order]
description = "Look up one order."
risk = "low"
input_schema.properties.order_id = { type = "string" }
sql = { database = "shop", query = "select :order_id as id, 'delivered' as status, 99 as paid" }

[tools.refund]
description = "Refund an order."
input_schema.properties.order_id = { type = "string" }
input_schema.properties.amount = { type = "number" }
identity = ["order_id"]
summary = "Refund {{ amount }} on {{ order_id }}"
preview = { tool = "get_order", args = { order_id = "{{ order_id }}" } }
sql = { database = "shop", query = "insert into refunds values (:order_id, :amount)" }

[[rules]]
tool = "refund"
when = "args.amount > preview[0].paid"
action = "deny"

[[limits]]
tool = "refund"
sum = "args.amount"
per = "day"
max = 10000000
"""


def measure_inbox(program: Path) -> Iterator[tuple[str, Metrics]]:
    for call_count in (50, 500, 5000):
        with create_waiting_calls(program, call_count, 1) as it:
            with it.chat() as app:
                app.start(">", settle=0.3)
                metrics = measure_browsing(app, call_count)
                metrics |= measure_bulk_approval(it, app, call_count)
            yield f"{call_count:,} calls", metrics | measure_backtest(it)


def measure_backlog(program: Path) -> Iterator[tuple[str, Metrics]]:
    call_count = 50_000
    with create_waiting_calls(program, call_count, BACKLOG_CALLS_PER_ROW) as it:
        with it.chat() as app:
            metrics = {"start ms": app.start(">") * 1000} | measure_idle(app, "chat")
            app.log = []
            it.run("run", "Row 0", expected_status=3)
            exited, call_count = now(), call_count + BACKLOG_CALLS_PER_ROW
            shown = wait_for_text(app, f"{call_count} in /inbox")
            metrics["new call shown ms"] = max(0, shown - exited) * 1000
            metrics |= measure_browsing(app, call_count) | measure_idle(app, "inbox")
        yield "50,000 calls", metrics | measure_backtest(it)


@contextmanager
def create_waiting_calls(program: Path, call_count: int, calls_per_row: int) -> Iterator[Desk]:
    row_count = call_count // calls_per_row
    refunds = [{"order_id": f"ORD-{n:06}", "amount": 1 + n % 90} for n in range(call_count)]
    replies = [calls("refund", refunds[row::row_count]) for row in range(row_count)]
    replies.append(says(["Refunded."]))
    for reply in replies:
        reply.reported = False

    def choose_reply(request: bytes) -> int:
        return -1 if b'"tool_result"' in request else int(re.findall(rb"Row (\d+)", request)[0])

    with desk(program, replies, CONFIG, choose_reply) as it:
        (it.home / "shop.sql").write_text("create table refunds (order_id, amount);")
        rows = it.home / "rows.csv"
        rows.write_text("\n".join(["number", *map(str, range(row_count))]))
        options = ["--prompt", "Row {{ number }}", "--jobs", "4", "--out", f"{it.home}/out.csv"]
        it.run("batch", str(rows), *options, expected_status=3)
        yield it


def wait_for_text(app: App, text: str) -> float:
    """Returns the time of the first read after which the screen contains `text`."""
    deadline = now() + LIMIT
    while now() < deadline:
        app.pump(0.1)
        if times := [read_at for read_at, screen in app.replay() if text in screen]:
            return times[0]
    raise app.fail(f"{text!r} was not shown within {LIMIT} s")


def measure_keys(app: App, name: str, steps: list[tuple[str, str]]) -> Metrics:
    """Each step is a key and the text that it shows. The CPU time includes its background work."""
    delays, cpu_before = [], app.cpu()
    for key, expected_text in steps:
        pressed_at = app.press(key, 0)
        delays.append(wait_for_text(app, expected_text) - pressed_at)
        settle(app)
    return {
        f"{name} ms": statistics.median(delays) * 1000,
        f"{name} CPU ms": (app.cpu() - cpu_before) / len(steps) * 1000,
    }


def measure_browsing(app: App, call_count: int) -> Metrics:
    metrics = measure_keys(app, "open", [(F2, f" 1 of {call_count} ")])
    moves = [(DOWN, f" {row} of {call_count} ") for row in range(2, 12)]
    metrics |= measure_keys(app, "move", moves)
    app.press("/", 0.1)
    query = "ord-00001"
    letters = [(key, f"Filter > {query[: index + 1]}") for index, key in enumerate(query)]
    metrics |= measure_keys(app, "filter", letters)
    app.press(ESCAPE, 0)
    wait_for_text(app, f" of {call_count} ")
    return metrics | {"RSS MiB": app.memory("smaps_rollup", "Rss")}


def measure_bulk_approval(it: Desk, app: App, call_count: int) -> Metrics:
    app.press("a", 0.3)
    metrics = measure_keys(app, "bulk review", [("y", f"Approve {call_count} calls")])
    for digit in str(call_count):
        app.press(digit, 0.3)
    cpu_before, pressed_at = app.cpu(), app.press("\r", 0)
    # The screen is replayed afterwards, because emulating it meanwhile would delay the program.
    while count_refunds(it) < call_count:
        if now() - pressed_at > LIMIT * 5:
            raise app.fail(f"only {count_refunds(it)} of {call_count} refunds ran")
        app.pump(0.05)
    metrics["bulk approval ms a call"] = (now() - pressed_at) / call_count * 1000
    settle(app)
    return metrics | {"bulk approval CPU ms a call": (app.cpu() - cpu_before) / call_count * 1000}


def count_refunds(it: Desk) -> int:
    with closing(sqlite3.connect(it.home / "shop.db", timeout=LIMIT)) as database:
        return int(database.execute("select count(*) from refunds").fetchone()[0])


def measure_backtest(it: Desk) -> Metrics:
    draft = it.home / "draft.toml"
    rule = '[[rules]]\ntool = "refund"\nwhen = "args.amount < 30"\naction = "allow"\n'
    draft.write_text(CONFIG + rule)
    cpu_before, started_at = children_cpu(), now()
    it.run("rules", "backtest", "--config", str(draft))
    return {
        "backtest ms": (now() - started_at) * 1000,
        "backtest CPU ms": (children_cpu() - cpu_before) * 1000,
    }


def measure_idle(app: App, name: str) -> Metrics:
    app.pump(3)
    cpu_before, wakeups_before = app.cpu(), app.wakeups()
    app.pump(IDLE_SECONDS)
    return {
        f"idle {name} CPU %": (app.cpu() - cpu_before) / IDLE_SECONDS * 100,
        f"idle {name} wake-ups a second": (app.wakeups() - wakeups_before) / IDLE_SECONDS,
    }
