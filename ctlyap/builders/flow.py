"""The decrease condition of a flow: V' + τV ≤ 0."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ctlyap.builders.conditions import (
    RATE,
    Candidate,
    Shape,
    Snapshot,
    Template,
    over_class,
    positivity,
)
from ctlyap.builders.forms import signal
from ctlyap.model import matrices
from ctlyap.model.matrices import Matrix
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _template(shape: Shape) -> Template:
    now = Snapshot(shape)
    size = len(shape.states)
    # V holds neither gradients nor values at points that move with a gradient: the derivative of
    # either would need the Hessian.
    held = [j for j, implicit in enumerate(shape.implicit) if not implicit]
    names = [label.text(False) for label in shape.states]
    V = Candidate(names, [now.values[j] for j in held], shape.psd)
    values = [now.points[j].f for j in held]
    velocities = [signal(now.end + i) for i in range(size)]
    slopes = [now.points[j].g @ signal(now.end + size + j) for j in held]
    decrease = [
        *V.at(now.states, values, -1, factor=RATE),
        *V.quadratic(now.states, velocities, -2),
        *V.linear(slopes, -1),
    ]
    return V.template(
        positivity(V.at(now.states, values), [now], shape),
        over_class("decrease", decrease, [now], shape),
    )


def flow_inequalities(system: System, shape: Shape) -> tuple[Template, tuple[Matrix, ...]]:
    """The conditions on V, in the basis (z, g)."""
    size, width = system.dynamics.shape
    now = np.concatenate([matrices.identity(width), system.points, system.measured])
    point_velocities = system.points[:, :size] @ system.dynamics
    moving = np.concatenate([now, system.dynamics, point_velocities])
    if width > size + 1:
        moving[:, size:] = moving[:, size:] @ _idle_directions(system, point_velocities).T
    signals = (now, moving, matrices.identity(size))
    return _template(shape), signals[: 2 + shape.psd]


def _idle_directions(system: System, point_velocities: Matrix) -> Matrix:
    """A basis of the gradients that starts with the combinations that move no state, or no point.

    With L infinite the condition vanishes along those, and presolve looks only along the basis.
    """
    size = len(system.states)
    kernels = [matrices.kernel(m[:, size:]) for m in (system.dynamics, point_velocities)]
    candidates = np.concatenate([*kernels, matrices.identity(len(system.outputs))])
    return candidates[matrices.echelon(candidates.T)[1]]
