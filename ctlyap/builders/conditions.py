"""What the builder yields, as terms in the unknowns: a candidate V, and its multipliers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from operator import mul
from typing import Literal, NamedTuple

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.shape import Rule, Shape
from ctlyap.model.signals import Form, Point, Vector, function_value, signal


class Unknown(NamedTuple):
    """A number to be found, or for a time-varying proof a function of t.

    `group` is "P" (an entry of V's matrix), "weights" (of V's function values), "floor" (the c
    in V ≥ c·measure) or the condition that a multiplier belongs to. `second_stage` adds two more.
    """

    group: str
    name: str
    sign: Literal["free", "nonnegative", "positive"]

    @property
    def in_function(self) -> bool:
        """Whether it is a coefficient of V."""
        return self.group in ("P", "weights")


FLOOR = Unknown("floor", "c", "positive")
"""The c in V ≥ c·measure."""

PLAIN, RATE, HALF_MU = range(3)
"""The factors 1, θ and μ/2. The constants of the classes' inequalities are numbered after them.

θ is a flow's rate, or the factor by which V contracts over a cycle of steps.
"""

type Operand = Literal["value", "derivative", "shift"]
"""An unknown u itself, du/dt, or u one cycle of steps later."""


class Term(NamedTuple):
    """operand(unknown) · factors[factor] · form."""

    unknown: Unknown
    factor: int
    form: Form
    operand: Operand = "value"


class Site(NamedTuple):
    """A point at which a component is called."""

    function: str
    name: str
    output: str
    point: Point


class Place(NamedTuple):
    """A multiplier by its indices. Sites are numbered step by step, and None is the solution.

    For orthogonality, `second` numbers the searches' directions in the same way.
    """

    rule: str
    first: int | None
    second: int | None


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
    basis: tuple[str, ...]
    sites: tuple[Site, ...] = ()
    remote: frozenset[Unknown] = frozenset()
    """The multipliers between steps that are not neighbours, few of which a proof needs."""
    places: Mapping[Unknown, Place] = field(default_factory=dict)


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
    constants: tuple[Scalar, ...]


class Snapshot:
    """The signals of one instant: z, g, the oracles' points, the measured variable, directions."""

    def __init__(self, shape: Shape, step: int = 0) -> None:
        states, oracles = len(shape.states), len(shape.outputs)
        width = states + 2 * oracles + 1 + len(shape.searches)
        signals = [signal(step * width + i) for i in range(width)]
        self.end, later = (step + 1) * width, step - shape.history
        self.states, self.outputs = signals[:states], signals[states : states + oracles]
        self.measured, *self.directions = signals[states + 2 * oracles :]
        self.output_names = [label.text(shape.discrete, later) for label in shape.outputs]
        self.sites: dict[int, Site] = {}
        self.values: dict[int, str] = {}
        valued = [
            j for j, label in enumerate(shape.outputs) if label.function and not label.operator
        ]
        for j, label in enumerate(shape.outputs):
            name, value = label.point.text(shape.discrete, later), Form()
            if j in valued:
                value = function_value(step * len(valued) + valued.index(j))
                self.values[j] = f"{label.function}({name})"
            point = Point(signals[states + oracles + j], self.outputs[j], value)
            self.sites[j] = Site(label.function, name, self.output_names[j], point)


def measure(shape: Shape, window: Sequence[Snapshot], weight: int = 1) -> Term:
    """weight · c · the measure, at the latest step of the window that shows it."""
    if shape.form:
        run = window[len(window) - 1 - shape.form.history :]
        vectors = run[0].states + [g for snapshot in run for g in snapshot.outputs]
        values = [site.point.f for snapshot in run for site in snapshot.sites.values()]
        total = sum((vectors[i] @ vectors[j] * c for i, j, c in shape.form.products), Form())
        total = sum(map(mul, values, shape.form.weights, strict=True), total)
        return Term(FLOOR, PLAIN, total * weight)
    step = len(window) - 1 - max([0, *(delay for _, delay in shape.sites)])
    if shape.sites:
        parts = (window[step + delay].sites[j].point.f for j, delay in shape.sites)
        return Term(FLOOR, PLAIN, sum(parts, Form()) * weight)
    # No oracle is left when the class is one quadratic, whose value is μ/2·|x|².
    square = window[step].measured @ window[step].measured
    return Term(FLOOR, HALF_MU if shape.measure == "value" else PLAIN, square * weight)


