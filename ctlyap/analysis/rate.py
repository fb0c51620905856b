"""The best rate that a Lyapunov function proves: which search a question needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Unpack

from ctlyap.analysis.asking import Asked, require_tolerance, split
from ctlyap.analysis.constant import Candidates
from ctlyap.analysis.linear import (
    bracket_width,
    diverging,
    linear_rate,
    no_rate,
    on_boundary,
    ruled_out_again,
)
from ctlyap.analysis.quadratics import Quadratic, worst_quadratic
from ctlyap.analysis.result import RateResult
from ctlyap.analysis.sublinear import sublinear_rate
from ctlyap.analysis.trail import Trail
from ctlyap.builders.build import default_history
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.lmi.family import Family
from ctlyap.lmi.probe import Prober, exact_value
from ctlyap.model.catalogue import Model, find_model
from ctlyap.model.equations import read_equations
from ctlyap.model.errors import ModelError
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
    width. `engine` and its options are those of `solve`.
    """
    found = find_model(model)
    discrete = read_equations(found.equations).discrete
    inquiry = Inquiry(found, *split(asked, few=discrete), bool(psd), history, above_one, tol)
    symbolic = inquiry.question.get("mu") == "mu"
    if symbolic or (closed_form and not discrete):
        from ctlyap.analysis.timed.closed_form import closed_form_rate

        return closed_form_rate(inquiry.model, inquiry.question, bool(psd), inquiry.engine, tol)
    result = inquiry.answer()
    if closed_form and result.kind == "geometric":
        return on_boundary(result, inquiry.candidates(), inquiry.engine)
    return result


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
        setting = prepare(self.model, **self.question)
        if setting.system.noise is not None:
            raise ModelError("a model with noise has a bias and a variance: use `ctlyap bound`")
        if self.above_one and not setting.system.discrete:
            raise ModelError("only a method has a contraction factor, which may be above 1")
        history = default_history(setting) if self.history is None else self.history
        return Candidates(setting, history, self.psd, like=like)

    def answer(self, trail: Trail | None = None) -> RateResult:
        """The best rate. In a loop, which has a `trail`, a proof need not be made to read well."""
        candidates, engine, tol = (
            self.candidates(trail.family if trail else None),
            self.engine,
            self.tol,
        )
        setting, discrete = candidates.setting, candidates.setting.system.discrete
        if setting.symbolic:
            return self._varying(candidates)
        if setting.sole and setting.sole.may_stall and not self.above_one:
            reason = "a member of the class has a stationary point that is not its minimiser"
            return no_rate(setting, engine, reason)
        curved = any(component.mu for component in setting.components.values())
        hopeless = trail and trail.hopeless and curved and not self.above_one
        if trail and hopeless and (result := ruled_out_again(candidates, engine, trail)):
            return result
        last = trail.quadratic if trail else None
        quadratic = Quadratic({}, math.nan, True)
        if not (trail and trail.loose and curved):
            quadratic = worst_quadratic(setting, bracket_width(discrete, tol), last)
        if quadratic.converges:
            result = linear_rate(candidates, quadratic, engine, tol, trail=trail)
        else:
            result = diverging(setting, engine, quadratic)
        if trail:
            trail.record(result, quadratic)
        if self.above_one and result.status == "none":
            return _growing(result, linear_rate(candidates, quadratic, engine, tol, growth=True))
        if quadratic.converges:
            return result if discrete or trail else on_boundary(result, candidates, engine)
        operators = any(component.operator for component in setting.components.values())
        if operators or self.question.get("measure") == "distance" or not quadratic.flat:
            return result
        if setting.measure != "value":
            candidates = replace(
                self, question=self.question | Question(measure="value")
            ).candidates()
        return sublinear_rate(candidates, engine) if discrete else self._varying(candidates)

    def _varying(self, candidates: Candidates) -> RateResult:
        from ctlyap.analysis.timed.varying import varying_rate

        return varying_rate(candidates, self.engine, self.tol)

    def proof_of(self, kind: str, rate: float) -> Certificate | None:
        """A certificate of a rate that an earlier answer gave."""
        candidates = self.candidates()
        if kind == kind_of(candidates.setting) and not candidates.setting.symbolic:
            probe = Prober(candidates.family, Session(self.engine), self.engine.tolerance)(rate)
            if found := probe.point and candidates.proof(exact_value(rate), probe.point()):
                return found
        return self.answer().certificate
