"""The rate on quadratics and linear operators, which no certificate can beat.

Floats find the worst member. The bound is then settled by exact root counting, since the
eigenvalues of interest are often repeated or on the edge of stability.
"""

import math
from collections.abc import Callable, Mapping
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_poly
from numpy.typing import NDArray

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, ZERO, to_exact
from ctlyap.algebra.stability import decays, settled
from ctlyap.errors import ModelError
from ctlyap.model import reduction
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.system import System
from ctlyap.sdp.cone import Floats

type Gain = tuple[fmpq, fmpq]
"""The map of the plane that multiplies by this complex number."""
type Member = Mapping[str, Gain]

_FRACTIONS = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 1])
_MOST_MEMBERS = 3000


class Quadratic(NamedTuple):
    """On this member of the classes, the model does no better than `rate`."""

    member: Member
    rate: float
    converges: bool
    unbounded: tuple[str, ...] = ()
    """The components whose gains must grow without bound for the rate to get that bad."""

    @property
    def flat(self) -> bool:
        """Whether the components add up to 0."""
        return not any(map(sum, zip(*self.member.values(), strict=True)))


def worst_quadratic(
    setting: Setting, width: Callable[[float], float], last: Quadratic | None = None
) -> Quadratic:
    """The worst linear member found, with its rate to a fraction of `width(rate)`.

    If `last`, from a nearby setting, did not converge, its member is tried first.
    """
    system, discrete, sole = setting.system, setting.system.discrete, setting.sole
    best = Quadratic({}, 0.0 if discrete else math.inf, True)
    if any(c.members_unknown for c in setting.components.values()):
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
    if sole and simple and last and not last.converges and _diverges(system, sole, last.member):
        return last._replace(unbounded=())
    for member, abscissa in _curvatures(system, sole) if sole and simple else _members(setting):
        try:
            polynomial = _visible_modes(system, member)
        except ModelError:  # An implicit step that this member makes singular shows nothing.
            continue
        if not decays(polynomial, float(discrete), discrete):
            return Quadratic(_moderated(setting, member), float(discrete), False)
        polynomial = polynomial(fmpq_poly([0] * period + [1])) if system.later else polynomial
        abscissa = settled(polynomial, abscissa, discrete, width)
        if abscissa >= worst:
            worst, best = abscissa, Quadratic(member, abscissa if discrete else -2 * abscissa, True)
    return _in_the_limit(setting, best) or best


def _diverges(system: System, f: Component, member: Member) -> bool:
    """Whether that is a member of F(μ, L) on which the model does not converge."""
    curvature = member.get(f.name, (-ONE,))[0]
    try:
        inside = f.mu <= curvature <= (f.L or curvature)
        return inside and not decays(
            _visible_modes(system, member), float(system.discrete), system.discrete
        )
    except ModelError:
        return False


def is_as_slow(system: System, quadratic: Quadratic, infinite: tuple[str, ...]) -> bool:
    """Whether the member is still that slow, to nine digits, with those gains infinite."""
    edge = quadratic.rate ** (1 + len(system.later)) if system.discrete else -quadratic.rate / 2
    edge -= 1e-9 * abs(edge) if quadratic.converges else 0
    try:
        return not decays(_visible_modes(system, quadratic.member, infinite), edge, system.discrete)
    except ModelError:
        return False


def _huge(setting: Setting, member: Member) -> tuple[str, ...]:
    """The components whose gain is far beyond any constant of the classes."""
    far = _scale(setting) * 10**6
    return tuple(name for name, gain in member.items() if max(map(abs, gain)) > far)


def _moderated(setting: Setting, member: Member) -> Member:
    """A member that fails like this one, with no huge gain if a smaller one will do."""
    names, edge = _huge(setting, member), float(setting.system.discrete)
    for size in (_scale(setting) * 10**n for n in range(1, 7)) if names else ():
        pairs = ((name, member[name]) for name in names)
        smaller = {**member, **{n: (min(a, size), max(-size, min(b, size))) for n, (a, b) in pairs}}
        if is_as_slow(setting.system, Quadratic(smaller, edge, False), ()):
            return smaller
    return member


