"""The shortest cycle and the slowest spiral. Floats look for them, and check.py decides."""

import cmath
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ctlyap.analysis.slow.check import Complexes, Orbit, is_member
from ctlyap.analysis.slow.feasible import Solutions, solutions, states
from ctlyap.analysis.slow.loop import Loop
from ctlyap.sdp.cone import Floats


class _Effort(NamedTuple):
    """How finely the search looks."""

    lags: int
    """For a turn of the spiral."""
    lengths: int
    """Up to this length, cycles of every winding number are tried."""
    angles: int
    shares: tuple[float, ...]
    """The moduli of the first grid, as shares of the way from the least to the greatest."""
    stencil: int
    """The angles of each finer grid."""
    rounds: int


_ONE_CALL = _Effort(24, 30, 44, (0.02, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.95, 0.985), 13, 11)
_TWO_CALLS = _Effort(8, 9, 12, (0.05, 0.5, 0.85), 5, 3)
_MORE_CALLS = _Effort(6, 7, 7, (0.1, 0.7), 3, 2)


def _effort(loop: Loop) -> _Effort:
    return {1: _ONE_CALL, 2: _TWO_CALLS}.get(len(loop.calls), _MORE_CALLS)


def shortest_cycle(loop: Loop) -> Orbit | None:
    """A checked cycle, the shortest that was found."""
    effort = _effort(loop)
    short = range(2, effort.lengths + 1)
    turns = [Fraction(p, q) for q in short for p in range(1, q // 2 + 1) if math.gcd(p, q) == 1]
    long = np.geomspace(effort.lengths + 1, 2000, 2 * effort.lengths).round()
    turns += [Fraction(1, int(length)) for length in long]
    logs = 2j * math.pi * np.array(turns, dtype=float)
    found = solutions(loop, logs, effort.lags)
    for place in np.flatnonzero(found.exist)[:6].tolist():
        if orbit := _checked(loop, cmath.exp(logs[place]), turns[place], found, place):
            return orbit
    return None


def slowest_spiral(loop: Loop, low: float, high: float) -> Orbit | None:
    """A checked spiral, with about the largest log|z|, or a flow's Re(z), between those two."""
    for log, found, place in reversed(list(_ever_slower(loop, low, high))):
        z = cmath.exp(log) if loop.discrete else log
        short = complex(float(f"{z.real:.12g}"), float(f"{z.imag:.12g}"))
        if orbit := _checked(loop, short, None, found, place):
            return orbit
    return None


def _ever_slower(loop: Loop, low: float, high: float) -> Iterator[tuple[complex, Solutions, int]]:
    """Each best log z so far, from a grid and then from finer ones just above that point."""
    effort = _effort(loop)
    # Slow spirals of a badly conditioned problem turn about as slowly as they shrink.
    least = max(abs(low), abs(high)) / 4
    if loop.discrete:
        spread = _angles(min(least, 0.3), effort.angles)
        # Others lie in narrow peaks, about the angles of short cycles.
        peaks = 2 * math.pi / np.arange(3, effort.lengths // 2 + 1)
        angles = np.sort(np.concatenate([spread, peaks]))
    else:
        angles = spread = np.geomspace(least, max(_frequency(loop), 40 * least), effort.angles)
    heights = low + (high - low) * np.array(effort.shares)
    best = _highest(loop, heights[:, None] + 1j * angles)
    if best is None:
        return
    yield best[:3]
    log = best.log
    rise = 1.5 * (heights[heights > log.real].min(initial=high) - log.real)
    reach = (best.ties + 1) / 2 * float(np.interp(log.imag, spread, np.gradient(spread)))
    for _ in range(effort.rounds):
        rise = min(rise, high - log.real)
        if rise < 1e-5 * abs(log.real):
            return
        heights = log.real + rise * np.array([0.1, 0.3, 0.6, 0.9])
        best = _highest(loop, heights[:, None] + 1j * (log.imag + reach * _across(effort.stencil)))
        if best is None:
            rise, reach = rise / 5, reach / 2
            continue
        yield best[:3]
        has_room = best.log.real == heights[-1] or abs(best.log.imag - log.imag) > 0.7 * reach
        log = best.log
        rise *= 1 if has_room else 0.4
        reach *= max((best.ties + 2) / effort.stencil, 1 if has_room else 0.4)


def _frequency(loop: Loop) -> float:
    """Somewhat more than a flow turns on a quadratic of a few times the least curvature."""
    dynamics, points, _ = loop.floats
    curvature = 10 * float(loop.setting.components[loop.calls[0].function].mu)
    gain = curvature / (1 - curvature * points[0, -1])
    roots = np.linalg.eigvals(dynamics[:, :-1] + gain * dynamics[:, -1:] @ points[:, :-1])
    return 3 * float(abs(roots.imag).max())


def _across(count: int) -> Floats:
    return np.linspace(-1, 1, count)


def _angles(scale: float, count: int) -> Floats:
    """Angles up to π, at distances that grow from a share of `scale` until they are even."""
    fine = np.geomspace(scale, math.pi, 200)
    position = np.log(fine) + fine
    return np.asarray(np.interp(np.linspace(position[0], position[-1], count), position, fine))


class _Best(NamedTuple):
    log: complex
    found: Solutions
    place: int
    ties: int
    """The number of neighbours in its row that have a solution, itself among them."""


def _highest(loop: Loop, grid: Complexes) -> _Best | None:
    """In the last row of log z that has solutions, the middle of their longest run."""
    found = solutions(loop, grid.ravel(), _effort(loop).lags)
    places = np.flatnonzero(found.exist)
    if not places.size:
        return None
    places = places[places // grid.shape[1] == places[-1] // grid.shape[1]]
    run = max(np.split(places, np.flatnonzero(np.diff(places) > 1) + 1), key=len)
    place = int(run[len(run) // 2])
    return _Best(complex(grid.flat[place]), found, place, len(run))


def _checked(
    loop: Loop, z: complex, turn: Fraction | None, found: Solutions, place: int
) -> Orbit | None:
    """The orbit, in the fewest coordinates that pass the check, and from a point at distance 1."""
    outputs, values = found.at(place)
    measured = loop.floats[2] @ np.concatenate([states(loop, np.array([z]))[0] @ outputs, outputs])
    for rank in range(1, len(outputs) + 1):
        size = np.linalg.norm(measured[:rank]) or 1.0
        own = outputs[:, :rank] * np.exp(-1j * np.angle(measured[:rank])) / size
        orbit = Orbit(z, turn, own, values / size**2)
        if is_member(loop, orbit):
            return orbit
    return None
