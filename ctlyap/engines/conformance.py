"""The contract of an engine, as problems whose answers are known by construction."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import Solver
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.planted import Planted, infeasible, optimal, unbounded


class Failure(NamedTuple):
    """A case that an engine failed, and how."""

    case: str
    reason: str


def cases() -> Iterator[tuple[str, Planted]]:
    """Each case's name and problem. Blocks of 3 and more tell the two triangle orders apart."""
    mixed = Cone(0, 2, (1, 3, 4))
    base = optimal(mixed, 7, seed=1)
    problem = base.problem
    yield "linear", optimal(Cone(0, 6), 3, seed=2)
    yield "mixed blocks", base
    yield "equalities", (tied := optimal(Cone(2, 2, (3, 4)), 8, seed=3))
    yield "infeasible", infeasible(mixed, 5, seed=4)
    yield "infeasible with equalities", infeasible(Cone(1, 2, (3,)), 3, seed=5)
    yield "unbounded", unbounded(mixed, 5, seed=6)
    A, b = tied.problem.A, tied.problem.b
    repeated = replace(
        tied.problem,
        A=np.r_[[A[0] - 2 * A[1]], A],
        b=np.r_[b[0] - 2 * b[1], b],
        cone=Cone(3, 2, (3, 4)),
    )
    yield "dependent equalities", tied._replace(problem=repeated, z=None)
    wider = replace(problem, A=np.c_[problem.A, np.zeros(mixed.rows)], c=np.r_[problem.c, 0])
    yield "unused variable", base._replace(problem=wider)
    for factor in (1e8, 1e-8):
        scaled = Planted(problem, "optimal", (base.objective or 0) * factor, None)
        yield f"b times {factor:g}", scaled._replace(problem=replace(problem, b=problem.b * factor))
        yield f"c times {factor:g}", scaled._replace(problem=replace(problem, c=problem.c * factor))
        both = replace(problem, A=problem.A * factor, b=problem.b * factor)
        yield f"A and b times {factor:g}", base._replace(problem=both, z=None)


def failures(engine: str | Engine, skip: Collection[str] = ()) -> list[Failure]:
    """The cases that the engine fails at its first attempt."""
    found = []
    for name, case in cases():
        if name not in skip and (reason := _fault(engine, case)):
            found.append(Failure(name, reason))
    return found


def _fault(engine: str | Engine, case: Planted) -> str:
    solver = Solver(case.problem, engine, retry=False)
    solution = solver.solve()
    claimed = solution.attempts[0].claimed
    if claimed not in (case.status, "unknown"):
        return f"it claims {claimed}, but the problem is {case.status}"
    if solution.status != case.status:
        return f"it claims {claimed}, but the check says {solution.status}: {solution.reason}"
    if case.objective is None or solution.objective is None:
        return ""
    if abs(solution.objective / case.objective - 1) > 1e-5:
        return f"the objective is {solution.objective}, not {case.objective}"
    if case.z is not None and not np.allclose(np.asarray(solution.z), case.z, atol=1e-2):
        return "the dual is not the problem's only one"
    again = solver.solve(b=case.problem.b * 1.25, c=case.problem.c * 0.75).objective
    if again is None or abs(again / case.objective - 1.25 * 0.75) > 1e-5:
        return "a repeated solve with other b and c is wrong"
    return ""


def check_engine(engine: str | Engine, skip: Collection[str] = ()) -> None:
    """Run the conformance suite, less the cases in `skip`. An AssertionError lists the failures."""
    if found := failures(engine, skip):
        raise AssertionError("\n".join(f"{case}: {reason}" for case, reason in found))
