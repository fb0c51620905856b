"""Everything that a rate is about: a model, its parameters, the classes and a measure."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from flint import fmpq

from ctlyap.algebra import matrices, numbers
from ctlyap.algebra.numbers import Number
from ctlyap.errors import ModelError
from ctlyap.language.equations import (
    RESERVED,
    Equations,
    explicit_equations,
    is_ambiguous,
    read_equations,
)
from ctlyap.language.grammar import Node, parse_expression, plain_name
from ctlyap.language.meaning import Written, explicit
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.relations import Expansion
from ctlyap.language.scalars import CONSTANTS, Scope, mentioned
from ctlyap.model import reduction
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.classes import Class, Component
from ctlyap.model.components import class_text, components_of, constants_of, require_use
from ctlyap.model.equilibrium import require_equilibrium
from ctlyap.model.given import Given, given_function, read_function
from ctlyap.model.parametric import compiled
from ctlyap.model.realisation import realise
from ctlyap.model.system import System

type Measure = Literal["value", "distance"]
type ModelLike = Model | str | os.PathLike[str]

READER = 2
"""The rules by which text is read. Those of 1 refuse less, and give V oracles of its own."""


class Question(TypedDict, total=False):
    """What every function on a model takes."""

    mu: Number | str | None
    """With `L`, short for f's class F(mu, L). By default mu = 0 and L is infinite."""
    L: Number | str | None
    classes: Mapping[str, Class | str] | None
    """A class for each function and operator. The default is convex, or monotone."""
    params: Mapping[str, Number | str] | None
    """Each parameter's value, or an expression in t, mu, L and other parameters."""
    measure: Measure | None
    """By default f − f* for one function, and otherwise the squared distance."""
    at: str | None
    """The measured variable. By default, the first oracle's point."""
    values: Sequence[str] | None
    """The only points at which V may hold function values."""


class Echo(NamedTuple):
    """The model as it was understood."""

    equations: tuple[Node, ...]
    parameters: Mapping[str, fmpq | Node]
    names: frozenset[str]
    """Every name that the user has given a meaning."""
    ambiguous: bool
    """Whether the equations have two meanings, which only the reader of version 1 lets pass."""


class _Reading(NamedTuple):
    """The arguments of `prepare`, apart from the question."""

    lyapunov: str | None
    latest: int | None
    reader: int
    used: Collection[str]


@dataclass(frozen=True, eq=False)
class Setting:
    """A question with every number exact, and the system that follows from it."""

    equations: str
    parameters: Mapping[str, Any]
    """Rationals, and the user's text of those that vary, unless a line of the model gives it."""
    echo: Echo
    constants: Mapping[str, Any]
    """`mu` and `L`, with None for an infinite L."""
    rounded: Mapping[str, fmpq]
    """The rationals that stand for the irrational subexpressions of the equations."""
    components: Mapping[str, Component]
    measure: Measure
    at: str
    system: System
    sites: tuple[tuple[int, int], ...]
    """The values that the measure sums: each one's oracle, and how many steps later it comes."""
    symbolic: bool
    """Whether coefficients may be formulas."""
    exact: bool
    """Whether irrationals and symbols were kept as they are."""
    values: tuple[str, ...] | None
    held: tuple[int, ...] | None
    """The oracles that `values` names."""
    given: Given | None
    proxed: frozenset[str]
    """The functions that are called through `prox`."""
    reader: int = READER

    @property
    def sole(self) -> Component | None:
        """The component, if there is just one."""
        return next(iter(self.components.values())) if len(self.components) == 1 else None

    def prox_is_convex(self, name: str, curvature: Any) -> bool:
        """Whether each prox of that component solves a convex problem: 1 + step·curvature ≥ 0."""
        if name not in self.proxed:
            return True
        size, outputs = len(self.system.states), self.system.outputs
        own = [j for j, label in enumerate(outputs) if label.function == name]
        phases = (self.system, *self.system.later)
        steps = [-phase.points[j, size + j] for phase in phases for j in own]
        if not all(isinstance(number, fmpq) for number in (curvature, *steps)):
            return False
        return all(1 + step * curvature >= 0 for step in steps)

    @property
    def nonconvex_prox(self) -> str | None:
        """A function whose prox may have stationary points that are not minimisers.

        A proof covers all of them. So it stays true, but its failure shows nothing.
        """
        nonconvex = (c for c in self.components.values() if c.name in self.proxed and not c.convex)
        return next((c.name for c in nonconvex if not self.prox_is_convex(c.name, c.low)), None)


def prepare(
    model: ModelLike,
    *,
    lyapunov: str | None = None,
    latest: int | None = None,
    exact: bool = False,
    reader: int = READER,
    used: Collection[str] = (),
    **question: Unpack[Question],
) -> Setting:
    """Evaluate a model exactly and bring it to state-space form, with `lyapunov` if given.

    That function is judged from step k + `latest` or before. `used` has the constants and
    parameters that the caller has a use for, even if the model has none.
    """
    if strangers := question.keys() - Question.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")
    if question.get("measure") not in (None, "value", "distance"):
        raise ModelError(f"the measure must be value or distance, not {question['measure']!r}")
    found = find_model(model)
    equations = read_equations(found.equations)
    definitions = definitions_of(found, question)
    scope = Scope(
        definitions, {}, strict=reader == READER, exact=exact, time=not equations.discrete
    )
    return _prepare(found, equations, scope, question, _Reading(lyapunov, latest, reader, used))


def definitions_of(model: Model, question: Question) -> dict[str, Any]:
    """Each parameter's value or expression: the question's, or else the model's default."""
    equations = read_equations(model.equations)
    given = _given(equations, question.get("params") or {})
    return {**model.defaults, **equations.defaults, **given}


