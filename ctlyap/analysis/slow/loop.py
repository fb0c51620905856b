"""What a model and its classes ask of a path that turns and shrinks.

On such a path each vector is multiplied by one complex number z at every step, and each function
value by |z|². A complex coordinate is two real ones. So with the state ξ and the outputs g,

    z·ξ = A·ξ + B·g,    and the oracles are called at C·ξ + D·g.

The path lies on a member of the classes if their inequalities hold between all its points and the
solution, and are exact. Where the coefficients cycle, a step is one whole period.

A flow has the same equations, with the factor exp(z·t) after the time t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import rational
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.signals import P, Q
from ctlyap.model.system import Label, System
from ctlyap.sdp.cone import Floats

_MOST_CALLS = 4
"""The search's work grows like the sixth power of their number."""


class Rule(NamedTuple):
    """An inequality between the call `first`, at any step, and the call `second`, at step 0.

    With v = (point, output) of the first and then of the second, it says that
    Σ matrix_ab·<v_a, v_b> + weights·(their two values) ≥ 0.
    """

    first: int
    second: int
    matrix: Matrix
    weights: Matrix


@dataclass(frozen=True, eq=False)
class Loop:
    """One period of a method. Each matrix acts on the state and the outputs of `calls`."""

    setting: Setting
    dynamics: Matrix
    points: Matrix
    measured: Matrix
    numbers: tuple[int, ...]
    """The calls that matter, among all those of a period. A member answers the others somehow."""
    is_bounded_below: bool
    """Whether the measure is known to be at least a multiple of the squared distance."""

    @property
    def discrete(self) -> bool:
        """Whether the model is a method, and not a flow."""
        return self.setting.system.discrete

    @property
    def period(self) -> int:
        """The steps after which the coefficients repeat."""
        return 1 + len(self.setting.system.later)

    @cached_property
    def calls(self) -> tuple[Label, ...]:
        """The function of each call, and its point in the first period."""
        calls = calls_of_period(self.setting.system)
        return tuple(calls[number] for number in self.numbers)

    @cached_property
    def rules(self) -> list[Rule]:
        """The inequalities between each two calls of one component, and a call and itself."""
        forms = {name: list(_forms(c)) for name, c in self.setting.components.items()}
        return [
            Rule(i, j, *form)
            for (i, first), (j, second) in product(enumerate(self.calls), repeat=2)
            if first.function == second.function
            for form in forms[first.function]
        ]

    @cached_property
    def rules_in_floats(self) -> tuple[NDArray[np.int_], NDArray[np.int_], Floats, Floats]:
        """Each field of the rules, as one array."""
        first, second, matrix, weights = map(np.array, zip(*self.rules, strict=True))
        return first, second, matrix.astype(float), weights.astype(float)

    @cached_property
    def floats(self) -> tuple[Floats, Floats, Floats]:
        """`dynamics`, `points` and `measured`, rounded."""
        return self.dynamics.astype(float), self.points.astype(float), self.measured.astype(float)


def calls_of_period(system: System) -> tuple[Label, ...]:
    """The labels of all calls in the first period, step by step."""
    steps = range(1 + len(system.later))
    return tuple(j._replace(offset=j.offset + step) for step in steps for j in system.outputs)


def over_a_period(system: System) -> tuple[Matrix, Matrix, Matrix]:
    """The next state, those calls' points and the measured variable, from the state and outputs."""
    phases = (system, *system.later)
    steps = system.unrolled(len(phases))
    points = np.concatenate([p.points @ step for p, step in zip(phases, steps, strict=True)])
    return phases[-1].dynamics @ steps[-1], points, system.measured[0] @ steps[0]


def _forms(component: Component) -> Iterator[tuple[Matrix, Matrix]]:
    for _, form in component.inequalities(P, Q):
        matrix, weights = matrices.zeros(4, 4), matrices.zeros(1, 2)[0]
        for key, coefficient in form.items():
            if len(key) == 1:
                weights[key] = coefficient
            else:
                matrix[key] = coefficient
        yield (matrix + matrix.T) * HALF, weights


def _curvature(setting: Setting) -> int:
    """The sign of the least curvature of the sum of the components."""
    lows = [component.low for component in setting.components.values()]
    if any(low is None for low in lows):
        return -1
    total = sum((rational(low) for low in lows if low is not None), ZERO)
    return (total > 0) - (total < 0)


def _grows_with_distance(setting: Setting) -> bool:
    """Whether the measure is at least a multiple of |x − x*|², at the measured variable x."""
    if setting.measure == "gradient":  # Some output may be that of a prox elsewhere.
        return _curvature(setting) > 0 and all(map(setting.system.locate, setting.components))
    return setting.measure == "distance" or (setting.measure == "value" and _curvature(setting) > 0)


def loop_of(setting: Setting) -> Loop | None:
    """The loop of a model with rational coefficients; None if its paths would show nothing."""
    system = setting.system
    if not system.states or not system.outputs:
        return None
    # With a convex sum, 0 is a solution. With a convex prox, the path is one that the method takes.
    if _curvature(setting) < 0 or setting.nonconvex_prox:
        return None
    if not all(component.exact for component in setting.components.values()):
        return None

    size = len(system.states)
    dynamics, points, measured = over_a_period(system)
    is_bounded_below = _grows_with_distance(setting)
    needed = np.vstack([dynamics, measured])[:, size:].astype(bool).any(axis=0)
    if not is_bounded_below:
        form = setting.quantity
        in_form = form.P[size:].astype(bool).any(axis=1) | np.array(form.weights, dtype=bool)
        needed[np.flatnonzero(in_form) % len(needed)] = True
    for _ in needed:
        needed |= points[needed, size:].astype(bool).any(axis=0)
    numbers = np.flatnonzero(needed).tolist()
    if not 0 < len(numbers) <= _MOST_CALLS:
        return None
    # A flow's check is for one function. An operator that is called once may as well be linear.
    if not system.discrete and (len(numbers) > 1 or system.outputs[numbers[0]].operator):
        return None
    columns = [*range(size), *(size + number for number in numbers)]
    return Loop(
        setting=setting,
        dynamics=dynamics[:, columns],
        points=points[numbers][:, columns],
        measured=measured[columns],
        numbers=tuple(numbers),
        is_bounded_below=is_bounded_below,
    )
