"""MOSEK, a commercial interior-point method."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ctlyap.engines.protocol import Engine, EngineError, State
from ctlyap.lmi.problem import Claim, Problem, Status

_STATUSES: dict[str, Status] = {
    "optimal": "optimal",
    "prim_infeas_cer": "infeasible",
    "dual_infeas_cer": "unbounded",
}


class Mosek(Engine):
    """Each part of the cone is an affine conic constraint, packed by columns.

    Its own options are MOSEK's parameter names, such as MSK_IPAR_PRESOLVE_USE.
    """

    name = "mosek"
    packages = ("mosek",)
    modules = ("mosek", "ctlyap_backends.packing")
    finest = 1e-10

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        task = self.task(problem)

        def solve(problem: Problem) -> Claim:
            put_vectors(task, problem)
            return read_claim(task, problem, str(task.optimize()))

        return solve

    def task(self, problem: Problem) -> Any:
        """The problem and the options as a MOSEK task. Building one needs no licence."""
        import mosek
        from scipy import sparse

        from ctlyap_backends.packing import by_columns

        cone, count, task = problem.cone, len(problem.c), mosek.Task()
        task.appendvars(count)
        task.putvarboundsliceconst(0, count, mosek.boundkey.fr, -np.inf, np.inf)
        task.appendafes(cone.rows)
        entries = sparse.coo_array(problem.A[by_columns(cone)])
        task.putafefentrylist(
            entries.row.astype(np.int64), entries.col.astype(np.int32), entries.data
        )
        parts = [(task.appendrzerodomain, cone.zero), (task.appendrplusdomain, cone.nonnegative)]
        parts += [(task.appendsvecpsdconedomain, n * (n + 1) // 2) for n in cone.psd]
        start = 0
        for domain, length in parts:
            if length:
                task.appendaccseq(domain(length), start, None)
            start += length
        put_vectors(task, problem)
        ours = {
            **{
                f"MSK_DPAR_INTPNT_CO_TOL_{n}": self.tolerance for n in ("PFEAS", "DFEAS", "REL_GAP")
            },
            "MSK_IPAR_INTPNT_MAX_ITERATIONS": self.max_iterations,
            "MSK_DPAR_OPTIMIZER_MAX_TIME": self.time_limit,
            "MSK_IPAR_NUM_THREADS": self.threads,
        }
        for name, value in {**ours, **self.options}.items():
            try:
                if value is not None:
                    task.putparam(name, str(value))
            except mosek.Error:
                raise EngineError(f"mosek has no option {name!r} that takes {value!r}") from None
        return task

    @classmethod
    def availability(cls) -> tuple[State, str]:
        state = super().availability()
        if state[0] != "usable":
            return state
        import mosek

        try:
            with mosek.Env() as environment:
                environment.checkoutlicense(mosek.feature.pton)
        except mosek.Error:
            return "unlicensed", "put a licence in ~/mosek/mosek.lic, or set MOSEKLM_LICENSE_FILE"
        return state


def put_vectors(task: Any, problem: Problem) -> None:
    """Set b and c."""
    from ctlyap_backends.packing import by_columns

    task.putcslice(0, len(problem.c), problem.c)
    task.putafegslice(0, len(problem.b), problem.b[by_columns(problem.cone)])


def read_claim(task: Any, problem: Problem, stopped: str) -> Claim:
    """The task's interior-point solution."""
    import mosek

    from ctlyap_backends.packing import by_columns, reordered

    interior = mosek.soltype.itr
    if not task.solutiondef(interior):
        return Claim("unknown", detail=stopped)
    status = str(task.getsolsta(interior)).rpartition(".")[2]
    z = reordered(task.getaccdotys(interior), by_columns(problem.cone))
    iterations = task.getintinf(mosek.iinfitem.intpnt_iter)
    x = np.array(task.getxx(interior))
    return Claim(_STATUSES.get(status, "unknown"), x, z, iterations, f"{status}, {stopped}")
