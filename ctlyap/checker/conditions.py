"""The conditions on V, derived from the system and the classes.

With c the floor, m the measure, and V⁺ for V after one cycle of N steps:

    goal           positivity    decrease                monotonicity
    contraction    V − c·m       ρ^(2N)·V − V⁺, or for a flow −V' − τ·V
    best           V             V − V⁺ − c·m
    last           V             V − V⁺ − c·m            c·m − c·m⁺

Each is ≥ 0 if, less its multipliers times the inequalities of the classes, it is a sum of squares.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from .algebra import Row, Sum, matrix, rational, require, require_nonnegative, times, total, whole
from .classes import Component
from .system import Run, Site, System

_MOST_STEPS = 100


class Proof:
    """V = Σ P[i][j]·<v_i, v_j> + Σ weights[f]·f, with the multipliers that go with it.

    The vectors v are the state of `history` steps ago, and the outputs since then.
    """

    def __init__(self, data: Any) -> None:
        self._data, function = data, data["lyapunov"]
        self.system = system = System(data)
        self.components = {name: Component(data, name) for name in data["classes"]}
        require(self.components.keys() >= set(system.components) - {""}, "an oracle has no class")
        self.goal: str = function["goal"]
        goals = ("contraction", "best", "last") if system.discrete else ("contraction",)
        require(self.goal in goals, "the goal does not fit the system")
        self.history = whole(function["history"], _MOST_STEPS if system.discrete else 0)
        self.period = whole(len(system.phases), _MOST_STEPS, 1)
        steps = self.history + 1 + self.period if system.discrete else 1
        self.run = Run(data, system, self.history, steps)
        size = len(self._vectors(0))
        self.P = matrix(function["P"], size)
        transposed = [list(column) for column in zip(*self.P, strict=True)]
        require(len(self.P) == size and transposed == self.P, "P is not symmetric, or not square")
        self.weights = self._weights(function["weights"])
        self.floor, self.decay = rational(function["floor"]), rational(data["claim"]["decay"])
        require(self.floor >= 0 and self.decay >= 0, "the floor or the rate is negative")
        require(self.goal == "contraction" or self.decay == 1, "the rate does not fit the goal")

    def _weights(self, stated: dict[str, str]) -> dict[tuple[int, int], Fraction]:
        """The weight of each value, by its step and its oracle."""
        places = {
            name: (step, j)
            for step, sites in enumerate(self.run.sites[: self.history + 1])
            for j, site in enumerate(sites)
            for name in site.f
            if site.component and not self.components[site.component].operator
        }
        return {places[name]: rational(weight) for name, weight in stated.items()}

    def check(self) -> None:
        """Refute the certificate unless every condition holds."""
        conditions, multipliers = self._conditions(), self._data["multipliers"]
        require(multipliers.keys() == conditions.keys(), "the multipliers do not fit the goal")
        for name, form in conditions.items():
            used = total(self._term(*multiplier) for multiplier in multipliers[name])
            require_nonnegative(form - used, self.run.vectors, name)
        if self._data["lyapunov"]["psd"] is not False:
            require(min(self.weights.values(), default=0) >= 0, "psd: a weight is negative")
            vectors = self._vectors(0)
            require_nonnegative(self._quadratic(vectors, vectors), self.run.vectors, "psd")

    def _conditions(self) -> dict[str, Sum]:
        V, measure = self._function(0), self._measure(0) * self.floor
        if not self.system.discrete:
            return {"positivity": V - measure, "decrease": self._derivative() * -1 - V * self.decay}
        fall = V * self.decay ** (2 * self.period) - self._function(self.period)
        if self.goal == "contraction":
            return {"positivity": V - measure, "decrease": fall}
        conditions = {"positivity": V, "decrease": fall - measure}
        if self.goal == "last":
            conditions["monotonicity"] = measure - self._measure(self.period) * self.floor
        return conditions

    def _vectors(self, later: int) -> list[Sum]:
        if not self.system.discrete:  # An output has no derivative, so a flow's V holds none.
            return self.run.states[0]
        window = self.run.sites[later : later + self.history + 1]
        return self.run.states[later] + [site.g for sites in window for site in sites]

    def _quadratic(self, left: list[Sum], right: list[Sum]) -> Sum:
        return total(u @ v * self.P[i][j] for i, u in enumerate(left) for j, v in enumerate(right))

    def _function(self, later: int) -> Sum:
        """V, some steps on."""
        vectors, sites = self._vectors(later), self.run.sites[later:]
        values = (sites[step][j].f * weight for (step, j), weight in self.weights.items())
        return total([self._quadratic(vectors, vectors), *values])

    def _derivative(self) -> Sum:
        """V' = 2·Σ P[i][j]·<z_i, z_j'> + Σ weight·<g, x'>."""
        run, size, (phase,) = self.run, self.system.size, self.system.phases
        parts = [self._quadratic(run.states[0], list(map(run.vector, phase.dynamics))) * 2]
        for (_, j), weight in self.weights.items():
            point: Row = phase.points[j]
            require(not (weight and any(point[size:])), "a value's point moves with an output")
            velocity = run.vector(times(point[:size], phase.dynamics, run.width))
            parts.append(run.sites[0][j].g @ velocity * weight)
        return total(parts)

    def _measure(self, later: int) -> Sum:
        """|x|² or the sum of the values at x, where x is the measured variable."""
        values = self._data["claim"]["values"]
        delays = [whole(delay, 1, -1) for _, delay in values]
        step = whole(self.history - max([0, *delays]), self.history) + later
        x = self.run.measured[step]
        if self._data["measure"] == "distance":
            return x @ x
        require(self._data["measure"] == "value", "the measure is neither value nor distance")
        require(not self._data["system"]["operators"], "an operator has no value")
        if not self.system.components:  # The class is one quadratic, which is in the matrices.
            (f,) = self.components.values()
            require(f.L is not None and f.low == f.L, "the measured value has no oracle")
            return x @ x * (f.words["smooth"] / 2)
        last = len(self.run.sites) - 1
        sites = [self.run.sites[whole(step + delay, last)][j] for j, delay in values]
        names = sorted(site.component for site in sites)
        require(names == sorted(self.components), "the measure lacks a function")
        here = self.run.row(x)
        require(all(self.run.row(site.x) == here for site in sites), "a value is at another point")
        return total(site.f for site in sites)

    def _site(self, number: Any) -> Site:
        """Sites are numbered through the run, step by step. None is the solution."""
        if number is None:
            return Site("", Sum(), Sum(), Sum())
        sites = [site for step in self.run.sites for site in step]
        site = sites[whole(number, len(sites) - 1)]
        require(site.component, "a free step obeys no inequality")
        return site

    def _term(self, rule: str, first: Any, second: Any, weight: str) -> Sum:
        """A multiplier times its inequality."""
        if rule == "orthogonality":
            return self._orthogonality(self._site(first), second) * -rational(weight)
        require(rational(weight) >= 0, f"a multiplier of {rule} is negative")
        p, q = self._site(first), self._site(second)
        (name,) = {p.component, q.component} - {""}
        return self.components[name].inequality(rule, p, q) * rational(weight)

    def _orthogonality(self, site: Site, direction: Any) -> Sum:
        """<g, d>, which is 0 if g is the gradient after a search along d."""
        searches = self.system.searches
        step, number = divmod(whole(direction, _MOST_STEPS * len(searches)), len(searches))
        after = self.run.sites[step][searches[number]]
        found = not after.component and self.run.row(after.x) == self.run.row(site.x)
        require(found and len(self.components) == 1, "orthogonality holds only after a search")
        return site.g @ self.run.directions[step][number]
