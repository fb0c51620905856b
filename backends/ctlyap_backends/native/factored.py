"""The structure of a `FactoredProblem`, whose block's matrices are never formed.

With A_i = Σ w·u·uᵀ and A_j = Σ w'·v·vᵀ, the Schur complement is H[i, j] = Σ w·w'·<Gu, Gv>².
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ctlyap.sdp.cone import Floats
from ctlyap.sdp.factored import FactoredProblem, Layer
from ctlyap.sdp.problem import Operator, dense
from ctlyap_backends.native.nesterov_todd import Structure


class FactoredStructure(Structure):
    """A `Structure` whose products go through the squares."""

    def __init__(self, problem: FactoredProblem) -> None:
        super().__init__(problem)
        self.A = cast(Operator, _Map(self.flat, problem.layers))
        self.At = cast(Operator, _Adjoint(self.flat, problem.layers))
        self.terms = [_SchurTerm(problem.layers)]


class _Map:
    """x ↦ the scalar rows, and then all entries of Σ x_j·A_j."""

    def __init__(self, scalar: Operator, layers: Sequence[Layer]) -> None:
        self.scalar = scalar
        self.weights = np.concatenate([layer.weights for layer in layers])
        self.vectors = np.concatenate([layer.vectors for layer in layers])
        self.owners = np.concatenate([np.arange(len(layer.weights)) for layer in layers])
        self.shape = (scalar.shape[0] + self.vectors.shape[1] ** 2, scalar.shape[1])

    def __matmul__(self, x: Floats) -> Floats:
        block = (self.vectors.T * (self.weights * x[self.owners])) @ self.vectors
        return np.concatenate([self.scalar @ x, block], axis=None)


class _Adjoint:
    """The transpose of `_Map`."""

    def __init__(self, scalar: Operator, layers: Sequence[Layer]) -> None:
        self._map, self._layers, self._scalar = _Map(scalar, layers), layers, scalar.T

    def __matmul__(self, z: Floats) -> Floats:
        count, rows = self._scalar.shape
        vectors = self._map.vectors
        squares = np.vecdot(vectors @ z[rows:].reshape(vectors.shape[1], -1), vectors)
        block = np.bincount(self._map.owners, self._map.weights * squares, count)
        return np.asarray(self._scalar @ z[:rows] + block)

    def toarray(self) -> Floats:
        """As a dense matrix."""
        size = self._map.vectors.shape[1]
        blocks = np.zeros((self._scalar.shape[0], size, size))
        for weights, vectors in self._layers:
            blocks[: len(weights)] += (weights[:, None] * vectors)[:, :, None] * vectors[:, None]
        return np.concatenate([dense(self._scalar), blocks.reshape(len(blocks), -1)], axis=1)


class _SchurTerm:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers

    def add_to(self, H: Floats, G: Floats) -> None:
        """Add the term for the scaling G."""
        scaled = [(weights, vectors @ G[0].T) for weights, vectors in self._layers]
        half = np.zeros_like(H)
        for i, (weights, vectors) in enumerate(scaled):
            part = np.zeros((len(weights), len(H)))
            for j, (other_weights, others) in enumerate(scaled[: i + 1]):
                products = vectors @ others.T
                products *= products
                products *= other_weights / 2 if i == j else other_weights
                part[:, : len(others)] += products
            part *= weights[:, None]
            half[: len(weights)] += part
        H += half
        H += half.T
