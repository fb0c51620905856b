"""Solves any problem: scale, simplify, run an engine, check, and try again if the check fails."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctlyap.engines import choice
from ctlyap.engines.memory import shortage
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.engines.solution import Attempt, Solution
from ctlyap.lmi import check
from ctlyap.lmi.problem import Claim, LmiError, Problem, usable
from ctlyap.lmi.scaling import Scaled, equilibrate
from ctlyap.lmi.simplify import Simplified, simplify

# After a first attempt, no other may take longer than this many times that one, or these seconds.
_PATIENCE, _LEAST_PATIENCE = 10.0, 3.0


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
        **options: Any,
    ) -> None:
        if not (isinstance(tol, int | float) and 0 < tol < 1):
            raise LmiError(f"tol must lie between 0 and 1, but is {tol}")
        self.problem = problem.validated()
        self._tol, self._memory_limit, self._retry, self._options = (
            tol,
            memory_limit,
            retry,
            options,
        )
        self._engine = choice.named_engine(engine, options)
        self._time_limit = self._engine.time_limit if self._engine else options.get("time_limit")
        self._equilibrated = equilibrate(self.problem.A, self.problem.cone)
        self._already_simple = False
        self._session: Session | None = None

    def solve(self, b: ArrayLike | None = None, c: ArrayLike | None = None) -> Solution:
        """Solve the problem, with another b or c if given."""
        problem = self.problem
        if b is not None or c is not None:
            data: Any = {"b": problem.b if b is None else b, "c": problem.c if c is None else c}
            problem = replace(replace(problem, **data).validated(), A=problem.A)
        deadline = time.perf_counter() + (self._time_limit or math.inf)
        with np.errstate(all="ignore"):
            return self._solve(problem, deadline)

    def _solve(self, problem: Problem, deadline: float) -> Solution:
        scaled = self._equilibrated.scaled(problem)
        simplified = simplify(scaled.problem, self._already_simple)
        self._already_simple = simplified.rest is scaled.problem
        first, rest = ("", ""), simplified.rest
        if self._engine is None and isinstance(rest, Problem):
            first = choice.first_choice(rest)
        engines = [self._engine] if self._engine else choice.candidates(first[0], self._options)
        attempts: list[Attempt] = []
        claims = self._claims(engines, problem, scaled, simplified, attempts, deadline)
        best, least = Solution("unknown", reason="no engine is usable"), math.nan
        for name, settings, claim in claims:
            found, error = self._judge(problem, scaled, claim, deadline)
            facts = (claim.detail, claim.iterations, claim.seconds)
            attempts.append(Attempt(name, settings, claim.status, found.status, *facts))
            if not error >= least:
                best, least = replace(found, engine=name), error
            if found.status != "unknown":
                break
        why = "{}, since {}".format(*first) if first[0] else ""
        if why and attempts[-1].engine != first[0]:
            why += "; then others, since it gave no answer that passed"
        return replace(best, attempts=tuple(attempts), choice=why)

    def _claims(
        self,
        engines: Iterable[Engine],
        problem: Problem,
        scaled: Scaled,
        simplified: Simplified,
        attempts: list[Attempt],
        deadline: float,
    ) -> Iterator[tuple[str, str, Claim]]:
        """Each attempt's engine, settings and claim, the claim in the original units."""

        def unscaled(claim: Claim) -> Claim:
            x = None if claim.x is None else claim.x * scaled.x_unit
            return replace(claim, x=x, z=None if claim.z is None else claim.z * scaled.z_unit)

        if isinstance(simplified.rest, Claim):
            name = self._engine.name if self._engine else "presolve"
            yield name, " (presolve)", unscaled(simplified.restore(simplified.rest))
            return
        for engine, settings, as_given in self._plan(engines, simplified.rest):
            rest, restore = simplify(problem) if as_given else simplified
            spent = next((attempt.seconds for attempt in attempts if attempt.seconds), None)
            if spent is not None:
                left = deadline - time.perf_counter()
                if left <= 0 or not self._retry:
                    return
                limit = min(left, max(_PATIENCE * spent, _LEAST_PATIENCE))
                engine = replace(engine, time_limit=limit)
            claim = restore(rest if isinstance(rest, Claim) else self._run(engine, rest))
            yield engine.name, settings, claim if as_given else unscaled(claim)

    def _plan(
        self, engines: Iterable[Engine], problem: Problem
    ) -> Iterator[tuple[Engine, str, bool]]:
        """The engines and settings to try, and whether to leave the data unscaled."""
        for engine in engines:
            first = engine
            if engine.accuracy is None:
                first = replace(engine, accuracy=max(engine.finest, self._tol / 100))
            yield first, "", False
            if shortage(engine.memory(problem), self._memory_limit):
                continue
            if engine.tolerance < first.tolerance:
                yield engine, f" (accuracy {engine.tolerance:g})", False
            yield engine, " (unscaled)", True
            for other in engine.alternatives(problem):
                yield other, f" ({', '.join(f'{k}={v}' for k, v in other.options.items())})", False

    def _run(self, engine: Engine, problem: Problem) -> Claim:
        if reason := shortage(engine.memory(problem), self._memory_limit):
            return Claim("unknown", detail=f"not started: {reason}")
        if self._session is None or self._session.engine != engine:
            self._session = Session(engine)
        return self._session(problem)

    def _judge(
        self, problem: Problem, scaled: Scaled, claim: Claim, deadline: float
    ) -> tuple[Solution, float]:
        """What the claim's vectors show, whatever its status says; and how far they fall short."""
        x, z = usable(claim.x, len(problem.c)), usable(claim.z, len(problem.b))
        found, error = Solution("unknown", reason=claim.detail or "no point was returned"), math.inf
        if x is not None and z is not None:
            z = z if problem.c.any() or claim.status == "infeasible" else z * 0
            errors, error, fault = check.grade(problem, scaled, x, z)
            if error <= self._tol:
                return Solution("optimal", problem.objective(x), x, z, errors), 0.0
            reason = f"{fault} is {error:.1e}, above {self._tol:g} ({claim.detail})"
            found = Solution("unknown", problem.objective(x), x, z, errors, reason=reason)
        if claim.status in ("infeasible", "unbounded"):
            reason = f"the engine's ray for {claim.status} fails the check ({claim.detail})"
            found, error = Solution("unknown", reason=reason), math.inf
        if error < 1e-3:
            return found, error
        no_b, no_c = np.zeros_like(problem.b), np.zeros_like(problem.c)
        homogeneous = replace(problem, b=no_b, c=no_c)
        if (
            z is not None
            and (ray := check.infeasibility_ray(scaled.problem, z / scaled.z_unit)) is not None
        ):
            ray = ray * scaled.z_unit / scaled.objective_unit
            return Solution("infeasible", z=ray, errors=check.dimacs(homogeneous, no_c, ray)), 0.0
        if (
            x is not None
            and (ray := check.unbounded_ray(scaled.problem, x / scaled.x_unit)) is not None
        ):
            # A ray shows unboundedness only if there is a feasible point to start from.
            start = self._solve(replace(problem, c=no_c), deadline)
            if start.status == "optimal":
                ray = ray * scaled.x_unit / scaled.objective_unit
                return Solution(
                    "unbounded", x=ray, errors=check.dimacs(homogeneous, ray, no_b)
                ), 0.0
            if start.status == "infeasible":
                return start, 0.0
            found = Solution(
                "unknown", reason="a ray lowers the objective, but no feasible point was found"
            )
        return found, error


def solve(problem: Problem, engine: str | Engine = "auto", **options: Any) -> Solution:
    """Solve `problem` and check the answer on its own data. The options are those of `Solver`."""
    return Solver(problem, engine, **options).solve()
