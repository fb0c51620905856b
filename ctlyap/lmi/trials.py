"""Rules for the next value that a search tries. Each gives None when no probe would help."""

import math
from itertools import pairwise

from flint import fmpq

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.rationals import near, simplest
from ctlyap.lmi.bracket import Bracket
from ctlyap.lmi.grid import DecimalGrid

_MOST_UNKNOWN = 40
_MOST_LAST_STEPS = 4
"""Newton steps within one width of the root that need not halve the step before."""
_FARTHEST = 1e150
_GALLOP = 30
"""The factor by which steps grow away from a guess, or shrink towards the least value."""


class NewtonTrials:
    """Safeguarded Newton steps on the margin, with bisection behind them.

    The first trial is beside the `guess`, or else beside the bracket's upper end, or else `start`.
    """

    def __init__(self, bracket: Bracket, start: float, guess: float | None) -> None:
        self.bracket, self._start, self._guess = bracket, start, guess
        self.bound = bracket.bad
        self._tried_bound = False
        self._stride = math.inf
        self._last_steps = 0

    def __call__(self) -> float | None:
        """The next value to probe."""
        bracket = self.bracket
        if self.is_done() or bracket.bad <= bracket.least or len(bracket.unknown) >= _MOST_UNKNOWN:
            return None
        if not bracket.probes:
            if self._guess is not None and self._guess < bracket.bad:
                if self._guess <= bracket.low:
                    return bracket.low
                return self.shortened(self.beside(self._guess))
            if math.isinf(bracket.bad):
                return max(self._start, bracket.least)
        if self._may_reach_bound():
            self._tried_bound = True
            if self.bound == 0:  # No width is small relative to 0, so try the bound itself.
                return self.bound
            u = max(self.bound - bracket.width(self.bound) / 2, (bracket.low + self.bound) / 2)
            return self.below_bound(u)
        if (trial := self._newton()) is not None:
            return trial
        self._stride = math.inf
        return self._without_tangent()

    def is_done(self) -> bool:
        """Whether the answer is settled."""
        return self.bracket.is_closed

    def below_bound(self, u: float) -> float | None:
        """The trial that tells whether the bound is attained. u would do."""
        return self.shortened(u)

    def shortened(self, u: float) -> float | None:
        """A short decimal beside u."""
        bracket = self.bracket
        u = _rounded(u, min(bracket.width(u) / 20, (bracket.bad - u) / 4, (u - bracket.low) / 4))
        return u if bracket.low < u < bracket.bad else self._bisected([])

    def _may_reach_bound(self) -> bool:
        """Whether the bound is untried, and no tangent says that feasibility stops short of it."""
        if self._tried_bound or math.isinf(self.bound) or self.bracket.bad != self.bound:
            return False
        short = self.bound - self.bracket.width(self.bound)
        return not any(tangent.root < short for tangent in self.bracket.tangents)

    def _newton(self) -> float | None:
        """A trial beside a tangent's root, for as long as the roots close in geometrically."""
        bracket = self.bracket
        good, low, bad = bracket.good, bracket.low, bracket.bad
        for origin, root in bracket.tangents:
            if not (math.isfinite(root) and origin in (good, bad)):
                continue
            width, stride = bracket.width(root), abs(root - origin)
            is_closing = stride < self._stride / 2
            is_last = stride < width and self._last_steps < _MOST_LAST_STEPS
            if not (low - width < root < bad + width and (is_closing or is_last)):
                continue
            u = self.beside(root)
            if low < u < bad and all(abs(u - other) > width for other in bracket.undecided):
                self._stride = stride
                if not is_closing:
                    self._last_steps += 1
                return self.shortened(u)
        return None

    def beside(self, root: float) -> float:
        """The root itself has margin 0, so aim just inside, or just outside once that is known."""
        good, bad, width = self.bracket.good, self.bracket.bad, self.bracket.width(root)
        if root > bad - 0.5 * width > good + 0.4 * width:
            return bad - 0.8 * width
        if root < good + 0.7 * width:
            return good + 0.9 * width
        return root - 0.3 * width

    def _without_tangent(self) -> float | None:
        bracket = self.bracket
        low, bad, undecided = bracket.low, bracket.bad, bracket.undecided
        if (u := self._away_from_guess()) is not None:
            return self.shortened(u)
        if not bracket.feasible and math.isfinite(low):
            if low not in bracket.unknown:
                return low
            if not undecided:
                # Feasibility ends at `least` or just past it, where halving would never arrive.
                u = low + (bad - low) / _GALLOP
                return self.shortened(u) if bracket.probes < 14 else None
        return self._bisected(undecided)

    def _away_from_guess(self) -> float | None:
        """If probes give no tangents, growing steps find the other side of a good guess."""
        bracket, guess = self.bracket, self._guess
        if guess is None or bracket.unknown or any(math.isfinite(t.root) for t in bracket.tangents):
            return None
        reach = bracket.width(guess) * _GALLOP ** (bracket.probes - 2)
        u = bracket.good + reach if bracket.feasible else bracket.bad - reach
        return u if reach < (bracket.bad - bracket.low) / 2 and math.isfinite(u) else None

    def _bisected(self, undecided: list[float]) -> float | None:
        """Halve the widest gap among the ends and the undecided values, or step outwards."""
        low, bad = self.bracket.low, self.bracket.bad
        gaps = [gap for gap in pairwise([low, *undecided, bad]) if self.is_divisible(*gap)]
        # Failures between failures are no accident. What still matters then is the feasible end.
        if sum(u in undecided for u in self.bracket.enclosed) >= 5:
            spread = undecided[-1] - undecided[0]
            first = [(left, right) for left, right in gaps if left == low]
            last = [(left, right) for left, right in gaps if right == bad and bad - left >= spread]
            gaps = first or last
        if not gaps:
            return None
        left, right = max(gaps, key=lambda gap: gap[1] - gap[0])
        if math.isinf(right - left):
            known, direction = (left, 1) if math.isfinite(left) else (right, -1)
            scale = abs(self._start) or 1.0
            step = max(abs(known), scale) * max(1.0, abs(known - self._start) / scale)
            return known + direction * step if step < _FARTHEST else None
        return self.between(left, right)

    def is_divisible(self, left: float, right: float) -> bool:
        """Whether a probe between these two could tell anything that is asked for."""
        ends = [u for u in (left, right) if math.isfinite(u)]
        return right - left > max(max(self.bracket.width(u) / 4, 4 * math.ulp(u)) for u in ends)

    def between(self, left: float, right: float) -> float:
        """A short decimal near their mean, which is geometric if they differ much in size."""
        if left * right > 0 and not 1 / 16 < left / right < 16:
            u = math.copysign(math.sqrt(left * right), left)
            return _rounded(u, abs(u) / 16)
        return _rounded((left + right) / 2, (right - left) / 16)


