"""The margin problem of a homogeneous LMI, and our own check of an engine's answer to it.

To ask whether some Ax lies inside the cone, fix the trace of Ax and maximise t with Ax − t·I in
the cone. This problem always has an interior, and t changes sign where feasibility ends.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ctlyap.sdp.cone import Cone, Floats
from ctlyap.sdp.factors import qr_inverse
from ctlyap.sdp.problem import Claim, Problem, usable

type Verdict = Literal["feasible", "infeasible", "unknown"]
type Solve = Callable[[Problem], Claim]

# The error of one pass through the data, in the units of a column of length 1.
_ROUNDING = 16 * float(np.finfo(float).eps)
# In a large cone a few entries take most of the trace. Shrinking b and c to length about 1 brings
# them near the point from which an engine starts.
_LARGE_DEGREE = 48
_ENOUGH = 0.03
"""The relative error of a margin that still serves a search."""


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

    def centre(self, cone: Cone, widest: float = 0.1) -> Floats | None:
        """A point inside the cone to recentre on, if only the margin's small size left it unknown.

        That is so when the range from `low` to `high`, with 0, is narrower than `widest` and 0.1.
        """
        width = max(self.high, 0) - min(self.low, 0)
        if self.slack is None or not width < min(widest, 0.1):
            return None
        return self.slack + cone.identity * max(100 * width, 1e-8)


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
    if (found := qr_inverse(A / norms)) is None:
        return None
    Q, inverse = found
    return Orthonormal(Q, inverse / norms[:, None], math.sqrt(np.vdot(inverse.T, inverse.T)))


@dataclass
class Memory:
    """The last answer, which a nearby question may start from."""

    cone: Cone | None = None
    slack: Floats | None = None
    """With the margin taken off, as the engine left it."""
    dual: Floats | None = None
    ray: Floats | None = None
    rays: bool = False
    """Whether to keep a ray that showed infeasibility, and try it first on the next question."""


def _traceless(Q: Floats, traces: Floats, cone: Cone) -> tuple[Floats, Floats]:
    """A and b of the margin problem, whose first variable is the margin times √degree."""
    # A reflection gathers the whole trace in the first column, whose weight is then fixed.
    length, normal = math.copysign(math.sqrt(traces @ traces), traces[0]), traces.copy()
    normal[0] += length
    A = Q - (Q @ normal / (length * normal[0]))[:, None] * normal
    b = A[:, 0] * (cone.degree / -length)
    A[:, 0] = cone.identity / -math.sqrt(cone.degree)
    return A, b


def maximise_margin(A: Floats, cone: Cone, solve: Solve, memory: Memory | None = None) -> Margin:
    """Decide whether the range of A meets the inside of the cone.

    With a `memory`, the engine may stop once the margin is known to a few digits.
    """
    basis, degree = orthonormalise(A), cone.degree
    if basis is None:
        return Margin("unknown")
    traces = cone.identity @ basis.Q
    if math.sqrt(traces @ traces) + _ROUNDING * basis.condition * degree < 0.1:
        return Margin("infeasible")  # The identity itself is a separating ray.
    last = memory if memory and memory.cone is cone else Memory()
    if last.ray is not None and _separation(A, cone, basis, last.ray)[0]:
        return Margin("infeasible")
    shrink = math.sqrt(degree) if degree > _LARGE_DEGREE else 1.0
    rows, b = _traceless(basis.Q, traces, cone)
    c = np.zeros(A.shape[1])
    c[0] = -math.sqrt(degree) / shrink
    start = None
    if last.slack is not None and last.dual is not None:
        start = ((last.slack - b / shrink) @ rows, last.slack, last.dual)
    enough = _ENOUGH if memory else 0.0
    claim = solve(Problem(c, rows, b / shrink, cone, enough=enough, start=start))
    x, z = usable(claim.x, len(c)), usable(claim.z, len(b))
    if x is None or z is None:
        return Margin("unknown")
    slack = b / shrink + rows @ x
    found = _judge(A, cone, basis, (slack - rows[:, 0] * x[0]) * shrink, z * shrink)
    if memory:
        memory.cone = cone if found.verdict != "unknown" else None
        memory.slack, memory.dual = slack, z
        memory.ray = found.dual if found.verdict == "infeasible" and memory.rays else None
    return found


def _judge(A: Floats, cone: Cone, basis: Orthonormal, slack: Floats, dual: Floats) -> Margin:
    """Check a point and a ray against A itself. The engine's status plays no part."""
    x = basis.to_variables @ (slack @ basis.Q)
    slack = A @ x
    noise = _ROUNDING * basis.condition * math.sqrt(cone.degree)
    low = cone.lowest(slack)
    if low > noise:
        return Margin("feasible", low, math.inf, x, slack, dual, noise)
    shown, inside, ray = _separation(
        A, cone, basis, dual - cone.identity * (dual @ slack / cone.degree)
    )
    # <R, Ax> = 0 bounds the margin of every point, whether or not R is inside the cone.
    trace = float(ray @ cone.identity) / cone.degree
    high = -inside / (trace - inside) if trace > max(inside, 0) else math.inf
    return Margin("infeasible" if shown else "unknown", low, high, x, slack, ray, noise)


def _separation(
    A: Floats, cone: Cone, basis: Orthonormal, guess: Floats
) -> tuple[bool, float, Floats]:
    """Whether a ray near `guess` proves infeasibility; how far inside the cone it is; and the ray.

    A ray R inside the cone with AᵀR = 0 does, for <R, Ax> = 0 leaves only Ax = 0.
    """
    ray = guess - basis.Q @ (guess @ basis.Q)
    residual = (ray @ A) @ basis.to_variables
    inside = cone.lowest(ray) - math.sqrt(residual @ residual)
    return inside > _ROUNDING * basis.condition * math.sqrt(ray @ ray), inside, ray
