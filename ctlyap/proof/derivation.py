"""A certificate as a proof that a person can follow, in text or LaTeX."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ctlyap.builders.conditions import FLOOR, Condition
from ctlyap.model.classes import Point
from ctlyap.model.combination import Combination
from ctlyap.model.equations import read_equations
from ctlyap.model.errors import ModelError
from ctlyap.model.matrices import Matrix, exact_text
from ctlyap.model.numbers import ONE
from ctlyap.proof import text as words
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.latex import bound_latex, escaped, to_latex
from ctlyap.proof.squares import squares
from ctlyap.proof.verifier import evaluate, factors_of, verify

_WIDTH = 100


class _Identity(NamedTuple):
    """left = the sum of the terms, and perhaps its sign. `listed` gives each term a line."""

    left: str
    terms: Sequence[tuple[Any, str]]
    sign: str = ""
    listed: bool = False


class _Bound(NamedTuple):
    text: str


_Block = str | _Identity | _Bound
"""In a paragraph of prose, formulas stand between NUL characters."""


def _math(formula: str) -> str:
    return f"\0{formula}\0"


class _Words(Combination[str]):
    """Named vectors or numbers. A class's inequality of these comes out as it was written."""

    def __matmul__(self, other: _Words) -> _Words:
        return _Words({f"|{self}|^2" if self == other else f"<{self}, {other}>": ONE})

    def __str__(self) -> str:
        return words.signed_sum((c, name) for name, c in self.items())


def _rule_name(name: str) -> str:
    """A multiplier's name as a formula: `g: interpolation(x, *)` is `interpolation_g(x, x*)`."""
    name = re.sub(r"^(\w+): (\w+)", r"\2_\1", name).replace("direction ", "d")
    return re.sub(r"(?<=[( ])\*", "x*", name)


def _claim(certificate: Certificate) -> Iterator[_Block]:
    setting = certificate.setting
    equations = "; ".join(_math(str(e)) for e in read_equations(setting.equations).dynamics)
    values = ", ".join(
        _math(f"{name} = {value if isinstance(value, str) else words.factor_text(value)}")
        for name, value in setting.parameters.items()
    )
    classes = " and ".join(f"{_math(name)} in {c}" for name, c in setting.components.items())
    yield f"Claim. Let {equations}, with {values}{' and ' * bool(values)}{classes}. Then"
    yield _Bound(words.bound_of(certificate))
    shift = f"Move the solution {_math('x*')} to 0"
    if not setting.sole:
        shift += ", and subtract from each function its tangent there, and from each operator its"
        shift += " output. Their sum changes only by a constant"
    elif not setting.sole.operator:
        shift += ", and the least value too"
    V = words.lyapunov_of(certificate)
    names = ", ".join(f"{_math(n)} is {_meaning(m)}" for n, m in V.definitions.items())
    yield f"Proof. {shift}. {f'Here {names}. ' * bool(names)}Let"
    yield _Identity("V[k]" if setting.system.discrete else "V", V.terms())


def _meaning(text: str) -> str:
    return text if text.startswith("the ") else _math(text)


def _rules(certificate: Certificate) -> Iterator[_Block]:
    """Each inequality that the proof uses, between points p and q."""
    setting, sole = certificate.setting, bool(certificate.setting.sole)
    used = {u.name.partition("(")[0] for u, value in certificate.values.items() if value}
    for name, component in setting.components.items():
        call = name + "({})" if component.operator else f"grad({name}, {{}})".replace("(f, ", "(")
        p, q = (
            Point(*(_Words({n: ONE}) for n in (x, call.format(x), f"{name}({x})"))) for x in "pq"
        )
        rules = [(rule, "q", form) for rule, form in component.inequalities(p, q, sole)]
        rules += [(rule, "*", form) for rule, form in component.at_solution(p) if sole]
        prefix = "" if sole else f"{name}: "
        rules = [rule for rule in rules if prefix + rule[0] in used]
        if rules:
            yield f"As {_math(name)} is in {component}, for all {_math('p')} and {_math('q')},"
        for rule, other, form in rules:
            terms = [(c, text) for text, c in form.items()]
            yield _Identity(_rule_name(f"{prefix}{rule}(p, {other})"), terms, " >= 0")
    if "orthogonality" in used:
        yield (
            f"A search leaves the gradient orthogonal to its step {_math('d0')} and to its "
            f"directions {_math('d1')}, ... as the model lists them, so at the point it finds"
        )
        yield _Identity("orthogonality(p, d)", [(ONE, "<grad(p), d>")], " = 0")


