"""Recognising a simple rational."""

import math

from flint import fmpq

from ctlyap.algebra.numbers import HALF, from_float

_CHANCE = 1e-2
_SIMPLE = ((2e-5, 1000), (2e-8, 300_000))
"""Errors, each with a height up to which a fraction is unlikely to lie that near by chance."""


def simplest(low: fmpq, high: fmpq) -> fmpq:
    """The rational of least denominator strictly between two others."""
    if low < 0:
        return fmpq(0) if high > 0 else -simplest(-high, -low)
    whole = low.floor()
    if whole + 1 < high:
        return fmpq(whole + 1)
    if low == whole:
        return whole + fmpq(1, (1 / (high - whole)).floor() + 1)
    return whole + 1 / simplest(1 / (high - whole), 1 / (low - whole))


def simple_between(low: float, high: float) -> fmpq | None:
    """A fraction in this range, times a power of 10, that is too simple to lie there by chance.

    A range of width w holds a denominator up to q with a chance of about q²·w.
    """
    if not 0 < low <= high:
        return None
    unit = fmpq(10) ** math.floor(math.log10(high))
    ends = (from_float(low * (1 - 1e-12)) / unit, from_float(high * (1 + 1e-12)) / unit)
    share = simplest(*ends)
    return share * unit if int(share.q) ** 2 * float(ends[1] - ends[0]) <= _CHANCE else None


def near(value: float, error: float) -> fmpq:
    """The simplest rational within `error` of `value`."""
    centre, radius = from_float(value), from_float(max(error, math.ulp(value)))
    return simplest(centre - radius, centre + radius)


def decimal_near(value: float, error: float) -> fmpq:
    """A fraction of small height within `error` of `value`, or else the shortest decimal there."""
    simple = near(value, error)
    if simple.q <= 12:
        return simple
    last = math.floor(math.log10(2 * max(error, math.ulp(value))))
    for place in (last + 2, last + 1, last):
        unit = fmpq(10) ** place
        decimal = (from_float(value) / unit + HALF).floor() * unit
        if abs(float(decimal) - value) <= error:
            break
    return decimal


def simple_constant(value: float, unit: fmpq) -> fmpq | None:
    """A simple fraction times a power of the unit, within an engine's error of the value."""
    scales = [unit**n for n in (0, 1, 2, -1, -2)]
    for error, most in _SIMPLE:
        fractions = [near(value / float(s), value / float(s) * error) for s in scales]
        height, scale, fraction = min(
            (f.p * f.q, s, f) for f, s in zip(fractions, scales, strict=True)
        )
        if height <= most:
            return fraction * scale
    return None
