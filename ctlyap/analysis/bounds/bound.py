"""Bias plus variance, for a flow with noise."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Unpack

from flint import fmpq

from ctlyap.algebra.numbers import Number
from ctlyap.analysis.bounds.schedule import best_point, free_exponents
from ctlyap.analysis.limits import Offer, answered
from ctlyap.analysis.options import Asked, split
from ctlyap.analysis.rates.alternatives import alternative
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import allowing_for_prox
from ctlyap.analysis.rates.result import Status
from ctlyap.analysis.rates.time_change import time_change
from ctlyap.analysis.rates.varying import varying_rate
from ctlyap.analysis.rates.weights import WeightSearch
from ctlyap.analysis.report import Certified
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.noise import with_bounded_noise
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError, TooHard
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import constant
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.setting import Measure, ModelLike, Question, Setting, prepare
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.noise import Decay, NeedsSmoothness, decays
from ctlyap.proof.text import field_line, question_lines, report
from ctlyap.proof.transfer import transferred
from ctlyap.proof.verifier import verify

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
    over: Mapping[str, tuple[Number | str, Number | str]] | None = None,
    psd: bool = False,
    **asked: Unpack[Asked],
) -> BoundResult:
    """Bound the expected measure of a flow with noise, by Itô's formula.

    V is `lyapunov`, or else the one with the best overall exponent. An exponent without a value
    gets its best one between −2 and 2, or in the range that `over` gives it. The other arguments
    are those of `best_rate`.
    """
    question, engine = split(asked)
    work = partial(_bound, find_model(model), lyapunov, over, bool(psd), question, engine)
    about = (question.get("measure") or "value", question.get("at") or "")
    return answered(
        work, partial(BoundResult, "undecided", *about), engine, asked.get("time_limit")
    )


def _bound(
    model: Model,
    lyapunov: str | None,
    over: Mapping[str, tuple[Number | str, Number | str]] | None,
    psd: bool,
    question: Question,
    engine: Engine,
    offer: Offer[BoundResult],
) -> BoundResult:
    params = question.get("params") or {}
    ranges = dict.fromkeys(free_exponents(model, params), _USUAL_EXPONENTS) | {
        plain_name(name): span for name, span in (over or {}).items()
    }
    if len(ranges) > 2 or ranges.keys() & set(map(plain_name, params)):
        raise ModelError("at most two exponents may be free, and those must not be set too")
    spans = [(constant(low, name), constant(high, name)) for name, (low, high) in ranges.items()]
    if any(low >= high for low, high in spans):
        raise ModelError("a range must run from a lower to a higher value")

    def at(values: list[fmpq]) -> Question:
        return question | Question(params={**params, **dict(zip(ranges, values, strict=True))})

    def answer(values: list[fmpq]) -> BoundResult:
        if lyapunov is None:
            found = _searched(_noisy(model, at(values)), psd, engine)
        else:
            found = _given(model, lyapunov, at(values), engine)
        return replace(found, parameters=dict(zip(ranges, values, strict=True)))

    def exponent(values: list[fmpq]) -> float:
        setting = _noisy(model, at(values))
        if lyapunov is None and time_change(setting) is None:
            weight = WeightSearch(
                with_bounded_noise(setting), psd, Session(engine), _TOL
            ).best_with_noise()
            return weight.variance_exponent if weight else -math.inf
        return _exponent(answer(values))

    scores = [-math.inf]

    def score(values: list[fmpq]) -> float:
        try:
            found = exponent(values)
            if offer and found > max(scores) and (interim := answer(values)).certificate:
                scores.append(found)
                offer(interim)
        except ModelError:  # The schedule is undefined here. If it is everywhere, that shows below.
            return -math.inf
        return found

    value, best = best_point(score, spans) if spans else (0.0, [])
    if value == -math.inf:
        best = [(low + 3 * high) / 4 for low, high in spans]
    result = answer(best)
    if result.status != "none" or (lyapunov is not None and not spans):
        return result
    if spans:
        reason = "no exponent that was tried has a bound, which rules out no other"
        return replace(result, status="undecided", reason=reason, parameters={}, setting=None)
    if offer:
        offer(result)

    def bound_of(other: Question) -> str:
        return "a bound" if _searched(_noisy(model, other), psd, engine).certificate else ""

    hint = alternative(_noisy(model, question), question, bound_of)
    return result.noting(hint) if hint else result


def _exponent(result: BoundResult) -> float:
    if result.status != "proved":
        return -math.inf
    exponents = (result.bias_exponent, result.variance_exponent)
    return min(math.inf if exponent is None else exponent for exponent in exponents)


def _noisy(model: ModelLike, question: Question) -> Setting:
    setting = prepare(model, **question)
    if setting.system.noise is None:
        raise ModelError("the model has no noise, so it has a rate: use `ctlyap rate`")
    return setting


def _searched(setting: Setting, psd: bool, engine: Engine) -> BoundResult:
    safe = with_bounded_noise(setting)
    found = varying_rate(Candidates(safe, 0, psd), engine, _TOL, WeightSearch.best_with_noise)
    if found.certificate is not None:
        return _from(transferred(found.certificate, setting))
    if safe is not setting and varying_rate(Candidates(setting, 0, psd), engine, _TOL).certificate:
        raise NeedsSmoothness
    found = allowing_for_prox(found)
    return BoundResult(found.status, setting.measure, setting.at, found.reason, setting=setting)


def _given(model: ModelLike, lyapunov: str, question: Question, engine: Engine) -> BoundResult:
    from ctlyap.analysis.verification.verify import verify_given

    setting = _noisy(model, question)
    found = verify_given(model, lyapunov, question, engine)
    if found.certificate is not None and found.certificate.values[FLOOR]:
        return _from(found.certificate)
    status: Status = "none" if found.status == "refuted" else "undecided"
    reason = "V does not bound the measure" if found.certificate else found.reason
    reason = f"the given V fails: {reason}"
    return BoundResult(
        status, setting.measure, setting.at, reason, setting=found.setting or setting
    )


def _from(certificate: Certificate) -> BoundResult:
    about = (certificate.setting.measure, certificate.setting.at)
    try:
        if (verdict := verify(certificate)).status == "proved":
            return BoundResult("proved", *about, "", certificate, *decays(certificate))
        return BoundResult("undecided", *about, verdict.reason)
    except TooHard as error:
        return BoundResult("undecided", *about, str(error))
