"""Rates over ranges of parameters, against published formulas and the rates at single points."""

import math
from dataclasses import replace

import pytest
from flint import fmpq

import ctlyap
from ctlyap import best_rate, checker
from ctlyap.algebra import balls
from ctlyap.algebra.ring import symbol
from ctlyap.analysis.options import read_options
from ctlyap.analysis.rates.formulas.question import Question
from ctlyap.analysis.rates.formulas.unknowns import in_formulas
from ctlyap.language.scalars import Scope
from ctlyap.proof.theorem import to_json
from ctlyap.proof.verifier import verify

SYMBOLS = {"mu": "mu", "L": "L"}
PHYSICAL = {"mu": 2e-3, "L": 3.7e4}


def step(name, span, **keywords):
    return SYMBOLS | {"params": {name: "a"}, "ranges": {"a": span}} | keywords


FORMULAS = {
    "gradient descent": ("gradient-descent", SYMBOLS, "1 - mu/L"),
    "a short step": ("gradient-descent", step("alpha", "0:2/(L+mu)"), "1 - a*mu"),
    "a long step": ("gradient-descent", step("alpha", "2/(L+mu):2/L"), "L*a - 1"),
    "typed": ("w[k+1] = w[k] - 2/(L+mu)*grad(w[k])", SYMBOLS, "(L - mu)/(L + mu)"),
    "line search": ("line-search", SYMBOLS, "(L - mu)/(L + mu)"),
    "proximal point": ("proximal-point", {"mu": "mu"}, "1/(mu + 1)"),
    "physical units": ("proximal-gradient", step("gamma", "0:2/(L+mu)", **PHYSICAL), "1 - a/500"),
    "splitting": ("douglas-rachford", SYMBOLS, "1/(1 + sqrt(mu/L))"),
    "a rotation": ("forward", SYMBOLS, "sqrt(1 - mu^2/L^2)"),
    "a map": (
        "krasnoselskii-mann",
        {"classes": {"T": "contractive(q)"}, "ranges": {"q": "0:1"}},
        "(q + 1)/2",
    ),
    "a class": (
        "gradient-descent",
        {"classes": {"f": "smooth(L)&strongly-convex(m)"}, "ranges": {"L": "0:inf", "m": "0:L"}},
        "1 - m/L",
    ),
    "a class that names L": (
        "x[k+1] = x[k] - grad(x[k])/L",
        {"classes": {"f": "strongly-convex(m)&smooth(L)"}, "ranges": {"m": "0:L"}},
        "1 - m/L",
    ),
    "a flow": ("gradient-flow", SYMBOLS, "2*mu"),
    "a fitted flow": ("damped-oscillator", {"mu": 1, "ranges": {"b": "0:2"}}, "2*b/3"),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_formula_is_the_published_one(name):
    model, keywords, formula = FORMULAS[name]
    result = best_rate(model, **keywords)
    assert (result.status, result.exact_rate, result.rate) == ("proved", formula, None)
    assert Scope({}, {}, exact=True).of_text(formula) == result.certificate.rate
    assert checker.check(result.theorem).status == "proved"


def test_gradient_descent_needs_only_the_value():
    result = best_rate("gradient-descent", **SYMBOLS)
    assert (str(result.lyapunov), result.tight) == ("f(x[k])", True)
    assert result.bound.endswith("for all 0 < mu < L")


def test_triple_momentum_says_that_it_is_about_its_output_sequence():
    """Van Scoy, Freeman and Lynch have x[k] + δ·(x[k] − x[k−1]), with δ = ρ²/(1 − ρ²)."""
    result = best_rate("triple-momentum", mu="mu", L=3.7e4)
    assert result.exact_rate == "1 - sqrt(mu/37000)"
    assert "output sequence" in result.reason
    rho = 0.9
    weight = balls.to_float(result.certificate.setting.form.P[1, 1], {"mu": fmpq(370)})
    assert weight == pytest.approx((rho**2 / (1 - rho**2)) ** 2)


def test_a_measure_that_was_asked_for_is_kept():
    result = best_rate("triple-momentum", measure="value", **SYMBOLS)
    assert (result.status, result.measure) == ("undecided", "value")
    assert "no formula" in result.reason


def test_a_rate_that_is_too_good_gets_no_proof():
    question = Question(read_options("gradient-descent", SYMBOLS))
    mu, L = symbol("mu"), symbol("L")
    assert in_formulas(question.draft(1 - mu / L, history=0), {}, question.solve)
    # This one is false only where mu < L/10000.
    wrong = 1 - mu / L + (mu / L - fmpq(1, 10**4)) * (1 - mu / L) * mu / L
    assert in_formulas(question.draft(wrong, history=0), {}, question.solve) is None


def test_a_formula_that_changes_is_given_in_pieces():
    result = best_rate("gradient-descent", **step("alpha", "0:2/L"))
    assert result.status == "undecided"
    assert '"a=0:2/(L + mu)" 1 - a*mu is proved' in result.reason
    assert '"a=2/(L + mu):2/L" L*a - 1 is proved' in result.reason


def test_a_point_without_a_rate_is_named():
    result = best_rate("gradient-descent", mu=1, L=10, ranges={"alpha": "0.1:0.21"})
    assert result.status == "none"
    assert 0.2 <= step_in(result.reason) < 0.21


def step_in(reason):
    text = reason.removeprefix("at alpha = ").partition(",")[0]
    return float(Scope({}, {}).of_text(text))


def test_boxes_come_near_the_worst_rate():
    """On quadratics the rate is max(1 − α, 10α − 1), which is 0.95 at the upper end."""
    result = best_rate("gradient-descent", mu=1, L=10, ranges={"alpha": "0.1:0.195"})
    low, high = result.bracket
    assert 0.9499 < low <= 0.95 < result.rate == pytest.approx(high)
    assert high < 0.9501
    assert "the formula changes" in result.reason


def test_boxes_with_a_root_of_a_parameter():
    result = best_rate("nesterov", mu="mu", L=10, ranges={"mu": "1:2"})
    worst = best_rate("nesterov", mu=1, L=10).rate
    assert worst < result.rate < worst + 1e-3
    assert result.bracket[0] == pytest.approx(worst, abs=1e-5)
    assert "no formula" in result.reason
    assert checker.check(result.theorem).status == "proved"


def test_boxes_follow_an_end_that_depends_on_another_parameter():
    """The rate on quadratics is at most 0.9 there. With alpha = 0.34 and L = 10, it diverges."""
    ranges = {"L": "5:10", "alpha": "1/L:1.7/L"}
    result = best_rate("gradient-descent", mu=1, L="L", ranges=ranges, tol=0.1)
    assert 0.8999 < result.bracket[0] <= 0.9 < result.rate < 0.95
    assert checker.check(result.theorem).status == "proved"
    first, *others = result.certificate.boxes
    for kept in (others[1:], others[:-1]):
        fewer = replace(result.certificate, boxes=(first, *kept))
        assert "gap" in verify(fewer).reason
        assert "gap" in checker.check(to_json(fewer)).reason


def test_no_number_is_claimed_where_the_rate_tends_to_one():
    result = best_rate("gradient-descent", mu=1, L=10, ranges={"alpha": "0:0.2"})
    assert (result.status, result.rate) == ("undecided", None)
    assert "the best rate is within 2.0e-07 of 1" in result.reason


def test_the_measure_is_the_one_that_numbers_get():
    model, keywords = "x[k+1] = x[k] - a*B(x[k])", {"classes": {"B": "cocoercive(1)"}}
    result = best_rate(model, ranges={"a": "0:2"}, **keywords)
    assert (result.status, result.kind, result.measure) == ("proved", "polynomial", "gradient")
    assert checker.check(result.theorem).status == "proved"
    asked = best_rate(model, ranges={"a": "0:2"}, measure="distance", **keywords)
    assert asked.status == "none"
    assert "the measure is distance" in asked.reason


def test_a_power_of_t_is_named_but_not_claimed():
    result = best_rate("x' = -a*grad(x)", ranges={"a": "0:1"})
    assert result.status == "undecided"
    assert "the polynomial rate 1 is proved" in result.reason


def test_boxes_without_smoothness():
    """On x²/2 the rate is b − √(b² − 4), which is least at the upper end."""
    result = best_rate("x'' + b*x' + grad(x) = 0", mu=1, ranges={"b": "2.5:3"}, tol=0.03)
    assert 0.74 < result.rate < 3 - math.sqrt(5)
    assert checker.check(result.theorem).status == "proved"


@pytest.mark.parametrize(
    ("model", "keywords", "truth"),
    [
        ("douglas-rachford", {"mu": 1, "L": 10}, 1 / (1 + math.sqrt(0.1))),
        ("forward", {"mu": 1, "L": 9}, math.sqrt(80) / 9),
        ("x'' + 3*x' + grad(x) = 0", {"mu": 1, "L": 10}, 3 - math.sqrt(5)),
    ],
)
def test_a_closed_form_has_its_roots(model, keywords, truth):
    result = best_rate(model, closed_form=True, **keywords)
    assert "sqrt" in result.exact_rate
    assert result.rate == pytest.approx(truth, rel=1e-15)
    assert result.exact_rate in str(result)


def test_a_closed_form_that_is_not_found_is_reported():
    result = best_rate("damped-oscillator", mu=1, L=10, closed_form=True)
    assert result.status == "proved"
    assert "no closed form was found" in str(result)


def test_a_fraction_near_the_rate_of_a_rounded_model_is_no_closed_form():
    """The step gives the rate 1 − √2/10^12 − 1/10, whose bracket holds 9/10."""
    params = {"alpha": "1/10 + sqrt(2)/10^12"}
    result = best_rate("gradient-descent", mu=1, L=10, params=params, closed_form=True)
    assert "sqrt(2)" in result.exact_rate


def test_an_irrational_class_has_no_closed_form():
    result = best_rate("gradient-descent", mu="sqrt(2)", L=10, closed_form=True)
    assert "no closed form was found" in result.reason


@pytest.mark.parametrize(
    ("step", "span", "status"),
    [("10^(-b)", "0.71:2", "proved"), ("exp(-0.3712*b)/10 + exp(-b)/50", "0:1", "undecided")],
)
def test_a_step_that_is_a_transcendental_function_gets_an_answer(step, span, status):
    model = f"x[k+1] = x[k] - ({step})*grad(x[k])"
    assert ctlyap.best_rate(model, mu=1, L=10, ranges={"b": span}).status == status
    assert ctlyap.verify(model, "|x[k]|^2", L=10, ranges={"b": "1:2"}).status != "refuted"


def test_a_range_stands_in_for_a_default_that_needs_strong_convexity():
    result = ctlyap.best_rate("douglas-rachford", ranges={"gamma": "0.1:2"})
    assert (result.status, result.kind) == ("proved", "polynomial")
