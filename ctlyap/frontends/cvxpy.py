"""ctlyap as a CVXPY solver: `problem.solve(solver=ctlyap.CvxpySolver())`."""

from typing import Any, ClassVar

from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.solution import Solution
from ctlyap.engines.solver import solve
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.problem import Problem


def CvxpySolver(engine: str | Engine = "auto", **options: Option) -> Any:
    """A custom solver for CVXPY. The options are those of `Solver`; `solve` may add more.

    An answer that fails the check raises CVXPY's SolverError, with the reason. The checked
    `Solution` is `problem.solver_stats.extra_stats`.
    """
    from cvxpy import SolverError, constraints, settings
    from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
    from cvxpy.utilities.psd_utils import TriangleKind

    class Adapter(ConicSolver):  # type: ignore[misc]
        SUPPORTED_CONSTRAINTS: ClassVar = [*ConicSolver.SUPPORTED_CONSTRAINTS, constraints.SvecPSD]
        # The upper triangle by columns is our lower triangle by rows.
        PSD_TRIANGLE_KIND, PSD_SQRT2_SCALING = TriangleKind.UPPER, True

        def name(self) -> str:
            return "CTLYAP"

        def import_solver(self) -> None:
            """It is imported already."""

        def cite(self, data: Any) -> str:
            return "ctlyap"

        def apply(self, problem: Any) -> Any:
            """The data with the objective's constant, which the uncertainty is weighed against."""
            data, inverse_data = super().apply(problem)
            data[settings.OFFSET], inverse_data[settings.OFFSET] = inverse_data[settings.OFFSET], 0
            return data, inverse_data

        def solve_via_data(
            self,
            data: Any,
            warm_start: bool,
            verbose: bool,
            solver_opts: Any,
            solver_cache: Any = None,
        ) -> Solution:
            dims = data[self.DIMS]
            cone = Cone(dims.zero, dims.nonneg, tuple(dims.psd))
            offset = float(data[settings.OFFSET])
            problem = Problem(data[settings.C], -data[settings.A], data[settings.B], cone, offset)
            solution = solve(problem, **{"engine": engine, **options, **solver_opts})
            if solution.status == "unknown":
                raise SolverError(f"ctlyap has no answer that passes its check: {solution.reason}")
            return solution

        def invert(self, solution: Solution, inverse_data: Any) -> Any:
            zero = inverse_data[self.DIMS].zero
            answer = {"status": solution.status, "value": solution.objective, "primal": solution.x}
            if solution.z is not None:
                answer |= {"eq_dual": solution.z[:zero], "ineq_dual": solution.z[zero:]}
            result = super().invert(answer, inverse_data)
            result.attr[settings.SOLVE_TIME] = solution.seconds
            result.attr[settings.NUM_ITERS] = solution.attempts[-1].iterations
            result.attr[settings.EXTRA_STATS] = solution
            return result

    return Adapter()
