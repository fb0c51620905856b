"""Values of parameters and of the scalar parts of an equation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from flint import fmpq

from ctlyap.model import numbers, periodic
from ctlyap.model.errors import ModelError, pointing_at
from ctlyap.model.syntax import Node, parse_expression

CONSTANTS = ("mu", "L")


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
        value = self.of_text(text)
        if isinstance(value, fmpq):
            self.rounded, self.needed = before
        return value

    def of_text(self, text: str) -> Any:
        """The value of an expression."""
        return self.evaluate(parse_expression(text), text)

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
        values = [self.evaluate(child, text) for child in node.children]
        if node.kind == "sum":
            pairs = zip(node.text, values, strict=True)
            value = sum((v if op == "+" else -v for op, v in pairs), numbers.ZERO)
        elif node.kind == "product":
            value = self.product(node, dict(enumerate(values)), text)
        elif node.text == "cycle":
            value = periodic.cycle(values)
        elif node.kind == "power":
            value = periodic.each(lambda *pair: self._power(node, *pair), *values)
        else:
            value = periodic.each(lambda *each: self._call(node, each, text), *values)
        return numbers.within_limits(value, node) if value else value

    def product(self, node: Node, factors: Mapping[int, Any], text: str) -> Any:
        """The product of some factors of a product, given by their place in it."""
        result = numbers.ONE
        for place, value in factors.items():
            if node.text[place - 1 : place + 1] == "/ ":
                position = node.children[place].position
                raise pointing_at(text, position, "a/b c is ambiguous: add brackets or a '*'")
            if node.text[place] == "/" and not all(periodic.phases(value)):
                raise ModelError(f"division by zero in {node}")
            result = result / value if node.text[place] == "/" else result * value
            if result:
                numbers.within_limits(result, node)
        return result

    def require_parameter(self, call: Node, text: str) -> None:
        """Accept `beta(...)` as a product if beta is a parameter; else it is a typo."""
        if len(call.children) > 1 or not (
            call.text in self.given or call.text in (*CONSTANTS, "t")
        ):
            raise pointing_at(text, call.position, f"unknown function {call.text!r}")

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
        if node.text in numbers.FUNCTIONS:
            return self._irrational(node, node.text, values[0])
        return self.value(node.text) * values[0]

    def _irrational(self, node: Node, function: str, *arguments: fmpq) -> Any:
        value, key = numbers.rounded(function, *arguments), str(node)
        if self.rounded.setdefault(key, value) != value:
            self.rounded[f"{key} at {', '.join(map(str, arguments))}"] = value
        return value


def constant(value: object, name: str, known: Mapping[str, Any] | None = None) -> fmpq:
    """A number, or an expression in the `known` constants alone."""
    if not isinstance(value, str):
        return numbers.within_limits(numbers.to_exact(value, name), name)
    if value.strip().lower().lstrip("+-") in ("nan", "inf"):
        raise ModelError(f"{name} must be a finite number, not {value}")
    nodes = list(parse_expression(value).walk())
    names = {n.text for n in nodes if n.kind == "name" or n.text in ("cycle", "integral")}
    if names - {"pi", *(known or ())}:
        raise ModelError(f"{name} must be a number, not {value!r}")
    result: fmpq = Scope({name: value}, known or {}).value(name)
    return result
