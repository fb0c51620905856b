"""Exact formulas and certificates in floating point, at one time. Nothing here proves anything."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.builders.conditions import FLOOR, RATE, Term, Unknown
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import factors_of, verify
from ctlyap.sdp.cone import Floats


def in_time(value: Any, library: Any = math) -> Callable[[Any], Any]:
    """A rational or a formula as a function of t. With mpmath as `library`, nothing overflows."""
    if isinstance(value, fmpq | int) or not value.free_symbols:
        number = float(value)
        return lambda _: number
    if value.is_Symbol:
        if value.name != "t" and not value.is_Dummy:
            raise ModelError(f"the certificate holds the symbol {value}: give it a value")
        return lambda t: t
    if hasattr(value, "limits"):
        from scipy.integrate import quad

        inside, start = in_time(value.function, library), float(value.limits[0][1])
        return lambda t: quad(lambda s: float(inside(s)), start, float(t), limit=200)[0]
    parts = [in_time(argument, library) for argument in value.args]
    if value.is_Add or value.is_Mul:
        gather: Any = sum if value.is_Add else math.prod
        return lambda t: gather(part(t) for part in parts)
    function = pow if value.is_Pow else getattr(library, value.func.__name__)
    return lambda t: function(*(part(t) for part in parts))


def matrix_in_time(matrix: Matrix) -> Callable[[float], Floats]:
    """A matrix of rationals and formulas as a function of t."""
    varying = {i: in_time(e) for i, e in np.ndenumerate(matrix) if not isinstance(e, fmpq)}
    fixed = matrices.zeros(1, matrix.size).reshape(matrix.shape)
    for place, entry in np.ndenumerate(matrix):
        fixed[place] = 0 if place in varying else entry
    constant = fixed.astype(float)

    def at(time: float) -> Floats:
        result = constant.copy()
        for place, entry in varying.items():
            result[place] = entry(float(time))
        return result

    return at


def verified(found: Any) -> Certificate:
    """A certificate that verifies, from itself or from a result that holds it."""
    certificate = getattr(found, "certificate", found)
    if not isinstance(certificate, Certificate):
        raise ModelError("a certificate is needed, or a result whose status is proved")
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    return certificate


class Quantity(NamedTuple):
    """<matrix, Gram matrix of the basis> + weights·(function values)."""

    matrix: Floats
    weights: Floats

    def at(self, basis: Floats, values: Floats) -> float:
        """Its value, given each basis vector as a row."""
        return float(np.sum(basis * (self.matrix @ basis)) + self.weights @ values)


class Frozen:
    """One condition of a certificate at one time, with the scale of V divided out."""

    def __init__(self, certificate: Certificate, condition: str, time: float = 0.0) -> None:
        template, signals, _ = certificate.inequalities
        place = [c.name for c in template.conditions].index(condition)
        self.template, self.condition = template, template.conditions[place]
        self.signals = matrix_in_time(signals[place])(time)
        self.factors = [in_time(factor)(time) for factor in factors_of(certificate)]
        self.values = {u: in_time(value)(time) for u, value in certificate.values.items()}
        self._slopes: dict[Unknown, float] = {}
        if certificate.timing and not certificate.setting.system.discrete:
            from ctlyap.algebra.asymptotics import log_slope
            from ctlyap.algebra.formulas import derivative

            self.factors[RATE] = in_time(log_slope(certificate.timing.scale))(time)
            own = {u: value for u, value in certificate.values.items() if u.in_function}
            self._slopes = {u: in_time(derivative(value))(time) for u, value in own.items()}

    def total(self, terms: Iterable[Term], weight: float | None = None) -> Quantity:
        """The sum of the terms, with each unknown at its value or else at `weight`."""
        products = np.zeros((len(self.signals),) * 2)
        weights = np.zeros(len(self.condition.values))
        for unknown, factor, form in terms:
            size = (self.values[unknown] if weight is None else weight) * self.factors[factor]
            size += self._slopes.get(unknown, 0.0) * (factor == RATE)
            for key, coefficient in form.items():
                (products if len(key) == 2 else weights)[key] += size * float(coefficient)
        matrix = self.signals.T @ products @ self.signals
        return Quantity((matrix + matrix.T) / 2, weights)

    @property
    def lyapunov(self) -> Quantity:
        """V."""
        return self.total(t for t in self.template.conditions[0].terms if t.unknown.in_function)

    @property
    def floor(self) -> Quantity:
        """c times the measure."""
        terms = (t for c in self.template.conditions[:2] for t in c.terms if t.unknown == FLOOR)
        return self.total(terms, -self.values[FLOOR])
