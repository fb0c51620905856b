"""Newton's method for a vector v in the cone with Gᵀv = h, down to the rounding of the data.

An engine leaves residuals of 1e-8 or so, and a false answer can hide in them. Here each block is
written as RRᵀ, so that it stays in the cone, and R is corrected until the equations hold.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, pack, square, unpack
from ctlyap.sdp.problem import Operator, dense

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

ROUNDING = 16 * float(np.finfo(float).eps)
"""The share of the terms of a sum that rounding may explain."""
_MOST_DENSE = 2e7
_MOST_STEPS = 50
_LEAST_SINGULAR_VALUE = 10 * math.sqrt(ROUNDING)
"""Along a direction with a smaller one, the square of a step matters as much as the step."""


@dataclass(frozen=True, eq=False)
class Factored:
    """The vector with `free` entries, then the squares of `roots`, then each block RRᵀ."""

    cone: Cone
    free: Floats
    roots: Floats
    factors: tuple[Floats, ...]

    @cached_property
    def vector(self) -> Floats:
        """The vector itself."""
        return np.concatenate([self.free, self.roots**2, *(pack(R @ R.T) for R in self.factors)])

    @cached_property
    def unknowns(self) -> Floats:
        """The free entries, the roots and the factors, in one vector."""
        return np.concatenate([self.free, self.roots, *self.factors], axis=None)

    def with_unknowns(self, unknowns: Floats) -> Factored:
        """The inverse of `unknowns`."""
        ends = np.cumsum([len(self.free), len(self.roots), *(R.size for R in self.factors)])
        free, roots, *parts = np.split(unknowns, ends[:-1])
        factors = tuple(part.reshape(R.shape) for part, R in zip(parts, self.factors, strict=True))
        return Factored(self.cone, free, roots, factors)

    def spectrum(self) -> Floats:
        """The eigenvalues that are not zero by construction."""
        singular = [np.linalg.svd(R, compute_uv=False) for R in self.factors]
        values = np.concatenate([self.roots, *singular]) ** 2
        return values[values > 0]

    def row_sizes(self) -> Floats:
        """For each unknown, its size, or that of its row in a factor."""
        rows = (np.linalg.norm(R, axis=1).repeat(R.shape[1]) for R in self.factors)
        return np.concatenate([np.abs(self.free), np.abs(self.roots), *rows])

    def is_singular(self) -> bool:
        """Whether a block has a smaller rank than it has rows that are not zero."""
        return any(R.any(axis=0).sum() < R.any(axis=1).sum() for R in self.factors)

    def flatness(self) -> float:
        """The least ratio of two nonzero eigenvalues of a block, once its diagonal is 1."""
        least = 1.0
        for R in self.factors:
            if R.any():
                units = _nonzero(np.linalg.norm(R, axis=1))
                values = np.linalg.svd(R / units[:, None], compute_uv=False)
                least = min(least, (values[values > 0][-1] / values[0]) ** 2)
        return float(least)

    def without_entries_below(self, size: float) -> Factored:
        """With zeros for the free entries and the diagonal entries that are smaller."""
        return replace(
            self,
            free=np.where(np.abs(self.free) < size, 0.0, self.free),
            roots=np.where(self.roots**2 < size, 0.0, self.roots),
            factors=tuple(np.where((R**2).sum(1)[:, None] < size, 0.0, R) for R in self.factors),
        )

    def change(self, step: Floats) -> Floats:
        """The vector's derivative along a step in the unknowns."""
        moves = self.with_unknowns(step)
        halves = (R @ move.T for R, move in zip(self.factors, moves.factors, strict=True))
        blocks = (pack(half + half.T) for half in halves)
        return np.concatenate([moves.free, 2 * self.roots * moves.roots, *blocks])

    def gradients(self, forms: Floats) -> Floats:
        """For each row g of `forms`, the gradient of g·v in the unknowns."""
        cone = self.cone
        parts = [forms[:, : cone.zero], 2 * self.roots * forms[:, cone.linear]]
        for R, rows in zip(self.factors, cone.blocks, strict=True):
            places, weights = square(len(R))
            parts.append((2 * (forms[:, rows][:, places] * weights) @ R).reshape(len(forms), -1))
        return np.concatenate(parts, axis=1)


def factored(cone: Cone, vector: Floats, least: float = 0.0) -> Factored:
    """`vector` without its eigenvalues up to `least`."""
    scalars = vector[cone.linear]
    factors = []
    for rows in cone.blocks:
        values, vectors = np.linalg.eigh(unpack(vector[rows]))
        factors.append(vectors[:, values > least] * np.sqrt(values[values > least]))
    roots = np.sqrt(np.where(scalars > least, scalars, 0.0))
    return Factored(cone, vector[: cone.zero], roots, tuple(factors))


class Sensitivity(NamedTuple):
    """What becomes of a solution when each equation changes by a small share of its terms."""

    factor: float
    """The change of a linear form, over that share: Σ|y| for the y with Jᵀy = its gradient."""
    loose_part: Callable[[Floats], Floats] | None
    """The projection on the y with Jᵀy = 0, which first order leaves open; None at full rank."""


