"""The best exponential or geometric rate of a model with constant coefficients."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from flint import fmpq

from ctlyap.algebra.numbers import from_float
from ctlyap.algebra.rationals import simplest
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.exhibits import failure_text, member_text
from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.analysis.rates.result import RateResult, outwards
from ctlyap.analysis.rates.warm_start import Trail
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.lmi.bisection import search
from ctlyap.lmi.probe import Probe, Prober, exact_value
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, kind_of

_RAY = "a checked ray shows that no Lyapunov function of this form decreases"
_MOST_ON_FACES = 250
"""Unknowns beyond which a search in exact arithmetic takes too long."""


def bracket_width(discrete: bool, tol: float) -> Callable[[float], float]:
    """How narrow the bracket about a rate must be."""
    if discrete:
        return lambda rate: min(tol * max(rate, 0.01), abs(1 - rate) / 1000)
    return lambda rate: tol * abs(rate)


def no_rate(setting: Setting, engine: Engine, reason: str) -> RateResult:
    """The result `none`."""
    nothing = (1.0, math.inf) if setting.system.discrete else (-math.inf, 0.0)
    about = (kind_of(setting), setting.measure, setting.at, engine.name)
    return RateResult("none", *about, nothing, converged=True, reason=reason, setting=setting)


def ruled_out(setting: Setting, engine: Engine, reason: str = _RAY) -> RateResult:
    """The result `none`, from a ray. That speaks of the classes only through their inequalities."""
    if loose := [name for name, component in setting.components.items() if not component.exact]:
        reason += f", as far as the inequalities for {loose[0]} can tell: they are not exact"
    return no_rate(setting, engine, reason)


def allowing_for_prox(result: RateResult) -> RateResult:
    """The result; but `undecided` for a `none` that may rest on a point which no prox gives."""
    name = result.status == "none" and result.setting and result.setting.nonconvex_prox
    if not name:
        return result
    reason = (
        f"no proof was found, but one may exist: the prox of {name} may solve a nonconvex "
        "problem, and a proof here must cover each of its stationary points"
    )
    bracket = (-math.inf, math.inf)
    return replace(result, status="undecided", bracket=bracket, converged=False, reason=reason)


def interim(proof: Certificate, engine: Engine, solves: int) -> RateResult:
    """The result of a proof that the rest of the search may improve on."""
    setting, kind, rate = proof.setting, proof.claim[0], proof.safe_rate
    assert rate is not None
    bracket = (0.0, rate) if kind == "geometric" else (rate, math.inf)
    about = (kind, setting.measure, setting.at, engine.name)
    return RateResult("proved", *about, bracket, rate=rate, solves=solves, proof=proof)


def diverging(setting: Setting, engine: Engine, quadratic: Quadratic) -> RateResult:
    """The result `none`, from a member on which the model does not converge."""
    return no_rate(setting, engine, failure_text(setting, quadratic))


def _while_hopeful(prober: Prober, useless: float | None) -> Callable[[float], Probe]:
    """The prober, until margins of 0 at several rates, and none above, suggest no interior."""
    seen: list[Probe] = []

    def probe(value: float) -> Probe:
        flat = [p.value for p in seen if p.verdict == "unknown" and abs(p.margin) < 1e-11]
        apart = len(flat) >= 3 and max(flat) > 1.01 * min(flat)
        if apart and all(p.verdict != "feasible" for p in seen if p.value != useless):
            return Probe(value, "unknown", solves=0)
        seen.append(prober(value))
        return seen[-1]

    return probe


def linear_rate(
    candidates: Candidates,
    quadratic: Quadratic,
    engine: Engine,
    tol: float,
    growth: bool = False,
    trail: Trail | None = None,
    offer: Offer[RateResult] = None,
) -> RateResult:
    """Search up to the quadratic's rate; with `growth`, among the factors above 1 instead."""
    setting, solve = candidates.setting, Session(engine)
    discrete = setting.system.discrete
    width = (lambda rate: tol * rate) if growth else bracket_width(discrete, tol)
    useless = None if growth else float(discrete)
    bound = 1.0 if growth else quadratic.rate if math.isfinite(quadratic.rate) else None
    proofs: dict[float, Certificate | None] = {}

    def accept(probe: Probe) -> bool:
        if probe.value != useless and probe.point is not None and probe.value not in proofs:
            proofs[probe.value] = candidates.proof(exact_value(probe.value), probe.point())
        return probe.value == useless or proofs.get(probe.value) is not None

    def offering(probe: Callable[[float], Probe], value: float) -> Probe:
        """Each feasible probe is better than the last. Under a time limit it is proved at once."""
        found = probe(value)
        if offer and found.verdict == "feasible" and accept(found) and (proof := proofs.get(value)):
            offer(interim(proof, engine, solve.calls))
        return found

    run = partial(search, width=width, maximise=not discrete, least=useless, accept=accept)
    prober = Prober(candidates.family, solve, engine.tolerance, trail.memory if trail else None)
    if trail:
        trail.family = candidates.family
    small = len(candidates.family.layout.variables) <= _MOST_ON_FACES
    guess = trail.guess() if trail else None
    probe = partial(offering, _while_hopeful(prober, useless) if small else prober)
    found = run(probe, bound=bound, guess=guess)
    trace, beyond = (
        tuple(p for p in found.trace if p.solves or p.verdict != "unknown"),
        found.beyond,
    )
    if not any(proofs.values()) and beyond != useless and small:
        limit = beyond if math.isfinite(beyond) else None
        found = run(lambda value: candidates.on_face(exact_value(value), solve), bound=limit)
        trace, beyond = trace + found.trace, found.beyond
    result = replace(
        ruled_out(setting, engine),
        solves=min(sum(p.solves for p in trace), solve.calls),
        trace=trace,
        engine_seconds=solve.seconds,
    )
    if certificate := found.best and proofs.get(found.best.value):
        rate = certificate.safe_rate
        assert rate is not None
        attained = not growth and abs(rate - quadratic.rate) <= width(rate)
        member = member_text(setting, quadratic) if attained else None
        return replace(
            result,
            status="proved",
            rate=rate,
            bracket=(beyond, rate) if discrete else (rate, beyond),
            converged=found.converged,
            tight=member is not None,
            reason=f"{member} attains it, within the tolerance" if member else "",
            proof=certificate,
        )
    if beyond == useless and any(probe.verdict == "infeasible" for probe in trace):
        return result
    reason = f"{engine.name} could neither find a Lyapunov function nor rule one out"
    if math.isfinite(beyond):
        reason += (
            f"; no {result.kind} rate better than {outwards(beyond, not discrete)} can be proved"
        )
    bracket = (beyond, math.inf) if discrete else (-math.inf, beyond)
    return replace(result, status="undecided", bracket=bracket, converged=False, reason=reason)


