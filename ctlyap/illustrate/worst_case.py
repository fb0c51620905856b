"""The points, and a function through them, on which a Lyapunov function falls most slowly."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ctlyap.analysis.report import Report
from ctlyap.analysis.slow.text import answer_line, vector_text
from ctlyap.builders.conditions import RATE
from ctlyap.builders.family import to_family
from ctlyap.checker import statement
from ctlyap.engines.protocol import Engine
from ctlyap.errors import ModelError
from ctlyap.figures import new_figure, save_figure
from ctlyap.illustrate.floats import ConditionAt, Quantity, value_at, verified
from ctlyap.illustrate.gram import GramProblem
from ctlyap.illustrate.interpolant import Interpolant
from ctlyap.model.classes import Component
from ctlyap.model.signals import Vector
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.text import field_line
from ctlyap.proof.theorem import theorem_of
from ctlyap.sdp.cone import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVATURES = {"convex", "strongly-convex", "weakly-convex", "smooth"}
_LAST_STEP = 100_000


@dataclass(frozen=True, eq=False)
class Samples:
    """What one component returns at its points, a row each. The last point is the solution."""

    names: tuple[str, ...]
    points: Floats
    outputs: Floats
    values: Floats | None
    """None for an operator."""
    function: Interpolant | None
    """A function through the points, if the class only bounds the curvature."""


@dataclass(frozen=True, eq=False)
class WorstCase(Report):
    """A state with V = 1, and oracle answers within the classes. The solution is at 0."""

    certificate: Certificate
    time: float | None
    dimension: int
    states: Mapping[str, Floats]
    components: Mapping[str, Samples]
    slack: float
    """By how much V falls faster here than the certificate says: 0 if the proof is tight."""
    rate: float | None
    """The exponential or geometric rate at which V falls here."""

    @property
    def function(self) -> Interpolant | None:
        """The interpolating function, of the first component if there are several."""
        return next(iter(self.components.values())).function

    def __str__(self) -> str:
        """The report that `ctlyap worst-case` prints."""
        clock = "k" if self.certificate.setting.system.discrete else "t"
        when = "" if self.time is None else f" at {clock} = {self.time:g}"
        decrease = statement.decrease(theorem_of(self.certificate))
        slack = f"{decrease} has slack {max(self.slack, 0):.2g} here"
        lines = [
            f"worst case in dimension {self.dimension}{when}, with V = 1 and the solution at 0",
            field_line("decrease", slack),
        ]
        if self.rate is not None:
            lines.append(field_line("rate", f"{self.rate:.9g}"))
        return "\n".join([*lines, *self.data_lines()])

    def data_lines(self) -> list[str]:
        """The state, and each component's answers."""
        states = (f"{name} = {vector_text(state)}" for name, state in self.states.items())
        lines = [field_line("state", "; ".join(states))]
        for name, own in self.components.items():
            for i, point in enumerate(own.names[:-1]):
                value = None if own.values is None else own.values[i]
                lines.append(answer_line(name, point, own.points[i], own.outputs[i], value))
        return lines

    def to_json(self) -> dict[str, Any]:
        """The worst case as plain data."""
        components = {
            name: {
                "names": list(own.names),
                "points": own.points.tolist(),
                "outputs": own.outputs.tolist(),
                "values": None if own.values is None else own.values.tolist(),
            }
            for name, own in self.components.items()
        }
        states = {name: state.tolist() for name, state in self.states.items()}
        facts = {name: getattr(self, name) for name in ("time", "dimension", "slack", "rate")}
        return {"status": "found", **facts, "states": states, "components": components}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each component: its graph, or in more dimensions the plane of the first two."""
        figure, panels = new_figure(len(self.components))
        for axes, name in zip(panels, self.components, strict=True):
            self.draw(axes, name)
        save_figure(figure, path)

    def draw(self, axes: Axes, name: str) -> None:
        """Draw one component on matplotlib axes."""
        own = self.components[name]
        reach = 1.5 * (np.abs(own.points).max() or 1.0)
        if self.dimension == 1:
            heights = own.outputs[:, 0] if own.values is None else own.values
            spots = np.c_[own.points, heights]
            if own.function:
                grid = np.linspace(-reach, reach, 301)
                axes.plot(grid, list(map(own.function, grid)))
            axes.set(xlabel="x", ylabel=f"{name}(x)")
        else:
            spots = own.points[:, :2]
            if own.function:
                grid = np.linspace(-reach, reach, 41)
                rest = [0.0] * (self.dimension - 2)
                levels = [[own.function([x, y, *rest]) for x in grid] for y in grid]
                axes.contour(grid, grid, levels, 14, linewidths=0.8)
            if (longest := np.abs(own.outputs).max()) > 0:
                arrows = own.outputs[:, :2] * (reach / 4 / longest)
                axes.quiver(*spots.T, *arrows.T, angles="xy", scale_units="xy", scale=1, width=4e-3)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
            axes.set(xlabel="first coordinate", ylabel="second coordinate")
        axes.plot(*spots.T, "o", color="C3", markersize=4)
        if len(spots) <= 10:
            _annotate(axes, own.names, spots)
        axes.set_title(f"Worst-case {name}")


def _annotate(axes: Axes, names: tuple[str, ...], spots: Floats) -> None:
    """Name the spots. Those that lie close together share one label."""
    cells = np.round(30 * spots / (np.abs(spots).max(axis=0) + 1e-12))
    groups = defaultdict(list)
    for i, cell in enumerate(cells):
        groups[tuple(cell)].append(i)
    for group in groups.values():
        text = ", ".join(names[i] for i in group)
        x, y = spots[group[0]]
        side, shift = ("right", -4) if x > 0 else ("left", 4)
        axes.annotate(text, (x, y), (shift, 5), textcoords="offset points", fontsize=8, ha=side)


def worst_case(
    found: object,
    *,
    time: float | None = None,
    attained: bool = False,
    engine: str | Engine = "auto",
) -> WorstCase:
    """Rebuild the worst case of a certificate, or of a result that holds one.

    This solves the dual of the decrease condition: among the Gram matrices and values that meet
    the classes' inequalities with V = 1, one on which V falls least, of low rank. A time-varying
    certificate is taken at `time`, by default 1 after its start. For a bound after N steps, it is
    the whole run with the largest measure.

    With `attained`, or for a result without a proof, it is instead the slowest member that the
    result has found: a quadratic, a cycle or a spiral, with the start of its path.
    """
    if attained or (
        getattr(found, "status", "proved") != "proved" and getattr(found, "slowest", None)
    ):
        from ctlyap.illustrate.slow_case import slow_case

        if time is not None:
            raise ModelError("the slowest member is a whole path, and has no time")
        return slow_case(found)
    after_steps = getattr(found, "certificate", found)
    if isinstance(after_steps, HorizonCertificate):
        from ctlyap.illustrate.after_steps import worst_run

        if time is not None:
            raise ModelError("a worst case after N steps has no time")
        return worst_run(after_steps, getattr(found, "worst", None), engine)
    certificate = verified(found)
    if not certificate.setting.system.states:
        raise ModelError("every run is at the solution after its first steps, so none is the worst")
    time = _time(certificate, time)
    setting, system = certificate.setting, certificate.setting.system
    decrease = ConditionAt(certificate, "decrease", time or 0.0)
    is_linear = certificate.claim[0] in ("exponential", "geometric")
    # Without a linear rate a constant function is always tight, so a large measure is rewarded.
    basis, values, slack = _slowest(certificate, decrease, 0.0 if is_linear else 1e-3, engine)

    # V is made 1. Adding 0 mends −0.
    V = decrease.lyapunov.at(basis, values)
    if certificate.timing:
        V *= value_at(certificate.timing.scale, time or 0.0)
    basis = with_positive_start(basis) / V**0.5 + 0.0
    values = values / V + 0.0

    theta = float(decrease.factors[RATE])
    if not is_linear or certificate.timing:
        rate = None
    elif system.discrete:
        period = 1 + len(system.later)
        rate = max(theta - slack, 0) ** (1 / (2 * period))
    else:
        rate = theta + slack
    return WorstCase(
        certificate=certificate,
        time=time,
        dimension=basis.shape[1],
        states=dict(zip(decrease.condition.basis, basis[: len(system.states)], strict=False)),
        components={n: _samples(c, decrease, basis, values) for n, c in setting.components.items()},
        slack=slack,
        rate=rate,
    )


def with_positive_start(vectors: Floats) -> Floats:
    """The vectors, mirrored so that each coordinate's first nonzero entry is positive."""
    return np.asarray(vectors * np.sign([next(filter(None, column), 1) for column in vectors.T]))


