"""Expands a Lyapunov function, or a class's inequality, into a quadratic form."""

from collections.abc import Callable, Collection
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Scalar, holds
from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.equations import Equations
from ctlyap.language.grammar import parse_function
from ctlyap.language.meaning import explicit
from ctlyap.language.relations import Atom, Expansion, LinearExpression, Operators, advanced, latest
from ctlyap.language.roles import has_fixed_index, vector_nodes, with_indices
from ctlyap.language.scalars import Scope, unknown_function
from ctlyap.language.spelling import without_solution
from ctlyap.language.tree import Node

type QuadraticExpression = Combination[tuple[Atom, ...]]
"""Two atoms are their inner product; one is the function value that goes with that output."""
type Lookup = Callable[[str, LinearExpression, bool], Atom | None]
"""The model's own output of a component at a point, if any. The flag asks for the value there."""


class FunctionReader(Expansion):
    """The `form` of a function of a model's vectors, and the `echo` of how its text was read.

    A value or an output at a point that `lookup` does not know adds an oracle to the model's
    `calls`, and each name that follows `where` joins its `definitions`.
    """

    def __init__(self, model: Expansion, text: str, lookup: Lookup | None = None) -> None:
        self._scope = model._scope
        self._operators = model._operators
        self._model = model._equations
        # These four are shared with the model, which gains what V adds.
        self.calls = model.calls
        self.steps = model.steps
        self.starts = model.starts
        self.definitions = model.definitions
        self._model_calls = len(model.calls)
        self._lookup = lookup
        self._wants_value = False
        self._defined: dict[str, LinearExpression] = {}
        rules = without_solution(["f", "x", *self._model.variables, *self._functions])
        parts = tuple(
            _with_sums_applied(part, self._functions) for part in parse_function(text, rules)
        )
        if self._model.discrete:
            own = {*self._model.variables, *self._scope.names.parameters}
            starts = {f"{name}_0" for name in self._model.variables} - own
            parts = tuple(with_indices(part, starts) for part in parts)
        for part in (part for tree in parts for part in tree.walk()):
            if part.kind == ("primed" if self._model.discrete else "index"):
                raise pointing_at(text, part.position, f"{part} does not fit this kind of model")
        variables = self._model.variables | {equation.children[0].text for equation in parts[1:]}
        names = self._scope.names._replace(variables=variables)
        trees = [explicit(tree, text, names) for tree in parts]
        self._equations = replace(self._model, text=text, vectors=vector_nodes(trees, variables))
        function, *where = trees
        for equation in where:
            self._define(*equation.children)
        self.form = self._quadratic(function)
        self.text = text
        self.echo = str(function)
        if where:
            self.echo += ", where " + ", ".join(map(str, where))

    @property
    def _functions(self) -> list[str]:
        return [*self._operators.named, *(call.function for call in self.calls if call.function)]

    def _define(self, name: Node, meaning: Node) -> None:
        taken = {*self._model.variables, *self._scope.names.parameters, *self._defined}
        if name.kind not in ("name", "index") or name.text in taken:
            raise self._error(name, f"`where` defines a new vector, which {name} is not,")
        self._defined[name.text] = advanced(self._point(meaning), -self._step(name))
        self.definitions[str(name)] = str(meaning)

    def _step(self, variable: Node) -> int:
        return self._offset(variable.children[0]) if variable.kind == "index" else 0

    def _linear(self, node: Node) -> LinearExpression:
        if node.kind in ("name", "index") and node.text in self._defined:
            if has_fixed_index(node):
                raise self._error(node, f"write {node} in the model's own variables,")
            return advanced(self._defined[node.text], self._step(node))
        if not self._is_vector(node) and self._scalar(node):
            raise self._error(node, f"{node} holds no variable of the model")
        return super()._linear(node)

    def _same_call(self, function: str, point: LinearExpression, size: Scalar) -> Atom | None:
        """A call that the model spells so; else one that it makes there; else one of V's own."""
        same = super()._same_call(function, point, size)
        if self._lookup is None or size or (same and int(same[0]) < self._model_calls):
            return same
        return self._lookup(function, point, self._wants_value) or same

    def _searched(self, node: Node) -> LinearExpression:
        """The model's own search, at any step, has the model's own result."""
        start, *directions = map(self._point, node.children)
        for number, call in enumerate(self.calls if self._lookup else ()):
            steps = latest(start) - latest(call.point, number)
            step: LinearExpression = Combination({(number, steps): ONE})
            lines = [advanced(line, steps) for line in (call.point, *call.directions)]
            if lines == [start + step, step, *directions]:
                return start + step
        return super()._searched(node)

    def _quadratic(self, node: Node) -> QuadraticExpression:
        parts = node.children
        total: QuadraticExpression = Combination()
        if not self._is_vector(node) and node.kind in ("number", "sum", "product"):
            if not self._scalar(node):
                return total
        elif node.kind == "sum":
            for sign, term in zip(node.text, parts, strict=True):
                total.add(self._quadratic(term), 1 if sign == "+" else -1)
            return total
        elif node.kind == "product":
            vectors, factor = self._factors(node, 2)
            if holds("cycle", factor):
                raise ModelError("V's coefficients cannot cycle: V is taken once in each cycle")
            form = self._inner(*vectors) if len(vectors) == 2 else self._quadratic(vectors[0])
            return total.add(form, factor)
        elif node.kind == "inner" or (node.text == "dot" and len(parts) == 2):
            return self._inner(*parts)
        elif node.kind == "power" and str(parts[1]) == "2":
            base = parts[0].children[0] if "norm" in (parts[0].kind, parts[0].text) else parts[0]
            return self._inner(base, base)
        elif node.kind == "call" and len(parts) == 1:
            if node.text in self._functions:
                return self._value(node.text, parts[0])
            if node.text != "grad":
                raise unknown_function(node, self._equations.text)
        raise self._error(
            node, f"expected f(x), |x|^2 or <x, y> in the model's variables, not {node},"
        )

    def _value(self, function: str, argument: Node) -> QuadraticExpression:
        point = self._point(argument)
        self._wants_value = True
        (output,) = self._output(function, "grad", point, argument)
        self._wants_value = False
        return Combination({(output,): ONE})

    def _inner(self, left: Node, right: Node) -> QuadraticExpression:
        first, second = self._point(left), self._point(right)
        return Combination({(a, b): c * d for a, c in first.items() for b, d in second.items()})


