"""The points, and a function through them, on which a method is slowest after N steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ctlyap.analysis.horizon.answer import has_bounded_gradient, looseness_of
from ctlyap.analysis.horizon.pairs import Pairs
from ctlyap.analysis.horizon.paths import Members, Path, Propagation
from ctlyap.analysis.horizon.result import counted
from ctlyap.analysis.horizon.scaled import Basis, matrix_of
from ctlyap.analysis.horizon.search import Search
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
from ctlyap.checker.horizon import statement
from ctlyap.engines.choice import engine_for_search
from ctlyap.engines.protocol import Engine
from ctlyap.errors import ModelError
from ctlyap.illustrate.floats import Quantity
from ctlyap.illustrate.gram import GramProblem
from ctlyap.illustrate.worst_case import WorstCase, samples_of, with_positive_start
from ctlyap.model.signals import Form
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.text import field_line
from ctlyap.sdp.cone import Floats

_MOST_POLISHED = 25
"""Calls beyond which a local search for a lower dimension takes longer than it is worth."""


@dataclass(frozen=True, eq=False)
class WorstRun(WorstCase):
    """A start whose initial quantity is 1, and oracle answers within the classes.

    `attained` is the measure after the steps, and `slack` the share of the constant that it lacks.
    """

    certificate: HorizonCertificate  # type: ignore[assignment]  # It has no V.
    attained: float

    def __str__(self) -> str:
        theorem = self.certificate.theorem
        where = f"in dimension {self.dimension}, after {counted(theorem['steps'])}"
        ratio = f"{statement.measure(theorem)} = {self.attained:.7g}*{statement.initial(theorem)}"
        head = [f"worst case {where}, with the solution at 0", field_line("attained", ratio)]
        caution = [field_line("caution", self.caution)] if self.caution else []
        return "\n".join([*head, *caution, *self.data_lines()])

    @property
    def caution(self) -> str:
        """Why no member of the classes may give these points; empty if one does."""
        setting = self.certificate.setting
        if reason := looseness_of(setting):
            return f"these points obey the inequalities, but may be no run of the method: {reason}"
        if has_bounded_gradient(setting):
            return "a function's lipschitz(M) holds only once these points are scaled down enough"
        return ""

    def to_json(self) -> dict[str, Any]:
        steps = self.certificate.setting.steps
        return super().to_json() | {
            "steps": steps,
            "attained": self.attained,
            "caution": self.caution,
        }


def worst_run(certificate: HorizonCertificate, path: Path | None, engine: str | Engine) -> WorstRun:
    """From the path that the search has checked; without one, the search is run again."""
    if certificate.verdict.status != "proved":
        raise ModelError(f"this certificate proves nothing: {certificate.verdict.reason}")
    run, constant = certificate.horizon.run, float(certificate.constant)
    with np.errstate(all="ignore"):
        path = path or Search(run, engine_for_search(engine, few=True), 1e-6)().worst
        if path is None:
            raise ModelError("no worst case was found: the engine is not accurate enough")
        path = _in_least_dimension(run, path)
    initial = path.of(run.initial)
    signals = with_positive_start(path.signals) / initial**0.5 + 0.0
    path = Path(signals, {number: value / initial for number, value in path.values.items()})
    components = {}
    for name, component in run.components.items():
        calls = [call for call in run.calls.values() if call.function == name]
        origin = np.zeros((1, signals.shape[1]))
        components[name] = samples_of(
            component,
            names=(*(call.name for call in calls), "x*"),
            points=np.r_[signals[[call.x for call in calls]], origin],
            outputs=np.r_[signals[[call.g for call in calls]], origin],
            values=np.array([*(path.of(call.point.f) for call in calls), 0.0]),
        )
    attained = path.of(run.measure)
    return WorstRun(
        certificate=certificate,
        time=None,
        dimension=signals.shape[1],
        states={name: signals[number] for number, name in run.starts.items()},
        components=components,
        slack=(constant - attained) / (abs(constant) or 1.0),
        rate=None,
        attained=attained,
    )


def _in_least_dimension(run: Run, path: Path) -> Path:
    """As bad a path in few coordinates. An engine's has noise in all that it does not need."""
    if path.signals.shape[1] <= 2:
        return path
    propagation = Propagation(run)
    signals = Basis(run, propagation, Members(run, propagation)).signals({})
    free = run.signals.basis
    coordinates = solve_triangular(signals[free], path.signals[free], lower=True)
    if len(run.calls) <= _MOST_POLISHED and (
        polished := _polished(run, path, signals, coordinates)
    ):
        return polished
    rules = [Pairs(run, rule) for rule in run.rules.values()]
    sized = [(pairs, pairs.sizes(signals)) for pairs in rules]

    def violation(trial: Path) -> float:
        return max((-(pairs.slacks(trial) / sizes).min() for pairs, sizes in sized), default=0.0)

    allowed, measure = max(2 * violation(path), 1e-8), path.of(run.measure)
    for rank in range(1, path.signals.shape[1]):
        trial = Path(path.signals[:, :rank], path.values)
        ratio = trial.of(run.measure) / trial.of(run.initial) * path.of(run.initial) / measure
        if abs(ratio - 1) < 1e-6 and violation(trial) <= allowed and not run.directions:
            return trial
    return path


def _polished(run: Run, path: Path, signals: Floats, coordinates: Floats) -> Path | None:
    """What a local search finds from the leading coordinates of the free vectors."""
    numbers = {number: i for i, number in enumerate(path.values)}

    def quantity(form: Form, scale: float = 1.0) -> Quantity:
        weights = np.zeros(len(numbers))
        for key, c in form.items():
            if key[1:] == () and key[0] in numbers:
                weights[numbers[key[0]]] = float(c)
        return Quantity(matrix_of(form, signals) * scale, weights * scale)

    forms = {place: run.inequality(place) for place in run.places()}
    problem = GramProblem(
        goal=quantity(run.measure, -path.of(run.initial) / (abs(path.of(run.measure)) or 1.0)),
        unit=quantity(run.initial),
        bounds=[quantity(form) for place, form in forms.items() if place.rule != ORTHOGONALITY],
        zeros=[quantity(form) for place, form in forms.items() if place.rule == ORTHOGONALITY],
        sizes=np.maximum(np.linalg.norm(coordinates, axis=1), 1.0),
    )
    vectors, values = problem.lowered(coordinates, np.array(list(path.values.values())))
    found = Path(signals @ vectors, dict(zip(numbers, values.tolist(), strict=True)))
    return found if vectors.shape[1] < coordinates.shape[1] else None
