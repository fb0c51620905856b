"""For many z at once, in floats: outputs and values that seem to meet the classes' inequalities.

The inequalities are F(z^k) > 0, as in check.py. They are linear in the function values, and in the
Gram matrix G of the outputs. With one call a step G is a number, which may be 1, and they leave an
interval for the value, or for a flow one number. With several calls, they are a small semidefinite
program.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctlyap.analysis.slow.batch import hermitian_basis, interior_points
from ctlyap.analysis.slow.check import Complexes
from ctlyap.analysis.slow.loop import Loop
from ctlyap.sdp.cone import Floats


class Solutions(NamedTuple):
    """For each z: the outputs are basis·u, where u·uᴴ = G; and the values are unit·y."""

    basis: Complexes
    unit: Floats
    y: Floats
    """G's coordinates, and then the values. They are NaN if that z has no solution."""

    @property
    def exist(self) -> NDArray[np.bool_]:
        """Which z have one."""
        return np.asarray(~np.isnan(self.y[:, -1]))

    def at(self, place: int) -> tuple[Complexes, Floats]:
        """The outputs, with the most important coordinate first, and the values."""
        size = self.basis.shape[-1]
        y = self.y[place]
        weights, axes = np.linalg.eigh(np.tensordot(y[: size**2], hermitian_basis(size), 1))
        outputs = self.basis[place] @ (axes * np.sqrt(abs(weights)))[:, ::-1]
        return outputs, y[size**2 :] * self.unit[place]


def states(loop: Loop, z: Complexes) -> Complexes:
    """(z·I − A)⁻¹·B for each z, which gives the state from the outputs."""
    dynamics = loop.floats[0]
    size = len(dynamics)
    # Even where z is an eigenvalue of A, the matrix is then not exactly singular.
    shifted = (z[:, None, None] + 1e-30j) * np.eye(size) - dynamics[:, :size]
    return np.asarray(np.linalg.solve(shifted, dynamics[:, size:]))


@np.errstate(all="ignore")
def solutions(loop: Loop, logs: Complexes, turn: int) -> Solutions:
    """Those at each log z, or a flow's z, from a sample of the lags: about `turn` to a turn."""
    size, count = len(loop.dynamics), len(loop.calls)
    points = loop.floats[1]
    response = (
        points[:, :size] @ states(loop, np.exp(logs) if loop.discrete else logs) + points[:, size:]
    )
    basis, unit = _balanced(response)
    a, b, d = _coefficients(loop, np.stack([response @ basis, basis], axis=2), unit)

    lags = _lags(logs.imag, turn, with_zero=count > 1) if loop.discrete else _times(logs, turn)
    radii, angles = np.exp(logs.real[:, None] * lags), logs.imag[:, None] * lags
    # The last column stays that of z^k = 0, which is the solution.
    powers = np.zeros((len(logs), 4, lags.shape[1] + 1))
    powers[:, 0] = 1
    powers[:, 1:, :-1] = np.stack([radii * np.cos(angles), radii * np.sin(angles), radii**2], 1)
    # For negative k, take F(1/w)·|w|² = d + Re(conj(b)·w) + a·|w|².
    forms = np.stack([a, b.real, -b.imag, d, d, b.real, b.imag, a], axis=-1)
    rows = forms.reshape(len(logs), -1, 4) @ powers
    rows = rows.reshape(*a.shape, 2, -1)

    # Between a point and itself there is nothing to ask, so the solution's row takes its place.
    where, lag = np.nonzero((radii == 1) & (powers[:, 1, :-1] > 1 - 1e-14))
    for number, rule in enumerate(loop.rules):
        if rule.first == rule.second and where.size:
            rows[where, number, :, :, lag] = rows[where, number, :, :, -1]
    rows = np.moveaxis(rows, 2, 1).reshape(len(logs), a.shape[-1], -1).mT
    if not loop.discrete:
        slope = (b[:, 0] * logs[:, None]).real + 2 * d[:, 0] * logs.real[:, None]
        y = np.stack([np.ones(len(logs)), -slope[:, 0] / slope[:, 1]], axis=1)
        return Solutions(basis, unit, np.where((np.matvec(rows, y) > 0).all(1)[:, None], y, np.nan))
    y = _in_interval(rows) if count == 1 else interior_points(rows, count)
    return Solutions(basis, unit, y)


