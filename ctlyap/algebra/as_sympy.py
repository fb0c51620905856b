"""Scalars as sympy expressions, for `sympy_limits` and for a user's own algebra."""

from typing import TYPE_CHECKING, Any

import sympy as sp
from flint import fmpq

if TYPE_CHECKING:
    from ctlyap.algebra.ring import Generator, Scalar

TIME = sp.Symbol("t", positive=True)


def as_sympy(value: Scalar) -> Any:
    """The same value, built from its generators. No text is parsed."""
    if isinstance(value, fmpq):
        return sp.Rational(int(value.p), int(value.q))
    field = value.field
    variables = [_generator(g) ** sp.Rational(1, field.roots[g]) for g in field.generators]
    top, bottom = (
        sp.Add(
            *(
                as_sympy(c) * sp.Mul(*map(pow, variables, map(int, powers), strict=True))
                for powers, c in polynomial.terms()
            )
        )
        for polynomial in (value.top, value.bottom)
    )
    return top / bottom


def _generator(generator: Generator) -> Any:
    arguments = [as_sympy(argument) for argument in generator.arguments]
    match generator.kind:
        case "symbol":
            return sp.Symbol(generator.name, positive=True)
        case "real":
            return sp.Symbol(generator.name, real=True)
        case "pi":
            return sp.pi
        case "radicand":
            return arguments[0]
        case "power":
            return arguments[0] ** arguments[1]
        case "integral":
            integrand, start, end = arguments
            dummy = sp.Dummy("s", positive=True)
            return sp.Integral(integrand.subs(TIME, dummy), (dummy, start, end))
    return getattr(sp, generator.kind)(*arguments)
