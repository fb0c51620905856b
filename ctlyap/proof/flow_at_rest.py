"""A flow at t = 0 from rest, as a run with one call of each oracle."""

from dataclasses import replace
from functools import lru_cache
from operator import mul

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar, varies
from ctlyap.builders.conditions import Unknown, matrix_entry, value_weight
from ctlyap.builders.horizon.run import Run
from ctlyap.builders.horizon.stages import initial_quantity, start_stage
from ctlyap.builders.horizon.unroll import Entry, Quadratic, Stage, Unrolling
from ctlyap.errors import ModelError
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form, Vector
from ctlyap.proof.estimate import Lyapunov
from ctlyap.proof.start import unshifted


def _at_0(value: Scalar) -> fmpq:
    if varies(value):
        from ctlyap.algebra.asymptotics import limit_at

        found = limit_at(value, ZERO)
    else:
        found = ZERO + value
    if not isinstance(found, fmpq):
        raise ModelError("a coefficient is not rational at t = 0")
    return found


class FlowRun:
    """The user's own variables at rest, and the outputs there."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self.whole = setting, setting.from_rest
        system, rest, self._own = setting.system, self.whole.rest, unshifted(setting.system)
        size, width = system.dynamics.shape
        assert rest is not None
        if len(self._own.vectors) > width:
            raise ModelError("a state holds a gradient that the proof leaves out")
        now = Stage(
            matrices={"points": self._own.points},
            evaluate=_at_0,
            size=size,
            functions=[label.function for label in system.outputs],
            names=[f"{label.point.text(False)}(0)" for label in system.outputs],
        )
        entries = [Entry(1, i) for i in range(width)]
        unrolling = Unrolling([start_stage(rest), now], setting.components)
        self.start = unrolling.run(
            rest.starts, Quadratic([], [], {}), initial_quantity(rest), also=entries
        )
        """The run, with a measure of 0."""
        self._vectors = list(map(unrolling.vector, entries))
        names = (f"{label.function}({label.point.text(False)})" for label in system.outputs)
        calls = zip(names, map(unrolling.point, entries[size:]), strict=True)
        self._values = {name: point.f for name, point in calls}

    def _states(self) -> list[Vector]:
        """The system's own, which may hold outputs."""
        rows = matrices.each(_at_0, self._own.states)
        return [sum(map(mul, self._vectors, row, strict=True), Vector()) for row in rows]

    def forms(
        self, names: tuple[str, ...], values: tuple[str, ...], psd: bool
    ) -> dict[Unknown, Form]:
        """What each coefficient of a V in the system's states multiplies."""
        z = self._states()
        forms = {
            matrix_entry(names[i], names[j]): z[i] @ z[j] * (1 if i == j else 2)
            for j in range(len(names))
            for i in range(j + 1)
        }
        return forms | {value_weight(name, psd): self._values[name] for name in values}

    def with_function(self, V: Lyapunov) -> Run:
        """The run with a function of the user's variables and the outputs as its measure."""
        form = _quadratic(np.array(V.P, dtype=object), self._vectors)
        for name, weight in V.weights.items():
            form.add(self._values[name], _at_0(weight))
        return replace(self.start, measure=form)

    def measure(self) -> Run:
        """The run with the measure at t = 0."""
        quantity, size = self._setting.quantity, len(self._setting.system.states)
        form = _quadratic(quantity.P, self._states() + self._vectors[size:])
        for value, weight in zip(self._values.values(), quantity.weights, strict=True):
            form.add(value, _at_0(weight))
        return replace(self.start, measure=form)


def _quadratic(P: Matrix, vectors: list[Vector]) -> Form:
    form = Form()
    for (i, j), c in np.ndenumerate(P):
        if c:
            form.add(vectors[i] @ vectors[j], _at_0(c))
    return form


@lru_cache(maxsize=4)
def flow_run(setting: Setting) -> FlowRun:
    """That of a setting, which its search, its verifier and its report share."""
    return FlowRun(setting)
