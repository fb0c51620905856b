"""SCS, a first-order method. It needs little memory, and reaches few digits."""

from __future__ import annotations

from collections.abc import Callable

from ctlyap.engines.protocol import Engine, EngineError
from ctlyap.lmi.problem import Claim, Problem, Status

_STATUSES: dict[int, Status] = {1: "optimal", -1: "unbounded", -2: "infeasible"}
_INTERRUPTED = -5


class Scs(Engine):
    """It packs by columns, and starts each repeated solve from the last solution."""

    name = "scs"
    packages = ("scs",)
    modules = ("scs", "ctlyap_backends.packing")
    finest = 1e-9

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        import scs
        from scipy import sparse

        from ctlyap_backends.packing import by_columns, reordered

        cone, order = problem.cone, by_columns(problem.cone)
        data = {"A": sparse.csc_matrix(-problem.A[order]), "b": problem.b[order], "c": problem.c}
        settings = {
            "verbose": False,
            "eps_abs": self.tolerance,
            "eps_rel": self.tolerance,
            "eps_infeas": min(1e-9, self.tolerance),
            "max_iters": self.max_iterations or 20_000,
            "time_limit_secs": float(self.time_limit or 0),
            "linear_solver": "qdldl",
            **self.options,
        }
        try:
            solver = scs.SCS(
                data, {"z": cone.zero, "l": cone.nonnegative, "s": list(cone.psd)}, **settings
            )
        except (TypeError, ValueError) as error:
            if not self.options:
                raise
            raise EngineError(f"scs refuses its options: {error}") from None
        warm = False

        def solve(problem: Problem) -> Claim:
            nonlocal warm
            solver.update(b=problem.b[order], c=problem.c)
            result = solver.solve(warm_start=warm)
            info = result["info"]
            if info["status_val"] == _INTERRUPTED:
                raise KeyboardInterrupt
            status = _STATUSES.get(info["status_val"], "unknown")
            warm = status == "optimal"
            return Claim(
                status, result["x"], reordered(result["y"], order), info["iter"], info["status"]
            )

        return solve

    def in_process(self, problem: Problem) -> bool:
        """It prints an error when it is stopped early, and its clock leaves out the set-up."""
        plain = not self.options and self.max_iterations is None and self.time_limit is None
        return plain and self.memory(problem) < 1e6

    def memory(self, problem: Problem) -> float:
        return 400.0 * int(problem.A.size) + 800.0 * (problem.cone.rows + len(problem.c))
