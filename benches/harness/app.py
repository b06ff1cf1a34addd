"""A program in a pseudo-terminal. Output is only timestamped while measuring, and read later."""

import contextlib
import fcntl
import os
import random
import re
import select
import signal
import struct
import termios
from collections.abc import Iterator
from pathlib import Path
from time import clock_gettime
from time import monotonic as now

from .terminal import ANSWERS, COLS, ESCAPE, QUERY, ROWS, UNFINISHED, Screen

PROBE = "ж"
KEYS = "thequickbrownfoxjumpsoverthelazydogandthenrunshome"


def descendants(pid: int) -> Iterator[int]:
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from descendants(child)


class App:
    """One launch. `helpers` are children of ours that are no part of it."""

    def __init__(self, argv: list[str], helpers: set[int | None]) -> None:
        self.fd, self.tty = os.openpty()
        self.resize(COLS, ROWS)
        self.log: list[tuple[float, bytes]] = []  # reads that have not been replayed yet
        self.screen, self.live, self.backlog, self.partial = Screen(), Screen(), bytearray(), b""
        self.helpers, self.written, self.stall, self.spawned = helpers, 0, 0.0, now()
        stdio = [(os.POSIX_SPAWN_OPEN, n, os.ttyname(self.tty), os.O_RDWR, 0) for n in range(3)]
        os.posix_spawnp(argv[0], argv, {}, file_actions=stdio, setsid=True)

    def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def pids(self) -> list[int]:
        return [pid for pid in descendants(os.getpid()) if pid not in self.helpers]

    def close(self) -> None:
        while pids := self.pids():  # only our own descendants: we are their subreaper
            for pid in pids:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
        os.close(self.fd)
        os.close(self.tty)

    def cpu(self) -> float:
        total = 0.0
        for pid in self.pids():
            with contextlib.suppress(OSError):
                reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
                total += clock_gettime(~pid << 3 | 2)  # the process's CPU clock
                total += sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
        return total

    def memory(self, file: str, key: str) -> float:
        total = 0
        for pid in self.pids():
            with contextlib.suppress(OSError):
                total += sum(
                    map(
                        int,
                        re.findall(
                            rf"(?m)^{key}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text()
                        ),
                    )
                )
        return total / 1024

    def wakeups(self) -> int:
        """How often its living threads have gone to sleep so far."""
        total = 0
        for pid in self.pids():
            for status in Path(f"/proc/{pid}/task").glob("*/status"):
                with contextlib.suppress(OSError):
                    counts = re.findall(
                        r"(?m)^voluntary_ctxt_switches:\s+(\d+)", status.read_text()
                    )
                    total += sum(map(int, counts))
        return total

    def pump(self, seconds: float) -> None:
        """Record output and answer queries for a while."""
        end = now() + seconds
        while (left := end - now()) > 0 and select.select([self.fd], [], [], left)[0]:
            data = self.partial + os.read(self.fd, 1 << 16)
            at, cut = now(), UNFINISHED.search(data)
            data, self.partial = (data[: cut.start()], cut[0]) if cut else (data, b"")
            self.log.append((at, data))
            self.written += len(data)
            self.backlog += data
            for query in QUERY.finditer(data):
                match, answer = next(
                    (m, a) for q, a in ANSWERS.items() if (m := re.fullmatch(q, query[0][1:]))
                )
                if answer is None:  # the only emulation while measuring; reported as "stall"
                    began, upto = now(), len(self.backlog) - len(data) + query.end()
                    recent = self.backlog[:upto].rsplit(b"\n", ROWS + 1)[
                        -ROWS - 1 :
                    ]  # older rows scrolled off
                    self.live.feed(b"\n".join(recent))
                    del self.backlog[:upto]
                    answer = b"\x1b[%d;%dR" % (
                        self.live.cursor.y + 1,
                        min(self.live.cursor.x + 1, COLS),
                    )
                    self.stall += now() - began
                os.write(self.fd, match.expand(answer))

    def press(self, keys: str, pause: float) -> float:
        at = now()
        os.write(self.fd, keys.encode())
        self.pump(pause)
        return at

    def paste(self, text: str) -> None:
        """Sends a bracketed paste, as fast as it is read."""
        with open(self.fd, "wb", closefd=False) as keyboard:
            keyboard.write(f"\x1b[200~{text}\x1b[201~".encode())

    def replay(self) -> Iterator[tuple[float, str]]:
        """The time of each read since the last replay, and the screen after it."""
        log, self.log = self.log, []
        for at, data in log:
            self.screen.feed(data)
            yield at, self.screen.text()

    def fail(self, why: str) -> RuntimeError:
        list(self.replay())
        return RuntimeError(f"{why}; the screen was:\n{self.screen.text()}")

    def start(self, ready: str, settle: float = 3) -> float:
        """Once the prompt is drawn and the tty no longer echoes, type until the app does."""
        typed, checked, text = 0, 0, ""
        while PROBE not in text:
            if now() - self.spawned > 30:
                raise self.fail("no echo" if typed else "never ready")
            if re.search(ready, text) and not termios.tcgetattr(self.tty)[3] & termios.ECHO:
                typed += 1
                self.press(PROBE, 0.02)
            self.pump(0.0005)
            text += ESCAPE.sub(b"", b"".join(data for _, data in self.log[checked:])).decode(
                errors="ignore"
            )
            checked = len(self.log)
        self.pump(settle)  # let start-up work finish
        self.press("\x7f" * typed, settle / 3)
        return min(at for at, screen in self.replay() if PROBE in screen) - self.spawned

    def keys(self) -> list[float]:
        """Types at a person's pace. Returns how long each key took to show."""
        self.press(PROBE, 0.2)
        sent = [self.press(key, random.uniform(0.04, 0.08)) for key in KEYS]
        self.pump(0.3)
        self.press("\x7f" * (len(KEYS) + 1), 0.5)
        frames = list(self.replay())
        if not any(PROBE + KEYS in screen for _, screen in frames):
            raise self.fail("typed keys were not echoed")
        return [
            next(t for t, s in frames if PROBE + KEYS[: i + 1] in s) - at
            for i, at in enumerate(sent)
        ]
