"""Quadratic functions and linear operators in the plane, tried against a claim about V."""

from collections.abc import Iterator, Mapping
from itertools import islice, product

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices, numbers
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.rationals import near
from ctlyap.analysis.verification.claims import FIXED, Table
from ctlyap.builders.conditions import Site
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.system import System

_MOST_TRIED = 64


def _slopes(component: Component) -> list[Matrix]:
    """Matrices M for which x ↦ Mx is the gradient of a member, or a member."""
    mu, L, words = component.mu, component.L, component.constants
    bounded = "indicator" in words or ("lipschitz" in words and not component.operator)
    if component.members_unknown or not isinstance(mu, fmpq) or (bounded and mu):
        return []
    low = ZERO if bounded else max(mu, ZERO)
    high = low if bounded else 1000 * (low + 1) if L is None else L
    middle = low + 1 if L is None and not bounded else (low + high) / 2
    pairs = [(a, ZERO) for a in dict.fromkeys([low, middle, high])]
    for a in (low, middle) if component.operator else ():
        square = high**2 - a**2
        if "cocoercive" in words:
            square = min(square, a / words["cocoercive"] - a**2)
        if square > 0:
            root = numbers.exact_power(square, HALF)
            size = float(square) ** 0.5
            pairs.append((a, root or near(size * (1 - 2e-9), size * 1e-9)))
    return [np.array([[a, -b], [b, a]], dtype=object) for a, b in pairs if low <= a <= high]


def linear_members(setting: Setting, table: Table) -> Iterator[tuple[Matrix, list[fmpq], str]]:
    """For each member tried: the basis vectors that are worst for it, the values, and its name."""
    if setting.system.searches:
        yield from _searched(setting, table)
        return
    for chosen in islice(product(*map(_slopes, setting.components.values())), _MOST_TRIED):
        slopes = dict(zip(setting.components, chosen, strict=True))
        if not any(M[1, 0] for M in chosen):
            slopes = {name: M[:1, :1] for name, M in slopes.items()}
        if found := _worst(table, slopes):
            yield *found, "; ".join(_name(setting.components[n], M) for n, M in slopes.items())


def _searched(setting: Setting, table: Table) -> Iterator[tuple[Matrix, list[fmpq], str]]:
    """Runs with exact searches on a quadratic that has the class's extreme curvatures."""
    system, (component,) = setting.system, setting.components.values()
    slopes = [M[0, 0] for M in _slopes(component)]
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


def _rows(table: Table, site: Site) -> list[Matrix]:
    """The site's point and output in the basis."""
    return [table.row(vector) for vector in site.point[:2]]


def _values(table: Table, basis: Matrix) -> list[fmpq]:
    """A quadratic's value is half the product of the point and the gradient."""
    pairs = (_rows(table, site) for site in table.condition.sites if site.point.f)
    return [(x @ basis) @ (g @ basis) * HALF for x, g in pairs]


def tight_directions(setting: Setting, table: Table) -> Iterator[Matrix]:
    """Basis vectors at which a member in one dimension meets the condition with equality.

    The matrix of every proof has them in its kernel.
    """
    slopes = ([M[:1, :1] for M in _slopes(c) if not M[1, 0]] for c in setting.components.values())
    for chosen in islice(product(*slopes), _MOST_TRIED * (not setting.system.searches)):
        free, closed = _closed(table, dict(zip(setting.components, chosen, strict=True)))
        yield from matrices.kernel(closed) @ free if len(closed) else ()


def _closed(table: Table, slopes: Mapping[str, Matrix]) -> tuple[Matrix, Matrix]:
    """Rows that span the member's data, and twice the condition's matrix on them."""
    condition, unit = table.condition, matrices.identity(len(next(iter(slopes.values()))))
    sites = condition.sites
    rows = [_rows(table, site) for site in sites]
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
            form += halves[key] * entry.get(FIXED, ZERO)
        else:
            form[key] += entry.get(FIXED, ZERO) * len(set(key))
    return free, free @ np.kron(form + form.T, unit) @ free.T


def _worst(table: Table, slopes: Mapping[str, Matrix]) -> tuple[Matrix, list[fmpq]] | None:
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


def _name(component: Component, M: Matrix) -> str:
    if not any(M.flat):
        return f"{component.name} = 0"
    if not component.operator:
        return f"{component.name}(x) = {number_text(M[0, 0] / 2)}*|x|^2"
    rows = ", ".join(f"[{', '.join(map(number_text, row))}]" for row in M)
    gain = f"[{rows}]" if len(M) > 1 and M[1, 0] else number_text(M[0, 0])
    return f"{component.name}(x) = {gain}*x"
