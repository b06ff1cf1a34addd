#!/usr/bin/env python3
"""Measures Countersign alone, on long conversations, large inputs, many tools and a full inbox.

    wide.py target/release/countersign [SCENE ...]

Needs Linux, Python 3.11+, pyte, unshare and ip.
"""

import argparse
from pathlib import Path

from harness import sandbox
from harness.report import print_run, print_table
from scenes import commands, floor, inbox, large, long, lookups, rounds, servers

SCENES = {
    "commands": commands.measure,
    "floor": floor.measure,
    "rounds": rounds.measure,
    "long": long.measure,
    "large": large.measure,
    "servers": servers.measure,
    "inbox": inbox.measure_inbox,
    "backlog": inbox.measure_backlog,
    "lookups": lookups.measure_lookups,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("program", type=Path)
    parser.add_argument("scenes", nargs="*", help=f"any of {', '.join(SCENES)}; all if left out")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.scenes) - set(SCENES):
        parser.error(f"no such scene: {', '.join(unknown)}")
    sandbox.enter()
    for name in args.scenes or SCENES:
        columns = []
        for _ in range(args.runs):
            for column, run in SCENES[name](args.program.resolve()):
                print_run({name: column}, run)
                columns.append((column, run))
        print_table(name, columns)


if __name__ == "__main__":
    main()
