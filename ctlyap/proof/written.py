"""The formulas of a printed proof: sums, squares, and the inequalities of the classes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from string.templatelib import Template

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import Squares, shortest_squares
from ctlyap.checker import statement
from ctlyap.language.tree import Node, name, node, product, squared, stored, total
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Point
from ctlyap.model.words import MAP_WORDS
from ctlyap.proof.layout import Display, Paragraph, Passage, joined
from ctlyap.proof.theorem import echoed_parameters

type Term = tuple[Scalar, Node]
"""A coefficient, and what it multiplies."""

MOST_SQUARES = 12
_MOST_DIGITS = 4000
NOUGHT = node("number", "0")
SOLUTION = node("star", "", name("x"))
_P, _Q = name("p"), name("q")


def signed(terms: Iterable[Term]) -> list[tuple[str, Node]]:
    """The sign and the size of each nonzero term."""
    found = []
    for coefficient, quantity in terms:
        if coefficient:
            sign, size = statement.sign_and_size(number_text(coefficient))
            found.append((sign, quantity if size == "1" else times(stored(size), quantity)))
    return found


def weighted_sum(terms: Iterable[Term]) -> Node:
    """Σ coefficient·quantity."""
    return total(signed(terms))


def times(left: Node, right: Node) -> Node:
    """left*right."""
    return product([("*", left), ("*", right)])


def squared_norm(vector: Node) -> Node:
    """|vector|^2."""
    return squared(node("norm", "", vector))


def relation(left: Node, sign: str, right: Node) -> Node:
    """Such as `a <= b`."""
    return node("relation", sign, left, right)


class _Written(Combination[Node]):
    """Named vectors or numbers. A class's inequality of these comes out as it was written."""

    def __matmul__(self, other: _Written) -> _Written:
        if self == other:
            return _Written({squared_norm(self.tree()): ONE})
        return _Written({node("inner", "", self.tree(), other.tree()): ONE})

    def tree(self) -> Node:
        return weighted_sum((coefficient, quantity) for quantity, coefficient in self.items())


def written_point(component: Component, x: Node) -> Point[_Written, _Written]:
    """A point with its output and its value, by their names."""
    value = node("call", component.name, x)
    if component.constants.keys() & MAP_WORDS:
        output = total([("+", x), ("-", value)])
    elif component.operator:
        output = value
    elif component.name == "f":
        output = node("call", "grad", x)
    else:
        output = node("call", "grad", name(component.name), x)
    return Point(_Written({x: ONE}), _Written({output: ONE}), _Written({value: ONE}))


def square_terms(found: Squares, basis: Sequence[str]) -> list[Term]:
    """Σ weight·|Σ entry·vector|^2."""
    vectors = [stored(statement.factor(text)) for text in basis]  # A map's output is a difference.
    sums = ((weight, weighted_sum(zip(row, vectors, strict=True))) for weight, row in found)
    return [(weight, squared_norm(vector)) for weight, vector in sums]


def written_squares(M: Sequence[Sequence[Scalar]], basis: Sequence[str]) -> list[Term] | None:
    """A semidefinite matrix of rationals as squares; None if they would fill pages."""
    if sum(map(any, M)) > MOST_SQUARES:
        return None
    found = shortest_squares(M) or []
    digits = sum(len(str(c)) for weight, vector in found for c in (weight, *vector))
    return square_terms(found, basis) if digits <= _MOST_DIGITS else None


def on_remainder(Q: Node) -> Paragraph:
    """What an identity means that ends with a remainder in place of its squares."""
    return Paragraph(
        t"Such an identity defines {Q}. The function values cancel in it, which leaves a quadratic "
        t"form in the vectors. Its matrix is positive semidefinite, as the checker "
        t"finds in exact arithmetic. Its squares are too long to print."
    )


def hypotheses(setting: Setting) -> Iterator[Template]:
    """The parameters' values and the rationals that stand for irrationals, exactly; the classes."""
    parameters = echoed_parameters(setting)
    values = ((own, number_text(v) if isinstance(v, fmpq) else str(v)) for own, v in parameters)
    if equations := [t"{relation(name(own), '=', stored(value))}" for own, value in values]:
        yield t"{joined(', ', equations)}"
    shown = " ".join(map(str, [*setting.echo.equations, *(value for _, value in parameters)]))
    for text, value in setting.rounded.items():
        if text.partition(" at ")[0] in shown:
            yield t"{text} taken as {stored(number_text(value))}"
    for function, component in setting.components.items():
        yield t"{name(function)} in {component}"


def rule_name(setting: Setting, rule: str, function: str) -> str:
    """The name of an inequality, such as `interpolation`, or `interpolation_g` among many."""
    return rule if setting.sole else f"{rule}_{function}"


def _with_true_signs(form: _Written, ranges: Ranges) -> Node:
    """With −1/(L − μ) for 1/(μ − L): a formula that is negative on the range gets a minus."""
    terms = []
    for quantity, c in form.items():
        if ranges and ranges.is_positive(-c):
            terms.append(("-", weighted_sum([(-c, quantity)])))
        else:
            terms += signed([(c, quantity)])
    return total(terms)


def stated_rules(setting: Setting, used: Set[str]) -> Iterator[Passage]:
    """The inequalities with these names, between points p and q."""
    is_sole = bool(setting.sole)
    for function, component in setting.components.items():
        p, q = written_point(component, _P), written_point(component, _Q)
        rules = [(rule, _Q, form) for rule, form in component.inequalities(p, q, is_sole)]
        if is_sole:
            rules += [(rule, SOLUTION, form) for rule, form in component.at_solution(p)]
        rules = [rule for rule in rules if rule_name(setting, rule[0], function) in used]
        if rules:
            yield Paragraph(t"As {name(function)} is in {component}, for all {_P} and {_Q},")
        for rule, other, form in rules:
            call = node("call", rule_name(setting, rule, function), _P, other)
            definition = relation(call, "=", _with_true_signs(form, setting.ranges))
            yield Display([relation(definition, ">=", NOUGHT)])
    if "orthogonality" in used:
        yield Paragraph(
            t"A search leaves the gradient orthogonal to its step {name('d0')} and to its "
            t"directions {name('d1')}, ... as the model lists them, so at the point it finds"
        )
        slope = node("inner", "", node("call", "grad", _P), name("d"))
        definition = relation(node("call", "orthogonality", _P, name("d")), "=", slope)
        yield Display([relation(definition, "=", NOUGHT)])
