"""A run's signals in floats, and the runs of linear members of the classes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctlyap.builders.horizon.run import Call, Run
from ctlyap.model.classes import Component
from ctlyap.model.signals import Form, Vector
from ctlyap.sdp.cone import Floats

type Rows = NDArray[Any]
"""A row for each signal, real or complex."""

_SLOPES = 48
_ANGLES = 13


class Path(NamedTuple):
    """Where each signal is, as a row of coordinates, and the function values by their numbers."""

    signals: Floats
    values: Mapping[int, float]

    def of(self, form: Form) -> float:
        """The value of a form."""
        total = 0.0
        for key, c in form.items():
            if len(key) == 1:
                total += float(c) * self.values.get(key[0], 0.0)
            else:
                total += float(c) * float(self.signals[key[0]] @ self.signals[key[1]])
        return total


class Propagation:
    """Follows the definitions of a run's signals in floats."""

    def __init__(self, run: Run) -> None:
        self._definitions = [
            None if vector is None else _in_floats(vector) for vector in run.signals.definitions
        ]
        self.calls: dict[int, Call] = {call.g: call for call in run.calls.values()}
        """By their outputs."""

    def __call__(self, free: Callable[[int, Rows], Rows], width: int, kind: type = float) -> Rows:
        """All signals. `free` gives a free one, from its number and the earlier rows."""
        rows: Rows = np.zeros((len(self._definitions), width), dtype=kind)
        for number, definition in enumerate(self._definitions):
            if definition is None:
                rows[number] = free(number, rows)
            else:
                rows[number] = definition[1] @ rows[definition[0]]
        return rows


def _in_floats(vector: Vector) -> tuple[list[int], Floats]:
    return list(vector), np.array([float(c) for c in vector.values()])


def slope_unit(run: Run, component: Component) -> float:
    """A typical ratio of a component's output to its point: L, or else one over a step."""
    if component.L is not None:
        return float(component.L)
    outputs = {call.g for call in run.calls.values() if call.function == component.name}
    definitions = (vector for vector in run.signals.definitions if vector)
    steps = [abs(float(c)) for vector in definitions for g, c in vector.items() if g in outputs]
    return max(float(component.mu), 1 / float(np.median(steps or [1.0])))


def response(call: Call, slope: Any) -> Any:
    """g/incoming, if g = slope·x and x = incoming + gain·g."""
    return slope / (1 - float(call.gain) * slope)


class Members:
    """The run on many linear members g = h·x at once, each with the initial quantity 1.

    A column is one choice of h for each component. A complex h is a rotation of the plane.
    """

    def __init__(self, run: Run, propagation: Propagation) -> None:
        self._run = run
        generator = np.random.default_rng(0)
        choices = {name: _slopes(run, component) for name, component in run.components.items()}
        slopes = _combined(choices, generator)
        count = len(next(iter(slopes.values())))

        def free(number: int, rows: Rows) -> Any:
            call = propagation.calls.get(number)
            if call is None:
                return generator.normal(size=count) if len(run.starts) > 1 else 1.0
            if call.incoming is None or not call.function:
                return 0.0
            return response(call, slopes[call.function]) * rows[call.incoming]

        rows = propagation(free, count, complex)
        rows /= np.sqrt(self._of(run.initial, rows))
        is_ordinary = np.isfinite(rows).all(axis=0)
        self.rows = rows[:, is_ordinary & (not run.directions)]
        """None obeys a search."""

    def _of(self, form: Form, rows: Rows) -> Floats:
        total = np.zeros(rows.shape[1])
        for key, c in form.items():
            if len(key) == 1:
                call = self._run.calls[key[0]]
                total += float(c) * (rows[call.x].conj() * rows[call.g]).real / 2
            else:
                total += float(c) * (rows[key[0]].conj() * rows[key[1]]).real
        return total

    def worst(self) -> Path | None:
        """The member with the largest measure. It has yet to be checked."""
        if not self.rows.size:
            return None
        column = self.rows[:, self._of(self._run.measure, self.rows).argmax()]
        signals = np.c_[column.real, column.imag] if column.imag.any() else column.real[:, None]
        calls = (call for call in self._run.calls.values() if call.value is not None)
        return Path(signals, {c.value or 0: float(signals[c.x] @ signals[c.g]) / 2 for c in calls})


def _combined(choices: Mapping[str, Rows], generator: np.random.Generator) -> dict[str, Rows]:
    """Each component's slopes beside the others' first two, and then random combinations."""
    if len(choices) == 1:
        return dict(choices)
    parts = [{name: generator.choice(own, 4 * _SLOPES) for name, own in choices.items()}]
    for varied, slopes in choices.items():
        for end in (0, 1):
            fixed = {name: np.resize(own, 2)[end] + 0 * slopes for name, own in choices.items()}
            parts.append(fixed | {varied: slopes})
    return {name: np.concatenate([part[name] for part in parts]) for name in choices}


def _slopes(run: Run, component: Component) -> Rows:
    """Values of h that the class allows, the least and the greatest first.

    They crowd towards the least, since after n calls an excess near 1/n or 1/n² is the slowest.
    """
    least, unit = max(0.0, float(component.mu)), slope_unit(run, component)
    width = 100 * unit if component.L is None else unit - least
    shares = np.r_[
        0, np.geomspace(1, min(unit / (width or unit), 1) / (2 + len(run.calls)) ** 2, _SLOPES)
    ]
    slopes = least + width * np.r_[shares, np.linspace(0, 1, _SLOPES // 3)] + 0j
    if component.operator:
        turns = np.exp(1j * np.linspace(0, np.pi, _ANGLES)[1:-1])
        on_circles = (least + np.outer(width * shares[1::4] / 2, 1 + turns)).ravel()
        upright = least + 1j * np.sqrt(np.maximum((least + width * shares) ** 2 - least**2, 0))
        slopes = np.concatenate([slopes, on_circles, upright, -slopes[1:]])
    allowed = np.ones(len(slopes), dtype=bool)
    for rule in run.rules.values():
        if rule.function == component.name:
            for p, q in ((1, 0), (0, 1), (1, -1), (1, 2), (2, 1)):
                allowed &= _holds(rule.form, slopes, p, q)
    return np.asarray(slopes[allowed] if allowed.any() else slopes)


def _holds(form: Form, slopes: Rows, p: float, q: float) -> NDArray[np.bool_]:
    """For each h, whether an inequality holds between the points p and q."""
    vectors, values = (p, slopes * p, q, slopes * q), (slopes * p * p / 2, slopes * q * q / 2)
    total, size = np.zeros((2, len(slopes)))
    for key, c in form.items():
        term = values[key[0]] if len(key) == 1 else np.conj(vectors[key[0]]) * vectors[key[1]]
        total += float(c) * np.real(term)
        size += abs(float(c) * term)
    return np.asarray(total >= -1e-14 * size)
