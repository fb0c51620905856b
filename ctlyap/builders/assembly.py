"""The one place where the terms of a condition become a matrix.

A condition is  Σ operand(unknown)·factor·form ≥ 0,  and each form is linear in the function values
f and in the inner products of signals s. The signals are s = S·w, in a basis w of free vectors. So
the sum is  c·f + wᵀMw  with M = SᵀCS, where C holds the coefficients of the products. It is
nonnegative for all f and w exactly when c = 0 and M is positive semidefinite.

`Table` is that sum as sparse, exact arrays. The verifier puts known values into it with `evaluate`,
and the searches take each unknown's own c and M from `effects`, or the same arrays in floats.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import derivative, shift
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import RATE, Condition, Operand, Term, Unknown
from ctlyap.model.signals import Form, Key, Vector

OPERATIONS: Mapping[Operand, Callable[[Scalar], Scalar]] = {
    "value": lambda value: value,
    "derivative": derivative,
    "shift": lambda value: shift(value, 1),
}


class Table:
    """Terms as arrays, with an entry for each coefficient of each form, sorted by key."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.operands = list(dict.fromkeys((term.unknown, term.operand) for term in terms))
        self.keys = sorted({key for term in terms for key in term.form})
        operand_number = {pair: n for n, pair in enumerate(self.operands)}
        key_number = {key: n for n, key in enumerate(self.keys)}
        entries = sorted(
            (key_number[key], operand_number[term.unknown, term.operand], term.factor, coefficient)
            for term in terms
            for key, coefficient in term.form.items()
        )
        places = np.array([entry[:3] for entry in entries], dtype=np.intp).reshape(-1, 3)
        self.key, self.operand, self.factor = places.T
        self.coefficient = np.array([entry[3] for entry in entries], dtype=object)
        self._starts = np.searchsorted(self.key, range(len(self.keys)))

    @cached_property
    def whole_coefficients(self) -> tuple[Matrix, int]:
        """The coefficients as integers, and their denominator."""
        return _over_one_denominator(self.coefficient.tolist())

    @cached_property
    def of_constants(self) -> NDArray[np.bool_]:
        """The entries that remain if the unknowns are constants, which have no derivative."""
        return np.array([how != "derivative" for _, how in self.operands], bool)[self.operand]

    def for_constants(self, factors: Sequence[Scalar]) -> Iterator[tuple[Unknown, Key, Scalar]]:
        """Each of those entries, with its factor multiplied in."""
        for n in np.flatnonzero(self.of_constants):
            unknown, _ = self.operands[self.operand[n]]
            yield unknown, self.keys[self.key[n]], self.coefficient[n] * factors[self.factor[n]]

    def totals[Number: np.generic](
        self, operands: NDArray[Number], factors: NDArray[Number], coefficients: NDArray[Number]
    ) -> NDArray[Number]:
        """Each key's coefficient in the whole sum, in any kind of number."""
        if not self.keys:
            return coefficients
        entries = np.multiply(operands[self.operand], factors[self.factor])
        return np.add.reduceat(np.multiply(entries, coefficients), self._starts)

    def split[Number: np.generic](
        self, totals: NDArray[Number], values: int, signals: int
    ) -> tuple[NDArray[Number], NDArray[Number]]:
        """The totals as c, and as the lower triangle of C."""
        c, C = np.zeros(values, totals.dtype), np.zeros((signals, signals), totals.dtype)
        for key, total in zip(self.keys, totals, strict=True):
            (C if len(key) == 2 else c)[key] = total
        return c, C


@lru_cache(maxsize=64)
def table_of(condition: Condition) -> Table:
    """The terms of a condition, which all models of one shape share."""
    return Table(condition.terms)


def evaluate(
    condition: Condition,
    signals: Matrix,
    values: Mapping[Unknown, Scalar],
    factors: Sequence[Scalar],
) -> tuple[list[Scalar], Matrix]:
    """c and M, for these values of the unknowns."""
    table = table_of(condition)
    operands = [OPERATIONS[operand](values[unknown]) for unknown, operand in table.operands]
    arrays = (np.array(each, dtype=object) for each in (operands, factors, table.coefficient))
    c, C = table.split(table.totals(*arrays), len(condition.values), len(signals))
    M = signals.T @ (C @ signals)
    return [ZERO + entry for entry in c], (M + M.T) * HALF


def evaluate_constants(
    condition: Condition,
    signals: Matrix,
    values: Mapping[Unknown, Scalar],
    factors: Sequence[Scalar],
) -> tuple[list[int], fmpz_mat, int]:
    """The same for rationals, as integers, which add far sooner; and the denominator of M."""
    table = table_of(condition)
    operands = [ZERO if how == "derivative" else values[u] for u, how in table.operands]
    whole = [
        _over_one_denominator(operands),
        _over_one_denominator(factors),
        table.whole_coefficients,
    ]
    arrays, denominators = [array for array, _ in whole], [bottom for _, bottom in whole]
    c, C = [0] * len(condition.values), fmpz_mat(len(signals), len(signals))
    for key, total in zip(table.keys, table.totals(*arrays).tolist(), strict=True):
        if len(key) == 1:
            c[key[0]] = total
        elif total:
            C[key[0], key[1]] = total
    S, d = matrices.to_flint(signals).numer_denom()
    M = S.transpose() * C * S
    return c, M + M.transpose(), 2 * math.prod(denominators) * int(d) ** 2


def _over_one_denominator(numbers: Sequence[Scalar]) -> tuple[Matrix, int]:
    rationals = cast(list[fmpq], list(numbers))
    tops, bottom = fmpq_mat(1, len(rationals), rationals).numer_denom()
    return np.array(list(map(int, tops.entries())), dtype=object), int(bottom)


class Source(NamedTuple):
    """An unknown, its derivative or its shift; and whether θ multiplies it."""

    unknown: Unknown
    operand: Operand = "value"
    has_rate: bool = False


def effects(
    condition: Condition, signals: Matrix, constants: Sequence[Scalar]
) -> dict[Source, Form]:
    """What each source is multiplied by: in c at a key (i,), and in M at a key (i, j), i ≥ j."""
    forms: dict[Source, Form] = {}
    for term in condition.terms:
        source = Source(term.unknown, term.operand, term.factor == RATE)
        constant = constants[term.factor - RATE - 1] if term.factor > RATE else None
        forms.setdefault(source, Form()).add(term.form, constant)
    rows = [Vector({j: entry for j, entry in enumerate(row) if entry}) for row in signals]
    entries: dict[Key, Form] = {}
    for key in table_of(condition).keys:
        product = Form({key: fmpq(1)}) if len(key) == 1 else rows[key[0]] @ rows[key[1]]
        entries[key] = Form({k: c * HALF if k[0] != k[-1] else c for k, c in product.items()})
    found = {source: Form() for source in forms}
    for source, form in forms.items():
        for key, coefficient in form.items():
            found[source].add(entries[key], coefficient)
    return found
