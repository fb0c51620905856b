"""A problem as the compiled kernel takes it, which is dense and without equalities."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Claim, Problem, dense

INFEASIBLE, UNBOUNDED = -1.0, -2.0
_COLD = np.empty(0)


@cache
def _kernel() -> Callable[..., tuple[Floats, Floats, int, float]]:
    from ctlyap_backends.native.kernel import interior_point

    return interior_point


def solve_small(problem: Problem, accuracy: float, limit: int | None) -> Claim | None:
    """The kernel's claim; None if it got nowhere."""
    A, b, c, cone = dense(problem.A), problem.b, problem.c, problem.cone
    if zero := cone.zero:
        Q, R = np.linalg.qr(A[:zero].T, mode="complete")
        inverse, null, rest = Q[:, :zero] @ np.linalg.inv(R[:zero]).T, Q[:, zero:], A[zero:]
        origin = -inverse @ b[:zero]
        A, b, c = rest @ null, b[zero:] + rest @ origin, c @ null
    x, z, iterations, error = _kernel()(
        *(np.ascontiguousarray(part, dtype=float) for part in (A, b, c)),
        cone.nonnegative,
        np.array(cone.psd, dtype=np.int64),
        float(accuracy),
        problem.enough,
        limit or 60,
        _COLD if problem.start is None or zero else np.concatenate(problem.start),
    )
    if problem.start is not None and error > 1e-9:
        return solve_small(replace(problem, start=None), accuracy, limit)
    if zero:
        x = null @ x + origin * (error != UNBOUNDED)
        z = np.concatenate([(problem.c * (error != INFEASIBLE) - z @ rest) @ inverse, z])
    if error == INFEASIBLE:
        return Claim("infeasible", None, z, iterations, "found a ray of the dual")
    if error == UNBOUNDED:
        return Claim("unbounded", x, None, iterations, "found a ray")
    if error <= accuracy:
        return Claim("optimal", x, z, iterations, "solved")
    if error < 1e-7 or iterations == limit:
        return Claim("unknown", x, z, iterations, f"stopped at error {error:.1e}")
    return None
