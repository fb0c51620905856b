"""The inequalities that every member of a class obeys, with the solution moved to 0.

Beside other components, each is less its output, or its tangent, at the solution. That leaves it in
its class, but says nothing about its own minimiser.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from .algebra import Refuted, Sum, rational, require, whole
from .system import Site


class Word(NamedTuple):
    """What one word of a class implies. Each formula takes the word's constant last."""

    has_constant: bool = True
    curvature: Callable[[Fraction], Fraction] | None = None
    """A lower bound on the curvature, or on an operator's modulus of monotonicity."""
    smoothness: Callable[[Fraction], Fraction] | None = None
    """A Lipschitz constant of a function's gradient."""
    between: Mapping[str, Callable[[Site, Site, Fraction], Sum]] = {}
    """By name, what is ≥ 0 for any two points."""
    at_solution: Mapping[str, Callable[[Site, Fraction], Sum]] = {}
    """By name, what is ≥ 0 for any one point of the only component."""
    about_minimiser: bool = True
    """Whether `between` too needs the only component."""


def _square(v: Sum) -> Sum:
    return v @ v


def _flatness(p: Site, q: Site, _: Fraction) -> Sum:
    require(p.implicit and q.implicit, "an indicator is flat only on its set")
    return p.f - q.f


def _contraction(p: Site, q: Site, factor: Fraction) -> Sum:
    return _square(p.x - q.x) * factor**2 - _square((p.x - p.g) - (q.x - q.g))


OF_FUNCTIONS = {
    "convex": Word(has_constant=False, curvature=lambda _: Fraction(0)),
    "strongly-convex": Word(curvature=lambda m: m),
    "weakly-convex": Word(curvature=lambda w: -w),
    "indicator": Word(
        has_constant=False, curvature=lambda _: Fraction(0), between={"flatness": _flatness}
    ),
    "smooth": Word(curvature=lambda L: -L, smoothness=lambda L: L),
    "gradient-dominated": Word(
        at_solution={"domination": lambda p, m: _square(p.g) * (1 / (2 * m)) - p.f}
    ),
    "quadratic-growth": Word(at_solution={"growth": lambda p, m: p.f - _square(p.x) * (m / 2)}),
    "lipschitz": Word(),
}
OF_OPERATORS = {
    "monotone": Word(has_constant=False, curvature=lambda _: Fraction(0)),
    "strongly-monotone": Word(curvature=lambda m: m),
    "lipschitz": Word(
        between={"lipschitz": lambda p, q, L: _square(p.x - q.x) * L**2 - _square(p.g - q.g)},
        about_minimiser=False,
    ),
    "cocoercive": Word(
        curvature=lambda _: Fraction(0),
        between={
            "cocoercivity": lambda p, q, b: (p.g - q.g) @ (p.x - q.x) - _square(p.g - q.g) * b
        },
        about_minimiser=False,
    ),
}
# The output of a map T is g = x − T(x).
OF_MAPS = {
    "nonexpansive": Word(
        has_constant=False,
        curvature=lambda _: Fraction(0),
        between={"nonexpansiveness": lambda p, q, _: _contraction(p, q, Fraction(1))},
        about_minimiser=False,
    ),
    "averaged": Word(
        curvature=lambda _: Fraction(0),
        between={
            "averagedness": lambda p, q, a: (p.g - q.g) @ (p.x - q.x) * (2 * a) - _square(p.g - q.g)
        },
        about_minimiser=False,
    ),
    "contractive": Word(
        curvature=lambda q: 1 - q, between={"contraction": _contraction}, about_minimiser=False
    ),
}


