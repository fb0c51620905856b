"""The best rate of a flow whose Lyapunov function depends on time."""

import math
from collections.abc import Callable
from dataclasses import replace

from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import bracket_width, diverging, linear_rate, no_rate, on_boundary
from ctlyap.analysis.rates.quadratics import worst_quadratic
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.time_change import TimeChange, time_change
from ctlyap.analysis.rates.weights import LEAST_RATE, Weight, WeightSearch
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import TooHard
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

type Choose = Callable[[WeightSearch], Weight | None]


def varying_rate(
    candidates: Candidates, engine: Engine, tol: float, choose: Choose = WeightSearch.best
) -> RateResult:
    """The fastest ω(t) with measure ≤ V(t0)/ω(t), or the weight that `choose` prefers."""
    try:
        change = time_change(candidates.setting)
        if change is None:
            return _by_weights(candidates, engine, tol, choose)
        steady = steady_rate(replace(candidates, setting=change.steady), engine, tol)
        return _on_its_clock(steady, change)
    except TooHard as error:
        return _undecided(no_rate(candidates.setting, engine, ""), str(error))


def steady_rate(candidates: Candidates, engine: Engine, tol: float) -> RateResult:
    """The rate of a flow with constant coefficients: exponential, or else a power."""
    setting = candidates.setting
    quadratic = worst_quadratic(setting, bracket_width(False, tol))
    if quadratic.converges:
        return on_boundary(linear_rate(candidates, quadratic, engine, tol), candidates, engine)
    if quadratic.flat and setting.measure == "value":
        return _by_weights(candidates, engine, tol, WeightSearch.best)
    return diverging(setting, engine, quadratic)


def _undecided(result: RateResult, reason: str) -> RateResult:
    unknown = RateResult("undecided", "formula", result.measure, result.at, result.engine, _ANY)
    return replace(unknown, solves=result.solves, reason=reason, setting=result.setting)


_ANY = (-math.inf, math.inf)


def _proved(result: RateResult, certificate: Certificate, slack: float) -> RateResult:
    """The result of a verified certificate, whose rate is the best within the factor `slack`."""
    assert certificate.timing is not None
    if not certificate.converges:
        weight = certificate.timing.scale * certificate.values[FLOOR]
        return _undecided(result, f"the best weight, {weight}, cannot be shown to grow for ever")
    rate = certificate.safe_rate
    return replace(
        result,
        status="proved",
        kind=certificate.claim[0],
        rate=rate,
        bracket=_ANY if rate is None else (rate, rate * slack),
        proof=certificate,
    )


def _by_weights(candidates: Candidates, engine: Engine, tol: float, choose: Choose) -> RateResult:
    search = WeightSearch(candidates.setting, candidates.psd, Session(engine), tol)
    weight = choose(search)
    certificate = weight and next(search.proofs(weight), None)
    reason = "no V that is made of powers of t bounds the measure by a growing weight"
    result = replace(no_rate(candidates.setting, engine, reason), solves=search.solves)
    if not weight:
        if search.is_unsure:
            return _undecided(result, f"{engine.name} could neither find a V nor rule one out")
        if not search.rules_out_every_rate():
            least = f"{float(LEAST_RATE):g}"
            return _undecided(
                result,
                f"no power of t from {least} on was found, and the search "
                "stops there: a smaller power, or a logarithm, may still hold",
            )
        return replace(result, kind="polynomial", bracket=(-math.inf, 0.0))
    if not certificate:
        return _undecided(result, "a V exists for large t, but no exact one was found")
    best, beyond, converged = weight.rate, weight.edge.beyond, weight.edge.converged
    assert certificate.timing is not None
    full = certificate.timing.scale == weight.ansatz.scale(best)
    slack = math.inf if beyond is None or not full else float(beyond / best)
    return _proved(replace(result, converged=converged and full, reason=""), certificate, slack)


def _on_its_clock(result: RateResult, change: TimeChange) -> RateResult:
    """The steady flow's result, for the given one from the time that its clock starts."""
    since = f"from t = {change.start} on, " if change.start else ""
    result = replace(result, setting=change.setting)
    if result.certificate is None or result.rate is None:
        return replace(result, reason=since + result.reason)
    certificate = change.applied(result.certificate)
    if (verdict := verify(certificate)).status != "proved":
        return _undecided(result, verdict.reason)
    found = _proved(result, certificate, result.bracket[1] / result.rate)
    if found.status != "proved" and change.stops():
        reason = "the step size has a finite integral, so the flow stops short of the solution"
        return replace(found, status="none", converged=True, reason=since + reason)
    return found
