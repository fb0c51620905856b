"""The rest point, whose existence is what makes it right to set x* = 0."""

from itertools import compress

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import derivative
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import varies
from ctlyap.errors import ModelError
from ctlyap.model.system import System


def rest_point(system: System, measured: bool = True) -> Matrix | None:
    """The constant state at which every point is x*, if there is one.

    Its first column goes with x* = 1. The others go with outputs at the solution that sum to 0.
    """
    size = len(system.states)
    functions = [label.function for label in system.outputs]
    first, *others = list(dict.fromkeys(filter(None, functions))) or [""]
    outputs = matrices.zeros(len(functions), 1 + len(others))
    for column, other in enumerate(others, 1):
        outputs[:, column] = [ONE * ((name == other) - (name == first)) for name in functions]
    parts = []
    for phase in (system, *system.later):
        drift = phase.dynamics
        if system.discrete:
            drift = drift - matrices.identity(drift.shape[1])[:size]
        rows = np.concatenate(
            [drift, phase.directions, phase.points, phase.measured[: int(measured)]]
        )
        right = -rows[:, size:] @ outputs if functions else matrices.zeros(len(rows), 1)
        right[size + len(phase.directions) :, 0] += ONE
        parts.append(np.concatenate([rows[:, :size], right], axis=1))
    table = np.concatenate(parts)
    if matrices.is_rational(table):
        return matrices.solve(table[:, :size], table[:, size:])
    # A constant solution also solves the equations' derivatives.
    table = np.concatenate([table, matrices.each(derivative, table)])
    rest = matrices.solve(table[:, :size], table[:, size:])
    return None if rest is None or varies(*rest.flat) else rest


def _rests_in_place(system: System) -> bool:
    """A shortcut for one component: whether it rests with its variables at x*, all else at 0."""
    if system.later or system.searches or len({label.function for label in system.outputs}) > 1:
        return False
    still = [not (s.function or (s.offset and not system.discrete)) for s in system.states]
    rows = [*system.dynamics.tolist(), *system.points.tolist(), *system.measured.tolist()]
    wanted = [s and system.discrete for s in still] + [1] * (len(rows) - len(still))
    return all(sum(compress(row, still)) == int(w) for row, w in zip(rows, wanted, strict=True))


def require_equilibrium(system: System) -> None:
    """Refuse a model that setting x* = 0 would misrepresent."""
    if _rests_in_place(system) or rest_point(system) is not None:
        return
    if rest_point(system, measured=False) is not None:
        name = system.measured_label.name
        raise ModelError(f"{name} cannot be measured: at the equilibrium it is not the minimiser")
    several = len({label.function for label in system.outputs} - {""}) > 1
    raise ModelError(
        "the minimiser is not an equilibrium wherever x* lies: the model has no rest point with "
        + (
            "every oracle at x*, where only the sum of their outputs is 0"
            if several
            else "every gradient taken at x*, unless x* = 0"
        )
    )
