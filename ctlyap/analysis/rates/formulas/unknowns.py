"""Formulas for V and the multipliers, once the rate is a formula.

The proofs form a convex cone that moves with the parameters. A formula must pick one proof from it
at each point, and linear equations do that without leaving the rational functions:

    an unknown is 0,
    the runs of a mode lie in the kernel of a condition's matrix,
    an entry of that matrix is 0.

Floats add one such equation after another, for as long as a proof remains at a few points, until
only its scale is free. The equations are then solved in formulas. If that solution fails at another
point, the choice is made again with that point too. Only the verifier accepts an outcome.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.rates.formulas.face import Entries, Equation, Face, Sample, Tie
from ctlyap.analysis.rates.formulas.modes import impulses, modes_of, runs_of_search
from ctlyap.analysis.rates.formulas.points import generic, matrix_at, points_of, value_at
from ctlyap.analysis.rates.formulas.ties import factors_of, tie_on
from ctlyap.builders.assembly import effects, evaluate
from ctlyap.builders.conditions import FLOOR, Place, Unknown
from ctlyap.errors import TooHard
from ctlyap.lmi.margin import Solve
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_DECREASE = 1
"""The number of that condition."""
_MOST_SAMPLES = 4
_POINTS_FOR_TIES = 12
_MOST_UNKNOWNS = 150


def in_formulas(
    draft: Certificate, fixed: Mapping[Unknown, Scalar], solve: Solve
) -> Certificate | None:
    """The draft with a formula for each unknown that is not `fixed`, if that verifies.

    The draft's own values are ignored. None shows nothing.
    """
    if len(draft.inequalities.template.unknowns) > _MOST_UNKNOWNS:
        return None
    try:
        with np.errstate(all="ignore"):
            return next(_proofs(draft, fixed, solve), None)
    except TooHard, np.linalg.LinAlgError:
        return None


def always_zero(draft: Certificate, solve: Solve) -> tuple[list[int], list[list[int]]]:
    """What seems to vanish in every proof: these unknowns, and these rows of each matrix."""
    conditions = draft.inequalities.template.conditions
    identities = [matrices.identity(len(condition.basis)) for condition in conditions]
    rows = [Entries(n, whole, row[None]) for n, whole in enumerate(identities) for row in whole]
    point = generic(draft.setting, points_of(draft.setting)[0])
    try:
        with np.errstate(all="ignore"):
            forced = _Choice(
                [Face.whole(Sample(draft, {FLOOR: ONE}, point), solve)], rows
            ).equations
    except np.linalg.LinAlgError:
        forced = []
    zero_rows: list[list[int]] = [[] for _ in conditions]
    for equation in forced:
        if isinstance(equation, Entries):
            zero_rows[equation.condition] += np.flatnonzero(equation.right).tolist()
    return [equation - 1 for equation in forced if isinstance(equation, int)], zero_rows


def _proofs(
    draft: Certificate, given: Mapping[Unknown, Scalar], solve: Solve
) -> Iterator[Certificate]:
    fixed = given or {FLOOR: ONE}
    points = [generic(draft.setting, point) for point in points_of(draft.setting)]
    kernels = _kernels(draft)

    @cache
    def face(number: int) -> Face:
        return Face.whole(Sample(draft, fixed, points[number]), solve)

    def solved(equations: list[Equation]) -> Certificate | int | None:
        """A proof; or else the number of a point at which the equations leave none."""
        found = _solved(draft, fixed, equations)
        if found is None or (failing := _failing_point(found, points)) is not None:
            return failing if found else None
        found = found if given else _in_shortest_scale(found)
        return found if verify(found).status == "proved" else None

    numbers, loose = [0], []
    for order in _orders(draft, kernels):
        while True:
            choice = _Choice(list(map(face, numbers)), kernels)
            if not choice.is_feasible:
                return
            if not choice.narrow(order):
                loose.append(choice)
                break
            outcome = solved(choice.equations)
            if isinstance(outcome, Certificate):
                yield outcome
            if not isinstance(outcome, int) or outcome in numbers or len(numbers) == _MOST_SAMPLES:
                break
            numbers.append(outcome)

    # The equations left some unknowns free, so those are tied to simple formulas.
    numbers += range(0, len(points), len(points) // _POINTS_FOR_TIES + 1)
    for choice in sorted(loose, key=lambda choice: choice.dimension):
        equations = _tied(choice.equations, list(map(face, set(numbers))), factors_of(draft))
        if equations and isinstance(outcome := solved(equations), Certificate):
            yield outcome


def _tied(equations: list[Equation], faces: list[Face], factors: list[Scalar]) -> list[Equation]:
    """The equations, with ties that leave one proof on each face. Empty if none are found."""
    while True:
        narrowed = [face.imposing(equations) for face in faces]
        if narrowed[0].dimension == 1:
            return equations
        tie = tie_on(narrowed, factors) if all(face.is_feasible for face in narrowed) else None
        if tie is None:
            return []
        equations = [*equations, tie]


def _kernels(draft: Certificate) -> list[Entries]:
    """For each condition: that a mode's runs, or one basis vector, lie in its kernel."""
    setting, found = draft.setting, []
    modes = modes_of(setting)
    for n, condition in enumerate(draft.inequalities.template.conditions):
        width = len(condition.basis)
        identity = matrices.identity(width)
        spaces = [identity[[i]] for i in range(width)]
        if condition.name != "psd":
            runs = [mode.runs(width) for mode in modes]
            if setting.system.searches:
                runs = list(runs_of_search(setting, draft.decay, width))
            spaces = [*runs, *impulses(setting, width), *spaces]
        found += [Entries(n, identity, space) for space in spaces if space.size]
    return found


