"""A Lyapunov function that the user gives, in the coordinates of the builder."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ctlyap.model import matrices, periodic
from ctlyap.model.errors import ModelError
from ctlyap.model.expand import Atom, Quadratic
from ctlyap.model.matrices import Matrix
from ctlyap.model.numbers import HALF, ZERO
from ctlyap.model.system import System


class Given(NamedTuple):
    """P on the first state and the outputs after it, and a weight for each step's oracles."""

    text: str
    history: int
    P: Matrix
    weights: list[Any]


def given_function(text: str, form: Quadratic, system: System, least_history: int) -> Given:
    """Place V in the shortest run of steps that holds all that it mentions."""
    assert system.atoms is not None
    if periodic.period_of(list(form.values())) > 1:
        raise ModelError("V's coefficients cannot cycle: V is taken at the start of each cycle")
    size, oracles, rows = len(system.states), len(system.outputs), system.atoms

    def steps(atom: Atom, value: bool) -> tuple[int, int]:
        """The first and last step at which the atom is known."""
        offsets = [offset for name, offset in rows if name == atom[0]]
        if not system.discrete and atom not in rows:
            raise ModelError("V cannot hold noise, or a derivative above those in the model")
        shift = atom[1] * system.discrete
        earliest = max(offsets) if value else min(offsets)
        return (shift - max(offsets), shift - earliest) if system.discrete else (0, 0)

    ranges = [steps(atom, len(atoms) == 1) for atoms in form for atom in atoms] or [(0, 0)]
    # The run starts as late as it can, so V is judged at every state, not only after a step.
    start = min(end for _, end in ranges)
    last = max(start + least_history, *(first for first, _ in ranges))
    if system.later and start:
        raise ModelError("in a cycle of steps, V must begin with the state at step k")
    phases = [system, *system.later]
    window = system.unrolled(last - start + 1)

    def row(atom: Atom) -> Matrix:
        step = max(start, steps(atom, False)[0])
        own = phases[(step - start) % len(phases)].atoms or rows
        result: Matrix = own[atom[0], atom[1] - step] @ window[step - start]
        return result

    P, weights = matrices.zeros(*[window[0].shape[1]] * 2), [ZERO] * (len(window) * oracles)
    for atoms, c in form.items():
        if len(atoms) == 2:
            P += np.outer(row(atoms[0]), row(atoms[1])) * c
        else:
            weights[(steps(atoms[0], True)[0] - start) * oracles + int(atoms[0][0])] += c
    P = matrices.tidy((P + P.T) * HALF)
    if not system.discrete:
        moving = [any(point[size:]) and w for point, w in zip(system.points, weights, strict=True)]
        if any(P[size:].flat) or any(moving):
            raise ModelError("V's derivative would need the Hessian: V may hold only the states")
    return Given(text, len(window) - 1, P, weights)
