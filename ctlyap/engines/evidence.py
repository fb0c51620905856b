"""What the attempts on one problem show, each weighed against the others."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from ctlyap.engines.solution import Solution
from ctlyap.sdp import rays
from ctlyap.sdp.check import Fault, Point, dimacs
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.polish import ROUNDING
from ctlyap.sdp.problem import Claim, Problem, usable
from ctlyap.sdp.scaling import Scaled

NEAR = 1e-3
"""A point with larger errors is far from a solution."""
_NEARLY = 1e-5
_SINGULAR = "the ray is singular, and does not rule out a {} " + rays.LOST_IN_ROUNDING
_IGNORED = "a residual is as large as a small entry of the data"


class Evidence:
    """The points and rays of all attempts. An engine's status is never part of it."""

    def __init__(self, problem: Problem, scaled: Scaled, tol: float) -> None:
        self.problem, self.scaled, self.tol = problem, scaled, tol
        self.points: dict[Point, tuple[str, str]] = {}
        """Each with its engine, and what that said."""
        self.ray: Solution | None = None
        """One that has passed. For `unbounded`, a feasible point is still to be found."""
        self._first_failure: Solution | None = None
        """Why the first engine gave nothing to show, in case no other does."""

    def add(self, engine: str, claim: Claim) -> None:
        """Check a claim's vectors, which are in the original units, as a point and as rays."""
        problem = self.problem
        x, z = usable(claim.x, len(problem.c)), usable(claim.z, len(problem.b))
        # Without an objective, 0 is a solution of the dual, and z can only be a ray.
        prices = z if problem.c.any() else np.zeros(len(problem.b))
        point = None
        with contextlib.suppress(np.linalg.LinAlgError):  # Vectors that overflow show nothing.
            if x is not None and prices is not None:
                point = self._polished(Point(problem, self.scaled, x, prices))
                self.points[point] = engine, claim.detail
            if point is None or not self._is_near(point):
                self.ray = self.ray or self._ray(engine, x, z)
        if self._first_failure is None:
            reason = claim.detail or "no point was returned"
            if claim.status in ("infeasible", "unbounded"):
                reason = f"the engine's ray for {claim.status} fails the check ({claim.detail})"
            elif point is not None:
                reason = f"no point is nearly feasible ({claim.detail})"
            self._first_failure = Solution("unknown", engine=engine, reason=reason)

    def _is_near(self, point: Point) -> bool:
        """Whether the point is so near a solution that its vectors are no rays."""
        if not self.problem.c.any():
            return point.is_inside
        return point.equilibrated_fault.size < NEAR and not point.ignores_a_cost

    def _polished(self, point: Point) -> Point:
        """The point with a corrected z, if Aᵀz = c is all that it misses.

        In physical units, that residual may have to be at the rounding of its terms to pass.
        """
        size = abs(point.objective)
        is_too_large = max(point.errors[0], point.dual_residual / 2) > self.tol
        spoils_the_objective = 2 * self.tol * size < point.dual_effect(point) < NEAR * size
        if not (is_too_large or spoils_the_objective or point.ignores_a_cost):
            return point
        unit = max(size, self.unit_of_zero())
        if point.infeasibility > self.tol or not point.uncertainty < NEAR * unit:
            return point
        other = Point(self.problem, self.scaled, point.x, point.polished())
        return min(point, other, key=lambda each: self.fault(each).size)

    def _ray(self, engine: str, x: Floats | None, z: Floats | None) -> Solution | None:
        """A ray near z or x that passes, and that no attempt's point contradicts."""
        scaled, points = self.scaled, self.points
        x = None if x is None else x / scaled.x_unit
        z = None if z is None else z / scaled.z_unit
        if z is not None and not self.has_a_point_inside():
            ray = rays.infeasibility_ray(scaled.problem, z, x)
            if ray is not None:
                return infeasible(self.problem, ray.vector * scaled.z_unit, ray.is_regular, engine)
        if x is not None and not any(self._residuals(p).size <= self.tol for p in points):
            ray = rays.unbounded_ray(scaled.problem, x, z)
            if ray is not None:
                x = ray.vector * scaled.x_unit / scaled.objective_unit
                errors = dimacs(_homogeneous(self.problem), x, np.zeros(len(self.problem.b)))
                reason = "" if ray.is_regular else _SINGULAR.format("dual solution")
                return Solution("unbounded", x=x, errors=errors, engine=engine, reason=reason)
        return None

    def has_a_point_inside(self) -> bool:
        """Whether the problem is known to be feasible, whatever the rounding."""
        return any(point.is_inside for point in self.points)

    def is_nearly_feasible(self, point: Point) -> bool:
        """Whether x is worth showing."""
        return point.infeasibility <= max(self.tol, _NEARLY) and not point.ignores_a_constant

    def uncertainty(self, point: Point) -> float:
        """The point's own, widened to cover what any other that is nearly a solution shows."""
        others = [
            p for p in self.points if p is not point and p.equilibrated_fault.size < 100 * self.tol
        ]
        # Whatever the residuals say, no claim is made far beyond the accuracy that was asked for.
        least = self.tol / 1000 * abs(point.objective) if self.problem.c.any() else 0.0
        return max([least, point.uncertainty, *map(point.uncertainty_beside, others)])

    def fault(self, point: Point) -> Fault:
        """The worst of a point's errors. For `optimal` it must be within the tolerance."""
        return max(self._residuals(point), self._relative_uncertainty(point))

    def distance(self, point: Point) -> float:
        """How far a point is from a solution. DIMACS errors depend on units, and count little."""
        in_any_units = max(point.equilibrated_fault.size, self._relative_uncertainty(point).size)
        return max(in_any_units, min(self._residuals(point).size, 100 * self.tol))

    def _relative_uncertainty(self, point: Point) -> Fault:
        share = uncertainty = self.uncertainty(point)
        if uncertainty:
            share = uncertainty / abs(point.objective) if point.objective else math.inf
        return Fault(share / 10, "a tenth of the relative uncertainty")

    def _residuals(self, point: Point) -> Fault:
        if point.fault.size <= self.tol and (point.ignores_a_constant or point.ignores_a_cost):
            return Fault(10 * self.tol, _IGNORED)
        return point.fault

    def best(self) -> Point | None:
        """The point that is nearest to a solution."""
        return min(self.points, key=self.distance, default=None)

    def optimum(self) -> Solution | None:
        """A point that passes. Of several, one strictly inside the cone."""
        passed = [point for point in self.points if self.fault(point).size <= self.tol]
        if len(passed) > 1:
            passed.sort(key=lambda point: not point.is_inside)
        return replace(self._solution(passed[0]), status="optimal") if passed else None

    def zero_optimum(self) -> Solution | None:
        """The sharpest point, if all that is wrong with it is that its objective may be 0."""
        near = [point for point in self.points if self._residuals(point).size <= self.tol]
        if not near:
            return None
        point = min(near, key=self.uncertainty)
        if not abs(point.objective) <= self.uncertainty(point) <= self.tol * self.unit_of_zero():
            return None
        reason = "the objective cannot be told from 0 at the finest accuracy"
        return replace(self._solution(point), status="optimal", reason=reason)

    def unit_of_zero(self) -> float:
        """What the tolerance is a share of, where the objective itself may be 0."""
        return max(min(1.0, self.scaled.objective_unit / 10), abs(self.problem.offset))

    def unknown(self) -> Solution:
        """What there is to show when nothing has passed."""
        points = list(filter(self.is_nearly_feasible, self.points))
        if not points:
            return self._first_failure or Solution("unknown", reason="no engine is usable")
        point = min(points, key=self.distance)
        size, name = self.fault(point)
        reason = f"{name} is {size:.1e}, above {self.tol:g}"
        if name == _IGNORED:
            reason = name
        elif self.problem.c.any() and not point.z.any():
            reason = "a point is feasible, but none that is feasible is near the optimum"
        found = replace(self._solution(point), reason=f"{reason} ({self.points[point][1]})")
        # Far from a solution, an estimate to first order means nothing.
        is_near = self.problem.c.any() and self.distance(point) < NEAR
        return found if is_near else replace(found, objective=None, uncertainty=None)

    def _solution(self, point: Point) -> Solution:
        return Solution(
            "unknown",
            objective=point.objective,
            x=point.x,
            z=point.z,
            errors=point.errors,
            engine=self.points[point][0],
            uncertainty=self.uncertainty(point),
        )


def _homogeneous(problem: Problem) -> Problem:
    return replace(problem, b=np.zeros_like(problem.b), c=np.zeros_like(problem.c))


def infeasible(problem: Problem, ray: Floats | None, is_regular: bool, engine: str) -> Solution:
    """The solution for a ray that has passed. Against strict inequalities, b·z may be 0."""
    reason = "" if is_regular else _SINGULAR.format("solution")
    if ray is None:
        reason = reason or "the entries that must vanish leave no room for the rest"
        return Solution("infeasible", engine=engine, reason=reason)
    gain = -float(problem.b @ ray)
    ray = ray / (gain if gain > ROUNDING * (np.abs(problem.b) @ np.abs(ray)) else np.abs(ray).max())
    errors = dimacs(_homogeneous(problem), np.zeros(len(problem.c)), ray)
    return Solution("infeasible", z=ray, errors=errors, engine=engine, reason=reason)
