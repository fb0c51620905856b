"""What a slow member shows, as the lines of a report and as plain data."""

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Any

from flint import fmpq

from ctlyap.algebra.digits import number_text, to_digits
from ctlyap.algebra.numbers import as_printed
from ctlyap.analysis.rates.exhibits import member_text
from ctlyap.analysis.slow.member import SlowMember
from ctlyap.proof.text import NO_BREAK, field_line, question_lines

if TYPE_CHECKING:
    from ctlyap.analysis.rates.result import RateResult

_MOST_SHOWN = 8
_MOST_STORED = 100


def vector_text(vector: Iterable[float]) -> str:
    """A number, or several in brackets."""
    entries = [f"{entry:.6g}" for entry in vector]
    return entries[0] if len(entries) == 1 else f"({', '.join(entries)})"


def answer_line(
    function: str, name: str, point: Iterable[float], output: Iterable[float], value: float | None
) -> str:
    """What a function, or with no `value` an operator, gives at a point."""
    answer = f"output {vector_text(output)}"
    if value is not None:
        answer = f"gradient {vector_text(output)}, value {value:.6g}"
    return field_line(function, f"at {name} = {vector_text(point)}: {answer}")


def description(member: SlowMember) -> str:
    """The member, and how slow it is."""
    setting, rate = member.setting, f"{member.rate:.12g}"
    if member.quadratic is not None:
        return f"the rate is {rate} on {member_text(setting, member.quadratic)}"
    assert member.orbit is not None
    z, turn = member.orbit.z, member.orbit.turn
    period = 1 + len(setting.system.later)
    each = "each step multiplies" if period == 1 else f"each {period} steps multiply"
    count = member.orbit.outputs.shape[1]
    space = "the complex plane" if count == 1 else f"{count} complex coordinates"
    if turn is None:
        factor = f"{z.real!r} {'-' if z.imag < 0 else '+'} {abs(z.imag)!r}*i"
        path = f"the rate is {rate} on a spiral"
        if not setting.system.discrete:
            each, factor = "a time t multiplies", f"exp(({factor})*t)"
    else:
        factor = f"exp(2*pi*i*{turn})"
        path = f"the rate is 1 on a cycle of length {member.length}"
    return (
        f"{path} in {space}, where {each} all vectors by {factor.replace(' ', NO_BREAK)}. "
        "Ball arithmetic shows that it lies on a member"
    )


def headline(result: RateResult) -> str:
    """Why nothing is proved: a cycle if there is one, and else the result's reason."""
    member = result.slowest
    if member is None or member.length is None or result.status != "none":
        return result.reason
    classes = "class" if member.setting.sole else "classes"
    return (
        f"the method fails: on a member of the {classes} it has a cycle of length {member.length}"
    )


def report_without_proof(result: RateResult) -> str:
    """The whole report of a result that is `none` or `undecided`."""
    head = headline(result)
    lines = [f"{result.status}: {head}", *question_lines(result.setting), *report_lines(result)]
    if head != result.reason:
        lines.append(field_line("search", result.reason))
    return "\n".join(lines)


def report_lines(result: RateResult) -> list[str]:
    """The lines on the slowest member, unless the result's reason has said it all."""
    if result.tight or (member := result.slowest) is None:
        return []
    text = description(member)
    if result.proof and isinstance(proved := result.proof.rate, fmpq):
        text = f"the true rate is between {_between(as_printed(member.rate), proved)}: {text}"
    elif not member.fails:
        text = f"no member was found on which the model fails. At the slowest found, {text}"
    lines = [field_line("attained", text)]
    return lines + path_lines(member) if member.kind == "cycle" else lines


def _between(*ends: fmpq) -> str:
    """Two numbers, rounded outwards to the digits that tell them apart, and from 1."""
    low, high = sorted(map(float, ends))
    scale = max(abs(low), abs(high), 1e-300)
    gap = min((high - low) / 2, abs(1 - high) / 10 or 1) / scale
    digits = min(max(4, -math.floor(math.log10(gap + 1e-15))), 15)
    below = to_digits(min(ends), digits, ROUND_FLOOR)
    above = to_digits(max(ends), digits, ROUND_CEILING)
    return f"{number_text(below)} and {number_text(above)}"


def _periods(member: SlowMember, most: int) -> range:
    """Those that are listed: all of a cycle, if they are not too many."""
    turn = member.orbit.turn if member.orbit else None
    return range(min(turn.denominator, most) if turn else 1)


def path_lines(member: SlowMember) -> list[str]:
    """The start, and the oracles' answers from there on."""
    from ctlyap.analysis.slow.path import path_of

    path, system = path_of(member), member.setting.system
    start = [f"{name} = {vector_text(state)}" for name, state in path.start.items()]
    used = {label.text(system.discrete) for label in (*system.states, *system.outputs)}
    meanings = [f"{name} = {text}" for name, text in system.definitions.items() if name in used]
    where = f", where {', '.join(meanings)}" if meanings else ""
    text = "; ".join(part.replace(" ", NO_BREAK) for part in start)
    lines = [field_line("start", f"{text}{where}, with the solution at 0")]
    periods = _periods(member, _MOST_SHOWN)
    lines += [answer_line(*visit) for visit in path.visits(periods)]
    if periods != _periods(member, _MOST_SHOWN + 1):
        lines.append(field_line("", "and so on"))
    return lines


def plain_data(member: SlowMember) -> dict[str, Any]:
    """The member for `--json`."""
    data: dict[str, Any] = {"kind": member.kind, "rate": member.rate, "fails": member.fails}
    if member.quadratic is not None:
        return data | {"name": member_text(member.setting, member.quadratic)}
    from ctlyap.analysis.slow.path import path_of

    path = path_of(member)
    calls = [
        visit._asdict() | {"point": visit.point.tolist(), "output": visit.output.tolist()}
        for visit in path.visits(_periods(member, _MOST_STORED))
    ]
    return data | {
        "length": member.length,
        "z": [path.z.real, path.z.imag],
        "start": {name: state.tolist() for name, state in path.start.items()},
        "calls": calls,
    }
