"""Classes of functions and operators, each given by inequalities between two of its points."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

from flint import fmpq

from ctlyap.algebra.numbers import HALF, ZERO, Number, to_exact
from ctlyap.algebra.ring import Scalar, holds, varies
from ctlyap.algebra.signs import Interval
from ctlyap.errors import ModelError
from ctlyap.language.quadratic_forms import read_inequality
from ctlyap.language.scalars import Scope


class Point(NamedTuple):
    """A point, the oracle's output there and the value there. `@` is the inner product."""

    x: Any
    g: Any
    f: Any


class Property(NamedTuple):
    """One word of a class."""

    of: str
    """"function", "operator" or "both"."""
    stronger: Callable[[Any, Any], Any] | None
    """Which of two constants says more; None if it takes no constant."""


PROPERTIES = {
    "convex": Property("function", None),
    "strongly-convex": Property("function", max),
    "weakly-convex": Property("function", min),
    "indicator": Property("function", None),
    "smooth": Property("function", min),
    "gradient-dominated": Property("function", max),
    "quadratic-growth": Property("function", max),
    "monotone": Property("operator", None),
    "strongly-monotone": Property("operator", max),
    "cocoercive": Property("operator", max),
    "lipschitz": Property("both", min),
}
_ALIASES = {"pl": "gradient-dominated", "polyak-lojasiewicz": "gradient-dominated"}
_ABOUT_THE_MINIMISER = ("gradient-dominated", "quadratic-growth")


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
    constants: Mapping[str, Any]
    custom: Mapping[str, Mapping[tuple[int, ...], Scalar]]
    """The user's own inequalities: products of (x, g, y, h), and the values at x and at y."""

    def __hash__(self) -> int:
        return hash((self.name, *map(str, self.constants.values())))

    def __post_init__(self) -> None:
        for word, value in self.constants.items():
            name = {"strongly-convex": "mu", "smooth": "L"}.get(word, f"the constant of {word}")
            may_vanish = word.startswith(("strongly", "weakly"))
            if isinstance(value, fmpq) and (value < 0 or not (value or may_vanish)):
                wanted = "not be negative" if may_vanish else "be positive"
                raise ModelError(f"{name} must {wanted}, but is {float(value):g}")
        if isinstance(self.L, fmpq) and isinstance(self.mu, fmpq) and self.mu > self.L:
            raise ModelError(f"mu must not exceed L, but mu = {self.mu} and L = {self.L}")

    @cached_property
    def low(self) -> Any:
        """The least curvature, or modulus of monotonicity; None if there is none."""
        known = self.constants
        for word in ("strongly-convex", "strongly-monotone"):
            if word in known:
                return known[word]
        if known.keys() & {"convex", "indicator", "monotone", "cocoercive"}:
            return ZERO
        return _extreme(max, *(-known[w] for w in ("weakly-convex", "smooth") if w in known))

    @cached_property
    def mu(self) -> Any:
        """The least curvature of a quadratic in the class."""
        growth = [self.constants[word] for word in _ABOUT_THE_MINIMISER if word in self.constants]
        return _extreme(max, *growth, self.low or ZERO) if growth else self.low or ZERO

    @cached_property
    def L(self) -> fmpq | None:
        """The Lipschitz constant of the gradient or operator; None when infinite."""
        known = self.constants
        bounds = [known.get("lipschitz" if self.operator else "smooth")]
        bounds.append(1 / known["cocoercive"] if "cocoercive" in known else None)
        least: fmpq | None = _extreme(min, *(bound for bound in bounds if bound is not None))
        return least

    @property
    def convex(self) -> bool:
        """Whether it is convex, or monotone."""
        low = self.low
        return low is not None and Interval().is_nonnegative(low)

    @cached_property
    def plain(self) -> bool:
        """Whether it is some F(μ, L)."""
        words = {"convex", "strongly-convex", "smooth"}
        return self.convex and not self.custom and self.constants.keys() <= words

    @property
    def may_stall(self) -> bool:
        """Whether quadratic growth is known to leave room for a second stationary point.

        The member's curvature is L, then the least, −m, until its slope is 0, then L again. It
        stays above μx²/2 if 1/μ ≥ 1/m + 2/L.
        """
        words = self.constants.keys() - {"weakly-convex", "smooth"}
        if self.custom or self.convex or words != {"quadratic-growth"}:
            return False
        return bool(
            1 / self.mu > (-1 / self.low if self.low else 0) + (2 / self.L if self.L else 0)
        )

    @property
    def exact(self) -> bool:
        """Whether any points that obey the inequalities, however many, lie on some member.

        An indicator does not count: beside other components it has only convexity's inequality.
        """
        known = self.constants
        if self.custom:
            return False
        if not self.operator:
            return known.keys() <= {"convex", "strongly-convex", "weakly-convex", "smooth"}
        monotone = self.low is not None and (bool(self.low) or "cocoercive" not in known)
        return monotone + len(known.keys() & {"lipschitz", "cocoercive"}) == 1

    def inequalities(self, p: Point, q: Point, alone: bool = True) -> Iterator[tuple[str, Any]]:
        """Named expressions that are nonnegative for every two points of every member.

        Unless the component is `alone`, its output at the solution is not 0, and is subtracted.
        Only the inequalities that this leaves true are given then.
        """
        dx, dg, known, low = p.x - q.x, p.g - q.g, self.constants, self.low
        if self.operator:
            if low is not None and (low or "cocoercive" not in known):
                yield "monotonicity", dg @ dx - (dx @ dx) * low
            if "lipschitz" in known:
                yield "lipschitz", (dx @ dx) * known["lipschitz"] ** 2 - dg @ dg
            if "cocoercive" in known:
                yield "cocoercivity", dg @ dx - (dg @ dg) * known["cocoercive"]
        elif low is not None:
            gap, excess = p.f - q.f - q.g @ dx - (dx @ dx) * (low * HALF), dg - dx * low
            if self.L is None:
                yield "interpolation", gap
            else:
                # At μ = L the excess vanishes, so it may have any weight.
                yield "interpolation", gap - (excess @ excess) / (2 * (self.L - low or self.L))
                if low == self.L:
                    yield "linearity", -(excess @ excess)
            if alone and "indicator" in known:
                yield "flatness", p.f - q.f
        for number, terms in enumerate(self.custom.values(), 1):
            if not _about_the_solution(terms):
                yield f"own{number}", _evaluated(terms, p, q)

    def at_solution(self, p: Point) -> Iterator[tuple[str, Any]]:
        """More such expressions, for one point of the only component, with x* = 0 and f* = 0."""
        known = self.constants
        if "gradient-dominated" in known:
            yield "domination", (p.g @ p.g) / (2 * known["gradient-dominated"]) - p.f
        if "quadratic-growth" in known:
            yield "growth", p.f - (p.x @ p.x) * (known["quadratic-growth"] * HALF)
        if not self.operator and not self.convex:
            yield "minimum", p.f if self.L is None else p.f - (p.g @ p.g) / (2 * self.L)
        for number, terms in enumerate(self.custom.values(), 1):
            if _about_the_solution(terms):
                yield f"own{number}", _evaluated(terms, p, p)

    def require_company(self) -> None:
        """Refuse a class that says nothing true about a solution shared with other components."""
        words = [word for word in _ABOUT_THE_MINIMISER if word in self.constants]
        words += [text for text, terms in self.custom.items() if not _invariant(terms, True)]
        if words:
            raise ModelError(f"{words[0]} needs {self.name} to be the model's only component")

    def __str__(self) -> str:
        """The class as `--class` reads it, with exact constants."""
        words = [w if c is None else f"{w}({c})" for w, c in self.constants.items()]
        return "&".join([*words, *self.custom]).replace("strongly-convex(0)", "convex")


