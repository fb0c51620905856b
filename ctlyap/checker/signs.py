"""Limits at a point, and signs on an interval of u > 0. No answer is a guess."""

from __future__ import annotations

import decimal
import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .algebra import Refuted, Undecided, integers, require
from .formulas import Formula, Powers, are_positive, exp, formula, log, number
from .ratios import MOST_TERMS, Coefficient, Exponent, Polynomial, differentiated, parts, remainders

_DIGITS = 80
_TRUSTED_DIGITS = 60
_LARGEST_EXPONENT = 100_000
_MOST_BISECTIONS = 30


def sign(constant: Formula) -> int:
    """−1, 0 or 1. Several terms are added in decimals, if their sum is far above its rounding."""
    if not constant:
        return 0
    if len(constant.terms) == 1 and all(map(are_positive, constant.terms)):
        return 1 if number(constant.only_term()[1]) > 0 else -1
    with decimal.localcontext(decimal.Context(prec=_DIGITS)):
        terms = [_rounded_term(powers, c) for powers, c in constant.terms.items()]
        total, size = sum(terms), sum(map(abs, terms))
        if abs(total) * 10**_TRUSTED_DIGITS <= size:
            raise Undecided("a constant is too near 0 to tell its sign")
    return 1 if total > 0 else -1


def _rounded_term(powers: Powers, c: Coefficient) -> Decimal:
    value = _rounded(c)
    for atom, e in powers:
        exponent = _rounded_term(atom.radical, e)
        if abs(exponent) > _LARGEST_EXPONENT:
            raise Undecided("an exponential is too large to tell a sign")
        if atom.kind == "exp":
            value *= exponent.exp()
        elif atom.kind == "log":
            value *= _rounded(atom.base).ln() ** exponent
        else:
            value *= _rounded(atom.base) ** exponent
    return value


def _rounded(c: Coefficient) -> Decimal:
    return Decimal(number(c).numerator) / number(c).denominator


def _first_term(p: Polynomial, point: Fraction) -> tuple[Exponent, Formula]:
    """The order n and the size c ≠ 0 for which p behaves like c·(u − point)^n at the point."""
    if not point:
        return min(p), formula(p[min(p)])
    order, base = 0, formula(point)
    while True:
        terms = (formula(c) * base ** Fraction(e) for e, c in p.items())
        if size := sum(terms, Formula([])):
            return order, size
        order += 1
        p = {e: c / order for e, c in differentiated(p).items()}


def _behaviour(c: Coefficient, point: Fraction) -> tuple[Exponent, Formula]:
    """The same for a ratio."""
    (m, top), (n, bottom) = (_first_term(p, point) for p in parts(c))
    return m - n, top / bottom


def limit(x: Formula, point: Fraction) -> Formula | None:
    """The limit as u falls to the point. None if that is infinite."""
    finite, infinite = Formula([]), []
    for powers, c in x.terms.items():
        order, size = _behaviour(c, point)
        for atom, e in powers:
            n, inner = _behaviour(e if atom.kind == "exp" else atom.base, point)
            if atom.kind == "root":
                order += n * number(e)
                size *= inner ** number(e)
            elif n == 0 and atom.kind == "exp":
                size *= exp(inner * Formula([(atom.radical, Fraction(1))]))
            elif n == 0 and e == 1:
                size *= log(inner)
            elif atom.kind == "log" or n < 0:
                raise Undecided("an exponential or a logarithm is singular at the first time")
        if order == 0:
            finite += size
        elif order < 0:
            infinite.append(size)
    if len(infinite) > 1 or not all(infinite):
        raise Undecided("infinite terms may cancel at the first time")
    return None if infinite else finite


def at_infinity(c: Coefficient) -> tuple[Exponent, Fraction]:
    """The n and the size for which c behaves like size·u^n for large u. Both are 0 for c = 0."""
    top, bottom = parts(c)
    if not top:
        return 0, Fraction(0)
    return max(top) - max(bottom), top[max(top)] / bottom[max(bottom)]


def _has_no_root_above(p: Polynomial, low: Fraction) -> bool:
    """True only if p has no root u > low. False says nothing.

    It writes p as a polynomial in y, where u^(1/q) = r + y and r is a rational at most low^(1/q).
    """
    q = math.lcm(*(e.denominator for e in p))
    degree = int((max(p) - min(p)) * q)
    if max(degree, q) > MOST_TERMS:
        return False
    r = Fraction(float(min(low, Fraction(10**9))) ** (1 / q)).limit_denominator(1000)
    while r**q > low:
        r *= Fraction(999, 1000)
    dense = [p.get(min(p) + Fraction(n, q), Fraction(0)) for n in range(degree + 1)]
    (whole,) = integers([_substituted(dense, r, 1)])
    return _has_no_positive_root(whole, _MOST_BISECTIONS)


