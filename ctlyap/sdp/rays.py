"""Our own check of a ray: the only source of infeasible and unbounded.

A ray is a vector v in the dual of a cone, with Gᵀv = 0 and a positive gain g·v. It passes if each
equation holds to the rounding of its own terms, which no choice of units can hide, and if rounding
cannot have made it: see `_if_clear`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, unpack
from ctlyap.sdp.polish import ROUNDING, Equations, Factored, factored
from ctlyap.sdp.problem import Operator, Problem, by_rows, compact, dense

LOST_IN_ROUNDING = "whose margin is below 1e-14 of the constraints' terms"
"""The solutions that a singular ray leaves open."""
_NOISE = 4 * ROUNDING
_LEAST_EIGENVALUE = 1e-12
"""As a share of the ray's largest entry."""
_ROUGHEST = 1e-2
"""A guess that misses the equations by more is no ray that went astray."""
_RANKS = 3
_FLATTEST = 1e-6
_WEAK = 1e-4
"""A smaller gain or eigenvalue is no cause for more doubt, where the ray's face is firm."""
_MOST_EQUALITY_ENTRIES = 1e6
_INDEPENDENT = 1e-6


class Ray(NamedTuple):
    """A ray that has passed, with a gain of 1."""

    vector: Floats
    is_regular: bool
    """Whether there is still a ray after any change of the data by its rounding.

    If not, no check in floats can rule out a solution whose margin is lost in the rounding.
    """


def infeasibility_ray(problem: Problem, z: Floats, x: Floats | None) -> Ray | None:
    """A ray near z that passes: it is in the cone, with b·z = −1 and Aᵀz = 0."""
    return ray_near(z, x, problem.cone, problem.A, problem.magnitudes, -problem.b)


def unbounded_ray(problem: Problem, x: Floats, z: Floats | None) -> Ray | None:
    """A ray near x that passes: c·x = −1, and Ax is in the cone.

    For Newton's method, v is x followed by its slack s, and the equations are Ax − s = 0.
    """
    cone, count = problem.cone, len(x)
    if not problem.c @ x < 0:
        return None
    if ray := _if_strictly_inside(problem, x):
        return ray
    from scipy import sparse

    slacks = sparse.eye_array(cone.rows - cone.zero, cone.rows, k=cone.zero, format="csr")
    G = compact(sparse.vstack([by_rows(problem.A.T), -slacks]))
    sizes = compact(sparse.vstack([by_rows(problem.magnitudes.T), slacks]))
    guess = np.r_[x, (problem.A @ x)[cone.zero :]]
    gain = np.r_[-problem.c, np.zeros(len(guess) - count)]
    ray = ray_near(guess, None if z is None else -z, replace(cone, zero=count), G, sizes, gain)
    return None if ray is None else ray._replace(vector=ray.vector[:count])


def _if_strictly_inside(problem: Problem, x: Floats) -> Ray | None:
    """x, projected on the equalities Ex = 0, if rounding can undo neither its slack nor its gain.

    This spares the usual unbounded problem a Jacobian with a row for each entry of the slack.
    """
    cone, zero = problem.cone, problem.cone.zero
    if zero * len(x) > _MOST_EQUALITY_ENTRIES or not cone.lowest(problem.A @ x) > 0:
        return None
    E = dense(problem.A[:zero])
    if zero and np.linalg.matrix_rank(E, rtol=_INDEPENDENT) < zero:
        return None
    inverse = np.linalg.pinv(E)
    x = x - inverse @ (E @ x)
    slack, terms = problem.A @ x, problem.magnitudes @ np.abs(x)
    if not (np.abs(slack[:zero]) <= ROUNDING * terms[:zero]).all():
        return None
    # Rounding may change each term, and x must then move to keep the equalities.
    doubt = _NOISE * (np.abs(x) + np.abs(inverse) @ terms[:zero])
    gained = float(-problem.c @ x)
    if gained > np.abs(problem.c) @ doubt and cone.holds_despite(slack, problem.magnitudes @ doubt):
        return Ray(x / gained, is_regular=True)
    return None


