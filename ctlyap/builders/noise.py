"""Itô's formula: what the noise adds to the drift of V, in units of σ² = γ·Tr Σ."""

from dataclasses import replace
from typing import Any

from ctlyap.algebra.numbers import HALF
from ctlyap.builders.conditions import Template, Unknown, matrix_entry
from ctlyap.model.setting import Setting


def ito_terms(setting: Setting, template: Template) -> list[tuple[dict[Unknown, Any], Any]]:
    """Sums of V's coefficients, each with its factor: nᵀPn, and a·(Cn)² times L/2 for each value.

    A negative sum counts as 0, so a function that may curve downwards also has −a·(Cn)², times half
    that curvature. The factor is None where the curvature is unbounded.
    """
    system, names = setting.system, template.vectors
    noise = [] if system.noise is None else system.noise.tolist()
    quadratic = {
        matrix_entry(names[i], names[j]): noise[i] * noise[j] * (1 + (i != j))
        for j in range(len(noise))
        for i in range(j + 1)
        if noise[i] and noise[j]
    }
    terms: list[tuple[dict[Unknown, Any], Any]] = [(quadratic, 1)]
    weights = {u.name: u for u in template.unknowns if u.group == "weights"}
    for site, point in zip(template.conditions[0].sites, system.points, strict=True):
        reach = sum(c * n for c, n in zip(point, noise, strict=False))
        weight, f = weights.get(f"{site.function}({site.name})"), setting.components[site.function]
        if reach and weight is not None:
            terms.append(({weight: reach**2}, f.L and f.L * HALF))
            if not f.convex:
                terms.append(({weight: -(reach**2)}, f.low and -f.low * HALF))
    return terms


def affordable(setting: Setting) -> Setting:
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
