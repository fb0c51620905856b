"""Few variables with which an LMI stays feasible, by backward elimination in floats.

The variables that matter least are set to 0 together, and if that fails, half as many are. A set
with few variables seldom has an interior. So what plainly vanishes is taken out, and the other
constraints are relaxed by ε times the trace of them all. The outcome is a hint, and no solution.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ctlyap.lmi.family import Family
from ctlyap.lmi.projection import Coordinates, Subspace, project
from ctlyap.lmi.scaled import row_units
from ctlyap.sdp.cone import Floats, Indices, square

_STEPS_OF_A_TRIAL = 40
_LEAST_ANCHOR = 1e-2
"""The share of its size, beside the trace, that the anchor keeps."""
_NOTHING = 1e-13
"""A row or a singular value below this is rounding, as the columns have length 1."""


class Sparse(NamedTuple):
    """A point of the relaxed LMI, near the middle of those that use only the variables `kept`."""

    kept: Indices
    x: Floats
    leeway: Floats
    """How far each variable may surely move."""
    coordinates: Coordinates
    empty: Sequence[NDArray[np.bool_]] = ()
    """The rows of each block that vanish with so few variables."""


class Pruning:
    """The member θ of a family, and a point that loses its variables in at most `steps` steps."""

    def __init__(self, family: Family, theta: fmpq, point: Sequence[fmpq], steps: int) -> None:
        cone, data = family.cone, family.in_floats()
        A = (data[0] + float(theta) * data[1]) * row_units(family, cone, data)[:, None]
        self._units = np.linalg.norm(A[cone.linear.stop :], axis=0)
        self._units[self._units == 0] = 1
        A /= self._units
        self._steps = steps
        self._equalities = _normalised(A[: cone.zero])
        self._signed = np.nonzero(A[cone.linear])[1]
        """The variable of each inequality, which only says that it is nonnegative."""
        self._blocks = [
            np.moveaxis(A[block][square(size)[0]], -1, 0)
            for size, block in zip(cone.psd, cone.blocks, strict=True)
        ]
        self._trace: Floats = np.sum([M.trace(axis1=1, axis2=2) for M in self._blocks], axis=0)
        self._trace[self._signed] += 1

        x = np.array([float(value) for value in point]) * self._units
        x /= self._trace @ x
        self.anchor = float(x[0])
        """Its share of the trace at the given point."""
        spectra = [np.linalg.eigh(np.tensordot(x, M, 1)) for M in self._blocks]
        levels = np.concatenate([values for values, _ in spectra])
        margin = levels[levels > 1e-15].min(initial=1.0)
        self._epsilon = max(min(1e-10, margin / 100, self.anchor * 1e-5), 1e-14)
        roots = [(V / np.sqrt(np.abs(values) + self._epsilon)).T for values, V in spectra]
        coordinates = Coordinates(1 / (x[self._signed] + self._epsilon), roots)
        self.points = [Sparse(np.arange(len(x)), x, np.abs(x), coordinates)]
        """Each has no more variables than the one before."""
        self.without(())
        middle = self.points[-1].x
        self.anchor = max(self.anchor, float(middle[0] / (self._trace @ middle)))

    def values(self, point: Sparse) -> Floats:
        """The family's variables at a point."""
        return np.asarray(point.x / self._units)

    def drop_first(self, groups: Iterable[set[int]]) -> None:
        """Drop the first of these groups of variables that can go."""
        kept = set(self.points[-1].kept.tolist())
        needed = kept - set(self._removable(kept))
        for group in groups:
            if not group & kept or (not group & needed and self.without(group)):
                return

    def drop_negligible(self) -> None:
        """Drop at once all the variables that are next to 0, or else the smallest of them."""
        kept, x = self.points[-1][:2]
        for share in (1e-5, 1e-7):
            tiny = set(kept[np.abs(x[kept]) < share * self._trace @ x].tolist()) - {0}
            if not tiny or self.without(tiny):
                return

    def prune(self, among: Collection[int], share: float = 1.0) -> None:
        """Drop as many of these variables as can go, in that share of the steps that are left."""
        left, count, reserve = set(among), len(among), self._steps * (1 - share)
        while self._steps > reserve and (order := self._removable(left)):
            count = min(count, max(1, 2 * len(order) // 3))
            if self.without(set(order[:count])):
                count *= 2
            elif count == 1:
                left.remove(order[0])
            else:
                count //= 2

    def _removable(self, among: Collection[int]) -> list[int]:
        """Those that may reach 0, the nearest first. The set is within its degree of the middle."""
        kept, x, leeway = self.points[-1][:3]
        degree = np.isin(self._signed, kept).sum() + sum(M.shape[1] for M in self._blocks)
        distances = {k: abs(x[k]) / (leeway[k] + 1e-300) for k in kept.tolist() if k in among}
        near = [k for k, distance in distances.items() if distance < 3 * degree]
        return sorted(near, key=distances.__getitem__)

    def without(self, dropped: Collection[int], centring: float = 0.9) -> bool:
        """Set these variables to 0, if the relaxed LMI allows it."""
        last = self.points[-1]
        self._steps -= 1
        N, empty = self._face([k for k in last.kept.tolist() if k not in dropped])
        is_kept = np.linalg.norm(N, axis=1) > _NOTHING
        if not is_kept[0]:
            return False
        rows = is_kept[self._signed]
        start = Coordinates(last.coordinates.weights[rows], last.coordinates.roots)
        space = self._relaxed(N, self._signed[rows], empty)
        found = project(space, start, _STEPS_OF_A_TRIAL, centring)
        self._steps -= found.steps
        if found.y is None:
            return False
        weights = np.zeros(len(rows))
        weights[rows] = found.coordinates.weights
        coordinates = Coordinates(weights, found.coordinates.roots)
        leeway = np.linalg.norm(N @ found.axes, axis=1)
        self.points.append(Sparse(np.flatnonzero(is_kept), N @ found.y, leeway, coordinates, empty))
        return True

    def _face(self, kept: list[int]) -> tuple[Floats, list[NDArray[np.bool_]]]:
        """Columns that span the solutions in these variables, and each block's empty rows.

        A diagonal entry vanishes with its row if it is 0, or a negative multiple of another one.
        """
        N = np.eye(len(self._trace))[:, kept]
        equalities, count = self._equalities, -1
        cuts = np.cumsum([len(self._signed), *(M.shape[1] for M in self._blocks)])[:-1]
        diagonals = np.concatenate([M.diagonal(axis1=1, axis2=2).T for M in self._blocks])
        while True:
            _, sizes, directions = np.linalg.svd(equalities @ N)
            N = N @ directions[np.count_nonzero(sizes > _NOTHING) :].T
            forms = np.concatenate([N[self._signed], diagonals @ N])
            is_zero = np.linalg.norm(forms, axis=1) < _NOTHING
            units = _normalised(forms) * ~is_zero[:, None]
            is_zero |= (units @ units.T < _NOTHING - 1).any(axis=1)
            signs, *empty = np.split(is_zero, cuts)
            if is_zero.sum() == count or not N.size:
                return N, empty
            count = is_zero.sum()
            rows = (
                M[:, own].reshape(len(M), -1).T for M, own in zip(self._blocks, empty, strict=True)
            )
            equalities = np.concatenate([np.eye(len(N))[self._signed[signs]], *rows])

    def _relaxed(self, N: Floats, signed: Indices, empty: list[NDArray[np.bool_]]) -> Subspace:
        """An empty row keeps the diagonal entry that it had last, so that it binds nothing."""
        last, trace = self.points[-1], self._trace @ N
        rows = N[signed] + self._epsilon * trace
        rows[0] = N[0] - _LEAST_ANCHOR * self.anchor * trace
        blocks = []
        for M, W, own in zip(self._blocks, last.coordinates.roots, empty, strict=True):
            entries = np.square(np.linalg.inv(W)).sum(axis=1) / (self._trace @ last.x)
            added = np.diag(np.where(own, entries, self._epsilon))
            blocks.append(np.tensordot(N.T, M, 1) + np.multiply.outer(trace, added))
        return Subspace(rows, blocks)


def _normalised(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
