"""The concrete functions and operators that a simulation runs on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import root

from ctlyap.errors import ModelError
from ctlyap.illustrate.differentiation import Differentiable
from ctlyap.illustrate.interpolant import Interpolant
from ctlyap.sdp.cone import Floats

type Map = Callable[[Floats], Floats]
type PointMap = Callable[[Floats], ArrayLike]
"""A user's callable, which takes one point."""
type FunctionLike = str | ArrayLike | Interpolant | PointMap | Sequence[PointMap]
"""A formula, a matrix, an interpolant, an operator's callable, or a pair (value, gradient)."""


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


def oracle(given: FunctionLike, name: str, dimension: int, width: float) -> Oracle:
    """The oracle, with the kinks of a formula or an interpolant rounded off over `width`."""
    match given:
        case str() if len(_coordinates(given)) > 1:
            return _from_coordinates(given, name, dimension, width)
        case str():
            f = Differentiable(given, dimension, width)
            return Oracle(f.value, f.gradient, kinked=f.kinked)
        case Interpolant():
            return _from_interpolant(given, name, dimension, width)
        case [value, gradient] if callable(value) and callable(gradient):
            return Oracle(_each(value, (), name), _each(gradient, (dimension,), name))
    if callable(given):
        return Oracle(None, _each(given, (dimension,), name))
    return _from_matrix(given, name, dimension)


def residual(given: FunctionLike, name: str, dimension: int, width: float) -> Oracle:
    """The oracle x − T(x) of a map T: a formula for each coordinate, a matrix or a callable."""
    if isinstance(given, str):
        T = _from_coordinates(given, name, dimension, width)
    else:
        T = oracle(given, name, dimension, width)
    return Oracle(None, lambda x: x - T.output(x), kinked=T.kinked)


def _coordinates(text: str) -> list[str]:
    """The formulas in `a, b` or `(a, b)`. A comma inside further brackets belongs to a call."""
    text = text.strip()
    depths = list(accumulate((c in "([{") - (c in ")]}") for c in text))
    is_bracketed = text.startswith(("(", "[")) and all(depths[:-1]) and not depths[-1]
    commas = [i for i, c in enumerate(text) if c == "," and depths[i] == is_bracketed]
    ends = [0, *commas, len(text) - 1] if is_bracketed and commas else [-1, *commas, len(text)]
    return [text[a + 1 : b] for a, b in pairwise(ends)]


def _from_coordinates(text: str, name: str, dimension: int, width: float) -> Oracle:
    """An operator, from a formula for each coordinate of its output."""
    parts = [Differentiable(part, dimension, width) for part in _coordinates(text)]
    if len(parts) != dimension:
        raise ModelError(f"{name} needs a formula for each coordinate of x0, which has {dimension}")
    return Oracle(
        value=None,
        output=lambda x: np.stack([part.value(x) for part in parts], axis=-1),
        kinked=any(part.kinked for part in parts),
    )


def _from_interpolant(f: Interpolant, name: str, dimension: int, width: float) -> Oracle:
    """With L = ∞ its slope jumps. A finite L spreads each jump over about `width`."""
    steepest = np.abs(f.gradients - f.mu * f.points).max()
    has_kinks = math.isinf(f.L) and steepest > 1e-6 * np.abs(f.gradients).max()
    is_rounded = bool(has_kinks and width)
    if is_rounded:
        f = replace(f, L=f.mu + steepest / width)
    gradient = _each(f.gradient, (dimension,), name)
    return Oracle(_each(f.value, (), name), gradient, prox=f.prox, kinked=is_rounded)


def _from_matrix(given: object, name: str, dimension: int) -> Oracle:
    """x ↦ Mx, which is the gradient of xᵀMx/2 if M is symmetric."""
    try:
        M = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        raise ModelError(
            f"{name} must be a formula, a matrix or a pair (value, gradient)"
        ) from None
    if M.shape in ((), (dimension,)):
        M = np.diag(np.resize(M, dimension))
    if M.shape != (dimension, dimension) or not np.isfinite(M).all():
        raise ModelError(f"{name}'s matrix must be finite and, like x0, of size {dimension}")
    return Oracle(
        value=(lambda x: np.sum(x * (x @ M), axis=-1) / 2) if np.allclose(M, M.T, atol=0) else None,
        output=lambda x: x @ M.T,
        prox=lambda x, step: np.linalg.solve(np.eye(dimension) + step * M, x),
    )


def _each(function: PointMap, shape: tuple[int, ...], name: str) -> Map:
    """The function, applied to each point of an array."""

    def one(point: Floats) -> Floats:
        result = np.asarray(function(point.copy()), dtype=float)
        if result.size != math.prod(shape):
            raise ModelError(f"{name} returned {result.size} numbers, not {math.prod(shape)}")
        return result.reshape(shape)

    return lambda x: np.apply_along_axis(one, -1, x)


def _resolvent(output: Map, x: Floats, step: float, reach: float = math.inf) -> Floats:
    """By Newton's method; or across kinks, by the ellipsoid method, which needs monotonicity."""

    def residual(u: Floats) -> Floats:
        return u + step * output(u) - x

    radius = float(np.linalg.norm(residual(x)))
    found = root(residual, x, tol=1e-14)
    if np.linalg.norm(found.fun) <= 1e-12 * radius + 1e-15 * np.linalg.norm(x):
        return np.asarray(found.x)
    return _ellipsoid_method(residual, x, min(radius, reach))


def _ellipsoid_method(residual: Map, start: Floats, radius: float) -> Floats:
    """The zero z of a monotone map r, within `radius` of the start.

    As <r(c), z − c> ≤ 0, each centre c cuts away half of the ellipsoid {c + axes·u : |u| ≤ 1}.
    """
    n = len(start)
    centre, axes = start, 2 * radius * np.eye(n)
    stretch = n / math.sqrt(n**2 - 1) if n > 1 else 1.0
    resolution = 1e-16 * min(radius, float(np.linalg.norm(start)) or 1.0)
    for _ in range(200 * n**2):
        cut = residual(centre)
        if not np.abs(cut).max() < 1e100:  # The function overflows out there.
            cut = centre - start
        normal = axes.T @ cut
        length = np.linalg.norm(normal)
        if not length > resolution * np.linalg.norm(cut):
            break
        move = axes @ normal / length
        centre = centre - move / (n + 1)
        axes = stretch * axes + (n / (n + 1) - stretch) * np.outer(move, normal / length)
    return centre


def zero_of(output: Map, start: Floats) -> Floats:
    """A zero of a monotone map, by proximal steps that grow."""
    point = start
    first = float(np.linalg.norm(output(start)))
    size = float(np.linalg.norm(start)) or 1.0
    for power in range(-2, 22, 2):
        if np.linalg.norm(output(point)) <= 1e-15 * first:
            return point
        reach = 10 * max(size, float(np.linalg.norm(point)))
        last = point
        point = _resolvent(output, last, 10.0**power * size / first, reach)
        if np.linalg.norm(point - last) <= 1e-14 * np.linalg.norm(last):
            return point
    if not np.linalg.norm(point - last) <= 1e-3 * size:
        raise ModelError("no minimiser was found: the function must have one")
    return point
