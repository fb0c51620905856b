"""The exact rate that `closed_form` asks for, or the remark that none was found.

Where a change of units removes μ from a flow, one proof covers every μ > 0. Any other model has
numbers, and its exact rate is a formula in no symbol.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import log_derivative, substitute
from ctlyap.algebra.functions import exp, power
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula, Generator, Scalar, T, symbol
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.exact import simple_rate
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import steady_rate
from ctlyap.builders.conditions import matrix_entry
from ctlyap.builders.scaling_laws import measure_sizes, scaling_of, sizes_of
from ctlyap.engines.watch import watching
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.scalars import Scope, constant
from ctlyap.model.ranges import given_constants
from ctlyap.model.setting import Setting
from ctlyap.model.specialising import coefficients_of
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.verifier import verify

_NOT_FOUND = "no closed form was found"
_LONGEST = 120
"""A longer formula is no closed form, and likely the root of a rounded number."""


def _powers_of_mu(entry: Scalar) -> list[fmpq]:
    """The one p for which the entry is a number times μ^p."""
    exponent = T * log_derivative(substitute(entry, {Generator("symbol", name="mu"): T}))
    if not isinstance(exponent, fmpq):
        raise TooHard("a coefficient is not a power of mu, so no change of units removes mu")
    return [exponent]


def for_every_mu(unit: Certificate, setting: Setting) -> Certificate:
    """The certificate at μ = 1, in the units of a symbolic μ. It is not verified."""
    mu, size = symbol("mu"), len(setting.system.states)
    exponents = sizes_of(setting.system, _powers_of_mu)
    still, moving = (scaling_of(exponents, size, time).gradient for time in (ZERO, ONE))
    time = (1 - still) / (moving - still) if moving != still else ZERO
    states, gradient, defects = scaling = scaling_of(exponents, size, time)
    if defects or gradient != 1:
        raise TooHard("no change of units removes mu")
    measure, *others = measure_sizes(setting.quantity, scaling, _powers_of_mu, gradient)
    if others:
        raise TooHard("the terms of the measure have different units: give them powers of mu")
    names = unit.inequalities.template.vectors
    powers = {
        matrix_entry(a, b): 1 - states[i] - states[j]
        for i, a in enumerate(names)
        for j, b in enumerate(names)
    }
    groups = {"decrease": time, "floor": 1 - measure}
    values = {
        u: value * power(mu, powers.get(u, groups.get(u.group, ZERO)))
        for u, value in unit.values.items()
    }
    timing = Timing(exp(unit.decay * power(mu, time) * T), ZERO)
    return replace(unit, setting=setting, decay=ZERO, values=values, timing=timing, witness=None)


def _without_closed_form(unit: RateResult, options: Options) -> RateResult:
    """There is no rate at μ = 1, which rules out one for every μ, but says nothing of another μ."""
    if options.keywords.get("mu") in (None, "mu"):
        return replace(unit, reason=f"at mu = 1, {unit.reason}")
    own = steady_rate(Candidates(options.prepare(), history=0, psd=options.psd), options)
    return own.noting("there is no closed form for every mu") if own.proof else own


def _rate_for_every_mu(options: Options) -> RateResult:
    """The rate of a flow as a formula in μ, with its value if the options give μ one."""
    given = options.keywords.get("mu")
    try:
        setting = options.changed(mu="mu").prepare(exact=True)
    except ModelError as error:
        raise ModelError(f"a closed form needs a flow on F(mu, inf): {error}") from None
    unit = options.changed(mu=1).prepare()
    has_idle_state = unit.system.states != setting.system.states
    if unit.symbolic or unit.system.noise is not None or has_idle_state:
        raise ModelError("a closed form needs constant coefficients, no noise and no idle state")
    result = steady_rate(Candidates(unit, history=0, psd=options.psd), options)
    if result.short_proof is None:
        return _without_closed_form(result, options)
    try:
        certificate = for_every_mu(result.short_proof, setting)
        reason = verify(certificate).reason
    except TooHard as error:
        reason = str(error)
    unknown = replace(result, rate=None, bracket=(-math.inf, math.inf))
    if reason:
        reason = f"{_NOT_FOUND}: {reason}"
        return replace(unknown, status="undecided", tight=False, reason=reason, proof=None)
    is_exact = _is_exact(result, options.changed(mu=1))
    is_tight = result.tight and is_exact
    reason = "" if is_exact else f"{_NOT_FOUND} for the number in this rate, which is rounded"
    reason = "a quadratic attains it" if is_tight else reason
    result = replace(result, proof=certificate, reason=reason, tight=is_tight)
    if given in (None, "mu"):
        return replace(result, rate=None, bracket=unknown.bracket)
    if (mu := constant(given, "mu")) <= 0:
        raise ModelError("a closed form needs mu > 0")
    assert certificate.rate is not None
    rate = math.nextafter(balls.to_float(certificate.rate, {"mu": mu}), 0)
    low, high = result.bracket
    return replace(result, rate=rate, bracket=(rate, rate * high / low))


def _is_exact(result: RateResult, options: Options) -> bool:
    """Whether the rate is the simple rational in its bracket, and no coefficient was rounded."""
    assert result.proof is not None
    if result.proof.decay != simple_rate(*result.bracket, options.discrete):
        return False
    try:
        coefficients = coefficients_of(options.prepare(exact=True))
    except ModelError:  # A cycle may hold only rationals.
        return False
    return not any(isinstance(c, Formula) for c in coefficients)


def _has_rounded_class(options: Options) -> bool:
    """Whether `mu` or `L` is irrational. Even a model in formulas has those rounded."""
    given = given_constants(options.keywords)
    scope = Scope(given, {}, exact=True)
    return any(isinstance(scope.value(name), Formula) for name in given)


def closed_form_rate(
    options: Options, in_numbers: Callable[[], RateResult], offer: Offer[RateResult]
) -> RateResult:
    """The exact rate; or else the one `in_numbers`, with the remark that it is rounded."""
    if options.discrete:
        return _exact(in_numbers(), options, offer)
    if options.keywords.get("mu") in (None, "mu") and not options.keywords.get("classes"):
        every = _rate_for_every_mu(options)
        return _over_all_mu(options) or every if every.reason.startswith(_NOT_FOUND) else every
    try:
        every = _rate_for_every_mu(options)
    except ModelError:  # The class or the coefficients do not allow a symbol for μ.
        return _exact(in_numbers(), options, offer)
    if not every.reason.startswith(_NOT_FOUND):
        return every
    own = _exact(in_numbers(), options, offer)
    why = every.reason.removeprefix(_NOT_FOUND)
    return own if every.proof else own.noting(f"no formula for every mu was found{why}")


def _over_all_mu(options: Options) -> RateResult | None:
    """A flow's formula from the search over a range, which needs no change of units."""
    from ctlyap.analysis.rates.formulas.answer import rate_over_range

    result = rate_over_range(options.changed(mu="mu", ranges={"mu": "0:inf"}))
    return result if result.proof else None


