"""The proof that is shown has the exact rate, the least history, and few, short terms."""

import random
from copy import deepcopy
from fractions import Fraction

import pytest

import ctlyap
from ctlyap import checker


def multipliers(result, condition):
    return [Fraction(row[-1]) for row in result.theorem["multipliers"][condition]]


@pytest.mark.parametrize(
    ("model", "question", "rate", "V"),
    [
        ("gradient-descent", {"mu": 1, "L": 10}, "0.9", "f(x[k])"),
        ("gradient-descent", {"mu": 0.3, "L": 7.1}, "68/71", "f(x[k])"),
        ("gradient-descent", {"mu": 2e-3, "L": 20}, "0.9999", "f(x[k])"),
        ("line-search", {"mu": 1, "L": 10}, "9/11", "f(x[k])"),
        ("proximal-gradient", {"mu": 1, "L": 10}, "0.9", "|x[k]|^2"),
        ("douglas-rachford", {"mu": 1, "L": 9}, "0.75", "|z[k]|^2"),
        ("forward-backward", {"mu": 3, "L": 5}, "0.8", "|x[k]|^2"),
    ],
)
def test_a_textbook_theorem(model, question, rate, V):
    result = ctlyap.best_rate(model, **question)
    assert (result.exact_rate, str(result.lyapunov)) == (rate, V)


def test_gradient_descent_takes_three_inequalities():
    result = ctlyap.best_rate("gradient-descent", mu=1, L=10)
    assert result.bound == "f(x[k]) - f* <= V[0]*0.9^(2*k)"
    assert multipliers(result, "positivity") == []
    assert sorted(map(str, multipliers(result, "decrease"))) == ["1/10", "9/10", "9/100"]


@pytest.mark.parametrize("model", ["gradient-descent", "proximal-gradient", "douglas-rachford"])
@pytest.mark.parametrize("seed", range(4))
def test_one_term_in_any_units(model, seed):
    rng = random.Random(seed)
    mu = 10 ** rng.uniform(-4, 4)
    result = ctlyap.best_rate(model, mu=mu, L=mu * 10 ** rng.uniform(0.2, 4))
    assert len(result.lyapunov.terms()) == 1


def test_nesterov_has_few_terms_and_no_negligible_multiplier():
    result = ctlyap.best_rate("nesterov", mu=1, L=9)
    settled = result.rate, result.bracket
    decrease = multipliers(result, "decrease")
    assert len(result.lyapunov.terms()) <= 7
    assert len(decrease) <= 5
    assert min(decrease) > 1e-3 * max(decrease)
    assert result.certificate.history == 0
    assert (result.certificate.safe_rate, result.bracket) == settled


def test_a_history_that_is_needed_stays():
    result = ctlyap.best_rate("heavy-ball", mu=1, L=10, history=3)
    shorter = ctlyap.best_rate("heavy-ball", mu=1, L=10, history=result.certificate.history - 1)
    assert shorter.bracket[0] > result.rate


@pytest.mark.parametrize(
    ("model", "question", "rate"),
    [("triple-momentum", {"L": 100}, "0.9"), ("x'' + 3*x' + 2*grad(x) = 0", {}, "2")],
)
def test_an_exact_rate_that_needs_two_stages(model, question, rate):
    result = ctlyap.best_rate(model, mu=1, **question)
    assert result.exact_rate == rate
    assert "second_stage" in result.theorem


def test_a_simple_rate_that_no_function_attains_is_not_claimed():
    """With a double root ρ, the distance falls as k·ρ^k."""
    result = ctlyap.best_rate("heavy-ball", mu=1, L=1, params={"alpha": 0.25, "beta": 0.25})
    assert 0.5 < result.rate < 0.5001


def test_a_fraction_that_is_in_the_bracket_by_chance_is_not_shown():
    """The rate is a root of (1 + a)·z² − (1 + b)·z + b, which lies 4e-9 below 1799/2020."""
    params = {"a": "1/(sqrt(2)*L)", "b": "1/sqrt(7)"}
    model = "x[k+1] = prox(f, a, x[k] + b*(x[k] - x[k-1]))"
    result = ctlyap.best_rate(model, mu=1, L=10, params=params)
    assert result.bracket[0] < 1799 / 2020 <= result.rate
    assert "/" not in result.exact_rate


def test_squares_are_shown_checked_and_read_back():
    result = ctlyap.best_rate("nesterov-flow")
    assert str(result.lyapunov) == "t^2*f(x) + 2*|x + t/2*x'|^2"
    assert ctlyap.verify("nesterov-flow", str(result.lyapunov)).status == "proved"
    for squares in ([["2", ["1", "t"]]], [["1", ["1", "t/2"]]]):
        false = deepcopy(result.theorem) | {"squares": squares}
        assert checker.check(false).reason == "the squares do not add up to V"
        assert ctlyap.check(false).status == "refuted"


def test_a_measure_that_a_cycle_never_shows_is_refused():
    with pytest.raises(ctlyap.ModelError, match="always 0"):
        steps = {"alpha": "cycle(0, 0.3)"}
        ctlyap.best_rate("gradient-descent", mu=1, L=10, params=steps, measure="step")


def test_a_rate_given_as_a_formula_in_numbers_has_its_constant():
    result = ctlyap.verify("gradient-descent", "f(x[k])", mu=0.23, L=37.1, rate="1 - mu/L")
    assert 37.1 / 2 <= result.constant <= 18.6


def test_one_quadratic_is_a_premise_of_its_proof():
    result = ctlyap.best_rate("x[k+1] = x[k] - 0.1*grad(x[k])", mu=5, L=5)
    assert "grad(p) = 5*p" in " ".join(ctlyap.proof_text(result.certificate).split())
    with pytest.raises(ctlyap.ModelError, match="none is the worst"):
        ctlyap.worst_case(ctlyap.best_rate("gradient-descent", mu=10, L=10))
