"""The best value of a parameter for which an LMI is feasible."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ctlyap.engines.choice import engine_for_search
from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.session import Session, limited_threads
from ctlyap.frontends.lmi import Compiled, Lmi
from ctlyap.lmi.bisection import Search, search
from ctlyap.lmi.interior import UNDECIDED, Decision, Interior
from ctlyap.lmi.margin import Verdict
from ctlyap.lmi.probe import Probe
from ctlyap.sdp.cone import Cone, Floats
from ctlyap.sdp.problem import LmiError
from ctlyap.sdp.rays import LOST_IN_ROUNDING


@dataclass(frozen=True)
class Bisection:
    """Where feasibility ends. `result["P"]` is a variable at `value`."""

    status: Verdict
    value: float | None
    """The best value at which a point passed the check."""
    bracket: tuple[float, float]
    converged: bool
    engine: str
    solves: int
    values: Mapping[str, Floats] = field(repr=False)
    trace: tuple[Probe, ...] = field(repr=False)
    reason: str = ""
    """Why the search found no end, or did not close in on it."""

    def __getitem__(self, name: str) -> Floats:
        return self.values[name]

    def to_json(self) -> dict[str, Any]:
        """The result as plain data, with None for an infinite end of the bracket."""
        names = ("status", "value", "converged", "engine", "solves", "reason")
        return {name: getattr(self, name) for name in names} | {
            "bracket": [end if math.isfinite(end) else None for end in self.bracket],
            "values": {name: np.asarray(value).tolist() for name, value in self.values.items()},
        }


def bisect(
    family: Lmi | Callable[[float], Lmi],
    seek: Literal["largest", "smallest"] = "largest",
    *,
    low: float = -math.inf,
    high: float = math.inf,
    tol: float = 1e-7,
    atol: float = 1e-12,
    engine: str | Engine = "auto",
    **options: Option,
) -> Bisection:
    """The largest or smallest parameter from `low` to `high` at which the constraints can hold.

    `family` is an `Lmi` with a parameter, or a function from a value to an `Lmi`. In that range,
    the feasible values must lie on one side. The bracket closes to tol·|value| + atol.
    """
    if seek not in ("largest", "smallest") or not (low < high and 0 < tol < 1 and atol >= 0):
        raise LmiError("bisect needs seek='largest' or 'smallest', low < high and 0 < tol < 1")
    members = _Members(family, engine, options)
    if members.shared is not None:
        powers = sorted(members.shared.powers)
        if len(powers) == 1:
            raise LmiError("no constraint holds a parameter")
        if len(powers) == 2 and powers[1] % 2 == 0 and high > 0:
            low = max(low, 0.0)
    maximise = seek == "largest"
    bound, least = (high, low) if maximise else (low, high)
    found = search(
        members.probe,
        lambda value: tol * abs(value) + atol,
        maximise=maximise,
        start=min(max(1.0, low), high),
        bound=bound,
        least=least,
    )
    found = _without_distant_rays(found, members.singular, bound, atol)
    best = found.best
    status, reason = _outcome(found, maximise)
    if status == "infeasible" and found.beyond in members.singular:
        reason += f", unless by a solution {LOST_IN_ROUNDING}"
    near, far = sorted((best.value if best else least, found.beyond))
    return Bisection(
        status,
        value=best.value if best else None,
        bracket=(near, far),
        converged=found.converged,
        engine=members.session.engine.name if members.session else "",
        solves=found.solves,
        values=members.points[best.value] if best else {},
        trace=found.trace,
        reason=reason,
    )


def _without_distant_rays(found: Search, singular: set[float], bound: float, atol: float) -> Search:
    """The search without its singular rays, unless the feasible values come close to them.

    Where the margin fades into the rounding long before any ray appears, the solutions may go on
    with ever larger condition numbers, which a singular ray cannot rule out.
    """
    if found.best is None or found.converged or found.beyond not in singular:
        return found
    value = found.best.value
    if abs(found.beyond - value) <= 1e-5 * abs(value) + 1e4 * atol:
        return found
    trace = [replace(p, verdict="unknown") if p.value in singular else p for p in found.trace]
    ends = [bound, *(probe.value for probe in trace if probe.verdict == "infeasible")]
    beyond = min(ends, key=lambda end: abs(end - value))
    return replace(found, beyond=beyond, trace=tuple(trace))


def _outcome(found: Search, maximise: bool) -> tuple[Verdict, str]:
    """The status of a search, and what there is to say about it."""
    if found.best is None:
        easiest = min(found.trace, key=lambda probe: probe.value if maximise else -probe.value)
        if easiest.verdict == "infeasible":
            return "infeasible", f"infeasible as far as was searched, to {easiest.value:g}"
        return "unknown", f"at {easiest.value:g}, {UNDECIDED}"
    value = found.best.value
    farthest = (max if maximise else min)(probe.value for probe in found.trace)
    if farthest == value:
        return "feasible", f"feasible as far as was searched, to {value:g}"
    if found.converged:
        return "feasible", ""
    return "feasible", f"feasible as far as {value:.10g}; just beyond that, {UNDECIDED}"


class _Members:
    """Decides the members of a family, and keeps the point of each feasible one."""

    def __init__(
        self,
        family: Lmi | Callable[[float], Lmi],
        engine: str | Engine,
        options: Mapping[str, Option],
    ) -> None:
        self._family, self._engine, self._options = family, engine, options
        self.shared = family.compiled() if isinstance(family, Lmi) else None
        self.session: Session | None = None
        self.points: dict[float, dict[str, Floats]] = {}
        self.singular: set[float] = set()
        """The values that only a singular ray has shown to be infeasible."""
        self._rays: dict[Cone, Floats] = {}

    def probe(self, value: float) -> Probe:
        """The verdict at `value`."""
        lmi = self._family if isinstance(self._family, Lmi) else self._family(value)
        if not isinstance(lmi, Lmi):
            raise LmiError(f"the function must return an Lmi, not {type(lmi).__name__}")
        compiled = self.shared or lmi.compiled()
        if self.session is None:
            self.session = Session(engine_for_search(self._engine, **self._options))
        with np.errstate(all="ignore"), limited_threads(self.session.engine.threads or 1):
            inequalities = compiled.inequalities(value)
            if not np.isfinite(inequalities.sizes).all():
                return Probe(value, "unknown", solves=0)
            hint = self._rays.get(compiled.cone)
            decision = Interior(inequalities).decide(self.session, hint)
            root = _root(compiled, value, decision)
        if not decision.is_regular:
            self.singular.add(value)
        if decision.ray is not None:
            self._rays[compiled.cone] = decision.ray
        if decision.x is not None:
            self.points[value] = lmi.values(decision.x)
        return Probe(value, decision.verdict, decision.margin, root, decision.solves)


def _root(compiled: Compiled, value: float, decision: Decision) -> float:
    """A little short of where the tangent of a positive margin crosses zero.

    Beyond the end the margin is often flat at 0, so a probe that overshoots gives no new tangent.
    """
    if decision.x is None or decision.prices is None:
        return math.nan
    point, at = np.r_[1.0, decision.x], np.float64(value)
    slope = np.float64(0)
    for power, term in compiled.powers.items():
        if power:
            slope += power * at ** (power - 1) * (decision.prices @ (term.value @ point))
    return float(at - 0.98 * decision.margin / slope)
