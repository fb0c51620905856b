"""The inequalities that a user adds to a class with `inequality(...)`."""

from collections.abc import Mapping

from ctlyap.algebra.ring import Scalar
from ctlyap.errors import ModelError
from ctlyap.language.quadratic_forms import read_inequality
from ctlyap.language.scalars import Scope
from ctlyap.model.signals import Form, P, Point, Q, function_value, signal

type Terms = Mapping[tuple[int, ...], Scalar]
"""Coefficients: of <v_i, v_j> at (i, j), where v = (p.x, p.g, q.x, q.g), and of p.f and q.f at
(0,) and (1,)."""


def read_own(name: str, written: str, argument: str, scope: Scope) -> Terms:
    """The terms of `inequality(argument)`, in the class of the component `name`."""
    terms = read_inequality(name, argument, scope)
    if not is_about_solution(terms) and not _survives_translation(terms):
        raise ModelError(f"{written} changes when x and y move together, or f rises")
    return terms


def is_about_solution(terms: Terms) -> bool:
    """Whether it holds only the first point, which is then measured from the solution."""
    return all(key == (0,) or (len(key) == 2 and max(key) < 2) for key in terms)


def evaluated(terms: Terms, p: Point, q: Point) -> Form:
    """The expression at two points."""
    vectors, values = (p.x, p.g, q.x, q.g), (p.f, q.f)
    total = p.f * 0
    for key, c in terms.items():
        term = values[key[0]] if len(key) == 1 else vectors[key[0]] @ vectors[key[1]]
        total = total + term * c
    return total


def _survives_translation(terms: Terms) -> bool:
    """Whether it stays the same when the graph is moved: x by s, and f by r."""
    s, r = signal(4), function_value(2)
    p, q = (Point(x + s, g, f + r) for x, g, f in (P, Q))
    return evaluated(terms, p, q) == evaluated(terms, P, Q)


def survives_tilt(terms: Terms) -> bool:
    """Whether it stays the same when <s, x> + r is added to f, and so s to its gradient."""
    s, r = signal(4), function_value(2)
    p, q = (Point(x, g + s, f + s @ x + r) for x, g, f in (P, Q))
    return evaluated(terms, p, q) == evaluated(terms, P, Q)
