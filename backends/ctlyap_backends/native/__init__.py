"""Our own interior-point methods: a compiled kernel for small LMIs, and one for any problem.

The kernel is about 30 times faster on a small problem. But it takes most of a second to load, and
several to compile once, which only a loop repays. The two methods agree to the accuracy asked for.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import ClassVar

import numpy as np

from ctlyap.engines.choice import SMALL, dense_work
from ctlyap.engines.failure import import_failure
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import default_threads, limited_threads
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.factored import FactoredProblem
from ctlyap.sdp.problem import Claim, Problem
from ctlyap_backends.native.kernel_call import solve_by_kernel
from ctlyap_backends.settings import FLAG, bad_option, own_options

_KERNEL = f"{__name__}.kernel"
_SOLVES_BEFORE_LOADING = 8
"""A process that asks for more small solves than this is taken to be in a loop."""
_THREADED_WORK = 2e5
"""Above this much work BLAS would start threads, which cost the kernel far more than they save."""


@cache
def _kernel_failure() -> str:
    """Import the kernel, which needs numba, and say why that fails; empty if it does not."""
    return import_failure([_KERNEL])


class Native(Engine):
    """The option `kernel=False` leaves out the compiled kernel, and so does a broken numba."""

    name = "native"
    finest = 1e-11
    takes_factors = True
    small_solves_expected: ClassVar[int] = 0
    """By this process so far. It decides only when the kernel is loaded."""

    def check_options(self) -> None:
        wants_kernel = own_options(self, {"kernel": FLAG})["kernel"]
        if wants_kernel and (failure := _kernel_failure()):
            raise bad_option(self, "kernel", f"needs numba, which fails to load: {failure}")

    def solve(self, problem: Problem) -> Claim:
        return self.prepare(problem)(problem)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        if isinstance(problem, FactoredProblem):
            return self._general(problem)
        work = dense_work(problem)
        suits_kernel = work < SMALL and problem.cone.zero < len(problem.c)
        if not (suits_kernel and self.options.get("kernel", True) and not _kernel_failure()):
            return self._general(problem)
        general = None

        def solve(next_one: Problem) -> Claim:
            nonlocal general
            with limited_threads(1 if work > _THREADED_WORK else None):
                claim = solve_by_kernel(next_one, self.tolerance, self.max_iterations)
            if claim is not None:
                return claim
            general = general or self._general(problem)
            return general(next_one)

        return solve

    def _general(self, problem: Problem) -> Callable[[Problem], Claim]:
        from ctlyap_backends.native.embedding import solve_embedding
        from ctlyap_backends.native.factored import FactoredStructure
        from ctlyap_backends.native.nesterov_todd import Structure

        structure = (
            FactoredStructure(problem)
            if isinstance(problem, FactoredProblem)
            else Structure(problem)
        )

        def solve(problem: Problem) -> Claim:
            threads = self.threads or default_threads(problem)
            with limited_threads(threads), np.errstate(all="ignore"):
                return solve_embedding(
                    structure,
                    problem,
                    accuracy=self.tolerance,
                    limit=self.max_iterations or 100,
                    seconds=self.time_limit or math.inf,
                )

        return solve

    def load(self) -> None:
        self.solve(Problem(np.ones(1), np.ones((1, 1)), np.ones(1), Cone(0, 1)))

    def loaded(self) -> bool:
        return _KERNEL in sys.modules

    def expect_small_solves(self, count: int) -> None:
        """Load the kernel once the process has shown itself to be in a loop."""
        in_a_loop = Native.small_solves_expected >= _SOLVES_BEFORE_LOADING
        Native.small_solves_expected += count
        if in_a_loop and not self.loaded() and not _kernel_failure():
            self.load()

    def without_waiting(self) -> Engine:
        return self if self.loaded() else replace(self, options={"kernel": False})

    def in_process(self, problem: Problem) -> bool:
        """It looks at the clock between iterations, which is soon enough unless they are long."""
        return self.time_limit is None or self.memory(problem) < 2e8
