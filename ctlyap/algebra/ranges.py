"""Open ranges of parameters, and the signs of formulas over them. No answer is a guess.

A formula is factored. In each factor the last parameter x, or its root, is written through a new
variable s > 0, as (low + high·s)/(1 + s). What results is factored again, and so on until every
variable is just any positive number. `orthant` decides the rest.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.orthant import orthant_sign
from ctlyap.algebra.polynomials import by_monomial, factored, moved
from ctlyap.algebra.rationals import simplest
from ctlyap.algebra.region import Region
from ctlyap.algebra.ring import Formula, Generator, Scalar, common_field, symbols_in

type Point = Mapping[Generator, fmpq]
"""A value for each parameter."""

_PARAMETERS = ("symbol", "real")
_BITS = 400
_WIDTH = fmpq(1, 10)
_SHARES = (HALF, *(s for n in (10, 1000, 4, 10**6) for s in (fmpq(1, n), 1 - fmpq(1, n))))
_MOST_SAMPLES = 120


class Range(NamedTuple):
    """low < symbol < high, where None is infinite. The ends are formulas in earlier symbols.

    The symbol's kind is "symbol" if `low` is 0 or positive throughout, and else "real".
    """

    symbol: Generator
    low: Scalar | None
    high: Scalar | None

    def at(self, values: Mapping[Generator, Scalar]) -> Range:
        """The range where the earlier symbols have these values."""
        return Range(self.symbol, *(end and substitute(end, values) for end in self[1:]))

    def covering(self, s: Scalar, root: int = 1) -> Scalar:
        """symbol^(1/root), as a function of s that rises through its range as s does from 0."""
        low, high = (end and power(end, fmpq(1, root)) for end in (self.low, self.high))
        if low is None:
            return s - 1 / s if high is None else high - 1 / s
        if high is not None:
            return (low + high * s) / (1 + s)
        return low * (1 + s) if low and self.symbol.is_positive else low + s

    def texts(self) -> list[str | None]:
        """Its name and its ends."""
        ends = (None if end is None else number_text(end) for end in (self.low, self.high))
        return [self.symbol.name, *ends]

    def __str__(self) -> str:
        name, low, high = self.texts()
        if low is None:
            return f"real {name}" if high is None else f"{name} < {high}"
        return f"{name} > {low}" if high is None else f"{low} < {name} < {high}"


@dataclass(frozen=True)
class Ranges(Region):
    """The parameters' values that a claim is about. Any other positive symbol is free."""

    each: tuple[Range, ...] = ()

    def __iter__(self) -> Iterator[Range]:
        return iter(self.each)

    def __len__(self) -> int:
        return len(self.each)

    def __str__(self) -> str:
        """Such as `0 < mu < L`, in which `L > 0` goes without saying."""
        implied = {own.high for own in self if own.low == 0}
        is_implied = [own[1:] == (ZERO, None) and own.symbol**1 in implied for own in self]
        return " and ".join(
            str(own) for own, skip in zip(self, is_implied, strict=True) if not skip
        )

    @cached_property
    def symbols(self) -> tuple[Generator, ...]:
        """The parameters, each after those that its ends hold."""
        return tuple(own.symbol for own in self)

    @cached_property
    def named(self) -> dict[str, Scalar]:
        """Each parameter as a scalar, by its name."""
        return {symbol.name: symbol**1 for symbol in self.symbols}

    def covers(self, *values: Scalar) -> bool:
        """Whether each symbol in the values has a range."""
        return symbols_in(*values).issubset(self.symbols)

    def sign(self, value: Scalar, strict: bool = False) -> int | None:
        if isinstance(value, fmpq):
            return balls.sign(value)
        result = 1
        for polynomial in (value.top, value.bottom):
            content, factors = factored(polynomial)
            result *= balls.sign(content)
            for part, count in factors:
                factor = value.field.quotient(part)
                if count % 2 == 0 and not strict and _is_plain(factor):
                    continue
                if not (sign := _sign_of_factor(self, factor, strict)):
                    return None
                result *= sign**count
        return result

    def is_nonzero(self, value: Scalar) -> bool:
        """Whether it can be shown to have no zero and no pole."""
        return bool(self.sign(value, strict=True))

    def is_smooth(self, value: Scalar) -> bool:
        """Whether it can be shown that no root, logarithm or quotient in it meets a zero."""
        if isinstance(value, fmpq):
            return True
        if not all(map(self._generator_is_smooth, value.field.roots)):
            return False
        return self.is_nonzero(value.field.quotient(value.bottom))

    def _generator_is_smooth(self, generator: Generator) -> bool:
        if generator.kind in ("radicand", "power", "log"):
            if not self.is_positive(generator.arguments[0]):
                return False
        elif generator.kind not in (*_PARAMETERS, "pi", "exp", "sin", "cos"):
            return False
        return all(map(self.is_smooth, generator.arguments))

    def contains(self, point: Point) -> bool:
        """Whether the point lies strictly inside."""
        for symbol, low, high in self:
            if low is not None and not substitute(low, point) < point[symbol]:
                return False
            if high is not None and not substitute(high, point) > point[symbol]:
                return False
        return True

    def point(
        self,
        shares: Sequence[fmpq],
        roots: Mapping[Generator, int] | None = None,
        width: fmpq = _WIDTH,
    ) -> dict[Generator, fmpq]:
        """A point in short rationals, with each parameter at about that share of its range.

        A parameter that has a q in `roots` has a rational q-th root. The odds share/(1 − share)
        are met to within the relative `width`.
        """
        point: dict[Generator, fmpq] = {}
        for own, share in zip(self, shares, strict=True):
            root, odds = (roots or {}).get(own.symbol, 1), share / (1 - share)
            sides = (odds * (1 - width), odds / (1 - width))
            window = (own.at(point).covering(side, root) for side in sides)
            point[own.symbol] = simplest(*map(approximation, window)) ** root
        return point

    def samples(self, roots: Mapping[Generator, int] | None = None) -> Iterator[Point]:
        """The middle, then the points that differ from it in one parameter, in two, and so on."""
        count = max(n for n in range(3, len(_SHARES) + 1) if n ** len(self) <= 10_000)
        choices = product(range(count), repeat=len(self))
        ordered = sorted(choices, key=lambda places: (sum(map(bool, places)), sum(places)))
        for places in ordered[:_MOST_SAMPLES]:
            yield self.point([_SHARES[place] for place in places], roots)


