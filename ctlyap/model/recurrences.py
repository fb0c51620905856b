"""A model's sequences as one exact recurrence, in which all its other terms can be written."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from flint import fmpq

from ctlyap.algebra.calculus import shift, substitute
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import HALF
from ctlyap.algebra.recurrences import Recurrence, Recurrent, offsets_in
from ctlyap.algebra.ring import STEP, Generator, Scalar, all_generators_in, term
from ctlyap.errors import TooHard
from ctlyap.language.meaning import Written
from ctlyap.language.sequences import StepScope

_LONGEST_CHAIN = 10


def in_one_sequence(scope: StepScope, value: Scalar, depth: int = 0) -> Scalar:
    """The formula with its square roots spelled out, and each sequence that follows from others."""
    if depth > _LONGEST_CHAIN:
        raise TooHard("the sequences are defined by each other")
    images = {}
    for each in _terms_in(value):
        if (meaning := _meaning(scope, each.name, depth + 1)) is not None:
            (offset,) = offsets_in(each**1)
            images[each] = shift(meaning, offset)
    return substitute(value, images) if images else value


def _terms_in(*values: Scalar) -> list[Generator]:
    return [each for each in all_generators_in(*values) if each.kind == "term"]


def _value(scope: StepScope, written: Written, depth: int = 0) -> Scalar:
    return in_one_sequence(scope, scope.evaluate(written.node, written.text), depth)


def _meaning(scope: StepScope, name: str, depth: int) -> Scalar | None:
    """Term k in other terms; None for a sequence whose rule holds its own terms."""
    value = partial(_value, scope, depth=depth)
    if name in scope.functions:
        node, text = scope.functions[name].node, scope.functions[name].text
        if node.kind == "power" or (node.kind, node.text) == ("call", "sqrt"):
            base, exponent, *_ = *(value(Written(part, text)) for part in node.children), HALF
            if isinstance(exponent, fmpq) and exponent.q == 2:
                return power(base, exponent)
        raise TooHard(f"{name} is neither rational nor a square root")
    rule, offset, fixed = scope.recurrences[name]
    if rule is None:
        raise TooHard(f"the sequence {name} has no rule")
    if any(node.text == name for node in rule.node.walk()):
        return None
    meaning = shift(value(rule), -offset)
    # That formula stands for all the terms that it can give, so none of those may be fixed.
    begins = [
        _first_index(scope, each.name) - min(offsets_in(each**1)) for each in _terms_in(meaning)
    ]
    if not begins or max(fixed) >= max(begins):
        raise TooHard(f"a term of {name} is given apart from its rule")
    return meaning


def _first_index(scope: StepScope, name: str) -> int:
    """That of the last term which is fixed. The rule holds from there on."""
    if not scope.recurrences[name].fixed:
        raise TooHard(f"the sequence {name} has no first term")
    return max(scope.recurrences[name].fixed)


def recurrence_of(scope: StepScope, values: Iterable[Scalar]) -> Recurrence:
    """The one recurrence that the formulas rest on. `TooHard` says why there is none."""
    formulas = [in_one_sequence(scope, value) for value in values]
    names = sorted({each.name for each in _terms_in(*formulas)})
    if not names:
        raise TooHard("a coefficient holds a root of k")
    if len(names) > 1:
        raise TooHard(f"the sequences {' and '.join(names)} each have a recurrence of their own")
    (name,) = names
    if STEP in all_generators_in(*formulas):
        raise TooHard(f"the formulas hold both k and the terms of {name}")
    written, offset, fixed = scope.recurrences[name]
    assert written is not None
    index = _first_index(scope, name)
    rule = shift(_value(scope, written), 1 - offset)
    if STEP in all_generators_in(rule) or [each**1 for each in _terms_in(rule)] != [term(name)]:
        raise TooHard(f"{name}[k+1] is not a function of {name}[k] alone")
    for number, given in fixed.items():
        if any(node.kind == "index" for node in given.node.walk()):
            raise TooHard(f"{name}[{number}] is given by another term")
    terms = {number: _value(scope, given) for number, given in sorted(fixed.items())}
    return Recurrence(name, index, terms.pop(index), rule, earlier=terms)


def first_covered(scope: StepScope, values: Iterable[Scalar]) -> int:
    """The least k at which the formulas hold only terms from which the rule goes on."""
    formulas = [in_one_sequence(scope, value) for value in dict.fromkeys(values)]
    return recurrence_of(scope, formulas).number - min(offsets_in(*formulas))


def recurrent(scope: StepScope, values: Iterable[Scalar], first: int) -> Recurrent:
    """The steps from `first` on, for these formulas."""
    meaning = cache(partial(in_one_sequence, scope))
    formulas = list(map(meaning, dict.fromkeys(values)))
    return Recurrent(recurrence_of(scope, formulas), first, min(offsets_in(*formulas)), meaning)


def recurrence_data(
    scope: StepScope, values: Iterable[Scalar], written: Iterable[Scalar]
) -> dict[str, Any]:
    """The recurrence of the `values` as plain data, with what each other `written` term means."""
    formulas = [in_one_sequence(scope, value) for value in values]
    name, index, value, rule, earlier = recurrence_of(scope, formulas)
    others = sorted({each.name for each in _terms_in(*written)} - {name})
    given: dict[str, Any] = (
        {"earlier": {str(n): str(each) for n, each in earlier.items()}} if earlier else {}
    )
    return given | {
        "name": name,
        "index": index,
        "value": str(value),
        "rule": str(rule),
        "earliest": min(offsets_in(*formulas)),
        "meanings": {other: str(in_one_sequence(scope, term(other))) for other in others},
    }