class GridTrials(NewtonTrials):
    """The same steps among the points of a decimal grid, until the last feasible one is known.

    The last point before a bound comes from a finer grid, which costs no further probe.
    Where a probe decides nothing, the search may leave the grid to close its bracket.
    """

    def __init__(self, bracket: Bracket, start: float, guess: float | None) -> None:
        super().__init__(bracket, start, guess)
        self._grid = DecimalGrid(bracket.width)
        self._top = math.inf
        if math.isfinite(self.bound) and self.bound:
            # A bound is often attained, and a margin right beside it is too small for floats.
            finer = DecimalGrid(lambda u: bracket.width(u) / 2)
            self._top = finer.floor(self.bound - bracket.width(self.bound) / 50)

    def __call__(self) -> float | None:
        trial = self._around_the_root()
        return super().__call__() if trial is None else trial

    def _around_the_root(self) -> float | None:
        """A point of the grid may lie too near the root to be decided. Then its two sides are."""
        bracket = self.bracket
        if bracket.is_closed or len(bracket.unknown) != 1 or not bracket.undecided:
            return None
        (u,) = bracket.undecided
        width = bracket.width(u)
        if not any(abs(tangent.root - u) < width / 5 for tangent in bracket.tangents):
            return None
        if (inside := self._on_grid(u, bracket.low, u)) is not None:
            return inside
        outside = bracket.good + 0.9 * width
        return super().shortened(outside) if u + width / 10 < outside < bracket.bad else None

    def _on_grid(self, u: float, left: float, right: float) -> float | None:
        """The grid's last point up to u, or else its nearest one, strictly between two values."""
        point = self._top if u >= self._top else self._grid.floor(u)
        if point >= right:
            point = self._grid.before(right)
        if point <= left:
            point = min(self._grid.after(left), self._top)
        return point if left < point < right and point not in self.bracket.unknown else None

    def is_done(self) -> bool:
        bracket, good = self.bracket, self.bracket.good
        if not bracket.is_closed:
            return False
        return bool(bracket.undecided) or self._on_grid(good, good, bracket.bad) is None

    def beside(self, root: float) -> float:
        point = self._on_grid(root, self.bracket.low, self.bracket.bad)
        return super().beside(root) if point is None else point

    def below_bound(self, u: float) -> float | None:
        point = self._on_grid(self.bound, self.bracket.low, self.bound)
        return super().shortened(u) if point is None else point

    def shortened(self, u: float) -> float | None:
        point = self._on_grid(u, self.bracket.low, self.bracket.bad)
        return super().shortened(u) if point is None else point

    def is_divisible(self, left: float, right: float) -> bool:
        # A closed bracket comes here only while it still holds a point of the grid.
        return self.bracket.is_closed or super().is_divisible(left, right)

    def between(self, left: float, right: float) -> float:
        u = super().between(left, right)
        point = self._on_grid(u, left, right)
        return u if point is None else point


