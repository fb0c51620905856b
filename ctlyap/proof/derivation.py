"""A certificate as a proof that a person can follow, in text or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from ctlyap.builders.conditions import FLOOR, Condition
from ctlyap.builders.forms import function_value, signal
from ctlyap.model.classes import Point
from ctlyap.model.errors import ModelError
from ctlyap.model.matrices import Matrix
from ctlyap.model.syntax import Node, parse_expression
from ctlyap.proof import text as words
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.squares import squares
from ctlyap.proof.verifier import evaluate, factors_of, verify

_GREEK = "alpha beta gamma delta epsilon eta theta kappa lambda mu nu pi rho sigma tau omega"
_Line = tuple[str, str]
"""Prose, and then a formula."""


def _rules(certificate: Certificate) -> Iterator[_Line]:
    """Each inequality of each class, between points p and q."""
    setting = certificate.setting
    p, q = (Point(signal(2 * i), signal(2 * i + 1), function_value(i)) for i in range(2))
    for name, component in setting.components.items():
        call = f"{name}({{}})" if component.operator else f"grad({name}, {{}})"
        vectors, values = (
            ["p", call.format("p"), "q", call.format("q")],
            [f"{name}(p)", f"{name}(q)"],
        )
        found = list(component.inequalities(p, q, bool(setting.sole)))
        for rule, form in found + list(component.at_solution(p) if setting.sole else ()):
            terms = (
                (c, values[k[0]] if len(k) == 1 else f"<{vectors[k[0]]}, {vectors[k[1]]}>")
                for k, c in form.items()
            )
            yield (
                f"For {name} in {component}, {rule}(p, q) is this, and is nonnegative:",
                words.signed_sum(terms),
            )
    if setting.system.searches:
        yield (
            "A search leaves the gradient orthogonal to its step (direction 0) and its directions.",
            "",
        )


def _remainder(certificate: Certificate, condition: Condition, signals: Matrix) -> Iterator[str]:
    convert: Callable[[Any], Any] = lambda value: value  # noqa: E731
    if certificate.timing is None:
        gram = evaluate(condition, signals, certificate.values, factors_of(certificate))[1].tolist()
    else:
        from ctlyap.proof.varying import terms_of

        gram, convert = (
            terms_of(certificate).evaluate(condition, signals)[1],
            lambda ratio: ratio.formula,
        )
    for weight, row in squares(gram) or ():
        vector = words.signed_sum(zip(map(convert, row), condition.basis, strict=True))
        yield words.signed_sum([(words.scaled(certificate, convert(weight)), f"|{vector}|^2")])


def _lines(certificate: Certificate) -> Iterator[_Line]:
    setting, (template, signals, _) = certificate.setting, certificate.inequalities
    V, floor = words.lyapunov_of(certificate), words.scaled(certificate, certificate.values[FLOOR])
    yield (
        "Measure every vector and value from the solution, *. Let V be",
        words.signed_sum(V.terms()),
    )
    yield from ((f"where {name} is {meaning}.", "") for name, meaning in V.definitions.items())
    yield from _rules(certificate)
    lower = f"V >= c*({words.measure_text(certificate)}), with c = {words.factor_text(floor)}"
    claims = {
        "positivity": lower if certificate.goal == "contraction" else "V >= 0",
        "decrease": words.decrease_text(certificate)
        + f", with c = {words.factor_text(floor)}" * (certificate.goal != "contraction"),
        "monotonicity": "c*measure does not rise",
        "psd": "the quadratic part of V is nonnegative",
    }
    for condition, basis in zip(template.conditions, signals, strict=True):
        yield (
            f"Claim: {claims[condition.name]}. The greater side less the smaller is the sum of",
            "",
        )
        for unknown, value in certificate.values.items():
            if unknown.group == condition.name and value:
                yield f"  {unknown.name} times", words.factor_text(words.scaled(certificate, value))
        yield from (
            ("  the square", square) for square in _remainder(certificate, condition, basis)
        )
    if setting.system.noise is not None:
        yield "Itô's formula adds the noise's term to V'; integrate, and take expectations.", ""
    yield f"Hence {words.bound_of(certificate)}.", ""
    yield "Long rationals are rounded here; the certificate has them exactly.", ""


def proof_text(certificate: Certificate, latex: bool = False) -> str:
    """The named inequalities, their weights, and each remainder as a sum of squares."""
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    if not latex:
        return "\n".join(f"{prose} {formula}".rstrip() for prose, formula in _lines(certificate))
    lines = (
        escaped(prose.strip()) + f" ${to_latex(formula)}$" * bool(formula)
        if formula
        else escaped(prose)
        for prose, formula in _lines(certificate)
    )
    return "\\begin{flushleft}\n" + "\\\\\n".join(lines) + "\n\\end{flushleft}"


def escaped(prose: str) -> str:
    """Text that LaTeX prints as it stands."""
    names = {
        "\\": "textbackslash",
        "^": "textasciicircum",
        "~": "textasciitilde",
        "<": "textless",
        ">": "textgreater",
        "|": "textbar",
    }
    return re.sub(
        r"[\\^~<>|#$%&_{}]",
        lambda m: f"\\{names[m[0]]}{{}}" if m[0] in names else f"\\{m[0]}",
        prose,
    )


def to_latex(formula: str) -> str:
    """An expression of the equation language, for mathematics mode."""
    return _latex(parse_expression(formula))


def _name(name: str) -> str:
    if name in _GREEK.split():
        return f"\\{name} "
    return name if len(name) == 1 else f"\\mathit{{{escaped(name)}}}"


def _latex(node: Node, rank: int = 0) -> str:
    own = {"sum": 1, "product": 2, "power": 3}.get(node.kind, 9)
    parts = [_latex(child, own if own < 9 else 0) for child in node.children]
    if node.kind == "sum":
        text = "".join(
            f" {sign} {part}" for sign, part in zip(node.text, parts, strict=True)
        ).removeprefix(" + ")
    elif node.kind == "product":
        text = "".join(
            {"/": "/"}.get(op, "\\,") + part for op, part in zip(node.text, parts, strict=True)
        )[2:]
    elif node.kind == "call":
        head = (
            f"\\nabla {parts.pop(0) if len(parts) > 1 else 'f'}"
            if node.text == "grad"
            else _name(node.text)
        )
        text = f"\\sqrt{{{parts[0]}}}" if node.text == "sqrt" else f"{head}({', '.join(parts)})"
    elif node.kind == "power":
        text = f"{{{parts[0]}}}^{{{_latex(node.children[1])}}}"
    else:
        number = re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", node.text)
        forms = {
            "norm": "\\|{0}\\|",
            "inner": "\\langle {0}, {1}\\rangle",
            "primed": "{0}{text}",
            "index": "{name}_{{{0}}}",
            "name": "{name}",
            "number": "{number}",
        }
        text = forms[node.kind].format(*parts, text=node.text, name=_name(node.text), number=number)
    return f"({text})" if own <= rank and not (len(parts) == 1 and rank == 2) else text
