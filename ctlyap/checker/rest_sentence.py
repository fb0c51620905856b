"""The bound from rest of a linear rate or of a flow, in words."""

from __future__ import annotations

from typing import Any

from . import rest_words
from .horizon.statement import initial, named_solutions
from .notation import (
    Formula,
    Operand,
    Sentence,
    as_text,
    brackets,
    definitions_in,
    power,
    product,
    raised,
    relation,
    single,
    times,
    vector_name,
    vector_sum,
)
from .quantities import measure, needs_origin, origin

_NOW = {"start": 0, "history": 0}


def level(data: Any) -> Operand:
    """The initial quantity, as a factor."""
    found = initial(rest_words.as_horizon(rest_words.from_rest(data)))
    return found if data["system"]["discrete"] else _at_time_0(found)


def _at_time_0(formula: Operand) -> Operand:
    """With x(0) for each x[0]."""
    if isinstance(formula, str):
        return formula.replace("[0]", "(0)")
    return Formula(formula.kind, formula.text, *map(_at_time_0, formula.children))


def bound_sentence(data: Any) -> Sentence:
    """measure <= C·initial·w, for every k >= 1 or t > 0."""
    own = rest_words.from_rest(data)
    limit, rate = times(data["rest_bound"]["constant"], level(data)), data["claim"]["decay"]
    span = relation("t", ">", "0")
    if data["system"]["discrete"]:
        limit = product(limit, power(single(rate), brackets(product("2", "k"))))
        span = relation("k", ">=", "1")
    elif data["kind"] == "polynomial":
        limit = Formula("product", "*/", limit, raised("t", data["rate"]))
    else:
        rate = rate if data["claim"]["weight"] is None else data["rate"]
        limit = product(limit, Formula("call", "exp", times(rate, "t", negated=True)))
    # With a quantity, the measure is named at iterate k.
    stated = data | {"claim": data["claim"] | {"quantity": data["claim"]["quantity"] or _NOW}}
    sentence: Sentence = [relation(measure(stated), "<=", limit), " for ", span]
    sentence += definitions_in(as_text(sentence), dict(data["claim"]["where"]))
    sentence += named_solutions(rest_words.as_horizon(own))
    return [*sentence, f", {origin(data)}"] if needs_origin(own) else sentence


def start_sentence(data: Any) -> Sentence:
    """Which vectors are free at rest, and what each other one is."""
    if data["system"]["discrete"]:
        return rest_words.start(rest_words.from_rest(data))
    rest = data["rest_bound"]
    free = rest["state"]["vectors"]
    sentence: Sentence = ["at rest: ", Formula("list", "", *free), " may lie anywhere"]
    equations = []
    for label, row in zip(rest["variables"], rest["state"]["dynamics"], strict=True):
        variable = Formula("applied", "", vector_name(data, label), "0")
        value = vector_sum(zip(row, free, strict=False))
        if str(variable) != value:
            equations.append(relation(variable, "=", value))
    return [*sentence, ", and ", Formula("list", "", *equations)] if equations else sentence
