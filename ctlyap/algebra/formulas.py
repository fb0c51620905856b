"""Coefficients that depend on time or on symbols, as sympy expressions built from our own tree."""

from collections.abc import Mapping
from functools import lru_cache
from operator import gt
from typing import Any

import sympy as sp
from flint import fmpq
from sympy.printing.str import StrPrinter

from ctlyap.algebra import numbers
from ctlyap.errors import ModelError, pointing_at
from ctlyap.language.grammar import Node
from ctlyap.language.scalars import Scope

T = sp.Symbol("t", positive=True)
_DUMMY = sp.Dummy("s", positive=True)
_MAX_EXPONENT = 100
_LARGEST = (100_000, 4 * _MAX_EXPONENT)


def formula(value: Any) -> Any:
    """A rational or a formula, as a formula."""
    return sp.Rational(int(value.p), int(value.q)) if isinstance(value, fmpq) else sp.S.One * value


def plain(value: Any) -> Any:
    """A formula, as a rational if it is one."""
    return fmpq(value.p, value.q) if isinstance(value, sp.Rational) else value


def derivative(value: Any) -> Any:
    """d/dt."""
    return plain(formula(value).diff(T))


def integral(integrand: Any, start: Any = 0) -> Any:
    """The integral from `start` to t: in closed form where that is quick to find."""
    integrand, start = formula(integrand), formula(start)
    sums = {power.base for power in integrand.atoms(sp.Pow) if not power.exp.is_Integer}
    offset = next((s - T for s in sorted(sums, key=str) if (s - T).is_number), sp.S.Zero)
    if integrand.is_rational_function(T):
        bases = sp.fraction(sp.cancel(integrand))[1].as_poly(T).ground_roots()
        offset = -min(bases, default=sp.S.Zero) if len(bases) == 1 else offset
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(integrand.subs(T, T - offset), log=False)):
        found = _antiderivative(*sp.powsimp(term).as_independent(T))
        if found is None:
            return sp.Integral(integrand.subs(T, _DUMMY), (_DUMMY, start, T))
        total += found
    return total.subs(T, T + offset) - total.subs(T, start + offset)


def _antiderivative(factor: Any, term: Any) -> Any:
    factor, term = (factor * term).as_independent(T, as_Add=False)
    base, power = term.as_base_exp() if term != 1 else (T, sp.S.Zero)
    if base == T and not power.has(T):
        if (power + 1).is_zero is None:
            return None  # No one formula covers the symbols at which the power is −1.
        return factor * (sp.log(T) if power == -1 else T ** (power + 1) / (power + 1))
    rest = term / term.as_coeff_exponent(T)[0]
    special = term / rest
    elementary = rest.is_polynomial(T) and special.func in (sp.exp, sp.sin, sp.cos)
    if special == sp.log(T) or (elementary and not special.args[0].diff(T).has(T)):
        return factor * sp.integrate(term, T)
    return None


@lru_cache(maxsize=4096)
def _extent(value: Any) -> tuple[int, float]:
    """The number of a formula's nodes, and a bound on its degree. Parameters can square both."""
    if not value.args:
        return 1, float(not value.is_Number)
    sizes, degrees = zip(*map(_extent, value.args), strict=True)
    degree = sum(degrees) if value.is_Mul else max(degrees)
    if value.is_Pow and value.exp.is_Rational:
        degree *= max(1.0, abs(float(value.exp)))
    return 1 + sum(sizes), degree


def _exponents(value: Any) -> list[Any]:
    """The exponents in a formula that depend on t."""
    return [power.exp for power in formula(value).atoms(sp.Pow, sp.exp) if power.exp.has(T)]


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Integral(self, whole: Any) -> str:
        dummy, start, _ = whole.limits[0]
        inside = self._print(whole.function.subs(dummy, T))
        return f"integral({inside}, from {start})" if start else f"integral({inside})"


def show(value: Any) -> str:
    """A formula in the equation language."""
    return str(_Printer().doprint(formula(value))).replace("**", "^")


class FormulaScope(Scope):
    """A scope that knows t.

    If `exact`, nothing is rounded, and a parameter without a value is a positive symbol.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        constants: Mapping[str, Any],
        exact: bool,
        strict: bool = True,
    ) -> None:
        super().__init__(given, constants, strict)
        self.exact = exact

    def evaluate(self, node: Node, text: str) -> Any:
        value = plain(super().evaluate(node, text))
        if isinstance(value, sp.Basic) and any(map(gt, _extent(value), _LARGEST, strict=True)):
            raise pointing_at(
                text, node.position, "a formula is too long, or of too high a degree,"
            )
        if isinstance(value, sp.Basic) and value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I):
            raise pointing_at(text, node.position, f"{node} is not a finite real number")
        return value

    def _unknown(self, name: str) -> Any:
        if name == "t":
            return T
        if not self.exact:
            return super()._unknown(name)
        return sp.pi if name == "pi" else sp.Symbol(name, positive=True)

    def _power(self, node: Node, base: Any, exponent: Any) -> Any:
        if isinstance(base, fmpq) and isinstance(exponent, fmpq):
            return super()._power(node, base, exponent)
        if any(abs(number) > _MAX_EXPONENT for number in formula(exponent).atoms(sp.Rational)):
            raise ModelError(f"the exponent in {node} is above {_MAX_EXPONENT}")
        if _exponents(exponent):
            raise ModelError(f"{node} has t in the exponent of an exponent")
        return formula(base) ** formula(exponent)

    def _call(self, node: Node, values: tuple[Any, ...], text: str) -> Any:
        if node.text == "integral" and len(values) == 1:
            return integral(values[0])
        if node.text in ("min", "max", "abs") and not all(formula(v).is_number for v in values):
            raise pointing_at(text, node.position, f"{node.text} takes only numbers")
        return super()._call(node, values, text)

    def _irrational(self, node: Node, function: str, *arguments: Any) -> Any:
        if all(isinstance(argument, fmpq) for argument in arguments):
            if not self.exact:
                return super()._irrational(node, function, *arguments)
            numbers.rounded(function, *arguments)  # For its limits.
        elif (
            function == "exp" and not self.exact and any(map(_exponents, _exponents(arguments[0])))
        ):
            raise ModelError(f"{node} grows too fast: t is three exponents deep")
        return getattr(sp, "Pow" if function == "power" else function)(*map(formula, arguments))
