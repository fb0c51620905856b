"""Seeded problems that are built around their answer."""

from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, pack
from ctlyap.sdp.problem import Operator, Problem, Status, compact


class Planted(NamedTuple):
    """A problem with its true status, and for an optimum its value and a dual solution."""

    problem: Problem
    status: Status
    objective: float | None = None
    z: Floats | None = None


def _pair(cone: Cone, rng: np.random.Generator, shared: float = 0.0) -> tuple[Floats, Floats]:
    """A complementary slack and dual. Both vanish in the share `shared` of the directions."""

    def spectra(size: int) -> tuple[Floats, Floats]:
        values, active = rng.uniform(0.5, 2, size), np.arange(size) < (size + 1) // 3
        return values * ~active * (np.arange(size)[::-1] >= int(shared * size)), values * active

    slack, dual = spectra(cone.nonnegative)
    slacks, duals = [np.zeros(cone.zero), slack], [rng.normal(size=cone.zero), dual]
    for size in cone.psd:
        basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
        for parts, values in zip((slacks, duals), spectra(size), strict=True):
            parts.append(pack(basis * values @ basis.T))
    return np.concatenate(slacks), np.concatenate(duals)


def _matrix(cone: Cone, variables: int, rng: np.random.Generator, density: float) -> Floats:
    """Random constraints in which the first variable adds the identity, so there is an interior."""
    A = np.zeros((cone.rows, variables))
    for column in A.T:
        rows = rng.choice(cone.rows, max(2, int(density * cone.rows)), replace=False)
        column[rows] = rng.normal(size=len(rows))
    A[:, 0] = cone.identity
    return A


def optimal(
    cone: Cone, variables: int, seed: int, density: float = 1.0, degeneracy: float = 0.0
) -> Planted:
    """A problem with a known optimum. `degeneracy` above 0 breaks strict complementarity."""
    rng = np.random.default_rng(seed)
    A: Operator = compact(_matrix(cone, variables, rng, density))
    x, (slack, z) = rng.normal(size=variables), _pair(cone, rng, degeneracy)
    problem = Problem(z @ A, A, slack - A @ x, cone)
    return Planted(problem, "optimal", problem.objective(x), z)


def infeasible(cone: Cone, variables: int, seed: int) -> Planted:
    """A problem with a dual ray inside the cone."""
    rng = np.random.default_rng(seed)
    ray, dual = (sum(_pair(cone, rng)) + np.zeros(cone.rows) for _ in range(2))
    data = rng.normal(size=(cone.rows, variables + 1))
    data -= np.outer(ray, ray @ data) / (ray @ ray)
    A = data[:, 1:]
    return Planted(Problem(dual @ A, A, data[:, 0] - ray / 2, cone), "infeasible")


def unbounded(cone: Cone, variables: int, seed: int) -> Planted:
    """A feasible problem in which adding the identity lowers the objective."""
    rng = np.random.default_rng(seed)
    A = _matrix(cone, variables, rng, 1.0)
    c = np.r_[-1.0, rng.normal(size=variables - 1)]
    return Planted(
        Problem(c, A, _pair(cone, rng)[0] - A @ rng.normal(size=variables), cone), "unbounded"
    )
