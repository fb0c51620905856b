"""A flow's conditions when each unknown is a sum of powers of s, which is t + offset or eᵗ.

V is ω(t) times such sums, where ω'/ω = θ·s^speed. With ω divided out, and denominators cleared,
each entry of a condition is a sum of powers of s whose coefficients are linear in those of the
unknowns. That is an asymptotic LMI. docs/derivation.md works an example through.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement, count
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.functions import exp, power
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import Squares
from ctlyap.builders.assembly import Source, effects
from ctlyap.builders.conditions import FLOOR, Condition, Inequalities, Unknown, matrix_entry
from ctlyap.builders.family import aligned
from ctlyap.builders.powers import (
    Powers,
    base_of,
    common_denominator,
    denominator,
    powers_of,
    sum_of,
)
from ctlyap.builders.scaling_laws import scaling_of, sizes_of
from ctlyap.lmi.asymptotic import (
    ANCHOR,
    AsymptoticLmi,
    Constraint,
    Entry,
    FreeValues,
    add_term,
    inequality,
)
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Key

_UNIT = Combination({ZERO: ONE})


class _Cleared(NamedTuple):
    """A condition times `multiple`, which clears its denominators."""

    condition: Condition
    basis: Matrix
    """Column j gives vector j of the LMI's basis in the condition's own."""
    multiple: Scalar
    effects: dict[Source, dict[Key, Powers]]


class PowerConditions:
    """The conditions of one flow in powers of s, and the powers that its unknowns may have."""

    def __init__(self, setting: Setting, inequalities: Inequalities) -> None:
        self.template, self._setting = inequalities.template, setting
        signals = aligned(setting, inequalities)
        self.base = base_of([entry for rows in signals for entry in rows.flat])
        self._sizes = sizes_of(setting.system, self._powers_in)
        self.divisors: dict[Unknown, Scalar] = dict.fromkeys(self.template.unknowns, ONE)
        """Each unknown is its sum of powers over this."""
        self.cleared = [
            self._cleared(condition, matrices.each(self.base.in_s, rows), inequalities)
            for condition, rows in zip(self.template.conditions, signals, strict=True)
        ]

    def _powers_in(self, entry: Scalar) -> list[fmpq]:
        """The highest power in an entry, and those of its first corrections."""
        value = self.base.in_s(entry)
        below = denominator(value)
        return [p + q for p in powers_of(value * below) for q in powers_of(below)]

    def _cleared(self, condition: Condition, signals: Matrix, whole: Inequalities) -> _Cleared:
        common = common_denominator(signals.flat)
        # A product of two signals needs common². But mostly only the velocities have denominators.
        # They enter V' linearly, so `common` clears it, and a multiplier is a sum over `common`.
        still = signals[: len(whole.signals[0])]
        multiple = common if common_denominator(still.flat) == 1 else common**2
        if multiple == common:
            self.divisors.update(dict.fromkeys(condition.places, common))
        found = {}
        for source, form in effects(condition, signals, whole.constants).items():
            factor = multiple / self.divisors[source.unknown]
            found[source] = {key: powers_of(c * factor) for key, c in form.items()}
        return _Cleared(condition, signals[: signals.shape[1]], multiple, found)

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
        return found - {ZERO}

    def _main_powers(self, speed: fmpq, measure: str) -> dict[Unknown, fmpq]:
        """Those at which each term of V is as large as the measure. A value is of size s^g."""
        states, gradient, _ = scaling_of(self._sizes, len(self._setting.system.states), speed)
        level = ZERO if measure == "value" else -gradient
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
        return self._numbered(speed, powers, first=ANCHOR)

    def ansatz_around(self, V: Mapping[Unknown, Powers], depth: int) -> Ansatz:
        """The powers of a given V, with no floor. The anchor is left for V's size.

        Each multiplier is as far from its main power as any term of V, give or take some defects.
        """
        speed = self.base.derivative_power
        main, moves = self._main_powers(speed, "value"), _moves(self.defects(speed, True), depth)
        levels = {p - main[u] + move for u, own in V.items() for p in own for move in moves}
        powers = {u: [*V[u]] if u in V else [main[u] + n for n in sorted(levels)] for u in main}
        powers[FLOOR] = []
        return self._numbered(speed, powers, first=ANCHOR + 1)

    def _numbered(self, speed: fmpq, powers: Mapping[Unknown, list[fmpq]], first: int) -> Ansatz:
        numbers = count(first)
        variables = {u: {p: next(numbers) for p in own} for u, own in powers.items()}
        return Ansatz(self, speed, variables, next(numbers))


def _moves(defects: set[fmpq], depth: int) -> list[fmpq]:
    """The sums of up to `depth` defects, of either sign, from the largest down."""
    steps = [ZERO, *defects, *(-defect for defect in defects)]
    sums = {sum(some, ZERO) for some in combinations_with_replacement(steps, depth)}
    return sorted(sums, reverse=True)


@dataclass(frozen=True, eq=False)
class Ansatz:
    """A choice of powers. The coefficient of each, in each unknown, is a variable of the LMI."""

    conditions: PowerConditions
    speed: fmpq
    variables: Mapping[Unknown, Mapping[fmpq, int]]
    count: int

    def add(self, entry: Entry, source: Source, factor: Powers, theta: Scalar = ONE) -> Entry:
        """Add factor·source to an entry."""
        for own, variable in self.variables[source.unknown].items():
            weight: Scalar = ONE
            if source.operand == "derivative":
                weight, own = own, own + self.conditions.base.derivative_power
            if source.has_rate:
                weight, own = weight * theta, own + self.speed
            for exponent, coefficient in factor.items():
                add_term(entry, own + exponent, {variable: coefficient}, weight)
        return entry

    def lmi(self, theta: Scalar) -> AsymptoticLmi:
        """The conditions at the rate θ. The costs make V small beside the measure."""
        lmi = AsymptoticLmi([inequality({ANCHOR: ONE})])
        for unknown in (u for u in self.variables if u.sign != "free"):
            entry = self.add({}, Source(unknown), _UNIT)
            cost = 1.0 if unknown.group == "positivity" else 0.0
            lmi.constraints.append(Constraint(1, {(0, 0): entry}, cost, name=unknown))
        for condition, basis, _, sources in self.conditions.cleared:
            cells: dict[Key, Entry] = {}
            for source, effect in sources.items():
                for key, factor in effect.items():
                    self.add(cells.setdefault(key, {}), source, factor, theta)
            lmi.impose(form for key in cells if len(key) == 1 for form in cells[key].values())
            entries = {(key[0], key[1]): cell for key, cell in cells.items() if len(key) == 2}
            cost = 1.0 if condition.name == "positivity" else 0.0
            lmi.constraints.append(Constraint(len(basis), entries, cost, name=condition.name))
        return lmi

    def scale(self, theta: fmpq) -> Scalar:
        """ω, at the rate θ."""
        base = self.conditions.base
        order = self.speed - base.derivative_power
        return exp(theta * power(base.s, order) / order) if order else power(base.s, theta)

    def values(self, lmi: AsymptoticLmi, point: FreeValues) -> dict[Unknown, Scalar]:
        """Each unknown at a point of the LMI, as a formula in t."""
        found = {}
        for unknown, variables in self.variables.items():
            powers = Combination({p: lmi.value({k: ONE}, point) for p, k in variables.items()})
            in_s = sum_of(powers) / self.conditions.divisors[unknown]
            found[unknown] = self.conditions.base.in_t(in_s)
        return found

    def witness(self, squares: Mapping[Hashable, Squares]) -> dict[str | Unknown, Squares]:
        """Squares that add up to the LMI's constraints, as those of the conditions in t."""
        in_t = self.conditions.base.in_t
        found: dict[str | Unknown, Squares] = {}
        for unknown, divisor in self.conditions.divisors.items():
            if unknown.sign == "nonnegative":
                found[unknown] = [(in_t(d * v**2 / divisor), [ONE]) for d, (v,) in squares[unknown]]
        for condition, basis, multiple, _ in self.conditions.cleared:
            # The LMI's matrix is multiple·BᵀMB, so its vector v is B⁻ᵀv for M.
            back = matrices.solve(basis.T, matrices.identity(len(basis)))
            assert back is not None
            found[condition.name] = [
                (in_t(d / multiple), [in_t(entry) for entry in back @ np.array(v, dtype=object)])
                for d, v in squares[condition.name]
            ]
        return found
