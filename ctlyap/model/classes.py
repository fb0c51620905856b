"""Classes of functions, each given by the inequalities that hold between two of its points."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from flint import fmpq

from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import Number
from ctlyap.model.scalars import constant


class Point(NamedTuple):
    """A point, the gradient there and the value there. `@` is the inner product of vectors."""

    x: Any
    g: Any
    f: Any


@dataclass(frozen=True, init=False)
class SmoothStronglyConvex:
    """F(μ, L): the μ-strongly convex, L-smooth functions. `L` is None when infinite."""

    mu: fmpq
    L: fmpq | None

    def __init__(self, mu: Number | str = 0, L: Number | str | None = math.inf) -> None:
        infinite = L is None or str(L).strip().lower() in ("inf", "+inf", "infinity", "∞")
        object.__setattr__(self, "mu", constant(mu, "mu"))
        object.__setattr__(self, "L", None if infinite else constant(L, "L"))
        if self.mu < 0:
            raise ModelError(f"mu must not be negative, but is {mu}")
        if self.L is not None and self.L <= 0:
            raise ModelError(f"L must be positive, but is {L}")
        if self.L is not None and self.mu > self.L:
            raise ModelError(f"mu must not exceed L, but mu = {mu} and L = {L}")

    def inequalities(self, p: Point, q: Point) -> Iterator[tuple[str, Any]]:
        """Named expressions that are nonnegative for every two points of every member.

        Over all ordered pairs they are also sufficient for a member through the points to exist.
        They need μ < L: at μ = L the class is one quadratic, which is substituted instead.
        """
        dx, dg = p.x - q.x, p.g - q.g
        gap = p.f - q.f - q.g @ dx - (dx @ dx) * (self.mu / 2)
        if self.L is not None:
            excess = dg - dx * self.mu
            gap = gap - (excess @ excess) / (2 * (self.L - self.mu))
        yield "interpolation", gap

    def __and__(self, other: SmoothStronglyConvex) -> SmoothStronglyConvex:
        bounds = [L for L in (self.L, other.L) if L is not None]
        return SmoothStronglyConvex(max(self.mu, other.mu), min(bounds, default=None))

    def __str__(self) -> str:
        """The class as `--class` reads it, with exact constants."""
        convexity = f"strongly-convex({self.mu})" if self.mu else "convex"
        return convexity if self.L is None else f"{convexity}&smooth({self.L})"


def read_class(text: str) -> SmoothStronglyConvex:
    """A class from its text, such as `strongly-convex(1)&smooth(10)`."""
    result, convex = SmoothStronglyConvex(), False
    for part in text.split("&"):
        match = re.fullmatch(r"\s*(convex|(strongly-convex|smooth)\s*\((.*)\))\s*", part)
        if match is None:
            raise ModelError(
                f"unknown class {part.strip()!r}: use convex, strongly-convex(MU) or smooth(L)"
            )
        convex = convex or match[2] != "smooth"
        if match[2]:
            result &= SmoothStronglyConvex(**{"L" if match[2] == "smooth" else "mu": match[3]})
    if not convex:
        raise ModelError(f"smooth alone allows nonconvex functions: write convex&{text.strip()}")
    return result
