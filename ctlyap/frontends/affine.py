"""Matrix expressions that are affine in the variables and polynomial in one parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ctlyap.sdp.cone import Floats, Indices
from ctlyap.sdp.problem import LmiError, MatrixLike, Sparse, by_rows, dense

type Operand = Affine | ArrayLike
type Axis = int | slice | list[int] | NDArray[np.integer | np.bool_] | EllipsisType | None
type Index = Axis | tuple[Axis, ...]
type Key = tuple[object, int]
"""A variable, or None for the constant term; and a power of the parameter."""


@dataclass(frozen=True, eq=False)
class Term:
    """A sparse matrix of coefficients, and for each the `size` of the numbers that it sums.

    A coefficient's rounding error is a share of that size, however much of the sum cancelled.
    """

    value: Sparse
    size: Sparse

    @classmethod
    def of(cls, value: Sparse) -> Term:
        """Coefficients that are no sums."""
        return cls(value, abs(value))

    def __add__(self, other: Term) -> Term:
        return Term(self.value + other.value, self.size + other.size)

    def __mul__(self, factor: float) -> Term:
        return Term(self.value * factor, self.size * abs(factor))

    def __getitem__(self, rows: Indices) -> Term:
        return Term(self.value[rows], self.size[rows])

    def mapped(self, change: Term) -> Term:
        """The term with its rows combined by a matrix."""
        return Term(change.value @ self.value, change.size @ self.size)


@dataclass(frozen=True, eq=False)
class Constraint:
    """`expression` is zero, nonnegative entry by entry, or positive semidefinite."""

    expression: Affine
    kind: Literal["zero", "nonnegative", "psd"]

    def __bool__(self) -> NoReturn:
        raise LmiError("a constraint is not true or false: write a <= x and x <= b separately")


@dataclass(frozen=True, eq=False)
class Affine:
    """Each term maps a variable's entries to the matrix's, by rows. A vector is a column.

    `*` multiplies entry by entry and `@` as matrices. `>>` and `<<` compare in the semidefinite
    order, where a number stands for that multiple of the identity.
    """

    shape: tuple[int, int]
    terms: dict[Key, Term]
    __array_ufunc__ = None
    __array_priority__ = 100

    def _mapped(self, shape: tuple[int, int], change: MatrixLike) -> Affine:
        rows = Term.of(by_rows(change))
        return Affine(shape, {key: term.mapped(rows) for key, term in self.terms.items()})

    def _scaled(self, factor: float) -> Affine:
        return Affine(self.shape, {key: term * factor for key, term in self.terms.items()})

    def _picked(self, pick: Callable[[Indices], ArrayLike]) -> Affine:
        places = _matrix(pick(np.arange(self.shape[0] * self.shape[1]).reshape(self.shape)))
        terms = {key: term[places.ravel()] for key, term in self.terms.items()}
        return Affine((places.shape[0], places.shape[1]), terms)

    def _broadcast(self, shape: tuple[int, int]) -> Affine:
        if self.shape == shape:
            return self
        if self.shape == (1, 1):
            return self._picked(lambda places: np.broadcast_to(places, shape))
        raise LmiError(f"the shapes {self.shape} and {shape} do not match")

    def _constants(self) -> dict[int, Floats] | None:
        """The matrix of each power of the parameter, if there is no variable."""
        if any(variable is not None for variable, _ in self.terms):
            return None
        return {p: dense(term.value).reshape(self.shape) for (_, p), term in self.terms.items()}

    def _times(
        self, factor: Affine, shape: tuple[int, int], change: Callable[[Floats], MatrixLike]
    ) -> Affine:
        constants = factor._constants()
        if constants is None:
            raise LmiError("a product of two variables is not linear: make one a parameter")
        total = Affine(shape, {})
        for power, matrix in constants.items():
            part = self._mapped(shape, change(matrix)).terms
            total += Affine(shape, {(name, p + power): term for (name, p), term in part.items()})
        return total

    def __add__(self, other: Operand) -> Affine:
        left, right = _matched(self, affine(other))
        terms = dict(left.terms)
        for key, term in right.terms.items():
            terms[key] = terms[key] + term if key in terms else term
        return Affine(left.shape, terms)

    def __neg__(self) -> Affine:
        return self._scaled(-1.0)

    def __sub__(self, other: Operand) -> Affine:
        return self + -affine(other)

    def __rsub__(self, other: Operand) -> Affine:
        return -self + other

    def __mul__(self, other: Operand) -> Affine:
        is_old_style = isinstance(other, np.matrix | sparse.spmatrix)
        if is_old_style and (1, 1) not in (self.shape, affine(other).shape):
            raise LmiError(
                f"* with a {type(other).__name__} is ambiguous: write @ for the matrix product, "
                "or make it a numpy array to multiply entry by entry"
            )
        left, right = _matched(self, affine(other))
        left, right = (right, left) if right._constants() is None else (left, right)
        return left._times(right, left.shape, lambda matrix: sparse.diags_array(matrix.ravel()))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: ArrayLike) -> Affine:
        if isinstance(other, Affine) or not np.all(other):
            raise LmiError(
                "only a nonzero number can divide; for 1/parameter, bisect on a function"
            )
        return self * affine(1 / np.asarray(other))

    def __pow__(self, power: int) -> Affine:
        if not isinstance(power, int) or power < 1:
            raise LmiError("a power must be a positive whole number")
        return self if power == 1 else self * self ** (power - 1)

    def __matmul__(self, other: Operand) -> Affine:
        right = affine(other)
        if self.shape[1] != right.shape[0]:
            raise LmiError(f"the shapes {self.shape} and {right.shape} do not multiply")
        shape = rows, columns = self.shape[0], right.shape[1]
        if right._constants() is None:
            return right._times(
                self, shape, lambda M: sparse.kron(M, sparse.eye_array(columns), "csr")
            )
        return self._times(right, shape, lambda M: sparse.kron(sparse.eye_array(rows), M.T, "csr"))

    def __rmatmul__(self, other: ArrayLike) -> Affine:
        return (affine(other).T if np.ndim(other) == 1 else affine(other)) @ self

    def __getitem__(self, index: Index) -> Affine:
        return self._picked(lambda places: places[index])

    @property
    def T(self) -> Affine:
        """The transpose."""
        return self._picked(np.transpose)

    def diagonal(self) -> Affine:
        """The diagonal, as a column."""
        return self._picked(np.diagonal)

    def sum(self) -> Affine:
        """The sum of the entries."""
        return self._mapped((1, 1), sparse.csr_array(np.ones((1, self.shape[0] * self.shape[1]))))

    def trace(self) -> Affine:
        """The sum of the diagonal."""
        return self.diagonal().sum()

    def __eq__(self, other: object) -> Constraint:  # type: ignore[override]
        return Constraint(self - affine(other), "zero")

    def __ge__(self, other: Operand) -> Constraint:
        return Constraint(self - other, "nonnegative")

    def __le__(self, other: Operand) -> Constraint:
        return -self >= -affine(other)

    def __gt__(self, other: object) -> NoReturn:
        raise LmiError(
            "< and > are ambiguous: write << or >> for matrices, <= or >= for entries, and make "
            "that strict with lmi.add(name, constraint, strict=True)"
        )

    __lt__ = __gt__

    def __rshift__(self, other: Operand) -> Constraint:
        left, right = self, affine(other)
        size = max(left.shape + right.shape)
        left, right = (
            side * np.eye(size) if side.shape == (1, 1) else side for side in (left, right)
        )
        difference = left - right
        if difference.shape != (size, size):
            raise LmiError(f"a matrix inequality needs a square matrix, not {difference.shape}")
        mirrored = difference.T
        for key, term in difference.terms.items():
            skew = abs(term.value - mirrored.terms[key].value)
            if skew.nnz and skew.max() > 1e-10 * term.size.max():
                raise LmiError("a matrix inequality needs a symmetric matrix")
        return Constraint((difference + mirrored)._scaled(0.5), "psd")

    def __lshift__(self, other: Operand) -> Constraint:
        return affine(other) >> self

    __rlshift__ = __rshift__
    __rrshift__ = __lshift__


def _matrix(value: object) -> np.ndarray:
    array = np.asarray(value)
    return array.reshape(-1, 1) if array.ndim < 2 else array


def _matched(left: Affine, right: Affine) -> tuple[Affine, Affine]:
    shape = right.shape if left.shape == (1, 1) else left.shape
    return left._broadcast(shape), right._broadcast(shape)


def affine(value: object) -> Affine:
    """An expression as it is, or a constant as an expression."""
    if isinstance(value, Affine):
        return value
    array = _matrix(dense(value) if isinstance(value, sparse.sparray | sparse.spmatrix) else value)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise LmiError("a constant must be a finite real number, vector or matrix")
    column = sparse.csr_array(array.reshape(-1, 1), dtype=float)
    return Affine(array.shape, {(None, 0): Term.of(column)})


def block(rows: Sequence[Sequence[Operand]]) -> Affine:
    """A matrix from its blocks. A plain 0 fills a block of any size."""
    parts = {
        (i, j): affine(part)
        for i, row in enumerate(rows)
        for j, part in enumerate(row)
        if not (isinstance(part, int | float) and part == 0)
    }
    heights, widths = [1] * len(rows), [1] * max(map(len, rows))
    for (i, j), part in parts.items():
        heights[i], widths[j] = part.shape
    tops, lefts = np.cumsum([0, *heights]), np.cumsum([0, *widths])
    total = Affine((int(tops[-1]), int(lefts[-1])), {})
    for (i, j), part in parts.items():
        if part.shape != (heights[i], widths[j]):
            raise LmiError(f"block ({i}, {j}) has shape {part.shape}, unlike its row or column")
        down = sparse.eye_array(total.shape[0], heights[i], k=-int(tops[i]))
        across = sparse.eye_array(total.shape[1], widths[j], k=-int(lefts[j]))
        total += part._mapped(total.shape, sparse.kron(down, across, "csr"))
    return total
