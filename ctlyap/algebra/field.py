"""Formulas as ratios of polynomials in a few generators, where a zero can be recognised.

A generator is t, a symbol, a root of one, an exponential, or any other function taken whole. Not
every relation between generators is known here, so a zero may go unnoticed, but none is invented.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from ctlyap.algebra.formulas import T, formula, plain
from ctlyap.errors import ModelError, TooHard

_MAX_ROOT = 100_000
_MAX_DEGREE = 10**8
MAX_TERMS = 20_000


class Ratio:
    """A quotient of polynomials in lowest terms."""

    __slots__ = ("bottom", "field", "top")

    def __init__(self, field: Field, top: Any, bottom: Any) -> None:
        if len(top) + len(bottom) > MAX_TERMS or top.total_degree() > _MAX_DEGREE:
            raise TooHard("a formula grows too long")
        for relation in field.relations:
            top, bottom = top % relation, bottom % relation
        if not bottom:
            raise ModelError("division by zero")
        common = top.gcd(bottom) * bottom.leading_coefficient()
        self.field, self.top, self.bottom = field, top / common, bottom / common

    def __bool__(self) -> bool:
        return bool(self.top)

    def __add__(self, other: Any) -> Ratio:
        other = self.field(other)
        return Ratio(
            self.field,
            self.top * other.bottom + other.top * self.bottom,
            self.bottom * other.bottom,
        )

    def __mul__(self, other: Any) -> Ratio:
        other = self.field(other)
        return Ratio(self.field, self.top * other.top, self.bottom * other.bottom)

    def __neg__(self) -> Ratio:
        return self * -1

    def __sub__(self, other: Any) -> Ratio:
        return self + -self.field(other)

    def __rsub__(self, other: Any) -> Ratio:
        return self.field(other) - self

    def __truediv__(self, other: Any) -> Ratio:
        return self * self.field(other) ** -1

    def __rtruediv__(self, other: Any) -> Ratio:
        return self.field(other) / self

    def __pow__(self, power: int) -> Ratio:
        top, bottom = (self.top, self.bottom) if power >= 0 else (self.bottom, self.top)
        terms = max(len(top), len(bottom))
        if terms > 1 and math.comb(abs(power) + terms - 1, terms - 1) > MAX_TERMS:
            raise TooHard("a formula grows too long")
        return Ratio(self.field, top ** abs(power), bottom ** abs(power))

    __radd__, __rmul__ = __add__, __mul__

    @property
    def formula(self) -> Any:
        """The same as a sympy expression."""
        return plain(self.field.expression(self.top) / self.field.expression(self.bottom))


def _radicals(node: Any) -> Iterator[tuple[Any, Any, Any]]:
    """A power as factors base^(share·term), each with a rational share."""
    base, exponent = node.as_base_exp()
    content, rest = (base, sp.S.One) if base.is_Rational else base.as_content_primitive()
    primes = sp.factorrat(content, limit=1000) if content > 0 else {}
    for part in sp.Add.make_args(sp.expand(exponent)):
        share, term = part.as_coeff_Mul(rational=True)
        if content <= 0:
            raise TooHard("a power has a negative base")
        yield from ((sp.Integer(prime), term, share * count) for prime, count in primes.items())
        if rest != 1:
            yield rest, term, share


def _is_radical(node: Any) -> bool:
    return node is sp.E or node.func is sp.exp or (node.is_Pow and not node.exp.is_Integer)


class Field:
    """The generators that some formulas need. `field(formula)` converts one of them."""

    def __init__(self, formulas: Iterable[Any]) -> None:
        self._roots: dict[tuple[Any, Any], int] = {}
        self._seen: dict[Any, Ratio] = {}
        for value in formulas:
            if isinstance(value, sp.Basic):
                self._collect(value)
        # Time is written through one root of t + offset, the one of highest degree.
        shifts = [key for key in self._roots if key[1] == 1 and (key[0] - T).is_Rational]
        if math.prod(self._roots[key] for key in shifts) > 10 * _MAX_ROOT:
            raise TooHard("a formula has too many roots of high degree")
        clock = max(shifts, key=lambda key: (self._roots[key], key[0] == T), default=(T, sp.S.One))
        self.offset, self.root = plain(clock[0] - T), self._roots.setdefault(clock, 1)
        if self._roots.get((T, 1)) == 1 and clock[0] != T:
            del self._roots[T, 1]
        keys = [
            *sorted(self._roots.keys() - {clock}, key=lambda key: (key[0].is_Symbol, str(key))),
            clock,
        ]
        self.generators = [base ** (term / self._roots[base, term]) for base, term in keys]
        """The last is (t + offset)^(1/root)."""
        self.context = fmpq_mpoly_ctx.get(("g", len(keys)), "lex")
        self._named = dict(zip(keys, self.context.gens(), strict=True))
        self.relations: list[Any] = []
        self._one = self.context.constant(1)
        self._seen[T] = Ratio(self, self._named[clock] ** self.root - self.offset, self._one)
        for (base, term), degree in self._roots.items():
            if term == 1 and (base, term) != clock and self._defined(base):
                value = self(base)
                self.relations.append(self._named[base, term] ** degree * value.bottom - value.top)

    @staticmethod
    def _defined(base: Any) -> bool:
        return bool(base == T or base.is_Rational or base.is_Add or base.is_Mul)

    def _collect(self, node: Any) -> None:
        if _is_radical(node):
            for base, term, share in _radicals(node):
                self._roots[base, term] = math.lcm(share.q, self._roots.get((base, term), 1))
                if self._roots[base, term] > _MAX_ROOT:
                    raise TooHard(f"an exponent has a denominator above {_MAX_ROOT}")
                if term == 1 and self._defined(base):
                    self._collect(base)
        elif node.is_Add or node.is_Mul or node.is_Pow:
            for argument in node.args:
                self._collect(argument)
        elif not node.is_Rational:
            self._roots.setdefault((node, sp.S.One), 1)

    def __call__(self, value: Any) -> Ratio:
        if isinstance(value, Ratio):
            return value
        if isinstance(value, int | fmpq | sp.Rational):
            return Ratio(self, self.context.constant(plain(value)), self._one)
        if value not in self._seen:
            self._seen[value] = self._convert(value)
        return self._seen[value]

    def _convert(self, node: Any) -> Ratio:
        if node.is_Add:
            return sum(map(self, node.args), self(0))
        if node.is_Mul:
            return math.prod(map(self, node.args), start=self(1))
        if node.is_Pow and node.exp.is_Integer:
            return self(node.base) ** int(node.exp)
        parts = _radicals(node) if _is_radical(node) else [(node, sp.S.One, 1)]
        factors = (
            Ratio(self, self._named[base, term], self._one) ** int(share * self._roots[base, term])
            for base, term, share in parts
        )
        return math.prod(factors, start=self(1))

    def expression(self, polynomial: Any) -> Any:
        """A polynomial as a sympy expression."""
        terms = (
            formula(c)
            * sp.Mul(*(g ** int(n) for g, n in zip(self.generators, powers, strict=True)))
            for powers, c in polynomial.terms()
        )
        return sp.Add(*terms)


def simplified(value: Any) -> Any:
    """A formula in lowest terms; a rational if it is one."""
    return Field([value])(value).formula
