"""A family of LMIs in one parameter, with named variables and constraints."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ctlyap.algebra.matrices import Matrix, from_flint, to_flint
from ctlyap.algebra.numbers import ONE, ZERO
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

    def keeping(self, kept: Indices) -> Layout:
        """The layout in which all other variables are 0. `kept` is sorted, and has the anchor."""
        entries = np.isin(self.places[2], kept)
        factors, rows, variables = self.places[:, entries]
        return replace(
            self,
            variables=tuple(self.variables[k] for k in kept),
            places=np.array([factors, rows, np.searchsorted(kept, variables)]),
            coefficients=self.coefficients[entries],
            spare=(),
        )

    def in_floats(self, constants: tuple[float, ...]) -> Floats:
        """The coefficients of θ⁰ and θ¹, by row and variable."""
        values = self._floats * np.array([1.0, 1.0, *constants])[self.places[0]]
        sums = np.bincount(self._cells, values, math.prod(self._shape))
        return sums.astype(float, copy=False).reshape(self._shape)

    def in_rationals(self, constants: tuple[fmpq, ...], rows: int | None = None) -> Matrix:
        """The same exactly; only the first `rows` if given."""
        _, all_rows, variables = self._shape
        data = np.full((2, all_rows if rows is None else rows, variables), ZERO)
        kept = self.places[1] < data.shape[1]
        factor, row, variable = self.places[:, kept]
        values = self.coefficients[kept] * np.array([ONE, ONE, *constants], dtype=object)[factor]
        np.add.at(data, (np.where(factor == 1, 1, 0), row, variable), values)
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
        """The cone that its rows lie in, once they have its packing weights."""
        sizes = tuple(math.isqrt(2 * len(block.left)) for block in self.layout.blocks)
        sizes = tuple(basis.shape[1] for basis in self.bases) if self.bases else sizes
        return shared_cone(len(self.layout.equalities), len(self.layout.inequalities), sizes)

    def keeping(self, kept: Indices) -> Family:
        """The family in these variables, with the others at 0."""
        return replace(self, layout=self.layout.keeping(kept), scales=[])

    def in_rationals(self) -> Matrix:
        """The coefficients of θ⁰ and θ¹, with each block as the lower triangle of its matrix."""
        return self.in_bases(self.layout.in_rationals(self.constants), self.cone.zero)

    def in_floats(self) -> Floats:
        """The same in floats."""
        data = self.layout.in_floats(tuple(map(float, self.constants)))
        return self.in_bases(data, self.cone.zero)

    def in_bases[Number: np.generic](
        self, data: NDArray[Number], equalities: int
    ) -> NDArray[Number]:
        """The layout's rows, of which that many are equalities, with each block in its basis."""
        if not self.bases:
            return data
        start = equalities + self.cone.nonnegative
        parts = [data[:, :start]]
        for block, basis in zip(self.layout.blocks, self.bases, strict=True):
            change = congruence(basis.astype(data.dtype), block.left, block.right)
            parts.append(product(change, data[:, start : start + len(block.left)]))
            start += len(block.left)
        return np.concatenate(parts, axis=1)


def product[Number: np.generic](left: NDArray[Number], right: NDArray[Number]) -> NDArray[Number]:
    """left @ right, for floats or rationals; `right` may be a stack of matrices."""
    if left.dtype != object:
        return np.asarray(np.matmul(left, right))
    if right.ndim == 3:
        return np.stack([product(left, matrix) for matrix in right])
    result = to_flint(left.astype(object, copy=False)) * to_flint(right.astype(object, copy=False))
    return from_flint(result).astype(left.dtype, copy=False)


def congruence[Number: np.generic](
    basis: NDArray[Number], left: Indices, right: Indices
) -> NDArray[Number]:
    """The map from the coefficients of s[left]·s[right] to the triangle of the matrix in w.

    With s = Bw, the product s_l·s_r adds (B[l, i]·B[r, j] + B[l, j]·B[r, i])/2 to entry (i, j).
    """
    rows, columns, _ = triangle(basis.shape[1])
    B_i, B_j = basis.take(rows, axis=1), basis.take(columns, axis=1)
    first = np.multiply(B_i.take(left, axis=0), B_j.take(right, axis=0))
    second = np.multiply(B_j.take(left, axis=0), B_i.take(right, axis=0))
    return np.asarray((first + second).T / 2)
