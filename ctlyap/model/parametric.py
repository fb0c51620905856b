"""A model realised once for all values of its coefficients, for loops over them.

Each scalar part of the equations becomes a placeholder, and the system's entries polynomials in
those. A question then only evaluates. What needs more than that is left to `realise`.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Formula, Generator, Scalar
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.relations import Call, Expansion, Operators
from ctlyap.language.scalars import Scope
from ctlyap.language.tree import Node
from ctlyap.model.realisation import realise
from ctlyap.model.system import System

_PLACEHOLDERS = [Generator("placeholder", name=f"c{i}") for i in range(12)]

type Filling = Mapping[str, fmpq]
"""A value for each placeholder, by name."""


class _PlaceholderScope(Scope):
    """Gives a placeholder for each scalar expression that holds a name, or for its inverse."""

    def __init__(self, names: frozenset[str]) -> None:
        super().__init__(dict.fromkeys(names, ONE), {})
        self.parts: dict[tuple[str, bool], Node] = {}

    def evaluate(self, node: Node, text: str, inverse: bool = False) -> Scalar:
        if all(part.kind in ("number", "sum", "product") for part in node.walk()):
            number = Scope({}, {}).evaluate(node, text)
            return 1 / number if inverse else number
        self.parts.setdefault((str(node), inverse), node)
        if len(self.parts) > len(_PLACEHOLDERS):
            raise ModelError("too many coefficients")
        return _PLACEHOLDERS[list(self.parts).index((str(node), inverse))] ** 1

    def value(self, name: str) -> Scalar:
        return self.evaluate(Node("name", name, (), 0, 1), name)

    def product(self, node: Node, factors: Mapping[int, Scalar]) -> Scalar:
        result: Scalar = ONE
        for place, value in factors.items():
            if node.text[place] == "/":
                result *= self.evaluate(node.children[place], "", inverse=True)
            else:
                result *= value
        return result


class ParametricModel:
    """The oracle calls of a model, and its system as a function of the scalar parts."""

    def __init__(self, equations: Equations, given: frozenset[str], operators: Operators) -> None:
        self._equations = equations
        symbols = _PlaceholderScope(given)
        self._expansion = Expansion(equations, symbols, operators)
        self._parts = [(node, inverse) for (_, inverse), node in symbols.parts.items()]
        self._realised: dict[tuple[str | None, ...], _GenericSystem | None] = {}
        self.calls: list[Call] = self._expansion.calls
        self.has_start = bool(self._expansion.starts)
        expressions = [*self._expansion.relations, *(call.point for call in self.calls)]
        coefficients = {c for each in expressions for c in each.values()}
        self._sums = [c for c in coefficients if isinstance(c, Formula) and len(c.top) > 1]

    def values(self, scope: Scope) -> Filling | None:
        """The scalar parts, if they are rational, no term vanishes and each step is positive."""
        values = {}
        for placeholder, (node, inverse) in zip(_PLACEHOLDERS, self._parts, strict=False):
            value = scope.evaluate(node, self._equations.text)
            if not isinstance(value, fmpq) or not value or scope.uses_time or scope.uses_step:
                return None
            values[placeholder.name] = 1 / value if inverse else value
        if not all(_filled(step, values) > 0 for step in self._expansion.steps):
            return None
        # A term that cancels takes its state with it, which changes the system's shape.
        return values if all(_filled(total, values) for total in self._sums) else None

    def system(
        self, values: Filling, operators: list[str], at: str | None
    ) -> tuple[System, str] | None:
        """What `realise` gives, without the rows of the variables."""
        key = (at, *operators)
        if key not in self._realised:
            self._realised[key] = self._realise(operators, at)
        generic = self._realised[key]
        if generic is None:
            return None
        rows, size = generic.rows.copy(), len(generic.system.states)
        for place, polynomial in generic.polynomials:
            rows[place] = _filled(polynomial, values)
        system = generic.system.changed(
            dynamics=rows[:size], points=rows[size:-1], measured=rows[-1:], atoms=None
        )
        return system, generic.at

    def _realise(self, operators: list[str], at: str | None) -> _GenericSystem | None:
        try:
            system, at = realise(self._equations, self._expansion, operators, at)
        except ModelError:
            return None
        if system.searches or system.noise is not None:
            return None
        rows = np.concatenate([system.dynamics, system.points, system.measured])
        polynomials = [(place, e) for place, e in np.ndenumerate(rows) if isinstance(e, Formula)]
        return _GenericSystem(system, at, rows, polynomials)


def _filled(value: Scalar, values: Filling) -> fmpq:
    """A polynomial in the placeholders, at these values."""
    if isinstance(value, fmpq):
        return value
    return value.top(*(values[generator.name] for generator in value.field.generators))


class _GenericSystem(NamedTuple):
    """A system whose entries are polynomials in the placeholders."""

    system: System
    at: str
    rows: Matrix
    """Its `dynamics`, `points` and `measured`, stacked."""
    polynomials: list[tuple[tuple[int, ...], Formula]]


@lru_cache(maxsize=64)
def compiled(
    equations: Equations, given: frozenset[str], operators: Operators
) -> ParametricModel | None:
    """The compiled model, unless it differentiates a sum or an oracle, or has a fault."""
    nodes = (node for equation in equations.dynamics for node in equation.walk())
    if any(node.kind == "primed" and node.children[0].kind != "name" for node in nodes):
        return None
    try:
        return ParametricModel(equations, given, operators)
    except ModelError, ZeroDivisionError:
        return None
