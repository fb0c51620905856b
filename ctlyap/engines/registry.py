"""Finds engines through the entry-point group `ctlyap.engines`."""

from __future__ import annotations

from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from ctlyap.engines.protocol import Engine, EngineError, State


class EngineInfo(NamedTuple):
    """One line of `ctlyap engines`."""

    name: str
    state: State
    version: str | None
    remedy: str


@cache
def entry_points() -> dict[str, metadata.EntryPoint]:
    """The registered engines, none of them loaded yet."""
    found = metadata.entry_points(group="ctlyap.engines")
    return {point.name: point for point in sorted(found, key=lambda point: point.name)}


@cache
def availability(name: str) -> tuple[State, str]:
    """Whether a registered engine can run here, and if not, why."""
    try:
        kind: type[Engine] = entry_points()[name].load()
        return kind.availability()
    except Exception as error:  # A faulty plug-in must not take the other engines with it.
        return "broken", f"{type(error).__name__}: {error}"


def get_engine(name: str, **options: Any) -> Engine:
    """The engine of that name. The options are those of `Engine`."""
    if name not in entry_points():
        raise EngineError(f"unknown engine {name!r}: use auto, {', '.join(entry_points())}")
    state, remedy = availability(name)
    if state != "usable":
        raise EngineError(f"the engine {name} is {state}: {remedy}")
    return _kind(name)(**options)


@cache
def _kind(name: str) -> type[Engine]:
    kind: type[Engine] = entry_points()[name].load()
    return kind


def list_engines() -> list[EngineInfo]:
    """Every registered engine."""
    found = []
    for name, point in entry_points().items():
        state, remedy = availability(name)
        version = None
        if state in ("usable", "unlicensed"):
            version = _kind(name).version() or getattr(point.dist, "version", None)
        found.append(EngineInfo(name, state, version, remedy))
    return found
