"""The inequalities of each class, on real members and on maps just outside it."""

import itertools

import numpy as np
import pytest
from flint import fmpq

import ctlyap
from ctlyap.builders.build import build
from ctlyap.language.scalars import Scope
from ctlyap.model.components import read_class
from ctlyap.model.setting import prepare
from ctlyap.model.signals import Point
from ctlyap.model.words import WORDS

TURN = np.array([[0.0, -1], [1, 0]])


def component(text, operator=None):
    return read_class("f", text, operator, Scope({}, {}))


def separable(value, slope):
    return lambda x: (x, slope(x), value(x).sum())


def operator(function):
    return lambda x: (x, function(x), 0.0)


def fixing(T):
    """A map is known by x − T(x)."""
    return operator(lambda x: x - T(x))


def on_ball(x):
    projection = x / max(1, np.linalg.norm(x))
    return projection, x - projection, 0.0


ABSOLUTE = separable(np.abs, np.sign)
KINKED = separable(lambda x: np.abs(x) + x**2 / 2, lambda x: np.sign(x) + x)
SOFT = separable(lambda x: x**2 / 2 + 2 * np.log(np.cosh(x)), lambda x: x + 2 * np.tanh(x))
WAVE = separable(lambda x: 1 - np.cos(x), np.sin)
RIPPLED = separable(lambda x: x**2 + 3 * np.sin(x) ** 2, lambda x: 2 * x + 3 * np.sin(2 * x))
SPIRAL = operator(lambda x: 0.6 * x + 0.8 * TURN @ x)

# A class, one of its members, and a slightly smaller class which that member is not in.
MEMBERS = [
    ("convex", ABSOLUTE, "strongly-convex(0.1)"),
    ("strongly-convex(1)", KINKED, "strongly-convex(1.1)"),
    ("strongly-convex(1)&smooth(3)", SOFT, "strongly-convex(1)&smooth(2.5)"),
    ("smooth(1)", WAVE, "smooth(0.9)"),
    ("weakly-convex(1)", WAVE, "weakly-convex(0.7)"),
    ("weakly-convex(4)&smooth(8)", RIPPLED, "weakly-convex(2.5)&smooth(8)"),
    ("convex&lipschitz(2)", ABSOLUTE, "convex&smooth(2)"),
    ("pl(1/32)&smooth(8)", RIPPLED, "pl(2)&smooth(8)"),
    ("quadratic-growth(2)&smooth(8)", RIPPLED, "quadratic-growth(2.5)&smooth(8)"),
    ("indicator", on_ball, "indicator&strongly-convex(0.1)"),
    ("monotone", operator(lambda x: TURN @ x + np.sign(x)), "strongly-monotone(0.1)"),
    ("strongly-monotone(0.6)&lipschitz(1)", SPIRAL, "strongly-monotone(0.6)&lipschitz(0.99)"),
    ("lipschitz(1)", operator(np.sin), "lipschitz(0.9)"),
    ("cocoercive(0.6)", SPIRAL, "cocoercive(0.61)"),
    ("cocoercive(1)", operator(np.tanh), "cocoercive(1.2)"),
    ("nonexpansive", fixing(np.abs), "contractive(0.99)"),
    ("averaged(0.5)", fixing(lambda x: on_ball(x)[0]), "averaged(0.45)"),
    ("contractive(0.7)", fixing(lambda x: 0.7 * TURN @ np.sin(x)), "contractive(0.65)"),
    ("inequality(<grad(x), x> - |x|^2)", KINKED, "inequality(<grad(x), x> - 2*|x|^2)"),
]


class Exact(tuple):
    """A vector of rationals with the operations that a class uses."""

    def __sub__(self, other):
        return Exact(a - b for a, b in zip(self, other, strict=True))

    def __mul__(self, weight):
        return Exact(a * weight for a in self)

    def __matmul__(self, other):
        return sum(a * b for a, b in zip(self, other, strict=True))


