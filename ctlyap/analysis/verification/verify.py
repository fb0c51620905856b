"""Proves or refutes a Lyapunov function that the user gives."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Unpack

from flint import fmpq

from ctlyap.algebra.calculus import integral
from ctlyap.algebra.functions import exp, power
from ctlyap.algebra.numbers import ONE, ZERO, Number
from ctlyap.algebra.ring import Scalar, holds, varies
from ctlyap.algebra.signs import is_positive
from ctlyap.analysis.limits import Offer, answered
from ctlyap.analysis.options import Asked, split
from ctlyap.analysis.verification import multipliers
from ctlyap.analysis.verification.claims import Claim, Table
from ctlyap.analysis.verification.counterexample import Counterexample, counterexample
from ctlyap.analysis.verification.guesses import critical_samples, in_formulas
from ctlyap.analysis.verification.power_sums import in_powers
from ctlyap.analysis.verification.verdict import Times, claim_text, unproved
from ctlyap.analysis.verification.verdict import VerifyResult as VerifyResult
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.scalars import CONSTANTS, Scope, constant, mentioned
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.setting import ModelLike, Question, Setting, definitions_of, prepare
from ctlyap.proof import verifier
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.estimate import Lyapunov
from ctlyap.proof.noise import NeedsSmoothness

_ROUNDED = 10**30
"""A rate with a larger denominator stands for an irrational."""
_LATER_STARTS = (1, 2, 4, 10, 100)


def verify(
    model: ModelLike,
    lyapunov: str | Lyapunov,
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
    text = str(lyapunov) if isinstance(lyapunov, Lyapunov) else lyapunov
    task = _Task(find_model(model), text, *split(asked), rate, start, until)
    nothing = partial(VerifyResult, "undecided", "V >= 0, and V decreases")
    return answered(partial(_verify, task), nothing, task.engine, asked.get("time_limit"))


def _verify(task: _Task, offer: Offer[VerifyResult]) -> VerifyResult:
    try:
        return replace(task, offer=offer).answer().finished()
    except (NeedsSmoothness, TooHard) as error:
        # The claim itself stands where the noise's term, or a limit of sympy's, is out of reach.
        return replace(replace(task, bounding=False).run(), hint=f"there is no bound: {error}")


def verify_given(
    model: ModelLike,
    lyapunov: str,
    question: Question,
    engine: Engine,
    rate: Number | str | None = None,
    start: Number | str = 0,
    until: Number | str | None = None,
) -> VerifyResult:
    """`verify`, with the question and the engine apart. The bound may yet need a finite L."""
    return _Task(find_model(model), lyapunov, question, engine, rate, start, until).answer()


@dataclass(frozen=True)
class _Task:
    model: Model
    lyapunov: str
    question: Question
    engine: Engine
    rate: Number | str | None
    start: Number | str
    until: Number | str | None
    bounding: bool = True
    """Whether to seek V ≥ floor·measure with a positive floor."""
    offer: Offer[VerifyResult] = None
    latest: int | None = None
    """The last step, counted from V's k, at which the state may be taken as arbitrary."""
    used: frozenset[str] = frozenset()
    """Names that count as used, because an earlier form of the question used them."""

    def answer(self) -> VerifyResult:
        """The verdict; with the distance as measure if V bounds only that, or with a hint."""
        if not isinstance(self.lyapunov, str) or not self.lyapunov.strip():
            raise ModelError("the Lyapunov function must be a text such as 'f(x) + |x|^2/2'")
        result = self.run()
        given = result.setting and result.setting.given
        if given and given.start > 0:  # It failed before step 0, where the method has not begun.
            return replace(self, latest=0).answer()
        if given and (settled := self._after_transient(given.start)):
            later = settled.answer()
            if later.status == "proved":
                return later
        self._offer(result)
        found, chosen = result.certificate, self.question.get("measure")
        if found and not found.values[FLOOR] and found.setting.measure == "value" and not chosen:
            second = replace(self, question=self.question | Question(measure="distance")).run()
            return second if second.certificate and second.certificate.values[FLOOR] else result
        if not found and self.rate is not None and not result.hint:
            slower = replace(
                self, rate=None, bounding=False, offer=None, used=mentioned(self.rate)
            ).run()
            if slower.exact_rate:
                return replace(result, hint=f"V gives the rate {slower.exact_rate}")
        return result

    def _after_transient(self, start: int) -> _Task | None:
        """The claim from a later step on, if the first steps confine the state to a subspace."""
        try:
            transient = prepare(self.model, used=CONSTANTS, **self.question).system.transient
        except ModelError:  # With symbols there is no one subspace.
            return None
        return replace(self, latest=start - transient) if transient and not self.latest else None

    def _offer(self, result: VerifyResult) -> None:
        if self.offer:
            self.offer(result)

    def _prepare(self, exact: bool) -> Setting:
        used = self.used | mentioned(self.rate, self.start, self.until)
        return prepare(
            self.model,
            lyapunov=self.lyapunov,
            latest=self.latest,
            exact=exact,
            used=used,
            **self.question,
        )

    def run(self) -> VerifyResult:
        """In rationals if no coefficient varies; failing that, in formulas with nothing rounded."""
        try:
            setting = self._prepare(exact=False)
            rate = None if setting.symbolic else self._rate(setting)
        except ModelError:
            rate = None  # There may be symbols. A real fault comes up again below.
        first = None
        if isinstance(rate, fmpq):
            first = self._in_rationals(Claim(setting, rate), self._times(setting))
        if first and first.certificate and not _is_rounded(first.certificate.decay):
            return first
        setting = self._prepare(exact=True)
        rate, times = self._rate(setting), self._times(setting)
        try:
            result = self._exactly(setting, rate, times)
        except TooHard as error:
            result = VerifyResult("undecided", claim_text(setting, rate, times), str(error))
        return first if first and result.status == "undecided" else result

    def _in_rationals(self, claim: Claim, times: Times) -> VerifyResult | None:
        setting, solve = claim.setting, Session(self.engine)
        decrease = multipliers.decrease(claim, solve)
        lower = None if decrease is None else multipliers.positivity(claim, solve, self.bounding)
        if decrease is None or lower is None:
            return None

        def proof(own: Claim, found: multipliers.Found) -> Certificate | None:
            if setting.system.noise is not None or any(times):
                own = _timed(setting, own.decay, times)
            return _checked(own.certificate(lower | found))

        asked, text = proof(claim, decrease), claim_text(setting, claim.decay, times)
        if asked:
            self._offer(VerifyResult("proved", text, certificate=asked, best=asked))
        faster = multipliers.fastest(claim, solve)
        best = proof(*faster) if faster else None
        # A rounded irrational is better replaced by the short decimal beyond it.
        shown = best if best and (self.rate is None or _is_rounded(claim.decay)) else asked
        return VerifyResult("proved", text, "", "", shown, best or asked) if asked else None

    def _exactly(self, setting: Setting, rate: Scalar, times: Times) -> VerifyResult:
        claim, text = _timed(setting, rate, times), claim_text(setting, rate, times)
        positivity, decreasing = claim.tables

        @cache
        def against(table: Table) -> Counterexample | None:
            found = counterexample(claim, table, claim.samples, Session(self.engine))
            if found and found.realised:
                return found
            critical = critical_samples(claim, table, self.engine)
            return counterexample(claim, table, critical, Session(self.engine)) or found

        # Where nothing varies, a counterexample is much quicker to find than a proof is to miss.
        doomed = len(claim.samples) == 1 and (found := against(decreasing)) and found.realised
        guessed = None if doomed else in_formulas(claim, decreasing, ZERO, self.engine)
        decrease = guessed.multipliers if guessed else None
        lower = None if decrease is None else self._positivity(claim)
        if lower is None and not doomed and (both := in_powers(claim, Session(self.engine))):
            decrease = {u: value for u, value in both.items() if u.group == "decrease"}
            lower = self._positivity(claim) or both
        if decrease is None or lower is None:
            failed = decreasing if decrease is None else positivity
            found = against(failed)
            if not (found and found.realised):
                found = against(positivity) or found
            result = unproved(text, setting, rate, failed.condition.name, found)
            return replace(result, hint=_hint(claim, found, self.engine)) if found else result
        asked, best = claim.certificate(lower | decrease), None
        if fault := verifier.verify(asked).reason:
            return VerifyResult("undecided", text, fault)
        self._offer(VerifyResult("proved", text, certificate=asked, best=asked))
        is_steady = not varies(*(v for u, v in asked.values.items() if u.in_function))
        if is_steady and (faster := in_formulas(claim, decreasing, None, self.engine)):
            if setting.system.discrete:
                n = 2 * (1 + len(setting.system.later))
                rate = power(rate**n - faster.gain, fmpq(1, n))
            else:
                rate += faster.gain
            best = _checked(_timed(setting, rate, times).certificate(lower | faster.multipliers))
        shown = best if best and self.rate is None else asked
        return VerifyResult("proved", text, certificate=shown, best=best or asked)

    def _positivity(self, claim: Claim) -> multipliers.Found | None:
        """The floor is the measured value's weight if that will do, else a large one, else 0."""
        setting = claim.setting
        assert setting.given is not None
        weights = (setting.given.weights[j] for j, _ in setting.sites[:1])
        floors = [*(weight for weight in weights if claim.times.is_positive(weight)), None]
        for floor in (*floors * self.bounding, ZERO):
            if found := in_formulas(claim, claim.tables[0], floor, self.engine):
                return found.multipliers | {FLOOR: found.gain}
        return None

    def _scope(self, setting: Setting) -> Scope:
        definitions = definitions_of(self.model, self.question)
        return Scope(definitions, setting.constants, exact=setting.exact)

    def _number(self, setting: Setting, value: Number | str, name: str) -> Scalar:
        if isinstance(value, str):
            return self._scope(setting).of_text(value)
        return constant(value, name)

    def _rate(self, setting: Setting) -> Scalar:
        discrete = setting.system.discrete
        rate = fmpq(discrete) if self.rate is None else self._number(setting, self.rate, "the rate")
        if holds("cycle", rate) or is_positive(-rate):
            raise ModelError(f"the rate must not be negative or cycle, but is {self.rate}")
        given = setting.given
        assert given is not None
        parts = [rate, *given.P.flat, *given.weights, *setting.system.dynamics.flat]
        if discrete and varies(*parts):
            raise ModelError("a method has no time t")
        return rate

    def _times(self, setting: Setting) -> Times:
        start = self._number(setting, self.start, "the first time")
        end = None if self.until is None else self._number(setting, self.until, "the last time")
        if not (isinstance(start, fmpq) and isinstance(end, fmpq | None)):
            raise ModelError("--from and --until must be rational numbers")
        if start < 0 or (end is not None and end <= start):
            raise ModelError("the times must satisfy 0 <= --from < --until")
        if setting.system.discrete and (start or end):
            raise ModelError("only a flow has times, so a method takes no --from or --until")
        return start, end


def _timed(setting: Setting, rate: Scalar, times: Times) -> Claim:
    """The claim in formulas. A flow's rate R becomes the scale exp(∫R)."""
    if setting.system.discrete:
        return Claim(setting, rate, Timing(ONE, *times))
    try:
        total = integral(rate)
    except ModelError:  # It diverges at 0.
        total = integral(rate, ONE)
    return Claim(setting, ZERO, Timing(exp(total), *times))


def _is_rounded(rate: Scalar) -> bool:
    return isinstance(rate, fmpq) and rate.q > _ROUNDED


def _checked(certificate: Certificate) -> Certificate | None:
    return certificate if verifier.verify(certificate).status == "proved" else None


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
