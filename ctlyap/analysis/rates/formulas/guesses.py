"""Guesses at the formula of a rate: from the slowest mode, or fitted to rates at a few points."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement, takewhile
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Formula, Scalar
from ctlyap.analysis.rates.formulas.modes import Mode
from ctlyap.analysis.rates.formulas.points import value_at
from ctlyap.model.setting import Setting
from ctlyap.sdp.cone import Floats

_MOST_MONOMIALS = 6
_SIMPLE = 0.05
_FIT = 3e-8
"""The residual of a fit that the errors of the rates explain."""


class Guess(NamedTuple):
    """The rate of a mode, by the formula that holds near a point."""

    mode: Mode
    formula: Scalar | None
    """None if it is a root of a higher degree than 2."""
    value: float


def slowest(setting: Setting, modes: Sequence[Mode], point: Point) -> Guess:
    """The mode with the worst rate at the point. Of equals, finite gains go first."""
    system = setting.system
    period = 1 + len(system.later)

    def rate(mode: Mode) -> float:
        roots = np.roots([value_at(c, point) for c in reversed(mode.factor)])
        if system.discrete:
            return float(abs(roots).max() ** (1 / period))
        return float(-2 * roots.real.max())

    rates = list(map(rate, modes))
    worst = max(rates) if system.discrete else min(rates)
    ties = (m for m, r in zip(modes, rates, strict=True) if math.isclose(r, worst, rel_tol=1e-13))
    mode = min(ties, key=lambda m: (list(m.member.values()).count(None), len(m.factor)))
    if len(mode.factor) > 3:
        return Guess(mode, None, worst)
    if not system.discrete:
        return Guess(mode, -2 * _abscissa(mode.factor, point), worst)
    return Guess(mode, power(_radius(mode.factor, point), fmpq(1, period)), worst)


def _abscissa(factor: list[Scalar], point: Point) -> Scalar:
    """The largest real part of a root of z + c, or of z² + b·z + c."""
    if len(factor) == 2:
        return -factor[0]
    c, b, _ = factor
    discriminant = b * b - 4 * c
    return -b / 2 + (
        square_root(discriminant, point) / 2 if value_at(discriminant, point) > 0 else 0
    )


def _radius(factor: list[Scalar], point: Point) -> Scalar:
    """The largest modulus of such a root."""
    if len(factor) == 2:
        return _modulus(factor[0], point)
    c, b, _ = factor
    discriminant = b * b - 4 * c
    if value_at(discriminant, point) < 0:
        return square_root(c, point)
    return (_modulus(b, point) + square_root(discriminant, point)) / 2


def _modulus(value: Scalar, point: Point) -> Scalar:
    return -value if value_at(value, point) < 0 else value


def square_root(value: Scalar, point: Point) -> Scalar:
    """√value near the point, with each square factor taken out of the root."""
    outside: Scalar = ONE
    if isinstance(value, Formula):
        for polynomial, side in ((value.top, 1), (value.bottom, -1)):
            for factor, count in factored(polynomial)[1]:
                outside *= value.field.quotient(factor) ** (side * (count // 2))
    return _modulus(outside, point) * power(value / outside**2, HALF)


def fitted(
    variables: Sequence[Scalar], points: Sequence[Point], rate_at: Callable[[Point], float]
) -> Iterator[Scalar]:
    """Quotients of polynomials in the variables that match the rate, or its square, at the points.

    p/q matches if p − rate·q = 0, which is linear in their coefficients. The degree rises for as
    long as there are few of those, and more points than that.
    """
    for degree in range(_MOST_MONOMIALS):
        choices = combinations_with_replacement([ONE, *variables], degree)
        monomials = [math.prod(choice, start=ONE) for choice in choices]
        used = points[: 2 * len(monomials) + 1]
        if len(monomials) > _MOST_MONOMIALS or degree > 3 or len(used) <= 2 * len(monomials):
            return
        rates = np.array(list(takewhile(math.isfinite, map(rate_at, used))))[:, None]
        if len(rates) < len(used):
            return
        table = np.array([[value_at(m, point) for m in monomials] for point in used])
        for exponent in (1, 2):
            c = _null_vector(np.concatenate([table, -table * rates**exponent], axis=1))
            if c is None:
                continue
            top, bottom = (
                sum((a * m for a, m in zip(part, monomials, strict=True)), ZERO)
                for part in (c[: len(monomials)], c[len(monomials) :])
            )
            if bottom and value_at(top / bottom, used[0]) > 0:
                yield top / bottom if exponent == 1 else square_root(top / bottom, used[0])


def _null_vector(rows: Floats) -> list[fmpq] | None:
    """The one direction that the rows annihilate, in simple fractions."""
    units = np.linalg.norm(rows, axis=0)
    _, values, vectors = np.linalg.svd(rows / units)
    error = 10 * max(values[-1], 1e-13) / values[-2]
    if values[-1] > _FIT or error > 1e-3:
        return None
    vector = np.where(abs(vectors[-1]) > error, vectors[-1], 0)
    largest = abs(vector).argmax()
    scales = units[largest] / units / vector[largest]
    found = [near(c * s, abs(error * s)) for c, s in zip(vector, scales, strict=True)]
    # On a narrow range any smooth rate fits, but only in fractions as long as the error allows.
    lengths = (
        abs(int(f.p * f.q)) * error / abs(c) for f, c in zip(found, vector, strict=True) if c
    )
    return found if max(lengths) < _SIMPLE else None
