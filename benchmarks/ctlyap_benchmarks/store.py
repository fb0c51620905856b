"""A run's results as JSON lines: a header, and then a row for each measurement as it comes."""

from __future__ import annotations

import contextlib
import json
import os
import platform
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

import ctlyap
from ctlyap.files import write_atomically
from ctlyap_benchmarks.measure import Limits, Row

FORMAT, VERSION = "ctlyap-bench", 1
NAME = "results.jsonl"


@dataclass(frozen=True)
class Run:
    """What was run, where, and what came of it."""

    header: dict[str, Any]
    rows: list[Row]

    @property
    def limits(self) -> Limits:
        """The terms of the run."""
        return Limits(**self.header["limits"])


def _processor() -> str:
    with contextlib.suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        return (
            next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
        )
    return platform.processor()


def header_of(suite: str, seed: int, limits: Limits) -> dict[str, Any]:
    """The terms of a run that starts here and now."""
    versions = {name: metadata.version(name) for name in ("ctlyap", "numpy", "scipy", "numba")}
    engines = {info.name: info.version for info in ctlyap.list_engines() if info.state == "usable"}
    return {
        "format": FORMAT,
        "version": VERSION,
        "suite": suite,
        "seed": seed,
        "limits": limits._asdict(),
        "versions": {"python": platform.python_version(), **versions, **engines},
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "processor": _processor(),
            "cores": os.cpu_count(),
            "gigabytes": round(psutil.virtual_memory().total / 1e9),
        },
    }


def load_run(folder: str | os.PathLike[str]) -> Run:
    """The run in a folder. A last line that a kill cut short is left out."""
    path = Path(folder) if os.path.isfile(folder) else Path(folder, NAME)
    try:
        lines = list(filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()))
        if len(lines) > 1 and not lines[-1].rstrip().endswith("}"):
            lines.pop()
        header, *rows = map(json.loads, lines)
        run = Run(header, [Row(**row) for row in rows])
        if (header["format"], header["version"]) == (FORMAT, VERSION) and run.limits.seconds > 0:
            return run
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise ctlyap.LmiError(f"{path} does not hold results that this version of ctlyap can read")


def save_run(run: Run, folder: Path) -> None:
    """Replace the folder's results."""
    lines = [run.header, *map(asdict, run.rows)]
    write_atomically(folder / NAME, "".join(json.dumps(line) + "\n" for line in lines).encode())


def append_row(row: Row, folder: Path) -> None:
    """Add to the folder's results."""
    with (folder / NAME).open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(row)) + "\n")
