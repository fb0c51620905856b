"""QICS, an interior-point method in Python and numba."""

from __future__ import annotations

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.lmi.problem import Claim, Problem, Status
from ctlyap_backends.settings import settings

_STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "pinfeas": "infeasible",
    "dinfeas": "unbounded",
}
_SWAPPED: dict[str, Status] = {**_STATUSES, "pinfeas": "unbounded", "dinfeas": "infeasible"}


class Qics(Engine):
    """It takes whole matrices, with both triangles, and is fastest when given our dual."""

    name = "qics"
    packages = ("qics",)
    modules = ("qics", "ctlyap_backends.packing")
    finest = 1e-10

    def solve(self, problem: Problem) -> Claim:
        import qics
        from scipy import sparse

        from ctlyap_backends.packing import unpacked

        data, cone = unpacked(problem), problem.cone
        cones = [qics.cones.NonNegOrthant(cone.nonnegative)] if cone.nonnegative else []
        cones += [qics.cones.PosSemidefinite(size) for size in cone.psd]
        c, h = problem.c[:, None], data.h[:, None]
        if cone.zero:
            E, G = sparse.csr_matrix(data.E), sparse.csr_matrix(-data.G)
            model = qics.Model(c, E, -data.e[:, None], G, h, cones)
        else:
            model = qics.Model(h, sparse.csr_matrix(data.G.T), c, cones=cones)
        ours = {"verbose": 0, "max_iter": self.max_iterations, "max_time": self.time_limit}
        gaps = {"tol_gap": self.tolerance, "tol_feas": self.tolerance}
        own = ("tol_infeas", "tol_ip", "tol_near", "ir", "toa", "use_invhess")
        result = qics.Solver(model, **settings(self, {**ours, **gaps}, own)).solve()
        first, second = np.ravel(result["x_opt"]), np.ravel(result["y_opt"])
        if cone.zero:
            x, z = first, data.dual(-second, result["z_opt"].vec)
        else:
            x, z = second, data.dual([], result["s_opt"].vec)
        status = (_STATUSES if cone.zero else _SWAPPED).get(result["sol_status"], "unknown")
        detail = f"{result['sol_status']}, {result['exit_status']}"
        return Claim(status, x, z, result["num_iter"], detail)
