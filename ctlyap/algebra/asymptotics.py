"""Limits, and how fast a function of t grows.

Powers and logarithms are handled here. Only a limit that holds other functions goes to sympy.
"""

import math
from typing import Literal, NamedTuple

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra.calculus import (
    at,
    derivative,
    log_derivative,
    substitute,
    substitute_apart,
    value_at,
)
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import (
    TIME,
    Field,
    Formula,
    Scalar,
    T,
    all_generators_in,
    holds,
    symbol,
    varies,
)
from ctlyap.algebra.signs import Interval, is_positive
from ctlyap.errors import ModelError

type Limit = Scalar | float | None
"""A finite limit; ±inf as a float; or None if there is none, or it is not found."""

_HOPITAL_ROUNDS = 4


class Leading(NamedTuple):
    """A function that behaves like size·t^power·log(t)^logs."""

    size: Scalar
    power: fmpq
    logs: int

    @property
    def order(self) -> tuple[fmpq, int]:
        """Of two terms, the one with the larger order outgrows the other."""
        return self.power, self.logs


CONSTANT, RECIPROCAL = (ZERO, 0), (-ONE, 0)
"""The orders of 1 and of 1/t."""

BARELY_DIVERGENT = (-ONE, -1)
"""The order of 1/(t·log t). Anything of a lower order has a finite integral."""


def leading(value: Scalar) -> Leading | None:
    """The leading term as t grows, if it has that form and can be found."""
    if isinstance(value, fmpq):
        return Leading(value, ZERO, 0) if value else None
    variables = _leading_variables(value.field)
    if variables is None:
        limit = _by_sympy(value)
        return Leading(limit, ZERO, 0) if limit and not isinstance(limit, float) else None
    top, bottom = (_leading_sum(part, variables) for part in (value.top, value.bottom))
    # For the symbols at which a size vanishes, a lower term leads.
    if not top.size or not Interval().sign(bottom.size, strict=True):
        return None
    return Leading(top.size / bottom.size, top.power - bottom.power, top.logs - bottom.logs)


def _leading_variables(field: Field) -> list[Leading] | None:
    """The leading term of each variable, if each is a constant, a root of t + a or a logarithm."""
    found = []
    for place, generator in enumerate(field.generators):
        if TIME not in generator.symbols:
            found.append(Leading(field.variable(place), ZERO, 0))
        elif generator.kind in ("symbol", "radicand") and derivative(generator**1) == 1:
            found.append(Leading(ONE, fmpq(1, field.roots[generator]), 0))
        elif generator.kind == "log":
            inner = leading(generator.arguments[0])
            if inner is None or inner.power <= 0 or not is_positive(inner.size):
                return None
            found.append(Leading(inner.power, ZERO, 1))
        else:
            return None
    return found


def _leading_sum(polynomial: fmpq_mpoly, variables: list[Leading]) -> Leading:
    """The terms of the highest order, added up. They may cancel."""
    sizes: dict[tuple[fmpq, int], Scalar] = {}
    for powers, coefficient in polynomial.terms():
        factors = list(zip(variables, map(int, powers), strict=True))
        order = sum((v.power * n for v, n in factors), ZERO), sum(v.logs * n for v, n in factors)
        size = math.prod((v.size**n for v, n in factors if v.size != 1), start=coefficient)
        sizes[order] = sizes.get(order, ZERO) + size
    return Leading(sizes[max(sizes)], *max(sizes))


def eventually(value: Scalar) -> Limit:
    """The limit as t grows."""
    if isinstance(value, fmpq):
        return value
    term = leading(value) if _leading_variables(value.field) else None
    if term is None:
        return _by_sympy(value)
    if term.order <= CONSTANT:
        return term.size if term.order == CONSTANT else ZERO
    sign = Interval().sign(term.size, strict=True)
    return sign * math.inf if sign else None


def limit_at(value: Scalar, time: fmpq, rounds: int = _HOPITAL_ROUNDS) -> Scalar | None:
    """The finite limit from the right, or None."""
    if (found := value_at(value, time)) is not None or isinstance(value, fmpq):
        return found
    try:
        top, bottom = substitute_apart(value, {TIME: time})
    except ModelError:  # A function in it, such as log t at 0, is not finite there.
        top = bottom = ONE
    if top and not bottom:
        return None
    if not top and not bottom and rounds:  # L'Hôpital's rule.
        slopes = [derivative(value.field.quotient(part)) for part in (value.top, value.bottom)]
        if slopes[1] and (found := limit_at(slopes[0] / slopes[1], time, rounds - 1)) is not None:
            return found
    if holds("integral", value):
        return None
    limit = eventually(at(value, time + 1 / T))
    return None if isinstance(limit, float) else limit


def _by_sympy(value: Formula) -> Limit:
    if holds("integral", value):
        return None
    from ctlyap.algebra.sympy_limits import limit

    return limit(value)


class Growth(NamedTuple):
    """ω is at least a constant times exp(rate·t) or t^rate; for "formula", only ω itself says."""

    kind: Literal["exponential", "polynomial", "formula"]
    rate: Scalar | None
    unbounded: bool


def growth(weight: Scalar) -> Growth:
    """The growth of a positive ω, from the leading terms of ω'/ω.

    If ω'/ω = r·t^p + rest, with p = 0 or −1, the rate is r provided that ∫rest is bounded below.
    """
    slope = log_derivative(weight)
    first = leading(slope)
    if first is None:
        return Growth("formula", None, bool(slope) and _is_unbounded(weight))
    if not is_positive(first.size):
        return Growth("formula", None, unbounded=False)
    if first.order in (CONSTANT, RECIPROCAL):
        rest = slope - first.size * power(T, first.power)
        if _has_integral_bounded_below(rest):
            return Growth("polynomial" if first.power else "exponential", first.size, True)
    return Growth("formula", None, first.order >= BARELY_DIVERGENT)


def _has_integral_bounded_below(value: Scalar) -> bool:
    term = leading(value)
    if term is None:
        return eventually(value * T**2) == 0
    return term.order < BARELY_DIVERGENT or is_positive(term.size)


def _is_unbounded(weight: Scalar) -> bool:
    """Whether it is known to tend to infinity. An integral does if its integrand outlasts 1/t."""
    integrals = [g for g in all_generators_in(weight) if g.kind == "integral"]
    if len(integrals) == 1:
        limit = eventually(derivative(integrals[0] ** 1) * T)
        diverges = limit > 0 if isinstance(limit, float) else bool(limit and is_positive(limit))
        if diverges and not varies(substitute(weight, {integrals[0]: symbol("integral")})):
            weight = substitute(weight, {integrals[0]: T})
    limit = eventually(weight)
    return isinstance(limit, float) and limit > 0
