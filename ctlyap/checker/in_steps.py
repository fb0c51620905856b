"""A method's proof in formulas of k, and whether its claim follows.

Write m[n] for the measure at iterate n = k − lag, c for the floor, K for the first step, and
n0 = K − lag. For every k ≥ K the conditions say:

    contraction    V[k] ≥ c·m[n]    V[k+1] ≤ ρ²·(1 + q/(n + 1))·V[k]
    best           V[k] ≥ 0         V[k+1] ≤ V[k] − c·m[n]

In the first case V[k] ≤ max(V[K], 0)·ρ^(2(n − n0))·(n/n0)^q, since 1 + q/(n + 1) ≤ ((n + 1)/n)^q.
In the second, the least measure times the sum of the floors is at most V[K].
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from .algebra import rational, require, whole
from .claim import check_common, terms_of
from .conditions import Proof
from .from_rest import check_from_rest
from .in_time import check_brackets
from .quantities import lag
from .ratios import Coefficient, whole_power
from .signs import at_infinity
from .steps import StepDomain, Steps

_LATEST = 10**6
_HIGHEST_POWER = 100


def steps_from(data: Any, first: int) -> StepDomain:
    """The steps k ≥ first."""
    if (sequence := data["system"].get("sequence")) is None:
        return Steps(first)
    from .recurrences import Recurrent

    return Recurrent(sequence, first)


def check_in_steps(data: Any) -> None:
    """Refute the certificate unless its conditions hold for all k ≥ K, and its claim follows."""
    claim, first = data["claim"], _first_step(data)
    decay, growth = rational(claim["decay"]), rational(claim["steps"]["growth"])
    require(decay > 0 and growth >= 0, "the rate or the growth is negative")
    require(rational(data["lyapunov"]["decay"]) == decay, "the rate is given twice")
    if growth or data["lyapunov"]["goal"] != "contraction":
        require(first - lag(data) >= 1, "the conditions must begin after iterate 0")
    domain = steps_from(data, first)
    allowance = 1 + growth / (_iterate(data, domain) + 1) if growth else 1
    proof = Proof(data, domain, decay, allowance)
    require(proof.goal == "contraction" or (proof.goal == "best" and not growth), "no such goal")
    require(proof.period == 1, "a proof in k has no cycle")
    proof.check()
    check_common(data, proof)
    check_brackets(data)
    stated = [(domain.read(c), term) for c, term in claim["V"]]
    require(stated == terms_of(data, proof), "the V of the claim is not the one that is proved")
    if claim["constant"] is None and claim["weight"] is None:
        is_bare = data["kind"] == "lyapunov" and data["rate"] is None and not data["from_rest"]
        require(is_bare and claim["converges"] is False, "a claim without a bound has no rate")
        require(not proof.floor, "V is only shown to lie above the measure")
        return
    _check_weight(data, first)
    _check_rate(data)
    if data["from_rest"] is not None:
        check_from_rest(data, proof)


def _first_step(data: Any) -> int:
    """K. V[K] may hold no step from before the method begins."""
    claim, system = data["claim"], data["system"]
    is_method = system["discrete"] is True and system["transient"] == 0 and claim["quantity"]
    parts_of_flow = (data["lyapunov"]["time"], system["noise"], claim["noise"], claim["until"])
    is_steady = claim["start"] is None and claim["pole"] is False and claim["symbols"] == []
    require(is_method and is_steady and not any(parts_of_flow), "this is no method's proof in k")
    first = whole(int(claim["first"]), _LATEST, -_LATEST)
    begins = whole(claim["steps"]["begins"], _LATEST, -_LATEST)
    require(first - data["lyapunov"]["history"] >= begins, "V holds a step before the first")
    return first


def _iterate(data: Any, domain: StepDomain) -> Coefficient:
    """n."""
    return domain.read("k") - lag(data)


def _check_weight(data: Any, first: int) -> None:
    """The sentence multiplies V by a constant, and may divide it by a weight in n."""
    claim, steps, earliest = data["claim"], data["claim"]["steps"], first - lag(data)
    since = whole(steps["since"], _LATEST, -_LATEST)
    require(since >= earliest, "the proof does not cover the claimed steps")
    domain = steps_from(data, since + lag(data))
    weight = domain.later(-lag(data)).read(claim["weight"] or "1") / rational(claim["constant"])
    require(domain.is_positive_at_steps(weight), "the weight or the constant is not positive")
    floor, power = domain.read(data["lyapunov"]["floor"]), rational(steps["power"])
    is_best = data["lyapunov"]["goal"] == "best"
    if not is_best:
        failure = "the weight is too large, or the constant too small"
        require(domain.is_nonnegative(floor - weight), failure)
    if not power and not is_best:
        return

    # The power p follows from a weight of at least a·n^(p + q), or from a·(n^p − (n0 − 1)^p).
    degree, least = power + rational(steps["growth"]), rational(steps["least"])
    fits = power > 0 and degree.denominator == 1 and degree <= _HIGHEST_POWER and least > 0
    require(fits and since >= 1 and rational(claim["decay"]) == 1, "the power does not fit")

    def monomial(base: Coefficient) -> Coefficient:
        return whole_power(base, degree.numerator) * least

    if is_best:
        n = _iterate(data, domain)
        require(since == earliest, "the best iterate is among all that V bounds")
        require(floor == monomial(n) - monomial(n - 1), "the floor is not that of the power")
        total = monomial(n) - monomial(Fraction(earliest - 1))
        require(weight == total, "the weight is not the sum of the floors")
    else:
        is_large = domain.is_above_power(data["lyapunov"]["floor"], least, lag(data), int(degree))
        require(is_large, "the floor is too small for the power")


def _check_rate(data: Any) -> None:
    """`kind`, `rate` and `converges` are about large k."""
    claim, steps = data["claim"], data["claim"]["steps"]
    power, decay = rational(steps["power"]), rational(claim["decay"])
    rate = None if data["rate"] is None else rational(data["rate"])
    if power:
        follows, falls = (data["kind"], rate) == ("polynomial", power), True
    elif data["kind"] == "geometric":
        weight = Steps(steps["since"]).read(claim["weight"] or "1")
        is_steady = at_infinity(weight)[0] >= 0 and not rational(steps["growth"])
        follows, falls = is_steady and rate == decay, decay < 1
    else:
        follows, falls = (data["kind"], rate) == ("formula", None), False
    require(follows, "the rate is not the one that is proved")
    require(claim["converges"] is falls, "`converges` does not follow")
