"""The rate on quadratics and linear operators, which no certificate can beat.

Floats find the worst member. The bound is then settled by exact root counting, since the
eigenvalues of interest are often repeated or on the edge of stability.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_poly
from numpy.typing import NDArray

from ctlyap.algebra.numbers import HALF, ONE, ZERO, to_exact
from ctlyap.algebra.ring import rational
from ctlyap.algebra.stability import decays, settled
from ctlyap.analysis.corners import Gain, Member, corners
from ctlyap.analysis.rates.modes import all_modes, sees_variable, visible_modes
from ctlyap.errors import ModelError
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.system import System
from ctlyap.sdp.cone import Floats

_SHARES = (ZERO, ONE, fmpq(1, 4), HALF)
_POWERS_OF_KAPPA = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 1])
"""In F(μ, L) the first curvatures tried are μ·(L/μ)^p, for these p."""
_MOST_MEMBERS = 3000
_NEARLY_FLAT = fmpq(1, 10**100)


class Quadratic(NamedTuple):
    """On this member of the classes, the model does no better than `rate`."""

    member: Member
    rate: float
    converges: bool
    unbounded: tuple[str, ...] = ()
    """The components whose gains must grow without bound for the rate to get that bad."""
    is_limit: bool = False
    """Whether the measure falls on this flat member, but ever more slowly on those near it."""

    @property
    def flat(self) -> bool:
        """Whether the components add up to 0."""
        return _add_up_to_zero(self.member.values())


def _add_up_to_zero(gains: Iterable[Gain]) -> bool:
    return not any(map(sum, zip(*gains, strict=True)))


def worst_quadratic(
    setting: Setting, width: Callable[[float], float], last: Quadratic | None = None
) -> Quadratic:
    """The worst linear member found, with its rate to a fraction of `width(rate)`.

    If `last`, from a nearby setting, did not converge, its member is tried first.
    """
    system, components = setting.system, setting.components
    discrete = system.discrete
    best = Quadratic(member={}, rate=0.0 if discrete else math.inf, converges=True)
    if any(c.members_unknown for c in components.values()):
        return best
    if system.searches:
        if setting.sole and setting.sole.mu > 0:
            return best
        flat = dict.fromkeys(components, (ZERO, ZERO))
        return Quadratic(flat, rate=1.0, converges=False, is_limit=not sees_variable(setting))
    if not system.states:
        return best._replace(
            member={name: (rational(c.mu), ZERO) for name, c in components.items()}
        )

    f = setting.sole
    if f and f.plain and (f.mu or not system.outputs):
        if last and not last.converges and _diverges(setting, f, last.member):
            return last._replace(unbounded=())
        suspects = _slowest_curvatures(system, f)
    else:
        suspects = _slowest_corners(setting)

    worst = -math.inf
    for member, estimate in suspects:
        try:
            modes = visible_modes(setting, member)
        except ModelError:
            continue
        if not decays(modes, _edge(system), discrete):
            return Quadratic(_moderated(setting, member), _edge(system), converges=False)
        if _is_slow_beside(setting, member):
            return Quadratic(member, _edge(system), converges=False, is_limit=True)
        if system.later:  # The roots of p(zⁿ) are the factors for one of the cycle's n steps.
            modes = modes(_monomial(1 + len(system.later)))
        abscissa = settled(modes, estimate, discrete, width)
        if abscissa >= worst:
            worst = abscissa
            best = Quadratic(member, abscissa if discrete else -2 * abscissa, converges=True)
    return _in_the_limit(setting, best) or best


def _is_slow_beside(setting: Setting, member: Member) -> bool:
    """Whether the member is flat, and the measure shows a mode near 1 on one that nearly is.

    Every point solves a flat member, so a gradient or a step is 0 there. But the mode that stays
    put moves continuously with the gains, and they show it as soon as it moves.
    """
    if sees_variable(setting) or not _add_up_to_zero(member.values()):
        return False
    nearby = dict(member)
    for name, (a, b) in member.items():
        component = setting.components[name]
        if "indicator" not in component.constants:
            # A class's gains form a convex set, which holds this real one.
            steep = rational(component.L or abs(a) + _scale(setting))
            nearby[name] = a + (steep - a) * _NEARLY_FLAT, b * (1 - _NEARLY_FLAT)
    system = setting.system
    try:
        modes = visible_modes(setting, nearby)
    except ModelError:
        return False
    return not decays(modes, 1 - 2.0**-52 if system.discrete else -1e-30, system.discrete)


def _edge(system: System) -> float:
    """The spectral radius, or a flow's abscissa, at which convergence ends."""
    return 1.0 if system.discrete else 0.0


def _monomial(degree: int) -> fmpq_poly:
    return fmpq_poly([0] * degree + [1])


def _diverges(setting: Setting, f: Component, member: Member) -> bool:
    """Whether that is a member of F(μ, L) on which the model does not converge."""
    system = setting.system
    if f.name not in member:
        return False
    curvature, _ = member[f.name]
    if curvature < f.mu or (f.L and curvature > f.L):
        return False
    try:
        return not decays(visible_modes(setting, member), _edge(system), system.discrete)
    except ModelError:
        return False


def is_as_slow(setting: Setting, quadratic: Quadratic, infinite: tuple[str, ...]) -> bool:
    """Whether the member is still that slow, to nine digits, with those gains infinite."""
    system = setting.system
    edge = quadratic.rate ** (1 + len(system.later)) if system.discrete else -quadratic.rate / 2
    if quadratic.converges:
        edge -= 1e-9 * abs(edge)
    try:
        return not decays(visible_modes(setting, quadratic.member, infinite), edge, system.discrete)
    except ModelError:
        return False


