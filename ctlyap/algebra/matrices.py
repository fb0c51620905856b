"""Exact linear algebra on numpy arrays of scalars."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from ctlyap.algebra.forms import Elimination
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.algebra.ring import Scalar

type Matrix = NDArray[np.object_]


def zeros(rows: int, columns: int) -> Matrix:
    """A zero matrix."""
    matrix = np.empty((rows, columns), dtype=object)
    matrix.fill(ZERO)
    return matrix


def identity(size: int) -> Matrix:
    """An identity matrix."""
    return _identity(size).copy()


@lru_cache(maxsize=64)
def _identity(size: int) -> Matrix:
    return diagonal([ONE] * size)


def diagonal(entries: Sequence[Scalar]) -> Matrix:
    """The matrix with this diagonal."""
    matrix = zeros(len(entries), len(entries))
    for i, entry in enumerate(entries):
        matrix[i, i] = entry
    return matrix


def to_flint(matrix: Matrix) -> fmpq_mat:
    """The same matrix, for flint's faster products."""
    return fmpq_mat(matrix.shape[0], matrix.shape[1], matrix.ravel().tolist())


def from_flint(matrix: fmpq_mat) -> Matrix:
    """A FLINT matrix as an array."""
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def from_floats(array: NDArray[np.float64]) -> Matrix:
    """The exact values of an array of floats."""
    return np.asarray(np.frompyfunc(from_float, 1, 1)(array))


def is_rational(matrix: Matrix) -> bool:
    """Whether no entry is a formula."""
    return set(map(type, matrix.flat)) <= {fmpq, int}


def each(function: Callable[[Scalar], Scalar], matrix: Matrix) -> Matrix:
    """The function of each entry."""
    return np.asarray(np.frompyfunc(function, 1, 1)(matrix))


def echelon(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """The nonzero rows of the reduced row echelon form, and their pivot columns."""
    if not is_rational(matrix):
        return _echelon_of_formulas(matrix)
    reduced, rank = to_flint(matrix).rref()
    width = matrix.shape[1]
    rows = np.fromiter(reduced.entries(), dtype=object, count=rank * width).reshape(rank, width)
    return rows, rows.astype(bool).argmax(axis=1).tolist() if rank else []


def _echelon_of_formulas(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """Column j is the variable −j, so that each row is solved for its first column."""
    equations = Elimination()
    equations.impose({-j: entry for j, entry in enumerate(row) if entry} for row in matrix)
    pivots = sorted(-variable for variable in equations.solved)
    rows = identity(matrix.shape[1])[pivots]
    for row, pivot in zip(rows, pivots, strict=True):
        for variable, coefficient in equations.solved[-pivot].items():
            row[-variable] = -coefficient
    return rows, pivots


def solve(left: Matrix, right: Matrix) -> Matrix | None:
    """One solution X of left @ X = right, or None if there is none."""
    size = left.shape[1]
    rows, pivots = echelon(np.concatenate([left, right], axis=1))
    if pivots and pivots[-1] >= size:
        return None
    solution = zeros(size, right.shape[1])
    solution[pivots] = rows[:, size:]
    return solution


def determinant(matrix: Matrix) -> Scalar:
    """By elimination."""
    result: Scalar = ONE
    while len(matrix):
        i = int(matrix[:, 0].astype(bool).argmax())
        pivot, others = matrix[i], np.delete(matrix, i, axis=0)
        if not pivot[0]:
            return ZERO
        result *= -pivot[0] if i % 2 else pivot[0]
        matrix = (others - np.outer(others[:, 0], pivot / pivot[0]))[:, 1:]
    return result


def kernel(matrix: Matrix) -> Matrix:
    """Rows that span the null space."""
    rows, pivots = echelon(matrix)
    free = [j for j in range(matrix.shape[1]) if j not in pivots]
    basis = identity(matrix.shape[1])[free]
    basis[:, pivots] = -rows[:, free].T
    return basis


def invariant_span(rows: Matrix, square: Matrix) -> tuple[Matrix, list[int]]:
    """The echelon form of the span of rows, rows @ square, rows @ square², and so on."""
    powers, size = [rows], len(square)
    for _ in range(size - 1):
        powers.append(powers[-1] @ square)
    stacked = np.concatenate(powers)
    full = is_rational(stacked) and to_flint(stacked).rank() == size
    return (identity(size), list(range(size))) if full else echelon(stacked)
