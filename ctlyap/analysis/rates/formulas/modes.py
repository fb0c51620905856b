"""The model on the linear members at the corners of its classes, in formulas.

On such a member the state follows z[k+1] = A·z[k], or z' = A·z. A *mode* is an irreducible factor
of A's characteristic polynomial. The slowest one is the first guess at the rate. And where a mode
attains the rate, its runs make each inequality of the proof tight.
"""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.functions import power
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar, common_field
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.system import System

_MOST_MEMBERS = 40


class Gain(NamedTuple):
    """The complex number a + ib by which a member multiplies the plane. A function has b = 0."""

    real: Scalar
    height: Scalar = ZERO
    """b²."""


type Member = Mapping[str, Gain | None]
"""A gain for each component. None is infinite, and holds the component's points at x*."""


class Mode(NamedTuple):
    """A monic factor of the characteristic polynomial on a member."""

    member: Member
    factor: list[Scalar]
    """Its coefficients, from the constant up."""
    steps: list[Matrix]
    """For each step of a cycle, the (z, g) that follows from z."""
    motion: list[Matrix]
    """For each step of a cycle, its A."""
    states: Matrix
    """Columns that span the states of this mode."""

    @property
    def plane(self) -> int:
        """The coordinates that each vector has: 2 beside a complex gain, and else 1."""
        return _plane(self.member)

    def in_plane(self, matrix: Matrix) -> Matrix:
        """A matrix of the system, as it acts on those coordinates."""
        return _in_plane(matrix, self.member)

    def runs(self, width: int) -> Matrix:
        """Its runs, as rows in the basis of a first state and the outputs after it."""
        state, parts = self.states, [self.states]
        while sum(map(len, parts)) < width * self.plane:
            phase = (len(parts) - 1) % len(self.steps)
            parts.append(self.steps[phase][len(state) :] @ state)
            state = self.motion[phase] @ state
        return np.concatenate(parts).reshape(width, -1).T


def gains_of(component: Component) -> list[Gain | None]:
    """The least and the largest real gain; and for an operator, the top of its left edge."""
    least = component.mu
    if component.operator and component.low is None and component.L is not None:
        least = -component.L
    gains = [Gain(least), None if component.L is None else Gain(component.L)]
    if component.operator and not component.is_map:
        lipschitz, beta = map(component.constants.get, ("lipschitz", "cocoercive"))
        if lipschitz is not None and beta is None:
            gains.append(Gain(least, lipschitz**2 - least**2))
        elif beta is not None and lipschitz is None:
            gains.append(Gain(least, least / beta - least**2))
    return list(dict.fromkeys(gains))


def _plane(member: Member) -> int:
    return 2 if any(gain and gain.height for gain in member.values()) else 1


def _members(setting: Setting) -> Iterator[Member]:
    """Two complex gains would need a root of their product, so one at most is complex."""
    choices = product(*map(gains_of, setting.components.values()))
    for gains in islice(choices, _MOST_MEMBERS):
        if sum(bool(gain and gain.height) for gain in gains) <= 1:
            yield dict(zip(setting.components, gains, strict=True))


def _in_plane(matrix: Matrix, member: Member) -> Matrix:
    return matrix if _plane(member) == 1 else np.kron(matrix, matrices.identity(2))


def _oracle_equations(phase: System, member: Member) -> Matrix:
    """Rows that vanish on (z, g): g − gain·point, or the point itself for an infinite gain.

    In coordinates that are stretched by b, the gain a + ib is the matrix [[a, −b²], [1, a]].
    """
    size, plane = len(phase.states), _plane(member)
    basis = _in_plane(matrices.identity(phase.dynamics.shape[1]), member)
    points, rows = _in_plane(phase.points, member), [basis[:0]]
    for j, label in enumerate(phase.outputs):
        if not label.function:
            continue  # A search's step is free.
        point, output = points[j * plane :][:plane], basis[(size + j) * plane :][:plane]
        if (gain := member[label.function]) is None:
            rows.append(point)
        else:
            turn = gain.real * matrices.identity(plane)
            if gain.height:
                turn[0, 1], turn[1, 0] = -gain.height, ONE
            rows.append(output - turn @ point)
    return np.concatenate(rows)


def _step(phase: System, member: Member) -> Matrix | None:
    """The map from z to (z, g), if the outputs are determined."""
    size = len(phase.states) * _plane(member)
    rows = _oracle_equations(phase, member)
    solved, pivots = matrices.echelon(np.concatenate([rows[:, size:], -rows[:, :size]], axis=1))
    if pivots != list(range(len(rows))):
        return None
    return np.concatenate([matrices.identity(size), solved[:, len(rows) :]])


