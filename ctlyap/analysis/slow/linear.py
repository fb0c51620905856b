"""The rate that the slowest quadratic, or linear operator, really has."""

from decimal import ROUND_FLOOR
from typing import Any

from flint import fmpq, fmpq_poly

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.algebra.stability import decays
from ctlyap.analysis.corners import is_huber, is_point
from ctlyap.analysis.rates.exhibits import member_text
from ctlyap.analysis.rates.modes import visible_modes
from ctlyap.analysis.rates.quadratics import Quadratic
from ctlyap.errors import ModelError
from ctlyap.model.setting import Setting

_DIGITS = 12


def linear_member_rate(setting: Setting, quadratic: Quadratic) -> fmpq | None:
    """The measure's rate on that member, or a slightly faster one; None if it shows nothing."""
    system, components = setting.system, setting.components
    gains = quadratic.member.items()
    if quadratic.is_limit or quadratic.unbounded or member_text(setting, quadratic) is None:
        return None
    if setting.measure == "value" and sum(a for _, (a, _) in gains) <= 0:
        return None
    # A path that leaves the solution also leaves the part of a Huber function that is quadratic.
    if not quadratic.converges and any(is_huber(components[name], gain) for name, gain in gains):
        return None
    points = [name for name, gain in gains if is_point(components[name], gain)]
    try:
        modes = visible_modes(setting, quadratic.member, points)
    except ModelError:
        return None
    if modes.degree() < 1:
        return ZERO if system.discrete else None
    if system.discrete:
        # The roots of p(zⁿ) are the factors for one of a period's n steps.
        return _radius(modes(fmpq_poly([0] * (1 + len(system.later)) + [1])))
    # The measure is a square, so it falls at the rate −2·Re(root).
    return -_abscissa(modes(fmpq_poly([0, fmpq(1, 2)])))


def _radius(modes: fmpq_poly) -> fmpq:
    """A decimal that the largest modulus of a root is no less than."""
    estimate = max(map(abs, _roots(modes)))
    candidates = [*_decimals_below(estimate), ONE]
    return next((r for r in candidates if not decays(modes(fmpq_poly([0, r])), 1.0, True)), ZERO)


def _abscissa(modes: fmpq_poly) -> fmpq:
    """The same for the largest real part."""
    estimate = max(root.real for root in _roots(modes))
    # No root is further from 0 than this (Cauchy).
    bound = 1 + max(map(abs, modes.coeffs())) / modes.leading_coefficient()
    candidates = [*_decimals_below(estimate), ZERO, -bound]
    return next(r for r in candidates if not decays(modes(fmpq_poly([r, 1])), 0.0, False))


def _roots(modes: fmpq_poly) -> list[complex]:
    """Each to full precision, even if it is repeated."""
    found: list[Any] = modes.complex_roots()
    return [complex(root) for root, _multiplicity in found]


def _decimals_below(estimate: float) -> list[fmpq]:
    """The nearest decimal, which a simple rate is exactly, and then lower ones."""
    value = from_float(estimate)
    lower = (value - abs(value) / 10**digits for digits in (15, 10, 5))
    return [to_digits(value, _DIGITS), *(to_digits(low, _DIGITS, ROUND_FLOOR) for low in lower)]
