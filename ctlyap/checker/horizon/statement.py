"""A bound after N steps in words. Nothing is computed or rounded."""

from __future__ import annotations

import re
from typing import Any

from ..algebra import rational, require, whole
from ..equations import checked_classes
from ..notation import (
    Formula,
    Label,
    Operand,
    Sentence,
    added,
    gap,
    minus,
    output_name,
    relation,
    signed_sum,
    square,
    vector_sum,
)
from ..quantities import NAMED as NAMED

_VARIABLE = re.compile(r"\w+(\[0\])?")


def point_name(label: Label, k: int) -> str:
    """The variable of a label at step k, such as `x[19]`. The start `x[0]` never changes."""
    name, offset, _ = label
    require(_VARIABLE.fullmatch(name), f"{name!r:.40} is no variable")
    return str(name) if "[" in name else f"{name}[{k + offset:d}]"


def site_names(data: Any, site: int) -> tuple[str, str]:
    """A site's component, and the name of its point."""
    system = data["system"]
    calls = system["start"]["calls"]
    if whole(site, 10**6) < len(calls):
        return calls[site][0], calls[site][1]
    step, oracle = divmod(site - len(calls), len(system["outputs"]))
    label = system["outputs"][oracle]
    return label[2], point_name(label, system["first"] + step)


def start_states(data: Any) -> list[int]:
    """For each vector of the start, the state that it is."""
    system = data["system"]
    names = [None if label[2] else point_name(label, system["first"]) for label in system["states"]]
    return [names.index(name) for name in system["start"]["vectors"]]


def solutions(data: Any) -> list[str]:
    """For each vector of the start, the name of its place at the solution."""
    found = []
    for name, state in zip(data["system"]["start"]["vectors"], start_states(data), strict=True):
        first, *others = map(rational, data["system"]["rest"][state])
        stem = name.partition("[")[0]
        is_minimiser = first == 1 and not any(others)
        found.append("x*" if is_minimiser else "x_rest" if stem == "x" else f"{stem}*")
    return found


def _named(name: str) -> Operand:
    return Formula("star", "", name[:-1]) if name.endswith("*") else name


def measure(data: Any) -> Operand:
    """What is bounded."""
    name, steps, claim = data["system"]["measured"][0], data["steps"], data["claim"]["measure"]
    point = f"{name}[{steps}]"
    if data["measure"] == "value":
        return gap(data, point)
    if data["measure"] == "distance":
        return square(minus(point, _named("x*")))
    if data["measure"] == "step":
        return square(minus(f"{name}[{steps + 1}]", point))
    if data["measure"] == "gradient":
        return square(added([output_name(data, *site_names(data, n)) for n in claim["sites"]]))
    return str(claim["text"])


def initial(data: Any) -> Operand:
    """What it is bounded by, as a factor."""
    starts = data["system"]["start"]["vectors"]
    if data["initial"] == "value":
        return Formula("brackets", "", gap(data, starts[0]))
    if data["initial"] != "distance":
        return Formula("brackets", "", data["claim"]["initial"]["text"])
    pairs = zip(starts, solutions(data), strict=True)
    terms = [square(minus(start, _named(solution))) for start, solution in pairs]
    return terms[0] if len(terms) == 1 else Formula("brackets", "", added(terms))


def bound_sentence(data: Any) -> Sentence:
    """The inequality that is proved, with its formulas apart from its prose."""
    limit = Formula("product", "**", data["constant"], initial(data))
    sentence: Sentence = [Formula("relation", "<=", measure(data), limit)]
    if data["measure"] not in NAMED:
        sentence += [" at ", Formula("relation", "=", "k", str(data["steps"]))]
    sentence.append(", from rest")
    if _has_expression(data) and len(data["classes"]) > 1:
        sentence.append(", each term less its value, or tangent, at the solution")
    return sentence + named_solutions(data)


def _has_expression(data: Any) -> bool:
    return data["measure"] not in NAMED or data["initial"] not in NAMED


