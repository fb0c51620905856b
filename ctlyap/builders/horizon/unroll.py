"""From the matrices of each step to a `Run`. Only the rows that are needed are evaluated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from flint import fmpq

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import squares
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Call, Run
from ctlyap.builders.horizon.signals import Signals
from ctlyap.model.classes import Component
from ctlyap.model.signals import Form, Point, Vector, signal

type Part = Literal["dynamics", "points", "measured", "directions"]


@dataclass(frozen=True, eq=False)
class Stage:
    """The start, or one step. Its rows act on (state, outputs), like those of a `System`."""

    matrices: Mapping[Part, Matrix]
    evaluate: Callable[[Scalar], Scalar]
    size: int
    """Of its state."""
    functions: Sequence[str]
    names: Sequence[str]
    """Of each oracle's point."""
    searches: Sequence[tuple[int, int, int]] = ()
    """For each direction: the free step, the oracle after it, and how many stages later that is."""
    rows: dict[tuple[Part, int], list[Scalar]] = field(default_factory=dict)
    """Those that have been evaluated."""

    def row(self, part: Part, number: int) -> list[Scalar]:
        """One row, as numbers."""
        if (part, number) not in self.rows:
            self.rows[part, number] = list(map(self.evaluate, self.matrices[part][number]))
        return self.rows[part, number]


class Entry(NamedTuple):
    """An entry of (state, outputs) at one stage."""

    stage: int
    column: int


class Quadratic(NamedTuple):
    """Σ P[i][j]·<vectors[i], vectors[j]> + Σ weight·(the function value at an output's point)."""

    vectors: Sequence[Entry]
    P: Sequence[Sequence[fmpq]]
    values: Mapping[Entry, fmpq]

    @property
    def entries(self) -> list[Entry]:
        """Those that it depends on."""
        return [*(v for v, row in zip(self.vectors, self.P, strict=True) if any(row)), *self.values]


