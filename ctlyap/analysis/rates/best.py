"""The best rate that a Lyapunov function proves: which search a question needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

from ctlyap.algebra.numbers import as_printed
from ctlyap.analysis.limits import Offer, answered
from ctlyap.analysis.options import Asked, require_tolerance, split
from ctlyap.analysis.rates.alternatives import alternative
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import (
    allowing_for_prox,
    bracket_width,
    diverging,
    interim,
    linear_rate,
    no_rate,
    on_boundary,
    ruled_out_again,
)
from ctlyap.analysis.rates.quadratics import Quadratic, worst_quadratic
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.shortening import shortened
from ctlyap.analysis.rates.sublinear import sublinear_rate
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.builders.build import default_history
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError
from ctlyap.language.equations import read_equations
from ctlyap.lmi.family import Family
from ctlyap.lmi.probe import Prober
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.setting import ModelLike, Question, prepare
from ctlyap.proof.certificate import Certificate, kind_of


def best_rate(
    model: ModelLike,
    *,
    psd: bool = False,
    history: int | None = None,
    above_one: bool = False,
    closed_form: bool = False,
    tol: float = 1e-7,
    **asked: Unpack[Asked],
) -> RateResult:
    """Find the best rate of a flow or method, and prove it in exact arithmetic.

    `model` is a catalogue name, equations, a file of them or a `Model`. The class is F(mu, L), by
    default with mu = 0 and L infinite, or else `classes`; `params` sets parameters. The rate is
    about `measure` at the variable `at`. `psd` asks for P ⪰ 0 and nonnegative weights, `history`
    is the number of earlier steps in V, and `above_one` admits a method's factor above 1.
    `closed_form` asks for the exact rate: a flow's for every mu. `tol` is the bracket's relative
    width. `time_limit` is for the whole call. `engine` and its options are those of `solve`.
    """
    found = find_model(model)
    discrete = read_equations(found.equations).discrete
    question, engine = split(asked, few=discrete)
    inquiry = Inquiry(found, question, engine, bool(psd), history, above_one, tol)
    work = partial(_best_rate, inquiry, closed_form)
    return answered(work, inquiry.undecided, engine, asked.get("time_limit"))


def _best_rate(inquiry: Inquiry, closed_form: bool, offer: Offer[RateResult]) -> RateResult:
    discrete = read_equations(inquiry.model.equations).discrete
    if inquiry.question.get("mu") == "mu" or (closed_form and not discrete):
        from ctlyap.analysis.rates.closed_form import closed_form_rate

        question, engine = inquiry.question, inquiry.engine
        return closed_form_rate(inquiry.model, question, inquiry.psd, engine, inquiry.tol)
    result = inquiry.answer(offer=offer)
    if result.status != "none" and not (closed_form and result.kind == "geometric"):
        return result
    if offer:
        offer(result)
    if result.status != "none":
        return on_boundary(result, inquiry.candidates(), inquiry.engine)

    def rate_of(question: Question) -> str:
        other = replace(inquiry, question=question, above_one=False, tol=1e-3).answer()
        article = "an" if other.kind == "exponential" else "a"
        return f"{article} {other.kind} rate" if other.proof else ""

    hint = alternative(inquiry.candidates().setting, inquiry.question, rate_of)
    return result.noting(hint) if hint else result


def _growing(none: RateResult, found: RateResult) -> RateResult:
    """What the search above 1 found; or still `none`, if it ruled out every factor worth having."""
    if found.status == "proved" or found.bracket[0] < 1e12:
        return found
    reason = f"{none.reason}, and no factor below {found.bracket[0]:.0e} bounds the growth"
    return replace(found, status="none", converged=True, reason=reason)


@dataclass(frozen=True)
class Inquiry:
    """The arguments of `best_rate`."""

    model: Model
    question: Question
    engine: Engine
    psd: bool
    history: int | None
    above_one: bool
    tol: float
    seconds: float | None = None
    used: frozenset[str] = frozenset()
    """Those of `mu` and `L` that a range of a sweep or a tuning is written in."""

    def __post_init__(self) -> None:
        require_tolerance(self.tol)

    def identity(self) -> str:
        """All that the answer depends on, as text that a later run would write again."""

        def text(value: object) -> str:
            if isinstance(value, dict):
                return str(
                    sorted((key, text(v)) for key, v in value.items() if v not in (None, {}, ()))
                )
            return "".join(str(value).split()).removesuffix(".0")

        model = (self.model.equations, dict(self.model.defaults), dict(self.model.classes))
        return "|".join(
            map(text, (*model, self.question, self.psd, self.history, self.above_one, self.tol))
        )

    def candidates(self, like: Family | None = None) -> Candidates:
        """The functions to search among."""
        setting = prepare(self.model, used=self.used, **self.question)
        if setting.system.noise is not None:
            raise ModelError("a model with noise has a bias and a variance: use `ctlyap bound`")
        if self.above_one and not setting.system.discrete:
            raise ModelError("only a method has a contraction factor, which may be above 1")
        history = default_history(setting) if self.history is None else self.history
        return Candidates(setting, history, self.psd, like=like)

    def undecided(self) -> RateResult:
        """The result before any search."""
        discrete = read_equations(self.model.equations).discrete
        return RateResult(
            "undecided",
            "geometric" if discrete else "exponential",
            self.question.get("measure") or "value",
            self.question.get("at") or "",
            self.engine.name,
            (-math.inf, math.inf),
        )

    def answer(self, warm: WarmStart | None = None, offer: Offer[RateResult] = None) -> RateResult:
        """The best rate. In a loop, which has a `warm`, a proof need not be made to read well."""
        return allowing_for_prox(self._search(warm, offer))

    def _search(self, warm: WarmStart | None, offer: Offer[RateResult]) -> RateResult:
        candidates, engine, tol = (
            self.candidates(warm.family if warm else None),
            self.engine,
            self.tol,
        )
        setting, discrete = candidates.setting, candidates.setting.system.discrete
        if offer:
            self._offer_what_is_quick(candidates, offer)
        if setting.symbolic:
            return self._varying(candidates)
        if setting.sole and setting.sole.may_stall and not self.above_one:
            reason = "a member of the class has a stationary point that is not its minimiser"
            return no_rate(setting, engine, reason)
        curved = any(component.mu for component in setting.components.values())
        was_ruled_out = warm and warm.was_ruled_out and curved and not self.above_one
        if warm and was_ruled_out and (result := ruled_out_again(candidates, engine, warm)):
            return result
        last = warm.quadratic if warm else None
        quadratic = Quadratic({}, math.nan, True)
        if not (warm and warm.loose and curved):
            quadratic = worst_quadratic(setting, bracket_width(discrete, tol), last)
        if quadratic.converges:
            result = linear_rate(candidates, quadratic, engine, tol, warm=warm, offer=offer)
        else:
            result = diverging(setting, engine, quadratic)
        if warm:
            warm.record(result, quadratic)
        if self.above_one and result.status == "none":
            found = linear_rate(candidates, quadratic, engine, tol, growth=True, offer=offer)
            return _growing(result, found)
        if quadratic.converges:
            return result if discrete or warm else on_boundary(result, candidates, engine)
        operators = any(component.operator for component in setting.components.values())
        if operators or self.question.get("measure") == "distance" or not quadratic.flat:
            return result
        if setting.measure != "value":
            candidates = replace(
                self, question=self.question | Question(measure="value")
            ).candidates()
        return sublinear_rate(candidates, engine) if discrete else self._varying(candidates)

    def _offer_what_is_quick(
        self, candidates: Candidates, offer: Callable[[RateResult], None]
    ) -> None:
        """A V with the usual history is found far sooner, and is one with a longer history too."""
        setting = candidates.setting
        offer(replace(self.undecided(), measure=setting.measure, at=setting.at))
        if candidates.inequalities and candidates.history > default_history(setting):
            quick = replace(self, history=None).answer()
            if quick.proof is not None:
                offer(interim(quick.proof, self.engine, quick.solves))

    def _varying(self, candidates: Candidates) -> RateResult:
        from ctlyap.analysis.rates.varying import varying_rate

        return varying_rate(candidates, self.engine, self.tol)

    def proof_of(self, kind: str, rate: float) -> Certificate | None:
        """A certificate of a rate that an earlier answer gave."""
        candidates = self.candidates()
        if kind == kind_of(candidates.setting) and not candidates.setting.symbolic:
            probe = Prober(candidates.family, Session(self.engine), self.engine.tolerance)(rate)
            if found := probe.point and candidates.proof(as_printed(rate), probe.point()):
                return shortened(found)
        return self.answer().certificate
