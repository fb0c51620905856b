"""A certificate as a proof that a person can follow, in text or LaTeX."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE, short
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import squares
from ctlyap.builders.assembly import evaluate
from ctlyap.builders.conditions import FLOOR, Condition
from ctlyap.checker import statement
from ctlyap.errors import ModelError
from ctlyap.model.signals import Point
from ctlyap.model.system import fresh_names
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.latex import bound_latex, escaped, to_latex
from ctlyap.proof.theorem import Theorem, estimate_of, theorem_of
from ctlyap.proof.verifier import verify

_WIDTH = 100
_LONGEST_NUMBER = 24


def _is_long(value: Scalar) -> bool:
    return isinstance(value, fmpq) and len(number_text(value)) > _LONGEST_NUMBER


def _sum(terms: Iterable[tuple[Scalar, str]]) -> str:
    """Coefficients and texts as a sum, with long rationals rounded."""
    return statement.signed_sum(
        (short(float(c)) if _is_long(c) else number_text(c), x) for c, x in terms
    )


class _Proof:
    """A verified certificate, and the theorem that it proves."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate, self.estimate = certificate, estimate_of(certificate)
        self.theorem: Theorem = theorem_of(certificate)
        self.name: str = self.theorem["claim"]["function"]
        self.rounded = False
        """Whether a number of the proof is too long to be shown exactly."""

    def scaled(self, value: Scalar) -> Scalar:
        """A value of the certificate, in the scale in which V is shown."""
        self.rounded |= _is_long(value)
        return value * self.estimate.scale

    def fresh(self, stem: str) -> str:
        """A name that the model does not use."""
        return next(fresh_names(stem, self.certificate.setting.echo.names))


class _Identity(NamedTuple):
    """left = the sum of the terms, and perhaps its sign. `listed` gives each term a line."""

    left: str
    terms: Sequence[tuple[Scalar, str]]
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
        return _sum((c, name) for name, c in self.items())


def _rule_name(name: str) -> str:
    """A multiplier's name as a formula: `g: interpolation(x, *)` is `interpolation_g(x, x*)`."""
    name = re.sub(r"^(\w+): (\w+)", r"\2_\1", name).replace("direction ", "d")
    return re.sub(r"(?<=[( ])\*", "x*", name)


def _claim(proof: _Proof) -> Iterator[_Block]:
    theorem, setting = proof.theorem, proof.certificate.setting
    echo, claim, lines = theorem["model"]["echo"], theorem["claim"], statement.theorem(theorem)
    facts = [", ".join(map(_math, echo["parameters"]))] if echo["parameters"] else []
    facts += [f"{_math(name)} in {text}" for name, text in theorem["classes"].items()]
    facts += [f"any {_math(f'{symbol} > 0')}" for symbol in claim["symbols"]]
    opening = f"Claim. Let {'; '.join(map(_math, echo['equations']))}, with {' and '.join(facts)}."
    if "noise" in lines:
        square = _math(f"{claim['noise']['symbol']}^2")
        opening += f" Let {square} bound the trace of the covariance of the noise."
    yield f"{opening} Then" + (f", for {lines['start']}," if "start" in lines else "")
    yield _Bound(theorem["bound"])
    shift = f"Move the solution {_math('x*')} to 0"
    if not setting.sole:
        shift += ", and subtract from each function its tangent there, and from each operator its"
        shift += " output. Their sum changes only by a constant"
    elif not setting.sole.operator:
        shift += ", and the least value too"
    names = ", ".join(f"{_math(name)} is {_math(meaning)}" for name, meaning in claim["where"])
    yield f"Proof. {shift}. {f'Here {names}. ' if names else ''}Let"
    left = f"{proof.name}[k]" if setting.system.discrete else proof.name
    yield _Identity(f"{left} = {statement.signed_sum(claim['V'])}", [])


def _rules(proof: _Proof) -> Iterator[_Block]:
    """Each inequality that the proof uses, between points p and q."""
    certificate = proof.certificate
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
            proof.rounded |= any(map(_is_long, form.values()))
            yield _Identity(_rule_name(f"{prefix}{rule}(p, {other})"), terms, " >= 0")
    if "orthogonality" in used:
        yield (
            f"A search leaves the gradient orthogonal to its step {_math('d0')} and to its "
            f"directions {_math('d1')}, ... as the model lists them, so at the point it finds"
        )
        yield _Identity("orthogonality(p, d)", [(ONE, "<grad(p), d>")], " = 0")


def _remainder(
    proof: _Proof, condition: Condition, signals: Matrix
) -> Iterator[tuple[Scalar, str]]:
    certificate = proof.certificate
    M = evaluate(condition, signals, certificate.values, certificate.factors)[1]
    for weight, row in squares(M.tolist()) or ():
        proof.rounded |= any(map(_is_long, row))
        yield proof.scaled(weight), f"|{_sum(zip(row, condition.basis, strict=True))}|^2"


