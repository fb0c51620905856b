"""A flow's conditions when each unknown is a sum of powers of s, which is t + offset or eᵗ.

V is ω(t) times such sums, with ω'/ω = θ·s^clock. Scaling laws give each unknown its main power.
Where the model departs from a pure power law, the sums get further powers to make up for it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_poly

from ctlyap.builders.conditions import (
    FLOOR,
    RATE,
    Inequalities,
    Unknown,
    matrix_entry,
    value_weight,
)
from ctlyap.lmi.graded import Entry, Graded, Matrix, add_to, scalar
from ctlyap.model import matrices
from ctlyap.model.combination import Combination
from ctlyap.model.field import Field, TooHard
from ctlyap.model.formulas import T, formula
from ctlyap.model.numbers import HALF, ONE, ZERO
from ctlyap.model.system import System


class Powers(Combination[fmpq]):
    """A sum of powers of s: each power's coefficient. `@` multiplies."""

    def __matmul__(self, other: Powers) -> Powers:
        total = Powers()
        for power, c in self.items():
            total.add(Powers({power + p: d for p, d in other.items()}), c)
        return total


class Base(NamedTuple):
    """What s is, and which generator of the field is a root of it."""

    s: Any
    slope: fmpq
    """ds/dt is s to this power."""
    field: Field
    place: int

    def fraction(self, value: Any) -> tuple[Powers, Powers]:
        """A formula's numerator and denominator; the latter starts with s⁰."""
        if isinstance(value, fmpq):
            return Powers({ZERO: value} if value else {}), Powers({ZERO: ONE})
        ratio, root = self.field(value), self.field.generators[self.place].as_base_exp()[1]
        unit = _share(root)
        if any(
            n
            for part in (ratio.top, ratio.bottom)
            for k, n in enumerate(part.degrees())
            if k != self.place and n > 0
        ):
            raise TooHard(
                f"the coefficient {value} is not rational in one root of t + a, or of exp(t)"
            )
        top, bottom = (
            Powers({unit * int(n[self.place]): c for n, c in p.terms()})
            for p in (ratio.top, ratio.bottom)
        )
        lead = Powers({-max(bottom): 1 / bottom[max(bottom)]})
        return top @ lead, bottom @ lead

    def formula(self, powers: Powers) -> Any:
        return sp.Add(*(formula(c) * self.s ** formula(power) for power, c in powers.items()))


def _share(exponent: Any) -> fmpq:
    share = exponent.as_coeff_Mul()[0]
    return fmpq(share.p, share.q)


def base_of(entries: list[Any]) -> Base:
    """The s in which all these formulas are rational."""
    field = Field(entries)
    place = next(
        (
            k
            for k, g in enumerate(field.generators)
            if g.func is sp.exp and (g.args[0] / T).is_Rational
        ),
        None,
    )
    if place is not None:
        return Base(sp.exp(T), ONE, field, place)
    poles = (
        [
            p
            for e in entries
            for p in sp.Poly(sp.denom(sp.cancel(e)), T).ground_roots()
            if p.is_Rational
        ]
        if field.root == 1
        else []
    )
    if len(set(poles)) == 1 and poles[0] < 0:
        field = Field([*entries, sp.sqrt(T - poles[0])])
    return Base(T + field.offset, ZERO, field, len(field.generators) - 1)


def _polynomial(powers: Powers, root: int) -> fmpq_poly:
    """A sum of powers that are at most 0, in s^(−1/root)."""
    found = {int(-power * root): c for power, c in powers.items()}
    return fmpq_poly([found.get(n, ZERO) for n in range(max(found) + 1)])


