"""A run of neighbouring cells, which is one task of a sweep."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ctlyap.analysis.limits import OUT_OF_TIME, answered
from ctlyap.analysis.rates.best import Inquiry
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.engines.session import limited_threads
from ctlyap.errors import ModelError
from ctlyap.language.scalars import CONSTANTS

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


def at_point(inquiry: Inquiry, names: Sequence[str], values: Sequence[float]) -> Inquiry:
    """The inquiry with these values for these parameters and constants."""
    params: dict[str, Any] = dict(zip(names, values, strict=True))
    question: Any = {name: params.pop(name) for name in CONSTANTS if name in params}
    question["params"] = {**(inquiry.question.get("params") or {}), **params}
    return replace(inquiry, question=inquiry.question | question)


def failed(error: Exception) -> Cell:
    """The cell that an error leaves."""
    cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return Cell("undecided", reason=f"error: {cause.splitlines()[0]}")


def _answer(inquiry: Inquiry, warm: WarmStart) -> RateResult:
    """Under a time limit a cell runs in another process, without its neighbours' hints."""
    work = partial(inquiry.answer, warm if inquiry.seconds is None else WarmStart())
    return answered(work, inquiry.undecided, inquiry.engine, inquiry.seconds)


def solve_run(inquiry: Inquiry, names: Sequence[str], run: Run) -> list[Cell]:
    """The first cells of the run: at least one, and all if that is quick."""
    found, warm, end = [], WarmStart(), time.monotonic() + _PATIENCE
    with limited_threads(1):
        for values in run.values:
            try:
                result = _answer(at_point(inquiry, names, values), warm.at(values))
                rate = math.nan if result.rate is None else result.rate
                reason = "" if result.is_complete else result.reason
                found.append(
                    Cell(result.status, rate, *result.bracket, result.kind, result.tight, reason)
                )
            except Exception as error:
                found.append(failed(error))
            if time.monotonic() > end:
                break
    return found
