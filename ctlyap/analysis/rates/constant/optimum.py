"""The best value of one variable of a small exact LMI, and a point near it in short numbers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.numbers import HALF, ONE, ZERO, from_float
from ctlyap.algebra.rationals import near, simple_constant
from ctlyap.algebra.ring import rational
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, FreeValues
from ctlyap.lmi.faces import decide
from ctlyap.lmi.leading import LeadingTerms
from ctlyap.lmi.margin import Solve
from ctlyap.lmi.reduction import is_plainly_infeasible
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import usable

OBJECTIVE = ANCHOR + 1
"""The variable whose best value is sought. It is never negative."""

_SPARSITY = 1e-4
"""The cost of a multiplier beside that of the objective, which makes a needless one vanish."""
_NEGLIGIBLE = 1e-4
_ROUGH_MARGIN = 0.3
"""A point need not be in the very middle to be rounded."""
_SLACKS = ((0.005, 0.04), (0.08, 0.2), (0.8, 1.2))
"""Ranges of the share by which the objective may be worse, ever wider of the mark."""


def short_between(low: float, high: float) -> fmpq:
    """A decimal of few digits in that range."""
    if low <= 0 <= high:
        return ZERO
    centre, place = from_float((low + high) / 2), math.ceil(math.log10(max(-low, high)))
    while True:
        unit = fmpq(10) ** place
        decimal = (centre / unit + HALF).floor() * unit
        if low <= float(decimal) <= high:
            return decimal
        place -= 1


def _holds(leading: LeadingTerms, point: FreeValues) -> bool:
    """Whether a point is feasible. Floats refuse most that are not, and far sooner."""
    x = np.array([float(point[k]) for k in leading.variables]) / leading.units
    error = 1e-12 * (np.abs(leading.A) @ np.abs(x)).max()
    return leading.cone.lowest(leading.A @ x) >= -error and leading.holds(point)


class Optimum:
    """The least objective, or with `sign` −1 the largest, when the anchor is 1.

    The LMI has `count` variables, of which the `multipliers` should mostly be 0. `unit` is a
    number of which the optimum may be a simple multiple. If it is sought only `roughly`, more of it
    is given up for short numbers.
    """

    def __init__(
        self,
        lmi: AsymptoticLmi,
        count: int,
        multipliers: Sequence[int],
        sign: int,
        unit: fmpq,
        solve: Solve,
        roughly: bool = False,
    ) -> None:
        self._lmi, self._count, self._multipliers = lmi, count, multipliers
        self._sign, self._unit, self._solve = sign, unit, solve
        self._roughly = roughly
        self.value: float | None = None
        """An engine's estimate of the optimum, if it found a point."""
        self.is_infeasible = is_plainly_infeasible(lmi)
        """Whether exact reasoning shows that there is no point."""
        if self.is_infeasible:
            return
        with np.errstate(all="ignore"):
            self._leading = leading = LeadingTerms(lmi)
            x = self._minimiser()
        if x is None:
            return
        self._x = x
        self._units = dict(zip(leading.variables, leading.units / leading.units[0], strict=True))
        self.value = self._at(x)[OBJECTIVE][0]

    def _minimiser(self) -> Floats | None:
        leading = self._leading
        if (basis := leading.basis()) is None:
            x = np.ones(len(leading.variables))
        else:
            weights = np.zeros(leading.cone.rows)
            for part, span in leading.spans():
                if part.constraint.name == OBJECTIVE:
                    weights[span] = self._sign
                elif part.constraint.name is not None:
                    weights[span] = _SPARSITY
            c = weights @ basis.Q
            y = usable(self._solve(leading.problem(c, basis)).x, len(c))
            if y is None:
                return None
            x = np.r_[1, basis.to_variables @ y]
        slack = leading.A @ x
        return x if leading.cone.lowest(slack) > -1e-6 * np.abs(slack).max() else None

    def _at(self, x: Floats) -> list[tuple[float, float]]:
        """Each variable's value at a scaled point, and the size that it would typically have."""
        point = dict(zip(self._leading.variables, x.tolist(), strict=True))
        found = []
        for k in range(self._count):
            form = self._lmi.reduced({k: ONE})
            terms = [(float(c) * self._units[j], point[j]) for j, c in form.items() if j in point]
            size = max((abs(c) for c, _ in terms), default=0.0)
            found.append((sum(c * value for c, value in terms), size))
        return found

    def point(self) -> list[fmpq] | None:
        """All variables, exactly: at the optimum if it is simple, and else a little short of it."""
        if self.value is None:
            return None
        values = self._at(self._x)
        zeros = [
            Combination({k: ONE})
            for k in self._multipliers
            if abs(values[k][0]) <= _NEGLIGIBLE * values[k][1]
        ]
        for objective, is_optimal in self._objectives(values[OBJECTIVE][1]):
            fixed = [Combination({OBJECTIVE: ONE}).add({ANCHOR: -objective})]
            found = self._rounded(values, fixed + zeros, is_optimal)
            if not is_optimal:
                found = found or self._inside(fixed + zeros) or self._inside(fixed)
            if found:
                return [rational(self._lmi.value({k: ONE}, found)) for k in range(self._count)]
        return None

    def _objectives(self, size: float) -> Iterator[tuple[fmpq, bool]]:
        """Values to try, each with whether it may be the optimum itself."""
        assert self.value is not None
        forced = self._lmi.reduced({OBJECTIVE: ONE})
        if forced.keys() <= {ANCHOR}:
            yield from ((rational(forced.get(ANCHOR, ZERO)), exact) for exact in (True, False))
            return
        is_clear = not self._roughly and self.value > 1e-7 * size
        if is_clear and (simple := simple_constant(self.value, self._unit)):
            yield simple, True
        value = self.value if self._sign < 0 else max(self.value, 1e-6 * size)
        for shares in _SLACKS[self._roughly :] if value > 0 else ():
            ends = sorted(value * (1 + share) ** self._sign for share in shares)
            yield short_between(*ends), False

    def _rounded(
        self, values: list[tuple[float, float]], equations: Iterable[Linear], in_fractions: bool
    ) -> FreeValues | None:
        """A feasible point that meets the equations, by rounding the variables they leave."""
        solved = Elimination(self._lmi.solved)
        solved.impose(equations)
        if ANCHOR in solved.solved:
            return None
        free = [k for k in self._leading.variables[1:] if k not in solved.solved]
        for error in (1e-3, 1e-5) if in_fractions else (0.1, 0.02, 3e-3, 3e-4, 1e-5):
            point = {ANCHOR: ONE}
            for k in free:
                value, size = values[k]
                radius = error * (abs(value) + size / 100)
                point[k] = (
                    near(value, radius)
                    if in_fractions
                    else short_between(value - radius, value + radius)
                )
            found = {k: solved.reduced({k: ONE}).at(point) for k in self._leading.variables}
            if _holds(self._leading, found):
                return found
        return None

    def _inside(self, equations: list[Linear]) -> FreeValues | None:
        """The same from a point well inside what the equations leave, which takes more solves."""
        lmi = self._lmi.copy()
        lmi.impose(equations)
        face = decide(lmi, lambda problem: self._solve(replace(problem, enough=_ROUGH_MARGIN)))
        if face.leading is None or face.inner is None:
            return None
        leading, x = face.leading, face.inner / face.inner[0]
        pairs = list(zip(x.tolist(), (leading.units / leading.units[0]).tolist(), strict=True))
        for digits in range(1, 15):
            ranges = (
                (value * unit, (abs(value) + 0.01) * unit / 10**digits) for value, unit in pairs
            )
            numbers = (short_between(centre - radius, centre + radius) for centre, radius in ranges)
            point = dict(zip(leading.variables, numbers, strict=True)) | {ANCHOR: ONE}
            if _holds(leading, point):
                return {k: lmi.value({k: ONE}, point) for k in self._leading.variables}
        return None
