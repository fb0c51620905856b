"""The rate on quadratics, which no certificate can beat.

Floats find the worst curvature. The bound is then settled by exact root counting, since the
eigenvalues of interest are often repeated or on the edge of stability.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_poly

from ctlyap.lmi.cone import Floats
from ctlyap.model import matrices, reduce
from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import to_exact
from ctlyap.model.setting import Setting
from ctlyap.model.system import System


class Quadratic(NamedTuple):
    """On f = curvature·|x|²/2 the model does no better than `rate`."""

    curvature: fmpq
    rate: float
    converges: bool


def worst_quadratic(setting: Setting, width: Callable[[float], float]) -> Quadratic:
    """The worst quadratic found in the class, with its rate to a fraction of `width(rate)`."""
    system, discrete = setting.system, setting.system.discrete
    if not system.states:
        return Quadratic(setting.function_class.mu, 0.0, True)
    found = []
    for curvature, abscissa in _candidates(setting):
        try:
            polynomial = _visible_modes(reduce.on_quadratic(system, curvature))
        except ModelError:  # An implicit step that this quadratic makes singular shows nothing.
            continue
        if not _decays(polynomial, float(discrete), discrete):
            return Quadratic(
                curvature, max(1.0, abscissa) if discrete else min(0.0, -abscissa), False
            )
        abscissa = _settled(polynomial, abscissa, discrete, width)
        found.append((abscissa, curvature))
    abscissa, curvature = max(found, default=(0.0 if discrete else -math.inf, fmpq(0)))
    return Quadratic(curvature, abscissa if discrete else -2 * abscissa, True)


def _candidates(setting: Setting) -> list[tuple[fmpq, float]]:
    """The curvatures that may be the worst, each with its spectral radius or abscissa."""
    system, mu, L = setting.system, setting.function_class.mu, setting.function_class.L
    low = float(mu)
    if not system.outputs or not mu:
        return [(mu, float(_abscissas(system, np.array([low]))[0]))]
    grid = low * (10.0 ** np.arange(0, 33, 2) if L is None else (float(L) / low) ** _FRACTIONS)
    values = _abscissas(system, grid)
    # Near a repeated eigenvalue floats are good to about eight digits, so ties are kept.
    ties = values >= values.max() - 1e-7 * abs(values.max())
    ends = [(c, float(values[i])) for c, i in ((mu, 0), (L, -1)) if c is not None and ties[i]]
    if ends:
        return ends
    if system.discrete and values.max() > 1.01:
        best = int(np.argmax(values > 1.01))
        grid, values = grid[best : best + 1], values[best : best + 1]
    for _ in range(6 if len(grid) > 1 else 0):
        best = int(values.argmax())
        grid = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 17)
        values = _abscissas(system, grid)
    curvature = max(to_exact(float(grid[values.argmax()]), "a curvature"), mu)
    return [(curvature if L is None else min(curvature, L), float(values.max())), (mu, math.nan)]


_FRACTIONS = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 1])


def _abscissas(system: System, curvatures: Floats) -> Floats:
    """The spectral radius (method) or abscissa (flow) at each curvature."""
    size = len(system.states)
    dynamics = system.dynamics.astype(float)
    with np.errstate(all="ignore"):
        gains = curvatures[:, None, None] * system.points.astype(float)
        outputs = gains[:, :, :size]
        if gains[:, :, size:].any():
            loop = np.eye(len(system.outputs)) - gains[:, :, size:]
            loop[np.linalg.det(loop) == 0] += 1e-9 * np.eye(len(system.outputs))
            outputs = np.linalg.solve(loop, outputs)
        closed = dynamics[:, :size] + dynamics[:, size:] @ outputs
        roots = np.linalg.eigvals(np.clip(np.nan_to_num(closed), -1e300, 1e300))
    result: Floats = (np.abs(roots) if system.discrete else roots.real).max(axis=1)
    return result


def _visible_modes(linear: System) -> fmpq_poly:
    """The polynomial whose roots are the eigenvalues that the measured variable shows."""
    span, pivots = matrices.invariant_span(linear.measured, linear.dynamics)
    return matrices.to_flint((span @ linear.dynamics)[:, pivots]).charpoly()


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
