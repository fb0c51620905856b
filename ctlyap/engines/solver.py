"""Solves any problem: scale, simplify, run an engine, check, and try again if the check fails."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ctlyap.engines import choice
from ctlyap.engines.attempts import NOT_STARTED, Attempts
from ctlyap.engines.evidence import Evidence
from ctlyap.engines.memory import shortage
from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.session import Session
from ctlyap.engines.solution import Solution
from ctlyap.sdp.problem import Claim, LmiError, Problem
from ctlyap.sdp.scaling import without_units
from ctlyap.sdp.simplify import simplify


class Solver:
    """A problem and an engine, set up once for any number of solves with other b and c.

    `optimal` needs every error within `tol`. `memory_limit` is in bytes. The other options are
    those of `Engine`. With `retry` false, the first attempt is the only one.
    """

    def __init__(
        self,
        problem: Problem,
        engine: str | Engine = "auto",
        *,
        tol: float = 1e-6,
        memory_limit: float | None = None,
        retry: bool = True,
        **options: Option,
    ) -> None:
        if not (isinstance(tol, int | float) and 0 < tol < 1):
            raise LmiError(f"tol must lie between 0 and 1, but is {tol}")
        if not isinstance(problem, Problem):
            kind = type(problem).__name__
            raise LmiError(f"expected a Problem, not {kind}: an Lmi has a solve of its own")
        self.problem = problem.validated()
        self._tol, self._retry = tol, retry
        self._memory_limit, self._options = memory_limit, options
        self._engine = choice.named_engine(engine, options)
        self._time_limit = self._engine.time_limit if self._engine else options.get("time_limit")
        with np.errstate(all="ignore"):
            self._equilibrated = without_units(self.problem.A, self.problem.cone, self.problem.b)
        self._already_simple = False
        self._session: Session | None = None

    def solve(self, b: ArrayLike | None = None, c: ArrayLike | None = None) -> Solution:
        """Solve the problem, with another b or c if given."""
        problem = self.problem
        if b is not None or c is not None:
            b = problem.b if b is None else np.asarray(b, dtype=float)
            c = problem.c if c is None else np.asarray(c, dtype=float)
            # An engine keeps its set-up for as long as A is the same object.
            problem = replace(replace(problem, b=b, c=c).validated(), A=problem.A)
        deadline = time.perf_counter() + (self._time_limit or math.inf)
        with np.errstate(all="ignore"):
            return self._solve(problem, deadline)

    def _solve(self, problem: Problem, deadline: float) -> Solution:
        found = self._attempted(problem, deadline)
        if found.status != "unbounded":
            return found
        # A ray shows unboundedness only if there is a feasible point to start from.
        start = self._attempted(replace(problem, c=np.zeros_like(problem.c)), deadline)
        if start.status == "optimal":
            return found
        if start.status == "unknown":
            reason = "a ray lowers the objective, but no feasible point was found"
            start = Solution("unknown", engine=found.engine, reason=reason)
        last = found.attempts[-1]._replace(verdict=start.status)
        return replace(start, attempts=(*found.attempts[:-1], last), choice=found.choice)

    def _attempted(self, problem: Problem, deadline: float) -> Solution:
        scaled = self._equilibrated.scaled(problem)
        simplified = simplify(scaled.problem, self._already_simple)
        self._already_simple = simplified.rest is scaled.problem
        attempts = Attempts(Evidence(problem, scaled, self._tol), simplified, self._claim)
        if isinstance(rest := simplified.rest, Claim):
            found = attempts.by_presolve(rest, self._engine.name if self._engine else "presolve")
            return replace(found, attempts=tuple(attempts.made))
        engines, why = self._engines(rest)
        found = attempts.by_engines(engines, rest, deadline, self._retry)
        if why and len({attempt.engine for attempt in attempts.made}) > 1:
            why += "; then others, since it gave no answer that passed"
        return replace(found, attempts=tuple(attempts.made), choice=why)

    def _engines(self, problem: Problem) -> tuple[Iterable[Engine], str]:
        """The engines to try; and for `auto`, the first choice with its reason."""
        if self._engine is not None:
            return [self._engine], ""
        name, reason = choice.first_choice(problem)
        return choice.candidates(problem, name, self._options), f"{name}, since {reason}"

    def _claim(self, engine: Engine, problem: Problem) -> Claim:
        if reason := shortage(engine.memory(problem), self._memory_limit):
            return Claim("unknown", detail=f"{NOT_STARTED}: {reason}")
        if self._session is None or self._session.engine != engine:
            self._session = Session(engine)
        return self._session(problem)


def solve(problem: Problem, engine: str | Engine = "auto", **options: Option) -> Solution:
    """Solve `problem` and check the answer on its own data. The options are those of `Solver`."""
    return Solver(problem, engine, **options).solve()
