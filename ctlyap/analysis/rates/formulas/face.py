"""A proof's LMI at one point of a range, in floats, on the subspace that some equations leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.rates.formulas.points import matrix_at, value_at
from ctlyap.builders.assembly import table_of
from ctlyap.builders.conditions import FLOOR, Condition, Unknown
from ctlyap.lmi.margin import Margin, Solve, maximise_margin
from ctlyap.proof.certificate import Certificate
from ctlyap.sdp.cone import Cone, Floats, shared_cone, triangle
from ctlyap.sdp.problem import Problem, usable
from ctlyap.sdp.scaling import without_units

_ROUNDING = 1e-11
"""A singular value below this is 0, in units where the data is about 1."""
_FLAT = 2e-8
"""A margin nearer to 0 than this is 0."""
_NEGLIGIBLE = 1e-5
_LEAST_ANCHOR = 1e-4
_FAR = 1e8


class Entries(NamedTuple):
    """The equations left·M·rightᵀ = 0, for the matrix M of one condition."""

    condition: int
    left: Matrix
    right: Matrix


class Tie(NamedTuple):
    """The equation that a variable is this multiple of the scale."""

    variable: int
    multiple: Scalar


type Equation = int | Entries | Tie
"""A number stands for the equation that this variable is 0."""


class Sample:
    """The LMI at a point. Its variables are a scale for the fixed unknowns, and all the unknowns.

    Each variable and each basis vector has a unit that brings the data near 1.
    """

    def __init__(self, draft: Certificate, fixed: Mapping[Unknown, Scalar], point: Point) -> None:
        template, signals, _ = draft.inequalities
        self.point, unknowns = point, template.unknowns
        column = {unknown: k for k, unknown in enumerate(unknowns, 1)}
        factors = [value_at(factor, point) for factor in draft.factors]
        parts = [
            _effects(condition, matrix_at(rows, point), factors, point, column)
            for condition, rows in zip(template.conditions, signals, strict=True)
        ]
        identity = np.eye(len(unknowns) + 1)
        ties = [identity[column[u]] - identity[0] * value_at(v, point) for u, v in fixed.items()]
        equalities = np.concatenate([ties, *(values for values, _ in parts)])
        self.signed = [0, *(column[u] for u in unknowns if u.sign != "free")]
        self.anchors = [0] if FLOOR in fixed else [0, column[FLOOR]]

        blocks = [M for _, M in parts]
        cone = shared_cone(len(equalities), 0, tuple(len(M[0]) for M in blocks))
        scaled = without_units(np.concatenate([equalities, *map(packed, blocks)]), cone)
        self.equalities = scaled.A[: cone.zero]
        self.units = [
            np.sqrt(scaled.rows[np.intersect1d(cone.diagonal, np.r_[span])]) for span in cone.blocks
        ]
        self.blocks = [
            M * np.outer(units, units) * scaled.columns[:, None, None]
            for M, units in zip(blocks, self.units, strict=True)
        ]
        self.columns = scaled.columns
        self._rows: dict[int, Floats] = {}

    def rows(self, equation: Equation) -> Floats:
        """The equation's coefficients."""
        if isinstance(equation, int):
            return np.eye(len(self.equalities.T))[[equation]]
        if isinstance(equation, Tie):
            row = np.zeros((1, len(self.columns)))
            row[0, [0, equation.variable]] = -value_at(equation.multiple, self.point), 1
            return np.asarray(row * self.columns / np.linalg.norm(row * self.columns))
        if id(equation) not in self._rows:
            left, right = (self._vectors(equation.condition, side) for side in equation[1:])
            images = left @ self.blocks[equation.condition] @ right.T
            self._rows[id(equation)] = images.reshape(len(images), -1).T
        return self._rows[id(equation)]

    def _vectors(self, condition: int, vectors: Matrix) -> Floats:
        scaled = matrix_at(vectors, self.point) / self.units[condition]
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        return np.asarray(scaled / np.where(lengths > 0, lengths, 1))


def _effects(
    condition: Condition,
    signals: Floats,
    factors: list[float],
    point: Point,
    column: Mapping[Unknown, int],
) -> tuple[Floats, Floats]:
    """A row for each function value, and for each variable its matrix."""
    table, count = table_of(condition), len(column) + 1
    values = np.zeros((len(condition.values), count))
    products = np.zeros((count, len(signals), len(signals)))
    weights = matrix_at(table.coefficient, point) * np.take(factors, table.factor)
    for n in np.flatnonzero(table.of_constants):
        (unknown, _), key, c = (
            table.operands[table.operand[n]],
            table.keys[table.key[n]],
            weights[n],
        )
        if len(key) == 1:
            values[key[0], column[unknown]] += c
        else:
            products[column[unknown], key[0], key[1]] += c
    products += products.transpose(0, 2, 1)
    M, sizes = signals.T @ products @ signals, abs(signals.T) @ abs(products) @ abs(signals)
    return values, np.where(abs(M) > 1e-14 * sizes, M / 2, 0.0)


