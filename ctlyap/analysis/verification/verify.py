"""Proves or refutes a Lyapunov function that the user gives."""

from dataclasses import replace
from functools import cache, partial
from typing import Unpack

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import integral
from ctlyap.algebra.functions import exp, power
from ctlyap.algebra.numbers import ONE, ZERO, Number
from ctlyap.algebra.ring import Scalar, holds, symbols_in, varies
from ctlyap.algebra.signs import is_positive
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Keywords, Options, read_options
from ctlyap.analysis.verification import multipliers
from ctlyap.analysis.verification.claims import GivenClaim, MultiplierLmi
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
from ctlyap.model.ranges import has_ranges
from ctlyap.model.reading import definitions_of
from ctlyap.model.setting import ModelLike, Setting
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
    **keywords: Unpack[Keywords],
) -> VerifyResult:
    """Prove that V ≥ 0 and V' ≤ −rate·V (for a method, V⁺ ≤ rate²·V), or find a counterexample.

    `lyapunov` is V, with x* = 0 and f* = 0. Without `rate`, V must not rise. A flow's claim is for
    the times between `start` and `until`. A parameter without a value, and mu="mu", stand for every
    positive number; with L="L" or `ranges`, the claim is for all values in a range. A model with
    noise is verified on its drift. A method's V may hold k and the model's sequences, and is then
    claimed from step `start` on. The rest is as for `best_rate`.
    """
    text = str(lyapunov) if isinstance(lyapunov, Lyapunov) else lyapunov
    options = read_options(model, keywords)
    options = replace(options, lyapunov=text, rate=rate, start=start, until=until)
    return options.answered(_verify, partial(VerifyResult, "undecided", "V >= 0, and V decreases"))


def _verify(options: Options, offer: Offer[VerifyResult]) -> VerifyResult:
    try:
        return _with_constant(verify_given(options, offer), offer).finished()
    except (NeedsSmoothness, TooHard) as error:
        # The claim itself stands where the noise's term, or a limit of sympy's, is out of reach.
        return replace(_decide(options, bounding=False), hint=f"there is no bound: {error}")


def _with_constant(result: VerifyResult, offer: Offer[VerifyResult]) -> VerifyResult:
    """The result with the constant from rest that the given V alone yields."""
    from ctlyap.analysis.rates.constant.search import with_constant

    if result.certificate is None:
        return result
    if offer:
        offer(result)
    certificate, reason = with_constant(result.certificate)
    return replace(result, certificate=certificate, why_no_constant=reason)


def verify_given(
    options: Options, offer: Offer[VerifyResult] = None, latest: int | None = None
) -> VerifyResult:
    """The verdict; with the distance as measure if V bounds only that, or with a hint.

    `latest` is the last step, counted from V's k, at which the state may be taken as arbitrary.
    The bound may yet need a finite L.
    """
    if not isinstance(options.lyapunov, str) or not options.lyapunov.strip():
        raise ModelError("the Lyapunov function must be a text such as 'f(x) + |x|^2/2'")
    result = _decide(options, offer, latest)
    given = result.setting.given if result.setting else None  # Only a failure has a setting.
    if given and given.start > 0:  # It failed before step 0, where the method has not begun.
        return verify_given(options, offer, latest=0)
    if given and not latest and (transient := _transient(options, result.setting)):
        later = verify_given(options, offer, latest=given.start - transient)
        if later.status == "proved":
            return later
    if offer:
        offer(result)
    if (found := result.certificate) is not None:
        is_default_value = found.setting.measure == "value" and not options.keywords.get("measure")
        if is_default_value and not _bounds_measure(result):
            second = _decide(options.changed(measure="distance"), offer, latest)
            return second if _bounds_measure(second) else result
    elif options.rate is not None and not result.hint and not has_ranges(options.keywords):
        any_rate = replace(options, rate=None, used=mentioned(options.rate))
        slower = _decide(any_rate, latest=latest, bounding=False)
        if slower.exact_rate:
            # Only a linear rate is a value for --rate.
            name = "polynomial rate" if slower.kind == "polynomial" else "rate"
            return replace(result, hint=f"V gives the {name} {slower.exact_rate}")
    return result


def _bounds_measure(result: VerifyResult) -> bool:
    return bool(result.certificate and result.certificate.values[FLOOR])


def _transient(options: Options, setting: Setting | None) -> int:
    """How many first steps it takes to confine the state to a subspace."""
    if setting and setting.ranges:
        options = options.at_point(next(setting.ranges.samples()))
    try:
        system = replace(options, used=options.used.union(CONSTANTS)).prepare().system
    except ModelError:  # With symbols there is no one subspace.
        return 0
    if system.changes_with_k:  # It is not reduced, but a step may tie one state to the others.
        return int(len(matrices.echelon(system.dynamics)[1]) < len(system.states))
    return system.transient


