"""Three-valued probes of a family: feasible, infeasible or unknown, by our own check."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np
from flint import fmpq

from ctlyap.lmi.anchor import with_larger_anchor
from ctlyap.lmi.column_generation import Sieve
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Margin, Memory, Solve, Verdict, maximise_margin
from ctlyap.lmi.scaled import Frame, exact_frame, quick_frame
from ctlyap.sdp.cone import Floats

_RECENTRINGS = 6
_FEWEST_TO_SIFT = 100
_LARGEST_EXACT = 150_000
"""Entries of a family beyond which exact arithmetic costs more than a search is worth."""


@dataclass(frozen=True)
class Probe:
    """One question to the engine, and the verdict of the check."""

    value: float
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


@lru_cache(maxsize=16)
def exact_value(value: float) -> fmpq:
    """The parameter that a probe at `value` is about: the decimal that it prints as."""
    return fmpq(*Decimal(repr(value)).as_integer_ratio())


class Prober:
    """Probes one family with one engine, whose `accuracy` says which margins are out of reach.

    Floats come first. Exact presolve and recentring are paid for only when a margin is too small
    to decide, and later probes keep the coordinates that helped. A loop over nearby families passes
    one `memory` to all, and gets its points without the solve that makes their anchor large.
    """

    def __init__(
        self, family: Family, solve: Solve, accuracy: float, memory: Memory | None = None
    ) -> None:
        self._memory, self._raising = memory or Memory(), memory is None
        self._family, self._solve, self._accuracy = family, solve, accuracy
        self._affordable = family.cone.rows * len(family.layout.variables) <= _LARGEST_EXACT
        self._presolved: list[Frame | None] = []
        with np.errstate(all="ignore"):
            self._frame = quick_frame(family)
        self._sieve = None
        if self._frame is not None and len(family.layout.spare) >= _FEWEST_TO_SIFT:
            column = {variable: j for j, variable in enumerate(self._frame.inverse.free)}
            spare = [(column[k], row) for k, row in family.layout.spare if k in column]
            self._sieve = Sieve(*np.array(spare, dtype=np.intp).reshape(-1, 2).T)

    def __call__(self, value: float) -> Probe:
        """Decide the member at `value`."""
        try:
            with np.errstate(all="ignore"):
                return self._probe(value, exact_value(value) ** self._family.power)
        except OverflowError, np.linalg.LinAlgError:
            return Probe(value, "unknown")

    def _exact(self, theta: fmpq) -> Frame | None:
        if not self._presolved:
            self._presolved.append(exact_frame(self._family))
        frame = self._presolved[0]
        # θ = 0 removes terms, and may leave a smaller face.
        if frame is not None and (frame.inverse.unresolved or not theta):
            return exact_frame(self._family, theta)
        return frame

    def _probe(self, value: float, theta: fmpq) -> Probe:
        frame = (self._frame if theta else None) or self._exact(theta)
        if frame is None:
            return Probe(value, "infeasible", solves=0)
        solves, pinned, frames = 0, 0, 0
        while True:
            margin, more = self._margin(frame, theta)
            solves, frames = solves + more, frames + 1
            if margin.verdict != "unknown":
                self._frame = frame if frame.slope.any() else self._frame
                return self._decided(value, theta, frame, margin, solves)
            pinned = pinned + 1 if _pins_constant(margin, self._accuracy) else 0
            if pinned >= _RECENTRINGS - 1:
                return Probe(value, "infeasible", 0.0, solves=solves)
            slack = self._interior(margin, frame)
            if (
                frames > _RECENTRINGS
                or not self._affordable
                or (slack is None and margin.noise < 1e-9)
            ):
                return Probe(value, "unknown", margin.low, solves=solves)
            if frame.exact is None:
                exact = self._exact(theta)
                if exact is None:
                    return Probe(value, "infeasible", solves=solves)
                slack, frame = slack if exact.cone == frame.cone else None, exact
            frame = frame.recentred(theta, slack)

    def _margin(self, frame: Frame, theta: fmpq) -> tuple[Margin, int]:
        if self._sieve and frame.exact is None:
            return self._sieve.margin(frame.at(theta), frame.cone, self._solve)
        memory = self._memory if frame.exact is None else None
        found = maximise_margin(frame.at(theta), frame.cone, self._solve, memory)
        return found, int(found.x is not None or found.verdict == "unknown")

    def _interior(self, margin: Margin, frame: Frame) -> Floats | None:
        """The point to recentre on, if the engine succeeded and only the margin's size failed."""
        width = max(margin.high, 0) - min(margin.low, 0)
        if margin.slack is None or not width < max(1e-3, 100 * self._accuracy) or width > 0.1:
            return None
        return margin.slack + frame.cone.identity * max(100 * width, 1e-8)

    def _decided(
        self, value: float, theta: fmpq, frame: Frame, margin: Margin, solves: int
    ) -> Probe:
        x, root = margin.x, math.nan
        if x is not None and margin.dual is not None:
            slope = margin.dual @ (frame.slope @ x) / (margin.dual @ frame.cone.identity)
            crossing = float(theta) - margin.low / slope
            if self._family.power == 1 or crossing >= 0:
                root = float(crossing ** (1 / self._family.power))
        point = None
        if x is not None and margin.low > 0:
            point = partial(self._point, frame, x, theta)
        return Probe(value, margin.verdict, margin.low, root, solves, point)

    def _point(self, frame: Frame, x: Floats, theta: fmpq) -> list[fmpq]:
        if self._raising and not frame.changes:
            with np.errstate(all="ignore"):
                x = with_larger_anchor(frame.at(theta), frame.cone, x, self._solve)
        return frame.point(x, theta)


def _pins_constant(margin: Margin, accuracy: float) -> bool:
    """Whether the ray shows that the variable of the constant terms is zero, up to rounding.

    Then only the homogeneous LMI has solutions, and its margin stays 0 however it is recentred.
    A feasible family with a tiny margin looks the same at first, but recentring tells them apart.
    """
    if margin.dual is None:
        return False
    return bool(max(margin.high, margin.noise) < max(1e-7, 10 * accuracy) * margin.dual[0])
