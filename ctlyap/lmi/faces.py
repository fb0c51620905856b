"""Exact points of an LMI that has no interior.

A ray from the engine shows directions in which every solution vanishes. They are recognised as
rationals and imposed exactly, until what is left has an interior. For an asymptotic LMI this
concerns the leading terms, which then outweigh the rest once s is large enough.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.linalg import qr

from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import near, rational
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.lmi.asymptotic import (
    AsymptoticLmi,
    Constraint,
    Entry,
    Point,
)
from ctlyap.lmi.margin import Solve, Verdict, maximise_margin, orthonormalise
from ctlyap.sdp.cone import Cone, Floats, shared_cone, triangle, unpack
from ctlyap.sdp.problem import Problem, usable
from ctlyap.sdp.scaling import without_units


class _Part(NamedTuple):
    """The leading terms of one matrix, on its rows that do not vanish."""

    matrix: Constraint
    orders: dict[int, fmpq]
    forms: list[Linear]


def _term(entry: Entry, power: fmpq) -> Linear:
    """Comparing a few rationals is quicker than hashing one."""
    return next((form for own, form in entry.items() if own == power), Combination())


class _Leading:
    """The leading terms of all the matrices, as an ordinary LMI in independent variables."""

    def __init__(self, lmi: AsymptoticLmi) -> None:
        found = [(matrix, lmi.orders(matrix)) for matrix in lmi.constraints]
        self.lmi, self.parts = lmi, []
        for matrix, orders in sorted(found, key=lambda pair: len(pair[1]) > 1):
            pairs = [(i, j) for i in orders for j in orders if j <= i]
            forms = [_term(matrix.entry(i, j), (orders[i] + orders[j]) / 2) for i, j in pairs]
            self.parts += [_Part(matrix, orders, list(map(lmi.reduced, forms)))] * bool(orders)
        sizes = [len(part.orders) for part in self.parts]
        self.cone: Cone = shared_cone(0, sizes.count(1), tuple(n for n in sizes if n > 1))
        self.forms = [form for part in self.parts for form in part.forms]
        self.diagonal = [self.forms[row] for row in np.flatnonzero(self.cone.identity)]

    def floats(self) -> None:
        """Set A, scaled, with the variables and the units of its columns and rows."""
        variables = sorted({variable for form in self.forms for variable in form})
        column, A = (
            {v: k for k, v in enumerate(variables)},
            np.zeros((self.cone.rows, len(variables))),
        )
        for row, form in zip(A, self.forms, strict=True):
            row[[column[variable] for variable in form]] = [float(c) for c in form.values()]
        scaled = without_units(A * self.cone.weights[:, None], self.cone)
        # Row 0 holds the anchor alone, so leaving it first keeps it among the independent ones.
        _, R, order = qr(scaled.A[1:, 1:], mode="economic", pivoting=True, check_finite=False)
        kept = np.r_[0, 1 + np.sort(order[: (np.abs(R.diagonal()) > 1e-12).sum()])]
        self.variables = [variables[k] for k in kept]
        self.A, self.units, self.rows = scaled.A[:, kept], scaled.columns[kept], scaled.rows

    def spans(self) -> Iterator[tuple[_Part, slice]]:
        ends = np.cumsum([0, *(len(part.forms) for part in self.parts)]).tolist()
        return zip(self.parts, map(slice, ends[:-1], ends[1:], strict=True), strict=True)

    def rounded(self, tries: list[tuple[Floats, float]]) -> Point | None:
        """The first of these points that is still feasible in rationals of that relative error."""
        units = (self.units / self.units[0]).tolist()
        for x, error in tries:
            least = 1e-2 * _size(x)
            values = (
                near(value * unit, (abs(value) + least) * unit * error)
                for value, unit in zip(x.tolist(), units, strict=True)
            )
            point = dict(zip(self.variables, values, strict=True)) | {0: ONE}
            if self.holds(point):
                return point
        return None

    def holds(self, point: Point) -> bool:
        """Whether the point is feasible, exactly."""
        for part in self.parts:
            size = len(part.orders)
            matrix = fmpq_mat(size, size)
            for i, j, form in zip(*triangle(size)[:2], part.forms, strict=True):
                matrix[int(i), int(j)] = matrix[int(j), int(i)] = rational(form.at(point))
            if not is_semidefinite(matrix):
                return False
        return True


@dataclass
class Face:
    """The verdict on an LMI, which is left reduced to its face."""

    verdict: Verdict
    solves: int
    leading: _Leading | None = None
    inner: Floats | None = None

    def point(self, solve: Solve, sparse: bool = True) -> Point | None:
        """The free variables of a small solution in short numbers, with the anchor at 1.

        If `sparse`, whatever vanishes at the smallest solution is made to vanish exactly.
        """
        leading, inner = self.leading, self.inner
        assert leading is not None and inner is not None
        inner, best = inner / inner[0], self._smallest(leading, solve)
        if best is not None:
            point = _sparse_point(leading, best, solve) if sparse else None
            if point := point or leading.rounded([(best, 1e-4), (best, 1e-7)]):
                return point
        shares = () if best is None else (1e-3, 0.1)
        mixes = (best + (inner - best) * min(1, s * _size(best) / _size(inner)) for s in shares)
        tries = [(x, error) for x in mixes for error in (1e-2, 1e-3, 1e-4, 1e-6, 1e-9)]
        return leading.rounded(tries + [(inner, 10.0**-digits) for digits in (2, 4, 7, 11, 15)])

    @staticmethod
    def _smallest(leading: _Leading, solve: Solve) -> Floats | None:
        costs = np.concatenate(
            [[part.matrix.cost + 1e-3] * len(part.forms) for part in leading.parts]
        )
        basis = orthonormalise(leading.A[:, 1:]) if len(leading.variables) > 1 else None
        if basis is None:
            return None
        c = (costs * leading.cone.identity) @ basis.Q
        x = usable(solve(Problem(c, basis.Q, leading.A[:, 0].copy(), leading.cone)).x, len(c))
        return None if x is None else np.r_[1, basis.to_variables @ x]


def _sparse_point(leading: _Leading, best: Floats, solve: Solve) -> Point | None:
    lmi, small = leading.lmi.copy(), 1e-6 * _size(best)
    rows = np.flatnonzero(np.abs(leading.A @ best) < small)
    unused = {k for form in leading.forms for k in form} - set(leading.variables)
    unused |= {k for k, value in zip(leading.variables, best, strict=True) if abs(value) < small}
    if not lmi.impose([*({k: ONE} for k in unused), *(leading.forms[row] for row in rows)]):
        return None
    face = decide(lmi, solve)
    point = face.point(solve, sparse=False) if face.verdict == "feasible" else None
    return point and {k: lmi.value({k: ONE}, point) for k in leading.variables}


def _size(x: Floats | None) -> float:
    return 0.0 if x is None else float(np.abs(x).max())


def _settled(lmi: AsymptoticLmi, is_positive: Callable[[Scalar], bool]) -> _Leading | None:
    """The leading terms, once all that exact reasoning forces to 0 is 0. None if the anchor is."""
    while True:
        lmi.settle()
        if 0 in lmi.solved:
            return None
        leading = _Leading(lmi)
        if not lmi.impose(_forced(leading.diagonal, is_positive)):
            return leading


def is_plainly_infeasible(lmi: AsymptoticLmi, is_positive: Callable[[Scalar], bool]) -> bool:
    """Whether exact reasoning alone rules the LMI out. Its numbers may be of any ordered field."""
    return _settled(lmi, is_positive) is None


def _above_zero(number: Scalar) -> bool:
    return bool(number > 0)


def decide(lmi: AsymptoticLmi, solve: Solve) -> Face:
    """Reduce `lmi`, whose first matrix is its anchor, until it has an interior or no point."""
    solves, guessed = 0, False
    while solves < 20:
        leading = _settled(lmi, _above_zero)
        if leading is None:
            return Face("unknown" if guessed else "infeasible", solves)
        with np.errstate(all="ignore"):
            leading.floats()
            margin, solves = maximise_margin(leading.A, leading.cone, solve), solves + 1
        if margin.verdict == "feasible":
            return Face("feasible", solves, leading, margin.x)
        ray, slack = margin.dual, margin.slack
        flat = max(abs(margin.low), abs(margin.high)) < 1e-8
        if margin.verdict == "infeasible" or (flat and ray is not None and ray[0] > 1e-2):
            return Face("unknown" if guessed else "infeasible", solves)
        if ray is None or slack is None or not flat:
            break
        exposed = [
            _exposed(part, ray[span], slack[span], leading.rows[span])
            for part, span in leading.spans()
        ]
        forms = [lmi.reduced(form) for found in exposed for form in found]
        guessed |= len(_forced(forms, _above_zero)) < len(forms)
        if not lmi.impose(forms) and all(forms):
            break
    return Face("unknown", solves)


def _forced(forms: list[Linear], is_positive: Callable[[Scalar], bool]) -> list[Linear]:
    """Nonnegative forms that vanish because a positive combination of them is identically 0.

    Only the combinations that an echelon form exposes are found.
    """
    # The variable −1 − n stands for −forms[n], so elimination leaves a relation among the forms.
    independent, forced = Elimination(), set[int]()
    for number, form in sorted(enumerate(forms), key=lambda item: len(item[1])):
        relation = independent.reduced({**form, -1 - number: ONE})
        if max(relation) >= 0:
            independent.impose([relation])
        elif all(map(is_positive, relation.values())):
            forced.update(-1 - variable for variable in relation)
    return [forms[number] for number in forced]


def _exposed(part: _Part, ray: Floats, slack: Floats, units: Floats) -> list[Linear]:
    """Turn the directions that the ray exposes into basis vectors, and return their entries."""
    if not ray.max() > 1e-4:
        return []
    values, vectors = np.linalg.eigh(unpack(ray))
    levels = np.einsum("ik,ij,jk->k", vectors, unpack(slack), vectors)
    directions = vectors[:, (values > 1e-3) & (np.abs(levels) < 1e-5 * values)].T
    if not len(directions):
        return []
    rows, orders = list(part.orders), part.orders
    first, second, _ = triangle(len(rows))
    scales = np.sqrt(units[first == second])
    pivots = qr(directions, mode="r", pivoting=True)[1][: len(directions)].tolist()
    echelon = np.linalg.solve(directions[:, pivots], directions)
    for pivot, direction in zip(pivots, echelon.tolist(), strict=True):
        for k, weight in enumerate(direction):
            if k not in pivots and abs(weight) > 1e-4:
                ratio = scales[k] / scales[pivot]
                exact = near(weight * ratio, 2e-5 * ratio) if ratio < 1e100 else from_float(weight)
                part.matrix.combine(
                    rows[pivot], rows[k], exact, (orders[rows[pivot]] - orders[rows[k]]) / 2
                )
    return [part.matrix.entry(rows[k], rows[k]).get(orders[rows[k]], Combination()) for k in pivots]
