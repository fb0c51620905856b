"""Vectors that are free or defined by earlier ones, and the sign of a quadratic form in them.

In the basis of the free vectors, the form's matrix has entries of thousands of digits. So it is
rounded to integers, with a bound on every error, and a Cholesky factor of those must leave more
room than the errors need.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from operator import mul
from typing import Any, NamedTuple

from ..algebra import Refuted, Sum, Undecided, combine, require

_MOST_FREE = 1200
_PRECISIONS = [128 << n for n in range(8)]


class _Rounded(NamedTuple):
    """A vector's coordinates times 2^bits, each within `error` of the truth."""

    entries: list[int]
    error: int


class Vectors:
    """A `Sum` knows a vector by its number in here."""

    def __init__(self) -> None:
        self._definitions: list[Mapping[int, Any] | None] = []

    def free(self) -> Sum:
        """A new vector that may be anywhere."""
        self._definitions.append(None)
        return Sum({len(self._definitions) - 1: Fraction(1)})

    def defined(self, vector: Sum) -> Sum:
        """The same vector, under one number."""
        if list(vector.values()) == [1]:
            return vector
        self._definitions.append(vector)
        return Sum({len(self._definitions) - 1: Fraction(1)})

    def is_zero(self, vector: Mapping[int, Any]) -> bool:
        """Exactly, by replacing the latest vector until it is a free one or nothing is left."""
        rest = {number: c for number, c in vector.items() if c}
        while rest:
            latest = max(rest)
            weight, definition = rest.pop(latest), self._definitions[latest]
            if definition is None:
                return False
            for number, c in definition.items():
                rest[number] = rest.get(number, 0) + weight * c
                if not rest[number]:
                    del rest[number]
        return True

    def coordinates(self) -> list[list[Any]]:
        """Each vector's exact coordinates in the free ones, which only a short run can afford."""
        free = [number for number, own in enumerate(self._definitions) if own is None]
        rows: list[list[Any]] = []
        for number, own in enumerate(self._definitions):
            if own is None:
                rows.append([int(number == other) for other in free])
            else:
                rows.append(combine(list(own.values()), [rows[i] for i in own], len(free)))
        return rows

    def check_semidefinite(self, form: Sum, null: Sequence[Mapping[int, Fraction]]) -> None:
        """The form vanishes along the `null` directions, and is definite apart from them.

        Adding those directions changes no value of the form, and can make each one's last free
        vector 0. So these vectors are left out, as are those on which the form does not depend.
        """
        for direction in null:
            self._check_null(form, direction)
        reached = {number for key in form for number in key}
        for number in reversed(range(len(self._definitions))):
            if number in reached:
                reached.update(self._definitions[number] or ())
        free = {number for number in reached if self._definitions[number] is None}
        basis = sorted(free - {max(direction) for direction in null})
        require(len(basis) <= _MOST_FREE, "the run is too long")
        for bits in _PRECISIONS:
            rows = self._rounded(sorted(reached), basis, bits)
            if max((row.error for row in rows.values()), default=0).bit_length() > bits - 64:
                continue
            M, error = _matrix(form, rows, len(basis))
            largest = max((abs(M[i][i]) for i in range(len(M))), default=0)
            room = len(M) * (error + math.isqrt(largest) + 1)
            if _has_factor(M, -room):
                return
            if not _has_factor(M, 8 * room):
                raise Refuted("the matrix is not positive semidefinite")
        raise Undecided("the matrix is singular, or nearly so")

    def _check_null(self, form: Sum, direction: Mapping[int, Fraction]) -> None:
        """The form's matrix times the direction is 0."""
        are_free = all(c and self._definitions[number] is None for number, c in direction.items())
        require(direction and are_free, "a null direction is not one of the free vectors")
        values = dict(direction)
        for number, definition in enumerate(self._definitions):
            if value := sum(c * values[i] for i, c in (definition or {}).items() if i in values):
                values[number] = value
        product: dict[int, Any] = {}
        for key, c in form.items():
            for first, second in (key, key[::-1]):
                if first in values:
                    product[second] = product.get(second, 0) + c * values[first]
        require(self.is_zero(product), "the matrix does not vanish in a null direction")

    def _rounded(self, numbers: list[int], basis: list[int], bits: int) -> dict[int, _Rounded]:
        rows: dict[int, _Rounded] = {}
        for number in numbers:
            if (definition := self._definitions[number]) is None:
                rows[number] = _Rounded([(number == other) << bits for other in basis], 0)
            else:
                rows[number] = _combined(definition, rows, len(basis))
        return rows


def _combined(vector: Mapping[int, Any], rows: Mapping[int, _Rounded], size: int) -> _Rounded:
    """Σ c·row. Each division rounds down, by less than 1."""
    entries, error = [0] * size, 0
    for number, c in vector.items():
        top, bottom, row = c.numerator, c.denominator, rows[number]
        entries = [
            a + top * b // bottom if b else a for a, b in zip(entries, row.entries, strict=True)
        ]
        error += abs(top) * row.error // bottom + 2
    return _Rounded(entries, error)


def _matrix(form: Sum, rows: Mapping[int, _Rounded], size: int) -> tuple[list[list[int]], int]:
    """The form's matrix times 2^(2·bits + 1), and a bound on the error of each entry.

    The form is grouped as Σ <u, v>, with a free vector for u where it can be, since that is sparse.
    """
    partners: dict[int, dict[int, Any]] = {}
    for key, c in form.items():
        first, second = sorted(key, key=lambda number: (rows[number].error > 0, number))
        own = partners.setdefault(first, {})
        own[second] = own.get(second, 0) + c
    half, error = [[0] * size for _ in range(size)], 0
    for first, partner in partners.items():
        u, v = rows[first], _combined(partner, rows, size)
        for i, a in enumerate(u.entries):
            if a:
                half[i] = [entry + a * b for entry, b in zip(half[i], v.entries, strict=True)]
        largest_u, largest_v = (max(map(abs, w.entries), default=0) for w in (u, v))
        error += u.error * largest_v + largest_u * v.error + u.error * v.error
    return [[half[i][j] + half[j][i] for j in range(i + 1)] for i in range(size)], 2 * error


def _has_factor(M: list[list[int]], shift: int) -> bool:
    """Whether Cholesky's method, in integers, reaches the end of M + shift·I.

    Then M + shift·I = L·Lᵀ + R. The diagonal of R is not negative, and its other entries are what
    the divisions leave, which is less than a diagonal entry of L.
    """
    L: list[list[int]] = []
    for i, entries in enumerate(M):
        row: list[int] = []
        for entry, earlier in zip(entries, L, strict=False):
            row.append((entry - sum(map(mul, row, earlier))) // earlier[-1])
        pivot = entries[i] + shift - sum(map(mul, row, row))
        if pivot <= 0:
            return False
        L.append([*row, math.isqrt(pivot)])
    return True
