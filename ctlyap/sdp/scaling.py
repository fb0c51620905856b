"""Equilibration by powers of two, which changes no digit of the data."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, Indices
from ctlyap.sdp.problem import Operator, Problem, absolute, is_dense

_FAR_APART, _OUTLIER = 14, 4
"""In bits."""
_REWEIGHTINGS = 4
_MOST_DENSE = 400
_RIDGE = 1e-9


def power_of_two(values: Floats) -> Floats:
    """The nearest powers of two, by which floats and rationals multiply without error."""
    return np.exp2(np.rint(np.log2(values)))


def _squares(A: Operator) -> Operator:
    """A, squared entry by entry."""
    return cast("Operator", A * A)


def _largest(vector: Floats) -> float:
    """The size of the largest entry; 1 if all are 0."""
    return float(np.abs(vector).max(initial=0)) or 1.0


def _inverse_root(squares: Floats) -> Floats:
    return np.where(squares > 0, squares, 1.0) ** -0.5


def _times[Matrix: Operator](A: Matrix, rows: Floats, columns: Floats) -> Matrix:
    """diag(rows)·A·diag(columns), in the format of A."""
    scaled = A * rows[:, None] * columns
    return cast("Matrix", scaled if is_dense(scaled) else scaled.tocsr())


@dataclass(frozen=True, eq=False)
class Equilibrated[Matrix: Operator]:
    """`A` = rows·(the original)·columns, where `rows` is a diagonal congruence of each block."""

    A: Matrix
    rows: Floats
    columns: Floats

    def scaled(self, problem: Problem) -> Scaled:
        """`problem`, which has the original matrix, with b and c of size 1 too."""
        b, c = problem.b * self.rows, problem.c * self.columns
        largest = np.array([_largest(b), _largest(c)])
        primal, dual = power_of_two(largest).tolist()
        sizes = None if problem.sizes is None else _times(problem.sizes, self.rows, self.columns)
        scaled = Problem(c / dual, self.A, b / primal, problem.cone, sizes=sizes)
        return Scaled(scaled, self.columns * primal, self.rows * dual, primal * dual)


@dataclass(frozen=True, eq=False)
class Scaled:
    """A problem whose x, z and objective, times these units, are the original's."""

    problem: Problem
    x_unit: Floats
    z_unit: Floats
    objective_unit: float


def as_given(problem: Problem) -> Scaled:
    """The problem in its own units."""
    return Scaled(problem, np.ones(len(problem.c)), np.ones(len(problem.b)), 1.0)


def without_units[Matrix: Operator](
    A: Matrix, cone: Cone, b: Floats | None = None
) -> Equilibrated[Matrix]:
    """`equilibrate`, but alike in whatever units the variables and the blocks' rows came.

    Sums of squares see only a row's largest entries. So where the entries are far apart, their
    logarithms, with those of b, are first brought near 0 by least squares.
    """
    places, variables = A.nonzero()
    values = A[places, variables] if len(places) else np.zeros(0)
    count = A.shape[1]
    if b is not None:
        constants = np.flatnonzero(b)
        places = np.r_[places, constants]
        values = np.r_[values, b[constants]]
        variables = np.r_[variables, np.full(len(constants), count)]
    logs = np.log2(np.abs(values))
    if not (len(logs) and _FAR_APART < np.ptp(logs) < np.inf):
        return equilibrate(A, cone)
    first, second = cone.entries
    size = int(cone.orders.sum())
    ends = np.array([first[places], second[places], size + variables], dtype=np.intp)
    units = _log_units(logs, ends, size + count + 1)
    rows, columns = units[first] * units[second], units[size:-1]
    rest = equilibrate(_times(A, rows, columns), cone)
    return Equilibrated(rest.A, rows * rest.rows, columns * rest.columns)


def _log_units(logs: Floats, ends: Indices, unknowns: int) -> Floats:
    """2^u for the u that minimises Σ w·(log + u[i] + u[j] + u[k])², rounded.

    `ends` holds each entry's i and j, its row and column in the cone, and k, its variable. An entry
    that stays far below the others, such as a rounding error, loses its weight w.
    """
    weights = np.ones(len(logs))
    for _ in range(_REWEIGHTINGS):
        u = _fitted(logs, weights, ends, unknowns)
        misses = logs + u[ends].sum(axis=0)
        if not misses.min() < -_OUTLIER:
            break
        weights = 1 / np.maximum(-misses / _OUTLIER, 1) ** 2
    return np.asarray(np.exp2(np.rint(u)))


def _fitted(logs: Floats, weights: Floats, ends: Indices, unknowns: int) -> Floats:
    """The solution of the normal equations. A small ridge settles the units that are free."""
    right = -np.bincount(ends.ravel(), np.tile(weights * logs, 3), unknowns)
    if unknowns <= _MOST_DENSE:
        cells = (ends[:, None] * unknowns + ends[None]).ravel()
        normal = np.bincount(cells, np.tile(weights, 9), unknowns**2).reshape(unknowns, unknowns)
        return np.asarray(np.linalg.solve(normal + _RIDGE * np.eye(unknowns), right), dtype=float)
    from scipy import sparse
    from scipy.sparse.linalg import cg

    rows = (np.tile(np.sqrt(weights), 3), (np.tile(np.arange(len(logs)), 3), ends.ravel()))
    incidence = sparse.csr_array(rows, shape=(len(logs), unknowns))
    gram = incidence.T @ incidence + _RIDGE * sparse.eye_array(unknowns)
    return np.asarray(cg(gram, right, maxiter=300, M=sparse.diags_array(1 / gram.diagonal()))[0])


def around(scaled: Scaled, x: Floats, z: Floats) -> Scaled:
    """Other units, in which this point's slack, dual and objective are of size 1 at most.

    A factor f on a row makes its terms f·terms, and its dual duals/(f·objective). Where many f keep
    both below 1, the one that changes the old units least is taken; where none does, the mean.
    """
    problem = scaled.problem
    cone = problem.cone
    first, second = cone.entries
    diagonal = first == second
    x, z = x / scaled.x_unit, z / scaled.z_unit
    terms = (np.abs(problem.b) + absolute(problem.A) @ np.abs(x))[diagonal]
    duals = np.abs(z[diagonal])
    objective = max(abs(problem.c @ x), abs(problem.b @ z), 1e-6 * (terms * duals).max())
    if not (1e-50 < terms.max() < 1e50 and objective < 1e50 and duals.max() < 1e50):
        return scaled
    factors = most = 1 / np.maximum(terms, 1e-12 * terms.max())
    if objective > 1e-50:
        least = duals / objective
        factors = np.where(least > most, np.sqrt(least * most), np.clip(most.min(), least, most))
    else:
        objective = 1.0
    roots = power_of_two(np.sqrt(factors))
    rows = roots[first] * roots[second]
    columns = power_of_two(_inverse_root(rows**2 @ _squares(problem.A)))
    dual = float(power_of_two(np.array(objective)))
    other = Problem(
        problem.c * columns / dual, _times(problem.A, rows, columns), problem.b * rows, cone
    )
    return Scaled(
        other, scaled.x_unit * columns, scaled.z_unit * rows * dual, scaled.objective_unit * dual
    )


def equilibrate[Matrix: Operator](A: Matrix, cone: Cone) -> Equilibrated[Matrix]:
    """Give each variable, and each row of each block, an effect of about the same size."""
    squares = _squares(A)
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
    return Equilibrated(_times(A, rows, columns), rows, columns)
