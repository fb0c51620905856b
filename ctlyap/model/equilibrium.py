"""The rest point, whose existence is what makes it right to set x* = 0."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import derivative
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import STEP, common_field, varies
from ctlyap.errors import ModelError
from ctlyap.language.relations import is_start
from ctlyap.model.system import System


def rest_point(system: System, measured: bool = True) -> Matrix | None:
    """The constant state z at which every point is x*, if there is one. In every phase,

        dynamics·(z, g) = z for a method, and 0 for a flow,
        directions·(z, g) = 0,
        points·(z, g) = x*,  and  measured·(z, g) = x*  unless `measured` is False,

    for every x* and all outputs g that sum to 0 over the components. So z is linear in those: its
    first column goes with x* = 1, and the others with the columns of `_outputs_at_solution`.
    """
    size, outputs = len(system.states), _outputs_at_solution(system)
    equations = []
    for phase in (system, *system.later):
        motion = phase.dynamics
        if system.discrete:
            motion = motion - matrices.identity(motion.shape[1])[:size]
        at_solution = [phase.points, phase.measured] if measured else [phase.points]
        rows = np.concatenate([motion, phase.directions, *at_solution])
        right = -rows[:, size:] @ outputs if system.outputs else matrices.zeros(len(rows), 1)
        right[size + len(phase.directions) :, 0] += ONE
        equations.append(np.concatenate([rows[:, :size], right], axis=1))
    table = np.concatenate([*equations, *_starts_at_rest(system, size + outputs.shape[1])])
    if matrices.is_rational(table):
        return matrices.solve(table[:, :size], table[:, size:])
    if system.changes_with_k:
        table = np.concatenate(list(map(_by_monomial, table)))
    # A constant solution also solves the equations' derivatives.
    table = np.concatenate([table, matrices.each(derivative, table)])
    rest = matrices.solve(table[:, :size], table[:, size:])
    return None if rest is None or varies(*rest.flat) else rest


def _starts_at_rest(system: System, width: int) -> Iterator[Matrix]:
    """The equations x[0] = x[k]."""
    names = [label.name if not label.function else "" for label in system.states]
    for i, name in enumerate(names):
        if is_start(name) and (variable := name.removesuffix("[0]")) in names:
            row = matrices.zeros(1, width)
            row[0, [i, names.index(variable)]] = ONE, -ONE
            yield row


def _by_monomial(row: Matrix) -> Matrix:
    """Equations without k that a constant solves exactly when it solves this one for every k."""
    field = common_field(row)
    moving = [STEP in generator.symbols for generator in field.generators]
    parts = list(map(field.parts, row))
    common = math.prod({str(bottom): bottom for _, bottom in parts}.values(), start=field.one)
    found: dict[tuple[int, ...], Matrix] = {(): matrices.zeros(1, len(row))[0]}
    for j, (top, bottom) in enumerate(parts):
        for powers, c in (top * (common / bottom)).terms():
            rest = tuple(0 if moves else n for n, moves in zip(powers, moving, strict=True))
            equation = found.setdefault(tuple(compress(powers, moving)), found[()] * 0)
            equation[j] += field.quotient(field.context.from_dict({rest: c}))
    return np.array(list(found.values()), dtype=object)


def _components(system: System) -> list[str]:
    return list(dict.fromkeys(label.function for label in system.outputs if label.function))


def _outputs_at_solution(system: System) -> Matrix:
    """A column of zeros; then one for each later component, where it gives 1 and the first −1."""
    names = _components(system)
    outputs = matrices.zeros(len(system.outputs), max(1, len(names)))
    for row, label in zip(outputs, system.outputs, strict=True):
        if label.function in names[:1]:
            row[1:] = -ONE
        elif label.function:
            row[names.index(label.function)] = ONE
    return outputs


def _rests_in_place(system: System) -> bool:
    """A shortcut for one component: whether it rests with its variables at x*, all else at 0."""
    if system.later or system.searches or len({label.function for label in system.outputs}) > 1:
        return False
    if system.discrete:
        state = [int(not label.function) for label in system.states]
        motion = state
    else:
        state = [int(not label.function and not label.offset) for label in system.states]
        motion = [0] * len(state)
    rows = [*system.dynamics.tolist(), *system.points.tolist(), *system.measured.tolist()]
    products = [sum(compress(row, state)) for row in rows]
    return products == motion + [1] * (len(rows) - len(state))


def require_equilibrium(system: System) -> None:
    """Refuse a model that setting x* = 0 would misrepresent."""
    if _rests_in_place(system) or rest_point(system) is not None:
        return
    if rest_point(system, measured=False) is not None:
        name = system.measured_label.name
        raise ModelError(f"{name} cannot be measured: at the equilibrium it is not the minimiser")
    wanted = "every gradient taken at x*, unless x* = 0"
    if len(_components(system)) > 1:
        wanted = "every oracle at x*, where only the sum of their outputs is 0"
    raise ModelError(
        "the minimiser is not an equilibrium wherever x* lies: the model has no rest point with "
        + wanted
    )
