"""The sign of a polynomial where all of its variables are positive.

Positive coefficients show that it is positive, and so do those of a multiple by another such
polynomial (Pólya). Failing that, the orthant is cut in two at s = 1, for one variable s. Then
s/(2 + s) and 1 + 2s take the whole orthant onto each half.
"""

from __future__ import annotations

import contextlib
import itertools
from fractions import Fraction
from operator import mul

from .algebra import Undecided
from .polynomials import (
    Polynomial,
    collected,
    content,
    evaluated,
    over,
    plus,
    product,
    scaled,
    split,
    substituted,
    variables,
    with_power,
)

_MOST_PIECES = 2000
_MOST_TERMS_FOR_POLYA = 100


def orthant_sign(p: Polynomial, strict: bool) -> int | None:
    """1 if p ≥ 0 throughout, −1 if p ≤ 0, and None if it changes sign. p is not 0.

    With `strict`, it is also None if p vanishes somewhere.
    """
    sign = 1 if p[max(p)] > 0 else -1
    p = _dehomogenised(scaled(p, sign))
    return sign if _has_no_real_root(p, strict) or _is_positive(p, strict) else None


def _has_no_real_root(p: Polynomial, strict: bool) -> bool:
    """Whether p = a·s² + b·s + c in some variable s, where a > 0 and b² ≤ 4ac can be shown."""
    if not p or min(p.values()) > 0:
        return False
    p = over(p, content(p))
    for place in variables(p):
        parts = split(p, place, lambda n: n)
        if parts.keys() != {0, 1, 2}:
            continue
        excess = plus(
            scaled(product(parts[2], parts[0]), 4), scaled(product(parts[1], parts[1]), -1)
        )
        with contextlib.suppress(Undecided):
            if all(part and orthant_sign(part, strict) == 1 for part in (parts[2], excess)):
                return True
    return False


def _dehomogenised(p: Polynomial) -> Polynomial:
    """Where the differences of its exponents have rank r, scaling takes all but r variables to 1.

    That multiplies p by a positive number. The r variables are the pivots of those differences.
    """
    first = max(p)
    rows = [[Fraction(a - b) for a, b in zip(powers, first, strict=True)] for powers in p]
    for place in range(len(first)):
        pivot = next((row for row in rows if row[place]), None)
        if pivot is None:
            p = evaluated(p, place, 1)
            continue
        rows = [
            [a - b * row[place] / pivot[place] for a, b in zip(row, pivot, strict=True)]
            for row in rows
        ]
    return p


def _is_positive(p: Polynomial, strict: bool) -> bool:
    pieces = [(p, 0)]
    for _ in range(_MOST_PIECES):
        piece, turn = pieces.pop(0)
        if not piece or _is_plainly_negative_somewhere(piece):
            return False
        piece = over(piece, content(piece))
        if not _has_positive_multiple(piece):
            used = variables(piece)
            place = used[turn % len(used)]
            if strict and not _is_positive(evaluated(piece, place, 1), strict):
                return False  # Neither half holds the cut itself.
            pieces += [(half, turn + 1) for half in _halves(piece, place)]
        if not pieces:
            return True
    raise Undecided("the sign of a formula in the parameters was not found")


def _is_plainly_negative_somewhere(p: Polynomial) -> bool:
    """At (1, ..., 1), or far out: a term that comes last in some order outgrows the others."""
    sides = itertools.product((1, -1), repeat=len(max(p)))
    last = (max(p, key=lambda powers: list(map(mul, powers, own))) for own in sides)
    return sum(p.values()) < 0 or any(p[powers] < 0 for powers in last)


def _has_positive_multiple(p: Polynomial) -> bool:
    """A multiple is needed where p vanishes at a corner, as x² − xy + y² does."""
    if min(p.values()) > 0:
        return True
    degrees = list(map(max, zip(*p, strict=True)))
    at_corners = sum(all(n in (0, d) for n, d in zip(powers, degrees, strict=True)) for powers in p)
    if at_corners == 2 ** len(variables(p)) or len(p) > _MOST_TERMS_FOR_POLYA:
        return False
    multiplier = dict.fromkeys(p, 1)
    return min(product(product(p, multiplier), multiplier).values()) > 0


def _halves(p: Polynomial, place: int) -> list[Polynomial]:
    origin = (0,) * len(max(p))

    def linear(a: int, b: int) -> Polynomial:
        return collected([(origin, a), (with_power(origin, place, 1), b)])

    below, above = (linear(0, 1), linear(2, 1)), (linear(1, 2), linear(1, 0))
    return [substituted(p, place, *half) for half in (below, above)]
