"""The conditions of a method when V and its multipliers are polynomials in k.

They are written in s = n + 1, where n is the iterate whose measure V[k] holds.
"""

import math
from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.ansatz import Ansatz, ClearedConditions
from ctlyap.builders.conditions import FLOOR, Condition, Inequalities, Unknown
from ctlyap.builders.family import aligned
from ctlyap.builders.powers import Base, common_denominator, powers_of
from ctlyap.lmi.asymptotic import ANCHOR
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form


class StepConditions(ClearedConditions):
    """If `divided`, each multiplier of the decrease is over the denominator of the coefficients."""

    def __init__(self, setting: Setting, inequalities: Inequalities, divided: bool) -> None:
        self.lag = setting.quantity.start + setting.quantity.history
        super().__init__(inequalities.template, Base(False, fmpq(1 - self.lag), is_step=True))
        self.unit = output_unit(setting)
        signals = aligned(setting, inequalities)
        for condition, rows in zip(self.template.conditions, signals, strict=True):
            in_s = matrices.each(self.base.in_s, rows)
            own, multiple = self._measure_in_s(condition)
            if divided and condition.name == "decrease":
                divisor = common_denominator(in_s.flat)
                self.divisors.update(dict.fromkeys(condition.places, divisor))
                multiple *= divisor
            scaled = self._scaled(in_s, len(setting.system.states))
            self.clear(own, scaled, inequalities.constants, multiple)
        self._without_units()

    def _without_units(self) -> None:
        """Divide each unknown by a power of the unit, so that the LMI is the same for every L.

        That power is the size of the unknown's entries. A function value counts as one unit.
        """
        if self.unit == 1:
            return
        sizes: dict[Unknown, float] = {}
        for cleared in self.cleared:
            for source, effect in cleared.effects.items():
                for key, powers in effect.items():
                    size = abs(float(powers[max(powers)])) * (
                        float(self.unit) if len(key) == 1 else 1
                    )
                    sizes[source.unknown] = max(size, sizes.get(source.unknown, 0.0))
        exponents = {u: round(math.log(size) / math.log(self.unit)) for u, size in sizes.items()}
        exponents = {u: min(max(n, 0), 2) for u, n in exponents.items()}
        for unknown, n in exponents.items():
            self.divisors[unknown] *= self.unit ** (n - exponents.get(FLOOR, 0))
        for cleared in self.cleared:
            for source, effect in cleared.effects.items():
                for key in effect:
                    n = exponents[source.unknown] - (len(key) == 1)
                    effect[key] = effect[key] / self.unit**n

    def _measure_in_s(self, condition: Condition) -> tuple[Condition, Scalar]:
        """The condition, in which only the measure may hold k, and the measure's denominator."""
        terms = list(condition.terms)
        below: Scalar = ONE
        for place, term in enumerate(terms):
            if term.unknown == FLOOR:
                form = Form({key: self.base.in_s(c) for key, c in term.form.items()})
                terms[place], below = term._replace(form=form), common_denominator(form.values())
        return replace(condition, terms=tuple(terms)), below

    def _scaled(self, signals: Matrix, states: int) -> Matrix:
        """In a basis that clears each column's denominators, and has outputs of size about 1."""
        scales = np.array([common_denominator(column) for column in signals.T], dtype=object)
        scales[states:] *= self.unit
        scaled: Matrix = signals * scales
        return scaled

    def ansatz(self, degree: int, extra: int) -> Ansatz:
        """The floor has that degree, and all else up to `extra` more."""
        powers = {}
        for unknown in self.template.unknowns:
            # The decrease has the factor 1 + q/s, and a divisor is 1 plus lower powers of s.
            below = powers_of(self.divisors[unknown])
            lowest = int(min(below).p) - 1 if unknown.group == "decrease" else 0
            powers[unknown] = [fmpq(p) for p in range(degree + extra, lowest - 1, -1)]
        powers[FLOOR] = [fmpq(p) for p in range(degree, -1, -1)]
        return self.numbered(ZERO, powers, first=ANCHOR)


def output_unit(setting: Setting) -> fmpq:
    """The size of an output at a point of size 1: some L, or else one over an early step size."""
    for component in setting.components.values():
        if isinstance(component.L, fmpq):
            return component.L
    assert setting.sequences is not None and setting.rest is not None
    system = setting.system
    gains = np.concatenate([system.points, system.dynamics])[:, len(system.states) :]
    step = setting.rest.step + bool(setting.rest.fault)
    sizes = (setting.sequences.at(gain, step) for gain in gains.flat)
    return next((1 / abs(size) for size in sizes if size), ONE)
