"""A certificate in words and formulas."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from flint import fmpq

from ctlyap.builders.conditions import FLOOR, matrix_entry
from ctlyap.model.equations import read_equations
from ctlyap.model.numbers import short
from ctlyap.proof.certificate import Certificate


@dataclass(frozen=True)
class Lyapunov:
    """V = Σ weights[f]·f + Σ P[i][j]·<vectors[i], vectors[j]>, with x* = 0 and f* = 0."""

    weights: dict[str, fmpq]
    vectors: tuple[str, ...]
    P: tuple[tuple[fmpq, ...], ...]
    definitions: dict[str, str]
    """What the names that are not in the model stand for."""

    def terms(self) -> list[tuple[fmpq, str]]:
        """Each nonzero term's coefficient and text."""
        terms = [(weight, name) for name, weight in self.weights.items()]
        for i, first in enumerate(self.vectors):
            terms.append((self.P[i][i], f"|{first}|^2"))
            later = enumerate(self.vectors[i + 1 :], i + 1)
            terms += [(2 * self.P[i][j], f"<{first}, {second}>") for j, second in later]
        return [term for term in terms if term[0]]

    def __str__(self) -> str:
        """V with its coefficients rounded."""
        where = ", ".join(f"{name} = {meaning}" for name, meaning in self.definitions.items())
        return signed_sum(self.terms()) + (f", where {where}" if where else "")


def signed_sum(terms: Iterable[tuple[fmpq, str]]) -> str:
    """Coefficients and texts as a sum, such as `f(x) - 0.5*|x|^2`."""
    parts = (f"{'-' if c < 0 else '+'} {short(abs(c))}*{text}" for c, text in terms)
    joined = " ".join(parts).replace(" 1*", " ")
    return (joined[2:] if joined.startswith("+") else joined.replace("- ", "-", 1)) or "0"


def lyapunov_of(certificate: Certificate) -> Lyapunov:
    """The Lyapunov function in a certificate."""
    values, names = certificate.values, certificate.inequalities.template.vectors
    P = tuple(
        tuple(values[matrix_entry(names[min(i, j)], names[max(i, j)])] for j in range(len(names)))
        for i in range(len(names))
    )
    weights = {unknown.name: v for unknown, v in values.items() if unknown.group == "weights"}
    return Lyapunov(weights, names, P, dict(certificate.setting.system.definitions))


def decimal_text(value: fmpq) -> str:
    """A rational as a decimal if that is exact and short, else as a fraction."""
    context = Context(prec=30)
    decimal = context.divide(int(value.p), int(value.q))
    exact = fmpq(*decimal.as_integer_ratio()) == value
    return (
        f"{decimal.normalize(context):{'f' if 1e-5 < abs(decimal) < 1e9 else 'g'}}"
        if exact
        else str(value)
    )


def bound_of(certificate: Certificate) -> str:
    """The inequality that the certificate proves, with its constant rounded up."""
    setting, system, floor = (
        certificate.setting,
        certificate.setting.system,
        certificate.values[FLOOR],
    )
    point = system.measured_label.text(system.discrete)
    point = point if system.discrete else f"{point}(t)"
    measure = f"|{point} - x*|^2"
    if setting.measure == "value":
        measure = f"{setting.function}({point}) - {setting.function}*"
    constant = Context(prec=6, rounding=ROUND_CEILING).divide(int(floor.q), int(floor.p))
    rate = decimal_text(certificate.rate)
    if not system.discrete:
        return f"{measure} <= {constant:g}*V(0)*exp(-{rate}*t)"
    first = certificate.history + system.transient
    base = f"({rate})" if "/" in rate else rate
    decay = f"{base}^(2*(k - {first})) for k >= {first}" if first else f"{base}^(2*k)"
    return f"{measure} <= {constant:g}*V[{first}]*{decay}"


def field_line(name: str, text: str) -> str:
    """One entry of a report, wrapped between the terms of a sum."""
    glued = re.sub(r"(?<=[-+,]) ", "\0", text) if name == "V" else text
    lines = textwrap.wrap(glued, 88, break_long_words=False, break_on_hyphens=False)
    return f"  {name:10}" + f"\n{'':12}".join(lines).replace("\0", " ")


def statement(certificate: Certificate) -> str:
    """The lines that say what a verified certificate proves, and how."""
    setting, template = certificate.setting, certificate.inequalities.template
    values = ", ".join(f"{name} = {short(value)}" for name, value in setting.parameters.items())
    model = "; ".join(map(str, read_equations(setting.equations).dynamics))
    decrease = "V[k+1] <= rate^2*V[k]" if setting.system.discrete else "V' <= -rate*V"
    count = sum(unknown.group in ("positivity", "decrease") for unknown in template.unknowns)
    fields = {
        "model": f"{model}, with {values}" if values else model,
        "class": f"{setting.function} in {setting.function_class}",
        "bound": bound_of(certificate),
        "V": f"{lyapunov_of(certificate)}, taking x* = 0 and {setting.function}* = 0",
        "verified": f"in exact rational arithmetic: V bounds the measure, and {decrease} "
        f"({len(template.conditions)} matrix inequalities, {count} multipliers)",
    }
    return "\n".join(field_line(name, text) for name, text in fields.items())
