"""A run's ratio of measure to initial quantity on a few quadratics. It proves nothing."""

import math
from contextlib import suppress

import numpy as np

from ctlyap.builders.horizon.run import Run
from ctlyap.model.classes import Component
from ctlyap.model.signals import Form
from ctlyap.sdp.cone import Floats

_SHARES = (0, 1 / 3, 1)
"""Where the curvatures lie between μ and L."""


def largest_ratio(run: Run) -> float:
    """The largest that is found, which is at most the least bound; 0 if there is none."""
    if not all(call.function for call in run.calls.values()):
        return 0.0  # A search is no linear step.
    best = 0.0
    for share in _SHARES:
        curvatures = {name: _curvature(c, share) for name, c in run.components.items()}
        with suppress(np.linalg.LinAlgError):
            for signals in _paths(run, curvatures):
                measure, initial = (_at(form, run, signals) for form in (run.measure, run.initial))
                if initial > 0 and math.isfinite(measure):
                    best = max(best, measure / initial)
    return best


def _curvature(component: Component, share: float) -> float:
    low = float(component.mu)
    return low + share * (float(component.L) - low) if component.L else low


def _paths(run: Run, curvatures: dict[str, float]) -> Floats:
    """On the line, each signal's value when one start is 1 and the others are 0."""
    count = len(run.signals.definitions)
    equations = np.eye(count)
    for number, definition in enumerate(run.signals.definitions):
        for earlier, c in (definition or {}).items():
            equations[number, earlier] -= float(c)
    for call in run.calls.values():
        equations[call.g] = (
            np.eye(1, count, call.g) - np.eye(1, count, call.x) * curvatures[call.function]
        )
    return np.linalg.solve(equations, np.eye(count)[:, list(run.starts)]).T


def _at(form: Form, run: Run, signals: Floats) -> float:
    """A quadratic's value is <x, g>/2."""
    values = {call.value: signals[call.x] * signals[call.g] / 2 for call in run.calls.values()}
    products = (values[key[0]] if len(key) == 1 else signals[list(key)].prod() for key in form)
    return float(sum(float(c) * each for c, each in zip(form.values(), products, strict=True)))
