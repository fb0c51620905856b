"""The search for the value at which feasibility ends, by three-valued probes.

There is one loop and one bracket. Only the rule for the next trial differs: Newton steps where a
margin gives tangents, and simple fractions for a power of t.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from flint import fmpq

from ctlyap.lmi.bracket import Bracket
from ctlyap.lmi.margin import Verdict
from ctlyap.lmi.probe import Probe
from ctlyap.lmi.trials import FractionTrials, GridTrials, NewtonTrials

MAX_PROBES = 120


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
    on_grid: bool = False,
    accept: Callable[[Probe], bool] = lambda probe: True,
) -> Search:
    """Find the end of the feasible values, to within `width(value)`.

    With `maximise`, the values below the end are the feasible ones. Nothing past `bound` is
    feasible, and the first probe goes next to it or to `guess`; nothing on the other side of
    `least` is of interest. Without them the bracket grows from `start`. With `on_grid`, the search
    ends at the last feasible point of a `DecimalGrid`. The best probe counts only if `accept`
    agrees. An unknown probe moves neither end, and no value is probed twice.
    """
    sign = 1.0 if maximise else -1.0
    bracket = Bracket(
        lambda u: width(sign * u),
        least=-math.inf if least is None else sign * least,
        bad=math.inf if bound is None else sign * bound,
    )
    rule = GridTrials if on_grid else NewtonTrials
    trials = rule(bracket, sign * start, None if guess is None else sign * guess)
    return _narrow(bracket, trials, probe, accept, sign)


def _narrow(
    bracket: Bracket,
    next_trial: Callable[[], float | None],
    probe: Callable[[float], Probe],
    accept: Callable[[Probe], bool] = lambda probe: True,
    sign: float = 1.0,
) -> Search:
    """Probe until the rule has no trial left. A value u on the bracket's axis stands for sign·u."""
    trace: dict[float, Probe] = {}
    while True:
        u = next_trial() if len(trace) < MAX_PROBES else None
        if u is not None and u not in trace:
            trace[u] = probe(sign * u + 0.0)  # Adding 0 turns −0 into 0.
            bracket.record(u, trace[u].verdict, sign * trace[u].root)
        elif bracket.feasible and not accept(trace[bracket.good]):
            u = bracket.feasible.pop()
            trace[u] = Probe(trace[u].value, "unknown", solves=trace[u].solves)
            bracket.record(u, "unknown")
        else:
            return Search(
                best=trace[bracket.good] if bracket.feasible else None,
                beyond=sign * bracket.bad + 0.0,
                converged=bracket.is_closed,
                trace=tuple(trace.values()),
            )


class Edge(NamedTuple):
    """The largest feasible fraction found, if any, and the least infeasible one."""

    best: fmpq | None
    beyond: fmpq | None
    converged: bool


def largest_feasible(probe: Callable[[fmpq], Verdict], tol: float, guess: fmpq) -> Edge:
    """The same search among the positive fractions, from `guess`. A simple end is found exactly."""
    bracket = Bracket(lambda u: tol * u, least=0.0)
    trials = FractionTrials(bracket, guess, tol)
    found = _narrow(bracket, trials, lambda u: Probe(u, probe(trials.fractions[u])))
    best, beyond = map(trials.fractions.get, (bracket.good, bracket.bad))
    return Edge(best, beyond, found.converged)
