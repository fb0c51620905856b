"""A problem seen from the current iterate, in the Nesterov-Todd scaling.

For each block, G S Gᵀ = G⁻ᵀ Z G⁻¹ is one diagonal matrix Λ. Vectors here hold all n² entries of a
block, and blocks of one size lie together, so that each size is one call to numpy.
"""

from typing import Any

import numpy as np

from ctlyap.sdp.cone import Floats, Indices, triangle
from ctlyap.sdp.kinds import Semidefinite
from ctlyap.sdp.problem import Problem, dense, is_dense
from ctlyap_backends.native.schur import schur_term

_MOST_JOINED = 24
"""Up to this total size the blocks are taken as one, as calls to numpy cost more than the work."""


def _block_diagonal(blocks: list[Indices]) -> Indices:
    """The places of the blocks' entries, as one matrix with −1 between the blocks."""
    joined, start = np.full((sum(map(len, blocks)),) * 2, -1), 0
    for block in blocks:
        joined[start : start + len(block), start : start + len(block)] = block
        start += len(block)
    return joined


class Structure:
    """What depends on the matrix and the cone alone."""

    def __init__(self, problem: Problem) -> None:
        cone, A = problem.cone, problem.A
        self.cone, self.linear = cone, cone.nonnegative
        self.E, self.flat = dense(A[: cone.zero]), A[cone.linear]
        groups = [places for kind, places in cone.stacks if isinstance(kind, Semidefinite)]
        is_joined = len(groups) > 1 and sum(cone.psd) <= _MOST_JOINED and is_dense(A)
        if is_joined:
            groups = [_block_diagonal([block for places in groups for block in places])[None]]
        self.shapes = [places.shape for places in groups]
        ends = np.cumsum([self.linear, *(places.size for places in groups)]).tolist()
        self.spans = list(map(slice, ends[:-1], ends[1:], strict=True))
        self._layout = list(zip(self.spans, self.shapes, strict=True))
        rows = np.concatenate([np.arange(cone.zero, cone.linear.stop), *groups], axis=None)
        self.places: Indices = rows.clip(min=0)
        self.weights: Floats = np.where(rows < 0, 0, 1 / cone.weights[rows])
        whole: Any = A[self.places] * self.weights[:, None]  # Dense or sparse, as A is.
        self.A = whole if is_dense(A) else whole.tocsr()
        self.At = whole.T if is_dense(A) else self.A.T.tocsr()
        self.diagonal = np.flatnonzero(cone.identity[self.places] * self.weights)
        self.terms = []
        for places in groups:
            rows, columns, _ = triangle(places.shape[1])
            own = places[:, rows, columns].ravel()
            packed = dense(A[own]) * (own >= 0)[:, None] if is_joined else A[own]
            self.terms.append(schur_term(packed, *places.shape[:2]))

    def first_scaling(self) -> Scaling:
        """That of S = Z = I."""
        return Scaling(self)

    def unpack(self, vector: Floats) -> Floats:
        """The cone's part of a packed vector."""
        return np.asarray(vector[self.places] * self.weights)

    def pack(self, equalities: Floats, vector: Floats) -> Floats:
        """The inverse of `unpack`."""
        result = np.bincount(self.places, vector * self.weights, self.cone.rows)
        result[: self.cone.zero] = equalities
        return np.asarray(result, dtype=float)

    def stacks(self, vector: Floats) -> list[Floats]:
        """The matrices of each size, as views."""
        return [vector[span].reshape(shape) for span, shape in self._layout]


class Scaling:
    """The scaling of an iterate. It starts at S = Z = I."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.factors = np.ones(structure.linear)
        self.G = [np.broadcast_to(np.eye(shape[1]), shape).copy() for shape in structure.shapes]
        self._set([np.ones(structure.linear), *(np.ones(shape[:2]) for shape in structure.shapes)])

    def _set(self, values: list[Floats]) -> None:
        flat, *blocks = values
        self.point = np.zeros(len(self.structure.places))
        self.point[self.structure.diagonal] = np.concatenate(values, axis=None)
        self.means = np.concatenate(
            [flat, *((v[:, None] + v[:, :, None]) / 2 for v in blocks)], axis=None
        )
        self._roots = np.concatenate(
            [flat, *(np.sqrt(v[:, None] * v[:, :, None]) for v in blocks)], axis=None
        )

    def _congruence(self, vector: Floats, transposed: bool) -> Floats:
        parts = [vector[: self.structure.linear] * self.factors]
        for G, stack in zip(self.G, self.structure.stacks(vector), strict=True):
            parts.append(G.mT @ stack @ G if transposed else G @ stack @ G.mT)
        return np.concatenate(parts, axis=None)

    def scale(self, slack: Floats) -> Floats:
        """G S Gᵀ."""
        return self._congruence(slack, transposed=False)

    def unscale(self, dual: Floats) -> Floats:
        """Gᵀ Z G, the adjoint of `scale`."""
        return self._congruence(dual, transposed=True)

    def product(self, left: Floats, right: Floats) -> Floats:
        """The symmetric part of the product, block by block."""
        result = left * right
        for first, second, out in zip(
            *map(self.structure.stacks, (left, right, result)), strict=True
        ):
            whole = first @ second
            out[...] = (whole + whole.mT) / 2
        return result

    def extremes(self, step: Floats) -> tuple[float, float]:
        """The least and greatest eigenvalue of Λ^(−1/2) step Λ^(−1/2)."""
        relative = step / self._roots
        spectra = map(np.linalg.eigvalsh, self.structure.stacks(relative))
        values = np.concatenate([relative[: self.structure.linear], *spectra], axis=None)
        return float(values.min()), float(values.max())

    def schur(self) -> Floats:
        """The matrix of the Newton system."""
        rows = self.structure.flat * self.factors[:, None]
        H = np.ascontiguousarray(dense(rows.T @ rows))
        for term, G in zip(self.structure.terms, self.G, strict=True):
            term.add_to(H, G)
        return H

    def root(self, extra: Floats) -> Floats:
        """The Cholesky factor of schur() + extraᵀextra, by QR: slower, with twice the digits."""
        structure, columns = self.structure, dense(self.structure.At)
        parts = [extra.T, columns[:, : structure.linear] * self.factors]
        for G, span, shape in zip(self.G, structure.spans, structure.shapes, strict=True):
            rows, others, weights = triangle(shape[1])
            scaled = G @ columns[:, span].reshape(-1, *shape) @ G.mT
            parts.append((scaled[:, :, rows, others] * weights).reshape(len(columns), -1))
        return np.asarray(np.linalg.qr(np.concatenate(parts, axis=1).T, mode="r")).T

    def move_to(self, slack: Floats, dual: Floats) -> None:
        """Rescale for the next iterate, given in this scaling, where it is well conditioned."""
        linear = self.structure.linear
        values = [np.sqrt(slack[:linear] * dual[:linear])]
        self.factors *= dual[:linear] / values[0]
        pairs = zip(*map(self.structure.stacks, (slack, dual)), strict=True)
        for k, (S, Z) in enumerate(pairs):
            root = np.linalg.cholesky((Z + Z.mT) / 2)
            squares, vectors = np.linalg.eigh(root.mT @ S @ root)
            values.append(np.sqrt(squares))
            self.G[k] = (root @ vectors).mT @ self.G[k] * squares[:, :, None] ** -0.25
        self._set(values)
