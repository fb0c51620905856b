"""Values of parameters and of the scalar parts of an equation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flint import fmpq

from ctlyap.model import numbers, periodic
from ctlyap.model.errors import ModelError, pointing_at
from ctlyap.model.spelling import MOTION
from ctlyap.model.syntax import Node, parse_expression

CONSTANTS = ("mu", "L")
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


class NeedsFormulas(Exception):
    """A coefficient depends on time, so numbers alone cannot hold it."""


class Scope:
    """Evaluates scalar expressions exactly, and records what it used and what it rounded.

    `given` maps a name to a number or to an expression in other names; `constants` holds the
    class's `mu` and `L`, with None for an infinite L. A value is a rational or a `Periodic`.
    """

    def __init__(self, given: Mapping[str, Any], constants: Mapping[str, Any]) -> None:
        self.given = given
        self.constants = constants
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
        if value is None:
            user = f"{self._open[-1]} = {self.given[self._open[-1]]}" if self._open else "the model"
            raise ModelError(f"{user} needs a finite L: give one with --L")
        return value

    def _parameter(self, name: str) -> Any:
        definition = self.given[name]
        if not isinstance(definition, str):
            return definition
        if name in self._open or len(self._open) > 50:
            raise ModelError(f"the parameter {name} is defined by itself, or by too long a chain")
        self._open.append(name)
        value = self.stated(definition)
        self._open.pop()
        return value

    def stated(self, text: str) -> Any:
        """The value of an expression. If it is a rational, that alone goes in a certificate."""
        before = dict(self.rounded), dict(self.needed)
        try:
            value = self.of_text(text)
        except RecursionError:
            raise ModelError("the parameters' definitions are nested too deep") from None
        if isinstance(value, fmpq):
            self.rounded, self.needed = before
        return value

    def of_text(self, text: str) -> Any:
        """The value of an expression."""
        return self.evaluate(parse_expression(text, MOTION), text)

    def evaluate(self, node: Node, text: str) -> Any:
        """The value of a scalar expression; `text` is its source, for error messages."""
        if node.kind == "number":
            return numbers.within_limits(numbers.from_decimal(node.text), node.text)
        if node.kind == "name":
            return self.value(node.text)
        if node.kind not in ("sum", "product", "power", "call"):
            raise pointing_at(text, node.position, f"expected a number, not {node},")
        if node.kind == "call" and node.text == "mod":
            return self._phase(node, text)
        if node.kind == "call" and node.text not in numbers.FUNCTIONS:
            self.require_parameter(node, text)
        if meant := self._meant(node, text):
            return self.evaluate(meant, text)
        values = [self.evaluate(child, text) for child in node.children]
        if node.kind == "sum":
            value = numbers.ZERO
            for sign, term in zip(node.text, values, strict=True):
                value = _limited(value + term if sign == "+" else value - term, node)
        elif node.kind == "product":
            value = self.product(node, dict(enumerate(values)), text)
        elif node.text == "cycle":
            value = periodic.cycle(values)
        elif node.kind == "power":
            value = periodic.each(lambda *pair: self._power(node, *pair), *values)
        else:
            value = periodic.each(lambda *each: self._call(node, each, text), *values)
        return _limited(value, node)

    def multiplies(self, node: Node) -> bool:
        """Whether `node` is a parameter before brackets, such as beta(1 - a), and so a product."""
        known = node.text in self.given or node.text in (*CONSTANTS, "t")
        return node.kind == "call" and len(node.children) == 1 and known

    def _meant(self, node: Node, text: str) -> Node | None:
        """What is meant, where the grammar alone cannot tell: by e^a, and by L(1 + a)^2."""
        first = node.children[0]
        if node.kind == "power" and first.kind == "name" and first.text == "e":
            exponential = replace(node, kind="call", text="exp", children=node.children[1:])
            return None if "e" in self.given else exponential
        if node.kind == "power" and self.multiplies(first):
            power = replace(node, children=(first.children[0], node.children[1]))
            return replace(first, children=(power,))
        if not self.multiplies(node):
            return None
        factor = replace(node, kind="name", children=())
        timed = node.text != "t" and any(n.text == "t" for n in first.walk())
        if timed and (first.kind == "name" or "t" in map(str, self._symbols(node.text))):
            message = f"{node} is ambiguous: write {factor} alone, or {factor}*({first}),"
            raise pointing_at(text, node.position, message)
        return replace(node, kind="product", text="**", children=(factor, first))

    def _symbols(self, name: str) -> Any:
        return getattr(self.value(name), "free_symbols", ())

    def product(self, node: Node, factors: Mapping[int, Any], text: str) -> Any:
        """The product of some factors of a product, given by their place in it."""
        result = numbers.ONE
        for place, value in factors.items():
            child = node.children[place]
            divisor = child.children[0] if child.kind == "power" else child
            # The brackets of a/(b(c)) are not in the tree, so the text is asked.
            bare = self.multiplies(divisor) and text[: child.position].rstrip().endswith("/")
            if node.text[place - 1 : place + 1] == "/ " or (node.text[place] == "/" and bare):
                raise pointing_at(text, child.position, "a/b c is ambiguous: add brackets or a '*'")
            if node.text[place] == "/" and not all(periodic.phases(value)):
                raise ModelError(f"division by zero in {node}")
            result = result / value if node.text[place] == "/" else result * value
            _limited(result, node)
        return result

    def require_parameter(self, call: Node, text: str) -> None:
        """Accept `beta(...)` as a product if beta is a parameter; else it is a typo."""
        if not self.multiplies(call):
            hint = f"a parameter needs --set {call.text}=VALUE"
            raise pointing_at(text, call.position, f"unknown function {call.text!r} ({hint})")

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
    if names - {"pi", *(known or ())}:
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    result = Scope({}, known or {}).stated(value)
    if not isinstance(result, fmpq):
        raise ModelError(f"{name} must be a number, not {value!r:.60}")
    return numbers.within_limits(result, name)
