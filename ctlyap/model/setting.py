"""The prepared model: its parameters, classes and measure, and its state-space form."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Unpack, cast

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.ranges import NO_RANGES, Point, Ranges, roots_in
from ctlyap.algebra.ring import CYCLE_AND_STEP, Generator, Scalar
from ctlyap.errors import ModelError
from ctlyap.language.quadratic_forms import FunctionReader
from ctlyap.language.scalars import Constants
from ctlyap.language.sequences import StepScope
from ctlyap.model import reduction
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.classes import Component
from ctlyap.model.equilibrium import require_equilibrium
from ctlyap.model.given import Given, given_function, require_no_hessian
from ctlyap.model.measures import (
    NAMED,
    Sites,
    chosen_measure,
    named_quantity,
    require_measure,
    with_sites,
)
from ctlyap.model.measures import Measure as Measure
from ctlyap.model.ranges import has_ranges, require_numbers
from ctlyap.model.reading import Echo, ModelKeywords, Reading
from ctlyap.model.rest import Rest
from ctlyap.model.system import System

type ModelLike = Model | str | os.PathLike[str]

_BY_NAME = ("value", "distance")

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
    sites: Sites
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
    form: Given | None = None
    """The measure. None for the value or the distance of a model without `rest`."""
    initial: str | None = None
    rest: Rest | None = None
    """The start of a method that is analysed step by step, and so keeps its own states."""
    sequences: StepScope | None = None
    """What gives such a method's coefficients at each step."""
    ranges: Ranges = NO_RANGES
    """The values of its symbols, if the question is about a range. It is then defined on all."""
    again: Callable[..., Setting] | None = None
    """`prepare`, with the arguments that gave this setting."""

    @cached_property
    def from_rest(self) -> Setting:
        """The same model with its `rest`. A method then has its own states, and is not reduced."""
        if self.again is None:
            raise ModelError("this setting does not come from a model's text")
        return self.again(from_rest=True, measure=self.measure)

    @property
    def steps(self) -> int | None:
        """The number of steps after which the bound is to hold, if that is asked."""
        return self.sequences.steps if self.sequences else None

    @cached_property
    def quantity(self) -> Given:
        """The measure at iterate k, as a form on the steps from k + `start` on."""
        return self.form or named_quantity(self.system, self.measure, self.sites)

    @cached_property
    def roots(self) -> dict[Generator, int]:
        """For each parameter, the q for which the coefficients are rational in its q-th root."""
        from ctlyap.model.specialising import coefficients_of

        return roots_in(*coefficients_of(self))

    def specialised(self, point: Point) -> Setting:
        """The setting at one point of its ranges, for a search. It keeps its states and oracles."""
        from ctlyap.model.specialising import specialised

        return specialised(self, point)

    @property
    def least_history(self) -> int:
        """The earlier steps that V must hold to see the measure."""
        return self.form.history if self.form else reduction.least_history(self.sites)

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
    in_steps: bool = False,
    over_range: bool = False,
    from_rest: bool = False,
    **keywords: Unpack[ModelKeywords],
) -> Setting:
    """Evaluate a model exactly and bring it to state-space form, with `lyapunov` if given.

    That function is judged from step k + `latest` or before. `used` has the constants and
    parameters that the caller has a use for, even if the model has none. A `stored` model comes
    from a certificate. With `in_steps` a method gets its `rest`, even if nothing depends on k.
    A question about a range is refused, unless the caller can answer it `over_range`.
    `from_rest` serves `Setting.from_rest`.
    """
    require_known(keywords, ModelKeywords.__optional_keys__)
    if not over_range or keywords.get("steps") is not None:
        require_numbers(keywords)
    is_ranged = has_ranges(keywords)
    exact = exact or is_ranged
    found = find_model(model)
    keywords = _with_defaults(keywords, found)
    require_measure(asked := keywords.get("measure"))
    is_expression = asked is not None and asked not in NAMED
    reading = Reading(
        found,
        keywords,
        exact=exact,
        strict=reader == READER,
        stored=stored,
        with_V=lyapunov is not None or is_expression,
    )
    scope, components = reading.scope, reading.components

    # These three may call an oracle at a new point, so they are read before the system is.
    held = reading.held_oracles()
    V = None if lyapunov is None else reading.function(lyapunov)
    expression = reading.function(str(asked), is_measure=True) if is_expression else None
    in_steps = in_steps or reading.changes_with_k or keywords.get("steps") is not None
    if is_ranged and (in_steps or scope.uses_time):
        raise ModelError("over a range of parameters, nothing may depend on t, k or x[0]")
    is_whole = in_steps or (from_rest and isinstance(scope, StepScope))
    needs_rest = is_whole or keywords.get("initial") is not None
    if not needs_rest:
        reading.require_all_used(used)
    system, at = reading.system(from_rest=is_whole and isinstance(scope, StepScope))
    require_equilibrium(system)
    if is_ranged and system.noise is not None:
        raise ModelError("over a range of parameters, a model may have no noise")
    if in_steps and system.later:
        raise ModelError(CYCLE_AND_STEP)
    rest = reading.rest(system) if needs_rest else None
    if needs_rest:  # The initial quantity may have had a use for some parameter.
        reading.require_all_used(used)

    sole = _sole(components)
    measure = chosen_measure(asked, system, components, in_steps)
    if system.searches and (sole is None or reading.operators or system.later):
        raise ModelError("a search needs one function, and coefficients that do not cycle")
    symbolic = exact or scope.uses_time or scope.uses_step
    if V is None and held is None and not is_expression and not in_steps:
        system = _reduced(system, sole if measure in _BY_NAME else None, symbolic, is_whole)
    system, sites = _with_measured_oracles(system, components, measure)
    if from_rest and not system.discrete:
        rest = reading.rest(system)
    is_by_name = measure in _BY_NAME and not in_steps
    form = None if is_by_name else _form(system, measure, sites, expression)
    history = form.history if form else reduction.least_history(sites)
    given = None if V is None or from_rest else given_function(V, system, history, latest)
    if given and not system.discrete:
        require_no_hessian(system, given)
    if is_ranged:
        _require_own_names(scope.ranges, system, components)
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
        sites=sites if measure == "value" else (),
        symbolic=symbolic,
        exact=exact,
        values=reading.values,
        held=held,
        given=given,
        proxed=frozenset(call.function for call in reading.calls if call.how == "prox"),
        reader=reader,
        divergence=scope.divergence,
        form=form,
        initial=keywords.get("initial"),
        rest=rest if in_steps or from_rest else None,
        sequences=cast(StepScope, scope) if in_steps else None,
        ranges=scope.ranges,
        again=partial(
            prepare,
            found,
            lyapunov=lyapunov,
            exact=exact,
            reader=reader,
            stored=stored,
            used=used,
            **keywords,
        ),
    )


