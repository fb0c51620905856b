"""The exact verifier: the only source of the word "proved". It uses no engine and no float."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from flint import fmpq, fmpq_mat

from ctlyap.builders.conditions import Condition, Unknown
from ctlyap.model import matrices
from ctlyap.model.matrices import Matrix
from ctlyap.proof.certificate import Certificate


@dataclass(frozen=True)
class Verification:
    """The verifier's verdict, and unless that is "proved", the first thing that fails."""

    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""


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
    factors = factors_of(certificate)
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