class Component:
    """A function or an operator, and the constants of its class."""

    def __init__(self, data: Any, name: str, read: Callable[[str], Any] = rational) -> None:
        self.name, self._read = name, read
        self.alone = len(data["classes"]) == 1
        self.operator = name in data["system"]["operators"]
        self.own = data["system"]["inequalities"].get(name, [])
        self.words: dict[str, Fraction] = {}
        table = OF_OPERATORS if self.operator else OF_FUNCTIONS
        if name in data["system"].get("maps", []):
            require(self.operator and not self.own, f"the map {name} has only the classes of maps")
            table = OF_MAPS
        stated = 0
        for part in data["classes"][name].split("&"):
            word, _, constant = part.removesuffix(")").partition("(")
            if word.lower().startswith("inequality"):
                stated += part.lower().count("inequality")
                continue
            known = word in table and table[word].has_constant == bool(constant)
            require(known, f"{part!r:.40} is no class")
            self.words[word] = read(constant or "0")
            require(self.words[word] >= 0, f"the constant of {word} is negative")
        require(stated == len(self.own), f"the class of {name} does not state its inequalities")
        self._meanings = [(table[word], c) for word, c in self.words.items()]
        self.low = max((w.curvature(c) for w, c in self._meanings if w.curvature), default=None)
        self.L = min((w.smoothness(c) for w, c in self._meanings if w.smoothness), default=None)

    def inequality(self, rule: str, p: Site, q: Site) -> Sum:
        """The expression that `rule` says is ≥ 0 between two sites, of which one may be x*."""
        low, L = self.low, self.L
        at_minimiser = self.alone and not q.x
        for word, constant in self._meanings:
            if rule in word.between and (self.alone or not word.about_minimiser):
                return word.between[rule](p, q, constant)
            if rule in word.at_solution and at_minimiser:
                return word.at_solution[rule](p, constant)
        if rule.startswith("own"):
            return self._own(whole(int(rule[3:]), len(self.own), 1) - 1, p, q)
        if self.operator:
            if rule == "monotonicity" and low is not None:
                return (p.g - q.g) @ (p.x - q.x) - _square(p.x - q.x) * low
        elif rule in ("interpolation", "linearity") and low is not None:
            return self._interpolation(rule, p, q, low)
        elif rule == "minimum" and at_minimiser:
            return p.f if L is None else p.f - _square(p.g) * (1 / (2 * L))
        raise Refuted(f"{rule!r:.40} is no inequality of the class of {self.name}")

    def _interpolation(self, rule: str, p: Site, q: Site, mu: Fraction) -> Sum:
        """f(p) − f(q) − <g(q), dx> − μ|dx|²/2 − |dg − μ·dx|²/(2(L − μ)).

        For μ = L the class is quadratics, so dg = μ·dx, and the last square may have any weight.
        """
        dx, L = p.x - q.x, self.L
        excess = p.g - q.g - dx * mu
        if rule == "linearity":
            require(mu == L, "linearity needs mu = L")
            return excess @ excess * -1
        gap = p.f - q.f - q.g @ dx - dx @ dx * (mu / 2)
        if L is None:
            return gap
        require(mu <= L, "mu exceeds L")
        width = L if mu == L else L - mu
        return gap - excess @ excess * (1 / (2 * width))

    def _own(self, number: int, p: Site, q: Site) -> Sum:
        """The user's inequality: products of two of (p.x, p.g, q.x, q.g), and values at p or q."""
        terms = [(key, self._read(c)) for key, c in self.own[number]]
        if all(key == [0] or (len(key) == 2 and max(key) < 2) for key, _ in terms):
            require(self.alone, "an inequality about the minimiser needs a single component")
        else:
            self._check_invariance(terms)
        return _evaluated(terms, p, q)

    def _check_invariance(self, terms: list[tuple[list[int], Fraction]]) -> None:
        """An inequality between two points must survive moving x*, f* and the tangent to 0."""
        x, g, y, h, shift, tilt = (Sum({i: Fraction(1)}) for i in range(6))
        f, e, rise = (Sum({name: Fraction(1)}) for name in ("f", "e", "rise"))
        tilt = Sum() if self.alone else tilt
        before = _evaluated(terms, Site("", x, g, f), Site("", y, h, e))
        p = Site("", x + shift, g + tilt, f + rise + tilt @ x)
        q = Site("", y + shift, h + tilt, e + rise + tilt @ y)
        change = _evaluated(terms, p, q) - before
        for key, c in change.items():
            mirror = change.get(key[::-1], 0) if isinstance(key, tuple) else 0
            require(c + mirror == 0, f"an inequality of {self.name} depends on where x* lies")


def _evaluated(terms: list[tuple[list[int], Fraction]], p: Site, q: Site) -> Sum:
    vectors, values = (p.x, p.g, q.x, q.g), (p.f, q.f)
    result = Sum()
    for key, c in terms:
        if len(key) == 1:
            result += values[key[0]] * c
        else:
            result += vectors[whole(key[0], 3)] @ vectors[whole(key[1], 3)] * c
    return result
