"""Exact points of an LMI that has no interior.

Exact reasoning reduces it first. Beyond that, a ray from the engine shows directions in which every
solution vanishes. They are recognised as rationals and imposed exactly, until what is left has an
interior. For an asymptotic LMI this concerns the leading terms, which then outweigh the rest once
s is large enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import near
from ctlyap.lmi.asymptotic import AsymptoticLmi, FreeValues
from ctlyap.lmi.leading import LeadingTerms, Part
from ctlyap.lmi.margin import Solve, Verdict, maximise_margin
from ctlyap.lmi.reduction import cancelling, is_plainly_infeasible
from ctlyap.sdp.cone import Floats, triangle, unpack
from ctlyap.sdp.factors import pivoted_columns

_MOST_SOLVES = 20
_SIMPLE = 12
_FLAT = 1e-8


@dataclass
class Face:
    """The verdict on an LMI, which is left reduced to its face."""

    verdict: Verdict
    solves: int
    leading: LeadingTerms | None = None
    inner: Floats | None = None
    """If feasible: a point inside the face."""

    def point(self, solve: Solve, sparse: bool = True) -> FreeValues | None:
        """The free variables of a small solution in short numbers, with the anchor at 1.

        If `sparse`, whatever vanishes at the smallest solution is made to vanish exactly.
        """
        leading, inner = self.leading, self.inner
        assert leading is not None and inner is not None
        smallest = _smallest(leading, solve)
        if sparse and smallest is not None and (point := _sparse_point(leading, smallest, solve)):
            return point
        return leading.rounded(_roundings(smallest, inner / inner[0]))

    def inner_point(self) -> FreeValues | None:
        """The same for a point well inside the face, which takes no further solve."""
        assert self.leading is not None and self.inner is not None
        return self.leading.rounded(_roundings(None, self.inner / self.inner[0]))


def _smallest(leading: LeadingTerms, solve: Solve) -> Floats | None:
    """The solution with the least sum of cost·trace."""
    costs = np.array([part.constraint.cost + 1e-3 for part in leading.parts for _ in part.forms])
    return leading.minimiser(costs * leading.cone.identity, solve)


def _roundings(smallest: Floats | None, inner: Floats) -> Iterator[tuple[Floats, float]]:
    """Points from the smallest solution inwards, each with ever smaller errors of rounding."""
    if smallest is not None:
        yield from ((smallest, error) for error in (1e-4, 1e-7))
        for share in (1e-3, 0.1):
            x = smallest + (inner - smallest) * min(1, share * _size(smallest) / _size(inner))
            yield from ((x, error) for error in (1e-2, 1e-3, 1e-4, 1e-6, 1e-9))
    yield from ((inner, error) for error in (1e-2, 1e-4, 1e-7, 1e-11, 1e-15))


def _sparse_point(leading: LeadingTerms, x: Floats, solve: Solve) -> FreeValues | None:
    """A point at which the variables and the entries that are negligible at x are exactly 0."""
    lmi, negligible = leading.lmi.copy(), 1e-6 * _size(x)
    rows = np.flatnonzero(np.abs(leading.A @ x) < negligible)
    unused = {k for form in leading.forms for k in form} - set(leading.variables)
    unused |= {k for k, value in zip(leading.variables, x, strict=True) if abs(value) < negligible}
    if not lmi.impose([*({k: ONE} for k in unused), *(leading.forms[row] for row in rows)]):
        return None
    face = decide(lmi, solve)
    point = face.point(solve, sparse=False) if face.verdict == "feasible" else None
    if point is None:
        return None
    return {k: lmi.value({k: ONE}, point) for k in leading.variables}


def _size(x: Floats) -> float:
    return float(np.abs(x).max())


def decide(lmi: AsymptoticLmi, solve: Solve, roughly: bool = False) -> Face:
    """Reduce `lmi` until it has an interior or no point.

    Each face within a face costs the engine half of its digits. With `roughly`, less of them are
    asked for, and a direction is taken for a simple one nearby. A wrong guess gives "unknown".
    """
    # After a step that exact reasoning does not confirm, a face without points shows nothing.
    if_empty: Verdict = "infeasible"
    solves = 0
    while solves < _MOST_SOLVES:
        if is_plainly_infeasible(lmi):
            return Face(if_empty, solves)
        with np.errstate(all="ignore"):
            leading = LeadingTerms(lmi)
            margin = maximise_margin(leading.A, leading.cone, solve)
        solves += 1
        if margin.verdict == "feasible":
            return Face("feasible", solves, leading, margin.x)
        if margin.verdict == "infeasible":
            return Face(if_empty, solves)
        ray, slack = margin.dual, margin.slack
        width = max(abs(margin.low), abs(margin.high))
        is_flat = width < (1e-5 if roughly else _FLAT)
        if ray is None or slack is None or not is_flat:
            break
        if ray[0] > 1e-2:  # It exposes the anchor.
            return Face(if_empty if width < _FLAT else "unknown", solves)
        exposed = [
            _exposed(part, ray[span], slack[span], leading.rows[span], roughly)
            for part, span in leading.spans()
        ]
        forms = [lmi.reduced(form) for found in exposed for form in found]
        if len(cancelling(forms)) < len(forms):
            if_empty = "unknown"
        if not lmi.impose(forms) and all(forms):
            break
    return Face("unknown", solves)


def _exposed(part: Part, ray: Floats, slack: Floats, units: Floats, roughly: bool) -> list[Linear]:
    """Turn the directions that the ray exposes into basis vectors, and return their entries.

    They are the eigenvectors v of the ray R with vᵀRv > 0, on which the slack S has vᵀSv = 0.
    """
    if not ray.max() > 1e-4:
        return []
    values, vectors = np.linalg.eigh(unpack(ray))
    levels = np.einsum("ik,ij,jk->k", vectors, unpack(slack), vectors)
    level, noise = (1e-3, 2e-3) if roughly else (1e-5, 1e-4)
    directions = vectors[:, (values > 1e-3) & (np.abs(levels) < level * values)].T
    if not len(directions):
        return []
    constraint, rows, orders = part.constraint, list(part.orders), list(part.orders.values())
    first, second, _ = triangle(len(rows))
    scales = np.sqrt(units[first == second])
    pivots = pivoted_columns(directions)[0].tolist()
    echelon = np.linalg.solve(directions[:, pivots], directions)
    for pivot, direction in zip(pivots, echelon.tolist(), strict=True):
        for k, weight in enumerate(direction):
            if k not in pivots and abs(weight) > noise:
                ratio = scales[k] / scales[pivot]
                exact = near(weight * ratio, 2e-5 * ratio) if ratio < 1e100 else from_float(weight)
                if roughly and ratio < 1e100:
                    simple = near(weight * ratio, noise * ratio)
                    exact = simple if min(abs(simple.p), simple.q) <= _SIMPLE else exact
                constraint.combine(rows[pivot], rows[k], exact, (orders[pivot] - orders[k]) / 2)
    return [constraint.entry(rows[k], rows[k]).get(orders[k], Combination()) for k in pivots]