class Candidate:
    """V = Σ P_ij <v_i, v_j> + Σ q_i f_i over named vectors v and named function values f."""

    def __init__(self, vectors: Sequence[str], values: Sequence[str], psd: bool) -> None:
        self.vectors, self.values, self.psd = tuple(vectors), tuple(values), psd

    def quadratic(self, left: Sequence[Vector], right: Sequence[Vector]) -> Iterator[Term]:
        """Σ P_ij <left_i, right_j>."""
        for i, first in enumerate(self.vectors):
            for j, second in enumerate(self.vectors[: i + 1]):
                form = left[i] @ right[j] if i == j else left[i] @ right[j] + left[j] @ right[i]
                yield Term(matrix_entry(second, first), PLAIN, form)

    def linear(self, values: Sequence[Form]) -> Iterator[Term]:
        """Σ q_i values_i."""
        for name, value in zip(self.values, values, strict=True):
            yield Term(value_weight(name, self.psd), PLAIN, value)

    def at(self, vectors: Sequence[Vector], values: Sequence[Form]) -> list[Term]:
        """V."""
        return [*self.quadratic(vectors, vectors), *self.linear(values)]

    def template(self, *conditions: Condition) -> Template:
        """These conditions, and P ⪰ 0 if that is asked for."""
        if self.psd:
            own = [signal(i) for i in range(len(self.vectors))]
            conditions += (Condition("psd", tuple(self.quadratic(own, own)), (), self.vectors),)
        found = {FLOOR: None} | {term.unknown: None for c in conditions for term in c.terms}
        return Template(self.vectors, self.values, conditions, tuple(found))


def times(
    weight: int, terms: Iterable[Term], factor: int = PLAIN, operand: Operand = "value"
) -> list[Term]:
    """The terms times weight·factor, and with that operand in place of each unknown."""
    return [Term(term.unknown, factor, term.form * weight, operand) for term in terms]


def matrix_entry(row: str, column: str) -> Unknown:
    """The entry of P for two of V's vectors, the earlier one first."""
    return Unknown("P", f"{row}, {column}", "free")


def value_weight(name: str, psd: bool = False) -> Unknown:
    """The weight of a function value in V."""
    return Unknown("weights", name, "nonnegative" if psd else "free")


def over_class(
    name: str, terms: Sequence[Term], window: Sequence[Snapshot], shape: Shape
) -> Condition:
    """The condition that `terms` add up to at least 0 for every member of the classes.

    It subtracts each inequality of each class, between each two of its points or a point and the
    solution, under a nonnegative multiplier of its own; and each search's equalities, under free
    ones.
    """
    multipliers = [*_inequalities(name, window, shape), *_orthogonalities(name, window, shape)]
    basis = [label.text(shape.discrete, -shape.history) for label in shape.states]
    basis += [text for snapshot in window for text in snapshot.output_names]
    values = tuple(value for snapshot in window for value in snapshot.values.values())
    return Condition(
        name,
        terms=(*terms, *(term for each in multipliers for term in each.terms)),
        values=values,
        basis=tuple(basis),
        sites=tuple(site for each in window for site in each.sites.values() if site.function),
        remote=frozenset(each.unknown for each in multipliers if each.is_remote),
        places={each.unknown: each.place for each in multipliers},
    )


class _Multiplier(NamedTuple):
    unknown: Unknown
    place: Place
    terms: list[Term]
    is_remote: bool = False


_SOLUTION = Site("", "*", "", Point(Vector(), Vector(), Form()))


def _inequalities(name: str, window: Sequence[Snapshot], shape: Shape) -> Iterator[_Multiplier]:
    """−λ·(an inequality of a class), for each pair of points that it speaks of."""
    sites = [site for snapshot in window for site in snapshot.sites.values()]
    for rule in shape.rules:
        own = [n for n, site in enumerate(sites) if site.function == rule.function]
        for m, n in _pairs(own, rule):
            first, second = (_SOLUTION if k is None else sites[k] for k in (m, n))
            unknown = Unknown(name, f"{rule.name}({first.name}, {second.name})", "nonnegative")
            p, q = first.point, second.point
            vectors = (p.x, p.g, q.x, q.g)
            forms = [(PLAIN, p.f * rule.values[0] + q.f * rule.values[1])]
            forms += [(factor, vectors[i] @ vectors[j]) for i, j, factor in rule.products]
            steps = [k // len(shape.outputs) for k in (m, n) if k is not None]
            yield _Multiplier(
                unknown,
                Place(rule.name.rpartition(": ")[2], m, n),
                [Term(unknown, factor, -form) for factor, form in forms if form],
                is_remote=max(steps) - min(steps) > 1,
            )


def _pairs(sites: list[int], rule: Rule) -> Iterable[tuple[int | None, int | None]]:
    """None is the solution."""
    if rule.reach == "single":
        return [(site, None) for site in sites]
    points = [*sites, None]
    return combinations(points, 2) if rule.reach == "unordered" else permutations(points, 2)


def _orthogonalities(name: str, window: Sequence[Snapshot], shape: Shape) -> Iterator[_Multiplier]:
    """ν·<g, d>, for the gradient g after a search and each direction d of that search."""
    for step, snapshot in enumerate(window):
        for number, (oracle, delay) in enumerate(shape.searches):
            if 0 <= step + delay < len(window):
                site = window[step + delay].sites[oracle]
                unknown = Unknown(name, f"orthogonality({site.name}, direction {number})", "free")
                place = Place(
                    "orthogonality",
                    first=(step + delay) * len(shape.outputs) + oracle,
                    second=step * len(shape.searches) + number,
                )
                product = site.point.g @ snapshot.directions[number]
                yield _Multiplier(unknown, place, [Term(unknown, PLAIN, product)])
