"""The start from rest of a proof in k, in words. A bound after N steps starts in the same way."""

from __future__ import annotations

from typing import Any

from .horizon.statement import expression_terms, start_sentence
from .notation import Sentence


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
    return start_sentence(as_horizon(data))
