"""The builder's inequalities as an LMI family, in units that make its entries comparable."""

from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import rational
from ctlyap.builders.assembly import table_of
from ctlyap.builders.conditions import PLAIN, Inequalities, Template
from ctlyap.lmi.family import Block, Family, Layout
from ctlyap.model.equilibrium import rest_point
from ctlyap.model.setting import Setting
from ctlyap.model.system import System


@lru_cache(maxsize=64)
def _layout(template: Template) -> Layout:
    """The conditions' tables, stacked, for unknowns that are constants.

    The rows are the function values of all the conditions, the unknowns that have a sign, and then
    each condition's products.
    """
    column = {unknown: k for k, unknown in enumerate(template.unknowns)}
    signed = [unknown for unknown in template.unknowns if unknown.sign != "free"]
    equalities = [f"{c.name}: {value}" for c in template.conditions for value in c.values]
    sign_rows = range(len(equalities), len(equalities) + len(signed))
    places = [np.array([[PLAIN] * len(signed), sign_rows, [column[u] for u in signed]])]
    coefficients, blocks = [np.array([ONE] * len(signed), dtype=object)], []
    first_value, product_rows = 0, count(sign_rows.stop)
    for condition in template.conditions:
        table = table_of(condition)
        rows = [next(product_rows) if len(key) == 2 else first_value + key[0] for key in table.keys]
        columns = [column[unknown] for unknown, _ in table.operands]
        entries = [table.factor, np.take(rows, table.key), np.take(columns, table.operand)]
        places.append(np.array(entries, dtype=np.intp)[:, table.of_constants])
        coefficients.append(table.coefficient[table.of_constants])
        products = np.array([key for key in table.keys if len(key) == 2], dtype=np.intp)
        blocks.append(Block(condition.name, *products.reshape(-1, 2).T))
        first_value += len(condition.values)
    remote = frozenset().union(*(condition.remote for condition in template.conditions))
    return Layout(
        tuple(f"{unknown.group}: {unknown.name}" for unknown in template.unknowns),
        tuple(equalities),
        tuple(f"{unknown.group}: {unknown.name} >= 0" for unknown in signed),
        tuple(blocks),
        np.concatenate(places, axis=1),
        np.concatenate(coefficients),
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
    constants = tuple(map(rational, inequalities.constants))
    return Family(_layout(template), bases, constants, units, power)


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