class Unrolling:
    """The run through the stages, of which the first has free vectors as its state.

    Sites number the oracles of all stages in order. Calls of a component at one point share their
    value, and also their output if the class has only one there; but not without `merges`.
    """

    def __init__(
        self, stages: Sequence[Stage], components: Mapping[str, Component], merges: bool = True
    ) -> None:
        self.stages, self._components, self._merges = stages, components, merges
        self._firsts = list(accumulate((len(stage.functions) for stage in stages), initial=0))
        self._signals = Signals()
        self._numbers: dict[Entry, int] = {}
        self._calls: dict[int, Call] = {}
        self._begun: set[Entry] = set()
        self._at: dict[tuple[str, int], int] = {}
        self.repeats: dict[int, int] = {}
        """For a site, the earlier one that has the same point."""

    def run(
        self,
        starts: Sequence[str],
        measure: Quadratic,
        initial: Quadratic,
        also: Sequence[Entry] = (),
    ) -> Run:
        """The run that these quantities need. `starts` names the free vectors."""
        needed = sorted(self._needed([*measure.entries, *initial.entries, *also]))
        for entry in needed:
            self._number(entry)
        directions = {}
        for entry in needed:
            for number, after in self._searches(entry):
                row = self.stages[entry.stage].row("directions", number)
                index = (entry.stage - 1) * len(self.stages[entry.stage].searches) + number
                place = Place(ORTHOGONALITY, self._original(self.site(after)), index)
                direction = self._combined(entry.stage, row)
                if self._signals.expanded(direction):
                    directions[place] = self._signals.defined(direction)
        forms = self._form(measure), self._form(initial)
        return Run(
            signals=self._signals,
            components=self._components,
            calls=self._calls_that_count(
                [*forms, *(v @ v for v in map(self.vector, also))], directions
            ),
            starts={number: starts[column] for number, column in self.starts.items()},
            measure=forms[0],
            initial=forms[1],
            directions=directions,
            steps=max(1, needed[-1].stage - 1),
        )

    @property
    def starts(self) -> dict[int, int]:
        """The signals of the first stage's state, each with its column."""
        size = self.stages[0].size
        return {n: entry.column for entry, n in self._numbers.items() if entry < (0, size)}

    def evaluate_measured(self, stage: int) -> None:
        """Evaluate the rows that give the measured variable at a stage."""
        row = self.stages[stage].row("measured", 0)
        self._needed([Entry(stage, column) for column, c in enumerate(row) if c])

    def vector(self, entry: Entry) -> Vector:
        """An entry that the run needs."""
        return signal(self._numbers[entry])

    def point(self, output: Entry) -> Point:
        """The call that makes such an entry."""
        return self._calls[self.site(output)].point

    def site(self, output: Entry) -> int:
        """The number of an output's site."""
        return self._firsts[output.stage] + output.column - self.stages[output.stage].size

    def _original(self, site: int) -> int:
        """The site itself, or the earlier one whose output it shares."""
        earlier = self.repeats.get(site, site)
        return earlier if self._calls[earlier].g == self._calls[site].g else site

    def _row(self, entry: Entry) -> tuple[int, list[Scalar]]:
        """The stage and row that give a state, or an output's point."""
        stage = self.stages[entry.stage]
        if entry.column >= stage.size:
            return entry.stage, stage.row("points", entry.column - stage.size)
        if entry.stage == 0:
            return 0, []
        return entry.stage - 1, self.stages[entry.stage - 1].row("dynamics", entry.column)

    def _searches(self, entry: Entry) -> Iterable[tuple[int, Entry]]:
        """If the entry is a free step, each of its directions with the gradient after it."""
        stage = self.stages[entry.stage]
        for number, (step, oracle, delay) in enumerate(stage.searches):
            if stage.size + step == entry.column and entry.stage + delay > 0:
                yield number, Entry(entry.stage + delay, stage.size + oracle)

    def _needed(self, entries: list[Entry]) -> set[Entry]:
        """These entries, and all that they depend on."""
        needed = set()
        while entries:
            entry = entries.pop()
            if entry in needed:
                continue
            needed.add(entry)
            rows = [self._row(entry)]
            for number, after in self._searches(entry):
                rows.append((entry.stage, self.stages[entry.stage].row("directions", number)))
                entries.append(after)
            entries += [Entry(stage, i) for stage, row in rows for i, c in enumerate(row) if c]
        return needed

    def _combined(self, stage: int, row: Sequence[Scalar]) -> Vector:
        total = Vector()
        for column, c in enumerate(row):
            if c:
                total.add({self._number(Entry(stage, column)): c})
        return total

    def _number(self, entry: Entry) -> int:
        """The signal of an entry, which is made after those that it depends on."""
        if entry in self._numbers:
            return self._numbers[entry]
        if entry in self._begun:  # Two implicit steps depend on each other.
            self._numbers[entry] = self._signals.free()
        elif entry.column >= self.stages[entry.stage].size:
            self._begun.add(entry)
            self._call(entry)
        elif entry.stage == 0:
            self._numbers[entry] = self._signals.free()
        else:
            self._numbers[entry] = self._signals.defined(self._combined(*self._row(entry)))
        return self._numbers[entry]

    def _call(self, entry: Entry) -> None:
        stage, signals, site = self.stages[entry.stage], self._signals, self.site(entry)
        oracle = entry.column - stage.size
        function, row = stage.functions[oracle], list(self._row(entry)[1])
        gain, row[entry.column] = row[entry.column], ZERO
        incoming = x = signals.defined(self._combined(entry.stage, row))
        is_coupled = entry in self._numbers
        component = self._components.get(function)
        may_repeat = self._merges and not (gain or is_coupled)
        earlier = self._earlier(function, x) if may_repeat else None
        if earlier and component and component.L is not None:
            self._numbers[entry] = earlier[1].g
        elif not is_coupled:
            self._numbers[entry] = signals.free()
        g = self._numbers[entry]
        if gain:
            x = signals.defined(signal(incoming) + signal(g) * gain)
        value = site if component and not component.operator else None
        if earlier:
            self.repeats[site], value = earlier[0], earlier[1].value
        else:
            self._at[function, signals.fingerprint(signal(x))] = site
        self._calls[site] = Call(
            function=function,
            name=stage.names[oracle],
            x=x,
            g=g,
            value=value,
            gain=gain,
            incoming=None if is_coupled else incoming,
        )

    def _earlier(self, function: str, x: int) -> tuple[int, Call] | None:
        """A call of the function at this point, and its site."""
        site = self._at.get((function, self._signals.fingerprint(signal(x))))
        if site is None or not self._signals.are_equal(x, self._calls[site].x):
            return None
        return site, self._calls[site]

    def _form(self, quantity: Quadratic) -> Form:
        """As a sum of squares where it is one, since the terms of |x − y|² cancel in floats."""

        def vector(row: Sequence[Scalar]) -> Vector:
            terms = (
                signal(self._numbers[v]) * c
                for v, c in zip(quantity.vectors, row, strict=True)
                if c
            )
            return signal(self._signals.defined(sum(terms, Vector())))

        form = Form()
        if (found := squares(quantity.P)) is not None:
            for weight, row in found:
                side = vector(row)
                form.add(side @ side, weight)
        else:
            for entry, entries in zip(quantity.vectors, quantity.P, strict=True):
                if any(entries):
                    form.add(signal(self._numbers[entry]) @ vector(entries))
        for entry, weight in quantity.values.items():
            form.add(self._calls[self.site(entry)].point.f, weight)
        return form

    def _calls_that_count(
        self, forms: Iterable[Form], directions: Mapping[Place, int]
    ) -> dict[int, Call]:
        """Without the repeats that have no output of their own, or one that nothing uses."""
        used = {number for vector in self._signals.definitions for number in vector or ()}
        used.update(number for form in forms for key in form if len(key) == 2 for number in key)
        used.update(directions.values(), (call.x for call in self._calls.values()))
        searched = {place.first for place in directions}
        return {
            site: call
            for site, call in self._calls.items()
            if site not in self.repeats
            or (self._original(site) == site and (call.g in used or site in searched))
        }
