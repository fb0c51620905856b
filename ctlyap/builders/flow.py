"""The conditions of a flow: V ≥ c·measure and V' + θV ≤ 0.

For V = zᵀPz + Σ q_i f(y_i), with states z and gradients g_i at the points y_i,

    V' = zᵀP'z + Σ q_i' f(y_i) + 2zᵀPz' + Σ q_i <g_i, y_i'>.
"""

from functools import lru_cache

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import derivative
from ctlyap.algebra.matrices import Matrix
from ctlyap.builders import second_stage
from ctlyap.builders.conditions import (
    RATE,
    Candidate,
    Snapshot,
    Template,
    measure,
    over_class,
    times,
)
from ctlyap.builders.shape import Shape
from ctlyap.model.signals import signal
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _template(shape: Shape) -> Template:
    """The signals are numbered as the rows in `flow_inequalities`: the snapshot's, then z', y'."""
    now, size = Snapshot(shape), len(shape.states)
    names = [label.text(False) for label in shape.states]
    V = Candidate(names, [now.values[j] for j in shape.held], shape.psd)
    values = [now.sites[j].point.f for j in shape.held]
    velocities = [signal(now.end + i) for i in range(size)]
    point_velocities = [signal(now.end + size + j) for j in range(len(shape.outputs))]
    slopes = [now.outputs[j] @ point_velocities[j] for j in shape.held]
    level = V.at(now.states, values)
    change = [
        *times(-1, level, operand="derivative"),
        *times(-2, V.quadratic(now.states, velocities)),
        *times(-1, V.linear(slopes)),
    ]
    conditions = {"positivity": level, "decrease": times(-1, level, factor=RATE) + change}
    if shape.second_rate is None:
        conditions["positivity"] = [*level, measure(shape, [now], -1)]
    else:
        above = [*second_stage.as_second(level), measure(shape, [now], -1)]
        conditions[second_stage.POSITIVITY] = above
        conditions[second_stage.DECREASE] = second_stage.second_decrease(shape, level, change)
    return V.template(*(over_class(name, own, [now], shape) for name, own in conditions.items()))


def flow_inequalities(system: System, shape: Shape) -> tuple[Template, tuple[Matrix, ...]]:
    """The conditions on V, and each one's signals as rows in the basis (z, g)."""
    size, width = system.dynamics.shape
    now = np.concatenate([matrices.identity(width), system.points, system.measured])
    point_velocities = system.points[:, :size] @ system.dynamics
    if not matrices.is_rational(system.points):
        point_velocities += matrices.each(derivative, system.points)
    moving = np.concatenate([now, system.dynamics, point_velocities])
    signals = [now, moving]
    if shape.second_rate is not None:
        signals += [now, moving]
    if shape.psd:
        signals.append(matrices.identity(size))
    return _template(shape), tuple(signals)
