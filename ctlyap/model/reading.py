"""Reads a model together with the keywords that the user gave for it."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypedDict, cast

from flint import fmpq

from ctlyap.algebra import numbers
from ctlyap.algebra.numbers import Number
from ctlyap.algebra.ranges import NO_RANGES
from ctlyap.algebra.ring import depends_on_step
from ctlyap.errors import ModelError
from ctlyap.language.equations import (
    RESERVED,
    Equations,
    explicit_equations,
    is_ambiguous,
    read_equations,
)
from ctlyap.language.grammar import parse_expression, plain_name
from ctlyap.language.meaning import explicit
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.relations import Call, Expansion, Operators
from ctlyap.language.scalars import CONSTANTS, Definition, Scope, mentioned
from ctlyap.language.sequences import StepScope
from ctlyap.language.tree import Node
from ctlyap.model.catalogue import Model
from ctlyap.model.classes import Class
from ctlyap.model.components import class_text, components_of, constants_of, is_of_map, require_use
from ctlyap.model.given import read_function
from ctlyap.model.measures import Measure
from ctlyap.model.parametric import compiled
from ctlyap.model.ranges import (
    Span,
    has_ranges,
    names_in_ends,
    read_ranges,
    require_inside_class,
    stated_ends,
)
from ctlyap.model.realisation import realise
from ctlyap.model.rest import Rest, rest_of
from ctlyap.model.system import System

type Parameter = Number | str | Sequence[Number | str]

_CHECKED_STEPS = 100
_IN_STEPS = re.compile(r"\bk\b|\b(list|cycle) ?\(")


class ModelKeywords(TypedDict, total=False):
    """The keywords that say which model is meant, and what is measured. `prepare` reads them."""

    mu: Number | str | None
    """With `L`, short for f's class F(mu, L). By default mu = 0 and L is infinite."""
    L: Number | str | None
    classes: Mapping[str, Class | str] | None
    """A class for each function and operator. The default is convex, or monotone."""
    params: Mapping[str, Parameter] | None
    """Each parameter's value, or a list with one for each step, or an expression in t or k."""
    ranges: Mapping[str, Span] | None
    """Parameters that take every value in an open range, such as {"a": "0:2/(L + mu)"}."""
    measure: Measure | None
    """value, distance, gradient, step or an expression. By default, one that has a rate."""
    initial: str | None
    """What a bound from rest is in terms of: distance (the default), value or an expression."""
    steps: int | None
    """The number of steps, if the bound is to hold after exactly that many."""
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


def definitions_of(model: Model, keywords: ModelKeywords) -> dict[str, Definition]:
    """Each parameter's value or expression: the user's, or else the model's default."""
    return _with_definitions(model, keywords)[1]


def _with_definitions(
    model: Model, keywords: ModelKeywords
) -> tuple[Equations, dict[str, Definition]]:
    given = _given(keywords.get("params") or {})
    stated = {**model.defaults, **given}
    scalars = frozenset(
        name
        for name, value in stated.items()
        if re.search("_[0-9]+$", name) or (isinstance(value, str) and _IN_STEPS.search(value))
    )
    equations = read_equations(model.equations, scalars)
    ranged = stated_ends(keywords.get("ranges") or {}).keys()
    if both := ranged & given.keys():
        raise ModelError(f"{min(both)} has both a value and a range")
    if taken := (ranged | given.keys()) & (equations.variables | equations.sequences):
        raise ModelError(f"{min(taken)} is a variable")
    return equations, {**model.defaults, **equations.defaults, **given}


