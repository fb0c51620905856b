"""The names of vectors, and the formulas that sentences are made of.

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

_PATTERNS = {
    "power": "{0}^{1}",
    "brackets": "({0})",
    "call": "{text}({0})",
    "applied": "{0}({1})",
    "norm": "|{0}|",
    "star": "{0}*",
    "expectation": "E[{0}]",
    "relation": "{0} {text} {1}",
}


class Formula:
    """An operation on formulas, or on names and numbers as the data spell them.

    In a sum or a product, `text` has an operator for each child. No brackets are added in print.
    """

    def __init__(self, kind: str, text: str, *children: Operand) -> None:
        self.kind, self.text, self.children = kind, text, children

    def __str__(self) -> str:
        if self.kind in _PATTERNS:
            return _PATTERNS[self.kind].format(*self.children, text=self.text)
        if self.kind == "list":
            return ", ".join(map(str, self.children))
        (sign, first), *rest = zip(self.text, self.children, strict=True)
        gap = " " if self.kind == "sum" else ""
        later = "".join(f"{gap}{operator}{gap}{child}" for operator, child in rest)
        return f"-{first}{later}" if sign == "-" else f"{first}{later}"


Operand: TypeAlias = Formula | str
Sentence: TypeAlias = list[str | Formula]
"""Prose and formulas, in the order in which they are read."""


def as_text(sentence: Sentence) -> str:
    """A sentence on one line."""
    return "".join(map(str, sentence))


def relation(left: Operand, sign: str, right: Operand) -> Formula:
    """Such as `a <= b`."""
    return Formula("relation", sign, left, right)


def brackets(inside: Operand) -> Formula:
    """(inside)."""
    return Formula("brackets", "", inside)


def product(left: Operand, right: Operand) -> Formula:
    """left*right."""
    return Formula("product", "**", left, right)


def power(base: Operand, exponent: Operand) -> Formula:
    """base^exponent."""
    return Formula("power", "", base, exponent)


def single(number: str) -> Operand:
    """A number in brackets, unless it is a plain decimal."""
    return number if re.fullmatch(r"[0-9.]+", number) else brackets(number)


def raised(base: Operand, exponent: str) -> Operand:
    """A power whose exponent is any number."""
    return base if exponent == "1" else power(base, single(exponent))


def minus(left: Operand, right: Operand) -> Formula:
    """left - right."""
    return Formula("sum", "+-", left, right)


def square(vector: Operand) -> Formula:
    """|vector|^2."""
    return power(Formula("norm", "", vector), "2")


def added(terms: Sequence[Operand]) -> Operand:
    """The sum of one or more terms."""
    return terms[0] if len(terms) == 1 else Formula("sum", "+" * len(terms), *terms)


def gap(data: Any, point: Operand) -> Formula:
    """The objective at a point, less its minimum."""
    names = sorted(data["classes"])
    objective = names[0] if len(names) == 1 else brackets(added(names))
    return minus(Formula("applied", "", objective, point), Formula("star", "", objective))


def vector_name(data: Any, label: Label, later: int = 0) -> str:
    """Such as `x'`, `x[k-1]`, `x[0]` or `grad(g, y[k])`, some steps on."""
    name, offset, component = label
    if not data["system"]["discrete"]:
        point = name + "'" * min(offset, 100)
    elif name.endswith("[0]"):
        point = name
    elif offset + later:
        point = name + f"[k{offset + later:+}]"
    else:
        point = name + "[k]"
    return output_name(data, component, point) if component else str(point)


def output_name(data: Any, component: str, point: str) -> str:
    """Such as `grad(x)`, `A(x)` or `x - T(x)`."""
    if component in data["system"].get("maps", []):
        return f"{point} - {component}({point})"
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


def sign_and_size(coefficient: str) -> tuple[str, str]:
    """+ or -, and what follows it before a `*`."""
    text = factor(coefficient)
    return ("-", text[1:]) if text.startswith("-") else ("+", text)


def _term(coefficient: str, quantity: Operand) -> tuple[str, Operand]:
    sign, size = sign_and_size(coefficient)
    return sign, quantity if size == "1" else product(size, quantity)


def times(coefficient: str, quantity: Operand, negated: bool = False) -> Operand:
    """A multiple, without a factor of 1."""
    sign, size = _term(coefficient, quantity)
    is_negative = (sign == "-") != negated
    return Formula("sum", "-", size) if is_negative else size


def over(numerator: Operand, divisor: str) -> Formula:
    """A quotient, with the brackets that the divisor needs."""
    is_single = re.fullmatch(r"([\w.^]|\[k([-+][0-9]+)?\])+", _outermost(divisor))
    return Formula("product", "*/", numerator, divisor if is_single else brackets(divisor))


def combination(terms: Terms) -> Operand:
    """Such as `f(x) - 0.5*|x|^2`."""
    signed = [_term(coefficient, text) for coefficient, text in terms if coefficient != "0"]
    if not signed:
        return "0"
    return Formula("sum", "".join(sign for sign, _ in signed), *(size for _, size in signed))


def signed_sum(terms: Terms) -> str:
    """The same, as text."""
    return str(combination(terms))


def vector_sum(terms: Terms) -> str:
    """A combination of vectors, in which the output of a map has brackets."""
    return signed_sum((coefficient, factor(name)) for coefficient, name in terms)


def quadratic_terms(P: Sequence[Sequence[str]], names: Sequence[str]) -> list[tuple[str, str]]:
    """The terms of Σ P[i][j]·<names[i], names[j]>, for a symmetric P."""
    terms = []
    for i, (row, first) in enumerate(zip(P, names, strict=True)):
        terms.append((row[i], f"|{first}|^2"))
        terms += [(row[j], f"2*<{first}, {names[j]}>") for j in range(i + 1, len(names))]
    return terms


def in_squares(terms: Terms, squares: Iterable[Sequence[Any]], names: Sequence[str]) -> Terms:
    """The terms of V, with any squares in place of its products. Each has a weight and entries."""
    written = [
        (weight, f"|{vector_sum(zip(row, names, strict=True))}|^2") for weight, row in squares
    ]
    return [*(term for term in terms if term[1][0] not in "|<"), *written] if written else terms


def definitions_in(text: str, definitions: Mapping[str, str]) -> Sentence:
    """What each name in the text stands for that is not the model's own."""
    needed: Sentence = []
    for name, meaning in reversed(list(definitions.items())):
        if re.search(rf"\b{re.escape(name.partition('[')[0])}\b", text + as_text(needed)):
            needed = [", ", relation(name, "=", meaning), *needed]
    return [", where ", *needed[1:]] if needed else []


def with_definitions(text: str, definitions: Mapping[str, str]) -> str:
    """The text, and what each name in it stands for that is not the model's own."""
    return text + as_text(definitions_in(text, definitions))