def _with_sums_applied(tree: Node, functions: Collection[str]) -> Node:
    """The tree with f(x) + g(x) for each (f + g)(x), which is how reports write the objective."""
    children = [_with_sums_applied(child, functions) for child in tree.children]
    operators = list(tree.text)
    for place in range(len(children) - 1, 0, -1) if tree.kind == "product" else ():
        names, point = children[place - 1 : place + 1]
        is_sum = names.kind == "sum" and all(_names_one_of(n, functions) for n in names.children)
        if is_sum and point.bracketed and operators[place] == " ":
            inside = replace(point, bracketed=False)
            calls = (replace(name, kind="call", children=(inside,)) for name in names.children)
            children[place - 1 : place + 1] = [replace(names, children=tuple(calls))]
            del operators[place]
    return replace(tree, text="".join(operators), children=tuple(children))


def _names_one_of(tree: Node, names: Collection[str]) -> bool:
    return tree.kind == "name" and tree.text in names


def read_inequality(name: str, text: str, scope: Scope) -> Combination[tuple[int, ...]]:
    """An expression in x, y and one component, by the numbers of (x, its output, y, its output)."""
    two_points = Equations(
        text="",
        discrete=False,
        dynamics=(),
        variables=frozenset("xy"),
        defaults={},
        vectors=frozenset(),
    )
    expansion = Expansion(two_points, scope, Operators(named=(name,)))
    form = FunctionReader(expansion, text).form
    terms = Combination[tuple[int, ...]]()
    places: dict[Atom, int] = {("x", 0): 0, ("y", 0): 2}
    for number, call in enumerate(expansion.calls):
        if call.function == name and call.source in ("x", "y"):
            places[number, 0] = places[call.source, 0] + 1
    for atoms, c in form.items():
        if not places.keys() >= set(atoms) or not isinstance(c, fmpq):
            raise ModelError(
                f"{name}'s inequality may hold only numbers, x, y, and {name} at those"
            )
        key = tuple(places[atom] for atom in atoms)
        if len(key) == 1:  # The value that goes with the output 1 or 3 is the value 0 or 1.
            key = (key[0] // 2,)
        terms.add({key: c})
    return terms
