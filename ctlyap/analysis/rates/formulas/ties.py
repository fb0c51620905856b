"""Simple formulas for unknowns that no zero and no kernel determines.

Such an unknown may lie anywhere in an interval at each point. It is tied to the simplest product of
the model's own factors, times a number, that lies in all of those intervals.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.rationals import decimal_near
from ctlyap.algebra.ring import Formula, Scalar, symbols_in
from ctlyap.analysis.rates.formulas.face import Face, Tie
from ctlyap.analysis.rates.formulas.points import value_at
from ctlyap.proof.certificate import Certificate

_MOST_FACTORS = 6
_EXPONENTS = range(-2, 3)
_MOST_TRIES = 3


def factors_of(draft: Certificate) -> list[Scalar]:
    """The shortest factors of the rate, the classes and the system that are of one sign."""
    system, ranges = draft.setting.system, draft.setting.ranges
    theta = draft.factors[1]
    values = [*draft.factors, 1 - theta if system.discrete else ZERO, *system.dynamics.flat]
    found: dict[Scalar, None] = dict.fromkeys(symbol**1 for symbol in ranges.symbols)
    for value in (value for value in values if isinstance(value, Formula)):
        for polynomial in (value.top, value.bottom):
            found |= dict.fromkeys(value.field.quotient(p) for p, _ in factored(polynomial)[1])
    signed = (
        factor * sign
        for factor in sorted(filter(symbols_in, found), key=lambda factor: len(str(factor)))
        if (sign := ranges.sign(factor, strict=True))
    )
    return list(dict.fromkeys(signed))[:_MOST_FACTORS]


def tie_on(faces: Sequence[Face], factors: Sequence[Scalar]) -> Tie | None:
    """An equation that leaves a proof on each face, and takes a dimension from it."""
    exponents = np.array(sorted(product(_EXPONENTS, repeat=len(factors)), key=_size), dtype=int)
    logarithms = [[math.log(value_at(f, face.sample.point)) for face in faces] for f in factors]
    products = np.exp(exponents @ np.reshape(logarithms, (len(factors), len(faces))))
    for variable in faces[0].free_variables()[:_MOST_TRIES]:
        low, high = np.array([face.interval(variable) for face in faces]).T
        least, most = (low / products).max(axis=1), (high / products).min(axis=1)
        for n in np.flatnonzero(least < most)[:1]:
            powers = (f**e for f, e in zip(factors, exponents[n].tolist(), strict=True))
            return Tie(variable, math.prod(powers, start=_between(least[n], most[n])))
    return None


def _size(exponents: Sequence[int]) -> int:
    return sum(map(abs, exponents))


def _between(low: float, high: float) -> Scalar:
    """A short number, well inside."""
    if math.isinf(low) and math.isinf(high):
        return ONE
    if low > 0:
        high = min(high, 4 * low)
    elif high < 0:
        low = max(low, 4 * high)
    else:
        size = min(abs(end) for end in (low, high) if end) if low or high else 1.0
        low, high = max(low, -size), min(high, size if math.isfinite(size) else 1.0)
    return decimal_near((low + high) / 2, (high - low) / 3)
