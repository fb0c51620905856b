"""Multipliers for a given V that are formulas, found by guessing which entries vanish.

Each guess is a linear equation over the ring of formulas. A solve at one sample orders and prunes
the guesses, all the samples screen what comes out, and exact signs have the last word.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Formula, Generator, Scalar
from ctlyap.algebra.semidefinite import squares
from ctlyap.analysis.verification.claims import GAIN, GivenClaim, MultiplierLmi
from ctlyap.analysis.verification.members import tight_directions
from ctlyap.analysis.verification.samples import Sample, projected
from ctlyap.builders.conditions import Unknown
from ctlyap.engines.protocol import Engine
from ctlyap.engines.solver import solve
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, FreeValues
from ctlyap.model.measures import NAMED
from ctlyap.sdp.cone import Cone, Floats
from ctlyap.sdp.problem import LmiError, Problem

_MOST_GUESSES = 60
_MODERATE = 3
"""Units within so many powers of ten need no scaling."""
_LARGEST_FACTORED = 6
_POSITION = Generator("symbol", name="position on the line")
"""It stands for a face's last free variable. No formula of the user's can hold this name."""


class Multipliers(NamedTuple):
    """What meets a condition at all times."""

    gain: Scalar
    multipliers: dict[Unknown, Scalar]


def in_formulas(
    claim: GivenClaim, table: MultiplierLmi, gain: Scalar | None, engine: Engine
) -> Multipliers | None:
    """The multipliers for this gain. A gain of None asks for a large positive one."""
    forced = _forced(claim, table, gain)
    if not claim.samples:
        return None
    for attempt in table.attempts():
        search, lmi = _Search(claim, engine, seeks_gain=gain is None), attempt.lmi(gain)
        lmi.impose(forced)
        for line in search.lines(lmi):
            for point in search.points_on(line):
                if search.holds(line, point):
                    return Multipliers(line.gain(point), table.solution(line.lmi, point))
    return None


def _forced(claim: GivenClaim, table: MultiplierLmi, gain: Scalar | None) -> list[Linear]:
    """What must vanish because a member meets the condition with equality, before any gain.

    Where V is 0, so is any floor times a measure that is never negative.
    """
    has_floor = claim.setting.rest and claim.setting.measure in NAMED
    if not claim.setting.system.discrete or not (gain == 0 or has_floor):
        return []
    directions = tight_directions(claim.setting, table)
    return [form for direction in directions for form in table.times(direction)]


def largest_gains(
    claim: GivenClaim, table: MultiplierLmi, samples: Iterable[Sample], engine: Engine
) -> list[float]:
    """At each sample, an estimate of the largest gain, which is 0 if there is none."""
    lmi = table.lmi()
    lmi.impose(_forced(claim, table, None))
    lmi.settle()
    face, found = Face(lmi), []
    for sample in samples:
        A, gains = face.unitless(sample)
        can_gain = ANCHOR not in lmi.solved and gains.any()
        x = _solved(A, face.cone, gains[1:], engine) if can_gain and face.free else np.ones(1)
        found.append(max(0.0, float(gains @ x)) if can_gain and x is not None else 0.0)
    return found


def critical_samples(claim: GivenClaim, table: MultiplierLmi, engine: Engine) -> list[Sample]:
    """Samples between the times at which the condition may begin or cease to hold.

    If its equalities leave at most one multiplier free, no such time is missed. With more, these
    are the times at which one of the guesses begins or ceases to work.
    """
    if not claim.samples or (len(claim.field.generators) != 1 and not claim.setting.ranges):
        return []
    functions = [c for form in table.forms.values() for c in form.values()]
    for line in _Search(claim, engine, seeks_gain=False).lines(table.lmi(ZERO)):
        functions += projected(line.functions(), _POSITION)
    return claim.samples_at(claim.places_between(functions))


class Face:
    """An LMI with some guesses imposed, on its rows that do not vanish."""

    def __init__(self, lmi: AsymptoticLmi) -> None:
        self.lmi, self.blocks = lmi, list[list[list[Linear]]]()
        for constraint in lmi.constraints:
            if kept := lmi.orders(constraint):
                entries = [[lmi.cleaned(constraint.entry(i, j)) for j in kept] for i in kept]
                self.blocks.append([[e.get(ZERO, Combination()) for e in row] for row in entries])
        self.forms = [form for rows in self.blocks for form in _lower_triangle(rows)]
        self.free = sorted({variable for form in self.forms for variable in form} - {ANCHOR})

    @property
    def cone(self) -> Cone:
        """That of the forms."""
        return Cone(0, len(self.blocks) - 1, (len(self.blocks[-1]),))

    def in_floats(self, sample: Sample) -> tuple[Floats, Floats]:
        """The forms and the gain at a sample, as rows on the constant 1 and the free variables."""
        forms, variables = [*self.forms, self.lmi.reduced({GAIN: ONE})], (ANCHOR, *self.free)
        rows = np.array([[_estimate(f.get(k, ZERO), sample) for k in variables] for f in forms])
        return rows[:-1], rows[-1]

    def unitless(self, sample: Sample) -> tuple[Floats, Floats]:
        """The same, with each variable and each row of a matrix in its own unit.

        The units bring the entries' logarithms nearest to 0. Moderate data are left as they are.
        """
        A, gains = self.in_floats(sample)
        firsts = np.cumsum([0, *map(len, self.blocks)])
        sides = np.concatenate(
            [
                np.array(np.tril_indices(len(rows))).T + n
                for rows, n in zip(self.blocks, firsts[:-1], strict=True)
            ]
        )
        on_rows, on_columns = np.eye(firsts[-1])[sides].sum(axis=1), np.eye(A.shape[1])[:, 1:]
        i, j = np.nonzero(A)
        effects = np.c_[on_rows[i], on_columns[j]]
        powers = np.linalg.lstsq(effects, -np.log10(np.abs(A[i, j])))[0]
        if np.abs(powers).max() < _MODERATE:
            return A, gains
        rows, columns = on_rows @ powers[: firsts[-1]], on_columns @ powers[firsts[-1] :]
        return A * 10 ** np.add.outer(rows, columns), gains * 10**columns

    def gain(self, point: FreeValues) -> Scalar:
        """The gain at a point."""
        return self.lmi.value({GAIN: ONE}, point)

    def matrices(self, point: FreeValues) -> list[list[list[Scalar]]]:
        """The constraints' matrices at a point."""
        return [[[form.at(point) for form in row] for row in rows] for rows in self.blocks]

    def point(self, position: Scalar) -> FreeValues:
        """With at most one free variable: the point at which that has this value."""
        return {ANCHOR: ONE} | dict.fromkeys(self.free, position)

    def functions(self) -> list[Scalar]:
        """The entries and the pivots, as functions of that variable. Their signs decide."""
        found = []
        for matrix in self.matrices(self.point(_POSITION**1)):
            pivots = squares(matrix) if len(matrix) <= _LARGEST_FACTORED else None
            found += _lower_triangle(matrix)
            found += [weight for weight, _ in pivots or ()]
        return found


