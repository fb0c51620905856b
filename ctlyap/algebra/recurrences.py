"""Exact zeros and signs of formulas in neighbouring terms of a sequence, for all steps from one on.

The sequence has s[k+1] = rule(s[k]), where the rule may hold square roots. Its earliest term in the
formulas becomes the variable u of a `Tower`, or 1/u does if the sequence falls. Each later term is
then a function of u. If the rule never lowers u, then by induction u stays above any value that it
once had, so what holds on that half-line holds at every later step.
"""

from collections.abc import Callable, Mapping
from decimal import ROUND_DOWN
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra import balls
from ctlyap.algebra.calculus import shift
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.functions import power
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ring import (
    STEP,
    Formula,
    Generator,
    Scalar,
    all_generators_in,
    generators_in,
    symbols_in,
    term,
)
from ctlyap.algebra.semidefinite import squares
from ctlyap.algebra.tower import VARIABLE, Tower, parts
from ctlyap.errors import TooHard

_MOST_DIFFERENCES = 3
_EXACT_TERMS = 3
"""How far the sequence is followed to find the half-line, since each term nests one more root."""


class Recurrence(NamedTuple):
    """name[number] = value, and from there on name[k+1] = rule, a formula in name[k]."""

    name: str
    number: int
    value: Scalar
    rule: Scalar
    earlier: Mapping[int, Scalar]
    """The terms before that one, which are given apart from the rule."""


def offsets_in(*values: Scalar) -> set[int]:
    """The n of each term s[k+n] in the values."""
    return {_offset(each) for each in all_generators_in(*values) if each.kind == "term"}


def _offset(generator: Generator) -> int:
    (offset,) = generator.arguments
    assert isinstance(offset, fmpq)
    return int(offset)


class Terms:
    """The terms from number `first` on as elements of a tower, given that first one."""

    def __init__(self, rule: Scalar, tower: Tower, first: int, value: Scalar) -> None:
        self.tower, self.first, self._rule = tower, first, rule
        self.earlier: Mapping[int, Scalar] = {}
        self._known: dict[tuple[Scalar, int], Scalar] = {}
        self._inverses: dict[Scalar, Scalar] = {}
        self._are_numbers = not symbols_in(value)
        self._terms = [self.of(value)]

    @property
    def last(self) -> int:
        """The number of the last term that has been worked out."""
        return self.first + len(self._terms) - 1

    def __getitem__(self, number: int) -> Scalar:
        if number in self.earlier:
            return self.of(self.earlier[number])
        if number < self.first:
            raise TooHard("a formula holds a term before the first of its sequence")
        while self.last < number:
            self._terms.append(self.of(self._rule, self.last))
        return self._terms[number - self.first]

    def of(self, value: Scalar, k: int = 0) -> Scalar:
        """A formula, with term number k + n for s[k+n]. `TooHard` unless it is always defined."""
        if isinstance(value, fmpq):
            return value
        if (value, k) not in self._known:
            images = [self._image(g, value.field.roots[g], k) for g in value.field.generators]
            content, factors = factored(value.bottom)
            found = _evaluated(value.top, images) / content
            for factor, count in factors:
                found *= self._inverse(_evaluated(factor, images)) ** count
            self._known[value, k] = found
        return self._known[value, k]

    def _inverse(self, value: Scalar) -> Scalar:
        """Few factors make up all the denominators, and clearing their roots is dear."""
        if value not in self._inverses:
            if not self.tower.sign(value, strict=True):
                raise TooHard("a denominator may vanish")
            self._inverses[value] = 1 / value
        return self._inverses[value]

    def _image(self, generator: Generator, root: int, k: int) -> Scalar:
        if generator == VARIABLE or generator in self.tower.roots:
            return generator ** fmpq(1, root)
        if generator == STEP and self._are_numbers:
            return fmpq(k)
        if generator.kind == "term":
            return self[k + _offset(generator)]
        if generator.kind == "radicand" and root == 2:
            return self.tower.sqrt(self.of(generator.arguments[0], k))
        raise TooHard(
            f"only numbers and square roots can go with a recurrence, not {generator.text}"
        )


def _evaluated(polynomial: fmpq_mpoly, images: list[Scalar]) -> Scalar:
    total: Scalar = ZERO
    for powers, c in polynomial.terms():
        product: Scalar = c
        for image, n in zip(images, powers, strict=True):
            if n:
                product *= image ** int(n)
        total += product
    return total


