"""Proves or refutes a given V for every step, when V or the method depends on k."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import STEP, Scalar, depends_on_step, holds, symbols_in
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.known import with_constant, with_power
from ctlyap.analysis.verification.counterexample import Counterexample, counterexample
from ctlyap.analysis.verification.floors import (
    is_nearly_best,
    positivity,
    power_of,
    with_best_floor,
)
from ctlyap.analysis.verification.guesses import critical_samples, in_formulas
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.polynomials import in_polynomials
from ctlyap.analysis.verification.step_claims import StepClaim
from ctlyap.analysis.verification.verdict import VerifyResult, claim_text, unproved
from ctlyap.builders.conditions import FLOOR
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
_FEW_TERMS = 6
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

    engine = options.engine
    missing = _undefined(claim)
    proof = None if missing else _first_proof(claim, engine, bounding)
    found = None if proof else _counterexample(exact, engine)
    if found is not None:
        result = unproved(_text(claim), setting, rate, found.condition, found)
        return replace(result, hint=_hint(claim, found, engine))
    # Signs are shown between whole steps too, and at any state, though the first is at rest. So a
    # true V may be proved only from the next step on.
    for each in (claim, replace(claim, start=claim.start + 1)):
        if not _undefined(each):
            if each is not claim:
                proof = _first_proof(each, engine, bounding)
            if proof:
                hint = _later_constant(each, proof, engine)
                return VerifyResult("proved", _text(each), hint=hint, certificate=proof, best=proof)
    reason = f"{missing or 'no multipliers were found for all k'}, and no counterexample was found"
    return VerifyResult("undecided", _text(claim), reason, setting=setting)


def _text(claim: StepClaim) -> str:
    return claim_text(claim.setting, claim.decay, (fmpq(claim.start), None))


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


def _undefined(claim: StepClaim) -> str:
    """Why the claim's formulas are beyond the verifier; empty if they are not."""
    try:
        steps = claim.steps
    except TooHard as error:
        return str(error)
    found = (value for value in formulas_of(claim.blank) if not steps.is_defined(value))
    return next((f"{value!s:.60} cannot be shown to be finite for all k" for value in found), "")


def _first_proof(claim: StepClaim, engine: Engine, bounding: bool) -> Certificate | None:
    """Guesses find a textbook's short multipliers, but for a V of many terms they take long."""
    terms = [u for u, value in claim.blank.values.items() if u.in_function and value]
    if len(terms) <= _FEW_TERMS:
        return _guessed(claim, engine, bounding) or _searched(claim, engine, bounding)
    searched = _searched(claim, engine, bounding)
    if searched and (searched.converges or not bounding):
        return searched
    return _guessed(claim, engine, bounding) or searched


def _guessed(claim: StepClaim, engine: Engine, bounding: bool) -> Certificate | None:
    """A proof whose multipliers are guessed formulas, unless polynomials give a better bound."""
    with suppress(TooHard):
        decrease = in_formulas(claim.search, claim.search.decrease, ZERO, engine)
        if decrease is None:
            return None
        bounded, floors = with_best_floor(claim, engine) if bounding else (claim, [])
        lower = positivity(bounded.search, floors, engine)
        if lower is None:
            return None
        found = {unknown: bounded.search.restored(value) for unknown, value in lower.items()}
        proof = _verified(bounded, found | bounded.carried(claim, decrease.multipliers), engine)
        if proof is None or is_nearly_best(bounded.search, lower[FLOOR], floors):
            return proof
        searched = in_polynomials(bounded, power_of(floors), Session(engine))
        other = searched and _verified(bounded, searched, engine)
        return max(proof, other, key=_strength) if other else proof
    return None


def _strength(proof: Certificate) -> tuple[fmpq, fmpq]:
    assert proof.stepwise is not None
    return proof.stepwise.power, proof.stepwise.least


def _searched(claim: StepClaim, engine: Engine, bounding: bool) -> Certificate | None:
    """A proof whose multipliers are polynomials in k."""
    with suppress(TooHard):
        bounded, floors = with_best_floor(claim, engine) if bounding else (claim, [])
        for power in range(power_of(floors), -1, -1):
            own = bounded if power else claim
            if found := in_polynomials(own, power, Session(engine)):
                return _verified(own, found, engine)
    return None


def _verified(claim: StepClaim, found: Found, engine: Engine) -> Certificate | None:
    """The certificate, with the power and the constant from rest that it gives."""
    certificate = with_power(claim.certificate(found))
    if from_rest := with_constant(certificate, Session(engine)):
        return from_rest
    return certificate if verifier.verify(certificate).status == "proved" else None


def _later_constant(claim: StepClaim, proof: Certificate, engine: Engine) -> str:
    """The first V may hold what the start does not bound, such as a nonsmooth g(x[0])."""
    stepwise = proof.stepwise
    assert stepwise is not None
    later = replace(proof, stepwise=stepwise._replace(first=stepwise.first + 1))
    if stepwise.from_rest or not with_constant(later, Session(engine)):
        return ""
    return f"with --from {claim.start + 1}, V also gives a constant from rest"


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
    if found.condition == "decrease" and _is_tied(claim.setting):
        return "from rest the method keeps its variables tied, so write V in fewer of them"
    for start in (n for n in _LATER_STARTS if n > found.time):
        later = replace(claim, start=start)
        if not _undefined(later) and _guessed(later, engine, bounding=False):
            return f"try --from {start}"
    return ""


def _is_tied(setting: Setting) -> bool:
    """Whether the states that the method reaches from rest stay in a subspace, as floats see it."""
    rest, sequences, system = setting.rest, setting.sequences, setting.system
    assert rest is not None and sequences is not None
    size, reached = len(system.states), rest.state.astype(float)
    try:
        for step in range(rest.step, rest.step + size + 1):
            A = matrices.each(partial(sequences.at, step=step), system.dynamics).astype(float)
            reached = np.c_[A[:, :size] @ reached, A[:, size:]]
    except ModelError:
        return False
    reached /= np.abs(reached).max(axis=0).clip(1e-300)
    is_onto = len(matrices.echelon(system.dynamics)[1]) == size
    return is_onto and bool(np.linalg.matrix_rank(reached, tol=1e-12) < size)
