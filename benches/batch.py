#!/usr/bin/env python3
"""Time `countersign batch` against a loopback API, beside a loop on the official Python SDK.

Each row takes two rounds: the model calls a SQLite lookup, and then answers. The API waits a set
time before each reply, so the ideal time is ceil(rows / jobs) * 2 * latency. CPU time and peak
memory are those of the client's process alone. It needs Linux.

    benches/batch.py target/release/countersign --sdk-python PYTHON_WITH_ANTHROPIC_INSTALLED
"""

import argparse
import asyncio
import csv
import importlib
import json
import math
import multiprocessing
import os
import random
import re
import resource
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MODEL = "claude-sonnet-5-6"
QUERY = "select * from orders where id = :order_id"
DESCRIPTION = "Look up one order."
CONFIG = f"""
model = "{MODEL}"
databases.shop.url = "sqlite:shop.db"

[tools.look_up]
description = "{DESCRIPTION}"
risk = "low"
input_schema.properties.order_id = {{ type = "string" }}
sql = {{ database = "shop", query = "{QUERY}" }}
"""
LIMIT = """
[[limits]]
tool = "look_up"
per = "day"
max = 1_000_000
action = "deny"
"""
ANSWER = "The order has shipped, and should reach the customer within two working days."

Json = dict[str, Any]


def reply(request: Json) -> Iterator[Json]:
    """The events of a call on the first round, and of an answer that needs its result on the second."""
    last = request["messages"][-1]["content"][0]
    block: Json
    if last["type"] == "tool_result":
        text = ANSWER if "shipped" in str(last["content"]) else "The lookup failed."
        block, stop = {"type": "text", "text": ""}, "end_turn"
        kind, field = "text_delta", "text"
    else:
        text = json.dumps({"order_id": last["text"].split()[-1]})
        block = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {}}
        stop, kind, field = "tool_use", "input_json_delta", "partial_json"
    usage = {"input_tokens": 400, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
    yield {
        "type": "message_start",
        "message": {**message, "content": [], "usage": usage},
    }
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for start in range(0, len(text), 8):
        delta = {"type": kind, field: text[start : start + 8]}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": {"output_tokens": 30},
    }
    yield {"type": "message_stop"}


