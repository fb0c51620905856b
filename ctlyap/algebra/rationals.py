"""Simple rationals: recognising one, and searching for the one at which feasibility ends."""

import math
from collections.abc import Callable
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.numbers import from_float
from ctlyap.lmi.margin import Verdict


def simplest(low: fmpq, high: fmpq) -> fmpq:
    """The rational of least denominator strictly between two others."""
    if low < 0:
        return fmpq(0) if high > 0 else -simplest(-high, -low)
    whole = low.floor()
    if whole + 1 < high:
        return fmpq(whole + 1)
    if low == whole:
        return whole + fmpq(1, (1 / (high - whole)).floor() + 1)
    return whole + 1 / simplest(1 / (high - whole), 1 / (low - whole))


def near(value: float, error: float) -> fmpq:
    """The simplest rational within `error` of `value`."""
    centre, radius = from_float(value), from_float(max(error, math.ulp(value)))
    return simplest(centre - radius, centre + radius)


class Edge(NamedTuple):
    """The largest feasible value found, if any, and the least infeasible one."""

    best: fmpq | None
    beyond: fmpq | None
    converged: bool


def largest_feasible(probe: Callable[[fmpq], Verdict], tol: float, guess: fmpq, unit: fmpq) -> Edge:
    """Search the positive multiples of `unit`, simple ones first, beginning with `guess`.

    Feasibility often ends with a jump at a simple rational, where a margin gives no warning. So
    each simple value is followed by a probe just on its other side.
    """
    step, verdicts = near(tol / 2, tol / 8), dict[fmpq, Verdict]()
    value, least = guess / unit, fmpq(1, 10**6)
    for count in range(80):
        verdicts[value] = probe(value * unit)
        low = max((v for v, verdict in verdicts.items() if verdict == "feasible"), default=fmpq(0))
        failed = sorted(v for v, verdict in verdicts.items() if verdict != "feasible" and v > low)
        high = failed[0] if failed else None
        # Next to a probe that decided nothing, a narrow bracket would be no better.
        width = 2 * step if high is None or verdicts[high] == "infeasible" else fmpq(1, 500)
        if low > 10**6 or (high is not None and high - low <= max(width * low, least * (not low))):
            break
        beside = value * (1 + step if value == low else 1 - step)
        if (value.q <= 12 or not count) and beside not in verdicts and value in (low, high):
            value = beside
        elif high is None:
            value = fmpq((2 * low).floor() + 1)
        elif not low:
            value = least
        else:
            margin = (high - low) * fmpq(3, 8) * int(count % 3 == 0 or low.q > 100)
            value = simplest(low + margin, high - margin)
    beyond = next((v for v in failed if verdicts[v] == "infeasible"), None)
    closed = beyond is not None and beyond - low <= 2 * step * low
    return Edge(low * unit if low else None, beyond and beyond * unit, closed)
