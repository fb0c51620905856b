"""Our own check of a point: the only source of optimal."""

import math
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Floats, Product
from ctlyap.sdp.polish import ROUNDING, Equations, factored
from ctlyap.sdp.problem import Problem
from ctlyap.sdp.scaling import Scaled

type Errors = tuple[float, float, float, float, float, float]

NO_ERRORS: Errors = (math.nan,) * 6
_POLISHING_STEPS = 8
_FEW_UNITS = 10.0
_CAUTION = 4.0
"""A residual's effect is estimated to first order. Without an interior it is a few times that."""


class Fault(NamedTuple):
    """An error, on the scale on which it must be within the tolerance, and its name."""

    size: float
    name: str


def _size(vector: Floats) -> float:
    return 1 + float(np.abs(vector).max(initial=0))


def _norm(vector: Floats) -> float:
    return math.sqrt(vector @ vector)


def _beyond_rounding(residual: Floats, terms: Floats) -> Floats:
    return np.where(np.abs(residual) <= ROUNDING * terms, 0.0, residual)


def _below(cone: Product, vector: Floats) -> float:
    """How far a vector lies below the cone.

    Where the diagonal spans many decades, only the matrix with a unit diagonal shows the sign.
    """
    below = -cone.lowest(vector)
    if below <= 0 or (below < 1e-12 * _size(vector) and cone.holds_despite(vector, vector * 0)):
        return 0.0
    return below


def dimacs(problem: Problem, x: Floats, z: Floats) -> Errors:
    """The six DIMACS errors.

    With the slack s = b + Ax, its equalities s₀, and λ for the least eigenvalue, they are

        1. |Aᵀz − c| / (1 + max|c|)             2. max(0, −λ(z)) / (1 + max|c|)
        3. |s₀| / (1 + max|b|)                  4. max(0, −λ(s)) / (1 + max|b|)
        5. (c·x + b·z) / (1 + |c·x| + |b·z|)    6. s·z / (1 + |c·x| + |b·z|), without s₀.

    An entry of a residual counts as 0 if it is within the rounding of the terms that it sums.
    """
    cone = problem.cone
    slack = problem.b + problem.A @ x
    primal, dual = float(problem.c @ x), -float(problem.b @ z)
    costs = _size(problem.c)
    constants = _size(problem.b / cone.weights)
    objectives = 1 + abs(primal) + abs(dual)
    residual = _beyond_rounding(z @ problem.A - problem.c, cone.bounds(z) @ problem.magnitudes)
    equalities = slack[: cone.zero]
    if cone.zero:
        equalities = _beyond_rounding(equalities, (problem.magnitudes @ np.abs(x))[: cone.zero])
    return (
        _norm(residual) / costs,
        _below(cone.dual, z) / costs,
        _norm(equalities) / constants,
        _below(cone, slack) / constants,
        (primal - dual) / objectives,
        float(slack[cone.zero :] @ z[cone.zero :]) / objectives,
    )


