"""What is claimed about a given V, as two LMIs in the multipliers alone."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product, repeat
from operator import getitem
from typing import Any, cast

import numpy as np
import sympy as sp
from flint import fmpq

from ctlyap.algebra import matrices, numbers
from ctlyap.algebra.field import Field, Ratio
from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.formulas import T, formula
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.analysis.limits import require_memory
from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR, RATE, Condition, Unknown
from ctlyap.builders.family import basis_units
from ctlyap.lmi.asymptotic import (
    AsymptoticLmi,
    Constraint,
    Point,
    inequality,
)
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.varying import Terms, terms_of
from ctlyap.proof.verifier import factors_of
from ctlyap.sdp.cone import Floats, triangle

FIXED, GAIN = 0, 1
"""The first two variables: the constant 1; and the floor, or what the rate can be bettered by."""
SPARE = sp.Dummy("gain", positive=True)
"""A generator that no formula of the claim holds."""

type Form = dict[int, Any]

_TIMES = "1 1/4 2 1/2 3/4 7/4 4 10 1/10 23/4 100 1/100 1001/4 10000 1/10000 1000000"
_SYMBOLS = "1 4 1/4 9/4 100 1/100"
_MOST_SAMPLES = 60
_LARGEST = 1e100
_EXACT_POWERS = 12


@dataclass(frozen=True, eq=False)
class Table:
    """One condition: each value's coefficient (i,) and Gram entry (i, j), as a linear form."""

    condition: Condition
    signals: Matrix
    multipliers: tuple[Unknown, ...]
    """The variables after GAIN."""
    forms: Mapping[tuple[int, ...], Form]
    unused: frozenset[int] = frozenset()
    """Variables that are held at 0."""
    units: Floats | None = None
    """The typical size of each basis vector, where no coefficient is a formula."""

    @property
    def size(self) -> int:
        """The number of basis vectors."""
        return len(self.condition.basis)

    def row(self, vector: Mapping[int, Any]) -> Matrix:
        """A combination of signals, in the basis."""
        row: Matrix = np.array([*vector.values()], dtype=object) @ self.signals[[*vector]]
        return row

    def times(self, direction: Matrix) -> Iterator[Form]:
        """The entries of the Gram matrix times a vector."""
        for i in range(self.size):
            total: Linear = Combination()
            for j, weight in enumerate(direction):
                total.add(self.forms.get((max(i, j), min(i, j)), {}), weight)
            yield total

    def mapped(self, convert: Callable[[Any], Any]) -> Table:
        """The same with each coefficient converted."""
        forms = {
            key: {k: value for k, c in form.items() if (value := convert(c))}
            for key, form in self.forms.items()
        }
        return replace(self, signals=_each(convert, self.signals), forms=forms)

    def attempts(self) -> list[Table]:
        """The table without the multipliers of later outputs than V needs, and then all of it."""
        entries = {key: form for key, form in self.forms.items() if len(key) == 2}
        needed = [key[0] for key, form in entries.items() if form.keys() & {FIXED, GAIN}]
        needed += [
            self.condition.basis.index(site.output)
            for site in self.condition.sites
            if any(self.forms.get(key, {}).keys() & {FIXED, GAIN} for key in site.point.f)
        ]
        last = max(needed, default=0)
        late = {k for key, form in entries.items() if key[0] > last for k in form}
        return [replace(self, unused=frozenset(late)), self] if late else [self]

    def lmi(self, gain: Any = None, one: Any = ONE) -> AsymptoticLmi:
        """The LMI, with the gain fixed unless it is None."""
        signed = [k for k, u in enumerate(self.multipliers, 2) if u.sign != "free"]
        entries = {(k[0], k[1]): f for k, f in self.forms.items() if len(k) == 2}
        scalars = [inequality({k: one}, 1.0) for k in (FIXED, GAIN, *signed)]
        lmi = AsymptoticLmi([*scalars, Constraint.ordinary(self.size, entries)])
        lmi.impose([] if gain is None else [Combination({GAIN: one}).add({FIXED: one}, -gain)])
        lmi.impose({k: one} for k in self.unused)
        lmi.impose(form for key, form in self.forms.items() if len(key) == 1)
        return lmi

    def without_idle_directions(self) -> Table:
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
        rows = [self.forms.get((i,), {}) for i in range(len(self.condition.values))]
        rows += [{k: ONE} for k in (FIXED, GAIN, *signed)]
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
        inequalities = tuple(names[k] for k in (FIXED, GAIN, *signed))
        block = Block(self.condition.name, left, right)
        data = (np.array(places), np.array(weights, dtype=object))
        layout = Layout(names, self.condition.values, inequalities, (block,), *data)
        sizes = np.zeros(len(self.condition.values))
        return Family(layout, units=None if self.units is None else (sizes, self.units))

    def solution(self, lmi: AsymptoticLmi, point: Point) -> dict[Unknown, Any]:
        """The multipliers at a point that gives the LMI's free variables."""
        return {u: lmi.value({k: ONE}, point) for k, u in enumerate(self.multipliers, 2)}


def _each(convert: Callable[[Any], Any], matrix: Matrix) -> Matrix:
    result: Matrix = np.frompyfunc(convert, 1, 1)(matrix)
    return result


