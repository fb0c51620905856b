"""The best rate of a flow whose Lyapunov function depends on time."""

import math
from dataclasses import replace

from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import no_rate, ruled_out
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.time_change import TimeChange
from ctlyap.analysis.rates.weights import LEAST_RATE, WeightSearch
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.session import Session
from ctlyap.errors import TooHard
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_UNBOUNDED = (-math.inf, math.inf)


def weighted_rate(candidates: Candidates, options: Options, noisy: bool = False) -> RateResult:
    """The fastest weight ω(t) that a V made of powers of t gives: measure ≤ V(t0)/ω(t).

    If `noisy`, it is the weight with the best sum of bias and variance.
    """
    try:
        return _by_weights(candidates, options, noisy)
    except TooHard as error:
        return undecided_weight(no_rate(candidates.setting, options.engine, ""), str(error))


def undecided_weight(result: RateResult, reason: str) -> RateResult:
    """The result of a search for a weight that ended without an answer."""
    return RateResult(
        status="undecided",
        kind="formula",
        measure=result.measure,
        at=result.at,
        engine=result.engine,
        bracket=_UNBOUNDED,
        solves=result.solves,
        reason=reason,
        setting=result.setting,
    )


def _proved(result: RateResult, certificate: Certificate, slack: float) -> RateResult:
    """The result of a verified certificate, whose rate is the best within the factor `slack`."""
    assert certificate.timing is not None
    if not certificate.converges:
        weight = certificate.timing.scale * certificate.values[FLOOR]
        return undecided_weight(
            result, f"the best weight, {weight}, cannot be shown to grow for ever"
        )
    rate = certificate.safe_rate
    return replace(
        result,
        status="proved",
        kind=certificate.claim[0],
        rate=rate,
        bracket=_UNBOUNDED if rate is None else (rate, rate * slack),
        proof=certificate,
    )


def _by_weights(candidates: Candidates, options: Options, noisy: bool) -> RateResult:
    engine = options.engine_in_time
    search = WeightSearch(candidates.setting, candidates.psd, Session(engine), options.tol)
    weight = search.best_with_noise() if noisy else search.best()
    certificate = next(search.proofs(weight), None) if weight else None
    reason = "no V that is made of powers of t bounds the measure by a growing weight"
    result = replace(ruled_out(candidates.setting, engine, reason), solves=search.solves)
    if not weight:
        if search.is_unsure:
            return undecided_weight(
                result, f"{engine.name} could neither find a V nor rule one out"
            )
        if not search.rules_out_every_rate():
            least = f"{float(LEAST_RATE):g}"
            return undecided_weight(
                result,
                f"no power of t from {least} on was found, and the search "
                "stops there: a smaller power, or a logarithm, may still hold",
            )
        return replace(result, kind="polynomial", bracket=(-math.inf, 0.0))
    if not certificate:
        return undecided_weight(result, "a V exists for large t, but no exact one was found")
    assert certificate.timing is not None
    proves_best = certificate.timing.scale == weight.ansatz.scale(weight.rate)
    beyond = weight.edge.beyond
    slack = float(beyond / weight.rate) if proves_best and beyond is not None else math.inf
    result = replace(result, converged=proves_best and weight.edge.converged, reason="")
    return _proved(result, certificate, slack)


def on_its_clock(result: RateResult, change: TimeChange) -> RateResult:
    """The steady flow's result, for the given one from the time that its clock starts."""
    since = f"from t = {change.start} on, " if change.start else ""
    result = replace(result, setting=change.setting)
    if result.short_proof is None or result.rate is None:
        return replace(result, reason=since + result.reason)
    certificate = change.applied(result.short_proof)
    if (verdict := verify(certificate)).status != "proved":
        return undecided_weight(result, verdict.reason)
    found = _proved(result, certificate, result.bracket[1] / result.rate)
    if found.status != "proved" and change.stops():
        reason = "the step size has a finite integral, so the flow stops short of the solution"
        return replace(found, status="none", converged=True, reason=since + reason)
    return found
