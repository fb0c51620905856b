"""PICOS, a modelling layer, with CVXOPT underneath."""

from __future__ import annotations

import numpy as np

from ctlyap.engines.protocol import Engine, EngineError
from ctlyap.lmi.problem import Claim, Problem, Status
from ctlyap_backends.cvxopt import qr_memory, spmatrix

_STATUSES: dict[str, Status] = {"infeasible": "infeasible", "unbounded": "unbounded"}


class Picos(Engine):
    """Its option `solver` chooses another solver underneath."""

    name = "picos"
    packages = ("picos", "cvxopt")
    modules = ("picos", "ctlyap_backends.packing")
    finest = 1e-9

    def solve(self, problem: Problem) -> Claim:
        import picos

        from ctlyap_backends.packing import unpacked

        data, cone = unpacked(problem), problem.cone
        model, x = picos.Problem(), picos.RealVariable("x", len(problem.c))
        model.set_objective("min", picos.Constant(problem.c).T * x)
        equalities = [picos.Constant(spmatrix(data.E)) * x == -data.e] if cone.zero else []
        cones, start = [], 0
        for size, length in [(0, cone.nonnegative), *((n, n * n) for n in cone.psd)]:
            rows, start = slice(start, start + length), start + length
            if length:
                slack = picos.Constant(spmatrix(data.G[rows])) * x + data.h[rows]
                cones.append(slack.reshaped((size, size)) >> 0 if size > 1 else slack >= 0)
        model.add_list_of_constraints(equalities + cones)
        # Its own defaults make CVXOPT divide by zero, and pick MOSEK even without a licence.
        options = {"solver": "cvxopt", "cvxopt_kktsolver": "qr", "cvxopt_kktreg": None}
        options |= dict.fromkeys(("primals", "duals"))
        gaps = ("abs_prim_fsb_tol", "rel_prim_fsb_tol", "abs_dual_fsb_tol", "rel_dual_fsb_tol")
        numbers = dict.fromkeys((*gaps, "abs_ipm_opt_tol", "rel_ipm_opt_tol"), self.tolerance)
        numbers["max_iterations"] = self.max_iterations or 100
        try:
            model.options.update(**{**options, **numbers, **self.options})
        except (LookupError, TypeError, ValueError) as error:
            raise EngineError(f"picos refuses its options: {error}") from None
        solution = model.solve(apply_solution=False)
        point = solution.primals.get(x)
        duals = [solution.duals.get(constraint) for constraint in equalities + cones]
        z = None
        if all(dual is not None for dual in duals):
            flat = np.concatenate([np.ravel(np.array(dual)) for dual in duals])
            z = data.dual(flat[: cone.zero], flat[cone.zero :])
        solved = solution.claimedStatus == "optimal"
        status = "optimal" if solved else _STATUSES.get(solution.problemStatus, "unknown")
        iterations = solution.info.get("cvxopt_sol", {}).get("iterations", 0)
        detail = f"{solution.claimedStatus}, {solution.problemStatus}"
        return Claim(status, None if point is None else np.ravel(point), z, iterations, detail)

    def memory(self, problem: Problem) -> float:
        return qr_memory(problem)
