"""Multipliers for a given V that are formulas, found by guessing which entries vanish.

Each guess is a linear equation over the field of formulas. A solve at one sample orders and prunes
the guesses, all the samples screen what comes out, and exact signs have the last word.
"""

from collections.abc import Iterator
from itertools import combinations, count
from typing import Any

import numpy as np

from ctlyap.algebra.field import Ratio
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.rationals import near
from ctlyap.algebra.semidefinite import squares
from ctlyap.algebra.signs import Range
from ctlyap.analysis.verification.claims import FIXED, GAIN, SPARE, Claim, Form, Table
from ctlyap.analysis.verification.members import tight_directions
from ctlyap.builders.conditions import Unknown
from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import solve
from ctlyap.lmi.asymptotic import (
    AsymptoticLmi,
    Constraint,
)
from ctlyap.proof.varying import semidefinite
from ctlyap.sdp.cone import Cone, Floats
from ctlyap.sdp.problem import LmiError, Problem

_MOST_GUESSES = 60
_LARGEST_FACTORED = 6


def in_formulas(
    claim: Claim, table: Table, gain: Any, engine: Engine
) -> tuple[Any, dict[Unknown, Any]] | None:
    """The gain and the multipliers. A gain of None asks for a large positive one."""
    field = claim.terms.field
    forced = []
    if claim.setting.system.discrete and gain is not None and not gain:
        directions = tight_directions(claim.setting, table, field)
        forced = [form for direction in directions for form in table.times(direction)]
    for attempt in table.attempts() if claim.samples else ():
        search = _Search(claim, engine, gain is None)
        lmi = attempt.lmi(gain and field(gain), field(1))
        lmi.impose(forced)
        for face, point in search.points(lmi):
            if search.holds(face, point):
                values = table.solution(face, point).items()
                return search.gain(face, point).formula, {u: field(v).formula for u, v in values}
    return None


def _rows(lmi: AsymptoticLmi, matrix: Constraint) -> list[list[Form]]:
    kept = lmi.orders(matrix)
    return [[lmi.cleaned(matrix.entry(i, j)).get(ZERO, {}) for j in kept] for i in kept]


def _with(lmi: AsymptoticLmi, forms: list[Form]) -> AsymptoticLmi:
    """A copy in which the forms vanish."""
    result = lmi.copy()
    result.impose(forms)
    return result


