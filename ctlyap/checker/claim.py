"""Whether the claim, from which the sentence is written, follows from the conditions.

This file has the claim of a proof in constants, and the parts that a proof in t shares with it.
"""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

from . import statement
from .algebra import Constants, Undecided, dot, matrix, rational, require, whole
from .conditions import Proof

if TYPE_CHECKING:
    from .parameters import Parameters
    from .ratios import Coefficient


def check_constants(data: Any, domain: Constants | Parameters) -> None:
    """Refute the certificate unless its conditions hold, and its claim follows."""
    claim = data["claim"]
    if claim["weight"] is not None:
        raise Undecided("only a proof in t or in k has a weight")
    floor, decay = domain.read(data["lyapunov"]["floor"]), domain.read_rate(claim["decay"])
    require(decay >= 0, "the rate is negative")
    proof = Proof(data, domain, decay)
    proof.check()
    check_common(data, proof)
    stated = [(domain.read(c), term) for c, term in claim["V"]]
    require(stated == terms_of(data, proof), "the V of the claim is not the one that is proved")
    if proof.second:
        stated = [(domain.read(c), term) for c, term in data["second_stage"]["W"]]
        require(stated == terms_of(data, proof.second), "W is not the one that is proved")
        is_plain = claim["constant"] is not None and data["system"]["noise"] is None
        require(is_plain, "two stages need a bound, and no noise")
    _check_range(data, proof)
    if claim["constant"] is not None:
        require(domain.read(claim["constant"]) * floor >= 1, "the constant is too small")
    _check_variance(data, proof, floor, decay)
    _check_rate(data, proof, domain, decay)
    if "rest_bound" in data:
        _check_from_rest(data, proof)


def _check_from_rest(data: Any, proof: Proof) -> None:
    require("ranges" not in data, "a proof for ranges has no constant from rest")
    require(data["rest_bound"]["least"] == "1", "a constant V has no weight")
    if proof.system.discrete:
        from .rest_bound import check_method_from_rest

        check_method_from_rest(data, proof)
    else:
        from .flow_from_rest import check_flow_from_rest

        check_flow_from_rest(data, proof, rational(data["lyapunov"]["floor"]))


def check_common(data: Any, proof: Proof) -> None:
    """The names, the period and the average, which mean the same in every domain."""
    claim = data["claim"]
    _check_names(data)
    if "squares" in data:
        _check_squares(data, proof)
    require(whole(claim["period"], proof.period) == proof.period, "the period is not the cycle's")
    convex = all(f.low is not None and f.low >= 0 for f in proof.components.values())
    is_convex = data["measure"] == "distance" or (convex and data["measure"] == "value")
    has_equal_weights = not claim.get("steps") or rational(claim["steps"]["power"]) == 1
    averages = proof.goal == "best" and is_convex and has_equal_weights
    require(claim["average"] is averages, "only a convex measure bounds the average iterate")


def _check_squares(data: Any, proof: Proof) -> None:
    """Σ weight·|Σ entry·vector|² must have the products of the claim's V."""
    names, read = data["lyapunov"]["vectors"], proof.domain.read
    weights = [read(weight) for weight, _ in data["squares"]]
    rows = matrix([row for _, row in data["squares"]], len(names), read)
    stated = {term: read(c) for c, term in data["claim"]["V"]}
    for i, first in enumerate(names):
        for j, second in enumerate(names[i:], i):
            entry = dot(weights, [row[i] * row[j] for row in rows])
            term, c = (f"|{first}|^2", entry) if i == j else (f"<{first}, {second}>", 2 * entry)
            require(not stated.get(term, 0) - c, "the squares do not add up to V")


