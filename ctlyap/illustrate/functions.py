"""The concrete functions and operators that a simulation runs on."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.optimize import root

from ctlyap.errors import ModelError, pointing_at
from ctlyap.illustrate.interpolant import Interpolant
from ctlyap.language.grammar import Node, parse_expression
from ctlyap.language.meaning import Names, explicit
from ctlyap.sdp.cone import Floats

type Map = Callable[[Floats], Floats]
type _Pair = tuple[Any, Any]
"""Values, and their gradients."""

_SMOOTH: dict[str, tuple[Any, Any]] = {
    "sqrt": (np.sqrt, lambda u: 0.5 / np.sqrt(np.maximum(u, 1e-300))),
    "exp": (np.exp, np.exp),
    "log": (np.log, np.reciprocal),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda u: -np.sin(u)),
    "tan": (np.tan, lambda u: np.cos(u) ** -2),
}
_KINKED = ("abs", "max", "min")


@dataclass(frozen=True)
class Oracle:
    """A function or an operator. Its maps act on the last axis of an array of points."""

    value: Map | None
    output: Map
    prox: Callable[[Floats, float], Floats] | None = None
    kinked: bool = False
    """Whether it has kinks, or had them before they were rounded off."""

    def resolvent(self, x: Floats, step: float) -> Floats:
        """The u with u + step·output(u) = x."""
        if self.prox is not None:
            return np.apply_along_axis(self.prox, -1, x, step)
        return np.apply_along_axis(lambda point: _resolvent(self.output, point, step), -1, x)


def oracle(given: Any, name: str, dimension: int, width: float) -> Oracle:
    """From a formula, a matrix, an interpolant, a pair (value, gradient) or an operator's callable.

    Kinks of formulas and interpolants are rounded off over `width`.
    """
    if isinstance(given, str):
        return _from_formula(given, dimension, width)
    if isinstance(given, Interpolant):
        steepest = np.abs(given.gradients - given.mu * given.points).max()
        rounded = bool(
            width and math.isinf(given.L) and steepest > 1e-6 * np.abs(given.gradients).max()
        )
        f = replace(given, L=given.mu + steepest / width) if rounded else given
        return replace(
            oracle((f.value, f.gradient), name, dimension, 0), prox=f.prox, kinked=rounded
        )
    if callable(given):
        return Oracle(None, _each(given, (dimension,), name))
    if isinstance(given, tuple | list) and len(given) == 2 and all(map(callable, given)):
        return Oracle(_each(given[0], (), name), _each(given[1], (dimension,), name))
    try:
        M = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        raise ModelError(
            f"{name} must be a formula, a matrix or a pair (value, gradient)"
        ) from None
    M = np.diag(np.resize(M, dimension)) if M.shape in ((), (dimension,)) else M
    if M.shape != (dimension, dimension) or not np.isfinite(M).all():
        raise ModelError(f"{name}'s matrix must be finite and, like x0, of size {dimension}")
    return Oracle(
        (lambda x: np.sum(x * (x @ M), axis=-1) / 2) if np.allclose(M, M.T, atol=0) else None,
        lambda x: x @ M.T,
        lambda x, step: np.linalg.solve(np.eye(dimension) + step * M, x),
    )


def _each(function: Callable[[Floats], Any], shape: tuple[int, ...], name: str) -> Map:
    def one(point: Floats) -> Floats:
        result = np.asarray(function(point.copy()), dtype=float)
        if result.size != math.prod(shape):
            raise ModelError(f"{name} returned {result.size} numbers, not {math.prod(shape)}")
        return result.reshape(shape)

    return lambda x: np.apply_along_axis(one, -1, x)


def _from_formula(text: str, dimension: int, width: float) -> Oracle:
    tree = explicit(parse_expression(text), text, Names())
    both = _Formula(text, dimension, width).compiled(tree)
    return Oracle(
        lambda x: (both(x)[0] + 0 * x[..., :1])[..., 0],
        lambda x: both(x)[1] + 0 * x,
        kinked=any(n.kind == "call" and n.text in _KINKED for n in tree.walk()),
    )


@dataclass(frozen=True)
class _Formula:
    """Forward differentiation on the parser's tree. Values keep a last axis of length 1."""

    text: str
    dimension: int
    width: float

    def compiled(self, node: Node) -> Callable[[Floats], _Pair]:
        if node.kind == "number" or (node.kind, node.text) == ("name", "pi"):
            constant = np.float64(math.pi if node.text == "pi" else node.text)
            return lambda _: (constant, 0.0)
        if node.kind == "name":
            return self._coordinate(node)
        if node.kind == "power" and str(node.children[0]) == "|x|":
            exponent = self.compiled(node.children[1])
            return lambda x: _power(
                (np.sum(x * x, axis=-1, keepdims=True), 2 * x), _times(exponent(x), (0.5, 0.0))
            )
        if node.kind == "power" and node.children[0].kind == "norm":
            base = replace(node.children[0], kind="call", text="abs")
            node = replace(node, children=(base, node.children[1]))
        rule, parts = self._rule(node), [self.compiled(child) for child in node.children]
        return lambda x: rule([part(x) for part in parts])

    def _coordinate(self, node: Node) -> Callable[[Floats], _Pair]:
        match = re.fullmatch(r"x([1-9][0-9]{0,5})?", node.text)
        if (
            not match
            or int(match[1] or 1) > self.dimension
            or (self.dimension > 1 and not match[1])
        ):
            names = "x" if self.dimension == 1 else f"x1 to x{self.dimension}"
            message = f"x0 has dimension {self.dimension}, so use {names} and not {node.text}"
            raise pointing_at(self.text, node.position, message)
        i = int(match[1] or 1) - 1
        unit = np.eye(1, self.dimension, i)[0]
        return lambda x: (x[..., i : i + 1], unit)

    def _rule(self, node: Node) -> Callable[[list[_Pair]], _Pair]:
        call, single = node.text if node.kind == "call" else "", len(node.children) == 1
        if node.kind == "sum":
            return lambda parts: _combined([1 if op == "+" else -1 for op in node.text], parts)
        if node.kind == "product":
            return lambda parts: reduce(
                _times,
                (
                    _power(p, (-1, 0)) if op == "/" else p
                    for op, p in zip(node.text, parts, strict=True)
                ),
            )
        if node.kind == "power":
            return lambda parts: _power(*parts)
        if call in _SMOOTH and single:
            function, slope = _SMOOTH[call]
            return lambda parts: (function(parts[0][0]), slope(parts[0][0]) * parts[0][1])
        if call == "abs" and single:
            return lambda parts: self._abs(*parts[0])
        if call in ("max", "min"):
            weights = (0.5, 0.5, 0.5 if call == "max" else -0.5)
            return lambda parts: reduce(
                lambda a, b: _combined(weights, [a, b, self._abs(*_combined((1, -1), [a, b]))]),
                parts,
            )
        known = ", ".join([*_SMOOTH, *_KINKED])
        message = f"cannot read {node}: a function is made of + - * / ^, brackets and {known},"
        raise pointing_at(self.text, node.position, message)

    def _abs(self, u: Any, slope: Any) -> _Pair:
        if not self.width:
            return np.abs(u), np.sign(u) * slope
        size = np.maximum(np.abs(u), self.width)
        return (u * (u / size) + size) / 2, u / size * slope


