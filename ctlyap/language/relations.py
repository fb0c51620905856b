"""Expands equations into linear relations."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

from flint import fmpq

from ctlyap.algebra.calculus import derivative, phases, shift
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import FUNCTIONS, ONE, ZERO
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar, depends_on_step, holds, varies
from ctlyap.algebra.signs import is_positive
from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.equations import Equations
from ctlyap.language.scalars import Scope, unknown_function
from ctlyap.language.tree import Node
from ctlyap.language.tree import name as name_node

MAX_OFFSET = 40
_MOST_POINTS = 100
NOISE = (-1, 0)
"""The noise, as the output of an oracle that is never called."""

type Atom = tuple[str | int, int]
"""A variable's name or an oracle's number, and its step offset or order of derivative."""
type LinearExpression = Combination[Atom]
"""Σ coefficient·atom: a vector of the model."""


type How = Literal["grad", "apply", "prox", "resolvent", "search"]
"""How an oracle is called: "apply" is B(x), and the output of a search is a free step."""


class Call(NamedTuple):
    """An oracle: the output (its number, j) belongs to `point` advanced by j steps."""

    function: str
    how: How
    point: LinearExpression
    source: str
    """The point, as it was written."""
    directions: tuple[LinearExpression, ...] = ()


class Operators(NamedTuple):
    """What is known of the names that may be applied to a point, as in B(x)."""

    named: tuple[str, ...] = ()
    """The components that were given a class."""
    maps: frozenset[str] = frozenset()
    """Those whose output is x − T(x), so that a solution is a fixed point."""


def is_start(name: str | int) -> bool:
    """Whether it is the name of a start such as x[0], which is the same at each step."""
    return isinstance(name, str) and name.endswith("[0]")


def advanced(expression: LinearExpression, steps: int) -> LinearExpression:
    """An expression of a method, some steps later."""
    if not steps:
        return expression
    terms = expression.items()
    return Combination(
        {(n, k if is_start(n) else k + steps): shift(c, steps) for (n, k), c in terms}
    )


def latest(expression: LinearExpression, without: int | None = None) -> int:
    """The largest offset in it, apart from the output of one oracle."""
    return max(
        (offset for name, offset in expression if name != without and not is_start(name)), default=0
    )


def _differentiated(expression: LinearExpression) -> LinearExpression:
    """(c·x)' = c·x' + c'·x."""
    return advanced(expression, 1).add({atom: derivative(c) for atom, c in expression.items()})


