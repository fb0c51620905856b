"""The builder's inequalities as an LMI family, in units that make its entries comparable."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.builders.conditions import Inequalities, Template
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.model.equilibrium import rest_point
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
    remote = frozenset().union(*(condition.remote for condition in template.conditions))
    *places, coefficients = zip(*entries, strict=True)
    return Layout(
        tuple(f"{unknown.group}: {unknown.name}" for unknown in template.unknowns),
        tuple(f"{c.name}: {value}" for c in template.conditions for value in c.values),
        tuple(f"{unknown.group}: {unknown.name} >= 0" for unknown in signed),
        tuple(blocks),
        np.array(places),
        np.array(coefficients, dtype=object),
        tuple((column[unknown], i) for i, unknown in enumerate(signed) if unknown in remote),
    )


def to_family(setting: Setting, inequalities: Inequalities, like: Family | None = None) -> Family:
    """The family in the rate. Its variables are the template's unknowns, in their order.

    A neighbour, `like`, lends its units if it differs only in the model's coefficients.
    """
    system, template = setting.system, inequalities.template
    if like and like.layout is _layout(template) and like.constants == inequalities.constants:
        return replace(like, bases=aligned(setting, inequalities))
    power = 2 * (1 + len(system.later)) if system.discrete else 1
    bases, units = aligned(setting, inequalities), basis_units(setting, inequalities)
    return Family(_layout(template), bases, inequalities.constants, units, power)


def basis_units(setting: Setting, inequalities: Inequalities) -> tuple[NDArray[np.float64], ...]:
    """The typical size of each function value, and then of each condition's basis vectors."""
    curvatures, speed, states = _units(setting)
    bases, values, size = [], [], len(states)
    conditions = inequalities.template.conditions
    for condition, signals in zip(conditions, inequalities.signals, strict=True):
        weight = 1 / speed if condition.name == "decrease" else 1.0
        steps = (signals.shape[1] - size) // max(1, len(curvatures))
        bases.append(np.concatenate([states, *[curvatures] * steps]) * weight**0.5)
        values += [max(curvatures, default=0) * weight] * len(condition.values)
    return np.array(values), *bases


def aligned(setting: Setting, inequalities: Inequalities) -> tuple[Matrix, ...]:
    """The signals in a basis that holds the directions along which a condition may vanish.

    Presolve looks only along the basis. One such direction is a shift of the whole state, on a
    flat function. In a flow, others are the gradients that move no state, or no point.
    """
    system, signals = setting.system, inequalities.signals
    size, changes = len(system.states), {}
    if size > 1 and not any(c.low and c.convex for c in setting.components.values()):
        rest = rest_point(system)
        if rest is not None and matrices.is_rational(rest):
            changes = {(k, 0): _starting_with([rest[:, :1].T]) for k in range(len(signals))}
    moves = (system.dynamics, signals[1][-len(system.outputs) :])
    if not system.discrete and len(system.outputs) > 1 and all(map(matrices.is_rational, moves)):
        changes[1, size] = _starting_with([matrices.kernel(rows[:, size:]) for rows in moves])
    result = [matrix.copy() for matrix in signals] if changes else signals
    for (k, start), basis in changes.items():
        columns = slice(start, start + len(basis))
        result[k][:, columns] = result[k][:, columns] @ basis.T
    return tuple(result)


def _starting_with(rows: list[Matrix]) -> Matrix:
    """A basis that holds as many of these rows as it can, each near the place of its pivot."""
    candidates = np.concatenate([*rows, matrices.identity(rows[0].shape[1])[::-1]])
    basis = candidates[matrices.echelon(candidates.T)[1]]
    return np.array(sorted(basis, key=lambda row: np.flatnonzero(row)[0]), dtype=object)


def _units(setting: Setting) -> tuple[NDArray[np.float64], float, NDArray[np.float64]]:
    """Typical sizes, when the points are of size 1: of each output, of 1/time and of each state."""
    system, size = setting.system, len(setting.system.states)
    dynamics, points = system.floats

    def curvature(j: int) -> float:
        component = setting.components.get(system.outputs[j].function)
        if component is None:
            return 1.0
        if system.discrete and points[j, size + j]:
            return float(1 / abs(points[j, size + j]))
        smoothness = component.L if system.discrete or not component.mu else None
        return abs(float(smoothness or component.mu or setting.constants["L"] or ONE))

    curvatures = np.array([curvature(j) for j in range(len(system.outputs))])
    speed = 1.0
    if size and not system.discrete:
        closed = dynamics[:, :size] + (curvatures * dynamics[:, size:]) @ points[:, :size]
        speed = float(np.abs(np.linalg.eigvals(closed)).max()) or 1.0
    return curvatures, speed, _state_units(system, points[:, :size], dynamics[:, :size] / speed)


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
    units[units > 1e149] = 1.0  # A state that is never seen.
    if system.discrete:
        driven = (np.abs(drift - np.diag(drift.diagonal())) * units).max(axis=1, initial=0.0)
        units = np.where(driven > 0, np.minimum(units, 4 * driven), units)
    return units
