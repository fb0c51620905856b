"""A certificate as a proof that a person can follow, in text or LaTeX."""

from collections.abc import Iterator
from copy import copy
from string.templatelib import Template
from typing import TYPE_CHECKING

from ctlyap.algebra import matrices
from ctlyap.algebra.digits import number_text
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import shortest_squares, squares
from ctlyap.builders.assembly import evaluate
from ctlyap.builders.conditions import FLOOR, RATE, Condition, Place
from ctlyap.checker import rest_words, statement
from ctlyap.errors import ModelError
from ctlyap.language.tree import Node, name, node, squared, stored, total
from ctlyap.model.classes import Component
from ctlyap.model.measures import NAMED
from ctlyap.model.system import Label, fresh_names
from ctlyap.proof import derivation_in_steps, derivation_of_boxes, derivation_of_stages
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.derivation_from_rest import RestSteps
from ctlyap.proof.derivation_of_constant import ConstantSteps, claim_from_rest
from ctlyap.proof.document import document
from ctlyap.proof.layout import (
    Display,
    Identity,
    Paragraph,
    Passage,
    Sentence,
    joined,
    quoted,
    tree_of,
)
from ctlyap.proof.measure import sites_of
from ctlyap.proof.theorem import estimate_of, theorem_of
from ctlyap.proof.verifier import verify
from ctlyap.proof.written import (
    NOUGHT,
    SOLUTION,
    Term,
    hypotheses,
    on_remainder,
    relation,
    rule_name,
    signed,
    square_terms,
    squared_norm,
    stated_rules,
    times,
    weighted_sum,
    written_point,
    written_squares,
)

if TYPE_CHECKING:
    from ctlyap.proof.horizon.certificate import HorizonCertificate


def proof_text(certificate: Certificate | HorizonCertificate, latex: bool = False) -> str:
    """The named inequalities, their weights, and each remainder as a sum of squares.

    The LaTeX is the body of a document, and needs no package.
    """
    if not isinstance(certificate, Certificate):
        from ctlyap.proof.horizon import text

        return text.proof_text(certificate, latex)
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    proof = _Proof(certificate)
    steps = _steps_on_boxes if certificate.boxes else _steps
    blocks = [*_claim(proof), *_rules(proof), *steps(proof), *_conclusion(proof)]
    return document(blocks, proof.setting.echo.names, latex)