def _rounded(u: float, error: float) -> float:
    """A short decimal within `error` of u, so that reported values read well."""
    return round(u, -math.floor(math.log10(error))) if error > 0 else u


class FractionTrials:
    """Positive fractions, simple ones first, for an end that is likely to be one.

    Feasibility may stop there with a jump, of which a margin gives no warning. So the guess and
    each simple value are followed by a trial just on their other side.
    """

    _SMALLEST, _LARGEST = fmpq(1, 10**6), 10**6
    _BY_CHANCE = fmpq(1, 4)

    def __init__(self, bracket: Bracket, guess: fmpq, tol: float) -> None:
        self._bracket, self._last = bracket, guess
        self._step = near(tol / 2, tol / 8)
        self.fractions: dict[float, fmpq] = {}
        """Each trial so far, as the fraction that it stands for."""

    def __call__(self) -> float | None:
        """The next value to probe."""
        value = self._next() if self.fractions else self._last
        if value is None:
            return None
        self._last = self.fractions.setdefault(float(value), value)
        return float(value)

    def _next(self) -> fmpq | None:
        bracket, last = self._bracket, self._last
        low = self.fractions.get(bracket.good, ZERO)
        high = self.fractions.get(min([bracket.bad, *bracket.undecided]))
        if bracket.is_closed or low > self._LARGEST:
            return None
        if high is not None and not low and high <= self._SMALLEST:
            return None
        # Next to a probe that decided nothing, a narrower bracket would be no better.
        if high is not None and bracket.undecided and high - low <= low / 500:
            return None
        beside = last * (1 + self._step if last == low else 1 - self._step)
        if (last.q <= 12 or bracket.probes == 1) and float(beside) not in self.fractions:
            return beside
        if high is None:
            return fmpq((2 * low).floor() + 1)
        if not low:
            return self._SMALLEST
        # An end that is far simpler than the bracket's width explains is likely to be the true one.
        for end, side in ((low, 1 + self._step), (high, 1 - self._step)):
            is_new = low < end * side < high and float(end * side) not in self.fractions
            if (high - low) * end.q**2 < self._BY_CHANCE and is_new:
                return end * side
        if bracket.probes % 3 == 1 or low.q > 100:
            # A value from the middle quarter makes sure that the bracket shrinks.
            skipped = (high - low) * fmpq(3, 8)
            return simplest(low + skipped, high - skipped)
        return simplest(low, high)
