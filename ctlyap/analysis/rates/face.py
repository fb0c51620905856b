"""The face of its LMI that a proof lies inside: the values cancel, and each matrix has some kernel.

Those equations give a few unknowns exactly from the others, which are free to move a little.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat, nmod_mat

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix, from_flint, from_floats, to_flint
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.builders.assembly import evaluate_constants, table_of
from ctlyap.builders.conditions import Unknown
from ctlyap.lmi.family import congruence
from ctlyap.proof.certificate import Certificate
from ctlyap.sdp.cone import Cone, Floats, shared_cone, triangle

_PRIME = 2**61 - 1

type _Product = tuple[int, tuple[int, ...], Scalar]
"""An unknown's number, two signals, and the coefficient of their product."""


class ProofFace:
    """The equations in these unknowns, solved for the earliest. All other unknowns are 0.

    `more` adds to each condition's kernel. A direction is given by the signals' values along it.
    With `only`, the other conditions are left out.
    """

    def __init__(
        self,
        proof: Certificate,
        unknowns: list[Unknown],
        more: Sequence[Matrix] | None = None,
        only: int | None = None,
    ) -> None:
        self._proof, self.unknowns = proof, unknowns
        self._blocks: list[tuple[list[_Product], fmpq_mat, fmpq_mat]] = []
        """For each condition: its products, its matrix on its range, and its signals there."""
        equations = [
            rows
            for n, signals in enumerate(proof.inequalities.signals)
            if only in (None, n)
            for rows in self._equations(n, signals, more[n] if more else signals.T[:0])
        ]
        rows, self._given = matrices.echelon(np.concatenate(equations))
        self._free = sorted(set(range(len(unknowns))) - set(self._given))
        self._dependence = -rows[:, self._free]
        self.free = [unknowns[k] for k in self._free]

    def _equations(self, number: int, signals: Matrix, more: Matrix) -> Iterator[Matrix]:
        """Those of one condition, whose matrix on its range is kept for `effects`."""
        proof, column = self._proof, {unknown: k for k, unknown in enumerate(self.unknowns)}
        condition = proof.inequalities.template.conditions[number]
        entries = table_of(condition).for_constants(proof.factors)
        terms = [(column[unknown], key, c) for unknown, key, c in entries if unknown in column]
        values = matrices.zeros(len(condition.values), len(column))
        for k, key, c in (term for term in terms if len(term[1]) == 1):
            values[key[0], k] += c
        yield values
        products = sorted(term for term in terms if len(term[1]) == 2)
        if not products:
            return
        _, whole, bottom = evaluate_constants(condition, signals, proof.values, proof.factors)
        kept, null = _range_and_kernel(whole)
        kernel = [*more, *(null @ signals.T)]
        for heights in kernel:
            image = matrices.zeros(len(signals), len(column))
            for k, (i, j), c in products:
                image[i, k] += c * heights[j]
                image[j, k] += c * heights[i]
            yield from_flint(to_flint(signals.T) * to_flint(image))
        if kept:
            part = fmpq_mat([[whole[i, j] for j in kept] for i in kept]) / bottom
            self._blocks.append((products, part, to_flint(signals[:, kept])))

    def values(self, free: Sequence[fmpq]) -> Mapping[Unknown, Scalar]:
        """Each of the proof's unknowns, from the free ones."""
        given = self._dependence @ np.array(free, dtype=object) if self._given else []
        pairs = zip([*self._free, *self._given], [*free, *given], strict=True)
        found = {self.unknowns[k]: fmpq(value) for k, value in pairs}
        return dict.fromkeys(self._proof.values, fmpq(0)) | found

    @cached_property
    def effects(self) -> tuple[Floats, Cone]:
        """How each free unknown moves the slack, in a cone where the proof's is the identity.

        The cone's first rows are the unknowns that have a sign, in their order.
        """
        values, size = self._proof.values, len(self.unknowns)
        signed = [k for k, unknown in enumerate(self.unknowns) if unknown.sign != "free"]
        parts = [np.zeros((len(signed), size))]
        for row, k in zip(parts[0], signed, strict=True):
            row[k] = 1 / float(rational(values[self.unknowns[k]]))
        for products, gram, signals in self._blocks:
            owners, keys, coefficients = (np.array(each) for each in zip(*products, strict=True))
            entries = congruence(_whitened(gram, signals), *keys.T) * coefficients.astype(float)
            columns, starts = np.unique(owners, return_index=True)
            parts.append(np.zeros((len(entries), size)))
            parts[-1][:, columns] = np.add.reduceat(entries, starts, axis=1)
            parts[-1] *= triangle(gram.nrows())[2][:, None]
        A = np.concatenate(parts)
        cone = shared_cone(0, len(signed), tuple(gram.nrows() for _, gram, _ in self._blocks))
        return A[:, self._free] + A[:, self._given] @ self._dependence.astype(float), cone


def _range_and_kernel(M: fmpz_mat) -> tuple[list[int], Matrix]:
    """The rows on which a semidefinite matrix is definite, and vectors that span its kernel.

    Mostly the kernel is just its rows of zeros. The rank modulo a prime shows that far sooner.
    """
    used = [i for i, row in enumerate(M.tolist()) if any(row)]
    if nmod_mat(M, _PRIME).rank() == len(used):
        return used, np.delete(matrices.identity(M.nrows()), used, axis=0)
    exact = from_flint(fmpq_mat(M))
    return matrices.echelon(exact)[1], matrices.kernel(exact)


def _whitened(gram: fmpq_mat, signals: fmpq_mat) -> Floats:
    """The signals in a basis where the definite matrix `gram` is the identity.

    Floats resolve only so many of its eigenvalues at once, so the exact change is repeated.
    """
    for _ in range(4):
        M = from_flint(gram).astype(float)
        units = M.diagonal() ** -0.5
        levels, vectors = np.linalg.eigh(M * np.outer(units, units))
        change = to_flint(
            from_floats(units[:, None] * vectors / np.sqrt(np.maximum(levels, 1e-14)))
        )
        signals *= change
        if levels[0] > 1e-11:
            break
        gram = change.transpose() * gram * change
    return from_flint(signals).astype(float)
