"""The prepared model: its parameters, classes and measure, and its state-space form."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Unpack

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.ring import Scalar
from ctlyap.errors import ModelError
from ctlyap.language.scalars import Constants
from ctlyap.model import reduction
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.classes import Component
from ctlyap.model.equilibrium import require_equilibrium
from ctlyap.model.given import Given, given_function
from ctlyap.model.reading import Echo, ModelKeywords, Reading
from ctlyap.model.reading import Measure as Measure
from ctlyap.model.system import System

type ModelLike = Model | str | os.PathLike[str]

READER = 2
"""The rules by which text is read. Those of 1 refuse less, and give V oracles of its own."""


@dataclass(frozen=True, eq=False)
class Setting:
    """A model with every number exact, and the system that follows from it."""

    equations: str
    parameters: Mapping[str, fmpq | str]
    """Rationals, and the user's text of those that vary, unless a line of the model gives it."""
    echo: Echo
    constants: Constants
    """`mu` and `L`, with None for an infinite L."""
    rounded: Mapping[str, fmpq]
    """The rationals that stand for the irrational subexpressions of the equations."""
    components: Mapping[str, Component]
    measure: Measure
    at: str
    system: System
    sites: tuple[tuple[int, int], ...]
    """The values that the measure sums: each one's oracle, and how many steps later it comes."""
    symbolic: bool
    """Whether coefficients may be formulas."""
    exact: bool
    """Whether irrationals and symbols were kept as they are."""
    values: tuple[str, ...] | None
    held: tuple[int, ...] | None
    """The oracles that `values` names."""
    given: Given | None
    proxed: frozenset[str]
    """The functions that are called through `prox`."""
    reader: int = READER
    divergence: fmpq | None = None
    """The time from which an integral in the model or in V has no value."""

    def undefined_before(self, end: fmpq | None) -> str:
        """Why the formulas fail before that time, which is None for ever; empty if they hold."""
        if self.divergence is None or (end is not None and end <= self.divergence):
            return ""
        return f"an integral diverges at t = {self.divergence}"

    @property
    def sole(self) -> Component | None:
        """The component, if there is just one."""
        return _sole(self.components)

    def prox_is_convex(self, name: str, curvature: Scalar | None) -> bool:
        """Whether each prox of that component solves a convex problem: 1 + step·curvature ≥ 0."""
        if name not in self.proxed:
            return True
        size, outputs = len(self.system.states), self.system.outputs
        own = [j for j, label in enumerate(outputs) if label.function == name]
        phases = (self.system, *self.system.later)
        steps = [-phase.points[j, size + j] for phase in phases for j in own]
        if not all(isinstance(number, fmpq) for number in (curvature, *steps)):
            return False
        return all(1 + step * curvature >= 0 for step in steps)

    @property
    def nonconvex_prox(self) -> str | None:
        """A function whose prox may have stationary points that are not minimisers.

        A proof covers all of them. So it stays true, but its failure shows nothing.
        """
        nonconvex = (c for c in self.components.values() if c.name in self.proxed and not c.convex)
        return next((c.name for c in nonconvex if not self.prox_is_convex(c.name, c.low)), None)


def prepare(
    model: ModelLike,
    *,
    lyapunov: str | None = None,
    latest: int | None = None,
    exact: bool = False,
    reader: int = READER,
    stored: bool = False,
    used: Collection[str] = (),
    **keywords: Unpack[ModelKeywords],
) -> Setting:
    """Evaluate a model exactly and bring it to state-space form, with `lyapunov` if given.

    That function is judged from step k + `latest` or before. `used` has the constants and
    parameters that the caller has a use for, even if the model has none. A `stored` model comes
    from a certificate.
    """
    require_known(keywords, ModelKeywords.__optional_keys__)
    if keywords.get("measure") not in (None, "value", "distance"):
        raise ModelError(f"the measure must be value or distance, not {keywords['measure']!r}")
    found = find_model(model)
    reading = Reading(
        found,
        keywords,
        exact=exact,
        strict=reader == READER,
        stored=stored,
        with_V=lyapunov is not None,
    )
    scope, components = reading.scope, reading.components

    # `values` and V may call an oracle at a new point, so they are read before the system is.
    held = reading.held_oracles()
    V = None if lyapunov is None else reading.function(lyapunov)
    reading.require_all_used(used)
    system, at = reading.system()
    require_equilibrium(system)

    sole = _sole(components)
    measure = _measure(keywords.get("measure"), sole, reading.operators)
    if system.searches and (sole is None or reading.operators or system.later):
        raise ModelError("a search needs one function, and coefficients that do not cycle")
    symbolic = exact or scope.uses_time
    if V is None and held is None:
        system = _reduced(system, sole, symbolic)
    system, sites = _with_measured_values(system, components, measure)
    parameters, echo = reading.echo()
    return Setting(
        equations=found.equations,
        parameters=parameters,
        echo=echo,
        constants=scope.constants,
        rounded=scope.rounded,
        components=components,
        measure=measure,
        at=at,
        system=system,
        sites=sites,
        symbolic=symbolic,
        exact=exact,
        values=reading.values,
        held=held,
        given=None
        if V is None
        else given_function(V, system, reduction.least_history(sites), latest),
        proxed=frozenset(call.function for call in reading.calls if call.how == "prox"),
        reader=reader,
        divergence=scope.divergence,
    )


def require_known(keywords: Mapping[str, object], known: Collection[str]) -> None:
    """Refuse a keyword as Python does."""
    if strangers := keywords.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")


def _sole(components: Mapping[str, Component]) -> Component | None:
    return next(iter(components.values())) if len(components) == 1 else None


def _measure(chosen: Measure | None, sole: Component | None, operators: list[str]) -> Measure:
    if chosen == "value" and operators:
        raise ModelError(f"{operators[0]} is an operator, so the measure must be distance")
    return chosen or ("value" if sole and not operators else "distance")


def _is_one_quadratic(f: Component) -> bool:
    """F(μ, μ) has the one member μ|x|²/2."""
    return f.plain and f.mu == f.L


def _reduced(system: System, sole: Component | None, symbolic: bool) -> System:
    """The system without the states that no proof needs."""
    if system.later or system.searches:
        return system
    if symbolic or system.noise is not None:
        return reduction.connected(system)
    if sole and _is_one_quadratic(sole):
        system = reduction.on_quadratic(system, matrices.identity(len(system.outputs)) * sole.mu)
    return reduction.minimal(system)


def _with_measured_values(
    system: System, components: Mapping[str, Component], measure: Measure
) -> tuple[System, tuple[tuple[int, int], ...]]:
    """The system with the oracles that the measure and the searches need, and `Setting.sites`."""
    sole, sites = _sole(components), []
    has_no_oracle = sole and _is_one_quadratic(sole) and not system.outputs
    if measure == "value" and not has_no_oracle:
        for name in components:
            system, site = reduction.with_oracle(system, name)
            sites.append(site)
    for step in dict.fromkeys(system.searches):
        system, _ = reduction.with_oracle(system, next(iter(components)), step)
    return system, tuple(sites)
