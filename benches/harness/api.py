"""A mock model API, in a process of its own so that it never delays a timestamp."""

import contextlib
import itertools
import json
import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic as now
from time import sleep
from typing import Any

from .text import split_into_deltas

RATE = 200  # writes a second
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
CALL_NUMBERS = itertools.count()


@dataclass
class Reply:
    """Server-sent events: those that open it, one for each delta, and those that close it."""

    head: bytes
    deltas: list[bytes]
    tail: bytes
    writes: int = 1  # the deltas leave in this many writes, at RATE
    reported: bool = True

    def parts(self) -> list[bytes]:
        cuts = [len(self.deltas) * i // self.writes for i in range(self.writes + 1)]
        parts = [b"".join(self.deltas[a:b]) for a, b in itertools.pairwise(cuts)]
        parts[0] = self.head + parts[0]
        parts[-1] += self.tail
        return parts


@dataclass
class Exchange:
    """When a request arrived, on which connection, and when each write of its reply began."""

    arrived: float
    port: int
    sent: list[float]


def event(kind: str, /, **fields: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def message(events: list[bytes], stop: str, writes: int) -> Reply:
    usage = {"input_tokens": 10, "output_tokens": 10}
    head = event("message_start", message={**MESSAGE, "model": "mock", "usage": usage})
    tail = event("message_delta", delta={"stop_reason": stop}, usage=usage) + event("message_stop")
    return Reply(head, events, tail, writes)


def block(index: int, start: dict[str, Any], deltas: list[dict[str, str]]) -> list[bytes]:
    events = [event("content_block_delta", index=index, delta=delta) for delta in deltas]
    events[0] = event("content_block_start", index=index, content_block=start) + events[0]
    events[-1] += event("content_block_stop", index=index)
    return events


def says(deltas: list[str], writes: int = 1) -> Reply:
    parts = [{"type": "text_delta", "text": text} for text in deltas]
    return message(block(0, {"type": "text", "text": ""}, parts), "end_turn", writes)


def calls(tool: str, inputs: list[dict[str, Any]], writes: int = 1) -> Reply:
    events = []
    for index, args in enumerate(inputs):
        start = {"type": "tool_use", "id": f"toolu_{next(CALL_NUMBERS)}", "name": tool, "input": {}}
        parts = [
            {"type": "input_json_delta", "partial_json": p}
            for p in split_into_deltas(json.dumps(args))
        ]
        events += block(index, start, parts)
    return message(events, "tool_use", writes)


def responds(deltas: list[str], writes: int = 1) -> Reply:
    """As `says`, in the form of OpenAI's Responses API."""
    head = event("response.created", response={"id": "resp_1"})
    head += event("response.output_item.added", output_index=0, item=MESSAGE)
    where = {"item_id": "msg_1", "content_index": 0}
    body = [event("response.output_text.delta", **where, delta=text) for text in deltas]
    done = {**MESSAGE, "content": [{"type": "output_text", "text": "".join(deltas)}]}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    tail = event("response.output_item.done", output_index=0, item=done)
    tail += event("response.completed", response={"id": "resp_1", "usage": usage})
    return Reply(head, body, tail, writes)


class Api:
    """Answers each POST with one of `replies`: the one that `choose` names, or else the next."""

    def __init__(self, replies: list[Reply], choose: Callable[[bytes], int] | None = None) -> None:
        context = multiprocessing.get_context("fork")
        self.exchanges: multiprocessing.Queue[Exchange] = context.Queue()
        exchanges, turns = self.exchanges, itertools.cycle(range(len(replies)))
        prepared = [(reply.parts(), reply.reported) for reply in replies]

        class Handler(BaseHTTPRequestHandler):  # other methods, CONNECT included: logged, refused
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def parse_request(self) -> bool:
                self.arrived = now()
                return super().parse_request()

            def handle(self) -> None:
                with contextlib.suppress(ConnectionError):  # the program has been ended
                    super().handle()

            def do_POST(self) -> None:
                request = self.rfile.read(int(self.headers["content-length"]))
                parts, reported = prepared[choose(request) if choose else next(turns)]
                self.wfile.write(HEAD % sum(map(len, parts)))
                start, sent = now(), []
                for number, part in enumerate(parts):
                    if (early := start + number / RATE - now()) > 0:
                        sleep(early)
                    sent.append(now())
                    try:
                        self.wfile.write(part)
                    except ConnectionError:  # refused, or out of time
                        break
                if reported:
                    exchanges.put(Exchange(self.arrived, self.client_address[1], sent))

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            self.process = context.Process(target=server.serve_forever, daemon=True)
            self.process.start()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
