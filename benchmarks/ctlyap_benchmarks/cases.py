"""A problem to time, and one engine's checked answer to it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ctlyap
from ctlyap.engines.protocol import Option

type Subject = ctlyap.Problem | Mapping[str, Option]
"""A problem to solve, or the arguments of `best_rate`."""


class Level(NamedTuple):
    """What an answer must reach. Each adapter turns the accuracy into its engine's own settings."""

    errors: float
    """The largest DIMACS error of a solve. The engine is asked for a hundredth of it."""
    width: float
    """The bracket of a rate."""


LEVELS = {"low": Level(1e-3, 1e-4), "standard": Level(1e-6, 1e-7), "high": Level(1e-8, 1e-9)}


class Truth(NamedTuple):
    """A known status and value, either of which may be unknown."""

    status: str | None = None
    value: float | None = None
    precision: float = 0.0
    """How far off the value itself may be."""


@dataclass(frozen=True)
class Case:
    """An SDP from `make`, or else a `question` for `best_rate`."""

    name: str
    truth: Truth = field(default_factory=Truth)
    make: Callable[[], ctlyap.Problem] | None = None
    question: Mapping[str, Option] | None = None
    family: str = ""
    """Cases of one family differ in `size`, and make one scaling curve."""
    size: float | None = None
    digest: str = ""
    """It changes when the data does."""


def answer(subject: Subject, truth: Truth, engine: str, level: Level) -> dict[str, Any]:
    """Solve a problem or a question, and grade the result."""
    if isinstance(subject, ctlyap.Problem):
        return _solve(subject, truth, engine, level)
    result = ctlyap.best_rate(engine=engine, tol=level.width, **subject)
    found = {
        "status": result.status,
        "value": result.constant if result.kind == "horizon" else result.rate,
        "iterations": result.solves,
        "engine_seconds": result.engine_seconds,
    }
    error, wrong = None, result.status == "none" and truth.status == "proved"
    if result.rate is not None and truth.value is not None:
        gain = (result.rate - truth.value) * (-1 if result.kind == "geometric" else 1)
        error, wrong = abs(gain) / truth.value, gain > truth.precision + 1e-14 * truth.value
    solved = result.converged and not wrong
    return found | {"solved": solved, "error": error, "false_claim": wrong, "detail": result.reason}


def _solve(problem: ctlyap.Problem, truth: Truth, engine: str, level: Level) -> dict[str, Any]:
    solution = ctlyap.solve(problem, engine, tol=level.errors)
    decided, error = solution.status != "unknown", None
    wrong = decided and truth.status not in (None, solution.status)
    if solution.objective is not None and truth.value is not None:
        distance, unit = abs(solution.objective - truth.value), abs(truth.value) or 1.0
        error = distance / unit
        allowed = truth.precision + max(100 * level.errors * unit, solution.uncertainty or 0)
        wrong |= decided and distance > allowed
    # What `auto` says has passed the check, whereas an engine speaks for itself.
    first = solution.attempts[0] if solution.attempts and engine != "auto" else None
    refuted = False
    if first is not None:
        # A claimed optimum is about its own point, but a later ray bears out an earlier one.
        verdict = first.verdict if first.claimed == "optimal" else solution.status
        refuted = first.claimed not in ("unknown", verdict)
    return {
        "status": solution.status,
        "claimed": first.claimed if first else solution.status,
        "value": solution.objective,
        "iterations": sum(attempt.iterations for attempt in solution.attempts),
        "engine_seconds": solution.seconds,
        "dimacs": [e if math.isfinite(e) else None for e in solution.errors],
        "solved": decided and not wrong,
        "error": error,
        "false_claim": wrong or refuted,
        "detail": "it contradicts the reference" if wrong else solution.reason,
    }
