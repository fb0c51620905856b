"""What the builder yields, and the one assembly of a candidate V and its multipliers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal, NamedTuple

from flint import fmpq

from ctlyap.builders.forms import Form, Vector, function_value, signal
from ctlyap.model.classes import Point
from ctlyap.model.matrices import Matrix
from ctlyap.model.numbers import ZERO
from ctlyap.model.setting import Measure, Setting
from ctlyap.model.system import Label


class Unknown(NamedTuple):
    """A number to be found.

    `group` is "P" (an entry of V's matrix), "weights" (of V's function values), "floor" (the c
    in V ≥ c·measure) or the condition that a multiplier belongs to.
    """

    group: str
    name: str
    sign: Literal["free", "nonnegative", "positive"]


FLOOR = Unknown("floor", "c", "positive")


RATE = 1


class Term(NamedTuple):
    """unknown · factors[factor] · form.

    The factors are 1, then θ (the rate of a flow, the squared rate of a method), then the
    constants of the class.
    """

    unknown: Unknown
    factor: int
    form: Form


@dataclass(frozen=True, eq=False)
class Condition:
    """The claim that a sum of terms is nonnegative, whatever the basis vectors and values are.

    It holds when every function value has coefficient zero and the Gram matrix is positive
    semidefinite.
    """

    name: str
    terms: tuple[Term, ...]
    values: tuple[str, ...]
    """The names of the function values."""


class Rule(NamedTuple):
    """One inequality of a class between points p and q, without its constants.

    `products` number the vectors (p.x, p.g, q.x, q.g), and each names its coefficient's factor.
    """

    name: str
    values: tuple[fmpq, fmpq]
    products: tuple[tuple[int, int, int], ...]


class Shape(NamedTuple):
    """All that the terms depend on. Models that differ only in their numbers share one shape."""

    discrete: bool
    states: tuple[Label, ...]
    outputs: tuple[Label, ...]
    rules: tuple[Rule, ...]
    measure: Measure
    measured_point: int | None
    history: int
    psd: bool
    implicit: tuple[bool, ...]
    """Whether each oracle's point depends on an oracle's output."""


_P, _Q = (Point(signal(2 * i), signal(2 * i + 1), function_value(i)) for i in range(2))


def shape_of(setting: Setting, history: int, psd: bool) -> tuple[Shape, tuple[fmpq, ...]]:
    """The shape of a setting's inequalities, and the constants that go with it."""
    system, function_class = setting.system, setting.function_class
    # No oracle is left when the class is one quadratic, whose value is this times |x|².
    constants, rules = [function_class.mu / 2], []
    for name, form in function_class.inequalities(_P, _Q) if system.outputs else ():
        products = []
        for key in sorted(key for key in form if len(key) == 2):
            products.append((key[0], key[1], 2 + len(constants)))
            constants.append(form[key])
        rules.append(Rule(name, (form.get((0,), ZERO), form.get((1,), ZERO)), tuple(products)))
    shape = Shape(
        system.discrete,
        system.states,
        system.outputs,
        tuple(rules),
        setting.measure,
        system.point_of_measure(),
        history,
        psd,
        tuple(any(row[len(system.states) :]) for row in system.points.tolist()),
    )
    return shape, tuple(constants)


@dataclass(frozen=True, eq=False)
class Template:
    """The conditions of one shape, and the names of what V holds."""

    vectors: tuple[str, ...]
    values: tuple[str, ...]
    conditions: tuple[Condition, ...]
    unknowns: tuple[Unknown, ...]


class Inequalities(NamedTuple):
    """A template, with each condition's signals written in that condition's basis."""

    template: Template
    signals: tuple[Matrix, ...]
    constants: tuple[fmpq, ...]