def _orders(draft: Certificate, kernels: list[Entries]) -> Iterator[list[Equation]]:
    """The equations, with the most welcome first: for a short V, and then for a short decrease."""
    template = draft.inequalities.template
    number = {unknown: k for k, unknown in enumerate(template.unknowns, 1)}
    products, weights = ([k for u, k in number.items() if u.group == g] for g in ("P", "weights"))
    products.reverse()  # The later ones hold outputs.
    V = products + weights if draft.setting.measure == "value" else weights[::-1] + products
    by_condition = [
        [number[unknown] for unknown in sorted(c.places, key=lambda u: _likelihood(c.places[u]))]
        for c in template.conditions
    ]
    multipliers = [k for own in by_condition for k in own]
    entries = [
        Entries(n, u[None], v[None])
        for n, condition in enumerate(template.conditions)
        for u, v in combinations(matrices.identity(len(condition.basis)), 2)
    ]
    of_decrease = [kernel for kernel in kernels if kernel.condition == _DECREASE]
    yield [*V, *multipliers, *kernels, *entries]
    yield [*by_condition[_DECREASE], *of_decrease, *multipliers, *V, *kernels, *entries]
    yield [*of_decrease, *multipliers, *V, *kernels, *entries]


def _likelihood(place: Place) -> tuple[int, int]:
    """Proofs tend to use inequalities with x*, or between neighbours; and the early ones."""
    _, first, second = place
    if first is None or second is None:
        return 0, -(first or second or 0)
    return -abs(first - second) - 1, -first


class _Choice:
    """Equations that leave a proof at each sample."""

    def __init__(self, faces: list[Face], kernels: Sequence[Entries]) -> None:
        self._may_be_needed: list[Equation] = [*faces[0].sample.signed, *kernels]
        self._faces, self.equations = faces, list[Equation]()
        self.is_feasible = self._take([])

    @property
    def dimension(self) -> int:
        """That of the proofs which are left, the scale included."""
        return self._faces[0].dimension

    def narrow(self, order: Sequence[Equation]) -> bool:
        """Take each equation that can be had, until one proof is left; False if more are."""
        for equation in order:
            if self.dimension > 1:
                self._take([equation])
        return self.dimension == 1

    def _take(self, equations: list[Equation]) -> bool:
        """Add the equations and those that they force, if a proof remains."""
        faces = [face.imposing(equations) for face in self._faces]
        if equations and faces[0] is self._faces[0]:
            if isinstance(equations[0], int):  # It costs nothing, and spares exact work.
                self.equations += equations
            return True
        if not all(face.is_feasible for face in faces):
            return False
        while forced := self._forced(faces):
            smaller = [face.imposing(forced) for face in faces]
            if not all(face.is_feasible for face in smaller):
                return not equations
            faces, equations = smaller, equations + forced
        self._faces = faces
        self.equations += equations
        return True

    def _forced(self, faces: list[Face]) -> list[Equation]:
        """The new equations that every proof seems to obey."""
        if all(face.has_interior for face in faces):
            return []
        return [
            equation
            for equation in self._may_be_needed
            if all(face.seems_to_need(equation) for face in faces)
            if faces[0].imposing([equation]) is not faces[0]
        ]


