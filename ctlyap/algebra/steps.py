"""Signs of formulas in k, for every step from some first one on."""

from dataclasses import dataclass
from typing import Protocol

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import substitute, value_at
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import STEP, Scalar, T
from ctlyap.algebra.semidefinite import squares
from ctlyap.algebra.signs import Interval


class Steps(Protocol):
    """The steps k ≥ some first. Each answer is True only if it has been shown for all of them."""

    def at(self, value: Scalar, step: int) -> Scalar:
        """The exact value at one step, which may come before the first."""

    def shortened(self, value: Scalar) -> Scalar:
        """An equal formula that is no longer, and is 0 if the value is."""

    def is_defined(self, value: Scalar) -> bool:
        """Whether the value is finite. The other questions are about such values."""

    def is_zero(self, value: Scalar) -> bool:
        """Whether value = 0."""

    def is_nonnegative(self, value: Scalar) -> bool:
        """Whether value ≥ 0."""

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0."""

    def is_semidefinite(self, M: Matrix) -> bool:
        """Whether M ⪰ 0. It may also be made of values from `at`."""


@dataclass(frozen=True)
class RationalSteps:
    """For what is rational in k. It is shown for every real t = k − first ≥ 0."""

    first: int

    def _in_time(self, value: Scalar) -> Scalar:
        return substitute(value, {STEP: T + self.first})

    def at(self, value: Scalar, step: int) -> Scalar:
        """The value at one step."""
        return substitute(value, {STEP: fmpq(step)})

    def shortened(self, value: Scalar) -> Scalar:
        """The ring already keeps it in lowest terms."""
        return value

    def is_defined(self, value: Scalar) -> bool:
        """Whether it is rational in k, with no pole."""
        if isinstance(value, fmpq):
            return True
        if value.field.roots != {STEP: 1}:
            return False
        moved = self._in_time(value)
        return Interval().is_smooth(moved) and value_at(moved, ZERO) is not None

    def is_zero(self, value: Scalar) -> bool:
        """Whether value = 0."""
        return not value

    def is_nonnegative(self, value: Scalar) -> bool:
        """At the first step this follows by continuity."""
        return Interval().is_nonnegative(self._in_time(value))

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0."""
        moved = self._in_time(value)
        first = value_at(moved, ZERO)
        return first is not None and first > 0 and Interval().is_positive(moved)

    def is_semidefinite(self, M: Matrix) -> bool:
        """By its pivots. Where one vanishes or has a pole, M is semidefinite by continuity."""
        found = squares(matrices.each(self._in_time, M).tolist())
        return found is not None and all(Interval().sign(weight) == 1 for weight, _ in found)
