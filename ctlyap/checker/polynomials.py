"""Polynomials in several variables, with whole coefficients.

A polynomial maps each tuple of exponents to its coefficient, which is not 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from operator import add, sub
from typing import TypeAlias

from .algebra import Undecided

Powers: TypeAlias = tuple[int, ...]
Polynomial: TypeAlias = dict[Powers, int]

_MOST_PRODUCTS = 2_000_000
_MOST_BITS = 1_000_000


def _within_limits(condition: bool) -> None:
    if not condition:
        raise Undecided("a formula in the parameters grows too long")


def collected(terms: Iterable[tuple[Powers, int]]) -> Polynomial:
    """The sum of these terms."""
    sums: Polynomial = {}
    for powers, c in terms:
        sums[powers] = sums.get(powers, 0) + c
    return {powers: c for powers, c in sums.items() if c}


def plus(p: Polynomial, q: Polynomial) -> Polynomial:
    """p + q."""
    return collected([*p.items(), *q.items()])


def scaled(p: Polynomial, factor: int) -> Polynomial:
    """p times a number that is not 0."""
    return {powers: c * factor for powers, c in p.items()}


def product(p: Polynomial, q: Polynomial) -> Polynomial:
    """p·q."""
    _within_limits(len(p) * len(q) <= _MOST_PRODUCTS)
    pairs = ((tuple(map(add, e, f)), c * d) for e, c in p.items() for f, d in q.items())
    return collected(pairs)


def with_power(powers: Powers, place: int, n: int) -> Powers:
    """The same exponents, but n for one variable."""
    return (*powers[:place], n, *powers[place + 1 :])


def derivative(p: Polynomial, place: int) -> Polynomial:
    """x·∂p/∂x for one variable x, which leaves the exponents as they are."""
    return {powers: c * powers[place] for powers, c in p.items() if powers[place]}


def variables(*polynomials: Polynomial) -> list[int]:
    """The places of the variables that occur."""
    columns = zip(*(powers for p in polynomials for powers in p), strict=True)
    return [place for place, column in enumerate(columns) if any(column)]


def content(*polynomials: Polynomial) -> Polynomial:
    """The largest positive monomial that divides them all."""
    columns = zip(*(powers for p in polynomials for powers in p), strict=True)
    return {tuple(map(min, columns)): math.gcd(*(c for p in polynomials for c in p.values()))}


def divided(p: Polynomial, q: Polynomial) -> Polynomial | None:
    """p/q, or None if q does not divide p."""
    lead, quotient, rest = max(q), {}, dict(p)
    while rest:
        first = max(rest)
        powers, (c, remainder) = tuple(map(sub, first, lead)), divmod(rest[first], q[lead])
        if remainder or min(powers) < 0:
            return None
        quotient[powers] = c
        _within_limits(len(quotient) * len(rest) <= _MOST_PRODUCTS)
        for own, d in q.items():
            key = tuple(map(add, powers, own))
            rest[key] = rest.get(key, 0) - c * d
            if not rest[key]:
                del rest[key]
    return quotient


def over(p: Polynomial, divisor: Polynomial) -> Polynomial:
    """p/divisor, which is known to be a polynomial."""
    quotient = divided(p, divisor)
    assert quotient is not None
    return quotient


def common_divisor(p: Polynomial, q: Polynomial) -> Polynomial:
    """A divisor of both, and nearly always the greatest (Char, Geddes and Gonnet's heuristic).

    One variable is given a large value. The divisor of what is left, written in that base, has
    the coefficients of a candidate, which is kept only if it divides both.
    """
    monomial = content(p, q)
    if len(p) == 1 or len(q) == 1:
        return monomial
    p, q = over(p, content(p)), over(q, content(q))
    place = variables(p, q)[0]
    stride = math.gcd(*(powers[place] for powers in (*p, *q)))
    degree = max(powers[place] for powers in (*p, *q)) // stride
    base = 2 * max(map(abs, [*p.values(), *q.values()])) + 29
    for _ in range(4):
        _within_limits(degree * base.bit_length() <= _MOST_BITS)
        values = (evaluated(own, place, base, stride) for own in (p, q))
        candidate = _in_base(common_divisor(*values), place, base, stride)
        candidate = over(candidate, content(candidate))
        if divided(p, candidate) and divided(q, candidate):
            return product(candidate, monomial)
        base = 73 * base * math.isqrt(base) + 1
    return monomial


def evaluated(p: Polynomial, place: int, value: int, stride: int = 1) -> Polynomial:
    """With that value for x^stride, where x is one variable."""
    terms = p.items()
    return collected((with_power(e, place, 0), c * value ** (e[place] // stride)) for e, c in terms)


def _in_base(p: Polynomial, place: int, base: int, stride: int) -> Polynomial:
    """The polynomial with the smallest coefficients that `evaluated` takes to p."""
    found = {}
    for powers, c in p.items():
        n = 0
        while c:
            c, digit = divmod(c + base // 2, base)
            if digit := digit - base // 2:
                found[with_power(powers, place, n)] = digit
            n += stride
    return found


def split(p: Polynomial, place: int, part: Callable[[int], int]) -> dict[int, Polynomial]:
    """p as Σ x^n·parts[n] for one variable x. Each exponent gives the share `part` of it to n."""
    parts: dict[int, Polynomial] = {}
    for powers, c in p.items():
        n = part(powers[place])
        parts.setdefault(n, {})[with_power(powers, place, powers[place] - n)] = c
    return parts


def substituted(
    p: Polynomial, place: int, top: Polynomial, bottom: Polynomial, stride: int = 1
) -> Polynomial:
    """With top/bottom for x^stride, and times bottom^n, where n is p's degree in x^stride."""
    parts = split(p, place, lambda n: n)
    total, scale = parts[max(parts)], bottom
    for n in range(max(parts) - stride, -1, -stride):
        total = plus(product(total, top), product(parts.get(n, {}), scale))
        scale = product(scale, bottom)
    return total
