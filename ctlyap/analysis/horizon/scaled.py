"""The SDP of a run, in a basis and in units that make the worst case about 1.

A free output g is replaced by u in g = (what the flattest member returns) + size·u. The signals
then shrink as that member's do, and no digits cancel even if the constant is 1e-30.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from scipy import sparse

from ctlyap.algebra.forms import Linear
from ctlyap.analysis.horizon.face import CONSTANT, MEASURE
from ctlyap.analysis.horizon.pairs import Pairs
from ctlyap.analysis.horizon.paths import Members, Propagation, Rows, response, slope_unit
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
from ctlyap.model.signals import Form, Vector
from ctlyap.sdp.cone import Cone, Floats, pack
from ctlyap.sdp.factored import FactoredProblem, Layer
from ctlyap.sdp.factors import pivoted_columns

_NARROWEST = 1e-6
"""The least size of u, as a share of g. With μ = L it would be 0, and drown in rounding."""


class Basis:
    """The size of each free vector, which starts from the linear members' and is then revised."""

    def __init__(self, run: Run, propagation: Propagation, members: Members) -> None:
        self._run, self._propagation = run, propagation
        self._units = {name: slope_unit(run, c) for name, c in run.components.items()}
        self._shifts = {number: self._shift(number) for number in run.signals.basis}
        self._least = np.array([self._size(number, members.rows) for number in run.signals.basis])
        self._sizes = self._least.copy()

    def _shift(self, number: int) -> tuple[int, float]:
        """A signal and its factor, which give the output of the flattest member.

        For the free step of a search, they give the step to the solution.
        """
        call = self._propagation.calls.get(number)
        if call is None or call.incoming is None:
            return 0, 0.0
        if not call.function:
            return call.incoming, -1 / float(call.gain) if call.gain else 0.0
        flattest = max(0.0, float(self._run.components[call.function].mu))
        return call.incoming, response(call, flattest)

    def _size(self, number: int, members: Rows) -> float:
        incoming, factor = self._shifts[number]
        flat = factor * members[incoming]
        return float(np.abs([members[number] - flat, _NARROWEST * flat]).max(initial=0))

    def _guess(self, number: int, rows: Rows) -> float:
        """The size of a vector that is 0 on all linear members."""
        call = self._propagation.calls.get(number)
        if call is None or call.incoming is None:
            return 1.0
        reach = float(np.abs(rows[call.incoming]).max()) or 1.0
        if not call.function:
            return reach / abs(float(call.gain) or 1.0)
        return reach / (1 / self._units[call.function] + abs(float(call.gain)))

    def signals(self, null: Mapping[int, Vector]) -> Floats:
        """Every signal in this basis. A `null` direction takes the place of its free vector."""
        columns = {number: i for i, number in enumerate(self._run.signals.basis)}
        is_shifted = np.array([number not in null for number in columns])
        entries: dict[int, list[tuple[int, float]]] = {n: [] for n in columns}
        for pivot in columns:
            for number, c in null.get(pivot, {pivot: 1}).items():
                entries[number].append((columns[pivot], float(c)))

        def free(number: int, rows: Rows) -> Any:
            incoming, factor = self._shifts[number]
            row = factor * rows[incoming] * is_shifted
            for column, c in entries[number]:
                self._sizes[column] = self._sizes[column] or self._guess(number, rows)
                row[column] += c * self._sizes[column]
            return row

        return self._propagation(free, len(columns))

    def fit(self, gram: Floats, floors: Floats) -> None:
        """Revise the sizes by those in a worst case, but by no less than the factors `floors`."""
        factors = np.maximum(np.sqrt(np.abs(gram.diagonal())), floors)
        self._sizes = np.maximum(self._sizes * factors, self._least)


def matrix_of(form: Form, signals: Floats) -> Floats:
    """The symmetric matrix of a form's products."""
    half = np.zeros((signals.shape[1],) * 2)
    for key, c in form.items():
        if len(key) == 2:
            half += np.outer(signals[key[0]] * (float(c) / 2), signals[key[1]])
    return half + half.T


