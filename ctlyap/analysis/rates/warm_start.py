"""What the last few rates of a loop suggest about the next. It only guides a search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.analysis.rates.result import RateResult
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Memory

_POINTS = 8
"""The neighbours from which a rate is extrapolated."""
_REFRESH = 8
"""The steps after which units and quadratics are worked out afresh."""


@dataclass
class WarmStart:
    """The neighbours of the point that is about to be solved."""

    memory: Memory = field(default_factory=Memory)
    quadratic: Quadratic | None = None
    was_ruled_out: bool = False
    """Whether a ray ruled the last point out."""
    is_far_from_quadratics: bool = False
    """Whether the last rate was too far from the quadratics' for them to matter here."""
    family: Family | None = None
    _place: Sequence[float] = ()
    _roots: list[tuple[Sequence[float], float]] = field(default_factory=list)
    _age: int = 0

    def at(self, place: Sequence[float]) -> WarmStart:
        """Move on to these values of the parameters."""
        on_line = bool(self._place) and place[:-1] == self._place[:-1]
        is_near = on_line and abs(place[-1] - self._place[-1]) < abs(place[-1]) / 5
        self._place = place
        self._age = (self._age + 1) % _REFRESH if is_near else 0
        if not self._age:
            self.family = None
            self.is_far_from_quadratics = False
        return self

    def record(self, result: RateResult, quadratic: Quadratic) -> None:
        """Note the result at the present place."""
        self.quadratic = quadratic
        self.was_ruled_out = result.status == "none" and bool(result.trace)
        if result.rate is None or result.tight or not result.trace:
            self._roots.clear()
            self.is_far_from_quadratics = False
            return
        is_close = abs(result.rate - quadratic.rate) < result.rate / 50  # Not if that is NaN.
        self.is_far_from_quadratics = not is_close
        self._roots = [*self._roots[1 - _POINTS :], (self._place, _root(result, result.rate))]

    def guess(self) -> float | None:
        """The rate that the neighbours lead to expect, unless a quadratic attained the last."""
        if not self._roots:
            return None
        *fixed, here = self._place
        line = {place[-1]: root for place, root in self._roots if list(place[:-1]) == fixed}
        return _extrapolated(line, here) if line else self._roots[-1][1]


def _root(result: RateResult, rate: float) -> float:
    """Where the margin is 0. The tangent at the best probe tells that far within the bracket."""
    width = result.bracket[1] - result.bracket[0]
    roots = (p.root for p in reversed(result.trace) if p.verdict == "feasible")
    root = next(roots, math.nan)
    return root if abs(root - rate) <= 2 * width else rate


def _extrapolated(values: Mapping[float, float], x: float) -> float:
    """Newton's interpolation formula from the last value back, up to its smallest term.

    Later terms grow where the values have a kink, or are too noisy for that order.
    """
    nodes = list(values)[::-1]
    differences = [values[node] for node in nodes]
    terms = [differences[0]]
    product = 1.0
    for order in range(1, len(nodes)):
        differences = [
            (differences[k] - differences[k + 1]) / (nodes[k] - nodes[k + order])
            for k in range(len(nodes) - order)
        ]
        product *= x - nodes[order - 1]
        terms.append(differences[0] * product)
    last = min(range(1, len(terms)), key=lambda order: abs(terms[order]), default=0)
    return sum(terms[: last + 1])
