"""Runs an engine under its limits, and turns any failure into a claim of nothing."""

import contextlib
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ctlyap.engines.failure import described
from ctlyap.engines.protocol import START_UP, Engine, EngineError
from ctlyap.engines.watch import current
from ctlyap.sdp.problem import Claim, Problem

# An engine that watches the clock itself gets this long to hand over its last point.
_GRACE = 0.5


class Session:
    """One engine on a run of problems. Those that share their matrix share the engine's set-up."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.seconds, self.calls = engine, 0.0, 0
        self._last: Problem | None = None
        self._solve: Callable[[Problem], Claim] = engine.solve

    def __call__(self, problem: Problem) -> Claim:
        """The engine's claim about `problem`."""
        watch = current.get()
        if watch and watch.has_given_up:
            return Claim("unknown", detail=watch.error)
        claim = self.here(problem) if self.engine.in_process(problem) else self._apart(problem)
        self.seconds, self.calls = self.seconds + claim.seconds, self.calls + 1
        if watch:
            watch.record(claim)
        return claim

    def here(self, problem: Problem) -> Claim:
        """Solve in this process."""
        engine, start = self.engine, time.perf_counter()
        try:
            with limited_threads(engine.threads):
                if self._last is None or self._last.A is not problem.A:
                    self._solve, self._last = engine.prepare(problem), problem
                claim = self._solve(problem)
            return Claim(
                claim.status,
                claim.x,
                claim.z,
                claim.iterations,
                claim.detail,
                time.perf_counter() - start,
            )
        except EngineError:
            raise
        except BaseException as error:  # A Rust panic is no Exception.
            self._last = None
            return Claim("unknown", detail=described(error), seconds=time.perf_counter() - start)

    def _apart(self, problem: Problem) -> Claim:
        from ctlyap.engines.worker import WorkerDied, borrowed

        limit = self.engine.time_limit and 1.1 * self.engine.time_limit + _GRACE
        with borrowed() as worker:
            start = time.perf_counter()
            try:
                held: Any = worker.holds
                if held is None or held[0] is not self:
                    worker.holds = held = None
                    if failure := worker.call(_open, self.engine, limit=START_UP):
                        return Claim("unknown", detail=failure, seconds=time.perf_counter() - start)
                    start = time.perf_counter()
                sent = None if held and held[1] is problem.A else replace(problem, labels=None)
                worker.holds = (self, problem.A)
                return worker.call(_solve, sent, problem.b, problem.c, limit=limit)
            except WorkerDied as error:
                return Claim("unknown", detail=str(error), seconds=time.perf_counter() - start)


_in_worker: dict[str, Any] = {}


def _open(engine: Engine) -> str:
    """Load the engine, and say why that fails; empty if it does not."""
    _in_worker["session"] = Session(engine)
    try:
        engine.load()
    except EngineError:
        raise
    except BaseException as error:
        return described(error)
    return ""


def _solve(problem: Problem | None, b: Any, c: Any) -> Claim:
    _in_worker["problem"] = problem = problem or replace(_in_worker["problem"], b=b, c=c)
    with limited_threads(default_threads(problem)):
        claim: Claim = _in_worker["session"].here(problem)
    return claim


def default_threads(problem: Problem) -> int | None:
    """One, unless the matrices are so large that BLAS threads save more than they cost."""
    return None if max(len(problem.c), 0, *problem.cone.psd) >= 1500 else 1


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> Any:
    """The BLAS libraries in this process. Finding them is slow, and only an import adds one."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def limited_threads(threads: int | None) -> contextlib.AbstractContextManager[Any]:
    """A context in which BLAS uses at most that many threads."""
    if threads is None:
        return contextlib.nullcontext()
    context: contextlib.AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(
        limits=threads
    )
    return context
