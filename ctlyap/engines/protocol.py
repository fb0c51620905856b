"""What an engine must provide."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ctlyap.lmi.problem import Claim, Problem


class EngineError(ValueError):
    """An engine that cannot be used as asked: the message names the cause."""


@dataclass(frozen=True)
class Engine(ABC):
    """An SDP solver, as an immutable value that holds its options."""

    accuracy: float | None = None
    """The gap and residuals to aim for. By default, `finest`."""
    max_iterations: int | None = None

    name: ClassVar[str]
    package: ClassVar[str]
    """The distribution that does the work, whose version is the engine's."""
    finest: ClassVar[float]
    """The accuracy that the engine reaches on a small, well-scaled problem."""

    @property
    def tolerance(self) -> float:
        """The accuracy in force."""
        return self.finest if self.accuracy is None else self.accuracy

    @abstractmethod
    def solve(self, problem: Problem) -> Claim:
        """Solve `problem`, and return the last point even if it falls short."""

    def attempt(self, problem: Problem) -> Claim:
        """`solve`, with any failure turned into a claim of nothing."""
        try:
            return self.solve(problem)
        except (KeyboardInterrupt, EngineError):
            raise
        except BaseException as error:  # A Rust panic is no Exception.
            return Claim("unknown", detail=f"{type(error).__name__}: {error}")
