"""An interior-point method for any problem, on numpy alone: no compiler, and rays when needed.

It follows the central path of the self-dual embedding

    s = Ax + bτ,   Aᵀz = cτ,   κ = −c·x − b·z,

with Mehrotra's corrector. At the end either τ > 0 and (x, z)/τ is optimal, or κ > 0 and one of x
and z is a ray.
"""

import contextlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctlyap.sdp.cone import Floats
from ctlyap.sdp.factors import cholesky, divider
from ctlyap.sdp.problem import Claim, Problem, Status
from ctlyap_backends.native.nesterov_todd import Scaling, Structure

_RAY_ERROR = 1e-10
_ROUGH = 1e-4
"""An accuracy that the first solve of a Newton system is sure to have."""
_MOST_FOR_QR = 1e7


class _Step(NamedTuple):
    x: Floats
    y: Floats
    z: Floats
    """Scaled."""


def _divider(H: Floats) -> Callable[[Floats], Floats]:
    """The solver of H x = b, with the least shift of the diagonal that makes up for rounding."""
    for shift in (0.0, 1e-15, 1e-14, 1e-12, 1e-10, 1e-7):
        H.flat[:: len(H) + 1] *= 1 + shift
        with contextlib.suppress(np.linalg.LinAlgError):
            return divider(cholesky(H))
    raise np.linalg.LinAlgError


class _Newton:
    """Solves dz = u − Ã dx, Ãᵀdz + Eᵀdy = v and E dx = e, where Ã is A scaled."""

    def __init__(self, scaling: Scaling, accuracy: float, by_qr: bool) -> None:
        self.scaling, self.structure, self.accuracy = scaling, scaling.structure, accuracy
        self.error = 0.0
        E = self.structure.E
        H = scaling.schur() if len(E) or not by_qr else E
        # Adding EᵀE changes no solution, and makes H definite where only equalities hold x.
        self.weight = 0.0
        if len(E):
            self.weight = float(np.median(H.diagonal())) or 1.0
        if by_qr:
            self.divide = divider(scaling.root(E * math.sqrt(self.weight)))
        else:
            self.divide = _divider(H + self.weight * (E.T @ E) if len(E) else H)
        if len(E):
            self.through = self.divide(E.T)
            self.second = _divider(E @ self.through)

    def __call__(self, u: Floats, v: Floats, e: Floats) -> _Step:
        """The solution, refined for as long as that helps."""
        structure, scaling, E = self.structure, self.scaling, self.structure.E
        best = step = _Step(np.zeros(len(v)), np.zeros(len(e)), u)
        least = math.inf
        for count in range(8):
            if count and self.accuracy > _ROUGH:
                return step
            rest, gap = structure.At @ scaling.unscale(step.z) + step.y @ E - v, e - E @ step.x
            if count:
                error = math.sqrt(rest @ rest + gap @ gap)
                finished = error < self.accuracy or not error < least / 2
                best, least = (step, error) if error < least else (best, least)
                if finished:
                    break
            dx, dy = self.divide(rest + self.weight * (gap @ E)), gap
            if len(E):
                dy = self.second(gap - E @ dx)
                dx += self.through @ dy
            step = _Step(step.x + dx, step.y + dy, step.z - scaling.scale(structure.A @ dx))
        self.error = max(self.error, least)
        return best


def solve_embedding(
    structure: Structure, problem: Problem, accuracy: float, limit: int, seconds: float
) -> Claim:
    """The solution or a ray; else the best point that the limits allowed."""
    deadline = time.perf_counter() + seconds
    path = _Path(structure, problem)
    best, least = path.point(), math.inf
    stalled = 0
    detail = "iteration limit"
    for iteration in range(limit + 1):
        error, infeasible, unbounded = path.errors()
        is_converging = least < 1e-2 and path.kappa < path.tau
        stalled = stalled + 1 if is_converging and error > 0.8 * least else 0
        if error < least:
            best, least = path.point(), error
        if error <= accuracy or error * path.size() < problem.enough * abs(path.primal) / 3:
            return Claim("optimal", *best, iteration, "solved")
        if min(infeasible, unbounded) < _RAY_ERROR:
            status: Status = "infeasible" if infeasible < _RAY_ERROR else "unbounded"
            return Claim(status, *path.point(), iteration, status)
        if time.perf_counter() > deadline:
            detail = "time limit"
            break
        try:
            # Near the goal, neither patience nor a slower factorisation is worth its time.
            near = least < 30 * accuracy
            stuck = stalled > (1 if near else 6)
            if stuck or (iteration < limit and not path.advance(accuracy, may_use_qr=not near)):
                raise np.linalg.LinAlgError
        except np.linalg.LinAlgError:
            detail = "no more progress"
            break
    if min(infeasible, unbounded) < min(least, 1e-6):
        best = path.point()
    return Claim("unknown", *best, iteration, f"{detail} at error {least:.1e}")


