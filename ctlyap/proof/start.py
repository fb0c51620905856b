"""When a flow's bound starts, and what V is then.

V does not rise after the certificate's start t0, so the bound holds from any later time. It holds
from t0 itself only for paths that have finite limits there. Where the model has a pole at t0, those
may be no more than the ones that begin at the solution, and the bound then starts later.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.asymptotics import leading, limit_at
from ctlyap.algebra.calculus import at, derivative
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import Scalar, T, varies
from ctlyap.errors import TooHard
from ctlyap.model.system import Label, System


class Start(NamedTuple):
    """The first time of a bound."""

    time: fmpq
    pole: bool
    """Whether a coefficient of the model is infinite then."""


class Unshifted(NamedTuple):
    """The system in the user's own variables z, where its states are w = z + C·g.

    From w' = A·w + B·g follows z' = A·z + (A·C + B − C')·g − C·g'.
    """

    vectors: list[Label]
    """z, and then g."""
    states: Matrix
    """w, as rows on (z, g)."""
    dynamics: Matrix
    points: Matrix


def unshifted(system: System) -> Unshifted:
    """The system in those variables."""
    size, width = system.dynamics.shape
    shifted = [system.shifted.get(label) for label in system.states]
    more = (output for shift in shifted if shift for output in shift.outputs)
    outputs = list(dict.fromkeys([*system.outputs, *more]))
    change = matrices.identity(size + len(outputs))[:width]
    for row, shift in zip(change, shifted, strict=False):
        for output, c in shift.outputs.items() if shift else ():
            row[size + outputs.index(output)] = c
    dynamics = system.dynamics @ change - matrices.each(derivative, change[:size])
    return Unshifted(system.variables + outputs, change[:size], dynamics, system.points @ change)


def in_own_variables(system: System, P: Matrix) -> tuple[list[Label], Matrix]:
    """A quadratic form in the states, as one in the user's variables and the outputs."""
    own = unshifted(system)
    return own.vectors, own.states.T @ P @ own.states


def _are_finite(values: Iterable[Scalar], time: fmpq) -> bool:
    return all(limit_at(value, time) is not None for value in values if varies(value))


def _order(value: Scalar, time: fmpq) -> float:
    """A number p such that the value is O((t − time)^p) just after that time."""
    if not value:
        return math.inf
    if _are_finite([value], time):
        return 0.0
    try:
        term = leading(at(value, time + 1 / T))
    except TooHard:
        term = None
    return -math.inf if term is None else -float(term.power) - 1e-9 * (term.logs > 0)


def _starts_anywhere(own: Unshifted, time: fmpq) -> bool:
    """Whether a path can leave rest at any point, at a time that may be a pole.

    At rest only the outputs push. A state that is pushed at the order p moves at the order p + 1,
    and in turn pushes others. Each must move by an amount that vanishes at the start.
    """
    size = len(own.dynamics)
    orders = [[_order(entry, time) for entry in row] for row in own.dynamics]
    moves = [min(row[size:], default=math.inf) + 1 for row in orders]
    for _ in range(size):
        for i, row in enumerate(orders):
            pushes = (row[j] + moves[j] for j in range(size) if j != i and row[j] < math.inf)
            moves[i] = min(moves[i], min(pushes, default=math.inf) + 1)
    return all(move > 0 for move in moves)


def start_of(system: System, first: fmpq, end: fmpq | None, parts: Iterable[Scalar]) -> Start:
    """`first`, if paths can start there and all these parts of the bound are finite; else later."""
    own = unshifted(system)
    noise = [] if system.noise is None else list(system.noise)
    # Where a point runs off to infinity, so may its value, however small the weight.
    if _are_finite([*parts, *own.points.flat], first) and _starts_anywhere(own, first):
        return Start(first, not _are_finite([*own.dynamics.flat, *own.states.flat, *noise], first))
    return Start(first + 1 if end is None else (first + end) / 2, pole=False)
