"""The decrease condition of a flow: V' + τV ≤ 0."""

from functools import lru_cache

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.builders.conditions import RATE, Candidate, Snapshot, Template, measure, over_class
from ctlyap.builders.shape import Shape
from ctlyap.builders.signals import signal
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _template(shape: Shape) -> Template:
    now, size = Snapshot(shape), len(shape.states)
    names = [label.text(False) for label in shape.states]
    V = Candidate(names, [now.values[j] for j in shape.held], shape.psd)
    values = [now.sites[j].point.f for j in shape.held]
    velocities = [signal(now.end + i) for i in range(size)]
    slopes = [now.outputs[j] @ signal(now.end + size + j) for j in shape.held]
    decrease = [
        *V.at(now.states, values, -1, factor=RATE),
        *V.quadratic(now.states, velocities, -2),
        *V.linear(slopes, -1),
    ]
    positivity = [*V.at(now.states, values), measure(shape, [now], -1)]
    return V.template(
        over_class("positivity", positivity, [now], shape),
        over_class("decrease", decrease, [now], shape),
    )


def flow_inequalities(system: System, shape: Shape) -> tuple[Template, tuple[Matrix, ...]]:
    """The conditions on V, in the basis (z, g)."""
    size, width = system.dynamics.shape
    now = np.concatenate([matrices.identity(width), system.points, system.measured])
    point_velocities = system.points[:, :size] @ system.dynamics
    if not matrices.is_rational(system.points):
        from ctlyap.algebra.formulas import derivative

        point_velocities = point_velocities + np.frompyfunc(derivative, 1, 1)(system.points)
    moving = np.concatenate([now, system.dynamics, point_velocities])
    return _template(shape), (now, moving, matrices.identity(size))[: 2 + shape.psd]
