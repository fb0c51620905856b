"""Multipliers over a range, where a claim has room to spare: polynomials in the parameters.

The equalities are solved exactly. Each multiplier that they leave free is a polynomial in how far
along its range each parameter is. The coefficients give the largest margin on a grid, and are
rounded. Exact signs decide.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement, product
from operator import mul

import numpy as np
from flint import fmpq

from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.verification.claims import GAIN, MultiplierLmi
from ctlyap.analysis.verification.guesses import Face
from ctlyap.analysis.verification.multipliers import Found, multipliers
from ctlyap.analysis.verification.range_claims import RangeClaim
from ctlyap.analysis.verification.samples import Sample
from ctlyap.lmi.asymptotic import ANCHOR
from ctlyap.lmi.margin import Solve, maximise_margin
from ctlyap.sdp.cone import Cone, Floats
from ctlyap.sdp.factors import pivoted_columns
from ctlyap.sdp.scaling import without_units

_DEGREES = (0, 1, 2, 3)
_DIGITS = (3, 5, 8, 12)
_MOST_COEFFICIENTS = 200
_MOST_POINTS = 50
_ROUNDING = 1e-12


def polynomial_multipliers(
    claim: RangeClaim, table: MultiplierLmi, gain: Scalar, solve: Solve
) -> Found | None:
    """Those of the least degree that were found to meet the condition with this gain."""
    generic = claim.samples[-1]
    there = multipliers(table.mapped(generic), generic(gain), solve)
    if there is None:
        return None
    table = _without(table, {k for k, value in enumerate(there.values(), GAIN + 1) if not value})
    lmi = table.lmi(gain)
    lmi.settle()
    if ANCHOR in lmi.solved:
        return None
    face = Face(lmi)
    for monomials, grid in _bases(claim):
        if len(face.free) * len(monomials) > _MOST_COEFFICIENTS:
            break
        if (coefficients := _widest(face, monomials, grid, solve)) is None:
            continue
        free = (sum(map(mul, row, monomials, strict=True), ZERO) for row in coefficients)
        point = {ANCHOR: ONE} | dict(zip(face.free, free, strict=True))
        if all(claim.is_semidefinite(np.array(M, dtype=object)) for M in face.matrices(point)):
            return table.solution(lmi, point)
    return None


def _without(table: MultiplierLmi, unused: set[int]) -> MultiplierLmi:
    """The table without these multipliers, and the directions that only they saw."""
    forms = {
        key: Combination({k: c for k, c in form.items() if k not in unused})
        for key, form in table.forms.items()
    }
    return replace(table, forms=forms, unused=frozenset(unused)).without_idle_directions()


def _coordinates(ranges: Ranges) -> dict[int, Scalar]:
    """For each parameter that has one, a function that runs between 0 and 1 over its range."""
    found = {}
    for n, (symbol, low, high) in enumerate(ranges):
        if low is not None and high is not None:
            found[n] = (symbol**1 - low) / (high - low)
        elif low and symbol.is_positive:
            found[n] = low / symbol**1
    return found


def _bases(claim: RangeClaim) -> Iterator[tuple[list[Scalar], list[Sample]]]:
    """The monomials of each degree, and a grid that is finer near the ends, as Chebyshev's is."""
    ranges = claim.domain
    coordinates = _coordinates(ranges)
    centred = [ONE, *(2 * coordinate - 1 for coordinate in coordinates.values())]
    for degree in _DEGREES if coordinates else (0,):
        count = 2 * degree + 3
        if degree and count ** len(coordinates) > _MOST_POINTS:
            return
        nodes = (np.sin(np.linspace(0.01, np.pi / 2 - 0.01, count)) ** 2).tolist()
        axes = [nodes if n in coordinates else [0.5] for n in range(len(ranges))]
        places = (claim.place([from_float(x) for x in shares]) for shares in product(*axes))
        choices = combinations_with_replacement(centred, degree)
        yield [math.prod(choice, start=ONE) for choice in choices], claim.samples_at(places)


def _widest(
    face: Face, monomials: list[Scalar], grid: list[Sample], solve: Solve
) -> list[list[fmpq]] | None:
    """For each free variable, short coefficients that leave a margin at each point of the grid."""
    if not grid:
        return None
    own, parts = face.cone, []
    for sample in grid:
        rows = face.in_floats(sample)[0] * own.weights[:, None]
        powers = np.array([float(substitute(monomial, sample.place)) for monomial in monomials])
        parts.append(np.c_[rows[:, 0], np.kron(rows[:, 1:], powers)])
    cone = Cone(0, own.nonnegative * len(grid), own.psd * len(grid))
    scalars, blocks = zip(*(np.split(part, [own.nonnegative]) for part in parts), strict=True)
    scaled = without_units(np.concatenate([*scalars, *blocks]), cone)
    x = _inside(scaled.A, cone, solve)
    if x is None:
        return None
    x = x * scaled.columns / (x[0] * scaled.columns[0])
    for digits in _DIGITS:
        short = [to_digits(from_float(value), digits) for value in x.tolist()]
        if cone.lowest(scaled.A @ (np.array(short, dtype=float) / scaled.columns)) > 0:
            return [short[k : k + len(monomials)] for k in range(1, len(short), len(monomials))]
    return None


def _inside(A: Floats, cone: Cone, solve: Solve) -> Floats | None:
    """An x for which Ax lies inside the cone. Columns that depend on the others get 0."""
    order, distances = pivoted_columns(A)
    kept, x = order[distances > _ROUNDING * distances[0]], np.zeros(A.shape[1])
    margin = maximise_margin(A[:, kept], cone, solve)
    if margin.verdict != "feasible":
        return None
    x[kept] = margin.x
    return x
