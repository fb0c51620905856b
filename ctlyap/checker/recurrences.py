"""The domain of a proof in k whose coefficients hold the terms of a sequence, s[k+1] = rule.

The earliest term in the proof is the variable u, or 1/u is if the sequence falls. Each later term
is a surd in u. One term is worked out, and lies at u ≥ low. The rule takes that half-line into
itself, so by induction all later terms lie there too, and what holds on it holds at every step.
"""

from __future__ import annotations

import math
import operator
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .algebra import Row, Sum, Undecided, gram_matrix, rational, require, whole
from .grammar import Tree, parse
from .ratios import Coefficient, ratio, whole_power
from .surds import Tower

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_FARTHEST = 100
_EXACT_TERMS = 3
_BISECTIONS = 40


class Terms:
    """The sequence from term number `first` on, which is `value`, or else the stated first term."""

    def __init__(self, data: Any, tower: Tower, first: int, value: Coefficient | None) -> None:
        self.tower, self._first, self._are_numbers = tower, first, value is None
        self._name, self._rule = Tree(data["name"]), parse(data["rule"])
        self._meanings = {parse(name): parse(text) for name, text in data["meanings"].items()}
        for term in (self._name, *self._meanings):
            names = {node.head for node in term.nodes() if node.head.isidentifier()}
            require(names - {"k"}, "a number or k is given another meaning")
        require(data["name"].isidentifier(), "the sequence's name is not a plain word")
        for node in self._rule.nodes():
            is_other = node.head.startswith(("[k+", "[k-")) or node in self._meanings
            require(not is_other, "the rule holds another term than the one before")
        given = data.get("earlier", {}) if value is None else {}
        self._earlier = {int(number): parse(text) for number, text in given.items()}
        self._known: dict[tuple[Tree, int], Coefficient] = {}
        self._inverses: dict[Coefficient, Coefficient] = {}
        self._terms: list[Coefficient] = []
        self._terms.append(self.value(parse(data["value"]), first) if value is None else value)

    def __getitem__(self, number: int) -> Coefficient:
        if number < self._first and number in self._earlier:
            return self.value(self._earlier[number], number)
        require(number >= self._first and self._terms, "a formula holds a term before the first")
        while (last := self._first + len(self._terms) - 1) < number:
            self._terms.append(self.value(self._rule, last))
        return self._terms[number - self._first]

    def value(self, tree: Tree, k: int) -> Coefficient:
        """A formula, with term number k + n for s[k+n]. It must be defined throughout."""
        if (tree, k) not in self._known:
            self._known[tree, k] = self._worked_out(tree, k)
        return self._known[tree, k]

    def _worked_out(self, tree: Tree, k: int) -> Coefficient:
        head = tree.head
        if tree == self._name:
            return self[k]
        if tree in self._meanings:
            return self.value(self._meanings[tree], k)
        if head.startswith("["):
            return self.value(
                tree.operands[0], k + whole(int(head[2:-1] or 0), _FARTHEST, -_FARTHEST)
            )
        if head == "k" and self._are_numbers:
            return Fraction(k)
        if head[0].isdigit():
            return rational(head)
        if head not in (*_ARITHMETIC, "/", "^"):
            raise Undecided(f"{head:.40} is not read beside a sequence")
        left, right = (self.value(operand, k) for operand in tree.operands)
        if head in _ARITHMETIC:
            result: Coefficient = _ARITHMETIC[head](left, right)
            return result
        return left * self._inverse(right) if head == "/" else self._power(left, right)

    def _inverse(self, c: Coefficient) -> Coefficient:
        if c not in self._inverses:
            if not self.tower.is_never_zero(c):
                raise Undecided("a denominator may vanish")
            self._inverses[c] = 1 / c
        return self._inverses[c]

    def _power(self, base: Coefficient, exponent: Coefficient) -> Coefficient:
        if (
            not isinstance(exponent, Fraction)
            or exponent.denominator > 2
            or abs(exponent) > _FARTHEST
        ):
            raise Undecided("only whole powers and square roots are read beside a sequence")
        if exponent.denominator == 2:
            base = self.tower.sqrt(base)
        return whole_power(self._inverse(base) if exponent < 0 else base, abs(exponent.numerator))


