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


def _text(sentence: Sentence) -> str:
    return "".join(map(str, sentence))


def _relation(left: Operand, sign: str, right: Operand) -> Formula:
    return Formula("relation", sign, left, right)


def _brackets(inside: Operand) -> Formula:
    return Formula("brackets", "", inside)


def _product(left: Operand, right: Operand) -> Formula:
    return Formula("product", "**", left, right)


def _power(base: Operand, exponent: Operand) -> Formula:
    return Formula("power", "", base, exponent)


def _minus(left: Operand, right: Operand) -> Formula:
    return Formula("sum", "+-", left, right)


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


def sign_and_size(coefficient: str) -> tuple[str, str]:
    """+ or -, and what follows it before a `*`."""
    text = factor(coefficient)
    return ("-", text[1:]) if text.startswith("-") else ("+", text)


def _term(coefficient: str, quantity: Operand) -> tuple[str, Operand]:
    sign, size = sign_and_size(coefficient)
    return sign, quantity if size == "1" else _product(size, quantity)


def _times(coefficient: str, quantity: Operand, negated: bool = False) -> Operand:
    sign, size = _term(coefficient, quantity)
    is_negative = (sign == "-") != negated
    return Formula("sum", "-", size) if is_negative else size


def _over(numerator: Operand, divisor: str) -> Formula:
    is_single = re.fullmatch(r"[\w.^]+", _outermost(divisor))
    return Formula("product", "*/", numerator, divisor if is_single else _brackets(divisor))


def combination(terms: Terms) -> Operand:
    """Such as `f(x) - 0.5*|x|^2`."""
    signed = [_term(coefficient, text) for coefficient, text in terms if coefficient != "0"]
    if not signed:
        return "0"
    return Formula("sum", "".join(sign for sign, _ in signed), *(size for _, size in signed))


def signed_sum(terms: Terms) -> str:
    """The same, as text."""
    return str(combination(terms))


def _definitions(text: str, definitions: Mapping[str, str]) -> Sentence:
    """What each name in the text stands for that is not the model's own."""
    needed: Sentence = []
    for name, meaning in reversed(list(definitions.items())):
        if re.search(rf"\b{re.escape(name.partition('[')[0])}\b", text + _text(needed)):
            needed = [", ", _relation(name, "=", meaning), *needed]
    return [", where ", *needed[1:]] if needed else []


def with_definitions(text: str, definitions: Mapping[str, str]) -> str:
    """The text, and what each name in it stands for that is not the model's own."""
    return text + _text(_definitions(text, definitions))


def lyapunov(data: Any) -> str:
    """V, as `ctlyap verify` reads it."""
    return with_definitions(signed_sum(data["claim"]["V"]), dict(data["claim"]["where"]))


def lyapunov_sentence(data: Any) -> Sentence:
    """The same, as an equation."""
    claim = data["claim"]
    V = combination(claim["V"])
    return [_relation(claim["function"], "=", V), *_definitions(str(V), dict(claim["where"]))]


def _measured(data: Any) -> Label:
    """The measured variable at the latest step whose measure V[k] can see."""
    name, offset, _ = data["system"]["measured"]
    return name, offset - max([0, *(delay for _, delay in data["claim"]["values"])]), ""


def _measure(data: Any) -> Formula:
    """What is bounded."""
    point: Operand = vector_name(data, _measured(data))
    if not data["system"]["discrete"]:
        point = Formula("applied", "", point, "t")
    if data["measure"] == "distance":
        return _power(Formula("norm", "", _minus(point, Formula("star", "", "x"))), "2")
    names = sorted(data["classes"])
    objective = names[0] if len(names) == 1 else _brackets(Formula("sum", "+" * len(names), *names))
    return _minus(Formula("applied", "", objective, point), Formula("star", "", objective))


def span(data: Any) -> Sentence:
    """The steps or times that the claim covers, unless that is all of them."""
    first, period, until = (data["claim"][key] for key in ("first", "period", "until"))
    if period > 1:
        later = (str(int(first) + n * period) for n in (1, 2))
        return [" for ", _relation("k", "=", Formula("list", "", first, *later, "..."))]
    sentence: Sentence = []
    if first != "0":
        sentence += [" for ", _relation("k" if data["system"]["discrete"] else "t", ">=", first)]
    if until is not None:
        sentence += [" until ", _relation("t", "=", until)]
    return sentence


