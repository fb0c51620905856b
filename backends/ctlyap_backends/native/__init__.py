"""Our own interior-point methods: a compiled kernel for small LMIs, and one for any problem."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ctlyap.engines.choice import SMALL, dense_work
from ctlyap.engines.failure import import_failure
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import default_threads, limited_threads
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.problem import Claim, Problem
from ctlyap_backends.native.small import solve_small
from ctlyap_backends.settings import FLAG, bad_option, own_options

_KERNEL = f"{__name__}.kernel"


@cache
def _kernel_failure() -> str:
    """Why the kernel, which needs numba, cannot be imported; empty if it can."""
    return import_failure([_KERNEL])


class Native(Engine):
    """The option `kernel=False` leaves out the compiled kernel, and so does a broken numba."""

    name = "native"
    finest = 1e-11

    def check_options(self) -> None:
        wants_kernel = own_options(self, {"kernel": FLAG})["kernel"]
        if wants_kernel and (failure := _kernel_failure()):
            raise bad_option(self, "kernel", f"needs numba, which fails to load: {failure}")

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        work = dense_work(problem)
        suits_kernel = work < SMALL and problem.cone.zero < len(problem.c)
        compiled = suits_kernel and self.options.get("kernel", True) and not _kernel_failure()
        general: list[Callable[[Problem], Claim]] = []

        def solve(next_one: Problem) -> Claim:
            if compiled:
                # Above this size BLAS would start threads, which cost far more than they save.
                with limited_threads(1 if work > 2e5 else None):
                    if claim := solve_small(next_one, self.tolerance, self.max_iterations):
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
        return self if self.loaded() else replace(self, options={"kernel": False})

    def loaded(self) -> bool:
        return _KERNEL in sys.modules

    def in_process(self, problem: Problem) -> bool:
        """It looks at the clock between iterations, which is soon enough unless they are long."""
        return self.time_limit is None or self.memory(problem) < 2e8
