"""A proof's V as the first of two stages, for which W is yet to be found."""

from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.builders.assembly import evaluate
from ctlyap.builders.conditions import Template, Unknown, matrix_entry, value_weight
from ctlyap.model.signals import Form
from ctlyap.proof.certificate import Certificate


def with_second_rate(certificate: Certificate, s: fmpq) -> Certificate | None:
    """The same V, with that rate for W.

    V ≥ c·measure becomes V ≥ 0 by adding c·measure to it, with each value f(x) in that written as
    an inequality between x and the solution, plus squares.
    """
    if certificate.second_rate is not None:
        return replace(certificate, second_rate=s)
    first = replace(certificate, second_rate=s, values=(values := dict(certificate.values)))
    template, signals, _ = first.inequalities
    positivity = template.conditions[0]
    left, _ = evaluate(positivity, signals[0], values, first.factors)
    for number, weight in enumerate(left):
        if weight:
            alone = Form({(number,): -ONE})
            terms = [
                t.unknown
                for t in positivity.terms
                if t.form == alone and t.unknown in positivity.places
            ]
            if not terms:
                return None
            values[terms[-1]] += weight
    return first


def one_step_earlier(first: Certificate) -> Certificate:
    """A first stage with one more step of history, whose V[k] is the old V[k−1].

    W can then hold a step that V does not. That matters if V[k] bounds only what comes after k.
    """
    longer = replace(first, history=first.history + 1)
    old, new = (_by_place(each.inequalities.template, first.psd) for each in (first, longer))
    values = {u: first.values[old[place]] if place in old else ZERO for place, u in new.items()}
    return replace(longer, values=values)


def _by_place(template: Template, psd: bool) -> dict[object, Unknown]:
    """V's coefficients and multipliers, by indices that count from its earliest step."""
    names = template.vectors
    found: dict[object, Unknown] = {
        (i, j): matrix_entry(names[i], names[j]) for j in range(len(names)) for i in range(j + 1)
    }
    found |= {n: value_weight(name, psd) for n, name in enumerate(template.values)}
    for condition in template.conditions[:2]:
        found |= {(condition.name, place): u for u, place in condition.places.items()}
    return found
