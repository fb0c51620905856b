"""Quadratic functions and linear operators in the plane, tried against a claim about V."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.analysis.corners import Gain, corners, is_huber, is_point, member_name
from ctlyap.analysis.verification.claims import MultiplierLmi
from ctlyap.builders.conditions import Site
from ctlyap.lmi.asymptotic import ANCHOR
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.system import System

_MOST_TRIED = 64


def _gains(component: Component) -> list[Gain]:
    """The corners of the class that are monotone, and linear on the whole space."""
    if component.members_unknown or not isinstance(component.mu, fmpq):
        return []
    if not all(isinstance(c, fmpq | None) for c in component.constants.values()):
        # Only 0 is known to be a member whatever value a symbol has.
        return [] if component.mu > 0 else [(ZERO, ZERO)]
    far = 1000 * (max(component.mu, ZERO) + 1)
    found = corners(component, alone=True, shares=(ZERO, HALF, ONE), scale=ONE, far=far)
    return [
        gain
        for gain in dict.fromkeys(found)
        if gain[0] >= 0 and not is_huber(component, gain) and not is_point(component, gain)
    ]


def _slopes(setting: Setting, gains: Sequence[Gain]) -> dict[str, Matrix]:
    """Each component's matrix: in one dimension, unless one of them turns the plane."""
    size = 2 if any(b for _, b in gains) else 1
    turns = (np.array([[a, -b], [b, a]], dtype=object)[:size, :size] for a, b in gains)
    return dict(zip(setting.components, turns, strict=True))


def linear_members(
    setting: Setting, table: MultiplierLmi
) -> Iterator[tuple[Matrix, list[fmpq], str]]:
    """For each member tried: the basis vectors that are worst for it, the values, and its name."""
    if setting.system.searches:
        yield from _searched(setting, table)
        return
    components = setting.components.values()
    for gains in islice(product(*map(_gains, components)), _MOST_TRIED):
        if found := _worst(table, _slopes(setting, gains)):
            names = map(member_name, components, gains, strict=True)
            yield *found, "; ".join(map(str, names))


def _searched(setting: Setting, table: MultiplierLmi) -> Iterator[tuple[Matrix, list[fmpq], str]]:
    """Runs with exact searches on a quadratic that has the class's extreme curvatures."""
    system = setting.system
    (component,) = setting.components.values()
    slopes = [a for a, _ in _gains(component)]
    rational = map(matrices.is_rational, (system.dynamics, system.points, system.directions))
    if not slopes or not all(rational):
        return
    low, high = slopes[0] or slopes[-1] / 1000, slopes[-1]
    curvatures, size = np.array([low, high]), len(system.states)
    starts = [(high, low), (high, -low), (ONE, ONE), (ONE, ZERO), (ZERO, ONE)]
    name = f"{component.name}(u, v) = {number_text(low / 2)}*u^2 + {number_text(high / 2)}*v^2"
    for start in islice(product(starts, repeat=size), _MOST_TRIED):
        basis = state = np.array(start, dtype=object)
        while len(basis) < table.size and (now := _step(system, state, curvatures)) is not None:
            basis, state = np.concatenate([basis, now[size:]]), system.dynamics @ now
        if len(basis) == table.size:
            yield basis, _values(table, basis), name


def _step(system: System, state: Matrix, curvatures: Matrix) -> Matrix | None:
    """The state and the outputs of one step; None unless they follow one from another."""
    size = len(state)
    now = np.concatenate([state, matrices.zeros(len(system.outputs), 2)])
    for _ in range(len(system.outputs) + 1):
        before = now.tolist()
        for j, label in enumerate(system.outputs):
            now[size + j] = ZERO
            now[size + j] = system.points[j] @ now * curvatures
            if not label.function:
                # The first direction is the step itself.
                along = system.directions[np.equal(system.searches, j)][1:] @ before
                lengths = matrices.solve(
                    along * curvatures @ along.T, -along @ now[size + j, :, None]
                )
                now[size + j] = ZERO if lengths is None else lengths[:, 0] @ along
        if now.tolist() == before:
            pairs = zip(system.outputs, system.points @ now * curvatures, now[size:], strict=True)
            return now if all(not o.function or (g == h).all() for o, g, h in pairs) else None
    return None


def _rows(table: MultiplierLmi, site: Site) -> list[Matrix]:
    """The site's point and output in the basis."""
    return [table.row(vector) for vector in site.point[:2]]


def _values(table: MultiplierLmi, basis: Matrix) -> list[fmpq]:
    """A quadratic's value is half the product of the point and the gradient."""
    pairs = (_rows(table, site) for site in table.condition.sites if site.point.f)
    return [(x @ basis) @ (g @ basis) * HALF for x, g in pairs]


def tight_directions(setting: Setting, table: MultiplierLmi) -> Iterator[Matrix]:
    """Basis vectors at which a member in one dimension meets the condition with equality.

    The matrix of every proof has them in its kernel.
    """
    if setting.system.searches:
        return
    reals = ([(a, b) for a, b in _gains(c) if not b] for c in setting.components.values())
    for gains in islice(product(*reals), _MOST_TRIED):
        free, closed = _closed(table, _slopes(setting, gains))
        if len(closed):
            yield from matrices.kernel(closed) @ free


def _closed(table: MultiplierLmi, slopes: Mapping[str, Matrix]) -> tuple[Matrix, Matrix]:
    """Rows that span the member's data, and twice the condition's matrix on them."""
    sites = table.condition.sites
    unit = matrices.identity(len(next(iter(slopes.values()))))
    rows = [_rows(table, site) for site in sites]
    # The member ties each output to its point: g − M·x = 0.
    ties = [
        np.kron(g[None], unit) - np.kron(x[None], slopes[site.function])
        for site, (x, g) in zip(sites, rows, strict=True)
    ]
    free = matrices.kernel(np.concatenate(ties)[:, ::-1])[:, ::-1]
    halves = {
        key: np.outer(x, g) * HALF
        for site, (x, g) in zip(sites, rows, strict=True)
        for key in site.point.f
    }
    form = matrices.zeros(table.size, table.size)
    for key, entry in table.forms.items():
        if len(key) == 1:
            form += halves[key] * entry.get(ANCHOR, ZERO)
        else:
            form[key] += entry.get(ANCHOR, ZERO) * len(set(key))
    return free, free @ np.kron(form + form.T, unit) @ free.T


def _worst(table: MultiplierLmi, slopes: Mapping[str, Matrix]) -> tuple[Matrix, list[fmpq]] | None:
    """Data of the member at which the condition is negative, in as few digits as will do."""
    free, closed = _closed(table, slopes)
    largest = max(map(abs, closed.flat), default=ZERO)
    if not largest:
        return None
    levels, vectors = np.linalg.eigh((closed / largest).astype(float))
    if levels[0] > 1e-13:
        return None
    worst = vectors[:, 0] / vectors[np.abs(vectors[:, 0]).argmax(), 0]
    for digits in (0, 1, 2, 4, 8, 15):
        state = np.rint(worst * 10**digits).astype(int).astype(object) * (ONE / 10**digits)
        if state @ closed @ state < 0:
            basis = (state @ free).reshape(table.size, -1)
            return basis, _values(table, basis)
    return None
