"""The Schur complement H[i, j] = <G A_i Gᵀ, G A_j Gᵀ>, built in the way that suits each block."""

import numpy as np

from ctlyap.sdp.cone import Floats, Indices, square, triangle
from ctlyap.sdp.problem import Operator, Sparse, dense

_CHUNK = 2**18
"""Entries of a temporary array: about what stays in the cache."""


def schur_term(rows: Operator, count: int, size: int) -> Stacked | OneByOne:
    """The term of `count` blocks of one size, whose packed rows of A are `rows`."""
    entries = size * (size + 1) // 2
    if isinstance(rows, np.ndarray):
        return Stacked(rows, count, size)
    blocks = rows.tocoo()
    touched = len(np.unique(blocks.row // entries * np.int64(rows.shape[1]) + blocks.col))
    # A sparse block costs about as much in Python's overhead as 4000 dense entries do in work.
    if touched * entries < max(4000 * count, 3 * rows.nnz):
        return Stacked(rows, count, size)
    return OneByOne(
        [_SparseBlock(rows[k * entries : (k + 1) * entries], size) for k in range(count)]
    )


class Stacked:
    """Small or dense blocks: each one's matrices, for the variables that it holds, in one array."""

    def __init__(self, rows: Operator, count: int, size: int) -> None:
        entries, variables = size * (size + 1) // 2, rows.shape[1]
        row, variable = rows.nonzero()
        block, entry = np.divmod(row.astype(np.intp), entries)
        pairs, pair = np.unique(block * variables + variable, return_inverse=True)
        owner = pairs // variables
        slot = np.arange(len(pairs)) - np.searchsorted(owner, owner)
        packed = np.zeros((count, slot.max(initial=0) + 1, entries))
        packed[block, slot[pair], entry] = rows[row, variable] if len(pair) else 0
        held = np.zeros(packed.shape[:2], dtype=np.intp)
        held[owner, slot] = pairs % variables
        places, weights = square(size)
        self._matrices = packed[:, :, places] * weights
        self._whole = len(pairs) == count * variables
        self._cells = (
            None if self._whole else (held[:, :, None] * variables + held[:, None]).ravel()
        )

    def add_to(self, H: Floats, G: Floats) -> None:
        """Add the term for the scalings G."""
        count, width, size, _ = self._matrices.shape
        half = (self._matrices.reshape(count, -1, size) @ G.mT).reshape(self._matrices.shape)
        rows, columns, weights = triangle(size)
        scaled = (G[:, None] @ half).reshape(count, width, -1).take(rows * size + columns, 2)
        scaled *= weights
        if self._cells is None:
            for part in scaled:
                H += part @ part.T
        else:
            np.add.at(H.reshape(-1), self._cells, (scaled @ scaled.mT).ravel())


class OneByOne:
    """Large sparse blocks, one at a time."""

    def __init__(self, blocks: list[_SparseBlock]) -> None:
        self._blocks = blocks

    def add_to(self, H: Floats, G: Floats) -> None:
        """Add the term for the scalings G."""
        for block, V in zip(self._blocks, G.mT @ G, strict=True):
            block.add_to(H, V)


class _SparseBlock:
    """H[i, j] = tr(A_i V A_j V).

    Between *light* matrices, which have few entries, that is a sum over pairs of entries. For a
    *heavy* one, V A_j V is formed from the rows and columns that A_j touches.
    """

    def __init__(self, rows: Sparse, size: int) -> None:
        self._held = np.flatnonzero(np.diff(rows.tocsc().indptr))
        columns = rows[:, self._held].tocsc()
        first, second, weights = triangle(size)
        counts = np.diff(columns.indptr)
        # The light ones cost the square of their entries, and each heavy one about size².
        order = np.argsort(counts, kind="stable")
        sizes = np.minimum(np.r_[0, np.cumsum(counts[order])], len(first))
        lightest = int(np.argmin(1.5 * sizes**2.0 - np.arange(len(sizes)) * (size**2 + 200.0)))
        self._light, heavy = np.sort(order[:lightest]), order[lightest:]

        light = columns[:, self._light].tocsr()
        used = np.flatnonzero(np.diff(light.indptr))
        self._pairs = first[used], second[used]
        self._light_rows = (light[used] * (weights[used, None] / np.sqrt(2))).T.tocsr()

        used = np.flatnonzero(np.diff(rows.indptr))
        self._pattern = first[used] * size + second[used]
        self._rows = (columns.tocsr()[used] * weights[used, None]).T.tocsr()
        batches: dict[int, list[tuple[int, Indices, Floats]]] = {}
        for j in heavy.tolist():
            span = slice(*columns.indptr[j : j + 2])
            places = columns.indices[span]
            support, local = np.unique([first[places], second[places]], return_inverse=True)
            width = min(size, 1 << (len(support) - 1).bit_length())
            matrix, (p, q) = np.zeros((width, width)), local.reshape(2, -1)
            matrix[p, q] = matrix[q, p] = columns.data[span] / weights[places]
            batches.setdefault(width, []).append((j, np.resize(support, width), matrix))
        step = max(1, _CHUNK // size**2)
        self._batches = [
            tuple(np.array(part) for part in zip(*batch[start : start + step], strict=True))
            for batch in batches.values()
            for start in range(0, len(batch), step)
        ]
        self._heavy = heavy
        self._everything = len(self._held) == rows.shape[1]

    def add_to(self, H: Floats, V: Floats) -> None:
        own = np.empty((len(self._held),) * 2)
        if len(self._light) == len(own):
            own = self._between_light(V)
        elif len(self._light):
            own[np.ix_(self._light, self._light)] = self._between_light(V)
        for variables, supports, matrices in self._batches:
            sides = V[supports]
            products = (sides.mT @ (matrices @ sides)).reshape(len(variables), -1)
            own[variables] = (self._rows @ products.take(self._pattern, 1).T).T
        if len(self._light) and len(self._heavy):
            own[:, self._heavy] = own[self._heavy].T
        if self._everything:
            H += own
        else:
            H[np.ix_(self._held, self._held)] += own

    def _between_light(self, V: Floats) -> Floats:
        p, q = self._pairs
        half = np.empty((len(self._light), len(p)))
        step = max(1, _CHUNK // 4 // len(p))
        for start in range(0, len(p), step):
            part = slice(start, start + step)
            left, right = V.take(p[part], 1), V.take(q[part], 1)
            pairs = left[p] * right[q]
            pairs += right[p] * left[q]
            half[:, part] = self._light_rows @ pairs
        return dense(self._light_rows @ half.T)
