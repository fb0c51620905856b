"""Runs an engine under its limits, and turns any failure into a claim of nothing."""

import contextlib
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from ctlyap.engines.failure import described
from ctlyap.engines.protocol import START_UP, Engine, EngineError
from ctlyap.engines.watch import current
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Claim, Operator, Problem

# An engine that watches the clock itself gets this long to hand over its last point.
_GRACE = 0.5


class Session:
    """One engine on a run of problems. Those that share their matrix share the engine's set-up."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.seconds = 0.0
        self.calls = 0
        self._last: Problem | None = None
        self._solve: Callable[[Problem], Claim] = engine.solve

    def __call__(self, problem: Problem) -> Claim:
        """The engine's claim about `problem`."""
        watch = current.get()
        if watch and watch.has_given_up:
            return Claim("unknown", detail=watch.error)
        claim = self.here(problem) if self.engine.in_process(problem) else self._apart(problem)
        self.seconds += claim.seconds
        self.calls += 1
        if watch:
            watch.record(claim)
        return claim

    def here(self, problem: Problem) -> Claim:
        """Solve in this process."""
        engine = self.engine
        start = time.perf_counter()
        try:
            with limited_threads(engine.threads):
                if self._last is None or self._last.A is not problem.A:
                    self._solve = engine.prepare(problem)
                    self._last = problem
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
        """Solve in a worker. It is sent the engine and the matrix only if it lacks them."""
        from ctlyap.engines.worker import WorkerDied, borrowed

        limit = None
        if self.engine.time_limit is not None:
            limit = 1.1 * self.engine.time_limit + _GRACE
        with borrowed() as worker:
            start = time.perf_counter()
            try:
                held = worker.holds
                if not (isinstance(held, _Held) and held.session is self):
                    worker.holds = None
                    if failure := worker.call(_open, self.engine, limit=START_UP):
                        return Claim("unknown", detail=failure, seconds=time.perf_counter() - start)
                    start = time.perf_counter()
                elif held.A is problem.A:
                    return worker.call(_solve_again, problem.b, problem.c, limit=limit)
                worker.holds = _Held(self, problem.A)
                return worker.call(_solve, replace(problem, labels=None), limit=limit)
            except WorkerDied as error:
                return Claim("unknown", detail=str(error), seconds=time.perf_counter() - start)


class _Held(NamedTuple):
    """What a worker was last sent."""

    session: Session
    A: Operator


class _InWorker:
    """What a worker keeps between calls."""

    session: ClassVar[Session]
    problem: ClassVar[Problem]


def _open(engine: Engine) -> str:
    """Load the engine, and say why that fails; empty if it does not."""
    _InWorker.session = Session(engine)
    try:
        engine.load()
    except EngineError:
        raise
    except BaseException as error:
        return described(error)
    return ""


def _solve(problem: Problem) -> Claim:
    _InWorker.problem = problem
    with limited_threads(default_threads(problem)):
        return _InWorker.session.here(problem)


def _solve_again(b: Floats, c: Floats) -> Claim:
    return _solve(replace(_InWorker.problem, b=b, c=c))


def default_threads(problem: Problem) -> int | None:
    """One, unless the matrices are so large that BLAS threads save more than they cost."""
    return None if max(len(problem.c), 0, *problem.cone.psd) >= 1500 else 1


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> Any:
    """The BLAS libraries in this process. Finding them is slow, and only an import adds one."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def limited_threads(threads: int | None) -> contextlib.AbstractContextManager[object]:
    """A context in which BLAS uses at most that many threads."""
    if threads is None:
        return contextlib.nullcontext()
    context: contextlib.AbstractContextManager[object] = _thread_pools(len(sys.modules)).limit(
        limits=threads
    )
    return context
