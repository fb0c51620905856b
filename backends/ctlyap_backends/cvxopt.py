"""CVXOPT's `conelp`, an interior-point method."""

from typing import Any

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.sdp.problem import Claim, Problem, Sparse, Status
from ctlyap_backends.settings import (
    FLAG,
    NONNEGATIVE,
    POSITIVE,
    bad_option,
    one_of,
    optional,
    own_options,
    settings,
    whole,
)

STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "primal infeasible": "infeasible",
    "dual infeasible": "unbounded",
}
RULES = {
    "show_progress": FLAG,
    "maxiters": whole(1),
    "abstol": NONNEGATIVE,
    "reltol": NONNEGATIVE,
    "feastol": POSITIVE,
    "refinement": optional(whole(0)),
    "kktsolver": optional(one_of("ldl", "ldl2", "qr", "chol", "chol2")),
    "kktreg": optional(NONNEGATIVE),
}


def check_regularisation(engine: Engine, kktreg: str, kktsolver: str) -> None:
    """Only one KKT solver reads the regularisation. The arguments are the two options' names."""
    if engine.options.get(kktreg) is not None and engine.options.get(kktsolver) != "ldl":
        raise bad_option(engine, kktreg, f"has an effect only with {kktsolver}=ldl")


def check_kkt_solver(engine: Engine, kktsolver: str, problem: Problem) -> None:
    """One KKT solver takes no blocks. `kktsolver` is the option's name."""
    if engine.options.get(kktsolver) == "chol2" and problem.cone.psd:
        raise bad_option(engine, kktsolver, "is only for problems without semidefinite blocks")


def spmatrix(matrix: Sparse) -> Any:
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

    def check_options(self) -> None:
        options = own_options(self, RULES)
        check_regularisation(self, "kktreg", "kktsolver")
        if options.get("abstol") == options.get("reltol") == 0:
            raise bad_option(self, "abstol", "needs a reltol above 0")

    def solve(self, problem: Problem) -> Claim:
        from cvxopt import matrix, solvers

        from ctlyap_backends.packing import unpacked

        check_kkt_solver(self, "kktsolver", problem)
        data = unpacked(problem)
        ours = {"show_progress": False, "maxiters": self.max_iterations}
        gaps = dict.fromkeys(("abstol", "reltol", "feastol"), self.tolerance)
        options = settings(self, {**ours, **gaps}, RULES)
        kktsolver = options.pop("kktsolver", None)
        dims = {"l": problem.cone.nonnegative, "q": [], "s": list(problem.cone.psd)}
        equalities = (spmatrix(data.E), matrix(-data.e)) if len(data.e) else ()
        cones = (spmatrix(-data.G), matrix(data.h), dims)
        result = solvers.conelp(
            matrix(problem.c), *cones, *equalities, kktsolver=kktsolver, options=options
        )
        x = None if result["x"] is None else np.ravel(result["x"])
        # Its Lagrangian adds y·(Ex + e), where ours subtracts.
        z = None if result["z"] is None else data.dual(-np.array(result["y"]), result["z"])
        status = STATUSES.get(result["status"], "unknown")
        return Claim(status, x, z, result["iterations"], result["status"])

    def memory(self, problem: Problem) -> float:
        return qr_memory(problem)
