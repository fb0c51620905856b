"""A certificate in words and formulas."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import Any

from flint import fmpq

from ctlyap.builders.conditions import FLOOR, Unknown, matrix_entry
from ctlyap.model.equations import read_equations
from ctlyap.model.matrices import exact_text
from ctlyap.model.numbers import short
from ctlyap.proof.certificate import Certificate


@dataclass(frozen=True)
class Lyapunov:
    """V = Σ weights[f]·f + Σ P[i][j]·<vectors[i], vectors[j]>, with x* = 0 and f* = 0."""

    weights: dict[str, Any]
    vectors: tuple[str, ...]
    P: tuple[tuple[Any, ...], ...]
    definitions: dict[str, str]
    """What the names that are not in the model stand for."""

    def terms(self) -> list[tuple[Any, str]]:
        """Each nonzero term's coefficient and text."""
        terms = [(weight, name) for name, weight in self.weights.items()]
        for i, first in enumerate(self.vectors):
            terms.append((self.P[i][i], f"|{first}|^2"))
            later = enumerate(self.vectors[i + 1 :], i + 1)
            terms += [(2 * self.P[i][j], f"<{first}, {second}>") for j, second in later]
        return [term for term in terms if term[0]]

    def __str__(self) -> str:
        """V, with long rationals rounded."""
        where = ", ".join(f"{name} = {meaning}" for name, meaning in self.definitions.items())
        return signed_sum(self.terms()) + (f", where {where}" if where else "")


def factor_text(value: Any) -> str:
    """A coefficient that can stand before a `*`. A long rational is rounded."""
    if isinstance(value, fmpq):
        return (
            str(value) if value.q < 100 and abs(value.p) < 1000 and 1000 % value.q else short(value)
        )
    return f"({exact_text(value)})" if value.is_Add else exact_text(value)


def signed_sum(terms: Iterable[tuple[Any, str]]) -> str:
    """Coefficients and texts as a sum, such as `f(x) - 0.5*|x|^2`."""
    parts = (re.sub(r"^(-?)1\*", r"\1", f"{factor_text(c)}*{text}") for c, text in terms if c)
    return " + ".join(parts).replace("+ -", "- ") or "0"


def _closed_form(certificate: Certificate) -> bool:
    """Whether a flow has a constant V whose rate is a formula. It is shown without its scale."""
    system, timing = certificate.setting.system, certificate.timing
    if timing is None or system.discrete or system.noise is not None or timing.start:
        return False
    from ctlyap.model.formulas import derivative

    symbolic = certificate.claim[0] == "exponential" and certificate.safe_rate is None
    constants = [*certificate.values.values(), derivative(timing.scale) / timing.scale]
    return symbolic and not any(map(derivative, constants))


def scaled(certificate: Certificate, value: Any) -> Any:
    """A certificate's value times its scale, tidied."""
    if certificate.timing is None or _closed_form(certificate):
        return value
    import sympy as sp

    from ctlyap.model.formulas import formula, plain

    whole = formula(value) * certificate.timing.scale
    forms = (
        sp.powsimp(part)
        for part in (whole, sp.factor_terms(sp.together(whole)), sp.expand_mul(whole))
    )
    return plain(min(forms, key=lambda form: len(str(form))))


def lyapunov_of(certificate: Certificate) -> Lyapunov:
    """The Lyapunov function in a certificate."""
    values = {u: scaled(certificate, v) for u, v in certificate.values.items() if u.in_function}
    return _function(certificate, values)


def _function(certificate: Certificate, values: dict[Unknown, Any]) -> Lyapunov:
    names = certificate.inequalities.template.vectors
    P = tuple(
        tuple(values[matrix_entry(names[min(i, j)], names[max(i, j)])] for j in range(len(names)))
        for i in range(len(names))
    )
    weights = {unknown.name: v for unknown, v in values.items() if unknown.group == "weights"}
    return Lyapunov(weights, names, P, dict(certificate.setting.system.definitions))


def decimal_text(value: Any) -> str:
    """A rational as a decimal if that is exact and short; anything else as it is."""
    if not isinstance(value, fmpq):
        return exact_text(value)
    context = Context(prec=30)
    decimal = context.divide(int(value.p), int(value.q))
    if fmpq(*decimal.as_integer_ratio()) != value:
        return str(value)
    return f"{decimal.normalize(context):{'f' if 1e-5 < abs(decimal) < 1e9 else 'g'}}"


def measure_text(certificate: Certificate) -> str:
    """What is bounded, at the step or time of V."""
    setting, system = certificate.setting, certificate.setting.system
    point = system.measured_label.text(system.discrete, -max([0, *(d for _, d in setting.sites)]))
    point = point if system.discrete else f"{point}(t)"
    if setting.measure == "distance":
        return f"|{point} - x*|^2"
    name = "+".join(setting.components) if setting.sole else f"({' + '.join(setting.components)})"
    return f"{name}({point}) - {name}*"


def _rate_text(certificate: Certificate) -> str:
    if _closed_form(certificate):
        return factor_text(certificate.rate)
    return decimal_text(certificate.decay)


