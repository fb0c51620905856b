"""Everything that a rate is about: a model, its parameters, a class and a measure."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast

from flint import fmpq

from ctlyap.model import numbers, reduce
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.classes import SmoothStronglyConvex, read_class
from ctlyap.model.equations import RESERVED, Equations, read_equations
from ctlyap.model.errors import ModelError
from ctlyap.model.expand import Expansion
from ctlyap.model.numbers import Number
from ctlyap.model.realise import realise
from ctlyap.model.scalars import Scope
from ctlyap.model.syntax import parse_expression, plain_name
from ctlyap.model.system import System

Measure: TypeAlias = Literal["value", "distance"]
ModelLike: TypeAlias = Model | str | os.PathLike[str]
Parameters: TypeAlias = Mapping[str, Number | str]
Classes: TypeAlias = Mapping[str, SmoothStronglyConvex | str]


@dataclass(frozen=True, eq=False)
class Setting:
    """A question with every number exact, and the system that follows from it."""

    equations: str
    parameters: Mapping[str, fmpq]
    rounded: Mapping[str, fmpq]
    """The rationals that stand for the irrational subexpressions of the equations."""
    function: str
    function_class: SmoothStronglyConvex
    measure: Measure
    at: str
    system: System

    @property
    def constants(self) -> dict[str, fmpq | None]:
        """The values of `mu` and `L`."""
        return {"mu": self.function_class.mu, "L": self.function_class.L}


def prepare(
    model: ModelLike,
    *,
    mu: Number | str | None = None,
    L: Number | str | None = None,
    classes: Classes | None = None,
    params: Parameters | None = None,
    measure: str | None = None,
    at: str | None = None,
) -> Setting:
    """Evaluate a model exactly and bring it to its minimal state-space form."""
    if measure not in (None, "value", "distance"):
        raise ModelError(f"the measure must be value or distance, not {measure!r}")
    found = find_model(model)
    equations = read_equations(found.equations)
    function_class = _class(mu, L, classes or {})
    constants = {"mu": function_class.mu, "L": function_class.L}
    parameters = _parameters(found, equations, params or {}, constants)
    scope = Scope(parameters, constants)
    expansion = Expansion(equations, scope)
    system, at = realise(equations, expansion, at and plain_name(at))
    function, *others = sorted({call.function for call in expansion.calls})
    if others:
        raise ModelError(f"the model has several functions ({function}, {others[0]}); use one")
    if strangers := set(classes or ()) - {function}:
        raise ModelError(f"a class is given for {min(strangers)}, which the model does not use")
    if function_class.mu == function_class.L:
        system = reduce.minimal(reduce.on_quadratic(system, function_class.mu))
    else:
        system = reduce.minimal(system)
        if measure != "distance":
            system = reduce.with_measured_oracle(system, function)
    return Setting(
        found.equations,
        scope.values,
        scope.rounded,
        function,
        function_class,
        cast(Measure, measure or "value"),
        at,
        system,
    )


def _class(
    mu: Number | str | None, L: Number | str | None, classes: Classes
) -> SmoothStronglyConvex:
    if not classes:
        return SmoothStronglyConvex(0 if mu is None else mu, L)
    if mu is not None or L is not None:
        raise ModelError("give the class either with --class or with --mu and --L, not both")
    given = next(iter(classes.values()))
    return read_class(given) if isinstance(given, str) else given


def _parameters(
    model: Model, equations: Equations, params: Parameters, constants: Mapping[str, fmpq | None]
) -> dict[str, fmpq]:
    """The exact value of each parameter that the equations mention."""
    given: dict[str, fmpq | str] = {}
    for spelled, value in params.items():
        name = plain_name(spelled)
        if name in RESERVED:
            hint = f": use --{name}" if name in constants else ""
            raise ModelError(f"{name} cannot be set as a parameter{hint}")
        if name in equations.variables or name in given:
            raise ModelError(f"{name} is {'set twice' if name in given else 'a variable'}")
        given[name] = value.strip() if isinstance(value, str) else numbers.to_exact(value, name)
    scope = Scope({**model.defaults, **equations.defaults, **given}, constants)
    if not constants["mu"]:
        for name in (name for name in model.defaults if name not in given):
            default = model.defaults[name]
            if any(node.text == "mu" for node in parse_expression(default).walk()):
                raise ModelError(f"the default {name} = {default} needs mu > 0: give --mu")
    values = {name: scope.value(name) for name in equations.names if name in scope.given}
    if unused := set(given) - set(scope.values):
        known = f" (it has {', '.join(values)})" if values else ""
        raise ModelError(f"the parameter {min(unused)} is unused by the model{known}")
    return values