class Point:
    """A point of the original problem, with its multipliers, and everything that is wrong with it.

    DIMACS errors alone pass a wrong answer when some of the data is tiny, or the solution huge.
    So the residuals are measured in equilibrated units too, and by how far they can move the
    objective. Those units are powers of two, and change no digit.
    """

    def __init__(self, problem: Problem, scaled: Scaled, x: Floats, z: Floats) -> None:
        self.x, self.z = x, z
        self.objective = problem.objective(x)
        self.errors = dimacs(problem, x, z)
        # All that follows is in equilibrated units.
        self._problem = problem = scaled.problem
        self._unit, self._z_unit = scaled.objective_unit, scaled.z_unit
        self._x, self._z = x / scaled.x_unit, z / scaled.z_unit
        cone = problem.cone
        self._slack = problem.b + problem.A @ self._x
        self._terms = np.abs(problem.b) + problem.magnitudes @ np.abs(self._x)
        self._residual = self._z @ problem.A - problem.c
        self.dual_residual = _norm(self._residual)
        # In the original units, a violation in a small entry may be lost beside a large one.
        self._below = _below(cone, self._slack)
        inside = cone.nearest(self._slack) if self._below else self._slack
        self._violation = inside - self._slack
        self._violation[: cone.zero] = self._slack[: cone.zero]
        self._z_violation = np.zeros(len(z))
        if _below(cone.dual, self._z):
            self._z_violation = cone.dual.nearest(self._z) - self._z

    def primal_effect(self, other: Point) -> float:
        """What this x gains by its violations, at the prices in `other`'s z."""
        if not self._violation.any():
            return 0.0
        zero = self._problem.cone.zero
        equalities = np.abs(other._z[:zero]) @ np.abs(self._violation[:zero])
        along = abs(other._z[zero:] @ self._violation[zero:])
        # The true prices may differ from those in each entry, as much as the diagonal allows.
        prices = np.minimum(self._problem.cone.bounds(other._z), _FEW_UNITS)
        apart = prices[zero:] @ np.abs(self._violation[zero:])
        return float(equalities + max(along, apart)) * self._unit

    def dual_effect(self, other: Point) -> float:
        """How far this z's residuals can spoil its bound, if the solution is like `other`'s x."""
        # The solution may differ from that x in each entry, by the entry itself or by a few units.
        apart = np.abs(self._residual) @ np.minimum(np.abs(other._x), _FEW_UNITS)
        along = abs(self._residual @ other._x) + abs(other._slack @ self._z_violation)
        return float(max(apart, along)) * self._unit

    @cached_property
    def costs(self) -> tuple[float, float]:
        """−b·z and c·x. If there were no residuals, the least cost would lie between them."""
        problem = self._problem
        return -float(problem.b @ self._z) * self._unit, float(problem.c @ self._x) * self._unit

    @cached_property
    def uncertainty(self) -> float:
        """A cautious estimate of the objective's error: the gap, the residuals and rounding."""
        if not self._problem.c.any():  # Every feasible point is optimal.
            return 0.0
        effects = self.primal_effect(self) + self.dual_effect(self)
        rounding = ROUNDING / 4 * float(np.abs(self._z) @ self._terms) * self._unit
        return 2 * abs(self.costs[1] - self.costs[0]) + _CAUTION * effects + rounding

    def uncertainty_beside(self, other: Point) -> float:
        """The uncertainty, widened if `other` bounds the least cost away from this one's."""
        low, high = other.costs
        high += _CAUTION * max(other.primal_effect(other), other.primal_effect(self))
        low -= _CAUTION * max(other.dual_effect(other), other.dual_effect(self))
        beyond = max(self.costs[1] - high, low - self.costs[1])
        if beyond <= self.uncertainty:
            return self.uncertainty
        return abs(self.costs[1] - other.costs[1]) + other.uncertainty

    @cached_property
    def is_inside(self) -> bool:
        """Whether x meets the equalities, and is strictly inside the cone despite any rounding."""
        cone = self._problem.cone
        noise = ROUNDING * self._terms
        met = np.abs(self._slack[: cone.zero]).max(initial=0) <= noise[: cone.zero].max(initial=0)
        return bool(met) and cone.holds_despite(self._slack, noise)

    @cached_property
    def _equilibrated_violation(self) -> Fault:
        cone = self._problem.cone
        violation = float(np.abs(self._violation).max(initial=0))
        rounding = ROUNDING * float(self._terms.max(initial=0)) / 4
        if rounding > 1e-12:
            if self.is_inside:
                return Fault(0.0, "")
            violation += rounding
        fault = Fault(violation / 2, "a violation in equilibrated units")
        if not cone.psd:
            return fault
        # [[x, 1], [1, 0]] is never feasible, yet misses by only 1/x.
        size = _size(self._slack[cone.linear.stop :])
        below = self._below
        if size > 1e6:
            below = max(0.0, 1e-16 * size - cone.lowest(self._slack))
        return max(fault, Fault(below * size / 1e4, "the violation, for so large a point,"))

    @property
    def infeasibility(self) -> float:
        """The worst of the errors that concern x alone."""
        return max(*self.errors[2:4], self._equilibrated_violation.size)

    @cached_property
    def equilibrated_fault(self) -> Fault:
        """The worst residual in equilibrated units."""
        if not math.isfinite(sum(self.errors) + self.uncertainty + self._terms.sum()):
            return Fault(math.inf, "a residual")
        dual = max(self.dual_residual, float(np.abs(self._z_violation).max(initial=0)))
        return max(
            self._equilibrated_violation, Fault(dual / 2, "a residual in equilibrated units")
        )

    @cached_property
    def fault(self) -> Fault:
        """The worst error, apart from the uncertainty."""
        return max(self.equilibrated_fault, Fault(max(map(abs, self.errors)), "a DIMACS error"))

    @cached_property
    def ignores_a_constant(self) -> bool:
        """Whether x misses a constraint by a good part of its constant, like the ε of S ⪰ εI."""
        if not self._violation.any():
            return False
        cone = self._problem.cone
        first, second = cone.entries
        rows = first == second
        # The violation of a block may be spread over its whole diagonal.
        spread = cone.orders.max(initial=1)
        missed = self._violation[rows] * 10 * spread
        return _hides_an_entry(missed, self._problem.b[rows], self._terms[rows] * spread)

    @cached_property
    def ignores_a_cost(self) -> bool:
        """Whether Aᵀz misses an entry of c by a good part of that entry."""
        problem = self._problem
        if not (np.abs(self._residual) * 10 > np.abs(problem.c))[problem.c != 0].any():
            return False
        return _hides_an_entry(
            self._residual * 10, problem.c, problem.cone.bounds(self._z) @ problem.magnitudes
        )

    def polished(self) -> Floats:
        """z, corrected until Aᵀz = c holds as well as Newton's method can make it."""
        problem = self._problem
        equations = Equations(problem.A, problem.c, problem.magnitudes)
        iterates = islice(equations.newton(factored(problem.cone, self._z)), _POLISHING_STEPS)
        best = min(iterates, key=lambda z: _norm(equations.residuals(z)))
        return equations.finished(best) * self._z_unit


def _hides_an_entry(errors: Floats, data: Floats, terms: Floats) -> bool:
    """Whether an error exceeds an entry of the data, where both are well above the rounding."""
    noise = 10 * ROUNDING * terms
    return bool(((np.abs(errors) > np.abs(data)) & (np.abs(data) > noise)).any())
