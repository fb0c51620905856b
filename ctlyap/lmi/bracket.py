"""What a search knows so far, on an axis where the feasible values are the lower ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ctlyap.lmi.margin import Verdict


class Tangent(NamedTuple):
    """The margin's tangent at `origin` crosses zero at `root`."""

    origin: float
    root: float


@dataclass
class Bracket:
    """Feasibility ends between `good` and `bad`. Values below `least` are of no interest."""

    width: Callable[[float], float]
    least: float = -math.inf
    bad: float = math.inf
    feasible: list[float] = field(default_factory=list)
    unknown: list[float] = field(default_factory=list)
    enclosed: list[float] = field(default_factory=list)
    """The unknown values that lay between two others when they were probed."""
    tangents: list[Tangent] = field(default_factory=list)
    """At most two. The margin is nearly linear on the infeasible side, so that one comes first."""
    probes: int = 0

    @property
    def good(self) -> float:
        """The largest value that is known to be feasible."""
        return self.feasible[-1] if self.feasible else -math.inf

    @property
    def low(self) -> float:
        """The value above which the search goes on."""
        return max(self.good, self.least)

    @property
    def undecided(self) -> list[float]:
        """The unknown values that are still inside, in order."""
        return sorted(u for u in self.unknown if self.low < u < self.bad)

    @property
    def is_closed(self) -> bool:
        """Whether the ends are as near each other as was asked."""
        gap = self.bad - self.good
        return math.isfinite(gap) and gap <= min(self.width(self.good), self.width(self.bad))

    def record(self, u: float, verdict: Verdict, root: float = math.nan) -> None:
        """Take in a probe at u."""
        self.probes += 1
        if verdict == "feasible":
            self.feasible.append(u)
            self.tangents = [*self.tangents[:1], Tangent(u, root)]
        elif verdict == "infeasible":
            self.bad = u
            self.tangents = [Tangent(u, root), *self.tangents[-1:]]
        else:
            others = [other for other in self.unknown if self.good < other < self.bad]
            if others and min(others) < u < max(others):
                self.enclosed.append(u)
            self.unknown.append(u)
