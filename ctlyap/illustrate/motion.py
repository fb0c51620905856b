"""Runs a system on concrete oracles.

Arrays have the axes (vector, path, coordinate). The *signals* are the states z, and then the
oracles' outputs g.
"""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import count, pairwise

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import orth
from scipy.optimize import root

from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import Evaluator, matrix_in_time, value_at
from ctlyap.illustrate.functions import Oracle, zero_of
from ctlyap.model.system import System
from ctlyap.sdp.cone import Floats

_MOST_CALLS = 400_000


def applied(matrix: Floats, vectors: Floats) -> Floats:
    """The combinations of the vectors that the matrix's rows give. An unused one may be NaN."""
    rows = vectors.reshape(len(vectors), -1)
    flat = matrix @ rows
    if np.isnan(flat).any():
        flat = np.sum(matrix[..., None] * rows, axis=-2, where=matrix[..., None] != 0)
    return flat.reshape(*matrix.shape[:-1], *vectors.shape[1:])


class Motion:
    """A flow, or one step of a method's cycle, closed through its oracles."""

    def __init__(
        self, system: System, oracles: Mapping[str, Oracle], number: Evaluator = value_at
    ) -> None:
        self.system = system
        self.size = len(system.states)
        self.oracles = [oracles.get(label.function) for label in system.outputs]
        self.dynamics = matrix_in_time(system.dynamics, number)
        self.points = matrix_in_time(system.points, number)
        self.measured = matrix_in_time(system.measured, number)
        self._directions = matrix_in_time(system.directions, number)
        self.noise = matrix_in_time(np.zeros(0, object) if system.noise is None else system.noise)
        # An oracle is called after those whose outputs its point, or its search, reads.
        reads = system.points[:, self.size :].astype(bool)
        for row, j in zip(system.directions, system.searches, strict=True):
            reads[j] |= row[self.size :].astype(bool)
        needs = {j: set(np.flatnonzero(row).tolist()) - {j} for j, row in enumerate(reads)}
        self._objective = next(iter(oracles.values()))
        try:
            self._order: list[int] | None = list(TopologicalSorter(needs).static_order())
        except CycleError:
            self._order = None

    def signals(self, state: Floats, time: float) -> Floats:
        """The states, followed by the oracles' outputs."""
        points = self.points(time)
        signals = np.concatenate([state, np.zeros((len(points), *state.shape[1:]))])
        if self._order is None:
            if np.isnan(points).any() or np.isnan(state).any():
                signals[self.size :] = np.nan
                return signals
            return self._implicit(signals, points)
        for j in self._order:
            oracle = self.oracles[j]
            point = applied(points[j], signals)
            step = -points[j, self.size + j]
            if np.isnan(point).any():
                signals[self.size + j] = np.nan
            elif oracle is None:
                signals[self.size + j] = self._searched(j, point[0], signals, time)
            elif step:  # It is called at y = point − step·output(y).
                signals[self.size + j] = (point - oracle.resolvent(point, step)) / step
            else:
                signals[self.size + j] = oracle.output(point)
        return signals

    def _searched(self, j: int, start: Floats, signals: Floats, time: float) -> Floats:
        """The step from `start` to the minimiser over the span of the directions of search j."""
        rows = self._directions(time)[np.equal(self.system.searches, j)]
        lines = [line / np.abs(line).max() for line in applied(rows, signals)[:, 0] if line.any()]
        if not lines:
            return np.zeros_like(start)
        span = orth(np.transpose(lines))
        shift = start @ span
        best = zero_of(lambda a: self._objective.output(start + span @ (a - shift)) @ span, shift)
        return np.asarray(span @ (best - shift))

    def _implicit(self, signals: Floats, points: Floats) -> Floats:
        """The signals, where the oracles read each other's outputs in a circle."""
        outputs = signals[self.size :]

        def residual(flat: Floats) -> Floats:
            outputs[:] = flat.reshape(outputs.shape)
            pairs = zip(self.oracles, applied(points, signals), strict=True)
            return np.ravel([oracle.output(point) for oracle, point in pairs if oracle]) - flat

        if all(self.oracles):
            first = np.linalg.norm(residual(np.zeros(outputs.size)))
            found = root(residual, np.zeros(outputs.size), tol=1e-13)
            if np.linalg.norm(residual(found.x)) <= 1e-8 * first + 1e-14:
                return signals
        raise ModelError("the model's coupled implicit step could not be solved on this function")

    def velocity(self, state: Floats, time: float) -> Floats:
        """z', without the noise."""
        return applied(self.dynamics(time), self.signals(state, time))

    def speed(self, time: float, curvature: float) -> float:
        """The reciprocal of the fastest time scale, on a quadratic of that curvature."""
        A, B = self.dynamics(time)[:, : self.size], self.dynamics(time)[:, self.size :]
        drift = A + curvature * B @ self.points(time)[:, : self.size]
        fastest = max(np.abs(np.linalg.eigvals(drift)).max(), np.abs(drift.diagonal()).max())
        return float(fastest) or 1e-300


