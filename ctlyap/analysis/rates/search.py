"""Which search for a rate a model needs.

With constant coefficients, the slowest linear member of the classes decides. If the model converges
on it, bisection finds a linear rate. If it is flat, so that every point is a solution, the rate is
1/k or a power of t. Otherwise there is none.

A flow whose coefficients vary may be a constant one on another clock. If not, it needs a weight.
So does a method whose coefficients change with k.

Modules for coefficients that vary are imported late, since few questions need them.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import Candidates, candidates_of
from ctlyap.analysis.rates.exact import on_boundary
from ctlyap.analysis.rates.linear import (
    allowing_for_prox,
    bracket_width,
    diverging,
    interim,
    linear_rate,
    no_rate,
    ruled_out_again,
)
from ctlyap.analysis.rates.modes import sees_variable
from ctlyap.analysis.rates.powers import power_rate, varying_method
from ctlyap.analysis.rates.quadratics import Quadratic, worst_quadratic
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.builders.build import default_history
from ctlyap.errors import ModelError, TooHard
from ctlyap.model.setting import Setting

_LARGEST_FACTOR = 1e12
"""If no smaller factor bounds a method's growth, it counts as having none."""


def search(
    options: Options, offer: Offer[RateResult] = None, warm: WarmStart | None = None
) -> RateResult:
    """The best rate. In a loop, which has a `warm`, a proof need not be made to read well."""
    candidates = candidates_of(options, like=warm.family if warm else None)
    setting = candidates.setting
    if offer:
        _offer_what_is_quick(candidates, options, offer)
    if setting.rest is not None:
        result = varying_method(setting, options)
    elif setting.symbolic:
        result = varying_rate(candidates, options)
    elif _may_stall(setting) and not options.above_one:
        reason = "a member of the class has a stationary point that is not its minimiser"
        result = no_rate(setting, options.engine, reason)
    else:
        result = _constant_rate(candidates, options, offer, warm)
    return allowing_for_prox(result)


def _may_stall(setting: Setting) -> bool:
    return setting.sole is not None and setting.sole.may_stall and sees_variable(setting)


def _constant_rate(
    candidates: Candidates,
    options: Options,
    offer: Offer[RateResult] = None,
    warm: WarmStart | None = None,
) -> RateResult:
    """The rate of a model with constant coefficients: linear, or else a power."""
    setting, engine = candidates.setting, options.engine
    slowest = None
    # Without strong convexity the flat member may call for a power, so it is always looked for.
    if warm and any(component.mu for component in setting.components.values()):
        may_share_a_ray = warm.was_ruled_out and not options.above_one
        if may_share_a_ray and (result := ruled_out_again(candidates, engine, warm)):
            return result
        if warm.is_far_from_quadratics:
            slowest = Quadratic(member={}, rate=math.nan, converges=True)
    if slowest is None:
        width = bracket_width(setting.system.discrete, options.tol)
        slowest = worst_quadratic(setting, width, last=warm.quadratic if warm else None)

    if slowest.converges:
        result = linear_rate(candidates, slowest, options, offer, warm)
    else:
        result = diverging(setting, engine, slowest)
    if warm:
        warm.record(result, slowest)

    if options.above_one and result.status == "none":
        growth = linear_rate(candidates, slowest, options, offer, growth=True)
        return _growing(result, growth)
    if not slowest.converges and slowest.flat:
        return power_rate(candidates, options, offer, in_a_loop=warm is not None) or result
    if warm:
        return result
    if offer:
        offer(result)
    return on_boundary(result, candidates, engine)


def varying_rate(candidates: Candidates, options: Options, noisy: bool = False) -> RateResult:
    """The fastest ω(t) with measure ≤ V(t0)/ω(t); if `noisy`, the best with the variance."""
    from ctlyap.analysis.rates.time_change import time_change
    from ctlyap.analysis.rates.varying import on_its_clock, undecided_weight, weighted_rate

    if reason := candidates.setting.undefined_before(None):
        raise ModelError(reason)
    try:
        change = time_change(candidates.setting)
        if change is None:
            return weighted_rate(candidates, options, noisy)
        steady = steady_rate(replace(candidates, setting=change.steady), options)
        return on_its_clock(steady, change)
    except TooHard as error:
        return undecided_weight(no_rate(candidates.setting, options.engine, ""), str(error))


def steady_rate(candidates: Candidates, options: Options) -> RateResult:
    """The rate of a constant flow that stands in for the model, and so must keep its measure."""
    own = options.changed(measure=candidates.setting.measure)
    return _constant_rate(replace(candidates, may_have_stages=False), replace(own, above_one=False))


def _growing(none: RateResult, found: RateResult) -> RateResult:
    """What the search above 1 found; or still `none`, if it ruled out every factor worth having."""
    if found.status == "proved" or found.bracket[0] < _LARGEST_FACTOR:
        return found
    reason = f"{none.reason}, and no factor below {found.bracket[0]:.0e} bounds the growth"
    return replace(found, status="none", converged=True, reason=reason)


def undecided(options: Options) -> RateResult:
    """The result before any search."""
    return RateResult(
        status="undecided",
        kind="geometric" if options.discrete else "exponential",
        measure=options.keywords.get("measure") or "value",
        at=options.keywords.get("at") or "",
        engine=options.engine.name,
        bracket=(-math.inf, math.inf),
    )


def _offer_what_is_quick(
    candidates: Candidates, options: Options, offer: Callable[[RateResult], None]
) -> None:
    """A V with the usual history is found far sooner, and is one with a longer history too."""
    setting = candidates.setting
    offer(replace(undecided(options), measure=setting.measure, at=setting.at))
    _ = candidates.inequalities  # A history that cannot be had is refused before any search.
    if candidates.history > default_history(setting):
        quick = search(replace(options, history=None), warm=WarmStart())
        if quick.proof is not None:
            offer(interim(quick.proof, options.engine, quick.solves))
