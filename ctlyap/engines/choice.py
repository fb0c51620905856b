"""The rule by which `auto` chooses. It reads a problem's structure and nothing else."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ctlyap.engines.protocol import Engine, EngineError, Settings
from ctlyap.engines.registry import entry_points, get_engine, is_usable
from ctlyap.sdp.problem import Problem

SMALL = 3e6
"""Beyond this much `dense_work`, BLAS beats the loops of native's kernel."""
_LOOP = 8
_questions, _small_solves = itertools.count(), itertools.count()
_LATER = ("native", "clarabel", "mosek", "qics", "sdpa", "cvxopt", "picos", "scs")


def dense_work(problem: Problem) -> float:
    """The multiplications in one iteration of a dense interior-point method."""
    count = len(problem.c)
    return count * (problem.cone.rows * count + 2.0 * sum(n**3 for n in problem.cone.psd))


def first_choice(problem: Problem) -> tuple[str, str]:
    """The usable engine that is likely to be fastest, and why."""
    name, reason = _fastest(problem)
    if is_usable(name):
        return name, reason
    return _any_usable(name), f"{name} cannot run here"


def _fastest(problem: Problem) -> tuple[str, str]:
    """The engine that is likely to be fastest, and why.

    Native's compiled kernel beats all on a small problem, but only a loop repays loading it.
    Clarabel factors a sparse matrix with a dense square for each block's entries. Native's general
    method factors a dense one with a row for each variable, at Python's pace.
    """
    if dense_work(problem) < SMALL and is_usable("native"):
        native = get_engine("native")
        if not native.loaded() and next(_small_solves) >= _LOOP:
            native.load()
        if native.loaded():
            return "native", "the problem is small, and the compiled kernel is loaded"
    entries = sum((n * (n + 1) / 2) ** 3 for n in problem.cone.psd)
    variables = len(problem.c) + problem.cone.zero
    if entries < 1e7:
        return "clarabel", "the blocks are small"
    if variables**3 > 20 * entries:
        return "clarabel", "there are many variables for the size of the blocks"
    return "native", "the blocks are large for the number of variables"


def _usable(first: str) -> Iterator[str]:
    """The names of the usable engines. None is imported before its turn."""
    return filter(is_usable, dict.fromkeys([first, *_LATER, *entry_points()]))


def _any_usable(first: str) -> str:
    """`first`, or else the next engine that is usable."""
    for name in _usable(first):
        return name
    raise EngineError("no engine is usable: `ctlyap engines` says why")


def candidates(first: str, options: Mapping[str, Any]) -> Iterator[Engine]:
    """Every usable engine, the first choice first."""
    for name in _usable(first):
        yield get_engine(name, **options).without_waiting()


def named_engine(engine: str | Engine, options: Mapping[str, Any]) -> Engine | None:
    """The engine that was asked for, with these options; None for `auto`."""
    if isinstance(engine, Engine):
        engine.require_known(options)
        return replace(engine, **options) if options else engine
    if engine != "auto":
        return get_engine(engine, **options)
    Settings.require_known(options)
    if own := Settings(**options).options:
        names = ", ".join(map(str, own))
        raise EngineError(f"an engine's own options need that engine's name: {names}")
    return None


def engine_for_search(
    engine: str | Engine, few: bool = False, apart: bool = False, **options: Any
) -> Engine:
    """The engine asked for. `auto` gives native's kernel from a process's third question on.

    The kernel takes a second to load and several to compile once, which only a loop repays. Before
    that, a question of `few` solves goes to native's general method, which on a small problem needs
    only numpy. Any other is worth loading Clarabel for. A question that runs `apart`, in a
    process of its own, counts as a first one.
    """
    named = named_engine(engine, options)
    if named is not None:
        return named
    if is_usable("native"):
        native = get_engine("native", **options)
        if not apart and (native.loaded() or next(_questions) >= 2):
            return native
        if few:
            return replace(native, options={"kernel": False})
    return get_engine(_any_usable("clarabel"), **options).without_waiting()
