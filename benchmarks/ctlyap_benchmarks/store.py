"""A run's results as JSON lines: a header, and then a row for each measurement as it comes."""

import contextlib
import json
import os
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import psutil

import ctlyap
from ctlyap.files import append, write_atomically
from ctlyap_benchmarks.measure import Limits, Row

FORMAT, VERSION = "ctlyap-bench", 1
NAME = "results.jsonl"

_types: Callable[[type], dict[str, type]] = cache(get_type_hints)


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


def _fits(value: object, kind: type) -> bool:
    """Whether JSON data is of this type."""
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_fits(v, get_args(kind)[0]) for v in value)
    if get_args(kind):
        return any(_fits(value, each) for each in get_args(kind))
    return type(value) in (int, float) if kind in (int, float) else isinstance(value, kind)


def _made[Record](kind: type[Record], data: Any) -> Record:
    record = kind(**data)
    for name, wanted in _types(kind).items():
        if not _fits(getattr(record, name), wanted):
            raise TypeError(f"{name} is of the wrong kind")
    return record


def load_run(folder: str | os.PathLike[str]) -> Run:
    """The run in a folder. A last line that a kill cut short is left out."""
    path, line = Path(folder) if os.path.isfile(folder) else Path(folder, NAME), 1
    try:
        text = path.read_text(encoding="utf-8-sig")
        (line, first), *rest = (p for p in enumerate(text.split("\n"), 1) if p[1].strip())
        if rest and not rest[-1][1].rstrip().endswith("}"):
            rest.pop()
        run = Run(header := json.loads(first), [])
        if (header["format"], header["version"]) != (FORMAT, VERSION):
            raise ValueError(f"expected {FORMAT}, version {VERSION}")
        if not _made(Limits, header["limits"]).seconds > 0:
            raise ValueError("the time limit is not positive")
        for line, row in rest:  # noqa: B007 (the error names the line)
            run.rows.append(_made(Row, json.loads(row)))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ctlyap.LmiError(
            f"{path} does not hold results that this version of ctlyap can read "
            f"(line {line}: {error})"
        ) from None
    return run


def save_run(run: Run, folder: Path) -> None:
    """Replace the folder's results."""
    lines = [run.header, *map(asdict, run.rows)]
    write_atomically(folder / NAME, "".join(json.dumps(line) + "\n" for line in lines).encode())


def append_row(row: Row, folder: Path) -> None:
    """Add to the folder's results."""
    append(folder / NAME, json.dumps(asdict(row)) + "\n")
