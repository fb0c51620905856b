"""A prepared model as the stages of a run: its start from rest, and then each step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.builders.horizon.run import Run
from ctlyap.builders.horizon.unroll import Entry, Part, Quadratic, Stage, Unrolling
from ctlyap.errors import ModelError
from ctlyap.model.rest import Rest
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Point, Vector
from ctlyap.model.system import Label

type AtStep = Callable[[Scalar, int], Scalar]
"""A coefficient at one step: rounded to a rational, or else exact."""

MOST_CALLS = 500
"""With that many, the search and both checks of its proof stay under 2 GB."""


class Horizon(NamedTuple):
    """A run, and what a certificate says of it."""

    run: Run
    unrolling: Unrolling
    measure: Quadratic
    initial: Quadratic


def require_few_calls(steps: object, calls: int = 1) -> None:
    """Refuse so many steps, if each has that many calls of an oracle."""
    if isinstance(steps, int) and steps * calls > MOST_CALLS:
        most = f"{MOST_CALLS // calls} steps of this method" if calls > 1 else f"{MOST_CALLS} steps"
        raise ModelError(f"--steps takes at most {most} ({MOST_CALLS} oracle calls), not {steps}")


def horizon_of(setting: Setting) -> Horizon:
    """The run of `setting.steps` steps."""
    system, rest, steps, sequences = setting.system, setting.rest, setting.steps, setting.sequences
    assert rest is not None and steps is not None and sequences is not None
    size, oracles, quantity = len(system.states), len(system.outputs), setting.quantity
    moves = np.concatenate([system.dynamics, system.points])[:, size:].astype(bool).any(axis=0)
    require_few_calls(steps, max(1, int(moves.sum())))

    first = steps + quantity.start - rest.step + 1
    if first < 1:
        raise ModelError(f"the measure {quantity.echo} needs {steps + 1 - first} steps or more")
    at_iterate = steps - system.measured_label.offset - rest.step + 1
    last = max(first + quantity.history, at_iterate + 1) + 1
    stages = [
        start_stage(rest),
        *(_step(setting, rest.step + n, sequences.at) for n in range(last)),
    ]
    outputs = [
        Entry(first + n, size + j) for n in range(quantity.history + 1) for j in range(oracles)
    ]
    weights = (sequences.at(weight, steps) for weight in quantity.weights)
    measure = Quadratic(
        vectors=[*(Entry(first, i) for i in range(size)), *outputs],
        P=[[sequences.at(entry, steps) for entry in row] for row in quantity.P],
        values={entry: weight for entry, weight in zip(outputs, weights, strict=True) if weight},
    )
    initial = initial_quantity(rest)
    unrolling = Unrolling(stages, setting.components)
    run = unrolling.run(rest.starts, measure, initial)
    for later in range({"value": 1, "distance": 1, "step": 2}.get(setting.measure, 0)):
        unrolling.evaluate_measured(at_iterate + later)
    for i in range(size):
        stages[0].row("dynamics", i)
    for j in range(len(rest.calls)):
        stages[0].row("points", j)
    return Horizon(run, unrolling, measure, initial)


def whole_run(
    setting: Setting, last: int, at: AtStep, merges: bool = True
) -> tuple[Run, dict[int, tuple[list[Vector], list[Point]]]]:
    """The run with every call up to step `last`; and by its k, each step's state and calls."""
    system, rest = setting.system, setting.rest
    assert rest is not None
    size, width = system.dynamics.shape
    steps = range(rest.step, last + 1)
    stages = [start_stage(rest), *(_step(setting, k, at) for k in range(rest.step, last + 2))]
    entries = {k: [Entry(k - rest.step + 1, i) for i in range(width)] for k in steps}
    every = [entry for own in entries.values() for entry in own]
    unrolling = Unrolling(stages, setting.components, merges)
    run = unrolling.run(rest.starts, Quadratic([], [], {}), initial_quantity(rest), also=every)
    return run, {
        k: (list(map(unrolling.vector, own[:size])), list(map(unrolling.point, own[size:])))
        for k, own in entries.items()
    }


def initial_quantity(rest: Rest) -> Quadratic:
    """What a bound from rest is in terms of."""
    starts = len(rest.starts)
    return Quadratic(
        vectors=[Entry(0, i) for i in range(len(rest.P))],
        P=[list(map(rational, row)) for row in rest.P],
        values={Entry(0, starts + j): rational(c) for j, c in enumerate(rest.weights) if c},
    )


def start_stage(rest: Rest) -> Stage:
    """The stage before the first step."""
    return Stage(
        matrices={"dynamics": rest.state, "points": np.array([c.point for c in rest.calls])},
        evaluate=rational,
        size=len(rest.starts),
        functions=[call.function for call in rest.calls],
        names=[call.name for call in rest.calls],
    )


def _step(setting: Setting, k: int, at: AtStep) -> Stage:
    system, sole = setting.system, setting.sole
    if system.later:
        system = system.at_step(k)
    matrices: dict[Part, Matrix] = {
        "dynamics": system.dynamics,
        "points": system.points,
        "measured": system.measured,
        "directions": system.directions,
    }
    sites = (system.locate(sole.name, step) for step in system.searches if sole)
    return Stage(
        matrices=matrices,
        evaluate=lambda value: at(value, k),
        size=len(system.states),
        functions=[label.function for label in system.outputs],
        names=[_point_name(label, k) for label in system.outputs],
        searches=[(step, *site) for step, site in zip(system.searches, sites, strict=True) if site],
    )


def _point_name(label: Label, k: int) -> str:
    return label.name if "[" in label.name else f"{label.name}[{k + label.offset}]"
