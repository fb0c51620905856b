"""Clarabel, an interior-point method in Rust."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends.settings import (
    ANYTHING,
    FLAG,
    FRACTION,
    NONNEGATIVE,
    POSITIVE,
    SECONDS,
    Rule,
    bad_option,
    number,
    own_options,
    require_order,
    settings,
    whole,
)

_STATUSES: dict[str, Status] = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
}
_CHORDAL = "chordal_decomposition_enable"
_RANGES = {
    "max_iter": whole(1),
    "time_limit": SECONDS,
    "max_step_fraction": number("above 0 and at most 1", lambda value: 0 < value <= 1),
    "linesearch_backtrack_step": FRACTION,
    "min_switch_step_length": FRACTION,
    "min_terminate_step_length": number("at least 0 and below 1", lambda value: 0 <= value < 1),
    "equilibrate_min_scaling": POSITIVE,
    "equilibrate_max_scaling": POSITIVE,
}


@cache
def _defaults() -> dict[str, Any]:
    """The installed version's settings."""
    import clarabel

    members = inspect.getmembers(clarabel.DefaultSettings(), lambda value: not callable(value))
    return {name: value for name, value in members if not name.startswith("_")}


@cache
def _rules() -> dict[str, Rule]:
    """A rule for each setting, since Clarabel itself checks no range."""
    by_type = {bool: FLAG, int: whole(0), float: NONNEGATIVE}
    rules = {name: by_type.get(type(value), ANYTHING) for name, value in _defaults().items()}
    return rules | _RANGES


class Clarabel(Engine):
    """Its packing is ours, and it takes b − Ax in the cone."""

    name = "clarabel"
    packages = ("clarabel",)
    modules = ("clarabel", "scipy.sparse")
    finest = 1e-11

    def check_options(self) -> None:
        self._try_each_option()
        values = {**_defaults(), **self.options}
        require_order(self, values, "equilibrate_min_scaling", "equilibrate_max_scaling")
        uses_pardiso = values["direct_solve_method"] in ("mkl", "panua")
        for name in self.options:
            if name.startswith("pardiso_") and not uses_pardiso:
                raise bad_option(self, name, "needs direct_solve_method=mkl or panua")

    def _try_each_option(self) -> None:
        """Clarabel judges a word, such as a linear solver's name, when it sets up a problem."""
        import clarabel
        from scipy import sparse

        one = sparse.csc_array(np.ones((1, 1)))
        trivial = (one, np.ones(1), one, np.ones(1), [clarabel.NonnegativeConeT(1)])
        for name, value in own_options(self, _rules()).items():
            trial = clarabel.DefaultSettings()
            try:
                setattr(trial, name, value)
                clarabel.DefaultSolver(*trivial, trial)
            except Exception as error:
                raise bad_option(self, name, f"is refused: {error}") from None

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        import clarabel
        from scipy import sparse

        cone, count = problem.cone, len(problem.c)
        cones = [clarabel.ZeroConeT(cone.zero), clarabel.NonnegativeConeT(cone.nonnegative)]
        cones += [clarabel.PSDTriangleConeT(size) for size in cone.psd]
        quadratic, A = sparse.csc_array((count, count)), sparse.csc_array(-problem.A)
        chosen = self._settings(clarabel.DefaultSettings())
        solvers: list[Any] = []

        def solve(problem: Problem) -> Claim:
            if solvers and solvers[0].is_data_update_allowed():
                solvers[0].update(q=problem.c, b=problem.b)
            else:
                data = (quadratic, problem.c, A, problem.b, cones)
                solvers[:] = [clarabel.DefaultSolver(*data, chosen)]
            result = solvers[0].solve()
            detail = str(result.status)
            x, z = np.array(result.x), np.array(result.z)
            return Claim(_STATUSES.get(detail, "unknown"), x, z, result.iterations, detail)

        return solve

    def _settings(self, chosen: Any) -> Any:
        # Chordal decomposition can spoil the dual, so it is only ever a second try.
        ours = {"verbose": False, _CHORDAL: False, "max_iter": self.max_iterations}
        limits = {"time_limit": self.time_limit, "max_threads": self.threads}
        gaps = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), self.tolerance)
        for name, value in settings(self, {**ours, **limits, **gaps}, _rules()).items():
            setattr(chosen, name, value)
        return chosen

    def memory(self, problem: Problem) -> float:
        entries = int(problem.A.size)
        blocks = sum((n * (n + 1) / 2) ** 2 for n in problem.cone.psd)
        fill = min(len(problem.c) ** 2, 1000 * entries)
        return 70.0 * blocks + 150.0 * entries + 8.0 * fill

    def in_process(self, problem: Problem) -> bool:
        """It ignores Ctrl-C, so only a solve that takes under a second or so stays here."""
        return "verbose" not in self.options and self.memory(problem) < 5e7

    def alternatives(self, problem: Problem) -> list[Engine]:
        if _CHORDAL in self.options or max(problem.cone.psd, default=0) < 8:
            return []
        return [replace(self, options={**self.options, _CHORDAL: True})]
