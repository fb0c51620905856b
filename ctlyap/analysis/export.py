"""The SDP behind a rate, for other tools."""

from __future__ import annotations

from typing import Any

from ctlyap.builders.build import build, default_history
from ctlyap.builders.family import to_family
from ctlyap.lmi.member import member
from ctlyap.lmi.problem import Problem
from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import Number
from ctlyap.model.scalars import constant
from ctlyap.model.setting import ModelLike, prepare


def rate_problem(
    model: ModelLike, rate: Number | str, *, psd: bool = False, **question: Any
) -> Problem:
    """The problem that is feasible when some V ≥ measure decreases at `rate`.

    The other arguments are those of `best_rate`.
    """
    setting = prepare(model, **question)
    value = constant(rate, "the rate", setting.constants)
    if value < 0:
        raise ModelError(f"the rate must not be negative, but is {rate}")
    return member(to_family(setting, build(setting, default_history(setting), psd)), value)
