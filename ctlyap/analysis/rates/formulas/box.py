"""The search for one V and its multipliers, as constants, on one box of parameters."""

from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.bernstein import Ends, bernstein
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import from_float
from ctlyap.algebra.ring import rational
from ctlyap.analysis.rates.formulas.face import packed
from ctlyap.analysis.rates.formulas.unknowns import always_zero
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.in_parameters import in_parameters
from ctlyap.errors import TooHard
from ctlyap.lmi.margin import Solve, maximise_margin, orthonormalise
from ctlyap.proof.boxes import box_fault, denominator_sign
from ctlyap.proof.certificate import Box, Certificate
from ctlyap.sdp.cone import Cone, Floats, shared_cone, unpack
from ctlyap.sdp.factors import pivoted_columns
from ctlyap.sdp.problem import Problem, usable
from ctlyap.sdp.scaling import without_units

_RECENTRINGS = 2
_DIGITS = (4, 6, 9, 12, 16)
_ROUNDING = 1e-13


class BoxSearch:
    """The LMI of a draft's rate on any box: each Bernstein coefficient must be semidefinite.

    Some rows vanish in every proof, such as a gradient's if L is infinite. They leave no margin, so
    they become equations, as does that the function values cancel. The variables are the unknowns
    that stay free, with the floor last.
    """

    def __init__(self, draft: Certificate, solve: Solve) -> None:
        self.draft, self._solve = draft, solve
        self._unknowns = unknowns = draft.inequalities.template.unknowns
        self._conditions = in_parameters(draft.setting, draft.history, draft.psd)
        theta = rational(draft.factors[1])
        zeros, zero_rows = always_zero(draft, solve)
        equations = [matrices.identity(len(unknowns))[zeros]]
        for c, rows in zip(self._conditions, zero_rows, strict=True):
            entries = c.matrices[..., 0, rows, :, :] + c.matrices[..., 1, rows, :, :] * theta
            equations += [c.values[0] + c.values[1] * theta, entries.reshape(-1, len(unknowns))]
        # The equations are solved for multipliers, so that V can be rounded as it stands.
        order = sorted(
            range(len(unknowns)), key=lambda k: (unknowns[k] == FLOOR, unknowns[k].in_function)
        )
        self._basis = matrices.kernel(np.concatenate(equations)[:, order]).T[np.argsort(order)]
        if not self._basis[unknowns.index(FLOOR)].any():
            raise TooHard("V or a multiplier would have to change within each box")
        basis = self._basis.astype(float)
        self._signs = basis[[u.sign != "free" for u in unknowns] & basis.any(axis=1)]
        parts = (
            np.delete(np.delete(c.matrices, rows, axis=-2), rows, axis=-3).astype(float)
            for c, rows in zip(self._conditions, zero_rows, strict=True)
        )
        self._polynomials = [
            (M[..., 0, :, :, :] + M[..., 1, :, :, :] * float(theta)) @ basis for M in parts
        ]

    def proof(self, ends: Sequence[Ends], raises_floor: bool = False) -> Box | None:
        """The box with values that the verifier accepts, in few digits."""
        if (x := self.point(ends, raises_floor)) is None:
            return None
        for digits in _DIGITS:
            free = np.array([to_digits(from_float(float(v)), digits) for v in x / x[-1]], object)
            values: dict[Unknown, fmpq] = dict(zip(self._unknowns, self._basis @ free, strict=True))
            if not box_fault(self.draft, box := Box(tuple(ends), values)):
                return box
        return None

    def point(self, ends: Sequence[Ends], raises_floor: bool = False) -> Floats | None:
        """The variables at which the margin is largest, if it is positive.

        That leaves the floor tiny beside V, and so the bound weak, unless one more solve raises it.
        """
        try:
            with np.errstate(all="ignore"):
                return self._point(list(self._blocks(ends)), raises_floor)
        except TooHard, np.linalg.LinAlgError:
            return None

    def _blocks(self, ends: Sequence[Ends]) -> Iterator[Floats]:
        """For each Bernstein coefficient, the matrix of each variable."""
        sides = dict(zip(self.draft.setting.ranges.symbols, ends, strict=True))
        for condition, polynomial in zip(self._conditions, self._polynomials, strict=True):
            variables = condition.variables(sides)
            if not (sign := denominator_sign(condition, variables)):
                raise TooHard("a denominator may change its sign")
            # Along a variable that does not move, such as √2, one coefficient stands for all.
            kept = tuple(slice(None if b - a > abs(b) / 10**12 else 1) for a, b in variables)
            sizes = [(max(abs(a), abs(b)),) * 2 for a, b in variables]
            noise = _ROUNDING * bernstein(abs(polynomial), sizes)[kept]
            found = bernstein(polynomial, variables)[kept] * sign
            found = np.where(abs(found) > noise / 100, found, 0.0)
            for block in found.reshape(-1, *polynomial.shape[-3:]) if found.size else ():
                if block.any():
                    yield block.transpose(2, 0, 1)

    def _point(self, blocks: list[Floats], raises_floor: bool) -> Floats | None:
        cone = shared_cone(0, len(self._signs), tuple(len(M[0]) for M in blocks))
        scaled = without_units(np.concatenate([self._signs, *map(packed, blocks)]), cone)
        signs = scaled.A[cone.linear]
        blocks = [_on_its_image(np.array(list(map(unpack, scaled.A[s].T)))) for s in cone.blocks]
        cone = shared_cone(0, len(signs), tuple(len(M[0]) for M in blocks))
        for _ in range(1 + _RECENTRINGS):
            A = np.concatenate([signs, *map(packed, blocks)])
            order, distances = pivoted_columns(A[:, :-1])
            kept = np.r_[order[distances > _ROUNDING * distances[0]], -1]
            margin = maximise_margin(A[:, kept], cone, self._solve)
            if margin.verdict == "feasible" and margin.x is not None:
                x = np.zeros(len(A.T))
                x[kept] = margin.x
                if raises_floor:
                    x[kept] += _towards_larger_floor(A[:, kept], cone, margin.x, self._solve)
                return np.asarray(x * scaled.columns)
            centre = margin.centre(cone, widest=1e-3) if margin.verdict == "unknown" else None
            if centre is None:
                break
            signs = signs / centre[cone.linear, None]
            roots = (np.linalg.inv(np.linalg.cholesky(unpack(centre[s]))) for s in cone.blocks)
            blocks = [root @ M @ root.T for root, M in zip(roots, blocks, strict=True)]
        return None


def _towards_larger_floor(A: Floats, cone: Cone, x: Floats, solve: Solve) -> Floats:
    """Most of the step from x to the point with the largest first row, and no larger a trace."""
    basis = orthonormalise(A)
    assert basis is not None
    rows = np.vstack([-cone.identity @ basis.Q, basis.Q])
    wider = shared_cone(0, cone.nonnegative + 1, cone.psd)
    step = usable(solve(Problem(-basis.Q[0], rows, np.r_[0, A @ x], wider)).x, len(x))
    return 0 * x if step is None else 0.9 * basis.to_variables @ step


def _on_its_image(stack: Floats) -> Floats:
    """The matrices without a kernel that they all share, in which no margin could be had."""
    _, values, vectors = np.linalg.svd(np.concatenate(list(stack)), full_matrices=False)
    image = vectors[values > _ROUNDING * values[0]]
    return stack if len(image) == len(values) else image @ stack @ image.T
