"""A certificate's data in words. Every form of ctlyap's report takes its sentences from here.

Nothing is computed or rounded: each number is printed as the data spell it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Label: TypeAlias = Sequence[Any]
"""A variable's name, its step or order of derivative, and a component if its output is meant."""
Terms: TypeAlias = Iterable[Sequence[str]]
"""Coefficients, each with the text that it multiplies."""


def vector_name(data: Any, label: Label, later: int = 0) -> str:
    """Such as `x'`, `x[k-1]` or `grad(g, y[k])`, some steps on."""
    name, offset, component = label
    if not data["system"]["discrete"]:
        point = name + "'" * min(offset, 100)
    elif offset + later:
        point = name + f"[k{offset + later:+}]"
    else:
        point = name + "[k]"
    if not component:
        return str(point)
    if component in data["system"]["operators"]:
        return f"{component}({point})"
    return f"grad({point})" if component == "f" else f"grad({component}, {point})"


def value_name(data: Any, label: Label, later: int = 0) -> str:
    """Such as `f(x[k])`."""
    return f"{label[2]}({vector_name(data, (*label[:2], ''), later)})"


def _outermost(formula: str) -> str:
    """The formula without what it has in brackets."""
    while (shorter := re.sub(r"\([^()]*\)", "", formula)) != formula:
        formula = shorter
    return formula


def factor(formula: str) -> str:
    """The formula as it must stand before a `*`."""
    return f"({formula})" if re.search(" [-+] ", _outermost(formula)) else formula


def _divisor(formula: str) -> str:
    return formula if re.fullmatch(r"[\w.^]+", _outermost(formula)) else f"({formula})"


def _times(formula: str, text: str) -> str:
    return {"1": text, "-1": f"-{text}"}.get(formula, f"{factor(formula)}*{text}")


def signed_sum(terms: Terms) -> str:
    """Such as `f(x) - 0.5*|x|^2`."""
    return " + ".join(_times(c, text) for c, text in terms if c != "0").replace("+ -", "- ") or "0"


def with_definitions(text: str, definitions: Mapping[str, str]) -> str:
    """The text, and what each name in it stands for that is not the model's own."""
    needed: list[str] = []
    for name, meaning in reversed(list(definitions.items())):
        if re.search(rf"\b{re.escape(name.partition('[')[0])}\b", " ".join([text, *needed])):
            needed.insert(0, f"{name} = {meaning}")
    return f"{text}, where {', '.join(needed)}" if needed else text


def lyapunov(data: Any) -> str:
    """V, as `ctlyap verify` reads it."""
    return with_definitions(signed_sum(data["claim"]["V"]), dict(data["claim"]["where"]))


def _measured(data: Any) -> Label:
    """The measured variable at the latest step whose measure V[k] can see."""
    name, offset, _ = data["system"]["measured"]
    return name, offset - max([0, *(delay for _, delay in data["claim"]["values"])]), ""


def measure(data: Any) -> str:
    """What is bounded."""
    point = vector_name(data, _measured(data)) + ("" if data["system"]["discrete"] else "(t)")
    if data["measure"] == "distance":
        return f"|{point} - x*|^2"
    total = factor(" + ".join(sorted(data["classes"])))
    return f"{total}({point}) - {total}*"


def span(data: Any) -> str:
    """The steps or times that the claim covers, unless that is all of them."""
    first, period, until = (data["claim"][key] for key in ("first", "period", "until"))
    if period > 1:
        return f" for k = {first}, {int(first) + period}, {int(first) + 2 * period}, ..."
    since = "" if first == "0" else f" for {'k' if data['system']['discrete'] else 't'} >= {first}"
    return since if until is None else f"{since} until t = {until}"


def decrease(data: Any) -> str:
    """What the decrease condition says."""
    V, decay, period = (data["claim"][key] for key in ("function", "decay", "period"))
    if not data["system"]["discrete"]:
        fall = "0" if decay == "0" else _negated(_times(decay, V))
        return f"{V}' <= {fall}" + ("" if data["system"]["noise"] is None else " without the noise")
    if data["lyapunov"]["goal"] != "contraction":
        constant = data["claim"]["constant"]
        gain = f" - measure/{_divisor(constant)}" if constant else ""
        return f"{V}[k+{period}] <= {V}[k]{gain}"
    contraction = "" if decay == "1" else f"({decay})^{2 * period}*"
    return f"{V}[k+{period}] <= {contraction}{V}[k]"


def _negated(product: str) -> str:
    return product[1:] if product.startswith("-") else f"-{product}"


def bound(data: Any) -> str:
    """The inequality that is proved, with its constant and its range."""
    claim = data["claim"]
    if claim["constant"] is None and claim["weight"] is None:
        return f"{claim['function']} >= 0 and {decrease(data)}{span(data)}"
    sentence = _bound_of_method(data) if data["system"]["discrete"] else _bound_of_flow(data)
    return with_definitions(sentence, dict(claim["where"]))


