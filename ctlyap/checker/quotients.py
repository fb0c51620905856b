"""Formulas in parameters: quotients of polynomials in their roots, and roots of those.

The variable of a parameter x is (x/unit)^(1/ROOT), so that √x is a whole power of it.
"""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from .algebra import Undecided
from .formulas import primes
from .polynomials import Polynomial, Powers, common_divisor, over, plus, product, scaled

if TYPE_CHECKING:
    from .parameters import Parameters

ROOT = 24
_LARGEST_EXPONENT = 400
_MOST_BITS = 100_000


class NotRational(Undecided):
    def __init__(self) -> None:
        super().__init__("a formula is not rational in the parameters and their roots")


class Quotient:
    """top/bottom, which is not constant. A comparison is about all of the parameters' ranges."""

    def __init__(self, domain: Parameters, top: Polynomial, bottom: Polynomial) -> None:
        self.domain, self.top, self.bottom = domain, top, bottom

    def __add__(self, other: Any) -> Any:
        if not other:
            return self
        top, bottom = self.domain.parts(other)
        common = bottom if bottom == self.bottom else common_divisor(bottom, self.bottom)
        mine, theirs = over(self.bottom, common), over(bottom, common)
        crossed = plus(product(self.top, theirs), product(top, mine))
        return quotient(self.domain, crossed, product(mine, bottom))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Radical):
            return NotImplemented
        if not other:
            return Fraction(0)
        top, bottom = self.domain.parts(other)
        (a, d), (c, b) = _cancelled(self.top, bottom), _cancelled(top, self.bottom)
        return _plainest(self.domain, product(a, c), product(b, d))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Quotient:
        return Quotient(self.domain, scaled(self.top, -1), self.bottom)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (Fraction(1) / other)

    def __rtruediv__(self, other: Any) -> Any:
        return Quotient(self.domain, self.bottom, self.top) * other

    def __pow__(self, n: int) -> Any:
        if n < 0:
            return (1 / self) ** -n
        top = bottom = self.domain.parts(1)[0]
        for _ in range(n):
            top, bottom = product(top, self.top), product(bottom, self.bottom)
        return _plainest(self.domain, top, bottom)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Quotient):
            return False
        return product(self.top, other.bottom) == product(other.top, self.bottom)

    def __hash__(self) -> int:
        return 0  # Equal quotients may be written differently.

    def __ge__(self, other: Any) -> bool:
        return self.domain.is_nonnegative(self - other)

    def __le__(self, other: Any) -> bool:
        return self.domain.is_nonnegative(other - self)

    def __gt__(self, other: Any) -> bool:
        return self.domain.is_positive(self - other)

    def __lt__(self, other: Any) -> bool:
        return self.domain.is_positive(other - self)


def _cancelled(top: Polynomial, bottom: Polynomial) -> tuple[Polynomial, Polynomial]:
    common = common_divisor(top, bottom)
    return over(top, common), over(bottom, common)


def _plainest(domain: Parameters, top: Polynomial, bottom: Polynomial) -> Any:
    if top.keys() == bottom.keys() == {domain.origin}:
        return Fraction(top[domain.origin], bottom[domain.origin])
    return Quotient(domain, top, bottom)


def quotient(domain: Parameters, top: Polynomial, bottom: Polynomial) -> Any:
    """top/bottom without common factors: a `Quotient`, or a rational."""
    return _plainest(domain, *_cancelled(top, bottom)) if top else Fraction(0)


class Radical:
    """factor·Π base^exponent. A base is a prime or a positive quotient, and 0 < exponent < 1.

    A method's rate may be one, since only its square enters the conditions.
    """

    def __init__(self, factor: Any, roots: Mapping[Any, Fraction]) -> None:
        self.factor, self.roots = factor, roots

    def __mul__(self, other: Any) -> Any:
        factor, roots = factor_and_roots(other)
        return radical(self.factor * factor, [*self.roots.items(), *roots.items()])

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        """As rates, whose squares have no root."""
        if not isinstance(other, Radical) or isinstance(self * self, Radical):
            return False
        return bool(self * self == other * other and self.factor * other.factor >= 0)

    def __hash__(self) -> int:
        return 0

    def __ge__(self, other: int) -> bool:
        assert other == 0
        return bool(self.factor >= 0)


def factor_and_roots(value: Any) -> tuple[Any, Mapping[Any, Fraction]]:
    """The factor and the roots of any formula."""
    return (value.factor, value.roots) if isinstance(value, Radical) else (value, {})


def radical(factor: Any, powers: list[tuple[Any, Fraction]]) -> Any:
    """factor·Π base^exponent, which is a `Radical` only if some root is left."""
    exponents: dict[Any, Fraction] = {}
    for base, exponent in powers:
        exponents[base] = exponents.get(base, 0) + exponent
    for base, exponent in exponents.items():
        whole, exponents[base] = divmod(exponent, 1)
        factor *= base**whole
    roots = {base: exponent for base, exponent in exponents.items() if exponent}
    return Radical(factor, roots) if roots and factor else factor


def added(left: Any, right: Any) -> Any:
    """The sum of two formulas, which must have the same roots."""
    (a, roots), (b, others) = factor_and_roots(left), factor_and_roots(right)
    if a and b and roots != others:
        raise NotRational
    return radical(a + b, list((roots or others).items()))


def raised(domain: Parameters, value: Any, exponent: Fraction) -> Any:
    """value^exponent. Unless the exponent is whole, the value must be positive."""
    factor, roots = factor_and_roots(value)
    bits = max(c.bit_length() for part in domain.parts(factor) for c in part.values())
    if abs(exponent) > _LARGEST_EXPONENT or abs(exponent) * bits > _MOST_BITS:
        raise Undecided("a power is too large")
    powers = [(base, own * exponent) for base, own in roots.items()]
    if exponent.denominator == 1:
        return radical(factor**exponent.numerator, powers)
    monomial = domain.monomial(factor)
    if monomial is None:
        return radical(Fraction(1), [*powers, (factor, exponent)])
    number, own = monomial
    powers += [(prime, count * exponent) for prime, count in primes(number)]
    return radical(domain.term(raised_powers(own, exponent)), powers)


def raised_powers(powers: Powers, exponent: Fraction) -> Powers:
    """The exponents of a monomial's power."""
    if any((n * exponent).denominator > 1 for n in powers):
        raise NotRational
    return tuple(int(n * exponent) for n in powers)
