"""The structure of a `FactoredProblem`, whose block's matrices are never formed.

With A_i = Σ w·u·uᵀ and A_j = Σ w'·v·vᵀ, the Schur complement is H[i, j] = Σ w·w'·<Gu, Gv>².
"""

from typing import cast

import numpy as np

from ctlyap.sdp.cone import Floats
from ctlyap.sdp.factored import FactoredProblem, Layer, packed_squares
from ctlyap.sdp.problem import Operator
from ctlyap_backends.native.nesterov_todd import Scaling, Structure


class FactoredStructure(Structure):
    """A `Structure` whose products go through the squares."""

    def __init__(self, problem: FactoredProblem) -> None:
        super().__init__(problem)
        self.layers, self.signed = problem.layers, problem.signed
        self.A, self.At = cast(Operator, _Map(problem)), cast(Operator, _Adjoint(problem))

    def first_scaling(self) -> Scaling:
        return _FactoredScaling(self)


class _Squares:
    """The squares of all layers, in one array."""

    def __init__(self, problem: FactoredProblem) -> None:
        layers = problem.layers
        self.weights = np.concatenate([layer.weights for layer in layers])
        self.vectors = np.concatenate([layer.vectors for layer in layers])
        self.owners = np.concatenate([np.arange(len(layer.weights)) for layer in layers])
        self.signed, self.linear = problem.signed, problem.cone.nonnegative
        self.count, (self.size,) = len(problem.c), problem.cone.psd


class _Map(_Squares):
    """x ↦ its signed variables, and then all entries of Σ x_j·A_j."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.linear + self.size**2, self.count

    def __matmul__(self, x: Floats) -> Floats:
        block = (self.vectors.T * (self.weights * x[self.owners])) @ self.vectors
        return np.concatenate([x[self.signed], block], axis=None)


class _Adjoint(_Squares):
    """The transpose of `_Map`."""

    def __matmul__(self, z: Floats) -> Floats:
        block = z[self.linear :].reshape(self.size, self.size)
        squares = np.vecdot(self.vectors @ block, self.vectors)
        result = np.bincount(self.owners, self.weights * squares, self.count)
        result[self.signed] += z[: self.linear]
        return np.asarray(result, dtype=float)


class _FactoredScaling(Scaling):
    structure: FactoredStructure

    def _scaled(self) -> tuple[Floats, list[Layer]]:
        """The factor of each variable's sign, and the squares, in this scaling."""
        factors = np.zeros(self.structure.A.shape[1])
        factors[self.structure.signed] = self.factors
        G = self.G[0][0]
        return factors, [
            Layer(weights, vectors @ G.T) for weights, vectors in self.structure.layers
        ]

    def schur(self) -> Floats:
        factors, layers = self._scaled()
        half = np.diag(factors**2 / 2)
        for i, (weights, vectors) in enumerate(layers):
            for j, (other_weights, others) in enumerate(layers[: i + 1]):
                products = vectors @ others.T
                products *= products
                products *= other_weights / 2 if i == j else other_weights
                products *= weights[:, None]
                half[: len(vectors), : len(others)] += products
        return half + half.T

    def root(self, extra: Floats) -> Floats:
        factors, layers = self._scaled()
        rows = np.concatenate([extra, np.diag(factors), packed_squares(layers, len(factors))])
        return np.asarray(np.linalg.qr(rows, mode="r")).T