class Recurrent:
    """The steps k ≥ `first`, for formulas whose earliest term is s[k + earliest].

    `meaning` writes a formula in this one sequence. `TooHard` if no half-line is found for it.
    """

    def __init__(
        self,
        recurrence: Recurrence,
        first: int,
        earliest: int,
        meaning: Callable[[Scalar], Scalar] = lambda value: value,
    ) -> None:
        self.recurrence, self.first, self.earliest = recurrence, first, earliest
        self._meaning = meaning
        name, index, value, rule, earlier = recurrence
        if first + earliest < index:
            raise TooHard(f"the rule of {name} holds only from {name}[{index}] on")
        self.numbers = Terms(rule, Tower(ZERO), index, value)
        """The sequence itself, in square roots of numbers."""
        self.numbers.earlier = earlier
        self.since = min(first + earliest, index + _EXACT_TERMS)
        """The number of the first term that is known to lie on the half-line."""
        start = self.numbers[self.since]
        self.falls = self.numbers.tower.sign(self.numbers[self.since + 1] - start) == -1
        if start < 0 or (self.falls and not start):
            raise TooHard(f"the sequence {name} has a negative term")
        self.tower = Tower(_rational_below(self._variable(start)))
        self.terms = Terms(rule, self.tower, earliest, self._variable(VARIABLE**1))
        following = self.terms[earliest + 1]
        is_defined = not self.falls or self.tower.is_positive(following)
        if not (
            is_defined and self.tower.is_nonnegative(self._variable(following) - self.tower.low)
        ):
            raise TooHard(f"the sequence {name} cannot be shown to keep to one side of a number")

    def _variable(self, value: Scalar) -> Scalar:
        """u for s, and also s for u."""
        return 1 / value if self.falls else value

    def reduced(self, value: Scalar) -> Scalar:
        """The formula as a function of u, which it may be already."""
        return self.terms.of(self._meaning(value))

    def at(self, value: Scalar, step: int) -> Scalar:
        """The formula at one of the first few steps, exactly."""
        return self.numbers.of(self._meaning(value), step)

    def is_defined(self, value: Scalar) -> bool:
        """Whether the value is finite."""
        try:
            self.reduced(value)
        except TooHard:
            return False
        return True

    def is_zero(self, value: Scalar) -> bool:
        """Whether value = 0."""
        return not self.reduced(value)

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0."""
        return self.tower.is_positive(self.reduced(value))

    def is_nonnegative(self, value: Scalar, differences: int = _MOST_DIFFERENCES) -> bool:
        """Whether value ≥ 0. One that holds k itself must start so and never fall.

        So s[k]² ≥ k²/4 comes down to s[k+1] ≥ s[k] + 1/2, as each difference lowers the power of k.
        """
        if STEP not in all_generators_in(value):
            return self.tower.is_nonnegative(self.reduced(value))
        if not differences or self.at(value, self.first) < 0:
            return False
        return self.is_nonnegative(shift(value, 1) - value, differences - 1)

    def is_semidefinite(self, M: Matrix) -> bool:
        """By its pivots. Where one vanishes or has a pole, M is semidefinite by continuity."""
        terms = self.terms if symbols_in(*M.flat) else self.numbers
        found = squares([[terms.of(self._meaning(entry)) for entry in row] for row in M])
        return found is not None and all(terms.tower.sign(weight) == 1 for weight, _ in found)

    def restored(self, value: Scalar) -> Scalar:
        """A function of u as a formula in the terms: a single product of them, if it is one."""
        if isinstance(value, fmpq):
            return value
        size = value.top.leading_coefficient()
        if product := self._products.get(value / size):
            return product * size
        images = list(map(self._in_terms, value.field.generators))
        return _evaluated(value.top, images) / _evaluated(value.bottom, images)

    def shortened(self, value: Scalar) -> Scalar:
        """The formula as the recurrence rewrites it, if that is no longer."""
        return min(self.restored(self.reduced(value)), value, key=lambda each: len(str(each)))

    def neighbours(self, count: int) -> list[Scalar]:
        """u at that many steps in a row, as formulas in the terms."""
        name, offsets = self.recurrence.name, range(self.earliest, self.earliest + count)
        return [self._variable(term(name, offset)) for offset in offsets]

    def _neighbours(self) -> dict[Scalar, Scalar]:
        """Those that have been worked out, each with its function of u."""
        known = self.neighbours(self.terms.last - self.earliest + 1)
        return {formula: self.terms.of(formula) for formula in known}

    @cached_property
    def _products(self) -> dict[Scalar, Scalar]:
        """The formula of each product of two neighbours, by its function of u, both made monic."""
        found: dict[Scalar, Scalar] = {}
        for a, b in combinations_with_replacement([ONE, *self._neighbours()], 2):
            if isinstance(value := self.terms.of(a * b), Formula):
                size = value.top.leading_coefficient()
                found.setdefault(value / size, a * b / size)
        return found

    def _in_terms(self, generator: Generator) -> Scalar:
        """u, or a root. If the root r first occurs in the term a + b·r, it is (term − a)/b."""
        if generator == VARIABLE:
            return self._variable(term(self.recurrence.name, self.earliest))
        for formula, value in self._neighbours().items() if generator.symbols else ():
            held = [r for r in self.tower.roots if r.symbols and r in generators_in(value)]
            if held[-1:] == [generator]:
                a, b = parts(value, generator)
                return (formula - self.restored(a)) / self.restored(b)
        return power(self.restored(generator.arguments[0]), HALF)


def _rational_below(number: Scalar) -> fmpq:
    """A rational as it is, and any other positive number rounded down."""
    if isinstance(number, fmpq):
        return number
    nearly = balls.midpoint(balls.tight_enclosure(number, {})) * (1 - fmpq(1, 10**9))
    return to_digits(nearly, 4, ROUND_DOWN)
