"""SCS, a first-order method. It needs little memory, and reaches few digits."""

from collections.abc import Callable

import numpy as np

from ctlyap.engines.protocol import Engine, Option
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends.settings import (
    ANYTHING,
    FINITE,
    FLAG,
    OUTPUT_FILE,
    Rule,
    bad_option,
    own_options,
    whole,
)

_STATUSES: dict[int, Status] = {1: "optimal", -1: "unbounded", -2: "infeasible"}
_INTERRUPTED = -5
_FIXED = {"verbose": False, "linear_solver": "qdldl"}
# SCS checks its options itself, except that it takes True for a number, and writes no file rather
# than fail.
_NUMBERS = (
    "alpha",
    "scale",
    "rho_x",
    "eps_abs",
    "eps_rel",
    "eps_infeas",
    "time_limit_secs",
    "acceleration_regularization",
    "acceleration_relaxation",
)
_FILES = ("write_data_filename", "log_csv_filename")
_RULES = {
    **dict.fromkeys(_NUMBERS, FINITE),
    **dict.fromkeys(_FILES, OUTPUT_FILE),
    **dict.fromkeys(("verbose", "normalize", "adaptive_scale"), FLAG),
    "max_iters": whole(1),
    "acceleration_interval": whole(1),
    "acceleration_lookback": whole(0),
    "acceleration_type_1": Rule("0 or 1", lambda value: value in (0, 1), int),
}


class Scs(Engine):
    """It packs by columns, and starts each repeated solve from the last solution."""

    name = "scs"
    packages = ("scs",)
    modules = ("scs", "ctlyap_backends.packing")
    finest = 1e-9

    def _own_options(self) -> dict[str, Option]:
        return own_options(self, dict.fromkeys(self.options, ANYTHING) | _RULES)

    def check_options(self) -> None:
        """SCS judges each option when it sets up a problem."""
        import scs
        from scipy import sparse

        trivial = {"A": sparse.csc_matrix(np.ones((1, 1))), "b": np.ones(1), "c": np.ones(1)}
        for name, value in self._own_options().items():
            if name in ("verbose", *_FILES):  # Even the trial would print or write.
                continue
            try:
                scs.SCS(trivial, {"l": 1}, **{**_FIXED, name: value})
            except Exception as error:
                raise bad_option(self, name, f"is refused: {error}") from None

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        import scs
        from scipy import sparse

        from ctlyap_backends.packing import by_columns, reordered

        cone, order = problem.cone, by_columns(problem.cone)
        data = {"A": sparse.csc_matrix(-problem.A[order]), "b": problem.b[order], "c": problem.c}
        settings = {
            **_FIXED,
            "eps_abs": self.tolerance,
            "eps_rel": self.tolerance,
            "eps_infeas": min(1e-9, self.tolerance),
            "max_iters": self.max_iterations or 20_000,
            "time_limit_secs": float(self.time_limit or 0),
            **self._own_options(),
        }
        cones = {"z": cone.zero, "l": cone.nonnegative, "s": list(cone.psd)}
        solver = scs.SCS(data, cones, **settings)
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
