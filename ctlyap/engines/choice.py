"""The rule by which `auto` chooses. The same question always gets the same engine."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ctlyap.engines.protocol import Engine, EngineError, Option, Settings
from ctlyap.engines.registry import entry_points, get_engine, is_usable
from ctlyap.sdp.problem import Problem

SMALL = 3e6
"""Beyond this much `dense_work`, BLAS beats the loops of native's kernel."""
_SOLVES_IN_A_SEARCH = 4
"""About the mean: a rate takes one solve if a quadratic attains it, and else seven."""
_FALLBACKS = ("native", "clarabel", "mosek", "qics", "sdpa", "cvxopt", "picos", "scs")


def dense_work(problem: Problem) -> float:
    """The multiplications in one iteration of a dense interior-point method.

    That is m·(m·rows + 2Σn³), for m variables and blocks of sizes n.
    """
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

    Clarabel factors a sparse matrix with a dense square for each block's entries. Native factors
    a dense one with a row for each variable.
    """
    if dense_work(problem) < SMALL:
        return "native", "the problem is small"
    work_on_blocks = sum((n * (n + 1) / 2) ** 3 for n in problem.cone.psd)
    work_on_variables = (len(problem.c) + problem.cone.zero) ** 3
    if work_on_blocks < 1e7:
        return "clarabel", "the blocks are small"
    if work_on_variables > 20 * work_on_blocks:
        return "clarabel", "there are many variables for the size of the blocks"
    return "native", "the blocks are large for the number of variables"


def _usable(first: str) -> Iterator[str]:
    """The names of the usable engines. None is imported before its turn."""
    return filter(is_usable, dict.fromkeys([first, *_FALLBACKS, *entry_points()]))


def _any_usable(first: str) -> str:
    """`first`, or else the next engine that is usable."""
    for name in _usable(first):
        return name
    raise EngineError("no engine is usable: `ctlyap engines` says why")


def candidates(problem: Problem, first: str, options: Mapping[str, Option]) -> Iterator[Engine]:
    """Every usable engine, the first choice first."""
    for name in _usable(first):
        engine = get_engine(name, **options)
        if dense_work(problem) < SMALL:
            engine.expect_small_solves(1)
        yield engine.without_waiting()


def named_engine(engine: str | Engine, options: Mapping[str, Option]) -> Engine | None:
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
    engine: str | Engine, few: bool = False, apart: bool = False, **options: Option
) -> Engine:
    """The engine for a search, which poses one small problem after another. `auto` is native.

    A search that runs `apart`, in a process of its own, cannot count on native's compiled kernel.
    Unless it takes `few` solves, it is then worth loading Clarabel for.
    """
    named = named_engine(engine, options)
    if named is not None:
        return named
    if not is_usable("native") or (apart and not few):
        return engine_for_many_faces(options)
    native = get_engine("native", **options)
    if apart:
        return replace(native, options={"kernel": False})
    native.expect_small_solves(_SOLVES_IN_A_SEARCH)
    return native.without_waiting()


def engine_for_many_faces(options: Mapping[str, Option]) -> Engine:
    """Clarabel, which on such LMIs is about as quick as native's kernel, and loads far sooner."""
    return get_engine(_any_usable("clarabel"), **options).without_waiting()
