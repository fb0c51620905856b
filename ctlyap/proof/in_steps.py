"""The exact check of a method's proof whose V depends on k.

Write m[n] for the measure at iterate n, and n = k − lag for the latest one that V[k] holds. With
the floor c(k), the factor ρ and the growth q, the conditions say that for every k ≥ K:

    contraction    V[k] ≥ c(k)·m[n]    V[k+1] ≤ ρ²·(1 + q/(n + 1))·V[k]
    best           V[k] ≥ 0            V[k+1] ≤ V[k] − c(k)·m[n]

Let n0 = K − lag. The product of 1 + q/(j + 1) over n0 ≤ j < n is at most (n/n0)^q. So m[n] falls
like n^(−p) if c(k) ≥ a·n^(p + q). The least m[j] does so if c(k) = a·(n^p − (n − 1)^p).
"""

from flint import fmpq

from ctlyap.algebra.ring import K, Scalar, holds
from ctlyap.algebra.steps import RationalSteps, Steps
from ctlyap.builders.assembly import evaluate
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.from_rest import Powered, rest_claims
from ctlyap.proof.certificate import Certificate, FromRest, Stepwise
from ctlyap.proof.faults import Fault, require
from ctlyap.proof.rest_bound import check_bound

_HIGHEST_POWER = 100
_MOST_EARLY = 50


def steps_of(certificate: Certificate, first: int) -> Steps:
    """The steps k ≥ first, with what the model says of its sequences."""
    formulas, sequences = formulas_of(certificate), certificate.setting.sequences
    if sequences is None or not holds("term", *formulas):
        return RationalSteps(first)
    from ctlyap.model.recurrences import recurrent

    return recurrent(sequences, formulas, first)


def formulas_of(certificate: Certificate) -> list[Scalar]:
    """Every coefficient in the conditions."""
    template, signals, _ = certificate.inequalities
    formulas = [*certificate.values.values(), *certificate.factors, *signals[1].flat]
    terms = (term for condition in template.conditions for term in condition.terms)
    formulas += [c for term in terms if term.unknown == FLOOR for c in term.form.values()]
    return list(dict.fromkeys(formulas))


def check_in_steps(certificate: Certificate, stepwise: Stepwise) -> None:
    """Raise a `Fault` unless the conditions hold for every k ≥ K, and give the stated power."""
    _check_range(certificate, stepwise)
    steps = steps_of(certificate, stepwise.first)
    template, signals, _ = certificate.inequalities
    values = certificate.values
    for value in formulas_of(certificate):
        if not steps.is_defined(value):
            raise Fault(f"{value!s:.60} cannot be shown to be finite for k >= {stepwise.first}")
    for unknown in (u for u in template.unknowns if u.sign != "free"):
        fault = f"{unknown.group}: {unknown.name} cannot be shown to be nonnegative"
        require(steps.is_nonnegative(values[unknown]), fault)
    for condition, basis in zip(template.conditions, signals, strict=True):
        c, M = evaluate(condition, basis, values, certificate.factors)
        for name, coefficient in zip(condition.values, c, strict=True):
            fault = f"{name} does not cancel in the {condition.name} condition"
            require(steps.is_zero(coefficient), fault)
        fault = f"the matrix of the {condition.name} condition cannot be shown to be semidefinite"
        require(steps.is_semidefinite(M), fault)
    if values[FLOOR]:
        _check_floor(certificate, stepwise)
    require(values[FLOOR] or not stepwise.power, "a floor of 0 bounds nothing")
    if stepwise.from_rest is not None:
        _check_from_rest(certificate, stepwise, stepwise.from_rest, steps)


def _check_from_rest(
    certificate: Certificate, stepwise: Stepwise, rest: FromRest, steps: Steps
) -> None:
    """Each bound of `FromRest` holds, with a constant that is within its share."""
    setting, count = certificate.setting, certificate.bounded_from
    assert setting.rest is not None
    require(stepwise.power and rest.constant > 0, "a bound from rest needs a power and a constant")
    is_covered = 1 + setting.quantity.start >= setting.rest.step and len(rest.early) == count - 1
    require(is_covered and count <= _MOST_EARLY, "the bounds from rest do not cover each iterate")
    template = certificate.inequalities.template
    powered = Powered(stepwise.first, stepwise.power, stepwise.growth, stepwise.least)
    claims = rest_claims(
        setting, template, certificate.history, certificate.goal, powered, steps.at
    )
    V = {u: steps.at(c, stepwise.first) for u, c in certificate.values.items() if u.in_function}
    for claim, bound in zip(claims, (rest.start, *rest.early, rest.sign), strict=True):
        is_within = 0 < bound.constant <= claim.share * rest.constant or bound is rest.sign
        require(is_within, "the constant is too small for a bound from rest")
        check_bound(claim.with_values(V), bound, steps.is_semidefinite)


def _check_range(certificate: Certificate, stepwise: Stepwise) -> None:
    setting, decay = certificate.setting, certificate.decay
    fits = setting.rest is not None and setting.steps is None and not setting.system.later
    require(fits and certificate.timing is None, "this model has no proof in k")
    assert setting.rest is not None
    begun = stepwise.first - certificate.history >= setting.rest.step
    require(begun, "V holds a step from before the method begins")
    require(isinstance(decay, fmpq) and decay > 0, f"the factor {decay} is not a positive number")
    require(stepwise.growth >= 0 and stepwise.power >= 0, "the growth or the power is negative")
    if certificate.goal != "contraction":
        is_plain = certificate.goal == "best" and decay == 1 and not stepwise.growth
        require(is_plain and stepwise.power, "the rate does not fit this kind of proof")
    if stepwise.growth or certificate.goal == "best":
        require(certificate.first_iterate >= 1, "the conditions must begin after iterate 0")


def _check_floor(certificate: Certificate, stepwise: Stepwise) -> None:
    """It is positive at each iterate that the bound covers, and as large as the power needs."""
    floor, n = certificate.values[FLOOR], K - certificate.lag
    steps = steps_of(certificate, certificate.bounded_from + certificate.lag)
    require(steps.is_positive(floor), "the floor cannot be shown to be positive")
    if not stepwise.power:
        return
    degree = stepwise.power + stepwise.growth
    fits = degree.q == 1 and degree <= _HIGHEST_POWER and certificate.decay == 1
    require(fits and stepwise.least > 0, "the power does not fit the floor")
    require(certificate.bounded_from >= 1, "a power says nothing at iterate 0")
    wanted: Scalar = n ** int(degree.p) * stepwise.least
    if certificate.goal == "best":
        wanted -= (n - 1) ** int(degree.p) * stepwise.least
        require(steps.is_zero(floor - wanted), "the floor is not that of the power")
    require(steps.is_nonnegative(floor - wanted), "the floor is too small for the power")