def _substituted(p: list[Any], a: Fraction | int, b: int) -> list[Any]:
    """The coefficients of p(a + b·y), from the constant up, by Horner's rule."""
    result: list[Any] = []
    for c in reversed(p):
        result = [a * x + b * y for x, y in zip([*result, 0], [0, *result], strict=True)]
        result[0] += c
    return result


def _has_no_positive_root(p: list[int], bisections: int) -> bool:
    """By Descartes' rule of signs; and failing that, on y > 1 and on 1/y > 1 apart."""
    changes = sum(a != b for a, b in pairwise(c > 0 for c in p if c))
    if changes == 0:
        return True
    if changes % 2 or sum(p) == 0 or bisections == 0:
        return False
    halves = (_substituted(half, 1, 2) for half in (p, p[::-1]))
    return all(_has_no_positive_root(half, bisections - 1) for half in halves)


class Interval:
    """low < u < high, where low ≥ 0, and a high of None is infinity."""

    def __init__(self, low: Fraction, high: Fraction | None) -> None:
        self.low, self.high = low, high
        self._known_roots: dict[frozenset[tuple[Exponent, Fraction]], list[int]] = {}

    def _sign_at_low(self, p: Polynomial) -> int:
        """The sign just inside the interval."""
        return sign(_first_term(p, self.low)[1])

    def _sign_at_high(self, p: Polynomial) -> int:
        if self.high is None:
            return 1 if p[max(p)] > 0 else -1
        order, size = _first_term(p, self.high)
        return -sign(size) if order % 2 else sign(size)

    def _roots(self, p: Polynomial) -> list[int]:
        """Entry m is the number of roots inside whose multiplicity is above m. No entry is 0."""
        if len({c > 0 for c in p.values()}) == 1:
            return []
        key = frozenset(p.items())
        if key not in self._known_roots:
            self._known_roots[key] = [] if _has_no_root_above(p, self.low) else self._sturm(p)
        return self._known_roots[key]

    def _sturm(self, p: Polynomial) -> list[int]:
        """By Sturm's theorem, each distinct root takes one change of sign from the remainders of
        p and p'. The last of them has each root of p, with a multiplicity of one less.
        """
        chain = remainders(p, differentiated(p))
        before = sum(a != b for a, b in pairwise(map(self._sign_at_low, chain)))
        after = sum(a != b for a, b in pairwise(map(self._sign_at_high, chain)))
        return [before - after, *self._roots(chain[-1])] if before > after else []

    def _changes_sign(self, p: Polynomial) -> bool:
        """Whether a root has an odd multiplicity."""
        roots = self._roots(p)
        return sum(roots[::2]) != sum(roots[1::2])

    def count_roots(self, p: Polynomial) -> int:
        """The number of distinct roots inside."""
        return sum(self._roots(p)[:1])

    def has_pole(self, c: Coefficient) -> bool:
        """Whether c is infinite somewhere inside."""
        return bool(self._roots(parts(c)[1]))

    def is_nonnegative(self, c: Coefficient) -> bool:
        """Whether c ≥ 0 wherever it is finite."""
        if isinstance(c, Fraction):
            return c >= 0
        if self._sign_at_high(c.top) != self._sign_at_high(c.bottom):
            return False
        return not (self._changes_sign(c.top) or self._changes_sign(c.bottom))

    def is_positive(self, x: Formula) -> bool:
        """Whether 0 < x < ∞ throughout."""
        if not x:
            return False
        _, c = x.only_term()
        return self.is_nonnegative(c) and not any(map(self._roots, parts(c)))

    def require_nonnegative(self, x: Formula, failure: str) -> None:
        """A formula is ≥ 0 if each term is. One of several terms is refuted only by a sample."""
        if all(are_positive(p) and self.is_nonnegative(c) for p, c in x.terms.items()):
            return
        if len(x.terms) == 1 and all(map(are_positive, x.terms)):
            raise Refuted(failure)
        require(-1 not in self._sampled_signs(x), failure)
        raise Undecided(f"it cannot be ruled out that {failure}")

    def require_zero(self, x: Formula, failure: str) -> None:
        """A formula is 0 if it has no term. One of several terms is refuted only by a sample."""
        if x:
            require(len(x.terms) > 1 and not any(self._sampled_signs(x)), failure)
            raise Undecided(f"it cannot be ruled out that {failure}")

    def _sampled_signs(self, x: Formula) -> Iterator[int]:
        width = Fraction(16) if self.high is None else self.high - self.low
        for share in (Fraction(1, 2), Fraction(1, 16), Fraction(15, 16), Fraction(1, 1024)):
            if (value := limit(x, self.low + share * width)) is not None:
                yield sign(value)
