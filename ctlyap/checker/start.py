"""V at the first time t0, in the user's own variables.

A model with grad(x)' has a state such as w = x' + grad(x)/t, which the claim's `where` defines. A
path is taken to have finite limits at t0 in x' and grad(x), and w may then have none.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from . import statement
from .algebra import Refuted, Row, Sum, matrix, require, total
from .conditions import Proof
from .formulas import Formula, formula
from .ratios import Coefficient, derivative
from .signs import limit
from .times import Times


def stated_terms(terms: Any, times: Times) -> dict[str, Formula]:
    """The coefficient of each term in a list of [coefficient, term]."""
    found = {term: times.read_formula(c) for c, term in terms}
    require(len(found) == len(terms), "a term of V is given twice")
    return found


def definitions(data: Any, times: Times) -> dict[str, Sum]:
    """Each state that `where` defines with an oracle's output, as a combination of names."""
    states = {statement.vector_name(data, label) for label in data["system"]["states"]}
    where = data["claim"]["where"]
    require(len(dict(where)) == len(where), "a name is defined twice")
    found = {name: times.read_combination(text) for name, text in where if name in states}
    return {name: own for name, own in found.items() if any("(" in key for key in own)}


def is_tied(definition: Sum, proof: Proof) -> bool:
    """Whether the system knows each vector in a definition, so that it can be checked."""
    return definition.keys() <= proof.run.named.keys()


def check_start(data: Any, proof: Proof, times: Times, k: Formula) -> None:
    """Refute unless V = k·U has a finite limit at t0, and `pole` and `start` are right."""
    system, run, (phase,) = data["system"], proof.run, proof.system.phases
    defined = definitions(data, times)
    for name, definition in defined.items():
        if is_tied(definition, proof):
            meant = total(run.named[key] * c for key, c in definition.items())
            require(run.row(meant) == run.row(run.named[name]), f"{name} is not as it is defined")
    names = [statement.vector_name(data, label) for label in system["states"] + system["outputs"]]
    own = [defined.get(name, Sum({name: Fraction(1)})) for name in names]
    states = own[: proof.system.size]

    def in_own_variables(row: Row) -> Sum:
        return total(vector * c for vector, c in zip(own, row, strict=True))

    def are_finite(coefficients: list[Coefficient]) -> bool:
        return all(limit(formula(c), times.low) is not None for c in set(coefficients))

    # Where a point runs off to infinity, so may its value, however small the weight.
    points = [c for row in phase.points for c in in_own_variables(row).values()]
    require(are_finite(points), "an oracle's point is infinite at the first time")

    # From w = z + C·g follows z' = w' − C'·g − C·g'.
    model: list[Coefficient] = []
    for state, row in zip(states, phase.dynamics, strict=True):
        change = Sum({name: derivative(c) for name, c in state.items()})
        model += [*state.values(), *(in_own_variables(row) - change).values()]
    if system["noise"] is not None:
        model += matrix([system["noise"]], len(states), times.read)[0]
    require(data["claim"]["pole"] is (not are_finite(model)), "`pole` does not follow")

    _check_value(data, _terms(data, proof, states), times, k)


def _terms(data: Any, proof: Proof, states: list[Sum]) -> list[tuple[Coefficient, list[str]]]:
    """Each coefficient of U in the user's variables, with the spellings of its term."""
    outputs = data["system"]["outputs"]
    terms = [(c, [statement.value_name(data, outputs[j])]) for (_, j), c in proof.weights.items()]
    for (a, b), c in proof.quadratic(proof.P, states, states).items():
        if a == b:
            terms.append((c, [f"|{a}|^2"]))
        elif a < b:
            terms.append((2 * c, [f"<{a}, {b}>", f"<{b}, {a}>"]))
    return terms


def _check_value(
    data: Any, terms: list[tuple[Coefficient, list[str]]], times: Times, k: Formula
) -> None:
    start, failure = data["claim"]["start"], "V at the first time is not as it is claimed"
    stated = stated_terms(start or [], times)
    for c, spellings in terms:
        value = limit(k * formula(c), times.low)
        if value is None:
            raise Refuted("V is infinite at the first time")
        if start is not None:
            claimed = sum((stated.pop(term) for term in spellings if term in stated), Formula([]))
            times.require_zero(claimed - value, failure)
    for other in stated.values():
        times.require_zero(other, failure)
