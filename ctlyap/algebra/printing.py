"""Formulas as text in the equation language, which reads back to the same value.

A formula is shown in the shortest of a few forms: a sum of monomials, such as 4*sqrt(t + 1) - 4, or
a root or a function times one; a product of factors, such as t*(t + 2)/(2*(t + 1)), or a sum of
those.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from ctlyap.algebra.polynomials import factored

if TYPE_CHECKING:
    from ctlyap.algebra.ring import Field, Formula, Generator, Scalar

type _Monomial = Mapping[Generator, fmpq]
"""The exponent of each generator."""

type _Term = tuple[fmpq, _Monomial]

_NAMES = ("pi", "symbol", "real", "placeholder")
_ORDER = (*_NAMES, "radicand", "power", "cos", "exp", "log", "sin", "tan")


def generator_text(generator: Generator) -> str:
    """Such as `mu`, `t + 1` or `log(t + 1)`."""
    texts = [str(argument) for argument in generator.arguments]
    match generator.kind:
        case "symbol" | "real" | "placeholder":
            return generator.name
        case "pi":
            return "pi"
        case "radicand":
            return texts[0]
        case "power":
            return _raised(*texts)
        case "term":
            return _term_text(generator.name, int(texts[0]))
        case "integral":
            integrand, start, end = texts
            since = "" if start == "0" else f", from {start}"
            until = "" if end == "t" else f", to {end}"
            return f"integral({integrand}{since}{until})"
    return f"{generator.kind}({', '.join(texts)})"


def _term_text(name: str, later: int) -> str:
    """Such as `theta[k+1]`; a function of k is indexed only if it is shifted."""
    if name.isidentifier():
        return f"{name}[k{later:+}]" if later else f"{name}[k]"
    return f"({name})[k{later:+}]" if later else f"({name})"


def formula_text(value: Formula) -> str:
    """The shortest form; the sum of monomials if they are as long."""
    forms = [_as_product(value), _joined(map(_as_product, _grouped(value)))]
    if len(value.bottom) == 1:
        (below,) = value.bottom.monoms()
        forms.insert(0, _sum(_terms(value.top, value.field, below)))
        common = value.top.term_content()
        ((_, outside),) = _terms(common, value.field, below)
        is_rational = all(g.kind in ("symbol", "real") and n.q == 1 for g, n in outside.items())
        if len(value.top) > 1 and not is_rational:
            inside = _sum(_terms(value.top / common, value.field))
            forms.append(_product(fmpq(1), outside, {inside: fmpq(1)}))
    # A sum needs brackets in most places where it stands.
    return min(forms, key=lambda text: len(text) + (2 if " " in outermost(text) else 0))


def _terms(polynomial: fmpq_mpoly, field: Field, below: Iterable[int] = ()) -> list[_Term]:
    """Its terms, each divided by the monomial with the exponents `below`."""
    lowered = list(below) or [0] * len(field.generators)
    return [
        (
            coefficient,
            {
                generator: fmpq(n - m, field.roots[generator])
                for generator, n, m in zip(field.generators, powers, lowered, strict=True)
                if n != m
            },
        )
        for powers, coefficient in polynomial.terms()
    ]


def _grouped(value: Formula) -> list[Scalar]:
    """Parts that add up to the value, each a rational function times roots and functions."""
    field, groups = value.field, defaultdict[tuple[int, ...], dict[tuple[int, ...], fmpq]](dict)
    for powers, coefficient in value.top.terms():
        irrational = tuple(
            n % field.roots[g] if g.kind in ("symbol", "real") or g == field.clock else n
            for g, n in zip(field.generators, powers, strict=True)
        )
        groups[irrational][powers] = coefficient
    return [field.quotient(field.context.from_dict(g), value.bottom) for g in groups.values()]


def _as_product(value: Scalar) -> str:
    if isinstance(value, fmpq):
        return str(value)
    coefficient, sums = fmpq(1), defaultdict[str, fmpq](fmpq)
    monomial = defaultdict["Generator", fmpq](fmpq)
    for polynomial, side in ((value.top, 1), (value.bottom, -1)):
        content, factors = _factors(polynomial, value.field)
        coefficient *= content**side
        for terms, count in factors:
            if len(terms) == 1:
                for generator, exponent in terms[0][1].items():
                    monomial[generator] += exponent * count * side
                continue
            if _ordered(terms)[0][0] < 0:
                terms = [(-c, powers) for c, powers in terms]
                coefficient *= (-1) ** count
            sums[_sum(terms)] += count * side
    # One odd factor takes up a minus sign, as in 1/(5 - t).
    for text, exponent in list(sums.items()):
        if coefficient < 0 and exponent.p % 2 and (turned := _turned(text)):
            sums[turned], coefficient = sums.pop(text), -coefficient
    return _product(coefficient, monomial, sums)


def _turned(text: str) -> str | None:
    """b - a for a - b."""
    match = re.fullmatch(r"([^ ]+) - ([^ ]+)", text)
    return match and f"{match[2]} - {match[1]}"


def _factors(polynomial: fmpq_mpoly, field: Field) -> tuple[fmpq, list[tuple[list[_Term], int]]]:
    """The content, and each factor's terms with its multiplicity. The first is a monomial.

    The whole powers of a clock (t + a)^(1/q) are first written in t again.
    """
    common = polynomial.term_content()
    generators = list(field.generators)
    rest, strides = (polynomial / common).deflation()
    units = [fmpq(n, field.roots[g]) for g, n in zip(generators, strides, strict=True)]
    if field.clock is not None and units[-1]:
        rest = _with_time(rest, units[-1], field.offset)
        generators.append(next(iter(field.clock.symbols)))
        units[-1:] = [fmpq(1, units[-1].q), fmpq(1)]
    content, parts = factored(rest)

    def terms(part: fmpq_mpoly) -> list[_Term]:
        return [
            (c, {g: n * unit for g, n, unit in zip(generators, powers, units, strict=True) if n})
            for powers, c in part.terms()
        ]

    return content, [(_terms(common, field), 1), *((terms(part), n) for part, n in parts)]


def _with_time(polynomial: fmpq_mpoly, unit: fmpq, offset: fmpq) -> fmpq_mpoly:
    """With its last variable (t + offset)^unit: the same, with whole powers in a new variable t."""
    context = fmpq_mpoly_ctx.get(("g", len(polynomial.degrees()) + 1), "lex")
    shifted, total = context.gens()[-1] + offset, context.constant(0)
    for (*others, n), c in polynomial.terms():
        whole, rest = divmod(n * unit.p, unit.q)
        total += context.from_dict({(*others, int(rest), 0): c}) * shifted**whole
    return total


def _rank(generator: Generator) -> tuple[int, str]:
    """Constants first; then parameters and t by name, roots, and functions."""
    if not generator.symbols and generator.kind in ("radicand", "pi"):
        return -1, generator.text
    return _ORDER.index(generator.kind) if generator.kind in _ORDER else len(_ORDER), generator.text


def _ordered(terms: list[_Term]) -> list[_Term]:
    """From the highest powers down."""
    generators = sorted({g for _, powers in terms for g in powers if g.symbols}, key=_rank)

    def height(term: _Term) -> tuple[list[fmpq], int]:
        return [term[1].get(generator, fmpq(0)) for generator in generators], len(term[1])

    return sorted(terms, key=height, reverse=True)


def _sum(terms: list[_Term]) -> str:
    terms = _ordered(terms)
    if len(terms) == 2 and terms[0][0] < 0 < terms[1][0]:
        terms.reverse()
    return _joined(_product(c, powers, {}) for c, powers in terms)


def _joined(terms: Iterable[str]) -> str:
    first, *rest = terms
    return first + "".join(f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in rest)


def _product(coefficient: fmpq, monomial: _Monomial, sums: Mapping[str, fmpq]) -> str:
    """coefficient · monomial · Π sum^exponent, with negative rational powers under one stroke."""
    factors = _merged(monomial, sums)
    if coefficient == 1 and [exponent for _, exponent in factors] == [1]:
        return factors[0][0]
    above, below = [], []
    for base, exponent in factors:
        if isinstance(exponent, fmpq) and exponent < 0:
            below.append(_power(base, -exponent))
        else:
            above.append(_power(base, exponent))
    if abs(coefficient.p) != 1 or not above:
        above.insert(0, str(abs(coefficient.p)))
    if coefficient.q != 1:
        below.insert(0, str(coefficient.q))
    text = "*".join(above)
    if below:
        text += f"/{below[0]}" if len(below) == 1 else f"/({'*'.join(below)})"
    return f"-{text}" if coefficient < 0 else text


def _merged(monomial: _Monomial, sums: Mapping[str, fmpq]) -> list[tuple[str, Scalar]]:
    """Bases and exponents, with √2·√5 as √10, t^p/t as t^(p - 1), and a single exp(...)."""
    numbers = defaultdict[fmpq, fmpq](lambda: fmpq(1))
    exponents = defaultdict[str, "Scalar"](fmpq)
    logarithm: Scalar = fmpq(0)
    monomial = _under_one_root(monomial, exponents)
    for generator in sorted(monomial, key=_rank):
        exponent, arguments = monomial[generator], generator.arguments
        if generator.kind == "exp":
            logarithm += arguments[0] * exponent
        elif generator.kind == "power":
            exponents[str(arguments[0])] += arguments[1] * exponent
        elif generator.kind == "radicand" and isinstance(arguments[0], fmpq):
            numbers[exponent] *= arguments[0]
        else:
            exponents[generator.text] += exponent
    for text, exponent in sums.items():
        exponents[text] += exponent
    if logarithm:
        exponents[f"exp({logarithm})"] = fmpq(1)
    factors = [*((str(base), n) for n, base in numbers.items()), *exponents.items()]
    return [(base, exponent) for base, exponent in factors if exponent]


def _under_one_root(monomial: _Monomial, exponents: dict[str, Scalar]) -> _Monomial:
    """The monomial without √μ/√L, which goes into `exponents` as √(μ/L)."""
    half = fmpq(1, 2)
    parameters = (g for g in monomial if g.kind == "symbol" and g.name not in ("t", "k"))
    roots = {g: 2 * monomial[g] for g in parameters if abs(monomial[g]) == half}
    if len(roots) < 2:
        return monomial
    side = max(roots.values())
    exponents[_product(fmpq(1), {g: n * side for g, n in roots.items()}, {})] = side * half
    return {g: n for g, n in monomial.items() if g not in roots}


def _power(base: str, exponent: Scalar) -> str:
    if exponent == 1:
        return f"({base})" if " " in outermost(base) else base
    return f"sqrt({base})" if exponent == fmpq(1, 2) else _raised(base, str(exponent))


def _raised(base: str, exponent: str) -> str:
    name = re.sub(r"\[k([-+][0-9]+)?\]$", "", outermost(base))
    base = base if name.isidentifier() or base.isdecimal() else f"({base})"
    return f"{base}^{exponent}" if re.fullmatch(r"\w+", exponent) else f"{base}^({exponent})"


def outermost(text: str) -> str:
    """The text without what it has in brackets."""
    while (shorter := re.sub(r"\([^()]*\)", "", text)) != text:
        text = shorter
    return text
