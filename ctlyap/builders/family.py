"""The builder's inequalities as an LMI family, in units that make its entries comparable."""

from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np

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
from ctlyap.sdp.cone import Floats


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
    # Each entry has a place, (factor, row, column), and a coefficient.
    places = [np.array([[PLAIN] * len(signed), sign_rows, [column[u] for u in signed]])]
    coefficients = [np.array([ONE] * len(signed), dtype=object)]
    blocks = []
    first_value = 0
    product_rows = count(sign_rows.stop)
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
    # A method's θ is its rate to the power 2·period.
    power = 2 * (1 + len(system.later)) if system.discrete else 1
    bases = aligned(setting, inequalities)
    units = basis_units(setting, inequalities)
    constants = tuple(map(rational, inequalities.constants))
    return Family(_layout(template), bases, constants, units, power)


def basis_units(setting: Setting, inequalities: Inequalities) -> tuple[Floats, ...]:
    """The typical size of each function value, and then of each condition's basis vectors."""
    system = setting.system
    outputs = np.array([_output_size(setting, j) for j in range(len(system.outputs))])
    speed = _speed(system, outputs)
    states = _state_sizes(system, speed)
    bases = []
    values = []
    conditions = inequalities.template.conditions
    for condition, signals in zip(conditions, inequalities.signals, strict=True):
        weight = 1 / speed if condition.name.endswith("decrease") else 1.0
        steps = (signals.shape[1] - len(states)) // max(1, len(outputs))
        bases.append(np.concatenate([states, *[outputs] * steps]) * weight**0.5)
        values += [max(outputs, default=0) * weight] * len(condition.values)
    return np.array(values), *bases


def aligned(setting: Setting, inequalities: Inequalities) -> tuple[Matrix, ...]:
    """The signals in a basis that holds the directions along which a condition may vanish.

    Presolve looks only along the basis. One such direction is a shift of the whole state, on a
    flat function. In a flow, others are the gradients that move no state, or no point.
    """
    system, signals = setting.system, list(inequalities.signals)
    size, oracles = len(system.states), len(system.outputs)
    if size > 1 and not any(c.low and c.convex for c in setting.components.values()):
        rest = rest_point(system)
        if rest is not None and matrices.is_rational(rest):
            basis = starting_with([rest[:, :1].T])
            signals = [_rebased(matrix, 0, basis) for matrix in signals]
    if not system.discrete and oracles > 1:
        # The signals of a flow's decrease end with the velocities of the points.
        velocities = (system.dynamics, inequalities.signals[1][-oracles:])
        if all(map(matrices.is_rational, velocities)):
            basis = starting_with([matrices.kernel(rows[:, size:]) for rows in velocities])
            for n, condition in enumerate(inequalities.template.conditions):
                if condition.name.endswith("decrease"):
                    signals[n] = _rebased(signals[n], size, basis)
    return tuple(signals)


def _rebased(signals: Matrix, start: int, basis: Matrix) -> Matrix:
    """The signals with the rows of `basis` as the basis vectors from number `start` on."""
    result = signals.copy()
    columns = slice(start, start + len(basis))
    result[:, columns] = signals[:, columns] @ basis.T
    return result


def starting_with(rows: list[Matrix]) -> Matrix:
    """A basis that holds as many of these rows as it can, each near the place of its pivot."""
    candidates = np.concatenate([*rows, matrices.identity(rows[0].shape[1])[::-1]])
    basis = candidates[matrices.echelon(candidates.T)[1]]
    return np.array(sorted(basis, key=lambda row: np.flatnonzero(row)[0]), dtype=object)


def _output_size(setting: Setting, j: int) -> float:
    """The typical size of an oracle's output, when its point is of size 1.

    That is 1/γ for an implicit step γ. Otherwise it is L, but μ for a flow that has one.
    """
    system = setting.system
    component = setting.components.get(system.outputs[j].function)
    if component is None:
        return 1.0
    _, points = system.floats
    step = points[j, len(system.states) + j]
    if system.discrete and step:
        return float(1 / abs(step))
    if component.L and (system.discrete or not component.mu):
        return abs(float(component.L))
    return abs(float(component.mu or setting.constants["L"] or ONE))


def _speed(system: System, curvatures: Floats) -> float:
    """The typical size of 1/time: a flow's spectral radius on quadratics with these curvatures."""
    size = len(system.states)
    if system.discrete or not size:
        return 1.0
    dynamics, points = system.floats
    closed = dynamics[:, :size] + (curvatures * dynamics[:, size:]) @ points[:, :size]
    return float(np.abs(np.linalg.eigvals(closed)).max()) or 1.0


def _state_sizes(system: System, speed: float) -> Floats:
    """The size at which each state moves the points by about 1.

    With z' or z[k+1] = A·z + …, and the points C·z + …, that is one over the largest entry in its
    column of C, CA, CA², …. A state that the points see only faintly takes the size that the
    others drive it to.
    """
    size = len(system.states)
    dynamics, points = system.floats
    A = dynamics[:, :size] / speed
    seen = [np.concatenate([points[:, :size], system.measured[:, :size].astype(float)])]
    growth = np.abs(np.linalg.eigvals(A)).max(initial=1.0) if size > 2 else 1.0
    for _ in range(size - 1):
        seen.append(seen[-1] @ A / growth)
    largest = np.abs(np.concatenate(seen)).max(axis=0, initial=0.0)
    sizes: Floats = 1 / np.where(largest < 1e-149, 1.0, largest)  # A state may never be seen.
    if system.discrete:
        driven = (np.abs(A - np.diag(A.diagonal())) * sizes).max(axis=1, initial=0.0)
        sizes = np.where(driven > 0, np.minimum(sizes, 4 * driven), sizes)
    return sizes