class Expansion:
    """The equations as `relations` (each equal to zero) and the oracle `calls` that they make."""

    def __init__(self, equations: Equations, scope: Scope, operators: Operators) -> None:
        self._equations = equations
        self._scope = scope
        self._operators = operators
        self.definitions: dict[str, str] = {}
        """The names that a Lyapunov function has defined for its own use."""
        self.calls: list[Call] = []
        self.steps: list[Scalar] = []
        """Of each prox and resolvent. Whoever fills in a placeholder must check its sign."""
        self.starts: dict[str, None] = {}
        """The names such as x[0] that occur."""
        self.relations = [self._sum(e.children, "+-") for e in equations.dynamics]

    @property
    def maps(self) -> frozenset[str]:
        """The components whose output is x − T(x)."""
        return self._operators.maps

    @property
    def ranges(self) -> Ranges:
        """Those of the parameters in its coefficients."""
        return self._scope.ranges

    def inline_outputs(self) -> None:
        """After g[k] = grad(x[k]), put the output for g wherever else g occurs.

        So g[k-1] is an earlier output, and at rest is the one at x[0].
        """
        for place, definition in enumerate(self.relations):
            variables = [atom for atom in definition if isinstance(atom[0], str)]
            hows = {self.calls[n].how for n, _ in definition if isinstance(n, int)}
            if len(variables) != 1 or not hows or not hows <= {"grad", "apply"}:
                continue
            ((name, offset),) = variables
            arguments = [each for call in self.calls for each in (call.point, *call.directions)]
            for other in (*self.relations[:place], *self.relations[place + 1 :], *arguments):
                for atom in [atom for atom in other if atom[0] == name]:
                    moved = advanced(definition, atom[1] - offset)
                    other.add(moved, -other[atom] / moved[atom])

    def _error(self, node: Node, message: str) -> ModelError:
        return pointing_at(self._equations.text, node.position, message)

    def _is_vector(self, node: Node) -> bool:
        return id(node) in self._equations.vectors

    def _scalar(self, node: Node) -> Scalar:
        return self._scope.evaluate(node, self._equations.text)

    def _constant_term(self, node: Node) -> ModelError:
        slip = re.search(r"(\w)_k([-+−]\d+)", self._equations.text)
        if slip and node.kind == "number":
            return self._error(node, f"write {slip[1]}_{{k{slip[2]}}}, not {slip[0]},")
        return ModelError(
            f"the constant term {node} is not allowed: with it, the minimiser is not an "
            "equilibrium wherever x* lies"
        )

    def _linear(self, node: Node) -> LinearExpression:
        if not self._is_vector(node):
            if self._scalar(node):
                raise self._constant_term(node)
            return Combination()
        if node.kind == "name":
            return Combination({NOISE if node.text == "noise" else (node.text, 0): ONE})
        if node.kind == "index" and str(node.children[0]) == "0" and node.text != "noise":
            return self._start(f"{node.text}[0]")
        if node.kind == "index":
            return Combination({(node.text, self._offset(node.children[0])): ONE})
        if node.kind == "primed":
            if len(node.text) > MAX_OFFSET:
                raise self._error(node, f"a derivative's order is above {MAX_OFFSET}")
            result = self._linear(node.children[0])
            for _ in node.text:
                result = _differentiated(result)
            return result
        if node.kind == "sum":
            return self._sum(node.children, node.text)
        if node.kind == "product":
            vectors, factor = self._factors(node, 1)
            return Combination[Atom]().add(self._linear(vectors[0]), factor)
        if node.kind != "call" or (node.text in FUNCTIONS and node.text != "theta"):
            raise _nonlinear(node)
        return self._called(node)

    def _start(self, name: str) -> LinearExpression:
        self.starts[name] = None
        return Combination({(name, 0): ONE})

    def output_at_start(self, function: str, start: str) -> int:
        """The number of the oracle that calls the function at a start, such as x[0]."""
        ((number, _),) = self._output(function, "apply", self._start(start), name_node(start))
        return int(number)

    def _sum(self, terms: tuple[Node, ...], signs: str) -> LinearExpression:
        total: LinearExpression = Combination()
        for sign, term in zip(signs, terms, strict=True):
            total.add(self._linear(term), 1 if sign == "+" else -1)
        return total

    def _factors(self, node: Node, most: int) -> tuple[list[Node], Scalar]:
        """A product's vectors, and the product of the rest."""
        places = [i for i, child in enumerate(node.children) if self._is_vector(child)]
        if len(places) > most or any(node.text[place] == "/" for place in places):
            raise _nonlinear(node)
        scalars = {i: self._scalar(c) for i, c in enumerate(node.children) if i not in places}
        return [node.children[place] for place in places], self._scope.product(node, scalars)

    def _offset(self, index: Node) -> int:
        """The n of an index k + n."""
        terms = index.children if index.kind == "sum" else (index,)
        signs = index.text if index.kind == "sum" else "+"
        offset: Scalar = ZERO
        steps = ""
        for sign, term in zip(signs, terms, strict=True):
            if term.kind == "name" and term.text == "k":
                steps += sign
            elif all(n.kind != "name" or n.text in self._scope.given for n in term.walk()):
                offset += self._scalar(term) if sign == "+" else -self._scalar(term)
            else:
                steps += "?"
        has_one_k = steps == "+"
        if has_one_k and isinstance(offset, fmpq) and offset.q == 1 and abs(offset) <= MAX_OFFSET:
            return int(offset.p)
        message = f"an index must be 0, or k plus or minus a whole number up to {MAX_OFFSET}"
        raise self._error(index, message)

    def _called(self, node: Node) -> LinearExpression:
        name, arguments = node.text, node.children
        if name == "search":
            if len(arguments) < 2 or not self._equations.discrete:
                raise self._error(node, "write search(POINT, DIRECTION, ...) in a method")
            return self._searched(node)
        if name == "grad":
            function = self._component(node, ["FUNCTION", "POINT"])
            return self._output(function, "grad", self._point(arguments[-1]), arguments[-1])
        if name in ("prox", "resolvent"):
            return self._implicit_step(node, "prox" if name == "prox" else "resolvent")
        is_map = name in self._operators.maps
        is_operator = is_map or name in self._operators.named or name in ("A", "B", "C")
        if is_operator and len(arguments) == 1 and name not in self._scope.given:
            point = self._point(arguments[0])
            output = self._output(name, "apply", point, arguments[0])
            return point - output if is_map else output
        raise unknown_function(node, self._equations.text)

    def _component(self, call: Node, usage: list[str]) -> str:
        """The name that is a call's first argument, or f if that is left out."""
        if len(call.children) == len(usage) - 1:
            return "f"
        if len(call.children) == len(usage):
            first = call.children[0]
            if first.kind == "name" and not self._is_vector(first):
                return first.text
        raise self._error(call, f"write {call.text}({', '.join(usage)})")

    def _implicit_step(self, node: Node, how: How) -> LinearExpression:
        """prox(f, γ, v) = v − γ·u, where u is the output of f at that same point."""
        function = self._component(node, ["NAME", "STEP", "POINT"])
        *_, step, argument = node.children
        if function in self._operators.maps:
            raise self._error(node, f"{function} is a map, so it has no {how}")
        point, size = self._point(argument), self._scalar(step)
        self.steps.append(size)
        if not holds("placeholder", size) and not all(map(self._is_step_size, phases(size))):
            throughout = f" for all {self.ranges}" if self.ranges else ""
            raise self._error(step, f"the step of {how} must be a positive number{throughout}")
        return Combination(point).add(self._output(function, how, point, node, size), -size)

    def _is_step_size(self, value: Scalar) -> bool:
        """One that depends on k is checked when the first step is known."""
        is_above_0 = self.ranges.is_positive if self.ranges else is_positive
        return depends_on_step(value) or (not varies(value) and is_above_0(value))

    def _searched(self, node: Node) -> LinearExpression:
        """The point after a search: its start, plus a free step."""
        start, *directions = map(self._point, node.children)
        step: LinearExpression = Combination({(len(self.calls), 0): ONE})
        source = replace(node, kind="sum", text="+-", children=(node, node.children[0]))
        self.calls.append(Call("", "search", start + step, str(source), (step, *directions)))
        return start + step

    def _point(self, node: Node) -> LinearExpression:
        if not self._is_vector(node):
            raise self._error(node, f"{node} is not a variable of the model")
        return self._linear(node)

    def _output(
        self, function: str, how: How, point: LinearExpression, source: Node, size: Scalar = ZERO
    ) -> LinearExpression:
        """The output u at point − size·u."""
        if len(self.calls) > _MOST_POINTS:
            raise self._error(source, f"oracles are called at over {_MOST_POINTS} points")
        if (same := self._same_call(function, point, size)) is not None:
            return Combination({same: ONE})
        output: LinearExpression = Combination({(len(self.calls), 0): ONE})
        self.calls.append(Call(function, how, point - output * size, str(source)))
        return output

    def _same_call(self, function: str, point: LinearExpression, size: Scalar) -> Atom | None:
        """grad(x[k-1]) is the output of grad(x[k]) one step earlier, not a second oracle."""
        for number, call in enumerate(self.calls):
            steps = latest(point) - latest(call.point, number) if self._equations.discrete else 0
            output: LinearExpression = Combination({(number, steps): ONE})
            if call.function == function and advanced(call.point, steps) == point - output * size:
                return number, steps
        return None


def _nonlinear(node: Node) -> ModelError:
    stepped = [n for n in node.children if n.kind == "index" and node.kind == "product"]
    hint = ""
    if stepped:
        name = stepped[0].text
        hint = f". If {stepped[0]} is a coefficient, give it an equation such as {name}[k] = ..., "
        hint += "and if that is a recurrence, a first term"
    return ModelError(f"the term {node} is nonlinear: only an oracle may act on a variable{hint}")
