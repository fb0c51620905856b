"""Many tiny feasibility problems at once, since an engine would take milliseconds for each.

Each asks for a Hermitian matrix G = E₀ + Σ y_a·E_a ≻ 0, and further numbers in y, that make every
entry of rows·(1, y) positive. The first axis of each array runs over the problems.
"""

from functools import cache

import numpy as np

from ctlyap.analysis.slow.check import Complexes
from ctlyap.sdp.cone import Floats

_MOST_ITERATIONS = 22


@cache
def hermitian_basis(size: int) -> Complexes:
    """E₀ = I/size, and then a basis of the Hermitian matrices with trace 0."""
    unit = np.eye(size)
    basis = [unit / size, *(np.diag(unit[i] - unit[0]) for i in range(1, size))]
    for i in range(size):
        for j in range(i):
            corner = np.outer(unit[i], unit[j])
            basis += [corner + corner.T, 1j * (corner - corner.T)]
    return np.array(basis, dtype=complex)


def interior_points(rows: Floats, size: int) -> Floats:
    """(1, y) for each problem, or NaN if none was found. G has that `size`.

    This maximises t in rows·(1, y) ≥ t and G ⪰ t·I, with rows of length 1, by a primal-dual
    interior-point method. A problem is left as soon as the sign of the best t is clear.
    """
    count, height, width = rows.shape
    rows = rows / np.sqrt(np.einsum("nij,nij->ni", rows, rows))[..., None]
    A = np.concatenate([rows, np.full((count, height, 1), -1.0)], axis=2)
    E = np.zeros((width + 1, size, size), dtype=complex)
    E[: size**2], E[-1] = hermitian_basis(size), -np.eye(size)
    flat = E.reshape(width + 1, -1)

    y = np.zeros((count, width + 1))
    y[:, 0], y[:, -1] = 1, -1.5
    dual = np.full((count, height), 1 / (height + size))
    Z = np.tile(np.eye(size, dtype=complex) / (height + size), (count, 1, 1))
    centring, residual = np.full(count, 0.1), np.ones(count)
    places, found = np.arange(count), np.full((count, width), np.nan)
    for iteration in range(_MOST_ITERATIONS + 1):
        slack, S = np.matvec(A, y), (y @ flat).reshape(-1, size, size)
        gap = np.vecdot(slack, dual) + np.einsum("nij,nji->n", S, Z).real
        margin = y[:, -1]
        found[places[margin > 0]] = y[margin > 0, :-1]
        is_open = (margin <= 0) & (margin + gap + residual > 0) & (gap > 1e-12)
        if iteration == _MOST_ITERATIONS or not is_open.any():
            break
        if not is_open.all():
            state = (places, A, y, dual, Z, slack, S, gap, centring, residual)
            places, A, y, dual, Z, slack, S, gap, centring, residual = (v[is_open] for v in state)

        # Newton's step towards slack·dual = target and S·Z = target·I.
        target = centring * gap / (height + size)
        inverse, ratio = np.linalg.inv(S), dual / slack
        pairing = np.einsum("nij,nkl->njkli", inverse, Z).reshape(len(y), size**2, size**2)
        H = A.mT @ (A * ratio[..., None]) + (flat @ pairing @ flat.T).real
        pull = np.vecmat(1 / slack, A) + (inverse.reshape(len(y), -1) @ flat.T.conj()).real
        pull *= target[:, None]
        pull[:, -1] += 1
        H = H[:, 1:, 1:] * (1 + 1e-14 * np.eye(width)) + 1e-30 * np.eye(width)
        dy = np.zeros_like(y)
        dy[:, 1:] = np.linalg.solve(H, pull[:, 1:, None])[..., 0]
        d_slack, dS = np.matvec(A, dy), (dy @ flat).reshape(-1, size, size)
        d_dual = target[:, None] / slack - dual - ratio * d_slack
        dZ = target[:, None, None] * inverse - Z - inverse @ dS @ Z
        dZ = (dZ + dZ.mT.conj()) / 2

        forward, back = _step(d_slack / slack, inverse @ dS), _step(d_dual / dual, _over(Z, dZ))
        y = y + forward[:, None] * dy
        dual, Z = dual + back[:, None] * d_dual, Z + back[:, None, None] * dZ
        residual = residual * (1 - back)
        centring = np.clip((1 - np.minimum(forward, back)) ** 2, 0.05, 0.5)
    return found


def _over(Z: Complexes, change: Complexes) -> Complexes:
    return np.asarray(np.linalg.solve(Z, change))


def _step(changes: Floats, X: Complexes) -> Floats:
    """A length up to 1 that keeps 1 + length·change positive, for each and for X's eigenvalues.

    Those are real, and no further below their mean than √(n − 1) standard deviations.
    """
    size = X.shape[-1]
    mean = np.einsum("nii->n", X).real / size
    variance = np.einsum("nij,nji->n", X, X).real / size - mean**2
    least = np.minimum(changes.min(axis=1), mean - np.sqrt(abs(variance) * (size - 1)))
    return np.asarray(0.95 / np.maximum(-least, 0.95))
