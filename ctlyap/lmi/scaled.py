"""A presolved family in coordinates that floats can resolve, and the change to better ones."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from flint import fmpq, fmpq_mat

from ctlyap.algebra.matrices import Matrix, from_floats, to_flint
from ctlyap.algebra.numbers import from_float
from ctlyap.lmi import presolve
from ctlyap.lmi.family import Family, Layout, congruence, product
from ctlyap.lmi.margin import orthonormalise
from ctlyap.lmi.presolve import Inverse
from ctlyap.sdp.cone import Cone, Floats, shared_cone, triangle, unpack
from ctlyap.sdp.scaling import power_of_two


@dataclass(frozen=True, eq=False)
class ScaledLmi:
    """The slack is (A + (θ − centre)·slope) x, which must lie inside `cone`.

    `exact` holds the same two matrices as rationals, without the packing weights, and `changes`
    the changes of variables that lead back to presolve's.
    """

    A: Floats
    slope: Floats
    cone: Cone
    inverse: Inverse
    centre: fmpq
    exact: Matrix | None = None
    changes: tuple[fmpq_mat, ...] = ()

    def at(self, theta: fmpq) -> Floats:
        """The matrix of the member θ."""
        return self.A + float(theta - self.centre) * self.slope

    def point(self, x: Floats, theta: fmpq) -> list[fmpq]:
        """The family's variables at x. They satisfy its equalities exactly."""
        column = fmpq_mat(len(x), 1, list(map(from_float, x.tolist())))
        for change in reversed(self.changes):
            column = change * column
        return self.inverse(column, theta)

    def recentred(self, theta: fmpq, slack: Floats | None) -> ScaledLmi:
        """The scaling in which `slack`, a point inside the cone, is the identity.

        The congruence is applied to the exact data, so no rounding accumulates and a margin that
        floats had lost comes back.
        """
        assert self.exact is not None
        exact = np.stack([self.exact[0] + self.exact[1] * (theta - self.centre), self.exact[1]])
        if slack is not None:
            linear = self.cone.linear
            exact[:, linear] *= from_floats(power_of_two(1 / slack[linear]))[:, None]
            for size, block in zip(self.cone.psd, self.cone.blocks, strict=True):
                values, vectors = np.linalg.eigh(unpack(slack[block]))
                root = from_floats(_shortened(vectors) * power_of_two(values**-0.5))
                rows, columns, _ = triangle(size)
                change = congruence(root, rows, columns) * np.where(rows == columns, 1, 2)
                exact[:, block] = product(change, exact[:, block])
        changes, weights = self.changes, self.cone.weights[:, None]
        floats = exact.astype(float) * weights
        for _ in range(4):
            basis = orthonormalise(floats[0])
            if basis is None or basis.condition < 1e3:
                break
            change = from_floats(basis.to_variables)
            changes += (to_flint(change),)
            exact = np.stack([product(matrix, change) for matrix in exact])
            floats = exact.astype(float) * weights
        A, slope = floats
        return replace(self, A=A, slope=slope, centre=theta, exact=exact, changes=changes)


def scaled_in_floats(family: Family) -> ScaledLmi | None:
    """The scaled LMI from floats alone, or None if the family plainly needs the full presolve."""
    inverse, cone = presolve.eliminate_equalities(family.layout), family.cone
    if inverse.unresolved:
        return None
    data = family.in_bases(_eliminated(family.layout, tuple(map(float, family.constants))), 0)
    face = shared_cone(0, cone.nonnegative, cone.psd)
    if not np.all(data[:, face.diagonal].any(axis=(0, 2))):
        return None
    if not family.scales:
        family.scales.append((row_units(family, face, data) * face.weights)[:, None])
    A, slope = data * family.scales[0]
    return ScaledLmi(A, slope, face, inverse, fmpq(0))


@lru_cache(maxsize=4)
def _eliminated(layout: Layout, constants: tuple[float, ...]) -> Floats:
    data = layout.in_floats(constants)[:, len(layout.equalities) :]
    return presolve.eliminate_equalities(layout).substitute(data)


def scaled_exactly(family: Family, theta: fmpq | None = None) -> ScaledLmi | None:
    """The same after the full presolve (of the member `theta`), or None if that is infeasible."""
    reduced = presolve.presolve(family, theta)
    if reduced is None:
        return None
    units = row_units(family, family.cone, family.in_floats())[reduced.rows]
    exact = reduced.data * from_floats(units)[:, None]
    A, slope = exact.astype(float) * reduced.cone.weights[:, None]
    return ScaledLmi(A, slope, reduced.cone, reduced.inverse, fmpq(0), exact)


def row_units(family: Family, cone: Cone, data: Floats) -> Floats:
    """Powers of two that scale the rows, and keep each block a congruence of itself.

    An inequality is scaled to size 1 when each variable has an effect of size 1 elsewhere.
    """
    units = np.ones(cone.rows)
    if family.units is not None:
        linear = np.ones(cone.linear.stop)
        rounded = power_of_two(np.concatenate([linear, *family.units[1:]]))
        units = rounded[cone.entries[0]] * rounded[cone.entries[1]]
        units[: cone.zero] = family.units[0][: cone.zero]
    sizes = np.abs(data).max(axis=0)
    units[cone.linear] = 0
    effects = (sizes * units[:, None]).max(axis=0)
    scales = (sizes[cone.linear] / np.where(effects > 0, effects, 1)).max(axis=1)
    units[cone.linear] = power_of_two(1 / np.where(scales > 0, scales, 1))
    return units


def _shortened(values: Floats) -> Floats:
    """`values` on a grid of 2⁻⁴⁰, which keeps the rationals short."""
    return np.rint(values * 2.0**40) / 2.0**40
