"""What a proof in k needs from the first steps: some quantities, each below a share of C·initial.

`FromRest` in proof/certificate.py lists them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from operator import mul
from typing import NamedTuple, Self

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import Template, Unknown, matrix_entry
from ctlyap.builders.horizon.run import Run
from ctlyap.builders.horizon.signals import Signals
from ctlyap.builders.horizon.stages import AtStep, whole_run
from ctlyap.builders.shape import Goal
from ctlyap.model.embedding import Embedding
from ctlyap.model.given import Given
from ctlyap.model.measures import named_quantity, with_sites
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form, Vector, signal


class RestClaim(NamedTuple):
    """fixed + Σ unknown·forms[unknown] ≤ share·C·initial, with each unknown at step K."""

    run: Run
    fixed: Form
    forms: Mapping[Unknown, Form]
    share: fmpq

    def with_values(self, values: Mapping[Unknown, Scalar]) -> Run:
        """The run whose measure is the left side."""
        parts = (form * values[unknown] for unknown, form in self.forms.items())
        return replace(self.run, measure=sum(parts, self.fixed))


class Powered(NamedTuple):
    """K, p, q and a, as in proof/in_steps.py."""

    first: int
    power: fmpq
    growth: fmpq = ZERO
    least: fmpq = ONE


def rest_claims(
    setting: Setting,
    template: Template,
    history: int,
    goal: Goal,
    bound: Powered,
    at: AtStep | None = None,
) -> Iterator[RestClaim]:
    """The start's bound, each early one, and then that initial ≥ 0.

    `at` gives the coefficients. By default the terms of a sequence are rounded.
    """
    assert setting.sequences is not None
    at = at or setting.sequences.at
    quantity = setting.quantity
    lag = quantity.start + quantity.history
    iterates = range(1, bound.first - lag)

    def summed(run: FirstSteps, last: int) -> Form:
        """Σ w[j]·m[j] up to that iterate."""
        p = int(bound.power.p)
        return sum((run.measure(j) * (j**p - (j - 1) ** p) for j in range(1, last + 1)), Form())

    run = FirstSteps(setting, bound.first, at)
    V = run.function(template, bound.first - history)
    fixed = summed(run, len(iterates)) * bound.least if goal == "best" else Form()
    yield RestClaim(run.run, fixed, V, bound.least * power_below(len(iterates) + 1, bound.growth))
    for n in iterates:
        run = FirstSteps(setting, n + lag, at)
        if goal == "best":
            yield RestClaim(run.run, summed(run, n), {}, ONE)
        else:
            yield RestClaim(run.run, run.measure(n), {}, power_below(n, -bound.power))
    assert setting.rest is not None
    yield RestClaim(FirstSteps(setting, setting.rest.step - 1, at).run, Form(), {}, ONE)


def power_below(base: int, exponent: fmpq) -> fmpq:
    """A rational at or just below base^exponent, for base ≥ 1."""
    if exponent.q == 1 or base == 1:
        return fmpq(base) ** int(exponent.floor())
    sixteenths = int((exponent * 16).floor())
    return fmpq(int((fmpq(base) ** sixteenths * 10**96).floor().root(16)), 10**6)


class FirstSteps:
    """The run from rest with every call up to step `last`."""

    def __init__(self, setting: Setting, last: int, at: AtStep, merges: bool = True) -> None:
        self._setting, self._at = setting, at
        self.run, self._steps = whole_run(setting, last, at, merges)

    @classmethod
    def through(cls, setting: Setting, iterate: int, at: AtStep, merges: bool = True) -> Self:
        """The shortest that shows the measure at that iterate."""
        quantity = _quantity(setting, iterate)
        return cls(setting, iterate + quantity.start + quantity.history, at, merges)

    def _window(self, first: int, steps: int) -> tuple[list[Vector], list[Form]]:
        """The state at step `first` and the outputs from then on; and those outputs' values."""
        window = [self._steps[k] for k in range(first, first + steps)]
        points = [point for _, calls in window for point in calls]
        state = window[0][0]
        return state + [point.g for point in points], [point.f for point in points]

    def measure(self, iterate: int) -> Form:
        """m[iterate]."""
        quantity = _quantity(self._setting, iterate)
        vectors, values = self._window(iterate + quantity.start, quantity.history + 1)
        total = Form()
        for i, row in enumerate(quantity.P):
            for j, entry in enumerate(row):
                total.add(vectors[i] @ vectors[j], self._at(entry, iterate))
        for value, weight in zip(values, quantity.weights, strict=True):
            total.add(value, self._at(weight, iterate))
        return total

    def function(
        self, template: Template, first: int, within: Embedding | None = None
    ) -> dict[Unknown, Form]:
        """What each coefficient of V multiplies, when V's earliest step is `first`.

        V may be that of a reduced method, which lies `within` this one.
        """
        names, system = template.vectors, self._setting.system
        size, oracles = len(system.states), len(system.outputs)
        states, kept = within or (matrices.identity(size), range(oracles))
        outputs = names[len(states) :]
        steps = len(outputs) // len(kept)
        every, values = self._window(first, steps)
        calls = [step * oracles + j for step in range(steps) for j in kept]
        vectors = [sum(map(mul, every[:size], row, strict=True), Vector()) for row in states]
        vectors += [every[size + call] for call in calls]
        values = [values[call] for call in calls]
        forms = {
            matrix_entry(names[i], names[j]): vectors[i] @ vectors[j] * (1 if i == j else 2)
            for j in range(len(names))
            for i in range(j + 1)
        }
        sites = template.conditions[0].sites
        value = {f"{s.function}({s.name})": values[outputs.index(s.output)] for s in sites}
        return forms | {u: value[u.name] for u in template.unknowns if u.group == "weights"}


def _quantity(setting: Setting, iterate: int) -> Given:
    """The measure. In a cycle, its form depends on the step at which it begins."""
    system = setting.system
    if not system.later:
        return setting.quantity
    first = iterate + setting.quantity.start
    now, *later = (system.at_step(first + n) for n in range(1 + len(system.later)))
    sites = with_sites(system, setting.components, setting.measure)[1]
    return named_quantity(now.changed(later=tuple(later)), setting.measure, sites)


@lru_cache(maxsize=1024)
def _product(signals: Signals, first: int, second: int) -> Form:
    """That of two signals, in the basis. The inequalities of a run share these."""
    place = {number: i for i, number in enumerate(signals.basis)}
    left, right = (
        Vector({place[n]: c for n, c in signals.expanded(signal(number)).items()})
        for number in (first, second)
    )
    return left @ right


def in_basis(run: Run, form: Form) -> Form:
    """The form by its values (i,), and its matrix's entries (i, j) in the run's free vectors."""
    total = Form()
    for key, c in form.items():
        total.add({key: ONE} if len(key) == 1 else _product(run.signals, *key), c)
    return Form({key: c * HALF if key[0] != key[-1] else c for key, c in total.items()})
