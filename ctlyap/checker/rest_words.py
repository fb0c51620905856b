"""The start from rest, in words. A bound after N steps starts in the same way."""

from __future__ import annotations

from typing import Any

from .horizon.statement import expression_terms, start_sentence
from .notation import Sentence

OWN_KEYS = ("states", "outputs", "measured", "phases", "searches", "rest")
"""Those in which the whole method differs from a reduced `system`."""


def from_rest(data: Any) -> dict[str, Any]:
    """Data that have a `rest_bound`, with its start under the keys of a proof in k."""
    rest, system = data["rest_bound"], data["system"]
    claim = data["claim"] | {"steps": {"begins": rest["begins"]}}
    if not system["discrete"]:
        # A flow's x(0) becomes x[0]. Derivatives and points get numbers, which are no user's names.
        labels = enumerate(rest["variables"] + system["outputs"])
        size = len(rest["variables"])
        named = [[f"{i}" if n or i >= size else x, 0, f] for i, (x, n, f) in labels]
        system = system | {"states": named[:size], "outputs": named[size:]}
        vectors = [name.removesuffix("(0)") + "[0]" for name in rest["state"]["vectors"]]
        rest = rest | {"state": rest["state"] | {"vectors": vectors}}
    elif method := rest["method"]:
        system = system | {key: method[key] for key in OWN_KEYS}
        claim["values"] = method["values"]
    return {**data, "system": system, "claim": claim, "from_rest": rest}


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
