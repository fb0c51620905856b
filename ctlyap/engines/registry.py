"""Finds engines through the entry-point group `ctlyap.engines`."""

import sys
from functools import cache
from importlib import metadata
from typing import NamedTuple

from ctlyap.engines.failure import described, import_failure
from ctlyap.engines.protocol import START_UP, Engine, EngineError, Option, State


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
    """Whether a registered engine can run here, and if not, why. This imports the engine."""
    try:
        state, remedy = _kind(name).availability()
        if state == "usable" and (failure := _failure_to_import(_kind(name))):
            state, remedy = "broken", failure
    except BaseException as error:  # A faulty plug-in must not take the other engines with it.
        state, remedy = "broken", described(error)
    return state, " ".join(remedy.split())


def _failure_to_import(kind: type[Engine]) -> str:
    """Why the engine's modules cannot be imported; empty if they can.

    An engine that always runs in a worker is imported in one, which its first solve then reuses.
    So its import is paid for once, and may crash or print.
    """
    may_run_here = kind.in_process is not Engine.in_process
    if may_run_here or not kind.modules or kind.modules[0] in sys.modules:
        return import_failure(kind.modules)
    from ctlyap.engines.worker import WorkerDied, borrowed

    with borrowed() as worker:
        try:
            return worker.call(import_failure, kind.modules, limit=START_UP)
        except WorkerDied as error:
            return f"on importing {kind.modules[0]}, {error}"


def is_usable(name: str) -> bool:
    """Whether an engine of that name is registered, and can run here."""
    return name in entry_points() and availability(name)[0] == "usable"


def get_engine(name: str, **options: Option) -> Engine:
    """The engine of that name. The options are those of `Engine`."""
    if name not in entry_points():
        raise EngineError(f"unknown engine {name!r}: use auto, {', '.join(entry_points())}")
    state, remedy = availability(name)
    if state != "usable":
        raise EngineError(f"the engine {name} is {state}: {remedy}")
    _kind(name).require_known(options)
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
