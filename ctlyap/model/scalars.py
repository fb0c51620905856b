"""Values of parameters and of the scalar parts of an equation."""

from __future__ import annotations

from collections.abc import Mapping

from flint import fmpq

from ctlyap.model import numbers
from ctlyap.model.errors import ModelError, pointing_at
from ctlyap.model.syntax import Node, parse_expression

CONSTANTS = ("mu", "L")


class Scope:
    """Evaluates scalar expressions exactly, and records what it used and what it rounded.

    `given` maps a name to a number or to an expression in other names; `constants` holds the
    class's `mu` and `L`, with None for an infinite L.
    """

    def __init__(
        self, given: Mapping[str, fmpq | str], constants: Mapping[str, fmpq | None]
    ) -> None:
        self.given = given
        self.constants = constants
        self.values: dict[str, fmpq] = {}
        self.rounded: dict[str, fmpq] = {}
        self._open: list[str] = []

    def value(self, name: str) -> fmpq:
        """The value of a parameter or constant."""
        if name in self.values:
            return self.values[name]
        if name in self.given:
            self.values[name] = numbers.within_limits(self._parameter(name), name)
            return self.values[name]
        if name == "pi":
            return self.rounded.setdefault("pi", numbers.rounded("pi"))
        if name in self.constants:
            return self._constant(name)
        if name in ("t", "k"):
            raise ModelError(f"a coefficient depends on {name}; only constant ones are supported")
        if name.lower() in ("nan", "inf", "infinity"):
            raise ModelError(f"{(self._open or ['a coefficient'])[-1]} must be finite, not {name}")
        raise ModelError(f"the parameter {name} has no value: give one with --set {name}=VALUE")

    def _constant(self, name: str) -> fmpq:
        value = self.constants[name]
        if value is None:
            user = f"{self._open[-1]} = {self.given[self._open[-1]]}" if self._open else "the model"
            raise ModelError(f"{user} needs a finite L: give one with --L")
        return value

    def _parameter(self, name: str) -> fmpq:
        definition = self.given[name]
        if not isinstance(definition, str):
            return definition
        if name in self._open or len(self._open) > 50:
            raise ModelError(f"the parameter {name} is defined by itself, or by too long a chain")
        self._open.append(name)
        value = self.evaluate(parse_expression(definition), definition)
        self._open.pop()
        return value

    def evaluate(self, node: Node, text: str) -> fmpq:
        """The value of a scalar expression; `text` is its source, for error messages."""
        if node.kind == "number":
            return numbers.within_limits(numbers.from_decimal(node.text), node.text)
        if node.kind == "name":
            return self.value(node.text)
        if node.kind in ("index", "primed"):
            raise pointing_at(text, node.position, f"expected a number, not {node},")
        if node.kind == "call" and node.text not in numbers.FUNCTIONS:
            self.require_parameter(node, text)
        values = [self.evaluate(child, text) for child in node.children]
        if node.kind == "sum":
            pairs = zip(node.text, values, strict=True)
            value = sum((v if op == "+" else -v for op, v in pairs), numbers.ZERO)
        elif node.kind == "product":
            value = self.product(node, dict(enumerate(values)), text)
        elif node.kind == "power":
            value = self._power(node, *values)
        else:
            value = self._call(node, values, text)
        return numbers.within_limits(value, node) if value else value

    def product(self, node: Node, factors: Mapping[int, fmpq], text: str) -> fmpq:
        """The product of some factors of a product, given by their place in it."""
        result = numbers.ONE
        for place, value in factors.items():
            if node.text[place - 1 : place + 1] == "/ ":
                position = node.children[place].position
                raise pointing_at(text, position, "a/b c is ambiguous: add brackets or a '*'")
            if node.text[place] == "/" and not value:
                raise ModelError(f"division by zero in {node}")
            result = result / value if node.text[place] == "/" else result * value
            if result:
                numbers.within_limits(result, node)
        return result

    def require_parameter(self, call: Node, text: str) -> None:
        """Accept `beta(...)` as a product if beta is a parameter; else it is a typo."""
        if len(call.children) > 1 or not (call.text in self.given or call.text in CONSTANTS):
            raise pointing_at(text, call.position, f"unknown function {call.text!r}")

    def _power(self, node: Node, base: fmpq, exponent: fmpq) -> fmpq:
        exact = numbers.exact_power(base, exponent)
        return self._round(node, "power", base, exponent) if exact is None else exact

    def _call(self, node: Node, values: list[fmpq], text: str) -> fmpq:
        if node.text in ("min", "max"):
            return min(values) if node.text == "min" else max(values)
        if len(values) != 1:
            raise pointing_at(text, node.position, f"{node.text} takes one argument")
        if node.text == "sqrt":
            exact = numbers.exact_power(values[0], numbers.HALF)
            return self._round(node, "sqrt", values[0]) if exact is None else exact
        if node.text == "abs":
            return abs(values[0])
        if node.text in numbers.FUNCTIONS:
            return self._round(node, node.text, values[0])
        return self.value(node.text) * values[0]

    def _round(self, node: Node, function: str, *arguments: fmpq) -> fmpq:
        key = str(node)
        if key not in self.rounded:
            self.rounded[key] = numbers.rounded(function, *arguments)
        return self.rounded[key]


def constant(value: object, name: str, known: Mapping[str, fmpq | None] | None = None) -> fmpq:
    """A number, or an expression in the `known` constants alone."""
    if not isinstance(value, str):
        return numbers.within_limits(numbers.to_exact(value, name), name)
    if value.strip().lower().lstrip("+-") in ("nan", "inf"):
        raise ModelError(f"{name} must be a finite number, not {value}")
    names = {node.text for node in parse_expression(value).walk() if node.kind == "name"}
    if names - {"pi", *(known or ())}:
        raise ModelError(f"{name} must be a number, not {value!r}")
    return Scope({name: value}, known or {}).value(name)
