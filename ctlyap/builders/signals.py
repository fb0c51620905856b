"""Quadratic forms in signals.

A *signal* is a vector of the problem's dimension, such as a state or a gradient, known by its
number. A form is linear in the inner products of signals and in function values.
"""

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE

type Key = tuple[int, ...]
"""(i, j) with i ≥ j is the inner product of two signals, and (i,) is a function value."""


class Form(Combination[Key]):
    """A linear form in inner products and function values."""


class Vector(Combination[int]):
    """A linear combination of signals. `@` is the inner product."""

    def __matmul__(self, other: Vector) -> Form:
        product = Form()
        for i, weight in self.items():
            product.add(Form({(max(i, j), min(i, j)): c for j, c in other.items()}), weight)
        return product


def signal(number: int) -> Vector:
    """One signal."""
    return Vector({number: ONE})


def function_value(number: int) -> Form:
    """One function value, less the minimum."""
    return Form({(number,): ONE})
