"""What a sweep and a tuning both do before their first rate."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ctlyap.algebra.numbers import FUNCTIONS
from ctlyap.analysis.options import Asked, split
from ctlyap.analysis.rates.best import Inquiry
from ctlyap.errors import ModelError
from ctlyap.language.equations import read_equations
from ctlyap.language.grammar import plain_name
from ctlyap.language.meaning import ORACLES, Written
from ctlyap.language.scalars import CONSTANTS, constant, mentioned
from ctlyap.maps.cells import at_point
from ctlyap.model.catalogue import find_model
from ctlyap.model.components import is_infinite
from ctlyap.model.setting import ModelLike, definitions_of


def many_times(
    model: ModelLike, asked: Asked, psd: bool, history: int | None, above_one: bool, tol: float
) -> Inquiry:
    """An inquiry that is to be answered in a loop, where `auto` means the native engine."""
    if asked.get("engine", "auto") == "auto" and not asked.get("options"):
        asked = asked | Asked(engine="native")
    (question, engine), seconds = split(asked), asked.get("time_limit")
    return Inquiry(find_model(model), question, engine, bool(psd), history, above_one, tol, seconds)


class Constants(dict[str, Any]):
    """Values of `mu` and `L`, which remember those that a range was written in."""

    used: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> Any:
        self.used |= {name}
        return super().__getitem__(name)


def variable_names(inquiry: Inquiry) -> frozenset[str]:
    """The names that a sweep may vary: those of the parameters, and `mu` and `L`."""
    model, question = inquiry.model, inquiry.question
    equations = read_equations(model.equations)
    sources = [Written(tree, model.equations) for tree in equations.dynamics]
    names = mentioned(*sources, *definitions_of(model, question).values())
    classes = {**model.classes, **(question.get("classes") or {})}
    for argument in re.findall(r"\(([^&]*)\)", "&".join(map(str, classes.values()))):
        names |= frozenset(map(plain_name, re.findall(r"[^\W\d]\w*", argument)))
    others = {*equations.variables, *classes, *ORACLES, *FUNCTIONS, "f", "t", "k", "noise", "pi"}
    return (names - (others - {"theta"})).union(CONSTANTS)


def fixed_constants(inquiry: Inquiry) -> Constants:
    """Those of `mu` and `L` that are given and finite, for use in a range."""
    known: dict[str, Any] = {}
    for name in reversed(CONSTANTS):
        value = inquiry.question.get(name)
        varies = name == "mu" and not known and "L" in str(value)  # Such as L/10, while L varies.
        if not is_infinite(value) and not varies:
            known[name] = constant(value, name, known)
    return Constants(known)


def require_sense(
    inquiry: Inquiry, names: Sequence[str], samples: Iterable[Sequence[float]]
) -> None:
    """Refuse a question that is bad input at every one of these points."""
    fixed = {*map(plain_name, inquiry.question.get("params") or ())}
    fixed |= {name for name in CONSTANTS if inquiry.question.get(name) is not None}
    if both := fixed & set(names):
        raise ModelError(f"{min(both)} is both varied and given a value")
    errors = []
    for values in samples:
        try:
            _ = at_point(inquiry, names, list(map(float, values))).candidates().inequalities
            return
        except ModelError as error:
            errors.append(error)
    raise errors[0]
