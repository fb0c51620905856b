"""Factorisations of dense matrices.

On a small matrix numpy's wrappers cost as much as the work, and scipy's bare LAPACK does not. But
loading scipy takes longer than a whole rate, so it serves only once loaded, or for large work.
"""

import math
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_LARGE = 150


def _lapack(size: int = 0) -> Any:
    """scipy's bare LAPACK, which has no types; None if it is not worth loading."""
    if size > _LARGE:
        from scipy.linalg import lapack

        return lapack
    return getattr(sys.modules.get("scipy.linalg"), "lapack", None)


@lru_cache(maxsize=16)
def _upper(size: int) -> _Floats:
    return np.tri(size).T


def qr_inverse(A: _Floats) -> tuple[_Floats, _Floats] | None:
    """Q and the inverse of R, unless R is singular. A is overwritten."""
    count = A.shape[1]
    # scipy's BLAS has threads of its own, which on a large matrix would fight with numpy's.
    if count > _LARGE or not (lapack := _lapack()):
        Q, R = np.linalg.qr(A)
        return (Q, np.linalg.inv(R)) if np.abs(R.diagonal()).min() > 1e-100 else None
    factors, reflections, *_ = lapack.dgeqrf(A, overwrite_a=True)
    if not np.abs(factors.diagonal()).min() > 1e-100:
        return None
    inverse = lapack.dtrtri(factors[:count] * _upper(count), overwrite_c=True)[0]
    return lapack.dorgqr(factors, reflections, overwrite_a=True)[0], inverse


def pivoted_columns(A: _Floats) -> tuple[NDArray[np.intp], _Floats]:
    """The columns, each the farthest from the span of those before it; and those distances."""
    if _lapack(max(A.shape)) and A.size:
        from scipy.linalg import qr

        R, order = qr(A, mode="r", pivoting=True, check_finite=False)
        distances = np.abs(R.diagonal())
        return order[: len(distances)].astype(np.intp), distances
    rest, pivots, found = A.copy(), list[int](), list[float]()
    for _ in range(min(A.shape)):
        lengths = np.linalg.norm(rest, axis=0)
        lengths[pivots] = -1
        pivots.append(int(lengths.argmax()))
        found.append(lengths[pivots[-1]])
        unit = rest[:, pivots[-1]] / (found[-1] or 1)
        rest -= np.outer(unit, unit @ rest)
    return np.array(pivots, dtype=np.intp), np.array(found)


def least_eigenvalue(stack: _Floats) -> float:
    """Of a stack of symmetric matrices."""
    if len(stack) > 1 or stack.size > 400 or not (lapack := _lapack()):
        return float(np.linalg.eigvalsh(stack).min())
    values, _, failed = lapack.dsyevd(stack[0], compute_v=False)
    if failed or math.isnan(values[0]):
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return float(values[0])


def divider(factor: _Floats) -> Callable[[_Floats], _Floats]:
    """The solver of H x = b, from H's lower Cholesky factor."""
    if lapack := _lapack(len(factor)):
        solve = partial(lapack.dpotrs, np.asfortranarray(factor), lower=True)
        return lambda right: solve(right)[0]
    inverse = np.linalg.inv(factor.T)
    return lambda right: inverse @ (inverse.T @ right)


def cholesky(H: _Floats) -> _Floats:
    """The lower factor, from the upper triangle."""
    if not (lapack := _lapack(len(H))):
        return np.asarray(np.linalg.cholesky(H.T), dtype=float)
    factor, failed = lapack.dpotrf(H.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError
    return np.asarray(factor)