def _remainder(
    certificate: Certificate, condition: Condition, signals: Matrix
) -> Iterator[tuple[Any, str]]:
    if certificate.timing is None:
        gram = evaluate(condition, signals, certificate.values, factors_of(certificate))[1].tolist()
    else:
        from ctlyap.proof.varying import terms_of

        gram = terms_of(certificate).evaluate(condition, signals)[1]
    for found in squares(gram) or ():
        weight, *row = (getattr(entry, "formula", entry) for entry in (found[0], *found[1]))
        vector = words.signed_sum(zip(row, condition.basis, strict=True))
        yield words.scaled(certificate, weight), f"|{vector}|^2"


def _measure(certificate: Certificate, later: int = 0) -> str:
    """The measure with the solution at 0, some steps on."""
    setting, system = certificate.setting, certificate.setting.system
    lag = max([0, *(delay for _, delay in setting.sites)])
    point = system.measured_label.text(system.discrete, later - lag)
    if setting.measure == "distance":
        return f"|{point}|^2"
    total = " + ".join(f"{name}({point})" for name in setting.components)
    return total if setting.sole else f"({total})"


def _sides(certificate: Certificate) -> dict[str, tuple[str, str]]:
    """For each condition, what it shows and the quantity that is nonnegative."""
    system, contracts = certificate.setting.system, certificate.goal == "contraction"
    floor, period = words.scaled(certificate, certificate.values[FLOOR]), 1 + len(system.later)
    measure, V = (-floor, _measure(certificate)), "V[k]" if system.discrete else "V"
    decay = certificate.decay
    if certificate.timing and not system.discrete:
        from ctlyap.proof.growth import log_slope

        # A closed form is shown without its scale, which then appears as the rate.
        decay = log_slope(certificate.timing.scale) if words.scaled(certificate, ONE) == 1 else 0
    fall = [(-ONE, "V'"), (-decay, "V")]
    if system.discrete:
        factor = "" if decay == 1 else f"({words.decimal_text(decay)})^{2 * period}*"
        fall = [(ONE, factor + V), (-ONE, f"V[k+{period}]"), *[measure] * (not contracts)]
    lower = "V bounds the measure" if floor and contracts else "V is nonnegative"
    sums = {
        "positivity": (lower, [(ONE, V), *[measure] * contracts]),
        "decrease": ("V decreases" + " by the measure" * (not contracts), fall),
        "monotonicity": (
            "The measure does not rise",
            [(floor, measure[1]), (-floor, _measure(certificate, period))],
        ),
        "psd": ("The quadratic part Q of V is nonnegative", [(ONE, "Q")]),
    }
    return {name: (prose, words.signed_sum(terms)) for name, (prose, terms) in sums.items()}


def _steps(certificate: Certificate) -> Iterator[_Block]:
    (template, signals, _), sides = certificate.inequalities, _sides(certificate)
    system, timing = certificate.setting.system, certificate.timing
    when = ""
    if timing and not system.discrete:
        when = f" for {_math(f't > {timing.start}')}" + f" until {timing.end}" * bool(timing.end)
    for number, (condition, basis) in enumerate(zip(template.conditions, signals, strict=True), 1):
        prose, left = sides[condition.name]
        how = " Substitute the model, and expand both sides."
        if system.noise is not None:
            prose = prose.replace("decreases", "decreases without the noise")
        how *= condition.name == "decrease"
        yield f"Step {number}. {prose}, as each term on the right is nonnegative{when}.{how}"
        # The condition subtracts its inequalities, but adds its equalities.
        terms = [
            (
                words.scaled(certificate, -value if unknown.sign == "free" else value),
                _rule_name(unknown.name),
            )
            for unknown, value in certificate.values.items()
            if unknown.group == condition.name and value
        ]
        yield _Identity(left, [*terms, *_remainder(certificate, condition, basis)], listed=True)


