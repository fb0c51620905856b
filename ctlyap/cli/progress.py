"""A sign of life from a question that takes long."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_FIRST_PAUSE, _LONGEST_PAUSE = 3.0, 30.0


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """Writes a line to standard error after a few seconds, and then at growing intervals."""
    from ctlyap.engines.watch import watching

    start, done, latest = time.monotonic(), threading.Event(), ["preparing"]

    def show(status: str) -> None:
        latest[0] = status

    def tick() -> None:
        pause = _FIRST_PAUSE
        while not done.wait(pause):
            with contextlib.suppress(OSError):
                print(f"working for {time.monotonic() - start:.0f} s, {latest[0]}", file=sys.stderr)
            pause = min(1.3 * pause, _LONGEST_PAUSE)

    threading.Thread(target=tick, daemon=True).start()
    try:
        with watching(show):
            yield
    finally:
        done.set()