def iterate(phases: list[Motion], state: Floats, steps: range, until: int) -> list[Floats]:
    """The states and outputs of those steps, or until they overflow.

    From step `until` on, a coefficient may be NaN, since a list of them may have ended.
    """
    found = []
    for place, step in enumerate(steps):
        phase = phases[place % len(phases)]
        found.append(phase.signals(state, step))
        state = applied(phase.dynamics(step), found[-1])
        if np.any(np.abs(state) >= 1e100) or (step < until and np.isnan(state).any()):
            break
    return found


def integrate(motion: Motion, state: Floats, times: Floats) -> list[Floats]:
    """The states and outputs of a flow at the given times, or until they overflow."""
    calls = count()
    size = np.abs(state).max(initial=0) or 1.0

    def velocity(time: float, flat: Floats) -> Floats:
        if next(calls) > _MOST_CALLS:
            raise ModelError(f"the flow is too rough to follow beyond t = {time:.4g}: stop earlier")
        return motion.velocity(flat.reshape(state.shape), time).ravel()

    def escaped(_: float, flat: Floats) -> float:
        return float(np.abs(flat).max() - 1e30 * size)

    escaped.terminal = True  # type: ignore[attr-defined]
    found = solve_ivp(
        velocity,
        (float(times[0]), float(times[-1])),
        state.ravel(),
        method="LSODA",
        t_eval=times,
        events=escaped,
        rtol=1e-9,
        atol=1e-12 * size,
    )
    if not found.success or not np.isfinite(found.y).all():
        raise ModelError("the flow could not be integrated: is the function defined everywhere?")
    return [
        motion.signals(z.reshape(state.shape), t) for t, z in zip(found.t, found.y.T, strict=True)
    ]


def diffuse(
    motion: Motion, state: Floats, times: Floats, sigma: float, curvature: float, seed: int
) -> list[Floats]:
    """The same with noise, on all paths at once, by Heun's method, which has weak order 2.

    A step is a tenth of the fastest time scale on a quadratic of the given curvature.
    """
    random = np.random.default_rng(seed)
    steps = count()
    found = [motion.signals(state, times[0])]
    for time, end in pairwise(times):
        while time < end:
            if next(steps) > _MOST_CALLS // 2:
                raise ModelError(
                    f"the paths need too many steps beyond t = {time:.4g}: stop earlier"
                )
            later = min(end, time + 0.1 / motion.speed(time, curvature))
            step = later - time
            first = motion.velocity(state, time)
            spread = sigma * (step / state.shape[-1]) ** 0.5 * motion.noise(time + step / 2)
            state = state + np.multiply.outer(spread, random.standard_normal(state.shape[1:]))
            state = state + step * (first + motion.velocity(state + step * first, later)) / 2
            time = later
        if not np.abs(state).max() < 1e100:
            break
        found.append(motion.signals(state, end))
    return found
