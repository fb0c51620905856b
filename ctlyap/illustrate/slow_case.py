"""The slowest member that a result has found, as a worst case: a whole path, and its functions."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ctlyap.analysis.corners import is_huber, is_point
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.slow.member import SlowMember
from ctlyap.analysis.slow.path import Path, path_of
from ctlyap.analysis.slow.text import description, path_lines, plain_data
from ctlyap.errors import ModelError
from ctlyap.illustrate.interpolant import Interpolant
from ctlyap.illustrate.spiral import spiral_interpolant
from ctlyap.illustrate.worst_case import Samples, WorstCase, samples_of
from ctlyap.model.classes import Component
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.text import field_line
from ctlyap.sdp.cone import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 200
_ARC = 0.05
"""A flow's function goes through points of its spiral that are this far apart, at distance 1."""


@dataclass(frozen=True, eq=False)
class SlowCase(WorstCase):
    """A start, and a member of the classes on which the whole path from there has the `rate`.

    `slack` is how far that is from the proved rate, and NaN if none is proved.
    """

    certificate: Certificate | None  # type: ignore[assignment]  # A failure has none.
    path: Path = field(repr=False)
    operators: Mapping[str, Floats]
    """The matrix of each operator or map that is linear."""

    @property
    def member(self) -> SlowMember:
        """What was found and checked."""
        return self.path.member

    @property
    def duration(self) -> float:
        """Steps, or a time, in which the path shows what it does."""
        system, z = self.member.setting.system, self.path.z
        if not system.discrete:
            return 5 / abs(z) if z else 1.0
        return max(30, min(round(2 * _turn(z)) * (1 + len(system.later)), 4000))

    def __str__(self) -> str:
        outcome = "does not tend" if self.member.fails else "tends"
        return "\n".join(
            [
                f"slowest member, in dimension {self.dimension}: the measure {outcome} to 0 on it",
                field_line("attained", description(self.member)),
                *path_lines(self.member),
            ]
        )

    def to_json(self) -> dict[str, Any]:
        slack = None if math.isnan(self.slack) else self.slack
        own = {"slack": slack, "attained": self.rate, "slowest": plain_data(self.member)}
        return super().to_json() | own

    def draw(self, axes: Axes, name: str) -> None:
        super().draw(axes, name)
        if self.dimension > 1:
            spots = self.components[name].points[:-1, :2]
            closed = [*spots, *spots[:1]] if self.member.length else spots
            axes.plot(*np.transpose(closed), color="C3", linewidth=1)
        rate = f"rate {self.member.rate:.12g}"
        titles = {"cycle": f"a cycle of length {self.member.length}", "spiral": f"a spiral, {rate}"}
        axes.set_title(f"{name}: {titles.get(self.member.kind, rate)}")


def slow_case(result: object) -> SlowCase:
    """That of a result of `best_rate`."""
    if not isinstance(result, RateResult):
        raise ModelError("the slowest member is found for a result of best_rate")
    if result.slowest is None:
        raise ModelError(
            "no slow member was found: that takes constant coefficients, no search or noise, "
            "and a rate that is not a power"
        )
    member = result.slowest
    if not member.setting.system.states:
        raise ModelError("the method reaches the solution at once, so it has no slow path")
    path, components = path_of(member), member.setting.components
    gains = {name: _gain(path, component) for name, component in components.items()}
    return SlowCase(
        certificate=result.certificate,
        time=None,
        dimension=len(path.real(path.measured)),
        states=path.start,
        components={name: _samples(path, c, gains[name]) for name, c in components.items()},
        slack=math.nan if result.rate is None else abs(result.rate - member.rate),
        rate=member.rate,
        path=path,
        operators={
            name: _matrix(path, 1 - gain if components[name].is_map else gain)
            for name, gain in gains.items()
            if components[name].operator and gain is not None
        },
    )


def _turn(z: complex) -> float:
    """The periods in which the path turns once; 0 if it does not turn."""
    return 2 * math.pi / abs(cmath.phase(z)) if cmath.phase(z) else 0


def _gain(path: Path, component: Component) -> complex | None:
    """The number by which the component's output is its point's multiple, if it is linear."""
    if quadratic := path.member.quadratic:
        gain = quadratic.member[component.name]
        is_linear = not is_huber(component, gain) and not is_point(component, gain)
        return complex(*map(float, gain)) if is_linear else None
    own = [j for j, call in enumerate(path.calls) if call.function == component.name]
    if not own:
        return complex(float(component.mu))
    if component.operator and path.points[own].size == 1:
        return complex(path.outputs[own[0], 0] / path.points[own[0], 0])
    return None


def _matrix(path: Path, gain: complex) -> Floats:
    """Multiplication by a complex number, in real coordinates."""
    plane = np.array([[gain.real, -gain.imag], [gain.imag, gain.real]])
    return plane[:1, :1] if path.is_on_a_line else np.kron(np.eye(len(path.measured)), plane)


def _samples(path: Path, component: Component, gain: complex | None) -> Samples:
    """The answers on a whole cycle, or else on the path's first turn, and the function."""
    member = path.member
    if member.orbit and not member.setting.system.discrete:
        path = path.sampled(_ARC / abs(path.z))
    if member.orbit and member.orbit.turn:
        periods = member.orbit.turn.denominator
    elif member.orbit or member.setting.system.discrete:
        periods = min(max(math.ceil(_turn(path.z)), 4 if member.fails else 8), _MOST_DRAWN)
    else:
        periods = 1
    visits = [v for v in path.visits(range(periods)) if v.function == component.name]
    origin = 0 * path.real(path.measured)
    names = (*(visit.name for visit in visits), "x*")
    points = np.array([*(visit.point for visit in visits), origin])
    outputs = np.array([*(visit.output for visit in visits), origin])
    values = np.array([*(visit.value or 0.0 for visit in visits), 0.0])
    if component.operator or (member.kind == "cycle" and visits):
        return samples_of(component, names, points, outputs, values)
    function = None
    if gain is not None:
        function = Interpolant(gain.real, gain.real, points, outputs, values)
    elif member.kind == "spiral":
        function = spiral_interpolant(path, component)
    return Samples(names, points, outputs, values, function)
