"""Verdicts, exact numbers, quadratic forms, and the domain of a proof in constants."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from .ratios import Coefficient

Row: TypeAlias = "list[Coefficient]"

_NUMERAL = re.compile(r"-?[0-9]+(/[0-9]+|(\.[0-9]+)?(e[-+]?[0-9]{1,4})?)")
_LONGEST = 100_000
_KEPT_BITS = 200


class Refuted(Exception):
    """Something that the certificate says does not hold: the message names it."""


class Undecided(Exception):
    """Something is beyond this checker, and may be true or false: the message names it."""


def require(condition: object, failure: str) -> None:
    """Refute the certificate unless the condition holds."""
    if not condition:
        raise Refuted(failure)


def rational(text: str) -> Fraction:
    """The number in a text such as `-4/3` or `1.5e-9`."""
    if len(text) > _LONGEST or not _NUMERAL.fullmatch(text):
        raise Undecided(f"{text:.40} is not a rational number")
    top, _, bottom = text.partition("/")
    return Fraction(Decimal(top)) / Fraction(Decimal(bottom or 1))


def whole(value: Any, most: int, least: int = 0) -> int:
    """A whole number of the data, which must lie in a range."""
    require(type(value) is int and least <= value <= most, f"{value!r:.20} is out of range")
    return int(value)


def matrix(rows: Iterable[list[str]], width: int, read: Callable[[str], Coefficient]) -> list[Row]:
    """Rows of coefficients, each of that width."""
    found = [[read(entry) for entry in row] for row in rows]
    require(all(len(row) == width for row in found), "a matrix has the wrong width")
    return found


def combine(weights: Sequence[Any], rows: Sequence[Sequence[Any]], width: int) -> list[Any]:
    """Σ weights[i]·rows[i]."""
    terms = [(weight, row) for weight, row in zip(weights, rows, strict=True) if weight]
    return [sum(weight * row[j] for weight, row in terms if row[j]) for j in range(width)]


def dot(left: Sequence[Coefficient | int], right: Sequence[Coefficient | int]) -> Coefficient:
    """Σ left[i]·right[i]."""
    result: Coefficient = Fraction(0)
    for a, b in zip(left, right, strict=True):
        if a and b:
            result += a * b
    return result


class Sum(dict[Any, "Coefficient"]):
    """A linear combination. `@` is the inner product of two that hold vectors.

    A key is the number of a vector, a pair of those for their inner product, or the name of a
    function value.
    """

    def __add__(self, other: Sum) -> Sum:
        return total([self, other])

    def __sub__(self, other: Sum) -> Sum:
        return total([self, other * -1])

    def __mul__(self, factor: Coefficient | int) -> Sum:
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


def gram_matrix(form: Sum, vectors: list[Row]) -> list[Row]:
    """The symmetric M for which a form without values is wᵀMw, where w is the basis."""
    used, C = _products(form)
    M = _congruent(C, [vectors[i] for i in used], len(vectors[0]))
    return [[entry * Fraction(1, 2) for entry in row] for row in M]


def _products(form: Sum) -> tuple[list[int], list[list[Any]]]:
    """The vectors that a form uses, and twice its symmetric matrix in them."""
    used = sorted({i for key, c in form.items() if c for i in key})
    return used, [[form.get((i, j), 0) + form.get((j, i), 0) for j in used] for i in used]


def _congruent(C: list[list[Any]], R: list[list[Any]], width: int) -> list[list[Any]]:
    """RᵀCR."""
    CR = [combine(row, R, width) for row in C]
    return [combine([row[j] for row in R], CR, width) for j in range(width)]


class Domain(Protocol):
    """What a proof's coefficients may be, and where its conditions must hold."""

    def read(self, text: str, poles: bool = False) -> Coefficient:
        """The coefficient in a text. Unless it may have `poles`, it must be finite throughout."""

    def later(self, steps: int) -> Domain:
        """The domain that reads each text with k + steps for k."""

    def derivative(self, c: Coefficient) -> Coefficient:
        """dc/dt."""

    def is_nonnegative(self, c: Coefficient) -> bool:
        """Whether c ≥ 0 throughout."""

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        """Whether a form without values is ≥ 0 throughout, whatever the basis vectors are."""


class Constants:
    """The domain of rational numbers."""

    def read(self, text: str, poles: bool = False) -> Fraction:
        return rational(text)

    def read_rate(self, text: str) -> Fraction:
        """A rate, which is no different here."""
        return rational(text)

    def later(self, steps: int) -> Domain:
        return self

    def derivative(self, c: Coefficient) -> Fraction:
        return Fraction(0)

    def is_nonnegative(self, c: Coefficient) -> bool:
        return isinstance(c, Fraction) and c >= 0

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        """On a positive multiple of the Gram matrix, in integers, which are far quicker."""
        used, C = _products(form)
        M = _congruent(integers(C), integers([vectors[i] for i in used]), len(vectors[0]))
        return semidefinite(_shortened(M)) or semidefinite(M)


def constants_of(domain: Domain) -> Callable[[str], Any]:
    """The reader of what must not change with t or k: a rational, or a formula in parameters."""
    return getattr(domain, "read_constant", rational)


def integers(rows: Sequence[Sequence[Any]]) -> list[list[int]]:
    """A matrix of rationals times a positive number that clears its denominators."""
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
