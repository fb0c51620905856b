"""QICS, an interior-point method in Python and numba."""

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.sdp.problem import Claim, Problem, Sparse, Status
from ctlyap_backends.settings import (
    FLAG,
    POSITIVE,
    SECONDS,
    bad_option,
    optional,
    own_options,
    settings,
    whole,
)

_STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "pinfeas": "infeasible",
    "dinfeas": "unbounded",
}
_SWAPPED: dict[str, Status] = {**_STATUSES, "pinfeas": "unbounded", "dinfeas": "infeasible"}
_RULES = {
    "verbose": whole(0, 3),
    "max_iter": whole(1),
    "max_time": SECONDS,
    **dict.fromkeys(("tol_gap", "tol_feas", "tol_infeas", "tol_ip", "tol_near"), POSITIVE),
    "ir": FLAG,
    "toa": FLAG,
    "use_invhess": optional(FLAG),
}


class Qics(Engine):
    """It takes whole matrices, with both triangles, and is fastest when given our dual."""

    name = "qics"
    packages = ("qics",)
    modules = ("qics", "ctlyap_backends.packing")
    finest = 1e-10

    def check_options(self) -> None:
        own_options(self, _RULES)

    def _avoids_inverse_hessians(self, G: Sparse) -> bool:
        """Whether `use_invhess` is off, which needs our primal form, with G of full column rank."""
        if own_options(self, _RULES).get("use_invhess") is not False:
            return False
        if np.linalg.matrix_rank((G.T @ G).toarray()) < G.shape[1]:
            raise bad_option(
                self, "use_invhess", "needs inequalities that determine every variable"
            )
        return True

    def solve(self, problem: Problem) -> Claim:
        import qics
        from scipy import sparse

        from ctlyap_backends.packing import unpacked

        data, cone = unpacked(problem), problem.cone
        cones = [qics.cones.NonNegOrthant(cone.nonnegative)] if cone.nonnegative else []
        cones += [qics.cones.PosSemidefinite(size) for size in cone.psd]
        c, h = problem.c[:, None], data.h[:, None]
        as_primal = self._avoids_inverse_hessians(data.G) or cone.zero > 0
        if as_primal:
            E, G = sparse.csr_matrix(data.E), sparse.csr_matrix(-data.G)
            model = qics.Model(c, E, -data.e[:, None], G, h, cones)
        else:
            model = qics.Model(h, sparse.csr_matrix(data.G.T), c, cones=cones)
        ours = {"verbose": 0, "max_iter": self.max_iterations, "max_time": self.time_limit}
        gaps = {"tol_gap": self.tolerance, "tol_feas": self.tolerance}
        result = qics.Solver(model, **settings(self, {**ours, **gaps}, _RULES)).solve()
        first, second = np.ravel(result["x_opt"]), np.ravel(result["y_opt"])
        if as_primal:
            x, z = first, data.dual(-second, result["z_opt"].vec)
        else:
            x, z = second, data.dual([], result["s_opt"].vec)
        status = (_STATUSES if as_primal else _SWAPPED).get(result["sol_status"], "unknown")
        detail = f"{result['sol_status']}, {result['exit_status']}"
        return Claim(status, x, z, result["num_iter"], detail)
