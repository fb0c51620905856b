"""Arrays of exact rationals, for the steps that rounding would spoil."""

from typing import Any

import numpy as np
from flint import fmpq_mat
from numpy.typing import NDArray

from ctlyap.algebra.numbers import from_float

type Exact = NDArray[Any]


_from_floats = np.frompyfunc(from_float, 1, 1)


def exactly(array: NDArray[Any]) -> Exact:
    """The exact values of an array of floats; an exact array as it is."""
    return array if array.dtype == object else np.asarray(_from_floats(array))


def as_matrix(array: Exact) -> fmpq_mat:
    """A two-dimensional array as a flint matrix."""
    return fmpq_mat(array.shape[0], array.shape[1], array.ravel().tolist())


def as_array(matrix: fmpq_mat) -> Exact:
    """A flint matrix as an array."""
    return np.fromiter(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def product(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """left @ right, for floats or rationals; `right` may be a stack of matrices."""
    if left.dtype != object:
        result: NDArray[Any] = left @ right
        return result
    if right.ndim == 3:
        return np.stack([product(left, matrix) for matrix in right])
    return as_array(as_matrix(left) * as_matrix(right))


def row_reduced(array: Exact) -> dict[int, Exact]:
    """The nonzero rows of the reduced row echelon form, by their pivot column."""
    reduced, rank = as_matrix(array).rref()
    return {int(np.flatnonzero(row)[0]): row for row in as_array(reduced)[:rank]}