def _conclusion(certificate: Certificate) -> Iterator[_Block]:
    system = certificate.setting.system
    if not certificate.values[FLOOR]:
        yield "These steps are the claim."
    elif system.noise is not None:
        from ctlyap.proof.noise import injection

        bound = words.scaled(certificate, injection(certificate))
        yield (
            f"Step {len(certificate.inequalities.template.conditions) + 1}. By Ito's formula, the "
            f"noise adds to the drift of V at most {_math('sigma^2*I')}, where {_math('sigma^2')} "
            "bounds the trace of its covariance and"
        )
        yield _Identity(f"I = {exact_text(bound)}", [])
        yield "Integrate the drift, take expectations and apply step 1: the claim follows."
    elif certificate.goal == "contraction":
        verb = "Repeat" if system.discrete else "Integrate"
        yield f"{verb} step 2, and then apply step 1: the claim follows."
    else:
        least = "by step 3 the last" if certificate.goal == "last" else "the best"
        yield (
            "Add up step 2. By step 1 the sum of the weighted measures is at most the first V, and "
            f"{least} of them is at most their mean: the claim follows."
        )


def _pieces(identity: _Identity) -> list[str]:
    """The right side: whole, or a term at a time, each after its sign."""
    groups = [[term] for term in identity.terms] if identity.listed else [list(identity.terms)]
    first, *rest = [words.signed_sum(group) for group in groups] or ["0"]
    return [f"= {first}", *(f"- {t[1:]}" if t.startswith("-") else f"+ {t}" for t in rest)]


def _wrapped(text: str, first: str, later: str) -> str:
    """Broken only before the signs of a sum."""
    glued = re.sub(r" (?![-+] )", "\0", text)
    lines = textwrap.wrap(
        glued,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


def _as_text(block: _Block) -> str:
    if isinstance(block, str):
        return "\n" + textwrap.fill(
            block.replace("\0", ""), _WIDTH, break_on_hyphens=False, break_long_words=False
        )
    if isinstance(block, _Bound):
        return _wrapped(block.text, " " * 4, " " * 8)
    if block.listed:
        lines = (_wrapped(piece, " " * 6, " " * 10) for piece in _pieces(block))
        return "\n".join([_wrapped(block.left, " " * 4, " " * 10), *lines])
    right = f" {_pieces(block)[0]}{block.sign}" if block.terms else ""
    return _wrapped(block.left + right, " " * 4, " " * 8)


def _as_latex(block: _Block) -> str:
    if isinstance(block, str):
        parts = enumerate(block.split("\0"))
        prose = "".join(f"${to_latex(part)}$" if i % 2 else escaped(part) for i, part in parts)
        return "\n\\noindent " + re.sub(r"^(Claim|Proof|Step \d+)\.", r"\\textbf{\1.}", prose)
    if isinstance(block, _Bound):
        body = bound_latex(block.text)
    else:
        pieces = _pieces(block) if block.terms or block.listed else []
        right = [f"{{}}{p[0]} {to_latex(p[2:] + block.sign)}" for p in pieces]
        joint = "$\\\\\n\\quad $" if block.listed else " "
        body = f"${joint.join([to_latex(block.left), *right])}$"
    return f"\\begin{{quote}}\\raggedright\n{body}\n\\end{{quote}}"


def proof_text(certificate: Certificate, latex: bool = False) -> str:
    """The named inequalities, their weights, and each remainder as a sum of squares.

    The LaTeX is the body of a document, and needs no package.
    """
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    blocks = [
        block for part in (_claim, _rules, _steps, _conclusion) for block in part(certificate)
    ]
    terms = [term for block in blocks if isinstance(block, _Identity) for term in block.terms]
    if re.search(r"\d{5}", words.signed_sum(terms).replace(".", "")):
        blocks.append("Long numbers are rounded here; the certificate holds them exactly.")
    text = "\n".join(map(_as_latex if latex else _as_text, blocks)).strip()
    return f"\\begin{{sloppypar}}\n{text}\n\\end{{sloppypar}}" if latex else text
