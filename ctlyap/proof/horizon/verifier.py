"""The exact verifier of a bound after N steps.

Signs, function values and null directions are checked in rationals. The rest of the matrix must be
positive definite, which is shown in ball arithmetic: its exact entries may have 10⁴ digits.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from ctlyap.algebra.ring import rational
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run, gradient_of
from ctlyap.builders.horizon.signals import Signals
from ctlyap.checker import Verification
from ctlyap.model.signals import Form, Vector

_DOUBLINGS = 6
_CONGRUENCES = 30


class Proof(NamedTuple):
    """Numbers that make constant·initial − measure − Σ multiplier·inequality a sum of squares."""

    constant: fmpq
    multipliers: Mapping[Place, fmpq]
    null: Sequence[Vector]
    """Directions in which that form vanishes. Each ends with another free vector."""


def verify_run(run: Run, proof: Proof) -> Verification:
    """Whether the proof shows that measure ≤ constant·initial."""
    for place, weight in proof.multipliers.items():
        if not run.has(place):
            return Verification("refuted", f"the run has no inequality {list(place)!s:.80}")
        if weight < 0 and place.rule != ORTHOGONALITY:
            return Verification("refuted", f"a multiplier of {place.rule} is negative")
    form, signals = run.remainder(proof.constant, proof.multipliers), run.signals
    if any(len(key) == 1 for key in form):
        return Verification("refuted", "the function values do not cancel")
    for direction in proof.null:
        is_direction = (
            direction and all(direction.values()) and direction.keys() <= {*signals.basis}
        )
        if not is_direction or signals.expanded(gradient_of(form, signals.along(direction))):
            return Verification("refuted", "the matrix does not vanish in a null direction")
    basis = basis_of(form, signals, proof.null)
    bits = 128 + _lost_bits(signals)
    for doubling in range(_DOUBLINGS):
        with ctx.workprec(bits << doubling), np.errstate(all="ignore"):
            is_definite = _is_definite(enclosure(form, signals, basis)) if basis else True
        if is_definite:
            return Verification("proved")
        if is_definite is not None:
            return Verification("refuted", "the matrix is not positive semidefinite")
    return Verification("undecided", "the matrix is singular, or nearly so")


def _lost_bits(signals: Signals) -> int:
    """About how many bits wider the last balls are than the first."""
    losses: list[float] = []
    for definition in signals.definitions:
        terms = [losses[n] + math.log2(abs(float(c)) or 1.0) for n, c in (definition or {}).items()]
        losses.append(float(np.logaddexp2.reduce([0.0, *terms])))
    return math.ceil(max(losses, default=0))


def basis_of(form: Form, signals: Signals, null: Sequence[Vector]) -> list[int]:
    """The free vectors that the form depends on, without the last of each null direction.

    Adding null directions changes no value of the form, and can make each of those vectors 0.
    """
    reached = {number for key in form for number in key}
    for number in reversed(range(len(signals.definitions))):
        if number in reached:
            reached.update(signals.definitions[number] or ())
    return sorted(reached.intersection(signals.basis).difference(map(max, null)))


def enclosure(form: Form, signals: Signals, basis: list[int]) -> arb_mat:
    """The form's symmetric matrix in these free vectors, with the others at 0."""
    size, columns = len(basis), {number: i for i, number in enumerate(basis)}
    rows: list[arb_mat] = []

    def combined(vector: Vector) -> arb_mat:
        return sum(
            (rows[number] * arb(rational(c)) for number, c in vector.items()), arb_mat(1, size)
        )

    for number, definition in enumerate(signals.definitions):
        rows.append(combined(definition or Vector()))
        if number in columns:
            rows[-1][0, columns[number]] = 1
    partners: dict[int, Vector] = {}
    for (i, j), c in form.items():
        first, second = (j, i) if signals.definitions[j] is None else (i, j)
        partners.setdefault(first, Vector())[second] = c / 2
    left = arb_mat([rows[number].entries() for number in partners])
    half = left.transpose() * arb_mat([combined(vector).entries() for vector in partners.values()])
    return half + half.transpose()


def _is_definite(M: arb_mat) -> bool | None:
    """Whether all matrices in the balls are positive definite; None if the balls are too wide.

    If TᵀMT is within 1 of the identity in the Frobenius norm, then M is definite. T is the inverse
    of a Cholesky factor in floats. Where floats do not suffice, each such T gains a dozen digits.
    """
    size = M.nrows()
    identity = np.eye(size)
    for _ in range(_CONGRUENCES):
        nearest = np.array(list(map(float, M.entries()))).reshape(size, size)
        if np.linalg.norm(nearest - identity) < 0.5:
            excess = M - arb_mat(identity.tolist())
            return True if (excess * excess.transpose()).trace() < 1 else None
        if not (np.isfinite(nearest).all() and (nearest.diagonal() > 0).all()):
            return False if any(M[i, i] < 0 for i in range(size)) else None
        scales = nearest.diagonal() ** -0.5
        try:
            factor = np.linalg.cholesky(
                nearest * np.outer(scales, scales) + 1e-14 * size * identity
            )
        except np.linalg.LinAlgError:
            radii = np.array([float(entry.rad()) for entry in M.entries()]).reshape(size, size)
            return False if scales @ radii @ scales < 1e-15 else None
        T = arb_mat((np.linalg.inv(factor) * scales).tolist())
        M = T * M * T.transpose()
    return None
