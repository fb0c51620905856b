"""The exact equations on a run's multipliers, which include its structural zeros.

The function values must cancel. And if no inequality bounds a direction d, such as a subgradient
that no step follows, the matrix S has dᵀSd ≤ 0 for all multipliers. Then S·d must be exactly 0,
which no rounded solution would give by itself. This is facial reduction along the basis.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run, gradient_of
from ctlyap.model.signals import Vector, signal

MEASURE, CONSTANT = -2, -1
"""The variables before the multipliers: the measure's coefficient, which is 1, and C."""


def open_directions(run: Run) -> dict[int, Vector]:
    """The directions that may have no bound, by the free vector that each replaces.

    They are the starts that the initial quantity does not see, and the outputs of explicit calls
    that no Lipschitz constant bounds. The latest comes first.
    """
    starts = list(run.starts)
    seen = matrices.zeros(len(starts), len(starts))
    for row, start in zip(seen, starts, strict=True):
        product = run.signals.expanded(gradient_of(run.initial, run.signals.along(signal(start))))
        row[:] = [product.get(other, ZERO) for other in starts]
    found = {}
    for row in matrices.kernel(seen) if starts else ():
        direction = Vector({start: c for start, c in zip(starts, row, strict=True) if c})
        found[max(direction)] = direction
    for call in run.calls.values():
        if not call.function or (run.components[call.function].L is None and not call.gain):
            found[call.g] = signal(call.g)
    return dict(reversed(found.items()))


class Face:
    """What the multipliers at these `places` must obey. They are numbered in that order."""

    def __init__(self, run: Run, places: Sequence[Place], directions: Mapping[int, Vector]) -> None:
        self._run, self.places = run, places
        self._forms = {MEASURE: run.measure, CONSTANT: -run.initial}
        self._forms.update(enumerate(map(run.inequality, places)))
        self._signed = {j for j, place in enumerate(places) if place.rule != ORTHOGONALITY}
        self.null: dict[int, Vector] = {}
        """The directions d with S·d = 0."""
        self.equations: list[Linear] = []
        self.contradiction = ""
        """If no multipliers can obey the equations, what it is that nothing bounds."""
        self.values = self._of_values()
        """The equation of each function value, in all the multipliers."""
        self._impose([*map(Combination, self.values.values()), *self._sums()], "the values")
        before = None
        while before != (len(self._forms), len(self.null)):
            before = len(self._forms), len(self.null)
            for number, direction in directions.items():
                if number not in self.null and not self.contradiction:
                    self._examine(number, direction)

    @property
    def kept(self) -> list[int]:
        """The multipliers that need not be 0."""
        return [j for j in self._forms if j >= 0]

    @property
    def is_whole(self) -> bool:
        """Whether only the values have to cancel."""
        return not self.null and len(self.kept) == len(self.places)

    def _of_values(self) -> dict[int, Linear]:
        rows: dict[int, Linear] = defaultdict(Combination)
        for j, form in self._forms.items():
            for key, c in form.items():
                if len(key) == 1:
                    rows[key[0]][j] = c
        return rows

    def _sums(self) -> Iterable[Linear]:
        """Of each component's equations. A sum is redundant, but its signs may say more."""
        sums: dict[str, Linear] = defaultdict(Combination)
        for value, row in self.values.items():
            sums[self._run.calls[value].function].add(row)
        return sums.values()

    def _examine(self, number: int, direction: Vector) -> None:
        """Make the direction a null one, if dᵀSd cannot be positive."""
        values = self._run.signals.along(direction)
        gradients: dict[int, Vector] = {}
        diagonal: Linear = Combination()
        for j, form in self._forms.items():
            if gradient := gradient_of(form, values):
                gradients[j] = gradient
                if entry := rational(gradient.at(values)):
                    if entry < 0 or (j != MEASURE and j not in self._signed):
                        return
                    diagonal[j] = entry
        self.null[number], name = direction, self._run.vector_name(number)
        self._impose([diagonal], name)
        if self.contradiction:
            return
        rows: dict[int, Linear] = defaultdict(Combination)
        for j in gradients.keys() & self._forms.keys():
            for other, c in self._run.signals.expanded(gradients[j]).items():
                rows[other][j] = c
        self._impose(rows.values(), name)

    def _impose(self, equations: Iterable[Linear], name: str) -> None:
        """Add equations. Where all terms of one have the same sign, each must vanish."""
        self.equations += equations
        while True:
            vanishing = {j for row in self.equations if self._has_one_sign(row) for j in row}
            if MEASURE in vanishing:
                self.contradiction = name
            if self.contradiction or not vanishing:
                break
            for j in vanishing:
                del self._forms[j]
            for row in self.equations:
                for j in vanishing.intersection(row):
                    del row[j]
        self.equations = list(filter(None, self.equations))

    def _has_one_sign(self, row: Linear) -> bool:
        """C may be negative where the measure is."""
        if not all(j == MEASURE or j in self._signed for j in row):
            return False
        return len({cast(fmpq, c) > 0 for c in row.values()}) == 1

    def projected(self, guess: Mapping[int, fmpq]) -> dict[int, fmpq] | None:
        """Multipliers and C that obey the equations exactly, and are near the guess.

        Those of either sign and then the largest are solved for, since they can best afford a
        change. One that still comes out negative is made 0. None if the equations then fail.
        """
        multipliers = (j for j in guess if j != CONSTANT)
        order = [MEASURE, CONSTANT]
        order += sorted(multipliers, key=lambda j: (j not in self._signed, guess[j]))
        while True:
            ranks = {j: rank for rank, j in enumerate(order)}
            elimination = Elimination()
            elimination.impose(
                {ranks[j]: c for j, c in row.items() if j in ranks} for row in self.equations
            )
            if ranks[MEASURE] in elimination.solved:
                return None
            point: dict[int, Scalar] = {ranks[j]: guess.get(j, ONE) for j in order}
            point |= {rank: form.at(point) for rank, form in elimination.solved.items()}
            found = {j: rational(point[ranks[j]]) for j in order[1:]}
            negative = {j for j in self._signed.intersection(found) if found[j] < 0}
            if not negative:
                return found
            order = [j for j in order if j not in negative]
