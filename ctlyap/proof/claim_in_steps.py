"""What a method's proof in k claims, as exact numbers and as data. `in_steps` has the formulas."""

from typing import Any

from flint import fmpq

from ctlyap.algebra.calculus import shift
from ctlyap.algebra.digits import number_text, rounded_up
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import K, holds
from ctlyap.builders.conditions import FLOOR
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.estimate import Estimate, Lyapunov
from ctlyap.proof.in_steps import formulas_of

_LONGEST_CONSTANT = 12


def estimate_in_steps(certificate: Certificate, stepwise: Stepwise, V: Lyapunov) -> Estimate:
    """weight/constant at iterate k is the floor there; or for the best iterate, the floors' sum."""
    first, weight = fmpq(stepwise.first), shift(certificate.values[FLOOR], certificate.lag)
    if not weight:
        return Estimate(V, certificate.decay, first)
    if certificate.goal == "best":
        degree = int(stepwise.power)
        weight = (K**degree - (certificate.first_iterate - 1) ** degree) * stepwise.least
    if isinstance(weight, fmpq):
        return Estimate(V, certificate.decay, first, constant=rounded_up(1 / weight))
    constant = weight.bottom.leading_coefficient() / weight.top.leading_coefficient()
    if constant <= 0 or len(number_text(constant)) > _LONGEST_CONSTANT:
        constant = ONE
    return Estimate(V, certificate.decay, first, constant, weight * constant)


def steps_data(certificate: Certificate, stepwise: Stepwise) -> dict[str, Any]:
    """The claim's `steps`."""
    assert certificate.setting.rest is not None
    return {
        "begins": certificate.setting.rest.step,
        "since": certificate.bounded_from,
        "growth": number_text(stepwise.growth),
        "power": number_text(stepwise.power),
        "least": number_text(stepwise.least),
    }


def sequence_data(certificate: Certificate) -> dict[str, Any] | None:
    """The system's `sequence`, if the proof holds the terms of one."""
    formulas, setting = formulas_of(certificate), certificate.setting
    if setting.sequences is None or not holds("term", *formulas):
        return None
    from ctlyap.model.recurrences import recurrence_data

    V = [value for unknown, value in certificate.values.items() if unknown.in_function]
    own = [*setting.system.dynamics.flat, *setting.system.points.flat, *setting.quantity.P.flat]
    return recurrence_data(setting.sequences, formulas, [*own, *setting.quantity.weights, *V])