def _about_the_solution(terms: Mapping[tuple[int, ...], Scalar]) -> bool:
    return all(key == (0,) or (len(key) == 2 and max(key) < 2) for key in terms)


def _evaluated(terms: Mapping[tuple[int, ...], Scalar], p: Point, q: Point) -> Any:
    vectors, values = (p.x, p.g, q.x, q.g), (p.f, q.f)
    parts = (values[k[0]] if len(k) == 1 else vectors[k[0]] @ vectors[k[1]] for k in terms)
    return reduce(add, (part * c for part, c in zip(parts, terms.values(), strict=True)), p.f * 0)


def _invariant(terms: Mapping[tuple[int, ...], Scalar], tilted: bool) -> bool:
    """Whether moving the graph, or adding a linear function to f, leaves an inequality as it is."""
    first, second = terms.get((0,), ZERO), terms.get((1,), ZERO)
    moved = (1, 3) if tilted else (0, 2)
    slopes: list[Scalar] = [first * tilted, ZERO, second * tilted, ZERO]
    for key, c in terms.items():
        for i, j in (key, key[::-1]) if len(key) == 2 else ():
            slopes[j] += c * (i in moved)
    return not any(slopes) and not first + second


def _constant(text: str, scope: Scope) -> Any:
    value = scope.stated(text)
    if holds("cycle", value) or varies(value):
        raise ModelError(f"a class cannot change with time, but {text.strip()} does")
    return value


def _extreme(pick: Callable[..., Any], *values: Any) -> Any:
    """`min` or `max` of constants, which may be formulas; None if there are none."""
    if not values:
        return None
    best = values[0]
    for value in values[1:]:
        sign = Interval().sign(value - best)
        if sign is None:
            raise ModelError(f"{values[0]} and {values[1]} cannot be compared: give values")
        if pick(sign, 0) != 0:
            best = value
    return best


def read_class(name: str, text: str, operator: bool | None, scope: Scope) -> Component:
    """A component from the text of its class. `operator` is what the model's calls imply."""
    constants: dict[str, Any] = {}
    custom = {}
    for part in text.split("&"):
        match = re.fullmatch(r"\s*([A-Za-z_ -]+?)\s*(?:\((.*)\))?\s*", part, re.DOTALL)
        word = re.sub("[_ ]", "-", match[1].lower()) if match else ""
        word, argument = _ALIASES.get(word, word), match[2] if match else None
        if word == "inequality" and argument:
            terms = custom[part.strip()] = read_inequality(name, argument, scope)
            if not _about_the_solution(terms) and not _invariant(terms, False):
                raise ModelError(f"{part.strip()} changes when x and y move together, or f rises")
            continue
        if word not in PROPERTIES:
            raise ModelError(f"unknown class {part.strip()!r}: use {', '.join(PROPERTIES)}")
        stronger = PROPERTIES[word].stronger
        if bool(stronger) != bool(argument):
            raise ModelError(f"{word} takes {'one constant' if stronger else 'no constant'}")
        if argument and argument.strip() in ("inf", "∞"):
            continue
        value = _constant(argument, scope) if argument else None
        constants[word] = (
            _extreme(stronger, value, constants.get(word, value)) if stronger else None
        )
    kinds = {PROPERTIES[word].of for word in constants} - {"both"}
    if len(kinds) > 1 or (operator is False and "operator" in kinds):
        raise ModelError(f"{name} is a function, but {text.strip()} has a class of operators")
    if not constants and not custom:
        raise ModelError(f"the class {text.strip()} of {name} says nothing")
    return Component(
        name, "operator" in kinds if kinds else operator is not False, constants, custom
    )
