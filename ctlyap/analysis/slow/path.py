"""The vectors of a slow member's path, in floats. A complex coordinate is two real ones."""

import cmath
from typing import NamedTuple

import numpy as np

from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.analysis.slow.check import Complexes
from ctlyap.analysis.slow.feasible import states
from ctlyap.analysis.slow.loop import calls_of_period, over_a_period
from ctlyap.analysis.slow.member import SlowMember
from ctlyap.language.relations import is_start
from ctlyap.model.system import Label
from ctlyap.sdp.cone import Floats


class Visit(NamedTuple):
    """One call of an oracle."""

    function: str
    name: str
    point: Floats
    output: Floats
    value: float | None
    """None for an operator."""


class Path(NamedTuple):
    """The vectors of the first period, a row each. Each period multiplies them by z.

    For a flow they are those at t = 0, and the factor is exp(z·t).
    """

    member: SlowMember
    z: complex
    state: Complexes
    measured: Complexes
    calls: tuple[Label, ...]
    points: Complexes
    outputs: Complexes
    values: Floats
    is_on_a_line: bool = False
    """Whether all of them are real, and stay so."""

    def real(self, vectors: Complexes) -> Floats:
        """The same vectors in real coordinates, without what rounding left of a 0."""
        pairs: Floats = np.array(vectors, dtype=complex, order="C").view(float)
        pairs[abs(pairs) < 1e-14 * abs(pairs).max(axis=-1, keepdims=True, initial=0)] = 0
        return (pairs[..., :1] if self.is_on_a_line else pairs) + 0.0

    @property
    def start(self) -> dict[str, Floats]:
        """The first state, by name."""
        labels = self.member.setting.system.states
        return dict(zip(map(self.name, labels), self.real(self.state), strict=True))

    def name(self, label: Label, later: int = 0) -> str:
        """Such as `x[2]`, that many steps after the start."""
        if not self.member.setting.system.discrete or is_start(label.name):
            return label.text(False)
        return label.text(True, -label.offset).replace("[k]", f"[{label.offset + later}]")

    def sampled(self, time: float) -> Path:
        """A flow's path, with that time as its period."""
        return self._replace(z=cmath.exp(self.z * time))

    def visits(self, periods: range) -> list[Visit]:
        """The calls in those periods."""
        setting, found = self.member.setting, []
        for period in periods:
            factor, later = self.z**period, period * (1 + len(setting.system.later))
            points, outputs = self.real(self.points * factor), self.real(self.outputs * factor)
            for j, call in enumerate(self.calls):
                is_operator = setting.components[call.function].operator
                value = None if is_operator else float(self.values[j]) * abs(factor) ** 2
                name = self.name(call.point, later)
                found.append(Visit(call.function, name, points[j], outputs[j], value))
        return found


def path_of(member: SlowMember) -> Path:
    """The path on which the member is that slow."""
    loop, orbit = member.loop, member.orbit
    if loop is None or orbit is None:
        assert member.quadratic is not None
        return _slowest_mode(member, member.quadratic)
    state = states(loop, np.array([orbit.z]))[0] @ orbit.outputs
    signals = np.concatenate([state, orbit.outputs])
    _, points, measured = loop.floats
    return Path(
        member=member,
        z=orbit.z,
        state=state,
        measured=measured @ signals,
        calls=loop.calls,
        points=points @ signals,
        outputs=orbit.outputs,
        values=orbit.values,
    )


def _slowest_mode(member: SlowMember, quadratic: Quadratic) -> Path:
    """An eigenvector of the model on a linear member, whose eigenvalue has the member's rate."""
    system = member.setting.system
    size, calls = len(system.states), calls_of_period(system)
    dynamics, points, measured = (matrix.astype(float) for matrix in over_a_period(system))
    gains = np.array([complex(*map(float, quadratic.member[call.function])) for call in calls])
    if not gains.imag.any():
        gains = gains.real
    loops = gains[:, None] * points
    outputs = np.linalg.solve(np.eye(len(calls)) - loops[:, size:], loops[:, :size])
    closed = np.concatenate([np.eye(size), outputs])
    roots, modes = np.linalg.eig(dynamics @ closed)
    rates = abs(roots) ** (1 / (1 + len(system.later))) if system.discrete else -2 * roots.real
    best = np.argmin(abs(rates - member.rate))
    z, signals = complex(roots[best]), (closed @ modes[:, best, None]).astype(complex)
    first = complex((measured @ signals)[0])
    signals /= first if abs(first) > 1e-9 else signals.flat[abs(signals).argmax()]
    # Rounding splits a double root, perhaps into a pair that is barely complex.
    is_real = abs(z.imag) <= 1e-7 * abs(z) and not gains.imag.any()
    return Path(
        member=member,
        z=complex(z.real) if is_real else z,
        state=signals[:size],
        measured=measured @ signals,
        calls=calls,
        points=points @ signals,
        outputs=signals[size:],
        values=gains.real * abs(points @ signals)[:, 0] ** 2 / 2,
        is_on_a_line=is_real,
    )
