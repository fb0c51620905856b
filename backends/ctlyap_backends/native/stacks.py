"""Linear algebra on stacks of small matrices, where a call to LAPACK costs more than the work.

A stack holds one matrix for each block, padded to a common size. Nothing here allocates.
"""

import math

from ctlyap.sdp.cone import Floats
from ctlyap_backends.native.compiler import compiled


@compiled
def factor(M: Floats, L: Floats, inverse: Floats, block: int, n: int) -> bool:
    """M = L Lᵀ and the inverse of L, for one block. False if M is not positive definite."""
    for i in range(n):
        for j in range(i + 1):
            total = M[block, i, j]
            for k in range(j):
                total -= L[block, i, k] * L[block, j, k]
            if j < i:
                L[block, i, j] = total * inverse[block, j, j]
            elif total > 0:
                L[block, i, i] = math.sqrt(total)
                inverse[block, i, i] = 1 / L[block, i, i]
            else:
                return False
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= L[block, i, k] * inverse[block, k, j]
            inverse[block, i, j] = total * inverse[block, i, i]
    return True


@compiled
def multiply(X: Floats, Y: Floats, out: Floats, block: int, n: int, form: int) -> None:
    """out = X Y (form 0), X Yᵀ (form 1) or Xᵀ Y (form 2), for one block."""
    for i in range(n):
        for j in range(n):
            total = 0.0
            if form == 0:
                for k in range(n):
                    total += X[block, i, k] * Y[block, k, j]
            elif form == 1:
                for k in range(n):
                    total += X[block, i, k] * Y[block, j, k]
            else:
                for k in range(n):
                    total += X[block, k, i] * Y[block, k, j]
            out[block, i, j] = total


@compiled
def lowest_eigenvalue(M: Floats, block: int, n: int, work: Floats) -> float:
    """A lower bound, within about 1e-3, of the least eigenvalue. Destroys the block.

    Householder reflections make the matrix tridiagonal; Laguerre's iteration then climbs to the
    least root of its characteristic polynomial from below, and never passes it.
    """
    for k in range(n - 1, 1, -1):
        norm = 0.0
        for j in range(k):
            work[0, j] = M[block, k, j]
            norm += work[0, j] ** 2
        if norm == 0:
            continue
        entry = -math.copysign(math.sqrt(norm), work[0, k - 1])
        scale = 1 / (norm - entry * work[0, k - 1])
        work[0, k - 1] -= entry
        M[block, k, k - 1] = entry
        along = 0.0
        for i in range(k):
            total = 0.0
            for j in range(k):
                total += M[block, i, j] * work[0, j]
            work[1, i] = total * scale
            along += work[1, i] * work[0, i]
        for i in range(k):
            work[1, i] -= 0.5 * scale * along * work[0, i]
        for i in range(k):
            for j in range(k):
                M[block, i, j] -= work[0, i] * work[1, j] + work[1, i] * work[0, j]
    low = math.inf
    for i in range(n):
        above = abs(M[block, i, i - 1]) if i > 0 else 0.0
        below = abs(M[block, i + 1, i]) if i < n - 1 else 0.0
        low = min(low, M[block, i, i] - above - below)
    low -= 1e-6 * abs(low)
    for _ in range(30):
        # The pivots of T − low·I, with the first two logarithmic derivatives of each.
        pivot, slope, bend, first, second = 1.0, 0.0, 0.0, 0.0, 0.0
        for i in range(n):
            ratio = M[block, i, i - 1] ** 2 / pivot if i > 0 else 0.0
            pivot = M[block, i, i] - low - ratio
            if not pivot > 0:
                return low
            bend = ratio * (bend - 2 * slope * slope) / pivot
            slope = (ratio * slope - 1) / pivot
            first -= slope
            second += slope * slope - bend
        step = n / (first + math.sqrt(max((n - 1) * (n * second - first * first), 0.0)))
        low += step
        if step < 1e-2 * abs(low) or low > -0.5:
            break
    return low
