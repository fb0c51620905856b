"""A bound after N steps as a report, and as a proof to be read."""

from collections.abc import Iterator

from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run, gradient_of
from ctlyap.checker.horizon import statement
from ctlyap.checker.notation import Formula, output_name
from ctlyap.language.tree import Node, name, node, stored
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form, signal
from ctlyap.model.system import fresh_names
from ctlyap.proof.document import document
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.horizon.verifier import basis_of
from ctlyap.proof.layout import Display, Identity, Paragraph, Passage, joined, quoted, tree_of
from ctlyap.proof.text import field_line, model_text
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import (
    MOST_SQUARES,
    SOLUTION,
    Term,
    hypotheses,
    on_remainder,
    rule_name,
    signed,
    stated_rules,
    written_squares,
)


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
    return document(blocks, certificate.setting.echo.names, latex)


def _claim(certificate: HorizonCertificate) -> Iterator[Passage]:
    setting, theorem = certificate.setting, certificate.theorem
    equations = joined("; ", (t"{equation}" for equation in setting.echo.equations))
    opening = t"Let {equations}, with {joined(' and ', hypotheses(setting))}."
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
    yield from stated_rules(setting, used)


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
    terms = sum_of_squares(theorem, run, form)
    R = name(next(fresh_names("R", setting.echo.names)))
    yield Paragraph(t"Substitute the steps from rest, and expand both sides of")
    yield Identity(tree_of(left), signed(right + ([(ONE, R)] if terms is None else terms)))
    if terms is None:
        yield on_remainder(R)
    yield Paragraph(t"Each term on the right is nonnegative, so the claim follows.")


def sum_of_squares(theorem: Theorem, run: Run, form: Form) -> list[Term] | None:
    """The form as a weighted sum of squares of the free vectors; None if that is too long."""
    basis = basis_of(form, run.signals, null=())
    if len(basis) > MOST_SQUARES:
        return None
    names = dict(run.starts)
    for call in run.calls.values():
        names[call.g] = (
            output_name(theorem, call.function, call.name) if call.function else call.name
        )
    rows = (run.signals.expanded(gradient_of(form, run.signals.along(signal(n)))) for n in basis)
    M = [[row.get(n, ZERO) * HALF for n in basis] for row in rows]
    return written_squares(M, [names[number] for number in basis])
