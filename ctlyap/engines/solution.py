"""What is known about a problem after the check."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_UP, Context, Decimal
from typing import Any, NamedTuple

from ctlyap.sdp.check import NO_ERRORS, Errors
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Claim, Status


def known_digits(value: float, uncertainty: float) -> str:
    """`value ± uncertainty`, with no digit of the value in a place below the uncertainty.

    The uncertainty that is printed also covers this rounding.
    """
    if not uncertainty:
        return f"{value:.10g}"
    place = math.ceil(math.log10(uncertainty))
    if value:
        place = max(place, math.floor(math.log10(abs(value))) - 9)
    shown = round(Decimal(value), -place)
    spread = Decimal(uncertainty) + abs(shown - Decimal(value))
    spread = Context(prec=1, rounding=ROUND_UP).plus(spread)
    return f"{shown:g} ± {spread:.0e}" if shown else f"0 ± {spread:.0e}"


class Attempt(NamedTuple):
    """One run of one engine: what it claimed, and what the check made of that."""

    engine: str
    settings: str
    claimed: Status
    verdict: Status
    detail: str
    iterations: int = 0
    seconds: float = 0.0

    @classmethod
    def of(cls, claim: Claim, engine: str, settings: str, verdict: Status) -> Attempt:
        """The record of a claim."""
        return cls(
            engine=engine,
            settings=settings,
            claimed=claim.status,
            verdict=verdict,
            detail=claim.detail,
            iterations=claim.iterations,
            seconds=claim.seconds,
        )


@dataclass(frozen=True, eq=False)
class Solution:
    """A checked answer.

    With `optimal`, x and z are the points. With `infeasible`, z is a ray with b·z = −1; with
    `unbounded`, x is a ray with c·x = −1. With `unknown`, they are the best point found, if one
    was nearly feasible; it has an objective if it was also nearly optimal.
    """

    status: Status
    objective: float | None = None
    x: Floats | None = field(default=None, repr=False)
    z: Floats | None = field(default=None, repr=False)
    errors: Errors = NO_ERRORS
    """The six DIMACS errors on the original data; for a ray, those of the homogeneous problem."""
    engine: str = ""
    reason: str = ""
    """Why the status is `unknown`; or what an optimum near 0, or a singular ray, leaves open."""
    choice: str = ""
    """What `auto` picked, and why."""
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    uncertainty: float | None = None
    """A cautious estimate of the objective's absolute error."""

    @property
    def seconds(self) -> float:
        """The time spent inside engines."""
        return sum(attempt.seconds for attempt in self.attempts)

    def __str__(self) -> str:
        """The report that `ctlyap solve` prints."""
        headline: str = self.status
        if self.objective is not None and self.uncertainty is not None:
            name = "best objective" if self.status == "unknown" else "objective"
            headline += f": {name} {known_digits(self.objective, self.uncertainty)}"
        known = not math.isnan(self.errors[0])
        lines = [("reason", self.reason), ("engine", self.engine), ("auto", self.choice)]
        lines.append(("errors", " ".join(f"{error:.1e}" for error in self.errors if known)))
        lines += [
            ("tried", f"{a.engine}{a.settings}: {a.detail}; {a.verdict}, {a.seconds:.3f} s")
            for a in self.attempts
        ]
        return "\n".join([headline, *(f"  {name:8}{text}" for name, text in lines if text)])

    def to_json(self) -> dict[str, Any]:
        """The answer as plain data."""
        names = ("status", "objective", "uncertainty", "engine", "reason", "choice", "seconds")
        return {name: getattr(self, name) for name in names} | {
            "errors": [error if math.isfinite(error) else None for error in self.errors],
            "attempts": [attempt._asdict() for attempt in self.attempts],
            "x": None if self.x is None else self.x.tolist(),
        }
