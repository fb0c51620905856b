"""A fixed grid of decimals, so that a search ends at the same value whatever path it takes.

The line is cut into cells [n·h, (n + 1)·h). The step h is the largest number 10^e or 5·10^e that
fits within the width asked for at both ends of the cell. Powers of ten alone could be ten times
finer than is asked, which costs solves.

The ends of the cells are the grid's points, except the *round* ones, which are multiples of
1000·10^e. Feasibility often stops exactly at such a value, say 0.9, where the margin is 0 and no
probe decides. Two steps must fit across the gap that it leaves.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

_ROUND = 1000
_FINEST = 1e-14
"""Relative to a value, the least width that floats can divide into cells."""
_SHARE = 0.98
"""Of a width, so that rounding cannot leave two neighbours more than one width apart."""


class _Cell(NamedTuple):
    """[left, right) in units of 10^exponent."""

    left: int
    right: int
    exponent: int


@dataclass(frozen=True)
class DecimalGrid:
    """Points less than `width(u)` apart near each u; or all floats, where that is too fine."""

    width: Callable[[float], float]

    def floor(self, u: float) -> float:
        """The last point up to u."""
        cell = self._cell(u)
        if cell is None:
            return u
        end = _decimal(cell.left, cell.exponent)
        return end if cell.left % _ROUND else self.before(end)

    def before(self, u: float) -> float:
        """The last point below u."""
        return self.floor(math.nextafter(u, -math.inf))

    def after(self, u: float) -> float:
        """The first point above u."""
        cell = self._cell(u)
        if cell is None:
            return math.nextafter(u, math.inf)
        end = _decimal(cell.right, cell.exponent)
        return end if cell.right % _ROUND else self.after(end)

    def _cell(self, u: float) -> _Cell | None:
        width = self.width(u)
        if not max(_FINEST * abs(u), 1e-300) < width < math.inf:
            return None
        largest = math.floor(math.log10(width))
        for exponent in range(largest, largest - 3, -1):
            unit = 10.0**exponent
            whole = round(u / unit)
            if _decimal(whole, exponent) > u:
                whole -= 1
            for step in (5, 1):
                left = whole - whole % step
                right = left + step
                gap = unit * (step if left % _ROUND and right % _ROUND else 2 * step)
                if gap <= _SHARE * min(width, self.width(left * unit), self.width(right * unit)):
                    return _Cell(left, right, exponent)
        return None


def _decimal(n: int, exponent: int) -> float:
    """The float that prints as n·10^exponent."""
    return float(n * 10**exponent) if exponent >= 0 else n / int(10**-exponent)
