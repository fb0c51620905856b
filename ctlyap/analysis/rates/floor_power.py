"""The power that a floor c(k) gives: a whole p and a large a with c(k) ≥ a·n^p at iterate n."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_DOWN
from itertools import pairwise

from flint import fmpq

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Formula, K, Scalar, holds
from ctlyap.builders.conditions import FLOOR
from ctlyap.errors import ModelError, TooHard
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.in_steps import steps_of

_LATE = 100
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
