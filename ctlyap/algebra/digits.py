"""Exact numbers and formulas as text. None is rounded in silence."""

from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_HALF_EVEN, Context, Decimal

from flint import fmpq

from ctlyap.algebra.functions import is_monomial, power
from ctlyap.algebra.numbers import HALF
from ctlyap.algebra.ring import STEP, TIME, Formula, Scalar, symbols_in

_MOST_DIGITS = 200


def _decimal(value: fmpq, digits: int, rounding: str = ROUND_DOWN) -> Decimal:
    context = Context(prec=digits, rounding=rounding)
    return context.divide(int(value.p), int(value.q)).normalize(context)


def _plain(decimal: Decimal) -> str:
    return f"{decimal:f}" if not decimal or -6 < decimal.adjusted() < 9 else f"{decimal:e}"


def _formula_text(value: Formula) -> str:
    """A root of parameters is shown under one sign, as in sqrt(1 - mu/L), if that is shorter."""
    roots = [g for g in value.field.generators if g.kind == "radicand" and g.symbols]
    if not roots or not is_monomial(value) or symbols_in(value) & {TIME, STEP}:
        return str(value)
    square = value * value
    is_same = power(square, HALF) == value
    return min([str(value), f"sqrt({square})"], key=len) if is_same else str(value)


def number_text(value: Scalar) -> str:
    """A rational exactly: as a decimal, unless that is long and a fraction shorter."""
    if not isinstance(value, fmpq):
        return _formula_text(value)
    decimal = _decimal(value, _MOST_DIGITS)
    ends = fmpq(*decimal.as_integer_ratio()) == value
    is_short = len(_plain(decimal)) <= max(12, len(str(value)))
    return _plain(decimal) if ends and is_short else str(value)


def abridged(value: fmpq) -> str:
    """A short rational exactly, and of a long one its first digits and `...`."""
    text = number_text(value)
    if len(text) <= 20:
        return text
    digits, e, exponent = _plain(_decimal(value, 12)).partition("e")
    return f"{digits}...{e}{exponent}"


def to_digits(value: fmpq, digits: int, rounding: str = ROUND_HALF_EVEN) -> fmpq:
    """A rational at that many significant digits: by default the nearest."""
    return fmpq(*_decimal(value, digits, rounding).as_integer_ratio())


def rounded_up(value: Scalar) -> Scalar:
    """A rational at six digits, and no smaller. A formula as it is."""
    if not isinstance(value, fmpq):
        return value
    return to_digits(value, 6, ROUND_CEILING)