def bound_of(certificate: Certificate) -> str:
    """The inequality that the certificate proves, with its constant rounded up."""
    system, floor = certificate.setting.system, certificate.values[FLOOR]
    if not floor:
        return f"V >= 0 and {decrease_text(certificate)}"
    measure, rate = measure_text(certificate), _rate_text(certificate)
    if certificate.timing and not system.discrete and not _closed_form(certificate):
        return _bound_in_time(certificate, measure)
    constant = f"({exact_text(1 / floor)})"
    if isinstance(floor, fmpq):
        constant = f"{Context(prec=6, rounding=ROUND_CEILING).divide(int(floor.q), int(floor.p)):g}"
    constant = f"{constant}*" * (floor != 1)
    if not system.discrete:
        decay = {"0": "", "1": "*exp(-t)"}.get(rate, f"*exp(-{rate}*t)")
        return f"{measure} <= {constant}V(0){decay}"
    first, period = certificate.history + system.transient, 1 + len(system.later)
    steps = f"(k - {first})" if first else "k"
    when = f" for k >= {first}" * bool(first) + f", after each cycle of {period}" * (period > 1)
    if certificate.goal == "contraction":
        base = rate if re.fullmatch(r"[0-9.e-]+", rate) else f"({rate})"
        return f"{measure} <= {constant}V[{first}]*{base}^(2*{steps}){when}"
    count = {0: "(k + 1)", 1: "k"}.get(first, f"(k - {first - 1})")
    count = f"({steps}/{period} + 1)" if period > 1 else count
    convex = all(component.convex for component in certificate.setting.components.values())
    average = ", and the average one" * (convex or certificate.setting.measure == "distance")
    which = {"last": "the last iterate", "best": f"the best iterate so far{average}"}
    return f"{measure} <= {constant}V[{first}]/{count}{when}, at {which[certificate.goal]}"


def _bound_in_time(certificate: Certificate, measure: str) -> str:
    from ctlyap.proof import noise
    from ctlyap.proof.signs import limit_at

    assert certificate.timing is not None
    start, end = noise.first_time(certificate), certificate.timing.end
    weight = exact_text(scaled(certificate, certificate.values[FLOOR]))
    over = f"/{weight}" if re.fullmatch(r"[\w^]+(\([^()]*\))?", weight) else f"/({weight})"
    over *= weight != "1"
    when = f" for t >= {start}" * bool(start) + f" until t = {end}" * bool(end)
    values = {
        u: limit_at(scaled(certificate, v), start)
        for u, v in certificate.values.items()
        if u.in_function
    }
    if None not in values.values():
        first = signed_sum(_function(certificate, values).terms())
        when += f", where V({start}) = {first} at t = {start}"
    if certificate.setting.system.noise is None:
        return f"{measure} <= V({start}){over}{when}"
    total = exact_text(noise.accumulated(certificate))
    total = total if re.fullmatch(r"[\w^]+", total) else f"({total})"
    return f"E[{measure}] <= V({start}){over} + sigma^2*{total}{over}{when}"


def decrease_text(certificate: Certificate) -> str:
    """What the decrease condition says."""
    system, rate = certificate.setting.system, _rate_text(certificate)
    if not system.discrete:
        return (
            "V' <= 0"
            if rate == "0" or (certificate.timing and not _closed_form(certificate))
            else f"V' <= -{rate}*V"
        )
    period = 1 + len(system.later)
    if certificate.goal != "contraction":
        return f"V[k+{period}] <= V[k] - c*measure"
    return f"V[k+{period}] <= " + (
        f"({rate})^{2 * period}*V[k]" if certificate.decay != 1 else "V[k]"
    )


def field_line(name: str, text: str) -> str:
    """One entry of a report, wrapped between the terms of a sum."""
    glued = re.sub(r"(?<=[-+,]) ", "\0", text) if name == "V" else text
    lines = textwrap.wrap(glued, 88, break_long_words=False, break_on_hyphens=False)
    return f"  {name:10}" + f"\n{'':12}".join(lines).replace("\0", " ")


def statement(certificate: Certificate) -> str:
    """The lines that say what a verified certificate proves, and how."""
    setting, template = certificate.setting, certificate.inequalities.template
    values = ", ".join(
        f"{n} = {v if isinstance(v, str) else short(v)}" for n, v in setting.parameters.items()
    )
    model = "; ".join(map(str, read_equations(setting.equations).dynamics))
    count = sum(not unknown.in_function for unknown in template.unknowns) - 1
    origin = (
        "taking x* = 0 and f* = 0"
        if setting.sole
        else "each term less its value, or tangent, at the solution"
    )
    how = "in exact rational arithmetic"
    if certificate.timing:
        how = "symbolically" + f", for all t > {certificate.timing.start}" * (
            not setting.system.discrete
        )
    lower = (
        "V bounds the measure"
        if certificate.values[FLOOR] and certificate.goal == "contraction"
        else "V >= 0"
    )
    fields = {
        "model": f"{model}, with {values}" if values else model,
        "class": "; ".join(f"{name} in {c}" for name, c in setting.components.items()),
        "bound": bound_of(certificate),
        "V": f"{lyapunov_of(certificate)}, {origin}",
        "verified": f"{how}: {lower}, and {decrease_text(certificate)} "
        f"({len(template.conditions)} matrix inequalities, {count} multipliers)",
    }
    if not certificate.converges and setting.system.noise is None:
        fields["caution"] = "this bound does not show convergence"
    return "\n".join(field_line(name, text) for name, text in fields.items())
