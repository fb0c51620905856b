"""Our own check of a point or a ray: the only source of optimal, infeasible and unbounded."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ctlyap.lmi.cone import Floats
from ctlyap.lmi.problem import Operator, Problem
from ctlyap.lmi.scaling import Scaled

Errors: TypeAlias = tuple[float, float, float, float, float, float]

NO_ERRORS: Errors = (math.nan,) * 6
_RAY_ERROR = 1e-7
# An interior-point method leaves small numbers where a ray has zeros. Each of these is tried as
# the line between the two.
_NEGLIGIBLE = (0.0, 1e-10, 1e-7, 1e-5, 1e-3)


class Grade(NamedTuple):
    """A point's DIMACS errors, and the worst of all its errors, which must be within tolerance."""

    errors: Errors
    worst: float
    fault: str


def _size(vector: Floats) -> float:
    return 1 + float(np.abs(vector).max(initial=0))


def _norm(vector: Floats) -> float:
    return math.sqrt(vector @ vector)


def dimacs(problem: Problem, x: Floats, z: Floats) -> Errors:
    """The six DIMACS errors.

    They are the residual of Aᵀz = c, z's distance below the cone, the residual of the equalities,
    the slack's distance below the cone, the gap, and the complementarity, each relative.
    """
    cone, slack = problem.cone, problem.b + problem.A @ x
    primal, dual = float(problem.c @ x), -float(problem.b @ z)
    costs, constants = _size(problem.c), _size(problem.b / cone.weights)
    objectives = 1 + abs(primal) + abs(dual)
    return (
        _norm(z @ problem.A - problem.c) / costs,
        max(0.0, -cone.lowest(z)) / costs,
        _norm(slack[: cone.zero]) / constants,
        max(0.0, -cone.lowest(slack)) / constants,
        (primal - dual) / objectives,
        float(slack[cone.zero :] @ z[cone.zero :]) / objectives,
    )


def grade(problem: Problem, scaled: Scaled, x: Floats, z: Floats) -> Grade:
    """Grade a point of the original problem.

    DIMACS errors alone pass a wrong answer when some of the data is tiny, or the solution huge.
    So the residuals are measured in equilibrated units too, and by how far they can move the
    objective.
    """
    errors = dimacs(problem, x, z)
    tidy, cone = scaled.problem, problem.cone
    x, z = x / scaled.x_unit, z / scaled.z_unit
    slack, residual = tidy.b + tidy.A @ x, z @ tidy.A - tidy.c
    equalities = slack[: cone.zero]
    # A congruence keeps a point inside the cone.
    slack_below = max(0.0, -cone.lowest(slack)) if errors[3] else 0.0
    dual_below = max(0.0, -cone.lowest(z)) if errors[1] else 0.0
    objective = float(tidy.c @ x)
    doubt = abs(objective + tidy.b @ z) + abs(x @ residual) + abs(equalities @ z[: cone.zero])
    if slack_below:
        doubt += abs(z @ (cone.clipped(slack) - slack))
    if dual_below:
        doubt += abs(slack @ (cone.clipped(z) - z))
    if not tidy.c.any():  # Every feasible point is optimal.
        doubt = 0.0
    floor = min(1 / scaled.objective_unit, 1e-2)
    residuals = max(_norm(residual), _norm(equalities), slack_below, dual_below)
    faults = {
        "a DIMACS error": max(map(abs, errors)),
        "a residual in equilibrated units": residuals / 2,
        "the doubt in the objective": float(doubt) / max(abs(objective), floor) / 5,
    }
    if cone.psd:
        # [[x, 1], [1, 0]] is never feasible, yet misses by only 1/x.
        size = _size(slack[cone.linear.stop :])
        below = max(0.0, 1e-16 * size - cone.lowest(slack)) if size > 1e6 else slack_below
        faults["the violation, for so large a point,"] = below * size / 1e4
    fault = max(faults, key=faults.__getitem__)
    return Grade(errors, faults[fault] if math.isfinite(sum(errors)) else math.inf, fault)


def infeasibility_ray(problem: Problem, z: Floats) -> Floats | None:
    """A ray near z that passes: it is in the cone, with b·z = −1 and Aᵀz = 0.

    Each entry of Aᵀz is compared with the terms that it sums, so no scaling can hide an error.
    """
    cone, magnitudes = problem.cone, abs(problem.A)
    first, second = cone.entries
    for negligible in _NEGLIGIBLE:
        diagonal = np.abs(z[first == second])
        kept = diagonal > negligible * diagonal.max(initial=0)
        support = kept[first] & kept[second]
        for ray in (z * support, _projected(problem.A.T, z, support)):
            ray = cone.clipped(ray)
            gain = -float(problem.b @ ray)
            allowed = _allowance(gain, np.abs(problem.b) @ np.abs(ray))
            if allowed and (np.abs(ray @ problem.A) <= allowed * (np.abs(ray) @ magnitudes)).all():
                return ray / gain
    return None


def unbounded_ray(problem: Problem, x: Floats) -> Floats | None:
    """A ray near x that passes: c·x = −1, and Ax is in the cone, to a share of its own terms."""
    cone, magnitudes = problem.cone, abs(problem.A)
    first, second = cone.entries
    for negligible in _NEGLIGIBLE:
        support = np.abs(x) > negligible * np.abs(x).max(initial=0)
        start = x * support
        slack, sizes = problem.A @ start, magnitudes @ np.abs(start)
        flat = np.abs(slack[first == second]) <= negligible * sizes[first == second]
        flat[: cone.zero] = True
        on_face = problem.A[np.flatnonzero(flat[first] | flat[second])]
        for ray in (start, _projected(on_face, x, support)):
            gain = -float(problem.c @ ray)
            allowed = _allowance(gain, np.abs(problem.c) @ np.abs(ray))
            slack, sizes = problem.A @ ray, magnitudes @ np.abs(ray)
            roots = np.sqrt(np.maximum(sizes[first == second], 1e-100))
            relative = slack / (roots[first] * roots[second])
            error = max(np.abs(relative[: cone.zero]).max(initial=0), -cone.lowest(relative))
            if allowed and error <= allowed:
                return ray / gain
    return None


def _allowance(gain: float, terms: Any) -> float:
    """The relative residual that a ray may have: less, the more its gain is a cancellation."""
    return _RAY_ERROR * gain / float(terms) if gain > 1e-9 * terms else 0.0


def _projected(equations: Operator, vector: Floats, support: np.ndarray) -> Floats:
    """The nearest solution of equations·v = 0 that vanishes outside `support`."""
    from scipy.sparse.linalg import lsqr

    result: Floats = vector * support
    if equations.shape[0] and support.any():
        part = equations[:, np.flatnonzero(support)]
        result[support] -= lsqr(part, part @ result[support], atol=1e-8, btol=1e-8)[0]
    return result
