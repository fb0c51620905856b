"""Our own interior-point method."""

from __future__ import annotations

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.lmi.problem import Claim, Problem


class Native(Engine):
    """A compiled kernel for small dense LMIs."""

    name = "native"
    package = "ctlyap"
    finest = 1e-11

    def solve(self, problem: Problem) -> Claim:
        from ctlyap_backends.native.kernel import interior_point

        x, z, iterations, error = interior_point(
            np.ascontiguousarray(problem.A, dtype=float),
            np.ascontiguousarray(problem.b, dtype=float),
            np.ascontiguousarray(problem.c, dtype=float),
            problem.cone.nonnegative,
            np.array(problem.cone.psd, dtype=np.int64),
            float(self.tolerance),
            60 if self.max_iterations is None else self.max_iterations,
        )
        solved = error <= self.tolerance
        detail = "solved" if solved else f"stopped at error {error:.1e}"
        return Claim("optimal" if solved else "unknown", x, z, iterations, detail)
