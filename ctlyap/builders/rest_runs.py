"""The short runs that tie a linear rate to the start. proof/rest_bound.py says how they combine.

Each is a `Run`, whose claim is that its `measure` is at most a constant times its `initial`.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from ctlyap.algebra import matrices
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import Template, Unknown
from ctlyap.builders.from_rest import FirstSteps
from ctlyap.builders.horizon.run import Run
from ctlyap.errors import ModelError
from ctlyap.model.embedding import embedding
from ctlyap.model.measures import NAMED, with_sites
from ctlyap.model.rest import Rest
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form

type Forms = Mapping[Unknown, Form]
"""What each coefficient of V multiplies."""


def weighted(forms: Forms, values: Mapping[Unknown, Scalar]) -> Form:
    """The function with these coefficients."""
    total = Form()
    for unknown, form in forms.items():
        if values[unknown]:
            total.add(form, values[unknown])
    return total


def _as_it_is(value: Scalar, _: int) -> Scalar:
    return value


class MethodRuns:
    """Those of a method with constant coefficients, or with a cycle."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self.whole = setting, setting.from_rest
        assert self.whole.rest is not None
        self.begins = self.whole.rest.step
        """The k of the first step."""
        self.embedding = embedding(setting.system, self.whole.system)
        self.period = 1 + len(setting.system.later)
        self.lag = setting.quantity.start + setting.quantity.history
        if self.period > 1 and setting.measure not in NAMED:
            raise ModelError("within a cycle, only a named measure is bounded at every step")
        if 1 + self.whole.quantity.start < self.begins:
            raise ModelError("the measure at k = 1 holds a step from before the start")
        if not self._has_same_measure():
            raise ModelError("the measure could not be carried over to the method's first steps")

    def _has_same_measure(self) -> bool:
        """A value or a distance is one of the iterate. Other measures name their own calls."""
        setting, whole = self._setting, self.whole
        if setting.measure == "gradient":
            own, other = (
                with_sites(s.system, s.components, s.measure)[1] for s in (setting, whole)
            )
            return other == tuple((self.embedding.oracles[j], delay) for j, delay in own)
        steps = {(s.quantity.start, s.quantity.history) for s in (setting, whole)}
        return setting.measure in NAMED or len(steps) == 1

    def first_step(self, history: int) -> int:
        """The least K at which V[K] is defined. Its earliest step begins a cycle."""
        earliest = self.begins + self._setting.system.transient
        return history + earliest + -earliest % self.period

    def function(self, template: Template, history: int, step: int) -> tuple[Run, Forms]:
        """The run from rest through that step, and V there."""
        steps = FirstSteps(self.whole, step, _as_it_is)
        return steps.run, steps.function(template, step - history, self.embedding)

    @lru_cache(maxsize=16)  # noqa: B019  # The instances are few, and cached themselves.
    def measure(self, iterate: int) -> Run:
        """The run from rest with the measure at that iterate."""
        steps = FirstSteps.through(self.whole, iterate, _as_it_is)
        return replace(steps.run, measure=steps.measure(iterate))

    @cached_property
    def start(self) -> Run:
        """The start alone, with a measure of 0."""
        return FirstSteps(self.whole, self.begins - 1, _as_it_is).run

    def in_cycle(
        self, template: Template, history: int, later: int, values: Mapping[Unknown, Scalar]
    ) -> Run:
        """A run from any state at step 0, with V as `initial`, and the measure some steps later."""
        states = self._setting.system.states
        names = tuple(_at_step_0(label.text(True)) for label in states)
        one = matrices.identity(len(states))
        anywhere = replace(self._setting, rest=Rest(0, names, (), one, "", one * 0, []))
        iterate = history - self.lag + later
        steps = FirstSteps.through(anywhere, iterate, _as_it_is, merges=False)
        V = weighted(steps.function(template, 0), values)
        return replace(steps.run, initial=V, measure=steps.measure(iterate))


def _at_step_0(name: str) -> str:
    return name.replace("[k]", "[0]").replace("[k+", "[").replace("[k-", "[-")


@lru_cache(maxsize=4)
def method_runs(setting: Setting) -> MethodRuns:
    """Those of a setting, which its search, its verifier and its report share."""
    return MethodRuns(setting)
