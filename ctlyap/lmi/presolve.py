"""Presolve: equality elimination and facial reduction, each exact, and the map back.

Nothing here uses a tolerance: an entry is zero only if its rational coefficients are.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from ctlyap.lmi.cone import Cone, Floats, Indices, shared_cone, square, triangle
from ctlyap.lmi.exact import Exact, as_matrix, exactly, product, row_reduced
from ctlyap.lmi.family import Family, Layout


@dataclass(frozen=True, eq=False)
class Inverse:
    """The map back: the family's variables are (N[0] + θ N[1]) times the reduced ones."""

    N: Exact
    unresolved: bool
    """Whether equalities remain that hold θ, and so can be eliminated only at a given θ."""

    @cached_property
    def floats(self) -> Floats:
        """N, rounded."""
        return self.N.astype(float)

    @cached_property
    def _matrices(self) -> list[fmpq_mat]:
        return [as_matrix(matrix) for matrix in self.N]

    def __call__(self, reduced: fmpq_mat, theta: fmpq) -> list[fmpq]:
        """The family's variables, exactly, from a column of reduced ones."""
        constant, slope = self._matrices
        return list((constant * reduced + slope * reduced * theta).entries())


class Reduced(NamedTuple):
    """A family without equalities: `data[p]` holds the rows `rows` of the original, times θ^p."""

    data: Exact
    cone: Cone
    rows: Indices
    inverse: Inverse


def eliminate(equalities: Exact, moving: Indices) -> Inverse:
    """Solve the equalities (E[0] + θ E[1]) x = 0 so that the family stays affine in θ.

    `moving` lists the variables that θ multiplies anywhere. Only the others may be replaced by an
    expression that holds θ.
    """
    count = equalities.shape[2]
    fixed = [k for k in range(count - 1, -1, -1) if k not in moving]
    order = [(0, k) for k in fixed] + [(p, k) for p in (1, 0) for k in moving[::-1]]
    powers, variables = np.array(order).T
    solved = row_reduced(equalities[powers, :, variables].T)
    pivots = {int(variables[j]): row for j, row in solved.items() if not powers[j]}
    free = [k for k in range(count) if k not in pivots]
    full = exactly(np.stack([np.eye(count), np.zeros((count, count))]))
    for k, row in pivots.items():
        full[powers, k, variables] = -row
    constant = full[0][:, free]
    slope = product(full[1], constant)
    return Inverse(np.stack([constant, slope]), len(pivots) < len(solved))


def substitute(data: Exact, N: Exact) -> Exact:
    """`data` in the reduced variables; floats or rationals."""
    constant = product(data[0], N[0])
    return np.stack([constant, product(data[1], N[0]) + product(data[0], N[1])])


@lru_cache(maxsize=64)
def eliminate_equalities(layout: Layout) -> Inverse:
    """The part of presolve that all families of a layout share."""
    factors, _, variables = layout.places
    data = layout.dense((fmpq(1),) * int(factors.max()), exact=True)
    return eliminate(data[:, : len(layout.equalities)], np.unique(variables[factors == 1]))


def presolve(family: Family, theta: fmpq | None = None) -> Reduced | None:
    """The family on its face, or None if its structure alone makes it infeasible.

    A diagonal entry that must vanish takes its row of the matrix with it, as new equalities; that
    repeats until none is left. With `theta`, this is done for that one member.
    """
    data, cone = family.matrices(exact=True), family.cone
    if theta is not None:
        data = np.stack([data[0] + data[1] * theta, data[1] * 0])
    moving = np.flatnonzero(data[1].astype(bool).any(axis=0))
    diagonal = np.flatnonzero(cone.identity)
    while True:
        rows, face = _face(cone, diagonal)
        inverse = eliminate(np.delete(data, rows, axis=1), moving)
        forced = _forced(substitute(data[:, diagonal], inverse.N))
        if 0 in forced:
            return None
        if not forced:
            break
        diagonal = np.delete(diagonal, forced)
    reduced = substitute(data[:, rows], inverse.N)
    used = _independent_columns(np.concatenate(reduced))
    return Reduced(
        reduced[:, :, used], face, rows, Inverse(inverse.N[:, :, used], inverse.unresolved)
    )


def _face(cone: Cone, diagonal: Indices) -> tuple[Indices, Cone]:
    """The rows, and their cone, that remain when only these diagonal entries may be nonzero."""
    linear = diagonal[diagonal < cone.linear.stop]
    parts, sizes = [linear], []
    for size, block in zip(cone.psd, cone.blocks, strict=True):
        places = block.start + square(size)[0]
        kept = np.flatnonzero(np.isin(places.diagonal(), diagonal))
        if len(kept):
            rows, columns, _ = triangle(len(kept))
            parts.append(places[kept[rows], kept[columns]])
            sizes.append(len(kept))
    return np.concatenate(parts), shared_cone(0, len(linear), tuple(sizes))


def _forced(entries: Exact) -> list[int]:
    """Nonnegative entries that vanish because a positive combination of them is identically 0.

    Only the combinations that an echelon form exposes are found.
    """
    solved = row_reduced(np.concatenate(entries, axis=1).T)
    forced: set[int] = set()
    for j in range(entries.shape[1]):
        if j not in solved and all(row[j] <= 0 for row in solved.values()):
            forced |= {j} | {pivot for pivot, row in solved.items() if row[j]}
    return sorted(forced)


def _independent_columns(matrix: Exact) -> list[int]:
    """Variables without which no constraint can do less. The others are set to 0."""
    floats = matrix.astype(float)
    scaled = floats / np.maximum(np.abs(floats).max(axis=0), 1e-300)
    # Floats only vouch for full rank, to skip the exact echelon form, which can be slow.
    if np.linalg.matrix_rank(scaled, rtol=1e-10) == matrix.shape[1]:
        return list(range(matrix.shape[1]))
    return list(row_reduced(matrix))
