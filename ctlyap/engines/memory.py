"""How much memory a solve may take."""

import contextlib
import math
from pathlib import Path

_ALWAYS_THERE = 5e7
_SHARE = 0.8


def shortage(needed: float, limit: float | None) -> str:
    """Why `needed` bytes are too many for `limit` or for this machine; empty if they are not."""
    room = limit or math.inf
    if needed >= _ALWAYS_THERE:
        room = min(room, _SHARE * _available())
    return f"it needs about {needed / 1e9:.2g} GB, of {room / 1e9:.2g} GB" if needed > room else ""


def _available() -> float:
    """Free memory, within the limits of this process and of its container."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap > 0:
            rooms.append(cap - process.memory_info().vms)
        with contextlib.suppress(OSError, ValueError):
            cap = int(Path("/sys/fs/cgroup/memory.max").read_text())
            rooms.append(cap - process.memory_info().rss)
    return float(min(rooms))
