"""Points of a range, at which floats say where to look."""

from itertools import product

import numpy as np
from flint import fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.ring import Scalar
from ctlyap.model.setting import Setting
from ctlyap.sdp.cone import Floats

_SHARES = tuple(fmpq(n, 1000) for n in (430, 30, 960, 170, 790, 2, 997))
"""How far along its range a parameter is taken."""
_MOST_POINTS = 150


def points_of(setting: Setting) -> list[Point]:
    """A grid on the ranges. It starts near the middle, where floats do best."""
    count = len(setting.ranges)
    depth = max(n for n in range(1, len(_SHARES) + 1) if n**count <= _MOST_POINTS)
    places = sorted(product(range(depth), repeat=count), key=lambda place: max([0, *place]))
    return [setting.ranges.point([_SHARES[n] for n in place]) for place in places]


def generic(setting: Setting, point: Point) -> Point:
    """A point nearby, at which no parameter is a simple number, or a simple multiple of another."""
    for size in (fmpq(1, 97), fmpq(-1, 9973)):
        moved = {s: value * (1 + size / n) for n, (s, value) in enumerate(point.items(), 1)}
        if setting.ranges.contains(moved):
            return moved
    return point


def value_at(value: Scalar, point: Point) -> float:
    """The value there, or NaN if it has none."""
    return balls.to_float(value, {symbol.name: number for symbol, number in point.items()})


def matrix_at(matrix: Matrix, point: Point) -> Floats:
    """The same for each entry."""
    values = {entry: value_at(ZERO + entry, point) for entry in set(matrix.flat)}
    return np.array([values[entry] for entry in matrix.flat], dtype=float).reshape(matrix.shape)
