"""The best exponential or geometric rate of a model with constant coefficients."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ctlyap.algebra.numbers import as_printed
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.exhibits import failure_text, member_text
from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.analysis.rates.result import RateResult, outwards
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.lmi.bisection import Search, search
from ctlyap.lmi.probe import Probe, Prober
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, kind_of

_RAY = "a checked ray shows that no Lyapunov function of this form decreases"
_MOST_ON_FACES = 250
"""Unknowns beyond which a search in exact arithmetic takes too long."""


def bracket_width(discrete: bool, tol: float) -> Callable[[float], float]:
    """How narrow the bracket about a rate must be.

    It is tol·τ for a flow. For a method it is tol·max(ρ, 0.01), and at most |1 − ρ|/1000.
    """
    if discrete:
        return lambda rate: min(tol * max(rate, 0.01), abs(1 - rate) / 1000)
    return lambda rate: tol * abs(rate)


def no_rate(setting: Setting, engine: Engine, reason: str) -> RateResult:
    """The result `none`."""
    nothing = (1.0, math.inf) if setting.system.discrete else (-math.inf, 0.0)
    return RateResult(
        status="none",
        kind=kind_of(setting),
        measure=setting.measure,
        at=setting.at,
        engine=engine.name,
        bracket=nothing,
        converged=True,
        reason=reason,
        setting=setting,
    )


def ruled_out(setting: Setting, engine: Engine, reason: str = _RAY) -> RateResult:
    """The result `none`, from a ray."""
    return no_rate(setting, engine, reason + inexactness(setting))


def inexactness(setting: Setting) -> str:
    """A failed search speaks of a class only through its inequalities, which may say too little."""
    loose = [name for name, component in setting.components.items() if not component.exact]
    if not loose:
        return ""
    return f", as far as the inequalities for {loose[0]} can tell: they are not exact"


def allowing_for_prox(result: RateResult) -> RateResult:
    """The result; but `undecided` for a `none` that may rest on a point which no prox gives."""
    name = result.setting.nonconvex_prox if result.setting else None
    if result.status != "none" or not name:
        return result
    reason = (
        f"no proof was found, but one may exist: the prox of {name} may solve a nonconvex "
        "problem, and a proof here must cover each of its stationary points"
    )
    bracket = (-math.inf, math.inf)
    return replace(result, status="undecided", bracket=bracket, converged=False, reason=reason)


def interim(proof: Certificate, engine: Engine, solves: int) -> RateResult:
    """The result of a proof that the rest of the search may improve on."""
    setting = proof.setting
    kind, rate = proof.claim[0], proof.safe_rate
    assert rate is not None
    bracket = (0.0, rate) if kind == "geometric" else (rate, math.inf)
    return RateResult(
        status="proved",
        kind=kind,
        measure=setting.measure,
        at=setting.at,
        engine=engine.name,
        bracket=bracket,
        rate=rate,
        solves=solves,
        proof=proof,
    )


def diverging(setting: Setting, engine: Engine, quadratic: Quadratic) -> RateResult:
    """The result `none`, from a member on which the model does not converge."""
    reason = failure_text(setting, quadratic)
    if not setting.sole and not all(c.convex for c in setting.components.values()):
        reason += "; beside a nonconvex function, x* is any stationary point, not only a minimiser"
    return no_rate(setting, engine, reason)


def _no_progress(setting: Setting) -> float:
    """The rate of a V that merely does not grow."""
    return 1.0 if setting.system.discrete else 0.0


def _seems_without_interior(probes: list[Probe], trivial: float | None) -> bool:
    """Whether the margin was 0 at several rates that lie apart, and positive at none."""
    flat = [p.value for p in probes if p.verdict == "unknown" and abs(p.margin) < 1e-11]
    if len(flat) < 3 or max(flat) <= 1.01 * min(flat):
        return False
    return all(p.verdict != "feasible" for p in probes if p.value != trivial)


@dataclass
class _RateSearch:
    """The search among one form of V. Only a rate whose proof verifies counts."""

    candidates: Candidates
    solve: Session
    width: Callable[[float], float]
    trivial: float | None
    """The rate that says nothing, so that it needs no proof and no slower one is tried."""
    offer: Offer[RateResult]
    proofs: dict[float, Certificate | None] = field(default_factory=dict)

    def run(self, prober: Prober, bound: float | None, guess: float | None) -> Search:
        """Search by margins. If that settles nothing and the LMI is small, search on its faces."""
        is_small = len(self.candidates.family.layout.variables) <= _MOST_ON_FACES
        probes: list[Probe] = []

        def by_margin(rate: float) -> Probe:
            if is_small and _seems_without_interior(probes, self.trivial):
                return Probe(rate, "unknown", solves=0)
            probes.append(prober(rate))
            self._offer(probes[-1])
            return probes[-1]

        def on_face(rate: float) -> Probe:
            return self.candidates.on_face(as_printed(rate), self.solve)

        found = self._search(by_margin, bound, guess)
        trace = tuple(p for p in found.trace if p.solves or p.verdict != "unknown")
        if is_small and not any(self.proofs.values()) and found.beyond != self.trivial:
            found = self._search(on_face, found.beyond if math.isfinite(found.beyond) else None)
            trace += found.trace
        return replace(found, trace=trace)

    def _search(
        self, probe: Callable[[float], Probe], bound: float | None, guess: float | None = None
    ) -> Search:
        return search(
            probe,
            self.width,
            maximise=not self.candidates.setting.system.discrete,
            bound=bound,
            least=self.trivial,
            guess=guess,
            on_grid=True,
            accept=lambda best: best.value == self.trivial or self.proof(best) is not None,
        )

    def proof(self, probe: Probe) -> Certificate | None:
        """The verified certificate from a feasible probe."""
        rate = probe.value
        if rate != self.trivial and probe.point is not None and rate not in self.proofs:
            self.proofs[rate] = self.candidates.proof(as_printed(rate), probe.point())
        return self.proofs.get(rate)

    def _offer(self, probe: Probe) -> None:
        """Each feasible probe is better than the last. Under a time limit it is proved at once."""
        if self.offer and probe.verdict == "feasible" and (proof := self.proof(probe)):
            self.offer(interim(proof, self.solve.engine, self.solve.calls))


def linear_rate(
    candidates: Candidates,
    quadratic: Quadratic,
    options: Options,
    offer: Offer[RateResult] = None,
    warm: WarmStart | None = None,
    growth: bool = False,
) -> RateResult:
    """Search up to the quadratic's rate; with `growth`, among the factors above 1 instead."""
    setting, engine, tol = candidates.setting, options.engine, options.tol
    discrete = setting.system.discrete
    solve = Session(engine)
    bound: float | None
    if growth:
        rates = _RateSearch(candidates, solve, lambda rate: tol * rate, trivial=None, offer=offer)
        bound = 1.0
    else:
        width = bracket_width(discrete, tol)
        rates = _RateSearch(candidates, solve, width, trivial=_no_progress(setting), offer=offer)
        bound = quadratic.rate if math.isfinite(quadratic.rate) else None
    if warm:
        warm.family = candidates.family
    prober = Prober(candidates.family, solve, engine.tolerance, warm.memory if warm else None)
    found = rates.run(prober, bound, warm.guess() if warm else None)
    result = replace(
        ruled_out(setting, engine),
        solves=min(found.solves, solve.calls),
        trace=found.trace,
        engine_seconds=solve.seconds,
    )
    certificate = rates.proof(found.best) if found.best else None
    if certificate is None:
        has_ray = any(probe.verdict == "infeasible" for probe in found.trace)
        if has_ray and found.beyond == rates.trivial:
            return result
        return _undecided(result, found.beyond, setting)
    rate = certificate.safe_rate
    assert rate is not None
    is_attained = not growth and abs(rate - quadratic.rate) <= rates.width(rate)
    member = member_text(setting, quadratic) if is_attained else None
    return replace(
        result,
        status="proved",
        rate=rate,
        bracket=(found.beyond, rate) if discrete else (rate, found.beyond),
        converged=found.converged,
        tight=member is not None,
        reason=f"{member} attains it, within the tolerance" if member else "",
        proof=certificate,
    )


def _undecided(result: RateResult, beyond: float, setting: Setting) -> RateResult:
    """The result of a search that only ruled out the rates from `beyond` on."""
    discrete = setting.system.discrete
    reason = f"{result.engine} could neither find a Lyapunov function nor rule one out"
    if math.isfinite(beyond):
        limit = outwards(beyond, upper=not discrete)
        reason += f"; no {result.kind} rate better than {limit} can be proved"
        reason += inexactness(setting)
    bracket = (beyond, math.inf) if discrete else (-math.inf, beyond)
    return replace(result, status="undecided", bracket=bracket, converged=False, reason=reason)


def ruled_out_again(candidates: Candidates, engine: Engine, warm: WarmStart) -> RateResult | None:
    """`none`, if a ray shows it. The one that ruled out a neighbour is tried before the engine."""
    setting, memory = candidates.setting, warm.memory
    memory.rays = True
    warm.family = candidates.family
    prober = Prober(candidates.family, Session(engine), engine.tolerance, memory)
    probe = prober(_no_progress(setting))
    memory.rays = False
    if probe.verdict != "infeasible":
        memory.ray = None
        return None
    return replace(ruled_out(setting, engine), solves=probe.solves, trace=(probe,))