def _prepare(
    model: Model, equations: Equations, scope: Scope, question: Question, reading: _Reading
) -> Setting:
    ambiguous = not scope.names.strict and is_ambiguous(equations, scope.names)
    equations, lyapunov = explicit_equations(equations, scope.names), reading.lyapunov
    texts = {plain_name(n): class_text(c) for n, c in (question.get("classes") or {}).items()}
    scope.constants = constants_of(question.get("mu"), question.get("L"), texts, scope)
    given = {plain_name(name) for name in question.get("params") or {}}
    for name, default in model.defaults.items() if not scope.constants["mu"] else ():
        if name not in given and "mu" in mentioned(default):
            raise ModelError(f"the default {name} = {default} needs mu > 0: give --mu")
    named, values = (*texts, *model.classes), question.get("values")
    ready = None
    if not (scope.exact or values or lyapunov is not None):
        ready = compiled(equations, frozenset(scope.given), named)
    parts = ready.values(scope) if ready else None
    expansions: list[Expansion] = []

    def expand() -> Expansion:
        expansions[:] = expansions or [Expansion(equations, scope, named)]
        return expansions[0]

    calls = ready.calls if ready and parts is not None else expand().calls
    components = components_of(calls, texts, model, scope)
    sole = next(iter(components.values())) if len(components) == 1 else None
    values = (values,) if isinstance(values, str) else values and tuple(values)
    operators = [name for name, component in components.items() if component.operator]
    marks = [
        FunctionReader(expand(), f"{name}({point})").form
        for point in values or ()
        for name in components
    ]
    form = None
    if lyapunov is not None and reading.reader == READER:
        form = read_function(lyapunov, expand(), realise(equations, expand(), operators, None)[0])
    elif lyapunov is not None:
        form = FunctionReader(expand(), lyapunov)
    if unused := given.difference(scope.values, reading.used):
        known = f" (it has {', '.join(scope.values)})" if scope.values else ""
        raise ModelError(f"the parameter {min(unused)} is unused by the model{known}")
    require_use(question.get("mu"), question.get("L"), scope.used.union(reading.used), components)
    if wrong := [c.function for c in calls if c.how == "grad" and c.function in operators]:
        raise ModelError(f"{wrong[0]} is an operator, so it has no value or gradient")
    at = (at := question.get("at")) and _point_name(at, equations, scope)
    found = ready.system(parts, operators, at) if ready and parts is not None else None
    system, at = found or realise(equations, expand(), operators, at)
    require_equilibrium(system)
    measure = question.get("measure") or ("value" if sole and not operators else "distance")
    if measure == "value" and operators:
        raise ModelError(f"{operators[0]} is an operator, so the measure must be distance")
    if system.searches and (sole is None or operators or system.later):
        raise ModelError("a search needs one function, and coefficients that do not cycle")
    symbolic = scope.exact or scope.uses_time
    if form is None and not values and not system.later and not system.searches:
        if symbolic or system.noise is not None:
            system = reduction.connected(system)
        elif sole and sole.plain and sole.mu == sole.L:
            curvatures = matrices.identity(len(system.outputs)) * sole.mu
            system = reduction.minimal(reduction.on_quadratic(system, curvatures))
        else:
            system = reduction.minimal(system)
    sites = []
    substituted = sole and sole.plain and sole.mu == sole.L and not system.outputs
    for name in components if measure == "value" and not substituted else ():
        system, site = reduction.with_oracle(system, name)
        sites.append(site)
    for step in dict.fromkeys(system.searches):
        system = reduction.with_oracle(system, next(iter(components)), step)[0]
    shown = {
        name: value if isinstance(value, fmpq) else scope.tree(name)
        for name, value in scope.values.items()
        if name in scope.needed
    }
    stated = {n: v if isinstance(v, fmpq) else scope.given[n] for n, v in shown.items()}
    names = equations.variables.union(
        components, shown, mentioned(*stated.values()), equations.taken
    )
    function = None
    if form is not None:
        function = given_function(form, system, reduction.span(sites), reading.latest)
    held = tuple(int(atoms[0][0]) for mark in marks for atoms in mark) if values else None
    return Setting(
        model.equations,
        {name: value for name, value in stated.items() if not isinstance(value, Written)},
        Echo(equations.indexed, shown, names, ambiguous),
        scope.constants,
        scope.rounded,
        components,
        measure,
        at,
        system,
        tuple(sites),
        symbolic,
        scope.exact,
        tuple(values) if values else None,
        held,
        function,
        frozenset(call.function for call in calls if call.how == "prox"),
        reading.reader,
    )


def _point_name(at: str, equations: Equations, scope: Scope) -> str:
    """A variable's name; or an oracle's point, in the spelling by which the model knows it."""
    if not re.search(r"[\[(+]", at):
        return plain_name(at)
    names = scope.names._replace(variables=equations.variables)
    return str(explicit(parse_expression(at), at, names))


def _given(equations: Equations, params: Mapping[str, Number | str]) -> dict[str, fmpq | str]:
    given: dict[str, fmpq | str] = {}
    for spelled, value in params.items():
        name = plain_name(spelled)
        if name in RESERVED:
            hint = f": use --{name}" if name in CONSTANTS else ""
            raise ModelError(f"{name} cannot be set as a parameter{hint}")
        if name in equations.variables or name in given:
            raise ModelError(f"{name} is {'set twice' if name in given else 'a variable'}")
        given[name] = value.strip() if isinstance(value, str) else numbers.to_exact(value, name)
    return given