def _require_own_names(ranges: Ranges, system: System, components: Collection[str]) -> None:
    """A claim prints its parameters beside the functions and the vectors."""
    labels = (*system.states, *system.outputs, system.measured_label)
    if both := ranges.named.keys() & {*components, *(label.name for label in labels)}:
        raise ModelError(f"{min(both)} names a function or a point: it needs another name")


def _with_defaults(keywords: ModelKeywords, model: Model) -> ModelKeywords:
    """The keywords, with the model's own point, measure and initial where they give none."""
    own = {"at": model.at, "measure": model.measure, "initial": model.initial}
    missing = {key: value for key, value in own.items() if value and not keywords.get(key)}
    return cast(ModelKeywords, {**keywords, **missing}) if missing else keywords


def _form(
    system: System, measure: Measure, sites: Sites, expression: FunctionReader | None
) -> Given:
    if expression is None:
        return named_quantity(system, measure, sites)
    form = given_function(expression, system, least_history=0, latest=None)
    if not any([*form.P.flat, *form.weights]):
        raise ModelError(f"the measure {form.echo} is always 0")
    return form


def require_known(keywords: Mapping[str, object], known: Collection[str]) -> None:
    """Refuse a keyword as Python does."""
    if strangers := keywords.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")


def _sole(components: Mapping[str, Component]) -> Component | None:
    return next(iter(components.values())) if len(components) == 1 else None


def _is_one_quadratic(f: Component) -> bool:
    """F(μ, μ) has the one member μ|x|²/2."""
    return f.plain and f.mu == f.L


def _reduced(system: System, sole: Component | None, symbolic: bool, is_whole: bool) -> System:
    """The system without the states that no proof needs, unless it is to stay whole."""
    if system.later or system.searches:
        return system
    if is_whole:
        return reduction.distinct_oracles(system)
    if symbolic or system.noise is not None:
        return reduction.connected(system)
    if sole and _is_one_quadratic(sole):
        system = reduction.on_quadratic(system, matrices.identity(len(system.outputs)) * sole.mu)
    return reduction.minimal(system)


def _with_measured_oracles(
    system: System, components: Mapping[str, Component], measure: Measure
) -> tuple[System, Sites]:
    """The system with the oracles that the measure and the searches need, and the measure's."""
    sites: Sites = ()
    if system.outputs or not _is_one_quadratic(next(iter(components.values()))):
        system, sites = with_sites(system, components, measure)
    for step in dict.fromkeys(system.searches):
        system, _ = reduction.with_oracle(system, next(iter(components)), step)
    return system, sites
