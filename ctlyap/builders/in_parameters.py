"""The conditions on constant unknowns, as polynomials in a model's parameters.

A condition's matrix is M = Σ u·(A_u + θ·B_u) over the unknowns u, where A_u and B_u are formulas.
Times their common denominator D, they are polynomials in the variables of one field: the
parameters, their roots, and any other function of them taken whole.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly

from ctlyap.algebra import matrices
from ctlyap.algebra.bernstein import Ends, variables_on
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ranges import roots_in
from ctlyap.algebra.ring import Field, Generator, Scalar, common_field, generators_in
from ctlyap.builders.assembly import effects
from ctlyap.builders.build import build
from ctlyap.builders.conditions import Condition, Unknown
from ctlyap.errors import TooHard
from ctlyap.model.setting import Setting

_MOST_COEFFICIENTS = 2_000_000
_MOST_POWERS = 60


class InParameters(NamedTuple):
    """One condition. Each polynomial has a leading axis for the powers of each variable."""

    field: Field
    units: Mapping[Generator, fmpq]
    """The field's symbol for each of these parameters stands for the parameter over its unit."""
    denominator: Matrix
    """D."""
    matrices: Matrix
    """D·A and D·B: after the powers, by the power of θ, the row, the column and the unknown."""
    values: Matrix
    """What must cancel: by the power of θ, the function value and the unknown."""

    def variables(self, box: Mapping[Generator, Ends]) -> list[Ends]:
        """Bounds on each variable of the field, while the parameters lie in the box."""
        units = {symbol: self.units.get(symbol, ONE) for symbol in box}
        return variables_on(
            self.field, {s: (a / units[s], b / units[s]) for s, (a, b) in box.items()}
        )


@lru_cache(maxsize=4)
def in_parameters(setting: Setting, history: int, psd: bool) -> list[InParameters]:
    """Each condition of the setting."""
    template, signals, constants = build(setting, history, psd, "contraction")
    pairs = zip(template.conditions, signals, strict=True)
    units = _units([*constants, *(ZERO + entry for rows in signals for entry in rows.flat)])
    images = {symbol: symbol**1 * unit for symbol, unit in units.items()}

    def scaled(value: Scalar) -> Scalar:
        return substitute(value, images)

    constants = tuple(map(scaled, constants))
    return [
        _expanded(condition, matrices.each(scaled, basis), constants, template.unknowns, units)
        for condition, basis in pairs
    ]


def _units(values: list[Scalar]) -> dict[Generator, fmpq]:
    """Units in which no root of a number is left, if any will do: √(μ/10) is √μ in units of 10."""
    numbers = [g.arguments[0] for g in generators_in(*values) if g.kind == "radicand"]
    unit = math.prod((number for number in numbers if isinstance(number, fmpq)), start=ONE)
    units = {symbol: unit for symbol, root in roots_in(*values).items() if root > 1}
    images = {symbol: symbol**1 * unit for symbol in units}
    left = generators_in(*(substitute(value, images) for value in set(values)))
    return units if all(generator.symbols for generator in left) else {}


def _expanded(
    condition: Condition,
    signals: Matrix,
    constants: Sequence[Scalar],
    unknowns: Sequence[Unknown],
    units: Mapping[Generator, fmpq],
) -> InParameters:
    steady = replace(
        condition, terms=tuple(t for t in condition.terms if t.operand != "derivative")
    )
    column, size = {unknown: k for k, unknown in enumerate(unknowns)}, signals.shape[1]
    values, entries = np.full((2, len(condition.values), len(unknowns)), ZERO), []
    for source, effect in effects(steady, signals, constants).items():
        for key, c in effect.items():
            place = (int(source.has_rate), *key, column[source.unknown])
            if len(key) == 2:
                entries.append((place, c))
            elif isinstance(c, fmpq):
                values[place] += c
            else:
                raise TooHard("the weight of a function value depends on the parameters")

    field = common_field(c for _, c in entries)
    parts = [field.parts(c) for _, c in entries]
    common = field.one
    for _, bottom in parts:
        common *= bottom / common.gcd(bottom)
    polynomials = [top * (common / bottom) for top, bottom in parts]
    table = _zeros([common, *polynomials], 2, size, size, len(unknowns))
    for ((power, i, j, k), _), polynomial in zip(entries, polynomials, strict=True):
        for powers, c in polynomial.terms():
            for row, other in {(i, j), (j, i)}:
                table[*map(int, powers), power, row, other, k] += c
    denominator = _zeros([common])
    for powers, c in common.terms():
        denominator[*map(int, powers)] = c
    return InParameters(field, units, denominator, table, values)


def _zeros(polynomials: list[fmpq_mpoly], *shape: int) -> Matrix:
    """An array with room for the powers of these polynomials, and then these axes."""
    degrees = zip(*(polynomial.degrees() for polynomial in polynomials), strict=True)
    powers = [int(max(own)) + 1 for own in degrees]
    sizes = (*powers, *shape)
    if max(powers, default=0) > _MOST_POWERS or np.prod(sizes, dtype=float) > _MOST_COEFFICIENTS:
        raise TooHard("the conditions have too high a degree in the parameters")
    return np.full(sizes, ZERO)