def packed(stack: Floats) -> Floats:
    """A column for each matrix."""
    rows, columns, weights = triangle(stack.shape[1])
    return np.asarray((stack[:, rows, columns] * weights).T)


def _split(rows: Floats) -> tuple[Floats, Floats]:
    """Orthonormal columns that span the rows, and those that span their null space."""
    _, values, vectors = np.linalg.svd(rows, full_matrices=len(rows) < rows.shape[1])
    rank = int((values > _ROUNDING).sum())
    return vectors[:rank].T, vectors[rank:].T


@dataclass(frozen=True, eq=False)
class Face:
    """The solutions of a sample's LMI in the span of `basis`."""

    sample: Sample
    basis: Floats
    solve: Solve

    @property
    def dimension(self) -> int:
        """That of the span."""
        return len(self.basis.T)

    @classmethod
    def whole(cls, sample: Sample, solve: Solve) -> Face:
        """All the solutions of the sample's LMI."""
        return cls(sample, _split(sample.equalities)[1], solve)

    def imposing(self, equations: Sequence[Equation]) -> Face:
        """The part on which the equations hold; this very face, if they do already."""
        if not equations:
            return self
        rows = np.concatenate(list(map(self.sample.rows, equations)))
        _, kept = _split(rows @ self.basis)
        is_same = kept.shape[1] == self.dimension
        return self if is_same else Face(self.sample, self.basis @ kept, self.solve)

    @cached_property
    def _lmi(self) -> tuple[Floats, Cone, Floats] | None:
        """Ay in the cone, without what vanishes on the whole span; and the variables, from y."""
        sample, basis = self.sample, self.basis
        signed = [k for k in sample.signed if np.linalg.norm(basis[k]) > _ROUNDING]
        if not set(sample.anchors) <= set(signed):
            return None
        parts, sizes = [basis[signed]], []
        for block in sample.blocks:
            stack = np.tensordot(basis.T, block, 1)
            image, _ = _split(np.concatenate(list(stack)))
            if image.size:
                parts.append(packed(image.T @ stack @ image))
                sizes.append(image.shape[1])
        A = np.concatenate(parts)
        effective, _ = _split(A)
        return A @ effective, shared_cone(0, len(signed), tuple(sizes)), basis @ effective

    @cached_property
    def _centre(self) -> tuple[Margin, Floats] | None:
        """The largest margin, and the variables there."""
        if self._lmi is None:
            return None
        A, cone, variables = self._lmi
        margin = maximise_margin(A, cone, self.solve)
        return None if margin.x is None else (margin, variables @ margin.x)

    def free_variables(self) -> list[int]:
        """Those that are no multiple of the scale on the whole span, the signed ones first."""
        _, moves = _split(self.basis[:1])
        free = np.flatnonzero(np.linalg.norm(self.basis @ moves, axis=1) > 1e-8).tolist()
        return sorted(free, key=lambda k: k not in self.sample.signed)

    def interval(self, variable: int) -> tuple[float, float]:
        """The values that a variable can have, with the scale at 1, in the model's own units."""
        assert self._lmi is not None
        A, cone, variables = self._lmi
        scale, own = variables[0], variables[variable]
        start, (_, moves) = scale / (scale @ scale), _split(scale[None])
        ends = []
        for side in (-1, 1):
            claim = self.solve(Problem(-side * own @ moves, A @ moves, A @ start, cone))
            y = usable(claim.x, len(moves.T))
            end = side * np.inf if y is None else own @ (start + moves @ y)
            is_far = claim.status == "unbounded" or abs(end) > _FAR
            ends.append(side * np.inf if is_far else end)
        unit = self.sample.columns[variable] / self.sample.columns[0]
        return ends[0] * unit, ends[1] * unit

    @property
    def has_interior(self) -> bool:
        """Whether only the equations make anything vanish."""
        return self._centre is not None and self._centre[0].low > _FLAT

    @property
    def is_feasible(self) -> bool:
        """Whether it seems to hold a proof."""
        if self._centre is None or self._centre[0].low < -_FLAT:
            return False
        return self.has_interior or bool(min(self._centre[1][self.sample.anchors]) > _LEAST_ANCHOR)

    def seems_to_need(self, equation: Equation) -> bool:
        """Whether the centre has a signed variable at 0, or a vector in a kernel, as that says."""
        assert self._centre is not None
        x = self._centre[1]
        if isinstance(equation, int):
            return equation in self.sample.signed and x[equation] < _NEGLIGIBLE
        return bool(abs(self.sample.rows(equation) @ x).max() < 10 * _NEGLIGIBLE)
