"""The estimate that a flow's proof in formulas gives."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra.asymptotics import limit_at
from ctlyap.algebra.calculus import integral, log_derivative
from ctlyap.algebra.digits import number_text, rounded_up
from ctlyap.algebra.functions import exp
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar, T, holds, varies
from ctlyap.algebra.signs import is_positive
from ctlyap.builders.conditions import FLOOR
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.estimate import Estimate, Lyapunov, function_of
from ctlyap.proof.noise import injection
from ctlyap.proof.start import in_own_variables, start_of

_LONGEST_DENOMINATOR = 1000


def estimate_in_time(certificate: Certificate, timing: Timing) -> Estimate:
    """With ω = scale·floor: ω·E[measure] ≤ scale·V at the first time, plus σ²·∫ scale·I.

    The scale is split in two. One part multiplies the V that is shown. The other, `factor`, is
    shown as the rate R = factor'/factor in V' ≤ −R·V.
    """
    system, factor = certificate.setting.system, _rate_factor(certificate, timing.scale)
    scale, decay = timing.scale / factor, log_derivative(factor)
    values = {u: value * scale for u, value in certificate.values.items() if u.in_function}
    V = function_of(certificate.inequalities.template, values, system.definitions)
    floor = certificate.values[FLOOR] * scale
    if not floor:
        return Estimate(V, decay, timing.start, scale=scale)

    labels, P = in_own_variables(system, np.array(V.P, dtype=object))
    is_noisy = system.noise is not None
    noise = injection(certificate) * timing.scale if is_noisy else ZERO
    parts = [*V.weights.values(), *P.flat, noise]
    if _positive_value(factor, timing.start) is None:
        parts.append(1 / (T - timing.start))  # V itself says nothing at that time.
    first, pole = start_of(system, timing.start, timing.end, parts)
    found = Estimate(V, decay, first, pole=pole, scale=scale)

    if not varies(*values.values(), floor, decay, noise / factor):
        exact = noise / factor / (floor * (decay or 1))
        variance = min(exact, rounded_up(exact), key=lambda value: len(number_text(value)))
        return replace(
            found, constant=rounded_up(1 / floor), variance=variance if is_noisy else None
        )
    unit = limit_at(factor, first)
    assert unit is not None
    own = Lyapunov(V.weights, tuple(label.text(False) for label in labels), P.tolist(), {})
    return replace(
        found,
        weight=floor * factor / unit,
        variance=integral(noise / unit, first) if is_noisy else None,
        start=_function_at(own, first),
    )


def _from_0(certificate: Certificate) -> Estimate:
    assert certificate.timing is not None
    estimate = estimate_in_time(certificate, certificate.timing)
    if estimate.first:
        raise ModelError(f"the proof begins at t = {estimate.first}, and not at t = 0")
    return estimate


def function_at_0(certificate: Certificate) -> Lyapunov:
    """V(0) in the user's variables and the outputs, if the bound begins there."""
    estimate = _from_0(certificate)
    if estimate.weight is None:
        system, V = certificate.setting.system, estimate.V
        return replace(V, P=in_own_variables(system, np.array(V.P, dtype=object))[1].tolist())
    if estimate.start is None:
        raise ModelError("V has no plain value at t = 0")
    return estimate.start


def weight_of(certificate: Certificate) -> Scalar:
    """The ω in measure ≤ V(0)/ω."""
    estimate = _from_0(certificate)
    if estimate.weight is not None:
        return estimate.weight
    assert estimate.constant is not None
    return exp(estimate.decay * T) / estimate.constant


def _rate_factor(certificate: Certificate, scale: Scalar) -> Scalar:
    """The part of the scale that is shown as a rate, and not as a factor of V.

    So the user's own V is shown as it was given, and `verify` proves a found V at its printed rate.
    A scale such as t^(91237/64712) is kept out of V too, where it would stand in every term.
    """
    kind, rate = certificate.claim
    coefficients = [value for unknown, value in certificate.values.items() if unknown.in_function]
    if not varies(*coefficients, log_derivative(scale)):
        return scale
    if certificate.setting.given is not None and not holds("integral", scale):
        return scale
    if kind == "exponential" and rate is not None:
        return exp(rate * T)
    return scale if _has_long_number(scale) and not holds("integral", scale) else ONE


def _has_long_number(value: Scalar) -> bool:
    """Whether some coefficient or exponent in it has a long denominator."""
    if isinstance(value, fmpq):
        return value.q > _LONGEST_DENOMINATOR
    roots = value.field.roots
    parts = [*value.top.coeffs(), *(fmpq(1, root) for root in roots.values())]
    return any(map(_has_long_number, [*parts, *(u for g in roots for u in g.arguments)]))


def _positive_value(factor: Scalar, time: fmpq) -> Scalar | None:
    """The factor at that time, if it has a plain value above 0 by which it can be divided."""
    value = None if holds("integral", factor) else limit_at(factor, time)
    return value if value is not None and is_positive(value) else None


def _function_at(V: Lyapunov, time: fmpq) -> Lyapunov | None:
    """The function at one time, unless a coefficient has no plain value there."""
    values: dict[Scalar, Scalar] = {}
    for entry in [*V.weights.values(), *(entry for row in V.P for entry in row)]:
        value = limit_at(entry, time)
        if value is None or holds("integral", value):
            return None
        values[entry] = value
    weights = {name: values[weight] for name, weight in V.weights.items()}
    return replace(V, weights=weights, P=tuple(tuple(values[e] for e in row) for row in V.P))
