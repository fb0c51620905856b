"""A quotient of two polynomials in lowest terms, given the relations between their variables."""

import math
from typing import TYPE_CHECKING

from flint import fmpq_mpoly

from ctlyap.errors import ModelError, TooHard

if TYPE_CHECKING:
    from ctlyap.algebra.ring import Field

type Pair = tuple[fmpq_mpoly, fmpq_mpoly]
"""A numerator and a denominator."""

MAX_TERMS = 20_000
_MAX_DENSE_DEGREE = 10**7


def lowest_terms(field: Field, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Pair:
    """The same quotient with no common factor, and 1 as the denominator's first coefficient."""
    if field.relations:
        top, bottom = _rationalised(field, _reduced(field, top), _reduced(field, bottom))
    if not bottom:
        raise ModelError("division by zero")
    if len(top) + len(bottom) > MAX_TERMS:
        raise TooHard("a formula grows too long")
    if bottom.is_one() or not top:
        return top, field.one
    _require_moderate_degree(top, bottom)
    common = top.gcd(bottom) * bottom.leading_coefficient()
    return top / common, bottom / common


def degrees(top: fmpq_mpoly, bottom: fmpq_mpoly) -> list[int]:
    """For each variable, its largest exponent."""
    return list(map(max, top.degrees(), bottom.degrees(), strict=True))


def strides(top: fmpq_mpoly, bottom: fmpq_mpoly) -> list[int]:
    """For each variable, the greatest common divisor of its exponents."""
    return list(map(math.gcd, top.deflation()[1], bottom.deflation()[1], strict=True))


def _reduced(field: Field, polynomial: fmpq_mpoly) -> fmpq_mpoly:
    for relation in field.relations:
        polynomial %= relation
    return polynomial


def _rationalised(field: Field, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Pair:
    """Roots of numbers leave the denominator: 1/√2 is √2/2, and 1/(√2 + 1) is √2 − 1."""
    for k, generator in enumerate(field.generators):
        if generator.kind != "radicand" or generator.depth > 1 or generator.symbols:
            continue
        g, root = field.context.gen(k), field.roots[generator]
        spacing, least = (each[k] for each in bottom.deflation_index())
        used = (h for h, n in zip(field.generators, bottom.degrees(), strict=True) if n)
        if least and not spacing:
            factor = g ** (root - least)
        elif spacing and root == 2 and not any(h.symbols for h in used):
            factor = bottom - 2 * g * bottom.derivative(k)  # Its conjugate, with −g for g.
        else:
            continue
        top, bottom = _reduced(field, top * factor), _reduced(field, bottom * factor)
    return top, bottom


def _require_moderate_degree(top: fmpq_mpoly, bottom: fmpq_mpoly) -> None:
    """Refuse sums whose greatest common divisor would take too long.

    What counts is the degree once monomial factors and common strides are taken out.
    """
    is_low = max(top.total_degree(), bottom.total_degree()) <= _MAX_DENSE_DEGREE
    if is_low or min(len(top), len(bottom)) == 1:
        return
    top, bottom = top / top.term_content(), bottom / bottom.term_content()
    pairs = zip(degrees(top, bottom), strides(top, bottom), strict=True)
    if any(degree > _MAX_DENSE_DEGREE * stride for degree, stride in pairs):
        raise TooHard("an exponent has too large a denominator")
