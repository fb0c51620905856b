"""Clarabel, an interior-point method in Rust."""

from __future__ import annotations

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.lmi.problem import Claim, Problem, Status

_STATUSES: dict[str, Status] = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
}


class Clarabel(Engine):
    """Its packing is ours, and it takes b − Ax in the cone."""

    name = "clarabel"
    package = "clarabel"
    finest = 1e-11

    def solve(self, problem: Problem) -> Claim:
        import clarabel
        from scipy import sparse

        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = self.tolerance
        settings.chordal_decomposition_enable = False
        if self.max_iterations is not None:
            settings.max_iter = self.max_iterations
        cone, count = problem.cone, len(problem.c)
        cones = [clarabel.ZeroConeT(cone.zero), clarabel.NonnegativeConeT(cone.nonnegative)]
        cones += [clarabel.PSDTriangleConeT(size) for size in cone.psd]
        quadratic, A = sparse.csc_array((count, count)), sparse.csc_array(-problem.A)
        result = clarabel.DefaultSolver(quadratic, problem.c, A, problem.b, cones, settings).solve()
        detail = str(result.status)
        x, z = np.array(result.x), np.array(result.z)
        return Claim(_STATUSES.get(detail, "unknown"), x, z, result.iterations, detail)
