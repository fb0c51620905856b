"""A primal-dual interior-point method for small dense LMIs: HKM direction, Mehrotra corrector.

It minimises c·x with S = b + Ax in the cone, from an infeasible start at the identity, so it
expects data of size about 1. With S = L Lᵀ and Z = R Rᵀ, the Newton system is BᵀB dx = Bᵀw − c,
where B's columns are the matrices L⁻¹ A_k R. The step in Z is then the symmetric part of
L⁻ᵀ (w − B dx) Rᵀ, less Z.
"""

import math

import numpy as np

from ctlyap.sdp.cone import Floats, Indices
from ctlyap_backends.native.compiler import compiled, compiled_driver
from ctlyap_backends.native.kernel_call import INFEASIBLE, UNBOUNDED
from ctlyap_backends.native.newton import (
    factor_normal,
    factor_orthogonal,
    residual,
    solve_normal,
    solve_orthogonal,
    times,
)
from ctlyap_backends.native.stacks import factor, lowest_eigenvalue, multiply

_HALF_ROOT = math.sqrt(0.5)
_RAY = 1e-10


@compiled
def _unpack(vector: Floats, out: Floats, row: int, sizes: Indices) -> None:
    for block in range(len(sizes)):
        for i in range(sizes[block]):
            for j in range(i):
                out[block, i, j] = out[block, j, i] = vector[row + j] * _HALF_ROOT
            out[block, i, i] = vector[row + i]
            row += i + 1


@compiled
def _pack(stack: Floats, out: Floats, row: int, sizes: Indices) -> None:
    """Pack the symmetric part of each block."""
    for block in range(len(sizes)):
        for i in range(sizes[block]):
            for j in range(i):
                out[row + j] = (stack[block, i, j] + stack[block, j, i]) * _HALF_ROOT
            out[row + i] = stack[block, i, i]
            row += i + 1


@compiled
def _scale_columns(
    A: Floats, Li: Floats, R: Floats, B: Floats, work: Floats, linear: int, sizes: Indices
) -> None:
    """The rows of B for the blocks. The innermost loops run over the variables, and vectorise."""
    source, target, count = linear, linear, A.shape[1]
    for block in range(len(sizes)):
        n = sizes[block]
        for i in range(n):
            for q in range(n):
                for k in range(count):
                    work[q, k] = 0.0
                for p in range(i + 1):
                    high, low = max(p, q), min(p, q)
                    row = source + high * (high + 1) // 2 + low
                    weight = Li[block, i, p] * (1.0 if p == q else _HALF_ROOT)
                    for k in range(count):
                        work[q, k] += weight * A[row, k]
            for j in range(n):
                for k in range(count):
                    B[target, k] = 0.0
                for q in range(j, n):
                    weight = R[block, q, j]
                    for k in range(count):
                        B[target, k] += weight * work[q, k]
                target += 1
        source += n * (n + 1) // 2


@compiled
def _longest_step(
    v: Floats,
    dv: Floats,
    change: Floats,
    inverse: Floats,
    X: Floats,
    Y: Floats,
    work: Floats,
    linear: int,
    sizes: Indices,
) -> float:
    """How far v can move along dv, up to 2. `inverse` and `change` hold L⁻¹ and dv."""
    low = -0.5
    for i in range(linear):
        low = min(low, dv[i] / v[i])
    for block in range(len(sizes)):
        multiply(inverse, change, X, block, sizes[block], 0)
        multiply(X, inverse, Y, block, sizes[block], 1)
        low = min(low, lowest_eigenvalue(Y, block, sizes[block], work))
    return -1 / low


@compiled
def _warm(
    A: Floats,
    b: Floats,
    c: Floats,
    start: Floats,
    x: Floats,
    s: Floats,
    z: Floats,
    Ax: Floats,
    dual: Floats,
) -> None:
    """Move the identity in s and z to `start`, pushed inside by about as much as that is off."""
    rows, count = A.shape
    x0, s0, z0 = start[:count], start[count : count + rows], start[count + rows :]
    times(A, x0, Ax)
    residual(A, z0, c, dual)
    off = 1e-7
    for k in range(count):
        x[k], off = x0[k], max(off, abs(dual[k]))
    for i in range(rows):
        off = max(off, abs(b[i] + Ax[i] - s0[i]))
    push = min(1.0, 3 * off)
    for i in range(rows):
        s[i], z[i] = s0[i] + push * s[i], z0[i] + push * z[i]


