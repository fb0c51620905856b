"""A flow's proof in formulas of t, and whether its claim follows.

Write U for the function that `lyapunov.P` and `.weights` give, s for the scale, c for the floor and
m for the measure. The conditions say that U ≥ c·m and (s·U)' ≤ 0, to which noise adds σ²·s·I.

The claim is about V = k·U, for some k(t) > 0, from a first time t0. With r = s/k at t0:

    V' ≤ −(s'/s − k'/k)·V        ω·E[m] ≤ V(t0) + σ²·∫ s·I/r,  where ω = s·c/r

A claim that is weaker than this also follows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

from . import statement
from .algebra import Refuted, Undecided, rational, require
from .claim import check_common, ito_terms, terms_of
from .conditions import Proof
from .formulas import Formula, exp, formula
from .grammar import parse
from .ratios import MOST_TERMS, Coefficient, within_limits
from .signs import at_infinity, limit
from .start import check_start, definitions, is_tied, stated_terms
from .times import Times, times_for


def _proof_in_time(data: Any) -> tuple[Proof, Times, Formula]:
    """The certificate's proof, not yet checked, with its range of times and its scale."""
    function, system, time = data["lyapunov"], data["system"], data["lyapunov"]["time"]
    if data["claim"]["symbols"] != []:
        raise Undecided("this proof holds symbols")
    start, end = rational(time["start"]), _time_or_none(time["end"])
    require(start >= 0 and (end is None or start < end), "the range of times is empty or negative")
    require(rational(function["decay"]) == 0, "the rate of a proof in t belongs in its scale")
    multipliers = [row[-1] for rows in data["multipliers"].values() for row in rows]
    coefficients = [system["phases"], system["noise"], function["P"], function["weights"]]
    coefficients += [function["floor"], multipliers, data.get("witness"), time["scale"]]
    if quantity := data["claim"].get("quantity"):
        coefficients += [quantity["P"], quantity["weights"]]
    times = times_for(texts_in(coefficients), start, end)
    scale = times.read_formula(time["scale"])
    require(times.is_positive(scale), "the scale is not positive")
    return Proof(data, times, decay=scale.slope()), times, scale


def check_in_time(data: Any) -> None:
    """Refute the certificate unless its conditions hold, and its claim follows."""
    claim = data["claim"]
    proof, proved_times, scale = _proof_in_time(data)
    proof.check()
    check_common(data, proof)
    check_brackets(data)
    times = _claimed_times(data, proved_times)
    k = _factor_of_V(data, proof, times)
    spare_decay = formula(proof.decay - k.slope()) - times.read_formula(claim["decay"])
    times.require_nonnegative(spare_decay, "V does not fall at the claimed rate")
    if claim["constant"] is None and claim["weight"] is None:
        bare = claim["start"] is None and claim["pole"] is False and claim["noise"] is None
        require("rest_bound" not in data, "a claim without a bound has no constant")
        require(bare, "a claim without a bound has no start, pole or variance")
        _check_rate(data, None, times)
        return

    check_start(data, proof, times, k)
    r = limit(scale / k, times.low)
    if r is None:
        raise Refuted("the scale is infinite beside V at the first time")
    if not r:
        raise Undecided("the scale vanishes beside V at the first time")
    weight = _claimed_weight(claim, times)
    require(times.is_positive(weight), "the weight or the constant is not positive")
    spare_weight = scale / r * formula(proof.floor) - weight
    times.require_nonnegative(spare_weight, "the weight is too large, or the constant too small")
    noisy = data["system"]["noise"] is not None
    require(noisy == (claim["noise"] is not None), "the variance does not fit the noise")
    if noisy:
        _check_variance(data, proof, times, scale / r)
    _check_rate(data, weight.slope(), times)
    if "rest_bound" in data:
        _check_from_rest(data, proof, times, k, weight)


def _check_from_rest(data: Any, proof: Proof, times: Times, k: Formula, weight: Formula) -> None:
    """The weight is at least a·t^rate or a·exp(rate·t), and `flow_from_rest` does the rest."""
    from .flow_from_rest import check_flow_from_rest

    def at_0(value: Formula) -> Coefficient:
        found = limit(value, times.low)
        if found is None:
            raise Refuted("a coefficient is infinite at t = 0")
        return found.coefficient()

    least, rate, t = rational(data["rest_bound"]["least"]), rational(data["rate"]), formula(times.t)
    is_power = data["kind"] == "polynomial"
    if not is_power and data["claim"]["weight"] is None:
        require(rational(data["claim"]["decay"]) == rate, "the rate is given twice")
    growth = t**rate if is_power else exp(formula(rate) * t)
    times.require_nonnegative(weight - formula(least) * growth, "the weight is too small")
    check_flow_from_rest(
        data, proof, least, lambda c: at_0(formula(c)), lambda c: at_0(k * formula(c))
    )


def untied_definitions(data: Any) -> list[tuple[str, str]]:
    """The definitions that V at the first time rests on, and that the matrices cannot confirm."""
    proof, times, _ = _proof_in_time(data)
    defined = definitions(data, _claimed_times(data, times))
    untied = {name for name, definition in defined.items() if not is_tied(definition, proof)}
    return [(name, text) for name, text in data["claim"]["where"] if name in untied]


