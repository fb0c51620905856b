"""A homogeneous LMI in exact, sparse form, whose entries may be sums of powers of a large s.

An entry Σ s^p·ℓ_p(x) maps each power p to a linear form ℓ_p in the variables x. An ordinary LMI
has only the power 0. Variable 0, the *anchor*, carries the constant terms and must be positive.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import TIME, Scalar
from ctlyap.algebra.semidefinite import Squares
from ctlyap.lmi.family import Family
from ctlyap.sdp.cone import Cone, triangle

type Entry = dict[fmpq, Linear]
type FreeValues = Mapping[int, Scalar]
"""Values of the free variables. One that is left out is 0."""

ANCHOR = 0


def add_term(
    entry: Entry, power: fmpq, form: Mapping[int, Scalar], weight: Scalar | int | None = None
) -> None:
    """Add weight·s^power·form to the entry."""
    entry.setdefault(power, Combination()).add(form, weight)


def _copied(entry: Entry) -> Entry:
    return {power: Combination(form) for power, form in entry.items()}


def s_to(power: fmpq) -> Scalar:
    """s^power, with the ring's t standing for s."""
    return TIME**power if power else ONE


class Shear(NamedTuple):
    """The congruence M ↦ EMEᵀ, where E adds weight·s^power times row `source` to row `target`."""

    target: int
    source: int
    weight: fmpq
    power: fmpq


@dataclass
class Constraint:
    """A symmetric matrix that must be positive semidefinite, by its entries with i ≥ j."""

    size: int
    entries: dict[tuple[int, int], Entry]
    cost: float = 0.0
    """The weight of its trace, when a small solution is sought."""
    name: Hashable = None
    shears: list[Shear] = field(default_factory=list)
    """The congruences that have changed `entries` since it was built, in their order."""

    @classmethod
    def ordinary(
        cls,
        size: int,
        forms: Mapping[tuple[int, int], Mapping[int, Scalar]],
        cost: float = 0.0,
        name: Hashable = None,
    ) -> Constraint:
        """The constraint whose entries do not depend on s."""
        entries = {place: {ZERO: Combination(form)} for place, form in forms.items()}
        return cls(size, entries, cost, name)

    def entry(self, i: int, j: int) -> Entry:
        """The entry in row i and column j, in either order."""
        return self.entries.setdefault((max(i, j), min(i, j)), {})

    def copy(self) -> Constraint:
        """The same constraint, sharing nothing."""
        entries = {place: _copied(entry) for place, entry in self.entries.items()}
        return replace(self, entries=entries, shears=list(self.shears))

    def combine(self, i: int, j: int, weight: fmpq, power: fmpq) -> None:
        """The congruence that adds c = weight·s^power times basis vector j to basis vector i.

        M[i, k] gains c·M[j, k] for k ≠ i, and M[i, i] gains 2c·M[j, i] + c²·M[j, j].
        """
        row = [_copied(self.entry(j, k)) for k in range(self.size)]
        for k, source in enumerate(row):
            for order, form in source.items():
                add_term(self.entry(i, k), order + power, form, 2 * weight if k == i else weight)
        for order, form in row[j].items():
            add_term(self.entry(i, i), order + 2 * power, form, weight**2)
        self.shears.append(Shear(i, j, weight, power))

    def as_first_built(self, squares: Squares) -> Squares:
        """From squares that sum to the present matrix, those that sum to the one first built."""
        result = [(weight, list(vector)) for weight, vector in squares]
        for shear in reversed(self.shears):
            multiple = shear.weight * s_to(shear.power)
            for _, vector in result:
                vector[shear.target] -= multiple * vector[shear.source]
        return result


def inequality(form: Mapping[int, Scalar], cost: float = 0.0, name: Hashable = None) -> Constraint:
    """The constraint form ≥ 0."""
    return Constraint.ordinary(1, {(0, 0): form}, cost, name)


class AsymptoticLmi(Elimination):
    """Constraints for all large s, and the equalities so far. The anchor's comes first."""

    def __init__(
        self, constraints: Iterable[Constraint], solved: Mapping[int, Linear] | None = None
    ) -> None:
        super().__init__(solved)
        self.constraints = list(constraints)

    def copy(self) -> AsymptoticLmi:
        """The same LMI, sharing nothing."""
        return AsymptoticLmi((constraint.copy() for constraint in self.constraints), self.solved)

    def cleaned(self, entry: Entry) -> Entry:
        """`entry`, reduced in place to the free variables, without its zero terms."""
        pivots = self.solved.keys()
        for power, form in list(entry.items()):
            if not pivots.isdisjoint(form):
                for variable in pivots & form.keys():
                    form.add(self.solved[variable], form.pop(variable))
            if not form:
                del entry[power]
        return entry

    def orders(self, constraint: Constraint) -> dict[int, fmpq]:
        """The leading power of each diagonal entry that does not vanish."""
        diagonal = ((i, self.cleaned(constraint.entry(i, i))) for i in range(constraint.size))
        return {i: max(entry) for i, entry in diagonal if entry}

    def outgrowing_terms(self) -> list[Linear]:
        """The terms that would break M[i, j]² ≤ M[i, i]·M[j, j] for large s, unless they vanish."""
        found = []
        for constraint in self.constraints:
            if constraint.size > 1:
                orders = self.orders(constraint)
                found += [
                    form
                    for (i, j), entry in constraint.entries.items()
                    for power, form in entry.items()
                    if i not in orders or j not in orders or 2 * power > orders[i] + orders[j]
                ]
        return found

    def settle(self) -> None:
        """Make those terms vanish, until none is left."""
        while self.impose(self.outgrowing_terms()):
            pass

    def value(self, form: Mapping[int, Scalar], point: FreeValues) -> Scalar:
        """`form` at a point."""
        return self.reduced(form).at(point)


def constraints_of(rows: Sequence[Linear], cone: Cone) -> list[Constraint]:
    """The constraints that put these rows, but for the equalities among them, in the cone."""
    constraints = [inequality(form) for form in rows[cone.linear]]
    for size, span in zip(cone.psd, cone.blocks, strict=True):
        first, second, _ = triangle(size)
        places = zip(first.tolist(), second.tolist(), strict=True)
        constraints.append(Constraint.ordinary(size, dict(zip(places, rows[span], strict=True))))
    return constraints


def member_of(family: Family, theta: fmpq, costs: Mapping[str, float]) -> AsymptoticLmi:
    """The member θ of a family. `costs` go by the start of a constraint's name."""
    cone, layout = family.cone, family.layout
    rows: list[Linear] = [Combination() for _ in range(cone.rows)]
    for part, factor in zip(family.in_rationals(), (ONE, theta), strict=True):
        for row, variable in np.argwhere(part.astype(bool)).tolist():
            rows[row].add({variable: part[row, variable]}, factor)
    lmi = AsymptoticLmi(constraints_of(rows, cone))
    names = [*layout.inequalities, *(block.name for block in layout.blocks)]
    for constraint, name in zip(lmi.constraints, names, strict=True):
        constraint.name = name
        constraint.cost = next((c for start, c in costs.items() if name.startswith(start)), 0.0)
    lmi.impose(rows[: cone.zero])
    return lmi
