"""The class of a function or an operator: what its words say together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from flint import fmpq

from ctlyap.algebra.numbers import HALF, ONE, ZERO, Number, to_exact
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.algebra.signs import Interval
from ctlyap.errors import ModelError
from ctlyap.model import own_inequalities
from ctlyap.model.signals import Form, Point
from ctlyap.model.words import MAP_WORDS, WORDS, Pick, Word


@dataclass(frozen=True)
class Class:
    """A class by its text, such as `Class("strongly-monotone(1)") & Class("lipschitz(2)")`."""

    text: str

    def __and__(self, other: Class | str) -> Class:
        return Class(f"{self}&{other}")

    def __str__(self) -> str:
        return self.text


def SmoothStronglyConvex(mu: Number = 0, L: Number = math.inf) -> Class:
    """F(μ, L): the μ-strongly convex, L-smooth functions."""
    convex = Class(f"strongly-convex({to_exact(mu, 'mu')})")
    return convex if math.isinf(L) else convex & f"smooth({to_exact(L, 'L')})"


@dataclass(frozen=True)
class Component:
    """A function or an operator of a model, with the constants of its class."""

    name: str
    operator: bool
    constants: Mapping[str, Scalar | None]
    """The words of its class. One that takes no constant has None."""
    custom: Mapping[str, own_inequalities.Terms]
    """The user's own inequalities, by their text."""

    def __hash__(self) -> int:
        return hash((self.name, *map(str, self.constants.values())))

    def __post_init__(self) -> None:
        for word, value in self.words:
            if not word.stronger or not isinstance(value, fmpq):
                continue
            if word.at_most is not None and value > word.at_most:
                limit = f"must be at most {word.at_most}, but is {float(value):g}"
                raise ModelError(f"the constant of {word.name} {limit}")
            if value < 0 or (value == 0 and not word.may_be_zero):
                name = word.symbol or f"the constant of {word.name}"
                wanted = "not be negative" if word.may_be_zero else "be positive"
                raise ModelError(f"{name} must {wanted}, but is {float(value):g}")
        if isinstance(self.L, fmpq) and isinstance(self.mu, fmpq) and self.mu > self.L:
            if self.is_map:
                raise ModelError(f"no map is {self}")
            raise ModelError(f"mu must not exceed L, but mu = {self.mu} and L = {self.L}")

    def __reduce__(self) -> tuple[object, ...]:
        """Without what is cached, since the formulas of a word cannot be pickled."""
        return Component, (self.name, self.operator, self.constants, self.custom)

    @cached_property
    def words(self) -> list[tuple[Word, Scalar]]:
        """Each word's declaration, with its constant or 0, in the order of the table."""
        kind = "map" if self.is_map else "operator" if self.operator else "function"
        return [
            (word, self.constants[word.name] or ZERO)
            for word in WORDS
            if word.name in self.constants and word.of == kind
        ]

    @property
    def is_map(self) -> bool:
        """Whether it is a map T, which is known by the operator x − T(x)."""
        return not MAP_WORDS.isdisjoint(self.constants)

    def number(self, word: str) -> fmpq:
        """The constant of a word, where that is known to be a rational."""
        return rational(self.constants[word] or ZERO)

    @cached_property
    def low(self) -> Scalar | None:
        """The least curvature, or modulus of monotonicity; None if there is none."""
        bounds = [(word.curvature, c) for word, c in self.words if word.curvature]
        if not all(isinstance(c, fmpq) for _, c in bounds):
            # No constant is negative, so m ≥ 0 ≥ −w: only bounds of one sign need comparing.
            signs = [Interval().sign(bound(ONE)) or 0 for bound, _ in bounds]
            bounds = [each for each, sign in zip(bounds, signs, strict=True) if sign == max(signs)]
        return extreme(max, [bound(c) for bound, c in bounds]) if bounds else None

    @cached_property
    def mu(self) -> Scalar:
        """The least curvature of a quadratic in the class."""
        bounds = [word.quadratics(c) for word, c in self.words if callable(word.quadratics)]
        return extreme(max, [*bounds, self.low or ZERO])

    @cached_property
    def L(self) -> Scalar | None:
        """The Lipschitz constant of the gradient or operator; None when infinite."""
        bounds = [word.lipschitz(c) for word, c in self.words if word.lipschitz]
        return extreme(min, bounds) if bounds else None

    @property
    def convex(self) -> bool:
        """Whether it is convex, or monotone."""
        return self.low is not None and Interval().is_nonnegative(self.low)

    @cached_property
    def plain(self) -> bool:
        """Whether it is some F(μ, L)."""
        words = {"convex", "strongly-convex", "smooth"}
        return self.convex and not self.custom and self.constants.keys() <= words

    @cached_property
    def members_unknown(self) -> bool:
        """Whether a quadratic or a linear map between `mu` and `L` may lie outside the class.

        No such member is then used to bound a rate or to refute a claim.
        """
        names = self.constants.keys()
        if self.custom:
            return True
        if self.operator:
            # The rotations that are tried as members are fitted to these words alone.
            fitted = {"monotone", "strongly-monotone", "lipschitz", "cocoercive"}
            return not names <= fitted | {"nonexpansive", "averaged", "contractive"}
        if any(word.quadratics is None for word, _ in self.words):
            return True
        # These two cite a Huber function or a point's indicator, which a further inequality may
        # exclude.
        cites_others = not self.mu and not names.isdisjoint({"lipschitz", "indicator"})
        return cites_others and any(word.between or word.at_solution for word, _ in self.words)

    @property
    def may_stall(self) -> bool:
        """Whether quadratic growth is known to leave room for a second stationary point.

        The member's curvature is L, then the least, −m, until its slope is 0, then L again. It
        stays above μx²/2 if 1/μ ≥ 1/m + 2/L.
        """
        words = self.constants.keys() - {"weakly-convex", "smooth"}
        if self.custom or self.convex or words != {"quadratic-growth"}:
            return False
        downhill = -1 / self.low if self.low else ZERO
        uphill = 2 / self.L if self.L else ZERO
        return bool(1 / self.mu > downhill + uphill)

    @property
    def exact(self) -> bool:
        """Whether any points that obey the inequalities, however many, lie on some member.

        Two exact inequalities need not be exact together. All bounds on curvature count as one.
        """
        if self.custom or not all(word.exact for word, _ in self.words):
            return False
        count = sum(1 for word, _ in self.words if word.between or word.at_solution)
        return count == (0 if self._has_curvature_inequality else 1)

    @property
    def _has_curvature_inequality(self) -> bool:
        """Monotonicity is left out where a word's own inequality implies it."""
        if self.is_map or (self.operator and self.low == 0):
            return not any(word.curvature and word.between for word, _ in self.words)
        return self.low is not None

    def inequalities[V, F](
        self, p: Point[V, F], q: Point[V, F], alone: bool = True
    ) -> Iterator[tuple[str, F]]:
        """Named expressions that are nonnegative for every two points of every member.

        `alone` adds those that need the only component, and points that its prox has made. The
        points may be of any types that have the arithmetic of `Vector` and `Form`.
        """
        found = self._between(cast(Point, p), cast(Point, q), alone)
        return cast(Iterator[tuple[str, F]], found)

    def at_solution[V, F](self, p: Point[V, F]) -> Iterator[tuple[str, F]]:
        """More such expressions, for one point of the only component, with x* = 0 and f* = 0."""
        return cast(Iterator[tuple[str, F]], self._at_solution(cast(Point, p)))

    def _between(self, p: Point, q: Point, alone: bool) -> Iterator[tuple[str, Form]]:
        if self.low is not None and self._has_curvature_inequality:
            if self.operator:
                dx, dg = p.x - q.x, p.g - q.g
                yield "monotonicity", dg @ dx - (dx @ dx) * self.low
            else:
                yield from _interpolation(p, q, self.low, self.L)
        for word, c in self.words:
            formulas = {**word.between, **word.between_prox_points} if alone else word.between
            for name, formula in formulas.items():
                yield name, formula(p, q, c)
        for number, terms in enumerate(self.custom.values(), 1):
            if not own_inequalities.is_about_solution(terms):
                yield f"own{number}", own_inequalities.evaluated(terms, p, q)

    def _at_solution(self, p: Point) -> Iterator[tuple[str, Form]]:
        for word, c in self.words:
            for name, formula in word.at_solution.items():
                yield name, formula(p, c)
        if not self.operator and not self.convex:
            # f* ≤ f(x − g/L) ≤ f(x) − |g|²/(2L). For a convex f, interpolation says as much.
            yield "minimum", p.f if self.L is None else p.f - (p.g @ p.g) / (2 * self.L)
        for number, terms in enumerate(self.custom.values(), 1):
            if own_inequalities.is_about_solution(terms):
                yield f"own{number}", own_inequalities.evaluated(terms, p, p)

    def require_company(self) -> None:
        """Refuse a class that says nothing true about a solution shared with other components."""
        refused = [word.name for word, _ in self.words if word.about_minimiser]
        for text, terms in self.custom.items():
            if not own_inequalities.survives_tilt(terms):
                refused.append(text)
        if refused:
            raise ModelError(f"{refused[0]} needs {self.name} to be the model's only component")

    def __str__(self) -> str:
        """The class as `--class` reads it, with exact constants."""
        words = [w if c is None else f"{w}({c})" for w, c in self.constants.items()]
        words = ["convex" if word == "strongly-convex(0)" else word for word in words]
        return "&".join([*words, *self.custom])


def _interpolation(p: Point, q: Point, m: Scalar, L: Scalar | None) -> Iterator[tuple[str, Form]]:
    """What holds when the curvature lies between m and L. With dx = p.x − q.x, and dg likewise,

    f(p) − f(q) − <g(q), dx> − m|dx|²/2 − |dg − m·dx|²/(2(L − m)) ≥ 0.
    """
    dx, dg = p.x - q.x, p.g - q.g
    gap = p.f - q.f - q.g @ dx - (dx @ dx) * (m * HALF)
    excess = dg - dx * m
    if L is None:
        yield "interpolation", gap
    elif m != L:
        yield "interpolation", gap - (excess @ excess) / (2 * (L - m))
    else:
        # The excess vanishes, so it may have any weight.
        yield "interpolation", gap - (excess @ excess) / (2 * L)
        yield "linearity", -(excess @ excess)


def extreme(pick: Pick, values: Sequence[Scalar]) -> Scalar:
    """`min` or `max` of constants, which may be formulas."""
    best = values[0]
    for value in values[1:]:
        sign = Interval().sign(value - best)
        if sign is None:
            raise ModelError(f"{values[0]} and {values[1]} cannot be compared: give values")
        if pick(sign, 0) != 0:
            best = value
    return best
