"""Key echo beside `cat`, which shows what the terminal, the scheduler and this script cost."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness.api import says
from harness.app import App
from harness.desk import desk
from harness.report import Metrics, percentiles

CAT = ["sh", "-c", "stty raw -echo; printf '>'; exec cat"]


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    with desk(program, [says(["Hello."])]) as it:
        for name, argv in {"cat": [*it.argv()[:-1], *CAT], "countersign": it.argv()}.items():
            with closing(App(argv, {it.api.process.pid})) as app:
                app.start(">", settle=0.5)
                found = percentiles("key echo", app.keys())
            yield name, found