def _bound_of_method(data: Any) -> str:
    claim, goal = data["claim"], data["lyapunov"]["goal"]
    first, period, rate = int(claim["first"]), claim["period"], claim["decay"]
    level = _times(claim["constant"], f"{claim['function']}[{first}]")
    steps = f"(k - {first})" if first else "k"
    if goal == "contraction":
        base = rate if re.fullmatch(r"[0-9.]+", rate) else f"({rate})"
        return f"{measure(data)} <= {level}*{base}^(2*{steps}){span(data)}"
    if period > 1:
        count = f"({steps}/{period} + 1)"
    else:
        count = {0: "(k + 1)", 1: "k"}.get(first, f"(k - {first - 1})")
    sentence = f"{measure(data)} <= {level}/{count}{span(data)}"
    if goal == "last":
        return f"{sentence}, at the last iterate"
    name, offset, _ = _measured(data)
    last = vector_name(data, _measured(data))
    iterates = f"{name}[{first + offset}], {name}[{first + offset + period}], ..., {last}"
    sentence += f", with {last} replaced by the best iterate among {iterates}"
    return f"{sentence}, or by their average" if claim["average"] else sentence


def _bound_of_flow(data: Any) -> str:
    claim, noise = data["claim"], data["claim"]["noise"]
    first, rate = claim["first"], claim["decay"]
    level = f"{claim['function']}({first})"
    variance = "0" if noise is None else noise["variance"]
    if claim["weight"] is not None:
        over = "" if claim["weight"] == "1" else f"/{_divisor(claim['weight'])}"
        bias = level + over
        growth = f"({variance}){over}"
    else:
        elapsed = "t" if first == "0" else f"(t - {first})"
        fall = f"exp({_negated(_times(rate, elapsed))})"
        bias = _times(claim["constant"], level if rate == "0" else f"{level}*{fall}")
        growth = _times(variance, elapsed if rate == "0" else f"(1 - {fall})")
    sentence = f"{measure(data)} <= {bias}"
    if noise is not None:
        sentence = f"E[{measure(data)}] <= {bias} + {noise['symbol']}^2*{growth}"
    if claim["start"] is None:
        return sentence + span(data)
    return f"{sentence}{span(data)}, where {level} = {signed_sum(claim['start'])} at t = {first}"


def theorem(data: Any) -> dict[str, str]:
    """The named lines of a report: the classes, the bound, V, and what they take for granted."""
    claim, classes = data["claim"], data["classes"]
    if len(classes) == 1:
        origin = "taking x* = 0 and f* = 0"
    else:
        origin = "each term less its value, or tangent, at the solution"
    lines = {
        "class": "; ".join(f"{name} in {text}" for name, text in classes.items()),
        "bound": bound(data),
        claim["function"]: f"{lyapunov(data)}, {origin}",
    }
    if claim["pole"]:
        first = claim["first"]
        lines["start"] = (
            f"any path that has finite limits at t = {first}, where the model has a pole"
        )
    if claim["noise"] is not None:
        lines["noise"] = f"{claim['noise']['symbol']}^2 bounds the trace of its covariance"
    return lines


def checked_lines(data: Any) -> list[tuple[str, str]]:
    """The theorem without the user's text: the system and the classes as they are checked."""
    classes = {}
    for name, text in data["classes"].items():
        words = [word for word in text.split("&") if not word.lower().startswith("inequality")]
        own = data["system"]["inequalities"].get(name, [])
        classes[name] = "&".join(words + [_inequality(data, name, terms) for terms in own])
    plain = data | {"classes": classes, "claim": data["claim"] | {"where": []}}
    return [*(("system", line) for line in _system_equations(data)), *theorem(plain).items()]


def _inequality(data: Any, name: str, terms: Any) -> str:
    output = f"{name}({{}})" if name in data["system"]["operators"] else f"grad({name}, {{}})"
    vectors, values = ("x", output.format("x"), "y", output.format("y")), "xy"
    spelled = (
        (c, f"<{vectors[key[0]]}, {vectors[key[1]]}>" if key[1:] else f"{name}({values[key[0]]})")
        for key, c in terms
    )
    return f"inequality({signed_sum(spelled)})"


def _system_equations(data: Any) -> list[str]:
    """The matrices as equations in the names that the bound and V use."""
    system, period = data["system"], data["claim"]["period"]
    inputs = [vector_name(data, label) for label in (*system["states"], *system["outputs"])]
    lines = []
    for step, phase in enumerate(system["phases"]):
        left = [
            vector_name(data, (name, offset + 1, component))
            for name, offset, component in system["states"]
        ]
        left += [
            vector_name(data, (name, offset, "")) if component else "the point after the search"
            for name, offset, component in (*system["outputs"], (*system["measured"][:2], "f"))
        ]
        rows = [*phase["dynamics"], *phase["points"], phase["measured"]]
        left += ["a direction of the search"] * len(phase["directions"])
        for i, (name, row) in enumerate(zip(left, rows + phase["directions"], strict=True)):
            terms = list(zip(row, inputs, strict=True))
            terms += [(c, "noise") for c in (system["noise"] or [])[i : i + 1]]
            when = f", where mod(k, {period}) = {step}" if period > 1 else ""
            if name != signed_sum(terms):
                lines.append(f"{name} = {signed_sum(terms)}{when}")
    return list(dict.fromkeys(lines))
