"""Countersign in a scratch home, talking to the mock API."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import sandbox
from .api import Api, Reply
from .app import App


@dataclass
class Desk:
    program: Path
    home: Path
    api: Api

    def argv(self, *args: str) -> list[str]:
        env = {
            "COUNTERSIGN_HOME": str(self.home),
            "ANTHROPIC_BASE_URL": self.api.url,
            "ANTHROPIC_API_KEY": "dummy",
        }
        return [*sandbox.launcher(self.home, self.api.url, env), str(self.program), *args]

    def run(self, *args: str, expected_status: int = 0) -> str:
        done = subprocess.run(self.argv(*args), capture_output=True, text=True, check=False)
        if done.returncode != expected_status:
            raise RuntimeError(f"{args} ended with {done.returncode}: {done.stderr}")
        return done.stdout

    def chat(self, *args: str) -> closing[App]:
        return closing(App(self.argv(*args), {self.api.process.pid}))


@contextmanager
def desk(
    program: Path,
    replies: list[Reply],
    config: str = "",
    choose: Callable[[bytes], int] | None = None,
) -> Iterator[Desk]:
    """With no configuration, it has the sample shop. `replies` and `choose` are as for `Api`."""
    with tempfile.TemporaryDirectory() as home, closing(Api(replies, choose)) as api:
        if config:
            Path(home, "countersign.toml").write_text(config)
        yield Desk(program, Path(home), api)
