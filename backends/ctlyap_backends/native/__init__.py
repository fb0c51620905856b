"""Our own interior-point methods: a compiled kernel for small LMIs, and one for any problem."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import default_threads, limited_threads
from ctlyap.lmi.cone import Cone, Floats
from ctlyap.lmi.problem import Claim, Problem, dense
from ctlyap_backends.settings import settings

# Beyond this many multiplications an iteration, BLAS beats the kernel's loops.
_MOST_FOR_KERNEL = 3e6
_COLD = np.empty(0)


@cache
def _kernel() -> Callable[..., tuple[Floats, Floats, int, float]]:
    from ctlyap_backends.native.kernel import interior_point

    return interior_point


class Native(Engine):
    """The option `kernel=False` leaves out the compiled kernel, and with it numba."""

    name = "native"
    finest = 1e-11

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        cone, count = problem.cone, len(problem.c)
        work = count * (cone.rows * count + 2 * sum(n**3 for n in cone.psd))
        compiled = work < _MOST_FOR_KERNEL and not cone.zero
        compiled &= not self.options or settings(self, {"kernel": True}, ())["kernel"]
        general: list[Callable[[Problem], Claim]] = []

        def solve(next_one: Problem) -> Claim:
            if compiled and (claim := self._compiled(next_one)):
                return claim
            general[:] = general or [self._general(problem)]
            return general[0](next_one)

        return solve

    def _compiled(self, problem: Problem) -> Claim | None:
        """The kernel's claim; None if it got nowhere, as it does without a solution."""
        limit = self.max_iterations or 60
        x, z, iterations, error = _kernel()(
            np.ascontiguousarray(dense(problem.A), dtype=float),
            np.ascontiguousarray(problem.b, dtype=float),
            np.ascontiguousarray(problem.c, dtype=float),
            problem.cone.nonnegative,
            np.array(problem.cone.psd, dtype=np.int64),
            float(self.tolerance),
            problem.enough,
            limit,
            _COLD if problem.start is None else np.concatenate(problem.start),
        )
        if problem.start is not None and error > 1e-9:
            return self._compiled(replace(problem, start=None))
        if error <= self.tolerance:
            return Claim("optimal", x, z, iterations, "solved")
        if error < 1e-7 or iterations == self.max_iterations:
            return Claim("unknown", x, z, iterations, f"stopped at error {error:.1e}")
        return None

    def _general(self, problem: Problem) -> Callable[[Problem], Claim]:
        from ctlyap_backends.native.embedding import solve_embedding
        from ctlyap_backends.native.scaled import Structure

        structure = Structure(problem)
        limits = (self.tolerance, self.max_iterations or 100, self.time_limit or math.inf)

        def solve(problem: Problem) -> Claim:
            with (
                limited_threads(self.threads or default_threads(problem)),
                np.errstate(all="ignore"),
            ):
                return solve_embedding(structure, problem, *limits)

        return solve

    def load(self) -> None:
        self.solve(Problem(np.ones(1), np.ones((1, 1)), np.ones(1), Cone(0, 1)))

    def without_waiting(self) -> Engine:
        return replace(self, options={"kernel": f"{__name__}.kernel" in sys.modules})

    def in_process(self, problem: Problem) -> bool:
        """It looks at the clock between iterations, which is soon enough unless they are long."""
        return self.time_limit is None or self.memory(problem) < 2e8
