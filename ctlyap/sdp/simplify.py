"""Removes from a problem what engines stumble on, and maps their answer back.

These steps work in floats. That is safe, since the answer is checked on the original problem.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ctlyap.sdp.cone import Cone, Floats, Indices
from ctlyap.sdp.problem import (
    Claim,
    Operator,
    Problem,
    Sparse,
    Status,
    absolute,
    compact,
    dense,
    is_dense,
    padded,
    usable,
)

_CONSISTENT = 1e-9
_DEPENDENT = 1e-11
_MOST_FOR_RANK = 6000


class Simplified(NamedTuple):
    """What is left for an engine, or the answer if nothing is; and the map back."""

    rest: Problem | Claim
    restore: Callable[[Claim], Claim]


def simplify(problem: Problem, known_simple: bool = False) -> Simplified:
    """Apply each step that has something to do; none if the same matrix needed none before."""
    rest: Problem | Claim = problem
    maps: list[Callable[[Claim], Claim]] = []
    steps = (
        _constant_constraints,
        _opposite_inequalities,
        _dualised,
        _dependent_equalities,
        _dependent_variables,
        _linear_system,
    )
    for step in () if known_simple else steps:
        outcome = step(rest) if isinstance(rest, Problem) else None
        if isinstance(outcome, Simplified):
            maps.append(outcome.restore)
            rest = outcome.rest
        elif outcome is not None:
            rest = outcome

    def restore(claim: Claim) -> Claim:
        if isinstance(rest, Problem):
            claim = replace(claim, x=usable(claim.x, len(rest.c)), z=usable(claim.z, len(rest.b)))
        for back in reversed(maps):
            claim = back(claim)
        return claim

    return Simplified(rest, restore)


def _keeping_rows(problem: Problem, rows: Indices, cone: Cone) -> Simplified:
    rest = Problem(problem.c, compact(problem.A[rows]), problem.b[rows], cone)
    return Simplified(rest, lambda claim: replace(claim, z=padded(claim.z, rows, len(problem.b))))


def _keeping(problem: Problem, kept: NDArray[np.bool_]) -> Simplified:
    cone = problem.cone
    return _keeping_rows(problem, np.flatnonzero(kept[cone.owners]), cone.restricted(kept))


def _constant_constraints(problem: Problem) -> Simplified | Claim | None:
    """Constraints without a variable either hold or prove infeasibility."""
    cone = problem.cone
    count = len(cone.orders)
    kept = np.bincount(cone.owners, absolute(problem.A) @ np.ones(len(problem.c)), count) > 0
    if kept.all():
        return None
    constants = np.where(kept[cone.owners], 0.0, problem.b)
    sizes = np.bincount(cone.owners, np.abs(constants))[cone.owners]
    constants /= np.where(sizes > 0, sizes, 1)
    ray = cone.dual.nearest(-constants)
    if np.abs(ray).max(initial=0) > _CONSISTENT:
        return Claim("infeasible", z=ray, detail="a constant constraint fails")
    return _keeping(problem, kept)


def _opposite_inequalities(problem: Problem) -> Simplified | None:
    """Two opposite inequalities, which leave no interior, are one equality."""
    cone = problem.cone
    if cone.nonnegative < 2:
        return None
    # Opposite rows have values of equal size at any point, so sorting makes them neighbours.
    point = np.cos(np.arange(1.0, len(problem.c) + 1))
    sizes = np.abs(problem.A[cone.linear] @ point + problem.b[cone.linear])
    order = np.argsort(sizes, kind="stable")
    pairs: dict[int, int] = {}
    for place in np.flatnonzero(np.diff(sizes[order]) == 0):
        i, j = (cone.zero + order[place : place + 2]).tolist()
        opposite = problem.b[i] == -problem.b[j] and not dense(problem.A[[i, j]]).sum(axis=0).any()
        if opposite and i not in pairs:
            pairs[j] = i
    if not pairs:
        return None
    first, second = np.array(list(pairs.values())), np.array(list(pairs))
    others = np.setdiff1d(np.arange(cone.zero, cone.rows), [first, second])
    merged = replace(
        cone, zero=cone.zero + len(pairs), nonnegative=cone.nonnegative - 2 * len(pairs)
    )
    rest, spread = _keeping_rows(problem, np.r_[: cone.zero, first, others], merged)

    def restore(claim: Claim) -> Claim:
        claim = spread(claim)
        if claim.z is not None:
            claim.z[[first, second]] = np.maximum([claim.z[first], -claim.z[first]], 0)
        return claim

    return Simplified(rest, restore)


def _dualised(problem: Problem) -> Simplified | None:
    """The dual, if it is much smaller: when most variables are just the entries of a block.

    The inequalities keep their cone, so each of their kinds must be its own dual.
    """
    cone, count = problem.cone, len(problem.c)
    if count < 60 or cone.rows > 1.5 * count:
        return None
    from scipy import sparse

    A = sparse.csr_array(problem.A)
    single = (np.diff(A.indptr) == 1) & (np.arange(cone.rows) >= cone.zero)
    variable = A.indices[np.minimum(A.indptr[:-1], A.nnz - 1)]
    # Blocks come last, and get the first pick of the variables.
    candidates = np.flatnonzero(single)[::-1]
    single[:] = False
    single[candidates[np.unique(variable[candidates], return_index=True)[1]]] = True
    plain = np.bincount(cone.owners, ~single) == 0
    own, rest = np.flatnonzero(plain[cone.owners]), np.flatnonzero(~plain[cone.owners])
    if not 0 < len(rest) < count / 2:
        return None
    held, steps = variable[own], A.data[A.indptr[own]]
    free = np.setdiff1d(np.arange(count), held)
    coupling = (A[rest][:, held] / steps).T
    parts = sparse.vstack([-coupling, sparse.eye_array(len(rest))], format="csr")
    back = np.argsort(np.r_[own, rest])
    constants = np.r_[problem.c[held] / steps, np.zeros(len(rest))][back]
    parts = parts[back]
    dual = Problem(
        problem.b[rest] - problem.b[own] @ coupling,
        compact(sparse.vstack([-A[rest][:, free].T, parts[cone.zero :]])),
        np.r_[problem.c[free], constants[cone.zero :]],
        replace(cone, zero=len(free)),
    )
    swapped: dict[Status, Status] = {"infeasible": "unbounded", "unbounded": "infeasible"}

    def restore(claim: Claim) -> Claim:
        is_ray = claim.status in swapped  # A direction, to which the constants do not add.
        x = z = None
        if claim.x is not None:
            z = parts @ claim.x if is_ray else parts @ claim.x + constants
        if claim.z is not None:
            x = np.empty(count)
            x[free] = claim.z[: len(free)]
            slack = claim.z[own - cone.zero + len(free)]
            x[held] = (slack if is_ray else slack - problem.b[own]) / steps
        return replace(claim, status=swapped.get(claim.status, claim.status), x=x, z=z)

    return Simplified(dual, restore)


class _Dependence(NamedTuple):
    """How the columns of a matrix A depend on each other."""

    basis: Sparse
    """The columns of A·basis span those of A, and are far from dependent."""
    ray: Floats | None
    """A vector v with Av = 0 and values·v < 0, if there is one."""


def _dependence(A: Operator, values: Floats) -> _Dependence | None:
    """None, if no column of A depends on the others, or nearly so.

    A nearly dependent column is replaced by what sets it apart from the others, magnified.
    Otherwise an engine would take that part for a residual, and ignore it.
    """
    from scipy.linalg import lapack, solve_triangular

    count = A.shape[1]
    gram = cast("Operator", A.T @ A) if count <= _MOST_FOR_RANK else None
    used = np.ones(A.shape[0]) @ absolute(A) > 0
    if gram is None or _count_nonzero(gram) == used.sum():
        if used.all():
            return None
        null = np.where(used, 0.0, -values)
        return _Dependence(_picking(np.flatnonzero(used), count), null if null.any() else None)
    factor, order, rank, _ = lapack.dpstrf(dense(gram), tol=1e-13 * gram.diagonal().max())
    if rank == count:
        return None
    kept, others = np.split(order.astype(np.intp) - 1, [rank])
    nulls = np.zeros((count, len(others)))
    nulls[kept] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    nulls[others] = np.eye(len(others))
    # The Gram matrix squares small angles, so a column goes only if A itself agrees.
    remainders = np.abs(A @ nulls).max(axis=0)
    is_null = remainders <= _DEPENDENT * np.abs(nulls).max(axis=0)
    gains = values @ nulls
    is_gain = is_null & (np.abs(gains) > _CONSISTENT * np.abs(values).max())
    gains = np.where(is_gain, gains, 0.0)
    from scipy import sparse

    magnified = sparse.csr_array(nulls[:, ~is_null] / remainders[~is_null])
    basis = sparse.hstack([_picking(np.sort(kept), count), magnified], format="csr")
    return _Dependence(basis, -nulls @ gains if gains.any() else None)


def _count_nonzero(A: Operator) -> int:
    return int(np.count_nonzero(A) if is_dense(A) else A.count_nonzero())


def _picking(columns: Indices, count: int) -> Sparse:
    """These columns of the identity."""
    from scipy import sparse

    return sparse.eye_array(count, format="csr")[:, columns]


def _dependent_equalities(problem: Problem) -> Simplified | Claim | None:
    """Dependent equalities are redundant or contradictory."""
    cone = problem.cone
    if not cone.zero:
        return None
    found = _dependence(cast("Operator", problem.A[: cone.zero].T), problem.b[: cone.zero])
    if found is None:
        return None
    if found.ray is not None:
        ray = padded(found.ray, np.arange(cone.zero), cone.rows)
        return Claim("infeasible", z=ray, detail="the equalities contradict each other")
    from scipy import sparse

    rows = sparse.block_diag([found.basis.T, sparse.eye_array(cone.rows - cone.zero)], "csr")
    fewer = replace(cone, zero=found.basis.shape[1])
    rest = Problem(problem.c, compact(rows @ problem.A), rows @ problem.b, fewer)
    back = sparse.csr_array(rows.T)
    return Simplified(rest, lambda claim: replace(claim, z=_times(back, claim.z)))


def _dependent_variables(problem: Problem) -> Simplified | Claim | None:
    """A direction that moves no constraint is either idle or lowers the objective for ever."""
    found = _dependence(problem.A, problem.c) if len(problem.c) else None
    if found is None:
        return None
    basis, ray = found
    if ray is not None:
        return Claim("unbounded", x=ray, detail="no constraint holds the objective back")
    rest = Problem(problem.c @ basis, compact(problem.A @ basis), problem.b, problem.cone)
    return Simplified(rest, lambda claim: replace(claim, x=_times(basis, claim.x)))


def _times(matrix: Operator, vector: Floats | None) -> Floats | None:
    return None if vector is None else matrix @ vector


def _linear_system(problem: Problem) -> Claim | None:
    """With only equalities left, no engine is needed."""
    if problem.cone.degree:
        return None
    A = dense(problem.A)
    x, z = np.linalg.lstsq(A, -problem.b)[0], np.linalg.lstsq(A.T, problem.c)[0]
    return Claim("optimal", x.astype(float), z.astype(float), detail="solved by presolve")
