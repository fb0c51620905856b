"""PICOS, a modelling layer, with CVXOPT underneath."""

import numpy as np

from ctlyap.engines.protocol import Engine, EngineError, Option
from ctlyap.engines.registry import availability
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends import cvxopt
from ctlyap_backends.cvxopt import qr_memory, spmatrix
from ctlyap_backends.qics import Qics
from ctlyap_backends.settings import (
    ANYTHING,
    FLAG,
    POSITIVE,
    Rule,
    bad_option,
    one_of,
    optional,
    own_options,
    whole,
)

_STATUSES: dict[str, Status] = {"infeasible": "infeasible", "unbounded": "unbounded"}
_TOLERANCE = optional(POSITIVE)
_TABLE = Rule("a dictionary", lambda value: isinstance(value, dict))
_TIME = {"timelimit": optional(whole(1))}
_MOSEK = {**_TIME, "abs_prim_fsb_tol": _TOLERANCE, "abs_dual_fsb_tol": _TOLERANCE}
# PICOS's solvers for SDPs, each with the options that only it obeys. PICOS ignores the others'.
_BY_SOLVER = {
    "cvxopt": {
        "abs_ipm_opt_tol": _TOLERANCE,
        "cvxopt_kktsolver": cvxopt.RULES["kktsolver"],
        "cvxopt_kktreg": cvxopt.RULES["kktreg"],
    },
    "smcp": {"abs_ipm_opt_tol": _TOLERANCE},
    "qics": {**_TIME, "qics_params": _TABLE},
    "mosek": {**_MOSEK, "mosek_params": _TABLE, "mosek_server": ANYTHING},
    "mskfsn": {**_MOSEK, "mskfsn_params": _TABLE, "mosek_server": ANYTHING},
}
_SHARED = {
    "solver": one_of(*_BY_SOLVER),
    "verbosity": whole(-1),
    "max_iterations": optional(whole(1)),
    "max_footprints": optional(whole(1)),
    **dict.fromkeys(("rel_prim_fsb_tol", "rel_dual_fsb_tol", "rel_ipm_opt_tol"), _TOLERANCE),
    **dict.fromkeys(("dualize", "assume_conic", "verify_prediction"), FLAG),
    **dict.fromkeys(("strict_options", "license_warnings"), FLAG),
}


class Picos(Engine):
    """Its option `solver` chooses another solver underneath."""

    name = "picos"
    packages = ("picos", "cvxopt")
    modules = ("picos", "ctlyap_backends.packing")
    finest = 1e-9

    def _own_options(self) -> dict[str, Option]:
        rules = dict(_SHARED)
        for specific in _BY_SOLVER.values():
            rules |= specific
        return own_options(self, rules)

    def check_options(self) -> None:
        options = self._own_options()
        solver = options.get("solver", "cvxopt")
        for name in options:
            if name not in _SHARED and name not in _BY_SOLVER[solver]:
                raise bad_option(self, name, f"has no effect with solver={solver}")
        cvxopt.check_regularisation(self, "cvxopt_kktreg", "cvxopt_kktsolver")
        Qics(options=options.get("qics_params", {}))
        if solver != "cvxopt":
            self._check_solver(solver)

    def _check_solver(self, solver: str) -> None:
        import picos

        if not picos.solvers.get_solver(solver).available():
            raise bad_option(self, "solver", "is not installed")
        if solver in ("mosek", "mskfsn") and "mosek_server" not in self.options:
            state, remedy = availability("mosek")
            if state != "usable":
                raise bad_option(self, "solver", f"is {state}: {remedy}")

    def solve(self, problem: Problem) -> Claim:
        import picos

        from ctlyap_backends.packing import unpacked

        cvxopt.check_kkt_solver(self, "cvxopt_kktsolver", problem)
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
        model.options.update(**{**options, **numbers, **self._own_options()})
        try:
            solution = model.solve(apply_solution=False)
        except picos.solvers.OptionError as error:  # Such as a bad entry in mosek_params.
            raise EngineError(f"picos refuses an option: {error}") from None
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
