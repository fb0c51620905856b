"""Formulas in t as quotients of sums of powers of s, which is t + offset or eᵗ."""

import math
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_poly

from ctlyap.algebra.field import Field
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.formulas import T, formula, plain, show
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.errors import TooHard


class Powers(Combination[fmpq]):
    """A sum of powers of s: each power's coefficient. `@` multiplies."""

    def __matmul__(self, other: Powers) -> Powers:
        total = Powers()
        for power, c in self.items():
            total.add(Powers({power + p: d for p, d in other.items()}), c)
        return total


class Base(NamedTuple):
    """What s is, and which generator of the field is a root of it."""

    s: Any
    slope: fmpq
    """ds/dt is s to this power."""
    field: Field
    place: int

    def fraction(self, value: Any) -> tuple[Powers, Powers]:
        """A formula's numerator and denominator; the latter starts with s⁰."""
        if isinstance(value, fmpq):
            return Powers({ZERO: value} if value else {}), Powers({ZERO: ONE})
        ratio, root = self.field(value), self.field.generators[self.place].as_base_exp()[1]
        unit = _share(root)
        if any(
            n
            for part in (ratio.top, ratio.bottom)
            for k, n in enumerate(part.degrees())
            if k != self.place and n > 0
        ):
            raise TooHard(
                f"the coefficient {show(value)} is not rational in one root of t + a, or of exp(t)"
            )
        top, bottom = (
            Powers({unit * int(n[self.place]): c for n, c in p.terms()})
            for p in (ratio.top, ratio.bottom)
        )
        lead = Powers({-max(bottom): 1 / bottom[max(bottom)]})
        return top @ lead, bottom @ lead

    def powers(self, value: Any) -> Powers:
        """A formula as a sum of any rational powers of t + offset, with rational coefficients."""
        total, offset = Powers(), formula(self.field.offset)
        for term in sp.Add.make_args(sp.expand(formula(value).subs(T, T - offset))):
            c, power = term.as_coeff_exponent(T)
            if self.slope or not (c.is_Rational and power.is_Rational):
                raise TooHard(f"{show(value)} is not a sum of powers of {show(self.s)}")
            total.add(Powers({plain(power): plain(c)}))
        return total

    def formula(self, powers: Powers) -> Any:
        return sp.Add(*(formula(c) * self.s ** formula(power) for power, c in powers.items()))


def _share(exponent: Any) -> fmpq:
    share = exponent.as_coeff_Mul()[0]
    return fmpq(share.p, share.q)


def base_of(entries: list[Any]) -> Base:
    """The s in which all these formulas are rational."""
    field = Field(entries)
    place = next(
        (
            k
            for k, g in enumerate(field.generators)
            if g.func is sp.exp and (g.args[0] / T).is_Rational
        ),
        None,
    )
    if place is not None:
        return Base(sp.exp(T), ONE, field, place)
    rational = (e for e in entries if field.root == 1 and e.is_rational_function(T))
    roots = (sp.Poly(sp.denom(sp.cancel(e)), T).ground_roots() for e in rational)
    poles = [root for found in roots for root in found if root.is_Rational]
    if len(set(poles)) == 1 and poles[0] < 0:
        field = Field([*entries, sp.sqrt(T - poles[0])])
    return Base(T + field.offset, ZERO, field, len(field.generators) - 1)


def _polynomial(powers: Powers, root: int) -> fmpq_poly:
    """A sum of powers that are at most 0, in s^(−1/root)."""
    found = {int(-power * root): c for power, c in powers.items()}
    return fmpq_poly([found.get(n, ZERO) for n in range(max(found) + 1)])


def cofactors(bottoms: list[Powers]) -> tuple[Powers, list[Powers]]:
    """The least common multiple of denominators, and its quotient by each."""
    root = math.lcm(*(int(power.q) for bottom in bottoms for power in bottom))
    polynomials, common = [_polynomial(bottom, root) for bottom in bottoms], fmpq_poly([1])
    for polynomial in polynomials:
        common *= polynomial // common.gcd(polynomial)
    common /= common.coeffs()[0]
    found = [
        Powers({fmpq(-n, root): c for n, c in enumerate(p.coeffs()) if c})
        for p in (common, *(common // p for p in polynomials))
    ]
    return found[0], found[1:]
