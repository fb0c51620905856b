"""A Lyapunov function that the user gives, in the coordinates of the builder.

V may mention several steps, such as x[k−1] and f(x[k+1]). It is written on a *run* of consecutive
steps, in the basis of the run's first state and all the outputs after it. A flow's run is one
instant. Steps are counted from the k of V's text.
"""

import copy
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import at_step, shift
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.errors import ModelError
from ctlyap.language.quadratic_forms import FunctionReader, QuadraticExpression
from ctlyap.language.relations import MAX_OFFSET, Atom, Expansion, LinearExpression
from ctlyap.model.system import System


class Given(NamedTuple):
    """V = Σ P_ij·<w_i, w_j> + Σ weights·values, over a run's basis w and oracles' values."""

    text: str
    echo: str
    start: int
    """The run's first step."""
    history: int
    """The number of steps after it."""
    P: Matrix
    weights: list[Scalar]


class _Steps(NamedTuple):
    first: int
    last: int


def _offsets(system: System, name: str | int) -> list[int]:
    """The offsets at which one step's (z, g) determines a variable or an oracle's output."""
    assert system.atoms is not None
    return [offset for other, offset in system.atoms if other == name]


def _is_known(system: System, atom: Atom) -> bool:
    """Whether some step determines the atom."""
    offsets = _offsets(system, atom[0])
    return bool(offsets) if system.discrete else atom[1] in offsets


def _steps(system: System, atom: Atom, value: bool = False) -> _Steps:
    """The steps that determine the atom. The value that goes with it is known only at the first."""
    if not system.discrete:
        if not _is_known(system, atom):
            raise ModelError("V cannot hold noise, or a derivative above those in the model")
        return _Steps(0, 0)
    name, offset = atom
    offsets = _offsets(system, name)
    first = offset - max(offsets)
    return _Steps(first, first if value else offset - min(offsets))


def _mentions(form: QuadraticExpression) -> list[tuple[Atom, bool]]:
    """Each atom of V, and whether it stands for a function value."""
    return [(atom, len(key) == 1) for key in form for atom in key]


class _Run:
    """The steps `start` to `last`, of which the first is at `phase` of the cycle."""

    def __init__(self, system: System, start: int, last: int, phase: int = 0) -> None:
        phases = [system, *system.later]
        self._phases = phases[phase:] + phases[:phase]
        self._start = start
        self._phase_of_k = phase - start
        first, *later = self._phases
        self.steps = first.changed(later=tuple(later)).unrolled(last - start + 1, start)
        """Each step's (z, g)."""

    def _phase(self, step: int) -> System:
        return self._phases[(step - self._start) % len(self._phases)]

    def _at(self, row: Matrix, step: int) -> Matrix:
        """A row on that step's (z, g), in the run's basis."""
        if self._phases[0].changes_with_k:
            row = matrices.each(partial(shift, steps=step), row)
        result: Matrix = row @ self.steps[step - self._start]
        return result

    def coefficient(self, value: Scalar) -> Scalar:
        """The value that a coefficient which cycles has for this run."""
        return at_step(value, self._phase_of_k)

    def row(self, atom: Atom) -> Matrix:
        """A variable or an output, taken from the first step that determines it."""
        name, offset = atom
        step = max(self._start, _steps(self._phases[0], atom).first)
        rows = self._phase(step).atoms
        assert rows is not None
        return self._at(rows[name, offset - step], step)

    def is_called_at(self, oracle: int, step: int, point: LinearExpression) -> bool:
        """Whether the oracle's point at that step is `point`."""
        gap = self._at(self._phase(step).points[oracle], step)
        for atom, c in point.items():
            gap = gap - self.row(atom) * self.coefficient(c)
        return not any(gap)


def _own_output(
    system: System, earliest: float, function: str, point: LinearExpression, value: bool
) -> Atom | None:
    """The output that one of the model's own steps makes at `point`: the latest, if there is one.

    For a value alone, a step before `earliest` does not count: V would then say nothing at k = 0.
    In a cycle, no step before both that and k counts: V would be taken elsewhere in the cycle.
    """
    if not point or not all(_is_known(system, atom) for atom in point):
        return None
    firsts, lasts = zip(*(_steps(system, atom) for atom in point), strict=True)
    oracles = [j for j, label in enumerate(system.outputs) if label.function == function]
    phases = range(1 + len(system.later))
    steps = range(max(lasts) + 1, min(firsts) - 2, -1) if system.discrete else [0]
    for step in steps:
        if value and step < min(earliest, *lasts):
            return None
        if system.later and step < min(earliest, 0):
            return None
        for j in oracles:
            runs = (_Run(system, min(step, *lasts), max(step, *firsts), phase) for phase in phases)
            if all(run.is_called_at(j, step, point) for run in runs):
                return j, step + max(_offsets(system, j))
    return None


def read_function(
    text: str, expansion: Expansion, system: System, is_measure: bool = False
) -> FunctionReader:
    """V, with the outputs of the model's own steps wherever it is about their points.

    `system` is that of the expansion so far, which gains an oracle for each other point. A first
    reading finds how far back V reaches without its values. A measure may reach back any distance.
    """
    if is_measure and not system.later:
        return FunctionReader(expansion, text, partial(_own_output, system, -math.inf))
    trial = copy.copy(expansion)
    trial.calls = list(expansion.calls)
    trial.definitions = {}
    trial.starts = {}
    mentions = _mentions(FunctionReader(trial, text, partial(_own_output, system, math.inf)).form)
    for call in trial.calls[len(expansion.calls) :]:
        mentions += [(atom, False) for atom in call.point]
    known = [_steps(system, atom, value) for atom, value in mentions if _is_known(system, atom)]
    earliest = min((steps.last for steps in known), default=0)
    return FunctionReader(expansion, text, partial(_own_output, system, earliest))


def given_function(
    function: FunctionReader, system: System, least_history: int, latest: int | None
) -> Given:
    """Place V in the shortest run of steps that holds all that it mentions.

    It starts as late as it can, which judges V at the most states, but not after step k + `latest`.
    In a cycle it begins with the cycle's first step, and no later than step k.
    """
    needed = [_steps(system, *mention) for mention in _mentions(function.form)] or [_Steps(0, 0)]
    start = min(steps.last for steps in needed)
    if system.later:
        start = min(start, 0)
    if latest is not None and system.discrete:
        start = min(start, max(latest, -2 * MAX_OFFSET))
    last = max(start + least_history, *(steps.first for steps in needed))
    run = _Run(system, start, last)

    size, oracles = run.steps[0].shape[1], len(system.outputs)
    P = matrices.zeros(size, size)
    weights: list[Scalar] = [ZERO] * (len(run.steps) * oracles)
    for atoms, c in function.form.items():
        if len(atoms) == 2:
            P += np.outer(run.row(atoms[0]), run.row(atoms[1])) * run.coefficient(c)
        else:
            (output,) = atoms
            step = _steps(system, output).first - start
            weights[step * oracles + int(output[0])] += c
    P = (P + P.T) * HALF
    return Given(function.text, function.echo, start, last - start, P, weights)


def require_no_hessian(system: System, V: Given) -> None:
    """Refuse a flow's V that holds a gradient, or a value at a point that moves with one."""
    size, P, weights = len(system.states), V.P, V.weights
    valued = [point for point, weight in zip(system.points, weights, strict=True) if weight]
    if any(P[size:].flat) or any(any(point[size:]) for point in valued):
        raise ModelError("V's derivative would need the Hessian: V may hold only the states")
