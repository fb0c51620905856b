"""The domain of a proof for all values of some parameters, each in an open range.

A sign is found by writing the last parameter, or its root, as (low + high·s)/(1 + s), and so on
back to the first. That leaves a polynomial in positive variables, which `orthant` takes.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from . import polynomials
from .algebra import Row, Sum, Undecided, gram_matrix, rational, require
from .grammar import Tree, parse
from .orthant import orthant_sign
from .polynomials import Polynomial, Powers, common_divisor, over, product, with_power
from .quotients import (
    ROOT,
    NotRational,
    Quotient,
    Radical,
    added,
    factor_and_roots,
    quotient,
    raised,
)

_MOST_PARAMETERS = 8
_BITS = 64


class Range(NamedTuple):
    """The ends of x/unit for a parameter x. None is infinite."""

    low: Any
    high: Any
    is_positive: bool


class Parameters:
    """`ranges` has each parameter's name and ends, which are formulas in the earlier ones.

    The `unit` changes nothing but which formulas are rational: √(x/10) is, in a unit of 10.
    """

    def __init__(self, ranges: Sequence[Sequence[Any]], unit: Fraction = Fraction(1)) -> None:
        require(0 < len(ranges) <= _MOST_PARAMETERS, "there are no parameters, or too many")
        self.origin: Powers = (0,) * len(ranges)
        self._ranges: list[Range] = []
        self._values: dict[Tree, Any] = {}
        self._signs: dict[tuple[frozenset[tuple[Powers, int]], bool], int | None] = {}
        for place, (name, *ends) in enumerate(ranges):
            is_new = name.isidentifier() and Tree(name) not in self._values
            require(is_new, "a parameter's name is not a plain word, or is used twice")
            low, high = (None if end is None else self.read(end) / unit for end in ends)
            is_empty = low is not None and high is not None and not self.is_positive(high - low)
            require(not is_empty, f"the range of {name} is empty somewhere")
            is_positive = low is not None and (not low or self.is_positive(low))
            self._ranges.append(Range(low, high, is_positive))
            self._values[Tree(name)] = self.term(with_power(self.origin, place, ROOT)) * unit

    def parts(self, c: Any) -> tuple[Polynomial, Polynomial]:
        """The numerator and the denominator of a quotient, or of a number that is not 0."""
        if isinstance(c, Quotient):
            return c.top, c.bottom
        return {self.origin: c.numerator}, {self.origin: c.denominator}

    def term(self, powers: Powers) -> Any:
        """The monomial with these exponents, which may be negative."""
        above, below = (tuple(max(side * n, 0) for n in powers) for side in (1, -1))
        return quotient(self, {above: 1}, {below: 1})

    def monomial(self, c: Any) -> tuple[Fraction, Powers] | None:
        """The number and the exponents, if it is one term in positive parameters."""
        top, bottom = self.parts(c)
        used = polynomials.variables(top, bottom)
        if len(top) + len(bottom) > 2 or not all(self._ranges[i].is_positive for i in used):
            return None
        ((above, a),), ((below, b),) = top.items(), bottom.items()
        return Fraction(a, b), tuple(m - n for m, n in zip(above, below, strict=True))

    def _value(self, tree: Tree) -> Any:
        if tree not in self._values:
            self._values[tree] = self._applied(tree.head, *map(self._value, tree.operands))
        return self._values[tree]

    def _applied(self, head: str, *operands: Any) -> Any:
        if not operands and head[0].isdigit():
            return rational(head)
        if len(operands) != 2:
            raise Undecided(f"a formula holds {head:.40}, which is not read here")
        left, right = operands
        if head in "+-":
            return added(left, right if head == "+" else right * -1)
        if head in "*/":
            return left * (right if head == "*" else raised(self, right, Fraction(-1)))
        if not isinstance(right, Fraction):
            raise NotRational
        if right.denominator > 1:
            is_positive = self.is_positive(factor_and_roots(left)[0])
            require(is_positive, "a root is of something that is not positive")
        return raised(self, left, right)

    def read_rate(self, text: str) -> Any:
        """A formula that is finite throughout. It may be a root, if its square is a quotient."""
        value = self._value(parse(text))
        if isinstance(value, Radical) and isinstance(value * value, Radical):
            raise NotRational
        _, bottom = self.parts(factor_and_roots(value)[0])
        require(self._sign(bottom, strict=True), f"{text:.40} has a pole inside the ranges")
        return value

    def read(self, text: str, poles: bool = False) -> Any:
        if isinstance(value := self.read_rate(text), Radical):
            raise NotRational
        return value

    def read_constant(self, text: str) -> Any:
        """Nothing here changes with t or k."""
        return self.read(text)

    def later(self, steps: int) -> Parameters:
        return self

    def derivative(self, c: Any) -> Fraction:
        return Fraction(0)

    def is_nonnegative(self, c: Any) -> bool:
        return not c or self._has_positive_sign(c, strict=False)

    def is_positive(self, c: Any) -> bool:
        """Whether c > 0 throughout."""
        return bool(c) and self._has_positive_sign(c, strict=True)

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        """Symmetric elimination. No entry has a pole, so at a pivot's zeros continuity serves."""
        M = gram_matrix(form, vectors)
        while M:
            (pivot, *top), *rest = M
            if not self.is_nonnegative(pivot) or (not pivot and any(top)):
                return False
            shares = [b / pivot for b in top] if pivot else top
            M = [[a - row[0] * b for a, b in zip(row[1:], shares, strict=True)] for row in rest]
        return True

    def _has_positive_sign(self, c: Any, strict: bool) -> bool:
        top, bottom = (self._sign(part, strict) for part in self.parts(c))
        return top is not None and top == bottom

    def _sign(self, p: Polynomial, strict: bool) -> int | None:
        """1 or −1; or None if p changes sign, or with `strict` vanishes, in the ranges."""
        key = frozenset(p.items()), strict
        if key not in self._signs:
            roots, rest = self._without_squares(p)
            vanishes = strict and not all(self._sign(root, strict) for root in roots)
            self._signs[key] = (
                None if vanishes else self._sign_up_to(rest, len(self.origin), strict)
            )
        return self._signs[key]

    def _without_squares(self, p: Polynomial) -> tuple[list[Polynomial], Polynomial]:
        """Polynomials h and the q for which p = q·Π h². A repeated factor divides a derivative."""
        roots = []
        for place in polynomials.variables(p):
            while slope := polynomials.derivative(p, place):
                repeated = common_divisor(p, slope)
                h = common_divisor(repeated, over(p, repeated))
                rest = polynomials.divided(p, product(h, h))
                if len(h) == 1 or rest is None:
                    break
                roots.append(h)
                p = rest
            # The root of a parameter that may be negative is no variable, but its powers are.
            even = min(powers[place] for powers in p) // (2 * ROOT) * ROOT
            if even and not self._ranges[place].is_positive:
                roots.append({with_power(self.origin, place, even): 1})
                p = over(p, product(roots[-1], roots[-1]))
        return roots, p

    def _sign_up_to(self, p: Polynomial, count: int, strict: bool) -> int | None:
        """The first `count` variables are parameters, and the others any positive numbers."""
        if not count:
            return orthant_sign(p, strict)
        place = count - 1
        if place not in polynomials.variables(p):
            return self._sign_up_to(p, place, strict)
        stride = math.gcd(ROOT, *(powers[place] for powers in p))
        low, high, is_exact = self._ends(place, ROOT // stride)
        if not is_exact:
            # A factor that needs no root may vanish at an end, so it must not see a wider range.
            parts = polynomials.split(p, place, lambda n: n % ROOT).values()
            plain = functools.reduce(common_divisor, parts)
            if place in polynomials.variables(plain):
                signs = [self._sign_up_to(q, count, strict) for q in (plain, over(p, plain))]
                return signs[0] and signs[1] and signs[0] * signs[1]
        top, bottom = self._covering(place, low, high)
        moved = polynomials.substituted(p, place, top, bottom, stride)
        sign, side = (self._sign_up_to(q, place, strict) for q in (moved, bottom))
        if sign is None and not is_exact:
            raise Undecided("the root of a range's end is not rational in the parameters")
        degree = max(powers[place] for powers in p) // stride
        return sign and side and sign * side**degree

    def _covering(self, place: int, low: Any, high: Any) -> tuple[Polynomial, Polynomial]:
        """The quotient that rises from low to high as the variable s at that place does from 0."""
        s = self.term(with_power(self.origin, place, 1))
        if low is None:
            return self.parts(s - 1 / s if high is None else high - 1 / s)
        if high is not None:
            return self.parts((low + high * s) / (1 + s))
        return self.parts(low * (1 + s) if low and self._ranges[place].is_positive else low + s)

    def _ends(self, place: int, root: int) -> tuple[Any, Any, bool]:
        """Those of a parameter's root; or if they are not rational, ends that lie further out."""
        low, high, _ = self._ranges[place]
        (low, is_low_exact), (high, is_high_exact) = (
            self._root_of_end(end, root, is_high) for end, is_high in ((low, False), (high, True))
        )
        return low, high, is_low_exact and is_high_exact

    def _root_of_end(self, end: Any, root: int, is_high: bool) -> tuple[Any, bool]:
        if root == 1 or not end:
            return end, True
        monomial = self.monomial(end)
        if monomial is None or any(n % root for n in monomial[1]):
            return None if is_high else Fraction(0), False
        number, powers = monomial
        bottom = number.denominator << _BITS
        near = Fraction(_whole_root(int(number * bottom**root), root), bottom)
        is_exact = near**root == number
        if is_high and not is_exact:
            near += Fraction(1, bottom)
        return self.term(tuple(n // root for n in powers)) * near, is_exact


def _whole_root(n: int, root: int) -> int:
    """The largest whole number whose power is at most n."""
    found = 0
    for bit in reversed(range(n.bit_length() // root + 1)):
        if (found | 1 << bit) ** root <= n:
            found |= 1 << bit
    return found
