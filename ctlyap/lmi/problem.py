"""What an engine is given, and what it says in return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ctlyap.lmi.cone import Cone, Floats

Status: TypeAlias = Literal["optimal", "infeasible", "unbounded", "unknown"]


class LmiError(ValueError):
    """Bad input: the message names the cause."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise c·x subject to b + Ax in `cone`.

    The dual maximises −b·z subject to Aᵀz = c, with z in the cone but free in its zero rows.
    """

    c: Floats
    A: Floats
    b: Floats
    cone: Cone


@dataclass(frozen=True, eq=False)
class Claim:
    """An engine's word, which nothing believes before it is checked."""

    status: Status
    x: Floats | None = None
    z: Floats | None = None
    iterations: int = 0
    detail: str = ""
    """Why the engine stopped, in its own terms."""
