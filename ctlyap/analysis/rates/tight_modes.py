"""Directions in which V's conditions vanish, at a rate that a quadratic attains.

Along a mode that falls at exactly the rate, every V does so too, and no square is left over.
V itself may have to vanish along the faster modes. Facial reduction sees both without guessing a
direction, once each mode is a basis vector.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF
from ctlyap.builders.conditions import Inequalities
from ctlyap.builders.family import starting_with
from ctlyap.errors import ModelError
from ctlyap.lmi.family import Family
from ctlyap.model.reduction import on_quadratic
from ctlyap.model.setting import Setting

_MOST_COMPONENTS = 4


def along_modes(family: Family, setting: Setting, inequalities: Inequalities, rate: fmpq) -> Family:
    """The same family, with those modes among the basis vectors of V's two conditions."""
    assert family.bases is not None
    modes = list(_modes(setting, inequalities.signals[1].shape[1]))
    roots = (rate, -rate) if setting.system.discrete else (-rate * HALF,)
    slow = [vector for root, vector in modes if root in roots]
    fast = [vector for root, vector in modes if root not in roots]
    if not slow:
        return family
    bases = list(family.bases)
    for n, vectors in enumerate([fast, slow + fast]):
        if vectors:
            signals = inequalities.signals[n]
            columns = matrices.solve(bases[n], signals @ np.array(vectors).T[: signals.shape[1]])
            assert columns is not None
            bases[n] = bases[n] @ starting_with([columns.T]).T
    return replace(family, bases=tuple(bases))


def _modes(setting: Setting, width: int) -> Iterator[tuple[fmpq, Matrix]]:
    """Each rational eigenvalue at an extreme curvature, with its first state and the outputs."""
    system, components = setting.system, setting.components
    size, oracles = len(system.states), len(system.outputs)
    if system.later or system.searches or not oracles or len(components) > _MOST_COMPONENTS:
        return
    ends = (
        [end for end in dict.fromkeys([c.mu, c.L]) if end is not None] for c in components.values()
    )
    # With the outputs as the measured rows, closing the loop gives them from the state.
    watched = system.changed(measured=matrices.identity(size + oracles)[size:])
    for member in product(*ends):
        curvature = dict(zip(components, member, strict=True))
        gains = matrices.identity(oracles) * [curvature[g.function] for g in system.outputs]
        with suppress(ModelError):  # An implicit step may have no solution on this member.
            closed = on_quadratic(watched, gains)
            for root, _ in matrices.to_flint(closed.dynamics).charpoly().roots():
                for state in matrices.kernel(closed.dynamics - matrices.identity(size) * root):
                    steps = range((width - size) // oracles)
                    outputs = (closed.measured @ state * root**n for n in steps)
                    yield root, np.concatenate([state, *outputs])
