"""What is reported of a search for a V that depends on k."""

import math
from dataclasses import replace
from functools import partial

from ctlyap.algebra.ring import holds
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.search import Best, StepSearch
from ctlyap.analysis.rates.linear import ruled_out
from ctlyap.analysis.rates.result import RateResult
from ctlyap.engines.session import Session, limited_threads
from ctlyap.errors import TooHard
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate
from ctlyap.sdp.problem import Claim, Problem

_MOST_SOLVES = 250
_HORIZON = "--steps N gives the worst case after N steps"


def rate_in_steps(setting: Setting, options: Options) -> RateResult:
    """The best rate of a method that is analysed step by step."""
    system, quantity = setting.system, setting.quantity
    coefficients = [*system.dynamics.flat, *system.points.flat, *quantity.P.flat, *quantity.weights]
    solve = Session(options.engine)
    try:
        with limited_threads(options.engine.threads or 1):  # These matrices are small.
            if holds("term", *coefficients):
                result = _in_terms(setting, options, solve)
            else:
                result = _searched(StepSearch(setting, options, partial(_within_budget, solve)))
    except TooHard as error:
        result = undecided_in_steps(setting, options, str(error))
    return replace(result, solves=solve.calls)


def _within_budget(solve: Session, problem: Problem) -> Claim:
    """A search has many fallbacks, and with an engine that errs it would try them all."""
    return solve(problem) if solve.calls < _MOST_SOLVES else Claim("unknown")


def undecided_in_steps(setting: Setting, options: Options, reason: str) -> RateResult:
    """The result that points to `--steps`."""
    return replace(
        ruled_out(setting, options.engine),
        status="undecided",
        kind="polynomial",
        bracket=(-math.inf, math.inf),
        converged=False,
        reason=f"{reason}; {_HORIZON}",
    )


def _in_terms(setting: Setting, options: Options, solve: Session) -> RateResult:
    from ctlyap.analysis.rates.in_steps.recurrences import polynomial_proof

    if setting.rounded:  # The proof is to be about the exact sequence.
        setting = options.changed(measure=setting.measure).prepare(exact=True)
    if proof := polynomial_proof(setting, options, solve):
        assert proof.stepwise is not None
        power = float(proof.stepwise.power)  # No floor outgrows the degree of V.
        return replace(proved_in_steps(proof, options), bracket=(power, power), converged=True)
    reason = "no V that is polynomial in the sequence's terms was found to give a power of k"
    return undecided_in_steps(setting, options, reason)


def _searched(search: StepSearch) -> RateResult:
    setting, options = search.setting, search.options
    is_curved = any(component.mu for component in setting.components.values())
    best = search.geometric() if is_curved else None
    if best and (proof := search.proof(best)):
        return proved_in_steps(proof, options, best)

    last = search.last_iterate()
    proof = last and search.proof(last)
    if not proof or proof.rate is None or proof.rate < 1:
        best = search.best_iterate()
        if best and (other := search.proof(best)):
            return proved_in_steps(other, options, best)
    if proof:
        return proved_in_steps(proof, options, last)

    if last or best:
        return undecided_in_steps(
            setting, options, "a V exists for large k, but no exact one was found"
        )
    if not search.rules_out_every_power():
        reason = "no V was found that gives a power of k, but one could not be ruled out"
        return undecided_in_steps(setting, options, reason)
    reason = "no V of this form, a polynomial in k, gives a power of k"
    none = ruled_out(setting, options.engine, reason)
    return replace(none, kind="polynomial", bracket=(-math.inf, 0.0)).noting(_HORIZON)


def proved_in_steps(proof: Certificate, options: Options, best: Best | None = None) -> RateResult:
    """The result of a verified certificate. `best` says where the rates of its family end."""
    setting, rate, kind = proof.setting, proof.safe_rate, proof.claim[0]
    assert rate is not None and proof.stepwise is not None
    beyond = best and best.beyond
    if kind == "geometric":
        bracket = (float(beyond.factor) if beyond else 0.0, rate)
    else:
        bracket = (rate, float(beyond.power) if beyond else math.inf)
    rest = proof.stepwise.from_rest
    return RateResult(
        status="proved",
        kind=kind,
        measure=setting.measure,
        at=setting.at,
        engine=options.engine.name,
        bracket=bracket,
        rate=rate,
        converged=bracket[1] - bracket[0] <= options.tol * rate,
        reason="" if rest or kind == "geometric" else _why_no_constant(setting),
        proof=proof,
    )


def _why_no_constant(setting: Setting) -> str:
    assert setting.rest is not None
    if setting.rest.fault:
        return f"there is no constant from rest: {setting.rest.fault}"
    return f"no constant from rest was found in terms of {setting.rest.initial}"
