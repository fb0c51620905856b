"""A homogeneous LMI in exact, sparse form, whose entries may be sums of powers of a large number.

An entry maps each power to a linear form in the variables. An ordinary LMI has only the power 0.
Variable 0, the *anchor*, must be strictly positive.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import fmpq

from ctlyap.lmi.family import Family
from ctlyap.sdp.cone import triangle

type Linear = dict[int, fmpq]
type Entry = dict[fmpq, Linear]
ZERO, ONE = fmpq(0), fmpq(1)


def add_to(total: Linear, form: Linear, weight: Any = ONE) -> Linear:
    """Add `weight * form` in place."""
    for variable, c in form.items():
        value = total.get(variable, ZERO) + c * weight
        if value:
            total[variable] = value
        else:
            total.pop(variable, None)
    return total


@dataclass
class Matrix:
    """A symmetric matrix that must be positive semidefinite, by its entries with i ≥ j."""

    size: int
    entries: dict[tuple[int, int], Entry]
    cost: float = 0.0
    """The weight of its trace, when a small solution is sought."""

    def entry(self, i: int, j: int) -> Entry:
        return self.entries.setdefault((max(i, j), min(i, j)), {})

    def combine(self, i: int, j: int, weight: fmpq, power: fmpq) -> None:
        """The congruence that adds weight·s^power times basis vector j to basis vector i."""
        changes = [(k, self.entry(j, k), weight * (1 + (k == i)), power) for k in range(self.size)]
        changes.append((i, self.entry(j, j), weight**2, 2 * power))
        copies = [(k, {p: dict(f) for p, f in source.items()}, c, d) for k, source, c, d in changes]
        for k, source, factor, shift in copies:
            for order, form in source.items():
                add_to(self.entry(i, k).setdefault(order + shift, {}), form, factor)


def scalar(form: Linear, cost: float = 0.0) -> Matrix:
    """The inequality form ≥ 0."""
    return Matrix(1, {(0, 0): {ZERO: form}}, cost)


@dataclass
class Graded:
    """The matrices, and the equalities so far, each solved for one variable."""

    matrices: list[Matrix]
    solved: dict[int, Linear] = field(default_factory=dict)

    def copy(self, matrices: bool = True) -> Graded:
        """The same equalities, and the same matrices if asked for, sharing nothing."""
        kept = [
            Matrix(
                m.size,
                {k: {p: dict(f) for p, f in e.items()} for k, e in m.entries.items()},
                m.cost,
            )
            for m in self.matrices * matrices
        ]
        return Graded(kept, {variable: dict(form) for variable, form in self.solved.items()})

    def reduced(self, form: Linear) -> Linear:
        """`form` in the variables that are still free."""
        total = {variable: c for variable, c in form.items() if variable not in self.solved}
        for variable in form.keys() & self.solved.keys():
            add_to(total, self.solved[variable], form[variable])
        return total

    def impose(self, forms: Iterable[Linear]) -> bool:
        """Make each form vanish. True if one of them did not already."""
        count = len(self.solved)
        for form in filter(None, map(self.reduced, forms)):
            pivot = max(form)
            weight = -1 / form.pop(pivot)
            value = add_to({}, form, weight)
            for other in self.solved.values():
                if pivot in other:
                    add_to(other, value, other.pop(pivot))
            self.solved[pivot] = value
        return len(self.solved) > count

    def cleaned(self, entry: Entry) -> Entry:
        """`entry`, reduced in place, without its zero terms."""
        solved = self.solved.keys()
        for power, form in list(entry.items()):
            if not solved.isdisjoint(form):
                for variable in solved & form.keys():
                    add_to(form, self.solved[variable], form.pop(variable))
            if not form:
                del entry[power]
        return entry

    def orders(self, matrix: Matrix) -> dict[int, fmpq]:
        """The leading power of each diagonal entry that does not vanish."""
        diagonal = ((i, self.cleaned(matrix.entry(i, i))) for i in range(matrix.size))
        return {i: max(entry) for i, entry in diagonal if entry}

    def settle(self) -> None:
        """Make each term vanish that outgrows the geometric mean of its two diagonal entries."""
        changed = True
        while changed:
            changed = False
            for matrix in (matrix for matrix in self.matrices if matrix.size > 1):
                orders = self.orders(matrix)
                changed |= self.impose(
                    form
                    for (i, j), entry in matrix.entries.items()
                    for power, form in entry.items()
                    if i not in orders or j not in orders or 2 * power > orders[i] + orders[j]
                )

    def value(self, form: Linear, point: Linear) -> fmpq:
        """`form` at a point that gives the free variables."""
        return sum((c * point.get(k, ZERO) for k, c in self.reduced(form).items()), ZERO)


def graded_member(
    family: Family, theta: fmpq, costs: dict[str, float], fixed: dict[int, Linear] | None = None
) -> Graded:
    """The member θ of a family. `costs` go by the start of a constraint's name.

    Outside the anchor's own row, each variable in `fixed` is replaced by that form.
    """
    data, cone, layout = family.matrices(exact=True), family.cone, family.layout
    rows: list[Linear] = [{} for _ in range(cone.rows)]
    for part, factor in zip(data, (ONE, theta), strict=True):
        for row, variable in np.argwhere(part.astype(bool)).tolist():
            form = {variable: ONE}
            form = fixed.get(variable, form) if fixed and row != cone.zero else form
            add_to(rows[row], form, part[row, variable] * factor)

    def cost(name: str) -> float:
        return next((weight for start, weight in costs.items() if name.startswith(start)), 0.0)

    matrices = list(map(scalar, rows[cone.linear], map(cost, layout.inequalities), strict=True))
    for block, size, span in zip(layout.blocks, cone.psd, cone.blocks, strict=True):
        places = zip(*(index.tolist() for index in triangle(size)[:2]), strict=True)
        entries = {(i, j): {ZERO: form} for (i, j), form in zip(places, rows[span], strict=True)}
        matrices.append(Matrix(size, entries, cost(block.name)))
    lmi = Graded(matrices)
    lmi.impose(rows[: cone.zero])
    return lmi