class _Search:
    def __init__(self, claim: Claim, engine: Engine, gaining: bool) -> None:
        assert claim.timing is not None
        self.field, self.samples, self.times = (
            claim.terms.field,
            claim.samples,
            Range(*claim.timing[1:]),
        )
        self.engine, self.gaining = engine, gaining
        self.one: Any = self.field(1)
        self.guesses, self.seen = count(), set[str]()

    def gain(self, lmi: AsymptoticLmi, point: Form) -> Ratio:
        """The gain at a point."""
        return self.field(lmi.value({GAIN: self.one}, point))

    def points(self, lmi: AsymptoticLmi) -> Iterator[tuple[AsymptoticLmi, Form]]:
        """Faces of the LMI, each with values for its free variables."""
        lmi.settle()
        one = self.one
        if FIXED in lmi.solved or (self.gaining and not lmi.reduced({GAIN: one})):
            return
        blocks = [rows for matrix in lmi.constraints if (rows := _rows(lmi, matrix))]
        forms = [form for rows in blocks for i, row in enumerate(rows) for form in row[: i + 1]]
        free = sorted({variable for form in forms for variable in form} - {FIXED})
        at_sample = [{k: self._estimate(c) for k, c in form.items()} for form in forms]
        if str(at_sample) in self.seen or next(self.guesses) > _MOST_GUESSES:
            return
        self.seen.add(str(at_sample))
        if len(free) < 2:
            yield from ((lmi, point) for point in self._on_line(lmi, blocks, free))
            return
        A = np.array([[form.get(k, 0.0) for k in (FIXED, *free)] for form in at_sample])
        gain = lmi.reduced({GAIN: one})
        gains = np.array([self._estimate(gain.get(k, 0)) for k in free])
        x = self._solved(A, Cone(0, len(blocks) - 1, (len(blocks[-1]),)), gains)
        if x is None:
            return
        sizes = np.abs(A @ x) / np.maximum(np.abs(A) @ np.maximum(np.abs(x), 1e-2), 1e-300)
        order = [i for i in np.argsort(sizes.round(4), kind="stable") if forms[i].keys() - {FIXED}]
        rounded = [
            Combination({k: one}).add({FIXED: one}, -near(value, 1e-5 * abs(value) + 1e-9))
            for k, value in zip(free, x[1:].tolist(), strict=True)
        ]
        active = [forms[i] for i in order if sizes[i] < 1e-4]
        options = [active, *([form] for form in active[:3])]
        options += [rounded[1:]] * (len(self.samples) == 1)
        for guess in (*options, *([forms[i]] for i in order)):
            yield from self.points(_with(lmi, guess))

    def _solved(self, A: Floats, cone: Cone, gains: Floats) -> Floats | None:
        """The point of largest gain, or else of largest margin, with its constant 1 first."""
        A = A * cone.weights[:, None]
        margin = np.r_[np.zeros(len(gains)), -1.0]
        try:
            widest = solve(
                Problem(margin, np.c_[A[:, 1:], -cone.identity], A[:, 0], cone),
                self.engine,
                retry=False,
            )
            if widest.x is None or widest.x[-1] < -1e-6 * np.abs(A[:, 0]).max():
                return None
            best = None
            if gains.any():
                best = solve(Problem(-gains, A[:, 1:], A[:, 0], cone), self.engine, retry=False)
        except LmiError:
            return None
        usable = best is not None and best.status != "unbounded"
        return np.append(1, best.x if best and usable and best.x is not None else widest.x[:-1])

    def _on_line(
        self, lmi: AsymptoticLmi, blocks: list[list[list[Form]]], free: list[int]
    ) -> Iterator[Form]:
        """Values of the last free variable at which an entry or a pivot vanishes, or in between."""
        one = self.one
        if not free:
            yield {FIXED: one}
            return
        line: Form = {FIXED: one, free[0]: self.field(SPARE)}
        functions = []
        for rows in blocks:
            gram = [[self.field(lmi.value(form, line)) for form in row] for row in rows]
            pivots = squares(gram) if len(gram) <= _LARGEST_FACTORED else None
            functions += [entry for i, row in enumerate(gram) for entry in row[: i + 1]]
            functions += [weight for weight, _ in pivots or ()]
        found = {str((r.top, r.bottom)): r for f in functions for r in self._roots(f)}
        roots = list(found.values())
        points = [{FIXED: one, free[0]: value} for value in roots]
        if self.gaining:
            points.sort(key=lambda point: -self._estimate(self.gain(lmi, point)))
        yield from points
        for first, second in combinations(roots[:8], 2):
            yield {FIXED: one, free[0]: (first + second) / 2}

    def _estimate(self, value: Any) -> float:
        try:
            return float(self.samples[-1](value))
        except ArithmeticError:
            return 0.0

    def _roots(self, function: Ratio) -> Iterator[Ratio]:
        """The root of each linear factor, and the vertex of each quadratic one."""
        k, unit = self.field.generators.index(SPARE), self.one.top
        for factor, _ in function.top.factor()[1] if function.top.degrees()[k] > 0 else ():
            linear = factor.derivative(k) if factor.degrees()[k] == 2 else factor
            if linear.degrees()[k] == 1:
                constant = Ratio(self.field, -linear.subs({k: 0}), unit)
                yield constant / Ratio(self.field, linear.derivative(k), unit)

    def holds(self, lmi: AsymptoticLmi, point: Form) -> bool:
        """Whether the point is feasible at all times, and any gain that is sought is positive."""
        grams = [
            [[self.field(lmi.value(form, point)) for form in row] for row in _rows(lmi, matrix)]
            for matrix in lmi.constraints
        ]
        entries = [entry for gram in grams for row in gram for entry in row]
        try:
            for sample, gram in ((s, gram) for s in self.samples for gram in grams if gram):
                floats = np.array([[float(sample(entry)) for entry in row] for row in gram])
                units = np.sqrt(np.abs(floats.diagonal())) + 1e-12
                if np.linalg.eigvalsh(floats / np.outer(units, units))[0] < -1e-9:
                    return False
        except ArithmeticError:
            return False
        return (
            (not self.gaining or self.times.sign(self.gain(lmi, point), strict=True) == 1)
            and all(semidefinite(gram, self.times) for gram in grams)
            and all(
                self.times.sign(Ratio(self.field, e.bottom, self.one.top), True) for e in entries
            )
        )
