"""Timing without a screen: a character that occurs only once shows when it is first written."""

import math
import random
from time import monotonic as now

from .app import App

END = "Ω"
KEY_GAP = 0.012  # keys that come much faster are taken for a paste
LIMIT = 120


def shown(app: App, character: str) -> float:
    """When it was first written, or infinity."""
    wanted, before = character.encode(), b""
    for at, data in app.log:
        if wanted in before[-3:] + data:
            return at
        before = data
    return math.inf


def wait_for(app: App, character: str) -> float:
    began = now()
    while (at := shown(app, character)) == math.inf:
        if now() - began > LIMIT:
            raise app.fail(f"{character} was never shown")
        app.pump(0.05)
    return at


def type_until(app: App, character: str, least: int = 20) -> list[float]:
    """Types and rubs out keys until `character` has shown. Returns how long each key took."""
    delays: list[float] = []
    began, is_over = now(), False
    while not is_over or len(delays) < least:
        key = chr(0x3400 + len(delays) % 256)
        is_over, app.log = is_over or shown(app, character) < math.inf, []
        pressed = app.press(key, KEY_GAP)
        while (at := shown(app, key)) == math.inf and now() - began < LIMIT:
            app.pump(0.005)
        # With a fixed beat, a pause of the program could fall between two keys in every run.
        app.press("\x7f", KEY_GAP * random.uniform(1, 1.2))
        if now() - began > LIMIT:
            raise app.fail(f"{character} or {key} was never shown")
        delays.append(at - pressed)
    return delays


def settle(app: App) -> None:
    """Waits until it neither draws nor computes."""
    while True:
        cpu, written = app.cpu(), app.written
        app.pump(0.2)
        if app.written == written and app.cpu() - cpu < 0.002:
            return
