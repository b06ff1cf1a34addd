"""Large inputs, at one and ten times the size, with typing going on.

A reply arrives in 200 writes a second, for one second or for ten. So the number of frames grows
with the size, and a frame whose cost grows with it too shows as a hundredfold cost.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import monotonic as now

from harness.api import RATE, Reply, calls, says
from harness.desk import desk
from harness.report import Metrics
from harness.text import split_into_deltas
from harness.watch import END, settle, type_until

MB = 1_000_000
SENTENCE = "the order was **packed** and sent on Monday with 2 kettles, a `lid` and 说明书 inside"
WORDS = SENTENCE.split()
CONFIG = """
[databases.notes]
url = "sqlite:notes.db"
seed = "notes.sql"

[tools.measure]
description = "Count the characters of a text."
risk = "low"
input_schema.properties.text = { type = "string" }
sql = { database = "notes", query = "select length(:text) as characters" }

[tools.keep]
description = "Store a text. A person has to approve it."
input_schema.properties.text = { type = "string" }
sql = { database = "notes", query = "insert into notes values (:text)" }
summary = "Keep a note Ω"

[tools.dump]
description = "Every order."
risk = "low"
command = ["cat", "orders.json"]
"""


@dataclass
class Input:
    replies: list[Reply]
    pasted: str = ""
    orders: str = ""


def prose(size: int) -> str:
    return (
        " ".join(random.Random(1).choices(WORDS, k=size // 4))
        .encode()[:size]
        .decode(errors="ignore")
    )


def streamed(text: str, times: int) -> Input:
    return Input([says([*split_into_deltas(text), f"\n\n{END}"], RATE * times)])


def paragraph(times: int) -> Input:
    return streamed(prose(MB * times), times)


def code(times: int) -> Input:
    lines = (
        f'    total_{n} = price("item {n}", {n}) * 2  # line {n}\n' for n in range(5000 * times)
    )
    return streamed(f"```python\n{''.join(lines)}```", times)


def table(times: int) -> Input:
    rows = (f"| ORD-{n} | **{WORDS[n % 9]}** | {n * 7}.50 |\n" for n in range(2000 * times))
    return streamed(f"| order | note | amount |\n|---|---|---|\n{''.join(rows)}", times)


def arguments(times: int) -> Input:
    return Input([calls("measure", [{"text": prose(MB * times)}], RATE * times), says([END])])


def approval(times: int) -> Input:
    return Input([calls("keep", [{"text": prose(MB * times)}], RATE * times)])


def paste(times: int) -> Input:
    return Input([says([END])], pasted=prose(MB * times).replace(" Monday ", " Monday\n"))


def many_calls(times: int) -> Input:
    inputs = [{"text": f"order {n}"} for n in range(200 * times)]
    return Input([calls("measure", inputs, RATE * times), says([END])])


def result(times: int) -> Input:
    row = '{"id": "ORD-%07d", "email": "kim%d@example.com", "paid": 59.9, "status": "shipped"}'
    rows = (row % (n, n) for n in range(20 * MB * times // len(row % (0, 99_999))))
    return Input([calls("dump", [{}]), says([END])], orders=f"[{','.join(rows)}]")


INPUTS: dict[str, Callable[[int], Input]] = {
    "1 MB paragraph": paragraph,
    "5,000-line code block": code,
    "2,000-row table": table,
    "1 MB of arguments": arguments,
    "1 MB to approve": approval,
    "1 MB paste": paste,
    "200 calls": many_calls,
    "20 MB result": result,
}


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    for name, make in INPUTS.items():
        one, ten = take(program, make(1)), take(program, make(10))
        found = one | {f"{key}, tenfold": value for key, value in ten.items()}
        yield name, found | {"CPU ratio": ten["CPU ms"] / one["CPU ms"]}


def take(program: Path, given: Input) -> Metrics:
    with desk(program, given.replies, CONFIG) as it:
        (it.home / "notes.sql").write_text("create table notes (text);")
        (it.home / "orders.json").write_text(given.orders)
        with it.chat() as app:
            app.start(">", settle=0.3)
            app.press("Go", 0.1)
            cpu, began, keys = app.cpu(), now(), []
            if given.pasted:
                app.paste(given.pasted)
                # A key in the same burst would join the collapsed paste, and never show.
                app.press("", 0.05)
                keys = type_until(app, "")
            app.press("\r", 0.012)
            keys += type_until(app, END)
            seconds = now() - began
            settle(app)
            return {
                "slowest key ms": max(keys) * 1000,
                "CPU ms": (app.cpu() - cpu) * 1000,
                "seconds": seconds,
                "peak RSS MiB": app.memory("status", "VmHWM"),
            }
