"""Numerical values of formulas, as balls that surely hold the true value.

A ball that leaves out 0 proves a sign. A value that is not defined gives a ball that is not finite.
"""

import math
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from flint import acb, arb, ctx, fmpq, fmpq_mpoly, fmpq_poly

from ctlyap.errors import ModelError, TooHard

if TYPE_CHECKING:
    from ctlyap.algebra.ring import Generator, Scalar

type Values = Mapping[str, fmpq | float | arb]
"""A number for each symbol, by name; and for any integral that is already known, by its text."""

_PRECISION = threading.RLock()
"""FLINT has one working precision for the whole process."""

_BITS = (80, 400, 4000)
_EVALUATIONS_A_BIT = 50


def enclosure(value: Scalar, values: Values, bits: int) -> arb:
    """A ball about the value, worked out with that many bits."""
    with _PRECISION, ctx.workprec(bits):
        found = _value(value, {name: acb(number) for name, number in values.items()}, False)
        return found.real if found.imag.contains(0) else arb.nan()


def tight_enclosure(value: Scalar, values: Values) -> arb:
    """A ball that gives the value to the precision of a float, if enough bits can."""
    for bits in _BITS:
        ball = enclosure(value, values, bits)
        if ball.is_finite() and ball.rel_accuracy_bits() >= 55:
            break
    return ball


def sign(constant: Scalar) -> int:
    """1, 0 or −1. A 0 in disguise is `TooHard`."""
    if isinstance(constant, fmpq):
        return (constant > 0) - (constant < 0)
    ball = tight_enclosure(constant, {})
    if ball > 0:
        return 1
    if ball < 0:
        return -1
    raise TooHard(f"the sign of {constant} cannot be found")


def to_float(value: Scalar, values: Values | None = None) -> float:
    """The nearest float or its neighbour; infinite on overflow, and NaN where it is undefined."""
    if isinstance(value, fmpq):
        return float(value)
    ball = tight_enclosure(value, values or {})
    return float(ball) if ball.is_finite() else math.nan


def midpoint(ball: arb) -> fmpq:
    """The centre of a finite ball, exactly."""
    mantissa, exponent = ball.mid().man_exp()
    return mantissa * fmpq(2) ** exponent


def _value(value: Scalar, values: Mapping[str, acb], analytic: bool) -> acb:
    """With `analytic`, a ball that meets a branch cut is undefined, as integration requires."""
    if isinstance(value, fmpq):
        return acb(value)
    field = value.field
    variables = [_root(g, field.roots[g], values, analytic) for g in field.generators]
    return _polynomial(value.top, variables) / _polynomial(value.bottom, variables)


def _polynomial(polynomial: fmpq_mpoly, variables: list[acb]) -> acb:
    total = acb(0)
    for powers, coefficient in polynomial.terms():
        factors = (variable**n for variable, n in zip(variables, powers, strict=True) if n)
        total += math.prod(factors, start=acb(coefficient))
    return total


def _root(generator: Generator, root: int, values: Mapping[str, acb], analytic: bool) -> acb:
    """generator^(1/root)."""
    if generator.kind == "integral":
        return values[generator.text] if generator.text in values else _integral(generator, values)
    arguments = [_value(argument, values, analytic) for argument in generator.arguments]
    match generator.kind:
        case "exp":
            return (arguments[0] / root).exp()
        case "power":
            return arguments[0].pow(arguments[1] / root, analytic)
        case "log":
            return arguments[0].log(analytic)
        case "sin":
            return arguments[0].sin()
        case "cos":
            return arguments[0].cos()
        case "tan":
            return arguments[0].tan()
        case "radicand":
            base = arguments[0]
        case "pi":
            base = acb.pi()
        case _ if generator.name in values:
            base = values[generator.name]
        case _:
            raise ModelError(f"{generator.text} has no value")
    return base if root == 1 else base.pow(acb(fmpq(1, root)), analytic)


def _integral(generator: Generator, values: Mapping[str, acb]) -> acb:
    integrand, start, end = generator.arguments

    def at(time: acb, analytic: bool) -> acb:
        return _value(integrand, {**values, "t": time}, analytic)

    low, high = _value(start, values, False), _value(end, values, False)
    with ctx.workprec(min(ctx.prec, _BITS[1])):
        return acb.integral(at, low, high, eval_limit=_EVALUATIONS_A_BIT * ctx.prec)


def real_roots(polynomial: fmpq_poly) -> list[arb]:
    """A ball about each real root, to about a hundred digits, from the least up."""
    with _PRECISION, ctx.workprec(_BITS[1]):
        roots = cast("list[tuple[acb, int]]", polynomial.complex_roots())
    return sorted((root.real for root, _ in roots if root.imag.is_zero()), key=midpoint)


def positive_roots(polynomial: fmpq_poly, exponent: fmpq) -> list[fmpq]:
    """Each positive real root, raised to the exponent, to about a hundred digits."""
    with _PRECISION, ctx.workprec(_BITS[1]):
        raised = (root ** arb(exponent) for root in real_roots(polynomial) if root > 0)
        return [midpoint(ball) for ball in raised if 1e-300 < ball < 1e300]
