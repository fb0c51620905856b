"""Times and values of symbols at which to look at a claim. A sample guides or refutes; it never
proves.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations, pairwise, product, repeat

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ring import (
    STEP,
    TIME,
    Field,
    Formula,
    Generator,
    Scalar,
    common_field,
    holds,
    symbols_in,
)
from ctlyap.algebra.signs import Interval, zeros_and_poles
from ctlyap.errors import ModelError
from ctlyap.language.sequences import StepScope

type Assignment = Mapping[Generator, fmpq]

_TIMES = "1 1/4 2 1/2 3/4 7/4 4 10 1/10 23/4 100 1/100 1001/4 10000 1/10000 1000000"
_VALUES = "1 4 1/4 9/4 100 1/100"
_MOST_SAMPLES = 60
_EXACT_POWERS = 12
_MOST_PROJECTED = 60
LARGEST = 1e100


class Sample:
    """A place, at which calling it evaluates any scalar of the field as a rational.

    Only the field's variables are rounded, so that identities between the scalars still hold.
    """

    def __init__(
        self, field: Field, place: Assignment, digits: int = 40, sequences: StepScope | None = None
    ) -> None:
        self.field, self.place, self._digits, self._sequences = field, place, digits, sequences
        self._powers: dict[tuple[int, int], fmpq] = {}

    def finer(self) -> Sample:
        """The same place with twice the digits."""
        return Sample(self.field, self.place, 2 * self._digits, self._sequences)

    def __call__(self, value: Scalar) -> fmpq:
        """`ArithmeticError` if it is not real here, or too extreme for floats."""
        if isinstance(value, fmpq):
            return value
        top, bottom = self.field.parts(value)
        return self._polynomial(top) / self._polynomial(bottom)

    def _polynomial(self, polynomial: fmpq_mpoly) -> fmpq:
        terms = (
            math.prod((self._power(k, int(n)) for k, n in enumerate(powers) if n), start=c)
            for powers, c in polynomial.terms()
        )
        return sum(terms, ZERO)

    def _power(self, k: int, n: int) -> fmpq:
        if 1 < n <= _EXACT_POWERS:
            return self._power(k, 1) ** n
        if (k, n) not in self._powers:
            self._powers[k, n] = self._rounded(self.field.variable(k) ** n)
        return self._powers[k, n]

    def _rounded(self, value: Scalar) -> fmpq:
        try:
            if self._sequences and holds("term", value):
                # A sequence has just 40 digits, which the finer sample must not exhaust.
                step = int(self.place[STEP])
                return to_digits(self._sequences.at(value, step), self._digits // 2)
            number = substitute(value, self.place)
        except ModelError as error:
            raise ArithmeticError(error) from None
        if isinstance(number, fmpq):
            return number
        digits = self._digits // 4 if holds("integral", number) else self._digits
        ball = balls.enclosure(number, {}, bits=4 * digits + 20)
        is_accurate = ball.is_finite() and ball.rel_accuracy_bits() > 3 * digits
        if not (is_accurate and 1 / LARGEST < abs(ball) < LARGEST):
            raise ArithmeticError("a formula is not real here, or too extreme for floats")
        return to_digits(balls.midpoint(ball), digits)


def usual_places(values: Sequence[Scalar], times: Interval) -> Iterator[Assignment]:
    """Simple values for the symbols in these scalars, and then generic ones."""
    symbols = sorted(symbols_in(*values), key=lambda symbol: symbol.name)
    choices = [list(map(fmpq, (_TIMES if s == TIME else _VALUES).split())) for s in symbols]

    def place(numbers: Iterator[fmpq]) -> Assignment:
        found = dict(zip(symbols, numbers, strict=True))
        if time := found.get(TIME):
            share = time / (1 + time)
            found[TIME] = times.start + (
                time if times.end is None else (times.end - times.start) * share
            )
        return found

    # With many symbols, only the first few values of each fit.
    most = max(2, int(10_000 ** (1 / max(1, len(symbols)))))
    ranks = product(*(range(min(most, len(own))) for own in choices[:12]))
    for rank in sorted(ranks, key=lambda r: (sum(map(bool, r)), sum(r)))[:_MOST_SAMPLES]:
        yield place(own[n] for own, n in zip(choices, chain(rank, repeat(0)), strict=False))
    if symbols:
        yield place(fmpq(137 + 34 * k, 101) for k in range(len(symbols)))


def projected(functions: Sequence[Scalar], variable: Generator) -> list[Scalar]:
    """Functions without the variable, between whose zeros the given ones keep the order of their
    zeros and poles in it: leading coefficients, discriminants and resultants (Collins).
    """
    field = common_field(functions)
    if variable not in field.generators:
        return list(functions)
    parts = (part for function in functions if function for part in field.parts(function))
    factors = {str(factor): factor for part in parts for factor, _ in factored(part)[1]}
    k, found, moving = field.generators.index(variable), [], []
    for factor in factors.values():
        degree = int(factor.degrees()[k])
        if degree == 0:
            found.append(factor)
        elif factor.total_degree() <= _MOST_PROJECTED:
            moving.append(factor)
            leading = factor
            for _ in range(degree):
                leading = leading.derivative(k)
            found += [leading, factor.discriminant(k)]
    found += [first.resultant(second, k) for first, second in combinations(moving, 2)]
    return [field.quotient(polynomial) for polynomial in found]


def places_between_zeros(functions: Sequence[Scalar], times: Interval) -> Iterator[Assignment]:
    """A short decimal time in each stretch on which these functions of t keep their signs."""
    formulas = dict.fromkeys(f for f in functions if isinstance(f, Formula))
    zeros = {to_digits(time, 60) for formula in formulas for time in zeros_and_poles(formula)}
    inside = sorted(t for t in zeros if t > times.start and (times.end is None or t < times.end))
    if not inside:
        return
    for low, high in pairwise([times.start, *inside, times.end or 10 * inside[-1]]):
        centre, reach = (low + high) / 2, (high - low) / 4
        roundings = (to_digits(centre, digits) for digits in range(1, 80))
        yield {TIME: next(time for time in roundings if abs(time - centre) < reach)}
