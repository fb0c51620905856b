"""Bias plus variance, for a flow with noise."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Unpack

from flint import fmpq

from ctlyap.algebra.numbers import Number
from ctlyap.analysis.bounds.schedule import Span, best_point, free_exponents
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Keywords, Options, read_options
from ctlyap.analysis.rates.alternatives import alternative
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import allowing_for_prox
from ctlyap.analysis.rates.result import Status
from ctlyap.analysis.rates.search import varying_rate
from ctlyap.analysis.rates.time_change import time_change
from ctlyap.analysis.rates.weights import WeightSearch
from ctlyap.analysis.report import Certified
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.noise import with_bounded_noise
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import constant
from ctlyap.model.setting import Measure, ModelLike, Setting
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.noise import Decay, NeedsSmoothness, decays
from ctlyap.proof.text import field_line, question_lines, report
from ctlyap.proof.transfer import transferred
from ctlyap.proof.verifier import verify

type Ranges = Mapping[str, tuple[Number | str, Number | str]]

_TOL = 2e-6
_USUAL_EXPONENTS = (-2, 2)


@dataclass(frozen=True)
class BoundResult(Certified):
    """E[measure] ≤ bias + variance, with σ² = γ·Tr Σ."""

    status: Status
    measure: Measure
    at: str
    reason: str = ""
    certificate: Certificate | None = None
    bias: Decay | None = None
    variance: Decay | None = None
    parameters: Mapping[str, fmpq] = field(default_factory=dict)
    """The best values of the exponents that were left free."""
    setting: Setting | None = field(default=None, repr=False, compare=False)
    """What was asked, which a report without a proof echoes."""

    @property
    def bias_exponent(self) -> float | None:
        """p in t^−p, log factors aside; None where it falls faster than every power.

        It is −inf where it grows faster than every power.
        """
        return None if self.bias is None else self.bias.exponent

    @property
    def variance_exponent(self) -> float | None:
        """The same for the variance."""
        return None if self.variance is None else self.variance.exponent

    @property
    def vanishes(self) -> bool:
        """Whether the bound tends to 0."""
        return bool(self.bias and self.variance and self.bias.vanishes and self.variance.vanishes)

    def __str__(self) -> str:
        """The report that `ctlyap bound` prints."""
        if self.theorem is None:
            return "\n".join([f"{self.status}: {self.reason}", *question_lines(self.setting)])
        best = ", ".join(f"{name} = {value}" for name, value in self.parameters.items())
        fields = {
            "bias": str(self.bias),
            "variance": str(self.variance),
            "schedule": best and f"the best that was found has {best}",
            "note": self.reason,
        }
        head = f"proved: a bound that {'tends' if self.vanishes else 'does not tend'} to zero"
        lines = (field_line(name, text) for name, text in fields.items() if text)
        return "\n".join([head, report(self.theorem), *lines])

    def to_json(self) -> dict[str, Any]:
        """The result as plain data. JSON has no infinity, so −inf is the least float."""
        names = ("status", "measure", "at", "reason", "bound", "vanishes")
        bias, variance = self.bias_exponent, self.variance_exponent
        return {name: getattr(self, name) for name in names} | {
            "bias": self.bias and str(self.bias),
            "variance": self.variance and str(self.variance),
            "bias_exponent": bias and max(bias, -sys.float_info.max),
            "variance_exponent": variance and max(variance, -sys.float_info.max),
            "bias_log_power": self.bias and self.bias.logs,
            "variance_log_power": self.variance and self.variance.logs,
            "lyapunov": self.lyapunov and str(self.lyapunov),
            "parameters": {name: float(value) for name, value in self.parameters.items()},
        }


def bound(
    model: ModelLike,
    *,
    lyapunov: str | None = None,
    over: Ranges | None = None,
    psd: bool = False,
    **keywords: Unpack[Keywords],
) -> BoundResult:
    """Bound the expected measure of a flow with noise, by Itô's formula.

    V is `lyapunov`, or else the one with the best overall exponent. An exponent without a value
    gets its best one between −2 and 2, or in the range that `over` gives it. The other arguments
    are those of `best_rate`.
    """
    for option in ("steps", "initial"):
        if keywords.get(option) is not None:
            raise ModelError(f"a bound with noise is about a flow, so it takes no --{option}")
    options = replace(read_options(model, keywords), lyapunov=lyapunov, psd=bool(psd), tol=_TOL)
    nothing = partial(
        BoundResult,
        status="undecided",
        measure=keywords.get("measure") or "value",
        at=keywords.get("at") or "",
    )
    return options.answered(partial(_bound, over=over or {}), nothing)


def _bound(options: Options, offer: Offer[BoundResult], over: Ranges) -> BoundResult:
    if spans := _free_spans(options, over):
        return _best_schedule(options, spans, offer)
    result = _bound_at(options, {})
    if result.status != "none" or options.lyapunov is not None:
        return result
    if offer:
        offer(result)
    hint = alternative(options, lambda other: "a bound" if _searched(other).certificate else "")
    return result.noting(hint) if hint else result


def _free_spans(options: Options, over: Ranges) -> dict[str, Span]:
    """The range of each exponent whose best value is sought."""
    ranges = {
        **dict.fromkeys(free_exponents(options.model, options.params), _USUAL_EXPONENTS),
        **{plain_name(name): span for name, span in over.items()},
    }
    if len(ranges) > 2 or ranges.keys() & set(map(plain_name, options.params)):
        raise ModelError("at most two exponents may be free, and those must not be set too")
    spans = {n: (constant(low, n), constant(high, n)) for n, (low, high) in ranges.items()}
    if any(low >= high for low, high in spans.values()):
        raise ModelError("a range must run from a lower to a higher value")
    return spans


def _best_schedule(
    options: Options, spans: Mapping[str, Span], offer: Offer[BoundResult]
) -> BoundResult:
    """The bound at those values of the free exponents at which it falls fastest."""
    offered = -math.inf

    def score(values: list[fmpq]) -> float:
        nonlocal offered
        exponents = dict(zip(spans, values, strict=True))
        try:
            found = _exponent_at(options, exponents)
            if offer and found > offered and (interim := _bound_at(options, exponents)).certificate:
                offered = found
                offer(interim)
        except ModelError:  # The schedule is undefined here. If it is everywhere, that shows below.
            return -math.inf
        return found

    exponent, best = best_point(score, list(spans.values()))
    if exponent == -math.inf:
        best = [(low + 3 * high) / 4 for low, high in spans.values()]
    result = _bound_at(options, dict(zip(spans, best, strict=True)))
    if result.status != "none":
        return result
    reason = "no exponent that was tried has a bound, which rules out no other"
    return replace(result, status="undecided", reason=reason, parameters={}, setting=None)


def _bound_at(options: Options, exponents: Mapping[str, fmpq]) -> BoundResult:
    options = options.changed(params={**options.params, **exponents})
    found = _searched(options) if options.lyapunov is None else _given(options)
    return replace(found, parameters=exponents)


def _exponent_at(options: Options, exponents: Mapping[str, fmpq]) -> float:
    """The p for which the bound falls like t^−p; −inf if there is none. It needs no proof."""
    setting = _noisy(options.changed(params={**options.params, **exponents}))
    if options.lyapunov is None and time_change(setting) is None:
        solve = Session(options.engine_in_time)
        search = WeightSearch(with_bounded_noise(setting), options.psd, solve, options.tol)
        weight = search.best_with_noise()
        return weight.variance_exponent if weight else -math.inf
    result = _bound_at(options, exponents)
    if result.status != "proved":
        return -math.inf
    both = (result.bias_exponent, result.variance_exponent)
    return min(math.inf if exponent is None else exponent for exponent in both)


def _noisy(options: Options) -> Setting:
    setting = options.prepare()
    if setting.system.noise is None:
        raise ModelError("the model has no noise, so it has a rate: use `ctlyap rate`")
    return setting


def _searched(options: Options) -> BoundResult:
    """The bound from the best V whose term in Itô's formula is bounded."""
    setting = _noisy(options)
    bounded = with_bounded_noise(setting)
    candidates = Candidates(bounded, history=0, psd=options.psd)
    found = varying_rate(candidates, options, noisy=True)
    if found.short_proof is not None:
        return _from(transferred(found.short_proof, setting))
    unrestricted = replace(candidates, setting=setting)
    if bounded is not setting and varying_rate(unrestricted, options).proof:
        raise NeedsSmoothness
    found = allowing_for_prox(found)
    return BoundResult(found.status, setting.measure, setting.at, found.reason, setting=setting)


def _given(options: Options) -> BoundResult:
    """The bound from the user's V."""
    from ctlyap.analysis.verification.verify import verify_given

    setting = _noisy(options)
    found = verify_given(options)
    if found.certificate is not None and found.certificate.values[FLOOR]:
        return _from(found.certificate)
    reason = "V does not bound the measure" if found.certificate else found.reason
    return BoundResult(
        status="none" if found.status == "refuted" else "undecided",
        measure=setting.measure,
        at=setting.at,
        reason=f"the given V fails: {reason}",
        setting=found.setting or setting,
    )


def _from(certificate: Certificate) -> BoundResult:
    result = partial(BoundResult, measure=certificate.setting.measure, at=certificate.setting.at)
    try:
        if (verdict := verify(certificate)).status != "proved":
            return result(status="undecided", reason=verdict.reason)
        bias, variance = decays(certificate)
    except TooHard as error:
        return result(status="undecided", reason=str(error))
    return result(status="proved", certificate=certificate, bias=bias, variance=variance)
