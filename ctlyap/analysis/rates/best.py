"""The best rate that a Lyapunov function proves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Unpack

from ctlyap.algebra.numbers import as_printed
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Keywords, Options, read_options
from ctlyap.analysis.rates.alternatives import alternative
from ctlyap.analysis.rates.candidates import candidates_of
from ctlyap.analysis.rates.linear import inexactness
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import search, undecided
from ctlyap.analysis.rates.shortening import shortened
from ctlyap.engines.session import Session
from ctlyap.language.equations import read_equations
from ctlyap.lmi.probe import Prober
from ctlyap.model.catalogue import find_model
from ctlyap.model.ranges import has_ranges
from ctlyap.model.setting import ModelLike
from ctlyap.proof.certificate import Certificate, kind_of


def best_rate(
    model: ModelLike,
    *,
    psd: bool = False,
    history: int | None = None,
    above_one: bool = False,
    closed_form: bool = False,
    tol: float = 1e-7,
    **keywords: Unpack[Keywords],
) -> RateResult:
    """Find the best rate of a flow or method, and prove it in exact arithmetic.

    `model` is a catalogue name, equations, a file of them or a `Model`. The class is F(mu, L), by
    default with mu = 0 and L infinite, or else `classes`; `params` sets parameters. The rate is
    about `measure` at the variable `at`. `psd` asks for P ⪰ 0 and nonnegative weights, `history`
    is the number of earlier steps in V, and `above_one` admits a method's factor above 1.
    `closed_form` asks for the exact rate, roots and all: a flow's for every mu. `tol` is the
    bracket's relative width. `time_limit` is for the whole call. `engine` and its options are those
    of `solve`.

    With `mu="mu"`, `L="L"` or `ranges`, the rate is proved for all values of those parameters: as
    a formula in `exact_rate`, or else as one number if the ranges are bounded.

    With `steps`, the result has instead the least `constant` C in measure ≤ C·initial after that
    many steps from rest.
    """
    model = find_model(model)
    if keywords.get("steps") is not None:
        from ctlyap.analysis.horizon.answer import best_constant, horizon_options

        unused = {
            "psd": psd,
            "history": history,
            "above_one": above_one,
            "closed_form": closed_form,
        }
        return best_constant(horizon_options(model, keywords, tol, **unused))
    options = read_options(model, keywords, few_solves=read_equations(model.equations).discrete)
    options = replace(options, psd=bool(psd), history=history, above_one=above_one, tol=tol)
    work = partial(_best_rate, closed_form=closed_form)
    if options.time_limit is not None:
        work = partial(with_slowest, work)
    return options.answered(work, partial(undecided, options))


def with_slowest(
    work: Callable[..., RateResult], options: Options, offer: Offer[RateResult]
) -> RateResult:
    """The work's result, with its slowest member already found, so that a time limit covers it."""
    result = work(options, offer)
    _ = result.slowest
    return result


def _best_rate(options: Options, offer: Offer[RateResult], closed_form: bool) -> RateResult:
    has_symbol = options.keywords.get("mu") == "mu"
    if has_symbol and options.discrete and not has_ranges(options.keywords):
        options = options.changed(ranges={"mu": "0:inf"})
    if has_ranges(options.keywords):
        from ctlyap.analysis.rates.formulas.answer import rate_over_range

        return rate_over_range(options, offer)
    if has_symbol or closed_form:
        from ctlyap.analysis.rates.closed_form import closed_form_rate

        return closed_form_rate(options, partial(_in_numbers, options, offer), offer)
    return _in_numbers(options, offer)


def _in_numbers(options: Options, offer: Offer[RateResult]) -> RateResult:
    result = search(options, offer)
    is_loose = result.setting is not None and bool(inexactness(result.setting))
    if result.status == "none" or (result.status == "undecided" and is_loose):
        if offer:
            offer(result)
        hint = alternative(options, _kind_of_rate)
        return result.noting(hint) if hint else result
    return result


def _kind_of_rate(options: Options) -> str:
    """Such as "a geometric rate", by a rough search; empty if none is proved."""
    result = search(replace(options, above_one=False, tol=1e-3))
    article = "an" if result.kind == "exponential" else "a"
    return f"{article} {result.kind} rate" if result.proof else ""


def proof_of(options: Options, kind: str, rate: float) -> Certificate | None:
    """A certificate of a rate that an earlier search gave."""
    candidates, engine = candidates_of(options), options.engine
    if kind == kind_of(candidates.setting) and not candidates.setting.symbolic:
        probe = Prober(candidates.family, Session(engine), engine.tolerance)(rate)
        if probe.point and (found := candidates.proof(as_printed(rate), probe.point())):
            return shortened(found)
    return search(options).short_proof