def _huge(setting: Setting, member: Member) -> tuple[str, ...]:
    """The components whose gain is far beyond any constant of the classes."""
    far = _scale(setting) * 10**6
    return tuple(name for name, gain in member.items() if max(map(abs, gain)) > far)


def _moderated(setting: Setting, member: Member) -> Member:
    """A member that fails like this one, with no huge gain if a smaller one will do."""
    names = _huge(setting, member)
    if not names:
        return member
    for size in (_scale(setting) * 10**n for n in range(1, 7)):
        smaller = dict(member)
        for name in names:
            a, b = member[name]
            smaller[name] = min(a, size), max(-size, min(b, size))
        failing = Quadratic(smaller, _edge(setting.system), converges=False)
        if is_as_slow(setting, failing, infinite=()):
            return smaller
    return member


def _scale(setting: Setting) -> fmpq:
    """The largest constant of the classes."""
    sizes = (
        abs(rational(size)) for c in setting.components.values() for size in (c.L, c.mu) if size
    )
    return max(sizes, default=ONE)


def _in_the_limit(setting: Setting, worst: Quadratic) -> Quadratic | None:
    """The member with its huge gains infinite, if there the state does not converge.

    Eigenvalues move continuously, so finite gains are then slower than any given rate.
    """
    system, member, names = setting.system, worst.member, _huge(setting, worst.member)
    if not names:
        return None
    try:
        limit = all_modes(system, member, names)
    except ModelError:
        return None
    hidden = all_modes(system, member) // visible_modes(setting, member)
    # A mode that the measure does not show counts for nothing, so only a method's 0 may hide.
    harmless = _monomial(hidden.degree() if system.discrete else 0)
    if hidden != harmless or decays(limit, _edge(system), system.discrete):
        return None
    return Quadratic(member, _edge(system), converges=False, unbounded=names)


def _slowest_curvatures(system: System, f: Component) -> list[tuple[Member, float]]:
    """The members of F(μ, L) that may be the worst, each with its spectral radius or abscissa."""
    mu, L = rational(f.mu), None if f.L is None else rational(f.L)
    if not system.outputs:
        grid = np.array([float(mu)])
    elif L is None:
        grid = float(mu) * 10.0 ** np.arange(0, 33, 2)
    else:
        grid = float(mu) * (float(L) / float(mu)) ** _POWERS_OF_KAPPA
    values = _on_curvatures(system, grid)
    ties = _ties(values)
    if ties.all() or not system.outputs:
        return [({f.name: (mu, ZERO)}, float(values[0]))]
    found = [(end, float(values[i])) for end, i in ((mu, 0), (L, -1)) if end and ties[i]]
    if not found:
        place, value = _peak(system, grid, values)
        curvature = max(to_exact(place, "a curvature"), mu)
        found = [(min(curvature, L or curvature), value), (mu, math.nan)]
    return [({f.name: (curvature, ZERO)}, value) for curvature, value in found]


def _peak(system: System, grid: Floats, values: Floats) -> tuple[float, float]:
    """The slowest curvature, from ever finer grids, and its value. One that diverges will do."""
    if system.discrete and values.max() > 1.01:
        first = int(np.argmax(values > 1.01))
        return float(grid[first]), float(values[first])
    for _ in range(6):
        best = int(values.argmax())
        grid = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 17)
        values = _on_curvatures(system, grid)
    return float(grid[values.argmax()]), float(values.max())


def _on_curvatures(system: System, curvatures: Floats) -> Floats:
    return _abscissas(system, curvatures[:, None].repeat(len(system.outputs), axis=1))


def _ties(values: Floats) -> NDArray[np.bool_]:
    """Near a repeated eigenvalue floats are good to about eight digits, so these may be largest."""
    result: NDArray[np.bool_] = values >= values.max() - 1e-7 * abs(values.max())
    return result


def _slowest_corners(setting: Setting) -> list[tuple[Member, float]]:
    """The same, from a few gains for each component. The first gains, which may be 0, go last."""
    system, components = setting.system, setting.components
    scale, alone = _scale(setting), setting.sole is not None
    choices = [corners(c, alone, _SHARES, scale, far=scale * 10**12) for c in components.values()]
    members = list(islice(product(*choices), _MOST_MEMBERS))
    if not members:
        return []
    floats = product(*([complex(float(a), float(b)) for a, b in gains] for gains in choices))
    columns = [list(components).index(label.function) for label in system.outputs]
    table = np.array(list(islice(floats, _MOST_MEMBERS)))[:, columns]
    values = _abscissas(system, table if table.imag.any() else table.real)
    places = [0]
    if len(values) > 1:
        two_slowest = 1 + np.flatnonzero(_ties(values[1:]))[:2]
        places = [*two_slowest, 0]
    if not table[0].any():  # Gains that cancel show no more than gains that are all 0.
        places = [i for i in places if i == 0 or not _add_up_to_zero(members[i])]
    return [(dict(zip(components, members[i], strict=True)), float(values[i])) for i in places]


def _abscissas(system: System, gains: NDArray[np.inexact]) -> Floats:
    """The spectral radius a step, or a flow's abscissa, for each row of the oracles' gains.

    With the state's map A·ξ + B·g, the points C·ξ + D·g and the diagonal K of gains, the outputs
    are g = (I − KD)⁻¹KC·ξ, so the closed loop is A + B(I − KD)⁻¹KC.
    """
    size, total = len(system.states), None
    with np.errstate(all="ignore"):
        for phase in (system, *system.later):
            dynamics, loops = phase.floats[0], gains[:, :, None] * phase.floats[1]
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
