"""What a proof in k gives once its V and its floor c(k) are known.

The power is a whole p, with a large a such that c(k) ≥ a·n^p at iterate n. The constant from rest
is then a small LMI in the multipliers of the first steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_DOWN

from flint import fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import shift
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.algebra.rationals import near, simple_constant
from ctlyap.algebra.recurrences import Recurrent
from ctlyap.algebra.ring import Formula, K, Scalar, holds
from ctlyap.algebra.steps import Steps
from ctlyap.algebra.tower import VARIABLE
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
_HIGHEST_POWER = 3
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
        power, limit = _growth(steps, floor)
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


def _growth(steps: Steps, floor: Formula) -> tuple[int, fmpq]:
    """The whole p and the a for which the floor c is like a·n^p; or else p = 0.

    For a sequence they are read off far along its half-line. There the differences of c have
    Δc/c = p/n and c·Δ²c/(Δc)² = 1 − 1/p.
    """
    size = floor.top.leading_coefficient()
    if not isinstance(steps, Recurrent) or not holds("term", floor):
        return floor.top.total_degree() - floor.bottom.total_degree(), size
    far = {VARIABLE.name: (steps.tower.low + 1) * 10**60}
    enclosed = (balls.enclosure(steps.reduced(shift(floor, n)), far, bits=2000) for n in range(3))
    c, next_c, last_c = map(balls.midpoint, enclosed)
    rise = next_c - c
    share = 1 - c * (last_c - next_c - rise) / rise**2 if rise > 0 else ZERO
    power = round(1 / float(share)) if share > fmpq(1, _HIGHEST_POWER + 1) else 0
    if abs(share * power - 1) > fmpq(1, 10**9):
        return 0, size
    ratio = float(c * (rise / (c * power)) ** power / size)
    return power, size * near(ratio, abs(ratio) * 1e-13)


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
