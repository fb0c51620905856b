"""Sparse linear forms, and the elimination of linear equations."""

from collections.abc import Iterable, Mapping
from typing import Self

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Formula, Scalar, holds
from ctlyap.errors import ModelError


class Combination[Key](dict[Key, Scalar]):
    """Σ coefficient·key, as a map from keys to nonzero coefficients."""

    def add(self, other: Mapping[Key, Scalar], weight: Scalar | int | None = None) -> Self:
        """Add `other`, or weight·other, in place."""
        for key, value in other.items():
            total = value if weight is None else weight * value
            if key in self:
                total += self[key]
            if total:
                self[key] = total
            else:
                self.pop(key, None)
        return self

    def at(self, point: Mapping[Key, Scalar]) -> Scalar:
        """The value when each key is a number. One that the point leaves out is 0."""
        return sum((c * point[key] for key, c in self.items() if key in point), ZERO)

    def __add__(self, other: Combination[Key]) -> Self:
        return type(self)(self).add(other)

    def __sub__(self, other: Combination[Key]) -> Self:
        return type(self)(self).add(other, -1)

    def __mul__(self, weight: Scalar | int) -> Self:
        return type(self)({key: value * weight for key, value in self.items()} if weight else {})

    __rmul__ = __mul__

    def __truediv__(self, weight: Scalar | int) -> Self:
        return type(self)({key: value / weight for key, value in self.items()})

    def __neg__(self) -> Self:
        return self * -1


type Linear = Combination[int]
"""A linear form in numbered variables."""


class Elimination:
    """Homogeneous linear equations, each solved for its last variable in terms of the free ones."""

    def __init__(self, solved: Mapping[int, Linear] | None = None) -> None:
        self.solved = {pivot: Combination(form) for pivot, form in (solved or {}).items()}

    def reduced(self, form: Mapping[int, Scalar]) -> Linear:
        """The form in the variables that are still free."""
        solved = self.solved
        total = Combination({variable: c for variable, c in form.items() if variable not in solved})
        for variable in form.keys() & solved.keys():
            total.add(solved[variable], form[variable])
        return total

    def impose(self, forms: Iterable[Mapping[int, Scalar]]) -> bool:
        """Make each form vanish. True if one of them did not already."""
        count = len(self.solved)
        for form in filter(None, map(self.reduced, forms)):
            pivot = max(form)
            coefficient = form.pop(pivot)
            if isinstance(coefficient, Formula) and holds("placeholder", coefficient):
                raise ModelError("a pivot may vanish")
            value = form * (-1 / coefficient)
            for other in self.solved.values():
                if pivot in other:
                    other.add(value, other.pop(pivot))
            self.solved[pivot] = value
        return len(self.solved) > count
