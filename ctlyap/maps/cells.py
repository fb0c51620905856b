"""A run of neighbouring cells, which is one task of a sweep."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

from ctlyap.analysis.limits import OUT_OF_TIME
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.best import with_slowest
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import search, undecided
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.engines.session import limited_threads
from ctlyap.errors import ModelError
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.reading import ModelKeywords, definitions_of

_PATIENCE = 0.5
"""Seconds after which a task hands back what it has, so that results reach the file."""


class Cell(NamedTuple):
    """What is kept of a cell's result."""

    status: str
    rate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    kind: str = ""
    tight: bool = False
    reason: str = ""
    constant: float = math.nan
    """Only after N steps, where there is no rate."""
    attained: float = math.nan
    member: str = ""
    """What attains that: `linear`, `cycle` or `spiral`; `unknown`; or empty if none was sought."""

    @property
    def figure(self) -> float:
        """The proved rate, or after N steps the constant."""
        return self.constant if self.kind == "horizon" else self.rate

    @property
    def merit(self) -> tuple[bool, float]:
        """Larger for a better figure. Any linear rate beats any power."""
        is_least_best = self.kind in ("geometric", "horizon")
        return self.kind != "polynomial", -self.figure if is_least_best else self.figure

    @property
    def was_cut_short(self) -> bool:
        """Whether its time ran out, even if after a first proof."""
        return OUT_OF_TIME in self.reason

    def improves_on(self, old: Cell | None) -> bool:
        """Whether it is to replace an earlier run's, which ran out of time or sought no member."""
        if old is not None and not old.member and self.member and self.status == old.status:
            return not self.was_cut_short
        if old is None or (self.status != "undecided" and not self.was_cut_short):
            return True
        return self.status == "proved" and self.merit > old.merit


class Run(NamedTuple):
    """Cells by their numbers, with the values of each."""

    cells: list[int]
    values: list[list[float]]
    failures: int = 0


def counts_steps(options: Options) -> bool:
    """Whether the name `steps` is N. A model may instead have a parameter of that name."""
    return options.discrete and "steps" not in definitions_of(options.model, options.keywords)


def is_after_steps(options: Options, names: Sequence[str]) -> bool:
    """Whether the question is about N steps, with these names varied."""
    return options.keywords.get("steps") is not None or ("steps" in names and counts_steps(options))


def at_point(options: Options, names: Sequence[str], values: Sequence[float]) -> Options:
    """The options with these values for these parameters and constants."""
    params = dict(zip(names, values, strict=True))
    constants = cast(ModelKeywords, {n: params.pop(n) for n in CONSTANTS if n in params})
    if "steps" in params and counts_steps(options):
        constants["steps"] = round(params.pop("steps"))
    return options.changed(**constants | ModelKeywords(params={**options.params, **params}))


def failed(error: Exception) -> Cell:
    """The cell that an error leaves."""
    cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return Cell("undecided", reason=f"error: {cause.splitlines()[0]}")


def _kept(result: RateResult, attained: bool) -> Cell:
    low, high = result.bracket
    cell = Cell(
        status=result.status,
        rate=math.nan if result.rate is None else result.rate,
        low=low,
        high=high,
        kind=result.kind,
        tight=result.tight,
        reason="" if result.is_complete else result.reason,
        constant=result.constant
        if result.kind == "horizon" and result.constant is not None
        else math.nan,
    )
    if not attained:
        return cell
    if result.slowest is None:
        return cell._replace(member="unknown")
    return cell._replace(attained=result.slowest.rate, member=result.slowest.kind)


def _answer(options: Options, warm: WarmStart) -> RateResult:
    """Under a time limit a cell runs in another process, without its neighbours' hints."""
    if options.keywords.get("steps") is not None:
        from ctlyap.analysis.horizon.answer import best_constant

        return best_constant(options)
    work = partial(search, warm=warm if options.time_limit is None else WarmStart())
    if options.attained:
        work = partial(with_slowest, work)
    return options.answered(work, partial(undecided, options))


def solve_run(options: Options, names: Sequence[str], run: Run) -> list[Cell]:
    """The first cells of the run: at least one, and all if that is quick."""
    found = []
    warm = WarmStart()
    end = time.monotonic() + _PATIENCE
    with limited_threads(1):
        for values in run.values:
            try:
                result = _answer(at_point(options, names, values), warm.at(values))
                found.append(_kept(result, options.attained))
            except Exception as error:
                found.append(failed(error))
            if time.monotonic() > end:
                break
    return found
