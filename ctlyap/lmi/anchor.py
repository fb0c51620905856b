"""Raises the anchor of a feasible point, which the largest margin tends to leave tiny."""

import numpy as np

from ctlyap.lmi.margin import Solve
from ctlyap.sdp.cone import Cone, Floats, shared_cone
from ctlyap.sdp.problem import Problem, usable


def with_larger_anchor(A: Floats, cone: Cone, x: Floats, solve: Solve) -> Floats:
    """A point inside the cone that differs from x only in variables of the first block alone."""
    if not cone.psd:
        return x
    end = cone.blocks[0].stop
    columns = np.flatnonzero(~A[end:].any(axis=0))
    linear = np.flatnonzero(A[cone.linear, columns].any(axis=1))
    if not (len(columns) and A[0, columns].any()):
        return x
    part = shared_cone(0, len(linear), cone.psd[:1])
    rows = np.concatenate([A[linear], A[cone.blocks[0]]])
    slack, moves = rows @ x, rows.take(columns, axis=1)
    size, units = np.abs(slack).max(), np.abs(moves).max(axis=0)
    c = -moves[0] / units
    problem = Problem(c / np.abs(c).max(), moves / units, slack / size, part, enough=0.02)
    step = usable(solve(problem).x, len(columns))
    if step is None:
        return x
    step = step * (0.95 * size / units)
    if not (moves[0] @ step > 0 and part.lowest(slack + moves @ step) > part.lowest(slack) / 40):
        return x
    result = x.copy()
    result[columns] += step
    return result
