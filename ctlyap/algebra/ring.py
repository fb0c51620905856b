"""The one ring of coefficients: rationals, and quotients of polynomials in a few generators.

A `Scalar` is a rational or a `Formula`. Arithmetic keeps a formula in lowest terms, on no more
generators than it needs, and returns a rational whenever the result is one. So `not value` is the
test for zero.

A generator is t, k, a parameter, or a function taken whole, such as log(t + 1). A positive one may
enter through a root. With g = (t + 1)^(1/2), for example, t/√(t + 1) is (g² − 1)/g.

The test for zero is complete for parameters and one root of t + a. Other relations, such as
sin² + cos² = 1, are not known here: a zero may then go unnoticed, but none is ever invented.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from ctlyap.algebra import balls, printing
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.polynomials import MAX_TERMS, degrees, lowest_terms, strides
from ctlyap.errors import ModelError, TooHard

type Scalar = fmpq | Formula
type Roots = frozenset[tuple[Generator, int]]
"""Generators G, each with the q for which G^(1/q) is a variable of the polynomials."""

MAX_PERIOD = 62
CYCLE_AND_STEP = "beside k or x[0], coefficients that cycle need --steps"


@dataclass(frozen=True)
class Generator:
    """A quantity that the ring does not take apart. `functions` makes those with arguments.

    kind          arguments            meaning
    symbol                             t, k or a parameter, which stands for any positive number
    real                               a parameter whose range holds numbers that are not positive
    placeholder                        any number, to be filled in later
    pi                                 π
    radicand      b                    the polynomial b, which enters only through a root
    exp           u                    exp(u)
    power         b, u                 b^u, where u is not rational; or u = 1, for a sum
                                       whose power is too high to expand
    log, sin, …   u                    that function of u
    integral      h, start, end        the integral of h(t) from start to end
    cycle         the values           the value at step k mod their number
    term          n                    the term k + n of a sequence, or of any function of k
    """

    kind: Literal[
        "symbol",
        "real",
        "placeholder",
        "pi",
        "radicand",
        "exp",
        "power",
        "log",
        "sin",
        "cos",
        "tan",
        "integral",
        "cycle",
        "term",
    ]
    arguments: tuple[Scalar, ...] = ()
    name: str = ""

    @property
    def is_positive(self) -> bool:
        """Whether it is positive wherever it is defined. Only then does it have roots."""
        return self.kind in ("symbol", "pi", "radicand", "exp", "power")

    @cached_property
    def symbols(self) -> frozenset[Generator]:
        """The symbols that it depends on."""
        if self.kind in ("symbol", "real", "placeholder"):
            return frozenset([self])
        if self.kind == "term":
            return frozenset([STEP])
        if self.kind == "integral":
            integrand, _, end = self.arguments
            return (symbols_in(integrand) - {TIME}) | symbols_in(end)
        return symbols_in(*self.arguments)

    @cached_property
    def depth(self) -> int:
        """How deep functions and roots lie within each other, counting this one."""
        inner = (generator.depth for generator in generators_in(*self.arguments))
        return 1 + max(inner, default=0) if self.arguments else 0

    @cached_property
    def text(self) -> str:
        """The generator in the equation language."""
        return printing.generator_text(self)

    @cached_property
    def _hash(self) -> int:
        return hash((self.kind, self.arguments, self.name))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Generator, (self.kind, self.arguments, self.name)

    def __pow__(self, exponent: fmpq | int) -> Scalar:
        """G^exponent, as a scalar."""
        exponent = fmpq(exponent)
        if self.kind == "radicand" and exponent.q == 1:
            return self.arguments[0] ** int(exponent)
        field = field_of(frozenset([(self, int(exponent.q))]))
        monomial = field.image(self, int(exponent.q)) ** abs(exponent.p)
        if exponent < 0:
            return field.quotient(field.one, monomial)
        return field.quotient(monomial, field.one)


TIME, STEP = Generator("symbol", name="t"), Generator("symbol", name="k")


class Field:
    """The variables in which the polynomials of a formula are written.

    If t has no root of its own, the highest root g of any t + a replaces it, by t = g^q − a. That
    g is the `clock`. Each other radicand b has the relation g^q = b, by which products are reduced.
    """

    def __init__(self, roots: Mapping[Generator, int]) -> None:
        self.roots = roots
        self.clock: Generator | None = None
        self.offset, self._replaced = ZERO, None
        for generator in sorted(
            roots, key=lambda g: (roots[g], g.text) if g.arguments else (0, "")
        ):
            shifted = _as_shifted_time(generator)
            if shifted and roots[shifted[0]] == 1:
                self.clock, (self._replaced, self.offset) = generator, shifted
        # A radicand comes before what it is made of, so that g^q leads its relation.
        kept = [generator for generator in roots if generator != self._replaced]
        self.generators = sorted(kept, key=lambda g: (g == self.clock, -g.depth, g.text, g.kind))
        self.context = fmpq_mpoly_ctx.get(("g", len(kept)), "lex")
        self.one = self.context.constant(1)
        self.has_roots = any(root > 1 for root in roots.values())
        self.has_cycles = any(generator.kind == "cycle" for generator in roots)
        self.relations = [
            self.image(generator, 1) - self._embedded_base(generator)
            for generator in self.generators
            if generator.kind == "radicand" and generator != self.clock
        ]

    def image(self, generator: Generator, root: int) -> fmpq_mpoly:
        """generator^(1/root), as a polynomial here."""
        if self.clock and generator == self._replaced:
            return self.image(self.clock, 1) - self.offset
        if generator not in self.roots:
            return self._embedded_base(generator)
        variable = self.context.gen(self.generators.index(generator))
        return variable ** (self.roots[generator] // root)

    def _embedded_base(self, radicand: Generator) -> fmpq_mpoly:
        return self.parts(radicand.arguments[0])[0]

    def parts(self, value: Scalar | int) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """The numerator and the denominator of a scalar, as polynomials here."""
        if not isinstance(value, Formula):
            return self.context.constant(value), self.one
        if value.field is self:
            return value.top, value.bottom
        images = _images(value.field, self)
        top = value.top.compose(*images, ctx=self.context)
        return top, value.bottom.compose(*images, ctx=self.context)

    def variable(self, place: int) -> Scalar:
        """One variable, as a scalar."""
        return self.quotient(self.context.gen(place), self.one)

    def quotient(self, top: fmpq_mpoly, bottom: fmpq_mpoly | None = None) -> Scalar:
        """top/bottom, in lowest terms and in the smallest field that holds it."""
        top, bottom = lowest_terms(self, top, self.one if bottom is None else bottom)
        if not top:
            return ZERO
        if top.is_constant() and bottom.is_constant():
            return top.leading_coefficient()
        if self.has_cycles and not self._is_sole_variable(top, bottom):
            return self._as_one_cycle(top, bottom)
        return self._in_smallest_field(top, bottom)

    def _is_sole_variable(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> bool:
        return bottom.is_one() and self.context.gens() == (top,)

    def _as_one_cycle(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Scalar:
        """A function of cycles is worked out at each step."""
        if any(generator.kind != "cycle" for generator in self.generators):
            in_k = any(STEP in generator.symbols for generator in self.generators)
            raise ModelError(CYCLE_AND_STEP if in_k else _BAD_CYCLE)
        cycles = [[rational(value) for value in g.arguments] for g in self.generators]
        steps = range(common_period(len(values) for values in cycles))
        points = ([values[k % len(values)] for values in cycles] for k in steps)
        return cycle([top(*point) / bottom(*point) for point in points])

    def _in_smallest_field(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Scalar:
        """A variable G^(1/q) whose exponents are all multiples of n becomes G^(n/q)."""
        if not self.has_roots and all(degrees(top, bottom)):
            return Formula(self, top, bottom)
        spacings = strides(top, bottom)
        roots = [self.roots[generator] for generator in self.generators]
        divisors = list(map(math.gcd, spacings, roots, strict=True))
        needed = {g: roots[k] // divisors[k] for k, g in enumerate(self.generators) if spacings[k]}
        smaller = field_of(frozenset(needed.items()))
        if smaller.roots == self.roots:
            return Formula(self, top, bottom)
        images = [
            smaller.image(generator, needed[generator]) if generator in needed else smaller.one
            for generator in self.generators
        ]
        top, bottom = (
            part.deflate(divisors).compose(*images, ctx=smaller.context) for part in (top, bottom)
        )
        return smaller.quotient(top, bottom)


def rational(value: Scalar) -> fmpq:
    """A scalar that is known to be no formula."""
    assert isinstance(value, fmpq)
    return value


def _as_shifted_time(generator: Generator) -> tuple[Generator, fmpq] | None:
    """t or k, and a, if the generator is the radicand t + a or k + a."""
    if generator.kind == "radicand":
        for time in generator.symbols & {TIME, STEP}:
            if isinstance(offset := generator.arguments[0] - time**1, fmpq):
                return time, offset
    return None


@lru_cache(maxsize=1024)
def field_of(roots: Roots) -> Field:
    """The field with these roots, and with all that their radicands are made of."""
    closed: dict[Generator, int] = {}
    pending = list(roots)
    while pending:
        generator, root = pending.pop()
        if generator.kind != "radicand" or root > 1:
            closed[generator] = math.lcm(root, closed.get(generator, 1))
        if generator.kind == "radicand" and isinstance(base := generator.arguments[0], Formula):
            pending += base.field.roots.items()
    if frozenset(closed.items()) != roots:
        return field_of(frozenset(closed.items()))
    return Field(closed)


def common_field(values: Iterable[Scalar]) -> Field:
    """The smallest field that holds all these scalars."""
    fields = {value.field for value in values if isinstance(value, Formula)}
    return field_of(frozenset(pair for field in fields for pair in field.roots.items()))


@lru_cache(maxsize=1024)
def _joined(first: Field, second: Field) -> Field:
    return field_of(frozenset([*first.roots.items(), *second.roots.items()]))


@lru_cache(maxsize=1024)
def _images(source: Field, target: Field) -> list[fmpq_mpoly]:
    return [target.image(generator, source.roots[generator]) for generator in source.generators]


class Formula:
    """top/bottom, which is not a rational. Make one from `T`, `symbol` and `functions`."""

    def __init__(self, field: Field, top: fmpq_mpoly, bottom: fmpq_mpoly) -> None:
        self.field, self.top, self.bottom = field, top, bottom

    def _field_with(self, other: Scalar | int) -> Field:
        if not isinstance(other, Formula):
            return self.field
        if self._terms * other._terms > 100 * MAX_TERMS:
            raise TooHard("a formula grows too long")
        return self.field if other.field is self.field else _joined(self.field, other.field)

    @property
    def _terms(self) -> int:
        return len(self.top) + len(self.bottom)

    def __add__(self, other: Scalar | int) -> Scalar:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if not other:
            return self
        field = self._field_with(other)
        (a, b), (c, d) = field.parts(self), field.parts(other)
        return field.quotient(a * d + c * b, b * d)

    def __mul__(self, other: Scalar | int) -> Scalar:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if not other:
            return ZERO
        if not isinstance(other, Formula) and not self.field.has_cycles:
            return Formula(self.field, self.top * other, self.bottom)
        field = self._field_with(other)
        (a, b), (c, d) = field.parts(self), field.parts(other)
        return field.quotient(a * c, b * d)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Scalar:
        return self * -1

    def __sub__(self, other: Scalar | int) -> Scalar:
        return self + -other

    def __rsub__(self, other: Scalar | int) -> Scalar:
        return -self + other

    def __truediv__(self, other: Scalar | int) -> Scalar:
        return self * (other if isinstance(other, Formula) else fmpq(other)) ** -1

    def __rtruediv__(self, other: Scalar | int) -> Scalar:
        return self**-1 * other

    def __pow__(self, power: int) -> Scalar:
        top, bottom = (self.top, self.bottom) if power >= 0 else (self.bottom, self.top)
        terms = max(len(top), len(bottom))
        if math.comb(abs(power) + terms - 1, terms - 1) > MAX_TERMS:
            raise TooHard("a formula grows too long")
        return self.field.quotient(top ** abs(power), bottom ** abs(power))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if not isinstance(other, Formula):
            return False
        field = self.field
        if other.field is field and not field.relations:
            return self.top == other.top and self.bottom == other.bottom
        return other.field.roots.keys() == field.roots.keys() and not self - other

    @cached_property
    def _hash(self) -> int:
        return hash((frozenset(self.field.roots), str(self.top), str(self.bottom)))

    def __hash__(self) -> int:
        return self._hash

    def __lt__(self, other: Scalar | int) -> bool:
        """Only constants, such as √2, are ordered. See `signs` for the others."""
        return balls.sign(self - other) < 0

    def __gt__(self, other: Scalar | int) -> bool:
        return balls.sign(self - other) > 0

    def __le__(self, other: Scalar | int) -> bool:
        return not self > other

    def __ge__(self, other: Scalar | int) -> bool:
        return not self < other

    def __abs__(self) -> Scalar:
        return -self if self < 0 else self

    def __float__(self) -> float:
        return balls.to_float(self)

    @cached_property
    def _text(self) -> str:
        return printing.formula_text(self)

    def __repr__(self) -> str:
        """The formula in the equation language."""
        return self._text

    def __reduce__(self) -> tuple[object, ...]:
        terms = [dict(part.terms()) for part in (self.top, self.bottom)]
        return _restored, (list(self.field.roots.items()), *terms)

    def _sympy_(self) -> object:
        """What `sympy.sympify` makes of it."""
        from ctlyap.algebra.as_sympy import as_sympy

        return as_sympy(self)


_OPERANDS = (Formula, fmpq, int)
_BAD_CYCLE = f"a cycle has at most {MAX_PERIOD} steps, and each is a number"


def _restored(roots: list[tuple[Generator, int]], *parts: dict[tuple[int, ...], fmpq]) -> Formula:
    field = field_of(frozenset(roots))
    return Formula(field, *map(field.context.from_dict, parts))


def symbol(name: str) -> Scalar:
    """A parameter that stands for every positive number."""
    return Generator("symbol", name=name) ** 1


def term(name: str, later: int = 0) -> Scalar:
    """name[k + later], of a sequence that only the model knows."""
    return Generator("term", (fmpq(later),), name) ** 1


def cycle(values: Sequence[Scalar]) -> Scalar:
    """The coefficient that takes these values in turn, from step 0 on."""
    if len(values) > MAX_PERIOD or not all(isinstance(value, fmpq) for value in values):
        raise ModelError(_BAD_CYCLE)
    if all(value == values[0] for value in values):
        return values[0]
    return Generator("cycle", tuple(values)) ** 1


def common_period(periods: Iterable[int]) -> int:
    """The number of steps after which cycles of all these lengths repeat."""
    period = math.lcm(*periods)
    if period > MAX_PERIOD:
        raise ModelError(f"the coefficients repeat after {period} steps, above {MAX_PERIOD}")
    return period


def generators_in(*values: Scalar) -> set[Generator]:
    """The generators that the scalars are written in, without those inside a function."""
    return {g for value in values if isinstance(value, Formula) for g in value.field.roots}


def all_generators_in(*values: Scalar) -> set[Generator]:
    """The same, with those inside a function too."""
    outer = generators_in(*values)
    return outer.union(*(all_generators_in(*generator.arguments) for generator in outer))


def symbols_in(*values: Scalar) -> frozenset[Generator]:
    """The symbols that the scalars depend on."""
    return frozenset[Generator]().union(*(g.symbols for g in generators_in(*values)))


def varies(*values: Scalar) -> bool:
    """Whether any of the scalars depends on t."""
    return TIME in symbols_in(*values)


def depends_on_step(*values: Scalar) -> bool:
    """Whether any of the scalars depends on k, other than by a cycle."""
    return STEP in symbols_in(*values)


def holds(kind: str, *values: Scalar) -> bool:
    """Whether any of the scalars has a generator of that kind, at any depth."""
    return any(generator.kind == kind for generator in all_generators_in(*values))


def summands(value: Scalar) -> list[Scalar]:
    """The terms of the value's polynomial part, then each remaining term over the denominator."""
    if not isinstance(value, Formula):
        return [value] if value else []
    field = value.field
    whole, remainder = divmod(value.top, value.bottom)
    found = []
    for polynomial, bottom in ((whole, field.one), (remainder, value.bottom)):
        monomials = (field.context.from_dict({powers: c}) for powers, c in polynomial.terms())
        found += [field.quotient(monomial, bottom) for monomial in monomials]
    return found


T, K = TIME**1, STEP**1