class _Proof:
    """A verified certificate, and the theorem that it proves."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate
        self.setting = certificate.setting
        self.system = certificate.setting.system
        self.estimate = estimate_of(certificate)
        self.theorem = theorem_of(certificate)
        self.name: str = self.theorem["claim"]["function"]
        self.V = stored(f"{self.name}[k]" if self.system.discrete else self.name)
        self.has_remainder = False
        """Whether an identity ends with a name in place of its squares."""
        self.has_pole = False
        """Whether a square has a denominator that vanishes at some step, or in a range."""
        self.from_rest: RestSteps | ConstantSteps | None = None
        if certificate.stepwise and certificate.stepwise.from_rest:
            self.from_rest = RestSteps(certificate, self.theorem, self.fresh("m").text)
        elif certificate.rest_bound:
            self.from_rest = ConstantSteps(certificate, self.theorem, self.fresh("m").text)

    def scaled(self, value: Scalar) -> Scalar:
        """A value of the certificate, in the scale in which V is shown."""
        return value * self.estimate.scale

    def fresh(self, stem: str) -> Node:
        """A name that the model does not use."""
        return name(next(fresh_names(stem, self.setting.echo.names)))

    def noise_level(self) -> Node:
        """σ²."""
        return squared(name(self.theorem["claim"]["noise"]["symbol"]))


def _claim(proof: _Proof) -> Iterator[Passage]:
    """The theorem, and V."""
    theorem, claim, sole = proof.theorem, proof.theorem["claim"], proof.setting.sole
    lines = statement.theorem(theorem)
    equations = joined("; ", (t"{equation}" for equation in proof.setting.echo.equations))
    opening = t"Let {equations}, with {joined(' and ', _hypotheses(proof))}."
    if "noise" in lines:
        opening += t" Let {proof.noise_level()} bound the trace of the covariance of the noise."
    if theorem.get("from_rest"):
        opening += t" Let it start {quoted(rest_words.start(theorem))}."
    opening += t" Then, for {statement.paths(theorem)}," if claim["pole"] else t" Then"
    yield Paragraph(opening, heading="Claim.")
    yield Display(quoted(statement.bound_sentence(theorem)))
    if "rest_bound" in theorem:
        yield from claim_from_rest(theorem)

    setup = t"Move the solution {SOLUTION} to 0"
    if not sole:
        setup += t", and subtract from each function its tangent there, and from each operator its"
        setup += t" output. Their sum changes only by a constant"
    elif "maps" in theorem["system"]:
        setup += t". It is a fixed point"
    elif not sole.operator:
        setup += t", and the least value too"
    if sole and not proof.system.outputs:
        setup += t". The class has one member, so {_only_member(sole)}"
    if claim["where"]:
        definitions = (t"{stored(own)} is {stored(meaning)}" for own, meaning in claim["where"])
        setup += t". Here {joined(', ', definitions)}"
    if proof.setting.measure not in NAMED:
        setup += t". Write {_expression(proof, 0)} for the left side of the claim"
    yield Paragraph(setup + t". Let", heading="Proof.")
    yield Display([relation(proof.V, "=", tree_of(statement.lyapunov_formula(theorem)))])
    if "second_stage" in theorem:
        yield from derivation_of_stages.definition(theorem)


def _only_member(f: Component) -> Sentence:
    """f(p) = μ/2·|p|², and its gradient."""
    p = name("p")
    point = written_point(f, p)
    value = relation(point.f.tree(), "=", weighted_sum([(f.mu / 2, squared_norm(p))]))
    return [value, " and ", relation(point.g.tree(), "=", weighted_sum([(f.mu, p)]))]


def _hypotheses(proof: _Proof) -> Iterator[Template]:
    """The parameters' values, the classes, and the symbols that stand for any number."""
    yield from hypotheses(proof.setting)
    for symbol in proof.theorem["claim"]["symbols"]:
        yield t"any {relation(name(symbol), '>', NOUGHT)}"


def _rules(proof: _Proof) -> Iterator[Passage]:
    """Each inequality that the proof uses, between points p and q."""
    certificate = proof.certificate
    used = {
        _multiplied(proof, place).text
        for condition in certificate.inequalities.template.conditions
        for unknown, place in condition.places.items()
        if any(own.values.get(unknown) for own in certificate.boxes or [certificate])
    }
    if proof.from_rest:
        used |= proof.from_rest.rules()
    yield from stated_rules(proof.setting, used)


def _multiplied(proof: _Proof, place: Place) -> Node:
    """What the multiplier at this place multiplies, such as `interpolation(x[k], x*)`."""
    system = proof.system

    def point(site: int | None) -> Node:
        if site is None:
            return SOLUTION
        step, oracle = divmod(site, len(system.outputs))
        label = system.outputs[oracle].point
        return stored(label.text(system.discrete, step - proof.certificate.history))

    if place.rule == "orthogonality":
        assert place.second is not None
        direction = name(f"d{place.second % len(system.searches)}")
        return node("call", place.rule, point(place.first), direction)
    site = next(site for site in (place.first, place.second) if site is not None)
    function = system.outputs[site % len(system.outputs)].function
    rule = rule_name(proof.setting, place.rule, function)
    return node("call", rule, point(place.first), point(place.second))


