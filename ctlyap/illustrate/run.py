"""The path of an instance, and what can be read from it: the measure, V's vectors, the start."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctlyap.illustrate.floats import MatrixInTime, Quantity, matrix_in_time
from ctlyap.illustrate.instance import Instance
from ctlyap.illustrate.motion import Motion, applied
from ctlyap.sdp.cone import Floats


@dataclass(frozen=True)
class Run:
    """The signals of an instance at each time or step. A flow has one phase.

    A method's signals may go on for a few steps after its last iterate, for the measure's sake.
    """

    instance: Instance
    phases: list[Motion]
    times: Floats
    """Those that are reported: for a method, the numbers of its iterates."""
    signals: list[Floats]

    def phase(self, place: int) -> Motion:
        """The motion that made the signals at that place in the list."""
        return self.phases[place % len(self.phases)]

    def time(self, place: int) -> float:
        """Their t or k."""
        if self.instance.setting.system.discrete:
            return self.instance.first_step + place
        return float(self.times[place])

    def measured(self, iterate: int) -> Floats:
        """The measured variable on each path. Before the first step it rests at the start."""
        setting = self.instance.setting
        place = iterate - self.instance.first_step
        if setting.form and setting.system.discrete:
            place -= setting.system.measured_label.offset
        if place < 0:
            return self.instance.x0[None]
        if place >= len(self.signals):
            return self.instance.x0[None] * math.nan
        return applied(self.phase(place).measured(self.time(place))[0], self.signals[place])

    def visited(self, place: int) -> Floats:
        """Where the oracles are called, on the first path."""
        return applied(self.phase(place).points(self.time(place)), self.signals[place])[:, 0]

    @cached_property
    def points(self) -> Floats:
        """The measured variable at each time, on each path."""
        return np.array([self.measured(n) for n in range(len(self.times))])

    def measures(self) -> Floats:
        """The measure at each time, on each path; NaN where the steps that it needs are missing."""
        measure = self.instance.setting.measure
        if measure in ("value", "distance"):
            return self.instance.measure(self.points)
        if measure == "step":
            moves = np.diff([*self.points, self.measured(len(self.times))], axis=0)
            return np.asarray(np.sum(moves**2, axis=-1))
        return np.array([self._form_at(n) for n in range(len(self.times))])

    def _form_at(self, iterate: int) -> Floats:
        instance = self.instance
        setting, form = instance.setting, instance.setting.quantity
        first = iterate + form.start - instance.first_step
        # An expression is written for a cycle's first step. A gradient's form fits each of them.
        is_in_phase = setting.measure == "gradient" or first % len(self.phases) == 0
        if not (is_in_phase and 0 <= first < len(self.signals) - form.history):
            return np.full(self.signals[0].shape[1], math.nan)
        time = float(self.times[iterate])
        P, weights = (each(time) for each in self._form)
        vectors = self._vectors(first, form.history)
        total = np.sum(vectors * applied(P, vectors), axis=(0, 2), where=P.any(1)[:, None, None])
        oracles = len(setting.system.outputs)
        for n in np.flatnonzero(weights).tolist():
            place, j = first + n // oracles, n % oracles
            point = applied(self.phase(place).points(self.time(place))[j], self.signals[place])
            total += weights[n] * instance.height(setting.system.outputs[j].function, point)
        return np.asarray(total)

    @cached_property
    def _form(self) -> list[MatrixInTime]:
        form, number = self.instance.setting.quantity, self.instance.number
        return [matrix_in_time(m, number) for m in (form.P, np.array(form.weights, dtype=object))]

    def _vectors(self, first: int, history: int) -> Floats:
        """The state at one place, and the outputs from there on, less those at the solution."""
        size = self.phases[0].size
        centred = [self.instance.centred(s) for s in self.signals[first : first + history + 1]]
        return np.concatenate([centred[0][:size], *(signals[size:] for signals in centred)])

    def lyapunov(self, V: Quantity, first: int, history: int) -> float:
        """V's mean over the paths, on the signals from that place on."""
        values = []
        for place in range(first, first + history + 1):
            own = self.instance.values(self.phase(place), self.signals[place], self.time(place))
            values += [f.mean() for f in own]
        vectors = self._vectors(first, history)
        side_by_side = vectors.reshape(len(vectors), -1) / vectors.shape[1] ** 0.5
        return V.at(side_by_side, np.array(values))

    def resolution(self) -> float:
        """The measure that rounding and the integrator's error may account for."""
        instance, measure = self.instance, self.instance.setting.measure
        if measure == "value":
            return instance.value_resolution()
        if measure in ("distance", "step"):
            return (instance.accuracy * instance.reach) ** 2
        form = instance.setting.quantity
        # A signal is as accurate as its size at the start, or at the solution, allows.
        start = self.signals[0]
        own = np.nan_to_num(np.fmax(abs(start), abs(start - instance.centred(start))).max((1, 2)))
        size = self.phases[0].size
        sizes = np.concatenate([own[:size], *[own[size:]] * (form.history + 1)]) * instance.accuracy
        P, weights = (np.nan_to_num(abs(each(float(self.times[-1])))) for each in self._form)
        return float(sizes @ P @ sizes + weights.sum() * instance.value_resolution())

    def initial(self) -> float | None:
        """The quantity in terms of which a method is bounded; None unless it started at rest."""
        instance, rest = self.instance, self.instance.setting.rest
        assert rest is not None
        count, state = len(rest.starts), instance.centred(self.signals[0])[: len(rest.state), 0]
        rows = rest.state.astype(float)
        variables = ~rows[:, count:].any(axis=1)
        basis = np.zeros((rows.shape[1], len(instance.x0)))
        basis[:count] = np.linalg.lstsq(rows[variables, :count], state[variables])[0]
        values = np.zeros(len(rest.calls))
        for j, call in enumerate(rest.calls):
            row, slope = call.point.astype(float), instance.slopes[call.function]
            point = instance.solution + row @ basis
            oracle, step = instance.oracles[call.function], -row[count + j]
            if step:
                moved = oracle.resolvent(point + step * slope, step)
                basis[count + j], point = (point - moved) / step, moved
            else:
                basis[count + j] = oracle.output(point) - slope
            values[j] = instance.height(call.function, point)
        if not np.allclose(rows @ basis, state, rtol=1e-9, atol=1e-9 * np.abs(state).max()):
            return None
        return Quantity(rest.P.astype(float), np.array(rest.weights, float)).at(basis, values)
