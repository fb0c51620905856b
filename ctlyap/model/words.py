"""The words of which a class is made, such as `convex` and `smooth(L)`: one declaration each.

docs/adding-a-class.md shows how to add one. checker/classes.py states each a second time.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.model.signals import Form, Point

type Pick = Callable[[int, int], int]
"""`min` or `max`."""
type Bound = Callable[[Scalar], Scalar]
"""A number that follows from a word's constant."""
type OfOnePoint = Callable[[Point, Scalar], Form]
type OfTwoPoints = Callable[[Point, Point, Scalar], Form]


@dataclass(frozen=True)
class Word:
    """What one word says of a function or an operator. A default claims nothing.

    Each formula takes the word's constant last, which is 0 if it has none. Points are measured
    from the solution, so x* = 0 and f* = 0. Each kind of inequality has a field here, and a
    `Reach` in builders/shape.py that says what multipliers it gets.
    """

    name: str
    of: Literal["function", "operator", "map"]
    """The output of a map T is the operator x − T(x), and its inequalities are about that."""
    stronger: Pick | None = None
    """Which of two constants says more; None if it takes no constant."""
    may_be_zero: bool = False
    """Whether the constant may be 0. It is never negative."""
    at_most: int | None = None
    """The largest constant that it may have."""
    symbol: str = ""
    """What messages call the constant."""

    between: Mapping[str, OfTwoPoints] = field(default_factory=dict)
    """By name, what is ≥ 0 for any two points of a member."""
    at_solution: Mapping[str, OfOnePoint] = field(default_factory=dict)
    """By name, what is ≥ 0 for any one point of the model's only component."""
    between_prox_points: Mapping[str, OfTwoPoints] = field(default_factory=dict)
    """Like `between`, for the only component, and only if its prox makes all of its points."""
    about_minimiser: bool = True
    """Whether the component must be the model's only one.

    Beside others its output at x* is not 0, and is subtracted. So this may be False only if adding
    a linear function to a member (a constant to an operator) leaves `between` as it is.
    """

    curvature: Bound | None = None
    """An m for which every member is m-strongly convex or monotone. It may be negative."""
    lipschitz: Bound | None = None
    """A Lipschitz constant of every member's gradient, or of every member that is an operator."""
    quadratics: Bound | Literal["all"] | None = None
    """Which quadratics have the property, among those that `curvature` and `lipschitz` allow.

    "all" of them, or all whose eigenvalues are at least this bound. None means that it is not
    known, and then no member is ever cited.
    """
    exact: bool = False
    """Whether any points that obey its inequalities, however many, lie on some member."""


def _domination(p: Point, m: Scalar) -> Form:
    """|∇f(x)|² ≥ 2m·(f(x) − f*)."""
    return (p.g @ p.g) / (2 * m) - p.f


def _growth(p: Point, m: Scalar) -> Form:
    """f(x) − f* ≥ m·|x − x*|²/2."""
    return p.f - (p.x @ p.x) * (m * HALF)


def _flatness(p: Point, q: Point, _: Scalar) -> Form:
    """An indicator has the same value all over its set."""
    return p.f - q.f


def _lipschitz(p: Point, q: Point, L: Scalar) -> Form:
    """|Δg|² ≤ L²·|Δx|²."""
    dx, dg = p.x - q.x, p.g - q.g
    return (dx @ dx) * L**2 - dg @ dg


def _cocoercivity(p: Point, q: Point, b: Scalar) -> Form:
    """<Δg, Δx> ≥ b·|Δg|²."""
    dx, dg = p.x - q.x, p.g - q.g
    return dg @ dx - (dg @ dg) * b


def _contraction(p: Point, q: Point, factor: Scalar) -> Form:
    """|ΔT|² ≤ factor²·|Δx|², where T = x − g."""
    dx, dg = p.x - q.x, p.g - q.g
    return (dx @ dx) * factor**2 - (dx - dg) @ (dx - dg)


def _averagedness(p: Point, q: Point, a: Scalar) -> Form:
    """T = (1 − a)·I + a·N for a nonexpansive N: 2a·<Δg, Δx> ≥ |Δg|²."""
    dx, dg = p.x - q.x, p.g - q.g
    return (dg @ dx) * (2 * a) - dg @ dg


# Stored certificates rely on the names and the order of the inequalities.
WORDS = [
    Word(
        "convex",
        "function",
        curvature=lambda _: ZERO,
        about_minimiser=False,
        quadratics="all",
        exact=True,
    ),
    Word(
        "strongly-convex",
        "function",
        stronger=max,
        may_be_zero=True,
        symbol="mu",
        curvature=lambda m: m,
        about_minimiser=False,
        quadratics="all",
        exact=True,
    ),
    Word(
        "weakly-convex",
        "function",
        stronger=min,
        may_be_zero=True,
        curvature=lambda w: -w,
        about_minimiser=False,
        quadratics="all",
        exact=True,
    ),
    # Not exact: beside other components it has only convexity's inequality.
    Word(
        "indicator",
        "function",
        curvature=lambda _: ZERO,
        between_prox_points={"flatness": _flatness},
        about_minimiser=False,
        quadratics="all",
    ),
    Word(
        "smooth",
        "function",
        stronger=min,
        symbol="L",
        curvature=lambda L: -L,
        lipschitz=lambda L: L,
        about_minimiser=False,
        quadratics="all",
        exact=True,
    ),
    Word(
        "gradient-dominated",
        "function",
        stronger=max,
        at_solution={"domination": _domination},
        quadratics=lambda m: m,
    ),
    Word(
        "quadratic-growth",
        "function",
        stronger=max,
        at_solution={"growth": _growth},
        quadratics=lambda m: m,
    ),
    Word("monotone", "operator", curvature=lambda _: ZERO, about_minimiser=False, exact=True),
    Word(
        "strongly-monotone",
        "operator",
        stronger=max,
        may_be_zero=True,
        curvature=lambda m: m,
        about_minimiser=False,
        exact=True,
    ),
    Word(
        "lipschitz",
        "operator",
        stronger=min,
        lipschitz=lambda L: L,
        between={"lipschitz": _lipschitz},
        about_minimiser=False,
        exact=True,
    ),
    Word(
        "cocoercive",
        "operator",
        stronger=max,
        curvature=lambda _: ZERO,
        lipschitz=lambda b: 1 / b,
        between={"cocoercivity": _cocoercivity},
        about_minimiser=False,
        exact=True,
    ),
    Word(
        "nonexpansive",
        "map",
        curvature=lambda _: ZERO,
        lipschitz=lambda _: 2 * ONE,
        between={"nonexpansiveness": lambda p, q, _: _contraction(p, q, ONE)},
        about_minimiser=False,
        exact=True,
    ),
    Word(
        "averaged",
        "map",
        stronger=min,
        at_most=1,
        curvature=lambda _: ZERO,
        lipschitz=lambda a: 2 * a,
        between={"averagedness": _averagedness},
        about_minimiser=False,
        exact=True,
    ),
    Word(
        "contractive",
        "map",
        stronger=min,
        at_most=1,
        curvature=lambda q: 1 - q,
        lipschitz=lambda q: 1 + q,
        between={"contraction": _contraction},
        about_minimiser=False,
        exact=True,
    ),
    # |∇f| ≤ M says nothing near x*, where a rate is decided and any quadratic obeys it.
    Word("lipschitz", "function", stronger=min, about_minimiser=False, quadratics="all"),
]
MAP_WORDS = frozenset(word.name for word in WORDS if word.of == "map")
ALIASES = {"pl": "gradient-dominated", "polyak-lojasiewicz": "gradient-dominated"}
