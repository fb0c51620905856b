"""What is claimed about a given V, as two LMIs in the multipliers alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Field, Formula, Scalar, common_field
from ctlyap.algebra.signs import Interval
from ctlyap.analysis.limits import require_memory
from ctlyap.analysis.verification.samples import (
    LARGEST,
    Assignment,
    Sample,
    places_between_zeros,
    usual_places,
)
from ctlyap.builders.assembly import OPERATIONS, effects
from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR, RATE, Condition, Unknown
from ctlyap.builders.family import basis_units
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, FreeValues, inequality
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Key
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.verifier import is_sum_of_squares
from ctlyap.sdp.cone import Floats, triangle

GAIN = ANCHOR + 1
"""The variable after the constant 1: the floor, or what the rate can be bettered by."""


@dataclass(frozen=True, eq=False)
class MultiplierLmi:
    """One condition: each value's coefficient (i,) and Gram entry (i, j), as a linear form."""

    condition: Condition
    signals: Matrix
    multipliers: tuple[Unknown, ...]
    """The variables after GAIN."""
    forms: Mapping[Key, Linear]
    unused: frozenset[int] = frozenset()
    """Variables that are held at 0."""
    units: Floats | None = None
    """The typical size of each basis vector, where no coefficient is a formula."""

    @property
    def size(self) -> int:
        """The number of basis vectors."""
        return len(self.condition.basis)

    def row(self, vector: Mapping[int, Scalar]) -> Matrix:
        """A combination of signals, in the basis."""
        row: Matrix = np.array([*vector.values()], dtype=object) @ self.signals[[*vector]]
        return row

    def times(self, direction: Matrix) -> Iterator[Linear]:
        """The entries of the Gram matrix times a vector."""
        for i in range(self.size):
            total: Linear = Combination()
            for j, weight in enumerate(direction):
                total.add(self.forms.get((max(i, j), min(i, j)), {}), weight)
            yield total

    def mapped(self, convert: Callable[[Scalar], Scalar]) -> MultiplierLmi:
        """The same with each coefficient converted."""
        forms = {
            key: Combination({k: value for k, c in form.items() if (value := convert(c))})
            for key, form in self.forms.items()
        }
        return replace(self, signals=matrices.each(convert, self.signals), forms=forms)

    def attempts(self) -> list[MultiplierLmi]:
        """The table without the multipliers of later outputs than V needs, and then all of it."""
        entries = {key: form for key, form in self.forms.items() if len(key) == 2}
        needed = [key[0] for key, form in entries.items() if form.keys() & {ANCHOR, GAIN}]
        needed += [
            self.condition.basis.index(site.output)
            for site in self.condition.sites
            if any(self.forms.get(key, {}).keys() & {ANCHOR, GAIN} for key in site.point.f)
        ]
        last = max(needed, default=0)
        late = {k for key, form in entries.items() if key[0] > last for k in form}
        return [replace(self, unused=frozenset(late)), self] if late else [self]

    def lmi(self, gain: Scalar | None = None) -> AsymptoticLmi:
        """The LMI, with the gain fixed unless it is None."""
        signed = [k for k, u in enumerate(self.multipliers, 2) if u.sign != "free"]
        entries = {(k[0], k[1]): f for k, f in self.forms.items() if len(k) == 2}
        scalars = [inequality({k: ONE}, 1.0) for k in (ANCHOR, GAIN, *signed)]
        lmi = AsymptoticLmi([*scalars, Constraint.ordinary(self.size, entries)])
        lmi.impose([] if gain is None else [Combination({GAIN: ONE}).add({ANCHOR: -gain})])
        lmi.impose({k: ONE} for k in self.unused)
        lmi.impose(form for key, form in self.forms.items() if len(key) == 1)
        return lmi

    def without_idle_directions(self) -> MultiplierLmi:
        """The table without basis vectors that every term sees only in combination with others.

        They would keep the matrix singular. It is semidefinite if what is left of it is.
        """
        rows: dict[tuple[int, int], Matrix] = {}
        for key, form in (item for item in self.forms.items() if len(item[0]) == 2):
            for (i, j), (k, c) in product((key, key[::-1]), form.items()):
                rows.setdefault((k, i), matrices.zeros(1, self.size))[0, j] = c
        kept = set(matrices.echelon(np.concatenate([*rows.values()]))[1]) if rows else set()
        forms = {key: f for key, f in self.forms.items() if len(key) == 1 or kept.issuperset(key)}
        return replace(self, forms=forms)

    def family(self, gaining: bool) -> Family:
        """The LMI for a `Prober`. Its gain is 0, unless it is `gaining`."""
        signed = [k for k, u in enumerate(self.multipliers, 2) if u.sign != "free"]
        left, right, _ = triangle(self.size)
        rows: list[Mapping[int, Scalar]] = [
            self.forms.get((i,), {}) for i in range(len(self.condition.values))
        ]
        rows += [{k: ONE} for k in (ANCHOR, GAIN, *signed)]
        first_entry = len(rows)
        rows += [self.forms.get(key, {}) for key in zip(left.tolist(), right.tolist(), strict=True)]
        entries = [
            (0, row, k, c)
            for row, form in enumerate(rows)
            for k, c in form.items()
            if gaining or k != GAIN or len(self.condition.values) <= row < first_entry
        ]
        *places, weights = zip(*entries, strict=True)
        names = ("1", "gain", *(unknown.name for unknown in self.multipliers))
        inequalities = tuple(names[k] for k in (ANCHOR, GAIN, *signed))
        block = Block(self.condition.name, left, right)
        data = (np.array(places), np.array(weights, dtype=object))
        layout = Layout(names, self.condition.values, inequalities, (block,), *data)
        sizes = np.zeros(len(self.condition.values))
        return Family(layout, units=None if self.units is None else (sizes, self.units))

    def solution(self, lmi: AsymptoticLmi, point: FreeValues) -> dict[Unknown, Scalar]:
        """The multipliers at a point that gives the LMI's free variables."""
        return {u: lmi.value({k: ONE}, point) for k, u in enumerate(self.multipliers, 2)}