def _time_or_none(text: str | None) -> Fraction | None:
    return None if text is None else rational(text)


def texts_in(data: Any) -> Iterator[str]:
    """The strings in some JSON data, but for its keys."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for part in data.values() if isinstance(data, dict) else data:
            yield from texts_in(part)


def check_brackets(data: Any) -> None:
    """A sentence brackets a sum by the spaces around its signs, and would misprint t+1."""
    claim, system = data["claim"], data["system"]
    factors = [claim["decay"], claim["constant"], system["phases"], system["noise"]]
    factors.append(data.get("squares"))
    factors += [c for c, _ in claim["V"] + (claim["start"] or [])]
    if second := data.get("second_stage"):
        factors += [c for c, _ in second["W"]]
    if quantity := claim.get("quantity"):
        factors += [quantity["P"], quantity["weights"]]
    if claim["noise"] is not None and claim["weight"] is None:
        factors.append(claim["noise"]["variance"])
    for text in set(texts_in(factors)):
        if parse(f"{statement.factor(text)}*t").head != "*":
            raise Undecided(f"{text:.40} would be printed without its brackets")


def _claimed_times(data: Any, proved: Times) -> Times:
    first, until = rational(data["claim"]["first"]), _time_or_none(data["claim"]["until"])
    begins = first >= proved.start and data["system"]["transient"] == 0
    ends = proved.end is None or (until is not None and until <= proved.end)
    require(begins and ends, "the proof does not cover the claimed times")
    require(until is None or first < until, "the claimed range of times is empty")
    return Times(first, until, proved.offset)


def _factor_of_V(data: Any, proof: Proof, times: Times) -> Formula:
    """The k > 0 for which the claim's V is k·U."""
    failure = "the V of the claim is not the one that is proved"
    stated = stated_terms(data["claim"]["V"], times)
    U = {term: formula(c) for c, term in terms_of(data, proof)}
    if not U:
        raise Undecided("V is 0")
    zero, first = Formula([]), next(iter(U))
    k = stated.get(first, zero) / U[first]
    for term in U | stated:
        times.require_zero(stated.get(term, zero) - k * U.get(term, zero), failure)
    require(times.is_positive(k), failure)
    return k


def _claimed_weight(claim: Any, times: Times) -> Formula:
    """The ω in the sentence. A constant C stands for ω = exp(decay·(t − t0))/C."""
    if claim["constant"] is None:
        return times.read_formula(claim["weight"])
    require(claim["weight"] is None, "the claim has both a constant and a weight")
    return _growth(claim, times) / times.read_formula(claim["constant"])


def _growth(claim: Any, times: Times) -> Formula:
    """exp(decay·(t − t0))."""
    return exp(times.read_formula(claim["decay"]) * formula(times.t - times.start))


def _check_variance(data: Any, proof: Proof, times: Times, scale: Formula) -> None:
    """The sentence adds σ²·N/ω. That is enough if N(t0) ≥ 0 and N' ≥ scale·I.

    Beside a constant, it adds σ²·variance·(1 − exp(−decay·(t − t0))), or σ²·variance·(t − t0).
    """
    claim, failure = data["claim"], "the variance is too small"
    N = times.read_formula(claim["noise"]["variance"])
    if claim["constant"] is not None:
        weight = scale * formula(proof.floor)
        if claim["decay"] == "0":
            N *= weight * formula(times.t - times.start)
        else:
            N *= weight - weight / _growth(claim, times)
    at_first = limit(N, times.low)
    if at_first is None:
        raise Refuted("the variance is infinite at the first time")
    times.require_nonnegative(at_first, failure)
    # I is a sum of maxima, so it is the largest of the sums that take one candidate from each.
    terms = ito_terms(data, proof)
    within_limits(math.prod(map(len, terms)) <= MOST_TERMS)
    rise = N.derivative()
    try:
        for choice in product(*terms):
            times.require_nonnegative(rise - scale * formula(sum(choice, Fraction(0))), failure)
    except Refuted:
        if at_first:
            raise Undecided("the variance rises too slowly, but starts above 0") from None
        raise


def _check_rate(data: Any, slope: Coefficient | None, times: Times) -> None:
    """`kind`, `rate` and `converges` are about large t. `slope` is ω'/ω, if there is a bound."""
    kind, converges = data["kind"], data["claim"]["converges"]
    if data["rate"] is None:
        require(kind == ("lyapunov" if slope is None else "formula"), "the kind does not fit")
    if slope is None or times.end is not None:
        require(data["rate"] is None, "a rate needs a bound for all large t")
        require(converges is False, "`converges` does not follow")
        return
    power, size = at_infinity(slope)
    require(converges is (size > 0 and power >= -1), "`converges` does not follow")
    if data["rate"] is not None:
        # ω ≥ C·exp(rate·t), or C·t^rate, if ∫ of the difference of their slopes is bounded below.
        rate = rational(data["rate"])
        require(kind in ("exponential", "polynomial") and rate > 0, "the kind does not fit")
        power, size = at_infinity(slope - (rate if kind == "exponential" else rate / times.t))
        require(size >= 0 or power < -1, "the rate is not the one that is proved")
