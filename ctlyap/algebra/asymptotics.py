"""How fast a positive function of t grows."""

from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq

from ctlyap.algebra.field import Field, simplified
from ctlyap.algebra.formulas import T, formula, plain
from ctlyap.algebra.numbers import ZERO

_LARGE = sp.Dummy(positive=True)


def eventually(value: Any) -> Any:
    """The limit as t grows, or NaN if it is not found."""
    try:
        return sp.nan if value.has(sp.Integral) else sp.limit(value, T, sp.oo)
    except NotImplementedError:
        return sp.nan


class Leading(NamedTuple):
    """A function that behaves like size·t^power·log(t)^logs."""

    size: Any
    power: fmpq
    logs: int


def leading(value: Any) -> Leading | None:
    """The leading term as t grows, if it has that form and can be found."""
    value = formula(value)
    field = Field([value])
    ratio, orders = field(value), []
    for generator in field.generators:
        inner = (
            leading(generator.args[0]) if generator.func is sp.log and generator.has(T) else None
        )
        base, exponent = generator.as_base_exp()
        if not generator.has(T):
            orders.append(Leading(generator, ZERO, 0))
        elif inner is not None and inner.power > 0 and formula(inner.size).is_positive:
            orders.append(Leading(formula(inner.power), ZERO, 1))
        elif (base - T).is_number and exponent.is_Rational:
            orders.append(Leading(sp.S.One, plain(exponent), 0))
        else:
            found = eventually(value)
            settled = (
                found.is_finite and not found.is_zero and not found.has(sp.AccumBounds, sp.Limit)
            )
            return Leading(plain(found), ZERO, 0) if settled else None
    if not ratio:
        return None
    parts = []
    for polynomial in (ratio.top, ratio.bottom):
        sizes: dict[tuple[fmpq, int], Any] = {}
        for powers, c in polynomial.terms():
            pairs = [(order, int(n)) for order, n in zip(orders, powers, strict=True)]
            key = (sum((o.power * n for o, n in pairs), ZERO), sum(o.logs * n for o, n in pairs))
            sizes[key] = sizes.get(key, 0) + formula(c) * sp.Mul(*(o.size**n for o, n in pairs))
        parts.append(Leading(sizes[max(sizes)], *max(sizes)))
    top, bottom = parts
    # For the symbols at which a size vanishes, a lower term leads.
    if top.size == 0 or not bottom.size.is_nonzero:
        return None
    return Leading(plain(top.size / bottom.size), top.power - bottom.power, top.logs - bottom.logs)


class Growth(NamedTuple):
    """ω is at least a constant times exp(rate·t) or t^rate; for "formula", only ω itself says."""

    kind: str
    rate: Any
    slope: Leading | None
    """The leading term of ω'/ω."""
    unbounded: bool


def growth(scale: Any, floor: Any) -> Growth:
    """The growth of ω = scale·floor."""
    if not floor:
        return Growth("lyapunov", None, None, False)
    slope = formula(simplified(log_slope(scale) + log_slope(floor)))
    first = leading(slope)
    if first is None:
        unbounded = slope != 0 and _unbounded(formula(scale * floor))
        return Growth("formula", None, None, unbounded)
    rising = bool(formula(first.size).is_positive)
    unbounded = rising and (first.power, first.logs) >= (-1, -1)
    if rising and not first.logs and first.power in (0, -1):
        rest = formula(simplified(slope - formula(first.size) * T ** formula(first.power)))
        second = leading(rest)
        harmless = second and (
            (second.power, second.logs) < (-1, -1) or formula(second.size).is_positive
        )
        if rest == 0 or harmless or (not second and eventually(rest * T**2) == 0):
            return Growth("polynomial" if first.power else "exponential", first.size, first, True)
    return Growth("formula", None, first, unbounded)


def _unbounded(weight: Any) -> bool:
    """Whether it is known to tend to infinity. An integral does if its integrand outlasts 1/t."""
    for integral in weight.atoms(sp.Integral):
        if eventually(integral.diff(T) * T).is_extended_positive:
            weight = weight.subs(integral, _LARGE)
    if weight.has(_LARGE) and not weight.has(T):
        weight = weight.subs(_LARGE, T)
    return eventually(weight) is sp.oo


def log_slope(value: Any) -> Any:
    """value'/value, without forming the powers that cancel."""
    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(formula(value)))
    return sp.Add(
        *(power.diff(T) * sp.log(base) + power * base.diff(T) / base for base, power in factors)
    )
