"""Values of parameters and of the scalar parts of an equation."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from flint import fmpq

from ctlyap.algebra import numbers, periodic
from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.grammar import Node, parse_expression
from ctlyap.language.meaning import Names, Written, explicit
from ctlyap.language.spelling import MOTION

CONSTANTS = ("mu", "L")
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


class NeedsFormulas(Exception):
    """A coefficient depends on time, so numbers alone cannot hold it."""


def _parsed(source: str | Written) -> Written:
    return Written(parse_expression(source, MOTION), source) if isinstance(source, str) else source


def mentioned(*sources: object) -> frozenset[str]:
    """The names in those of the sources that are expressions."""
    trees = (_parsed(source).node for source in sources if isinstance(source, str | Written))
    named = (node for tree in trees for node in tree.walk() if node.kind in ("name", "call"))
    return frozenset(node.text for node in named)


@lru_cache(maxsize=1024)
def _meaning(source: str | Written, names: Names) -> Written:
    written = _parsed(source)
    return Written(explicit(written.node, written.text, names), written.text)


@lru_cache(maxsize=256)
def _timed(expressions: tuple[tuple[str, str | Written], ...]) -> frozenset[str]:
    """The parameters that depend on t, through any chain of others."""
    uses = {name: mentioned(source) for name, source in expressions}
    timed = {"t", "integral"}
    while more := {name for name, used in uses.items() if used & timed} - timed:
        timed |= more
    return frozenset(timed & uses.keys())


class Scope:
    """Evaluates scalar expressions exactly, and records what it used and what it rounded.

    `given` maps a name to a number or to an expression in other names; `constants` holds the
    class's `mu` and `L`, with None for an infinite L. A value is a rational or a `Periodic`.
    """

    def __init__(
        self, given: Mapping[str, Any], constants: Mapping[str, Any], strict: bool = True
    ) -> None:
        self.given = given
        self.constants = constants
        expressions = tuple(item for item in given.items() if isinstance(item[1], str | Written))
        self.names = Names(frozenset([*given, *CONSTANTS, "t"]), _timed(expressions), strict=strict)
        self.used: set[str] = set()
        """The constants that something has asked for."""
        self.values: dict[str, Any] = {}
        self.rounded: dict[str, fmpq] = {}
        self.needed: dict[str, None] = {}
        """The parameters that a certificate must state."""
        self._open: list[str] = []

    def value(self, name: str) -> Any:
        """The value of a parameter or constant."""
        if name not in self.values and name in self.given:
            self.values[name] = numbers.within_limits(self._parameter(name), name)
        if name in self.values:
            self.needed[name] = None
            return self.values[name]
        if name in self.constants:
            return self._constant(name)
        if name.lower() in ("nan", "inf", "infinity"):
            raise ModelError(f"{(self._open or ['a coefficient'])[-1]} must be finite, not {name}")
        if name == "k":
            raise ModelError("a coefficient may depend on k only through mod(k, N) or cycle(...)")
        if name in (*numbers.FUNCTIONS, "grad", "ln") and name != "theta":
            raise ModelError(f"{name} needs brackets, as in {name}(...)")
        return self._unknown(name)

    def _unknown(self, name: str) -> Any:
        if name == "pi":
            return self.rounded.setdefault("pi", numbers.rounded("pi"))
        if name == "t":
            raise NeedsFormulas
        raise ModelError(f"the parameter {name} has no value: give one with --set {name}=VALUE")

    def _constant(self, name: str) -> Any:
        value = self.constants[name]
        self.used.add(name)
        if value is None:
            user = f"{self._open[-1]} = {self.tree(self._open[-1])}" if self._open else "the model"
            raise ModelError(f"{user} needs a finite L: give one with --L")
        return value

    def _parameter(self, name: str) -> Any:
        definition = self.given[name]
        if not isinstance(definition, str | Written):
            return definition
        if name in self._open or len(self._open) > 50:
            raise ModelError(f"the parameter {name} is defined by itself, or by too long a chain")
        self._open.append(name)
        value = self.stated(definition)
        self._open.pop()
        return value

    def tree(self, name: str) -> Node:
        """The expression that defines a parameter, with its products explicit."""
        return _meaning(self.given[name], self.names).node

    def stated(self, text: str | Written) -> Any:
        """The value of an expression. If it is a rational, that alone goes in a certificate."""
        before = dict(self.rounded), dict(self.needed)
        try:
            value = self.of_text(text)
        except RecursionError:
            raise ModelError("the parameters' definitions are nested too deep") from None
        if isinstance(value, fmpq):
            self.rounded, self.needed = before
        return value

    def of_text(self, text: str | Written) -> Any:
        """The value of an expression."""
        written = _meaning(text, self.names)
        return self.evaluate(written.node, written.text)

    def evaluate(self, node: Node, text: str) -> Any:
        """The value of an explicit scalar tree; `text` is its source, for error messages."""
        if node.kind == "number":
            return numbers.within_limits(numbers.from_decimal(node.text), node.text)
        if node.kind == "name":
            return self.value(node.text)
        if node.kind not in ("sum", "product", "power", "call"):
            raise pointing_at(text, node.position, f"expected a number, not {node},")
        if node.kind == "call" and node.text == "mod":
            return self._phase(node, text)
        if node.kind == "call" and node.text not in numbers.FUNCTIONS:
            raise unknown_function(node, text)
        values = [self.evaluate(child, text) for child in node.children]
        if node.kind == "sum":
            value = numbers.ZERO
            for sign, term in zip(node.text, values, strict=True):
                value = _limited(value + term if sign == "+" else value - term, node)
        elif node.kind == "product":
            value = self.product(node, dict(enumerate(values)))
        elif node.text == "cycle":
            value = periodic.cycle(values)
        elif node.kind == "power":
            value = periodic.each(lambda *pair: self._power(node, *pair), *values)
        else:
            value = periodic.each(lambda *each: self._call(node, each, text), *values)
        return _limited(value, node)

    def product(self, node: Node, factors: Mapping[int, Any]) -> Any:
        """The product of some factors of a product, given by their place in it."""
        result = numbers.ONE
        for place, value in factors.items():
            if node.text[place] == "/" and not all(periodic.phases(value)):
                raise ModelError(f"division by zero in {node}")
            result = result / value if node.text[place] == "/" else result * value
            _limited(result, node)
        return result

    def _phase(self, node: Node, text: str) -> Any:
        if len(node.children) != 2 or str(node.children[0]) != "k":
            raise pointing_at(text, node.position, "write mod(k, N)")
        period = periodic.whole(self.evaluate(node.children[1], text), "a period")
        return periodic.cycle([fmpq(k) for k in range(period)])

    def _power(self, node: Node, base: Any, exponent: Any) -> Any:
        exact = numbers.exact_power(base, exponent)
        return self._irrational(node, "power", base, exponent) if exact is None else exact

    def _call(self, node: Node, values: tuple[Any, ...], text: str) -> Any:
        if node.text in ("min", "max"):
            return min(values) if node.text == "min" else max(values)
        if len(values) != 1:
            raise pointing_at(text, node.position, f"{node.text} takes one argument")
        if node.text == "sqrt":
            return self._power(node, values[0], numbers.HALF)
        if node.text == "abs":
            return abs(values[0])
        if node.text == "theta":
            return numbers.nesterov_theta(periodic.whole(values[0], "theta's argument"))
        if node.text == "integral":
            raise NeedsFormulas
        return self._irrational(node, node.text, values[0])

    def _irrational(self, node: Node, function: str, *arguments: fmpq) -> Any:
        value, key = numbers.rounded(function, *arguments), str(node)
        if self.rounded.setdefault(key, value) != value:
            self.rounded[f"{key} at {', '.join(map(str, arguments))}"] = value
        return value


def unknown_function(call: Node, text: str) -> ModelError:
    """The error for a name before brackets that is no function and no parameter."""
    hint = f"a parameter needs --set {call.text}=VALUE"
    return pointing_at(text, call.position, f"unknown function {call.text!r} ({hint})")


def _limited(value: Any, node: Node) -> Any:
    for phase in periodic.phases(value):
        numbers.within_limits(phase, node)
    return value


def constant(value: object, name: str, known: Mapping[str, Any] | None = None) -> fmpq:
    """A number, or an expression in the `known` constants alone."""
    if not isinstance(value, str):
        return numbers.within_limits(numbers.to_exact(value, name), name)
    if _NUMERAL.fullmatch(value):
        return numbers.within_limits(numbers.from_decimal(value), name)
    if value.strip().lower().lstrip("+-") in ("nan", "inf"):
        raise ModelError(f"{name} must be a finite number, not {value}")
    nodes = list(parse_expression(value).walk())
    names = {n.text for n in nodes if n.kind == "name" or n.text in ("cycle", "integral")}
    if names - {"pi", "e", *(known or ())}:
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    result = Scope({}, {} if known is None else known).stated(value)
    if not isinstance(result, fmpq):
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    return numbers.within_limits(result, name)
