"""Clarabel, an interior-point method in Rust."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ctlyap.engines.protocol import Engine, EngineError
from ctlyap.lmi.problem import Claim, Problem, Status

_STATUSES: dict[str, Status] = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
}
_CHORDAL = "chordal_decomposition_enable"


class Clarabel(Engine):
    """Its packing is ours, and it takes b − Ax in the cone."""

    name = "clarabel"
    packages = ("clarabel",)
    modules = ("clarabel", "scipy.sparse")
    finest = 1e-11

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        import clarabel
        from scipy import sparse

        cone, count = problem.cone, len(problem.c)
        cones = [clarabel.ZeroConeT(cone.zero), clarabel.NonnegativeConeT(cone.nonnegative)]
        cones += [clarabel.PSDTriangleConeT(size) for size in cone.psd]
        quadratic, A = sparse.csc_array((count, count)), sparse.csc_array(-problem.A)
        settings = self._settings(clarabel.DefaultSettings())
        solvers: list[Any] = []

        def solve(problem: Problem) -> Claim:
            if solvers and solvers[0].is_data_update_allowed():
                solvers[0].update(q=problem.c, b=problem.b)
            else:
                data = (quadratic, problem.c, A, problem.b, cones)
                solvers[:] = [clarabel.DefaultSolver(*data, settings)]
            result = solvers[0].solve()
            detail = str(result.status)
            x, z = np.array(result.x), np.array(result.z)
            return Claim(_STATUSES.get(detail, "unknown"), x, z, result.iterations, detail)

        return solve

    def _settings(self, settings: Any) -> Any:
        # Chordal decomposition can spoil the dual, so it is only ever a second try.
        ours = {"verbose": False, _CHORDAL: False, "max_iter": self.max_iterations}
        limits = {"time_limit": self.time_limit, "max_threads": self.threads}
        gaps = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), self.tolerance)
        for name, value in {**ours, **limits, **gaps, **self.options}.items():
            try:
                if value is not None:
                    setattr(settings, name, value)
            except (AttributeError, TypeError, OverflowError):
                raise EngineError(f"clarabel has no option {name!r} that takes {value!r}") from None
        return settings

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
