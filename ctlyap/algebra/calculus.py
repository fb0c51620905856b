"""Substitution, the shift in k, the derivative and the integral of a scalar."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from flint import fmpq, fmpq_mpoly

from ctlyap.algebra import balls
from ctlyap.algebra.functions import (
    exp,
    is_plainly_positive,
    log,
    power,
    trigonometric,
)
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.polynomials import factored
from ctlyap.algebra.ring import (
    STEP,
    TIME,
    Formula,
    Generator,
    K,
    Scalar,
    T,
    cycle,
    generators_in,
    summands,
    symbols_in,
    term,
    varies,
)
from ctlyap.errors import ModelError


def substitute(value: Scalar, images: Mapping[Generator, Scalar]) -> Scalar:
    """The value with these generators replaced. `ModelError` if it is not defined there."""
    if not isinstance(value, Formula):
        return value
    top, bottom = substitute_apart(value, images)
    return top * power(bottom, -ONE)


def substitute_apart(value: Formula, images: Mapping[Generator, Scalar]) -> tuple[Scalar, Scalar]:
    """The same for the numerator and for the denominator, either of which may then be 0."""
    field = value.field
    if not field.has_roots and all(g in images for g in field.generators):
        numbers = [number for g in field.generators if isinstance(number := images[g], fmpq)]
        if len(numbers) == len(field.generators):
            return value.top(*numbers), value.bottom(*numbers)
    raised = [_powers(generator, images) for generator in field.generators]
    roots = [field.roots[generator] for generator in field.generators]

    def evaluated(polynomial: fmpq_mpoly) -> Scalar:
        total: Scalar = ZERO
        for powers, c in polynomial.terms():
            factors = zip(raised, powers, roots, strict=True)
            total += math.prod((to(fmpq(n, root)) for to, n, root in factors if n), start=c)
        return total

    return evaluated(value.top), evaluated(value.bottom)


def _powers(generator: Generator, images: Mapping[Generator, Scalar]) -> Callable[[fmpq], Scalar]:
    """n ↦ generator^n after the substitution. An exponent is multiplied before it is applied."""
    if generator in images or generator.kind not in ("exp", "power"):
        return partial(power, _rebuilt(generator, images))
    *base, exponent = (substitute(argument, images) for argument in generator.arguments)
    if not base:
        return lambda n: exp(exponent * n)
    if not base[0] and not exponent:
        raise ModelError("0^0 is not defined")
    return lambda n: power(base[0], exponent * n)


def _rebuilt(generator: Generator, images: Mapping[Generator, Scalar]) -> Scalar:
    if generator in images:
        return images[generator]
    if generator.kind == "term" and STEP in images:
        if not isinstance(later := generator.arguments[0] + images[STEP] - K, fmpq):
            raise ModelError(f"{generator.text} has no value without its sequence")
        return term(generator.name, int(later.p))
    if generator.kind == "integral":
        integrand, start, end = generator.arguments
        integrand = substitute(integrand, {g: v for g, v in images.items() if g != TIME})
        end = substitute(end, images)
        return ZERO if end == start else Generator("integral", (integrand, start, end)) ** 1
    arguments = [substitute(argument, images) for argument in generator.arguments]
    match generator.kind:
        case "radicand":
            return arguments[0]
        case "log":
            return log(*arguments)
        case "sin" | "cos" | "tan":
            return trigonometric(generator.kind, *arguments)
    return generator**1


def at(value: Scalar, time: Scalar) -> Scalar:
    """The value at t = time."""
    return substitute(value, {TIME: time}) if varies(value) else value


def value_at(value: Scalar, time: fmpq) -> Scalar | None:
    """The value at a time, or None if it is not surely defined there."""
    if not isinstance(value, Formula):
        return value
    try:
        top, bottom = substitute_apart(value, {TIME: time})
        if not (bottom if symbols_in(bottom) else balls.sign(bottom)):
            return None
    except ModelError:
        return None
    return top / bottom


def phases(value: Scalar) -> tuple[Scalar, ...]:
    """The values that a cycle takes in turn; and any other scalar alone."""
    if isinstance(value, Formula) and value.field.has_cycles:
        return value.field.generators[0].arguments
    return (value,)


def at_step(value: Scalar, step: int) -> Scalar:
    """The value of a cycle at one step; and any other scalar as it is."""
    values = phases(value)
    return values[step % len(values)]


def shift(value: Scalar, steps: int) -> Scalar:
    """The value at step k + steps."""
    if not steps or not isinstance(value, Formula):
        return value
    field = value.field
    if field.generators == [STEP] and not field.has_roots:
        later = field.context.gen(0) + steps
        return field.quotient(value.top.compose(later), value.bottom.compose(later))
    if field.has_cycles:
        return cycle([at_step(value, k + steps) for k in range(len(phases(value)))])
    if any(STEP in generator.symbols for generator in field.generators):
        return substitute(value, {STEP: K + steps})
    return value


def derivative(value: Scalar) -> Scalar:
    """d/dt."""
    if not isinstance(value, Formula):
        return ZERO
    field, top, bottom = value.field, value.top, value.bottom
    total: Scalar = ZERO
    for place, generator in enumerate(field.generators):
        if TIME in generator.symbols:
            slope = top.derivative(place) * bottom - top * bottom.derivative(place)
            total += field.quotient(slope, bottom**2) * _slope(generator, field.roots[generator])
    return total


def log_derivative(value: Scalar) -> Scalar:
    """value'/value."""
    return derivative(value) / value