@compiled_driver
def interior_point(
    A: Floats,
    b: Floats,
    c: Floats,
    linear: int,
    sizes: Indices,
    accuracy: float,
    enough: float,
    limit: int,
    start: Floats,
) -> tuple[Floats, Floats, int, float]:
    """The best iterate (x, z), the number of iterations, and the iterate's error.

    `start` is empty, or holds x, s and z from a similar problem. A gap below `enough` times the
    objective counts as no error. If z or x is a ray, the error is a negative code instead.
    """
    rows, count = A.shape
    widest, degree, squares = 2, linear, linear
    for n in sizes:
        widest, degree, squares = max(widest, n), degree + n, squares + n * n
    stacks = np.zeros((10, len(sizes), widest, widest))
    L, Li, R, Ri, dS = stacks[0], stacks[1], stacks[2], stacks[3], stacks[4]
    dZ, X, Y, W, gap_part = stacks[5], stacks[6], stacks[7], stacks[8], stacks[9]
    vectors, points = np.zeros((6, rows)), np.zeros((3, count))
    s, z, ds, dz, rest, best_z = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
    )
    x, dx, best_x = points[0], points[1], points[2]
    w, B, H = np.zeros(squares), np.zeros((squares, count)), np.zeros((count, count))
    Q, spare, orthogonal = np.zeros((count, squares)), np.zeros(count), False
    work = np.zeros((widest, max(count, widest)))

    for block in range(len(sizes)):
        for i in range(sizes[block]):
            X[block, i, i] = 1.0
    _pack(X, s, linear, sizes)
    for i in range(rows):
        s[i] = z[i] = 1.0 if i < linear else s[i]
    if len(start):
        _warm(A, b, c, start, x, s, z, rest, dx)

    best, stalled, iteration = math.inf, 0, 0
    while True:
        times(A, x, rest)
        residual(A, z, c, dx)
        gap, objective, error, gain, costs = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(rows):
            rest[i] += b[i] - s[i]
            gap += s[i] * z[i]
            error = max(error, abs(rest[i]))
            gain -= b[i] * z[i]
        missed = 0.0
        for k in range(count):
            objective += c[k] * x[k]
            costs, missed = max(costs, abs(c[k])), max(missed, abs(dx[k] + c[k]))
        if not costs and error < accuracy:
            return x, z * 0, iteration, error
        if not enough and (missed < _RAY * gain or 1 + error < -_RAY * objective):
            return x, z, iteration, INFEASIBLE if missed < _RAY * gain else UNBOUNDED
        for k in range(count):
            error = max(error, abs(dx[k]))
        error = max(gap, error * degree) if enough else max(gap / (1 + abs(objective)), error)
        error = 0.0 if error < enough * abs(objective) else error
        stalled = 0 if error < 0.9 * best or best > 1e-6 else stalled + 1
        if error < best:
            best = error
            for i in range(rows):
                best_z[i] = z[i]
            for k in range(count):
                best_x[k] = x[k]
        if not error > accuracy or iteration >= limit or stalled > 2:
            break

        _unpack(s, X, linear, sizes)
        _unpack(z, Y, linear, sizes)
        inside = True
        for block in range(len(sizes)):
            inside &= factor(X, L, Li, block, sizes[block]) & factor(Y, R, Ri, block, sizes[block])
        if not inside:
            break
        for i in range(linear):
            weight = math.sqrt(z[i] / s[i])
            for k in range(count):
                B[i, k] = weight * A[i, k]
        _scale_columns(A, Li, R, B, work, linear, sizes)
        if not orthogonal:
            np.dot(B.T, B, H)
            orthogonal = not factor_normal(H)
        if orthogonal:
            factor_orthogonal(B, Q, H)
        _unpack(rest, X, linear, sizes)
        for block in range(len(sizes)):
            multiply(X, R, gap_part, block, sizes[block], 0)

        target, primal, dual = 0.0, 0.0, 0.0
        for corrector in range(2):
            # w = L⁻¹ ((target·I − dS dZ) R⁻ᵀ − rest·R), with dS dZ from the predictor.
            for i in range(linear):
                w[i] = (target - corrector * ds[i] * dz[i] - rest[i] * z[i]) / math.sqrt(
                    s[i] * z[i]
                )
            row = linear
            for block in range(len(sizes)):
                n = sizes[block]
                if corrector:
                    multiply(dS, dZ, X, block, n, 0)
                    multiply(X, Ri, Y, block, n, 1)
                for i in range(n):
                    for j in range(n):
                        second = target * Ri[block, j, i] - Y[block, i, j] if corrector else 0.0
                        X[block, i, j] = second - gap_part[block, i, j]
                multiply(Li, X, W, block, n, 0)
                for i in range(n):
                    for j in range(n):
                        w[row + i * n + j] = W[block, i, j]
                row += n * n
            if orthogonal:
                solve_orthogonal(Q, H, w, c, dx, spare)
            else:
                solve_normal(B, H, w, c, dx)
            times(A, dx, ds)

            for i in range(linear):
                dz[i] = w[i] * math.sqrt(z[i] / s[i])
            row = linear
            for block in range(len(sizes)):
                n = sizes[block]
                for i in range(n):
                    for j in range(n):
                        W[block, i, j] = w[row + i * n + j]
                multiply(Li, W, X, block, n, 2)
                multiply(X, R, dZ, block, n, 1)
                row += n * n
            _pack(dZ, dz, linear, sizes)
            for i in range(rows):
                ds[i] += rest[i]
                dz[i] -= z[i]
            _unpack(ds, dS, linear, sizes)
            _unpack(dz, dZ, linear, sizes)

            fraction = 0.9 + 0.099 * min(primal, dual) if corrector else 1.0
            primal = min(1.0, fraction * _longest_step(s, ds, dS, Li, X, Y, work, linear, sizes))
            dual = min(1.0, fraction * _longest_step(z, dz, dZ, Ri, X, Y, work, linear, sizes))
            reached = 0.0
            for i in range(rows):
                reached += (s[i] + primal * ds[i]) * (z[i] + dual * dz[i])
            target = gap / degree * (reached / gap) ** 1.5

        for k in range(count):
            x[k] += primal * dx[k]
        for i in range(rows):
            s[i] += primal * ds[i]
            z[i] += dual * dz[i]
        iteration += 1
    return best_x, best_z, iteration, best
