"""Flows whose coefficients are one step size h(t) times constants: they run on the clock ∫h."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.asymptotics import eventually, leading
from ctlyap.algebra.formulas import T, formula, integral, plain, show
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.signs import Range, limit_at
from ctlyap.analysis.rates.weights import moved
from ctlyap.errors import TooHard
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing


class TimeChange(NamedTuple):
    """`setting` is `steady`, without its noise, at the speed `step`."""

    setting: Setting
    steady: Setting
    step: Any
    start: fmpq
    clock: Any
    """An integral of the step, which is positive from `start` on."""

    def applied(self, certificate: Certificate) -> Certificate:
        """A certificate of the steady flow, as one of the given flow. It is not verified."""
        scale, first, _ = certificate.timing or Timing(sp.exp(formula(certificate.decay) * T), ZERO)
        clock, later = self.clock, (self.start + 10**n - 1 for n in range(9))
        start = next(
            (t for t in later if not first or clock.subs(T, formula(t)) >= formula(first)),
            self.start,
        )
        values = {
            unknown: plain(
                formula(value).subs(T, clock) * (self.step if unknown.group == "decrease" else 1)
            )
            for unknown, value in certificate.values.items()
        }
        timing = Timing(scale.subs(T, clock), start)
        return moved(replace(certificate, decay=ZERO, values=values, timing=timing), self.setting)

    def stops(self) -> bool:
        """Whether the step is known to have a finite integral."""
        order = leading(self.step)
        return (order is not None and (order.power, order.logs) < (-ONE, -1)) or bool(
            eventually(self.step * T**2).is_finite
        )


def _clock(step: Any) -> tuple[fmpq, Any]:
    """A time from which the step is positive and integrable, and its integral."""
    for start in map(fmpq, (0, 1, 2, 10, 1000)):
        times, clock = Range(start), integral(step, start)
        # A certificate can state an integral without a closed form only from 0.
        clock = integral(step) if clock.has(sp.Integral) else clock
        smooth = times.defined(clock) and times.defined(step)
        if smooth and times.sign(step) == 1 and limit_at(clock, start) is not None:
            return start, clock
    raise TooHard(f"the step {show(step)} cannot be shown to be smooth and of one sign")


def time_change(setting: Setting) -> TimeChange | None:
    """The setting as a flow with constant coefficients, if it is one on some clock."""
    system = setting.system
    if not matrices.is_rational(np.concatenate([system.points, system.measured])):
        return None
    step = next((formula(e) for e in system.dynamics.flat if not isinstance(e, fmpq)), sp.S.One)
    step = -step if step.subs(T, 1001).evalf().is_negative else step
    dynamics = matrices.tidy(
        np.frompyfunc(lambda e: e and plain(formula(e) / step), 1, 1)(system.dynamics)
    )
    if not matrices.is_rational(dynamics):
        return None
    steady = replace(setting, system=replace(system, dynamics=dynamics, noise=None), symbolic=False)
    return TimeChange(setting, steady, step, *_clock(step))
