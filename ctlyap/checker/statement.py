"""A certificate's data in words. Every form of ctlyap's report takes its sentences from here.

The words are made in `notation`, `quantities`, `bounds`, `rest_words` and `equations`.
"""

from __future__ import annotations

from typing import Any

from . import rest_sentence, rest_words
from .bounds import bound_sentence as bound_sentence
from .bounds import box_sentence as box_sentence
from .bounds import decrease_sentence, second_decrease_sentence
from .bounds import ranges_sentence as ranges_sentence
from .bounds import span as span
from .equations import checked_classes, system_equations
from .notation import Formula as Formula
from .notation import Label as Label
from .notation import Operand, as_text, definitions_in, relation
from .notation import Sentence as Sentence
from .notation import combination as combination
from .notation import factor as factor
from .notation import in_squares as in_squares
from .notation import sign_and_size as sign_and_size
from .notation import signed_sum as signed_sum
from .notation import value_name as value_name
from .notation import vector_name as vector_name
from .notation import with_definitions as with_definitions
from .quantities import NAMED, checked_expression, origin


def lyapunov(data: Any) -> str:
    """V, as `ctlyap verify` reads it."""
    return with_definitions(str(lyapunov_formula(data)), dict(data["claim"]["where"]))


def lyapunov_formula(data: Any) -> Operand:
    """V alone, in squares if the certificate has them."""
    vectors = data["lyapunov"]["vectors"]
    return combination(in_squares(data["claim"]["V"], data.get("squares", []), vectors))


def lyapunov_sentence(data: Any) -> Sentence:
    """The same, as an equation."""
    claim = data["claim"]
    V = lyapunov_formula(data)
    return [relation(claim["function"], "=", V), *definitions_in(str(V), dict(claim["where"]))]


def decrease(data: Any) -> str:
    """What the decrease condition says."""
    return as_text(decrease_sentence(data))


def second_decrease(data: Any) -> str:
    """What that of the second stage says."""
    return as_text(second_decrease_sentence(data))


def bound(data: Any) -> str:
    """The inequality that is proved, with its constant and its range."""
    return as_text(bound_sentence(data))


def paths(data: Any) -> str:
    """Those that a bound covers, if it begins at a pole."""
    first = data["claim"]["first"]
    return f"any path that has finite limits at t = {first}, where the model has a pole"


def theorem(data: Any) -> dict[str, str]:
    """The named lines of a report: the classes, the bound, V, and what they take for granted."""
    claim, classes = data["claim"], data["classes"]
    lines = {
        "class": "; ".join(f"{name} in {text}" for name, text in classes.items()),
        "bound": bound(data),
        claim["function"]: f"{lyapunov(data)}, {origin(data)}",
    }
    if second := data.get("second_stage"):
        lines[second["function"]] = with_definitions(signed_sum(second["W"]), dict(claim["where"]))
    if boxes := data.get("boxes"):
        first = f"{claim['function']} above is for {as_text(box_sentence(data, boxes[0]))}"
        rest = ", and the certificate has the others" if len(boxes) > 1 else ""
        lines["boxes"] = f"{len(boxes)} in all: {first}{rest}"
    if claim["pole"]:
        lines["start"] = paths(data)
    if data.get("from_rest"):
        lines["start"] = as_text(rest_words.start(data))
    if "rest_bound" in data:
        others = f"; the first bound is for {lines.pop('start')}" if claim["pole"] else ""
        lines["from rest"] = as_text(rest_sentence.bound_sentence(data))
        lines["start"] = as_text(rest_sentence.start_sentence(data)) + others
    if claim["noise"] is not None:
        lines["noise"] = f"{claim['noise']['symbol']}^2 bounds the trace of its covariance"
    return lines


def checked_lines(data: Any) -> list[tuple[str, str]]:
    """The theorem without the user's text: the system and the classes as they are checked."""
    claim = data["claim"] | {"where": []}
    if data["measure"] not in NAMED:
        claim["quantity"] = claim["quantity"] | {"text": checked_expression(data)}
    plain = data | {"classes": checked_classes(data), "claim": claim}
    if (rest := data.get("from_rest")) and "text" in rest["initial"]:
        plain["from_rest"] = rest | {"initial": {"text": rest_words.checked_initial(data)}}
    lines = [("system", line) for line in system_equations(data)]
    if rest := data.get("rest_bound"):
        own = rest_words.from_rest(data)
        if "text" in rest["initial"]:
            plain["rest_bound"] = rest | {"initial": {"text": rest_words.checked_initial(own)}}
        if rest["method"]:
            lines += [("method", line) for line in system_equations(own)]
    lines += theorem(plain).items()
    return lines + [("for all", f"{name} > 0") for name in claim["symbols"]]