def ruled_out_again(candidates: Candidates, engine: Engine, trail: Trail) -> RateResult | None:
    """`none`, if a ray shows it. The one that ruled out a neighbour is tried before the engine."""
    setting, memory = candidates.setting, trail.memory
    memory.rays, trail.family = True, candidates.family
    prober = Prober(candidates.family, Session(engine), engine.tolerance, memory)
    probe, memory.rays = prober(float(setting.system.discrete)), False
    if probe.verdict != "infeasible":
        memory.ray = None
        return None
    return replace(ruled_out(setting, engine), solves=probe.solves, trace=(probe,))


def on_boundary(result: RateResult, candidates: Candidates, engine: Engine) -> RateResult:
    """The result with the simple rational in its bracket as the rate, if that can be proved."""
    low, high = result.bracket
    if not (result.status == "proved" and result.converged and 0 < low <= high):
        return result
    unit = fmpq(10) ** math.floor(math.log10(high))
    ends = (from_float(low * (1 - 1e-12)) / unit, from_float(high * (1 + 1e-12)) / unit)
    share = simplest(*ends)
    # One bracket in a thousand holds so simple a number by chance.
    if int(share.q) ** 2 * float(ends[1] - ends[0]) > 1e-3:
        return result
    probe = candidates.on_face(share * unit, Session(engine))
    result = replace(result, solves=result.solves + probe.solves)
    certificate = probe.point and candidates.proof(share * unit, probe.point())
    if not certificate or (rate := certificate.safe_rate) is None:
        return result
    discrete = candidates.setting.system.discrete
    bracket = (min(low, rate), rate) if discrete else (rate, max(rate, high))
    return replace(result, rate=rate, bracket=bracket, proof=certificate)
