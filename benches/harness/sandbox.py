"""Keeps measured programs away from the network and from the user's files."""

import ctypes
import os
import socket
import subprocess
import sys
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def enter() -> None:
    """Runs this script again in a network namespace that has only loopback."""
    if os.environ.get("BENCH_SANDBOX") != str(os.getpid()):
        os.environ["BENCH_SANDBOX"] = str(os.getpid())
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run: the network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # daemons stay in our tree


def launcher(home: Path, url: str, extra: dict[str, str]) -> list[str]:
    """What goes before a command to run it in `home`, with a cleared environment."""
    for folder in ("work", "tmp"):
        (home / folder).mkdir(exist_ok=True)
    env = {
        "HOME": str(home),
        "TMPDIR": f"{home}/tmp",
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1",
    }
    return ["env", "-i", "-C", f"{home}/work", *(f"{k}={v}" for k, v in (env | extra).items())]
