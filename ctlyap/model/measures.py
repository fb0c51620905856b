"""What a bound is about, as a quadratic form on a few steps of the model."""

from collections.abc import Mapping

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.errors import ModelError
from ctlyap.model import reduction
from ctlyap.model.classes import Component
from ctlyap.model.given import Given
from ctlyap.model.system import System

type Measure = str
"""One of `NAMED`, or an expression in the language of V."""

NAMED = ("value", "distance", "gradient", "step")

type Sites = tuple[tuple[int, int], ...]
"""Oracles, each with the number of steps by which it comes after the measured variable."""


def require_measure(measure: object) -> None:
    """Refuse what is neither a measure's name nor an expression."""
    is_word = not isinstance(measure, str) or not measure.strip() or measure.isidentifier()
    if measure is not None and is_word and measure not in NAMED:
        names = ", ".join(NAMED)
        raise ModelError(f"the measure must be {names} or an expression, not {measure!r}")


def chosen_measure(
    asked: Measure | None, system: System, components: Mapping[str, Component], in_steps: bool
) -> Measure:
    """The measure that was asked for, or else the one that is likely to fall."""
    operators = [name for name, component in components.items() if component.operator]
    if asked == "value" and operators:
        raise ModelError(f"{operators[0]} is an operator, so it has no value to be measured")
    if asked:
        return asked
    if in_steps:
        # A nonsmooth function's value is bounded only where the method calls it.
        has_value = all(c.L is not None or system.locate(c.name) for c in components.values())
        if measure_without_curvature(components) == "value" and (has_value or len(components) == 1):
            return "value"
        if not any(component.mu for component in components.values()):
            return "gradient"
    return "value" if len(components) == 1 and not operators else "distance"


def measure_without_curvature(components: Mapping[str, Component]) -> Measure:
    """Where the distance need not fall, the value of convex functions may; else the gradient."""
    are_convex = all(c.convex and not c.operator for c in components.values())
    return "value" if are_convex else "gradient"


def with_sites(
    system: System, components: Mapping[str, Component], measure: Measure
) -> tuple[System, Sites]:
    """The system with the oracles whose values, or outputs, the measure sums."""
    own = {c.name: _own_output(system, c) for c in components.values() if measure == "gradient"}
    if all(own.values()):  # None of them would be taken at the measured variable.
        own = {}
    sites = []
    for component in components.values() if measure in ("value", "gradient") else ():
        site = own.get(component.name)
        if site is None:
            system, site = reduction.with_oracle(system, component.name)
        sites.append(site)
    return system, tuple(sites)


def _own_output(system: System, component: Component) -> tuple[int, int] | None:
    """That of a prox or a resolvent elsewhere, if those at the measured variable are unbounded."""
    if component.L is not None or system.locate(component.name):
        return None
    size, outputs = len(system.states), enumerate(system.outputs)
    own = [j for j, label in outputs if label.function == component.name]
    return next(((j, 0) for j in reversed(own) if system.points[j, size + j]), None)


def named_quantity(system: System, measure: Measure, sites: Sites) -> Given:
    """A named measure at iterate k, which is the step at which the measured variable is x[k]."""
    if measure == "step" and not system.discrete:
        raise ModelError("a flow has no steps: measure |x'|^2 instead")
    delays = [delay for _, delay in sites] or [0, int(measure == "step")]
    first, length = min(delays), max(delays) - min(delays) + 1
    later = -system.measured_label.offset if system.discrete else 0
    run = system.unrolled(length, first + later)
    size, oracles = len(system.states), len(system.outputs)

    def measured(step: int) -> Matrix:
        row: Matrix = system.at_step(step, first + later).measured[0] @ run[step]
        return row

    def name(step: int) -> str:
        return system.measured_label.text(system.discrete, later + step)

    vector = matrices.zeros(1, run[0].shape[1])[0]
    weights: list[Scalar] = [ZERO] * (length * oracles)
    if measure == "value":
        for j, delay in sites:
            weights[(delay - first) * oracles + j] = ONE
        text = " + ".join(f"{system.outputs[j].function}({name(0)})" for j, _ in sites)
    elif measure == "gradient":
        vector = sum((run[delay - first][size + j] for j, delay in sites), vector)
        outputs = (system.outputs[j].text(system.discrete, later + delay) for j, delay in sites)
        text = f"|{' + '.join(outputs)}|^2"
    elif measure == "distance":
        vector, text = measured(0), f"|{name(0)}|^2"
    else:
        vector, text = measured(1) - measured(0), f"|{name(1)} - {name(0)}|^2"

    # The step x[k+1] − x[k] is often known without the next outputs.
    if measure == "step" and not any(vector[size + oracles :]):
        length, vector, weights = 1, vector[: size + oracles], weights[:oracles]
    P = np.outer(vector, vector) + ZERO
    return Given(text, text, start=first + later, history=length - 1, P=P, weights=weights)
