"""The measure in words.

A claim with a `quantity` names its measure at iterate k, and V[k] holds that of iterate k − lag.
Any other claim names the value or the distance that V[k] holds.
"""

from __future__ import annotations

from typing import Any

from .notation import (
    Formula,
    Label,
    Operand,
    added,
    gap,
    minus,
    output_name,
    quadratic_terms,
    signed_sum,
    square,
    value_name,
    vector_name,
)

NAMED = ("value", "distance", "gradient", "step")


def lag(data: Any) -> int:
    """How many steps before V's own the sentence's k lies."""
    quantity = data["claim"].get("quantity")
    return int(quantity["start"] + quantity["history"]) if quantity else 0


def measured(data: Any) -> Label:
    """The measured variable, as the sentence names it."""
    name, offset, _ = data["system"]["measured"]
    if data["claim"].get("quantity") and data["system"]["discrete"]:
        return name, 0, ""
    return name, offset - max([0, *(delay for _, delay in data["claim"]["values"])]), ""


def summed_outputs(data: Any) -> list[Label]:
    """Those whose sum is the gradient."""
    later = measured(data)[1] - data["system"]["measured"][1]
    labels = ((data["system"]["outputs"][j], delay) for j, delay in data["claim"]["values"])
    return [(name, offset + later + delay, own) for (name, offset, own), delay in labels]


def is_about_one_point(data: Any) -> bool:
    """Whether the measure is a function of the measured variable alone."""
    if data["measure"] == "gradient":
        return all(label[:2] == measured(data)[:2] for label in summed_outputs(data))
    return data["measure"] in ("value", "distance")


def _point(data: Any, label: Label, later: int = 0) -> Operand:
    point = vector_name(data, (*label[:2], ""), later)
    return point if data["system"]["discrete"] else Formula("applied", "", point, "t")


def _output(data: Any, label: Label) -> Operand:
    point, component = _point(data, label), label[2]
    if component in data["system"].get("maps", []):
        return minus(point, Formula("applied", "", component, point))
    if data["system"]["discrete"]:
        return vector_name(data, label)
    return output_name(data, component, str(point))


def measure(data: Any) -> Operand:
    """What is bounded."""
    point = _point(data, measured(data))
    if data["measure"] == "value":
        return gap(data, point)
    if data["measure"] == "distance":
        return square(minus(point, Formula("star", "", "x")))
    if data["measure"] == "step":
        return square(minus(_point(data, measured(data), 1), point))
    if data["measure"] == "gradient":
        return square(added([_output(data, label) for label in summed_outputs(data)]))
    return str(data["claim"]["quantity"]["text"])


def checked_expression(data: Any) -> str:
    """A measure that is an expression, from its matrix and its weights."""
    quantity, system = data["claim"]["quantity"], data["system"]
    steps = range(quantity["start"], quantity["start"] + quantity["history"] + 1)
    outputs = [(label, step) for step in steps for label in system["outputs"]]
    names = [vector_name(data, label, quantity["start"]) for label in system["states"]]
    names += [vector_name(data, *output) for output in outputs]
    values = zip(quantity["weights"], (value_name(data, *each) for each in outputs), strict=True)
    return signed_sum([*values, *quadratic_terms(quantity["P"], names)])


def origin(data: Any) -> str:
    """How V and an expression are to be read."""
    if len(data["classes"]) > 1:
        return "each term less its value, or tangent, at the solution"
    if data["system"].get("maps"):
        return "taking x* = 0, where x* is a fixed point"
    return "taking x* = 0 and f* = 0"


def needs_origin(data: Any) -> bool:
    """Whether the bound holds an expression of the user's, which leaves the solution out."""
    has_own_initial = data.get("from_rest") and data["initial"] not in (None, "value", "distance")
    return bool(data["measure"] not in NAMED or has_own_initial)
