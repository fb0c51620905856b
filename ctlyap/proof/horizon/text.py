"""A bound after N steps as a report, and as a proof to be read."""

from collections.abc import Iterator
from string.templatelib import Template

from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import squares
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run, gradient_of
from ctlyap.checker.horizon import statement
from ctlyap.checker.notation import Formula, output_name
from ctlyap.language.tree import Node, name, node, stored
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form, signal
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.horizon.verifier import basis_of
from ctlyap.proof.layout import Display, Identity, Paragraph, Passage, joined, quoted, tree_of
from ctlyap.proof.text import field_line, model_text
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import (
    SOLUTION,
    relation,
    rule_name,
    signed,
    squared_norm,
    stated_rules,
    weighted_sum,
)

MOST_SQUARES = 12


def report(theorem: Theorem) -> str:
    """The lines that say what a verified certificate proves, and how."""
    how = "in exact arithmetic, and again by the independent checker"
    fields = {
        "model": model_text(theorem["model"]["echo"]),
        **statement.theorem(theorem),
        "verified": f"{how} (multipliers: {len(theorem['multipliers'])})",
    }
    return "\n".join(field_line(key, text) for key, text in fields.items())


def proof_text(certificate: HorizonCertificate, latex: bool = False) -> str:
    """The claim, the inequalities that it rests on, and the identity that adds them up."""
    blocks = [*_claim(certificate), *_identity(certificate)]
    if not latex:
        return "\n".join(block.text() for block in blocks).strip()
    body = "\n".join(block.latex() for block in blocks).strip()
    return f"\\begin{{sloppypar}}\n{body}\n\\end{{sloppypar}}"


def _hypotheses(theorem: Theorem) -> Iterator[Template]:
    for line in theorem["model"]["echo"]["parameters"]:
        parameter, _, value = line.partition(" = ")
        yield t"{relation(name(parameter), '=', stored(value))}"
    for function, text in theorem["classes"].items():
        yield t"{name(function)} in {text}"


def _claim(certificate: HorizonCertificate) -> Iterator[Passage]:
    setting, theorem = certificate.setting, certificate.theorem
    equations = joined("; ", (t"{equation}" for equation in setting.echo.equations))
    opening = t"Let {equations}, with {joined(' and ', _hypotheses(theorem))}."
    opening += t" Let it start {quoted(statement.start_sentence(theorem))}. Then"
    yield Paragraph(opening, heading="Claim.")
    yield Display(quoted(statement.bound_sentence(theorem)))
    setup = t"Move the solution {SOLUTION} to 0"
    if not setting.sole:
        setup += t", and subtract from each function its tangent there, and from each operator its"
        setup += t" output. Their sum changes only by a constant"
    if where := theorem["system"]["where"]:
        definitions = (t"{stored(own)} is {stored(meaning)}" for own, meaning in where)
        setup += t". Here {joined(', ', definitions)}"
    yield Paragraph(setup + t".", heading="Proof.")
    run = certificate.horizon.run
    used = {multiplied(setting, run, place).text for place in certificate.proof.multipliers}
    yield from stated_rules(setting, used, rounded=set())


def multiplied(setting: Setting, run: Run, place: Place) -> Node:
    """What a multiplier multiplies, such as `interpolation(x[3], x*)`."""

    def point(site: int | None) -> Node:
        return SOLUTION if site is None else stored(run.calls[site].name)

    if place.rule == ORTHOGONALITY:
        direction = (place.second or 0) % len(setting.system.searches)
        return node("call", place.rule, point(place.first), name(f"d{direction}"))
    rule = rule_name(setting, place.rule, run.rule(place).function)
    return node("call", rule, point(place.first), point(place.second))


def _identity(certificate: HorizonCertificate) -> Iterator[Passage]:
    theorem, proof, run = certificate.theorem, certificate.proof, certificate.horizon.run
    limit = Formula("product", "**", theorem["constant"], statement.initial(theorem))
    left = Formula("sum", "+-", limit, Formula("brackets", "", statement.measure(theorem)))
    setting = certificate.setting
    right = [(c, multiplied(setting, run, place)) for place, c in proof.multipliers.items()]
    form = run.remainder(proof.constant, proof.multipliers)
    basis = basis_of(form, run.signals, proof.null)
    yield Paragraph(t"Substitute the steps from rest, and expand both sides of")
    if len(basis) <= MOST_SQUARES:
        basis += map(max, proof.null)
        yield Identity(tree_of(left), signed([*right, *sum_of_squares(theorem, run, form, basis)]))
        ending = t"Each term on the right is nonnegative, so the claim follows."
    else:
        rest = name("Q")
        yield Identity(tree_of(left), [*signed(right), ("+", rest)])
        ending = (
            t"The function values cancel, which leaves {rest} a quadratic form in the start and "
            t"the outputs. It is a sum of {len(basis)} squares, as the Cholesky factor that the "
            t"checker finds from the certificate shows. So the claim follows."
        )
    yield Paragraph(ending)
    yield Paragraph(
        t"The claim is exact. The long numbers after it are rounded to seven digits; the "
        t"certificate holds the multipliers exactly."
    )


def sum_of_squares(
    theorem: Theorem, run: Run, form: Form, basis: list[int]
) -> Iterator[tuple[Scalar, Node]]:
    """The form as a weighted sum of squares, in all free vectors that it has."""
    names = {number: stored(text) for number, text in run.starts.items()}
    for call in run.calls.values():
        text = call.name
        if call.function:
            text = output_name(theorem, call.function, call.name)
        names[call.g] = node("brackets", "", stored(text)) if " - " in text else stored(text)
    rows = (run.signals.expanded(gradient_of(form, run.signals.along(signal(n)))) for n in basis)
    for weight, vector in squares([[row.get(n, ZERO) * HALF for n in basis] for row in rows]) or ():
        terms = zip(vector, (names[number] for number in basis), strict=True)
        yield weight, squared_norm(weighted_sum(terms))
