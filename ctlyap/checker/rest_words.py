"""The start from rest of a proof in k, in words. A bound after N steps starts in the same way."""

from __future__ import annotations

from typing import Any

from .horizon.statement import expression_terms, point_name
from .notation import Formula, Sentence, output_name, relation, vector_sum


def as_horizon(data: Any) -> dict[str, Any]:
    """The start and the initial quantity, under the keys that `horizon` reads."""
    rest = data["from_rest"]
    system = {"start": rest["state"], "first": data["claim"]["steps"]["begins"]}
    return {
        "classes": data["classes"],
        "measure": data["measure"],
        "initial": data["initial"] or "distance",
        "claim": {"initial": rest["initial"]},
        "system": data["system"] | system | {"maps": data["system"].get("maps", [])},
    }


def checked_initial(data: Any) -> str:
    """An initial quantity that is an expression, from its terms."""
    return expression_terms(as_horizon(data), data["from_rest"]["initial"])


def start(data: Any) -> Sentence:
    """Which vectors are free, and what each other state is."""
    state, first = data["from_rest"]["state"], data["claim"]["steps"]["begins"]
    inputs = [*state["vectors"], *(output_name(data, *call) for call in state["calls"])]
    sentence: Sentence = ["at rest: ", Formula("list", "", *state["vectors"]), " may lie anywhere"]
    equations = []
    for label, row in zip(data["system"]["states"], state["dynamics"], strict=True):
        point, value = point_name(label, first), vector_sum(zip(row, inputs, strict=True))
        name = output_name(data, label[2], point) if label[2] else point
        if name != value:
            equations.append(relation(name, "=", value))
    return [*sentence, ", and ", Formula("list", "", *equations)] if equations else sentence