class Snapshot:
    """The signals of one instant, numbered in the order z, g, oracle points, measured variable."""

    def __init__(self, shape: Shape, step: int = 0) -> None:
        states, oracles = len(shape.states), len(shape.outputs)
        width = states + 2 * oracles + 1
        signals = [signal(step * width + i) for i in range(width)]
        self.end = (step + 1) * width
        self.states = signals[:states]
        self.points = [
            Point(signals[states + oracles + j], g, function_value(step * oracles + j))
            for j, g in enumerate(signals[states : states + oracles])
        ]
        later = step - shape.history
        self.names = [o._replace(function="").text(shape.discrete, later) for o in shape.outputs]
        self.values = [f"{o.function}({n})" for o, n in zip(shape.outputs, self.names, strict=True)]
        self.measure = Term(
            FLOOR, 2 if shape.measure == "value" else 0, -(signals[-1] @ signals[-1])
        )
        if shape.measure == "value" and shape.measured_point is not None:
            self.measure = Term(FLOOR, 0, -self.points[shape.measured_point].f)


class Candidate:
    """V = Σ P_ij <v_i, v_j> + Σ q_i f_i over named vectors v and named function values f."""

    def __init__(self, vectors: Sequence[str], values: Sequence[str], psd: bool) -> None:
        self.vectors, self.values, self.psd = tuple(vectors), tuple(values), psd

    def quadratic(
        self, left: Sequence[Vector], right: Sequence[Vector], weight: int = 1, factor: int = 0
    ) -> Iterator[Term]:
        """weight · factor · Σ P_ij <left_i, right_j>."""
        for i, first in enumerate(self.vectors):
            for j, second in enumerate(self.vectors[: i + 1]):
                form = left[i] @ right[j] if i == j else left[i] @ right[j] + left[j] @ right[i]
                yield Term(matrix_entry(second, first), factor, form * weight)

    def linear(self, values: Sequence[Form], weight: int = 1, factor: int = 0) -> Iterator[Term]:
        """weight · factor · Σ q_i values_i."""
        for name, value in zip(self.values, values, strict=True):
            unknown = Unknown("weights", name, "nonnegative" if self.psd else "free")
            yield Term(unknown, factor, value * weight)

    def at(
        self, vectors: Sequence[Vector], values: Sequence[Form], weight: int = 1, factor: int = 0
    ) -> list[Term]:
        """weight · factor · V."""
        quadratic = self.quadratic(vectors, vectors, weight, factor)
        return [*quadratic, *self.linear(values, weight, factor)]

    def template(self, *conditions: Condition) -> Template:
        """These conditions, and P ⪰ 0 if that is asked for."""
        if self.psd:
            own = [signal(i) for i in range(len(self.vectors))]
            conditions += (Condition("psd", tuple(self.quadratic(own, own)), ()),)
        found = {FLOOR: None} | {term.unknown: None for c in conditions for term in c.terms}
        return Template(self.vectors, self.values, conditions, tuple(found))


def matrix_entry(row: str, column: str) -> Unknown:
    """The entry of P for two of V's vectors, the earlier one first."""
    return Unknown("P", f"{row}, {column}", "free")


def over_class(
    name: str, terms: Sequence[Term], snapshots: Sequence[Snapshot], shape: Shape
) -> Condition:
    """The condition that `terms` add up to at least 0 on every function of the class.

    It subtracts each inequality of the class, between each two points or a point and the
    minimiser, under a nonnegative multiplier of its own.
    """
    points: Mapping[str, Point] = {
        label: point for s in snapshots for label, point in zip(s.names, s.points, strict=True)
    } | {"*": Point(Vector(), Vector(), Form())}
    multipliers = []
    for (first, p), (second, q) in permutations(points.items(), 2):
        vectors = (p.x, p.g, q.x, q.g)
        for rule in shape.rules:
            unknown = Unknown(name, f"{rule.name}({first}, {second})", "nonnegative")
            parts = [(0, p.f * rule.values[0] + q.f * rule.values[1])]
            parts += [(factor, vectors[i] @ vectors[j]) for i, j, factor in rule.products]
            multipliers += [Term(unknown, factor, -form) for factor, form in parts if form]
    return Condition(name, (*terms, *multipliers), tuple(v for s in snapshots for v in s.values))


def positivity(terms: Sequence[Term], snapshots: Sequence[Snapshot], shape: Shape) -> Condition:
    """V ≥ c · measure, with the measure taken at the last snapshot."""
    return over_class("positivity", [*terms, snapshots[-1].measure], snapshots, shape)
