"""The SDP behind a rate, for other tools."""

from typing import Unpack

from ctlyap.algebra.numbers import Number
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.builders.build import default_history
from ctlyap.errors import ModelError
from ctlyap.language.scalars import constant, mentioned
from ctlyap.lmi.export import member
from ctlyap.model.reading import ModelKeywords
from ctlyap.model.setting import ModelLike, prepare
from ctlyap.sdp.problem import Problem


def rate_problem(
    model: ModelLike,
    rate: Number | str,
    *,
    psd: bool = False,
    history: int | None = None,
    **keywords: Unpack[ModelKeywords],
) -> Problem:
    """The problem that is feasible when some V ≥ measure decreases at `rate`.

    The other arguments are those of `best_rate`.
    """
    for option in ("steps", "initial"):
        if keywords.get(option) is not None:
            raise ModelError(f"the SDP of a rate is not about a start, so it takes no --{option}")
    setting = prepare(model, used=mentioned(rate), **keywords)
    value = constant(rate, "the rate", setting.constants)
    if value < 0:
        raise ModelError(f"the rate must not be negative, but is {rate}")
    if setting.symbolic or setting.system.noise is not None:
        raise ModelError("only a model with constant coefficients and no noise has a single SDP")
    if setting.rest is not None:
        raise ModelError("a method that holds its start has no linear rate, and so no single SDP")
    if history is None:
        history = default_history(setting)
    return member(Candidates(setting, history, psd).family, value)
