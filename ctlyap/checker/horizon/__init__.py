"""The check of a bound after N steps: measure ≤ C·initial, from rest.

The run is derived from each step's matrices, in `run`. The claim follows if

    C·initial − measure − Σ multiplier·(an inequality of a class)

has no function values, and is positive semidefinite in the free vectors, which `vectors` decides.
`statement` has the sentence.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ..algebra import Sum, rational, require, total, whole
from ..classes import Component
from ..system import Site
from . import statement
from .run import Run

_SOLUTION = Site("", Sum(), Sum(), Sum())


def check_horizon(data: Any) -> None:
    """Refute the certificate unless its sentence follows from its numbers."""
    require(data["checksum"] == checksum(data), "the model's text was changed")
    require(data["kind"] == "horizon", "the kind does not fit the version")
    require(data["bound"] == statement.bound(data), "the bound is not that of the claim")
    components = {name: Component(data, name) for name in data["classes"]}
    run = Run(data, components)
    slack = initial_form(data, run) * rational(data["constant"]) - measure_form(data, run)
    form = remainder(slack, data["multipliers"], run, components)
    null = [{run.free(n): rational(c) for n, c in direction} for direction in data["null"]]
    run.vectors.check_semidefinite(form, null)
    statement.checked_lines(data)  # What cannot be printed is malformed.


def remainder(slack: Sum, multipliers: Any, run: Run, components: Mapping[str, Component]) -> Sum:
    """slack − Σ multiplier·inequality, in which the function values must cancel."""
    terms = [slack]
    for rule, first, second, text in multipliers:
        weight = rational(text)
        if rule == "orthogonality":
            terms.append(run.orthogonality(first, second) * -weight)
            continue
        require(weight >= 0, f"a multiplier of {rule} is negative")
        p, q = (_SOLUTION if site is None else run.site(site) for site in (first, second))
        (name,) = {p.component, q.component} - {""}
        require(all(s.component or s is _SOLUTION for s in (p, q)), "a free step is no call")
        terms.append(components[name].inequality(rule, p, q) * -weight)
    form = Sum({key: c for key, c in total(terms).items() if c})
    require(all(isinstance(key, tuple) for key in form), "the function values do not cancel")
    return form


def checksum(data: Any) -> str:
    """A checksum of the user's text, which is not read here. It shows an edit, not a forgery."""
    texts = [data[key] for key in ("model", "classes", "at", "measure", "initial")]
    texts += [data["claim"], data["system"]["inequalities"], data["system"]["where"]]
    return f"{zlib.crc32(json.dumps(texts, sort_keys=True).encode()):08x}"


def measure_form(data: Any, run: Run) -> Sum:
    """What the sentence bounds."""
    steps, measure, claim = data["steps"], data["measure"], data["claim"]["measure"]
    whole(steps, 10**6, 1)
    if measure == "distance":
        return run.measured(steps) @ run.measured(steps)
    if measure == "step":
        step = run.measured(steps + 1) - run.measured(steps)
        return step @ step
    if measure not in ("value", "gradient"):
        return _form(claim, run)
    sites = _one_of_each(data, run, claim["sites"])
    if measure == "gradient":
        is_in_steps = min(claim["sites"]) >= len(data["system"]["start"]["calls"])
        require(is_in_steps, "the gradient is not that of a step")
        output = total(site.g for site in sites)
        return output @ output
    return _value(data, run, sites, run.measured(steps))


def initial_form(data: Any, run: Run) -> Sum:
    """What the sentence bounds it by."""
    claim = data["claim"]["initial"]
    if data["initial"] == "distance":
        return total(start @ start for start in run.starts)
    if data["initial"] != "value":
        return _form(claim, run)
    require(statement.solutions(data)[0] == "x*", "the start has no value")
    return _value(data, run, _one_of_each(data, run, claim["sites"]), run.starts[0])


def _one_of_each(data: Any, run: Run, numbers: list[int]) -> list[Site]:
    """Only in a sum over all components do their outputs at the solution cancel."""
    sites = [run.site(number) for number in numbers]
    names = sorted(site.component for site in sites)
    require(names == sorted(data["classes"]), "a sum must have each component once")
    return sites


def _value(data: Any, run: Run, sites: list[Site], point: Sum) -> Sum:
    """The objective at a point, less its minimum."""
    require(not data["system"]["operators"], "an operator has no value")
    at_point = all(run.vectors.is_zero(site.x - point) for site in sites)
    require(at_point, "a value is not taken at the point that the bound names")
    return total(site.f for site in sites)


def _form(claim: Any, run: Run) -> Sum:
    """An expression: products of two entries of (state, outputs), and the values at sites."""
    terms = [run.site(site).f * rational(c) for site, c in claim["values"]]
    for first, second, c in claim["products"]:
        terms.append((run.entry(*first) @ run.entry(*second)) * Fraction(rational(c)))
    return total(terms)
