"""The best rate that a Lyapunov function proves: which search a question needs."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

from ctlyap.analysis.asking import Asked, require_tolerance, split
from ctlyap.analysis.constant import Candidates
from ctlyap.analysis.linear import bracket_width, linear_rate, no_rate, on_boundary
from ctlyap.analysis.quadratics import worst_quadratic
from ctlyap.analysis.result import RateResult
from ctlyap.analysis.sublinear import sublinear_rate
from ctlyap.builders.build import default_history
from ctlyap.engines.protocol import Engine
from ctlyap.model.catalogue import find_model
from ctlyap.model.equations import read_equations
from ctlyap.model.errors import ModelError
from ctlyap.model.setting import ModelLike, Question, Setting, prepare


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
    require_tolerance(tol)
    question, engine = split(asked)
    if question.get("mu") == "mu" or (closed_form and not _is_method(model)):
        from ctlyap.analysis.closed_form import closed_form_rate

        return closed_form_rate(model, question, bool(psd), engine, tol)
    setting = prepare(model, **question)
    if above_one and not setting.system.discrete:
        raise ModelError("only a method has a contraction factor, which may be above 1")
    result = rate_of(model, question, setting, bool(psd), history, above_one, engine, tol)
    if closed_form and result.certificate and result.kind == "geometric":
        return on_boundary(result, Candidates(setting, result.certificate.history, psd), engine)
    return result


def _is_method(model: ModelLike) -> bool:
    return read_equations(find_model(model).equations).discrete


def rate_of(
    model: ModelLike,
    question: Question,
    setting: Setting,
    psd: bool,
    history: int | None,
    above_one: bool,
    engine: Engine,
    tol: float,
) -> RateResult:
    """The best rate of a question that has been prepared."""
    system = setting.system
    if system.noise is not None:
        raise ModelError("a model with noise has a bias and a variance: use `ctlyap bound`")
    candidates = Candidates(setting, default_history(setting) if history is None else history, psd)
    if setting.symbolic:
        return _varying(candidates, engine, tol)
    quadratic = worst_quadratic(setting, bracket_width(system.discrete, tol))
    if quadratic.converges:
        result = linear_rate(candidates, quadratic, engine, tol)
    else:
        reason = f"the model does not converge on {quadratic.describe(setting)}"
        result = no_rate(setting, engine, reason)
    if above_one and result.status == "none":
        return linear_rate(candidates, quadratic, engine, tol, growth=True)
    if quadratic.converges:
        return result if system.discrete else on_boundary(result, candidates, engine)
    operators = any(component.operator for component in setting.components.values())
    if operators or question.get("measure") == "distance" or not quadratic.flat:
        return result
    if setting.measure != "value":
        setting = prepare(model, **question | Question(measure="value"))
        held = default_history(setting) if history is None else history
        candidates = replace(candidates, setting=setting, history=held)
    return (
        sublinear_rate(candidates, engine) if system.discrete else _varying(candidates, engine, tol)
    )


def _varying(candidates: Candidates, engine: Engine, tol: float) -> RateResult:
    from ctlyap.analysis.varying import varying_rate

    return varying_rate(candidates, engine, tol)
