"""Dimensional analysis of a flow: how large each state is, as a power of one large quantity s.

Let the oracles' points be of size 1, state i of size s^a_i, the gradients of size s^g, and d/dt of
size s^speed. An entry of size s^p then fits in

    the row of a point, in column j:       if p + a_j = 0,
    the row of z_i', in column j:          if p + a_j = a_i + speed,

with g in place of a_j in a gradient's column. For x'' + 3/t·x' + ∇f(x) = 0 and speed = −1, that
makes x' of size 1/t and the gradient of size 1/t².
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.model.given import Given
from ctlyap.model.system import System


class Size(NamedTuple):
    """The powers of s in an entry of the system. The rows past the states' are points."""

    row: int
    column: int
    powers: list[fmpq]


class Scaling(NamedTuple):
    """The a_i and g that fit the entries' highest powers, as far as any do."""

    states: list[fmpq]
    gradient: fmpq
    defects: set[fmpq]
    """The amounts by which some power of some entry fails to fit."""


def sizes_of(system: System, powers_in: Callable[[Scalar], list[fmpq]]) -> list[Size]:
    """The nonzero entries: of the points first, since their size is the unit, then the dynamics."""
    rows = np.concatenate([system.dynamics, system.points, system.measured])
    order = [*range(len(system.states), len(rows)), *range(len(system.states))]
    return [Size(i, j, powers_in(entry)) for i in order for j, entry in enumerate(rows[i]) if entry]


def scaling_of(sizes: list[Size], states: int, speed: fmpq) -> Scaling:
    """Solve the equations above for (a, g). Where they conflict, the earlier ones win."""
    left, right = matrices.zeros(len(sizes), states + 1), matrices.zeros(len(sizes), 1)
    for n, (row, column, powers) in enumerate(sizes):
        left[n, min(column, states)] += 1
        right[n] = -max(powers)
        if row < states:
            left[n, row] -= 1
            right[n] += speed
    independent = matrices.echelon(left.T)[1]
    solution = matrices.solve(left[independent], right[independent])
    assert solution is not None
    misses = (left @ solution - right)[:, 0]
    defects = {
        abs(miss + power - max(size.powers))
        for miss, size in zip(misses, sizes, strict=True)
        for power in size.powers
    }
    return Scaling(solution[:states, 0].tolist(), solution[states, 0], defects - {ZERO})


def measure_sizes(
    form: Given, scaling: Scaling, powers_in: Callable[[Scalar], list[fmpq]], output: fmpq
) -> set[fmpq]:
    """The powers of s in the terms of a flow's measure, if an oracle's output has s^output."""
    sizes = [*scaling.states, *[output] * len(form.weights)]
    terms = [(c, sizes[i] + sizes[j]) for (i, j), c in np.ndenumerate(form.P)]
    terms += [(weight, scaling.gradient) for weight in form.weights]
    return {power + size for c, size in terms if c for power in powers_in(c)}
