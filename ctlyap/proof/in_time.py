"""The estimate that a flow's proof in formulas gives."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from ctlyap.algebra.asymptotics import log_slope
from ctlyap.algebra.digits import number_text, rounded_up
from ctlyap.algebra.field import simplified
from ctlyap.algebra.formulas import T, formula, integral, plain
from ctlyap.algebra.signs import limit_at
from ctlyap.builders.conditions import FLOOR
from ctlyap.errors import TooHard
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.estimate import Estimate, Lyapunov, function_of
from ctlyap.proof.noise import injection
from ctlyap.proof.start import in_own_variables, is_usable_factor, start_of

_LONGEST_DENOMINATOR = 1000


def tidied(value: Any) -> Any:
    """The shortest of a few forms of a formula."""
    whole = formula(value)
    forms = (whole, sp.factor_terms(sp.together(whole)), sp.expand_mul(whole))
    return plain(min(map(sp.powsimp, forms), key=lambda form: len(str(form))))


def lowest_terms(value: Any) -> Any:
    """The formula in lowest terms, unless that is too hard."""
    with contextlib.suppress(TooHard):
        return simplified(formula(value))
    return plain(value)


def _rate_factor(certificate: Certificate) -> Any:
    """The part of the scale that is shown as a rate, V' ≤ −R·V, and not as a factor of V.

    So the user's own V is shown as it was given, and `verify` proves a found V at its printed rate.
    A scale such as t^(91237/64712) is kept out of V too, where it would stand in every term.
    """
    assert certificate.timing is not None
    scale, (kind, rate) = formula(certificate.timing.scale), certificate.claim
    steady = not any(formula(v).has(T) for u, v in certificate.values.items() if u.in_function)
    is_own = certificate.setting.given is not None and not scale.has(sp.Integral)
    if is_own or (steady and not formula(lowest_terms(log_slope(scale))).has(T)):
        return scale
    if kind == "exponential":
        return sp.exp(formula(rate) * T)
    is_long = any(number.q > _LONGEST_DENOMINATOR for number in scale.atoms(sp.Rational))
    return scale if is_long and not scale.has(sp.Integral) else sp.S.One


def estimate_in_time(certificate: Certificate) -> Estimate:
    """With ω = scale·floor: ω·E[measure] ≤ scale·V at the first time, plus σ²·∫ scale·I."""
    assert certificate.timing is not None
    (whole, first, end), system = certificate.timing, certificate.setting.system
    factor, floor = _rate_factor(certificate), certificate.values[FLOOR]
    scale = sp.powsimp(formula(whole) / factor)
    values = {u: tidied(formula(v) * scale) for u, v in certificate.values.items() if u.in_function}
    V = function_of(certificate.inequalities.template, values, system.definitions)
    decay = tidied(lowest_terms(log_slope(factor)))
    if not floor:
        return Estimate(V, decay, first, scale=scale)

    labels, P = in_own_variables(system, np.array(V.P, dtype=object))
    noise = sp.S.Zero if system.noise is None else injection(certificate) * formula(whole)
    parts = [*V.weights.values(), *P.flat, noise]
    if not is_usable_factor(factor, first):
        parts.append(1 / (T - formula(first)))  # V itself says nothing at that time.
    first, pole = start_of(system, first, end, parts)
    unit = formula(limit_at(factor, first))
    found = Estimate(V, decay, first, pole=pole, scale=scale)

    floor, added = tidied(formula(floor) * scale), lowest_terms(noise / factor)
    if not any(formula(part).has(T) for part in (*values.values(), floor, decay, added)):
        variance = lowest_terms(formula(added) / formula(floor * (decay or 1)))
        variance = (
            None if system.noise is None else min(variance, rounded_up(variance), key=_length)
        )
        return replace(found, constant=rounded_up(plain(1 / floor)), variance=variance)
    return replace(
        found,
        weight=tidied(formula(floor) * factor / unit),
        variance=None if system.noise is None else integral(lowest_terms(noise / unit), first),
        start=_at(Lyapunov(V.weights, tuple(v.text(False) for v in labels), P.tolist(), {}), first),
    )


def _length(value: Any) -> int:
    return len(number_text(value))


def _at(V: Lyapunov, time: Any) -> Lyapunov | None:
    """The function at one time, unless a coefficient has no plain value there."""
    weights = {name: limit_at(weight, time) for name, weight in V.weights.items()}
    P = tuple(tuple(limit_at(entry, time) for entry in row) for row in V.P)
    entries = [*weights.values(), *(entry for row in P for entry in row)]
    if any(entry is None or formula(entry).has(sp.Integral) for entry in entries):
        return None
    return replace(V, weights=weights, P=P)
