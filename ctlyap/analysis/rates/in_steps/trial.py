"""One form of V that is polynomial in k, and its LMI at one rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar, T
from ctlyap.analysis.limits import require_memory
from ctlyap.builders.ansatz import Ansatz
from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.powers import powers_of
from ctlyap.builders.shape import Goal
from ctlyap.builders.step_ansatz import StepConditions
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi
from ctlyap.model.setting import Setting


class Speed(NamedTuple):
    """The measure falls like factor^(2k)/k^power."""

    power: fmpq = ZERO
    factor: fmpq = ONE


@lru_cache(maxsize=16)
def _conditions(
    setting: Setting, history: int, psd: bool, goal: Goal, divided: bool
) -> StepConditions:
    inequalities = build(setting, history, psd, goal)
    require_memory(inequalities.template)
    return StepConditions(setting, inequalities, divided)


@dataclass(frozen=True)
class Trial:
    """The floor has the given degree, and V and the multipliers up to `extra` more."""

    setting: Setting
    history: int
    psd: bool
    goal: Goal
    degree: int
    extra: int = 0
    divided: bool = False

    @cached_property
    def conditions(self) -> StepConditions:
        """They are the same for each degree."""
        return _conditions(self.setting, self.history, self.psd, self.goal, self.divided)

    @cached_property
    def ansatz(self) -> Ansatz:
        """The variables of its LMI."""
        return self.conditions.ansatz(self.degree, self.extra)

    def growth(self, power: Scalar) -> Scalar:
        """The q that takes the floor's degree down to the power."""
        return self.degree - power if self.goal == "contraction" else ZERO

    def lmi(self, power: Scalar, factor: fmpq = ONE) -> AsymptoticLmi:
        """The conditions for large k, with θ = factor²·(1 + q/s)."""
        theta = Combination({ZERO: ONE}).add({-ONE: self.growth(power)}) * factor**2
        lmi = self.ansatz.lmi_with(theta)
        lmi.impose(self._floor())
        return lmi

    def _floor(self) -> Iterator[Linear]:
        """It is n^degree, or for the best iterate the differences of the next power."""
        n, p = T - 1, self.degree + 1
        floor = n**self.degree if self.goal == "contraction" else n**p - (n - 1) ** p
        powers = powers_of(floor)
        for power, variable in self.ansatz.variables[FLOOR].items():
            ratio = powers.get(power, ZERO) / powers[fmpq(self.degree)]
            yield Combination({variable: ONE}).add({ANCHOR: -ratio})

    @property
    def least(self) -> fmpq:
        """The a of that floor, whose leading coefficient is 1."""
        return ONE if self.goal == "contraction" else fmpq(1, self.degree + 1)
