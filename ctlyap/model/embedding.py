"""Where a reduced method lies within the whole one, whose states are the model's own."""

from typing import NamedTuple

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.errors import ModelError
from ctlyap.model.system import System

_UNMATCHED = "the method's own start could not be carried over to the states that V holds"


class Embedding(NamedTuple):
    """After its transient, the reduced state is `states` times the whole one."""

    states: Matrix
    oracles: tuple[int, ...]
    """The number that each reduced oracle has in the whole method."""


def is_same(first: System, second: System) -> bool:
    """Whether two systems have the same labels and matrices."""

    def contents(system: System) -> object:
        phases = (system, *system.later)
        parts = (m for p in phases for m in (p.dynamics, p.points, p.measured, p.directions))
        return system.states, system.outputs, system.measured_label, [m.tolist() for m in parts]

    return contents(first) == contents(second)


def embedding(reduced: System, whole: System) -> Embedding:
    """The T with which a run (z, g) of the whole method is the run (T·z, g) of the reduced one.

    On the states that remain after the transient, that asks for equations that are linear in T:

        reduced.dynamics·(T·z, g) = T·whole.dynamics·(z, g),

    and equal points, measured variables and directions. A state that both have is itself.
    """
    size, whole_size = len(reduced.states), len(whole.states)
    if is_same(reduced, whole):
        return Embedding(matrices.identity(size), tuple(range(len(whole.outputs))))
    has_labels = set(reduced.outputs) <= set(whole.outputs)
    if reduced.later or not has_labels or reduced.measured_label != whole.measured_label:
        raise ModelError(_UNMATCHED)
    oracles = [whole.outputs.index(label) for label in reduced.outputs]
    both = whole.unrolled(reduced.transient + 1)[-1]
    z, g = both[:whole_size], both[whole_size:][oracles]
    own = np.concatenate([reduced.points, reduced.measured, reduced.directions])
    wanted = np.concatenate([whole.points[oracles], whole.measured, whole.directions]) @ both
    shared = [i for i, label in enumerate(reduced.states) if label in whole.states]
    places = [whole.states.index(reduced.states[i]) for i in shared]
    one, whole_one = matrices.identity(size), matrices.identity(whole_size)

    # With the entries of T listed row by row, those of X·T·Y are kron(X, Yᵀ) times them.
    A, B = reduced.dynamics[:, :size], reduced.dynamics[:, size:]
    equations = [
        (np.kron(one, (whole.dynamics @ both).T) - np.kron(A, z.T), B @ g),
        (np.kron(own[:, :size], z.T), wanted - own[:, size:] @ g),
        (np.kron(one[shared], whole_one), whole_one[places]),
    ]
    left = np.concatenate([rows for rows, _ in equations])
    right = np.concatenate([values.reshape(-1, 1) for _, values in equations])
    if (T := matrices.solve(left, right)) is None:
        raise ModelError(_UNMATCHED)
    return Embedding(T.reshape(size, whole_size), tuple(oracles))
