"""A flow's conditions when each unknown is a sum of powers of s, which is t + offset or eᵗ.

V is ω(t) times such sums, with ω'/ω = θ·s^clock. Scaling laws give each unknown its main power.
Where the model departs from a pure power law, the sums get further powers to make up for it.
"""

import copy
from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement, count, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.formulas import formula
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.builders.conditions import (
    FLOOR,
    RATE,
    Inequalities,
    Unknown,
    matrix_entry,
)
from ctlyap.builders.powers import Powers, base_of, cofactors
from ctlyap.lmi.asymptotic import (
    AsymptoticLmi,
    Constraint,
    Entry,
    Point,
    add_term,
    inequality,
)
from ctlyap.model.system import System


class Scaling(NamedTuple):
    """The power of each state and of the gradients, when points are of size 1 and time is s."""

    states: list[fmpq]
    gradient: fmpq
    defects: set[fmpq]
    """By how much the model's terms miss those powers."""


def scaling_of(exponents: list[tuple[int, int, list[fmpq]]], size: int, time: fmpq) -> Scaling:
    """Fit powers to terms (row, column, powers), where rows past `size` are points."""
    table = matrices.zeros(len(exponents), size + 2)
    for row, (i, j, powers) in zip(table, exponents, strict=True):
        row[min(j, size)] += 1
        row[-1] = -max(powers) + (time if i < size else 0)
        if i < size:
            row[i] -= 1
    independent = matrices.echelon(table[:, :-1].T)[1]
    weights = matrices.solve(table[independent, :-1], table[independent, -1:])
    assert weights is not None
    misses = table[:, :-1] @ weights[:, 0] - table[:, -1]
    defects = {
        abs(miss + p - max(powers))
        for miss, (_, _, powers) in zip(misses, exponents, strict=True)
        for p in powers
    }
    return Scaling(weights[:size, 0].tolist(), weights[size, 0], defects - {ZERO})


def terms_of(system: System) -> Iterator[tuple[int, int, Any]]:
    """The nonzero entries: of the points first, since their size is the unit, then the dynamics."""
    rows = np.concatenate([system.dynamics, system.points, system.measured])
    order = [*range(len(system.states), len(rows)), *range(len(system.states))]
    return ((i, j, entry) for i in order for j, entry in enumerate(rows[i]) if entry)


def _moves(defects: set[fmpq], depth: int) -> list[fmpq]:
    """The sums of up to `depth` defects, of either sign, from the largest down."""
    steps = [ZERO, *defects, *(-defect for defect in defects)]
    sums = {sum(some, ZERO) for some in combinations_with_replacement(steps, depth)}
    return sorted(sums, reverse=True)


