"""The measure that V[k] holds, on a run of the system. `quantities` has it in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import quantities
from .algebra import Domain, Sum, integers, matrix, rational, require, semidefinite, total, whole
from .classes import Component
from .system import Run, Site, System

_FURTHEST = 100


class Measure:
    """A named measure is derived from the matrices. An expression has a matrix of its own."""

    def __init__(
        self,
        data: Any,
        domain: Domain,
        system: System,
        run: Run,
        components: Mapping[str, Component],
    ) -> None:
        self._data, self._domain, self._system = data, domain, system
        self._run, self._components = run, components
        self._quantity = quantity = data["claim"].get("quantity")
        self._history: int = data["lyapunov"]["history"]
        self._sites = [(j, whole(delay, 1, -1)) for j, delay in data["claim"]["values"]]
        if quantity is None:
            require(data["measure"] in ("value", "distance"), "the measure lacks its quantity")
        else:
            whole(quantity["history"], self._history)
            furthest = _FURTHEST if system.discrete else 0
            whole(quantity["start"], furthest, -furthest)
            require(type(quantity["signed"]) is bool, "`signed` is neither true nor false")
        named, own = quantities.measured(data)[1], data["system"]["measured"][1]
        self._step = self._history + named - own - quantities.lag(data)
        """That of the run at which the measured variable is the one that the measure names."""

    def at(self, later: int) -> Sum:
        """The measure, some steps on."""
        name, step = self._data["measure"], self._step + later
        if name not in quantities.NAMED:
            return self._expression(later)
        if name == "value":
            return self._value(step)
        if name == "gradient":
            vector = total(site.g for site in self._calls(step))
        elif name == "step":
            require(self._system.discrete, "a flow has no steps")
            vector = self._point(step + 1) - self._point(step)
        else:
            vector = self._point(step)
        return vector @ vector

    def _point(self, step: int) -> Sum:
        return self._run.measured[whole(step, len(self._run.sites) - 1)]

    def _calls(self, step: int) -> list[Site]:
        """One of each component, so that their outputs at the solution cancel."""
        run, last = self._run, len(self._run.sites) - 1
        sites = [run.sites[whole(step + delay, last)][j] for j, delay in self._sites]
        names = sorted(site.component for site in sites)
        require(names == sorted(self._components), "the measure lacks a function")
        return sites

    def _value(self, step: int) -> Sum:
        require(not self._data["system"]["operators"], "an operator has no value")
        if not self._system.components:  # The class is one quadratic, which is in the matrices.
            (f,) = self._components.values()
            require(f.L is not None and f.low == f.L, "the measured value has no oracle")
            return self._point(step) @ self._point(step) * (f.words["smooth"] / 2)
        # An iterate may lie before the run that has its value. The next one then shows the tie.
        tied = max(step, 0) if self._quantity else step
        here = self._run.row(self._point(tied))
        are_here = all(self._run.row(site.x) == here for site in self._calls(tied))
        require(are_here, "a value is at another point")
        return total(site.f for site in self._calls(step))

    def _expression(self, later: int) -> Sum:
        """A form in the state at some step, and the outputs and values from there to V's own."""
        quantity, last = self._quantity, self._history + later
        first = last - quantity["history"]
        sites = [site for step in self._run.sites[first : last + 1] for site in step]
        vectors = self._run.states[first] + [site.g for site in sites]
        read = self._domain.later(later - quantities.lag(self._data)).read
        P = matrix(quantity["P"], len(vectors), read)
        require([list(column) for column in zip(*P, strict=True)] == P, "P is not symmetric")
        weights = zip(sites, map(read, quantity["weights"]), strict=True)
        valued = [(site, weight) for site, weight in weights if weight]
        functions = [self._components[site.component] for site, _ in valued]
        require(not any(f.operator for f in functions), "an operator has no value")
        if not quantity["signed"]:
            self._check_nonnegative(functions)
        products = (u @ v * P[i][j] for i, u in enumerate(vectors) for j, v in enumerate(vectors))
        return total([*products, *(site.f * weight for site, weight in valued)])

    def _check_nonnegative(self, functions: list[Component]) -> None:
        """A function lies above its minimum, and a convex one above its tangent."""
        P = [list(map(rational, row)) for row in self._quantity["P"]]
        are_above = all(f.alone or (f.low is not None and f.low >= 0) for f in functions)
        are_added = all(rational(weight) >= 0 for weight in self._quantity["weights"])
        require(
            semidefinite(integers(P)) and are_above and are_added, "the measure may be negative"
        )
