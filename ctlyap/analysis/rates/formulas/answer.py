"""The answer to `rate` over a range of parameters.

The first that can be had: the formula of the slowest mode; a formula that fits the best rates at a
few points; a point that has no rate; or one number for the whole range.
"""

import math
from contextlib import nullcontext, suppress
from dataclasses import replace

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.ranges import Point, point_text
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.formulas import proving
from ctlyap.analysis.rates.formulas.cover import Covering, is_coverable
from ctlyap.analysis.rates.formulas.formula import Found, find_formula
from ctlyap.analysis.rates.formulas.question import Question
from ctlyap.analysis.rates.result import RateResult
from ctlyap.engines.watch import watching
from ctlyap.errors import ModelError, TooHard
from ctlyap.proof.certificate import Certificate, kind_of

_NO_FORMULA = "no formula for the rate was found"
_NEEDS_BOUNDS = "One number can be proved for a bounded range of one or two parameters"
_MOST_SUSPECTS = 4


def rate_over_range(options: Options, offer: Offer[RateResult] = None) -> RateResult:
    """The rate for all values of the parameters."""
    if options.above_one:
        raise ModelError("--above-one needs a number for each parameter")
    # Most of these LMIs have no interior, so an engine that `auto` chose may well fall short.
    with watching() if options.auto is not None else nullcontext():
        return _answer(Question(options), offer)


def _answer(question: Question, offer: Offer[RateResult]) -> RateResult:
    if offer:
        offer(_undecided(question, ""))
    question = question.in_chosen_measure()
    may_have_boxes = is_coverable(question.setting) and not question.is_sublinear
    if offer and may_have_boxes and not question.mode_has_the_rate:
        offer(_first_cover(question))  # A fit takes far longer, and seldom succeeds.
    if found := find_formula(question):
        return _proved(question, found)
    for point in _suspects(question):
        if question.has_no_rate(point):
            return _without_rate(question, point)
    if question.is_sublinear:
        return _only_at_a_point(question)
    note = _change_of_formula(question) or _NO_FORMULA
    if not may_have_boxes:
        return _undecided(question, note if note != _NO_FORMULA else f"{note}. {_NEEDS_BOUNDS}")
    return _by_boxes(question, note, offer)


def _first_cover(question: Question) -> RateResult:
    covering = Covering(question)
    with suppress(TooHard):
        for proof in covering.proofs():
            return _with_bracket(question, proof, covering.worst, _NO_FORMULA)
    return _undecided(question, "")


def _by_boxes(question: Question, note: str, offer: Offer[RateResult]) -> RateResult:
    covering, result = Covering(question), None
    try:
        for proof in covering.proofs():
            result = _with_bracket(question, proof, covering.worst, note)
            if result.converged:
                break
            if offer:
                offer(result)
    except TooHard as error:
        return result or _undecided(question, f"{note}, and boxes cannot serve: {error}")
    if result and result.proof:
        proof = covering.with_small_functions(result.proof)
        return _with_bracket(question, proof, covering.worst, note)
    if question.has_no_rate(covering.worst):
        return _without_rate(question, covering.worst)
    return _undecided(question, f"{note}. Boxes failed: {covering.obstacle}")


def _only_at_a_point(question: Question) -> RateResult:
    """The result `undecided`, for a rate that is not linear."""
    point = question.points[0]
    there = question.at(point)
    why = "over a range, V may not depend on t"
    if question.setting.system.discrete:
        why = "no V in formulas was found for the whole range"
    reason = (
        f"at {point_text(point)} the {there.kind} rate {there.exact_rate} is proved for the "
        f"measure {there.measure}, but {why}, and boxes prove only linear rates"
    )
    return replace(_undecided(question, reason), kind=there.kind)


def _with_bracket(question: Question, proof: Certificate, worst: Point, note: str) -> RateResult:
    """The result of a cover. No rate for the whole range beats the best one at its worst point."""
    rate, (low, high) = proof.safe_rate, question.at(worst).bracket
    assert rate is not None
    is_method = question.setting.system.discrete
    bracket = (low, rate) if is_method else (rate, high)
    reason = f"{note}. So this is one number, whose worst point is near {point_text(worst)}"
    converged = bracket[1] - bracket[0] <= question.options.tol * rate
    result = _proved(question, Found(proof, reason))
    return replace(result, rate=rate, bracket=bracket, converged=converged)


def _undecided(question: Question, reason: str) -> RateResult:
    setting = question.setting
    return RateResult(
        status="undecided",
        kind=kind_of(setting),
        measure=setting.measure,
        at=setting.at,
        engine=question.solve.engine.name,
        bracket=(-math.inf, math.inf),
        solves=question.solve.calls,
        reason=reason,
        setting=setting,
    )


def _proved(question: Question, found: Found) -> RateResult:
    proof = found.proof
    bracket = (-math.inf, math.inf)
    if (rate := proof.safe_rate) is not None:  # The formula happens to be a number.
        bracket = (0.0, rate) if proof.claim[0] == "geometric" else (rate, math.inf)
    return replace(
        _undecided(question, found.remark),
        status="proved",
        kind=proof.claim[0],
        measure=proof.setting.measure,
        rate=rate,
        bracket=bracket,
        converged=True,
        tight=found.tight,
        proof=proof,
        setting=proof.setting,
    )


def _without_rate(question: Question, point: Point) -> RateResult:
    """The result `none`, from that at one point."""
    there = question.at(point)
    reason = f"at {point_text(point)}, {there.reason} (the measure is {there.measure})"
    result = replace(_undecided(question, reason), measure=there.measure)
    return replace(result, status="none", bracket=there.bracket, converged=True)


def _suspects(question: Question) -> list[Point]:
    """The points that are likeliest to have no rate: where a mode is slowest, and the first few.

    Of those where a mode diverges, the one that is nearest to the middle comes first.
    """
    points, is_method = question.points, question.setting.system.discrete
    gains = [1 - guess.value if is_method else guess.value for guess in question.guesses]
    slowest = sorted(range(len(gains)), key=lambda n: max(gains[n], 0))[:_MOST_SUSPECTS]
    return [points[n] for n in dict.fromkeys([*slowest, *range(len(points))[:_MOST_SUSPECTS]])]


def _change_of_formula(question: Question) -> str:
    """The formula on each part of the range, if one is proved on any."""
    if len(proving.formulas_of(question)) < 2:
        return ""
    parts = proving.pieces(question)
    if not any(piece.rate is not None for piece in parts):
        return ""

    def described(piece: proving.Piece) -> str:
        options = " ".join(f'--for "{name}={span}"' for name, span in piece.ranges.items())
        found = (
            "no formula was found" if piece.rate is None else f"{number_text(piece.rate)} is proved"
        )
        return f"with {options} {found}"

    return f"the formula changes within the range: {'; '.join(map(described, parts))}"
