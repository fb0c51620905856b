"""What an engine is given, and what it says in return."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeIs, cast

import numpy as np

from ctlyap.sdp.cone import Cone, Floats, Indices, shared_cone

if TYPE_CHECKING:
    from scipy import sparse

type Status = Literal["optimal", "infeasible", "unbounded", "unknown"]
type Sparse = sparse.csr_array[np.float64]
type Operator = Floats | Sparse
"""A matrix as we compute with it: dense, or by compressed rows."""
type MatrixLike = Floats | sparse.sparray[np.float64] | sparse.spmatrix[np.float64]
"""A matrix in any of scipy's formats, which `Problem.validated` also takes."""

MAX_ROWS = 25_000_000
"""Packed entries of all constraints together: one block of size 7000."""
_LARGEST = 1e150
_MOST_DENSE = 30_000
_MOST_SHARED_ROWS = 1000
"""On a smaller cone the index tables are a good part of a solve's time, and cheap to keep."""


class LmiError(ValueError):
    """Bad input: the message names the cause."""


class Labels(NamedTuple):
    """A name for each variable, each scalar row (equalities first) and each PSD block."""

    variables: tuple[str, ...]
    rows: tuple[str, ...]
    blocks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise c·x subject to b + Ax in `cone`.

    The dual maximises −b·z subject to Aᵀz = c, with z in the cone but free in its zero rows.
    """

    c: Floats
    A: Operator
    b: Floats
    cone: Cone
    offset: float = 0.0
    maximise: bool = False
    """Whether the user's objective is offset − c·x rather than offset + c·x."""
    labels: Labels | None = None
    enough: float = 0.0
    """A hint: a gap below this share of the objective will do, whatever the accuracy."""
    start: tuple[Floats, Floats, Floats] | None = None
    """A hint: x, the slack and z of a similar problem's solution."""
    sizes: Operator | None = None
    """Where an entry of A is a sum that cancelled: the sizes of its terms, added up."""

    @cached_property
    def magnitudes(self) -> Operator:
        """The sizes that the rounding errors in A are a share of."""
        return absolute(self.A) if self.sizes is None else self.sizes

    def objective(self, x: Floats) -> float:
        """The user's objective at x."""
        cost = float(self.c @ x)
        return self.offset - cost if self.maximise else self.offset + cost

    def validated(self) -> Problem:
        """The problem in floats, with A dense if small and else sparse; or the fault in it."""
        c, b = np.asarray(self.c, dtype=float), np.asarray(self.b, dtype=float)
        A = self.A if hasattr(self.A, "tocsr") else np.asarray(self.A, dtype=float)
        if min(self.cone.zero, self.cone.nonnegative, *self.cone.psd) < 0:
            raise LmiError("a cone cannot have a negative size")
        if c.ndim != 1 or b.shape != (self.cone.rows,) or A.shape != (len(b), len(c)):
            raise LmiError(
                f"the cone has {self.cone.rows} rows, but the shapes of c, A and b are "
                f"{c.shape}, {A.shape} and {b.shape}"
            )
        A = compact(A)
        for name, values in (
            ("c", c),
            ("b", b),
            ("A", A if is_dense(A) else A.data),
            ("the offset", self.offset),
        ):
            if not np.abs(values).max(initial=0) <= _LARGEST:
                raise LmiError(f"{name} holds NaN, an infinity or a number beyond {_LARGEST:g}")
        sizes = None if self.sizes is None else compact(self.sizes)
        cone = self.cone
        if cone.rows <= _MOST_SHARED_ROWS:
            cone = shared_cone(int(cone.zero), int(cone.nonnegative), tuple(map(int, cone.psd)))
        return replace(self, c=c, A=A, b=b, cone=cone, sizes=sizes)


@dataclass(frozen=True, eq=False)
class Claim:
    """An engine's word, which nothing believes before it is checked.

    With `infeasible`, z is a ray of the dual; with `unbounded`, x is a ray.
    """

    status: Status
    x: Floats | None = None
    z: Floats | None = None
    iterations: int = 0
    detail: str = ""
    """Why the engine stopped, in its own terms."""
    seconds: float = 0.0
    """Filled in by whoever runs the engine."""


def is_dense(A: MatrixLike) -> TypeIs[Floats]:
    """Whether A is a numpy matrix."""
    return isinstance(A, np.ndarray)


def dense(A: MatrixLike) -> Floats:
    """A as a numpy matrix."""
    return A if is_dense(A) else cast("Sparse", A).toarray()


def by_rows(A: MatrixLike) -> Sparse:
    """A by compressed rows."""
    from scipy import sparse

    return sparse.csr_array(cast("Sparse", A))


def absolute(A: Operator) -> Operator:
    """|A|, entry by entry."""
    return np.abs(A) if is_dense(A) else abs(A)


def compact(A: MatrixLike) -> Operator:
    """A as it is quickest to work with: dense if small or full, else compressed rows."""
    A = cast("Operator", A)  # Every format has a shape, though the stubs' base classes lack it.
    is_small = A.shape[0] * A.shape[1] <= _MOST_DENSE
    if is_small or (is_dense(A) and np.count_nonzero(A) > A.size / 4):
        return dense(A).astype(float, copy=False)
    rows = by_rows(A).astype(np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def padded(values: Floats | None, places: Indices, size: int) -> Floats | None:
    """A vector of that size with the values in their places, and 0 elsewhere."""
    if values is None:
        return None
    result = np.zeros(size)
    result[places] = values
    return result


def usable(vector: object, size: int) -> Floats | None:
    """An engine's vector, if it has the right size and only ordinary numbers."""
    if (
        not isinstance(vector, np.ndarray)
        or vector.shape != (size,)
        or vector.dtype.kind not in "fi"
    ):
        return None
    floats = vector.astype(float, copy=False)
    return floats if np.vdot(floats, floats) < 1e200 else None
