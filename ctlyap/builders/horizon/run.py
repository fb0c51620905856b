"""A run of N steps as a performance estimation problem (Drori and Teboulle 2014).

The claim is measure ≤ C·initial. It follows from multipliers λ ≥ 0 for which

    C·initial − measure − Σ λ·(an inequality of a class between two calls)

holds no function value, and is a positive semidefinite form in the free vectors.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.signals import Signals
from ctlyap.builders.shape import Reach, is_symmetric
from ctlyap.model.classes import Component
from ctlyap.model.signals import Form, P, Point, Q, Vector, function_value, signal

ORTHOGONALITY = "orthogonality"


class Call(NamedTuple):
    """One call of an oracle. Without a function, it is the free step of a search."""

    function: str
    name: str
    """That of its point."""
    x: int
    g: int
    value: int | None
    """The number of its function value, which calls at one point share."""
    gain: Scalar
    """The coefficient of g in x: 0 for a gradient step, and minus the step for a prox."""
    incoming: int | None
    """x − gain·g, unless that holds a later output."""

    @property
    def point(self) -> Point:
        """Its point, output and value."""
        value = Form() if self.value is None else function_value(self.value)
        return Point(signal(self.x), signal(self.g), value)


class Rule(NamedTuple):
    """One inequality of a class, as a form in the points P and Q."""

    function: str
    name: str
    form: Form
    reach: Reach
    needs_prox: bool = False
    """Whether it holds only where a prox has made the points."""


def rules_of(component: Component, alone: bool) -> list[Rule]:
    """The inequalities of a component, which may be the model's only one."""
    anywhere = dict(component.inequalities(P, Q, alone=False))
    rules = [
        Rule(
            function=component.name,
            name=name,
            form=form,
            reach="unordered" if is_symmetric(form) else "ordered",
            needs_prox=name not in anywhere,
        )
        for name, form in component.inequalities(P, Q, alone)
    ]
    if alone:
        rules += [Rule(component.name, *named, "single") for named in component.at_solution(P)]
    return rules


@dataclass(frozen=True, eq=False)
class Run:
    """The calls that the measure and the initial quantity depend on, by their sites."""

    signals: Signals
    components: Mapping[str, Component]
    calls: Mapping[int, Call]
    starts: Mapping[int, str]
    """The signals that are free at the start, and their names."""
    measure: Form
    initial: Form
    directions: Mapping[Place, int]
    """For each direction of each search, a signal. The output at `first` is orthogonal to it."""
    steps: int
    """About how many there are."""

    @cached_property
    def rules(self) -> dict[tuple[str, str], Rule]:
        """By their component and name."""
        alone = len(self.components) == 1
        found = (rule for c in self.components.values() for rule in rules_of(c, alone))
        return {(rule.function, rule.name): rule for rule in found}

    def sites(self, rule: Rule) -> list[int]:
        """The calls of which a rule speaks, in their order."""
        return [
            site
            for site, call in self.calls.items()
            if call.function == rule.function and (call.gain or not rule.needs_prox)
        ]

    def places(self, near: bool = False) -> Iterator[Place]:
        """Every multiplier; or those with the solution and between calls at most a step apart."""
        for rule in self.rules.values():
            sites = self.sites(rule)
            yield from (Place(rule.name, site, None) for site in sites)
            if rule.reach == "single":
                continue
            if rule.reach == "ordered":
                yield from (Place(rule.name, None, site) for site in sites)
            reach = max(1, round(len(sites) / self.steps)) if near else len(sites)
            pairs = permutations if rule.reach == "ordered" else combinations
            for i, j in pairs(range(len(sites)), 2):
                if abs(i - j) <= reach:
                    yield Place(rule.name, sites[i], sites[j])
        yield from self.directions

    def rule(self, place: Place) -> Rule:
        """The rule of a multiplier that is not a search's."""
        site = place.second if place.first is None else place.first
        assert site is not None
        return self.rules[self.calls[site].function, place.rule]

    def has(self, place: Place) -> bool:
        """Whether the multiplier is one of `places`, or of those with its sites exchanged."""
        if place.rule == ORTHOGONALITY:
            return place in self.directions
        sites = [site for site in (place.first, place.second) if site is not None]
        if not sites or not all(site in self.calls for site in sites):
            return False
        calls = [self.calls[site] for site in sites]
        rule = self.rules.get((calls[0].function, place.rule))
        if rule is None or (rule.reach == "single" and place.second is not None):
            return False
        return all(c.function == rule.function and (c.gain or not rule.needs_prox) for c in calls)

    def inequality(self, place: Place) -> Form:
        """What a multiplier multiplies. It is ≥ 0, and for a search it is 0."""
        p, q = (None if site is None else self.calls.get(site) for site in place[1:])
        if place.rule == ORTHOGONALITY:
            assert p is not None
            return signal(p.g) @ signal(self.directions[place])
        vectors = (p and p.x, p and p.g, q and q.x, q and q.g)
        values = (p and p.value, q and q.value)
        form = Form()
        for key, c in self.rule(place).form.items():
            numbers = [(values if len(key) == 1 else vectors)[i] for i in key]
            present = [number for number in numbers if number is not None]
            if len(present) == len(key):
                form.add({tuple(sorted(present, reverse=True)): c})
        return form

    def remainder(self, constant: Scalar, multipliers: Mapping[Place, fmpq]) -> Form:
        """constant·initial − measure − Σ multiplier·inequality."""
        form = self.initial * constant - self.measure
        for place, weight in multipliers.items():
            form.add(self.inequality(place), -weight)
        return form

    def vector_name(self, number: int) -> str:
        """In words, a vector of the basis."""
        if number in self.starts:
            return self.starts[number]
        call = next(call for call in self.calls.values() if call.g == number)
        if not call.function:
            return f"the step of the search to {call.name}"
        return f"the output of {call.function} at {call.name}"


def gradient_of(form: Form, values: Mapping[int, Scalar]) -> Vector:
    """Twice the form's matrix times a direction, along which the signals have these values."""
    total = Vector()
    for key, c in form.items():
        if len(key) == 2:
            for first, second in (key, key[::-1]):
                if first in values:
                    total.add({second: c * values[first]})
    return total