def _balanced(response: Complexes) -> tuple[Complexes, Floats]:
    """A basis of the outputs in which they and their points are of size 1, and a unit of value.

    `response` gives the points from the outputs. Its size is the ratio of their units.
    """
    count = response.shape[-1]
    step = np.sqrt(np.sum(abs(response) ** 2, axis=(1, 2))) + 1e-100
    if count == 1:
        return (1 / step[:, None, None]).astype(complex), 1 / step
    # Near z = 1 one direction has a pole, which the rest of the matrix does not share.
    step = np.sqrt(step * np.maximum(abs(np.linalg.det(response)) ** (1 / count), 1e-3 * step))
    scaled = response / step[:, None, None]
    factor = np.linalg.cholesky(scaled.mT.conj() @ scaled + np.eye(count))
    return np.linalg.inv(factor).mT.conj() / step[:, None, None], 1 / step


def _coefficients(loop: Loop, calls: Complexes, unit: Floats) -> tuple[Floats, Complexes, Floats]:
    """a, b and d on the axes (z, rule, unknown), from `calls` on (z, call, point or output, u)."""
    count, (first, second, M, weights) = len(loop.calls), loop.rules_in_floats
    p, q = calls[:, first], calls[:, second]
    forms = np.stack(
        [
            q.mT @ M[:, 2:, 2:] @ q.conj(),
            p.mT @ (2 * M[:, :2, 2:]) @ q.conj(),
            p.mT @ M[:, :2, :2] @ p.conj(),
        ]
    )
    basis = hermitian_basis(count).reshape(count**2, -1)
    found = np.zeros((*forms.shape[:3], count**2 + count), dtype=complex)
    found[..., : count**2] = forms.reshape(*forms.shape[:3], -1) @ basis.T / unit[:, None, None]
    a, b, d = found
    d[:, range(len(first)), count**2 + first] = weights[:, 0]
    a[:, range(len(first)), count**2 + second] = weights[:, 1]
    return a.real, b, d.real


def _lags(angles: Floats, turn: int, with_zero: bool) -> Floats:
    """For each angle of z: the lag 1, and evenly spaced ones up to a turn and a quarter."""
    stride = np.maximum(2 * math.pi / (turn * np.maximum(abs(angles), 1e-9)), 1)[:, None]
    spread = np.round(stride * np.arange(1, turn + turn // 4 + 1))
    first = np.ones_like(stride)
    return np.concatenate([0 * first, first, spread] if with_zero else [first, spread], axis=1)


def _times(exponents: Complexes, turn: int) -> Floats:
    """The same for a flow. If it shrinks slowly, it comes near its start again after one turn."""
    modulus = abs(exponents)[:, None]
    shares = np.concatenate([[1e-3, 1e-2], np.linspace(0, 1.25, 2 * turn)[1:]])
    spread = np.minimum(abs(exponents.real[:, None]) / modulus, 0.1)
    turns = np.concatenate([shares + 0 * spread, 1 + spread * np.linspace(-2, 2, 13)], axis=1)
    return np.asarray(2 * math.pi * turns / modulus)


def _in_interval(rows: Floats) -> Floats:
    """(1, c) with c in the middle of the interval where all rows·(1, c) > 0; or else NaN."""
    constant, slope = rows[..., 0], rows[..., 1]
    roots = -constant / slope
    low = np.where(slope > 0, roots, -np.inf).max(axis=1)
    high = np.where(slope < 0, roots, np.inf).min(axis=1)
    exists = (low < high) & ((slope != 0) | (constant > 0)).all(axis=1)
    middle = np.where(np.isfinite(high - low), (low + high) / 2, 0)
    return np.stack([np.ones(len(rows)), np.where(exists, middle, np.nan)], axis=1)