def _exact(result: RateResult, options: Options, offer: Offer[RateResult]) -> RateResult:
    if result.proof is None or result.kind == "polynomial":
        return result
    setting = result.proof.setting
    if setting.symbolic or setting.rest:
        return result.noting(f"{_NOT_FOUND}: one is sought only if the coefficients are constant")
    if _has_rounded_class(options):
        return result.noting(f"{_NOT_FOUND}: an irrational mu or L is rounded, and so is this rate")
    if _is_exact(result, options):
        return result
    rounded = result.noting(f"{_NOT_FOUND}, so this rate is rounded")
    if offer:
        offer(rounded)
    from ctlyap.analysis.rates.formulas.formula import find_formula
    from ctlyap.analysis.rates.formulas.question import Question

    try:
        with watching():
            question = Question(options)
            found = find_formula(question)
    except ModelError:  # A cycle may hold only rationals.
        return rounded
    (low, high), rate = result.bracket, found.proof.safe_rate if found else None
    is_inside = rate is not None and low * (1 - 1e-12) <= rate <= high * (1 + 1e-12)
    if found and rate and is_inside and len(str(found.proof.rate)) <= _LONGEST:
        return replace(
            result,
            rate=rate,
            bracket=(min(low, rate), rate) if options.discrete else (rate, max(rate, high)),
            solves=result.solves + question.solve.calls,
            proof=found.proof,
        )
    return rounded
