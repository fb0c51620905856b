"""The formulas of a claim, which may hold more than the ratios of a proof.

A formula is a sum of terms c·Π atom^exponent, where c is a ratio. An atom is one of:

    root      b^e, with 0 < e < 1, for a prime or a positive ratio b
    exp       exp(e) for a ratio e, or exp(e·radical) for a rational e and roots of primes
    log       log(b)^e, with e = 1, 2, ..., for a prime or a positive ratio b
    vector    a name such as grad(x), in the definition of a state

So the scale exp(t²), the variance log(t + 1)/2 and the start 3·√3 are all formulas. One without
terms is 0. One with several may be 0 in disguise, unless its only atoms are roots of primes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from .algebra import Undecided
from .ratios import MOST_TERMS, Coefficient, derivative, parts, ratio, whole_power, within_limits

_LARGEST_DIVISOR = 10_000
_LARGEST_DEGREE = 64
_BEYOND = "a formula is not rational in one root of t + a"


class Atom(NamedTuple):
    kind: Literal["root", "exp", "log", "vector"]
    base: Coefficient = Fraction(1)
    name: str = ""
    radical: frozenset[tuple[Atom, Coefficient]] = frozenset()


Powers: TypeAlias = Iterable[tuple[Atom, Coefficient]]


class Formula:
    """`terms` maps each product of powers to its coefficient, which is not 0."""

    def __init__(self, terms: Iterable[tuple[Powers, Coefficient]]) -> None:
        sums: dict[frozenset[tuple[Atom, Coefficient]], Coefficient] = {}
        for powers, c in terms:
            exponents: dict[Atom, Coefficient] = {}
            for atom, e in powers:
                exponents[atom] = exponents.get(atom, 0) + e
            for atom, e in exponents.items():
                if atom.kind == "root":
                    whole, exponents[atom] = divmod(number(e), 1)
                    c *= whole_power(atom.base, whole)
            product = frozenset((atom, e) for atom, e in exponents.items() if e)
            sums[product] = sums[product] + c if product in sums else c
        self.terms = {product: c for product, c in sums.items() if c}
        within_limits(len(self.terms) <= MOST_TERMS)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Formula) -> Formula:
        return Formula([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: Formula) -> Formula:
        return self + Formula((powers, -c) for powers, c in other.terms.items())

    def __mul__(self, other: Formula) -> Formula:
        mine, others = self.terms.items(), other.terms.items()
        return Formula(([*p, *q], c * d) for p, c in mine for q, d in others)

    def __truediv__(self, other: Formula) -> Formula:
        return self * other ** Fraction(-1)

    def __pow__(self, n: Fraction) -> Formula:
        """Unless n is whole, the formula must be positive."""
        if n.denominator == 1 and len(self.terms) != 1:
            within_limits(abs(n) <= _LARGEST_DEGREE)
            base = self if n >= 0 else self._inverse()
            return math.prod([base] * abs(n.numerator), start=formula(Fraction(1)))
        powers, c = self.only_term()
        scaled = [(atom, e * n) for atom, e in powers]
        if n.denominator == 1:
            return Formula([(scaled, whole_power(c, n.numerator))])
        top, _ = parts(c)  # c = size·u^least·rest
        size, least = abs(top[max(top)]), min(top)
        rest = c / ratio({least: size})
        scaled += [(Atom("root", prime), count * n) for prime, count in primes(size)]
        if rest != 1:
            scaled.append((Atom("root", rest), n))
        return Formula([(scaled, ratio({least * n: Fraction(1)}))])

    def _inverse(self) -> Formula:
        """1/x for a sum x of roots, by the recurrence of Faddeev and LeVerrier.

        It finds a y for which x·y has no root left. The trace of a sum is its term without a root.
        """
        if not self:
            raise ZeroDivisionError("a formula divides by 0")
        orders: dict[Atom, int] = {}
        for atom, e in (power for powers in self.terms for power in powers):
            if not _is_radical(atom):
                raise Undecided(_BEYOND)
            orders[atom] = math.lcm(orders.get(atom, 1), number(e).denominator)
        degree = math.prod(orders.values())
        within_limits(degree <= _LARGEST_DEGREE)
        y = formula(Fraction(1))
        for k in range(1, degree):
            product = self * y
            y = product - formula(product.terms.get(frozenset(), Fraction(0)) * degree / k)
        return y * formula(1 / (self * y).coefficient())

    def only_term(self) -> tuple[Powers, Coefficient]:
        """The formula as one term, whose atoms are positive."""
        if len(self.terms) == 1:
            ((powers, c),) = self.terms.items()
            if are_positive(powers):
                return powers, c
        raise Undecided(_BEYOND)

    def coefficient(self) -> Coefficient:
        """The formula as a ratio."""
        if any(self.terms):
            raise Undecided(_BEYOND)
        return self.terms.get(frozenset(), Fraction(0))

    def derivative(self) -> Formula:
        """By the product rule."""
        terms: list[tuple[Powers, Coefficient]] = []
        for powers, c in self.terms.items():
            terms.append((powers, derivative(c)))
            for atom, e in powers:
                slope = derivative(e) if atom.kind == "exp" else e * _slope(atom.base)
                lowered = [(atom, Fraction(-1))] if atom.kind == "log" else []
                terms.append(([*powers, *lowered], c * slope))
        return Formula(terms)

    def slope(self) -> Coefficient:
        """The logarithmic derivative x'/x."""
        return (self.derivative() / self).coefficient()


def formula(c: Coefficient) -> Formula:
    """A ratio as a formula."""
    return Formula([((), c)])


def vector(name: str) -> Formula:
    """The vector of that name."""
    return Formula([([(Atom("vector", name=name), Fraction(1))], Fraction(1))])


def exp(x: Formula) -> Formula:
    """The exponential of a ratio plus a constant such as 2·√3."""
    for powers, c in x.terms.items():
        if powers and not (isinstance(c, Fraction) and all(_is_radical(a) for a, _ in powers)):
            raise Undecided(_BEYOND)
    exponentials = [(Atom("exp", radical=powers), c) for powers, c in x.terms.items()]
    return Formula([(exponentials, Fraction(1))])


def log(x: Formula) -> Formula:
    """The logarithm of a positive ratio."""
    c = x.coefficient()
    factors = primes(c) if isinstance(c, Fraction) else [(c, Fraction(1))]
    return Formula(([(Atom("log", base), Fraction(1))], count) for base, count in factors)


def number(c: Coefficient) -> Fraction:
    """A ratio that must be constant."""
    if not isinstance(c, Fraction):
        raise Undecided(_BEYOND)
    return c


def are_positive(powers: Powers) -> bool:
    """Whether each atom is positive by its kind."""
    return all(atom.kind in ("root", "exp") for atom, _ in powers)


def _is_radical(atom: Atom) -> bool:
    return atom.kind == "root" and isinstance(atom.base, Fraction)


def _slope(c: Coefficient) -> Coefficient:
    return derivative(c) / c


def primes(c: Fraction) -> list[tuple[Fraction, Fraction]]:
    """Each prime of a positive rational, with its exponent."""
    counts: Counter[int] = Counter()
    for n, side in ((c.numerator, 1), (c.denominator, -1)):
        divisor = 2
        while divisor * divisor <= n:
            if divisor > _LARGEST_DIVISOR:
                raise Undecided("a number under a root or a logarithm is too long to factor")
            if n % divisor:
                divisor += 1
            else:
                counts[divisor] += side
                n //= divisor
        if n > 1:
            counts[n] += side
    return [(Fraction(prime), Fraction(count)) for prime, count in counts.items()]
