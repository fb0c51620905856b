"""MOSEK, a commercial interior-point method.

MOSEK would turn an LMI into a matrix variable and an equality for each entry, and then factor a
matrix with a row for each equality. So it is given our dual, with one equality for each of our
variables:

    minimise b·z subject to Aᵀz = c, with z in the cone but free in our equalities' rows.

The multipliers y of Aᵀz = c maximise c·y with b − Ay in the cone, so our x is −y.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctlyap.engines.protocol import Engine, State
from ctlyap.sdp.cone import Cone, Floats, Indices
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends.mosek_licence import advice
from ctlyap_backends.mosek_parameters import put_options

# MOSEK's primal is our dual.
_STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "prim_infeas_cer": "unbounded",
    "dual_infeas_cer": "infeasible",
}


class Mosek(Engine):
    """Its own options are MOSEK's parameters: MSK_IPAR_LOG, or mosek.iparam.log."""

    name = "mosek"
    packages = ("mosek",)
    modules = ("mosek", "ctlyap_backends.packing")
    finest = 1e-10

    def check_options(self) -> None:
        import mosek

        with mosek.Task() as task:
            put_options(task, self)

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        import mosek

        task = self.task(problem)

        def solve(problem: Problem) -> Claim:
            put_vectors(task, problem)
            try:
                stopped = task.optimize()
            except mosek.Error as error:  # A floating licence can be lost at any time.
                return Claim("unknown", detail=advice(error))
            return read_claim(task, problem, str(stopped))

        return solve

    def task(self, problem: Problem) -> Any:
        """The dual and the options as a MOSEK task. Building one needs no licence."""
        import mosek

        cone, task = problem.cone, mosek.Task()
        task.appendcons(len(problem.c))
        task.appendvars(cone.linear.stop)
        task.putvarboundsliceconst(0, cone.zero, mosek.boundkey.fr, -np.inf, np.inf)
        task.putvarboundsliceconst(cone.zero, cone.linear.stop, mosek.boundkey.lo, 0.0, np.inf)
        task.appendbarvars(cone.psd)
        _put_matrix(task, problem)
        put_vectors(task, problem)
        ours = {
            "MSK_DPAR_INTPNT_CO_TOL_PFEAS": self.tolerance,
            "MSK_DPAR_INTPNT_CO_TOL_DFEAS": self.tolerance,
            "MSK_DPAR_INTPNT_CO_TOL_REL_GAP": self.tolerance,
            "MSK_IPAR_INTPNT_MAX_ITERATIONS": self.max_iterations,
            "MSK_DPAR_OPTIMIZER_MAX_TIME": self.time_limit,
            "MSK_IPAR_NUM_THREADS": self.threads,
        }
        for name, value in ours.items():
            if value is not None:
                task.putparam(name, str(value))
        put_options(task, self)
        return task

    def memory(self, problem: Problem) -> float:
        """A Schur complement with a row for each of our variables, and copies of A's entries."""
        return super().memory(problem) + 100.0 * int(problem.A.size)

    @classmethod
    def availability(cls) -> tuple[State, str]:
        state = super().availability()
        if state[0] != "usable":
            return state
        import mosek

        try:
            with mosek.Env() as environment:
                environment.checkoutlicense(mosek.feature.pton)
        except mosek.Error as error:
            return "unlicensed", advice(error)
        return state


def _triplets(cone: Cone, rows: Indices, values: Floats) -> tuple[NDArray[np.number], ...]:
    """Packed values in these rows as MOSEK takes them: block, row, column and unscaled entry."""
    block = cone.owners[rows] - cone.linear.stop
    i, j = (index[rows] for index in cone.local_entries)
    return *(index.astype(np.int32) for index in (block, i, j)), values / cone.weights[rows]


def _put_matrix(task: Any, problem: Problem) -> None:
    """Set the left-hand sides of Aᵀz = c."""
    from scipy import sparse

    entries = sparse.coo_array(problem.A)
    rows, equalities = entries.row.astype(np.int32), entries.col.astype(np.int32)
    scalar = rows < problem.cone.linear.stop
    task.putaijlist(equalities[scalar], rows[scalar], entries.data[scalar])
    in_blocks = _triplets(problem.cone, rows[~scalar].astype(np.intp), entries.data[~scalar])
    task.putbarablocktriplet(equalities[~scalar], *in_blocks)


def put_vectors(task: Any, problem: Problem) -> None:
    """Set the objective b, and the right-hand sides c."""
    import mosek

    cone, count = problem.cone, len(problem.c)
    scalars = cone.linear.stop
    task.putconboundslice(0, count, [mosek.boundkey.fx] * count, problem.c, problem.c)
    task.putcslice(0, scalars, problem.b[:scalars])
    # Zeros are passed too, since a block that is not mentioned keeps its old objective.
    task.putbarcblocktriplet(*_triplets(cone, np.arange(scalars, cone.rows), problem.b[scalars:]))


def read_claim(task: Any, problem: Problem, stopped: str) -> Claim:
    """The task's interior-point solution, as one of our problem."""
    import mosek

    from ctlyap_backends.packing import by_columns, reordered

    interior, cone = mosek.soltype.itr, problem.cone
    if not task.solutiondef(interior):
        return Claim("unknown", detail=stopped)
    x = -np.array(task.gety(interior))
    # Each matrix comes as its lower triangle by columns, unscaled.
    blocks = [task.getbarxj(interior, block) for block in range(len(cone.psd))]
    z = reordered(np.concatenate([task.getxx(interior), *blocks]), by_columns(cone)) * cone.weights
    status = str(task.getsolsta(interior)).rpartition(".")[2]
    iterations = task.getintinf(mosek.iinfitem.intpnt_iter)
    return Claim(_STATUSES.get(status, "unknown"), x, z, iterations, f"{status}, {stopped}")
