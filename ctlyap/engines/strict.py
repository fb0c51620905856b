"""Solves a problem with strict inequalities, which the margin decides.

If they can hold, the least objective is that of the closure, where they are not strict. It is
seldom attained, so the answer is a point strictly inside whose objective is within the tolerance.
"""

import math
import time
from dataclasses import replace
from itertools import islice

import numpy as np

from ctlyap.engines.attempts import by_margin
from ctlyap.engines.evidence import Evidence, infeasible
from ctlyap.engines.protocol import Engine, Option
from ctlyap.engines.solution import Attempt, Solution
from ctlyap.engines.solver import Solver
from ctlyap.lmi.interior import UNDECIDED, Decision, Inequalities, Interior
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Claim, Problem


class StrictSolver(Solver):
    """`problem` is the closure of `inequalities`, with the objective."""

    def __init__(
        self, problem: Problem, inequalities: Inequalities, engine: str | Engine, **options: Option
    ) -> None:
        super().__init__(problem, engine, **options)
        self._inequalities = inequalities

    def _solve(self, problem: Problem, deadline: float) -> Solution:
        closure = super()._solve(problem, deadline) if problem.c.any() else Solution("unknown")
        self._made = list(closure.attempts)
        found = self._strictly(problem, closure, deadline)
        if self._made:
            self._made[-1] = self._made[-1]._replace(verdict=found.status)
        engine = self._made[-1].engine if self._made else ""
        return replace(found, engine=engine, attempts=tuple(self._made), choice=closure.choice)

    def _strictly(self, problem: Problem, closure: Solution, deadline: float) -> Solution:
        if closure.status == "infeasible":
            return closure
        interior = Interior(self._inequalities)
        if closure.status == "optimal" and closure.x is not None and closure.z is not None:
            if interior.holds_at(closure.x):
                return closure
            nearby = self._decide(self._below(self._ceiling(closure, closure.x)), deadline)
            if nearby.x is not None:
                return self._judged(nearby.x, closure.z)
        decision = self._decide(interior, deadline)
        if decision.verdict == "infeasible":
            return infeasible(problem, decision.ray, decision.is_regular, "")
        if decision.x is None:
            return Solution("unknown", reason=UNDECIDED)
        if not problem.c.any():
            return self._judged(decision.x, np.zeros(len(problem.b)))
        if closure.status == "unbounded":
            return closure
        reason = f"near the optimum, {UNDECIDED}"
        if closure.status == "unknown":
            reason = closure.reason
        return Solution("unknown", x=decision.x, reason=reason)

    def _ceiling(self, closure: Solution, x: Floats) -> float:
        """A cost c·x so little above the closure's that a point below it is still optimal."""
        room = self._tol * abs(closure.objective or 0) / 2
        if closure.reason or not room:  # The objective may be 0.
            room = self._tol * self._evidence().unit_of_zero() / 100
        return float(self.problem.c @ x) + max(room, closure.uncertainty or 0)

    def _below(self, ceiling: float) -> Interior:
        """The inequalities, with c·x ≤ ceiling."""
        M, sizes, cone, strict = self._inequalities
        row = np.r_[ceiling, -self.problem.c]
        M = np.insert(M, cone.zero, row, axis=0)
        sizes = np.insert(sizes, cone.zero, np.abs(row), axis=0)
        wider = replace(cone, nonnegative=cone.nonnegative + 1)
        return Interior(Inequalities(M, sizes, wider, np.insert(strict, cone.zero, False)))

    def _decide(self, interior: Interior, deadline: float) -> Decision:
        """The margin's verdict. `auto` gets a second opinion where the first is `unknown`."""
        decision = Decision("unknown")
        for engine in islice(self._engines(self.problem)[0], 2 if self._retry else 1):
            if (left := deadline - time.perf_counter()) <= 0:
                break
            timed = replace(engine, time_limit=left) if math.isfinite(left) else engine
            decision, claim = by_margin(interior, timed, self._claim)
            self._made.append(Attempt.of(claim, engine.name, " (margin)", verdict="unknown"))
            if decision.verdict != "unknown":
                break
        return decision

    def _evidence(self) -> Evidence:
        return Evidence(self.problem, self._equilibrated.scaled(self.problem), self._tol)

    def _judged(self, x: Floats, z: Floats) -> Solution:
        """What the usual check makes of a point that is strictly inside."""
        evidence = self._evidence()
        evidence.add("", Claim("unknown", x, z, detail="strictly inside"))
        return evidence.optimum() or evidence.zero_optimum() or evidence.unknown()