def _measure(certificate: Certificate, later: int = 0) -> str:
    """The measure with the solution at 0, some steps on."""
    setting, system = certificate.setting, certificate.setting.system
    lag = max([0, *(delay for _, delay in setting.sites)])
    point = system.measured_label.text(system.discrete, later - lag)
    if setting.measure == "distance":
        return f"|{point}|^2"
    total = " + ".join(f"{name}({point})" for name in setting.components)
    return total if setting.sole else f"({total})"


def _sides(proof: _Proof) -> dict[str, tuple[str, str]]:
    """For each condition, what it shows and the quantity that is nonnegative."""
    certificate, name, decay = proof.certificate, proof.name, proof.estimate.decay
    system, contracts = certificate.setting.system, certificate.goal == "contraction"
    floor, period = proof.scaled(certificate.values[FLOOR]), 1 + len(system.later)
    measure, V = (-floor, _measure(certificate)), f"{name}[k]" if system.discrete else name
    fall: list[tuple[Scalar, str]] = [(-ONE, f"{name}'"), (-decay, name)]
    if system.discrete:
        factor = "" if decay == 1 else f"({number_text(decay)})^{2 * period}*"
        fall = [(ONE, factor + V), (-ONE, f"{name}[k+{period}]")]
    if contracts:
        lower = "bounds the measure" if floor else "is nonnegative"
        positivity = f"{name} {lower}", [(ONE, V), measure]
        decrease = f"{name} decreases", fall
    else:
        positivity = f"{name} is nonnegative", [(ONE, V)]
        decrease = f"{name} decreases by the measure", [*fall, measure]
    part = proof.fresh("Q")
    sums: dict[str, tuple[str, Sequence[tuple[Scalar, str]]]] = {
        "positivity": positivity,
        "decrease": decrease,
        "monotonicity": (
            "The measure does not rise",
            [(floor, measure[1]), (-floor, _measure(certificate, period))],
        ),
        "psd": (f"The quadratic part {part} of {name} is nonnegative", [(ONE, part)]),
    }
    return {key: (prose, _sum(terms)) for key, (prose, terms) in sums.items()}


def _steps(proof: _Proof) -> Iterator[_Block]:
    certificate = proof.certificate
    (template, signals, _), sides = certificate.inequalities, _sides(proof)
    system, timing = certificate.setting.system, certificate.timing
    when = statement.span(proof.theorem) if system.discrete else ""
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
            (proof.scaled(-value if unknown.sign == "free" else value), _rule_name(unknown.name))
            for unknown, value in certificate.values.items()
            if unknown.group == condition.name and value
        ]
        yield _Identity(left, [*terms, *_remainder(proof, condition, basis)], listed=True)


def _conclusion(proof: _Proof) -> Iterator[_Block]:
    certificate, system = proof.certificate, proof.certificate.setting.system
    if not certificate.values[FLOOR]:
        yield "These steps are the claim."
    elif system.noise is not None:
        from ctlyap.proof.noise import injection

        sigma, added = proof.theorem["claim"]["noise"]["symbol"], proof.fresh("I")
        yield (
            f"Step {len(certificate.inequalities.template.conditions) + 1}. By Ito's formula, the "
            f"noise adds to the drift of {proof.name} at most {_math(f'{sigma}^2*{added}')}, where"
        )
        yield _Identity(f"{added} = {number_text(proof.scaled(injection(certificate)))}", [])
        yield "Integrate the drift, take expectations and apply step 1: the claim follows."
    elif certificate.goal == "contraction":
        verb = "Repeat" if system.discrete else "Integrate"
        yield f"{verb} step 2, and then apply step 1: the claim follows."
    else:
        least = "by step 3 the last" if certificate.goal == "last" else "the best"
        yield (
            "Add up step 2. By step 1 the sum of the weighted measures is at most the first "
            f"{proof.name}, and {least} of them is at most their mean: the claim follows."
        )


def _pieces(identity: _Identity) -> list[str]:
    """The right side: whole, or a term at a time, each after its sign."""
    groups = [[term] for term in identity.terms] if identity.listed else [list(identity.terms)]
    first, *rest = [_sum(group) for group in groups] or ["0"]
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
    proof = _Proof(certificate)
    blocks = [block for part in (_claim, _rules, _steps, _conclusion) for block in part(proof)]
    if proof.rounded:
        blocks.append(
            f"The claim and {proof.name} are exact. The long numbers after them are rounded to "
            "seven digits; the certificate holds them exactly."
        )
    text = "\n".join(map(_as_latex if latex else _as_text, blocks)).strip()
    return f"\\begin{{sloppypar}}\n{text}\n\\end{{sloppypar}}" if latex else text