class InTerms:
    """A domain that reads each text with k + shift for k."""

    def __init__(self, terms: Terms, shift: int) -> None:
        self._terms, self._shift, self._tower = terms, shift, terms.tower

    def read(self, text: str, poles: bool = False) -> Coefficient:
        return self._terms.value(parse(text), self._shift)

    def later(self, steps: int) -> InTerms:
        return InTerms(self._terms, self._shift + steps) if steps else self

    def derivative(self, c: Coefficient) -> Coefficient:
        raise Undecided("a sequence has no derivative")

    def is_nonnegative(self, c: Coefficient) -> bool:
        return self._tower.is_nonnegative(c)

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        return self._tower.is_semidefinite(gram_matrix(form, vectors))


def at_step(data: Any, step: int) -> InTerms:
    """The domain of numbers in which k is that step, for the `sequence` of a certificate."""
    index = whole(data["index"], _FARTHEST, -_FARTHEST)
    return InTerms(Terms(data, Tower(Fraction(0)), index, None), step)


class Recurrent(InTerms):
    """The steps k ≥ first."""

    def __init__(self, data: Any, first: int) -> None:
        earliest, name = whole(data["earliest"], _FARTHEST, -_FARTHEST), f"{data['name']}[k]"
        self._first, self._numbers = first, at_step(data, 0)
        require(
            first + earliest >= data["index"], "the proof holds a term before the first of the rule"
        )
        since = self._numbers.later(min(first + earliest, data["index"] + _EXACT_TERMS))
        start = since.read(name)
        falls = not since.is_nonnegative(since.later(1).read(name) - start)
        variable = f"1/{name}" if falls else name
        tower, u = Tower(_rational_below(since.read(variable), since)), ratio({1: Fraction(1)})
        if falls and not tower.low:
            raise Undecided("the sequence is too large")
        super().__init__(Terms(data, tower, earliest, 1 / u if falls else u), shift=0)
        if not tower.is_nonnegative(self.later(earliest + 1).read(variable) - tower.low):
            raise Undecided("the rule may take the sequence out of its half-line")

    def is_positive_at_steps(self, c: Coefficient) -> bool:
        if not self.is_nonnegative(c) or not c:
            return False
        if not self._tower.is_never_zero(c):
            raise Undecided("a weight may vanish")
        return True

    def is_above_power(self, text: str, least: Fraction, lag: int, degree: int) -> bool:
        """Whether F = text − least·(k − lag)^degree is never negative.

        That is so if its differences ΔF = F(k + 1) − F(k), Δ²F, ... start at 0 or above, up to one
        that is never negative. The one of order `degree` is that of the text, less least·degree!.
        """
        steps = range(self._first, self._first + degree)
        gaps = [self._numbers.later(k).read(text) - least * (k - lag) ** degree for k in steps]
        values = [self.later(n).read(text) for n in range(degree + 1)]
        while gaps:
            if not self._numbers.is_nonnegative(gaps[0]):
                return False
            gaps, values = _differences(gaps), _differences(values)
        return self.is_nonnegative(values[0] - least * math.factorial(degree))


def _differences(values: list[Coefficient]) -> list[Coefficient]:
    return [after - before for before, after in pairwise(values)]


def _rational_below(number: Coefficient, numbers: InTerms) -> Fraction:
    """A rational as it is; and just below any other number, one that is found by bisection."""
    if not numbers.is_nonnegative(number):
        raise Undecided("the sequence has a negative term")
    if isinstance(number, Fraction):
        return number
    low = Fraction(1)
    while numbers.is_nonnegative(number - 2 * low):
        low *= 2
    while not numbers.is_nonnegative(number - low):
        low /= 2
    for width in [low / 2**n for n in range(1, _BISECTIONS)]:
        if numbers.is_nonnegative(number - low - width):
            low += width
    return low
