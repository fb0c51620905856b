"""A function's formula, evaluated with its gradient by forward differentiation on the tree."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ctlyap.errors import pointing_at
from ctlyap.language.grammar import parse_expression
from ctlyap.language.meaning import Names, explicit
from ctlyap.language.tree import Node
from ctlyap.sdp.cone import Floats

type _Numbers = Floats | np.float64 | float
type _Elementwise = Callable[[_Numbers], _Numbers]

_SMOOTH: Mapping[str, tuple[_Elementwise, _Elementwise]] = {
    "sqrt": (np.sqrt, lambda u: 0.5 / np.sqrt(np.maximum(u, 1e-300))),
    "exp": (np.exp, np.exp),
    "log": (np.log, np.reciprocal),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda u: -np.sin(u)),
    "tan": (np.tan, lambda u: np.cos(u) ** -2),
}
"""Each function with its derivative."""

_KINKED = ("abs", "max", "min")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(slots=True)
class Dual:
    """Values u, in a last axis of length 1, and their gradients du. A constant has no axes."""

    u: _Numbers
    du: _Numbers

    def __add__(self, other: Dual) -> Dual:
        return Dual(self.u + other.u, self.du + other.du)

    def __sub__(self, other: Dual) -> Dual:
        return Dual(self.u - other.u, self.du - other.du)

    def __mul__(self, other: Dual) -> Dual:
        return Dual(self.u * other.u, self.du * other.u + self.u * other.du)

    def __truediv__(self, other: Dual) -> Dual:
        return self * other ** Dual(-1.0, 0.0)

    def __pow__(self, exponent: Dual) -> Dual:
        u, p = self.u, exponent.u
        power = u**p
        if np.ndim(p):
            return Dual(power, power * (exponent.du * np.log(u) + p * self.du / u))
        # Below the first power, the slope at 0 would be infinite.
        base = u if p >= 1 else np.where(u == 0, 1.0, u)
        return Dual(power, p * base ** (p - 1) * self.du)

    def scaled(self, factor: float) -> Dual:
        """factor·u."""
        return Dual(factor * self.u, factor * self.du)

    def through(self, function: _Elementwise, derivative: _Elementwise) -> Dual:
        """function(u), by the chain rule."""
        return Dual(function(self.u), derivative(self.u) * self.du)


type _Compiled = Callable[[Floats], Dual]


class Differentiable:
    """A formula in x, or x1, x2, ..., for points along the last axis of an array.

    Its kinks are rounded off: |u| is (u²/w + w)/2 where |u| < w, for the `width` w.
    """

    def __init__(self, text: str, dimension: int, width: float) -> None:
        self._text, self._dimension, self._width = text, dimension, width
        tree = explicit(parse_expression(text), text, Names())
        self._at = self._compiled(tree)
        self.kinked = any(node.kind == "call" and node.text in _KINKED for node in tree.walk())

    def value(self, x: Floats) -> Floats:
        """f(x)."""
        return (self._at(x).u + 0 * x[..., :1])[..., 0]

    def gradient(self, x: Floats) -> Floats:
        """∇f(x)."""
        return self._at(x).du + 0 * x

    def _compiled(self, node: Node) -> _Compiled:
        match node:
            case Node("number") | Node("name", "pi"):
                constant = Dual(np.float64(math.pi if node.text == "pi" else node.text), 0.0)
                return lambda _: constant
            case Node("name"):
                return self._coordinate(node)
            case Node("sum" | "product"):
                return self._chain(node)
            case Node("power", _, (Node("norm", _, (Node("name", "x"),)), exponent)):
                p = self._compiled(exponent)
                return lambda x: _squared_norm(x) ** p(x).scaled(0.5)
            case Node("power", _, (Node("norm", _, (inside,)), exponent)):
                u, p = self._compiled(inside), self._compiled(exponent)
                return lambda x: self._abs(u(x)) ** p(x)
            case Node("power", _, (base, exponent)):
                u, p = self._compiled(base), self._compiled(exponent)
                return lambda x: u(x) ** p(x)
            case Node("call", name, (argument,)) if name in _SMOOTH:
                u = self._compiled(argument)
                return lambda x: u(x).through(*_SMOOTH[name])
            case Node("call", "abs", (argument,)):
                u = self._compiled(argument)
                return lambda x: self._abs(u(x))
            case Node("call", "max" | "min", arguments):
                extreme = self._max if node.text == "max" else self._min
                parts = list(map(self._compiled, arguments))
                return lambda x: reduce(extreme, [part(x) for part in parts])
        known = ", ".join([*_SMOOTH, *_KINKED])
        message = f"cannot read {node}: a function is made of + - * / ^, brackets and {known},"
        raise pointing_at(self._text, node.position, message)

    def _chain(self, node: Node) -> _Compiled:
        """A sum or a product, from left to right."""
        first, *rest = map(self._compiled, node.children)
        steps = [(_ARITHMETIC[sign], part) for sign, part in zip(node.text[1:], rest, strict=True)]

        def at(x: Floats) -> Dual:
            result = first(x).scaled(-1) if node.text[0] == "-" else first(x)
            for operation, part in steps:
                result = operation(result, part(x))
            return result

        return at

    def _coordinate(self, node: Node) -> _Compiled:
        dimension = self._dimension
        if node.text == "x" and dimension == 1:
            i = 0
        elif re.fullmatch(r"x[1-9][0-9]{0,5}", node.text) and int(node.text[1:]) <= dimension:
            i = int(node.text[1:]) - 1
        else:
            names = "x" if dimension == 1 else f"x1 to x{dimension}"
            message = f"x0 has dimension {dimension}, so use {names} and not {node.text}"
            raise pointing_at(self._text, node.position, message)
        unit = np.eye(1, dimension, i)[0]
        return lambda x: Dual(x[..., i : i + 1], unit)

    def _abs(self, a: Dual) -> Dual:
        if not self._width:
            return a.through(np.abs, np.sign)
        size = np.maximum(np.abs(a.u), self._width)
        slope = a.u / size
        return Dual((a.u * slope + size) / 2, slope * a.du)

    def _max(self, a: Dual, b: Dual) -> Dual:
        return (a + b + self._abs(a - b)).scaled(0.5)

    def _min(self, a: Dual, b: Dual) -> Dual:
        return (a + b - self._abs(a - b)).scaled(0.5)


def _squared_norm(x: Floats) -> Dual:
    return Dual(np.sum(x * x, axis=-1, keepdims=True), 2 * x)
