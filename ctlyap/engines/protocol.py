"""What an engine must provide."""

import importlib
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from importlib import metadata
from typing import Any, ClassVar, Literal

from ctlyap.sdp.problem import Claim, Problem

type State = Literal["usable", "missing", "unlicensed", "broken"]
type Option = Any
"""An option's value as the user gave it, which `Settings` or the engine has yet to check."""

START_UP = 60.0
"""Seconds that a new process may take to load an engine."""


class EngineError(ValueError):
    """An engine that cannot be used as asked: the message names the cause."""


@dataclass(frozen=True)
class Settings:
    """The options that every engine takes."""

    accuracy: float | None = None
    """The gap and residuals to aim for. By default, what the question needs."""
    max_iterations: int | None = None
    time_limit: float | None = None
    """Seconds for one problem. In a search, that is one probe."""
    threads: int | None = None
    options: Mapping[str, Option] = field(default_factory=dict)
    """The engine's own settings, under their own names."""

    def __post_init__(self) -> None:
        for name, kind, noun, most in (
            ("accuracy", int | float, "a number", 1),
            ("time_limit", int | float, "a number", math.inf),
            ("max_iterations", int, "an integer", 2**31),
            ("threads", int, "an integer", 2**12),
        ):
            value: Option = getattr(self, name)
            if value is None:
                continue
            if isinstance(value, bool) or not isinstance(value, kind):
                raise EngineError(f"{name} must be {noun}, but is {value!r}")
            if not 0 < value < most:
                raise EngineError(f"{name} must lie above 0 and below {most}, but is {value}")
        if not isinstance(self.options, Mapping):
            raise EngineError(f"options must be a dictionary, but is {self.options!r}")

    @classmethod
    def require_known(cls, options: Mapping[str, Option]) -> None:
        """Raise an EngineError for a keyword that is not one of the fields."""
        known = [each.name for each in fields(cls)]
        for name in options:
            if name not in known:
                raise EngineError(f"there is no option {name!r}: engines take {', '.join(known)}")


@dataclass(frozen=True)
class Engine(Settings, ABC):
    """An SDP solver, as an immutable value that holds its options.

    A subclass needs only `name` and `solve`. It is given finite, scaled data with at least one
    inequality or block, and with independent variables and equalities.
    """

    name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()
    """The distributions that do the work. The first one's version is the engine's."""
    modules: ClassVar[tuple[str, ...]] = ()
    """What `solve` imports, the solver's own module first. If one fails, the engine is broken."""
    finest: ClassVar[float] = 1e-8
    """The accuracy that the engine reaches on a small, well-scaled problem."""
    takes_factors: ClassVar[bool] = False
    """Whether `solve` also takes a `FactoredProblem`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.options:
            self.check_options()

    def check_options(self) -> None:
        """Raise an EngineError that names any of `options` that the engine would not obey.

        It is called when the engine is made, if there are options.
        """

    @property
    def tolerance(self) -> float:
        """The accuracy in force."""
        return self.finest if self.accuracy is None else self.accuracy

    @abstractmethod
    def solve(self, problem: Problem) -> Claim:
        """Solve `problem`, and return the last point even if it falls short."""

    def load(self) -> None:
        """Import what `solve` needs, so that a time limit does not count it."""
        for module in self.modules:
            importlib.import_module(module)

    def prepare(self, problem: Problem) -> Callable[[Problem], Claim]:
        """A solver for `problem` and for others that differ from it only in b and c."""
        return self.solve

    def in_process(self, problem: Problem) -> bool:
        """Whether this solve is sure to be silent, to stop when told, and not to crash.

        Any other runs in a process of its own.
        """
        return False

    def memory(self, problem: Problem) -> float:
        """Bytes that a solve needs. This default is for a method with a dense Schur complement."""
        return 32.0 * (len(problem.c) + problem.cone.zero) ** 2 + 600.0 * problem.cone.rows

    def loaded(self) -> bool:
        """Whether `load` has nothing left to do."""
        return all(module in sys.modules for module in self.modules)

    def expect_small_solves(self, count: int) -> None:
        """`auto` is about to pose so many small problems. A set-up that a loop repays goes here."""

    def without_waiting(self) -> Engine:
        """The engine as `auto` uses it: set so that one solve need not wait for a compiler."""
        return self

    def alternatives(self, problem: Problem) -> list[Engine]:
        """The same engine with other settings, worth a try when the check fails."""
        return []

    @classmethod
    def version(cls) -> str | None:
        """The version of what does the work."""
        return metadata.version(cls.packages[0]) if cls.packages else None

    @classmethod
    def availability(cls) -> tuple[State, str]:
        """Whether the engine can run here, and if not, what to do about it."""
        for package in cls.packages:
            try:
                metadata.distribution(package)
            except metadata.PackageNotFoundError:
                return "missing", f"pip install {package}"
        return "usable", ""
