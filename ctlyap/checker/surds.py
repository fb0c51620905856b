"""Functions of u ≥ low that are made of square roots within square roots, and their signs.

A surd is a + b·√d, where a, b and d are ratios in u, or surds in earlier roots. No d is a square of
those, so a surd is never 0. Its norm a² − b²·d vanishes wherever it does.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .algebra import Row, Undecided
from .ratios import Coefficient, Polynomial, Ratio, differentiated, parts, ratio, remainders
from .signs import Interval

_MOST_ROOTS = 8


class Root(NamedTuple):
    """√square, which is number `level` of its tower. The square has no denominator."""

    level: int
    square: Coefficient


class Surd(Ratio):
    """a + b·√d with b ≠ 0. As a subclass, it has the first say in arithmetic with a ratio."""

    def __init__(self, a: Coefficient, b: Coefficient, root: Root) -> None:
        self.a, self.b, self.root = a, b, root

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Surd) and _key(self) == _key(other)

    def __hash__(self) -> int:
        return hash(_key(self))

    def __add__(self, other: Coefficient | int) -> Coefficient:
        root = self._last_root(other)
        (a, b), (c, e) = _split(self, root), _split(other, root)
        return _surd(a + c, b + e, root)

    def __mul__(self, other: Coefficient | int) -> Coefficient:
        if not other:
            return Fraction(0)
        root = self._last_root(other)
        (a, b), (c, e) = _split(self, root), _split(other, root)
        return _surd(a * c + b * e * root.square, a * e + b * c, root)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Coefficient | int) -> Coefficient:
        return self * (Fraction(1) / other)

    def __rtruediv__(self, other: Coefficient | int) -> Coefficient:
        return Surd(self.a, -self.b, self.root) * (other / self.norm)

    def _last_root(self, other: Coefficient | int) -> Root:
        is_later = isinstance(other, Surd) and other.root.level > self.root.level
        return other.root if isinstance(other, Surd) and is_later else self.root

    @cached_property
    def norm(self) -> Coefficient:
        """(a + b·√d)·(a − b·√d)."""
        return self.a * self.a - self.b * self.b * self.root.square


def _key(c: Surd) -> tuple[Coefficient, Coefficient, int]:
    return c.a, c.b, c.root.level


def _surd(a: Coefficient, b: Coefficient, root: Root) -> Coefficient:
    return Surd(a, b, root) if b else a


def _split(c: Coefficient | int, root: Root) -> tuple[Coefficient, Coefficient]:
    """The a and b of c = a + b·root, for a c that holds no later root."""
    if isinstance(c, Surd) and c.root is root:
        return c.a, c.b
    return Fraction(c) if isinstance(c, int) else c, Fraction(0)


def _ratios_in(c: Coefficient) -> Iterator[Coefficient]:
    if isinstance(c, Surd):
        yield from _ratios_in(c.a)
        yield from _ratios_in(c.b)
    else:
        yield c


def _denominator(c: Coefficient) -> Coefficient:
    """A polynomial in u that clears every denominator in c, but for powers of u."""
    common: Coefficient = Fraction(1)
    for part in _ratios_in(c):
        common *= ratio(parts(part * common)[1])
    return common


def _square_root(c: Coefficient, roots: list[Root]) -> Coefficient | None:
    """Something in these roots whose square is c, if there is any.

    (x + y·√d)² = a + b·√d says that b = 2·x·y, and that x² = (a ± √(a² − b²·d))/2.
    """
    if not roots:
        top, bottom = map(_polynomial_root, parts(c))
        return None if top is None or bottom is None else top / bottom
    *earlier, last = roots
    a, b = _split(c, last)
    if not b:
        x, y = _square_root(a, earlier), _square_root(a / last.square, earlier)
        return Surd(Fraction(0), y, last) if y else x
    gap = _square_root(a * a - b * b * last.square, earlier)
    if gap is None:
        return None
    x = _square_root((a + gap) / 2, earlier) or _square_root((a - gap) / 2, earlier)
    return Surd(x, b / x / 2, last) if x else None


def _polynomial_root(p: Polynomial) -> Coefficient | None:
    """The polynomial whose square is p, term by term from the highest, if there is one."""
    if not p:
        return Fraction(0)
    degree, leading = max(p), p[max(p)]
    size = Fraction(math.isqrt(abs(leading.numerator)), math.isqrt(leading.denominator))
    if degree % 2 or size * size != leading:
        return None
    root = ratio({degree // 2: size})
    while rest := parts(ratio(p) - root * root)[0]:
        exponent = max(rest) - degree // 2
        if 2 * exponent < min(p):
            return None
        root += ratio({exponent: rest[max(rest)] / (2 * size)})
    return root


def _polynomial_sign(p: Polynomial, u: Fraction) -> int:
    value = sum(c * u ** int(e) for e, c in p.items())
    return (value > 0) - (value < 0)


def _sign_at(c: Coefficient, u: Fraction) -> int:
    """−1, 0 or 1. Where a and b·√d differ in sign, the norm tells which is larger."""
    if not isinstance(c, Surd):
        top, bottom = parts(c)
        return _polynomial_sign(top, u) * _polynomial_sign(bottom, u)
    first, second = _sign_at(c.a, u), _sign_at(c.b, u) * _sign_at(c.root.square, u)
    return first * _sign_at(c.norm, u) if first * second < 0 else first or second


def _beside_roots(p: Polynomial, low: Fraction) -> Iterator[Fraction]:
    """Points above `low` that are no roots of p, with one or more in each gap between its roots.

    By Sturm's theorem, each root takes one change of sign from the remainders of p and p'.
    """
    chain = remainders(p, differentiated(p))

    def changes(u: Fraction) -> int:
        signs = filter(None, (_polynomial_sign(q, u) for q in chain))
        return sum(a != b for a, b in pairwise(signs))

    def between(left: Fraction, right: Fraction) -> Fraction:
        middle = (left + right) / 2
        return middle if _polynomial_sign(p, middle) else between(left, middle)

    last = low + 2 + max(map(abs, p.values())) / abs(p[max(p)])  # Beyond Cauchy's bound.
    first, count = last, Interval(low, None).count_roots(p)
    while changes(first) - changes(last) < count:
        first = between(low, first)
    yield last
    pending = [(first, last)]
    while pending:
        left, right = pending.pop()
        if changes(left) - changes(right) > 1:
            middle = between(left, right)
            pending += [(left, middle), (middle, right)]
        else:
            yield left


class Tower:
    """The roots so far, and signs for all u ≥ low, where low ≥ 0."""

    def __init__(self, low: Fraction) -> None:
        self.low, self._roots = low, list[Root]()
        self._interval = Interval(low, None)

    def sqrt(self, c: Coefficient) -> Coefficient:
        """The root that is not negative."""
        if not self.is_nonnegative(c):
            raise Undecided("a square root is of something that may be negative")
        found = _square_root(c, self._roots)
        if found is None:
            if len(self._roots) == _MOST_ROOTS:
                raise Undecided(f"the formulas need over {_MOST_ROOTS} square roots")
            below = _denominator(c)
            self._roots.append(Root(len(self._roots), c * below * below))
            found = Surd(Fraction(0), 1 / below, self._roots[-1])
        for root in (found, -found):
            if self.is_nonnegative(root):
                return root
        raise Undecided("a square root is an absolute value")

    def is_nonnegative(self, c: Coefficient) -> bool:
        """Whether c ≥ 0 wherever it is finite. Its sign changes only at a root of its norm."""
        if self._is_plainly_nonnegative(c):
            return True
        if not isinstance(c, Surd):
            return False
        below = _denominator(c)
        norm = top = c * below
        while isinstance(norm, Surd):
            norm = norm.norm
        p, _ = parts(norm * below)
        samples = _beside_roots(p, self.low) if self._interval.count_roots(p) else [self.low + 1]
        return all(_sign_at(top, u) * _sign_at(below, u) > 0 for u in samples)

    def _is_plainly_nonnegative(self, c: Coefficient) -> bool:
        return all(map(self._interval.is_nonnegative, _ratios_in(c)))

    def is_never_zero(self, c: Coefficient) -> bool:
        """True only if c ≠ 0 wherever it is finite, u = low included."""
        if isinstance(c, Surd):
            is_sum = self.is_never_zero(c.a) and self.is_nonnegative(c.a * c.b)
            return is_sum or self.is_never_zero(c.norm)
        top, bottom = parts(c)
        if not top or (not self.low and min(top)):
            return False
        return not any(
            self._interval.count_roots(p) or not _polynomial_sign(p, self.low)
            for p in (top, bottom)
        )

    def is_semidefinite(self, M: list[Row]) -> bool:
        """Symmetric elimination, as for constants. At a pivot's roots, continuity serves."""
        while M:
            (pivot, *top), *rest = M
            if not self.is_nonnegative(pivot) or (not pivot and any(top)):
                return False
            shares = [entry / pivot if entry else entry for entry in top]
            M = [[a - row[0] * b for a, b in zip(row[1:], shares, strict=True)] for row in rest]
        return True
