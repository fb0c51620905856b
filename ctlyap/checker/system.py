"""The model as matrices, and its run over a few steps.

With states z and oracle outputs g, each matrix acts on (z, g). `dynamics` gives z' or the next z,
`points` gives where each oracle is called, and `measured` the variable that the bound is about. An
output without a component is the free step of a search.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple

from .algebra import Domain, Row, Sum, combine, constants_of, dot, matrix, require, whole
from .notation import Label, value_name, vector_name

_MOST_VECTORS = 300


class Phase(NamedTuple):
    """A flow, or one step of a method's cycle."""

    dynamics: list[Row]
    points: list[Row]
    measured: Row
    directions: list[Row]
    """After a search, the gradient is orthogonal to each of these."""


class Site(NamedTuple):
    """One call of a component: its point x, its output g and its value f."""

    component: str
    x: Sum
    g: Sum
    f: Sum
    implicit: bool = True
    """Whether the point depends on its own output, so that it lies in the component's domain."""


class System:
    """The matrices of a certificate."""

    def __init__(self, data: Any, domain: Domain) -> None:
        own = data["system"]
        self._phases, self._domain = own["phases"], domain
        require(type(own["discrete"]) is bool, "the system is neither a method nor a flow")
        self.discrete: bool = own["discrete"]
        self.size = len(own["states"])
        self.components: list[str] = [component for _, _, component in own["outputs"]]
        self.width = self.size + len(self.components)
        self.searches = [whole(j, len(self.components) - 1) for j in own["searches"]]
        """For each direction, the free step whose search it belongs to."""
        self.phases = [self._phase(phase, domain) for phase in own["phases"]]
        require(self.discrete or (len(self.phases) == 1 and not self.searches), "a flow has steps")
        if self.components:
            self._check_rest(own["rest"])
        _check_starts(own)

    def phase(self, step: int, history: int) -> Phase:
        """That step of a run which begins with a cycle, `history` steps before k."""
        number, domain = step % len(self.phases), self._domain.later(step - history)
        is_read = domain is self._domain
        return self.phases[number] if is_read else self._phase(self._phases[number], domain)

    def _phase(self, data: Any, domain: Domain) -> Phase:
        dynamics, points, directions = (
            matrix(data[key], self.width, domain.read)
            for key in ("dynamics", "points", "directions")
        )
        heights = (self.size, len(self.components), len(self.searches))
        require(heights == (len(dynamics), len(points), len(directions)), "a matrix lacks a row")
        (measured,) = matrix([data["measured"]], self.width, domain.read)
        return Phase(dynamics, points, measured, directions)

    def _check_rest(self, rest: list[list[str]]) -> None:
        """Moving the solution to 0 is right only if the system can rest at any solution.

        Column 0 of `rest` is the state for x* = 1. Column c is the state for x* = 0, when
        component c has the output 1 there and component 0 has −1.
        """
        names = list(dict.fromkeys(filter(None, self.components)))
        require(len(rest) == self.size > 0, "the rest point lacks a state")
        failure, read = "the system does not rest at the solution", constants_of(self._domain)
        for column, state in enumerate(zip(*matrix(rest, len(names), read), strict=True)):
            outputs = [(name == names[column]) - (name == names[0]) for name in self.components]
            both = [*state, *outputs]
            solution = 1 if column == 0 else 0
            for phase in self.phases:
                for row, entry in zip(phase.dynamics, state, strict=True):
                    require(dot(row, both) == (entry if self.discrete else 0), failure)
                for row in (*phase.points, phase.measured):
                    require(dot(row, both) == solution, failure)
                for row in phase.directions:
                    require(dot(row, both) == 0, failure)


def _check_starts(system: Any) -> None:
    """A state such as x[0] is measured from the same solution as its variable."""
    rows = zip(system["states"], system["rest"], strict=False)
    rest = {name: row for (name, _, component), row in rows if not component}
    for name, row in rest.items():
        require(rest.get(name.removesuffix("[0]"), row) == row, f"{name} rests elsewhere")


class Run:
    """Consecutive steps, in the basis of the first state and all the outputs after it.

    Step `history` is the one that the names call k. A flow has the one step 0.
    """

    def __init__(self, data: Any, system: System, history: int, steps: int) -> None:
        self._data, self._history = data, history
        oracles = len(system.components)
        self.width = whole(system.size + steps * oracles, _MOST_VECTORS)
        self.vectors: list[Row] = []
        """A `Sum` knows a vector by its number in here."""
        self.named: dict[str, Sum] = {}
        self.states: list[list[Sum]] = []
        self.sites: list[list[Site]] = []
        self.measured: list[Sum] = []
        self.directions: list[list[Sum]] = []
        places = range(self.width)
        basis: list[Row] = [[Fraction(i == j) for j in places] for i in places]
        state = basis[: system.size]
        for step in range(steps):
            phase = system.phase(step, history)
            both = state + basis[system.size + step * oracles :][:oracles]
            self._record(system, phase, step, both)
            state = [combine(row, both, self.width) for row in phase.dynamics]

    def _record(self, system: System, phase: Phase, step: int, both: list[Row]) -> None:
        labels = self._data["system"]

        def named(row: Row, label: Label) -> Sum:
            name = vector_name(self._data, label, step - self._history)
            vector = self.named.setdefault(name, self.vector(row))
            require(self.row(vector) == row, f"{name} names two different vectors")
            return vector

        pairs = zip(both[: system.size], labels["states"], strict=True)
        self.states.append([named(row, label) for row, label in pairs])
        self.sites.append([])
        for j, label in enumerate(labels["outputs"]):
            name, offset, component = label
            x = combine(phase.points[j], both, self.width)
            value = Sum({value_name(self._data, label, step - self._history): Fraction(1)})
            # The label of a free step names the step itself, and not the point after it.
            point = named(x, (name, offset, "")) if component else self.vector(x)
            implicit = bool(phase.points[j][system.size + j])
            output = named(both[system.size + j], label)
            self.sites[-1].append(Site(component, point, output, value, implicit))
        name, offset, _ = labels["measured"]  # The sentence names this variable, never an output.
        self.measured.append(named(combine(phase.measured, both, self.width), (name, offset, "")))
        if not system.discrete:  # A name with a prime must be the derivative that it says.
            for row, (name, order, component) in zip(phase.dynamics, labels["states"], strict=True):
                named(row, (name, order + 1, component))
        self.directions.append(
            [self.vector(combine(d, both, self.width)) for d in phase.directions]
        )

    def vector(self, row: Row) -> Sum:
        """The vector with these coordinates."""
        self.vectors.append(row)
        return Sum({len(self.vectors) - 1: Fraction(1)})

    def row(self, vector: Sum) -> Row:
        """The coordinates of a vector."""
        return combine(list(vector.values()), [self.vectors[i] for i in vector], self.width)
