"""A Lyapunov function that the user gives, in the coordinates of the builder."""

import copy
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import at_step
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.errors import ModelError
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.relations import MAX_OFFSET, Atom, Expansion, Linear
from ctlyap.model.system import System


class Given(NamedTuple):
    """P on the first state and the outputs after it, and a weight for each step's oracles."""

    text: str
    echo: str
    start: int
    """The first of those steps, counted from the k of the text."""
    history: int
    P: Matrix
    weights: list[Scalar]


def _steps(system: System, atom: Atom, value: bool = False) -> tuple[int, int]:
    """The first and last step at which the atom, or the value that goes with it, is known."""
    assert system.atoms is not None
    if not system.discrete:
        if atom not in system.atoms:
            raise ModelError("V cannot hold noise, or a derivative above those in the model")
        return 0, 0
    offsets = [offset for name, offset in system.atoms if name == atom[0]]
    return atom[1] - max(offsets), atom[1] - (max(offsets) if value else min(offsets))


class _Run:
    """The steps `start` to `last`, in the basis of the first state and all the outputs after it.

    The first of them is at `phase` of the cycle.
    """

    def __init__(self, system: System, start: int, last: int, phase: int = 0) -> None:
        phases = [system, *system.later]
        self._phases, self._start, self._k = phases[phase:] + phases[:phase], start, phase - start
        first, *later = self._phases
        self.steps = first.changed(later=tuple(later)).unrolled(last - start + 1)

    def _phase(self, step: int) -> System:
        return self._phases[(step - self._start) % len(self._phases)]

    def coefficient(self, value: Scalar) -> Scalar:
        """The value that a coefficient which cycles has for this run."""
        return at_step(value, self._k)

    def row(self, atom: Atom) -> Matrix:
        """A variable or an output."""
        step = max(self._start, _steps(self._phases[0], atom)[0])
        rows = self._phase(step).atoms
        assert rows is not None
        result: Matrix = rows[atom[0], atom[1] - step] @ self.steps[step - self._start]
        return result

    def is_called_at(self, oracle: int, step: int, point: Linear) -> bool:
        """Whether the oracle's point at that step is `point`."""
        gap = self._phase(step).points[oracle] @ self.steps[step - self._start]
        for atom, c in point.items():
            gap = gap - self.row(atom) * self.coefficient(c)
        return not any(gap)


def _is_known(system: System, atom: Atom) -> bool:
    assert system.atoms is not None
    return (
        any(atom[0] == name for name, _ in system.atoms)
        if system.discrete
        else atom in system.atoms
    )


def _own_output(
    system: System, earliest: float, function: str, point: Linear, value: bool
) -> Atom | None:
    """The output that one of the model's own steps makes at `point`, if there is one.

    For a value alone, a step before `earliest` does not count: V would then say nothing at k = 0.
    In a cycle, no step before both that and k counts: V would be taken elsewhere in the cycle.
    """
    assert system.atoms is not None
    if not point or not all(_is_known(system, atom) for atom in point):
        return None
    firsts, lasts = zip(*(_steps(system, atom) for atom in point), strict=True)
    steps = range(max(lasts) + 1, min(firsts) - 2, -1) if system.discrete else [0]
    for step in steps:
        if (value and step < min(earliest, *lasts)) or (system.later and step < min(earliest, 0)):
            break
        ends = min(step, *lasts), max(step, *firsts)
        for j in (j for j, label in enumerate(system.outputs) if label.function == function):
            runs = (_Run(system, *ends, phase) for phase in range(1 + len(system.later)))
            if all(run.is_called_at(j, step, point) for run in runs):
                return j, step + max(offset for name, offset in system.atoms if name == j)
    return None


def read_function(text: str, expansion: Expansion, system: System) -> FunctionReader:
    """V, with the outputs of the model's own steps wherever it is about their points.

    `system` is that of the expansion so far, which gains an oracle for each other point. A first
    reading finds how far back V reaches without its values.
    """
    trial = copy.copy(expansion)
    trial.calls, trial.definitions = list(expansion.calls), {}
    form = FunctionReader(trial, text, partial(_own_output, system, math.inf)).form
    atoms = [(atom, len(key) == 1) for key in form for atom in key]
    atoms += [(atom, False) for call in trial.calls[len(expansion.calls) :] for atom in call.point]
    ends = (_steps(system, atom, value)[1] for atom, value in atoms if _is_known(system, atom))
    return FunctionReader(expansion, text, partial(_own_output, system, min(ends, default=0)))


def given_function(
    function: FunctionReader, system: System, least_history: int, latest: int | None
) -> Given:
    """Place V in the shortest run of steps that holds all that it mentions.

    It starts as late as it can, which judges V at the most states, but not after step k + `latest`.
    In a cycle it begins with the cycle's first step, and no later than step k.
    """
    size, oracles, form = len(system.states), len(system.outputs), function.form
    ranges = [_steps(system, atom, len(key) == 1) for key in form for atom in key] or [(0, 0)]
    start = min(end for _, end in ranges)
    if system.later:
        start = min(start, 0)
    if latest is not None and system.discrete:
        start = min(start, max(latest, -2 * MAX_OFFSET))
    last = max(start + least_history, *(first for first, _ in ranges))
    run = _Run(system, start, last)
    P = matrices.zeros(*[run.steps[0].shape[1]] * 2)
    weights: list[Scalar] = [ZERO] * (len(run.steps) * oracles)
    for atoms, c in form.items():
        if len(atoms) == 2:
            P += np.outer(run.row(atoms[0]), run.row(atoms[1])) * run.coefficient(c)
        else:
            weights[(_steps(system, atoms[0], True)[0] - start) * oracles + int(atoms[0][0])] += c
    P = (P + P.T) * HALF
    if not system.discrete:
        moving = [any(point[size:]) and w for point, w in zip(system.points, weights, strict=True)]
        if any(P[size:].flat) or any(moving):
            raise ModelError("V's derivative would need the Hessian: V may hold only the states")
    return Given(function.text, function.echo, start, len(run.steps) - 1, P, weights)
