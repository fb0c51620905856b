"""Powers, exponentials, logarithms and sines of scalars.

Each is split into as few generators as possible, so that the ring can see that
exp(2t + 1) = e·exp(t)², √(4μ) = 2√μ and exp(p·log t) = t^p.
"""

import math
from collections.abc import Iterator
from typing import Literal

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra.numbers import ONE, ZERO, exact_power
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ring import STEP, TIME, Field, Formula, Generator, Scalar, summands
from ctlyap.errors import ModelError

PI = Generator("pi") ** 1

_MOST_EXPANDED = 200


def power(base: Scalar, exponent: Scalar) -> Scalar:
    """base^exponent. Unless the exponent is whole, the base must not be negative."""
    if isinstance(exponent, fmpq):
        if isinstance(base, fmpq) and (exact := exact_power(base, exponent)) is not None:
            return exact
        is_sum = isinstance(base, Formula) and not is_monomial(base)
        if (
            exponent.q == 1
            and abs(exponent) > _MOST_EXPANDED
            and is_sum
            and is_plainly_positive(base)
        ):
            return Generator("power", (base, ONE)) ** exponent
        if exponent.q == 1:
            return base ** int(exponent)
    if not base:
        if is_plainly_positive(exponent):
            return ZERO
        raise ModelError("division by zero")
    result: Scalar = ONE
    for generator, multiple in _positive_factors(base):
        result *= _generator_power(generator, exponent * multiple)
    return result


def exp(argument: Scalar) -> Scalar:
    """The exponential."""
    result: Scalar = ONE
    for multiple, term in _terms(argument):
        logarithm = _logarithm_in(term)
        if logarithm is None:
            result *= Generator("exp", (term,)) ** multiple
        else:
            result *= power(logarithm.arguments[0], term / logarithm**1 * multiple)
    return result


def log(argument: Scalar) -> Scalar:
    """The natural logarithm."""
    if isinstance(argument, fmpq):
        if argument <= 0:
            raise ModelError("log needs a positive number")
        if argument <= 1:
            return ZERO if argument == 1 else -log(1 / argument)
    elif _is_exponential(argument):
        exponents = (g.arguments[0] * multiple for g, multiple in exponents_in(argument))
        return sum(exponents, log(_coefficient(argument)))
    return Generator("log", (argument,)) ** 1


def _is_exponential(value: Formula) -> bool:
    kinds = {generator.kind for generator in value.field.generators}
    return kinds == {"exp"} and is_monomial(value) and is_plainly_positive(value)


def trigonometric(name: Literal["sin", "cos", "tan"], argument: Scalar) -> Scalar:
    """The sine, cosine or tangent."""
    quarters = argument * 2 / PI
    if isinstance(quarters, fmpq) and quarters.q == 1:
        sine, cosine = ((0, 1), (1, 0), (0, -1), (-1, 0))[int(quarters) % 4]
        if name == "tan" and not cosine:
            raise ModelError("division by zero")
        return fmpq(cosine if name == "cos" else sine)
    if _coefficient(argument) < 0:
        mirrored = trigonometric(name, -argument)
        return mirrored if name == "cos" else -mirrored
    return Generator(name, (argument,)) ** 1


def is_monomial(value: Formula) -> bool:
    """Whether it is a number times powers of generators."""
    return len(value.top) == len(value.bottom) == 1


def exponents_in(monomial: Formula) -> Iterator[tuple[Generator, fmpq]]:
    """Each generator of a monomial, with its exponent."""
    field, (above,), (below,) = monomial.field, monomial.top.monoms(), monomial.bottom.monoms()
    for generator, n, m in zip(field.generators, above, below, strict=True):
        if n != m:
            yield generator, fmpq(n - m, field.roots[generator])


def is_plainly_positive(value: Scalar) -> bool:
    """Whether it is made of positive generators by sums, products and quotients alone."""
    if isinstance(value, fmpq):
        return value > 0
    return all(_is_positive_sum(part, value.field) for part in (value.top, value.bottom))


def _is_positive_sum(polynomial: fmpq_mpoly, field: Field) -> bool:
    used = (g for g, degree in zip(field.generators, polynomial.degrees(), strict=True) if degree)
    return all(g.is_positive for g in used) and all(c > 0 for c in polynomial.coeffs())


