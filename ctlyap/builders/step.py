"""The decrease condition of a method: V⁺ ≤ ρ²V."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ctlyap.builders.conditions import (
    RATE,
    Candidate,
    Shape,
    Snapshot,
    Template,
    Term,
    over_class,
    positivity,
)
from ctlyap.model import matrices
from ctlyap.model.matrices import Matrix
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _template(shape: Shape) -> Template:
    """V[k] holds the state of `history` steps ago, and the gradients and values since then.

    These determine every later state, so V is as general as one that holds those too.
    """
    history = shape.history
    steps = [Snapshot(shape, step) for step in range(history + 2)]
    names = [label.text(True, -history) for label in shape.states]
    names += [label.text(True, later) for later in range(-history, 1) for label in shape.outputs]
    V = Candidate(names, [name for step in steps[:-1] for name in step.values], shape.psd)

    def on(window: list[Snapshot], weight: int = 1, factor: int = 0) -> list[Term]:
        points = [point for step in window for point in step.points]
        vectors = window[0].states + [point.g for point in points]
        return V.at(vectors, [point.f for point in points], weight, factor)

    return V.template(
        positivity(on(steps[:-1]), steps[:-1], shape),
        over_class("decrease", on(steps[:-1], factor=RATE) + on(steps[1:], -1), steps, shape),
    )


def step_inequalities(system: System, shape: Shape) -> tuple[Template, tuple[Matrix, ...]]:
    """The conditions on V, in the basis of the first state and all the gradients after it."""
    size, oracles = len(system.states), len(system.outputs)
    steps = shape.history + 2
    basis = matrices.identity(size + steps * oracles)
    outputs = np.concatenate([system.points, system.measured, system.dynamics])
    state, unrolled = basis[:size], []
    for step in range(steps):
        inputs = np.concatenate([state, basis[size + step * oracles :][:oracles]])
        result = outputs @ inputs
        unrolled += [inputs, result[: oracles + 1]]
        state = result[oracles + 1 :]
    decrease = np.concatenate(unrolled)
    held = len(basis) - oracles
    signals = (decrease[: len(decrease) // steps * (steps - 1), :held], decrease)
    return _template(shape), signals + (basis[:held, :held],) * shape.psd
