"""Exact linear algebra on numpy arrays of rationals, polynomials or formulas."""

from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly
from numpy.typing import NDArray

from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.errors import ModelError

type Matrix = NDArray[Any]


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


def diagonal(entries: list[Any]) -> Matrix:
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


def exact_text(value: Any) -> str:
    """A rational or a formula, exactly, in the equation language."""
    if isinstance(value, fmpq | int | str):
        return str(value)
    from ctlyap.algebra.formulas import show

    return show(value)


def _has_polynomials(matrix: Matrix) -> bool:
    return fmpq_mpoly in map(type, matrix.flat)


def _lowest(entry: Any) -> Any:
    constant = isinstance(entry, fmpq_mpoly) and entry.is_constant()
    return (entry.leading_coefficient() if entry else ZERO) if constant else entry


def tidy(matrix: Matrix) -> Matrix:
    """The matrix with each formula that is a rational, such as 0, as that rational."""
    if is_rational(matrix):
        return matrix
    if _has_polynomials(matrix):
        return np.asarray(np.frompyfunc(_lowest, 1, 1)(matrix))
    from ctlyap.algebra.field import simplified

    def entry(value: Any) -> Any:
        lowest = simplified(value)
        return lowest if isinstance(lowest, fmpq) else value

    result: Matrix = np.frompyfunc(entry, 1, 1)(matrix)
    return result


def echelon(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """The nonzero rows of the reduced row echelon form, and their pivot columns."""
    if not is_rational(matrix):
        if _has_polynomials(matrix):
            found, pivots = eliminated(matrix.tolist())
            return tidy(
                np.fromiter(chain(*found), dtype=object).reshape(-1, matrix.shape[1])
            ), pivots
        from ctlyap.algebra import field

        convert = field.Field(matrix.flat)
        found, pivots = eliminated([[convert(entry) for entry in row] for row in matrix])
        formulas = [[entry.formula for entry in row] for row in found]
        return np.array(formulas, dtype=object).reshape(-1, matrix.shape[1]), pivots
    reduced, rank = to_flint(matrix).rref()
    width = matrix.shape[1]
    rows = np.fromiter(reduced.entries(), dtype=object, count=rank * width).reshape(rank, width)
    return rows, rows.astype(bool).argmax(axis=1).tolist() if rank else []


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
    powers, size = [rows], len(square)
    for _ in range(size - 1):
        powers.append(powers[-1] @ square)
    stacked = np.concatenate(powers)
    full = to_flint(stacked).rank() == size
    return (identity(size), list(range(size))) if full else echelon(stacked)


def eliminated(rows: list[list[Any]]) -> tuple[list[list[Any]], list[int]]:
    """The nonzero rows of the reduced row echelon form over a field, and their pivot columns."""
    pending, done, pivots = list(rows), list[list[Any]](), []
    for j in range(len(rows[0]) if rows else 0):
        place = next((i for i, row in enumerate(pending) if row[j]), None)
        if place is not None:
            row = pending.pop(place)
            if isinstance(row[j], fmpq_mpoly) and not row[j].is_constant():
                raise ModelError("a pivot may vanish")
            row = [entry / row[j] if entry else entry for entry in row]
            pending, done = (
                [
                    [a - b * old[j] if b else a for a, b in zip(old, row, strict=True)]
                    if old[j]
                    else old
                    for old in part
                ]
                for part in (pending, done)
            )
            done.append(row)
            pivots.append(j)
    return done, pivots
