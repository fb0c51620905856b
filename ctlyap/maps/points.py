"""The points of a sweep: a grid, or a list."""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ctlyap.algebra.numbers import Number
from ctlyap.errors import ModelError
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import Constants, constant
from ctlyap.maps.table import read_points
from ctlyap.sdp.cone import Floats

MAX_CELLS = 5_000_000
_MOST_NAMES = 20
type Values = str | Iterable[Number | str]


@dataclass(frozen=True, eq=False)
class Points:
    """A row of `values` for each cell. Each float stands for the decimal that it prints as."""

    names: tuple[str, ...]
    values: Floats
    shape: tuple[int, ...]
    """A grid's count for each name, or the length of a list."""


def _number(value: object, name: str, known: Constants) -> float:
    return float(constant(value, name, known))


def _require_count(count: int, most: int) -> None:
    if count > most:
        raise ModelError(f"a sweep has at most {MAX_CELLS} cells")


def _axis(name: str, values: Values, known: Constants, most: int = MAX_CELLS) -> Floats:
    if not isinstance(values, Iterable):
        raise ModelError(f"{name} needs a list of values, or LO:HI:COUNT")
    if not isinstance(values, str):
        numbers = [_number(value, name, known) for value in islice(values, most + 1)]
        _require_count(len(numbers), most)
        return np.array(numbers)
    parts = [part.strip() for part in values.split(":")]
    has_count = len(parts) > 2 and parts[2].isdecimal() and len(parts[2]) < 9
    count = int(parts[2]) if has_count else 0
    is_log = parts[3:] == ["log"]
    if not 0 < count <= MAX_CELLS or (len(parts) > 3 and not is_log):
        raise ModelError(
            f"write {name}=LO:HI:COUNT or {name}=LO:HI:COUNT:log, with COUNT from 1 to {MAX_CELLS}"
        )
    _require_count(count, most)
    low, high = (_number(part, name, known) for part in parts[:2])
    if not is_log:
        spaced = np.linspace(low, high, count)
        spaced[np.abs(spaced) < 1e-13 * abs(high - low)] = 0  # What rounding left of a 0.
    elif min(low, high) > 0:
        spaced = np.geomspace(low, high, count)
    else:
        raise ModelError(f"a logarithmic range of {name} needs positive ends")
    # Twelve digits make 0.3 of 0.30000000000000004.
    return np.array([low, *(float(f"{x:.12g}") for x in spaced[1:-1].tolist()), high][:count])


def _points(names: Iterable[str], values: Floats, shape: tuple[int, ...]) -> Points:
    plain = tuple(plain_name(name.strip()) for name in names)
    if len(set(plain)) < len(plain):
        raise ModelError(f"a name is varied twice among {', '.join(plain)}")
    if not len(values):
        raise ModelError("the sweep has no points")
    return Points(plain, values, shape)


def grid(vary: Mapping[str, Values], known: Constants) -> Points:
    """Every combination of the values. The last name changes fastest."""
    if len(vary) > _MOST_NAMES:
        raise ModelError(f"a grid varies at most {_MOST_NAMES} names")
    axes: list[Floats] = []
    for name, values in vary.items():
        axes.append(_axis(name, values, known, MAX_CELLS // max(1, math.prod(map(len, axes)))))
    shape = tuple(map(len, axes))
    columns = [column.ravel() for column in np.meshgrid(*axes, indexing="ij")]
    return _points(vary, np.column_stack(columns), shape)


def listed(
    points: str | os.PathLike[str] | Mapping[str, Values],
    names: Collection[str],
    known: Constants,
) -> Points:
    """The rows of a CSV file, in which `names` are looked for; or of columns by name."""
    if isinstance(points, str | os.PathLike):
        table = {n: np.array(c) for n, c in read_points(points, names, known, MAX_CELLS).items()}
    else:
        table = {name: _axis(name, points[name], known) for name in points}
    columns = list(table.values())
    if len(set(map(len, columns))) != 1:
        raise ModelError("the points need one or more columns, all of one length")
    return _points(table, np.column_stack(columns), (len(columns[0]),))


def with_whole_steps(points: Points, may_round: bool) -> Points:
    """The points, with each number of steps whole. Those of a range are rounded."""
    values, column = points.values.copy(), points.names.index("steps")
    values[:, column] = values[:, column].round()
    is_whole = may_round or np.array_equal(values, points.values)
    if not is_whole or values[:, column].min() < 1:
        raise ModelError("steps must be whole numbers from 1 on")
    return Points(points.names, values, points.shape)