@dataclass(frozen=True, eq=False)
class Equations:
    """Gᵀv = h. `sizes` is |G|, or more where an entry of G is itself a sum that cancelled."""

    G: Operator
    h: Floats
    sizes: Operator

    def terms(self, point: Factored) -> Floats:
        """For each equation, the size of the terms that it sums."""
        return np.asarray(point.cone.bounds(point.vector) @ self.sizes + np.abs(self.h))

    def residuals(self, point: Factored) -> Floats:
        """Gᵀv − h, each as a share of its terms."""
        return np.asarray((point.vector @ self.G - self.h) / _nonzero(self.terms(point)))

    def hold_at(self, point: Factored) -> bool:
        """Whether rounding explains every residual."""
        return bool(np.abs(self.residuals(point)).max(initial=0) <= ROUNDING)

    def is_large(self, point: Factored) -> bool:
        """Whether a dense Jacobian is out of the question."""
        return len(self.h) * max(len(point.unknowns), 2 * point.cone.rows) > _MOST_DENSE

    def newton(self, point: Factored, keep_zeros: bool = False) -> Iterator[Factored]:
        """The point, and its corrections while they help. With `keep_zeros`, zeros stay."""
        moving = (point.unknowns != 0) | (not keep_zeros)
        least, stalls = math.inf, 0
        for _ in range(_MOST_STEPS):
            yield point
            terms = self.terms(point)
            # An equation between small entries counts as much as any other, within limits.
            units = _nonzero(np.maximum(terms, 1e-7 * terms.max(initial=0)))
            residuals = (point.vector @ self.G - self.h) / units
            error = float(np.abs(residuals).max(initial=0))
            stalls = 0 if error < 0.85 * least else stalls + 1
            least = min(least, error)
            if stalls > 2 or not ROUNDING / 16 < error < math.inf:
                return
            # With this damping, the square of a step is no larger than the error that it removes.
            try:
                step = self._step(point, units, residuals, moving, math.sqrt(error) / 2)
            except np.linalg.LinAlgError:
                return
            point = point.with_unknowns(point.unknowns - step)

    def finished(self, point: Factored) -> Floats:
        """The vector after one linear correction, if the residuals are too small to matter.

        It removes the last digits, which Newton's method cannot where the point is nearly singular.
        The vector may then lie outside the cone by as little.
        """
        residuals = self.residuals(point)
        if self.is_large(point) or not ROUNDING < np.abs(residuals).max(initial=0) < 1e-9:
            return point.vector
        sizes = point.cone.bounds(point.vector)
        J = dense(self.G).T * sizes / _nonzero(self.terms(point))[:, None]
        return np.asarray(point.vector - sizes * np.linalg.lstsq(J, residuals, 1e-6)[0])

    def _step(
        self, point: Factored, units: Floats, residuals: Floats, moving: np.ndarray, damping: float
    ) -> Floats:
        """The d that minimises |Jd − residuals|² + damping²·|d|², as Levenberg and Marquardt do."""
        if self.is_large(point):
            from scipy.sparse.linalg import lsqr

            implicit = self._implicit_jacobian(point, units, moving)
            found = lsqr(implicit, residuals, damp=damping, atol=1e-9, btol=1e-9, iter_lim=500)
            return np.asarray(found[0])
        J = (point.gradients(dense(self.G).T) / units[:, None]) * moving
        if len(J) < J.shape[1]:
            return np.asarray(np.linalg.solve(_damped(J @ J.T, damping), residuals) @ J)
        return np.linalg.solve(_damped(J.T @ J, damping), residuals @ J)

    def _implicit_jacobian(
        self, point: Factored, units: Floats, moving: np.ndarray
    ) -> LinearOperator[np.float64]:
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            (len(units), len(moving)),
            lambda step: point.change(step * moving) @ self.G / units,
            lambda y: point.gradients((self.G @ (y / units))[None])[0] * moving,
            dtype=float,
        )

    def sensitivity(self, point: Factored, form: Floats, sizes: Floats) -> Sensitivity:
        """How form·v moves with the equations, for unknowns of these `sizes`; 0 holds one fixed.

        Where the Jacobian is large, its rank is not examined: the point must not be singular.
        """
        terms, gradient = self.terms(point), point.gradients(form[None])[0] * sizes
        units = _nonzero(terms)
        if self.is_large(point):
            from scipy.sparse.linalg import lsqr

            implicit = self._implicit_jacobian(point, units, sizes)
            y = lsqr(implicit.T, gradient, iter_lim=500)[0]
            return Sensitivity(float(np.abs(y).sum()), loose_part=None)
        J = point.gradients(dense(self.G).T) / units[:, None] * sizes
        left, values, right = np.linalg.svd(J, full_matrices=False)
        firm = values > _LEAST_SINGULAR_VALUE
        multipliers = left[:, firm] @ (right[firm] @ gradient / values[firm])

        def loose_part(y: Floats) -> Floats:
            return np.asarray(y - left[:, firm] @ (y * units @ left[:, firm]) / units)

        is_regular = firm.sum() == np.count_nonzero(terms)
        return Sensitivity(float(np.abs(multipliers).sum()), None if is_regular else loose_part)


def _damped(gram: Floats, damping: float) -> Floats:
    """With damping² on the diagonal, and a little more, which rounding cannot swallow."""
    return gram + np.diag(damping**2 + ROUNDING / 8 * gram.diagonal())


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)
