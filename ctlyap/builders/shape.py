"""All that the conditions depend on, apart from numbers."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from flint import fmpq

from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.builders.signals import Form, function_value, signal
from ctlyap.model.classes import Component, Point
from ctlyap.model.setting import Measure, Setting
from ctlyap.model.system import Label

type Goal = Literal["contraction", "best", "last"]
"""V ≥ c·measure and V contracts; or V ≥ 0 falls by c·measure a step, which for "last" falls too."""


class Rule(NamedTuple):
    """One inequality of a class between points p and q, without its constants.

    `products` number the vectors (p.x, p.g, q.x, q.g), and each names its coefficient's factor.
    """

    function: str
    name: str
    values: tuple[fmpq, fmpq]
    products: tuple[tuple[int, int, int], ...]
    reach: Literal["ordered", "unordered", "single"]


class Shape(NamedTuple):
    """Models that differ only in their numbers share one shape."""

    discrete: bool
    states: tuple[Label, ...]
    outputs: tuple[Label, ...]
    rules: tuple[Rule, ...]
    measure: Measure
    sites: tuple[tuple[int, int], ...]
    searches: tuple[tuple[int, int], ...]
    """For each direction, the oracle that is orthogonal to it, and how many steps later."""
    held: tuple[int, ...]
    """The oracles whose values V may hold."""
    period: int
    history: int
    psd: bool
    goal: Goal


P, Q = (Point(signal(2 * i), signal(2 * i + 1), function_value(i)) for i in range(2))
"""Any two points of a component: the signals 0 to 3, and the values 0 and 1."""


def shape_of(
    setting: Setting, history: int, psd: bool, goal: Goal
) -> tuple[Shape, tuple[Any, ...]]:
    """The shape of a setting's inequalities, and the constants that go with it."""
    system, sole = setting.system, setting.sole
    constants, rules = [sole.mu * HALF if sole else ZERO], []
    size = len(system.states)
    # Only an implicit step's point surely lies in an indicator's set, where the value is 0.
    implicit = all(all(phase.points[:, size:].diagonal()) for phase in (system, *system.later))
    for component in setting.components.values():
        own, numbers = _rules(component, bool(sole), implicit, 2 + len(constants))
        rules += own
        constants += numbers
    # A flow's V holds no value at a point that moves with a gradient: its derivative would need
    # the Hessian.
    held = tuple(
        j
        for j, label in enumerate(system.outputs)
        if label.function and not label.operator and j in (setting.held or [j])
        if system.discrete or not any(system.points[j, size:])
    )
    found = [system.locate(sole.name, step) for step in system.searches if sole]
    searches = tuple(site for site in found if site)
    facts = (setting.measure, setting.sites, searches, held, 1 + len(system.later))
    return Shape(
        system.discrete, system.states, system.outputs, tuple(rules), *facts, history, psd, goal
    ), tuple(constants)


@lru_cache(maxsize=64)
def _rules(
    component: Component, alone: bool, implicit: bool, first: int
) -> tuple[list[Rule], list[Any]]:
    """A component's rules, and their constants, whose factors are numbered from `first`."""
    pairs = list(component.inequalities(P, Q, alone and implicit))
    singles = list(component.at_solution(P)) if alone else []
    rules, constants = [], list[Any]()
    for place, (name, form) in enumerate(pairs + singles):
        keys = sorted(key for key in form if len(key) == 2)
        products = tuple((i, j, first + len(constants) + n) for n, (i, j) in enumerate(keys))
        constants += [form[key] for key in keys]
        values = (form.get((0,), ZERO), form.get((1,), ZERO))
        reach: Any = "unordered" if not any(values) and _symmetric(form) else "ordered"
        name = name if alone else f"{component.name}: {name}"
        rules.append(
            Rule(component.name, name, values, products, reach if place < len(pairs) else "single")
        )
    return rules, constants


def _symmetric(form: Form) -> bool:
    return form == {tuple(sorted((i ^ 2 for i in key), reverse=True)): c for key, c in form.items()}
