"""A conversation of 10,000 messages, beside a short one and an empty one."""

import itertools
import json
import math
import sqlite3
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from time import monotonic as now

from harness import text
from harness.api import calls, says
from harness.app import App
from harness.desk import Desk, desk
from harness.report import Metrics, percentiles
from harness.terminal import COLS, ROWS
from harness.watch import END, settle, wait_for

MESSAGES_A_TURN = 4  # a question, a call, its result and an answer
REAL_TURNS = 20
LATEST = "Ψ"
PAGE_UP, PAGE_DOWN = "\x1b[5~", "\x1b[6~"


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    for messages in (0, 100, 10_000):
        yield f"{messages:,} messages", conversation(program, messages // MESSAGES_A_TURN)


def conversation(program: Path, turns: int) -> Metrics:
    replies = []
    for turn in range(REAL_TURNS + 1 if turns else 0):
        answer = text.generate_markdown(turn, 500) + (LATEST if turn == REAL_TURNS else "")
        replies += [calls("query_order_status", [{"order_id": "ORD-2024-001"}]), says([answer])]
    deltas = [*text.generate_paced_deltas(1), END]
    with desk(program, [*replies, says(deltas, len(deltas))]) as it:
        args = ["--resume", fill(it, turns)] if turns else []
        with it.chat(*args) as app:
            found = {"open ms": (wait_for(app, LATEST if turns else ">") - app.spawned) * 1000}
            app.start(">", settle=0.5)
            found["RSS MiB"] = app.memory("smaps_rollup", "Rss")
            cpu, keys = app.cpu(), app.keys()
            found |= percentiles("key echo", keys)
            found["key CPU ms"] = (app.cpu() - cpu) / len(keys) * 1000
            if turns:
                pages = itertools.cycle([PAGE_UP] * 15 + [PAGE_DOWN] * 15)
                found |= repeat(app, "scroll", lambda: app.press(next(pages), 0))
            widths = itertools.cycle([COLS - 20, COLS - 7, COLS])
            found |= repeat(app, "resize", lambda: app.resize(next(widths), ROWS))
            return found | stream(app)


def fill(it: Desk, turns: int) -> str:
    """Has the program store one turn, copies that, and has the program store the last ones."""

    def ask(*args: str) -> str:
        lines = it.run("run", "--json", *args, "Where is ORD-2024-001? It is for kim@example.com.")
        return str(json.loads(lines.splitlines()[-1])["conversation"])

    conversation = ask()
    with closing(sqlite3.connect(it.home / "history.db")) as db, db:
        # The digest of the prompt is stored once in a conversation.
        rows = db.execute(
            "select at, entry from entries where entry not like '{\"prefix%'"
        ).fetchall()
        [(seq,)] = db.execute("select count(*) from entries")
        [(call,)] = db.execute("select call from calls")
        for turn in range(turns - REAL_TURNS - 1):
            copy = json.loads(call) | {"id": f"c{turn:07}", "reply": seq + 1}
            db.execute(
                "insert into calls (id, conversation, tool, state, open, high_risk, call)"
                " values (?, ?, ?, 'done', 0, 0, ?)",
                (copy["id"], conversation, copy["tool"], json.dumps(copy)),
            )
            for at, entry in rows:
                db.execute(
                    "insert into entries (conversation, seq, at, entry) values (?, ?, ?, ?)",
                    (conversation, seq, at, entry),
                )
                seq += 1
    for _ in range(REAL_TURNS):
        ask("--resume", conversation)
    return conversation


def repeat(app: App, name: str, act: Callable[[], object], times: int = 60) -> Metrics:
    """The time until the last byte that each action draws, and the CPU that it takes."""
    cpu, delays = app.cpu(), []
    for _ in range(times):
        app.log, began = [], now()
        act()
        app.pump(0.06)
        delays.append(app.log[-1][0] - began if app.log else math.inf)
    return {
        f"{name} p50 ms": statistics.median(delays) * 1000,
        f"{name} CPU ms": (app.cpu() - cpu) / times * 1000,
    }


def stream(app: App) -> Metrics:
    app.press("Go on", 0.1)
    cpu = app.cpu()
    app.press("\r", 10)
    wait_for(app, END)
    settle(app)
    return {"stream CPU ms": (app.cpu() - cpu) * 1000}
