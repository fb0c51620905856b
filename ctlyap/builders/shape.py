"""All that the conditions depend on, apart from numbers."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ctlyap.algebra.calculus import shift
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.model.classes import Component
from ctlyap.model.given import Given
from ctlyap.model.setting import Measure, Setting
from ctlyap.model.signals import Form, P, Q
from ctlyap.model.system import Label, System

type Goal = Literal["contraction", "best", "last"]
"""What the conditions say, with m for the measure:

    contraction    V ≥ c·m, and V falls at a linear rate
    best           V ≥ 0 and V⁺ ≤ V − c·m, so the least m so far falls like 1/k
    last           the same, and m⁺ ≤ m
"""
type Reach = Literal["ordered", "unordered", "single"]
"""What gets a multiplier: each ordered pair of points, each unordered pair, or each point."""


class Rule(NamedTuple):
    """One inequality of a class between points p and q, without its constants:

        values[0]·p.f + values[1]·q.f + Σ factors[n]·<v_i, v_j> ≥ 0

    The sum is over (i, j, n) in `products`, and v = (p.x, p.g, q.x, q.g).
    """

    function: str
    name: str
    values: tuple[Scalar, Scalar]
    products: tuple[tuple[int, int, int], ...]
    reach: Reach


class MeasureForm(NamedTuple):
    """A measure on the last 1 + `history` steps, in the basis of their first state and outputs."""

    history: int
    products: tuple[tuple[int, int, Scalar], ...]
    weights: tuple[Scalar, ...]
    """For each of those outputs, the weight of the value that goes with it."""


class Shape(NamedTuple):
    """Models that differ only in their numbers share one shape."""

    discrete: bool
    states: tuple[Label, ...]
    outputs: tuple[Label, ...]
    rules: tuple[Rule, ...]
    measure: Measure
    sites: tuple[tuple[int, int], ...]
    form: MeasureForm | None
    searches: tuple[tuple[int, int], ...]
    """For each direction, the oracle that is orthogonal to it, and how many steps later."""
    held: tuple[int, ...]
    """The oracles whose values V may hold."""
    period: int
    history: int
    psd: bool
    goal: Goal
    second_rate: Scalar | None = None
    """The s of a proof in two stages, as in `second_stage`."""


def shape_of(
    setting: Setting, history: int, psd: bool, goal: Goal, second_rate: Scalar | None = None
) -> tuple[Shape, tuple[Scalar, ...]]:
    """The shape of a setting's inequalities, and the constants that go with it.

    The constants are the factors after 1 and θ: first μ/2, and then those of each rule.
    """
    system, sole = setting.system, setting.sole
    constants: list[Scalar] = [sole.mu * HALF if sole else ZERO]
    rules: list[Rule] = []
    implicit = _is_implicit(system)
    for component in setting.components.values():
        own, numbers = _rules(component, bool(sole), implicit, 2 + len(constants))
        rules += own
        constants += numbers
    after_searches = [system.locate(sole.name, step) for step in system.searches if sole]
    shape = Shape(
        discrete=system.discrete,
        states=system.states,
        outputs=system.outputs,
        rules=tuple(rules),
        measure=setting.measure,
        sites=setting.sites,
        form=setting.form and _measure_form(setting.form),
        searches=tuple(site for site in after_searches if site),
        held=_held(setting),
        period=1 + len(system.later),
        history=history,
        psd=psd,
        goal=goal,
        second_rate=second_rate,
    )
    return shape, tuple(constants)


def _measure_form(form: Given) -> MeasureForm:
    earlier = -form.start - form.history
    products = ((i, j, shift(c, earlier)) for (i, j), c in np.ndenumerate(form.P) if c)
    weights = (shift(weight, earlier) for weight in form.weights)
    return MeasureForm(form.history, tuple(products), tuple(weights))


def _is_implicit(system: System) -> bool:
    """Whether each oracle's point depends on its own output, as that of a prox does."""
    size = len(system.states)
    return all(all(phase.points[:, size:].diagonal()) for phase in (system, *system.later))


def _held(setting: Setting) -> tuple[int, ...]:
    """The oracles whose values V may hold.

    In a flow the point must not move with a gradient, or V' would need the Hessian.
    """
    system, size = setting.system, len(setting.system.states)
    return tuple(
        j
        for j, label in enumerate(system.outputs)
        if label.function and not label.operator
        if not setting.held or j in setting.held
        if system.discrete or not any(system.points[j, size:])
    )


@lru_cache(maxsize=64)
def _rules(
    component: Component, alone: bool, implicit: bool, first: int
) -> tuple[list[Rule], list[Scalar]]:
    """A component's rules, and their constants, whose factors are numbered from `first`."""
    inequalities: list[tuple[str, Form, Reach]] = [
        (name, form, "unordered" if is_symmetric(form) else "ordered")
        for name, form in component.inequalities(P, Q, alone and implicit)
    ]
    if alone:
        inequalities += [(name, form, "single") for name, form in component.at_solution(P)]
    rules = []
    constants: list[Scalar] = []
    for name, form, reach in inequalities:
        products = []
        for i, j in sorted(key for key in form if len(key) == 2):
            products.append((i, j, first + len(constants)))
            constants.append(form[i, j])
        rule = Rule(
            function=component.name,
            name=name if alone else f"{component.name}: {name}",
            values=(form.get((0,), ZERO), form.get((1,), ZERO)),
            products=tuple(products),
            reach=reach,
        )
        rules.append(rule)
    return rules, constants


def is_symmetric(form: Form) -> bool:
    """Whether the form holds no function value, and is the same with P and Q exchanged."""
    if any(len(key) == 1 for key in form):
        return False
    other = (2, 3, 0, 1)
    exchanged = {(other[i], other[j]): c for (i, j), c in form.items()}
    return form == {(max(key), min(key)): c for key, c in exchanged.items()}