def _lower_triangle[Entry](rows: list[list[Entry]]) -> list[Entry]:
    return [entry for i, row in enumerate(rows) for entry in row[: i + 1]]


class _Search:
    """A depth-first search through the guesses."""

    def __init__(self, claim: GivenClaim, engine: Engine, seeks_gain: bool) -> None:
        self.claim, self.samples = claim, claim.samples
        self.engine, self.seeks_gain = engine, seeks_gain
        self._seen: set[str] = set()

    def lines(self, lmi: AsymptoticLmi) -> Iterator[Face]:
        """Faces of the LMI that have at most one free variable."""
        lmi.settle()
        if ANCHOR in lmi.solved or (self.seeks_gain and not lmi.reduced({GAIN: ONE})):
            return
        face = Face(lmi)
        A, gains = face.in_floats(self.samples[-1])
        if (key := str((face.free, A.tolist()))) in self._seen or len(self._seen) > _MOST_GUESSES:
            return
        self._seen.add(key)
        if len(face.free) < 2:
            yield face
            return
        if self.claim.setting.rest:
            A, gains = face.unitless(self.samples[-1])
        for guess in self._guesses(face, A, gains):
            smaller = lmi.copy()
            smaller.impose(guess)
            yield from self.lines(smaller)

    def _guesses(self, face: Face, A: Floats, gains: Floats) -> Iterator[list[Linear]]:
        """Sets of forms that may vanish, first those that nearly do in a solution at the sample."""
        x = _solved(A, face.cone, gains[1:], self.engine)
        if x is None:
            return
        if self.claim.setting.rest and not self.seeks_gain:
            yield self._unused(face, A)
        sizes = _relative_sizes(A, x)
        order = np.argsort(sizes.round(4), kind="stable")
        rows = [i for i in order if face.forms[i].keys() - {ANCHOR}]
        active = [face.forms[i] for i in rows if sizes[i] < 1e-4]
        yield active
        yield from ([form] for form in active[:3])
        if len(self.samples) == 1:  # Nothing varies, so all but one variable may be rounded.
            values = (near(value, 1e-5 * abs(value) + 1e-9) for value in x[2:].tolist())
            pairs = zip(face.free[1:], values, strict=True)
            yield [Combination({k: ONE}).add({ANCHOR: -value}) for k, value in pairs]
        yield from ([face.forms[i]] for i in rows)

    def _unused(self, face: Face, A: Floats) -> list[Linear]:
        """The multipliers that vanish where their sum is least. A method's proof needs few."""
        count, A = len(face.blocks) - 1, A * face.cone.weights[:, None]
        costs = (A[:count] / np.linalg.norm(A[:count], axis=1)[:, None].clip(1e-300)).sum(axis=0)
        try:
            problem = Problem(costs[1:], A[:, 1:], A[:, 0], face.cone)
            x = solve(problem, self.engine, retry=False).x
        except LmiError:
            x = None
        if x is None:
            return []
        sizes = _relative_sizes(A, np.append(1, x))
        return [form for form, size in zip(face.forms[:count], sizes, strict=False) if size < 1e-4]

    def points_on(self, line: Face) -> Iterator[FreeValues]:
        """Those at which an entry or a pivot vanishes, and then those halfway between."""
        if not line.free:
            yield line.point(ZERO)
            return
        roots = list(dict.fromkeys(r for function in line.functions() for r in _roots(function)))
        points = [line.point(root) for root in roots]
        if self.seeks_gain:
            points.sort(key=lambda point: -_estimate(line.gain(point), self.samples[-1]))
        yield from points
        for first, second in combinations(roots[:8], 2):
            yield line.point((first + second) / 2)

    def holds(self, face: Face, point: FreeValues) -> bool:
        """Whether the point is feasible at all times, and any gain that is sought is positive."""
        matrices = face.matrices(point)
        if not all(_may_be_semidefinite(M, sample) for sample in self.samples for M in matrices):
            return False
        if self.seeks_gain and not self.claim.is_positive(face.gain(point)):
            return False
        return all(self.claim.is_semidefinite(np.array(M, dtype=object)) for M in matrices)


