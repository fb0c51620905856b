"""Polynomials in a field's variables: their factors, and their quotients in lowest terms."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING

from flint import fmpq, fmpq_mpoly

from ctlyap.errors import ModelError, TooHard

if TYPE_CHECKING:
    from ctlyap.algebra.ring import Field

type Pair = tuple[fmpq_mpoly, fmpq_mpoly]
"""A numerator and a denominator."""

MAX_TERMS = 20_000
MOST_FACTORED, MAX_DEGREE = 200, 6000
"""The degrees up to which a polynomial is factored in full, and is taken apart at all."""

TOWER = "tower"
"""The name of a radicand whose square root is known not to lie in the field below it."""

_MAX_DENSE_DEGREE = 10**7


def lowest_terms(field: Field, top: fmpq_mpoly, bottom: fmpq_mpoly) -> Pair:
    """The same quotient with no common factor, and 1 as the denominator's first coefficient."""
    if field.relations and bottom:
        # Reducing by a relation can hide a common factor, so those are cancelled before it too.
        top, bottom = _cancelled(top, bottom)
        top, bottom = _rationalised(field, _reduced(field, top), _reduced(field, bottom))
    return _cancelled(top, bottom)


def _cancelled(top: fmpq_mpoly, bottom: fmpq_mpoly) -> Pair:
    if not bottom:
        raise ModelError("division by zero")
    if len(top) + len(bottom) > MAX_TERMS:
        raise TooHard("a formula grows too long")
    if bottom.is_one() or not top:
        return top, bottom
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
    """Roots of numbers leave the denominator: 1/√2 is √2/2, and 1/(√2 + 1) is √2 − 1.

    So do the roots of a tower.
    """
    for k, generator in enumerate(field.generators):
        in_tower = generator.name == TOWER
        is_of_number = generator.depth == 1 and not generator.symbols
        if generator.kind != "radicand" or not (in_tower or is_of_number):
            continue
        g, root = field.context.gen(k), field.roots[generator]
        spacing, least = (each[k] for each in bottom.deflation_index())
        used = (h for h, n in zip(field.generators, bottom.degrees(), strict=True) if n)
        if least and not spacing:
            factor = g ** (root - least)
        elif spacing and root == 2 and (in_tower or not any(h.symbols for h in used)):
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


def factored(polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    """The content, and factors with their multiplicities, as far as the degree allows."""
    common = polynomial.term_content()
    variables = zip(polynomial.context().gens(), common.degrees(), strict=True)
    factors = [(variable, int(count)) for variable, count in variables if count]
    rest, strides = polynomial / common, [1] * len(common.degrees())
    if rest.total_degree() > MOST_FACTORED:
        rest, strides = rest.deflation()
    if rest.total_degree() > MAX_DEGREE:
        return fmpq(1), [*factors, (polynomial / common, 1)]
    is_slow = rest.total_degree() > MOST_FACTORED
    content, parts = rest.factor_squarefree() if is_slow else rest.factor()
    return content, factors + [(part.inflate(strides), count) for part, count in parts]


def by_monomial(polynomial: fmpq_mpoly, kept: list[int]) -> dict[tuple[int, ...], fmpq_mpoly]:
    """For each monomial in the other variables, its coefficient in the `kept` ones."""
    groups = defaultdict[tuple[int, ...], dict[tuple[int, ...], fmpq]](dict)
    for powers, c in polynomial.terms():
        outer = tuple(0 if k in kept else n for k, n in enumerate(powers))
        groups[outer][tuple(n if k in kept else 0 for k, n in enumerate(powers))] = c
    return {outer: polynomial.context().from_dict(terms) for outer, terms in groups.items()}


def moved(polynomial: fmpq_mpoly, place: int, top: fmpq_mpoly, bottom: fmpq_mpoly) -> fmpq_mpoly:
    """With top/bottom for one variable, and multiplied by bottom to that variable's degree."""
    context = polynomial.context()
    others = [k for k in range(context.nvars()) if k != place]
    coefficients = {powers[place]: c for powers, c in by_monomial(polynomial, others).items()}
    total, scale, last = context.constant(0), context.constant(1), max(coefficients, default=0)
    # Horner's rule, which leaps over the powers that are missing: a degree may be in the thousands.
    for degree in sorted(coefficients, reverse=True):
        scale *= bottom ** (last - degree)
        total = total * top ** (last - degree) + coefficients[degree] * scale
        last = degree
    return total * top**last
