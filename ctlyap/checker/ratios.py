"""Quotients of polynomials in the roots of one positive variable u, such as (u^(1/4) − 1)/(u + 2).

A polynomial maps each exponent to its coefficient. An exponent is any rational, so a power such as
u^(91237/64712) is one term, and no dearer than u.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import TypeAlias

from .algebra import Undecided

Exponent: TypeAlias = Fraction | int
Polynomial: TypeAlias = dict[Exponent, Fraction]

MOST_TERMS = 200
_MOST_BITS = 20_000
_ONE: Polynomial = {0: Fraction(1)}


def within_limits(condition: bool) -> None:
    """Give up on a formula that has grown too large."""
    if not condition:
        raise Undecided(f"a formula needs over {MOST_TERMS} terms or {_MOST_BITS} bits")


def _bits(c: Fraction) -> int:
    return max(c.numerator.bit_length(), c.denominator.bit_length())


def _collected(terms: Iterable[tuple[Exponent, Fraction]]) -> Polynomial:
    sums: Polynomial = {}
    for e, c in terms:
        sums[e] = sums[e] + c if e in sums else c
    p = {e: c for e, c in sums.items() if c}
    within_limits(len(p) <= MOST_TERMS and all(_bits(c) <= _MOST_BITS for c in p.values()))
    return p


def _plus(p: Polynomial, q: Polynomial) -> Polynomial:
    return _collected([*p.items(), *q.items()])


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    if q == _ONE:
        return p
    return _collected((e + f, c * d) for e, c in p.items() for f, d in q.items())


def differentiated(p: Polynomial) -> Polynomial:
    """dp/du."""
    return {e - 1: c * e for e, c in p.items() if e}


def _normalised(p: Polynomial) -> Polynomial:
    """p over the positive monomial that leaves its least exponent 0, and its leading term ±u^n."""
    return _product(p, {-min(p): 1 / abs(p[max(p)])})


def _divided(p: Polynomial, q: Polynomial) -> tuple[Polynomial, Polynomial]:
    """The quotient and the remainder of long division by a normalised q."""
    quotient: Polynomial = {}
    least, degree = min(p), max(q)
    while p and (e := max(p) - degree) >= least:
        quotient[e] = p[e + degree] / q[degree]
        within_limits(len(quotient) <= 10 * MOST_TERMS)
        p = _plus(p, _product(q, {e: -quotient[e]}))
    return quotient, p


def remainders(p: Polynomial, q: Polynomial) -> list[Polynomial]:
    """p, q, and then each remainder of the two before it, negated. The last is gcd(p, q)."""
    chain = [p]
    while q:
        chain.append(_normalised(q))
        within_limits(len(chain) <= MOST_TERMS)
        _, remainder = _divided(chain[-2], chain[-1])
        q = {e: -c for e, c in remainder.items()}
    return chain


class Ratio:
    """A quotient in lowest terms that is not constant. Only `ratio` makes one."""

    def __init__(self, top: Polynomial, bottom: Polynomial) -> None:
        self.top, self.bottom = top, bottom

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ratio) and parts(self) == parts(other)

    def __hash__(self) -> int:
        return hash((frozenset(self.top.items()), frozenset(self.bottom.items())))

    def __add__(self, other: Coefficient | int) -> Coefficient:
        if not other:
            return self
        top, bottom = parts(other)
        if bottom == self.bottom:
            return ratio(_plus(self.top, top), bottom)
        crossed = _plus(_product(self.top, bottom), _product(top, self.bottom))
        return ratio(crossed, _product(self.bottom, bottom))

    def __mul__(self, other: Coefficient | int) -> Coefficient:
        top, bottom = parts(other)
        if not isinstance(other, Ratio):  # A number cancels nothing.
            return Ratio(_product(self.top, top), self.bottom) if other else Fraction(0)
        return ratio(_product(self.top, top), _product(self.bottom, bottom))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Coefficient:
        return self * -1

    def __sub__(self, other: Coefficient | int) -> Coefficient:
        return self + -other

    def __rsub__(self, other: Fraction | int) -> Coefficient:
        return -self + other

    def __truediv__(self, other: Coefficient | int) -> Coefficient:
        top, bottom = parts(other)
        return ratio(_product(self.top, bottom), _product(self.bottom, top))

    def __rtruediv__(self, other: Fraction | int) -> Coefficient:
        return ratio(self.bottom, self.top) * other


Coefficient: TypeAlias = Fraction | Ratio


def ratio(top: Polynomial, bottom: Polynomial = _ONE) -> Coefficient:
    """top/bottom, in the one form that has no common factor and a monic, normalised bottom."""
    if not bottom:
        raise ZeroDivisionError("a formula divides by 0")
    if len(top) > 1 and len(bottom) > 1:
        common = remainders(top, bottom)[-1]
        if len(common) > 1:
            top, _ = _divided(top, common)
            bottom, _ = _divided(bottom, common)
    unit = {-min(bottom): 1 / bottom[max(bottom)]}
    top, bottom = _product(top, unit), _product(bottom, unit)
    if not top or (bottom == _ONE and top.keys() == {0}):
        return top.get(0, Fraction(0))
    return Ratio(top, bottom)


def parts(c: Coefficient | int) -> tuple[Polynomial, Polynomial]:
    """The numerator and the denominator."""
    if isinstance(c, Ratio):
        return c.top, c.bottom
    return ({0: Fraction(c)} if c else {}), _ONE


def derivative(c: Coefficient) -> Coefficient:
    """dc/du."""
    top, bottom = parts(c)
    return ratio(differentiated(top), bottom) - c * ratio(differentiated(bottom), bottom)


def whole_power(c: Coefficient, n: int) -> Coefficient:
    """c^n, by repeated squaring."""
    if n < 0:
        return whole_power(1 / c, -n)
    if isinstance(c, Fraction):
        within_limits((_bits(c) - 1) * n <= _MOST_BITS)
        return c**n
    if n < 2:
        return c if n else Fraction(1)
    root = whole_power(c, n // 2)
    return root * root * whole_power(c, n % 2)