def _check_names(data: Any) -> None:
    """A name is printed as it stands, so it must be a name, and that of one thing."""
    claim, system = data["claim"], data["system"]
    labels = [*system["states"], *system["outputs"], system["measured"]]
    names = [name.removesuffix("[0]") if system["discrete"] else name for name, _, _ in labels]
    names += data["classes"]
    names += [name.partition("[")[0] for name, _ in claim["where"]]
    own = [claim["function"]]
    if "second_stage" in data:
        own.append(data["second_stage"]["function"])
    if claim["noise"]:
        own.append(claim["noise"]["symbol"])
    require(all(name.isidentifier() for name in names + own), "a name is not a plain word")
    clash = len(set(own)) < len(own) or set(own) & {*names, "t", "k", "noise"}
    require(not clash, "a name has two meanings")


def terms_of(data: Any, proof: Proof) -> list[tuple[Coefficient, str]]:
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
    steady = claim["start"] is None and claim["pole"] is False
    require(steady, "constants have no pole")
    first, transient = rational(claim["first"]), whole(data["system"]["transient"], 100)
    if proof.system.discrete:
        aligned = first == proof.history + transient and transient % proof.period == 0
        require(aligned and claim["until"] is None, "the proof does not cover the claimed steps")
    else:
        require(first >= 0 and not transient, "the first time is negative")


def ito_terms(data: Any, proof: Proof) -> list[set[Coefficient]]:
    """Itô's formula adds at most σ²·I to V'. Each set is one term of I, which is its maximum:

    I = max(0, nᵀPn) + Σ max(0, a·(C·n)²·L/2, a·(C·n)²·μ/2)

    Here n is the noise's column. The sum is over the values a·f(C·z) in V, and the curvature of f
    lies between μ and L.
    """
    require(not proof.system.discrete, "only a flow has noise")
    size, (phase,) = proof.system.size, proof.system.phases
    (n,) = matrix([data["system"]["noise"]], size, proof.domain.read)
    terms = [[dot(n, [dot(row, n) for row in proof.P])]]
    for (_, j), weight in proof.weights.items():
        f = proof.components[proof.system.components[j]]
        reach = dot(phase.points[j][:size], n)
        share = weight * reach * reach / 2
        bounded_above = f.L is not None or proof.domain.is_nonnegative(-share)
        bounded_below = f.low is not None or proof.domain.is_nonnegative(share)
        require(bounded_above and bounded_below, "the noise needs a bound on the curvature")
        terms.append([share * curvature for curvature in (f.low, f.L) if curvature is not None])
    return [{Fraction(0), *candidates} for candidates in terms]


def _check_variance(data: Any, proof: Proof, floor: Fraction, decay: Fraction) -> None:
    """E V ≤ V(t0)·exp(−τ·s) + σ²·I·(1 − exp(−τ·s))/τ with s = t − t0, or V(t0) + σ²·I·s."""
    noise = data["claim"]["noise"]
    if data["system"]["noise"] is None or data["claim"]["constant"] is None:
        require(noise is None, "the claim has a variance, but no noise or no bound")
        return
    terms = ito_terms(data, proof)
    covered = rational(noise["variance"]) * floor
    if decay:
        covered *= decay
    added = sum(max(c for c in term if isinstance(c, Fraction)) for term in terms)
    require(covered >= added, "the variance is too small")


def _check_rate(data: Any, proof: Proof, domain: Constants | Parameters, decay: Any) -> None:
    claim, discrete = data["claim"], proof.system.discrete
    bounded = claim["constant"] is not None and claim["until"] is None
    falls = proof.goal != "contraction" or (decay * decay < 1 if discrete else decay > 0)
    is_modest = claim["converges"] is False and not isinstance(decay, Fraction)
    require(is_modest or claim["converges"] is (bounded and falls), "`converges` does not follow")
    if data["lyapunov"]["time"] is None:
        require(domain.read_rate(data["lyapunov"]["decay"]) == decay, "the rate is given twice")
    if data["rate"] is None:
        require(data["kind"] in ("lyapunov", "formula"), "this kind needs a rate")
        return
    linear = "geometric" if discrete else "exponential"
    kind = linear if proof.goal == "contraction" else "polynomial"
    fits = bounded and data["kind"] == kind and domain.read_rate(data["rate"]) == decay
    require(fits, "the rate is not the one that is proved")
