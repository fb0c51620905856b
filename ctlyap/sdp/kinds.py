"""The kinds of cone that one constraint can lie in. A problem's `Cone` is a product of them.

A new kind is a subclass of `Kind` here, and a field of `Cone`. Each method takes a *stack*: the
members of all constraints of that kind, one along the first axis, each in the shape of `layout`.
"""

import math
from abc import ABC, abstractmethod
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


class Kind(ABC):
    """A closed convex cone K. The defaults are those of a cone of numbers."""

    @property
    def size(self) -> int:
        """The rows that a member takes in a vector."""
        return 1

    @property
    def order(self) -> int:
        """The units that a member may have: scaling each by a positive factor maps K onto K."""
        return 1

    @property
    def entries(self) -> tuple[Indices, Indices, Floats]:
        """For each row, the two units whose factors multiply it, and its packing weight."""
        return triangle(self.order)

    @property
    def layout(self) -> Indices:
        """A member's rows, in the shape in which a stack holds them."""
        return np.array(0)

    @property
    @abstractmethod
    def identity(self) -> Floats:
        """The centre e of K, from which margins are measured; 0 if K is a subspace."""

    @property
    @abstractmethod
    def dual(self) -> Kind:
        """K* = {z : z·s ≥ 0 for all s in K}."""

    @abstractmethod
    def nearest(self, stack: Floats) -> Floats:
        """The projection of each member on K."""

    @abstractmethod
    def lowest(self, stack: Floats) -> float:
        """The least eigenvalue: the largest t with s − t·e in K for each member s."""

    @abstractmethod
    def holds_despite(self, stack: Floats, errors: Floats) -> bool:
        """Whether each member stays strictly inside when each entry moves by up to its error."""


class _Subspace(Kind):
    """A subspace is no inequality: it has no eigenvalue, and sets no limit to a margin."""

    @property
    def identity(self) -> Floats:
        return np.zeros(1)

    def lowest(self, stack: Floats) -> float:
        return math.inf

    def holds_despite(self, stack: Floats, errors: Floats) -> bool:
        return True


@dataclass(frozen=True)
class Zero(_Subspace):
    """s = 0."""

    @property
    def dual(self) -> Kind:
        return Free()

    def nearest(self, stack: Floats) -> Floats:
        return np.zeros_like(stack)


@dataclass(frozen=True)
class Free(_Subspace):
    """Any number, such as the multiplier of an equality."""

    @property
    def dual(self) -> Kind:
        return Zero()

    def nearest(self, stack: Floats) -> Floats:
        return stack


@dataclass(frozen=True)
class Nonnegative(Kind):
    """s ≥ 0."""

    @property
    def identity(self) -> Floats:
        return np.ones(1)

    @property
    def dual(self) -> Kind:
        return self

    def nearest(self, stack: Floats) -> Floats:
        return np.maximum(stack, 0)

    def lowest(self, stack: Floats) -> float:
        return float(stack.min())

    def holds_despite(self, stack: Floats, errors: Floats) -> bool:
        return bool((stack > np.maximum(errors, 0)).all())


@dataclass(frozen=True)
class Semidefinite(Kind):
    """S ⪰ 0 for a symmetric n × n matrix S. A stack holds all n² entries, with their weights."""

    n: int

    @property
    def size(self) -> int:
        return self.n * (self.n + 1) // 2

    @property
    def order(self) -> int:
        return self.n

    @property
    def layout(self) -> Indices:
        return square(self.n)[0]

    @property
    def identity(self) -> Floats:
        rows, columns, _ = self.entries
        return np.where(rows == columns, 1.0, 0.0)

    @property
    def dual(self) -> Kind:
        return self

    @cached_property
    def _unweight(self) -> Floats:
        """A stack times this is the matrices themselves."""
        return square(self.n)[1]

    def nearest(self, stack: Floats) -> Floats:
        """V·max(Λ, 0)·Vᵀ, where S = VΛVᵀ."""
        values, vectors = np.linalg.eigh(stack * self._unweight)
        if not values.min() < 0:
            return stack
        matrices = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT
        return np.asarray(matrices / self._unweight)

    def lowest(self, stack: Floats) -> float:
        return least_eigenvalue(stack * self._unweight)

    def holds_despite(self, stack: Floats, errors: Floats) -> bool:
        """With a unit diagonal, no eigenvalue moves by more than the errors' largest row sum."""
        matrices = stack * self._unweight
        diagonals = np.diagonal(matrices, axis1=1, axis2=2)
        if not (diagonals > 0).all():
            return False
        roots = np.sqrt(diagonals)
        units = roots[:, None] * roots[:, :, None]
        reach = (errors * self._unweight / units).sum(axis=2).max(axis=1)
        return bool((np.linalg.eigvalsh(matrices / units)[:, 0] > reach).all())
