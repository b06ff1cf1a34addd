"""The time from a reply with one call to the next request, when a rule reads the call's lookups."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from harness.api import calls, says
from harness.desk import desk
from harness.report import Metrics
from harness.watch import END

from .rounds import turn

CALL_COUNT = 20
CONFIG = """
[databases.shop]
url = "sqlite:shop.db"
seed = "shop.sql"

[tools.list_items]
description = "List the items of an order."
risk = "low"
input_schema.properties.order_id = { type = "string" }
sql = { database = "shop", query = "select *, :order_id as order_id from items" }

[tools.cancel_orders]
description = "Cancel orders."
input_schema.properties.order_ids = { type = "array", items = { type = "string" } }
sql = { database = "shop", query = "insert into cancellations values (:order_ids)" }
lookups.orders.tool = "list_items"
lookups.orders.for_each = "args.order_ids"
lookups.orders.args = { order_id = "{{ item }}" }

[[rules]]
tool = "cancel_orders"
when = "lookups.orders.all(items, items.all(item, item.status == 'pending'))"
action = "allow"
"""
SEED_SQL = """
create table cancellations (order_ids);
create table items as with recursive numbers (n) as
    (select 1 union all select n + 1 from numbers where n < {row_count})
select 'SKU-' || n as sku, 'pending' as status, 19.95 as price from numbers;
"""


def measure_lookups(program: Path) -> Iterator[tuple[str, Metrics]]:
    for lookup_count, row_count in [(10, 10), (100, 10), (10, 100)]:
        yield (
            f"{lookup_count} lookups of {row_count} rows",
            {
                f"{interface} ms": measure_round(program, interface, lookup_count, row_count) * 1000
                for interface in ("run", "chat")
            },
        )


def measure_round(program: Path, interface: str, lookup_count: int, row_count: int) -> float:
    """Returns the median in seconds."""
    replies = [
        calls("cancel_orders", [{"order_ids": [f"ORD-{call}-{n}" for n in range(lookup_count)]}])
        for call in range(CALL_COUNT)
    ]
    with desk(program, [*replies, says([END])], CONFIG) as it:
        (it.home / "shop.sql").write_text(SEED_SQL.format(row_count=row_count))
        return statistics.median(turn(it, interface, CALL_COUNT + 1)[0])