def _solved(
    draft: Certificate, fixed: Mapping[Unknown, Scalar], equations: list[Equation]
) -> Certificate | None:
    """The solution of the equations in formulas, with the scale at 1, if there is just one."""
    template, signals, constants = draft.inequalities
    zero = {equation for equation in equations if isinstance(equation, int)}
    forms: dict[Unknown, Linear] = {
        unknown: Combination({0: ONE}) * fixed[unknown]
        if unknown in fixed
        else Combination({k: ONE})
        for k, unknown in enumerate(template.unknowns, 1)
        if k not in zero
    }
    ties = (equation for equation in equations if isinstance(equation, Tie))
    rows: list[Linear] = [Combination({k: ONE}).add({0: -multiple}) for k, multiple in ties]
    for n, (condition, basis) in enumerate(zip(template.conditions, signals, strict=True)):
        terms = tuple(
            t for t in condition.terms if t.unknown in forms and t.operand != "derivative"
        )
        entries: dict[tuple[int, ...], Linear] = {}
        for source, effect in effects(replace(condition, terms=terms), basis, constants).items():
            form = forms[source.unknown] * (draft.factors[1] if source.has_rate else ONE)
            for key, c in effect.items():
                entries.setdefault(key, Combination()).add(form, c)
        rows = [form for key, form in entries.items() if len(key) == 1] + rows
        for equation in equations:
            if isinstance(equation, Entries) and equation.condition == n:
                rows += _entry_rows(entries, equation.left, equation.right)
    system, wanted = Elimination(), sum(unknown not in fixed for unknown in forms)
    for row in sorted(rows, key=len):
        if len(system.solved) < wanted:
            system.impose([row])
    if len(system.solved) < wanted or 0 in system.solved:
        return None
    values = {u: system.reduced(forms.get(u, {})).get(0, ZERO) for u in template.unknowns}
    return replace(draft, values=values)


def _entry_rows(
    entries: Mapping[tuple[int, ...], Linear], left: Matrix, right: Matrix
) -> Iterator[Linear]:
    """uᵀMv for each row u of `left` and v of `right`, from the lower triangle of M."""
    for u in left:
        for v in right:
            total: Linear = Combination()
            for i in np.flatnonzero(u).tolist():
                for j in np.flatnonzero(v).tolist():
                    total.add(entries.get((max(i, j), min(i, j)), {}), u[i] * v[j])
            yield total


def _failing_point(found: Certificate, points: Sequence[Point]) -> int | None:
    """The number of the first point at which a multiplier or an eigenvalue is negative."""
    template, signals, _ = found.inequalities
    signed = [value for unknown, value in found.values.items() if value and unknown.sign != "free"]
    pairs = zip(template.conditions, signals, strict=True)
    blocks = [evaluate(c, basis, found.values, found.factors)[1] for c, basis in pairs]
    for number, point in enumerate(points):
        if not all(value_at(value, point) >= 0 for value in signed):
            return number
        for M in (matrix_at(block, point) for block in blocks):
            units = np.where(M.diagonal(), abs(M.diagonal()), 1e-100) ** -0.5
            if not np.linalg.eigvalsh(M * np.outer(units, units))[0] > -1e-9:
                return number
    return None


def _in_shortest_scale(found: Certificate) -> Certificate:
    """The multiple of the proof in which one coefficient of V is 1, and V's text is shortest."""
    V = [value for unknown, value in found.values.items() if unknown.in_function and value]
    units = [ONE, *filter(found.setting.ranges.is_positive, V)]
    unit = min(units, key=lambda unit: sum(len(str(value / unit)) for value in V))
    return replace(found, values={unknown: v / unit for unknown, v in found.values.items()})
