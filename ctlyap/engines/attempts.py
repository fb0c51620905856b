"""Which attempt to make next on a problem, and when more cannot help."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctlyap.engines.evidence import NEAR, Evidence, infeasible
from ctlyap.engines.protocol import Engine
from ctlyap.engines.solution import Attempt, Solution
from ctlyap.sdp.problem import Claim, Problem
from ctlyap.sdp.scaling import Scaled, around, as_given
from ctlyap.sdp.simplify import Simplified, simplify

if TYPE_CHECKING:
    from ctlyap.lmi.interior import Decision, Interior

type Run = Callable[[Engine, Problem], Claim]

NOT_STARTED = "not started"
# After a first attempt, no other may take longer than this many times that one, or these seconds.
_PATIENCE, _LEAST_PATIENCE = 10.0, 3.0
_RESCALINGS = 3
_PROGRESS = 3.0
"""An attempt has helped if it divides the least error by this."""
_WITHOUT_ROOM = 1e-10
_MOST_FOR_MARGIN = 4e6
"""The margin problem is dense, so it is for an A with at most this many places."""


class _Step(NamedTuple):
    """An attempt to be made. Without `units`, it asks only whether the problem is feasible."""

    engine: Engine
    settings: str
    units: Scaled | None


class Attempts:
    """The attempts on one problem. `simplified` is the problem in the units of `evidence`."""

    def __init__(self, evidence: Evidence, simplified: Simplified, run: Run) -> None:
        self._evidence, self._simplified, self._run = evidence, simplified, run
        self.made: list[Attempt] = []
        self._least_error = math.inf
        self._without_progress = 0
        """Attempts in a row that returned something, and did not help."""
        self._answering: set[str] = set()
        self._was_finest = self._can_try_margin = False
        self._tried_margin: set[str] = set()

    def by_presolve(self, claim: Claim, name: str) -> Solution:
        """The answer to a problem of which presolve has left only this claim."""
        self._was_finest = True
        claim = _unscaled(self._simplified.restore(claim), self._evidence.scaled)
        return self._record(name, " (presolve)", claim) or self._evidence.unknown()

    def by_engines(
        self, engines: Iterable[Engine], rest: Problem, deadline: float, retry: bool
    ) -> Solution:
        """Make attempts until one settles the problem, or more cannot help."""
        evidence = self._evidence
        self._can_try_margin = retry and math.prod(evidence.problem.A.shape) <= _MOST_FOR_MARGIN
        for engine, settings, units in self._plan(engines, rest):
            spent = next((attempt.seconds for attempt in self.made if attempt.seconds), None)
            if spent is not None:
                left = deadline - time.perf_counter()
                if left <= 0 or not retry:
                    break
                limit = min(left, max(_PATIENCE * spent, _LEAST_PATIENCE))
                engine = replace(engine, time_limit=limit)
            claim = self._margin(engine) if units is None else self._solved(engine, units)
            if found := self._record(engine.name, settings, claim):
                return found
        return evidence.optimum() or evidence.unknown()

    def _plan(self, engines: Iterable[Engine], rest: Problem) -> Iterator[_Step]:
        """The attempts, each chosen in the light of those before."""
        for engine in engines:
            if len(self._answering) < 2 and self._least_error > NEAR:
                yield from self._all_settings(engine, rest)
            else:
                is_second = len(self._answering) < 2
                yield _Step(engine, "", self._evidence.scaled)
                if is_second or not self._without_progress:
                    yield from self._rescalings(engine)
            if len(self._answering) > 1 and self._without_progress >= 3:
                return

    def _all_settings(self, engine: Engine, rest: Problem) -> Iterator[_Step]:
        """All that is worth trying with an engine, while nothing is near a solution."""
        evidence = self._evidence
        first = engine
        if engine.accuracy is None:
            first = replace(engine, accuracy=max(engine.finest, evidence.tol / 100))
        yield _Step(first, "", evidence.scaled)
        outcome = self.made[-1]
        if outcome.detail.startswith(NOT_STARTED):
            return
        if not evidence.problem.c.any() or self._least_error > 1:
            yield from self._if_feasibility_is_open(engine)
        yield from self._rescalings(engine)
        if engine.tolerance < first.tolerance and outcome.claimed != "unknown":
            yield _Step(engine, f" (accuracy {engine.tolerance:g})", evidence.scaled)
        yield from self._if_feasibility_is_open(engine)
        yield _Step(engine, " (unscaled)", as_given(evidence.problem))
        for other in engine.alternatives(rest):
            settings = ", ".join(f"{name}={value}" for name, value in other.options.items())
            yield _Step(other, f" ({settings})", evidence.scaled)

    def _if_feasibility_is_open(self, engine: Engine) -> Iterator[_Step]:
        is_new = self._can_try_margin and engine.name not in self._tried_margin
        if is_new and not self._evidence.has_a_point_inside():
            yield _Step(engine, " (margin)", None)

    def _rescalings(self, engine: Engine) -> Iterator[_Step]:
        """Solves at the finest accuracy in the units of the best point, while they help."""
        evidence = self._evidence
        for _ in range(_RESCALINGS):
            if (point := evidence.best()) is None:
                return
            units = around(evidence.scaled, point.x, point.z)
            self._was_finest = True
            yield _Step(engine, " (rescaled)", units)
            if self._without_progress:
                break
        point = evidence.best()
        if point and (point.errors[3] > evidence.tol or point.ignores_a_constant):
            yield _Step(engine, " (rescaled, tightened)", _tightened(units, engine))

    def _solved(self, engine: Engine, units: Scaled) -> Claim:
        known = units is self._evidence.scaled
        rest, restore = self._simplified if known else simplify(units.problem)
        claim = rest if isinstance(rest, Claim) else self._run(engine, rest)
        return _unscaled(restore(claim), units)

    def _margin(self, engine: Engine) -> Claim:
        """The point of the largest margin. A ray goes straight to the evidence."""
        from ctlyap.lmi.interior import Inequalities, Interior

        self._tried_margin.add(engine.name)
        problem = self._evidence.problem
        decision, claim = by_margin(Interior(Inequalities.of(problem)), engine, self._run)
        if decision.ray is not None:
            self._evidence.ray = infeasible(problem, decision.ray, decision.is_regular, engine.name)
        if decision.verdict == "unknown" and not problem.c.any():
            # With no room inside, only a far smaller violation tells feasible from nearly so.
            self._evidence.tol = min(self._evidence.tol, _WITHOUT_ROOM)
        return claim if decision.x is None else replace(claim, z=np.zeros(len(problem.b)))

    def _record(self, name: str, settings: str, claim: Claim) -> Solution | None:
        """Add an attempt, and return the answer if the problem is now settled."""
        evidence = self._evidence
        evidence.add(name, claim)
        found = self._answer()
        verdict = found.status if found else "unknown"
        self.made.append(Attempt.of(claim, name, settings, verdict))
        if found is None and not (claim.x is None and claim.z is None):
            point = evidence.best()
            error = math.inf if point is None else evidence.distance(point)
            self._answering.add(name)
            self._without_progress = (
                0 if error * _PROGRESS < self._least_error else self._without_progress + 1
            )
            self._least_error = min(self._least_error, error)
        return found

    def _answer(self) -> Solution | None:
        evidence = self._evidence
        if evidence.ray:
            return evidence.ray
        # Where feasibility is the whole question, a point that only comes close may yet be refuted.
        can_refute = self._can_try_margin and not self._tried_margin
        if can_refute and not (evidence.problem.c.any() or evidence.has_a_point_inside()):
            return None
        return evidence.optimum() or (evidence.zero_optimum() if self._was_finest else None)


def by_margin(interior: Interior, engine: Engine, run: Run) -> tuple[Decision, Claim]:
    """The margin's decision, and its solves as one claim."""
    claims: list[Claim] = []

    def solve(problem: Problem) -> Claim:
        timed = engine
        if engine.time_limit is not None:
            left = engine.time_limit - sum(claim.seconds for claim in claims)
            if left <= 0:
                return Claim("unknown")
            timed = replace(engine, time_limit=left)
        claims.append(run(timed, problem))
        return claims[-1]

    decision = interior.decide(solve)
    iterations = sum(claim.iterations for claim in claims)
    seconds = sum(claim.seconds for claim in claims)
    detail = f"the margin says {decision.verdict}"
    if decision.verdict == "unknown" and claims:
        detail += f": {claims[-1].detail}"
    return decision, Claim(
        "unknown", x=decision.x, iterations=iterations, detail=detail, seconds=seconds
    )


def _unscaled(claim: Claim, units: Scaled) -> Claim:
    x = None if claim.x is None else claim.x * units.x_unit
    return replace(claim, x=x, z=None if claim.z is None else claim.z * units.z_unit)


def _tightened(units: Scaled, engine: Engine) -> Scaled:
    """The cone shrunk by more than the engine's error, so that its point is inside the true one."""
    problem = units.problem
    b = problem.b - 100 * engine.tolerance * problem.cone.identity
    return replace(units, problem=replace(problem, b=b))
