"""Flows whose coefficients are one step size h(t) times constants.

If z' = h(t)·F(z), then z(t) = y(H(t)) with H = ∫h, where y' = F(y). So a V(s) of that steady flow
gives V(H(t)), whose derivative is h(t) times that of V.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import balls, matrices
from ctlyap.algebra.asymptotics import BARELY_DIVERGENT, eventually, leading, limit_at
from ctlyap.algebra.calculus import antiderivative, at, integral, value_at
from ctlyap.algebra.functions import exp
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula, Scalar, T, holds, varies
from ctlyap.algebra.signs import Interval
from ctlyap.errors import TooHard
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.transfer import transferred

_STARTS = (0, 1, 2, 10, 1000)


class TimeChange(NamedTuple):
    """`setting` is `steady`, without its noise, at the speed `step`."""

    setting: Setting
    steady: Setting
    step: Scalar
    start: fmpq
    clock: Scalar
    """An integral of the step, which is positive from `start` on."""

    def applied(self, steady: Certificate) -> Certificate:
        """A certificate of the steady flow, as one of the given flow. It is not verified."""
        scale, first, _ = steady.timing or Timing(exp(steady.decay * T), ZERO)
        values = {unknown: at(value, self.clock) for unknown, value in steady.values.items()}
        for unknown in (u for u in values if u.group == "decrease"):
            values[unknown] *= self.step
        found = replace(
            steady,
            decay=ZERO,
            values=values,
            timing=Timing(at(scale, self.clock), self._reaches(first)),
            witness=steady.witness if self.clock == T else None,
        )
        return transferred(found, self.setting)

    def _reaches(self, reading: fmpq) -> fmpq:
        """A round time at which the clock has that reading or more."""
        for time in (self.start + fmpq(10) ** n - 1 for n in range(9)):
            if not reading or balls.to_float(self.clock, {"t": time}) >= float(reading):
                return time
        return self.start

    def stops(self) -> bool:
        """Whether the step is known to have a finite integral."""
        if (term := leading(self.step)) is not None:
            return term.order < BARELY_DIVERGENT
        return isinstance(eventually(self.step * T**2), fmpq | Formula)


def _clock(step: Scalar) -> tuple[fmpq, Scalar]:
    """A time from which the step is positive and integrable, and its integral."""
    primitive = antiderivative(step)
    for start in map(fmpq, _STARTS):
        if primitive is None:  # A certificate can state such an integral only from 0.
            clock = integral(step)
        elif (first := value_at(primitive, start)) is not None:
            clock = primitive - first
        else:
            continue
        times = Interval(start)
        is_smooth = times.is_smooth(clock) and times.is_smooth(step)
        if is_smooth and times.sign(step) == 1 and limit_at(clock, start) is not None:
            return start, clock
    raise TooHard(f"the step {step} cannot be shown to be smooth and of one sign")


def time_change(setting: Setting) -> TimeChange | None:
    """The setting as a flow with constant coefficients, if it is one on some clock."""
    system = setting.system
    if not matrices.is_rational(np.concatenate([system.points, system.measured])):
        return None
    if setting.form and varies(*setting.form.P.flat, *setting.form.weights):
        return None
    step = next((entry for entry in system.dynamics.flat if isinstance(entry, Formula)), ONE)
    late = fmpq(_STARTS[-1] + 1 if holds("integral", step) else 10**30)
    if balls.enclosure(step, {"t": late}, bits=200) < 0:
        step = -step
    dynamics = matrices.each(lambda entry: entry / step, system.dynamics)
    if not matrices.is_rational(dynamics):
        return None
    steady = replace(setting, system=replace(system, dynamics=dynamics, noise=None), symbolic=False)
    return TimeChange(setting, steady, step, *_clock(step))