def _slowest(
    certificate: Certificate, decrease: ConditionAt, reward: float, engine: str | Engine
) -> tuple[Floats, Floats, float]:
    """The basis vectors and function values on which V falls least, and the slack there over V.

    They minimise slack/speed − reward·c·measure, where `speed` is a flow's rate, or 1.
    """
    setting, V = certificate.setting, decrease.lyapunov
    inequalities = decrease.inequalities()
    slack = decrease.total(t for t in decrease.condition.terms if t.unknown not in inequalities)
    speed = 1.0 if setting.system.discrete else abs(float(decrease.factors[RATE])) or 1.0
    goal = Quantity(*(a / speed - reward * b for a, b in zip(slack, decrease.floor, strict=True)))
    bounds = [q for u, q in inequalities.items() if u.sign != "free"]
    zeros = [q for u, q in inequalities.items() if u.sign == "free"]
    parts = (np.abs(decrease.values[u] * q.matrix) for u, q in inequalities.items())
    scalings = [_sizes(np.abs(V.matrix) + sum(parts, np.abs(slack.matrix)) / speed)]
    if not setting.symbolic and (units := to_family(setting, certificate.inequalities).units):
        scalings.insert(0, units[2])
    for sizes in scalings:
        found = GramProblem(goal, V, bounds, zeros, sizes).solve(engine)
        # The certificate shows that only points outside the class have a negative slack.
        if found and (relative := slack.at(*found) / V.at(*found)) > -1e-8 * speed:
            return *found, relative
    advice = "; --steps N gives the worst case after N steps" if certificate.stepwise else ""
    raise ModelError(
        f"no worst case was found: the engine is not accurate enough for this V{advice}"
    )