class Ansatz:
    """The conditions of one flow. Each variable is one power's coefficient in an unknown."""

    clock: fmpq
    variables: dict[Unknown, dict[fmpq, int]]
    count: int

    def __init__(self, system: System, inequalities: Inequalities, value: bool) -> None:
        self.template, signals, self._constants = inequalities
        self._value, self._size = value, len(system.states)
        self.base = base_of([e for part in signals for e in part.flat if not isinstance(e, fmpq)])
        fraction = self.base.fraction
        found = [(i, j, fraction(entry)) for i, j, entry in terms_of(system)]
        self._exponents = [
            (i, j, [p + q for p in top for q in bottom]) for i, j, (top, bottom) in found if top
        ]
        self._signals, self._factors = [], []
        for rows in signals:
            tops, bottoms = zip(*map(fraction, rows.flat), strict=True)
            # Most models have denominators only in the velocities, and no term holds two of those.
            still = len(signals[0]) * rows.shape[1]
            uniform = any(len(bottom) > 1 for bottom in bottoms[:still])
            common, quotients = cofactors(list(bottoms))
            cleared = [
                t @ c if uniform or k >= still else t
                for k, (t, c) in enumerate(zip(tops, quotients, strict=True))
            ]
            width = rows.shape[1]
            self._signals.append(
                [
                    {j: p for j, p in enumerate(cleared[k : k + width]) if p}
                    for k in range(0, len(cleared), width)
                ]
            )
            self._factors.append((common, uniform, width))
        self._still = len(signals[0])
        self._effects = self._all_effects()

    def _all_effects(self) -> list[dict[tuple[Unknown, bool], dict[tuple[int, ...], Powers]]]:
        """For each condition: what each unknown, or θ times it, adds to each entry and value."""
        found, one = [], Powers({ZERO: ONE})
        self.divisors: dict[Unknown, Powers] = {}
        for condition, signals, (common, uniform, _) in zip(
            self.template.conditions, self._signals, self._factors, strict=True
        ):
            effects: dict[tuple[Unknown, bool], dict[tuple[int, ...], Powers]] = {}
            for unknown, factor, form in condition.terms:
                effect = effects.setdefault((unknown, factor == RATE), {})
                weight = self._constants[factor - 2] if factor > RATE else ONE
                absorbs = unknown.group == condition.name and not uniform
                self.divisors[unknown] = common if absorbs else one
                for key, c in form.items():
                    plain = one if absorbs or max(key) >= self._still else common
                    if len(key) == 1:
                        effect.setdefault(key, Powers()).add(
                            common @ common if uniform else one if absorbs else common, c * weight
                        )
                        continue
                    for (i, p), (j, q) in product(signals[key[0]].items(), signals[key[1]].items()):
                        part = p @ q if uniform else p @ q @ plain
                        effect.setdefault((max(i, j), min(i, j)), Powers()).add(
                            part, c * weight * (ONE if i == j else HALF)
                        )
            found.append(effects)
        return found

    def clocks(self) -> list[fmpq]:
        """The powers of s that ω'/ω may follow, fastest first. The last makes ω a power of s."""
        slowest, powers = self.base.slope - 1, {max(found) for _, _, found in self._exponents}
        return sorted(
            {slowest} | {max(slowest, a - b) for a in powers for b in powers | {ZERO} if b >= 0}
        )[::-1]

    def defects(self, clock: fmpq, curved: bool) -> set[fmpq]:
        """By how much terms miss their main powers. If `curved`, the class has terms in μ or L."""
        scaling = scaling_of(self._exponents, self._size, clock)
        more = {clock - self.base.slope + 1, abs(scaling.gradient) * int(curved)}
        return (scaling.defects | more) - {ZERO}

    def chosen(self, clock: fmpq, defects: set[fmpq], depth: int) -> Ansatz:
        """A copy in which each unknown has its main power, moved by up to `depth` defects."""
        moves, main = _moves(defects, depth), self._main_powers(clock)
        powers = {unknown: [top + move for move in moves] for unknown, top in main.items()}
        return self._numbered(clock, powers | {FLOOR: [move for move in moves if move <= 0]}, 0)

    def around(self, V: Mapping[Unknown, Powers], depth: int) -> Ansatz:
        """A copy with the powers of a given V and no floor. Variable 0 is left for V's size.

        Each multiplier is as far from its main power as any term of V, give or take some defects.
        """
        clock = self.clocks()[-1]
        main, moves = self._main_powers(clock), _moves(self.defects(clock, True), depth)
        levels = {p - main[u] + move for u, own in V.items() for p in own for move in moves}
        powers = {u: [*V[u]] if u in V else [main[u] + n for n in sorted(levels)] for u in main}
        return self._numbered(clock, powers | {FLOOR: []}, 1)

    def _main_powers(self, clock: fmpq) -> dict[Unknown, fmpq]:
        states, gradient, _ = scaling_of(self._exponents, self._size, clock)
        names, level = self.template.vectors, ZERO if self._value else -gradient
        of_P = {
            matrix_entry(a, b): gradient - states[i] - states[j]
            for i, a in enumerate(names)
            for j, b in enumerate(names)
        }
        return {
            unknown: level + of_P.get(unknown, clock if unknown.group == "decrease" else ZERO)
            for unknown in self.template.unknowns
        }

    def _numbered(self, clock: fmpq, powers: Mapping[Unknown, list[fmpq]], first: int) -> Ansatz:
        result, numbers = copy.copy(self), count(first)
        result.clock = clock
        result.variables = {u: {p: next(numbers) for p in own} for u, own in powers.items()}
        result.count = next(numbers)
        return result

    def entry(self, unknown: Unknown, factor: Powers, into: Entry | None = None) -> Entry:
        """factor · unknown, added to `into`."""
        into = {} if into is None else into
        for (power, variable), (shift, c) in product(
            self.variables[unknown].items(), factor.items()
        ):
            add_term(into, power + shift, {variable: c})
        return into

    def lmi(self, theta: fmpq) -> AsymptoticLmi:
        """The conditions at the rate θ."""
        lmi, one = AsymptoticLmi([inequality({0: ONE})]), Powers({ZERO: ONE})
        for unknown in (u for u in self.template.unknowns if u.sign != "free"):
            cost = float(unknown.group == "positivity")
            lmi.constraints.append(Constraint(1, {(0, 0): self.entry(unknown, one)}, cost, unknown))
        for condition, effects, (_, _, width) in zip(
            self.template.conditions, self._effects, self._factors, strict=True
        ):
            cells: dict[Any, Entry] = {}
            for (unknown, moving), effect in effects.items():
                for key, factor in effect.items():
                    cell = cells.setdefault(key, {})
                    self.entry(
                        unknown, factor @ Powers({self.clock: theta}) if moving else factor, cell
                    )
                    for (power, variable), (shift, c) in product(
                        self.variables[unknown].items() if moving else (), factor.items()
                    ):
                        add_term(cell, power + shift + self.base.slope - 1, {variable: c}, power)
            lmi.impose(
                form for key, cell in cells.items() if len(key) == 1 for form in cell.values()
            )
            entries = {key: cell for key, cell in cells.items() if len(key) == 2}
            cost = float(condition.name == "positivity")
            lmi.constraints.append(Constraint(width, entries, cost, condition.name))
        return lmi

    def formulas(self, lmi: AsymptoticLmi, point: Point) -> dict[Unknown, Any]:
        """Each unknown as a formula in t."""
        sums = {
            u: Powers({p: lmi.value({k: ONE}, point) for p, k in found.items()})
            for u, found in self.variables.items()
        }
        return {u: self.base.formula(sums[u]) / self.base.formula(self.divisors[u]) for u in sums}

    def scale(self, theta: fmpq) -> Any:
        """ω, at the rate θ."""
        s, power = self.base.s, formula(self.clock - self.base.slope + 1)
        return sp.exp(formula(theta) * s**power / power) if power else s ** formula(theta)
