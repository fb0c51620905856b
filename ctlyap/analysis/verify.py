"""Proves or refutes a Lyapunov function that the user gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

import sympy as sp
from flint import fmpq

from ctlyap.analysis import multipliers
from ctlyap.analysis.asking import Asked, split
from ctlyap.analysis.claims import Claim, Table
from ctlyap.analysis.counterexample import Counterexample, counterexample
from ctlyap.analysis.guesses import in_formulas
from ctlyap.analysis.verdict import VerifyResult as VerifyResult
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.errors import ModelError
from ctlyap.model.field import TooHard, simplified
from ctlyap.model.formulas import FormulaScope, T, formula, integral, plain
from ctlyap.model.numbers import ONE, ZERO, Number, short
from ctlyap.model.scalars import NeedsFormulas, Scope, constant
from ctlyap.model.setting import ModelLike, Question, Setting, definitions_of, prepare
from ctlyap.proof import verifier
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.signs import Range
from ctlyap.proof.text import decimal_text, factor_text

_LATER_STARTS = (1, 2, 4, 10, 100)


def verify(
    model: ModelLike,
    lyapunov: str,
    *,
    rate: Number | str | None = None,
    start: Number | str = 0,
    until: Number | str | None = None,
    **asked: Unpack[Asked],
) -> VerifyResult:
    """Prove that V ≥ 0 and V' ≤ −rate·V (for a method, V⁺ ≤ rate²·V), or find a counterexample.

    `lyapunov` is V, with x* = 0 and f* = 0. Without `rate`, V must not rise. A flow's claim is for
    the times between `start` and `until`. A parameter without a value, and mu="mu", stand for every
    positive number. A model with noise is verified on its drift. The rest is as for `best_rate`.
    """
    return verify_given(model, lyapunov, *split(asked), rate, start, until)


def verify_given(
    model: ModelLike,
    lyapunov: str,
    question: Question,
    engine: Engine,
    rate: Number | str | None = None,
    start: Number | str = 0,
    until: Number | str | None = None,
) -> VerifyResult:
    """`verify`, with the question and the engine apart."""
    if not isinstance(lyapunov, str) or not lyapunov.strip():
        raise ModelError("the Lyapunov function must be a text such as 'f(x) + |x|^2/2'")
    task = _Task(find_model(model), lyapunov, question, engine, rate, start, until)
    result = task.run()
    found = result.certificate
    if found and not found.values[FLOOR] and found.setting.measure == "value":
        other = Question(measure=question.get("measure") or "distance")
        if other["measure"] == "distance":
            second = replace(task, question=question | other).run()
            return second if second.certificate and second.certificate.values[FLOOR] else result
    return result


@dataclass(frozen=True)
class _Task:
    model: Model
    lyapunov: str
    question: Question
    engine: Engine
    rate: Number | str | None
    start: Number | str
    until: Number | str | None

    def run(self) -> VerifyResult:
        """In rationals if no coefficient varies; failing that, in formulas with nothing rounded."""
        try:
            setting = prepare(self.model, lyapunov=self.lyapunov, **self.question)
            rate = None if setting.symbolic else self._rate(setting)
        except (ModelError, NeedsFormulas):
            rate = None  # There may be symbols. A real fault comes up again below.
        if isinstance(rate, fmpq):
            times = self._times(setting)
            if result := _in_rationals(Claim(setting, rate), times, self.rate is None, self.engine):
                return result
        setting = prepare(self.model, lyapunov=self.lyapunov, exact=True, **self.question)
        rate, times = self._rate(setting), self._times(setting)
        text = _claim_text(setting, rate, times)
        try:
            return _exactly(setting, rate, times, self.rate is None, self.engine)
        except TooHard as error:
            return VerifyResult("undecided", text, str(error))

    def _scope(self, setting: Setting) -> Scope:
        known = definitions_of(self.model, self.question), setting.constants
        return FormulaScope(*known, exact=True) if setting.exact else Scope(*known)

    def _number(self, setting: Setting, value: Number | str, name: str) -> Any:
        if isinstance(value, str):
            return self._scope(setting).of_text(value)
        return constant(value, name)

    def _rate(self, setting: Setting) -> Any:
        discrete = setting.system.discrete
        rate = fmpq(discrete) if self.rate is None else self._number(setting, self.rate, "the rate")
        if not isinstance(rate, fmpq | sp.Basic) or formula(rate).is_negative:
            raise ModelError(f"the rate must not be negative or cycle, but is {self.rate}")
        given = setting.given
        assert given is not None
        parts = [rate, *given.P.flat, *given.weights, *setting.system.dynamics.flat]
        if discrete and any(formula(part).has(T) for part in parts):
            raise ModelError("a method has no time t")
        return rate

    def _times(self, setting: Setting) -> tuple[fmpq, fmpq | None]:
        start = self._number(setting, self.start, "the first time")
        end = None if self.until is None else self._number(setting, self.until, "the last time")
        if not (isinstance(start, fmpq) and isinstance(end, fmpq | None)):
            raise ModelError("--from and --until must be rational numbers")
        if start < 0 or (end is not None and end <= start):
            raise ModelError("the times must satisfy 0 <= --from < --until")
        if setting.system.discrete and (start or end):
            raise ModelError("only a flow has times, so a method takes no --from or --until")
        return start, end


def _claim_text(setting: Setting, rate: Any, times: tuple[fmpq, fmpq | None]) -> str:
    factor = decimal_text(rate) if isinstance(rate, fmpq) and rate.q < 10**9 else factor_text(rate)
    if setting.system.discrete:
        return "V >= 0 and V[k+1] <= " + ("V[k]" if rate == ONE else f"({factor})^2*V[k]")
    when = f" for t > {times[0]}" * bool(times[0]) + f" until t = {times[1]}" * bool(times[1])
    return "V >= 0 and V' <= " + (f"-{factor}*V" if rate else "0") + when


def _timed(setting: Setting, rate: Any, times: tuple[fmpq, fmpq | None]) -> Claim:
    """The claim in formulas. A flow's rate R becomes the scale exp(∫R)."""
    if setting.system.discrete:
        return Claim(setting, rate, Timing(ONE, *times))
    total = integral(rate)
    if total.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
        total = integral(rate, 1)
    return Claim(setting, ZERO, Timing(plain(sp.exp(sp.expand_mul(total))), *times))