class Reading:
    """The user's texts while they are read in one scope, which records the names that they use."""

    def __init__(
        self,
        model: Model,
        keywords: ModelKeywords,
        exact: bool,
        strict: bool,
        stored: bool,
        with_V: bool,
    ) -> None:
        self._keywords = keywords
        written, definitions = _with_definitions(model, keywords)
        classes = {plain_name(n): class_text(c) for n, c in (keywords.get("classes") or {}).items()}
        ranges = read_ranges(keywords, definitions, classes) if has_ranges(keywords) else NO_RANGES
        definitions |= {n: symbol for n, symbol in ranges.named.items() if n not in CONSTANTS}
        scope, steps = Scope(definitions, {}, strict=strict, exact=exact), keywords.get("steps")
        _require_steps(steps, written, definitions)
        if written.discrete:
            scope = StepScope(definitions, written.sequences, steps, strict, exact)
        self.scope, scope.ranges = scope, ranges
        self._ambiguous = not strict and is_ambiguous(written, scope.names)
        scope.checks_rounding = not stored
        self._equations = explicit_equations(written, scope.names)

        scope.constants = constants_of(keywords.get("mu"), keywords.get("L"), classes, scope)
        if isinstance(scope, StepScope):
            scope.define(self._equations)
        self._set = {plain_name(name) for name in keywords.get("params") or {}}
        if isinstance(mu := scope.constants["mu"], fmpq) and mu <= 0:
            for name, default in model.defaults.items():
                is_used = name not in self._set and name not in ranges.named
                if is_used and "mu" in mentioned(default):
                    raise ModelError(f"the default {name} = {default} needs mu > 0: give --mu")

        values = keywords.get("values") or ()
        self.values = ((values,) if isinstance(values, str) else tuple(values)) or None
        defaults = {**model.classes}
        if "T" not in scope.names.parameters:
            defaults.setdefault("T", "nonexpansive")
        maps = frozenset(name for name, text in (defaults | classes).items() if is_of_map(text))
        self._operators = Operators((*classes, *model.classes), maps)
        # The compiled model only needs its numbers filled in, but can take no further oracle.
        self._compiled = None
        if not exact and self.values is None and not with_V and steps is None:
            self._compiled = compiled(self._equations, frozenset(scope.given), self._operators)
        self._numbers = self._compiled.values(scope) if self._compiled else None
        self.components = components_of(self.calls, classes, defaults, scope)
        for component in self.components.values() if ranges else ():
            require_inside_class(scope.ranges, component)
        self.operators = [name for name, c in self.components.items() if c.operator]

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self._equations, self.scope, self._operators)

    @property
    def calls(self) -> list[Call]:
        """The calls of oracles so far."""
        if self._compiled and self._numbers is not None:
            return self._compiled.calls
        return self._expansion.calls

    @property
    def changes_with_k(self) -> bool:
        """Whether anything that has been read holds k, or a start such as x[0]."""
        if self._compiled and self._numbers is not None:
            return self._compiled.has_start
        return bool(self._expansion.starts) or self.scope.uses_step

    def rest(self, system: System) -> Rest:
        """The start from rest."""
        initial = self._keywords.get("initial")
        if not isinstance(self.scope, StepScope):
            from ctlyap.model.flow_rest import flow_rest_of

            return flow_rest_of(system, self.scope, self._operators, initial)
        found = rest_of(system, self.scope, self._operators, initial)
        count = self.scope.steps or _CHECKED_STEPS
        for size in filter(depends_on_step, self._expansion.steps):
            for k in range(found.step, found.step + count):
                if self.scope.at(size, k) <= 0:
                    raise ModelError(f"the step {size} of a prox is not positive at k = {k}")
        return found

    def held_oracles(self) -> tuple[int, ...] | None:
        """Each component's oracle at each point of `values`."""
        if self.values is None:
            return None
        texts = (f"{name}({point})" for point in self.values for name in self.components)
        forms = [FunctionReader(self._expansion, text).form for text in texts]
        return tuple(int(atoms[0][0]) for form in forms for atoms in form)

    def function(self, text: str, is_measure: bool = False) -> FunctionReader:
        """A given V, or a measure."""
        if not self.scope.names.strict:
            return FunctionReader(self._expansion, text)
        system, _ = realise(self._equations, self._expansion, self.operators, None)
        return read_function(text, self._expansion, system, is_measure)

    def require_all_used(self, elsewhere: Collection[str]) -> None:
        """Refuse a parameter or a constant that was given for nothing."""
        scope, keywords = self.scope, self._keywords
        ranged = scope.ranges.named.keys() & scope.given.keys()
        in_ends = names_in_ends(keywords)
        if unused := (self._set | ranged).difference(scope.values, elsewhere, in_ends):
            known = f" (it has {', '.join(scope.values)})" if scope.values else ""
            raise ModelError(f"the parameter {min(unused)} is unused by the model{known}")
        used = scope.used.union(elsewhere)
        mu, L = (name if name in scope.ranges.named else keywords.get(name) for name in CONSTANTS)
        require_use(mu, L, used, self.components)

    def system(self, from_rest: bool = False) -> tuple[System, str]:
        """The state-space form, and the measured variable."""
        for call in self.calls:
            if call.how == "grad" and call.function in self.operators:
                raise ModelError(f"{call.function} is an operator, so it has no value or gradient")
        at = self._keywords.get("at")
        if at:
            at = _point_name(at, self._equations, self.scope)
        found = None
        if from_rest:
            self._expansion.inline_outputs()
        elif self._compiled and self._numbers is not None:
            found = self._compiled.system(self._numbers, self.operators, at)
        return found or realise(self._equations, self._expansion, self.operators, at)

    def echo(self) -> tuple[dict[str, fmpq | str], Echo]:
        """`Setting.parameters` and `Setting.echo`."""
        scope, equations = self.scope, self._equations
        shown = {
            name: value if isinstance(value, fmpq) else scope.tree(name)
            for name, value in scope.values.items()
            if name in scope.needed and name not in scope.ranges.named
        }
        stated = {n: v if isinstance(v, fmpq) else scope.given[n] for n, v in shown.items()}
        names = equations.variables.union(
            self.components, shown, mentioned(*stated.values()), equations.taken, scope.ranges.named
        )
        parameters = {name: v for name, v in stated.items() if isinstance(v, fmpq | str)}
        return parameters, Echo(equations.indexed, shown, names, self._ambiguous)


