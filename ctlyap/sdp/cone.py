"""The cone of a problem, and the one definition of how a symmetric matrix is packed."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ctlyap.sdp.factors import least_eigenvalue

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]


@lru_cache(maxsize=256)
def triangle(size: int) -> tuple[Indices, Indices, Floats]:
    """Row, column and weight of each packed entry: the lower triangle by rows, √2 off the diagonal.

    With these weights the dot product of packed matrices is the trace of their product.
    """
    rows, columns = np.tril_indices(size)
    return rows, columns, np.where(rows == columns, 1.0, math.sqrt(2))


@lru_cache(maxsize=256)
def square(size: int) -> tuple[Indices, Floats]:
    """For each entry of a full matrix, its place in the packed one and the inverse weight."""
    rows, columns, weights = triangle(size)
    places = np.empty((size, size), dtype=np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return places, 1 / weights[places]


def pack(matrix: Floats) -> Floats:
    """A symmetric matrix as a vector."""
    rows, columns, weights = triangle(len(matrix))
    return matrix[rows, columns] * weights


def unpack(vector: Floats) -> Floats:
    """The symmetric matrix that `vector` packs."""
    places, weights = square(math.isqrt(2 * len(vector)))
    return vector[places] * weights


@dataclass(frozen=True)
class Cone:
    """`zero` rows equal to 0, then `nonnegative` rows, then packed PSD blocks of sizes `psd`."""

    zero: int = 0
    nonnegative: int = 0
    psd: tuple[int, ...] = ()

    @cached_property
    def blocks(self) -> tuple[slice, ...]:
        """The rows of each PSD block."""
        ends = np.cumsum([self.zero + self.nonnegative, *(n * (n + 1) // 2 for n in self.psd)])
        return tuple(map(slice, ends[:-1].tolist(), ends[1:].tolist(), strict=True))

    @cached_property
    def linear(self) -> slice:
        """The nonnegative rows."""
        return slice(self.zero, self.zero + self.nonnegative)

    @cached_property
    def rows(self) -> int:
        """The length of a vector in the cone."""
        return self.zero + self.nonnegative + sum(n * (n + 1) // 2 for n in self.psd)

    @cached_property
    def degree(self) -> int:
        """The trace of the identity."""
        return self.nonnegative + sum(self.psd)

    @cached_property
    def identity(self) -> Floats:
        """1 in each nonnegative row and on each diagonal."""
        return np.where((self.weights == 1) & (np.arange(self.rows) >= self.zero), 1.0, 0.0)

    @cached_property
    def diagonal(self) -> Indices:
        """The rows in which the identity has its ones."""
        return np.flatnonzero(self.identity)

    @cached_property
    def weights(self) -> Floats:
        """The packing weight of each row."""
        flat = np.ones(self.zero + self.nonnegative)
        return np.concatenate([flat, *(triangle(n)[2] for n in self.psd)])

    @cached_property
    def groups(self) -> tuple[tuple[Indices, Floats], ...]:
        """For each block size: `vector[places] * weights` stacks the matrices of that size."""
        starts: dict[int, list[int]] = {}
        for size, rows in zip(self.psd, self.blocks, strict=True):
            starts.setdefault(size, []).append(rows.start)
        return tuple(
            (np.array(first)[:, None, None] + square(size)[0], square(size)[1])
            for size, first in starts.items()
            if size
        )

    @cached_property
    def entries(self) -> tuple[Indices, Indices]:
        """The row and column of each packed entry, in one block-diagonal matrix of everything."""
        flat = np.arange(self.zero + self.nonnegative)
        starts = np.cumsum([len(flat), *self.psd])
        parts = [
            start + np.array(triangle(n)[:2]) for start, n in zip(starts, self.psd, strict=False)
        ]
        rows, columns = np.concatenate([np.array([flat, flat]), *parts], axis=1)
        return rows, columns

    @cached_property
    def owners(self) -> Indices:
        """For each packed entry, the number of its constraint: a scalar row or a whole block."""
        counts = [1] * (self.zero + self.nonnegative) + [n * (n + 1) // 2 for n in self.psd]
        return np.repeat(np.arange(len(counts)), counts)

    def restricted(self, kept: NDArray[np.bool_]) -> Cone:
        """The cone of the constraints that are kept."""
        flat = self.zero + self.nonnegative
        sizes = tuple(n for n, keep in zip(self.psd, kept[flat:], strict=True) if keep)
        return Cone(int(kept[: self.zero].sum()), int(kept[self.zero : flat].sum()), sizes)

    def clipped(self, vector: Floats) -> Floats:
        """The nearest vector whose inequalities and blocks lie in the cone."""
        result = vector.copy()
        result[self.linear] = np.maximum(vector[self.linear], 0)
        for places, weights in self.groups:
            values, vectors = np.linalg.eigh(vector[places] * weights)
            if values.min() < 0:
                result[places] = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT / weights
        return result

    def bounds(self, vector: Floats) -> Floats:
        """√|v_ii·v_jj| in each place: what the diagonal allows the entry to be, in the cone."""
        first, second = self.entries
        roots = np.sqrt(np.abs(vector[first == second]))
        return np.asarray(roots[first] * roots[second] * self.weights)

    def holds_despite(self, vector: Floats, errors: Floats) -> bool:
        """Whether the vector stays strictly inside when each entry moves by up to its error.

        With a unit diagonal, the errors move no eigenvalue by more than their largest row sum.
        """
        if not (vector[self.linear] > errors[self.linear]).all():
            return False
        if not (vector[self.diagonal] > 0).all():
            return False
        for places, weights in self.groups:
            blocks = vector[places] * weights
            roots = np.sqrt(np.diagonal(blocks, axis1=1, axis2=2))
            units = roots[:, None] * roots[:, :, None]
            reach = (errors[places] * weights / units).sum(axis=2).max(axis=1)
            if not (np.linalg.eigvalsh(blocks / units)[:, 0] > reach).all():
                return False
        return True

    def lowest(self, vector: Floats) -> float:
        """The least eigenvalue over the nonnegative rows and the blocks."""
        least = float(vector[self.linear].min(initial=math.inf))
        for places, weights in self.groups:
            least = min(least, least_eigenvalue(vector[places] * weights))
        return least


@lru_cache(maxsize=256)
def shared_cone(zero: int, nonnegative: int, psd: tuple[int, ...]) -> Cone:
    """One cone for each shape, so that its index tables are built once."""
    return Cone(zero, nonnegative, psd)
