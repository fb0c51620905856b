"""Finds engines through the entry-point group `ctlyap.engines`, and chooses one for a search."""

from __future__ import annotations

import itertools
from functools import cache
from importlib import metadata
from typing import NamedTuple

from ctlyap.engines.protocol import Engine, EngineError

_questions = itertools.count()


class EngineInfo(NamedTuple):
    """One line of `ctlyap engines`."""

    name: str
    state: str
    version: str | None


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    found = metadata.entry_points(group="ctlyap.engines")
    return {point.name: point for point in sorted(found, key=lambda point: point.name)}


@cache
def get_engine(name: str) -> Engine:
    """The engine of that name, with its default options."""
    if name not in _entry_points():
        raise EngineError(f"unknown engine {name!r}: use auto, {', '.join(_entry_points())}")
    engine: Engine = _entry_points()[name].load()()
    return engine


def list_engines() -> list[EngineInfo]:
    """Every registered engine."""
    return [
        EngineInfo(name, "usable", metadata.version(get_engine(name).package))
        for name in _entry_points()
    ]


def engine_for_search(engine: str | Engine) -> Engine:
    """The engine asked for. `auto` gives Clarabel for a process's first two questions, then native.

    Native is much faster a solve, but takes a second to load and several to compile once, which
    only a loop repays.
    """
    if isinstance(engine, Engine):
        return engine
    if engine == "auto":
        engine = "clarabel" if next(_questions) < 2 else "native"
    return get_engine(engine)