def ray_near(
    guess: Floats, y: Floats | None, cone: Cone, G: Operator, sizes: Operator, gain: Floats
) -> Ray | None:
    """A ray that passes, if Newton's method finds one from `guess`.

    G should be equilibrated, and `sizes` are those of the terms that its entries were summed from.
    y is the other half of the engine's answer: Gy is nearly in the cone, and orthogonal to `guess`.
    """
    if not guess.any():
        return None
    guess = guess / np.abs(guess).max()
    inside = cone.dual.nearest(guess)
    missed = np.abs(inside @ G).max(initial=0) + np.abs(inside - guess).max()
    if not (missed < _ROUGHEST and gain @ inside > 0):
        return None
    equations = Equations(G, np.zeros(G.shape[1]), sizes)
    for start, keep_zeros in _starts(cone, guess):
        if equations.is_large(start) and start.is_singular():
            continue
        for iterate in equations.newton(start, keep_zeros):
            ray = iterate.without_entries_below(ROUNDING**2)
            if equations.hold_at(ray):
                if passed := _if_clear(ray, equations, gain, y):
                    return passed
                break
    return None


def _starts(cone: Cone, guess: Floats) -> Iterator[tuple[Factored, bool]]:
    """The guess at each likely rank, first with its small entries held at zero.

    An interior-point method leaves small numbers where a ray has zeros. The line between the two
    probably lies in one of the widest gaps of the spectrum.
    """
    spectrum = np.sort(np.r_[factored(cone, guess).spectrum(), np.abs(guess[: cone.zero])])
    levels = np.r_[_LEAST_EIGENVALUE, spectrum[spectrum > _LEAST_EIGENVALUE]]
    for below in np.argsort(levels[:-1] / levels[1:])[:_RANKS]:
        line = float(np.sqrt(levels[below] * levels[below + 1]))
        start = factored(cone, guess, line)
        sparser = start.without_entries_below(line)
        if (sparser.unknowns != start.unknowns).any() or not start.free.all():
            yield sparser, True
        yield start, False


def _if_clear(ray: Factored, equations: Equations, gain: Floats, y: Floats | None) -> Ray | None:
    """The ray, if it would keep its rank and its gain if the data were rounded otherwise.

    If the equations' Jacobian has full rank, first order decides that. It has not for a system
    with both stable and unstable modes, where only the curvature holds the ray's range in place.
    Just short of a repeated eigenvalue there are false rays of that kind, with curvature·gain²
    about as small as the rounding.
    """
    size, gained = float(np.abs(ray.vector).max()), float(gain @ ray.vector)
    least = float(ray.spectrum().min(initial=size))
    if not (gained > 0 and least > _LEAST_EIGENVALUE * size):
        return None
    terms, own = float(np.abs(gain) @ ray.cone.bounds(ray.vector)), ray.row_sizes()
    # Equal units show a tiny entry that carries the gain. The ray's own show whether it is regular.
    for sizes in (np.sign(own), own):
        factor, loose_part = equations.sensitivity(ray, gain, sizes)
        if not gained > _NOISE * (factor + terms):
            return None
    if loose_part is None:
        return Ray(ray.vector / gained, is_regular=True)
    curvature = _curvature(ray, equations, loose_part(equations.h if y is None else y))
    flatness, weakest = ray.flatness(), min(gained / float(np.abs(gain).max()), least) / size
    is_firm = flatness > _FLATTEST and curvature * flatness * max(weakest, _WEAK) ** 2 > _NOISE
    return Ray(ray.vector / gained, is_regular=False) if is_firm else None


def _curvature(ray: Factored, equations: Equations, y: Floats) -> float:
    """The least eigenvalue of S = Gy on the ray's null space, as a share of the terms of S.

    Every ray has S·v = 0, so turning its range by the angle θ leaves a residual of θ² times this.
    """
    slack, terms = equations.G @ y, float((equations.sizes @ np.abs(y)).max()) or 1.0
    least = 1.0
    for R, rows in zip(ray.factors, ray.cone.blocks, strict=True):
        support, rank = R.any(axis=1), int(R.any(axis=0).sum())
        if rank < support.sum():
            null = np.linalg.svd(R[support])[0][:, rank:]
            block = unpack(slack[rows])[np.ix_(support, support)]
            least = min(least, float(np.linalg.eigvalsh(null.T @ block @ null)[0]) / terms)
    return least
