"""What the last few rates of a loop suggest about the next. It only guides a search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.analysis.rates.result import RateResult
from ctlyap.lmi.family import Family
from ctlyap.lmi.margin import Memory

_POINTS, _PATIENCE = 6, 8


@dataclass
class Trail:
    """The neighbours of the point that is about to be solved."""

    memory: Memory = field(default_factory=Memory)
    quadratic: Quadratic | None = None
    hopeless: bool = False
    """Whether a ray ruled the last point out."""
    loose: bool = False
    """Whether the last rate was too far from the quadratics' for them to matter here."""
    family: Family | None = None
    _place: Sequence[float] = ()
    _roots: list[tuple[Sequence[float], float]] = field(default_factory=list)
    _age: int = 0

    def at(self, place: Sequence[float]) -> Trail:
        """Move on to these values. Units and quadratics are looked at afresh every few steps."""
        near = bool(self._place) and place[:-1] == self._place[:-1]
        near = near and abs(place[-1] - self._place[-1]) < abs(place[-1]) / 5
        self._place, self._age = place, (self._age + 1) % _PATIENCE if near else 0
        if not self._age:
            self.family, self.loose = None, False
        return self

    def record(self, result: RateResult, quadratic: Quadratic) -> None:
        """Note the result at the present place."""
        self.quadratic = quadratic
        self.hopeless = result.status == "none" and bool(result.trace)
        if result.rate is None or result.tight or not result.trace:
            self._roots.clear()
            self.loose = False
            return
        self.loose = not abs(result.rate - quadratic.rate) < result.rate / 50
        low, high = result.bracket
        root = next((p.root for p in reversed(result.trace) if low <= p.root <= high), result.rate)
        self._roots = [*self._roots[1 - _POINTS :], (self._place, root)]

    def guess(self) -> float | None:
        """The rate that the neighbours lead to expect, unless a quadratic attained the last."""
        if not self._roots:
            return None
        *fixed, here = self._place
        line = {place[-1]: root for place, root in self._roots if list(place[:-1]) == fixed}
        xs, table = list(line)[::-1], list(line.values())[::-1]
        # Newton's form, cut off where a term grows, as it does across a kink.
        total, weight, last = (table or [self._roots[-1][1]])[0], 1.0, math.inf
        for order in range(1, len(xs)):
            pairs = zip(table, table[1:], xs, xs[order:], strict=False)
            table, weight = (
                [(a - b) / (x - y) for a, b, x, y in pairs],
                weight * (here - xs[order - 1]),
            )
            if not abs(table[0] * weight) < last:
                break
            total, last = total + table[0] * weight, abs(table[0] * weight)
        return total
