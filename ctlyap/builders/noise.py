"""Itô's formula: what the noise adds to the drift of V, in units of σ² = γ·Tr Σ."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import Template, Unknown, matrix_entry
from ctlyap.model.setting import Setting


class ItoTerm(NamedTuple):
    """max(Σ weight·unknown, 0) times a curvature, which is None where it is unbounded."""

    weights: Combination[Unknown]
    curvature: Scalar | None


def ito_terms(setting: Setting, template: Template) -> list[ItoTerm]:
    """The terms of I = nᵀPn + Σ q·(Cn)²·L/2, where n is the noise's column.

    The sum is over V's values q·f(Cz), and a negative term counts as 0. So a function that may
    curve downwards, as far as −m, also has the term −q·(Cn)²·m/2.
    """
    system, names = setting.system, template.vectors
    noise = [] if system.noise is None else system.noise.tolist()
    quadratic = Combination[Unknown]()
    for i, j in product(range(len(noise)), repeat=2):
        quadratic.add({matrix_entry(names[min(i, j)], names[max(i, j)]): noise[i] * noise[j]})
    terms = [ItoTerm(quadratic, ONE)]
    weights = {u.name: u for u in template.unknowns if u.group == "weights"}
    for site, point in zip(template.conditions[0].sites, system.points, strict=True):
        reach = sum(c * n for c, n in zip(point, noise, strict=False))
        weight, f = weights.get(f"{site.function}({site.name})"), setting.components[site.function]
        if reach and weight is not None:
            terms.append(ItoTerm(Combination({weight: reach**2 / 2}), f.L))
            if not f.convex:
                downwards = None if f.low is None else -f.low
                terms.append(ItoTerm(Combination({weight: -(reach**2) / 2}), downwards))
    return terms


def with_bounded_noise(setting: Setting) -> Setting:
    """The setting in which V holds no value whose Itô term would need an L that is infinite."""
    system = setting.system
    if system.noise is None:
        return setting
    reached = system.points[:, : len(system.states)] @ system.noise
    held = tuple(
        j
        for j, label in enumerate(system.outputs)
        if j in (setting.held or [j]) and (setting.components[label.function].L or not reached[j])
    )
    return setting if len(held) == len(system.outputs) else replace(setting, held=held or (-1,))
