"""Exact numbers, quadratic forms, and the test that a matrix is positive semidefinite."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

Row: TypeAlias = list[Fraction]

_NUMERAL = re.compile(r"-?[0-9]+(/[0-9]+|(\.[0-9]+)?(e[-+]?[0-9]{1,4})?)")
_LONGEST = 100_000
_KEPT_BITS = 200


class Refuted(Exception):
    """Something that the certificate says does not hold: the message names it."""


class NotConstant(Exception):
    """A formula stands where this checker takes only a rational."""


def require(condition: object, failure: str) -> None:
    """Refute the certificate unless the condition holds."""
    if not condition:
        raise Refuted(failure)


def rational(text: str) -> Fraction:
    """The number in a text such as `-4/3` or `1.5e-9`."""
    if len(text) > _LONGEST or not _NUMERAL.fullmatch(text):
        raise NotConstant
    top, _, bottom = text.partition("/")
    return Fraction(Decimal(top)) / Fraction(Decimal(bottom or 1))


def whole(value: Any, most: int, least: int = 0) -> int:
    """A whole number of the data, which must lie in a range."""
    require(type(value) is int and least <= value <= most, f"{value!r:.20} is out of range")
    return int(value)


def matrix(rows: Iterable[list[str]], width: int) -> list[Row]:
    """Rows of numbers, each of that width."""
    found = [[rational(entry) for entry in row] for row in rows]
    require(all(len(row) == width for row in found), "a matrix has the wrong width")
    return found


def times(weights: Sequence[Any], rows: Sequence[Sequence[Any]], width: int) -> list[Any]:
    """Σ weights[i]·rows[i]."""
    terms = [(weight, row) for weight, row in zip(weights, rows, strict=True) if weight]
    return [sum(weight * row[j] for weight, row in terms if row[j]) for j in range(width)]


class Sum(dict[Any, Fraction]):
    """A linear combination. `@` is the inner product of two that hold vectors.

    A key is the number of a vector, a pair of those for their inner product, or the name of a
    function value.
    """

    def __add__(self, other: Sum) -> Sum:
        return total([self, other])

    def __sub__(self, other: Sum) -> Sum:
        return total([self, other * -1])

    def __mul__(self, factor: Fraction | int) -> Sum:
        return Sum({key: c * factor for key, c in self.items()})

    def __matmul__(self, other: Sum) -> Sum:
        return Sum({(i, j): a * b for i, a in self.items() for j, b in other.items()})


def total(parts: Iterable[Sum]) -> Sum:
    """The sum of combinations."""
    result = Sum()
    for part in parts:
        for key, c in part.items():
            result[key] = result[key] + c if key in result else c
    return result


def require_nonnegative(form: Sum, vectors: list[Row], name: str) -> None:
    """Refute unless the form is ≥ 0 for all basis vectors and all function values.

    With the vectors as the rows of R, and the coefficients of their products in C, the values must
    cancel and Rᵀ(C + Cᵀ)R must be positive semidefinite.
    """
    for key, c in form.items():
        require(isinstance(key, tuple) or not c, f"{key} does not cancel in the {name} condition")
    used = sorted({i for key, c in form.items() if c for i in key})
    R = _integers([vectors[i] for i in used])
    C = _integers([[form.get((i, j), 0) + form.get((j, i), 0) for j in used] for i in used])
    size = len(R[0]) if R else 0
    CR = [times(row, R, size) for row in C]
    gram = [times(column, CR, size) for column in zip(*R, strict=True)]
    failure = f"the matrix of the {name} condition is not positive semidefinite"
    require(semidefinite(_shortened(gram)) or semidefinite(gram), failure)


def _integers(rows: Sequence[Sequence[Fraction | int]]) -> list[list[int]]:
    """The matrix times a positive number that clears its denominators."""
    common = math.lcm(*{entry.denominator for row in rows for entry in row})
    return [[entry.numerator * (common // entry.denominator) for entry in row] for row in rows]


def _shortened(M: list[list[int]]) -> list[list[int]]:
    """A matrix of short numbers that is semidefinite only if M is.

    Row and column i are divided by 2^shifts[i]. Rounding then moves each entry by less than 1, and
    so the matrix by less than n·I, which is taken off. Rows of zeros are left out.
    """
    kept = [i for i, row in enumerate(M) if any(row)]
    shifts = [max(0, row[i].bit_length() - _KEPT_BITS) // 2 for i, row in enumerate(M)]
    n = len(kept)
    return [
        [(M[i][j] >> (shifts[i] + shifts[j])) - (n if i == j else 0) for j in kept] for i in kept
    ]


def semidefinite(M: list[list[int]]) -> bool:
    """Symmetric elimination: no pivot is negative, and a pivot of 0 has a row of zeros.

    Each step divides exactly by the pivot before it (Bareiss), which keeps the integers short.
    """
    previous = 1
    while M:
        (pivot, *top), *rest = M
        if pivot < 0 or (pivot == 0 and any(top)):
            return False
        if pivot == 0:
            M = [row[1:] for row in rest]
            continue
        M = [
            [(pivot * a - row[0] * b) // previous for a, b in zip(row[1:], top, strict=True)]
            for row in rest
        ]
        previous = pivot
    return True
