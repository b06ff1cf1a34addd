"""Store credit as Countersign tools: JSON arguments in, a JSON result out."""

import json
import os
import sqlite3
import sys
from collections.abc import Callable
from decimal import Decimal

REFUSED = 3
MOST_CENTS = 200_00

Result = dict[str, str]


class RefusedError(Exception):
    """Nothing was done. Any other exception leaves the outcome in doubt."""


def get_credit(ledger: sqlite3.Connection, customer: str) -> Result:
    return {
        "customer": customer,
        "credit": f"{Decimal(held(ledger, customer)) / 100:.2f}",
    }


def add_credit(ledger: sqlite3.Connection, customer: str, amount: Decimal) -> Result:
    key = os.environ["COUNTERSIGN_IDEMPOTENCY_KEY"]
    approver = os.environ["COUNTERSIGN_APPROVER"]
    # A retry carries the same key, so it adds nothing the second time.
    ledger.execute(
        "insert into entries values (?, ?, ?, ?) on conflict (key) do nothing",
        (key, customer, min(int(amount * 100), MOST_CENTS + 1), approver),
    )
    if held(ledger, customer) > MOST_CENTS:
        raise RefusedError("A customer can hold at most 200.00 of credit.")
    return get_credit(ledger, customer)


def held(ledger: sqlite3.Connection, customer: str) -> int:
    total = "select coalesce(sum(cents), 0) from entries where customer = ?"
    return int(ledger.execute(total, (customer,)).fetchone()[0])


TOOLS: dict[str, Callable[..., Result]] = {
    "get_credit": get_credit,
    "add_credit": add_credit,
}


def main() -> int:
    arguments = json.load(sys.stdin.buffer, parse_float=Decimal)
    ledger = sqlite3.connect("credit.db")
    ledger.execute(
        "create table if not exists entries (key primary key, customer, cents, approver)"
    )
    try:
        with ledger:  # commits, or rolls back on an exception
            result = TOOLS[sys.argv[1]](ledger, **arguments)
    except RefusedError as refusal:
        print(refusal, file=sys.stderr)
        return REFUSED
    print(json.dumps(result))
    return 0


if __name__ == "__main__":
    sys.exit(main())
