"""The exact verifier: the only source of the word "proved". It uses no engine and no float."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.builders.conditions import Condition, Unknown
from ctlyap.checker import Verification
from ctlyap.proof.certificate import Certificate


def verify(certificate: Certificate) -> Verification:
    """Check that V ≥ c·measure with c ≥ 0, and that V decreases as the certificate says."""
    if certificate.timing is None:
        fault = _fault(certificate)
    else:
        from ctlyap.proof.varying import fault_in_formulas

        fault = fault_in_formulas(certificate)
    return Verification("refuted", fault) if fault else Verification("proved")


def factors_of(certificate: Certificate) -> tuple[Any, ...]:
    """What the terms' factors stand for: 1, θ and the constants of the classes."""
    system = certificate.setting.system
    theta = (
        certificate.decay ** (2 + 2 * len(system.later)) if system.discrete else certificate.decay
    )
    return fmpq(1), theta, *certificate.inequalities.constants


def _fault(certificate: Certificate) -> str:
    setting, decay = certificate.setting, certificate.decay
    if setting.symbolic or setting.system.noise is not None:
        return "this model needs a proof in formulas"
    if decay < 0 or (
        certificate.goal != "contraction" and (decay != 1 or not setting.system.discrete)
    ):
        return f"the rate {decay} does not fit this kind of proof"
    template, signals, _ = certificate.inequalities
    for unknown in template.unknowns:
        if unknown.sign != "free" and certificate.values[unknown] < 0:
            return f"{unknown.group}: {unknown.name} is negative"
    factors = _whole(factors_of(certificate))
    for condition, basis in zip(template.conditions, signals, strict=True):
        weights, gram, _ = _in_integers(condition, basis, certificate.values, factors)
        for name, weight in zip(condition.values, weights, strict=True):
            if weight:
                return f"{name} does not cancel in the {condition.name} condition"
        if not is_semidefinite(gram):
            return f"the matrix of the {condition.name} condition is not positive semidefinite"
    return ""


def evaluate(
    condition: Condition, signals: Matrix, values: Mapping[Unknown, fmpq], factors: Sequence[fmpq]
) -> tuple[list[fmpq], fmpq_mat]:
    """The coefficient of each function value, and the matrix of the rest in the basis."""
    weights, gram, denominator = _in_integers(condition, signals, values, _whole(factors))
    return weights, fmpq_mat(gram) / denominator


def _in_integers(
    condition: Condition,
    signals: Matrix,
    values: Mapping[Unknown, fmpq],
    factors: tuple[Matrix, int],
) -> tuple[list[fmpq], fmpz_mat, Any]:
    """The same, with the matrix as integers over a positive denominator."""
    if not any(term.form for term in condition.terms):
        return [], fmpz_mat(0, 0), 1
    unknowns, keys, (places, kinds, coefficients, starts) = _sums(condition)
    (own, a), (shared, b), (terms, c) = _whole([values[u] for u in unknowns]), factors, coefficients
    totals = np.add.reduceat(own[places] * shared[kinds] * terms, starts).tolist()
    products, weights = fmpz_mat(len(signals), len(signals)), [fmpq(0)] * len(condition.values)
    for key, total in zip(keys, totals, strict=True):
        if len(key) == 2:
            products[key] = total
        elif total:
            weights[key[0]] = fmpq(total, a * b * c)
    basis, d = matrices.to_flint(signals).numer_denom()
    gram = basis.transpose() * products * basis
    return weights, gram + gram.transpose(), 2 * a * b * c * d * d


def _whole(numbers: Sequence[fmpq]) -> tuple[Matrix, int]:
    """Numerators over one denominator. Integers add far sooner than fractions do."""
    bottoms = [int(number.denominator) for number in numbers]
    common, pairs = math.lcm(*set(bottoms)), zip(numbers, bottoms, strict=True)
    return np.array([int(n.numerator) * (common // d) for n, d in pairs], dtype=object), common


@lru_cache(maxsize=64)
def _sums(condition: Condition) -> tuple[list[Unknown], list[tuple[int, ...]], tuple[Any, ...]]:
    """A condition's unknowns and keys, and its terms in the order of the keys."""
    place = {u: k for k, u in enumerate(dict.fromkeys(term.unknown for term in condition.terms))}
    terms = (
        (key, place[u], factor, c) for u, factor, form in condition.terms for key, c in form.items()
    )
    keys, places, kinds, coefficients = zip(*sorted(terms), strict=True)
    starts = [i for i, key in enumerate(keys) if not i or key != keys[i - 1]]
    columns = (np.array(places), np.array(kinds), _whole(coefficients), np.array(starts))
    return list(place), [keys[i] for i in starts], columns
