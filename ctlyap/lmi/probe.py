"""Three-valued probes of a family: feasible, infeasible or unknown, by our own check."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from flint import fmpq

from ctlyap.algebra.numbers import as_printed
from ctlyap.lmi.column_generation import ColumnGeneration
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Margin, Memory, Solve, Verdict, maximise_margin
from ctlyap.lmi.scaled import ScaledLmi, scaled_exactly, scaled_in_floats

_RECENTRINGS = 6
_FEWEST_TO_GENERATE = 100
"""Spare variables from which column generation pays."""
_LARGEST_EXACT = 150_000
"""Entries of a family beyond which exact arithmetic costs more than a search is worth."""


@dataclass(frozen=True)
class Probe:
    """One question to the engine, and the verdict of the check."""

    value: float
    """It stands for the decimal that it prints as."""
    verdict: Verdict
    margin: float = math.nan
    root: float = math.nan
    """Where the margin's tangent at `value` crosses zero."""
    solves: int = 1
    point: Callable[[], list[fmpq]] | None = field(default=None, repr=False, compare=False)
    """If feasible: computes the family's variables, exactly."""

    def __getstate__(self) -> dict[str, object]:
        """A pickled probe leaves `point` behind, since that holds the engine."""
        return vars(self) | {"point": None}


class Prober:
    """Probes one family with one engine, whose `accuracy` says which margins are out of reach.

    Floats come first. Exact presolve and recentring are paid for only when a margin is too small
    to decide, and later probes keep the coordinates that helped. A loop over nearby families passes
    one `memory` to all.
    """

    def __init__(
        self, family: Family, solve: Solve, accuracy: float, memory: Memory | None = None
    ) -> None:
        self._family, self._solve, self._accuracy = family, solve, accuracy
        self._memory = memory or Memory()
        self._may_be_exact = family.cone.rows * len(family.layout.variables) <= _LARGEST_EXACT
        with np.errstate(all="ignore"):
            self._scaled = scaled_in_floats(family)
        self._generation = None
        if self._scaled is not None and len(family.layout.spare) >= _FEWEST_TO_GENERATE:
            column = {variable: j for j, variable in enumerate(self._scaled.inverse.free)}
            spare = [(column[k], row) for k, row in family.layout.spare if k in column]
            columns, rows = np.array(spare, dtype=np.intp).reshape(-1, 2).T
            self._generation = ColumnGeneration(columns, rows)

    def __call__(self, value: float) -> Probe:
        """Decide the member at `value`."""
        try:
            with np.errstate(all="ignore"):
                return self._probe(value, as_printed(value) ** self._family.power)
        except OverflowError, np.linalg.LinAlgError:
            return Probe(value, "unknown")

    @cached_property
    def _presolved(self) -> ScaledLmi | None:
        return scaled_exactly(self._family)

    def _exact(self, theta: fmpq) -> ScaledLmi | None:
        """The LMI with exact data. None if its structure makes it infeasible."""
        scaled = self._presolved
        # θ = 0 removes terms, and may leave a smaller face.
        if scaled is not None and (scaled.inverse.unresolved or not theta):
            return scaled_exactly(self._family, theta)
        return scaled

    def _probe(self, value: float, theta: fmpq) -> Probe:
        scaled = self._scaled if self._scaled and theta else self._exact(theta)
        if scaled is None:
            return Probe(value, "infeasible", solves=0)
        solves = recentrings = without_anchor = 0
        while True:
            margin, more = self._margin(scaled, theta)
            solves += more
            if margin.verdict != "unknown":
                if scaled.slope.any():  # One without a slope holds only at this θ.
                    self._scaled = scaled
                root = self._root(scaled, theta, margin)
                point = None
                if margin.x is not None and margin.low > 0:
                    point = partial(scaled.point, margin.x, theta)
                return Probe(value, margin.verdict, margin.low, root, solves, point)
            without_anchor = without_anchor + 1 if _anchor_vanishes(margin, self._accuracy) else 0
            if without_anchor >= _RECENTRINGS - 1:
                return Probe(value, "infeasible", margin=0.0, solves=solves)
            centre = margin.centre(scaled.cone, widest=max(1e-3, 100 * self._accuracy))
            could_improve = centre is not None or not margin.noise < 1e-9
            if recentrings == _RECENTRINGS or not (self._may_be_exact and could_improve):
                return Probe(value, "unknown", margin=margin.low, solves=solves)
            if scaled.exact is None:
                exact = self._exact(theta)
                if exact is None:
                    return Probe(value, "infeasible", solves=solves)
                if exact.cone != scaled.cone:
                    centre = None
                scaled = exact
            scaled = scaled.recentred(theta, centre)
            recentrings += 1

    def _margin(self, scaled: ScaledLmi, theta: fmpq) -> tuple[Margin, int]:
        """The margin, and the number of solves that it took."""
        if self._generation and scaled.exact is None:
            return self._generation.margin(scaled.at(theta), scaled.cone, self._solve)
        memory = self._memory if scaled.exact is None else None
        found = maximise_margin(scaled.at(theta), scaled.cone, self._solve, memory)
        return found, int(found.x is not None or found.verdict == "unknown")

    def _root(self, scaled: ScaledLmi, theta: fmpq, margin: Margin) -> float:
        """Where the tangent crosses zero. With the dual Z, its slope is <Z, (dA/dθ)x>/trace Z."""
        if margin.x is None or margin.dual is None:
            return math.nan
        slope = margin.dual @ (scaled.slope @ margin.x) / (margin.dual @ scaled.cone.identity)
        crossing = float(theta) - margin.low / slope
        if self._family.power == 1 or crossing >= 0:
            return float(crossing ** (1 / self._family.power))
        return math.nan


def _anchor_vanishes(margin: Margin, accuracy: float) -> bool:
    """Whether the ray shows that the anchor is zero, up to rounding.

    Then only the homogeneous LMI has solutions, and its margin stays 0 however it is recentred.
    A feasible family with a tiny margin looks the same at first, but recentring tells them apart.
    """
    if margin.dual is None:
        return False
    return bool(max(margin.high, margin.noise) < max(1e-7, 10 * accuracy) * margin.dual[0])
