"""The user's equations as terms, with the sequences that a proof defines beside them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from flint import fmpq

from ctlyap.algebra.ring import rational
from ctlyap.language.grammar import parse_function
from ctlyap.language.meaning import explicit
from ctlyap.language.roles import has_fixed_index, vector_nodes
from ctlyap.language.tree import Node, node
from ctlyap.model.setting import Setting
from ctlyap.proof.lean.coefficients import Coefficients
from ctlyap.proof.lean.functions import Function
from ctlyap.proof.lean.names import Names
from ctlyap.proof.lean.refusal import Refusal
from ctlyap.proof.lean.terms import (
    ZERO_TERM,
    Relations,
    Term,
    apply,
    at,
    inner,
    minus,
    signed_sum,
    times,
    weighted_sum,
)


class Equation(NamedTuple):
    """A hypothesis left = right."""

    name: str
    left: Term
    right: Term

    @property
    def zero(self) -> Term:
        """left − right."""
        return minus(self.left, self.right)


class Subgradients(NamedTuple):
    """A sequence whose term `output` is a subgradient of a nonsmooth function at `point`."""

    function: Function
    point: Term
    output: Term


class Method:
    """Translates the model, and any other expression in its variables."""

    def __init__(self, setting: Setting, definitions: Mapping[str, str]) -> None:
        system, echo = setting.system, setting.echo
        self.period = 1 + len(system.later)
        defined = [parse_function(name, ())[0] for name in definitions]
        self.names = names = Names(echo.names | {name.text for name in defined})
        self.coefficients = Coefficients(setting, names)
        self.solution = Term("name", names.new("x_star"))
        alone = len(setting.components) == 1
        self.functions = {
            name: Function(component, names, self.solution, alone)
            for name, component in setting.components.items()
        }
        self.search = names.new("search")
        self.has_search = bool(system.searches)
        self.search_minimises = names.new("search_minimises")
        self.subgradients: dict[tuple[str, Term], Subgradients] = {}
        """By the function and the point, moved so that its latest step is k."""
        self._measured = system.measured_label.name

        numbers = self.coefficients.scope.names.parameters
        indexed = {n.text for each in echo.equations for n in each.walk() if n.kind == "index"}
        self._vectors = (indexed - numbers) | {name.text for name in defined}
        self.equations = [
            Equation(names.new(f"equation_{i}"), *map(self.vector, each.children))
            for i, each in enumerate(filter(self._is_vector, echo.equations), 1)
        ]
        """The user's own."""
        self.definitions: list[Equation] = []
        """Of the sequences that are not the user's, for every k."""
        for name, text in zip(defined, definitions.values(), strict=True):
            self.define(self.vector(name), self.vector(self.read(text)))
        self.constants: dict[Term, Equation] = {}
        """The names of the limits other than x* and 0, by their meaning."""
        outputs = (("+", f.solution.output) for f in self.functions.values())
        self.optimality = Equation(names.new("optimal"), signed_sum(outputs), ZERO_TERM)

    def define(self, term: Term, meaning: Term) -> None:
        """Add a sequence, by any one of its terms."""
        name = self.names.new(f"{term.text}_def")
        self.definitions.append(Equation(name, at(term.text), meaning.later(-term.offset)))

    def first_steps(self, from_rest: bool) -> list[int]:
        """The k from which each equation holds, if the method begins at k = 0.

        That is where it first gives the latest term of some variable. From rest, one that only
        names a gradient, such as g[k] = grad(x[k]), also gives the terms before the start.
        """
        gradients = {function.grad for function in self.functions.values()}
        points = {each.output.text: each for each in self.subgradients.values()}

        def variables(term: Term) -> Iterator[Term]:
            for atom in term.linear():
                if atom.text in points:
                    _, point, output = points[atom.text]
                    yield from variables(point.later(atom.offset - output.offset))
                elif atom.kind == "at":
                    yield atom
                for child in atom.children:
                    yield from variables(child)

        reads = [list(variables(equation.zero)) for equation in self.equations]
        latest = {v.text: v.offset for v in sorted(chain(*reads), key=lambda v: v.offset)}
        steps = []
        for equation, read in zip(self.equations, reads, strict=True):
            atoms = equation.zero.linear()
            others = [atom.kind for atom in atoms if atom.text not in gradients]
            names_gradient = others == ["at"] and len(atoms) > 1
            first = min((latest[v.text] - v.offset for v in read), default=0)
            steps.append(-self.reach if names_gradient and from_rest else first)
        return steps

    def read(self, text: str) -> Node:
        """An expression that a certificate spells. Its `where` is among the definitions."""
        names = self.coefficients.scope.names._replace(variables=frozenset(self._vectors))
        return explicit(parse_function(text, ())[0], text, names)

    def _is_vector(self, tree: Node) -> bool:
        return id(tree) in vector_nodes([tree], self._vectors)

    def _offset(self, variable: Node) -> int:
        """The n of x[k+n]. That of x[0], which only an initial quantity holds, is 0."""
        if variable.kind == "name" or has_fixed_index(variable):
            return 0
        offset = node("sum", "+-", variable.children[0], node("name", "k"))
        return int(self.coefficients.values(offset)[0].p)

    def _scaled(self, product: Node, term: Term) -> Term:
        """The term times the scalar factors of a product."""
        pairs = zip(product.text.replace(" ", "*"), product.children, strict=True)
        factors = [(sign, each) for sign, each in pairs if not self._is_vector(each)]
        if not factors:
            return term
        if factors[0][0] == "/":
            factors.insert(0, ("*", node("number", "1")))
        signs, scalars = zip(*factors, strict=True)
        factor = node("product", "".join(signs), *scalars) if scalars[1:] else scalars[0]
        return times(self.coefficients.term(factor), term)

    def vector(self, tree: Node) -> Term:
        """A vector of the model."""
        parts = tree.children
        if not self._is_vector(tree):
            return ZERO_TERM
        if tree.kind in ("name", "index"):
            return at(self.names.own(tree.text), self._offset(tree))
        if tree.kind == "sum":
            return signed_sum(zip(tree.text, map(self.vector, parts), strict=True))
        if tree.kind == "product":
            return self._scaled(tree, self.vector(next(filter(self._is_vector, parts))))
        if tree.text == "search":
            start, *directions = map(self.vector, parts)
            return apply(self.search, start, Term("list", children=tuple(directions)))
        if tree.text == "grad":
            return self.output(parts[0].text if parts[1:] else "f", self.vector(parts[-1]))
        if tree.text not in ("prox", "resolvent"):
            return self.output(tree.text, self.vector(parts[0]))
        function = self.functions[parts[0].text if parts[2:] else "f"]
        function.has_prox = True
        return apply(function.prox, self.coefficients.term(parts[-2]), self.vector(parts[-1]))

    def output(self, name: str, point: Term) -> Term:
        """A function's gradient, or the subgradient that goes with that sequence of points."""
        function = self.functions[name]
        if function.L is not None:
            return function.gradient_at(point).output
        latest = max(point.offsets())
        key = name, point.later(-latest)
        if key not in self.subgradients:
            output = at(self.names.new(f"sub_{name}"), latest)
            self.subgradients[key] = Subgradients(function, point, output)
        return at(self.subgradients[key].output.text, latest)

    def labelled(self, label: Sequence[Any], later: int = 0) -> Term:
        """The variable or the output that a certificate's label names, some steps on."""
        name, offset, function = label
        point = at(self.names.own(name), offset + later)
        return self.output(function, point) if function else point

    def quadratic(self, tree: Node) -> Term:
        """An expression in V's language, in which each term is taken from the solution."""
        parts = tree.children
        if not self._is_vector(tree):
            return ZERO_TERM
        if tree.kind == "sum":
            return signed_sum(zip(tree.text, map(self.quadratic, parts), strict=True))
        if tree.kind == "call" and tree.text in self.functions and len(parts) == 1:
            return self.value(tree.text, self.vector(parts[0]))
        if tree.kind == "power":
            base = parts[0].children[0] if "norm" in (parts[0].kind, parts[0].text) else parts[0]
            parts = base, base
        vectors = list(filter(self._is_vector, parts))
        if len(vectors) == 1:
            return self._scaled(tree, self.quadratic(vectors[0]))
        product = inner(*(self.centred(self.vector(each)) for each in vectors))
        return self._scaled(tree, product) if tree.kind == "product" else product

    def value(self, name: str, point: Term) -> Term:
        """A function less its value at the solution, or beside others less its tangent there."""
        function = self.functions[name]
        gap = minus(apply(function.name, point), function.solution.value)
        if len(self.functions) == 1:
            return gap
        return minus(gap, inner(function.solution.output, minus(point, self.solution)))

    def objective(self, point: Term) -> Term:
        """The sum of the functions at a point, less its minimum."""
        functions = self.functions.values()
        total = signed_sum(("+", apply(function.name, point)) for function in functions)
        return minus(total, signed_sum(("+", function.solution.value) for function in functions))

    def centred(self, vector: Term) -> Term:
        """A vector less what it is when the method rests at the solution."""
        atoms = self._rest.atoms
        form = self._rest.normal(self._resting(vector))
        known: list[tuple[fmpq, Term]] = [
            (rational(c), atoms[i]) for i, c in sorted(form.items()) if atoms[i].kind != "at"
        ]
        limit = weighted_sum(known)
        outputs = [function.solution.output for function in self.functions.values()]
        if limit != ZERO_TERM and len(outputs) > 1 and self._resting(vector) in outputs:
            return minus(vector, self._resting(vector))
        if vector.kind == "at" and limit not in (ZERO_TERM, self.solution):
            if limit not in self.constants:
                stem = f"{vector.text}_star"
                name = Term("name", self.names.new(stem))
                self.constants[limit] = Equation(self.names.new(f"{stem}_def"), name, limit)
            limit = self.constants[limit].left
        return signed_sum([("+", vector), ("-", limit)])

    def _resting(self, term: Term) -> Term:
        """The term with each variable constant, and each oracle called at the solution."""
        for each in self.subgradients.values():
            if term.text == each.output.text:
                return each.function.solution.output
        if term.kind == "at":
            return at(term.text)
        if term.kind == "apply":
            outputs = (f.solution.output for f in self.functions.values() if f.grad == term.text)
            return next(outputs, self.solution)
        return term._replace(children=tuple(map(self._resting, term.children)))

    def _zeros_at_rest(self) -> Iterator[Term]:
        """What vanishes when the method rests: each equation, and each point less x*."""
        yield minus(at(self.names.own(self._measured)), self.solution)
        for each in self.subgradients.values():
            yield minus(self._resting(each.point), self.solution)
        proxed = {function.prox: function for function in self.functions.values()}
        for equation in (*self.equations, *self.definitions):
            for zero in (equation.zero.later(step) for step in range(self.period)):
                yield self._resting(zero)
                for call in (term for term in zero.walk() if term.kind == "apply"):
                    point, *others = map(self._resting, call.children)
                    if call.text in proxed:
                        point = minus(others[0], times(point, proxed[call.text].solution.output))
                    elif others:
                        yield from others[0].children
                    yield minus(point, self.solution)

    @cached_property
    def _rest(self) -> Relations:
        """Gives each variable at rest, in terms of x* and the outputs there."""
        outputs = (function.solution.output for function in self.functions.values())
        relations = Relations([self.solution, *outputs])
        for zero in (self.optimality.left, *self._zeros_at_rest()):
            relations.impose(zero)
        return relations

    @property
    def reach(self) -> int:
        """A number of steps that no equation or definition spans, counting from k."""
        sides = (equation.zero for equation in (*self.equations, *self.definitions))
        offsets = [0, *(offset for side in sides for offset in side.offsets())]
        return max(offsets) - min(offsets) + 1

    def require_period(self) -> None:
        """Refuse a coefficient whose cycle cancels out of the method."""
        for name, length in self.coefficients.cycles.items():
            if self.period % length:
                raise Refusal(f"the cycle of {name} does not fit the method's")
