"""A function of a class F(μ, L) through given points, gradients and values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ctlyap.errors import ModelError
from ctlyap.sdp.cone import Floats

_RIDGE = 1e-14
"""Makes the best mixture of the pieces unique."""


@dataclass(frozen=True, eq=False)
class Interpolant:
    """μ|x|²/2, plus the Moreau envelope of a maximum of affine functions, one for each point.

    It has curvature between `mu`, which may be negative, and `L`, whatever the data are. It passes
    through them if they meet the interpolation inequalities.
    """

    mu: float
    L: float
    points: Floats = field(repr=False)
    gradients: Floats = field(repr=False)
    values: Floats = field(repr=False)

    def value(self, x: ArrayLike) -> float:
        """f(x)."""
        point = self._vector(x)
        return self._envelope(point, 0.0)[0] + self.mu * float(point @ point) / 2

    __call__ = value

    def gradient(self, x: ArrayLike) -> Floats:
        """The gradient; at a kink, the subgradient of the nearest given point."""
        point = self._vector(x)
        return self._envelope(point, 0.0)[1] + self.mu * point

    def prox(self, x: ArrayLike, step: float) -> Floats:
        """The minimiser over u of f(u) + |u − x|²/(2·step)."""
        shrink = 1 + step * self.mu
        if shrink <= 0:
            raise ModelError(f"a proximal step of {step:g} is too long for this nonconvex function")
        point = self._vector(x) / shrink
        return point - step / shrink * self._envelope(point, step / shrink)[1]

    def _vector(self, x: ArrayLike) -> Floats:
        point = np.atleast_1d(np.asarray(x, dtype=float))
        if point.shape != self.points.shape[1:]:
            raise ModelError(f"this function takes a point of dimension {self.points.shape[1]}")
        return point

    @cached_property
    def pieces(self) -> tuple[Floats, Floats]:
        """The slope of each affine function, and its value at 0."""
        slopes = self.gradients - self.mu * self.points
        moves = slopes / (2 * (self.L - self.mu)) - self.points
        return slopes, self._excess + np.sum(slopes * moves, axis=1)

    @property
    def _excess(self) -> Floats:
        """f − μ|x|²/2 at the points."""
        return np.asarray(self.values - self.mu * np.sum(self.points**2, axis=1) / 2)

    @property
    def _misfit(self) -> float:
        """Without smoothing, the most by which one point's piece lies above another point."""
        slopes, offsets = self.pieces
        return abs(float((offsets + self.points @ slopes.T - self._excess[:, None]).max()))

    def _envelope(self, x: Floats, step: float) -> tuple[float, Floats]:
        """The value and gradient of f − μ|x|²/2, smoothed further by `step`."""
        if self.mu == self.L:
            return 0.0, np.zeros_like(x)
        slopes, offsets = self.pieces
        width = 1 / (self.L - self.mu) + step
        heights = offsets + slopes @ x
        if not width:
            # Ties are the rule at the given points, where inequalities are tight up to rounding.
            tied = heights >= heights.max() - 2 * self._misfit - 1e-14 * np.abs(self.values).max()
            distances = np.where(tied, np.sum((x - self.points) ** 2, axis=1), np.inf)
            return float(heights.max()), slopes[distances.argmin()]
        mixture = _on_simplex(slopes * width**0.5, heights)
        slope = mixture @ slopes
        return float(mixture @ heights - width * slope @ slope / 2), slope


def _on_simplex(S: Floats, c: Floats) -> Floats:
    """Maximise c·a − |Sᵀa|²/2 over a ≥ 0 with sum 1, by an active-set method."""
    squares = np.einsum("ij,ij->i", S, S)
    size = max(float(squares.max()), float(np.ptp(c))) or 1.0
    S, c = S / size**0.5, (c - c.max()) / size
    active = [int(np.argmax(c - squares / (2 * size)))]
    a = np.zeros(len(c))
    a[active] = 1
    for _ in range(10 * len(c)):
        # The maximiser with sum 1 on the active coordinates, whatever its signs.
        ones = np.ones((len(active), 1))
        target = np.zeros(len(c))
        Q = S[active] @ S[active].T + _RIDGE * np.eye(len(active))
        system = np.block([[Q, ones], [ones.T, np.zeros((1, 1))]])
        target[active] = np.linalg.solve(system, np.append(c[active], 1))[:-1]
        if blocked := [i for i in active if target[i] < 0]:
            share, leaving = min((a[i] / (a[i] - target[i]), i) for i in blocked)
            a += share * (target - a)
            active.remove(leaving)
            continue
        a = target
        gains = c - S @ (a @ S) - _RIDGE * a
        if gains.max() <= gains[active].max() + 1e-16:
            break
        active.append(int(gains.argmax()))
    return a