def _coefficient(value: Scalar) -> fmpq:
    return value.top.leading_coefficient() if isinstance(value, Formula) else value


def _terms(value: Scalar) -> Iterator[tuple[fmpq, Scalar]]:
    """The value as Σ multiple·term, with rational multiples and terms that split no further."""
    parts = summands(value)
    if len(parts) == 1:
        yield _coefficient(value), value / _coefficient(value)
        return
    for part in parts:
        yield from _terms(part)


def _logarithm_in(term: Scalar) -> Generator | None:
    """The one logarithm in the term, if it is a plain factor."""
    if isinstance(term, fmpq) or not is_monomial(term):
        return None
    match [(generator, n) for generator, n in exponents_in(term) if generator.kind == "log"]:
        case [(logarithm, 1)]:
            return logarithm
    return None


def _generator_power(generator: Generator, exponent: Scalar) -> Scalar:
    """A positive generator to any power."""
    if isinstance(exponent, fmpq):
        return generator**exponent
    if generator.kind == "exp":
        return exp(generator.arguments[0] * exponent)
    if generator.kind == "power":
        return power(generator.arguments[0], generator.arguments[1] * exponent)
    result: Scalar = ONE
    for multiple, term in _terms(exponent):
        part = generator if term == 1 else Generator("power", (generator**1, term))
        result *= part**multiple
    return result


def _positive_factors(base: Scalar) -> Iterator[tuple[Generator, fmpq]]:
    """The base as Π generator^multiple.

    Factors that are not plainly positive stay together, since only their product need be.
    """
    if isinstance(base, fmpq):
        if base < 0:
            raise ModelError("a negative number has no real root or fractional power")
        for whole, side in ((base.p, 1), (base.q, -1)):
            for prime, count in whole.factor_smooth(15):
                yield Generator("radicand", (fmpq(prime),)), fmpq(count * side)
        return
    unsigned: dict[int, Scalar] = {}
    content = ONE
    for polynomial, side in ((base.top, 1), (base.bottom, -1)):
        number, factors = _scalar_factors(polynomial, base.field)
        content *= number**side
        unsigned[side] = ONE
        for factor, count in factors:
            if is_monomial(factor) and is_plainly_positive(factor):
                yield from ((g, exponent * count * side) for g, exponent in exponents_in(factor))
            elif is_plainly_positive(factor):
                yield Generator("radicand", (factor,)), fmpq(count * side)
            else:
                unsigned[side] *= factor**count
    yield from _positive_factors(abs(content))
    # a/b = a·b/b², and both a·b and b² are polynomials that are not negative.
    top, bottom = unsigned[1] * content / abs(content), unsigned[-1]
    rest = [(top * bottom, -ONE)] if top in (1, -1) else [(top * bottom, ONE), (bottom**2, -ONE)]
    for radicand, multiple in rest:
        if isinstance(radicand, fmpq):
            yield from _positive_factors(radicand)
        else:
            yield Generator("radicand", (radicand,)), multiple


def _scalar_factors(polynomial: fmpq_mpoly, field: Field) -> tuple[fmpq, list[tuple[Formula, int]]]:
    """The content and the factors. One that is linear in t alone is t + a."""
    common = polynomial.term_content()
    factors = [(field.variable(k), int(n)) for k, n in enumerate(common.degrees()) if n]
    rest = field.quotient(polynomial / common)
    if isinstance(rest, Formula) and not rest.field.has_roots:
        parts = factored(rest.top)[1]
        factors += [(_monic_in_time(rest.field.quotient(part)), n) for part, n in parts]
    elif isinstance(rest, Formula):
        factors.append((rest / _coefficient(rest), 1))
    product = math.prod((factor**count for factor, count in factors), start=ONE)
    content = field.quotient(polynomial) / product
    assert isinstance(content, fmpq)
    return content, [(factor, count) for factor, count in factors if isinstance(factor, Formula)]


def _monic_in_time(factor: Scalar) -> Scalar:
    if not isinstance(factor, Formula) or factor.field.generators not in ([TIME], [STEP]):
        return factor
    return factor / _coefficient(factor) if factor.top.total_degree() == 1 else factor
