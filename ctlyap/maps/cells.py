"""A run of neighbouring cells, which is one task of a sweep."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

from ctlyap.analysis.limits import OUT_OF_TIME
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import search, undecided
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.engines.session import limited_threads
from ctlyap.errors import ModelError
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.reading import ModelKeywords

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

    @property
    def was_cut_short(self) -> bool:
        """Whether its time ran out, even if after a first proof."""
        return OUT_OF_TIME in self.reason

    def improves_on(self, old: Cell | None) -> bool:
        """Whether it is to replace what an earlier run left, which ran out of time."""
        if old is None or (self.status != "undecided" and not self.was_cut_short):
            return True
        return self.rate < old.rate if old.kind == "geometric" else self.rate > old.rate


class Run(NamedTuple):
    """Cells by their numbers, with the values of each."""

    cells: list[int]
    values: list[list[float]]
    failures: int = 0


def at_point(options: Options, names: Sequence[str], values: Sequence[float]) -> Options:
    """The options with these values for these parameters and constants."""
    params = dict(zip(names, values, strict=True))
    constants = cast(ModelKeywords, {n: params.pop(n) for n in CONSTANTS if n in params})
    return options.changed(**constants | ModelKeywords(params={**options.params, **params}))


def failed(error: Exception) -> Cell:
    """The cell that an error leaves."""
    cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return Cell("undecided", reason=f"error: {cause.splitlines()[0]}")


def _kept(result: RateResult) -> Cell:
    low, high = result.bracket
    return Cell(
        status=result.status,
        rate=math.nan if result.rate is None else result.rate,
        low=low,
        high=high,
        kind=result.kind,
        tight=result.tight,
        reason="" if result.is_complete else result.reason,
    )


def _answer(options: Options, warm: WarmStart) -> RateResult:
    """Under a time limit a cell runs in another process, without its neighbours' hints."""
    work = partial(search, warm=warm if options.time_limit is None else WarmStart())
    return options.answered(work, partial(undecided, options))


def solve_run(options: Options, names: Sequence[str], run: Run) -> list[Cell]:
    """The first cells of the run: at least one, and all if that is quick."""
    found = []
    warm = WarmStart()
    end = time.monotonic() + _PATIENCE
    with limited_threads(1):
        for values in run.values:
            try:
                found.append(_kept(_answer(at_point(options, names, values), warm.at(values))))
            except Exception as error:
                found.append(failed(error))
            if time.monotonic() > end:
                break
    return found
