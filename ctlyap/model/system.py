"""The exact state-space form that every model is brought to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ctlyap.model.matrices import Matrix


class Label(NamedTuple):
    """The name of a vector: a variable at a step offset or an order of derivative.

    With `function`, it names that function's gradient at the variable.
    """

    name: str
    offset: int
    function: str = ""

    def text(self, discrete: bool, later: int = 0) -> str:
        """The label in the equation language, `later` steps on."""
        offset = self.offset + later
        if discrete:
            point = f"{self.name}[k{offset:+}]" if offset else f"{self.name}[k]"
        else:
            point = self.name + "'" * offset
        if not self.function:
            return point
        return f"grad({point})" if self.function == "f" else f"grad({self.function}, {point})"


@dataclass(frozen=True, eq=False)
class System:
    """Linear dynamics closed through oracles, in coordinates where the minimiser is 0.

    With states z and oracle outputs g, each matrix acts on the column (z, g): `dynamics` gives
    z' or the next z, `points` gives where each oracle is called, and `measured` (one row) gives
    the variable that the rate is about.
    """

    discrete: bool
    dynamics: Matrix
    points: Matrix
    measured: Matrix
    states: tuple[Label, ...]
    outputs: tuple[Label, ...]
    """One label for each oracle: its function, and the name of its point."""
    measured_label: Label
    definitions: Mapping[str, str]
    """What the names that are not the user's own stand for."""
    transient: int = 0
    """The steps after which the states describe the method."""

    def point_of_measure(self) -> int | None:
        """The oracle that is called at the measured variable, if any."""
        row = self.measured[0].tolist()
        return next((i for i, point in enumerate(self.points.tolist()) if point == row), None)
