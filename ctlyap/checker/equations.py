"""The system and the user's inequalities in words, as the checker takes them."""

from __future__ import annotations

from typing import Any

from .notation import signed_sum, vector_name, vector_sum


def checked_classes(data: Any) -> dict[str, str]:
    """The classes, with the user's inequalities written from their terms."""
    classes = {}
    for name, text in data["classes"].items():
        words = [word for word in text.split("&") if not word.lower().startswith("inequality")]
        own = data["system"]["inequalities"].get(name, [])
        classes[name] = "&".join(words + [_inequality(data, name, terms) for terms in own])
    return classes


def _inequality(data: Any, name: str, terms: Any) -> str:
    """One that the user gave for a class."""
    output = f"{name}({{}})" if name in data["system"]["operators"] else f"grad({name}, {{}})"
    vectors, values = ("x", output.format("x"), "y", output.format("y")), "xy"
    spelled = (
        (c, f"<{vectors[key[0]]}, {vectors[key[1]]}>" if key[1:] else f"{name}({values[key[0]]})")
        for key, c in terms
    )
    return f"inequality({signed_sum(spelled)})"


def _sequence(data: Any) -> list[str]:
    name = data["name"]
    terms = {**data.get("earlier", {}), str(data["index"]): data["value"]}
    lines = [f"{name}[{number}] = {value}" for number, value in terms.items()]
    lines.append(f"{name}[k+1] = {data['rule']}")
    return lines + [f"{other} = {meaning}" for other, meaning in data["meanings"].items()]


def system_equations(data: Any) -> list[str]:
    """The matrices as equations in the names that the bound and V use."""
    system, period = data["system"], data["claim"]["period"]
    inputs = [vector_name(data, label) for label in (*system["states"], *system["outputs"])]
    lines = _sequence(system["sequence"]) if system.get("sequence") else []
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
            if name != vector_sum(terms):
                lines.append(f"{name} = {vector_sum(terms)}{when}")
    return list(dict.fromkeys(lines))
