#!/usr/bin/env python3
"""Time a durable approval cycle on DBOS or LangGraph, for `cargo bench --bench team`.

A cycle starts a workflow, sees that it waits, approves it from outside, and waits until the result
of a trivial in-process action is stored. Prints one JSON line.

    PYTHON_WITH_THE_PEERS benches/team_peers.py URL_OF_AN_EMPTY_DATABASE dbos --requesters 64

Both peers are tuned. Each requester is a thread, and the threads are divided among one process per
core, so that the interpreter's lock is not the limit. DBOS has its shortest notification delay.
LangGraph has a checkpointer per requester, since each has a lock, and `durability="sync"`, the
mode that stores the approval before the action starts.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier
from typing import Any, TypedDict

WARM_UP_CYCLES = 50
# Of all processes together. PostgreSQL allows 100 by default.
MAX_CONNECTIONS = 40
MAX_PROCESSES = 8
TIMEOUT_SECONDS = 120

# Runs one cycle for an order, and returns the stored result.
Cycle = Callable[[str], object]


class RefundState(TypedDict, total=False):
    order: str
    amount: int
    is_approved: bool
    result: str


def refund_order(order: str, amount: int) -> str:
    return f"refunded {amount} for {order}"


@contextmanager
def open_dbos(url: str, requester_count: int, connection_count: int) -> Iterator[list[Cycle]]:
    """The pattern of DBOS's "Human-in-the-Loop" example: `set_event`, `recv` and `send`."""
    dbos = importlib.import_module("dbos").DBOS
    dbos(
        config={
            "name": "refunds",
            "system_database_url": url,
            "executor_id": str(uuid.uuid4()),
            "sys_db_pool_size": connection_count,
            "notification_coalesce_sec": 0.001,
            "log_level": "ERROR",
        }
    )
    refund_step = dbos.step()(refund_order)

    def request_refund(order: str, amount: int) -> object:
        dbos.set_event("status", "waiting")
        is_approved = dbos.recv(timeout_seconds=TIMEOUT_SECONDS)
        return refund_step(order, amount) if is_approved else None

    workflow = dbos.workflow()(request_refund)

    def run_cycle(order: str) -> object:
        handle = dbos.start_workflow(workflow, order, 25)
        if dbos.get_event(handle.workflow_id, "status", TIMEOUT_SECONDS) != "waiting":
            raise RuntimeError(f"the workflow of {order} did not wait")
        dbos.send(handle.workflow_id, True)
        return handle.get_result()

    dbos.launch()
    try:
        yield [run_cycle] * requester_count
    finally:
        dbos.destroy()


@contextmanager
def open_langgraph(url: str, requester_count: int, connection_count: int) -> Iterator[list[Cycle]]:
    """LangGraph's approval pattern: `interrupt` in a node, and `Command(resume=...)`."""
    graphs, types, savers, rows, pools = map(
        importlib.import_module,
        [
            "langgraph.graph",
            "langgraph.types",
            "langgraph.checkpoint.postgres",
            "psycopg.rows",
            "psycopg_pool",
        ],
    )

    def ask_approver(state: RefundState) -> RefundState:
        return {"is_approved": types.interrupt(state)}

    def execute_refund(state: RefundState) -> RefundState:
        if not state["is_approved"]:
            return {}
        return {"result": refund_order(state["order"], state["amount"])}

    builder = graphs.StateGraph(RefundState).add_sequence([ask_approver, execute_refund])
    builder.add_edge(graphs.START, "ask_approver")

    def create_cycle(pool: object) -> Cycle:
        graph = builder.compile(checkpointer=savers.PostgresSaver(pool))

        def run_cycle(order: str) -> object:
            options: dict[str, Any] = {
                "config": {"configurable": {"thread_id": order}},
                "durability": "sync",
            }
            if "__interrupt__" not in graph.invoke({"order": order, "amount": 25}, **options):
                raise RuntimeError(f"the graph of {order} did not wait")
            return graph.invoke(types.Command(resume=True), **options).get("result")

        return run_cycle

    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": rows.dict_row}
    size = min(requester_count, connection_count)
    with pools.ConnectionPool(url, min_size=size, kwargs=settings) as pool:
        savers.PostgresSaver(pool).setup()
        yield [create_cycle(pool) for _ in range(requester_count)]


PEERS = {"dbos": open_dbos, "langgraph": open_langgraph}


def time_cycles(run_cycle: Cycle, cycle_count: int) -> list[tuple[float, float]]:
    """Returns the start and the end of each cycle, on a clock that all processes share."""
    intervals = []
    for _ in range(cycle_count):
        order, start = str(uuid.uuid4()), time.monotonic()
        result = run_cycle(order)
        intervals.append((start, time.monotonic()))
        if result != refund_order(order, 25):
            raise RuntimeError(f"the result of {order} is {result!r}")
    return intervals


def create_schema(peer: str, url: str) -> None:
    with PEERS[peer](url, 1, MAX_CONNECTIONS):
        pass


def run_requesters(
    peer: str, url: str, cycle_counts: list[int], barrier: Barrier
) -> list[tuple[float, float]]:
    """Runs one process's share. `cycle_counts` has an element for each of its requesters."""
    requester_count = len(cycle_counts)
    with (
        PEERS[peer](url, requester_count, MAX_CONNECTIONS // barrier.parties) as cycles,
        ThreadPoolExecutor(requester_count) as threads,
    ):
        warm_up_counts = [max(2, WARM_UP_CYCLES // requester_count)] * requester_count
        list(threads.map(time_cycles, cycles, warm_up_counts))
        barrier.wait(TIMEOUT_SECONDS)
        shares = threads.map(time_cycles, cycles, cycle_counts)
        return [interval for share in shares for interval in share]


def split_evenly(total: int, part_count: int) -> list[int]:
    return [len(range(index, total, part_count)) for index in range(part_count)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", help="the PostgreSQL URL of an empty database")
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--cycles", type=int, default=500, help="in all, without the warm-up")
    parser.add_argument("--requesters", type=int, default=1, help="how many cycles run at once")
    args = parser.parse_args()
    if not 1 <= args.requesters <= args.cycles:
        parser.error("--requesters must be between 1 and --cycles")
    # SQLAlchemy does not accept the shorter scheme.
    url = args.url.replace("postgres://", "postgresql://", 1)

    cycle_counts = split_evenly(args.cycles, args.requesters)
    process_count = min(args.requesters, os.cpu_count() or 1, MAX_PROCESSES)
    context = multiprocessing.get_context("spawn")
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(process_count, context, max_tasks_per_child=1) as processes,
    ):
        processes.submit(create_schema, args.peer, url).result()
        barrier = manager.Barrier(process_count)
        futures = [
            processes.submit(
                run_requesters, args.peer, url, cycle_counts[index::process_count], barrier
            )
            for index in range(process_count)
        ]
        intervals = [interval for future in futures for interval in future.result()]

    durations = sorted((end - start) * 1000 for start, end in intervals)
    elapsed = max(end for _, end in intervals) - min(start for start, _ in intervals)
    figures = {f"p{rank}_ms": durations[len(durations) * rank // 100] for rank in (50, 99)}
    print(json.dumps({**figures, "cycles_per_second": len(durations) / elapsed}))


if __name__ == "__main__":
    main()
