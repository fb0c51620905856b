"""Whether the claim, from which the sentence is written, follows from the conditions."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from . import statement
from .algebra import matrix, rational, require, times, whole
from .conditions import Proof


def check_claim(data: Any, proof: Proof) -> None:
    """Refute it unless its V, range, constant, variance and rate are the proved ones."""
    claim = data["claim"]
    _check_names(data)
    stated = [(rational(c), term) for c, term in claim["V"]]
    require(stated == _terms(data, proof), "the V of the claim is not the one that is proved")
    _check_range(data, proof)
    if claim["constant"] is not None:
        require(rational(claim["constant"]) * proof.floor >= 1, "the constant is too small")
    convex = all(f.low is not None and f.low >= 0 for f in proof.components.values())
    averages = proof.goal == "best" and (convex or data["measure"] == "distance")
    require(claim["average"] is averages, "only a convex measure bounds the average iterate")
    _check_noise(data, proof)
    _check_rate(data, proof)


def _check_names(data: Any) -> None:
    """A name is printed as it stands, so it must be a name, and that of one thing."""
    claim, system = data["claim"], data["system"]
    labels = [*system["states"], *system["outputs"], system["measured"]]
    names = [*(name for name, _, _ in labels), *data["classes"]]
    names += [name.partition("[")[0] for name, _ in claim["where"]]
    own = [claim["function"], *([claim["noise"]["symbol"]] if claim["noise"] else [])]
    require(all(name.isidentifier() for name in names + own), "a name is not a plain word")
    clash = len(set(own)) < len(own) or set(own) & {*names, "t", "k", "noise"}
    require(not clash, "a name has two meanings")


def _terms(data: Any, proof: Proof) -> list[tuple[Fraction, str]]:
    """The nonzero terms of V: its values by step and oracle, and then its products."""
    system, history = data["system"], proof.history
    names = [statement.vector_name(data, label, -history) for label in system["states"]]
    for step in range(history + 1):
        names += [statement.vector_name(data, label, step - history) for label in system["outputs"]]
    held = names if system["discrete"] else names[: proof.system.size]
    require(data["lyapunov"]["vectors"] == held, "the vectors of P are misnamed")
    terms = [
        (weight, statement.value_name(data, system["outputs"][j], step - history))
        for (step, j), weight in sorted(proof.weights.items())
    ]
    for i, first in enumerate(held):
        terms.append((proof.P[i][i], f"|{first}|^2"))
        terms += [(2 * proof.P[i][j], f"<{first}, {held[j]}>") for j in range(i + 1, len(held))]
    return [(c, term) for c, term in terms if c]


def _check_range(data: Any, proof: Proof) -> None:
    """V is known once it has its history, and the system describes the method after `transient`."""
    claim = data["claim"]
    require(whole(claim["period"], proof.period) == proof.period, "the period is not the cycle's")
    steady = claim["start"] is None and claim["pole"] is False and claim["symbols"] == []
    require(steady, "constants have no pole and no symbol")
    first, transient = rational(claim["first"]), whole(data["system"]["transient"], 100)
    if proof.system.discrete:
        aligned = first == proof.history + transient and transient % proof.period == 0
        require(aligned and claim["until"] is None, "the proof does not cover the claimed steps")
    else:
        require(first >= 0 and not transient, "the first time is negative")


def _check_noise(data: Any, proof: Proof) -> None:
    """Itô's formula adds at most σ²·I to V', where n is the noise's column and

    I = nᵀPn + Σ weight·(point·n)²·curvature/2, with each negative term left out.

    Then E V ≤ V(t0)·exp(−τ·s) + σ²·I·(1 − exp(−τ·s))/τ with s = t − t0, or V(t0) + σ²·I·s.
    """
    noise, column = data["claim"]["noise"], data["system"]["noise"]
    if column is None or data["claim"]["constant"] is None:
        require(noise is None, "the claim has a variance, but no noise or no bound")
        return
    require(not proof.system.discrete, "only a flow has noise")
    size, (phase,) = proof.system.size, proof.system.phases
    n = [[entry] for entry in matrix([column], size)[0]]
    Pn = [times(row, n, 1) for row in proof.P]
    added = max(times([entry for (entry,) in n], Pn, 1)[0], 0)
    for (_, j), weight in proof.weights.items():
        f, (reach,) = (
            proof.components[proof.system.components[j]],
            times(phase.points[j][:size], n, 1),
        )
        if weight and reach:
            curvature = f.L if weight > 0 else f.low
            require(curvature is not None, "the noise needs a bound on the curvature")
            added += max(weight * reach**2 * (curvature or 0) / 2, 0)
    covered = rational(noise["variance"]) * proof.floor * (proof.decay or 1)
    require(covered >= added, "the variance is too small")


def _check_rate(data: Any, proof: Proof) -> None:
    claim, discrete = data["claim"], proof.system.discrete
    bounded = claim["constant"] is not None and claim["until"] is None
    falls = proof.goal != "contraction" or (proof.decay < 1 if discrete else proof.decay > 0)
    require(claim["converges"] is (bounded and falls), "`converges` does not follow")
    if data["lyapunov"]["time"] is None:
        require(rational(data["lyapunov"]["decay"]) == proof.decay, "the rate is given twice")
    if data["rate"] is None:
        require(data["kind"] in ("lyapunov", "formula"), "this kind needs a rate")
        return
    linear = "geometric" if discrete else "exponential"
    kind = linear if proof.goal == "contraction" else "polynomial"
    fits = bounded and data["kind"] == kind and rational(data["rate"]) == proof.decay
    require(fits, "the rate is not the one that is proved")