def named_solutions(data: Any) -> Sentence:
    """What each solution in the initial distance is, but for x*."""
    sentence: Sentence = []
    if data["initial"] == "distance":
        for start, solution in zip(
            data["system"]["start"]["vectors"], solutions(data), strict=True
        ):
            if solution != "x*":
                place = Formula("list", "", _named(solution))
                variable = Formula("list", "", start.partition("[")[0])
                sentence += [", where ", place, " is ", variable, " at the solution"]
    return sentence


def bound(data: Any) -> str:
    """The same, as text."""
    return "".join(map(str, bound_sentence(data)))


def start_sentence(data: Any) -> Sentence:
    """Which vectors are free, and what each other state is."""
    state, first = data["system"]["start"], data["system"]["first"]
    inputs = [*state["vectors"], *(output_name(data, *call) for call in state["calls"])]
    sentence: Sentence = ["at rest: ", Formula("list", "", *state["vectors"]), " may lie anywhere"]
    equations = []
    for label, row in zip(data["system"]["states"], state["dynamics"], strict=True):
        point, value = point_name(label, first), vector_sum(zip(row, inputs, strict=True))
        name = output_name(data, label[2], point) if label[2] else point
        if name != value:
            equations.append(relation(name, "=", value))
    return [*sentence, ", and ", Formula("list", "", *equations)] if equations else sentence


def theorem(data: Any) -> dict[str, str]:
    """The named lines of a report: the classes, the bound, and what it takes for granted."""
    lines = {
        "class": "; ".join(f"{name} in {text}" for name, text in data["classes"].items()),
        "bound": bound(data),
        "start": "".join(map(str, start_sentence(data))),
    }
    where = data["system"]["where"]
    if used := [
        f"{name} = {text}" for name, text in where if name.partition("[")[0] + "[" in bound(data)
    ]:
        lines["where"] = ", ".join(used)
    if _has_expression(data) and len(data["classes"]) == 1:
        lines["origin"] = "x* = 0 and f* = 0"
    return lines


def checked_lines(data: Any) -> list[tuple[str, str]]:
    """The theorem as it is checked: the first and last steps, and expressions by their terms."""
    system = data["system"]
    stages = [system["start"], *system["steps"]]
    steps = [line for n in range(len(stages)) for line in _equations(data, n, stages[n])]
    if len(steps) > 12:
        steps[6:-6] = [f"... and {len(steps) - 12} more equations, which the certificate lists"]
    lines = [("system", line) for line in steps]
    for key in ("measure", "initial"):
        if data[key] not in NAMED:
            lines.append(
                (
                    key,
                    f"{data['claim'][key]['text']} is {expression_terms(data, data['claim'][key])}",
                )
            )
    return [*lines, *theorem(data | {"classes": checked_classes(data)}).items()]


def _entry_names(data: Any, stage: int) -> list[str]:
    """Those of (state, outputs)."""
    system = data["system"]
    if stage == 0:
        start = system["start"]
        return [*start["vectors"], *(f"({output_name(data, *call)})" for call in start["calls"])]
    names = []
    for label in (*system["states"], *system["outputs"]):
        point = point_name(label, system["first"] + stage - 1)
        name = output_name(data, label[2], point) if label[2] else point
        names.append(f"({name})" if " - " in name else name)
    return names


def _equations(data: Any, stage: int, rows: Any) -> list[str]:
    """A stage's rows in the names of its vectors."""
    system, inputs = data["system"], _entry_names(data, stage)
    left = _entry_names(data, stage + 1)[: len(system["states"])]
    pairs = list(zip(left, rows["dynamics"], strict=True))
    if stage:
        k = system["first"] + stage - 1
        points = zip(system["outputs"], rows["points"], strict=True)
        pairs[:0] = [(point_name(label, k), row) for label, row in points if label[2]]
    sides = [(name, signed_sum(zip(row, inputs, strict=True))) for name, row in pairs if row]
    return list(dict.fromkeys(f"{name} = {right}" for name, right in sides if name != right))


def expression_terms(data: Any, claim: Any) -> str:
    """An expression as it is checked."""
    terms = [(c, "{}({})".format(*site_names(data, site))) for site, c in claim["values"]]
    for *entries, c in claim["products"]:
        first, second = (_entry_names(data, stage)[column] for stage, column in entries)
        terms.append((c, f"<{first}, {second}>"))
    return signed_sum(terms)