class _Path:
    """The iterate. Its s and z are held by the scaling."""

    def __init__(self, structure: Structure, problem: Problem) -> None:
        self.structure, self.scaling = structure, structure.first_scaling()
        self.c = problem.c
        self.b = structure.unpack(problem.b)
        self.e = problem.b[: problem.cone.zero]
        self.x, self.y = np.zeros(len(self.c)), np.zeros(len(self.e))
        self.tau = self.kappa = 1.0
        self.by_qr = False
        # Each step shrinks the residual of s by a known factor, so s itself is never formed.
        self.primal_residual = float(np.linalg.norm(self.b - self.scaling.point))
        self._measure()

    def _measure(self) -> None:
        self.z = self.scaling.unscale(self.scaling.point)
        self.At_z = self.structure.At @ self.z + self.y @ self.structure.E
        self.equality_residual = self.structure.E @ self.x + self.e * self.tau
        self.primal, self.dual = float(self.c @ self.x), -float(self.b @ self.z + self.e @ self.y)
        self.gap = float(self.scaling.point @ self.scaling.point)

    def point(self) -> tuple[Floats, Floats]:
        return self.x / self.tau, self.structure.pack(self.y, self.z) / self.tau

    def size(self) -> float:
        return max(abs(self.primal), 0.1 * self.tau)

    def errors(self) -> tuple[float, float, float]:
        """How far the iterate is from a solution, from a ray z, and from a ray x."""
        norm, tau = np.linalg.norm, self.tau
        residual, primal = (
            self.At_z - self.c * tau,
            self.primal_residual + norm(self.equality_residual),
        )
        doubt = max(
            self.gap / tau, abs(self.primal - self.dual), abs(float(self.x @ residual)) / tau
        )
        return (
            float(max(norm(residual) / tau, primal / tau, doubt / self.size())),
            float(norm(self.At_z) / self.dual) if self.dual > 0 else math.inf,
            float((primal + tau) / -self.primal) if self.primal < 0 else math.inf,
        )

    def advance(self, accuracy: float, may_use_qr: bool) -> bool:
        """Take one step. False if it is too short to matter."""
        scaling, tau, kappa, point = self.scaling, self.tau, self.kappa, self.scaling.point
        residual = self.At_z - self.c * tau
        wanted = max(float(np.linalg.norm(residual)), accuracy * tau)
        newton = _Newton(scaling, 0.01 * wanted, self.by_qr)
        slack = scaling.scale(self.structure.A @ self.x + self.b * tau)
        excess = kappa + self.primal - self.dual + self.x @ residual / tau
        mean = (self.gap + tau * kappa) / (self.structure.cone.degree + 1)

        def cost(step: _Step) -> float:
            return float(self.c @ step.x + (slack @ step.z + self.equality_residual @ step.y) / tau)

        # The step is (step + share·along), and x also grows by share·x: b itself is huge once
        # scaled, whereas Ax + bτ is not.
        along = newton(-slack, self.c * tau, -self.equality_residual)
        rows, count = self.structure.A.shape
        if may_use_qr and not self.by_qr and newton.error > wanted and rows * count < _MOST_FOR_QR:
            self.by_qr = True
            return self.advance(accuracy, may_use_qr=False)
        aim, aim_kappa, keep = -point, -kappa, 0.0
        for corrector in (False, True):
            cut = 1 - keep
            step = newton(
                aim - cut * (slack - point), -cut * residual, -cut * self.equality_residual
            )
            share = (aim_kappa + cost(step) + cut * excess) / (kappa - cost(along))
            dz, dkappa = step.z + share * along.z, aim_kappa - kappa * share
            ds = aim - dz
            low, high = scaling.extremes(dz)
            low = min(low, scaling.extremes(ds)[0] if corrector else -1 - high)
            length = 1 / max(-low, -share, -dkappa / kappa, 0.5)
            if not corrector:
                keep = max((1 - min(length, 1)) ** 3, 1e-6)
                second = -scaling.product(ds, dz)
                second[self.structure.diagonal] += keep * mean
                aim = second / scaling.means - point
                aim_kappa = keep * mean / tau - share * dkappa - kappa
        length = min(1.0, length * (0.9 + 0.09 * min(length, 1.0)))
        if not length > 1e-6:
            return False
        scaling.move_to(point + length * ds, point + length * dz)
        self.x = self.x + length * (step.x + share * (along.x + self.x))
        self.y = self.y + length * (step.y + share * along.y)
        self.tau, self.kappa = tau * (1 + length * share), kappa + length * dkappa
        self.primal_residual *= 1 - length * cut
        self._measure()
        return True
