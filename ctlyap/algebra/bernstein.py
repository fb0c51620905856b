"""Bernstein coefficients, of which a polynomial's values on a box are convex combinations.

With x = a + (b − a)·u, a polynomial of degree n is Σ c_i·C(n, i)·u^i·(1 − u)^(n − i). The factors
beside the c_i are nonnegative on [a, b] and add up to 1. So a matrix of polynomials is semidefinite
there if each c_i is. In several variables the same is done for one after another.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from flint import arb, fmpq
from numpy.typing import NDArray

from ctlyap.algebra import balls
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO, exact_power
from ctlyap.algebra.ring import Field, Generator, Scalar
from ctlyap.errors import TooHard

type Ends = tuple[fmpq, fmpq]

_BITS = 64


@lru_cache(maxsize=1024)
def _change(degree: int, ends: Ends) -> Matrix:
    """Column m has the Bernstein coefficients of x^m: its polar form at a and b."""
    a, b = ends

    def entry(i: int, m: int) -> fmpq:
        ways = ((math.comb(i, j) * math.comb(degree - i, m - j), j) for j in range(m + 1))
        return sum((n * b**j * a ** (m - j) for n, j in ways if n), ZERO) / math.comb(degree, m)

    return np.array([[entry(i, m) for m in range(degree + 1)] for i in range(degree + 1)], object)


def bernstein[Number: (np.float64, np.object_)](
    coefficients: NDArray[Number], box: Sequence[Ends]
) -> NDArray[Number]:
    """From the coefficients of powers, with a leading axis for each variable."""
    for axis, ends in enumerate(box):
        change = _change(coefficients.shape[axis] - 1, ends).astype(coefficients.dtype)
        coefficients = np.moveaxis(np.tensordot(change, coefficients, (1, axis)), 0, axis)
    return coefficients


def variables_on(field: Field, box: Mapping[Generator, Ends]) -> list[Ends]:
    """Bounds on each variable of the field, while the parameters lie in the box."""
    found = []
    for place, generator in enumerate(field.generators):
        if generator in box:
            low, high = (_root(end, field.roots[generator]) for end in box[generator])
            found.append((low[0], high[1]))
        else:
            found.append(bounds_on(field.variable(place), box))
    return found


def bounds_on(value: Scalar, box: Mapping[Generator, Ends]) -> Ends:
    """Bounds on a formula there, by ball arithmetic."""
    values = {symbol.name: arb(low).union(arb(high)) for symbol, (low, high) in box.items()}
    return _ends(balls.enclosure(value, values, _BITS))


def _root(value: fmpq, root: int) -> Ends:
    """Bounds on value^(1/root)."""
    exact = exact_power(value, fmpq(1, root))
    return _ends(arb(value).root(root)) if exact is None else (exact, exact)


def _ends(ball: arb) -> Ends:
    if not ball.is_finite():
        raise TooHard("a coefficient cannot be bounded on a box")
    centre, radius = balls.midpoint(ball), balls.midpoint(ball.rad())
    return centre - radius, centre + radius
