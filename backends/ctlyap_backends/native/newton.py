"""The Newton system BᵀB dx = Bᵀw − c. Each solver also replaces w by w − B dx.

Cholesky on BᵀB is fast, but squares the condition number, which would end progress near a gap of
1e-7 on degenerate problems. The last iterations therefore orthogonalise B itself. Either way, H
holds the lower triangular factor, with its diagonal inverted.
"""

import math

from ctlyap.sdp.cone import Floats
from ctlyap_backends.native.compiler import compiled


@compiled
def times(A: Floats, x: Floats, out: Floats) -> None:
    """out = Ax."""
    for i in range(A.shape[0]):
        total = 0.0
        for k in range(A.shape[1]):
            total += A[i, k] * x[k]
        out[i] = total


@compiled
def residual(A: Floats, z: Floats, c: Floats, out: Floats) -> None:
    """out = Aᵀz − c."""
    for k in range(A.shape[1]):
        out[k] = -c[k]
    for i in range(A.shape[0]):
        weight = z[i]
        for k in range(A.shape[1]):
            out[k] += weight * A[i, k]


@compiled
def _forward(H: Floats, x: Floats) -> None:
    for i in range(len(x)):
        total = 0.0
        for k in range(i):
            total += H[i, k] * x[k]
        x[i] = (x[i] - total) * H[i, i]


@compiled
def _backward(H: Floats, x: Floats) -> None:
    for i in range(len(x) - 1, -1, -1):
        value = x[i] = x[i] * H[i, i]
        for k in range(i):
            x[k] -= H[i, k] * value


@compiled
def factor_normal(H: Floats) -> bool:
    """Cholesky in place. False once a pivot has lost too many digits."""
    for i in range(len(H)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += H[i, k] * H[j, k]
            rest = H[i, j] - total
            if j < i:
                H[i, j] = rest * H[j, j]
            elif rest > 1e-9 * H[i, i]:
                H[i, i] = 1 / math.sqrt(rest)
            else:
                return False
    return True


@compiled
def solve_normal(B: Floats, H: Floats, w: Floats, c: Floats, dx: Floats) -> None:
    """Solve with the factor from `factor_normal`."""
    residual(B, w, c, dx)
    _forward(H, dx)
    _backward(H, dx)
    for i in range(B.shape[0]):
        total = 0.0
        for k in range(B.shape[1]):
            total += B[i, k] * dx[k]
        w[i] -= total


@compiled
def factor_orthogonal(B: Floats, Q: Floats, H: Floats) -> None:
    """Bᵀ = HQ by modified Gram-Schmidt. A dependent column freezes its variable."""
    for i in range(B.shape[0]):
        for k in range(B.shape[1]):
            Q[k, i] = B[i, k]
    for j in range(Q.shape[0]):
        norm, removed = 0.0, 0.0
        for i in range(Q.shape[1]):
            norm += Q[j, i] * Q[j, i]
        for k in range(j):
            removed += H[j, k] * H[j, k]
        scale = H[j, j] = 1 / math.sqrt(norm) if norm > 1e-30 * removed else 0.0
        for i in range(Q.shape[1]):
            Q[j, i] *= scale
        current = Q[j]
        for k in range(j + 1, Q.shape[0]):
            other, along = Q[k], 0.0
            for i in range(len(current)):
                along += current[i] * other[i]
            H[k, j] = along
            for i in range(len(current)):
                other[i] -= along * current[i]


@compiled
def _set_component(Q: Floats, k: int, w: Floats, wanted: float) -> float:
    """Give w the component `wanted` along Q[k], and return the one that it had."""
    along = 0.0
    for i in range(len(w)):
        along += Q[k, i] * w[i]
    for i in range(len(w)):
        w[i] += (wanted - along) * Q[k, i]
    return along


@compiled
def solve_orthogonal(Q: Floats, H: Floats, w: Floats, c: Floats, dx: Floats, y: Floats) -> None:
    """Solve with `factor_orthogonal`. The second sweep makes up for Q's lost orthogonality."""
    for k in range(len(c)):
        y[k] = c[k]
    _forward(H, y)
    for k in range(len(c)):
        dx[k] = _set_component(Q, k, w, 0.0) - y[k]
    for k in range(len(c) - 1, -1, -1):
        _set_component(Q, k, w, y[k])
    _backward(H, dx)