def _solved(A: Floats, cone: Cone, gains: Floats, engine: Engine) -> Floats | None:
    """The point of largest gain, or else of largest margin, with its constant 1 first."""
    A = A * cone.weights[:, None]
    with_margin = np.c_[A[:, 1:], -cone.identity]
    try:
        problem = Problem(np.r_[np.zeros(len(gains)), -1.0], with_margin, A[:, 0], cone)
        widest = solve(problem, engine, retry=False).x
        if widest is None or widest[-1] < -1e-6 * np.abs(A[:, 0]).max():
            return None
        if gains.any():
            best = solve(Problem(-gains, A[:, 1:], A[:, 0], cone), engine, retry=False)
            if best.status != "unbounded" and best.x is not None:
                return np.append(1, best.x)
    except LmiError:
        return None
    return np.append(1, widest[:-1])


def _relative_sizes(A: Floats, x: Floats) -> Floats:
    """Each entry of Ax, beside the terms that it is the sum of."""
    terms: Floats = np.abs(A) @ np.maximum(np.abs(x), 1e-2)
    sizes: Floats = np.abs(A @ x) / np.maximum(terms, 1e-300)
    return sizes


def _estimate(value: Scalar, sample: Sample) -> float:
    try:
        return float(sample(value))
    except ArithmeticError:
        return 0.0


def _may_be_semidefinite(matrix: list[list[Scalar]], sample: Sample) -> bool:
    try:
        floats = np.array([[float(sample(entry)) for entry in row] for row in matrix])
    except ArithmeticError:
        return False
    units = np.sqrt(np.abs(floats.diagonal())) + 1e-12
    return not np.linalg.eigvalsh(floats / np.outer(units, units))[0] < -1e-9


def _roots(function: Scalar) -> Iterator[Scalar]:
    """In the position on a line: each linear factor's root, and each quadratic one's vertex."""
    if not isinstance(function, Formula) or _POSITION not in function.field.generators:
        return
    k = function.field.generators.index(_POSITION)
    for factor, _ in factored(function.top)[1]:
        linear = factor.derivative(k) if factor.degrees()[k] == 2 else factor
        if linear.degrees()[k] == 1:
            yield function.field.quotient(-linear.subs({k: 0}), linear.derivative(k))