class Scaled:
    """Minimise C, subject to `equations`, λ ≥ 0 and S ⪰ diag(margins).

    `numbers` are those of the multipliers that it has, among the `places`. Its variables are C and
    then these, each over its entry of `units`. S is in units of the measure's size `unit`.
    """

    def __init__(
        self,
        run: Run,
        pairs: Mapping[tuple[str, str], Pairs],
        signals: Floats,
        unit: float,
        places: Sequence[Place],
        numbers: Iterable[int],
    ) -> None:
        self._run, self._signals, self.unit = run, signals, unit
        self.sizes = {key: own.sizes(signals) for key, own in pairs.items()}
        """Of each rule's terms, for all pairs."""
        groups: dict[tuple[str, str] | None, list[int]] = {key: [] for key in (*pairs, None)}
        for j in numbers:
            is_search = places[j].rule == ORTHOGONALITY
            groups[None if is_search else run.rule(places[j])[:2]].append(j)
        self.numbers = [CONSTANT, *(j for group in groups.values() for j in group)]
        self.places = [places[j] for j in self.numbers[1:]]
        ends = [0, *accumulate(map(len, groups.values()))]
        self.columns = dict(zip(groups, starmap(slice, pairwise(ends)), strict=True))
        """Each rule's part of `places`."""
        self._signed = len(self.numbers) - 1 - len(groups[None])
        weights, vectors, sizes = [], [], [np.ones(1)]
        for key, columns in self.columns.items():
            own = self.places[columns]
            if key is None:
                matrix, sides = self._of_searches(own)
                sizes.append(np.linalg.norm(sides[:, :2], axis=2).prod(axis=1))
                sizes[-1][sizes[-1] == 0] = 1
            else:
                matrix, sides = pairs[key].products(signals, own)
                sizes.append(self.sizes[key][pairs[key].indices(own)])
            squares = _squares(matrix, sides)
            weights.append(-squares[0] / sizes[-1][:, None])
            vectors.append(squares[1])
        self.units = unit / np.concatenate(sizes)
        self._layers = _layers(
            matrix_of(run.initial, signals), np.concatenate(weights), np.concatenate(vectors)
        )

    def _of_searches(self, places: Sequence[Place]) -> tuple[Floats, Floats]:
        """Like `Pairs.products`, for <g, direction>."""
        matrix, sides = np.zeros((4, 4)), np.zeros((len(places), 4, self._signals.shape[1]))
        matrix[0, 1] = matrix[1, 0] = 0.5
        for side, place in zip(sides, places, strict=True):
            assert place.first is not None
            side[:2] = self._signals[[self._run.calls[place.first].g, self._run.directions[place]]]
        return matrix, sides

    def problem(
        self, equations: Sequence[Linear], margins: Floats, gap: float
    ) -> tuple[FactoredProblem, Floats]:
        """The problem, and the matrix that takes its first duals to one for each equation."""
        count, columns = len(self.numbers), {j: i for i, j in enumerate([*self.numbers, MEASURE])}
        table = np.zeros((len(equations), count + 1))
        for row, equation in zip(table, equations, strict=True):
            row[[columns[j] for j in equation]] = [float(c) for c in equation.values()]
        table[:, :count] *= self.units
        lengths = np.abs(table[:, :count]).max(axis=1)
        lengths[lengths == 0] = 1
        table /= lengths[:, None]
        order, distances = pivoted_columns(table[:, :count].T)
        independent = np.sort(order[distances > 1e-11])
        cone = Cone(len(independent), self._signed, (len(margins),))
        parts = [
            sparse.csr_array(table[independent, :count]),
            sparse.eye_array(self._signed, count, k=1),
            sparse.csr_array((cone.rows - cone.linear.stop, count)),
        ]
        block = matrix_of(self._run.measure, self._signals) / self.unit + np.diag(margins)
        problem = FactoredProblem(
            c=np.eye(1, count)[0],
            A=sparse.csr_array(sparse.vstack(parts)),
            b=np.concatenate([table[independent, count], np.zeros(self._signed), -pack(block)]),
            cone=cone,
            enough=gap,
            layers=self._layers,
        )
        return problem, np.diag(self.unit / lengths)[:, independent]


def _squares(matrix: Floats, sides: Floats) -> tuple[Floats, Floats]:
    """Σ matrix[a, b]·<v_a, v_b> as Σ weight·|vector|², for each four v, the largest first."""
    lengths = np.linalg.norm(sides, axis=2)
    weights, axes = np.linalg.eigh(matrix * lengths[:, :, None] * lengths[:, None])
    vectors = axes.mT @ (sides / np.where(lengths, lengths, 1)[:, :, None])
    order = np.argsort(-np.abs(weights), axis=1)
    weights = np.take_along_axis(weights, order, 1)
    weights[np.abs(weights) < 1e-15 * np.abs(weights[:, :1])] = 0
    return weights, np.take_along_axis(vectors, order[:, :, None], 1)


def _layers(initial: Floats, weights: Floats, vectors: Floats) -> tuple[Layer, ...]:
    """The squares of C's matrix, and of the multipliers', as layers."""
    own, axes = np.linalg.eigh(initial)
    order = np.argsort(-np.abs(own))
    rank = int(np.sum(np.abs(own) > 1e-15 * np.abs(own).max()))
    layers = []
    for r in range(max(rank, weights.shape[1])):
        top = Layer(np.zeros(1), np.zeros((1, len(own))))
        if r < rank:
            top = Layer(own[order[r], None], axes.T[order[r], None])
        having = np.flatnonzero(weights[:, r : r + 1])
        if len(having):
            end = having[-1] + 1
            layers.append(
                Layer(np.r_[top.weights, weights[:end, r]], np.r_[top.vectors, vectors[:end, r]])
            )
        elif r < rank or r == 0:
            layers.append(top)
    return tuple(layers)
