"""The power of k or t at which a measure falls, where the distance need not."""

from collections.abc import Callable
from contextlib import suppress

from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates, candidates_of
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.sublinear import sublinear_rate
from ctlyap.errors import ModelError
from ctlyap.model.measures import Measure, measure_without_curvature
from ctlyap.model.setting import Setting


def varying_method(setting: Setting, options: Options) -> RateResult:
    """The rate of a method whose coefficients change with k, or that holds its start."""
    from ctlyap.analysis.rates.in_steps.answer import rate_in_steps

    if options.above_one:
        raise ModelError("--above-one needs coefficients that do not change with k")

    def rate(measure: Measure) -> RateResult:
        own = setting if measure == setting.measure else options.changed(measure=measure).prepare()
        return rate_in_steps(own, options)

    return _first_with_rate([setting.measure, *_measures(setting, options)], rate)


def power_rate(
    candidates: Candidates, options: Options, offer: Offer[RateResult], in_a_loop: bool
) -> RateResult | None:
    """That of a model with constant coefficients; None if only the distance is measured."""
    setting = candidates.setting
    measures = _measures(setting, options)
    if not setting.system.discrete and not options.measure:
        measures = [measure for measure in measures if measure == "value"]
    if in_a_loop:  # Its points are compared with each other.
        measures = measures[:1]
    if measures in ([], ["distance"]):
        return None

    def rate(measure: Measure) -> RateResult:
        own = options.changed(measure=measure)
        these = candidates if measure == setting.measure else candidates_of(own)
        if setting.system.discrete:
            return _constant_method(these, own, offer, in_a_loop)
        from ctlyap.analysis.rates.varying import weighted_rate

        return weighted_rate(these, options)

    return _first_with_rate(measures, rate)


def _measures(setting: Setting, options: Options) -> list[Measure]:
    """The one that was asked for, or else those that may have a rate."""
    if options.measure:
        return [options.measure]
    if any(component.operator for component in setting.components.values()):
        return ["gradient"]
    return list(dict.fromkeys([measure_without_curvature(setting.components), "value", "gradient"]))


def _first_with_rate(measures: list[Measure], rate: Callable[[Measure], RateResult]) -> RateResult:
    results = []
    for measure in dict.fromkeys(measures):
        results.append(rate(measure))
        if results[-1].status == "proved":
            return results[-1]
    return results[0]


def _constant_method(
    candidates: Candidates, options: Options, offer: Offer[RateResult], in_a_loop: bool
) -> RateResult:
    """With a V in k; or with a constant V, which is quicker, and also serves a cycle."""
    is_enough = in_a_loop and candidates.setting.measure == "value"
    quick = sublinear_rate(candidates, options.engine) if is_enough or offer else None
    if quick and quick.status == "proved":
        if is_enough:
            return quick
        if offer:
            offer(quick)
    found = None
    if not candidates.setting.system.later:
        from ctlyap.analysis.rates.in_steps.answer import rate_in_steps

        with suppress(ModelError):  # The method may have no start from rest.
            found = rate_in_steps(options.prepare(in_steps=True), options)
    if found and found.proof and found.proof.goal == "contraction" and (found.rate or 0) >= 1:
        return found
    quick = quick or sublinear_rate(candidates, options.engine)
    if found is None or (quick.proof and quick.proof.goal == "last"):
        return quick
    if found.proof:
        return quick if quick.proof and (found.rate or 0) < 1 else found
    return found if found.status == "undecided" and quick.status == "none" else quick