def _scale(setting: Setting) -> fmpq:
    """The largest constant of the classes."""
    sizes = (abs(size) for c in setting.components.values() for size in (c.L, c.mu) if size)
    return max(sizes, default=ONE)


def _in_the_limit(setting: Setting, worst: Quadratic) -> Quadratic | None:
    """The member with its huge gains infinite, if there the state does not converge.

    Eigenvalues move continuously, so finite gains are then slower than any given rate.
    """
    system, member, names = setting.system, worst.member, _huge(setting, worst.member)
    if not names:
        return None
    try:
        limit = matrices.to_flint(_over_a_cycle(system, member, names)[0]).charpoly()
    except ModelError:
        return None
    whole = matrices.to_flint(_over_a_cycle(system, member)[0]).charpoly()
    hidden, edge = whole // _visible_modes(system, member), float(system.discrete)
    # A mode that the measure does not show counts for nothing, so only a method's 0 may hide.
    harmless = fmpq_poly([0] * hidden.degree() * system.discrete + [1])
    if hidden != harmless or decays(limit, edge, system.discrete):
        return None
    return Quadratic(member, edge, False, names)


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
    if ties.all():
        return [({f.name: (mu, ZERO)}, float(values[0]))]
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
    choices = [_gains(c, _scale(setting), bool(setting.sole)) for c in components.values()]
    members = list(islice(product(*choices), _MOST_MEMBERS))
    if not members:
        return []
    floats = product(*([complex(float(a), float(b)) for a, b in gains] for gains in choices))
    columns = [list(components).index(label.function) for label in system.outputs]
    table = np.array(list(islice(floats, _MOST_MEMBERS)))[:, columns]
    values = _abscissas(system, table if table.imag.any() else table.real)
    places = [*(1 + np.flatnonzero(_ties(values[1:]))[:2] if len(values) > 1 else ()), 0]
    return [(dict(zip(components, members[i], strict=True)), float(values[i])) for i in places]


def _gains(component: Component, scale: fmpq, alone: bool) -> list[Gain]:
    """Linear members at the corners and along the edge of a class."""
    known, L, far = component.constants, component.L, scale * 10**12
    if "indicator" in known:
        whole_space = [] if component.mu > 0 else [(ZERO, ZERO)]
        return whole_space + ([] if alone or L else [(far, ZERO)])
    low = -(L or scale) if component.low is None and component.operator else component.mu
    low = max(low, ZERO) if alone and not component.operator else low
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


def _visible_modes(system: System, member: Member, infinite: tuple[str, ...] = ()) -> fmpq_poly:
    """The polynomial whose roots are the eigenvalues, over a cycle, that the measure shows."""
    total, measured = _over_a_cycle(system, member, infinite)
    span, pivots = matrices.invariant_span(measured, total)
    if len(pivots) == len(total):
        return matrices.to_flint(total).charpoly()
    return matrices.to_flint((span @ total)[:, pivots]).charpoly()


def _over_a_cycle(
    system: System, member: Member, infinite: tuple[str, ...] = ()
) -> tuple[Matrix, Matrix]:
    """The state's map over a cycle, and the measured variable."""
    pinned = [j for j, label in enumerate(system.outputs) if label.function in infinite]
    gains, phases = [member[label.function] for label in system.outputs], [system, *system.later]
    real = matrices.diagonal([a for a, _ in gains])
    if any(b for _, b in gains):
        plane, pinned = matrices.identity(2), [2 * j + i for j in pinned for i in range(2)]
        imaginary = matrices.diagonal([b for _, b in gains])
        real = np.kron(real, plane) + np.kron(imaginary, plane[::-1] * [1, -1])
        parts = ("dynamics", "points", "measured")
        phases = [
            p.changed(states=p.states * 2, **{n: np.kron(getattr(p, n), plane) for n in parts})
            for p in phases
        ]
    first, *later = (reduction.on_quadratic(phase, real, pinned) for phase in phases)
    total = first.dynamics
    for phase in later:
        total = phase.dynamics @ total
    return total, first.measured
