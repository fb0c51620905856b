"""The exact verifier: the only source of the word "proved". It uses no engine and no float."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from flint import fmpq, fmpq_mat

from ctlyap.builders.conditions import Condition, Unknown
from ctlyap.model import matrices
from ctlyap.model.matrices import Matrix
from ctlyap.proof.certificate import Certificate


@dataclass(frozen=True)
class Verification:
    """The verifier's verdict, and for a refutation the first thing that fails."""

    status: Literal["proved", "refuted"]
    reason: str = ""


def verify(certificate: Certificate) -> Verification:
    """Check that V ≥ c·measure with c > 0, and that V decreases at the certificate's rate."""
    fault = _fault(certificate)
    return Verification("refuted", fault) if fault else Verification("proved")


def _fault(certificate: Certificate) -> str:
    rate, discrete = certificate.rate, certificate.setting.system.discrete
    if not (0 <= rate < 1 if discrete else rate > 0):
        return f"the rate {rate} does not show convergence"
    template, signals, constants = certificate.inequalities
    for unknown in template.unknowns:
        value = certificate.values[unknown]
        if unknown.sign != "free" and (value <= 0 if unknown.sign == "positive" else value < 0):
            return f"{unknown.group}: {unknown.name} is not {unknown.sign}"
    factors = (fmpq(1), rate**2 if discrete else rate, *constants)
    for condition, basis in zip(template.conditions, signals, strict=True):
        weights, gram = evaluate(condition, basis, certificate.values, factors)
        for name, weight in zip(condition.values, weights, strict=True):
            if weight:
                return f"{name} does not cancel in the {condition.name} condition"
        if not positive_semidefinite(gram):
            return f"the matrix of the {condition.name} condition is not positive semidefinite"
    return ""


def evaluate(
    condition: Condition, signals: Matrix, values: Mapping[Unknown, fmpq], factors: Sequence[fmpq]
) -> tuple[list[fmpq], fmpq_mat]:
    """The coefficient of each function value, and the matrix of the rest in the basis."""
    total: dict[tuple[int, ...], fmpq] = {}
    for unknown, factor, form in condition.terms:
        weight = values[unknown] * factors[factor] if factor else values[unknown]
        for key, coefficient in form.items():
            total[key] = total[key] + weight * coefficient if key in total else weight * coefficient
    products = fmpq_mat(len(signals), len(signals))
    for key, coefficient in total.items():
        if len(key) == 2:
            products[key] = coefficient
    basis = matrices.to_flint(signals)
    gram = basis.transpose() * products * basis
    weights = [total.get((i,), fmpq(0)) for i in range(len(condition.values))]
    return weights, (gram + gram.transpose()) / 2


def positive_semidefinite(matrix: fmpq_mat) -> bool:
    """For symmetric M: det(sI + M) has no root s > 0 exactly when no coefficient is negative."""
    numerators, _ = matrix.numer_denom()
    return all(coefficient >= 0 for coefficient in (-numerators).charpoly().coeffs())
