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
from ctlyap_backends.native.small import solve_small
from ctlyap_backends.settings import settings

# Beyond this many multiplications an iteration, BLAS beats the kernel's loops.
_MOST_FOR_KERNEL = 3e6


class Native(Engine):
    """The option `kernel=False` leaves out the compiled kernel, and with it numba."""

    name = "native"
    finest = 1e-11

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        cone, count = problem.cone, len(problem.c)
        work = count * (cone.rows * count + 2 * sum(n**3 for n in cone.psd))
        compiled = work < _MOST_FOR_KERNEL and cone.zero < count
        compiled &= not self.options or settings(self, {"kernel": True}, ())["kernel"]
        general: list[Callable[[Problem], Claim]] = []

        def solve(next_one: Problem) -> Claim:
            if compiled and (claim := solve_small(next_one, self.tolerance, self.max_iterations)):
                return claim
            general[:] = general or [self._general(problem)]
            return general[0](next_one)

        return solve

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
