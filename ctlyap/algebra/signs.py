"""Signs of formulas for all t in a range and all positive symbols. No answer is ever a guess."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_poly

from ctlyap.algebra.field import MAX_TERMS, Field, Ratio
from ctlyap.algebra.formulas import T, formula, plain
from ctlyap.algebra.numbers import ONE, ZERO, exact_power
from ctlyap.errors import TooHard

_MAX_DEGREE = 6000
_LARGEST_ARGUMENT = 1e200


def _common(signs: Iterable[int | None]) -> int | None:
    found = set(signs) - {0}
    return found.pop() if len(found) == 1 else None if found else 0


def _bound(number: Any, upper: bool) -> fmpq | None:
    """A rational at or just beyond a constant."""
    if not (number.is_number and number.is_finite and number.is_real):
        return None
    rounded = (
        number
        if number.is_Rational
        else (sp.ceiling if upper else sp.floor)(number * 2**24) / 2**24
    )
    return fmpq(rounded.p, rounded.q) if rounded.is_Rational else None


def _moderate(value: Any, point: dict[Any, Any]) -> Any:
    """The formula, unless a function in it has an argument there that takes for ever to reduce."""
    for node in sp.postorder_traversal(value):
        if node.func in (sp.exp, sp.sin, sp.cos) and not node.has(sp.Integral):
            size = abs(node.args[0].subs(point).evalf(3))
            if size.is_Float and size > _LARGEST_ARGUMENT:
                raise TooHard("the argument of an exponential or a sine is too large")
    return value


def _begun(value: Any, time: fmpq) -> Any:
    """At time 0, the formula with its integrals at 0."""
    return value if time else value.xreplace(dict.fromkeys(value.atoms(sp.Integral), sp.S.Zero))


def _at(value: Any, time: fmpq) -> Any:
    """A formula's value at a time; not a number where a power such as 0^0 may hide a jump."""
    value = _moderate(_begun(value, time), {T: formula(time)})
    bases = (p.base.subs(T, formula(time)) for p in value.atoms(sp.Pow) if p.exp.has(T))
    return value.subs(T, formula(time)) if all(base.is_nonzero for base in bases) else sp.nan


