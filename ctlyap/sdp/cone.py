"""The cone of a problem: a product with one factor for each constraint. See `kinds` for those."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress, groupby

import numpy as np
from numpy.typing import NDArray

from ctlyap.sdp.kinds import (
    Floats,
    Indices,
    Kind,
    Nonnegative,
    Semidefinite,
    Zero,
    square,
    triangle,
)

__all__ = [
    "Cone",
    "Floats",
    "Indices",
    "Product",
    "pack",
    "shared_cone",
    "square",
    "triangle",
    "unpack",
]

type Factors = tuple[tuple[Kind, int], ...]
"""Kinds in the order of their rows, each with its number of constraints."""


def pack(matrix: Floats) -> Floats:
    """A symmetric matrix as a vector."""
    rows, columns, weights = triangle(len(matrix))
    return matrix[rows, columns] * weights


def unpack(vector: Floats) -> Floats:
    """The symmetric matrix that `vector` packs."""
    places, weights = square(math.isqrt(2 * len(vector)))
    return vector[places] * weights


class Product(ABC):
    """K₁ × K₂ × …, with all that can be said without knowing which kinds there are."""

    @property
    @abstractmethod
    def factors(self) -> Factors:
        """The kinds that it is the product of."""

    @cached_property
    def dual(self) -> Product:
        """K₁* × K₂* × …, in which the multipliers lie."""
        dual = _Dual(self.factors)
        return self if dual.factors == self.factors else dual

    @cached_property
    def rows(self) -> int:
        """The length of a vector in the cone."""
        return sum(kind.size * count for kind, count in self.factors)

    @cached_property
    def orders(self) -> Indices:
        """For each constraint, its size as a matrix: 1 for a scalar row."""
        return self._for_each_constraint(lambda kind: kind.order)

    @cached_property
    def owners(self) -> Indices:
        """For each row, the number of its constraint."""
        sizes = self._for_each_constraint(lambda kind: kind.size)
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def identity(self) -> Floats:
        """1 in each nonnegative row and on each diagonal."""
        return self._for_each_row(lambda kind: kind.identity, np.float64)

    @cached_property
    def diagonal(self) -> Indices:
        """The rows in which the identity has its ones."""
        return np.flatnonzero(self.identity)

    @cached_property
    def degree(self) -> int:
        """The trace of the identity."""
        return len(self.diagonal)

    @cached_property
    def weights(self) -> Floats:
        """The packing weight of each row."""
        return self._for_each_row(lambda kind: kind.entries[2], np.float64)

    @cached_property
    def local_entries(self) -> tuple[Indices, Indices]:
        """The row and column of each packed entry, in its own constraint's matrix."""
        rows = self._for_each_row(lambda kind: kind.entries[0], np.intp)
        columns = self._for_each_row(lambda kind: kind.entries[1], np.intp)
        return rows, columns

    @cached_property
    def entries(self) -> tuple[Indices, Indices]:
        """The row and column of each packed entry, in one block-diagonal matrix of everything."""
        corners = (np.cumsum(self.orders) - self.orders)[self.owners]
        rows, columns = self.local_entries
        return corners + rows, corners + columns

    @cached_property
    def stacks(self) -> tuple[tuple[Kind, Indices], ...]:
        """Each kind once, with the places for which `vector[places]` is its stack."""
        starts: dict[Kind, list[Indices]] = {}
        start = 0
        for kind, count in self.factors:
            if kind.size:
                starts.setdefault(kind, []).append(start + kind.size * np.arange(count))
            start += kind.size * count
        return tuple(
            (kind, np.add.outer(np.concatenate(runs), kind.layout)) for kind, runs in starts.items()
        )

    def _for_each_constraint(self, number: Callable[[Kind], int]) -> Indices:
        numbers = np.array([number(kind) for kind, _ in self.factors], dtype=np.intp)
        return numbers.repeat([count for _, count in self.factors])

    def _for_each_row[Number: np.generic](
        self, numbers: Callable[[Kind], NDArray[Number]], dtype: type[Number]
    ) -> NDArray[Number]:
        runs = (numbers(kind)[None].repeat(count, axis=0) for kind, count in self.factors)
        return np.concatenate([np.zeros(0, dtype), *runs], axis=None)

    def nearest(self, vector: Floats) -> Floats:
        """The projection on the cone."""
        result = np.empty(len(vector))
        for kind, places in self.stacks:
            result[places] = kind.nearest(vector[places])
        return result

    def lowest(self, vector: Floats) -> float:
        """The least eigenvalue over the inequalities."""
        least = math.inf
        for kind, places in self.stacks:
            low = kind.lowest(vector[places])
            if low < least or math.isnan(low):  # A NaN must fail every test of the sign.
                least = low
        return least

    def holds_despite(self, vector: Floats, errors: Floats) -> bool:
        """Whether the inequalities stay strict when each entry moves by up to its error."""
        return all(kind.holds_despite(vector[at], errors[at]) for kind, at in self.stacks)

    def bounds(self, vector: Floats) -> Floats:
        """√|v_ii·v_jj| in each place: what the diagonal allows the entry to be, in the cone."""
        first, second = self.entries
        roots = np.sqrt(np.abs(vector[first == second]))
        return np.asarray(roots[first] * roots[second] * self.weights)


@dataclass(frozen=True)
class _Dual(Product):
    primal: Factors

    @cached_property
    def factors(self) -> Factors:
        return tuple((kind.dual, count) for kind, count in self.primal)


@dataclass(frozen=True)
class Cone(Product):
    """`zero` rows equal to 0, then `nonnegative` rows, then packed PSD blocks of sizes `psd`."""

    zero: int = 0
    nonnegative: int = 0
    psd: tuple[int, ...] = ()

    @cached_property
    def factors(self) -> Factors:
        """The kinds that it is the product of."""
        blocks = [(Semidefinite(n), len(list(run))) for n, run in groupby(self.psd)]
        factors = [(Zero(), self.zero), (Nonnegative(), self.nonnegative), *blocks]
        return tuple((kind, count) for kind, count in factors if count)

    @cached_property
    def linear(self) -> slice:
        """The nonnegative rows."""
        return slice(self.zero, self.zero + self.nonnegative)

    @cached_property
    def blocks(self) -> tuple[slice, ...]:
        """The rows of each PSD block."""
        ends = np.cumsum([self.linear.stop, *(Semidefinite(n).size for n in self.psd)])
        return tuple(map(slice, ends[:-1].tolist(), ends[1:].tolist(), strict=True))

    def restricted(self, kept: NDArray[np.bool_]) -> Cone:
        """The cone of the constraints that are kept."""
        return Cone(
            zero=int(kept[: self.zero].sum()),
            nonnegative=int(kept[self.linear].sum()),
            psd=tuple(compress(self.psd, kept[self.linear.stop :])),
        )


@lru_cache(maxsize=256)
def shared_cone(zero: int, nonnegative: int, psd: tuple[int, ...]) -> Cone:
    """One cone for each shape, so that its index tables are built once."""
    return Cone(zero, nonnegative, psd)
