"""Exact linear algebra on numpy arrays of rationals, or of formulas."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from ctlyap.model.numbers import ONE, ZERO

Matrix: TypeAlias = NDArray[Any]


def zeros(rows: int, columns: int) -> Matrix:
    """A zero matrix."""
    matrix = np.empty((rows, columns), dtype=object)
    matrix.fill(ZERO)
    return matrix


def identity(size: int) -> Matrix:
    """An identity matrix."""
    matrix = zeros(size, size)
    matrix.flat[:: size + 1] = ONE
    return matrix


def to_flint(matrix: Matrix) -> fmpq_mat:
    """The same matrix, for flint's faster products."""
    return fmpq_mat(matrix.shape[0], matrix.shape[1], matrix.ravel().tolist())


def is_rational(matrix: Matrix) -> bool:
    """Whether no entry is a formula."""
    return set(map(type, matrix.flat)) <= {fmpq, int}


def tidy(matrix: Matrix) -> Matrix:
    """The matrix with each formula that is a rational, such as 0, as that rational."""
    if is_rational(matrix):
        return matrix
    from ctlyap.model.field import simplified

    def entry(value: Any) -> Any:
        lowest = simplified(value)
        return lowest if isinstance(lowest, fmpq) else value

    result: Matrix = np.frompyfunc(entry, 1, 1)(matrix)
    return result


def echelon(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """The nonzero rows of the reduced row echelon form, and their pivot columns."""
    if not is_rational(matrix):
        from ctlyap.model import field

        convert = field.Field(matrix.flat)
        found, pivots = field.echelon([[convert(entry) for entry in row] for row in matrix])
        formulas = [[entry.formula for entry in row] for row in found]
        return np.array(formulas, dtype=object).reshape(-1, matrix.shape[1]), pivots
    reduced, rank = to_flint(matrix).rref()
    width = matrix.shape[1]
    rows = np.fromiter(reduced.entries(), dtype=object, count=rank * width).reshape(rank, width)
    return rows, [next(j for j, entry in enumerate(row) if entry) for row in rows.tolist()]


def solve(left: Matrix, right: Matrix) -> Matrix | None:
    """One solution X of left @ X = right, or None if there is none."""
    size = left.shape[1]
    rows, pivots = echelon(np.concatenate([left, right], axis=1))
    if pivots and pivots[-1] >= size:
        return None
    solution = zeros(size, right.shape[1])
    solution[pivots] = rows[:, size:]
    return solution


def kernel(matrix: Matrix) -> Matrix:
    """Rows that span the null space."""
    rows, pivots = echelon(matrix)
    free = [j for j in range(matrix.shape[1]) if j not in pivots]
    basis = identity(matrix.shape[1])[free]
    basis[:, pivots] = -rows[:, free].T
    return basis


def invariant_span(rows: Matrix, square: Matrix) -> tuple[Matrix, list[int]]:
    """The echelon form of the span of rows, rows @ square, rows @ square², and so on."""
    powers = [rows]
    for _ in range(len(square) - 1):
        powers.append(powers[-1] @ square)
    return echelon(np.concatenate(powers))
