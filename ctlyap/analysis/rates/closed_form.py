"""Exact rates. Where a change of units removes μ from a flow, one proof covers every μ > 0."""

import math
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import log_derivative, substitute
from ctlyap.algebra.functions import exp, power
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Generator, Scalar, T, symbol
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import steady_rate
from ctlyap.builders.conditions import matrix_entry
from ctlyap.builders.scaling_laws import measure_sizes, scaling_of, sizes_of
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.scalars import constant
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.verifier import verify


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


def closed_form_rate(options: Options) -> RateResult:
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
        reason = f"no closed form was found: {reason}"
        return replace(unknown, status="undecided", tight=False, reason=reason, proof=None)
    reason = "a quadratic attains it" if result.tight else ""
    result = replace(result, proof=certificate, reason=reason)
    if given in (None, "mu"):
        return replace(result, rate=None, bracket=unknown.bracket)
    if (mu := constant(given, "mu")) <= 0:
        raise ModelError("a closed form needs mu > 0")
    assert certificate.rate is not None
    rate = math.nextafter(balls.to_float(certificate.rate, {"mu": mu}), 0)
    low, high = result.bracket
    return replace(result, rate=rate, bracket=(rate, rate * high / low))
