"""Where a rational polynomial's outermost root lies, by exact counting."""

import math
from collections.abc import Callable

from flint import fmpq_poly

from ctlyap.algebra.numbers import ZERO, from_float


def decays(polynomial: fmpq_poly, abscissa: float, discrete: bool) -> bool:
    """Whether every root has its modulus, or for a flow its real part, strictly below that."""
    if discrete:
        return _is_inside_circle(polynomial, abscissa)
    return _is_left_of_axis(polynomial(fmpq_poly([from_float(abscissa), 1])))


def _is_inside_circle(polynomial: fmpq_poly, radius: float) -> bool:
    """Schur and Cohn: the roots of a₀ + … + aₙzⁿ lie in the unit circle exactly when |a₀| < |aₙ|,
    and those of (aₙ·p(z) − a₀·zⁿp(1/z))/z do.
    """
    top, bottom = radius.as_integer_ratio()
    whole, degree = polynomial.numer().coeffs(), polynomial.degree()
    a = [int(c) * top**i * bottom ** (degree - i) for i, c in enumerate(whole)]
    while len(a) > 1 and top > 0 and abs(a[0]) < abs(a[-1]):
        a = [c * a[-1] - a[0] * mirror for c, mirror in zip(a[1:], a[-2::-1], strict=True)]
        common = math.gcd(*a) if len(a) > 3 else 1
        a = [c // common for c in a]
    return len(a) == 1


def _is_left_of_axis(polynomial: fmpq_poly) -> bool:
    """Routh: the roots of a₀zⁿ + a₁zⁿ⁻¹ + …, with a₀ > 0, have negative real parts exactly when
    a₁ > 0, and those of p(z) − (a₀/a₁)·z·(a₁zⁿ⁻¹ + a₃zⁿ⁻³ + …) have.
    """
    a = polynomial.coeffs()[::-1]
    while len(a) > 1 and a[1] > 0:
        ratio, padded = a[0] / a[1], [*a, ZERO]
        a = [c - ratio * padded[i + 2] if i % 2 else c for i, c in enumerate(a[1:])]
    return len(a) == 1


def settled(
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
    while decays(polynomial, low, discrete):
        low, high, step = low - step, low, step * 16
    while not decays(polynomial, high, discrete):
        low, high, step = high, min(high + step, stable), step * 16
    while high - low > 1.5 * close(low):
        middle = (low + high) / 2
        low, high = (low, middle) if decays(polynomial, middle, discrete) else (middle, high)
    return max(low, 0.0) if discrete else low
