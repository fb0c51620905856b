"""The conditions when each unknown is a sum of powers of s, which is t + a, eᵗ or k + a.

V is ω times such sums. In a flow ω'/ω = θ·s^speed, and in a method ω(k)/ω(k + 1) = θ. With ω
divided out, and denominators cleared, each entry of a condition is a sum of powers of s whose
coefficients are linear in those of the unknowns. That is an asymptotic LMI. docs/derivation.md
works an example through.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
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
from ctlyap.builders.conditions import Condition, Template, Unknown
from ctlyap.builders.powers import (
    Base,
    Powers,
    powers_of,
    product_of,
    sum_of,
)
from ctlyap.lmi.asymptotic import (
    ANCHOR,
    AsymptoticLmi,
    Constraint,
    Entry,
    FreeValues,
    add_term,
    inequality,
)
from ctlyap.model.signals import Key

_UNIT = Combination({ZERO: ONE})


class _Cleared(NamedTuple):
    """A condition times `multiple`, which clears its denominators."""

    condition: Condition
    basis: Matrix
    """Column j gives vector j of the LMI's basis in the condition's own."""
    multiple: Scalar
    effects: dict[Source, dict[Key, Powers]]


class ClearedConditions:
    """The conditions of one model in powers of s, without denominators."""

    def __init__(self, template: Template, base: Base) -> None:
        self.template, self.base = template, base
        self.divisors: dict[Unknown, Scalar] = dict.fromkeys(template.unknowns, ONE)
        """Each unknown is its sum of powers over this."""
        self.cleared: list[_Cleared] = []

    def clear(
        self, condition: Condition, signals: Matrix, constants: Sequence[Scalar], multiple: Scalar
    ) -> None:
        """Add a condition, whose signals are in s, times a multiple that clears it."""
        found = {}
        for source, form in effects(condition, signals, constants).items():
            factor = multiple / self.divisors[source.unknown]
            found[source] = {key: powers_of(c * factor) for key, c in form.items()}
        self.cleared.append(_Cleared(condition, signals[: signals.shape[1]], multiple, found))

    def numbered(self, speed: fmpq, powers: Mapping[Unknown, list[fmpq]], first: int) -> Ansatz:
        """The ansatz with these powers, whose variables are numbered from `first` on."""
        numbers = count(first)
        variables = {u: {p: next(numbers) for p in own} for u, own in powers.items()}
        return Ansatz(self, speed, variables, next(numbers))


@dataclass(frozen=True, eq=False)
class Ansatz:
    """A choice of powers. The coefficient of each, in each unknown, is a variable of the LMI."""

    conditions: ClearedConditions
    speed: fmpq
    variables: Mapping[Unknown, Mapping[fmpq, int]]
    count: int

    def add(self, entry: Entry, source: Source, factor: Powers, theta: Powers = _UNIT) -> Entry:
        """Add factor·source to an entry."""
        if source.has_rate:
            factor = product_of(factor, theta)
        for own, variable in self.variables[source.unknown].items():
            for moved, weight in self.conditions.base.operated(source.operand, own).items():
                for exponent, coefficient in factor.items():
                    add_term(entry, moved + exponent, {variable: coefficient}, weight)
        return entry

    def lmi(self, theta: Scalar) -> AsymptoticLmi:
        """A flow's conditions at the rate θ."""
        return self.lmi_with(Combination({self.speed: theta}))

    def lmi_with(self, theta: Powers) -> AsymptoticLmi:
        """The conditions with this factor θ(s). The costs make V small beside the measure."""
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