def serve(listener: socket.socket, latency: float, spread: float) -> None:
    chance = random.Random(1)

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                due = time.monotonic() + latency * chance.uniform(1 - spread, 1 + spread)
                length = int(head.split(b"content-length:")[1].split(b"\r\n")[0])
                events = reply(json.loads(await reader.readexactly(length)))
                body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
                status = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream"
                await asyncio.sleep(due - time.monotonic())
                writer.write(f"{status}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(forever())


@contextmanager
def api(latency: float, spread: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        settings = (listener, latency, spread)
        server = multiprocessing.Process(target=serve, args=settings, daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.terminate()


async def sdk_loop(jobs: int) -> None:
    """The same job as one would write it on the SDK. It keeps no history and masks nothing."""
    client = importlib.import_module("anthropic").AsyncAnthropic()
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    tools = [{"name": "look_up", "description": DESCRIPTION, "input_schema": schema}]
    shop = sqlite3.connect("shop.db")
    shop.row_factory = sqlite3.Row

    async def converse(order: str) -> str:
        prompt = {"type": "text", "text": f"Check order {order}"}
        messages: list[Json] = [{"role": "user", "content": [prompt]}]
        while True:
            options = {
                "model": MODEL,
                "max_tokens": 1024,
                "tools": tools,
                "messages": messages,
            }
            async with client.messages.stream(**options) as stream:
                message = await stream.get_final_message()
            block = message.content[0]
            if message.stop_reason != "tool_use":
                return str(block.text)
            found = json.dumps([dict(row) for row in shop.execute(QUERY, block.input)])
            result = {"type": "tool_result", "tool_use_id": block.id, "content": found}
            messages.append({"role": "assistant", "content": message.content})
            messages.append({"role": "user", "content": [result]})

    async def work() -> None:
        for number, row in rows:
            results.append({"row": number, "text": await converse(row["order_id"])})

    rows = enumerate(csv.DictReader(Path("orders.csv").read_text().splitlines()), 1)
    results: list[Json] = []
    await asyncio.gather(*(work() for _ in range(jobs)))
    Path("out.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def prepare(home: Path, rows: int, args: argparse.Namespace) -> None:
    (home / "countersign.toml").write_text(CONFIG + (LIMIT if args.daily_limit else ""))
    if args.history:
        shutil.copy(args.history, home / "history.db")
        os.sync()
    with (home / "orders.csv").open("w") as orders:
        orders.write("order_id\n")
        orders.writelines(f"ORD-{number}\n" for number in range(rows))
    with closing(sqlite3.connect(home / "shop.db")) as shop, shop:
        shop.execute("create table orders (id text primary key, status text, paid text)")
        ids = ((f"ORD-{number}",) for number in range(rows))
        shop.executemany("insert into orders values (?, 'shipped', '59.90')", ids)


def peak_mib(pid: int) -> float:
    """From /proc, since a child's `ru_maxrss` starts at the size of its parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def measure(command: list[str], rows: int, url: str, args: argparse.Namespace) -> Cost:
    """Runs a client in a fresh home, and checks that it answered every row once."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        prepare(home, rows, args)
        env = {
            "COUNTERSIGN_HOME": folder,
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
        }
        start = time.monotonic()
        client = subprocess.Popen(command, cwd=home, env=env)
        before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0.0
        while client.poll() is None:
            peak = max(peak, peak_mib(client.pid))
            time.sleep(0.02)
        seconds, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        if client.returncode:
            sys.exit(f"{command[0]} exited with {client.returncode}")
        with (home / "out.jsonl").open() as out:
            answered = [line["row"] for line in map(json.loads, out) if line["text"] == ANSWER]
        if sorted(answered) != list(range(1, rows + 1)):
            sys.exit(f"{command[0]} did not answer each of the {rows} rows once")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(seconds, cpu, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path, help="the countersign to measure")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=64)
    parser.add_argument("--latency-ms", type=float, default=200)
    parser.add_argument("--spread", type=float, default=0, help="0.5 varies each wait by half")
    parser.add_argument("--times", type=int, default=10, help="rows in the long run; 0 skips it")
    parser.add_argument("--sdk-python", type=Path, help="a Python that has `anthropic` installed")
    parser.add_argument("--daily-limit", action="store_true", help="count each call in a limit")
    parser.add_argument("--history", type=Path, help="a history.db to start from; it is copied")
    args = parser.parse_args()

    ours = [str(args.binary.absolute()), "batch", "orders.csv", "--out", "out.jsonl"]
    ours += ["--prompt", "Check order {{ order_id }}", "--jobs", str(args.jobs)]
    runs = [("countersign", ours, args.rows)]
    if args.sdk_python:
        script = str(Path(__file__).absolute())
        loop = [str(args.sdk_python.absolute()), script, "sdk-loop", str(args.jobs)]
        runs.append(("Python SDK loop", loop, args.rows))
    if args.times:
        runs.append(("countersign", ours, args.rows * args.times))

    print("| Client | Rows | Time, s | Times the ideal | CPU, s | Peak memory, MiB |")
    print("|---|---|---|---|---|---|", flush=True)
    with api(args.latency_ms / 1000, args.spread) as url:
        for name, command, rows in runs:
            cost = measure(command, rows, url, args)
            ideal = math.ceil(rows / args.jobs) * 2 * args.latency_ms / 1000
            times = f"{cost.seconds:.1f} | {cost.seconds / ideal:.2f} | {cost.cpu_seconds:.2f}"
            print(f"| {name} | {rows:,} | {times} | {cost.peak_mib:.0f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["sdk-loop"]:
        asyncio.run(sdk_loop(int(sys.argv[2])))
    else:
        main()
