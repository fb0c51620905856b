"""What a version 1 certificate must say, given its numbers.

Its `bound` is compared with the sentence that version 1 had for those numbers, which in places was
false, and is then dropped: every report is made afresh.
"""

import re
from collections.abc import Iterable
from decimal import ROUND_CEILING, Context
from typing import Any

from flint import fmpq

from ctlyap.algebra.asymptotics import limit_at
from ctlyap.algebra.ring import Scalar, varies
from ctlyap.builders.conditions import FLOOR
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.noise import injection
from ctlyap.proof.theorem import shared_fields


def expected(certificate: Certificate, stated: dict[str, Any]) -> dict[str, Any]:
    """The file for this certificate, in the stated spelling where only that has changed."""
    data: dict[str, Any] = shared_fields(certificate) | {"version": 1, "multipliers": {}}
    for unknown, value in certificate.values.items():
        if unknown != FLOOR and not unknown.in_function:
            data["multipliers"].setdefault(unknown.group, {})[unknown.name] = str(value)
    data["bound"] = _bound(certificate, stated["lyapunov"])
    data["at"] = _respelled(data["at"], [stated["at"]])
    old = stated["model"].get("rounded")
    data["model"]["rounded"] = {_respelled(k, old): v for k, v in data["model"]["rounded"].items()}
    old = stated["lyapunov"].get("definitions")
    data["lyapunov"]["definitions"] = {
        name: _respelled(_meaning(certificate, name), old.values() if isinstance(old, dict) else ())
        for name in certificate.setting.system.definitions
    }
    return data


def _respelled(text: str, stated: Iterable[str] | None) -> str:
    """Version 1 wrote a(b) for a*b: the stated text that differs only so, or else `text`."""

    def letters(each: object) -> str:
        return re.sub(r"[*()]", "", str(each))

    candidates = list(stated or ())
    return (
        text
        if text in candidates
        else next((s for s in candidates if letters(s) == letters(text)), text)
    )


def _meaning(certificate: Certificate, name: str) -> str:
    """Version 1 described the names that go with a search in words."""
    system = certificate.setting.system
    meaning = system.definitions[name]
    for label in (label for label in system.outputs if label.name == name.partition("[")[0]):
        if not label.function:
            return f"the step of {_first_call(meaning)}"
        if system.searches and name[0] == "u" and meaning != system.measured_label.text(True):
            return "the point after the search"
    return meaning


def _first_call(text: str) -> str:
    ends = (match.end() for match in re.finditer(r"\)", text))
    return next(text[:end] for end in ends if text[:end].count("(") == text[:end].count(")"))


def _decimal(value: Scalar) -> str:
    assert isinstance(value, fmpq)
    context = Context(prec=30)
    decimal = context.divide(int(value.p), int(value.q))
    if fmpq(*decimal.as_integer_ratio()) != value:
        return str(value)
    return f"{decimal.normalize(context):{'f' if 1e-5 < abs(decimal) < 1e9 else 'g'}}"


def _measure(certificate: Certificate) -> str:
    setting, system = certificate.setting, certificate.setting.system
    point = system.measured_label.text(system.discrete, -max([0, *(d for _, d in setting.sites)]))
    point = point if system.discrete else f"{point}(t)"
    if setting.measure == "distance":
        return f"|{point} - x*|^2"
    name = "+".join(setting.components) if setting.sole else f"({' + '.join(setting.components)})"
    return f"{name}({point}) - {name}*"


def _bound(certificate: Certificate, stated: dict[str, Any]) -> str:
    if certificate.timing is not None:
        return _bound_in_formulas(certificate, stated)
    system, floor = certificate.setting.system, certificate.values[FLOOR]
    assert isinstance(floor, fmpq)
    if not floor:
        return f"V >= 0 and {_decrease(certificate)}"
    rounded = Context(prec=6, rounding=ROUND_CEILING).divide(int(floor.q), int(floor.p))
    left = f"{_measure(certificate)} <= " + ("" if floor == 1 else f"{rounded:g}*")
    rate = _decimal(certificate.decay)
    if not system.discrete:
        return f"{left}V(0)" + {"0": "", "1": "*exp(-t)"}.get(rate, f"*exp(-{rate}*t)")
    first, period = certificate.history + system.transient, 1 + len(system.later)
    steps = f"(k - {first})" if first else "k"
    when = f" for k >= {first}" if first else ""
    when += f", after each cycle of {period}" if period > 1 else ""
    if certificate.goal == "contraction":
        base = rate if re.fullmatch(r"[0-9.e-]+", rate) else f"({rate})"
        return f"{left}V[{first}]*{base}^(2*{steps}){when}"
    count = {0: "(k + 1)", 1: "k"}.get(first, f"(k - {first - 1})")
    count = f"({steps}/{period} + 1)" if period > 1 else count
    which = "the last iterate" if certificate.goal == "last" else "the best iterate so far"
    convex = all(component.convex for component in certificate.setting.components.values())
    if certificate.goal == "best" and (convex or certificate.setting.measure == "distance"):
        which += ", and the average one"
    return f"{left}V[{first}]/{count}{when}, at {which}"


def _decrease(certificate: Certificate) -> str:
    system, rate = certificate.setting.system, _decimal(certificate.decay)
    period = 1 + len(system.later)
    if not system.discrete:
        return "V' <= 0" if rate == "0" else f"V' <= -{rate}*V"
    if certificate.goal != "contraction":
        return f"V[k+{period}] <= V[k] - c*measure"
    return f"V[k+{period}] <= " + ("V[k]" if rate == "1" else f"({rate})^{2 * period}*V[k]")


def _bound_in_formulas(certificate: Certificate, stated: dict[str, Any]) -> str:

    assert certificate.timing is not None
    if not certificate.values[FLOOR]:
        return "V >= 0"
    system, measure = certificate.setting.system, _measure(certificate)
    if system.discrete:
        first, period = certificate.history + system.transient, 1 + len(system.later)
        factor = f"({stated['decay']})^(2*(k - {first}))/({stated['floor']})"
        return f"{measure} <= V[{first}]*{factor} for k = {first}, {first + period}, ..."
    scale, start, end = certificate.timing
    parts = [value for unknown, value in certificate.values.items() if unknown.in_function]
    parts += [] if system.noise is None else [injection(certificate)]
    parts = [*(part * scale for part in parts), *system.points.flat]
    if any(limit_at(part, start) is None for part in parts if varies(part)):
        start = start + 1 if end is None else (start + end) / 2
    level = f"V({start})"
    if system.noise is not None:
        measure, level = f"E[{measure}]", f"({level} + sigma^2*integral(Ito term))"
    when = f"for t >= {start}" + (f" until t = {end}" if end else "")
    return f"{measure} <= {level}/(({stated['time']['scale']})*({stated['floor']})) {when}"