def _point_name(at: str, equations: Equations, scope: Scope) -> str:
    """A variable's name; or an oracle's point, in the spelling by which the model knows it."""
    if not re.search(r"[\[(+]", at):
        return plain_name(at)
    names = scope.names._replace(variables=equations.variables)
    return str(explicit(parse_expression(at), at, names))


def _require_steps(steps: object, equations: Equations, given: Collection[str]) -> None:
    if steps is None:
        return
    if not isinstance(steps, int) or isinstance(steps, bool) or steps < 1:
        raise ModelError(f"steps must be a whole number from 1 on, not {steps!r:.40}")
    if not equations.discrete:
        raise ModelError("a flow has no steps, so it takes no --steps")
    if "steps" in given:
        raise ModelError("steps is given twice, as a parameter and by --steps")


def _given(params: Mapping[str, Parameter]) -> dict[str, fmpq | str]:
    given: dict[str, fmpq | str] = {}
    for spelled, value in params.items():
        name = plain_name(spelled)
        if name in RESERVED:
            hint = f": use --{name}" if name in CONSTANTS else ""
            raise ModelError(f"{name} cannot be set as a parameter{hint}")
        if name in given:
            raise ModelError(f"{name} is set twice")
        given[name] = as_definition(value, name)
    return given


def is_list(value: object) -> bool:
    """Whether a parameter's value is a list or an array, or a text such as [1, 2]."""
    if isinstance(value, str):
        return value.strip().startswith("[") and value.strip().endswith("]")
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def as_definition(value: object, name: str) -> fmpq | str:
    """A number, or a text, in which a list is list(a, b, ...)."""
    if not is_list(value):
        return value.strip() if isinstance(value, str) else numbers.to_exact(value, name)
    if isinstance(value, str):
        inside = value.strip()[1:-1].strip()
    else:
        inside = ", ".join(str(as_definition(each, name)) for each in cast(Sequence[object], value))
    if not inside:
        raise ModelError(f"the list for {name} is empty")
    return f"list({inside})"
