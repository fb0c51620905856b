"""Expands equations into linear relations between variables and oracle outputs."""

from __future__ import annotations

import re
from typing import NamedTuple, TypeAlias

from ctlyap.model.combination import Combination
from ctlyap.model.equations import Equations
from ctlyap.model.errors import ModelError, pointing_at
from ctlyap.model.numbers import FUNCTIONS, ONE
from ctlyap.model.scalars import Scope
from ctlyap.model.syntax import Node

MAX_OFFSET = 40

Atom: TypeAlias = tuple[str | int, int]
"""A variable's name or an oracle's number, and its step offset or order of derivative."""
Linear: TypeAlias = Combination[Atom]


class Call(NamedTuple):
    """An oracle: the output (its number, j) belongs to `point` advanced by j steps."""

    function: str
    point: Linear
    source: Node


def advanced(linear: Linear, steps: int) -> Linear:
    """`linear` some steps later, or differentiated that often."""
    if not steps:
        return linear
    return Combination({(name, offset + steps): c for (name, offset), c in linear.items()})


class Expansion:
    """The equations as `relations` (each equal to zero) and the oracle `calls` that they make."""

    def __init__(self, equations: Equations, scope: Scope) -> None:
        self._equations = equations
        self._scope = scope
        self.calls: list[Call] = []
        self.relations = [self._sum(e.children, "+-") for e in equations.dynamics]

    def _error(self, node: Node, message: str) -> ModelError:
        return pointing_at(self._equations.text, node.position, message)

    def _is_vector(self, node: Node) -> bool:
        return id(node) in self._equations.vectors

    def _linear(self, node: Node) -> Linear:
        if not self._is_vector(node):
            if self._scope.evaluate(node, self._equations.text):
                raise ModelError(
                    f"the constant term {node} is not allowed: with it, the minimiser is not an "
                    "equilibrium wherever x* lies"
                )
            return Combination()
        if node.kind == "name":
            return Combination({(node.text, 0): ONE})
        if node.kind == "index":
            return Combination({(node.text, self._offset(node.children[0])): ONE})
        if node.kind == "primed":
            if len(node.text) > MAX_OFFSET:
                raise self._error(node, f"a derivative's order is above {MAX_OFFSET}")
            return advanced(self._linear(node.children[0]), len(node.text))
        if node.kind == "sum":
            return self._sum(node.children, node.text)
        if node.kind == "product":
            return self._product(node)
        if node.kind == "power" or node.text in FUNCTIONS:
            raise _nonlinear(node)
        if node.text == "grad":
            return self._gradient(node)
        self._scope.require_parameter(node, self._equations.text)
        return self._linear(node.children[0]) * self._scope.value(node.text)

    def _sum(self, terms: tuple[Node, ...], signs: str) -> Linear:
        total: Linear = Combination()
        for sign, term in zip(signs, terms, strict=True):
            total.add(self._linear(term), 1 if sign == "+" else -1)
        return total

    def _product(self, node: Node) -> Linear:
        text = self._equations.text
        places = [i for i, child in enumerate(node.children) if self._is_vector(child)]
        if len(places) > 1 or node.text[places[0]] == "/":
            raise _nonlinear(node)
        vector = self._linear(node.children[places[0]])
        factors = {
            i: self._scope.evaluate(child, text)
            for i, child in enumerate(node.children)
            if i != places[0]
        }
        return vector * self._scope.product(node, factors, text)

    def _offset(self, index: Node) -> int:
        terms = index.children if index.kind == "sum" else (index,)
        signs = index.text if index.kind == "sum" else "+"
        steps, offset = "", ONE - 1
        for sign, term in zip(signs, terms, strict=True):
            if term.kind == "name" and term.text == "k":
                steps += sign
            elif all(n.kind != "name" or n.text in self._scope.given for n in term.walk()):
                value = self._scope.evaluate(term, self._equations.text)
                offset += value if sign == "+" else -value
            else:
                steps += "?"
        if steps != "+" or offset.q != 1 or abs(offset) > MAX_OFFSET:
            message = f"an index must be k plus or minus a whole number up to {MAX_OFFSET}"
            raise self._error(index, message)
        return int(offset.p)

    def _gradient(self, node: Node) -> Linear:
        *named, argument = node.children
        if len(named) > 1 or (named and (named[0].kind != "name" or self._is_vector(named[0]))):
            raise self._error(node, "write grad(POINT) or grad(FUNCTION, POINT)")
        if not self._is_vector(argument):
            raise self._error(argument, f"{argument} is not a variable of the model")
        function = named[0].text if named else "f"
        point = self._linear(argument)
        latest = max((offset for _, offset in point), default=0)
        for number, call in enumerate(self.calls):
            # grad(x[k-1]) is the output of grad(x[k]) one step earlier, not a second oracle.
            steps = latest - max((offset for _, offset in call.point), default=0)
            steps *= self._equations.discrete
            if call.function == function and advanced(call.point, steps) == point:
                return Combination({(number, steps): ONE})
        self.calls.append(Call(function, point, argument))
        return Combination({(len(self.calls) - 1, 0): ONE})


def _nonlinear(node: Node) -> ModelError:
    text = re.sub(r"^\(-(\w+)\)", r"\1", str(node))
    return ModelError(f"the term {text} is nonlinear: only grad may act on a variable")
