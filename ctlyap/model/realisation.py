"""From linear relations to state-space form."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import at_step, derivative, phases
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import common_period
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.relations import NOISE, Atom, Call, Expansion, Linear, advanced
from ctlyap.model.system import Label, Shifted, System, combination_text, fresh_names

MAX_STATES = 40
MAX_ORACLES = 20

type Rows = dict[Atom, Matrix]


def realise(
    equations: Equations, expansion: Expansion, operators: Collection[str], at: str | None
) -> tuple[System, str]:
    """The system, and the name of the measured variable (`at`, or the first oracle's point).

    The equations are solved for each variable's latest value or highest derivative. Everything
    earlier or lower that they mention is a state.
    """
    table = _Table(equations, expansion, operators)
    spellings = table.spellings()
    at = next(name for name in spellings if name) if at is None else at
    first, *later = (table.system(phase, at, spellings) for phase in range(table.period))
    return replace(first, later=tuple(later)) if later else first, at


class _Table:
    """The relations, solved at each step of a cycle."""

    def __init__(
        self, equations: Equations, expansion: Expansion, operators: Collection[str]
    ) -> None:
        self.equations, self.discrete, calls = equations, equations.discrete, expansion.calls
        self.calls, self.operators = calls, operators
        relations = _aligned(expansion.relations, calls) if self.discrete else expansion.relations
        self.spans = spans = _spans(relations, calls, self.discrete)
        self.noisy = spans.pop(NOISE[0], None) is not None
        self.names = sorted(name for name in spans if isinstance(name, str))
        owners: list[str | int] = [*self.names, *range(len(calls) * self.discrete)]
        order = -1 if self.discrete else 1
        self.states = [(name, offset) for name in owners for offset in range(*spans[name])[::order]]
        if len(self.states) > MAX_STATES or len(calls) > MAX_ORACLES:
            raise ModelError(
                f"the model has over {MAX_STATES} states or {MAX_ORACLES} oracle calls"
            )
        self.outputs: list[Atom] = [(j, spans[j][1] * self.discrete) for j in range(len(calls))]
        slopes: list[Atom] = [
            (j, 1) for j in range(len(calls)) if not self.discrete and spans[j][1]
        ]
        self.width = len(self.states) + len(calls)
        known = self.states + self.outputs + slopes + [NOISE] * self.noisy
        if (self.noisy and self.discrete) or any(
            isinstance(atom[0], int) and atom not in known for r in relations for atom in r
        ):
            raise ModelError(
                "only a flow may hold noise, undifferentiated, and grad(x)' but not grad(x)''"
            )
        linears = [*relations, *(line for call in calls for line in (call.point, *call.directions))]
        self.period = common_period(len(phases(c)) for each in linears for c in each.values())
        if self.period > 1 and not self.discrete:
            raise ModelError("a flow has no steps, so its coefficients cannot cycle")
        unknown: list[Atom] = [(name, spans[name][1]) for name in self.names]
        self.rows = [
            _solved(relations, unknown, known, self.discrete, k) for k in range(self.period)
        ]
        self.definitions = dict(expansion.definitions)
        defined = (name.partition("[")[0] for name in self.definitions)
        self.taken = equations.taken.union(defined)
        self.shifted: dict[Label, Shifted] = {}
        self.points = self._point_labels()
        self.labels = [self._label(*atom) for atom in self.states]
        self._drift = self._without_slopes(slopes) if slopes else None

    def _without_slopes(self, slopes: list[Atom]) -> Matrix:
        """Change to w = z − E·g, where z' holds E·g'. Returns what that adds to w'."""
        rows, size = self.rows[0], len(self.states)
        E = matrices.zeros(size, len(rows[self.states[0]]))
        for k, (j, _) in enumerate(slopes):
            E[:, size + int(j)] = [
                rows[name, order + 1][self.width + k] for name, order in self.states
            ]
        for atom, row in rows.items():
            rows[atom] = row + row[:size] @ E
        spare = fresh_names("w", self.equations.variables | self.taken)
        for i in (i for i in range(size) if any(E[i])):
            outputs = {self._label(j, 0): -c for j, c in enumerate(E[i, size : self.width]) if c}
            old, self.labels[i] = self.labels[i], Label(next(spare), 0)
            self.shifted[self.labels[i]] = Shifted(old, outputs)
            terms = [(ONE, old), *((c, output) for output, c in outputs.items())]
            self.definitions[self.labels[i].name] = combination_text(terms, False)
        return -matrices.each(derivative, E)

    def _matrix(self, linears: list[Linear], phase: int) -> Matrix:
        rows = self.rows[phase]
        result = matrices.zeros(len(linears), len(rows[self.outputs[0]]))
        for row, linear in zip(result, linears, strict=True):
            for atom, weight in linear.items():
                if atom not in rows:
                    raise ModelError("an oracle's point cannot hold so high a derivative")
                row += rows[atom] * at_step(weight, phase)
        return self._narrow(result)

    def _narrow(self, matrix: Matrix) -> Matrix:
        if any(matrix[:, self.width :].flat):
            raise ModelError(
                "an oracle's point and the measured variable cannot hold noise or grad(x)'"
            )
        return matrix[:, : self.width]

    def _point_labels(self) -> list[Label]:
        """A name for each oracle's point: a variable's, or else one made up here."""
        spare = fresh_names("y", self.equations.variables | self.taken)
        labels: list[Label] = []
        for call, (_, last) in zip(self.calls, self.outputs, strict=True):
            label = _plain_variable(call)
            if label is None and call.how in ("prox", "resolvent"):
                point = advanced(call.point, last)
                points = [self._matrix([point], k)[0].tolist() for k in range(self.period)]
                same = (
                    atom
                    for atom in self.rows[0]
                    if [rows[atom][: self.width].tolist() for rows in self.rows] == points
                )
                label = next((Label(n, k - last) for n, k in same if isinstance(n, str)), None)
            rivals = (
                old.name
                for old, c in zip(labels, self.calls, strict=False)
                if c.function == call.function
            )
            if label is None or (self.discrete and label.name in rivals):
                label = Label(next(spare), 0)
                self.definitions[label.text(self.discrete)] = call.source
            labels.append(label)
        return labels

    def spellings(self) -> list[str]:
        """Each oracle's point as `--at` names it."""
        return [
            label.name
            if label.name in self.names and (self.discrete or not label.offset)
            else str(call.source) * (call.how != "search")
            for call, label in zip(self.calls, self.points, strict=True)
        ]

    def _label(self, name: str | int, offset: int) -> Label:
        if isinstance(name, str):
            return Label(name, offset)
        point, function = self.points[name], self.calls[name].function
        return Label(point.name, point.offset + offset, function, function in self.operators)

    def system(self, phase: int, at: str, spellings: list[str]) -> System:
        """The system of one step of the cycle."""
        rows, calls = self.rows[phase], list(zip(self.calls, self.outputs, strict=True))
        outputs = tuple(self._label(*atom) for atom in self.outputs)
        points = self._matrix([advanced(call.point, last) for call, (_, last) in calls], phase)
        if at and at in spellings:
            place = spellings.index(at)
            measured, label = points[place : place + 1], outputs[place].point
        elif at in self.names:
            first, last = self.spans[at]
            label = Label(at, max(first, last - 1) if self.discrete else 0)
            measured = self._narrow(rows[label[:2]][None])
        else:
            raise ModelError(f"--at must name a variable ({', '.join(self.names)}), not {at!r}")
        dynamics = np.array([rows[name, k + 1] for name, k in self.states], dtype=object)
        dynamics = dynamics.reshape(-1, len(rows[self.outputs[0]]))
        if self._drift is not None:
            dynamics = dynamics + self._drift
        searched = [
            (j, advanced(line, last)) for call, (j, last) in calls for line in call.directions
        ]
        return System(
            self.discrete,
            dynamics[:, : self.width],
            points,
            measured,
            tuple(self.labels),
            outputs,
            label,
            self.definitions,
            self._matrix([line for _, line in searched], phase),
            tuple(int(j) for j, _ in searched),
            dynamics[:, -1] if self.noisy else None,
            atoms=rows
            if len(dynamics.T) == self.width
            else {a: row[: self.width] for a, row in rows.items() if not any(row[self.width :])},
            shifted=self.shifted,
            taken=self.taken,
        )


def _variables(linear: Linear, calls: list[Call]) -> set[Atom]:
    """The variables that `linear` reads, inside oracles too."""
    reach = [{atom for atom in linear if isinstance(atom[0], str)}]
    outputs = {atom for atom in linear if isinstance(atom[0], int)}
    for number in reversed(range(len(calls))):
        for steps in [offset for name, offset in outputs if name == number]:
            point = advanced(calls[number].point, steps)
            reach.append({atom for atom in point if isinstance(atom[0], str)})
            outputs.update(atom for atom in point if isinstance(atom[0], int))
    return set().union(*reach)


def _aligned(relations: list[Linear], calls: list[Call]) -> list[Linear]:
    """Advance each equation of a method until it holds the latest value of some variable."""
    reads = [_variables(relation, calls) for relation in relations]
    latest: dict[str | int, int] = {}
    for name, offset in chain.from_iterable(reads):
        latest[name] = max(offset, latest.get(name, offset))
    return [
        advanced(relation, min((latest[name] - offset for name, offset in read), default=0))
        for relation, read in zip(relations, reads, strict=True)
    ]


def _spans(
    relations: list[Linear], calls: list[Call], discrete: bool
) -> dict[str | int, tuple[int, int]]:
    """The first and last offset at which each variable and oracle output is needed."""
    spans: dict[str | int, tuple[int, int]] = {}

    def include(linear: Linear) -> None:
        for name, offset in linear:
            first, last = spans.get(name, (offset if discrete else 0, offset))
            spans[name] = (min(first, offset), max(last, offset))

    for relation in relations:
        include(relation)
    for number in reversed(range(len(calls))):
        call = calls[number]
        # An oracle that only V mentions is called as late as the variables allow.
        room = (spans[name][1] - k for name, k in call.point if name in spans)
        latest = min(room, default=1) - 1 if number not in spans and discrete else 0
        if number not in spans and any(spans.get(n, (k, k))[0] > k + latest for n, k in call.point):
            latest += discrete
        last = spans.setdefault(number, (latest, latest))[1]
        for linear in (call.point, *call.directions):
            include(advanced(linear, last * discrete))
    return spans


def _solved(
    relations: list[Linear], unknown: list[Atom], known: list[Atom], discrete: bool, phase: int
) -> Rows:
    """Each atom as a row that acts on the known ones."""
    column = {atom: j for j, atom in enumerate(unknown + known)}
    table = matrices.zeros(len(relations), len(column))
    for i, relation in enumerate(relations):
        for atom, weight in relation.items():
            table[i, column[atom]] = at_step(weight, phase)
    reduced, pivots = matrices.echelon(table)
    size = len(unknown)
    if open_ := [atom for j, atom in enumerate(unknown) if j not in pivots]:
        name, offset = open_[0]
        missing = Label(str(name), offset).text(discrete)
        raise ModelError(f"the equations do not determine {missing}")
    if len(pivots) > size:
        raise ModelError(f"there are more equations than the {size} that the variables need")
    rows = chain(-reduced[:, size:], matrices.identity(len(known)))
    return dict(zip(column, rows, strict=True))


def _plain_variable(call: Call) -> Label | None:
    (name, offset), weight = next(iter(call.point.items()), ((0, 0), 0))
    if len(call.point) == 1 and weight == ONE and isinstance(name, str):
        return Label(name, offset)
    return None
