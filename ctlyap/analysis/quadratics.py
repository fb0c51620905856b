"""The rate on quadratics and linear operators, which no certificate can beat.

Floats find the worst member. The bound is then settled by exact root counting, since the
eigenvalues of interest are often repeated or on the edge of stability.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq, fmpq_poly
from numpy.typing import NDArray

from ctlyap.lmi.cone import Floats
from ctlyap.model import matrices, reduce
from ctlyap.model.classes import Component
from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import ONE, ZERO, short, to_exact
from ctlyap.model.setting import Setting
from ctlyap.model.system import System

Gain: TypeAlias = tuple[fmpq, fmpq]
"""The map of the plane that multiplies by this complex number."""
Member: TypeAlias = Mapping[str, Gain]

_FRACTIONS = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 1])
_MOST_MEMBERS = 3000


class Quadratic(NamedTuple):
    """On this member of the classes, the model does no better than `rate`."""

    member: Member
    rate: float
    converges: bool

    @property
    def flat(self) -> bool:
        """Whether the components add up to 0."""
        return not any(map(sum, zip(*self.member.values(), strict=True)))

    def describe(self, setting: Setting) -> str:
        """The member in words."""
        return ", ".join(
            f"{name}(x) = {f'({short(a)}{float(b):+.7g}i)' if b else short(a)}*x"
            if setting.components[name].operator
            else f"{name} = {short(a)}*|x|^2/2"
            for name, (a, b) in self.member.items()
        )


def worst_quadratic(setting: Setting, width: Callable[[float], float]) -> Quadratic:
    """The worst linear member found, with its rate to a fraction of `width(rate)`."""
    system, discrete, sole = setting.system, setting.system.discrete, setting.sole
    best = Quadratic({}, 0.0 if discrete else math.inf, True)
    if any(c.custom for c in setting.components.values()):
        return best
    if system.searches:
        return (
            best
            if sole and sole.mu > 0
            else Quadratic(dict.fromkeys(setting.components, (ZERO, ZERO)), 1.0, False)
        )
    if not system.states:
        return best._replace(member={n: (c.mu, ZERO) for n, c in setting.components.items()})
    period, worst = 1 + len(system.later), -math.inf
    simple = sole is not None and sole.plain and (sole.mu or not system.outputs)
    for member, abscissa in _curvatures(system, sole) if sole and simple else _members(setting):
        try:
            polynomial = _visible_modes(system, member)
        except ModelError:  # An implicit step that this member makes singular shows nothing.
            continue
        if not _decays(polynomial, float(discrete), discrete):
            return Quadratic(member, float(discrete), False)
        abscissa = _settled(polynomial(fmpq_poly([0] * period + [1])), abscissa, discrete, width)
        if abscissa >= worst:
            worst, best = abscissa, Quadratic(member, abscissa if discrete else -2 * abscissa, True)
    return best


def _curvatures(system: System, f: Component) -> list[tuple[Member, float]]:
    """The members of F(μ, L) that may be the worst, each with its spectral radius or abscissa."""
    mu, L, low = f.mu, f.L, float(f.mu)

    def abscissas(grid: Floats) -> Floats:
        return _abscissas(system, grid[:, None].repeat(len(system.outputs), axis=1))

    if not system.outputs:
        return [({f.name: (mu, ZERO)}, float(abscissas(np.array([low]))[0]))]
    grid = low * (10.0 ** np.arange(0, 33, 2) if L is None else (float(L) / low) ** _FRACTIONS)
    values = abscissas(grid)
    ties = _ties(values)
    found = [(c, float(values[i])) for c, i in ((mu, 0), (L, -1)) if c is not None and ties[i]]
    if not found:
        if system.discrete and values.max() > 1.01:
            best = int(np.argmax(values > 1.01))
            grid, values = grid[best : best + 1], values[best : best + 1]
        for _ in range(6 if len(grid) > 1 else 0):
            best = int(values.argmax())
            grid = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 17)
            values = abscissas(grid)
        curvature = max(to_exact(float(grid[values.argmax()]), "a curvature"), mu)
        found = [(min(curvature, L or curvature), float(values.max())), (mu, math.nan)]
    return [({f.name: (curvature, ZERO)}, value) for curvature, value in found]


def _ties(values: Floats) -> NDArray[np.bool_]:
    """Near a repeated eigenvalue floats are good to about eight digits, so these may be largest."""
    result: NDArray[np.bool_] = values >= values.max() - 1e-7 * abs(values.max())
    return result


def _members(setting: Setting) -> list[tuple[Member, float]]:
    """The same, from a few gains for each component. The first gains, which may be 0, go last."""
    system, components = setting.system, setting.components
    sizes = [abs(size) for c in components.values() for size in (c.L, c.mu) if size]
    choices = [_gains(c, max(sizes, default=ONE), bool(setting.sole)) for c in components.values()]
    members = list(islice(product(*choices), _MOST_MEMBERS))
    floats = product(*([complex(float(a), float(b)) for a, b in gains] for gains in choices))
    columns = [list(components).index(label.function) for label in system.outputs]
    table = np.array(list(islice(floats, _MOST_MEMBERS)))[:, columns]
    values = _abscissas(system, table if table.imag.any() else table.real)
    places = [*(1 + np.flatnonzero(_ties(values[1:]))[:2] if len(values) > 1 else ()), 0]
    return [(dict(zip(components, members[i], strict=True)), float(values[i])) for i in places]


def _gains(component: Component, scale: fmpq, alone: bool) -> list[Gain]:
    """Linear members at the corners and along the edge of a class."""
    known, L = component.constants, component.L
    if "indicator" in known:
        return [(ZERO, ZERO)]
    low = -(L or scale) if component.low is None and component.operator else component.mu
    low = max(low, ZERO) if alone and not component.operator else low
    far = scale * 10**12
    reals = [low, low + scale, far] if L is None else [low, L, (3 * low + L) / 4, (low + L) / 2]
    gains = [(a, ZERO) for a in reals]
    for a in reals if component.operator else ():
        squares = [known["lipschitz"] ** 2] if "lipschitz" in known else []
        squares += [a / known["cocoercive"]] if "cocoercive" in known else []
        room = min(squares, default=None)
        edge = math.sqrt(max(float((room or ZERO) - a * a), 0)) * (1 - 1e-13)
        heights = [scale, far] if room is None else [to_exact(edge, "a gain")] * bool(edge)
        gains += [(a, b * sign) for b in heights for sign in (1, -1)[: 2 - alone]]
    return gains


def _abscissas(system: System, gains: NDArray[Any]) -> Floats:
    """The spectral radius a step, or a flow's abscissa, for each row of the oracles' gains."""
    size, total = len(system.states), None
    with np.errstate(all="ignore"):
        for phase in (system, *system.later):
            dynamics, loops = (
                phase.dynamics.astype(float),
                gains[:, :, None] * phase.points.astype(float),
            )
            outputs = loops[:, :, :size]
            if loops[:, :, size:].any():
                loop = np.eye(len(system.outputs)) - loops[:, :, size:]
                loop[np.linalg.det(loop) == 0] += 1e-9 * np.eye(len(system.outputs))
                outputs = np.linalg.solve(loop, outputs)
            closed = dynamics[:, :size] + dynamics[:, size:] @ outputs
            total = closed if total is None else closed @ total
        assert total is not None
        roots = np.linalg.eigvals(np.where(np.abs(total) < 1e300, total, 1e300))
    radii = np.abs(roots) ** (1 / (1 + len(system.later)))
    result: Floats = (radii if system.discrete else roots.real).max(axis=1)
    return result


def _visible_modes(system: System, member: Member) -> fmpq_poly:
    """The polynomial whose roots are the eigenvalues, over a cycle, that the measure shows."""
    real, imaginary = (
        np.array([member[label.function][part] for label in system.outputs], dtype=object)
        * matrices.identity(len(system.outputs))
        for part in (0, 1)
    )
    phases = [system, *system.later]
    if any(imaginary.flat):
        plane = matrices.identity(2)
        real = np.kron(real, plane) + np.kron(imaginary, plane[::-1] * [1, -1])
        phases = [
            replace(
                p,
                states=p.states * 2,
                dynamics=np.kron(p.dynamics, plane),
                points=np.kron(p.points, plane),
                measured=np.kron(p.measured, plane),
            )
            for p in phases
        ]
    first, *later = (reduce.on_quadratic(phase, real) for phase in phases)
    total = first.dynamics
    for phase in later:
        total = phase.dynamics @ total
    span, pivots = matrices.invariant_span(first.measured, total)
    return matrices.to_flint((span @ total)[:, pivots]).charpoly()


def _decays(polynomial: fmpq_poly, abscissa: float, discrete: bool) -> bool:
    """Whether every root has modulus (Schur-Cohn) or real part (Routh) strictly below that."""
    edge = fmpq(*abscissa.as_integer_ratio())
    if discrete:
        a = [c * edge**i for i, c in enumerate(polynomial.coeffs())]
        while len(a) > 1 and edge > 0 and abs(a[0]) < abs(a[-1]):
            a = [c - a[0] / a[-1] * mirror for c, mirror in zip(a[1:], a[-2::-1], strict=True)]
    else:
        a = polynomial(fmpq_poly([edge, 1])).coeffs()[::-1]
        while len(a) > 1 and a[1] > 0:
            ratio, padded = a[0] / a[1], [*a, fmpq(0)]
            a = [c - ratio * padded[i + 2] if i % 2 else c for i, c in enumerate(a[1:])]
    return len(a) == 1


def _settled(
    polynomial: fmpq_poly, guess: float, discrete: bool, width: Callable[[float], float]
) -> float:
    """A number that the true radius or abscissa is no less than, and close to."""
    stable = float(discrete)
    if polynomial.degree() < 1:
        return 0.0 if discrete else -math.inf

    def close(value: float) -> float:
        return max(width(value if discrete else -2 * value) / 100, 4 * math.ulp(value))

    guess = guess if guess < stable else stable - 1e-9
    step = close(guess) / 2
    low, high = guess - step, min(guess + step, stable)
    while _decays(polynomial, low, discrete):
        low, high, step = low - step, low, step * 16
    while not _decays(polynomial, high, discrete):
        low, high, step = high, min(high + step, stable), step * 16
    while high - low > 1.5 * close(low):
        middle = (low + high) / 2
        low, high = (low, middle) if _decays(polynomial, middle, discrete) else (middle, high)
    return max(low, 0.0) if discrete else low
