"""A proof in two stages: V ≥ 0 falls at the rate, and a second function W bounds the measure.

At the best rate, V may vanish where the measure does not. W then carries the rate over. It has
the form of V, and would fall at a faster rate s if V were 0. With θ as in `conditions`, and σ the
same for s:

    second_positivity    W ≥ c·measure
    second_decrease      W⁺ ≤ σ·W + (θ − σ)·V,  or for a flow  W' ≤ −σ·W + (σ − θ)·V

So W⁺ is at most θ times a mean of V and W, and max(V, W) falls at the rate of V.
"""

from collections.abc import Iterable

from ctlyap.builders.conditions import PLAIN, RATE, Term, Unknown, times
from ctlyap.builders.shape import Shape

POSITIVITY, DECREASE = "second_positivity", "second_decrease"
"""The names of the two conditions."""

SECOND = "second "
"""What sets the groups of W's coefficients apart from those of V's."""


def of_second(unknown: Unknown) -> Unknown:
    """The coefficient of W that stands where this one of V does."""
    return Unknown(SECOND + unknown.group, unknown.name, "free")


def in_second(unknown: Unknown) -> bool:
    """Whether it is a coefficient of W."""
    return unknown.group.startswith(SECOND)


def as_second(terms: Iterable[Term]) -> list[Term]:
    """Terms in V, as the same terms in W."""
    return [term._replace(unknown=of_second(term.unknown)) for term in terms]


def second_decrease(shape: Shape, V: list[Term], change: list[Term]) -> list[Term]:
    """The terms of that condition. `change` is −V⁺, or for a flow −V'."""
    assert shape.second_rate is not None
    sign, sigma = -1, shape.second_rate
    if shape.discrete:
        sign, sigma = 1, shape.second_rate ** (2 * shape.period)
    # σ goes into the forms, since a family's equalities can have no factor but θ.
    scaled = [Term(term.unknown, PLAIN, term.form * (sign * sigma)) for term in V]
    return [*as_second(scaled + change), *times(sign, V, factor=RATE), *times(-1, scaled)]