def _checked(certificate: Certificate) -> Certificate | None:
    return certificate if verifier.verify(certificate).status == "proved" else None


def _proved(text: str, asked: Certificate, best: Certificate | None, free: bool) -> VerifyResult:
    return VerifyResult(
        "proved", text, certificate=best if best and free else asked, best=best or asked
    )


def _in_rationals(
    claim: Claim, times: tuple[fmpq, fmpq | None], free: bool, engine: Engine
) -> VerifyResult | None:
    setting, solve = claim.setting, Session(engine)
    decrease = multipliers.multipliers(claim.tables[1], ZERO, solve)
    positivity = None if decrease is None else multipliers.positivity(claim, solve)
    if decrease is None or positivity is None:
        return None

    def proof(own: Claim, found: multipliers.Found) -> Certificate | None:
        if setting.system.noise is not None or any(times):
            own = _timed(setting, own.decay, times)
        return _checked(own.certificate(positivity | found))

    asked, faster = proof(claim, decrease), multipliers.fastest(claim, solve)
    text = _claim_text(setting, claim.decay, times)
    return _proved(text, asked, proof(*faster) if faster else None, free) if asked else None


def _positivity(claim: Claim, engine: Engine) -> multipliers.Found | None:
    """The floor is the measured value's weight if that will do, else a large one, else 0."""
    setting = claim.setting
    assert setting.given is not None
    weights = [setting.given.weights[j] for j, _ in setting.sites[:1]]
    for floor in (*filter(None, weights), None, ZERO):
        found = in_formulas(claim, claim.tables[0], floor, engine)
        if found and (floor is None or not floor or _positive(claim, floor)):
            return found[1] | {FLOOR: found[0] if floor is None else floor}
    return None


def _positive(claim: Claim, value: Any) -> bool:
    assert claim.timing is not None
    return Range(*claim.timing[1:]).sign(value, strict=True) == 1


def _exactly(
    setting: Setting, rate: Any, times: tuple[fmpq, fmpq | None], free: bool, engine: Engine
) -> VerifyResult:
    claim, text = _timed(setting, rate, times), _claim_text(setting, rate, times)
    positivity, decrease = (
        _positivity(claim, engine),
        in_formulas(claim, claim.tables[1], ZERO, engine),
    )
    if positivity is None or decrease is None:
        open_ = [
            t for t, found in zip(claim.tables, (positivity, decrease), strict=True) if not found
        ]
        return _refutation(claim, open_, rate, text, engine)
    asked = claim.certificate(positivity | decrease[1])
    if fault := verifier.verify(asked).reason:
        return VerifyResult("undecided", text, fault)
    best = None
    varies = any(formula(v).has(T) for u, v in asked.values.items() if u.in_function)
    if not varies and (faster := in_formulas(claim, claim.tables[1], None, engine)):
        if setting.system.discrete:
            rate = plain(sp.sqrt(sp.factor(formula(rate) ** 2 - formula(faster[0]))))
        else:
            rate = simplified(formula(rate) + formula(faster[0]))
        best = _checked(_timed(setting, rate, times).certificate(positivity | faster[1]))
    return _proved(text, asked, best, free)


def _refutation(
    claim: Claim, tables: list[Table], rate: Any, text: str, engine: Engine
) -> VerifyResult:
    solve = Session(engine)
    examples = (counterexample(claim, table, solve) for table in tables)
    found = max(filter(None, examples), key=lambda example: example.realised, default=None)
    if found is None:
        name = tables[0].condition.name
        reason = f"no multipliers were found for the {name} condition, and no counterexample"
        return VerifyResult("undecided", text, reason)
    if claim.setting.system.discrete:
        change = "V[k+1] - " + ("V[k]" if rate == ONE else "rate^2*V[k]")
    else:
        change = "V' + rate*V" if rate else "V'"
    reason = f"{change} = {short(found.violation)} > 0"
    if found.condition == "positivity":
        reason = f"V = {short(-found.violation)} < 0"
    if not found.realised:
        reason = (
            f"the inequalities that are used cannot prove it ({reason} below), but they are only "
            "necessary, so no member of the class may give these data"
        )
        return VerifyResult("undecided", text, reason, counterexample=found)
    hint = _hint(claim, found, engine)
    return VerifyResult(
        "refuted", text, f"{reason} at the points below", hint, counterexample=found
    )


def _hint(claim: Claim, found: Counterexample, engine: Engine) -> str:
    """A weaker claim that may be what was meant."""
    timing = claim.timing
    assert timing is not None
    for start in _LATER_STARTS if found.time is not None and timing.end is None else ():
        later = replace(claim, timing=timing._replace(start=fmpq(start)))
        if start >= (found.time or 0) and all(
            in_formulas(later, t, ZERO, engine) for t in later.tables
        ):
            return f"try --from {start}"
    if found.symbols:
        return f"{', '.join(found.symbols)} may be any positive number here: --set gives a value"
    return ""
