"""The leading terms of an asymptotic LMI, as an ordinary LMI in floats."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import rational
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, Entry, FreeValues
from ctlyap.lmi.margin import Orthonormal, Solve, orthonormalise
from ctlyap.sdp.cone import Floats, shared_cone, triangle
from ctlyap.sdp.factors import pivoted_columns
from ctlyap.sdp.problem import Problem, usable
from ctlyap.sdp.scaling import without_units


class Part(NamedTuple):
    """The leading terms of one constraint, on its rows that do not vanish."""

    constraint: Constraint
    orders: dict[int, fmpq]
    forms: list[Linear]
    """The lower triangle, row by row."""


def _term(entry: Entry, power: fmpq) -> Linear:
    """Comparing a few rationals is quicker than hashing one."""
    return next((form for own, form in entry.items() if own == power), Combination())


def _parts(lmi: AsymptoticLmi) -> Iterator[Part]:
    for constraint in lmi.constraints:
        if orders := lmi.orders(constraint):
            places = ((i, j) for i in orders for j in orders if j <= i)
            terms = (_term(constraint.entry(i, j), (orders[i] + orders[j]) / 2) for i, j in places)
            yield Part(constraint, orders, list(map(lmi.reduced, terms)))


class LeadingTerms:
    """Ax lies in `cone`, where x_j·units[j] is variables[j], and row i is scaled by rows[i].

    The variables are independent, and the first is the anchor. The LMI must be reduced.
    """

    def __init__(self, lmi: AsymptoticLmi) -> None:
        self.lmi = lmi
        self.parts = sorted(_parts(lmi), key=lambda part: len(part.orders) > 1)
        sizes = [len(part.orders) for part in self.parts]
        self.cone = shared_cone(0, sizes.count(1), tuple(n for n in sizes if n > 1))
        self.forms = [form for part in self.parts for form in part.forms]
        variables = sorted({variable for form in self.forms for variable in form})
        column = {variable: j for j, variable in enumerate(variables)}
        A = np.zeros((self.cone.rows, len(variables)))
        for row, form in zip(A, self.forms, strict=True):
            row[[column[variable] for variable in form]] = [float(c) for c in form.values()]
        scaled = without_units(A * self.cone.weights[:, None], self.cone)
        # Row 0 holds the anchor alone, so leaving it first keeps it among the independent ones.
        order, distances = pivoted_columns(scaled.A[1:, 1:])
        kept = np.r_[0, 1 + np.sort(order[distances > 1e-12])]
        self.variables = [variables[j] for j in kept]
        self.A, self.units, self.rows = scaled.A[:, kept], scaled.columns[kept], scaled.rows

    def spans(self) -> Iterator[tuple[Part, slice]]:
        """Each part, with its rows of A."""
        start = 0
        for part in self.parts:
            yield part, slice(start, start + len(part.forms))
            start += len(part.forms)

    def basis(self) -> Orthonormal | None:
        """Orthonormal coordinates y for the variables after the anchor, if there are any."""
        return orthonormalise(self.A[:, 1:]) if len(self.variables) > 1 else None

    def problem(self, c: Floats, basis: Orthonormal) -> Problem:
        """Minimise c·y with the anchor at 1."""
        return Problem(c, basis.Q, self.A[:, 0].copy(), self.cone)

    def minimiser(self, weights: Floats, solve: Solve) -> Floats | None:
        """The engine's x with the least weights·Ax, and the anchor at 1. It is not checked."""
        basis = self.basis()
        if basis is None:
            return None
        c = weights @ basis.Q
        y = usable(solve(self.problem(c, basis)).x, len(c))
        return None if y is None else np.r_[1, basis.to_variables @ y]

    def value(self, form: Linear, x: Floats) -> float:
        """A form at x, with the anchor at 1."""
        point = dict(zip(self.variables, x * self.units / self.units[0], strict=True))
        return float(sum(float(c) * point.get(k, 0.0) for k, c in form.items()))

    def rounded(self, tries: Iterable[tuple[Floats, float]]) -> FreeValues | None:
        """The first of these x that is still feasible in rationals of that relative error."""
        units = (self.units / self.units[0]).tolist()
        for x, error in tries:
            least = 1e-2 * float(np.abs(x).max())
            values = (
                near(value * unit, (abs(value) + least) * unit * error)
                for value, unit in zip(x.tolist(), units, strict=True)
            )
            point = dict(zip(self.variables, values, strict=True)) | {ANCHOR: ONE}
            if self.holds(point):
                return point
        return None

    def holds(self, point: FreeValues) -> bool:
        """Whether a point is feasible, exactly."""
        return all(_holds(part, point) for part in self.parts)


def _holds(part: Part, point: FreeValues) -> bool:
    size = len(part.orders)
    matrix = fmpq_mat(size, size)
    first, second, _ = triangle(size)
    for i, j, form in zip(first.tolist(), second.tolist(), part.forms, strict=True):
        matrix[i, j] = matrix[j, i] = rational(form.at(point))
    return is_semidefinite(matrix)
