"""Tolerance-aware bisection on three-valued probes, with safeguarded Newton steps on the margin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.rationals import near, simplest
from ctlyap.lmi.margin import Verdict
from ctlyap.lmi.probe import Probe

MAX_PROBES = 120
_MAX_FAILURES = 40
_FARTHEST = 1e150


@dataclass(frozen=True)
class Search:
    """Where feasibility ends."""

    best: Probe | None
    """The feasible probe that lies farthest along, if any."""
    beyond: float
    """The nearest value that is known to be out of reach; infinite if none is."""
    converged: bool
    trace: tuple[Probe, ...]

    @property
    def solves(self) -> int:
        """How often the engine ran."""
        return sum(probe.solves for probe in self.trace)


def search(
    probe: Callable[[float], Probe],
    width: Callable[[float], float],
    *,
    maximise: bool,
    start: float = 1.0,
    bound: float | None = None,
    least: float | None = None,
    guess: float | None = None,
    accept: Callable[[Probe], bool] = lambda probe: True,
) -> Search:
    """Find the end of the feasible values, to within `width(value)`.

    With `maximise`, the values below the end are the feasible ones. Nothing past `bound` is
    feasible, and the first probe goes next to it or to `guess`; nothing on the other side of
    `least` is of interest. Without them the bracket grows from `start`. The best probe counts only
    if `accept` agrees. An unknown probe moves neither end, and no value is probed twice.
    """
    sign = 1.0 if maximise else -1.0
    state = _Bracket(
        lambda u: width(sign * u),
        sign * start,
        math.inf if bound is None else sign * bound,
        -math.inf if least is None else sign * least,
    )
    state.first = None if guess is None else sign * guess
    trace: dict[float, Probe] = {}
    while True:
        u = state.next() if len(trace) < MAX_PROBES else None
        if u is not None and u not in trace:
            trace[u] = probe(sign * u + 0.0)
            state.record(u, trace[u].verdict, sign * trace[u].root)
        elif state.feasible and not accept(trace[state.good]):
            rejected = trace[state.good]
            trace[state.good] = Probe(rejected.value, "unknown", solves=rejected.solves)
            state.record(state.feasible.pop(), "unknown", math.nan)
        else:
            best = trace[state.good] if state.feasible else None
            return Search(best, sign * state.bad + 0.0, state.closed(), tuple(trace.values()))


class _Bracket:
    """What is known, on an axis where the feasible side is the lower one."""

    def __init__(
        self, width: Callable[[float], float], start: float, bound: float, least: float
    ) -> None:
        self.width, self.start, self.bad, self.least = width, start, bound, least
        self.feasible: list[float] = []
        self.unknown: list[float] = []
        self.enclosed: list[float] = []
        self.estimates: list[tuple[float, float]] = []
        self.count = 0
        self.bound: float | None = bound
        """The bound, until a probe has been next to it."""
        self.first: float | None = None
        self.stride = math.inf

    @property
    def good(self) -> float:
        return self.feasible[-1] if self.feasible else -math.inf

    def closed(self) -> bool:
        return math.isfinite(self.bad - self.good) and self.bad - self.good <= self._width(
            self.good
        )

    def _width(self, u: float) -> float:
        return (
            min(self.width(u), self.width(self.bad)) if math.isfinite(self.bad) else self.width(u)
        )

    def record(self, u: float, verdict: str, root: float) -> None:
        self.count += 1
        if verdict == "feasible":
            self.feasible.append(u)
        elif verdict == "infeasible":
            self.bad = u
        else:
            near = [f for f in self.unknown if self.good < f < self.bad]
            if near and min(near) < u < max(near):
                self.enclosed.append(u)
            self.unknown.append(u)
        # The margin is nearly linear on the infeasible side, so its tangents come first.
        if verdict == "feasible":
            self.estimates = [*self.estimates[:1], (u, root)] if self.estimates else [(u, root)]
        elif verdict == "infeasible":
            self.estimates = [(u, root), *self.estimates[-1:]]

    def next(self) -> float | None:
        """The value to probe, or None when more probes would not help."""
        if self.closed() or self.bad <= self.least or len(self.unknown) >= _MAX_FAILURES:
            return None
        low = max(self.good, self.least)
        if not self.count and (first := self.first) is not None and first < self.bad:
            return low if first <= low else self._near(first - 0.4 * self.width(first), low)
        if not self.count and math.isinf(self.bad):
            return max(self.start, self.least)
        ahead = all(not root < self.bad - self.width(self.bad) for _, root in self.estimates)
        if self.bad == self.bound and math.isfinite(self.bad) and ahead:
            self.bound = None
            if self.bad == 0:  # No width is small relative to 0, so try the bound itself.
                return self.bad
            return self._near(max(self.bad - self.width(self.bad) / 2, (low + self.bad) / 2), low)
        failed = sorted(u for u in self.unknown if low < u < self.bad)
        guess = self._newton(low, failed)
        if guess is not None:
            return guess
        self.stride = math.inf
        if not self.feasible and math.isfinite(low) and low not in self.unknown:
            return low
        if not self.feasible and math.isfinite(low) and not failed:
            # Feasibility ends at `least` or just past it, where halving would never arrive.
            return self._near(low + (self.bad - low) / 30, low) if self.count < 14 else None
        return self._split(low, failed)

    def _newton(self, low: float, failed: list[float]) -> float | None:
        """A probe beside the estimated root, while the estimates close in geometrically."""
        for origin, root in self.estimates:
            if not (math.isfinite(root) and origin in (self.good, self.bad)):
                continue
            width, stride = self.width(root), abs(root - origin)
            # The root itself has margin 0, so aim just inside, or just outside once that is known.
            u = self.good + 0.9 * width if root < self.good + 0.7 * width else root - 0.3 * width
            if root > self.bad - 0.5 * width > self.good + 0.4 * width:
                u = self.bad - 0.8 * width
            wanted = low - width < root < self.bad + width and low < u < self.bad
            if wanted and stride < self.stride / 2 and all(abs(u - f) > width for f in failed):
                self.stride = stride
                return self._near(u, low)
        return None

    def _split(self, low: float, failed: list[float]) -> float | None:
        """Bisect between the ends and the failed probes, or step outwards if an end is missing."""
        edges = [low, *failed, self.bad]
        gaps = [gap for gap in pairwise(edges) if not gap[1] - gap[0] <= self._resolution(*gap)]
        # Failures between failures are no accident. What still matters then is the feasible end.
        if sum(u in failed for u in self.enclosed) >= 5:
            gaps = [gap for gap in gaps if gap[0] == low] or [g for g in gaps if g[1] == self.bad]
            if gaps and gaps[0][0] != low and gaps[0][1] - gaps[0][0] < failed[-1] - failed[0]:
                return None
        if not gaps:
            return None
        left, right = max(gaps, key=lambda gap: gap[1] - gap[0])
        if math.isinf(right - left):
            known, direction = (left, 1) if math.isfinite(left) else (right, -1)
            scale = abs(self.start) or 1.0
            step = max(abs(known), scale) * max(1.0, abs(known - self.start) / scale)
            return known + direction * step if step < _FARTHEST else None
        u = (left + right) / 2
        if left * right > 0 and not 1 / 16 < left / right < 16:
            u = math.copysign(math.sqrt(left * right), u)
        return _rounded(u, (right - left) / 16 if u == (left + right) / 2 else abs(u) / 16)

    def _resolution(self, left: float, right: float) -> float:
        finite = [u for u in (left, right) if math.isfinite(u)]
        return max(max(self.width(u) / 4, 4 * math.ulp(u)) for u in finite)

    def _near(self, u: float, low: float) -> float | None:
        u = _rounded(u, min(self.width(u) / 20, (self.bad - u) / 4, (u - low) / 4))
        return u if low < u < self.bad else self._split(low, [])


def _rounded(u: float, error: float) -> float:
    """A short decimal within `error` of u, so that reported values read well."""
    return round(u, -math.floor(math.log10(error))) if error > 0 else u


class Edge(NamedTuple):
    """The largest feasible value found, if any, and the least infeasible one."""

    best: fmpq | None
    beyond: fmpq | None
    converged: bool


def largest_feasible(probe: Callable[[fmpq], Verdict], tol: float, guess: fmpq) -> Edge:
    """Search the positive rationals, simple ones first, beginning with `guess`.

    Feasibility often ends with a jump at a simple rational, where a margin gives no warning. So
    each simple value is followed by a probe just on its other side.
    """
    step, verdicts = near(tol / 2, tol / 8), dict[fmpq, Verdict]()
    value, least = guess, fmpq(1, 10**6)
    for count in range(80):
        verdicts[value] = probe(value)
        low = max((v for v, verdict in verdicts.items() if verdict == "feasible"), default=fmpq(0))
        failed = sorted(v for v, verdict in verdicts.items() if verdict != "feasible" and v > low)
        high = failed[0] if failed else None
        # Next to a probe that decided nothing, a narrow bracket would be no better.
        width = 2 * step if high is None or verdicts[high] == "infeasible" else fmpq(1, 500)
        if low > 10**6 or (high is not None and high - low <= max(width * low, least * (not low))):
            break
        beside = value * (1 + step if value == low else 1 - step)
        if (value.q <= 12 or not count) and beside not in verdicts and value in (low, high):
            value = beside
        elif high is None:
            value = fmpq((2 * low).floor() + 1)
        elif not low:
            value = least
        else:
            margin = (high - low) * fmpq(3, 8) * int(count % 3 == 0 or low.q > 100)
            value = simplest(low + margin, high - margin)
    beyond = next((v for v in failed if verdicts[v] == "infeasible"), None)
    closed = beyond is not None and beyond - low <= 2 * step * low
    return Edge(low or None, beyond, closed)
