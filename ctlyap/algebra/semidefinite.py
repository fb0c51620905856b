"""Positive semidefinite matrices, exactly: the test for numbers, and sums of squares."""

from collections.abc import Callable, Sequence

from flint import fmpq_mat, fmpz_mat

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Formula, Scalar

type Squares = list[tuple[Scalar, list[Scalar]]]
"""Weights d and vectors v, which stand for the matrix Σ d·v vᵀ."""


def is_semidefinite(matrix: fmpz_mat | fmpq_mat) -> bool:
    """For symmetric M: det(sI + M) has no root s > 0 exactly when no coefficient is negative."""
    whole = matrix if isinstance(matrix, fmpz_mat) else matrix.numer_denom()[0]
    rows = whole.tolist()
    used = [i for i, row in enumerate(rows) if any(row)]
    if len(used) < len(rows):  # Rows of zeros would leave the short test below no margin.
        whole = fmpz_mat([[rows[i][j] for j in used] for i in used])
    size, tries = whole.nrows(), [whole]
    # Dropping low bits moves each entry by less than 1, so the matrix by less than size·I. If
    # what is left after that is semidefinite then so is M, and short numbers show it far sooner.
    drop = min((whole[i, i].bit_length() for i in range(size)), default=0) - 100
    if drop > 200:
        short = fmpz_mat([[entry >> drop for entry in row] for row in whole.tolist()])
        for i in range(size):
            short[i, i] -= size
        tries.insert(0, short)
    return any(min(map(int, (-each).charpoly().coeffs())) >= 0 for each in tries)


def squares(matrix: Sequence[Sequence[Scalar]]) -> Squares | None:
    """A symmetric matrix as Σ d·v vᵀ, by completing one square after another (LDLᵀ).

    It is semidefinite exactly where no weight d is negative. None if a pivot is 0 and its row is
    not, which no semidefinite matrix allows.
    """
    found: Squares = []
    for i in range(len(matrix)):
        if matrix[i][i]:
            found.append(_square(matrix, i))
            matrix = _without_square(matrix, i)
        elif any(matrix[i]):
            return None
    return found


def add_up_to(found: Squares, matrix: Sequence[Sequence[Scalar]]) -> bool:
    """Whether Σ d·v vᵀ is that matrix."""
    return all(len(v) == len(matrix) for _, v in found) and not any(
        entry - sum((d * v[i] * v[j] for d, v in found if v[i] and v[j]), ZERO)
        for i, row in enumerate(matrix)
        for j, entry in enumerate(row)
    )


def shortest_squares(
    matrix: Sequence[Sequence[Scalar]], allowed: Callable[[Scalar], bool] = lambda _: True
) -> Squares | None:
    """The same, with the square that is shortest in print first, among those of allowed numbers."""
    found: Squares = []
    while any(map(any, matrix)):
        choices = {i: _tidied(*_square(matrix, i)) for i, row in enumerate(matrix) if row[i]}
        numbers = {i: [weight, *filter(None, vector)] for i, (weight, vector) in choices.items()}
        lengths = {
            i: sum(len(str(c)) for c in own) for i, own in numbers.items() if all(map(allowed, own))
        }
        if not lengths:
            return None
        best = min(lengths, key=lengths.__getitem__)
        found.append(choices[best])
        matrix = _without_square(matrix, best)
    return found


def _tidied(weight: Scalar, vector: list[Scalar]) -> tuple[Scalar, list[Scalar]]:
    """The same square, with no formula in a denominator, and a first entry without a minus."""
    for i in range(len(vector)):
        if isinstance(entry := vector[i], Formula) and not entry.bottom.is_constant():
            bottom = entry.field.quotient(entry.bottom)
            weight, vector = weight / bottom**2, [c * bottom for c in vector]
    if str(next(filter(None, vector))).startswith("-"):
        vector = [-c for c in vector]
    return weight, vector


def _square(matrix: Sequence[Sequence[Scalar]], i: int) -> tuple[Scalar, list[Scalar]]:
    """The one that takes up all of row i."""
    return matrix[i][i], [entry / matrix[i][i] for entry in matrix[i]]


def _without_square(matrix: Sequence[Sequence[Scalar]], i: int) -> list[Sequence[Scalar]]:
    _, vector = _square(matrix, i)
    return [
        [a - b * row[i] for a, b in zip(row, vector, strict=True)] if row[i] else row
        for row in matrix
    ]
