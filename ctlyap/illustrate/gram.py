"""Vectors of low dimension that minimise a quantity under linear constraints on their products."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import solve
from ctlyap.illustrate.floats import Quantity
from ctlyap.sdp.cone import Cone, Floats, pack, unpack
from ctlyap.sdp.problem import Problem

_MOST_POLISHED = 120
"""Coordinates beyond which a local search takes longer than it is worth."""


class GramProblem:
    """Minimise `goal` where `unit` is 1, each of `bounds` is at least 0 and each of `zeros` is 0.

    `sizes` are typical lengths of the basis vectors. A small trace term picks short vectors.
    """

    def __init__(
        self,
        goal: Quantity,
        unit: Quantity,
        bounds: Sequence[Quantity],
        zeros: Sequence[Quantity],
        sizes: Floats,
    ) -> None:
        lengths = np.outer(sizes, sizes)
        # A value is about as large as the products that an inequality sets beside it.
        heights = [
            float(abs(q.matrix * lengths).max() / abs(q.weights).max())
            for q in bounds
            if q.weights.any()
        ]
        height = float(np.median(heights or [1.0])) or 1.0
        largest = max(abs(unit.matrix * lengths).max(), height * abs(unit.weights).max(initial=0))
        self.size = len(sizes)
        self.sizes = sizes / largest**0.5
        self.height = height / largest
        self.goal, self.unit = self._row(goal), self._row(unit)
        self.goal[: self.size**2] += 1e-7 * np.eye(self.size).ravel()
        self.bounds, self.zeros = self._normalised(bounds), self._normalised(zeros)

    def _row(self, quantity: Quantity) -> Floats:
        matrix = quantity.matrix * np.outer(self.sizes, self.sizes)
        return np.concatenate([matrix.ravel(), quantity.weights * self.height])

    def _normalised(self, quantities: Sequence[Quantity]) -> Floats:
        rows = [row / np.abs(row).max() for row in map(self._row, quantities) if row.any()]
        return np.array(rows).reshape(-1, len(self.goal))

    def solve(self, engine: str | Engine) -> tuple[Floats, Floats] | None:
        """The basis vectors as rows, in the least dimension found, and the function values."""
        if (relaxed := self._relaxed(engine)) is None:
            return None
        gram, values = relaxed
        eigenvalues, axes = np.linalg.eigh(gram)
        factor = axes * np.sqrt(eigenvalues.clip(0))
        basis = factor[:, eigenvalues > 1e-11 * eigenvalues[-1]][:, ::-1]
        return self.lowered(basis * self.sizes[:, None], values * self.height)

    def lowered(self, basis: Floats, values: Floats) -> tuple[Floats, Floats]:
        """From a minimiser whose leading coordinates matter most, one in a lower dimension."""
        basis, values = self._of_least_rank(basis / self.sizes[:, None], values / self.height)
        return basis * self.sizes[:, None], values * self.height

    def _of_least_rank(self, basis: Floats, values: Floats) -> tuple[Floats, Floats]:
        """A minimiser in as few of the basis's leading coordinates as a local search can find."""
        least = float(self.goal @ _lifted(basis, values))
        for rank in range(1, min(basis.shape[1], _MOST_POLISHED // self.size) + 1):
            vectors, heights = self._polished(basis[:, :rank], values)
            # Rounding leaves a root of itself in what should vanish.
            rounded = (vectors * (abs(vectors) > 1e-2), heights * (abs(heights) > 1e-6))
            for trial in (rounded, (vectors, heights)):
                if self._is_minimiser(_lifted(*trial), least):
                    return trial
        return basis, values

    def _is_minimiser(self, point: Floats, least: float) -> bool:
        unit = self.unit @ point
        violation = max([0, *-self.bounds @ point, *abs(self.zeros @ point)])
        # Doing better than the relaxation shows that a small violation is being exploited.
        excess = self.goal @ point - least * unit
        return bool(unit > 0.5 and violation <= 1e-10 and -3e-8 <= excess <= 1e-6)

    def _relaxed(self, engine: str | Engine) -> tuple[Floats, Floats] | None:
        """The Gram matrix and the values that minimise the goal in any dimension."""
        rows = np.concatenate([[self.goal, self.unit], self.zeros, self.bounds])
        squares = [pack(row[: self.size**2].reshape(self.size, -1)) for row in rows]
        costs, *packed = np.concatenate([squares, rows[:, self.size**2 :]], axis=1)
        entries = len(squares[0])
        A = np.concatenate([packed, np.eye(entries, len(costs))])
        cone = Cone(1 + len(self.zeros), len(self.bounds), (self.size,))
        found = solve(
            Problem(costs, A, -np.eye(1, len(A))[0], cone), engine, accuracy=1e-10, retry=False
        )
        if found.status in ("infeasible", "unbounded") or found.x is None:
            return None
        return unpack(found.x[:entries]), found.x[entries:]

    def _polished(self, basis: Floats, values: Floats) -> tuple[Floats, Floats]:
        """A local minimiser among the vectors of this dimension."""

        def parts(x: Floats) -> tuple[Floats, Floats]:
            return x[: basis.size].reshape(basis.shape), x[basis.size :]

        def slopes(rows: Floats, x: Floats) -> Floats:
            squares = rows[:, : self.size**2].reshape(-1, self.size, self.size)
            moved = 2 * (squares @ parts(x)[0]).reshape(len(rows), basis.size)
            return np.concatenate([moved, rows[:, self.size**2 :]], axis=1)

        def constraint(kind: str, rows: Floats, level: float) -> Any:
            return {
                "type": kind,
                "fun": lambda x: rows @ _lifted(*parts(x)) - level,
                "jac": lambda x: slopes(rows, x),
            }

        # As pairs of inequalities with a little room, equalities may be redundant.
        rows = np.concatenate([self.bounds, self.zeros, -self.zeros])
        search: Any = minimize
        found = search(
            lambda x: float(self.goal @ _lifted(*parts(x))),
            np.concatenate([basis.ravel(), values]),
            jac=lambda x: slopes(self.goal[None], x)[0],
            constraints=[constraint("eq", self.unit[None], 1), constraint("ineq", rows, -1e-13)],
            method="SLSQP",
            options={"ftol": 1e-14, "maxiter": 250},
        )
        return parts(found.x)


def _lifted(basis: Floats, values: Floats) -> Floats:
    """The Gram matrix and the values, in which every quantity is linear."""
    return np.concatenate([(basis @ basis.T).ravel(), values])