NO_RANGES = Ranges()


def point_text(point: Point) -> str:
    """Such as `L = 1, mu = 0.25`."""
    return ", ".join(f"{symbol.name} = {number_text(value)}" for symbol, value in point.items())


def approximation(constant: Scalar) -> fmpq:
    """A rational as it is, and an irrational to a hundred digits."""
    if isinstance(constant, fmpq):
        return constant
    return balls.midpoint(balls.enclosure(constant, {}, _BITS))


def _is_plain(value: Scalar) -> bool:
    """Whether it holds only parameters and their roots, and so cannot be 0 in disguise."""
    return isinstance(value, fmpq) or all(g.kind in _PARAMETERS for g in value.field.generators)


def _any_positive(generator: Generator) -> Scalar:
    """A new variable, under a name that no user can write."""
    return Generator("symbol", name=f"in place of {generator.text}") ** 1


@lru_cache(maxsize=4096)
def _sign_of_factor(ranges: Ranges, factor: Scalar, strict: bool) -> int | None:
    """Of a polynomial."""
    if isinstance(factor, fmpq):
        return balls.sign(factor)
    generators = factor.field.generators
    for generator in generators:  # The outermost come first.
        if generator.symbols and generator.kind not in _PARAMETERS:
            return _sign_with_function(ranges, factor, generator, strict)
    for own in reversed(ranges.each):
        if own.symbol in generators and (own.low, own.high) != (ZERO, None):
            return _sign_over_one(ranges, factor, own, strict)
    if not all(symbol.is_positive for symbol in symbols_in(factor)):
        return None
    for side in (1, -1):
        lower = _with_rational_coefficients(factor, side)
        if lower is not None and orthant_sign(lower, strict) == 1:
            return side
    return None


def _sign_over_one(ranges: Ranges, factor: Formula, own: Range, strict: bool) -> int | None:
    """With the last of its parameters written through a positive variable."""
    image = own.covering(_any_positive(own.symbol), factor.field.roots[own.symbol])
    field = common_field([factor, image])
    polynomial, place = field.parts(factor)[0], field.generators.index(own.symbol)
    top, bottom = field.parts(image)
    above = ranges.sign(field.quotient(moved(polynomial, place, top, bottom)), strict)
    below = ranges.sign(field.quotient(bottom), strict)
    return above and below and above * below ** int(polynomial.degrees()[place])


def _sign_with_function(
    ranges: Ranges, factor: Formula, generator: Generator, strict: bool
) -> int | None:
    """a + b·√r has the sign of its larger term. Failing that, a positive function is any number."""
    field, place = factor.field, factor.field.generators.index(generator)
    if generator.kind == "radicand" and field.roots[generator] == 2:
        b, a = map(field.quotient, divmod(factor.top, field.context.gen(place)))
        excess = ranges.sign(a**2 - b**2 * generator.arguments[0], strict)
        if excess and (sign := ranges.sign(a if excess == 1 else b, strict)):
            return sign
    if not generator.is_positive:
        return None
    return ranges.sign(substitute(factor, {generator: _any_positive(generator)}), strict=True)


def _with_rational_coefficients(factor: Formula, side: int) -> fmpq_mpoly | None:
    """A lower bound of side·factor, in which constants such as √2 are rounded down."""
    field, polynomial = factor.field, factor.top * side
    constants = [k for k, generator in enumerate(field.generators) if not generator.symbols]
    if not constants:
        return polynomial
    terms = {}
    for powers, part in by_monomial(polynomial, constants).items():
        coefficient = field.quotient(part)
        if not isinstance(coefficient, fmpq):
            ball = balls.tight_enclosure(coefficient, {})
            if not ball.is_finite():
                return None
            coefficient = balls.midpoint(ball) - balls.midpoint(ball.rad())
        terms[powers] = coefficient
    return field.context.from_dict(terms)


def roots_in(*values: Scalar) -> dict[Generator, int]:
    """For each parameter in the values, the q for which they are rational in its q-th root."""
    roots = common_field([ONE, *values]).roots
    return {generator: q for generator, q in roots.items() if generator.kind in _PARAMETERS}
