"""A model realised once for all values of its coefficients, for loops over them.

Each scalar part of the equations becomes a symbol, and the system's entries polynomials in those.
A question then only evaluates. What needs more than that is left to `realise`.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from ctlyap.algebra.numbers import ONE
from ctlyap.errors import ModelError
from ctlyap.language.equations import Equations
from ctlyap.language.grammar import Node
from ctlyap.language.relations import Call, Expansion
from ctlyap.language.scalars import Scope
from ctlyap.model.realisation import realise
from ctlyap.model.system import System

_SYMBOLS = fmpq_mpoly_ctx.get(("c", 12), "lex")


class _Symbols(Scope):
    """Gives a symbol for each scalar expression that holds a name, and for each inverse of one."""

    def __init__(self, names: frozenset[str]) -> None:
        super().__init__(dict.fromkeys(names), {})
        self.parts: dict[tuple[str, bool], Node] = {}

    def evaluate(self, node: Node, text: str, inverse: bool = False) -> Any:
        if all(part.kind in ("number", "sum", "product") for part in node.walk()):
            return Scope({}, {}).evaluate(node, text) ** (-1 if inverse else 1)
        self.parts.setdefault((str(node), inverse), node)
        if len(self.parts) > _SYMBOLS.nvars():
            raise ModelError("too many coefficients")
        return _SYMBOLS.gen(list(self.parts).index((str(node), inverse)))

    def value(self, name: str) -> Any:
        return self.evaluate(Node("name", name, (), 0, 1), name)

    def product(self, node: Node, factors: Mapping[int, Any]) -> Any:
        result = ONE
        for place, value in factors.items():
            divisor = node.text[place] == "/"
            result *= self.evaluate(node.children[place], "", True) if divisor else value
        return result


class Compiled:
    """The oracle calls of a model, and its system as a function of the scalar parts."""

    def __init__(self, equations: Equations, given: frozenset[str], named: tuple[str, ...]) -> None:
        self._equations, symbols = equations, _Symbols(given)
        self._expansion = Expansion(equations, symbols, named)
        self._parts = [(node, inverse) for (_, inverse), node in symbols.parts.items()]
        self._tables: dict[tuple[Any, ...], _Table | None] = {}
        self.calls: list[Call] = self._expansion.calls
        linears = [*self._expansion.relations, *(call.point for call in self.calls)]
        sums = (c for each in linears for c in each.values() if isinstance(c, fmpq_mpoly))
        self._sums = list({str(c): c for c in sums if len(c) > 1}.values())

    def values(self, scope: Scope) -> list[fmpq] | None:
        """The scalar parts, if they are rational, no term vanishes and each step is positive."""
        found = [scope.evaluate(node, self._equations.text) for node, _ in self._parts]
        if not all(type(value) is fmpq and value for value in found):
            return None
        values = [
            1 / v if inverse else v for v, (_, inverse) in zip(found, self._parts, strict=True)
        ]
        values += [ONE] * (_SYMBOLS.nvars() - len(values))
        steps = (s if isinstance(s, fmpq) else s(*values) for s in self._expansion.steps)
        # A term that cancels takes its state with it, which changes the system's shape.
        usual = all(step > 0 for step in steps) and all(c(*values) for c in self._sums)
        return values if usual else None

    def system(
        self, values: list[fmpq], operators: list[str], at: str | None
    ) -> tuple[System, str] | None:
        """What `realise` gives, without the rows of the variables."""
        key = (at, *operators)
        if key not in self._tables:
            self._tables[key] = self._table(operators, at)
        table = self._tables[key]
        if table is None:
            return None
        rows, size = table.rows.copy(), len(table.system.states)
        for place, polynomial in table.moving:
            rows[place] = polynomial(*values)
        return table.system.changed(
            dynamics=rows[:size], points=rows[size:-1], measured=rows[-1:], atoms=None
        ), table.at

    def _table(self, operators: list[str], at: str | None) -> _Table | None:
        try:
            system, at = realise(self._equations, self._expansion, operators, at)
        except ModelError:
            return None
        if system.searches or system.noise is not None:
            return None
        rows = np.concatenate([system.dynamics, system.points, system.measured])
        moving = [(place, e) for place, e in np.ndenumerate(rows) if not isinstance(e, fmpq)]
        return _Table(system, at, rows, moving)


class _Table(NamedTuple):
    system: System
    at: str
    rows: Any
    moving: list[tuple[Any, Any]]


@lru_cache(maxsize=64)
def compiled(
    equations: Equations, given: frozenset[str], named: tuple[str, ...]
) -> Compiled | None:
    """The compiled model, unless it differentiates a sum or an oracle, or has a fault."""
    nodes = (node for equation in equations.dynamics for node in equation.walk())
    if any(node.kind == "primed" and node.children[0].kind != "name" for node in nodes):
        return None
    try:
        return Compiled(equations, given, named)
    except ModelError, ZeroDivisionError:
        return None
