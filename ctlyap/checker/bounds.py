"""The sentence that bounds the measure. Its wording is part of the file format."""

from __future__ import annotations

from typing import Any

from .horizon.statement import initial, named_solutions
from .notation import (
    Formula,
    Operand,
    Sentence,
    added,
    as_text,
    brackets,
    combination,
    definitions_in,
    minus,
    over,
    power,
    product,
    raised,
    relation,
    single,
    times,
    vector_name,
)
from .quantities import is_about_one_point, lag, measure, measured, needs_origin, origin
from .rest_words import as_horizon


def span(data: Any, first: str | None = None) -> Sentence:
    """The steps or times from V's first one, or from `first`, unless that is all of them."""
    period, until = data["claim"]["period"], data["claim"]["until"]
    first = first or data["claim"]["first"]
    if period > 1:
        later = (str(int(first) + n * period) for n in (1, 2))
        return [" for ", relation("k", "=", Formula("list", "", first, *later, "..."))]
    sentence: Sentence = []
    if first != "0":
        sentence += [" for ", relation("k" if data["system"]["discrete"] else "t", ">=", first)]
    if until is not None:
        sentence += [" until ", relation("t", "=", until)]
    return sentence


def decrease_sentence(data: Any) -> Sentence:
    """What the decrease condition says."""
    claim = data["claim"]
    V, decay, period, steps = claim["function"], claim["decay"], claim["period"], claim.get("steps")
    if not data["system"]["discrete"]:
        falls = relation(f"{V}'", "<=", "0" if decay == "0" else times(decay, V, negated=True))
        return [falls] if data["system"]["noise"] is None else [falls, " without the noise"]
    level: Operand = f"{V}[k]"
    if steps and steps["growth"] != "0":
        rise = over(single(steps["growth"]), str(_sum_with("k", 1 - lag(data))))
        level = product(brackets(Formula("sum", "++", "1", rise)), level)
    if data["lyapunov"]["goal"] == "contraction":
        if decay != "1":
            level = product(power(brackets(decay), str(2 * period)), level)
    elif steps:
        level = minus(level, times(data["lyapunov"]["floor"], "measure"))
    elif claim["constant"]:
        level = minus(level, over("measure", claim["constant"]))
    return [relation(f"{V}[k+{period}]", "<=", level)]


def second_decrease_sentence(data: Any) -> Sentence:
    """What it says of the second function, in a proof in two stages."""
    claim, second = data["claim"], data["second_stage"]
    V, W, period = claim["function"], second["function"], claim["period"]
    if not data["system"]["discrete"]:
        gap = brackets(minus(second["decay"], claim["decay"]))
        fall = Formula("sum", "-+", times(second["decay"], W), product(gap, V))
        return [relation(f"{W}'", "<=", fall)]
    slow, fast = (power(brackets(own["decay"]), str(2 * period)) for own in (claim, second))
    level = added([product(fast, f"{W}[k]"), product(brackets(minus(slow, fast)), f"{V}[k]")])
    return [relation(f"{W}[k+{period}]", "<=", level)]


def bound_sentence(data: Any) -> Sentence:
    """The inequality that is proved, with its constant and its range."""
    sentence = _bound(data)
    if "ranges" in data:
        sentence += [", for all ", *ranges_sentence(data["ranges"])]
    if len(data.get("boxes", ())) > 1:
        V = Formula("list", "", data["claim"]["function"])
        sentence += [", with the ", V, " of a box that holds the parameters"]
    return sentence


def box_sentence(data: Any, box: Any) -> Sentence:
    """Such as `0.1 <= mu <= 0.2`."""
    sentence: Sentence = []
    for (name, _, _), (low, high) in zip(data["ranges"], box["ends"], strict=True):
        sentence += [" and ", relation(relation(low, "<=", name), "<=", high)]
    return sentence[1:]


def ranges_sentence(ranges: Any) -> Sentence:
    """Such as `0 < mu < L`, in which `L > 0` goes without saying."""
    implied = {high for _, low, high in ranges if low == "0"}
    sentence: Sentence = []
    for name, low, high in ranges:
        if low is None:
            own: Sentence = ["real ", Formula("list", "", name)]
            sentence += [" and ", *(own if high is None else [relation(name, "<", high)])]
        elif high is not None:
            sentence += [" and ", relation(relation(low, "<", name), "<", high)]
        elif low != "0" or name not in implied:
            sentence += [" and ", relation(name, ">", low)]
    return sentence[1:]


def _bound(data: Any) -> Sentence:
    claim = data["claim"]
    if claim["constant"] is None and claim["weight"] is None:
        nonnegative = relation(claim["function"], ">=", "0")
        return [nonnegative, " and ", *decrease_sentence(data), *span(data)]
    if data.get("from_rest"):
        sentence = _bound_from_rest(data)
    elif claim.get("steps"):
        sentence = _bound_in_steps(data)
    elif data["system"]["discrete"]:
        sentence = _bound_of_method(data)
    else:
        sentence = _bound_of_flow(data)
    sentence += definitions_in(as_text(sentence), dict(claim["where"]))
    return [*sentence, f", {origin(data)}"] if needs_origin(data) else sentence


def _sum_with(clock: str, number: int) -> Operand:
    if not number:
        return clock
    return Formula("sum", "++" if number > 0 else "+-", clock, str(abs(number)))


def _since(clock: str, first: str) -> Operand:
    """The steps or the time since the first."""
    if first == "0":
        return clock
    return brackets(_sum_with(clock, -int(first)) if first[0] == "-" else minus(clock, first))


