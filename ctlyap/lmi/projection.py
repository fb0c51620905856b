"""Whether a subspace meets the inside of a cone, by the projective method of Nemirovski.

In coordinates where some inner point of the cone is the identity I, split I = P + R, with P in the
subspace and R orthogonal to it. If P is inside the cone, it is a point. If R is in the cone, there
is none. Otherwise the next coordinates are those in which (I + γR)⁻¹ is the identity, for the γ
with the largest determinant of I + γR.

A step costs a tenth of an engine's, and the coordinates of a near question leave few to take. So
this suits the hundred small questions of `support`. Its answers are hints, and are not checked.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Floats, triangle, unpack

_STEP_LENGTHS = np.concatenate([np.geomspace(1e-4, 0.4, 12), np.linspace(0.5, 0.95, 10)])
"""As shares of the way to the cone's boundary."""
_LONGEST_STEP = 1e5


class Subspace(NamedTuple):
    """The points (rows @ y, Σ y[j]·blocks[0][j], Σ y[j]·blocks[1][j], …)."""

    rows: Floats
    blocks: Sequence[Floats]


class Coordinates(NamedTuple):
    """Each row is multiplied by its weight, and each block M becomes W·M·Wᵀ for its root W."""

    weights: Floats
    roots: Sequence[Floats]


class Projection(NamedTuple):
    """The outcome of `project`."""

    y: Floats | None
    """A point inside the cone, or None."""
    coordinates: Coordinates
    axes: Floats
    """y + axes @ u is about inside for |u| < 1. The direction of y itself is left out."""
    steps: int


def project(space: Subspace, start: Coordinates, most_steps: int, centring: float) -> Projection:
    """A point at which R is shorter than `centring`, which puts it near the middle of the set."""
    weights, roots = start
    cuts = np.cumsum([len(weights), *(len(W) * (len(W) + 1) // 2 for W in roots)])[:-1]
    identity = np.concatenate([np.ones(len(weights)), *(_packed(np.eye(len(W))) for W in roots)])
    for step in range(1, most_steps + 1):
        blocks = (_packed(W @ M @ W.T).T for W, M in zip(roots, space.blocks, strict=True))
        Q, T = np.linalg.qr(np.concatenate([space.rows * weights[:, None], *blocks]))
        P = identity @ Q
        linear, *packed = np.split(identity - Q @ P, cuts)
        spectra = [np.linalg.eigh(unpack(part)) for part in packed]
        levels = np.concatenate([linear, *(values for values, _ in spectra)])
        if levels @ levels < centring**2 and levels.max() < 0.9:
            if not T.diagonal().all():
                break
            axes = np.linalg.inv(T)
            y = axes @ P
            across = axes - np.outer(y, P) / (P @ P)
            return Projection(y, Coordinates(weights, roots), across, step)
        if not levels.min() < 0:
            break
        lengths = _STEP_LENGTHS * min(-1 / levels.min(), _LONGEST_STEP)
        length = lengths[np.log1p(np.outer(lengths, levels)).sum(axis=1).argmax()]
        weights = weights * (1 + length * linear)
        roots = [
            (vectors * np.sqrt(1 + length * values)).T @ W
            for (values, vectors), W in zip(spectra, roots, strict=True)
        ]
    return Projection(None, start, np.zeros(0), step)


def _packed(matrices: Floats) -> Floats:
    rows, columns, weights = triangle(matrices.shape[-1])
    return np.asarray(matrices[..., rows, columns] * weights)