def _remainder(proof: _Proof, condition: Condition, signals: Matrix) -> list[Term]:
    """The condition's matrix, as a weighted sum of squares."""
    certificate = proof.certificate
    if certificate.boxes:
        return [(ONE, proof.fresh("R"))]
    M = evaluate(condition, signals, certificate.values, certificate.factors)[1]
    terms: list[Term] | None
    if matrices.is_rational(M):
        terms = written_squares(M.tolist(), condition.basis)
    elif certificate.stepwise:
        found = derivation_in_steps.squares_in_steps(certificate, M)
        proof.has_pole |= derivation_in_steps.has_pole(certificate, found)
        terms = square_terms(found, condition.basis)
    elif ranges := certificate.setting.ranges:
        found = shortest_squares(M.tolist()) or []
        proof.has_pole |= not all(ranges.is_smooth(weight) for weight, _ in found)
        terms = square_terms(found, condition.basis)
    else:
        terms = square_terms(squares(M.tolist()) or [], condition.basis)
    if terms is None:
        proof.has_remainder = True
        return [(ONE, proof.fresh("R"))]
    return [(proof.scaled(weight), square) for weight, square in terms]


def _measure(proof: _Proof, later: int = 0) -> Node:
    """The measure that V holds, with the solution at 0, some steps on."""
    setting, system = proof.setting, proof.system
    if setting.measure not in NAMED:
        return _expression(proof, later - proof.certificate.lag)
    if setting.form and system.discrete:
        later -= proof.certificate.lag + system.measured_label.offset
    else:
        later -= max([0, *(delay for _, delay in setting.sites)])
    point, after = (stored(system.measured_label.text(system.discrete, later + n)) for n in (0, 1))
    if setting.measure == "distance":
        return squared_norm(point)
    if setting.measure == "step":
        return squared_norm(total([("+", after), ("-", point)]))
    if setting.measure == "gradient":
        outputs = (system.outputs[j].text(system.discrete, later + n) for j, n in sites_of(setting))
        return squared_norm(stored(" + ".join(outputs)))
    return total(("+", node("call", function, point)) for function in setting.components)


def _expression(proof: _Proof, later: int) -> Node:
    """The user's measure at iterate k + later, which is called m[k] in a method."""
    if not proof.system.discrete:
        return proof.fresh("m")
    return stored(Label(proof.fresh("m").text, later).text(discrete=True))


def _fall(proof: _Proof) -> list[Term]:
    """−V' − τ·V for a flow, and ρ^(2n)·V[k] − V[k+n] for a method with a cycle of n steps."""
    decay, period = proof.estimate.decay, proof.theorem["claim"]["period"]
    if not proof.system.discrete:
        return [(-ONE, node("primed", "'", proof.V)), (-decay, proof.V)]
    now = proof.V
    if decay != 1:
        rate = node("brackets", "", stored(number_text(decay)))
        now = times(node("power", "", rate, node("number", str(2 * period))), now)
    allowance: Scalar = ONE
    if proof.certificate.stepwise:
        allowance = proof.certificate.factors[RATE] / decay**2
    return [(allowance, now), (-ONE, stored(f"{proof.name}[k+{period}]"))]


def _shown_by(proof: _Proof, condition: str) -> tuple[str, list[Term]]:
    """What a condition shows, and the quantity that it says is nonnegative."""
    V, floor = proof.name, proof.scaled(proof.certificate.values[FLOOR])
    contracts = proof.certificate.goal == "contraction"
    decreases = "decreases" if proof.system.noise is None else "decreases without the noise"
    less_the_measure = (-floor, _measure(proof))
    if proof.certificate.stepwise and proof.certificate.stepwise.growth:
        decreases = "grows at most slowly"
    if proof.certificate.second_rate is not None and condition not in ("decrease", "psd"):
        return derivation_of_stages.shown_by(
            proof.certificate, proof.theorem, condition, _measure(proof)
        )
    match condition:
        case "positivity" if contracts and floor:
            return f"{V} bounds the measure", [(ONE, proof.V), less_the_measure]
        case "positivity":
            return f"{V} is nonnegative", [(ONE, proof.V)]
        case "decrease" if contracts:
            return f"{V} {decreases}", _fall(proof)
        case "decrease":
            return f"{V} {decreases} by the measure", [*_fall(proof), less_the_measure]
        case "monotonicity":
            later = _measure(proof, proof.theorem["claim"]["period"])
            return "The measure does not rise", [(floor, _measure(proof)), (-floor, later)]
    part = proof.fresh("Q")
    return f"The quadratic part {part} of {V} is nonnegative", [(ONE, part)]


