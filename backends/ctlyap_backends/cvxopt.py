"""CVXOPT's `conelp`, an interior-point method."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.lmi.problem import Claim, Problem, Status
from ctlyap_backends.settings import settings

STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "primal infeasible": "infeasible",
    "dual infeasible": "unbounded",
}


def spmatrix(matrix: Any) -> Any:
    """A scipy sparse array as CVXOPT's."""
    import cvxopt

    entries = matrix.tocoo()
    return cvxopt.spmatrix(
        entries.data.tolist(), entries.row.tolist(), entries.col.tolist(), matrix.shape
    )


def qr_memory(problem: Problem) -> float:
    """Bytes for the QR factorisation of all the constraints as one dense matrix."""
    return 50.0 * (len(problem.c) + 10) * problem.cone.rows


class Cvxopt(Engine):
    """It takes whole matrices. It has no clock, so a time limit ends its process."""

    name = "cvxopt"
    packages = ("cvxopt",)
    modules = ("cvxopt.solvers", "ctlyap_backends.packing")
    finest = 1e-9

    def solve(self, problem: Problem) -> Claim:
        from cvxopt import matrix, solvers

        from ctlyap_backends.packing import unpacked

        data = unpacked(problem)
        ours = {"show_progress": False, "maxiters": self.max_iterations}
        gaps = dict.fromkeys(("abstol", "reltol", "feastol"), self.tolerance)
        options = settings(self, {**ours, **gaps}, ("refinement", "kktreg"))
        dims = {"l": problem.cone.nonnegative, "q": [], "s": list(problem.cone.psd)}
        equalities = (spmatrix(data.E), matrix(-data.e)) if len(data.e) else ()
        cones = (spmatrix(-data.G), matrix(data.h), dims)
        result = solvers.conelp(matrix(problem.c), *cones, *equalities, options=options)
        x = None if result["x"] is None else np.ravel(result["x"])
        # Its Lagrangian adds y·(Ex + e), where ours subtracts.
        z = None if result["z"] is None else data.dual(-np.array(result["y"]), result["z"])
        status = STATUSES.get(result["status"], "unknown")
        return Claim(status, x, z, result["iterations"], result["status"])

    def memory(self, problem: Problem) -> float:
        return qr_memory(problem)
