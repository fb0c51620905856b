"""Our packing, converted to the two others that engines use."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ctlyap.sdp.cone import Cone, Floats, Indices, square
from ctlyap.sdp.problem import Problem, Sparse


def by_columns(cone: Cone) -> Indices:
    """Our rows in the order of an engine that packs each lower triangle by columns, with √2."""
    blocks = zip(cone.psd, cone.blocks, strict=True)
    parts = [rows.start + square(n)[0][np.triu_indices(n)] for n, rows in blocks]
    return np.concatenate([np.arange(cone.linear.stop), *parts])


def reordered(values: ArrayLike, order: Indices) -> Floats:
    """A vector in an engine's order, back in ours."""
    result = np.empty(len(order))
    result[order] = values
    return result


class Unpacked(NamedTuple):
    """The constraints as e + Ex = 0 and h + Gx in the cone, with all n² entries of each block."""

    E: Sparse
    e: Floats
    G: Sparse
    h: Floats
    expand: Sparse

    def dual(self, equalities: ArrayLike, cones: ArrayLike) -> Floats:
        """The multipliers of the two parts, in our packing."""
        return np.concatenate([np.ravel(equalities), np.ravel(cones) @ self.expand])


def unpacked(problem: Problem) -> Unpacked:
    """`problem` for an engine that takes whole matrices."""
    cone, A = problem.cone, sparse.csr_array(problem.A)
    blocks = zip(cone.psd, cone.blocks, strict=True)
    parts = [rows.start + square(n)[0].ravel() for n, rows in blocks]
    places = np.concatenate([np.arange(cone.zero, cone.linear.stop), *parts])
    expand = sparse.csr_array(
        (1 / cone.weights[places], places - cone.zero, np.arange(len(places) + 1)),
        shape=(len(places), cone.rows - cone.zero),
    )
    zero = cone.zero
    return Unpacked(
        A[:zero], problem.b[:zero], expand @ A[zero:], expand @ problem.b[zero:], expand
    )