def _combined(weights: Any, parts: list[_Pair]) -> _Pair:
    value = slope = 0.0
    for weight, part in zip(weights, parts, strict=True):
        value, slope = value + weight * part[0], slope + weight * part[1]
    return value, slope


def _times(a: _Pair, b: _Pair) -> _Pair:
    return a[0] * b[0], a[1] * b[0] + a[0] * b[1]


def _power(base: _Pair, exponent: _Pair) -> _Pair:
    (u, du), (p, dp) = base, exponent
    value = u**p
    if np.ndim(p):
        return value, value * (dp * np.log(u) + p * du / u)
    return value, p * (u if p >= 1 else np.where(u == 0, 1.0, u)) ** (p - 1) * du


def _resolvent(output: Map, x: Floats, step: float, reach: float = math.inf) -> Floats:
    """By Newton's method; or across kinks, by the ellipsoid method, which needs monotonicity."""

    def residual(u: Floats) -> Floats:
        return u + step * output(u) - x

    radius, size = float(np.linalg.norm(residual(x))), len(x)
    found = root(residual, x, tol=1e-14)
    if np.linalg.norm(found.fun) <= 1e-12 * radius + 1e-15 * np.linalg.norm(x):
        return np.asarray(found.x)
    radius = min(radius, reach)
    centre, axes = x, 2 * radius * np.eye(size)
    stretch = size / math.sqrt(size**2 - 1) if size > 1 else 1.0
    for _ in range(200 * size**2):
        cut = residual(centre)
        cut = cut if np.abs(cut).max() < 1e100 else centre - x  # The function overflows out there.
        normal = axes.T @ cut
        length = np.linalg.norm(normal)
        if not length > 1e-16 * np.linalg.norm(cut) * min(radius, np.linalg.norm(x) or 1.0):
            break
        move = axes @ normal / length
        centre = centre - move / (size + 1)
        axes = stretch * axes + (size / (size + 1) - stretch) * np.outer(move, normal / length)
    return centre


def zero_of(output: Map, start: Floats) -> Floats:
    """A zero of a monotone map, by proximal steps that grow."""
    point, first = start, float(np.linalg.norm(output(start)))
    size = float(np.linalg.norm(start)) or 1.0
    for power in range(-2, 22, 2):
        if np.linalg.norm(output(point)) <= 1e-15 * first:
            return point
        reach = 10 * max(size, float(np.linalg.norm(point)))
        last, point = point, _resolvent(output, point, 10.0**power * size / first, reach)
        if np.linalg.norm(point - last) <= 1e-14 * np.linalg.norm(last):
            return point
    if not np.linalg.norm(point - last) <= 1e-3 * size:
        raise ModelError("no minimiser was found: the function must have one")
    return point