def modes_of(setting: Setting) -> list[Mode]:
    """Each mode of each corner member. A search has none, since its step is not linear."""
    system, found = setting.system, []
    phases = (system, *system.later)
    for member in () if system.searches else _members(setting):
        steps = [step for phase in phases if (step := _step(phase, member)) is not None]
        if len(steps) < len(phases):
            continue
        motion = [_in_plane(p.dynamics, member) @ s for p, s in zip(phases, steps, strict=True)]
        A = motion[0]
        for later in motion[1:]:
            A = later @ A
        irreducible = _factors(_characteristic(A))
        for factor in (part for own in irreducible for part in _by_roots(own, setting.ranges)):
            states = matrices.kernel(_polynomial_of(A, factor)).T
            found.append(Mode(member, factor, steps, motion, states))
    return found


def impulses(setting: Setting, width: int) -> Iterator[Matrix]:
    """The runs that start with one basis vector at 1, and from then on follow a real member."""
    system = setting.system
    size, oracles = len(system.states), len(system.outputs)
    run = (
        system.unrolled((width - size) // oracles)
        if system.discrete
        else [matrices.identity(width)]
    )
    for member in (m for m in _members(setting) if _plane(m) == 1 and not system.searches):
        equations = [_oracle_equations(system.at_step(k), member) @ z for k, z in enumerate(run)]
        rows = np.concatenate(equations)
        for i in range(width - 1):
            later = max(size, i + 1)
            own = rows[later - size :]
            outputs = matrices.solve(own[:, later:], -own[:, [i]])
            if outputs is not None:
                yield np.concatenate([matrices.identity(later)[[i]], outputs.T], axis=1)


def runs_of_search(setting: Setting, rate: Scalar, width: int) -> Iterator[Matrix]:
    """The runs on a corner member in which the free steps multiply the state by ±rate."""
    system = setting.system
    size, columns = system.dynamics.shape
    for member, factor in product(_members(setting), (rate, -rate)):
        scaled = system.dynamics - matrices.identity(columns)[:size] * factor
        first = matrices.kernel(np.concatenate([scaled, _oracle_equations(system, member)]))
        later = (first[:, size:] * factor**n for n in range(1, (width - size) // (columns - size)))
        yield np.concatenate([first, *later], axis=1)


def _characteristic(A: Matrix) -> list[Scalar]:
    """The coefficients of det(z·I − A), from the constant up (Faddeev and LeVerrier)."""
    identity = matrices.identity(len(A))
    coefficients: list[Scalar] = [ONE]
    adjugate = identity
    for n in range(1, len(A) + 1):
        adjugate = A @ adjugate
        coefficients.append(-sum(adjugate.diagonal(), ZERO) / n)
        adjugate = adjugate + identity * coefficients[-1]
    return coefficients[::-1]


def _by_roots(factor: list[Scalar], ranges: Ranges) -> list[list[Scalar]]:
    """A quadratic whose roots are real throughout, as two linear factors; any other as it is."""
    if len(factor) != 3 or not ranges.is_positive(discriminant := factor[1] ** 2 - 4 * factor[0]):
        return [factor]
    root = power(discriminant, HALF)
    return [[(factor[1] + side * root) / 2, ONE] for side in (-1, 1)]


def _polynomial_of(A: Matrix, coefficients: list[Scalar]) -> Matrix:
    total = identity = matrices.identity(len(A))
    for coefficient in reversed(coefficients[:-1]):
        total = total @ A + identity * coefficient
    return total


def _factors(coefficients: list[Scalar]) -> Iterator[list[Scalar]]:
    """The monic factors of a polynomial in z, as far as they need no relation among roots."""
    field = common_field(coefficients)
    parts = [field.parts(coefficient) for coefficient in coefficients]
    common = field.one
    for _, bottom in parts:
        common *= bottom / common.gcd(bottom)
    terms = {
        (*powers, degree): c
        for degree, (top, bottom) in enumerate(parts)
        for powers, c in (top * (common / bottom)).terms()
    }
    for factor, _ in factored(field.context.append_gens("z").from_dict(terms))[1]:
        by_degree: list[dict[tuple[int, ...], fmpq]] = [{} for _ in range(factor.degrees()[-1] + 1)]
        for (*powers, degree), c in factor.terms():
            by_degree[degree][tuple(powers)] = c
        own = [field.quotient(field.context.from_dict(terms)) for terms in by_degree]
        if len(own) > 1:
            yield [coefficient / own[-1] for coefficient in own]
