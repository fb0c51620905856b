"""A family of LMIs in one parameter, with named variables and constraints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra.matrices import Matrix, from_flint, from_floats, to_flint
from ctlyap.sdp.cone import Cone, Floats, Indices, shared_cone, triangle


class Block(NamedTuple):
    """A PSD constraint as a quadratic form, whose r-th coefficient is of s[left_r]·s[right_r]."""

    name: str
    left: Indices
    right: Indices


@dataclass(frozen=True, eq=False)
class Layout:
    """Constraints that are linear in the variables and affine in θ.

    Each coefficient has a column of `places`: its factor, its row and its variable. The factors
    are 1, θ, then a family's constants, which equalities do not use. The rows are the equalities
    (= 0), the inequalities (≥ 0), then each block's coefficients. The first variable, the *anchor*,
    carries the constant terms. It is also the first inequality, which must hold strictly.
    """

    variables: tuple[str, ...]
    equalities: tuple[str, ...]
    inequalities: tuple[str, ...]
    blocks: tuple[Block, ...]
    places: Indices
    coefficients: Matrix
    spare: tuple[tuple[int, int], ...] = ()
    """A hint: variables that can probably be 0, each with the inequality that gives its sign."""

    @cached_property
    def _floats(self) -> Floats:
        return self.coefficients.astype(float)

    @cached_property
    def _shape(self) -> tuple[int, int, int]:
        linear = len(self.equalities) + len(self.inequalities)
        return 2, linear + sum(len(block.left) for block in self.blocks), len(self.variables)

    @cached_property
    def _cells(self) -> Indices:
        factors, rows, variables = self.places
        return np.asarray(
            np.ravel_multi_index((np.where(factors == 1, 1, 0), rows, variables), self._shape)
        )

    def tied(self, weights: Mapping[int, fmpq]) -> Layout:
        """The layout in which each of these variables is its weight times a new, last one."""
        others = [k for k in range(len(self.variables)) if k not in weights]
        columns = np.full(len(self.variables), len(others))
        columns[others] = range(len(others))
        factors = np.array([weights.get(k, 1) for k in range(len(self.variables))], dtype=object)
        return replace(
            self,
            variables=(*(self.variables[k] for k in others), "size"),
            places=np.array([*self.places[:2], columns[self.places[2]]]),
            coefficients=self.coefficients * factors[self.places[2]],
            spare=tuple((int(columns[k]), row) for k, row in self.spare),
        )

    def dense(
        self, constants: tuple[fmpq | float, ...], exact: bool, rows: int | None = None
    ) -> Matrix:
        """The coefficients of θ⁰ and θ¹, by row and variable; only the first `rows` if given."""
        factors = np.array([fmpq(1), fmpq(1), *constants], dtype=object if exact else float)
        values = (_exact(self.coefficients) if exact else self._floats) * factors[self.places[0]]
        if not exact and rows is None:
            return np.bincount(self._cells, values, math.prod(self._shape)).reshape(self._shape)
        data = np.full(
            (2, self._shape[1] if rows is None else rows, self._shape[2]), factors[0] * 0
        )
        kept = self.places[1] < data.shape[1]
        factor, row, variable = self.places[:, kept]
        np.add.at(data, (np.where(factor == 1, 1, 0), row, variable), values[kept])
        return data


@dataclass(frozen=True, eq=False)
class Family:
    """A layout with θ = parameter^power, in which a block's symbols s are `bases[block] @ w`.

    The block's matrix is the form's matrix in w. Families that differ only in bases and constants
    share a layout, and with it the presolve of its equalities.
    """

    layout: Layout
    bases: tuple[Matrix, ...] | None = None
    """Without them, a block's coefficients are the lower triangle of its matrix."""
    constants: tuple[fmpq, ...] = ()
    units: tuple[Floats, ...] | None = None
    """For scaling only: a weight for each equality, then for each block the size of each w."""
    power: int = 1
    scales: list[Floats] = field(default_factory=list)
    """The row scaling, once it is known. A near copy from `replace` shares it."""

    @cached_property
    def cone(self) -> Cone:
        """The cone that the rows of `matrices` lie in, once they have its packing weights."""
        sizes = tuple(math.isqrt(2 * len(block.left)) for block in self.layout.blocks)
        sizes = tuple(basis.shape[1] for basis in self.bases) if self.bases else sizes
        return shared_cone(len(self.layout.equalities), len(self.layout.inequalities), sizes)

    def matrices(self, exact: bool) -> Matrix:
        """The coefficients of θ⁰ and θ¹, with each block as the lower triangle of its matrix."""
        return self.in_bases(self.layout.dense(self.constants, exact), self.cone.zero)

    def in_bases(self, data: Matrix, equalities: int) -> Matrix:
        """The layout's rows, of which that many are equalities, with each block in its basis."""
        if not self.bases:
            return data
        start, exact = equalities + self.cone.nonnegative, data.dtype == object
        parts = [data[:, :start]]
        for block, basis in zip(self.layout.blocks, self.bases, strict=True):
            numbers = _exact(basis) if exact else basis.astype(float)
            coefficients = data[:, start : start + len(block.left)]
            parts.append(product(congruence(numbers, block.left, block.right), coefficients))
            start += len(block.left)
        return np.concatenate(parts, axis=1)


def product(left: Matrix, right: Matrix) -> Matrix:
    """left @ right, for floats or rationals; `right` may be a stack of matrices."""
    if left.dtype != object:
        result: Matrix = left @ right
        return result
    if right.ndim == 3:
        return np.stack([product(left, matrix) for matrix in right])
    return from_flint(to_flint(left) * to_flint(right))


def _exact(array: Matrix) -> Matrix:
    return array if array.dtype == object else from_floats(array)


def congruence(basis: Matrix, left: Indices, right: Indices) -> Matrix:
    """The map from the coefficients of s[left]·s[right] to the triangle of the matrix in w."""
    rows, columns, _ = triangle(basis.shape[1])
    ends = basis.take(rows, axis=1), basis.take(columns, axis=1)
    (a, b), (c, d) = ([end.take(side, axis=0) for end in ends] for side in (left, right))
    result: Matrix = (a * d + b * c).T / 2
    return result