def _decide(
    options: Options,
    offer: Offer[VerifyResult] = None,
    latest: int | None = None,
    bounding: bool = True,
) -> VerifyResult:
    """In rationals if no coefficient varies; failing that, in formulas with nothing rounded.

    If `bounding`, V ≥ floor·measure is sought with a positive floor.
    """
    used = options.used | mentioned(options.rate, options.start, options.until)
    options = replace(options, used=used)
    try:
        setting = options.prepare(options.lyapunov, latest)
        rate = None if setting.symbolic or setting.rest else _rate(options, setting)
    except ModelError:
        rate = None  # There may be symbols. A real fault comes up again below.
    first = in_numbers = None
    if isinstance(rate, fmpq):
        in_numbers = setting
        first = _in_rationals(GivenClaim(setting, rate), options, offer, bounding)
    if first and first.certificate and not _is_rounded(first.certificate.decay):
        return first
    setting = options.prepare(options.lyapunov, latest, exact=True, over_range=True)
    rate = _rate(options, setting)
    if setting.rest is not None:
        from ctlyap.analysis.verification.in_steps import verify_in_steps

        return verify_in_steps(
            options, setting, rate, _times(options, setting)[0], latest, bounding
        )
    answer = _in_formulas
    if setting.ranges:
        from ctlyap.analysis.verification.over_ranges import verify_over_ranges

        _times(options, setting)
        answer = verify_over_ranges
    try:
        result = answer(setting, rate, options, offer, bounding)
    except TooHard as error:
        text = claim_text(setting, rate, _times(options, setting))
        result = VerifyResult("undecided", text, reason=str(error))
    if first and result.status == "undecided":
        return first
    return _without_formulas(result, in_numbers) if in_numbers else result


def _without_formulas(result: VerifyResult, setting: Setting) -> VerifyResult:
    """A method's proof as one in rationals, if it has no formula after all."""
    proof = result.certificate
    if proof is None or not setting.system.discrete:
        return result
    if not all(isinstance(c, fmpq) for c in (proof.decay, *proof.values.values())):
        return result
    plain = replace(proof, setting=setting, timing=None, witness=None)
    is_same = set(plain.inequalities.template.unknowns) == proof.values.keys()
    return replace(result, certificate=plain) if is_same and _checked(plain) else result


def _in_rationals(
    claim: GivenClaim, options: Options, offer: Offer[VerifyResult], bounding: bool
) -> VerifyResult | None:
    """The result, if constant rational multipliers prove the claim."""
    setting, solve = claim.setting, Session(options.engine)
    times = _times(options, setting)
    decrease = multipliers.decrease(claim, solve)
    lower = None if decrease is None else multipliers.positivity(claim, solve, bounding)
    if decrease is None or lower is None:
        return None

    def proof(own: GivenClaim, found: multipliers.Found) -> Certificate | None:
        if setting.system.noise is not None or any(times):
            own = _timed(setting, own.decay, times)
        return _checked(own.certificate(lower | found))

    asked = proof(claim, decrease)
    if asked is None:
        return None
    text = claim_text(setting, claim.decay, times)
    result = VerifyResult("proved", text, certificate=asked, best=asked)
    if offer:
        offer(result)
    faster = multipliers.fastest(claim, solve)
    # A rounded irrational is better replaced by the short decimal beyond it.
    show_best = options.rate is None or _is_rounded(claim.decay)
    return _with_best(result, proof(*faster) if faster else None, show_best)


def _in_formulas(
    setting: Setting, rate: Scalar, options: Options, offer: Offer[VerifyResult], bounding: bool
) -> VerifyResult:
    """The result from multipliers that are formulas, or from a counterexample."""
    engine, times = options.engine, _times(options, setting)
    claim = _timed(setting, rate, times)
    text = claim_text(setting, rate, times)
    positivity, decreasing = claim.tables
    against = cache(partial(_counterexample, claim, engine))

    # Where nothing varies, a counterexample is much quicker to find than a proof is to miss.
    is_refuted = len(claim.samples) == 1 and _is_realised(against(decreasing))
    decrease, lower = (None, None) if is_refuted else _multipliers(claim, engine, bounding)
    if decrease is None or lower is None:
        failed = decreasing if decrease is None else positivity
        found = against(failed)
        if not _is_realised(found):
            found = against(positivity) or found
        result = unproved(text, setting, rate, failed.condition.name, found)
        return replace(result, hint=_hint(claim, found, engine)) if found else result

    asked = claim.certificate(lower | decrease)
    if (verdict := verifier.verify(asked)).status != "proved":
        return VerifyResult("undecided", text, reason=verdict.reason)
    result = VerifyResult("proved", text, certificate=asked, best=asked)
    if offer:
        offer(result)
    is_steady = not varies(*(v for u, v in asked.values.items() if u.in_function))
    if not (is_steady and (faster := in_formulas(claim, decreasing, None, engine))):
        return result
    if setting.system.discrete:
        n = 2 * (1 + len(setting.system.later))
        rate = power(rate**n - faster.gain, fmpq(1, n))
    else:
        rate += faster.gain
    best = _checked(_timed(setting, rate, times).certificate(lower | faster.multipliers))
    return _with_best(result, best, show_best=options.rate is None)


