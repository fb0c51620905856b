"""What a proof in k gives once its V and its floor c(k) are known.

The power is a whole p, with a large a such that c(k) ≥ a·n^p at iterate n. The constant from rest
is then a small LMI in the multipliers of the first steps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_DOWN
from itertools import pairwise

from flint import fmpq

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Formula, K, Scalar, holds
from ctlyap.analysis.rates.in_steps.proving import simple_constant
from ctlyap.analysis.rates.in_steps.start import StartLmi
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.from_rest import Powered, rest_claims
from ctlyap.builders.step_ansatz import output_unit
from ctlyap.errors import ModelError, TooHard
from ctlyap.lmi import sampling
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, inequality
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.in_steps import steps_of
from ctlyap.proof.verifier import verify

_LATE = 100
_MOST_EARLY_CALLS = 12
_SHARES = ("99/100", "9/10", "1/2", "1/10")


def with_power(certificate: Certificate) -> Certificate:
    """A proof in k with the power of its floor, if it has one that can be shown."""
    stepwise, floor = certificate.stepwise, certificate.values[FLOOR]
    assert stepwise is not None
    if certificate.decay != 1 or not isinstance(floor, Formula):
        return certificate
    n = K - certificate.lag
    try:
        steps = steps_of(certificate, certificate.bounded_from + certificate.lag)
        power, limit = _growth(certificate, floor)
        for least in _coefficients(certificate, floor / n**power, limit) if power > 0 else ():
            if steps.is_nonnegative(floor - least * n**power):
                found = stepwise._replace(power=fmpq(power), least=least)
                return replace(certificate, stepwise=found)
    except ModelError, TooHard:
        pass
    return certificate


def _at(certificate: Certificate, value: Scalar, iterate: int) -> fmpq:
    assert certificate.setting.sequences is not None
    return certificate.setting.sequences.at(value, iterate + certificate.lag)


def _growth(certificate: Certificate, floor: Formula) -> tuple[int, fmpq]:
    """The p and the a for which the floor is like a·n^p. For a sequence's terms that is a guess.

    It comes from a late p-th difference, which tends to p!·a.
    """
    size = floor.top.leading_coefficient()
    if not holds("term", floor):
        return floor.top.total_degree() - floor.bottom.total_degree(), size
    late = certificate.bounded_from + _LATE
    doubling = _at(certificate, floor, 2 * late) / _at(certificate, floor, late)
    if doubling > 5:  # No power says as much as such a floor does.
        return 0, size
    power = max(0, round(math.log2(doubling)))
    values = [_at(certificate, floor, 2 * late + j) for j in range(power + 1)]
    while len(values) > 1:
        values = [after - before for before, after in pairwise(values)]
    ratio = float(values[0] / math.factorial(power) / size)
    return power, size * near(ratio, abs(ratio) / 200)


def _coefficients(certificate: Certificate, ratio: Scalar, limit: fmpq) -> Iterator[fmpq]:
    """Numbers that may lie below the ratio at every iterate, from the largest down."""
    first = certificate.bounded_from
    iterates = [*range(first, first + 10), first + 30, first + _LATE]
    least = min(limit, *(_at(certificate, ratio, n) for n in iterates))
    if least > 0:
        yield least if least.height_bits() < 100 else to_digits(least, 6, ROUND_DOWN)
        yield from (to_digits(least * fmpq(share), 3, ROUND_DOWN) for share in _SHARES)


def has_start(certificate: Certificate) -> bool:
    """Whether a few steps from rest reach its first one, and show the measure from iterate 1 on."""
    setting, stepwise = certificate.setting, certificate.stepwise
    assert stepwise is not None and setting.rest is not None
    calls = (stepwise.first - setting.rest.step + 1) * len(setting.system.outputs)
    is_covered = 1 + setting.quantity.start >= setting.rest.step
    return is_covered and calls <= _MOST_EARLY_CALLS and not setting.rest.fault


def with_constant(certificate: Certificate, solve: Solve) -> Certificate | None:
    """A proof with a power, verified with a small constant from rest; None if there is none."""
    setting, stepwise = certificate.setting, certificate.stepwise
    assert stepwise is not None and setting.sequences is not None
    if not stepwise.power or not has_start(certificate):
        return None
    bound = Powered(stepwise.first, stepwise.power, least=stepwise.least)
    template = certificate.inequalities.template
    claims = rest_claims(setting, template, certificate.history, certificate.goal, bound)
    V = {
        unknown: Combination[int]().add({ANCHOR: setting.sequences.at(value, stepwise.first)})
        for unknown, value in certificate.values.items()
        if unknown.in_function
    }
    unit = output_unit(setting)
    start, lmi = (
        StartLmi(list(claims), V, ANCHOR + 1, unit),
        AsymptoticLmi([inequality({ANCHOR: ONE})]),
    )
    start.join(lmi)
    if decide(lmi, solve, roughly=True).verdict != "feasible":
        return None
    for constant in _constants(sampling.least(lmi, start.constant, solve), unit):
        fixed = lmi.copy()
        fixed.impose([Combination({start.constant: ONE, ANCHOR: -constant})])
        face = decide(fixed, solve, roughly=True)
        if point := face.verdict == "feasible" and face.point(solve):
            found = stepwise._replace(from_rest=start.from_rest(fixed, point))
            if verify(proof := replace(certificate, stepwise=found)).status == "proved":
                return proof
    return None


def _constants(least: float | None, unit: fmpq) -> Iterator[fmpq]:
    """An estimate of the least constant as a simple number, and then some a little larger."""
    if least is None or not least > 0:
        return
    yield from filter(None, [simple_constant(least, unit)])
    for slack, digits in ((-1e-6, 4), (1e-4, 5), (0.02, 3)):
        yield to_digits(from_float(least * (1 + slack)), digits, ROUND_CEILING)