def _at_least_0(data: Any, V: Operand) -> Operand:
    """Where the measure may be negative, so may V, and a larger multiple of it is no bound."""
    quantity = data["claim"].get("quantity")
    if quantity and quantity["signed"] and data["lyapunov"]["goal"] == "contraction":
        return Formula("call", "max", Formula("list", "", V, "0"))
    return V


def _at_first(data: Any, function: str) -> Operand:
    first = data["claim"]["first"]
    if data["system"]["discrete"]:
        return f"{function}[{int(first)}]"
    return Formula("call", function, first)


def _level(data: Any) -> Operand:
    """What falls at the rate, at the first step or time: V, or in two stages max(V, W)."""
    V = _at_first(data, data["claim"]["function"])
    if "second_stage" in data:
        W = _at_first(data, data["second_stage"]["function"])
        return Formula("call", "max", Formula("list", "", V, W))
    return _at_least_0(data, V)


def _first_level(data: Any) -> Operand:
    """A method's first V, times any constant."""
    return times(data["claim"]["constant"], _level(data))


def _first_iterate(data: Any) -> int:
    """The k of the measure that a method's first V holds."""
    return int(data["claim"]["first"]) - lag(data)


def _contracted(level: Operand, rate: str, first: int) -> Operand:
    return product(level, power(single(rate), brackets(product("2", _since("k", str(first))))))


def _bound_of_method(data: Any) -> Sentence:
    claim, goal = data["claim"], data["lyapunov"]["goal"]
    first, period, level = _first_iterate(data), claim["period"], _first_level(data)
    steps = span(data, str(first))
    if goal == "contraction":
        return [relation(measure(data), "<=", _contracted(level, claim["decay"], first)), *steps]
    count = _since("k", str(first - 1))
    if period > 1:
        count = brackets(Formula("sum", "++", over(_since("k", str(first)), str(period)), "1"))
    inequality = relation(measure(data), "<=", Formula("product", "*/", level, count))
    return [inequality, *steps, *_which_iterate(data, first)]


def _which_iterate(data: Any, first: int) -> Sentence:
    if data["lyapunov"]["goal"] != "best":
        return [", at the last iterate"]
    earliest = [first + n * data["claim"]["period"] for n in (0, 1)]
    if not is_about_one_point(data):
        steps = Formula("list", "", *map(str, earliest), "...", "k")
        return [", with ", Formula("list", "", "k"), " on the left the best among ", steps]
    name, offset, _ = measured(data)
    last = vector_name(data, measured(data))
    iterates = Formula("list", "", *(f"{name}[{n + offset}]" for n in earliest), "...", last)
    sentence: Sentence = [", with ", Formula("list", "", last)]
    sentence += [" replaced by the best iterate among ", iterates]
    return [*sentence, ", or by their average"] if data["claim"]["average"] else sentence


def _bound_in_steps(data: Any) -> Sentence:
    """measure <= V·ρ^(2(k − n0))·(k/n0)^q/weight, where n0 is the first iterate."""
    claim, steps = data["claim"], data["claim"]["steps"]
    first, limit = _first_iterate(data), _first_level(data)
    if claim["decay"] != "1":
        limit = _contracted(limit, claim["decay"], first)
    if steps["growth"] != "0":
        base: Operand = "k" if first == 1 else brackets(over("k", str(first)))
        limit = product(limit, raised(base, steps["growth"]))
    if claim["weight"] is not None:
        limit = over(limit, claim["weight"])
    sentence: Sentence = [relation(measure(data), "<=", limit), *span(data, str(steps["since"]))]
    return (
        sentence + _which_iterate(data, first) if data["lyapunov"]["goal"] == "best" else sentence
    )


def _bound_from_rest(data: Any) -> Sentence:
    start = as_horizon(data)
    level = times(data["from_rest"]["constant"], initial(start))
    limit = Formula("product", "*/", level, raised("k", data["claim"]["steps"]["power"]))
    inequality = relation(measure(data), "<=", limit)
    return [inequality, *span(data, "1"), *_which_iterate(data, 1), *named_solutions(start)]


def _bound_of_flow(data: Any) -> Sentence:
    """measure <= bias, or with noise E[measure] <= bias + σ²·growth."""
    claim, noise = data["claim"], data["claim"]["noise"]
    first, rate = claim["first"], claim["decay"]
    value, level = _at_first(data, claim["function"]), _level(data)
    variance = "0" if noise is None else noise["variance"]
    bias: Operand
    growth: Operand
    if claim["weight"] == "1":
        bias, growth = level, brackets(variance)
    elif claim["weight"] is not None:
        bias = over(level, claim["weight"])
        growth = over(brackets(variance), claim["weight"])
    elif rate == "0":
        bias = times(claim["constant"], level)
        growth = times(variance, _since("t", first))
    else:
        fall = Formula("call", "exp", times(rate, _since("t", first), negated=True))
        bias = times(claim["constant"], product(level, fall))
        growth = times(variance, brackets(minus("1", fall)))
    inequality = relation(measure(data), "<=", bias)
    if noise is not None:
        limit = Formula("sum", "++", bias, product(power(noise["symbol"], "2"), growth))
        inequality = relation(Formula("expectation", "", measure(data)), "<=", limit)
    if claim["start"] is None:
        return [inequality, *span(data)]
    start = relation(value, "=", combination(claim["start"]))
    return [inequality, *span(data), ", where ", start, " at ", relation("t", "=", first)]