def _with_best(result: VerifyResult, best: Certificate | None, show_best: bool) -> VerifyResult:
    if best is None:
        return result
    return replace(result, best=best, certificate=best if show_best else result.certificate)


def _multipliers(
    claim: GivenClaim, engine: Engine, bounding: bool
) -> tuple[multipliers.Found | None, multipliers.Found | None]:
    """Those of the decrease and of the positivity: guessed formulas, or else sums of powers."""
    guessed = in_formulas(claim, claim.tables[1], ZERO, engine)
    decrease = guessed.multipliers if guessed else None
    lower = None if decrease is None else _positivity(claim, engine, bounding)
    if lower is None and (both := in_powers(claim, Session(engine))):
        decrease = {u: value for u, value in both.items() if u.group == "decrease"}
        lower = _positivity(claim, engine, bounding) or both
    return decrease, lower


def _positivity(claim: GivenClaim, engine: Engine, bounding: bool) -> multipliers.Found | None:
    """The floor is the measured value's weight if that will do, else a large one, else 0."""
    for floor in claim.floors(bounding):
        if found := in_formulas(claim, claim.tables[0], floor, engine):
            return found.multipliers | {FLOOR: found.gain}
    return None


def _counterexample(
    claim: GivenClaim, engine: Engine, table: MultiplierLmi
) -> Counterexample | None:
    """One at the claim's samples, or else where the condition changes sign."""
    found = counterexample(claim, table, claim.samples, Session(engine))
    if _is_realised(found):
        return found
    critical = critical_samples(claim, table, engine)
    return counterexample(claim, table, critical, Session(engine)) or found


def _is_realised(found: Counterexample | None) -> bool:
    return found is not None and found.realised


def _number(options: Options, setting: Setting, value: Number | str, name: str) -> Scalar:
    if not isinstance(value, str):
        return constant(value, name)
    definitions = definitions_of(options.model, options.keywords)
    scope = Scope({**definitions, **setting.ranges.named}, setting.constants, exact=setting.exact)
    return scope.of_text(value)


def _rate(options: Options, setting: Setting) -> Scalar:
    """The rate that is claimed. By default it says that V does not rise."""
    discrete = setting.system.discrete
    rate: Scalar = ONE if discrete else ZERO
    if options.rate is not None:
        rate = _number(options, setting, options.rate, "the rate")
    if holds("cycle", rate) or is_positive(-rate):
        raise ModelError(f"the rate must not be negative or cycle, but is {options.rate}")
    if setting.ranges and (strangers := symbols_in(rate).difference(setting.ranges.symbols)):
        name = min(symbol.name for symbol in strangers)
        raise ModelError(f"the rate holds {name}, which has no value and no range")
    given = setting.given
    assert given is not None
    if discrete and varies(rate, *given.P.flat, *given.weights, *setting.system.dynamics.flat):
        raise ModelError("a method has no time t")
    return rate


def _times(options: Options, setting: Setting) -> Times:
    start = _number(options, setting, options.start, "the first time")
    until = options.until
    end = None if until is None else _number(options, setting, until, "the last time")
    if not (isinstance(start, fmpq) and isinstance(end, fmpq | None)):
        raise ModelError("--from and --until must be rational numbers")
    if start < 0 or (end is not None and end <= start):
        raise ModelError("the times must satisfy 0 <= --from < --until")
    if setting.ranges and (start or end):
        raise ModelError("a claim over a range is the same at all times: leave out --from, --until")
    if setting.system.discrete and end:
        raise ModelError("only a flow has a last time, so a method takes no --until")
    if setting.system.discrete and start.q != 1:
        raise ModelError(f"--from must be a whole step, not {start}")
    if setting.system.discrete and not setting.rest:
        return ZERO, None  # Without k, the claim is the same at every step.
    if reason := setting.undefined_before(end):
        raise ModelError(f"{reason}: give an --until no later than that")
    return start, end


def _timed(setting: Setting, rate: Scalar, times: Times) -> GivenClaim:
    """The claim in formulas. A flow's rate R becomes the scale exp(∫R)."""
    if setting.system.discrete:
        return GivenClaim(setting, rate, Timing(ONE, *times))
    try:
        total = integral(rate)
    except ModelError:  # It diverges at 0.
        total = integral(rate, ONE)
    return GivenClaim(setting, ZERO, Timing(exp(total), *times))


def _is_rounded(rate: Scalar) -> bool:
    return isinstance(rate, fmpq) and rate.q > _ROUNDED


def _checked(certificate: Certificate) -> Certificate | None:
    return certificate if verifier.verify(certificate).status == "proved" else None


def _hint(claim: GivenClaim, found: Counterexample, engine: Engine) -> str:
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
