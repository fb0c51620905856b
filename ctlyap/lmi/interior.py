"""Whether an LMI has a point strictly inside its cone, when its data has been rounded.

The verdict is `feasible` if a point has a margin that the rounding cannot explain, and `infeasible`
if a ray passes the check of `rays`. Both checks are made on the data as given. Everything else here
only looks for such a point or ray.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctlyap.algebra.matrices import from_floats
from ctlyap.lmi.margin import Margin, Solve, Verdict, maximise_margin
from ctlyap.lmi.reduction import smallest_face
from ctlyap.sdp.cone import Cone, Floats, Indices, shared_cone, square, triangle, unpack
from ctlyap.sdp.polish import ROUNDING
from ctlyap.sdp.problem import Problem, dense
from ctlyap.sdp.rays import ray_near
from ctlyap.sdp.scaling import without_units

UNDECIDED = "no point has a margin beyond the rounding of the data, and no ray passes the check"
_RECENTRINGS = 3
_DEPENDENT = 1e-13


class Inequalities(NamedTuple):
    """M·(1, x) lies in the cone, and strictly inside in the constraints whose rows are `strict`.

    M has no packing weights. `sizes` is |M|, or more where an entry is a sum that cancelled.
    """

    M: Floats
    sizes: Floats
    cone: Cone
    strict: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> Inequalities:
        """The constraints of a problem, none of which is strict."""
        weights, b = problem.cone.weights[:, None], problem.b
        M, sizes = np.c_[b, dense(problem.A)], np.c_[np.abs(b), dense(problem.magnitudes)]
        return cls(M / weights, sizes / weights, problem.cone, np.zeros(len(b), dtype=bool))


class Decision(NamedTuple):
    """A verdict, with its point x or its ray."""

    verdict: Verdict
    x: Floats | None = None
    ray: Floats | None = None
    """Packed. None also if there is a ray only on the face of the cone that structure dictates."""
    prices: Floats | None = None
    """With x: a small change D of M changes the margin by prices·D·(1, x)."""
    margin: float = math.nan
    solves: int = 0
    is_regular: bool = True
    """Of the ray: see `Ray`."""


class Interior:
    """The inequalities made homogeneous, on the face that their structure dictates, and scaled.

    The anchor τ multiplies the constants, and τ > 0 is one more strict inequality. The rows
    that must vanish join the equalities.
    """

    def __init__(self, given: Inequalities) -> None:
        self._equalities = zero = given.cone.zero
        whole = shared_cone(zero, given.cone.nonnegative + 1, given.cone.psd)
        first = np.eye(1, given.M.shape[1])
        M, sizes = (np.insert(part, zero, first, axis=0) for part in (given.M, given.sizes))
        strict = np.insert(given.strict, zero, True)
        kept, self._face = _face(M, whole, strict)
        self._order = np.r_[np.setdiff1d(np.arange(whole.rows), kept), kept]
        self._cone = replace(self._face, zero=whole.rows - len(kept))
        weights = self._cone.weights[:, None]
        scaled = without_units(M[self._order] * weights, self._cone)
        self._M, self._rows, self._columns = scaled.A, scaled.rows, scaled.columns
        self._sizes = sizes[self._order] * weights * scaled.rows[:, None] * scaled.columns
        self._gain = self._cone.identity * strict[self._order]

    @cached_property
    def _equalities_inverse(self) -> Floats:
        return np.linalg.pinv(self._M[: self._cone.zero], rtol=_DEPENDENT)

    def holds_at(self, x: Floats) -> bool:
        """Whether x meets the equalities up to rounding, and the rest with a margin beyond that.

        The margin also covers the move that would make the equalities exact.
        """
        point, zero = np.r_[1.0, x] / self._columns, self._cone.zero
        slack, noise = self._M @ point, ROUNDING * (self._sizes @ np.abs(point))
        missed = np.abs(slack[:zero])
        if not np.isfinite(noise).all():
            return False
        if (missed > 16 * ROUNDING * self._sizes[:zero].sum(1) * np.abs(point).max()).any():
            return False
        moves = np.abs(self._M[zero:] @ self._equalities_inverse) @ (missed + noise[:zero])
        return self._face.holds_despite(slack[zero:], noise[zero:] + moves)

    def decide(self, solve: Solve, hint: Floats | None = None) -> Decision:
        """Maximise the margin. While that decides nothing, recentre on its point and repeat.

        `hint` is the ray of a similar problem. Near the end of feasibility, it is a better start
        for Newton's method than an engine's multipliers.
        """
        try:
            return self._decide(solve, hint)
        except np.linalg.LinAlgError:  # The data or an engine's point overflowed.
            return Decision("unknown")

    def _decide(self, solve: Solve, hint: Floats | None) -> Decision:
        zero, face = self._cone.zero, self._face
        basis = _null_space(self._M[:zero])
        basis = basis[:, _independent(self._M[zero:] @ basis)[0]]
        A, changes = self._M[zero:] @ basis, list[_Congruence]()
        centre: Floats | None = None  # The point before any recentring, which a ray's check needs.
        while True:
            margin = maximise_margin(A, face, solve) if A.shape[1] else Margin("infeasible")
            solves = len(changes) + 1
            if margin.dual is None and margin.verdict == "unknown":
                return Decision("unknown", solves=solves)
            # Without multipliers, the identity itself was seen to separate.
            dual = face.identity if margin.dual is None else margin.dual
            dual = self._multipliers(dual / (dual @ face.identity), changes)
            found = None if margin.x is None else basis @ margin.x
            centre = centre if changes else found
            if found is not None and margin.low > 0:
                point = found * self._columns
                if self.holds_at(x := point[1:] / point[0]):
                    prices = self._as_given(dual * self._cone.weights) * point[0]
                    return Decision("feasible", x, prices=prices, margin=margin.low, solves=solves)
            for guess in [dual] if hint is None or changes else [self._from_given(hint), dual]:
                ray = ray_near(guess, centre, self._cone, self._M, self._sizes, self._gain)
                if ray is not None:
                    whole = self._as_given(ray.vector) if zero == self._equalities else None
                    return Decision(
                        "infeasible",
                        ray=whole,
                        margin=margin.low,
                        solves=solves,
                        is_regular=ray.is_regular,
                    )
            inside = margin.centre(face)
            if inside is None or len(changes) == _RECENTRINGS:
                return Decision("unknown", margin=margin.low, solves=solves)
            changes.append(_Congruence(face, inside))
            A = changes[-1](A)

    def _multipliers(self, dual: Floats, changes: list[_Congruence]) -> Floats:
        """The multipliers of all rows, from those of the recentred face."""
        for change in reversed(changes):
            dual = change.adjoint(dual)
        return np.concatenate([-dual @ self._M[self._cone.zero :] @ self._equalities_inverse, dual])

    def _as_given(self, dual: Floats) -> Floats:
        """Multipliers in the order and the units of the given rows."""
        result = np.empty(len(dual))
        result[self._order] = dual * self._rows
        return np.delete(result, self._equalities)

    def _from_given(self, ray: Floats) -> Floats:
        """The inverse of `_as_given`. The multiplier of τ > 0 makes up for the constants."""
        dual = np.insert(ray, self._equalities, 0.0)[self._order] / self._rows
        first = self._cone.zero
        dual[first] = -(dual @ self._M[:, 0]) / self._M[first, 0]
        return np.asarray(dual)


def _face(M: Floats, cone: Cone, strict: np.ndarray) -> tuple[Indices, Cone]:
    """The rows that need not vanish, and their cone."""
    rows = M[np.r_[: cone.zero, cone.diagonal]]
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
    if np.linalg.matrix_rank(rows, rtol=1e-10) == len(rows):  # No diagonal entries can cancel.
        return np.arange(cone.zero, cone.rows), shared_cone(0, cone.nonnegative, cone.psd)
    data = from_floats(np.stack([M, np.zeros_like(M)]))
    return smallest_face(data, cone, np.flatnonzero(strict))[:2]


def _independent(A: Floats) -> tuple[Indices, Floats]:
    """Columns that span the range of A, and each other column's weights in them, in order."""
    from scipy.linalg import qr, solve_triangular

    if not A.size:
        return np.arange(0), np.zeros((0, A.shape[1]))
    R, order = qr(A, mode="r", pivoting=True)
    rank = int((np.abs(R.diagonal()) > _DEPENDENT).sum())
    weights = solve_triangular(R[:rank, :rank], R[:rank, rank:]) if rank else R[:0]
    return order[:rank].astype(np.intp), weights[:, np.argsort(order[rank:])].astype(float)


