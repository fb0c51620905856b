"""The inequalities that every member of a class obeys, with the solution moved to 0.

Beside other components, each is less its output, or its tangent, at the solution. That leaves it in
its class, but says nothing about its own minimiser.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from .algebra import Refuted, Sum, rational, require, whole
from .system import Site

_BARE = {"convex", "indicator", "monotone"}
_OF_FUNCTIONS = {"convex", "strongly-convex", "weakly-convex", "indicator", "smooth", "lipschitz"}
_OF_FUNCTIONS |= {"gradient-dominated", "quadratic-growth"}
_OF_OPERATORS = {"monotone", "strongly-monotone", "cocoercive", "lipschitz"}


class Component:
    """A function or an operator, and the constants of its class."""

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        self.alone = len(data["classes"]) == 1
        self.operator = name in data["system"]["operators"]
        self.own = data["system"]["inequalities"].get(name, [])
        self.words: dict[str, Fraction] = {}
        for part in data["classes"][name].split("&"):
            word, _, constant = part.removesuffix(")").partition("(")
            if word.lower().startswith("inequality"):
                continue
            known = word in (_OF_OPERATORS if self.operator else _OF_FUNCTIONS)
            require(known and (word in _BARE) != bool(constant), f"{part!r:.40} is no class")
            self.words[word] = rational(constant or "0")
            require(self.words[word] >= 0, f"the constant of {word} is negative")
        stated = data["classes"][name].lower().count("inequality")
        require(stated == len(self.own), f"the class of {name} does not state its inequalities")
        self.L = self.words.get("smooth")
        self.low = self._least_curvature()

    def _least_curvature(self) -> Fraction | None:
        """Or for an operator, its modulus of monotonicity. None if the class gives none."""
        words = self.words
        lows = [words[w] for w in ("strongly-convex", "strongly-monotone") if w in words]
        lows += [Fraction(0) for w in (*_BARE, "cocoercive") if w in words]
        lows += [-words[w] for w in ("weakly-convex", "smooth") if w in words]
        return max(lows, default=None)

    def inequality(self, rule: str, p: Site, q: Site) -> Sum:
        """The expression that `rule` says is ≥ 0 between two sites, of which one may be x*."""
        dx, dg = p.x - q.x, p.g - q.g
        words, low, L = self.words, self.low, self.L
        if rule.startswith("own"):
            return self._own(whole(int(rule[3:]), len(self.own), 1) - 1, p, q)
        if self.operator:
            if rule == "monotonicity" and low is not None:
                return dg @ dx - dx @ dx * low
            if rule == "lipschitz":
                return dx @ dx * words["lipschitz"] ** 2 - dg @ dg
            if rule == "cocoercivity":
                return dg @ dx - dg @ dg * words["cocoercive"]
        elif rule in ("interpolation", "linearity") and low is not None:
            return self._interpolation(rule, p, q, low)
        elif rule == "flatness" and self.alone and "indicator" in words:
            require(p.implicit and q.implicit, "an indicator is flat only on its set")
            return p.f - q.f
        elif self.alone and not q.x:  # The rest are about the minimiser, which q is.
            if rule == "domination":
                return p.g @ p.g * (1 / (2 * words["gradient-dominated"])) - p.f
            if rule == "growth":
                return p.f - p.x @ p.x * (words["quadratic-growth"] / 2)
            if rule == "minimum":
                return p.f if L is None else p.f - p.g @ p.g * (1 / (2 * L))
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
        terms = [(key, rational(c)) for key, c in self.own[number]]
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
