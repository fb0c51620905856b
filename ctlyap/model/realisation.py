"""From linear relations to state-space form.

The equations are solved for each variable's latest value, or its highest derivative. Everything
earlier or lower that they mention is a state. Each atom is then a row that acts on

    (z, g, g', noise),

the states, the oracles' outputs and, in a flow that has them, their derivatives and the noise.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import at_step, derivative, phases
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import CYCLE_AND_STEP, Scalar, common_period, depends_on_step
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.relations import NOISE, Atom, Call, Expansion, LinearExpression, advanced
from ctlyap.model.offsets import aligned, ranges_of
from ctlyap.model.system import Label, Shifted, System, combination_text, fresh_names

MAX_STATES = 40
MAX_ORACLES = 20

type Rows = dict[Atom, Matrix]


def realise(
    equations: Equations, expansion: Expansion, operators: Collection[str], at: str | None
) -> tuple[System, str]:
    """The system, and the name of the measured variable (`at`, or the first oracle's point)."""
    solved = _Realisation(equations, expansion, operators)
    if at is None:
        at = next(name for name in solved.point_names if name)
    first, *later = (solved.system(phase, at) for phase in range(solved.period))
    return replace(first, later=tuple(later)) if later else first, at


class _Realisation:
    """The relations, solved at each phase of a cycle, and a name for each state and point."""

    def __init__(
        self, equations: Equations, expansion: Expansion, operators: Collection[str]
    ) -> None:
        self.discrete = equations.discrete
        self.calls, self._parameters = expansion.calls, expansion.ranges
        self.operators, self.maps = operators, expansion.maps
        relations = expansion.relations
        if self.discrete:
            relations = aligned(relations, self.calls)
            relations += [Combination({(x, 1): ONE, (x, 0): -ONE}) for x in expansion.starts]

        self.ranges = ranges_of(relations, self.calls, self.discrete)
        self.noisy = self.ranges.pop(NOISE[0], None) is not None
        self.variables = sorted(name for name in self.ranges if isinstance(name, str))
        self.states = self._states()
        self.outputs, self.output_derivatives = self._outputs()
        self.width = len(self.states) + len(self.outputs)
        self.columns = self._columns(relations)

        coefficients = self._coefficients(relations)
        self.changes_with_k = depends_on_step(*coefficients)
        self.period = self._period(coefficients)
        self.rows = [self._solved(relations, phase) for phase in range(self.period)]

        self.definitions = dict(expansion.definitions)
        self.taken = equations.taken.union(name.partition("[")[0] for name in self.definitions)
        self.reserved = equations.variables | self.taken
        self.point_labels = self._point_labels()
        self.point_names = list(map(self._point_name, self.calls, self.point_labels, strict=True))
        self.state_labels = [self._label(*atom) for atom in self.states]
        self.shifted: dict[Label, Shifted] = {}
        self.correction = self._remove_output_derivatives() if self.output_derivatives else None

    def _states(self) -> list[Atom]:
        """x, x', … in a flow. In a method x[k], x[k−1], …, and then the earlier outputs."""
        if self.discrete:
            owners: list[str | int] = [*self.variables, *range(len(self.calls))]
            states = [(name, k) for name in owners for k in reversed(range(*self.ranges[name]))]
        else:
            states = [(name, k) for name in self.variables for k in range(*self.ranges[name])]
        if len(states) > MAX_STATES or len(self.calls) > MAX_ORACLES:
            raise ModelError(
                f"the model has over {MAX_STATES} states or {MAX_ORACLES} oracle calls"
            )
        return states

    def _outputs(self) -> tuple[list[Atom], list[Atom]]:
        """g and g'. A method's g is each oracle's latest output."""
        oracles = range(len(self.calls))
        if self.discrete:
            return [(j, self.ranges[j][1]) for j in oracles], []
        return [(j, 0) for j in oracles], [(j, 1) for j in oracles if self.ranges[j][1]]

    def _columns(self, relations: list[LinearExpression]) -> list[Atom]:
        """(z, g, g', noise)."""
        columns = self.states + self.outputs + self.output_derivatives
        if self.noisy:
            columns.append(NOISE)
        inputs = {atom for relation in relations for atom in relation if isinstance(atom[0], int)}
        if (self.noisy and self.discrete) or not inputs.issubset(columns):
            raise ModelError(
                "only a flow may hold noise, undifferentiated, and grad(x)' but not grad(x)''"
            )
        return columns

    def _coefficients(self, relations: list[LinearExpression]) -> list[Scalar]:
        arguments = (each for call in self.calls for each in (call.point, *call.directions))
        return [c for each in chain(relations, arguments) for c in each.values()]

    def _period(self, coefficients: list[Scalar]) -> int:
        """The number of steps after which all coefficients repeat."""
        period = common_period(len(phases(c)) for c in coefficients)
        if period > 1 and not self.discrete:
            raise ModelError("a flow has no steps, so its coefficients cannot cycle")
        if period > 1 and self.changes_with_k:
            raise ModelError(CYCLE_AND_STEP)
        return period

    def _solved(self, relations: list[LinearExpression], phase: int) -> Rows:
        """Each atom's row. Elimination brings the relations to  unknowns + R·columns = 0."""
        unknowns: list[Atom] = [(name, self.ranges[name][1]) for name in self.variables]
        place = {atom: j for j, atom in enumerate(unknowns + self.columns)}
        table = matrices.zeros(len(relations), len(place))
        for i, relation in enumerate(relations):
            for atom, weight in relation.items():
                table[i, place[atom]] = at_step(weight, phase)
        reduced, pivots = matrices.echelon(table)
        for j, (name, offset) in enumerate(unknowns):
            if j not in pivots:
                missing = Label(str(name), offset).text(self.discrete)
                raise ModelError(f"the equations do not determine {missing}")
        size = len(unknowns)
        if len(pivots) > size:
            raise ModelError(f"there are more equations than the {size} that the variables need")
        if self._parameters:
            self._require_solvable(table[:, :size])
        rows = chain(-reduced[:, size:], matrices.identity(len(self.columns)))
        return dict(zip(place, rows, strict=True))

    def _require_solvable(self, coefficients: Matrix) -> None:
        """Refuse ranges in which the unknowns' coefficients lose their rank."""
        _, rows = matrices.echelon(coefficients.T)
        divisor = matrices.determinant(coefficients[rows])
        if self._parameters.covers(divisor) and not self._parameters.is_nonzero(divisor):
            raise ModelError(
                f"the equations cannot be solved for all {self._parameters}, since {divisor} may "
                "be 0: narrow the range with --for"
            )

    def _remove_output_derivatives(self) -> Matrix:
        """Where z' = … + E·g', take w = z − E·g for the state. Then w' = … − E'·g holds no g'.

        Returns −E', as rows.
        """
        rows, size = self.rows[0], len(self.states)
        E = matrices.zeros(size, len(self.columns))
        for column, (j, _) in enumerate(self.output_derivatives, self.width):
            E[:, size + int(j)] = [rows[name, order + 1][column] for name, order in self.states]
        for atom, row in rows.items():
            rows[atom] = row + row[:size] @ E
        spare = fresh_names("w", self.reserved)
        for i, z in enumerate(self.state_labels):
            outputs = {self._label(j, 0): -c for j, c in enumerate(E[i, size : self.width]) if c}
            if outputs:
                w = self.state_labels[i] = Label(next(spare), 0)
                self.shifted[w] = Shifted(z, outputs)
                terms = [(ONE, z), *((c, output) for output, c in outputs.items())]
                self.definitions[w.name] = combination_text(terms, discrete=False)
        return -matrices.each(derivative, E)

    def _matrix(self, expressions: list[LinearExpression], phase: int) -> Matrix:
        """A row on (z, g) for each expression."""
        rows = self.rows[phase]
        result = matrices.zeros(len(expressions), len(self.columns))
        for row, expression in zip(result, expressions, strict=True):
            for atom, weight in expression.items():
                if atom not in rows:
                    raise ModelError("an oracle's point cannot hold so high a derivative")
                row += rows[atom] * at_step(weight, phase)
        return self._on_states_and_outputs(result)

    def _on_states_and_outputs(self, matrix: Matrix) -> Matrix:
        if any(matrix[:, self.width :].flat):
            raise ModelError(
                "an oracle's point and the measured variable cannot hold noise or grad(x)'"
            )
        return matrix[:, : self.width]

    def _point_labels(self) -> list[Label]:
        """A name for each oracle's point: a variable's, or else one made up here.

        In a method no two points of one component share a variable, or a step would confuse them.
        """
        spare = fresh_names("y", self.reserved)
        labels = []
        used: set[tuple[str, str]] = set()
        for call, (_, step) in zip(self.calls, self.outputs, strict=True):
            label = _plain_variable(call.point)
            if label is None and call.how in ("prox", "resolvent"):
                label = self._variable_equal_to(call.point, step)
            if label is None or (self.discrete and (call.function, label.name) in used):
                label = Label(next(spare), 0)
                self.definitions[label.text(self.discrete)] = call.source
            labels.append(label)
            used.add((call.function, label.name))
        return labels

    def _variable_equal_to(self, point: LinearExpression, step: int) -> Label | None:
        """The variable that the equations make equal to the point at that step, in every phase."""
        wanted = [self._matrix([advanced(point, step)], k)[0].tolist() for k in range(self.period)]
        for name, offset in self.rows[0]:
            found = [rows[name, offset][: self.width].tolist() for rows in self.rows]
            if found == wanted and isinstance(name, str):
                return Label(name, offset - step)
        return None

    def _point_name(self, call: Call, label: Label) -> str:
        """An oracle's point as `--at` names it. A search's has no name."""
        if label.name in self.variables and (self.discrete or not label.offset):
            return label.name
        return "" if call.how == "search" else call.source

    def _label(self, name: str | int, offset: int) -> Label:
        if isinstance(name, str):
            return Label(name, offset)
        point, function = self.point_labels[name], self.calls[name].function
        kind = function in self.operators, function in self.maps
        return Label(point.name, point.offset + offset, function, *kind)

    def _measured(self, at: str, points: Matrix, phase: int) -> tuple[Matrix, Label]:
        """The row and the label of an oracle's point, or else of a variable's latest state."""
        if at and at in self.point_names:
            j = self.point_names.index(at)
            return points[j : j + 1], self._label(*self.outputs[j]).point
        if at not in self.variables:
            raise ModelError(f"--at must name a variable ({', '.join(self.variables)}), not {at!r}")
        first, last = self.ranges[at]
        offset = max(first, last - 1) if self.discrete else 0
        return self._on_states_and_outputs(self.rows[phase][at, offset][None]), Label(at, offset)

    def system(self, phase: int, at: str) -> System:
        """The system of one step of the cycle."""
        rows, width = self.rows[phase], self.width
        steps = [step for _, step in self.outputs]
        calls = list(zip(self.calls, steps, strict=True))
        points = self._matrix([advanced(call.point, step) for call, step in calls], phase)
        measured, measured_label = self._measured(at, points, phase)
        directions = [advanced(each, step) for call, step in calls for each in call.directions]
        dynamics = np.array([rows[name, k + 1] for name, k in self.states], dtype=object)
        dynamics = dynamics.reshape(-1, len(self.columns))
        if self.correction is not None:
            dynamics = dynamics + self.correction
        if len(self.columns) > width:
            rows = {atom: row[:width] for atom, row in rows.items() if not any(row[width:])}
        return System(
            discrete=self.discrete,
            dynamics=dynamics[:, :width],
            points=points,
            measured=measured,
            states=tuple(self.state_labels),
            outputs=tuple(self._label(*atom) for atom in self.outputs),
            measured_label=measured_label,
            definitions=self.definitions,
            directions=self._matrix(directions, phase),
            searches=tuple(j for j, call in enumerate(self.calls) for _ in call.directions),
            noise=dynamics[:, -1] if self.noisy else None,
            atoms=rows,
            shifted=self.shifted,
            taken=self.taken,
            changes_with_k=self.changes_with_k,
        )


def _plain_variable(point: LinearExpression) -> Label | None:
    """The variable, if the point is nothing more."""
    if len(point) != 1:
        return None
    (((name, offset), weight),) = point.items()
    return Label(name, offset) if weight == ONE and isinstance(name, str) else None
