"""The builder's inequalities as an LMI family, in units that make its entries comparable."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ctlyap.builders.conditions import Inequalities, Template
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.model.numbers import ONE
from ctlyap.model.setting import Setting
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _layout(template: Template) -> Layout:
    column = {unknown: k for k, unknown in enumerate(template.unknowns)}
    signed = [unknown for unknown in template.unknowns if unknown.sign != "free"]
    rows: list[tuple[str, tuple[int, ...]]] = [
        (c.name, (i,)) for c in template.conditions for i in range(len(c.values))
    ]
    rows += [("", (column[unknown],)) for unknown in signed]
    blocks = []
    for condition in template.conditions:
        products = sorted({key for term in condition.terms for key in term.form if len(key) == 2})
        rows += [(condition.name, key) for key in products]
        blocks.append(Block(condition.name, *np.array(products, dtype=np.intp).reshape(-1, 2).T))
    row = {key: i for i, key in enumerate(rows)}
    entries = [(0, row["", (column[unknown],)], column[unknown], ONE) for unknown in signed]
    entries += [
        (factor, row[condition.name, key], column[unknown], coefficient)
        for condition in template.conditions
        for unknown, factor, form in condition.terms
        for key, coefficient in form.items()
    ]
    *places, coefficients = zip(*entries, strict=True)
    return Layout(
        tuple(f"{unknown.group}: {unknown.name}" for unknown in template.unknowns),
        tuple(f"{c.name}: {value}" for c in template.conditions for value in c.values),
        tuple(f"{unknown.group}: {unknown.name} >= 0" for unknown in signed),
        tuple(blocks),
        np.array(places),
        np.array(coefficients, dtype=object),
    )


def to_family(setting: Setting, inequalities: Inequalities) -> Family:
    """The family in the rate. Its variables are the template's unknowns, in their order."""
    system, template = setting.system, inequalities.template
    curvature, speed, states = _units(setting)
    bases, values = [], []
    for condition, signals in zip(template.conditions, inequalities.signals, strict=True):
        weight = 1 / speed if condition.name == "decrease" else 1.0
        gradients = np.full(signals.shape[1] - len(states), curvature)
        bases.append(np.concatenate([states, gradients]) * weight**0.5)
        values += [curvature * weight] * len(condition.values)
    units = (np.array(values), *bases)
    power = 2 if system.discrete else 1
    return Family(_layout(template), inequalities.signals, inequalities.constants, units, power)


def _units(setting: Setting) -> tuple[float, float, NDArray[np.float64]]:
    """Typical sizes, when the points are of size 1: of a gradient, of 1/time and of each state."""
    system, function_class = setting.system, setting.function_class
    prefer_smoothness = system.discrete or not function_class.mu
    chosen = (function_class.L if prefer_smoothness else None) or function_class.mu or ONE
    curvature, size = float(chosen), len(system.states)
    dynamics, points = system.dynamics.astype(float), system.points.astype(float)
    closed = dynamics[:, :size] + curvature * dynamics[:, size:] @ points[:, :size]
    speed = 1.0
    if size and not system.discrete:
        speed = float(np.abs(np.linalg.eigvals(closed)).max()) or 1.0
    return curvature, speed, _state_units(system, points[:, :size], dynamics[:, :size] / speed)


def _state_units(
    system: System, points: NDArray[np.float64], drift: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The size at which each state moves the points by about 1.

    A state that the points see only faintly takes the size that the others drive it to.
    """
    size = len(drift)
    seen = [np.concatenate([points, system.measured[:, :size].astype(float)])]
    growth = np.abs(np.linalg.eigvals(drift)).max(initial=1.0) if size > 2 else 1.0
    for _ in range(size - 1):
        seen.append(seen[-1] @ drift / growth)
    units: NDArray[np.float64] = 1 / np.maximum(
        np.abs(np.concatenate(seen)).max(axis=0, initial=0.0), 1e-150
    )
    if system.discrete:
        driven = (np.abs(drift - np.diag(drift.diagonal())) * units).max(axis=1, initial=0.0)
        units = np.where(driven > 0, np.minimum(units, 4 * driven), units)
    return units
