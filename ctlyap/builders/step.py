"""The decrease conditions of a method: V⁺ ≤ θV, or V⁺ ≤ V − c·measure."""

from functools import lru_cache

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.builders import second_stage
from ctlyap.builders.conditions import (
    RATE,
    Candidate,
    Snapshot,
    Template,
    Term,
    measure,
    over_class,
    times,
)
from ctlyap.builders.shape import Shape
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _template(shape: Shape) -> Template:
    """V[k] holds the state of `history` steps ago, and the outputs and values since then.

    These determine every later state, so V is as general as one that holds those too. V⁺ is V
    after one whole cycle.
    """
    length = shape.history + 1
    steps = [Snapshot(shape, step) for step in range(length + shape.period)]
    now, then = steps[:length], steps[shape.period :]
    names = [label.text(True, -shape.history) for label in shape.states]
    names += [name for step in now for name in step.output_names]
    V = Candidate(names, [step.values[j] for step in now for j in shape.held], shape.psd)

    def on(window: list[Snapshot]) -> list[Term]:
        vectors = window[0].states + [g for step in window for g in step.outputs]
        return V.at(vectors, [step.sites[j].point.f for step in window for j in shape.held])

    level, change = on(now), times(-1, on(then), operand="shift")
    positivity, decrease = list(level), times(1, level, factor=RATE) + change
    if shape.goal != "contraction":
        decrease.append(measure(shape, now, -1))
    elif shape.second_rate is None:
        positivity.append(measure(shape, now, -1))
    conditions = [
        over_class("positivity", positivity, now, shape),
        over_class("decrease", decrease, steps, shape),
    ]
    if shape.goal == "last":
        fall = [measure(shape, now), measure(shape, then, -1)]
        conditions.append(over_class("monotonicity", fall, steps, shape))
    if shape.second_rate is not None:
        above = [*second_stage.as_second(level), measure(shape, now, -1)]
        fall = second_stage.second_decrease(shape, level, change)
        conditions.append(over_class(second_stage.POSITIVITY, above, now, shape))
        conditions.append(over_class(second_stage.DECREASE, fall, steps, shape))
    return V.template(*conditions)


def step_inequalities(system: System, shape: Shape) -> tuple[Template, tuple[Matrix, ...]]:
    """The conditions on V, in the basis of the first state and all the outputs after it."""
    steps, first = shape.history + 1 + shape.period, -shape.history
    phases = (system.at_step(step, first) for step in range(steps))
    rows = [np.concatenate([phase.points, phase.measured, phase.directions]) for phase in phases]
    run = zip(rows, system.unrolled(steps, first), strict=True)
    parts = [(inputs, own @ inputs) for own, inputs in run]
    decrease = np.concatenate([part for pair in parts for part in pair])
    held = decrease.shape[1] - shape.period * len(system.outputs)
    now = decrease[: len(decrease) // steps * (shape.history + 1), :held]
    signals = [now, decrease]
    if shape.goal == "last":
        signals.append(decrease)
    if shape.second_rate is not None:
        signals += [now, decrease]
    if shape.psd:
        signals.append(matrices.identity(held))
    return _template(shape), tuple(signals)
