"""A problem as the compiled kernel takes it, which is dense and without equalities."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Claim, Problem, dense

INFEASIBLE, UNBOUNDED = -1.0, -2.0
"""What the kernel returns in place of an error, when it has found a ray."""
_NO_START = np.empty(0)


@cache
def _kernel() -> Callable[..., tuple[Floats, Floats, int, float]]:
    from ctlyap_backends.native.kernel import interior_point

    return interior_point


def solve_by_kernel(problem: Problem, accuracy: float, limit: int | None) -> Claim | None:
    """The kernel's claim; None if it got nowhere.

    The equalities e + Ex = 0 are solved first: x = origin + N·y, where N spans E's null space.
    """
    A, b, c, cone = dense(problem.A), problem.b, problem.c, problem.cone
    if zero := cone.zero:
        Q, R = np.linalg.qr(A[:zero].T, mode="complete")
        E_inverse = Q[:, :zero] @ np.linalg.inv(R[:zero]).T
        N = Q[:, zero:]
        origin = -E_inverse @ b[:zero]
        inequalities = A[zero:]
        A, b, c = inequalities @ N, b[zero:] + inequalities @ origin, c @ N
    x, z, iterations, error = _kernel()(
        *(np.ascontiguousarray(part, dtype=float) for part in (A, b, c)),
        cone.nonnegative,
        np.array(cone.psd, dtype=np.int64),
        float(accuracy),
        problem.enough,
        limit or 60,
        _NO_START if problem.start is None or zero else np.concatenate(problem.start),
    )
    if problem.start is not None and error > 1e-9:
        return solve_by_kernel(replace(problem, start=None), accuracy, limit)
    if zero:
        # A ray is a direction, so it takes neither the origin nor the costs.
        x = N @ x if error == UNBOUNDED else origin + N @ x
        costs = 0.0 if error == INFEASIBLE else problem.c
        z = np.concatenate([(costs - z @ inequalities) @ E_inverse, z])
    if error == INFEASIBLE:
        return Claim("infeasible", z=z, iterations=iterations, detail="found a ray of the dual")
    if error == UNBOUNDED:
        return Claim("unbounded", x=x, iterations=iterations, detail="found a ray")
    if error <= accuracy:
        return Claim("optimal", x, z, iterations, "solved")
    if error < 1e-7 or iterations == limit:
        return Claim("unknown", x, z, iterations, f"stopped at error {error:.1e}")
    return None