def _null_space(E: Floats) -> Floats:
    """A basis of the solutions of Ex = 0, in which the free variables keep their units."""
    solved, weights = _independent(E)
    basis = np.delete(np.eye(E.shape[1]), solved, axis=1)
    basis[solved] = -weights
    return basis


class _Congruence:
    """S ↦ L⁻¹ S L⁻ᵀ for each block, which takes the point LLᵀ to the identity."""

    def __init__(self, cone: Cone, centre: Floats) -> None:
        self._cone, self._scalars = cone, 1 / centre[cone.linear]
        blocks = (unpack(centre[rows]) for rows in cone.blocks)
        self._inverses = [np.linalg.inv(np.linalg.cholesky(block)) for block in blocks]

    def __call__(self, A: Floats) -> Floats:
        """The change of each column."""
        return self._applied(A.T, self._inverses).T

    def adjoint(self, dual: Floats) -> Floats:
        """The map that takes multipliers back."""
        return np.asarray(self._applied(dual[None], [T.T for T in self._inverses])[0])

    def _applied(self, vectors: Floats, changes: list[Floats]) -> Floats:
        parts = [vectors[:, self._cone.linear] * self._scalars]
        for T, block in zip(changes, self._cone.blocks, strict=True):
            (places, inverse_weights), (rows, columns, weights) = square(len(T)), triangle(len(T))
            changed = T @ (vectors[:, block][:, places] * inverse_weights) @ T.T
            parts.append(changed[:, rows, columns] * weights)
        return np.concatenate(parts, axis=1)
