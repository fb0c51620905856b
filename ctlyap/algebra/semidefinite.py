"""Positive semidefinite matrices, exactly: the test for numbers, and sums of squares."""

from collections.abc import Sequence

from flint import fmpq_mat, fmpz_mat

from ctlyap.algebra.ring import Scalar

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
        top = matrix[i]
        if top[i]:
            vector = [entry / top[i] for entry in top]
            found.append((top[i], vector))
            matrix = [
                [a - b * row[i] for a, b in zip(row, vector, strict=True)] if row[i] else row
                for row in matrix
            ]
        elif any(top):
            return None
    return found
