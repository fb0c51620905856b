"""Exact formulas and certificates in floating point, at one time. Nothing here proves anything."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import TIME, Scalar, all_generators_in, depends_on_step, symbols_in, varies
from ctlyap.builders.assembly import OPERATIONS, Table
from ctlyap.builders.conditions import FLOOR, Term, Unknown
from ctlyap.builders.second_stage import as_second
from ctlyap.errors import ModelError
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify
from ctlyap.sdp.cone import Floats

type Evaluator = Callable[[Scalar, float], float]
"""Gives a scalar at one time or step."""
type MatrixInTime = Callable[[float], Floats]


def value_at(value: Scalar, time: float) -> float:
    """A scalar at one time, as a float."""
    if strangers := symbols_in(value) - {TIME}:
        name = min(symbol.name for symbol in strangers)
        raise ModelError(f"the certificate holds the symbol {name}: give it a value")
    if isinstance(value, fmpq):
        return float(value)
    return float(ball_at(value, time))


def ball_at(value: Scalar, time: float) -> arb:
    """The same as a ball, which cannot overflow. Integrals are taken by quadrature in floats."""
    known = {"t": float(time)}
    for generator in (g for g in all_generators_in(value) if g.kind == "integral"):
        from scipy.integrate import quad

        integrand, start, end = generator.arguments
        ends = value_at(start, time), value_at(end, time)
        known[generator.text] = quad(partial(value_at, integrand), *ends, limit=200)[0]
    return balls.tight_enclosure(value, known)


def numbers_of(setting: Setting, ends: float = math.inf) -> Evaluator:
    """What gives the setting's coefficients. Those with no value, from step `ends` on, are NaN."""
    sequences = setting.sequences
    if sequences is None:
        return value_at

    @lru_cache(maxsize=4096)
    def at_step(value: Scalar, step: float) -> float:
        try:
            return float(sequences.at(value, int(step)))
        except ModelError:
            if step < ends:
                raise
            return math.nan

    return at_step


def matrix_in_time(matrix: Matrix, number: Evaluator = value_at) -> MatrixInTime:
    """A matrix of formulas as a function of t or k. Callers must not write to a value."""
    entries = np.ndenumerate(matrix)
    varying = {place: entry for place, entry in entries if varies(entry) or depends_on_step(entry)}
    constant = np.zeros(matrix.shape)
    for place, entry in np.ndenumerate(matrix):
        if place not in varying:
            constant[place] = value_at(entry, 0)

    # An integrator asks for each time more than once, and the report for its own times again.
    @lru_cache(maxsize=1024)
    def at(time: float) -> Floats:
        result = constant.copy()
        for place, entry in varying.items():
            result[place] = number(entry, time)
        return result

    return at if varying else lambda _: constant


def verified(found: object) -> Certificate:
    """A certificate that verifies, from itself or from a result that holds it."""
    certificate = getattr(found, "certificate", found)
    if not isinstance(certificate, Certificate):
        raise ModelError("a certificate is needed, or a result whose status is proved")
    if certificate.setting.ranges:
        raise ModelError("this certificate is about a range: give each parameter a number")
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


class ConditionAt:
    """One condition of a certificate in floats, at one time or step, without the scale of V."""

    def __init__(self, certificate: Certificate, condition: str, time: float = 0.0) -> None:
        template, signals, _ = certificate.inequalities
        place = [c.name for c in template.conditions].index(condition)
        self.template = template
        self.condition = template.conditions[place]
        self._number = number = numbers_of(certificate.setting)
        self.signals = matrix_in_time(signals[place], number)(time)
        self.factors = np.array([number(factor, time) for factor in certificate.factors])
        self.values = {u: number(value, time) for u, value in certificate.values.items()}
        self._certificate, self._time = certificate, time

    def total(self, terms: Iterable[Term], weight: float | None = None) -> Quantity:
        """The sum of the terms, with each unknown at its value or else at `weight`."""
        table = Table(list(terms))
        values, number = self._certificate.values, self._number
        operands = [
            number(OPERATIONS[how](values[unknown]), self._time) if weight is None else weight
            for unknown, how in table.operands
        ]
        coefficients = np.array([number(c, self._time) for c in table.coefficient])
        totals = table.totals(np.array(operands), self.factors, coefficients)
        c, C = table.split(totals, len(self.condition.values), len(self.signals))
        M = self.signals.T @ C @ self.signals
        return Quantity((M + M.T) / 2, c)

    def inequalities(self) -> dict[Unknown, Quantity]:
        """For each multiplier, the quantity that the class keeps nonnegative, or a search at 0."""
        terms = defaultdict(list)
        for term in self.condition.terms:
            if term.unknown.group == self.condition.name:
                terms[term.unknown].append(term)
        return {multiplier: self.total(own, weight=-1.0) for multiplier, own in terms.items()}

    @property
    def lyapunov(self) -> Quantity:
        """V."""
        return self.total(t for t in self.template.conditions[0].terms if t.unknown.in_function)

    @property
    def functions(self) -> list[Quantity]:
        """V, and in two stages also W. The largest of them bounds the measure."""
        V = [term for term in self.template.conditions[0].terms if term.unknown.in_function]
        has_second = self._certificate.second_rate is not None
        return list(map(self.total, [V, as_second(V)] if has_second else [V]))

    @property
    def floor(self) -> Quantity:
        """c times the measure."""
        terms = (t for c in self.template.conditions[:2] for t in c.terms if t.unknown == FLOOR)
        return self.total(terms, weight=-self.values[FLOOR])
