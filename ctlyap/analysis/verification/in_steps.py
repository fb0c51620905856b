"""Proves or refutes a given V for every step, when V or the method depends on k."""

from contextlib import suppress
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import STEP, Scalar, depends_on_step, holds, symbols_in
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.known import with_constant, with_power
from ctlyap.analysis.verification.counterexample import Counterexample, counterexample
from ctlyap.analysis.verification.floors import positivity, with_best_floor
from ctlyap.analysis.verification.guesses import critical_samples, in_formulas
from ctlyap.analysis.verification.step_claims import StepClaim
from ctlyap.analysis.verification.verdict import VerifyResult, claim_text, unproved
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.relations import is_start
from ctlyap.model.setting import Setting
from ctlyap.proof import verifier
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.in_steps import formulas_of

_MOST_SKIPPED = 3
"""The first steps that may be left out because a coefficient has no value there."""
_LATER_STARTS = (1, 2, 3, 5, 10, 100)


def verify_in_steps(
    options: Options,
    setting: Setting,
    rate: Scalar,
    start: fmpq,
    latest: int | None,
    bounding: bool,
) -> VerifyResult:
    """The verdict from step `start` on, or from the first at which the claim has a meaning.

    The setting is exact. A proof is about rounded irrationals, unless there is a recurrence.
    """
    if setting.steps is not None:
        raise ModelError("V is verified for every k, so `verify` takes no --steps")
    if not isinstance(rate, fmpq) or not rate:
        raise ModelError(
            "with a V or a method that depends on k, the rate must be a number above 0"
        )
    exact = claim = _where_defined(StepClaim(setting, rate, start=int(start)))
    formulas = formulas_of(exact.blank)
    if symbols_in(*formulas) - {STEP}:
        name = min(symbol.name for symbol in symbols_in(*formulas) - {STEP})
        raise ModelError(f"with coefficients in k, {name} needs a value")
    if not holds("term", *formulas):
        claim = replace(exact, setting=options.prepare(options.lyapunov, latest))

    proof = _proof(claim, options.engine, bounding)
    if isinstance(proof, Certificate):
        return _proved(claim, proof)
    found = _counterexample(exact, options.engine)
    if found is None:
        # Signs are shown between the whole steps too, and the first of those may be at rest.
        later = replace(claim, start=claim.start + 1)
        if isinstance(second := _proof(later, options.engine, bounding), Certificate):
            return _proved(later, second)
        return VerifyResult("undecided", _text(claim), proof, setting=setting)
    result = unproved(_text(claim), setting, rate, found.condition, found)
    return replace(result, hint=_hint(claim, found, options.engine))


def _text(claim: StepClaim) -> str:
    return claim_text(claim.setting, claim.decay, (fmpq(claim.start), None))


def _proved(claim: StepClaim, proof: Certificate) -> VerifyResult:
    return VerifyResult("proved", _text(claim), certificate=proof, best=proof)


def _where_defined(claim: StepClaim) -> StepClaim:
    """The claim from the first step at which the method has begun and each coefficient exists."""
    rest, sequences = claim.setting.rest, claim.setting.sequences
    assert rest is not None and sequences is not None
    too_early = rest.step - (claim.first - claim.history)
    claim = replace(claim, start=claim.start + max(0, too_early))
    formulas, faults = list(filter(depends_on_step, formulas_of(claim.blank))), []
    for skipped in range(_MOST_SKIPPED + 1):
        try:
            for value in formulas:
                if symbols_in(value) == {STEP} and not holds("radicand", value):
                    sequences.at(value, claim.first + skipped)
        except ModelError as fault:
            faults.append(fault)
        else:
            return replace(claim, start=claim.start + skipped) if skipped else claim
    raise faults[-1]


def _proof(claim: StepClaim, engine: Engine, bounding: bool) -> Certificate | str:
    """A verified certificate, or else what is missing."""
    try:
        for value in formulas_of(claim.blank):
            if not claim.steps.is_defined(value):
                return f"a coefficient cannot be shown to be finite at each step: {value!s:.60}"
        decrease = in_formulas(claim.search, claim.search.decrease, ZERO, engine)
        if decrease is None:
            return "no multipliers were found for the decrease condition, and no counterexample"
        bounded, floors = with_best_floor(claim, engine) if bounding else (claim, [])
        lower = positivity(bounded.search, floors, engine)
        if lower is None:
            return "no multipliers were found for the positivity condition, and no counterexample"
        found = {unknown: bounded.search.restored(value) for unknown, value in lower.items()}
        found |= bounded.carried(claim, decrease.multipliers)
    except TooHard as error:
        return f"{error}, and no counterexample was found"
    certificate = with_power(bounded.certificate(found))
    if from_rest := with_constant(certificate, Session(engine)):
        return from_rest
    verdict = verifier.verify(certificate)
    return certificate if verdict.status == "proved" else verdict.reason


def _counterexample(claim: StepClaim, engine: Engine) -> Counterexample | None:
    """One at a whole step. At its first step a method is at rest, and not in any state."""
    rest, first = claim.setting.rest, claim.first
    assert rest is not None
    is_confined = len(rest.state) > len(rest.starts) and first - claim.history == rest.step
    claim = replace(claim, start=claim.start + 1) if is_confined else claim
    found = None
    for table in reversed(claim.tables):
        own = counterexample(claim, table, claim.samples, Session(engine))
        if own is None or not own.realised:
            with suppress(TooHard):
                critical = critical_samples(claim, table, engine)
                own = counterexample(claim, table, critical, Session(engine)) or own
        if own is not None and own.realised:
            return own
        found = found or own
    return found


def _hint(claim: StepClaim, found: Counterexample, engine: Engine) -> str:
    """A weaker claim that may be what was meant."""
    assert found.time is not None
    starts = [label.name for label in claim.setting.system.states if is_start(label.name)]
    if found.condition == "positivity" and starts:
        return f"V may need a multiple of |{starts[0]}|^2, which does not change its decrease"
    for start in (n for n in _LATER_STARTS if n > found.time):
        if isinstance(_proof(replace(claim, start=start), engine, bounding=False), Certificate):
            return f"try --from {start}"
    return ""