def decrease(data: Any) -> str:
    """What the decrease condition says."""
    return _text(_decrease(data))


def _decrease(data: Any) -> Sentence:
    V, decay, period = (data["claim"][key] for key in ("function", "decay", "period"))
    if not data["system"]["discrete"]:
        falls = _relation(f"{V}'", "<=", "0" if decay == "0" else _times(decay, V, negated=True))
        return [falls] if data["system"]["noise"] is None else [falls, " without the noise"]
    level: Operand = f"{V}[k]"
    if data["lyapunov"]["goal"] != "contraction":
        if data["claim"]["constant"]:
            level = _minus(level, _over("measure", data["claim"]["constant"]))
    elif decay != "1":
        level = _product(_power(_brackets(decay), str(2 * period)), level)
    return [_relation(f"{V}[k+{period}]", "<=", level)]


def bound(data: Any) -> str:
    """The inequality that is proved, with its constant and its range."""
    return _text(bound_sentence(data))


def bound_sentence(data: Any) -> Sentence:
    """The same, with its formulas apart from its prose."""
    claim = data["claim"]
    if claim["constant"] is None and claim["weight"] is None:
        return [_relation(claim["function"], ">=", "0"), " and ", *_decrease(data), *span(data)]
    sentence = _bound_of_method(data) if data["system"]["discrete"] else _bound_of_flow(data)
    return sentence + _definitions(_text(sentence), dict(claim["where"]))


def _since(clock: str, first: str) -> Operand:
    """The steps or the time since the first."""
    return clock if first == "0" else _brackets(_minus(clock, first))


def _bound_of_method(data: Any) -> Sentence:
    claim, goal = data["claim"], data["lyapunov"]["goal"]
    first, period, rate = int(claim["first"]), claim["period"], claim["decay"]
    level = _times(claim["constant"], f"{claim['function']}[{first}]")
    steps = _since("k", str(first))
    if goal == "contraction":
        base = rate if re.fullmatch(r"[0-9.]+", rate) else _brackets(rate)
        limit = _product(level, _power(base, _brackets(_product("2", steps))))
        return [_relation(_measure(data), "<=", limit), *span(data)]
    cycles = _over(steps, str(period)) if period > 1 else "k"
    count: Operand = _brackets(Formula("sum", "++", cycles, "1"))
    if first and period <= 1:
        count = _since("k", str(first - 1))
    limit = Formula("product", "*/", level, count)
    sentence: Sentence = [_relation(_measure(data), "<=", limit), *span(data)]
    if goal == "last":
        return [*sentence, ", at the last iterate"]
    name, offset, _ = _measured(data)
    last = vector_name(data, _measured(data))
    earliest = (f"{name}[{first + offset + n * period}]" for n in (0, 1))
    sentence += [", with ", Formula("list", "", last), " replaced by the best iterate among "]
    sentence.append(Formula("list", "", *earliest, "...", last))
    return [*sentence, ", or by their average"] if claim["average"] else sentence


def _bound_of_flow(data: Any) -> Sentence:
    """measure <= bias, or with noise E[measure] <= bias + σ²·growth."""
    claim, noise = data["claim"], data["claim"]["noise"]
    first, rate = claim["first"], claim["decay"]
    level = Formula("call", claim["function"], first)
    variance = "0" if noise is None else noise["variance"]
    bias: Operand
    growth: Operand
    if claim["weight"] == "1":
        bias, growth = level, _brackets(variance)
    elif claim["weight"] is not None:
        bias = _over(level, claim["weight"])
        growth = _over(_brackets(variance), claim["weight"])
    elif rate == "0":
        bias = _times(claim["constant"], level)
        growth = _times(variance, _since("t", first))
    else:
        fall = Formula("call", "exp", _times(rate, _since("t", first), negated=True))
        bias = _times(claim["constant"], _product(level, fall))
        growth = _times(variance, _brackets(_minus("1", fall)))
    inequality = _relation(_measure(data), "<=", bias)
    if noise is not None:
        limit = Formula("sum", "++", bias, _product(_power(noise["symbol"], "2"), growth))
        inequality = _relation(Formula("expectation", "", _measure(data)), "<=", limit)
    if claim["start"] is None:
        return [inequality, *span(data)]
    start = _relation(level, "=", combination(claim["start"]))
    return [inequality, *span(data), ", where ", start, " at ", _relation("t", "=", first)]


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
