"""Multipliers in formulas, where the cancellation of the function values alone settles them.

That is one linear equation for each value. A basic solution has no more multipliers than there are
equations, as the proofs in textbooks do. Floats screen them all, and exact signs decide.
"""

import math
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.verification.claims import GAIN, GivenClaim, MultiplierLmi
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.lmi.asymptotic import ANCHOR
from ctlyap.sdp.cone import Floats

_MOST_BASES = 40_000
_MOST_SOLUTIONS = 200
_MOST_EXACT = 12
_ROUNDING = 1e-9


def basic_multipliers(claim: GivenClaim, table: MultiplierLmi, gain: Scalar) -> Found | None:
    """Those of the basic solution with the fewest that meets the condition with this gain."""
    count, size = len(table.multipliers), table.size
    values = _rows(table, [(i,) for i in range(len(table.condition.values))], gain)
    entries = _rows(table, [(max(i, j), min(i, j)) for i in range(size) for j in range(size)], gain)
    sample = claim.samples[-1]
    floats = (matrices.each(sample, rows).astype(float) for rows in (values, entries))
    for support in islice(_supports(table, *floats), _MOST_EXACT):
        solution = matrices.solve(values[:, support], -values[:, :1])
        if solution is None or not all(map(claim.is_positive, solution[:, 0])):
            continue
        point = matrices.zeros(1, 1 + count)[0]
        point[[0, *support]] = ONE, *solution[:, 0]
        if claim.is_semidefinite((entries @ point).reshape(size, size)):
            return dict(zip(table.multipliers, point[1:], strict=True))
    return None


def _rows(table: MultiplierLmi, keys: list[tuple[int, ...]], gain: Scalar) -> Matrix:
    """For each key, its constant and then its coefficient of each multiplier."""
    rows = matrices.zeros(len(keys), 1 + len(table.multipliers))
    for row, key in zip(rows, keys, strict=True):
        form = table.forms.get(key, Combination())
        row[0] = form.get(ANCHOR, ZERO) + form.get(GAIN, ZERO) * gain
        row[1:] = [form.get(k, ZERO) for k in range(GAIN + 1, GAIN + len(row))]
    return rows


def _supports(table: MultiplierLmi, values: Floats, entries: Floats) -> Iterator[list[int]]:
    """The columns of each basic solution that seems to do, the fewest first.

    Each function's values cancel by its own multipliers, so each has solutions of its own.
    """
    functions = np.array([name.partition("(")[0] for name in table.condition.values])
    points = np.eye(values.shape[1])[:1]
    for function in dict.fromkeys(functions):
        own = _basic_solutions(values[functions == function])[:_MOST_SOLUTIONS]
        points = (points[:, None] + own).reshape(-1, values.shape[1])
        points = points[np.argsort((points > 0).sum(axis=1), kind="stable")[:_MOST_BASES]]
    shape = (len(points), table.size, table.size)
    M, sizes = ((points @ part.T).reshape(shape) for part in (entries, abs(entries)))
    units = np.sqrt(sizes.diagonal(axis1=1, axis2=2)) + 1e-100
    least = np.linalg.eigvalsh(M / units[:, :, None] / units[:, None, :])[:, :1]
    for point in points[(least > -_ROUNDING).all(axis=1)]:
        yield np.flatnonzero(point)[1:].tolist()


def _basic_solutions(values: Floats) -> Floats:
    """The rows x ≥ 0 with values·(1, x) = 0 that use independent columns, the fewest first."""
    wanted, width = -values[:, 0], values.shape[1]
    used, noise = 1 + np.flatnonzero(values[:, 1:].any(axis=0)), _ROUNDING * abs(wanted).max()
    found = [np.zeros((int(not noise), width))]
    for count in range(1, len(values) + 1):
        if not 0 < math.comb(len(used), count) <= _MOST_BASES:
            break
        bases = np.array(list(combinations(used, count)))
        columns = values.T[bases]
        gram = columns @ columns.transpose(0, 2, 1)
        is_regular = np.linalg.det(gram) > _ROUNDING
        bases, columns = bases[is_regular], columns[is_regular]
        x = np.linalg.solve(gram[is_regular], (columns @ wanted)[..., None])
        errors = abs((x * columns).sum(axis=1) - wanted).max(axis=1)
        is_kept = (errors <= noise) & (x.min(axis=(1, 2)) > noise)
        found.append(np.zeros((is_kept.sum(), width)))
        np.put_along_axis(found[-1], bases[is_kept], x[is_kept, :, 0], axis=1)
    return np.concatenate(found)