@dataclass(frozen=True)
class Range:
    """The times strictly between `start` and `end`, which is None for ever."""

    start: fmpq
    end: fmpq | None = None
    depth: int = 3
    """How often a sign may be deduced from that of a derivative."""

    def sign(self, value: Any, strict: bool = False) -> int | None:
        """1 if value ≥ 0 throughout, −1 if ≤ 0, 0 if both, and None if that cannot be shown.

        With `strict`, 1 and −1 also mean that it never vanishes.
        """
        ratio = value if isinstance(value, Ratio) else Field([value])(value)
        if not ratio:
            return 0
        result = 1
        for polynomial in (ratio.top, ratio.bottom):
            slow = polynomial.total_degree() > 200
            content, factors = polynomial.factor_squarefree() if slow else polynomial.factor()
            result *= 1 if content > 0 else -1
            for factor, count in factors:
                square = not (count % 2 or strict) and self._alive(ratio.field, factor)
                sign = 1 if square else self._factor(ratio.field, factor, strict)
                if not sign:
                    return None
                result *= sign**count
        return result

    def defined(self, value: Any) -> bool:
        """Whether a formula is smooth throughout: no root, logarithm or quotient meets a zero."""
        for node in sp.preorder_traversal(formula(value)):
            if node.func is sp.Integral:
                integrand = node.function.subs(node.limits[0][0], T)
                rising = Range(ZERO).sign(integrand, strict=True) == 1
                return (
                    len(formula(value).atoms(sp.Integral)) == 1
                    and Range(ZERO).defined(integrand)
                    and bool(integrand.subs(T, 0).is_finite)
                    and self.defined(
                        formula(value).subs(node, sp.Dummy(real=True, positive=rising or None))
                    )
                )
            known = (
                node.is_Atom or node.is_Add or node.is_Mul or node.func in (sp.exp, sp.sin, sp.cos)
            )
            if node.func is sp.log or (node.is_Pow and not node.exp.is_Integer):
                known = self.sign(node.args[0], strict=True) == 1
            elif node.is_Pow:
                known = node.exp > 0 or bool(self.sign(node.base, strict=True))
            if not known:
                return False
        return True

    def _alive(self, field: Field, polynomial: Any) -> bool:
        """Whether it is surely not 0 in disguise, as sin² + cos² − 1 is to the field."""
        value, span = field.expression(polynomial), (self.end or self.start + 1) - self.start
        if not value.has(sp.Function, sp.Integral) and len(field.relations) < 2:
            return True
        symbols = sorted(value.free_symbols - {T}, key=str)
        point = {symbol: sp.Rational(k + 5, 7) for k, symbol in enumerate(symbols)}
        point[T] = formula(self.start + span * 7 / 11)
        try:
            return bool(_moderate(value, point).subs(point).evalf(5, strict=True))
        except sp.PrecisionExhausted:
            return False

    def _factor(self, field: Field, polynomial: Any, strict: bool) -> int | None:
        sign = self._by_coefficients(field, polynomial, strict)
        if sign or not self.depth:
            return sign
        # A function that starts on one side of 0 and moves away from it stays there.
        value, later = field.expression(polynomial), Range(self.start, self.end, self.depth - 1)
        first, slope = _at(value, self.start), value.diff(T)
        if not value.has(T) or first.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
            return None
        # In t alone it cannot rest at 0, being analytic. For special symbols it can.
        exposed = strict and value.free_symbols != {T}
        if exposed and not (later.sign(first, True) or later.sign(slope, True)):
            return None
        return _common([later.sign(first), later.sign(slope)])

    def _by_coefficients(self, field: Field, polynomial: Any, strict: bool) -> int | None:
        """Move each generator but time's onto the positive numbers; then compare coefficients."""
        generators, degrees = field.generators, polynomial.degrees()
        moving = [k for k, g in enumerate(generators[:-1]) if degrees[k] > 0 and not g.is_number]
        constants = [k for k, g in enumerate(generators) if degrees[k] > 0 and g.is_number]
        closed = []
        if math.prod(int(degrees[k]) + 1 for k in moving) > MAX_TERMS:
            raise TooHard("a formula holds too many functions of t")
        for k in moving + [len(generators) - 1] * bool(constants and degrees[-1] > 0):
            limits = self._limits(generators[k])
            if limits is None:
                return None
            polynomial = _moved(polynomial, k, *limits)
            closed += [k] * (generators[k].func in (sp.sin, sp.cos))
        groups: dict[tuple[int, ...], dict[tuple[int, ...], fmpq]] = {}
        kept = constants or [len(generators) - 1]
        for powers, c in polynomial.terms():
            rest = tuple(int(n) * (k not in kept) for k, n in enumerate(powers))
            groups.setdefault(rest, {})[
                tuple(int(n) * (k in kept) for k, n in enumerate(powers))
            ] = c
        if strict and closed:
            corners = {tuple(rest[k] for k in closed) for rest in groups}
            if len(corners) < math.prod(int(degrees[k]) + 1 for k in closed):
                return None
        if constants:
            numbers = (
                _moderate(field.expression(field.context.from_dict(terms)), {})
                for terms in groups.values()
            )
            return _common(1 if n.is_positive else -1 if n.is_negative else None for n in numbers)
        return _common(
            self._in_time(field, {p[-1]: c for p, c in terms.items()}) for terms in groups.values()
        )

    def _limits(self, generator: Any) -> tuple[fmpq, fmpq | None] | None:
        """Bounds on a generator. Only a sine or cosine may attain them."""
        if generator.func in (sp.sin, sp.cos):
            return -ONE, ONE
        base, exponent = generator.as_base_exp()
        positive = generator.is_positive or exponent != 1 or generator == T
        if generator.has(T) and self.depth:
            slope = (exponent * sp.log(base)).diff(T) if exponent != 1 else generator.diff(T)
            start = ZERO if generator.func is sp.Integral else self.start
            trend = Range(start, self.end, self.depth - 1).sign(slope)
            first = _at(generator, start)
            bound = _bound(first, trend == -1)
            if bound is not None and trend == 1:
                return bound, None
            if bound is not None and trend == -1 and positive:
                return ZERO, bound
        return (ZERO, None) if positive else None

    def _in_time(self, field: Field, terms: dict[int, fmpq]) -> int | None:
        """The strict sign of a polynomial in (t + offset)^(1/root)."""
        least, first = min(terms), self.start + field.offset
        step = math.gcd(*(n - least for n in terms))
        if first < 0 or (max(terms) - least) > _MAX_DEGREE * max(step, 1):
            return None
        if not step:
            return 1 if terms[least] > 0 else -1
        degrees = range(least, max(terms) + 1, step)
        polynomial, share, sign = (
            fmpq_poly([terms.get(n, ZERO) for n in degrees]),
            fmpq(step, field.root),
            1,
        )
        ends = []
        for upper, end in enumerate((first, self.end and self.end + field.offset)):
            exact = end and exact_power(end, share)
            if end and exact is None:
                vanishing = fmpq_poly([1]).left_shift(int(share.q)) - end ** int(share.p)
                while not polynomial % vanishing:
                    polynomial, sign = polynomial // vanishing, -sign if upper else sign
                exact = _bound(formula(end) ** formula(share), bool(upper))
            ends.append(exact)
        assert ends[0] is not None
        found = _without_root(polynomial, ends[0], ends[1], 0)
        return found and found * sign


def _moved(polynomial: Any, k: int, low: fmpq, high: fmpq | None) -> Any:
    """The polynomial with generator k as low + y, or (low + high·y)/(1 + y), times a positive."""
    context, degree = polynomial.context(), int(polynomial.degrees()[k])
    y, total = context.gen(k), context.constant(0)
    for powers, c in polynomial.terms():
        n, rest = int(powers[k]), context.from_dict({(*powers[:k], 0, *powers[k + 1 :]): c})
        total += rest * (
            (low + y) ** n if high is None else (low + high * y) ** n * (1 + y) ** (degree - n)
        )
    return total


def _without_root(polynomial: fmpq_poly, low: fmpq, high: fmpq | None, depth: int) -> int | None:
    """The sign strictly between two points, by Descartes' rule and bisection."""
    moved = polynomial(fmpq_poly([low, ONE if high is None else high - low]))
    if high is not None:
        moved = fmpq_poly(moved.coeffs()[::-1])(fmpq_poly([1, 1]))
    signs = [c > 0 for c in moved.numer().coeffs() if c]
    changes = sum(a != b for a, b in pairwise(signs))
    if not changes:
        return 1 if signs[0] else -1
    middle = 2 * low + 1 if high is None else (low + high) / 2
    if changes % 2 or depth > 60 or not polynomial(middle):
        return None
    left = _without_root(polynomial, low, middle, depth + 1)
    return left and _common([left, _without_root(polynomial, middle, high, depth + 1)])


def limit_at(value: Any, time: fmpq) -> Any:
    """The finite limit of a formula from the right, or None."""
    found = _at(formula(value), time)
    if found.has(sp.nan, sp.zoo):
        try:
            found = sp.limit(_begun(formula(value), time), T, formula(time), "+")
        except NotImplementedError:  # It depends on a symbol.
            return None
    return (
        None if found.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds, sp.Limit) else plain(found)
    )