def _cofactors(bottoms: list[Powers]) -> tuple[Powers, list[Powers]]:
    """The least common multiple of denominators, and its quotient by each."""
    root = math.lcm(*(int(power.q) for bottom in bottoms for power in bottom))
    polynomials, common = [_polynomial(bottom, root) for bottom in bottoms], fmpq_poly([1])
    for polynomial in polynomials:
        common *= polynomial // common.gcd(polynomial)
    common /= common.coeffs()[0]
    found = [
        Powers({fmpq(-n, root): c for n, c in enumerate(p.coeffs()) if c})
        for p in (common, *(common // p for p in polynomials))
    ]
    return found[0], found[1:]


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


class Ansatz:
    """The conditions of one flow. Each variable is one power's coefficient in an unknown."""

    def __init__(
        self, system: System, inequalities: Inequalities, value: bool, crude: bool
    ) -> None:
        """With `crude`, each coefficient of the model is replaced by its leading term."""
        self.template, signals, self._constants = inequalities
        self.value, size = value, len(system.states)
        entries = [e for part in signals for e in part.flat if not isinstance(e, fmpq)]
        self.base = base = base_of(entries)

        def fraction(entry: Any) -> tuple[Powers, Powers]:
            top, bottom = base.fraction(entry)
            return (
                (Powers({max(top): top[max(top)]}), Powers({ZERO: ONE}))
                if crude and top
                else (top, bottom)
            )

        found = [(i, j, fraction(entry)) for i, j, entry in terms_of(system)]
        exponents = [
            (i, j, [p + q for p in top for q in bottom]) for i, j, (top, bottom) in found if top
        ]
        self.exponents = [(i, j, max(powers)) for i, j, powers in exponents]
        self.scaling = scaling_of(exponents, size, base.slope - 1)
        self._signals, self._factors = [], []
        for rows in signals:
            tops, bottoms = zip(*map(fraction, rows.flat), strict=True)
            # Most models have denominators only in the velocities, and no term holds two of those.
            still = len(signals[0]) * rows.shape[1]
            uniform = any(len(bottom) > 1 for bottom in bottoms[:still])
            common, cofactors = _cofactors(list(bottoms))
            cleared = [
                t @ c if uniform or k >= still else t
                for k, (t, c) in enumerate(zip(tops, cofactors, strict=True))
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

    def choose(self, clock: fmpq, defects: set[fmpq], depth: int) -> None:
        """Give each unknown its powers: the main one, moved by up to `depth` defects."""
        steps = [ZERO, *defects, *(-defect for defect in defects)]
        moves = sorted(
            {sum(some, ZERO) for some in combinations_with_replacement(steps, depth)}, reverse=True
        )
        states, gradient, _ = self.scaling
        names, level = self.template.vectors, ZERO if self.value else -gradient
        main = {
            matrix_entry(a, b): gradient - states[i] - states[j]
            for i, a in enumerate(names)
            for j, b in enumerate(names)
        }
        self.clock, self.variables = clock, dict[Unknown, dict[fmpq, int]]()
        self.count = 0
        for unknown in self.template.unknowns:
            top = level + main.get(
                unknown, self.base.slope - 1 if unknown.group == "decrease" else ZERO
            )
            powers = [m for m in moves if m <= 0] if unknown == FLOOR else [top + m for m in moves]
            self.variables[unknown] = {power: self.count + k for k, power in enumerate(powers)}
            self.count += len(powers)

    def entry(self, unknown: Unknown, factor: Powers, into: Entry | None = None) -> Entry:
        """factor · unknown, added to `into`."""
        into = {} if into is None else into
        for (power, variable), (shift, c) in product(
            self.variables[unknown].items(), factor.items()
        ):
            add_to(into.setdefault(power + shift, {}), {variable: c})
        return into

    def lmi(self, theta: fmpq) -> Graded:
        """The conditions at the rate θ."""
        lmi, one = Graded([scalar({0: ONE})]), Powers({ZERO: ONE})
        for unknown in (u for u in self.template.unknowns if u.sign != "free"):
            cost = float(unknown.group == "positivity")
            lmi.matrices.append(Matrix(1, {(0, 0): self.entry(unknown, one)}, cost))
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
                        add_to(
                            cell.setdefault(power + shift + self.base.slope - 1, {}),
                            {variable: c},
                            power,
                        )
            lmi.impose(
                form for key, cell in cells.items() if len(key) == 1 for form in cell.values()
            )
            entries = {key: cell for key, cell in cells.items() if len(key) == 2}
            lmi.matrices.append(Matrix(width, entries, float(condition.name == "positivity")))
        return lmi

    def formulas(self, lmi: Graded, point: dict[int, fmpq]) -> dict[Unknown, Any]:
        """Each unknown as a formula in t."""
        sums = {
            u: Powers({p: lmi.value({k: ONE}, point) for p, k in found.items()})
            for u, found in self.variables.items()
        }
        return {u: self.base.formula(sums[u]) / self.base.formula(self.divisors[u]) for u in sums}

    def weight(self, name: str) -> Unknown:
        """The unknown for a function value."""
        return next(u for u in self.variables if u[:2] == value_weight(name)[:2])