@lru_cache(maxsize=1024)
def _slope(generator: Generator, root: int) -> Scalar:
    """The derivative of generator^(1/root)."""
    share = fmpq(1, root)
    if generator == TIME:
        return generator ** (share - 1) * share
    u = generator.arguments[0]
    match generator.kind:
        case "radicand":
            return generator**share * log_derivative(u) * share
        case "exp":
            return generator**share * derivative(u) * share
        case "power":
            return generator**share * derivative(generator.arguments[1] * log(u)) * share
        case "log":
            return log_derivative(u)
        case "sin":
            return trigonometric("cos", u) * derivative(u)
        case "cos":
            return -trigonometric("sin", u) * derivative(u)
        case "tan":
            return (1 + generator**2) * derivative(u)
    end = generator.arguments[2]
    return at(u, end) * derivative(end)


def natural_offset(*values: Scalar) -> fmpq:
    """The a for which these are most likely to be sums of powers of t + a."""
    offsets = set()
    for value in values:
        if not isinstance(value, Formula):
            continue
        if value.field.clock is not None:
            return value.field.offset
        for generator in value.field.generators:
            if generator.kind == "power" and isinstance(a := generator.arguments[0] - T, fmpq):
                return a
        if value.field.roots.get(TIME) == 1 and not value.field.has_roots:
            factors = (value.field.quotient(part) for part, _ in value.bottom.factor()[1])
            shifts = (factor / derivative(factor) - T for factor in factors if varies(factor))
            offsets |= {a for a in shifts if isinstance(a, fmpq)}
    return offsets.pop() if len(offsets) == 1 else ZERO


def integral(integrand: Scalar, start: fmpq = ZERO) -> Scalar:
    """The integral from `start` to t: in closed form where `antiderivative` finds one."""
    primitive = antiderivative(integrand)
    if primitive is None:
        factor = _constant_factor(integrand)
        return factor * Generator("integral", (integrand / factor, start, T)) ** 1
    return primitive - at(primitive, start)


def _constant_factor(value: Scalar) -> Scalar:
    """Its positive factors that do not vary. Without them, its multiples share one integral."""
    assert isinstance(value, Formula)
    found: Scalar = ONE
    for polynomial, side in ((value.top, 1), (value.bottom, -1)):
        content, factors = factored(polynomial)
        found *= abs(content) ** side
        for part, count in factors:
            factor = value.field.quotient(part)
            if not varies(factor) and is_plainly_positive(factor):
                found *= factor ** (count * side)
    return found


def antiderivative(integrand: Scalar) -> Scalar | None:
    """A function with that derivative, if each term is a power of s = t + a, alone or times
    log s, or a whole power times exp, sin or cos of a linear function.
    """
    for offset in dict.fromkeys([natural_offset(integrand), ZERO]):
        parts = [_primitive(term) for term in _terms_in_time(at(integrand, T - offset))]
        found = [part for part in parts if part is not None]
        if len(found) == len(parts):
            return at(sum(found, ZERO), T + offset)
    return None


def _terms_in_time(value: Scalar) -> list[Scalar]:
    """Its summands, in which a denominator that does not vary counts as a factor."""
    if not isinstance(value, Formula):
        return summands(value)
    field = value.field
    bottom = field.quotient(value.bottom)
    return [term / bottom for term in summands(field.quotient(value.top))]


def _primitive(term: Scalar) -> Scalar | None:
    """An antiderivative of one term."""
    exponent = T * log_derivative(term)
    if not varies(exponent):
        return _primitive_of_power(term, exponent)
    for generator in generators_in(term):
        if generator == Generator("log", (T,)) and _is_power(factor := term / log(T)):
            # By parts, with F' = factor: ∫ factor·log t = F·log t − ∫ F/t.
            if not varies(factor * T):
                return factor * T * log(T) ** 2 / 2
            outer = _primitive(factor)
            inner = outer and _primitive(outer / T)
            return outer and inner and outer * log(T) - inner
    wave = _wave_in(term)
    return None if wave is None else _by_parts(term / wave, wave)


def _is_power(value: Scalar) -> bool:
    return not varies(T * log_derivative(value))


def _primitive_of_power(term: Scalar, exponent: Scalar) -> Scalar | None:
    """Of c·t^exponent. No one formula covers symbols at which the exponent may be −1."""
    if exponent == -1:
        return term * T * log(T)

    above = exponent + 1
    is_constant = not any(generator.symbols for generator in generators_in(above))
    if is_constant or is_plainly_positive(above) or is_plainly_positive(-above):
        return term * T / above
    return None


def _wave_in(term: Scalar) -> Scalar | None:
    """The factor exp(a·t), sin(a·t + b) or cos(a·t + b) without which the term is a power of t."""
    waves = [g for g in generators_in(term) if g.kind in ("sin", "cos") and TIME in g.symbols]
    if waves:
        is_linear = not varies(derivative(waves[0].arguments[0]))
        return waves[0] ** 1 if is_linear else None
    a = derivative(T * log_derivative(term))
    return None if varies(a) else exp(a * T)


def _by_parts(factor: Scalar, wave: Scalar) -> Scalar | None:
    """∫ p·w = p·W − ∫ p'·W for a monomial p. With w'' = c·w, W = w'/c."""
    degree = T * log_derivative(factor)
    if not (isinstance(degree, fmpq) and degree.q == 1 and degree >= 0):
        return None
    c = derivative(derivative(wave)) / wave
    total: Scalar = ZERO
    while factor:
        wave = derivative(wave) / c
        total += factor * wave
        factor = -derivative(factor)
    return total
