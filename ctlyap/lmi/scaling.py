"""Equilibration by powers of two, which changes no digit of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctlyap.lmi.cone import Cone, Floats
from ctlyap.lmi.problem import Operator, Problem, is_dense

_FAR_APART = 14
"""In bits."""


def power_of_two(values: Floats) -> Floats:
    """The nearest powers of two, by which floats and rationals multiply without error."""
    return np.exp2(np.rint(np.log2(values)))


def _inverse_root(squares: Floats) -> Floats:
    return np.where(squares > 0, squares, 1.0) ** -0.5


@dataclass(frozen=True, eq=False)
class Equilibrated:
    """`A` = rows·(the original)·columns, where `rows` is a diagonal congruence of each block."""

    A: Operator
    rows: Floats
    columns: Floats

    def scaled(self, problem: Problem) -> Scaled:
        """`problem`, which has the original matrix, with b and c of size 1 too."""
        b, c = problem.b * self.rows, problem.c * self.columns
        sizes = np.array([np.abs(b).max(initial=0) or 1.0, np.abs(c).max(initial=0) or 1.0])
        primal, dual = power_of_two(sizes).tolist()
        scaled = Problem(c / dual, self.A, b / primal, problem.cone)
        return Scaled(scaled, self.columns * primal, self.rows * dual, primal * dual)


@dataclass(frozen=True, eq=False)
class Scaled:
    """A problem whose x, z and objective, times these units, are the original's."""

    problem: Problem
    x_unit: Floats
    z_unit: Floats
    objective_unit: float


def without_units(A: Floats, cone: Cone) -> Equilibrated:
    """`equilibrate`, but alike in whatever units the variables and the blocks' rows came.

    Sums of squares see only a row's largest entries. So where the entries are far apart, their
    logarithms are first brought near 0 by least squares.
    """
    places, variables = np.nonzero(A)
    logs = np.log2(np.abs(A[places, variables]))
    if not (len(logs) and _FAR_APART < np.ptp(logs) < np.inf):
        return equilibrate(A, cone)
    first, second = cone.entries
    size = int(first.max()) + 1
    ends = np.stack([first[places], second[places], size + variables])
    normal, right = 1e-9 * np.eye(size + A.shape[1]), np.zeros(size + A.shape[1])
    np.add.at(normal, (ends[:, None], ends[None]), 1)
    np.add.at(right, ends, -np.stack([logs] * 3))
    units = np.exp2(np.rint(np.linalg.solve(normal, right)))
    rows, columns = units[first] * units[second], units[size:]
    rest = equilibrate(A * rows[:, None] * columns, cone)
    return Equilibrated(rest.A, rows * rest.rows, columns * rest.columns)


def equilibrate(A: Operator, cone: Cone) -> Equilibrated:
    """Give each variable, and each row of each block, an effect of about the same size."""
    squares = A * A
    first, second = cone.entries
    off_diagonal = first != second
    columns = np.ones(A.shape[1])
    sizes = np.bincount(cone.owners, ~off_diagonal)[cone.owners]
    # Whole constraints come first, so that a row of constants keeps its size within its block.
    for _ in range(2):
        rows = _inverse_root(np.bincount(cone.owners, squares @ columns**2)[cone.owners] / sizes)
        columns = _inverse_root(rows**2 @ squares)
    roots = np.sqrt(rows[~off_diagonal])
    rows = power_of_two(rows)
    if cone.psd:
        effects = rows**2 * (squares @ columns**2)
        halves = np.bincount(first, effects) + np.bincount(second, effects)
        roots = power_of_two(roots * np.sqrt(_inverse_root(halves / 2)))
        rows = roots[first] * roots[second]
    columns = power_of_two(_inverse_root(rows**2 @ squares))
    scaled = A * rows[:, None] * columns
    return Equilibrated(scaled if is_dense(A) else scaled.tocsr(), rows, columns)
