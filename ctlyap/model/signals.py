"""Quadratic forms in signals.

A *signal* is a vector of the problem's dimension, such as a state or a gradient, known by its
number. A form is linear in the inner products of signals and in function values.
"""

from typing import NamedTuple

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


class Point[V = Vector, F = Form](NamedTuple):
    """A point x, the component's output g there, and the value f there."""

    x: V
    g: V
    f: F


P = Point(signal(0), signal(1), function_value(0))
Q = Point(signal(2), signal(3), function_value(1))
"""Any two points of a component: the signals 0 to 3, and the values 0 and 1."""