def least_slack(text, member):
    def exact(number):
        return fmpq(*float(number).as_integer_ratio())

    rng = np.random.default_rng(0)
    samples = [member(rng.normal(size=2) * scale) for scale in (0.3, 1, 4) for _ in range(12)]
    points = [Point(Exact(map(exact, x)), Exact(map(exact, g)), exact(f)) for x, g, f in samples]
    found = component(text)
    slacks = [s for p, q in itertools.permutations(points, 2) for _, s in found.inequalities(p, q)]
    return float(min(slacks + [s for p in points for _, s in found.at_solution(p)]))


@pytest.mark.parametrize(("text", "member", "smaller"), MEMBERS, ids=[row[0] for row in MEMBERS])
def test_inequalities_hold_on_members_and_no_further(text, member, smaller):
    assert least_slack(text, member) > -1e-12
    assert least_slack(smaller, member) < -1e-6


def test_every_word_is_tried_on_a_member():
    tried = {name for text, _, _ in MEMBERS for name in component(text).constants}
    assert tried == {word.name for word in WORDS}


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("convex", True),
        ("weakly-convex(1)&smooth(2)", True),
        ("monotone&strongly-monotone(1)", True),
        ("monotone&cocoercive(1)", True),
        ("lipschitz(1)", True),
        ("monotone&lipschitz(1)", False),
        ("strongly-monotone(1)&cocoercive(0.5)", False),
        ("cocoercive(1)&lipschitz(0.5)", False),
        ("convex&lipschitz(1)", False),
        ("pl(1)&smooth(2)", False),
        ("convex&inequality(<grad(x), x>)", False),
    ],
)
def test_exactness(text, exact):
    assert component(text).exact is exact


def test_an_indicator_is_zero_only_where_a_prox_lands():
    relaxed = "y[k] = prox(f, 1, x[k]); x[k+1] = (x[k] + y[k])/2"

    def flat(at):
        setting = prepare(relaxed, classes={"f": "indicator"}, at=at, measure="value")
        template = build(setting, setting.least_history, psd=False).template
        return any("flatness" in unknown.name for unknown in template.unknowns)

    assert flat("y")
    assert not flat("x")


@pytest.mark.parametrize("text", ["pl(1)", "quadratic-growth(1)", "inequality(<grad(x), x>)"])
def test_classes_about_the_minimiser_refuse_company(text):
    with pytest.raises(ctlyap.ModelError, match="only component"):
        prepare("proximal-gradient", classes={"f": f"smooth(2)&{text}"})


def test_a_users_class_proves_what_the_built_in_one_does(engine):
    own = ctlyap.Class("lipschitz(10)") & "inequality(<B(x) - B(y), x - y> - |x - y|^2)"
    found = ctlyap.best_rate("forward", classes={"B": own}, params={"gamma": 0.01}, engine=engine)
    assert found.rate == pytest.approx(0.99**0.5, abs=2e-7)


def test_gradient_domination():
    """Abbaszadehpeivasti, de Klerk and Zamani (2023): (2L - 2 mu)/(2L + mu) at the step 1/L."""
    found = ctlyap.best_rate("gradient-descent", classes={"f": "pl(1)&smooth(10)"})
    assert found.rate == pytest.approx((18 / 21) ** 0.5, abs=2e-7)
    assert ctlyap.best_rate("gradient-flow", classes={"f": "pl(3)"}).rate == pytest.approx(6)


def test_gradient_domination_says_nothing_of_the_distance_to_one_minimiser():
    found = ctlyap.best_rate("gradient-flow", classes={"f": "pl(1)"}, measure="distance")
    assert found.status != "proved"


def test_a_weakly_convex_term_costs_its_expansion(engine):
    asked = {"mu": 1, "L": 10, "classes": {"g": "weakly-convex(0.5)"}, "engine": engine}
    assert ctlyap.best_rate("proximal-gradient", **asked).rate == pytest.approx(
        0.9 / 0.95, abs=2e-7
    )