def _span(proof: _Proof) -> Template:
    """The steps or times at which the conditions hold, unless that is all of them."""
    timing = proof.certificate.timing
    if stepwise := proof.certificate.stepwise:
        return t" for every {relation(name('k'), '>=', stored(str(stepwise.first)))}"
    if proof.system.discrete:
        return t"{quoted(statement.span(proof.theorem))}"
    if timing is None:
        return t""
    since = t" for {relation(name('t'), '>', stored(str(timing.start)))}"
    return since + t" until {timing.end}" if timing.end else since


def _steps(proof: _Proof) -> Iterator[Passage]:
    """Each condition as an identity, whose right side is nonnegative term by term."""
    template, signals, _ = proof.certificate.inequalities
    for number, (condition, basis) in enumerate(zip(template.conditions, signals, strict=True), 1):
        shown, left = _shown_by(proof, condition.name)
        prose = t"{shown}, as each term on the right is nonnegative" + _span(proof) + t"."
        if condition.name == "decrease":
            prose += t" Substitute the model, and expand both sides."
        yield Paragraph(prose, heading=f"Step {number}.")
        right: list[Term] = []
        for unknown, value in proof.certificate.values.items():
            if value and unknown in condition.places:
                # The condition subtracts its inequalities, but adds its equalities.
                weight = proof.scaled(-value if unknown.sign == "free" else value)
                right.append((weight, _multiplied(proof, condition.places[unknown])))
        right += _remainder(proof, condition, basis)
        yield Identity(weighted_sum(left), signed(right))
    if proof.has_remainder:
        yield on_remainder(proof.fresh("R"))
    if proof.has_pole:
        yield Paragraph(t"Where a denominator vanishes, the sum of squares is meant as its limit.")


def _steps_on_boxes(proof: _Proof) -> Iterator[Passage]:
    """The same steps on each box in turn."""
    for opening, certificate in derivation_of_boxes.parts(
        proof.certificate, proof.theorem, proof.V
    ):
        own = copy(proof)
        own.certificate = certificate
        yield from [*opening, *_steps(own)]
    yield derivation_of_boxes.on_remainders(proof.fresh("R"))


def _conclusion(proof: _Proof) -> Iterator[Passage]:
    """How the claim follows from the steps."""
    certificate = proof.certificate
    if not certificate.values[FLOOR]:
        yield Paragraph(t"These steps are the claim.")
    elif certificate.stepwise:
        yield from derivation_in_steps.conclusion(certificate, theorem=proof.theorem)
    elif proof.system.noise is not None:
        from ctlyap.proof.noise import injection

        added = proof.fresh("I")
        yield Paragraph(
            t"By Ito's formula, the noise adds to the drift of {proof.name} at most "
            t"{times(proof.noise_level(), added)}, where",
            heading=f"Step {len(certificate.inequalities.template.conditions) + 1}.",
        )
        size = stored(number_text(proof.scaled(injection(certificate))))
        yield Display([relation(added, "=", size)])
        yield Paragraph(
            t"Integrate the drift, take expectations and apply step 1: the claim follows."
        )
    elif certificate.second_rate is not None:
        yield derivation_of_stages.conclusion(proof.theorem)
    elif certificate.goal == "contraction":
        verb = "Repeat" if proof.system.discrete else "Integrate"
        yield Paragraph(t"{verb} step 2, and then apply step 1: the claim follows.")
    else:
        least = "by step 3 the last" if certificate.goal == "last" else "the best"
        yield Paragraph(
            t"Add up step 2. By step 1 the sum of the weighted measures is at most the first "
            t"{proof.name}, and {least} of them is at most their mean: the claim follows."
        )
    if proof.from_rest:
        number = len(certificate.inequalities.template.conditions) + 1
        yield from proof.from_rest.passages(number)
