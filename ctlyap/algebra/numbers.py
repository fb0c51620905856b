"""Exact numbers: reading them, and the one place where an irrational is rounded."""

import math
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from itertools import count
from numbers import Rational, Real
from typing import Any

from flint import fmpq, fmpz

from ctlyap.errors import ModelError

type Number = int | float | Fraction | Decimal | fmpq
"""A float stands for the decimal that it prints as: 0.1 is 1/10."""

ZERO, ONE, HALF = fmpq(0), fmpq(1), fmpq(1, 2)
FUNCTIONS = (
    "sqrt",
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "abs",
    "min",
    "max",
    "cycle",
    "list",
    "mod",
    "valuation",
    "theta",
    "integral",
)
DIGITS = 40
MAX_EXPONENT = 150
MAX_BITS = 100_000

_LARGEST = 10.0**MAX_EXPONENT


@lru_cache(maxsize=1024)
def from_decimal(text: str) -> fmpq:
    """The exact value of a decimal numeral."""
    exponent = text.lower().partition("e")[2]
    if len(text) > 1000 or abs(int(exponent or 0)) > 2 * MAX_EXPONENT:
        raise ModelError(f"the number {text[:20]} has too many digits or too large an exponent")
    return fmpq(*Decimal(text).as_integer_ratio())


def to_exact(value: object, name: str) -> fmpq:
    """A Python number as a rational; `name` is for the error message."""
    if isinstance(value, fmpq):
        return value
    if isinstance(value, float) and 1 / _LARGEST < abs(value) < _LARGEST:
        return as_printed(value)
    if isinstance(value, int | Rational):
        return fmpq(int(value.numerator), int(value.denominator))
    if not isinstance(value, Real | Decimal):
        raise ModelError(f"{name} must be a number, not {type(value).__name__}")
    if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
        raise ModelError(f"{name} must be a finite number, not {value}")
    return from_decimal(str(value))


@lru_cache(maxsize=4096)
def as_printed(value: float) -> fmpq:
    """The decimal that a float prints as: 0.1 is 1/10."""
    return from_decimal(str(value))


def from_float(value: float) -> fmpq:
    """The exact value of a float, in all its binary digits."""
    return fmpq(*value.as_integer_ratio())


def float_above(value: fmpq) -> float:
    """The nearest float that prints as no smaller a number."""
    nearest = float(value)
    while as_printed(nearest) < value:
        nearest = math.nextafter(nearest, math.inf)
    return nearest


def within_limits[Value](value: Value, name: object) -> Value:
    """`value`, unless it is too long to compute with or too extreme for the search's floats."""
    if not isinstance(value, fmpq):
        return value
    bits = value.height_bits()
    if bits > MAX_BITS:
        raise ModelError(f"{name!s:.60} has too many digits")
    if bits > 3 * MAX_EXPONENT and not 1 / _LARGEST <= magnitude(value) <= _LARGEST:
        raise ModelError(f"{name!s:.60} lies outside 1e-{MAX_EXPONENT} to 1e{MAX_EXPONENT}")
    return value


def magnitude(value: fmpq) -> float:
    """|value| as a float, infinite on overflow."""
    try:
        return abs(float(value))
    except OverflowError:
        return math.inf


def exact_power(base: fmpq, exponent: fmpq) -> fmpq | None:
    """base^exponent if it is rational, else None."""
    if not base and exponent < 0:
        raise ModelError("division by zero")
    if exponent.q != 1:
        if base < 0:
            raise ModelError("a negative number has no real root or fractional power")
        if exponent.q > 1000:
            return None if base else base
        degree = int(exponent.q)
        root = fmpq(fmpz(base.p).root(degree), fmpz(base.q).root(degree))
        if root**degree != base:
            return None
        base = root
    if abs(exponent.p) * max(1, base.height_bits()) > MAX_BITS:
        raise ModelError("a power has too many digits")
    return base ** int(exponent.p)


@cache
def _context() -> Any:
    import mpmath

    context = mpmath.MPContext()
    context.dps = 3 * DIGITS
    return context


@lru_cache(maxsize=256)
def rounded(function: str, *arguments: fmpq) -> fmpq:
    """An irrational value (`pi`, a `power` or one of FUNCTIONS) to DIGITS significant digits."""
    if arguments[1:] == (HALF,) or function == "sqrt":  # The usual case need not wait for mpmath.
        square = Context(prec=3 * DIGITS).divide(int(arguments[0].p), int(arguments[0].q))
        return from_decimal(str(Context(prec=DIGITS).sqrt(square)))
    context = _context()
    if function in ("exp", "sin", "cos", "tan", "power") and abs(arguments[-1]) > 10**6:
        raise ModelError(f"the argument of {function} is too large")
    if function == "log" and arguments[0] <= 0:
        raise ModelError("log needs a positive number")
    value = getattr(context, function)(*(context.mpf(int(a.p)) / int(a.q) for a in arguments))
    if value and not 1 / _LARGEST**2 < abs(value) < _LARGEST**2:
        raise ModelError(
            f"a value of {function} lies outside 1e-{MAX_EXPONENT} to 1e{MAX_EXPONENT}"
        )
    return from_decimal(context.nstr(value, DIGITS))


@cache
def nesterov_theta(step: int) -> fmpq:
    """θ₁ = 1 and θ⁺ = (1 + √(4θ² + 1))/2, with each root rounded."""
    return ONE if step == 1 else (1 + rounded("sqrt", 4 * nesterov_theta(step - 1) ** 2 + 1)) / 2


def valuation(number: fmpq, base: fmpq) -> fmpq:
    """How often `base` divides `number`."""
    if number.q != 1 or base.q != 1 or not number or base < 2:
        raise ModelError("valuation(n, p) needs whole numbers, with n not 0 and p at least 2")
    return fmpq(next(n for n in count() if number.p % base.p ** (n + 1)))


def short(value: fmpq | float, digits: int = 7) -> str:
    """A number for people to read."""
    return f"{float(value):.{digits}g}"