@dataclass(frozen=True, eq=False)
class GivenClaim:
    """That the setting's given V is nonnegative and falls as `decay` and `timing` say."""

    setting: Setting
    decay: Scalar
    timing: Timing | None = None

    @property
    def history(self) -> int:
        """The steps before k that the conditions hold."""
        assert self.setting.given is not None
        return self.setting.given.history

    def certificate(self, found: Mapping[Unknown, Scalar]) -> Certificate:
        """The certificate with this floor and these multipliers, and 0 for the others."""
        given = self.setting.given
        assert given is not None
        template = build(self.setting, self.history, False).template
        values = dict.fromkeys(template.unknowns, ZERO) | coefficients(given, template) | {**found}
        return Certificate(
            self.setting, self.decay, self.history, False, values, timing=self.timing
        )

    @cached_property
    def blank(self) -> Certificate:
        """The certificate with V alone."""
        return self.certificate({})

    @property
    def times(self) -> Interval:
        """Those that the claim covers."""
        return self.timing.interval if self.timing else Interval()

    @property
    def domain(self) -> Interval | Ranges:
        """Where the signs of its formulas are taken."""
        return self.times

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0 can be shown throughout the claim."""
        return self.domain.is_positive(value)

    def floors(self, bounding: bool) -> list[Scalar | None]:
        """The floors to try. If `bounding`: the measured value's weight, and None for any other."""
        assert self.setting.given is not None
        weights = (self.setting.given.weights[j] for j, _ in self.setting.sites[:1])
        return [*filter(self.is_positive, weights), None, ZERO] if bounding else [ZERO]

    def is_semidefinite(self, M: Matrix) -> bool:
        """Whether M can be shown to be finite and semidefinite throughout the claim."""
        return is_sum_of_squares(M, self.domain) and all(map(self.domain.is_smooth, set(M.flat)))

    def places_between(self, functions: Sequence[Scalar]) -> Iterable[Assignment]:
        """A place in each stretch on which these functions keep their signs."""
        return places_between_zeros(functions, self.times)

    @cached_property
    def tables(self) -> list[MultiplierLmi]:
        """The positivity condition and the decrease condition."""
        inequalities = self.blank.inequalities
        require_memory(inequalities.template)
        conditions = inequalities.template.conditions
        tables = list(map(self._table, conditions, inequalities.signals, strict=True))
        if self.timing is not None or self.setting.rest is not None or self.setting.ranges:
            return tables
        pairs = zip(tables, basis_units(self.setting, inequalities)[1:], strict=True)
        return [replace(table, units=own).without_idle_directions() for table, own in pairs]

    def _table(self, condition: Condition, signals: Matrix) -> MultiplierLmi:
        """V's terms go to the constant's column, and those that θ multiplies to the gain's too."""
        multipliers = tuple(u for u in self.blank.values if u.group == condition.name)
        column = {unknown: k for k, unknown in enumerate((FLOOR, *multipliers), GAIN)}
        theta, forms = self.blank.factors[RATE], dict[Key, Linear]()
        for source, effect in effects(
            condition, signals, self.blank.inequalities.constants
        ).items():
            if not source.unknown.in_function:
                weights: dict[int, Scalar] = {column[source.unknown]: ONE}
            else:
                value = OPERATIONS[source.operand](self.blank.values[source.unknown])
                weights = {ANCHOR: value}
                if source.has_rate:  # A faster flow has a larger θ, and a faster method a smaller.
                    faster = -value if self.setting.system.discrete else value
                    weights = {ANCHOR: value * theta, GAIN: faster}
            for key, coefficient in effect.items():
                forms.setdefault(key, Combination()).add(weights, coefficient)
        return MultiplierLmi(condition, signals, multipliers, forms)

    @cached_property
    def _formulas(self) -> list[Scalar]:
        """Those in the two tables."""
        values = [
            c for table in self.tables for form in table.forms.values() for c in form.values()
        ]
        values += [entry for table in self.tables for entry in table.signals.flat]
        return list(dict.fromkeys(value for value in values if isinstance(value, Formula)))

    @cached_property
    def field(self) -> Field:
        """The field in which the tables, and any multipliers for them, are written."""
        return common_field([*self._formulas, *self.blank.values.values()])

    @cached_property
    def samples(self) -> list[Sample]:
        """Times and symbols' values to look at: simple ones, then a generic one."""
        return self.samples_at(usual_places(self._formulas, self.times))

    def samples_at(self, places: Iterable[Assignment]) -> list[Sample]:
        """Samples at those of the places where floats can hold every coefficient."""
        found = []
        for place in places:
            sample = Sample(self.field, place, sequences=self.setting.sequences)
            with suppress(ArithmeticError):
                sizes = [abs(float(sample(formula))) for formula in self._formulas]
                if all(1 / LARGEST < size < LARGEST for size in sizes if size):
                    found.append(sample)
        return found
