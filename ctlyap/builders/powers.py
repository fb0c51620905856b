"""Coefficients as quotients of sums of powers of s, which is t + offset, eᵗ or k + offset.

A scalar "in s" is one in which the ring's t stands for s.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.calculus import at, natural_offset, substitute
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.functions import exp
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import STEP, TIME, Formula, Generator, K, Scalar, T, generators_in
from ctlyap.builders.conditions import Operand
from ctlyap.errors import TooHard

type Powers = Combination[fmpq]
"""Σ coefficient·s^power, by power."""

_EXPONENTIAL = Generator("exp", (T,))


class Base(NamedTuple):
    """What s is."""

    is_exponential: bool
    offset: fmpq = ZERO
    is_step: bool = False

    @property
    def s(self) -> Scalar:
        """s, as a formula in t or k."""
        if self.is_step:
            return K + self.offset
        return exp(T) if self.is_exponential else T + self.offset

    @property
    def derivative_power(self) -> fmpq:
        """d(s^p)/dt is p·s^p times s to this power."""
        return ZERO if self.is_exponential else -ONE

    def operated(self, operand: Operand, power: fmpq) -> Powers:
        """s^power itself, its derivative, or its shift (s + 1)^power for a whole power ≥ 0."""
        if operand == "derivative":
            return Combination({power + self.derivative_power: power} if power else {})
        if operand == "shift":
            whole = int(power.p)
            return Combination({fmpq(n): fmpq(math.comb(whole, n)) for n in range(whole + 1)})
        return Combination({power: ONE})

    def in_s(self, value: Scalar) -> Scalar:
        """A formula in t or k, as a rational function of a root of s."""
        if self.is_step:
            return substitute(value, {STEP: T - self.offset})
        if not self.is_exponential:
            found = at(value, T - self.offset)
        elif generators_in(value) <= {_EXPONENTIAL}:
            found = substitute(value, {_EXPONENTIAL: T})
        else:
            found = None
        if found is None or not generators_in(found) <= {TIME}:
            raise TooHard(
                f"the coefficient {value} is not rational in one root of t + a, or of exp(t)"
            )
        return found

    def in_t(self, value: Scalar) -> Scalar:
        """The other way."""
        return at(value, self.s)


def base_of(entries: list[Scalar]) -> Base:
    """The s in which all these formulas are rational, if there is one."""
    if _EXPONENTIAL in generators_in(*entries):
        return Base(is_exponential=True)
    fields = [entry.field for entry in entries if isinstance(entry, Formula)]
    if any(field.roots.get(TIME, 1) > 1 for field in fields):
        return Base(False)
    offset = natural_offset(*entries)
    return Base(False, offset if any(field.clock for field in fields) else max(offset, ZERO))


def denominator(value: Scalar) -> Scalar:
    """That of a scalar in s, as 1 plus lower powers of s."""
    if isinstance(value, fmpq):
        return ONE
    highest = value.field.context.from_dict({value.bottom.monomial(0): 1})
    return value.field.quotient(value.bottom, highest)


def common_denominator(values: Iterable[Scalar]) -> Scalar:
    """The least common multiple of their denominators, in the same form."""
    common: Scalar = ONE
    for value in values:
        common *= denominator(value * common)
    return common


def powers_of(value: Scalar) -> Powers:
    """A scalar in s that has no denominator, by its terms."""
    if isinstance(value, fmpq):
        return Combination({ZERO: value} if value else {})
    if len(value.bottom) > 1:
        raise TooHard(f"{value} is not a sum of powers")
    (lowest,), root = value.bottom.monomial(0), value.field.roots[TIME]
    return Combination({fmpq(n - lowest, root): c for (n,), c in value.top.terms()})


def product_of(first: Powers, second: Powers) -> Powers:
    """The product of two sums of powers."""
    total: Powers = Combination()
    for power, c in second.items():
        total.add({power + own: each for own, each in first.items()}, c)
    return total


def sum_of(powers: Powers) -> Scalar:
    """The other way."""
    return sum((c * TIME**power for power, c in powers.items()), ZERO)
