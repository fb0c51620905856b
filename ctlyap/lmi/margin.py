"""The margin problem of a homogeneous LMI, and our own check of an engine's answer to it.

To ask whether some Ax lies inside the cone, fix the trace of Ax and maximise t with Ax − t·I in
the cone. This problem always has an interior, and t changes sign where feasibility ends.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ctlyap.lmi.cone import Cone, Floats
from ctlyap.lmi.problem import Claim, Problem, usable

Verdict: TypeAlias = Literal["feasible", "infeasible", "unknown"]
Solve: TypeAlias = Callable[[Problem], Claim]

# The error of one pass through the data, in the units of a column of length 1.
_ROUNDING = 16 * float(np.finfo(float).eps)
# In a large cone a few entries take most of the trace. Shrinking b and c to length about 1 brings
# them near the point from which an engine starts.
_LARGE_DEGREE = 48


class Margin(NamedTuple):
    """What the check found. The best margin lies between `low` and `high`."""

    verdict: Verdict
    low: float = -math.inf
    high: float = math.inf
    x: Floats | None = None
    slack: Floats | None = None
    """Ax, with trace 1 for each diagonal entry."""
    dual: Floats | None = None
    """In the cone, with the same trace."""
    noise: float = math.inf
    """The margin that rounding alone could produce."""


class Orthonormal(NamedTuple):
    """Q = A @ to_variables has orthonormal columns."""

    Q: Floats
    to_variables: Floats
    condition: float


def orthonormalise(A: Floats) -> Orthonormal | None:
    """An orthonormal basis of the range of A, or None if its columns are dependent."""
    norms = np.sqrt(np.einsum("ij,ij->j", A, A))
    if A.shape[0] < A.shape[1] or not (norms.all() and math.isfinite(norms.sum())):
        return None
    Q, R = np.linalg.qr(A / norms)
    if not np.abs(R.diagonal()).min() > 1e-100:
        return None
    inverse = np.linalg.inv(R)
    return Orthonormal(Q, inverse / norms[:, None], math.sqrt(np.vdot(inverse, inverse)))


def margin_problem(Q: Floats, cone: Cone) -> Problem:
    """The margin problem over the range of Q. Its first variable is the margin times √degree."""
    identity, degree = cone.identity, cone.degree
    traces = identity @ Q
    # A reflection gathers the whole trace in the first column, whose weight is then fixed.
    normal = traces.copy()
    normal[0] += math.copysign(math.sqrt(traces @ traces), traces[0])
    A = Q - np.outer(Q @ normal, normal * (2 / (normal @ normal)))
    b = A[:, 0] * (degree / (identity @ A[:, 0]))
    A[:, 0] = identity / -math.sqrt(degree)
    c = np.zeros(A.shape[1])
    c[0] = -math.sqrt(degree)
    return Problem(c, A, b, cone)


def maximise_margin(A: Floats, cone: Cone, solve: Solve) -> Margin:
    """Decide whether the range of A meets the inside of the cone."""
    basis = orthonormalise(A)
    if basis is None:
        return Margin("unknown")
    if np.linalg.norm(cone.identity @ basis.Q) + _ROUNDING * basis.condition * cone.degree < 0.1:
        return Margin("infeasible")  # The identity itself is a separating ray.
    problem = margin_problem(basis.Q, cone)
    shrink = math.sqrt(cone.degree) if cone.degree > _LARGE_DEGREE else 1.0
    claim = solve(Problem(problem.c / shrink, problem.A, problem.b / shrink, cone))
    x, z = usable(claim.x, len(problem.c)), usable(claim.z, len(problem.b))
    if x is None or z is None:
        return Margin("unknown")
    return _judge(A, cone, basis, problem.b + problem.A[:, 1:] @ x[1:] * shrink, z * shrink)


def _judge(A: Floats, cone: Cone, basis: Orthonormal, slack: Floats, dual: Floats) -> Margin:
    """Check a point and a ray against A itself. The engine's status plays no part.

    A ray R inside the cone with AᵀR = 0 proves infeasibility, for <R, Ax> = 0 leaves only Ax = 0.
    """
    x = basis.to_variables @ (slack @ basis.Q)
    slack = A @ x
    noise = _ROUNDING * basis.condition * math.sqrt(cone.degree)
    low = cone.lowest(slack)
    if low > noise:
        return Margin("feasible", low, math.inf, x, slack, dual, noise)
    ray = dual - cone.identity * (dual @ slack / cone.degree)
    ray -= basis.Q @ (ray @ basis.Q)
    length = math.sqrt(ray @ ray / cone.degree)
    residual = (ray @ A) @ basis.to_variables
    inside = cone.lowest(ray) - math.sqrt(residual @ residual)
    verdict: Verdict = "infeasible" if inside > noise * length else "unknown"
    # <R, Ax> = 0 bounds the margin of every point, whether or not R is inside the cone.
    trace = float(ray @ cone.identity) / cone.degree
    high = -inside / (trace - inside) if trace > max(inside, 0) else math.inf
    return Margin(verdict, low, high, x, slack, ray, noise)