def _time(certificate: Certificate, time: float | None) -> float | None:
    if certificate.stepwise:
        first = certificate.stepwise.first
        if time is not None and not (first <= time <= _LAST_STEP and time == int(time)):
            raise ModelError(f"the step must be a whole number from {first} to {_LAST_STEP}")
        return first + 1 if time is None else time
    if certificate.timing is None or certificate.setting.system.discrete:
        return None
    start, end = float(certificate.timing.start), float(certificate.timing.end or math.inf)
    time = min(start + 1, (start + end) / 2) if time is None else time
    if not start < time < end:
        raise ModelError(f"the time must lie between {start:g} and {end:g}, but is {time:g}")
    if not math.isfinite(value_at(certificate.timing.scale, time)):
        raise ModelError(f"V is too large for floating point at the time {time:g}")
    return time


def _sizes(weights: Floats) -> Floats:
    """The length at which each basis vector adds about 1 to the terms of the proof."""
    diagonal = weights.diagonal()
    sizes = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(weights)), where=diagonal > 0)
    for i in np.argsort(-diagonal):
        beside_heavier = (weights[i] * sizes)[diagonal > diagonal[i]].max(initial=0)
        sizes[i] = 1 / (max(diagonal[i] ** 0.5, beside_heavier) or 1.0)
    return sizes


def _samples(component: Component, decrease: ConditionAt, basis: Floats, values: Floats) -> Samples:
    signals = decrease.signals @ basis
    origin = np.zeros(basis.shape[1])

    def rows(vectors: list[Vector]) -> Floats:
        return np.array(
            [sum((float(c) * signals[i] for i, c in v.items()), origin) for v in vectors] + [origin]
        )

    sites = [site for site in decrease.condition.sites if site.function == component.name]
    names = (*(site.name for site in sites), "x*")
    points = rows([site.point.x for site in sites])
    outputs = rows([site.point.g for site in sites])
    heights = np.array([values[key[0]] for site in sites for key in site.point.f] + [0.0])
    return samples_of(component, names, points, outputs, heights)


def samples_of(
    component: Component, names: tuple[str, ...], points: Floats, outputs: Floats, values: Floats
) -> Samples:
    """These answers, with a function through them if the class has one that is known."""
    if component.operator:
        return Samples(names, points, outputs, values=None, function=None)
    function = None
    only_curvature = not component.custom and component.constants.keys() <= _CURVATURES
    if only_curvature and component.low is not None:
        L = math.inf if component.L is None else float(component.L)
        function = Interpolant(float(component.low), L, points, outputs, values)
    return Samples(names, points, outputs, values, function)
