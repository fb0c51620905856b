"""Facial reduction by exact reasoning: what must vanish at every solution of an LMI.

Two rules are applied until neither finds anything new.

1. M[i, j]² ≤ M[i, i]·M[j, j], so a diagonal entry that vanishes takes its row with it.
2. Diagonal entries vanish if a positive combination of them is identically 0.

In an asymptotic LMI both concern the leading terms. Nothing here uses a tolerance.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.matrices import Matrix, echelon, zeros
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Scalar
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, constraints_of
from ctlyap.sdp.cone import Cone, Indices, shared_cone, square, triangle

type IsPositive = Callable[[Scalar], bool]
"""The order of the field that the coefficients lie in."""

_MOST_TO_REORDER = 60
"""Forms beyond which a second echelon form costs more than it is likely to find."""


def _above_zero(number: Scalar) -> bool:
    return bool(number > 0)


def is_plainly_infeasible(lmi: AsymptoticLmi, is_positive: IsPositive = _above_zero) -> bool:
    """Reduce `lmi` in place, and tell whether that makes its anchor vanish."""
    while ANCHOR not in lmi.solved:
        if not _reduce_once(lmi, is_positive):
            return False
    return True


def _reduce_once(lmi: AsymptoticLmi, is_positive: IsPositive) -> bool:
    """Apply the first rule that finds anything new. False if neither does."""
    if lmi.impose(lmi.outgrowing_terms()):
        return True
    diagonal = [
        constraint.entry(i, i)[order]
        for constraint in lmi.constraints
        for i, order in lmi.orders(constraint).items()
    ]
    return lmi.impose([diagonal[k] for k in cancelling(diagonal, is_positive)])


def cancelling(forms: Sequence[Linear], is_positive: IsPositive = _above_zero) -> list[int]:
    """The places of forms that enter a positive combination which is identically 0.

    Only those are found that an echelon form exposes, with the shortest or the longest first.
    """
    places = sorted(_with_both_signs(forms, is_positive), key=lambda k: len(forms[k]))
    found = _exposed_by_echelon(forms, places, is_positive)
    if found or len(places) > _MOST_TO_REORDER:
        return found
    return _exposed_by_echelon(forms, places[::-1], is_positive)


def _exposed_by_echelon(
    forms: Sequence[Linear], places: list[int], is_positive: IsPositive
) -> list[int]:
    variables = {variable for k in places for variable in forms[k]}
    if not variables:
        return places
    row = {variable: i for i, variable in enumerate(variables)}
    matrix = zeros(len(variables), len(places))
    for j, k in enumerate(places):
        for variable, c in forms[k].items():
            matrix[row[variable], j] = c
    rows, pivots = echelon(matrix)
    found: set[int] = set()
    for j in set(range(len(places))) - set(pivots):
        # Column j is Σ c·(pivot column), which is a positive combination if each c is negative.
        weights = {pivot: -c for pivot, c in zip(pivots, rows[:, j], strict=True) if c}
        if all(map(is_positive, weights.values())):
            found |= {j, *weights}
    return sorted(places[j] for j in found)


def _with_both_signs(forms: Sequence[Linear], is_positive: IsPositive) -> list[int]:
    """The places that are left once each form is dropped that has a variable nothing can cancel."""
    signed = {
        k: {(variable, is_positive(c)) for variable, c in form.items()}
        for k, form in enumerate(forms)
    }
    while True:
        present = set[tuple[int, bool]]().union(*signed.values())
        lone = {
            (variable, sign) for variable, sign in present if (variable, not sign) not in present
        }
        if not lone:
            return list(signed)
        signed = {k: own for k, own in signed.items() if lone.isdisjoint(own)}


def smallest_face(data: Matrix, cone: Cone, strict: Indices) -> tuple[Indices, Cone, bool]:
    """The rows of (data[0] + θ·data[1])x that need not vanish, and their cone, for every θ at once.

    The last part is False if a `strict` row must vanish. The face is then the one before that step,
    on which a ray shows it.
    """
    count = data.shape[2]
    rows = _lifted(data)
    lmi = AsymptoticLmi(constraints_of(rows, cone))
    lmi.impose(rows[: cone.zero])
    diagonal = cone.diagonal
    while True:
        remaining = diagonal[[bool(lmi.reduced(rows[row])) for row in diagonal]]
        if np.isin(np.setdiff1d(diagonal, remaining), strict).any():
            return *_face(cone, diagonal), False
        diagonal = remaining
        times_theta = [
            {variable + count: c for variable, c in (form - Combination({pivot: ONE})).items()}
            for pivot, form in lmi.solved.items()
            if pivot < count
        ]
        if not (lmi.impose(times_theta) or _reduce_once(lmi, _above_zero)):
            return *_face(cone, diagonal), True


def _lifted(data: Matrix) -> list[Linear]:
    """The rows as forms in which each θ·x_k is a variable of its own.

    Of n variables, one that θ multiplies anywhere keeps its number k, and θ·x_k is n + k. Any other
    becomes 2n + k. So an equality that is solved for a variable below n also holds times θ.
    """
    count = data.shape[2]
    nonzero = data.astype(bool)
    moves = nonzero[1].any(axis=0).tolist()
    rows: list[Linear] = [Combination() for _ in range(data.shape[1])]
    for power, row, k in np.argwhere(nonzero).tolist():
        rows[row][k + count * (power if moves[k] else 2)] = data[power, row, k]
    return rows


def _face(cone: Cone, diagonal: Indices) -> tuple[Indices, Cone]:
    """The rows, and their cone, that remain when only these diagonal entries may be nonzero."""
    linear = diagonal[diagonal < cone.linear.stop]
    parts, sizes = [linear], []
    for size, block in zip(cone.psd, cone.blocks, strict=True):
        places = block.start + square(size)[0]
        kept = np.flatnonzero(np.isin(places.diagonal(), diagonal))
        if len(kept):
            rows, columns, _ = triangle(len(kept))
            parts.append(places[kept[rows], kept[columns]])
            sizes.append(len(kept))
    return np.concatenate(parts), shared_cone(0, len(linear), tuple(sizes))
