"""Presolve: a family on its face, with its equalities eliminated, and the map back.

Nothing here uses a tolerance: an entry is zero only if its rational coefficients are.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from ctlyap.algebra.matrices import Matrix, echelon, to_flint
from ctlyap.algebra.numbers import ZERO
from ctlyap.lmi.family import Family, Layout, product
from ctlyap.lmi.reduction import smallest_face
from ctlyap.sdp.cone import Cone, Floats, Indices


@dataclass(frozen=True, eq=False)
class Inverse:
    """The map back. The `free` variables are the reduced y; the others, (R[0] + θ R[1]) y."""

    free: list[int]
    pivots: list[int]
    R: Matrix
    unresolved: bool
    """Whether equalities remain that hold θ, and so can be eliminated only at a given θ."""

    @cached_property
    def _floats(self) -> Floats:
        return self.R.astype(float)

    @cached_property
    def _matrices(self) -> list[fmpq_mat]:
        return [to_flint(matrix) for matrix in self.R]

    @cached_property
    def _order(self) -> list[int]:
        return list(np.argsort(self.free + self.pivots).tolist())

    def substitute[Number: np.generic](self, data: NDArray[Number]) -> NDArray[Number]:
        """`data` in the reduced variables; floats or rationals."""
        R = (self.R if data.dtype == object else self._floats).astype(data.dtype, copy=False)
        solved, result = data[:, :, self.pivots], data[:, :, self.free]
        for power in (0, 1):
            result[power] += product(solved[power], R[0])
        result[1] += product(solved[0], R[1])
        return result

    def __call__(self, reduced: fmpq_mat, theta: fmpq) -> list[fmpq]:
        """The family's variables, exactly, from a column of reduced ones."""
        constant, slope = self._matrices
        values = [*reduced.entries(), *(constant * reduced + slope * reduced * theta).entries()]
        return [values[place] for place in self._order]

    def keeping(self, used: list[int]) -> Inverse:
        """The map with every other reduced variable at 0."""
        idle = [k for place, k in enumerate(self.free) if place not in used]
        R = np.concatenate([self.R[:, :, used], np.full((2, len(idle), len(used)), ZERO)], 1)
        return Inverse([self.free[place] for place in used], self.pivots + idle, R, self.unresolved)


class Reduced(NamedTuple):
    """A family without equalities: `data[p]` holds the rows `rows` of the original, times θ^p."""

    data: Matrix
    cone: Cone
    rows: Indices
    inverse: Inverse


def eliminate(equalities: Matrix, moving: Indices) -> Inverse:
    """Solve the equalities (E[0] + θ E[1]) x = 0 so that the family stays affine in θ.

    `moving` lists the variables that θ multiplies anywhere. Only the others may be replaced by an
    expression that holds θ.
    """
    count = equalities.shape[2]
    fixed = [k for k in range(count - 1, -1, -1) if k not in moving]
    order = [(0, k) for k in fixed] + [(p, k) for p in (1, 0) for k in moving[::-1]]
    powers, variables = np.array(order).T
    solved, columns = echelon(equalities[powers, :, variables].T)
    pairs = zip(columns, solved, strict=True)
    pivots = {int(variables[j]): row for j, row in pairs if not powers[j]}
    free = [k for k in range(count) if k not in pivots]
    rows = np.full((2, len(pivots), count), ZERO)
    for place, row in enumerate(pivots.values()):
        rows[powers, place, variables] = -row
    R = rows[:, :, free]
    R[1] += product(rows[1][:, list(pivots)], R[0])
    return Inverse(free, list(pivots), R, len(pivots) < len(solved))


@lru_cache(maxsize=64)
def eliminate_equalities(layout: Layout) -> Inverse:
    """The part of presolve that all families of a layout share."""
    factors, _, variables = layout.places
    data = layout.in_rationals((fmpq(1),) * int(factors.max()), rows=len(layout.equalities))
    return eliminate(data, np.flatnonzero(np.bincount(variables[factors == 1])))


def presolve(family: Family, theta: fmpq | None = None) -> Reduced | None:
    """The family on its face, or None if its structure alone makes it infeasible.

    With `theta`, this is done for that one member.
    """
    data, cone = family.in_rationals(), family.cone
    if theta is not None:
        data = np.stack([data[0] + data[1] * theta, data[1] * 0])
    rows, face, has_anchor = smallest_face(data, cone, strict=cone.diagonal[:1])
    if not has_anchor:
        return None
    moving = np.flatnonzero(data[1].astype(bool).any(axis=0))
    inverse = eliminate(np.delete(data, rows, axis=1), moving)
    reduced = inverse.substitute(data[:, rows])
    used = _needed_columns(reduced)
    return Reduced(reduced[:, :, used], face, rows, inverse.keeping(used))


def _needed_columns(data: Matrix) -> list[int]:
    """Variables without which no member can do less. The others are set to 0.

    Those that θ does not multiply may stand in for the others with weights that hold θ, so they
    are offered once for each power of θ.
    """
    moves = data[1].astype(bool).any(axis=0)
    fixed, moving = np.flatnonzero(~moves), np.flatnonzero(moves)
    if len(moving) == 0:
        return _independent_columns(data[0])
    stacked = np.concatenate(data)
    columns = [stacked[:, fixed], np.concatenate(data[::-1])[:, fixed], stacked[:, moving]]
    owners = np.concatenate([fixed, fixed, moving])
    return sorted(set(owners[_independent_columns(np.concatenate(columns, axis=1))].tolist()))


def _independent_columns(matrix: Matrix) -> list[int]:
    floats = matrix.astype(float)
    scaled = floats / np.maximum(np.abs(floats).max(axis=0), 1e-300)
    # Floats only vouch for full rank, to skip the exact echelon form, which can be slow.
    if np.linalg.matrix_rank(scaled, rtol=1e-10) == matrix.shape[1]:
        return list(range(matrix.shape[1]))
    return echelon(matrix)[1]
