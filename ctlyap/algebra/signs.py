"""Signs of formulas for all t in an interval and all positive symbols. No answer is a guess.

A polynomial is factored, and each factor's sign is sought in this order:

1. Each generator but t is bounded, and written through a new variable y > 0. If the coefficients
   of the monomials in the y have one sign, so has the factor.
2. Those coefficients are polynomials in t, whose signs Descartes' rule and bisection decide.
3. Failing that, a function that starts on one side of 0 and moves away from it stays there.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_poly

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import derivative, log_derivative, value_at
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import ONE, ZERO, exact_power
from ctlyap.algebra.polynomials import (
    MAX_DEGREE,
    MAX_TERMS,
    MOST_FACTORED,
    by_monomial,
    factored,
    moved,
)
from ctlyap.algebra.region import Region
from ctlyap.algebra.ring import TIME, Field, Formula, Generator, Scalar, T, symbols_in, varies
from ctlyap.errors import TooHard

_WAVES = ("sin", "cos")
_HUGE = 10**300


class _Bounds(NamedTuple):
    """A variable lies between these. Only a sine or a cosine may attain them."""

    low: fmpq
    high: fmpq | None


@dataclass(frozen=True)
class Interval(Region):
    """The times strictly between `start` and `end`, which is None for ever."""

    start: fmpq = ZERO
    end: fmpq | None = None
    depth: int = 3
    """How often a sign may yet be deduced from that of a derivative."""

    def sign(self, value: Scalar, strict: bool = False) -> int | None:
        if isinstance(value, fmpq):
            return balls.sign(value)
        result = 1
        for polynomial in (value.top, value.bottom):
            sign = self._polynomial_sign(value.field, polynomial, strict)
            if sign is None:
                return None
            result *= sign
        return result

    def is_smooth(self, value: Scalar) -> bool:
        """Whether it can be shown that no root, logarithm or quotient in it meets a zero."""
        if isinstance(value, fmpq):
            return True
        if not all(map(self._generator_is_smooth, value.field.roots)):
            return False
        return self._polynomial_sign(value.field, value.bottom, strict=True) is not None

    def _generator_is_smooth(self, generator: Generator) -> bool:
        if generator.kind in ("tan", "cycle", "placeholder"):
            return False
        if generator.kind == "integral":
            integrand, start, end = generator.arguments
            if not isinstance(start, fmpq) or start > self.start or end != T:
                return False
            return Interval(start).is_smooth(integrand) and value_at(integrand, start) is not None
        if not all(map(self.is_smooth, generator.arguments)):
            return False
        needs_positive = generator.kind in ("radicand", "power", "log")
        return not needs_positive or self.is_positive(generator.arguments[0])

    def _polynomial_sign(self, field: Field, polynomial: fmpq_mpoly, strict: bool) -> int | None:
        content, factors = factored(polynomial)
        result = balls.sign(content)
        for factor, count in factors:
            if count % 2 == 0 and not strict and self._is_surely_nonzero(field, factor):
                continue
            sign = self._by_coefficients(field, factor, strict)
            if sign is None and self.depth:
                sign = self._by_derivative(field.quotient(factor), strict)
            if not sign:
                return None
            if count % 2:
                result *= sign
        return result

    def _is_surely_nonzero(self, field: Field, polynomial: fmpq_mpoly) -> bool:
        """Whether it is not 0 in disguise, as sin² + cos² − 1 is to the ring."""
        if all(g.kind == "symbol" or g == field.clock for g in field.generators):
            return True
        value = field.quotient(polynomial)
        names = sorted(symbol.name for symbol in symbols_in(value))
        point = {name: fmpq(k + 5, 7) for k, name in enumerate(names)}
        length = ONE if self.end is None else self.end - self.start
        point["t"] = self.start + length * 7 / 11
        ball = balls.tight_enclosure(value, point)
        return ball > 0 or ball < 0

    def _by_derivative(self, value: Scalar, strict: bool) -> int | None:
        first = value_at(value, self.start)
        if not varies(value) or first is None:
            return None
        inner, slope = replace(self, depth=self.depth - 1), derivative(value)
        # A function of t alone is analytic, so it cannot rest at 0. For special symbols it can.
        may_rest = strict and symbols_in(value) != {TIME}
        if may_rest and not (inner.sign(first, strict=True) or inner.sign(slope, strict=True)):
            return None
        return _common([inner.sign(first), inner.sign(slope)])

    def _by_coefficients(self, field: Field, polynomial: fmpq_mpoly, strict: bool) -> int | None:
        generators, degrees = field.generators, polynomial.degrees()
        used = [k for k, degree in enumerate(degrees) if degree > 0]
        constants = [k for k in used if not generators[k].symbols]
        # The coefficients are constants such as √2 if there are any, and else polynomials in t.
        kept = constants or [k for k in used if generators[k] in (TIME, field.clock)]
        bounded = [k for k in used if k not in kept]
        if len(polynomial) > 1 and math.prod(int(degrees[k]) + 1 for k in bounded) > MAX_TERMS:
            raise TooHard("a formula holds too many functions of t")
        for k in bounded:
            bounds = self._bounds(field, k)
            if bounds is None:
                return None
            polynomial = _onto_positive_numbers(polynomial, k, bounds)
        coefficients = by_monomial(polynomial, kept)
        waves = [k for k in bounded if generators[k].kind in _WAVES]
        if strict and waves:
            # At ±1, a wave's y is 0 or infinite, and only some of the monomials are left.
            present = {tuple(powers[k] for k in waves) for powers in coefficients}
            if len(present) < math.prod(int(degrees[k]) + 1 for k in waves):
                return None
        if constants or not kept:
            return _common(_constant_sign(field.quotient(c)) for c in coefficients.values())
        return _common(self._in_time(field, kept[0], c) for c in coefficients.values())

    def _bounds(self, field: Field, place: int) -> _Bounds | None:
        """Bounds on a variable, from its first value if it is monotone."""
        generator, variable = field.generators[place], field.variable(place)
        if generator.kind in _WAVES:
            return _Bounds(-ONE, ONE)
        if varies(variable) and self.depth:
            start = generator.arguments[1] if generator.kind == "integral" else self.start
            if not isinstance(start, fmpq) or start > self.start:
                return None
            slope = log_derivative(variable) if generator.is_positive else derivative(variable)
            may_rest = generator.symbols != {TIME}
            trend = Interval(start, self.end, self.depth - 1).sign(slope, strict=may_rest)
            first = value_at(variable, start)
            if first is not None and not symbols_in(first):
                if trend == 1:
                    return _Bounds(_rational_beside(first, above=False), None)
                if trend == -1 and generator.is_positive:
                    return _Bounds(ZERO, _rational_beside(first, above=True))
        return _Bounds(ZERO, None) if generator.is_positive else None

    def _in_time(self, field: Field, place: int, polynomial: fmpq_mpoly) -> int | None:
        """The strict sign of a polynomial in the one variable (t + offset)^(1/root)."""
        if self.start + field.offset < 0:
            return None
        deflated, strides = (polynomial / polynomial.term_content()).deflation()
        if deflated.total_degree() > MAX_DEGREE:
            return None
        if deflated.is_constant():
            return balls.sign(deflated.leading_coefficient())
        terms = {powers[place]: c for powers, c in deflated.terms()}
        dense = fmpq_poly([terms.get(n, ZERO) for n in range(deflated.total_degree() + 1)])
        exponent = fmpq(strides[place], field.roots[field.generators[place]])
        dense, low, _ = _beyond_end(dense, self.start + field.offset, exponent, above=False)
        if self.end is None:
            return _sign_between(dense, low, None)
        dense, high, roots = _beyond_end(dense, self.end + field.offset, exponent, above=True)
        sign = _sign_between(dense, low, high)
        return -sign if sign and roots % 2 else sign


def is_positive(value: Scalar) -> bool:
    """Whether value > 0 can be shown for all t > 0 and all positive symbols."""
    return Interval().is_positive(value)


def _common(signs: Iterable[int | None]) -> int | None:
    """The sign of a sum whose terms have these signs."""
    found = set(signs) - {0}
    if len(found) > 1:
        return None
    return found.pop() if found else 0


def _constant_sign(constant: Scalar) -> int | None:
    try:
        return balls.sign(constant) or None
    except TooHard:
        return None


def _rational_beside(constant: Scalar, above: bool) -> fmpq:
    """A rational at or just beyond a constant; or far below a huge one, such as exp(10⁴)."""
    if isinstance(constant, fmpq):
        return constant
    ball = balls.tight_enclosure(constant, {})
    if not above and ball > _HUGE:
        return fmpq(_HUGE)
    if not (ball.is_finite() and abs(ball) < _HUGE):
        raise TooHard(f"{constant} is too large, or is no real number")
    if above:
        return fmpq((balls.midpoint(ball.upper()) * 2**24).ceil(), 2**24)
    return fmpq((balls.midpoint(ball.lower()) * 2**24).floor(), 2**24)


def _onto_positive_numbers(polynomial: fmpq_mpoly, place: int, bounds: _Bounds) -> fmpq_mpoly:
    """Its variable as low + y, or as (low + high·y)/(1 + y) with the denominator cleared."""
    y = polynomial.context().gen(place)
    if bounds.high is None:
        return moved(polynomial, place, bounds.low + y, y**0)
    return moved(polynomial, place, bounds.low + bounds.high * y, 1 + y)


def _beyond_end(
    polynomial: fmpq_poly, end: fmpq, exponent: fmpq, above: bool
) -> tuple[fmpq_poly, fmpq, int]:
    """A rational at or just outside end^exponent, where an interval ends.

    If that number is irrational, the polynomial's roots there are divided out, and counted.
    """
    if (exact := exact_power(end, exponent)) is not None:
        return polynomial, exact, 0
    count = 0
    if exponent.q <= polynomial.degree():
        vanishing = fmpq_poly([1]).left_shift(int(exponent.q)) - end**exponent.p
        while not polynomial % vanishing:
            polynomial, count = polynomial // vanishing, count + 1
    return polynomial, _rational_beside(power(end, exponent), above), count


def _sign_between(
    polynomial: fmpq_poly, low: fmpq, high: fmpq | None, depth: int = 0
) -> int | None:
    """The sign strictly between two points, by Descartes' rule and bisection. None at a root."""
    image = polynomial(fmpq_poly([low, ONE if high is None else high - low]))
    if high is not None:
        image = fmpq_poly(image.coeffs()[::-1])(fmpq_poly([1, 1]))
    signs = [c > 0 for c in image.numer().coeffs() if c]
    changes = sum(a != b for a, b in pairwise(signs))
    if not changes:
        return 1 if signs[0] else -1
    middle = 2 * low + 1 if high is None else (low + high) / 2
    if changes % 2 or depth > 60 or not polynomial(middle):
        return None
    left = _sign_between(polynomial, low, middle, depth + 1)
    return left and _common([left, _sign_between(polynomial, middle, high, depth + 1)])


def zeros_and_poles(value: Scalar) -> Iterator[fmpq]:
    """The times, to many digits, at which a function of one root of t + a may change sign.

    There are none to be had for any other formula.
    """
    if not isinstance(value, Formula) or value.field.generators not in (
        [TIME],
        [value.field.clock],
    ):
        return
    field = value.field
    root = field.roots[field.generators[0]]
    for polynomial in (value.top, value.bottom):
        deflated, (stride,) = (polynomial / polynomial.term_content()).deflation()
        if not 0 < deflated.total_degree() <= MOST_FACTORED:
            continue
        terms = {n: c for (n,), c in deflated.terms()}
        dense = fmpq_poly([terms.get(n, ZERO) for n in range(deflated.total_degree() + 1)])
        yield from (s - field.offset for s in balls.positive_roots(dense, fmpq(root, stride)))
