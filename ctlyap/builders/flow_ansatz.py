"""The powers of s that the unknowns of a flow may have, from its scaling laws."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations_with_replacement

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.ansatz import Ansatz, ClearedConditions
from ctlyap.builders.conditions import FLOOR, Condition, Inequalities, Unknown, matrix_entry
from ctlyap.builders.family import aligned
from ctlyap.builders.powers import (
    Powers,
    base_of,
    common_denominator,
    denominator,
    powers_of,
)
from ctlyap.builders.scaling_laws import Scaling, measure_sizes, scaling_of, sizes_of
from ctlyap.lmi.asymptotic import (
    ANCHOR,
)
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form


class PowerConditions(ClearedConditions):
    """The conditions of one flow in powers of s, and the powers that its unknowns may have."""

    def __init__(self, setting: Setting, inequalities: Inequalities) -> None:
        signals = aligned(setting, inequalities)
        measure = [*setting.form.P.flat, *setting.form.weights] if setting.form else []
        base = base_of([entry for rows in signals for entry in rows.flat] + measure)
        super().__init__(inequalities.template, base)
        self.divisors[FLOOR] /= common_denominator(map(base.in_s, measure))
        self._setting = setting
        self._sizes = sizes_of(setting.system, self._powers_in)
        for condition, rows in zip(self.template.conditions, signals, strict=True):
            self._add(self._in_s(condition), matrices.each(base.in_s, rows), inequalities)

    def _in_s(self, condition: Condition) -> Condition:
        """The condition with the measure's coefficients, which may hold t, written in s."""
        if self._setting.form is None:
            return condition
        terms = (
            term._replace(form=Form({key: self.base.in_s(c) for key, c in term.form.items()}))
            for term in condition.terms
        )
        return replace(condition, terms=tuple(terms))

    def _powers_in(self, entry: Scalar) -> list[fmpq]:
        """The highest power in an entry, and those of its first corrections."""
        value = self.base.in_s(entry)
        below = denominator(value)
        return [p + q for p in powers_of(value * below) for q in powers_of(below)]

    def _add(self, condition: Condition, signals: Matrix, whole: Inequalities) -> None:
        common = common_denominator(signals.flat)
        # A product of two signals needs common². But mostly only the velocities have denominators.
        # They enter V' linearly, so `common` clears it, and a multiplier is a sum over `common`.
        still = signals[: len(whole.signals[0])]
        multiple = common if common_denominator(still.flat) == 1 else common**2
        if multiple == common:
            self.divisors.update(dict.fromkeys(condition.places, common))
        self.clear(condition, signals, whole.constants, multiple)

    def speeds(self) -> list[fmpq]:
        """The powers of s that ω'/ω may follow, fastest first. The last makes ω a power of s."""
        slowest, powers = self.base.derivative_power, {max(size.powers) for size in self._sizes}
        ratios = {a - b for a in powers for b in powers | {ZERO} if b >= 0}
        return sorted({speed for speed in ratios if speed > slowest} | {slowest}, reverse=True)

    def defects(self, speed: fmpq, curved: bool) -> set[fmpq]:
        """By how much terms miss their main powers. If `curved`, the class has terms in μ or L."""
        scaling = scaling_of(self._sizes, len(self._setting.system.states), speed)
        found = scaling.defects | {speed - self.base.derivative_power}
        if curved:
            found.add(abs(scaling.gradient))
        sizes = self._measure_sizes(scaling)
        return found.union(max(sizes) - size for size in sizes) - {ZERO}

    def _measure_sizes(self, scaling: Scaling) -> set[fmpq]:
        """V holds no gradient, so it bounds one through a value: |∇f|² ≤ 2L·f."""
        form = self._setting.form
        return (
            measure_sizes(form, scaling, self._powers_in, scaling.gradient / 2) if form else {ZERO}
        )

    def _main_powers(self, speed: fmpq, measure: str) -> dict[Unknown, fmpq]:
        """Those at which each term of V is as large as the measure. A value is of size s^g."""
        scaling = scaling_of(self._sizes, len(self._setting.system.states), speed)
        states, gradient, _ = scaling
        level = ZERO if measure == "value" else -gradient
        if measure != "value":
            level += max(self._measure_sizes(scaling))
        powers = dict.fromkeys(self.template.unknowns, level)
        for unknown in (u for u in powers if u.group == "decrease"):
            powers[unknown] += speed
        for j, column in enumerate(self.template.vectors):
            for i, row in enumerate(self.template.vectors[: j + 1]):
                powers[matrix_entry(row, column)] += gradient - states[i] - states[j]
        return powers

    def ansatz(self, speed: fmpq, defects: set[fmpq], depth: int) -> Ansatz:
        """Each unknown has its main power, moved by up to `depth` defects."""
        moves, main = _moves(defects, depth), self._main_powers(speed, self._setting.measure)
        powers = {unknown: [top + move for move in moves] for unknown, top in main.items()}
        # The floor's leading coefficient comes first, and so is the anchor, which is positive.
        powers[FLOOR] = [move for move in moves if move <= 0]
        return self.numbered(speed, powers, first=ANCHOR)

    def ansatz_around(self, V: Mapping[Unknown, Powers], depth: int) -> Ansatz:
        """The powers of a given V, with no floor. The anchor is left for V's size.

        Each multiplier is as far from its main power as any term of V, give or take some defects.
        """
        speed = self.base.derivative_power
        main, moves = self._main_powers(speed, "value"), _moves(self.defects(speed, True), depth)
        levels = {p - main[u] + move for u, own in V.items() for p in own for move in moves}
        powers = {u: [*V[u]] if u in V else [main[u] + n for n in sorted(levels)] for u in main}
        powers[FLOOR] = []
        return self.numbered(speed, powers, first=ANCHOR + 1)


def _moves(defects: set[fmpq], depth: int) -> list[fmpq]:
    """The sums of up to `depth` defects, of either sign, from the largest down."""
    steps = [ZERO, *defects, *(-defect for defect in defects)]
    sums = {sum(some, ZERO) for some in combinations_with_replacement(steps, depth)}
    return sorted(sums, reverse=True)