class Sample:
    """A time and a value for each symbol. Calling it evaluates a ratio of the claim's field."""

    def __init__(self, field: Field | None, place: Mapping[Any, fmpq], digits: int = 40) -> None:
        self.field, self.place = field, place
        exact = {symbol: formula(value) for symbol, value in place.items()}
        self._digits, self._powers = digits, dict[tuple[int, int], fmpq]()
        self._generators = [g.xreplace(exact) for g in (field.generators if field else [])]

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, Ratio):
            return value
        return self._polynomial(value.top) / self._polynomial(value.bottom)

    def _polynomial(self, polynomial: Any) -> Any:
        terms = (
            math.prod((self._power(k, int(n)) for k, n in enumerate(powers) if n), start=c)
            for powers, c in polynomial.terms()
        )
        return sum(terms, ZERO)

    def _power(self, k: int, n: int) -> fmpq:
        if 1 < n <= _EXACT_POWERS:
            return self._power(k, 1) ** n
        if (k, n) not in self._powers:
            self._powers[k, n] = _number(self._generators[k] ** n, self._digits)
        return self._powers[k, n]


def _number(value: Any, digits: int) -> fmpq:
    if value.is_Rational:
        return fmpq(value.p, value.q)
    rounded = value.evalf(digits)
    if not (rounded.is_Float and 1 / _LARGEST < abs(rounded) < _LARGEST):
        raise ArithmeticError("a formula is not real here, or too extreme for floats")
    return numbers.from_decimal(str(rounded))


@dataclass(frozen=True, eq=False)
class Claim:
    """That the setting's given V is nonnegative and falls as `decay` and `timing` say."""

    setting: Setting
    decay: Any
    timing: Timing | None = None

    def certificate(self, found: Mapping[Unknown, Any]) -> Certificate:
        """The certificate with this floor and these multipliers, and 0 for the others."""
        given = self.setting.given
        assert given is not None
        template = build(self.setting, given.history, False).template
        values = dict.fromkeys(template.unknowns, ZERO) | coefficients(given, template) | {**found}
        return Certificate(
            self.setting, self.decay, given.history, False, values, timing=self.timing
        )

    @cached_property
    def terms(self) -> Terms:
        """V's coefficients and the constants: rationals, or with a timing, ratios of one field."""
        if self.timing:
            return terms_of(self.certificate({FLOOR: SPARE}))
        blank = self.certificate({})
        factors = list(factors_of(blank))
        moving = {unknown: value * factors[RATE] for unknown, value in blank.values.items()}
        return Terms(cast(Field, fmpq), blank.values, moving, factors)

    @cached_property
    def tables(self) -> list[Table]:
        """The positivity condition and the decrease condition."""
        template, signals, _ = self.certificate({}).inequalities
        require_memory(template)
        tables = list(map(self._table, template.conditions, signals, strict=True))
        if self.timing is not None:
            return tables
        units = basis_units(self.setting, self.certificate({}).inequalities)[1:]
        pairs = zip(tables, units, strict=True)
        return [replace(table, units=own).without_idle_directions() for table, own in pairs]

    def _table(self, condition: Condition, signals: Matrix) -> Table:
        own = [term.unknown for term in condition.terms if term.unknown.group == condition.name]
        column = {unknown: k for k, unknown in enumerate(dict.fromkeys([None, FLOOR, *own]))}
        terms, forms = self.terms, dict[tuple[int, ...], Linear]()
        faster = -1 if self.setting.system.discrete else 1
        for unknown, factor, key, effect in terms.effects(condition, signals):
            if not unknown.in_function:
                weights = {column[unknown]: terms.factors[factor]}
            else:
                weights = {FIXED: terms.weight(unknown, factor)}
                weights |= {GAIN: terms.values[unknown] * faster} if factor == RATE else {}
            forms.setdefault(key, Combination()).add(weights, effect)
        return Table(condition, _each(terms.field, signals), tuple(dict.fromkeys(own)), forms)

    @cached_property
    def samples(self) -> list[Sample]:
        """Times and symbols' values to look at: simple ones, then a generic one."""
        if self.timing is None:
            return [Sample(None, {})]
        found = []
        for place in self._places(self.timing):
            try:
                sample = Sample(self.terms.field, place)
                sizes = [abs(float(sample(ratio))) for ratio in self._ratios]
            except ArithmeticError:
                continue
            found += [sample] * all(1 / _LARGEST < size < _LARGEST for size in sizes if size)
        return found

    @cached_property
    def _ratios(self) -> list[Ratio]:
        forms = (form for table in self.tables for form in table.forms.values())
        ratios = [c for form in forms for c in form.values()]
        ratios += [entry for table in self.tables for entry in table.signals.flat]
        return [r for r in ratios if not (r.top.is_constant() and r.bottom.is_constant())]

    def _places(self, timing: Timing) -> Iterator[dict[Any, fmpq]]:
        field, (_, start, end) = self.terms.field, timing
        degrees = [part.degrees() for r in self._ratios for part in (r.top, r.bottom)]
        used = [g for k, g in enumerate(field.generators) if any(row[k] > 0 for row in degrees)]
        symbols = sorted({symbol for g in used for symbol in g.free_symbols}, key=str)
        choices = [list(map(fmpq, (_TIMES if s == T else _SYMBOLS).split())) for s in symbols]

        def place(values: Iterable[fmpq]) -> dict[Any, fmpq]:
            found = dict(zip(symbols, values, strict=True))
            if time := found.get(T):
                found[T] = start + (time if end is None else (end - start) * time / (1 + time))
            return found

        # With many symbols, only the first few values of each fit.
        most = max(2, int(10_000 ** (1 / max(1, len(symbols)))))
        ranks = product(*(range(min(most, len(values))) for values in choices[:12]))
        for rank in sorted(ranks, key=lambda r: (sum(map(bool, r)), sum(r)))[:_MOST_SAMPLES]:
            yield place(map(getitem, choices, chain(rank, repeat(0)), strict=False))
        if symbols:
            yield place(fmpq(137 + 34 * k, 101) for k in range(len(symbols)))
