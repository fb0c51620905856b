"""A problem with one PSD block, in which each variable's matrix is a few signed squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Floats, triangle
from ctlyap.sdp.problem import Problem, compact, dense


class Layer(NamedTuple):
    """One square for each of the first variables: the jth gets weights[j]·v·vᵀ, v = vectors[j]."""

    weights: Floats
    vectors: Floats


def packed_squares(layers: Sequence[Layer], count: int) -> Floats:
    """Each of the `count` variables' matrices, packed, as a column."""
    size = layers[0].vectors.shape[1]
    plain, weighted = np.zeros((2, count, len(layers), size))
    for r, (weights, vectors) in enumerate(layers):
        plain[: len(weights), r], weighted[: len(weights), r] = vectors, weights[:, None] * vectors
    rows, columns, factors = triangle(size)
    packed = (plain.mT @ weighted).reshape(count, -1).take(rows * size + columns, axis=1)
    packed *= factors
    return np.asarray(packed.T)


@dataclass(frozen=True, eq=False)
class FactoredProblem(Problem):
    """The block's rows of A are empty, and `layers` stands for them.

    The nonnegative rows are the signs of the variables from the second on. With m variables and a
    block of size n, it takes m·n numbers in place of m·n². Only an engine that `takes_factors` is
    given one.
    """

    layers: tuple[Layer, ...] = ()

    @property
    def signed(self) -> slice:
        """The variables that must not be negative."""
        return slice(1, 1 + self.cone.nonnegative)

    def expanded(self) -> Problem:
        """The same problem for any engine."""
        scalar = dense(self.A[: self.cone.linear.stop])
        A = np.concatenate([scalar, packed_squares(self.layers, len(self.c))])
        return Problem(self.c, compact(A), self.b, self.cone, enough=self.enough)
