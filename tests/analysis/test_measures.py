"""Linear rates of the gradient, the step and expressions, and those of maps."""

import math

import pytest

import ctlyap
from ctlyap import ModelError, best_rate

PICARD = "x[k+1] = T(x[k])"
GAP = "|x[k] - y[k]|^2"


@pytest.mark.parametrize("measure", ["distance", "gradient", "step"])
@pytest.mark.parametrize("q", [0.9, 0.037])
def test_a_contraction_attains_its_factor(measure, q):
    result = best_rate(PICARD, classes={"T": f"contractive({q})"}, measure=measure)
    assert 0 <= result.rate - q <= 2e-7
    assert result.reason.startswith(f"T(x) = {q}*x attains it")


def test_a_map_that_is_not_averaged_is_named_as_a_map():
    result = best_rate(PICARD, classes={"T": "nonexpansive"}, measure="gradient")
    assert (result.status, result.reason) == ("none", "the model does not converge on T(x) = -1*x")


def test_a_rotation_is_named_by_the_map_and_not_by_its_residual():
    model = "x[k+1] = x[k] + 0.8*(x[k] - x[k-1]) + (T(x[k]) - x[k])/2"
    result = best_rate(model, classes={"T": "contractive(0.9)"})
    assert result.status == "none"
    T = complex(result.reason.split("(")[2].split(")")[0].replace("*i", "j").replace(" ", ""))
    trace = 1.3 + T / 2
    roots = [(trace + sign * (trace**2 - 3.2) ** 0.5) / 2 for sign in (1, -1)]
    assert abs(T) <= 0.9
    assert max(map(abs, roots)) >= 1


def test_words_that_no_map_has_together_are_refused():
    with pytest.raises(ModelError, match="no map is"):
        best_rate(PICARD, classes={"T": "averaged(0.1)&contractive(0.5)"})


@pytest.mark.parametrize("measure", ["gradient", "step", "<grad(x[k]), x[k]> + f(x[k+1])"])
@pytest.mark.parametrize("L", [3.7e4, 2e-3])
def test_gradient_descent_has_one_rate_for_each_measure(measure, L):
    result = best_rate("gradient-descent", mu=L / 10, L=L, measure=measure)
    assert result.tight
    assert 0 <= result.rate - 0.9 <= 2e-7


@pytest.mark.parametrize(("mu", "step"), [(0, 0.1), (0.1, 0.1), (0.1, 3)])
def test_a_slow_or_growing_mode_that_the_measure_hides_bounds_nothing(mu, step):
    model = f"x[k+1] = x[k] - {step}*grad(x[k]); y[k+1] = x[k+1] + (y[k] - x[k])/2"
    result = best_rate(model, mu=mu, L=1, measure=GAP)
    assert result.bracket[0] <= 0.5 <= result.rate < 0.5001


def test_a_member_on_which_the_measure_vanishes_is_not_cited():
    result = best_rate("gradient-descent", mu=1, L=10, measure="|grad(x[k]) - x[k]|^2")
    assert result.rate == pytest.approx(0.9)
    assert not result.tight


def test_a_member_on_which_the_measure_is_negative_is_not_cited():
    asked = {"mu": 1, "L": 10, "params": {"alpha": 0.3}}
    result = best_rate("gradient-descent", measure="|x[k]|^2 - |grad(x[k])|^2", **asked)
    assert result.status == "proved"


@pytest.mark.parametrize("L", [1, 3.7e4])
def test_a_flow_keeps_the_measure_that_was_asked_for(L):
    for model, power in [("gradient-flow", 1), ("nesterov-flow", 2)]:
        result = best_rate(model, L=L, measure="gradient")
        assert (result.kind, result.measure, result.rate) == ("polynomial", "gradient", power)


def test_a_closed_form_has_the_units_of_its_measure():
    for measure in ("|x'|^2", "|x|^2", "mu*|x|^2 + f(x)"):
        result = best_rate("damped-oscillator", mu=3.7, measure=measure, closed_form=True)
        assert result.rate == pytest.approx(4 / 3 * math.sqrt(3.7))
    mixed = best_rate("damped-oscillator", mu=3.7, measure="|x|^2 + f(x)", closed_form=True)
    assert "different units" in mixed.reason


def test_a_measure_that_holds_t_is_not_put_on_another_clock():
    result = best_rate("gradient-flow", mu=1, measure="t*f(x)")
    assert 1.99 < result.rate < 2


@pytest.mark.parametrize(
    ("model", "measure", "asked", "power"),
    [
        ("nesterov-flow", "t*f(x)", {}, 1),
        ("nesterov-flow", "f(x)/(t + 2)", {}, 3),
        ("nesterov-flow", "|x'|^2", {"params": {"r": 4}}, 2),
        ("x'' + 3/(t + 1)*x' + grad(x) = 0", "t*f(x)", {}, 1),
        ("x' = -grad(x)/(t + 1)", "|x'|^2", {"mu": 1, "L": 3}, 4),
    ],
)
def test_the_powers_of_V_follow_the_size_of_the_measure(model, measure, asked, power):
    result = best_rate(model, measure=measure, **asked)
    assert (result.kind, result.rate) == ("polynomial", power)
    assert ctlyap.check(result.certificate).status == "proved"


def test_noise_is_bounded_in_the_measure_that_was_asked_for():
    asked = {"L": 3, "params": {"h": "(t + 1)^(-1/2)"}, "measure": "gradient"}
    assert ctlyap.bound("sgd-flow", mu=1, **asked).variance_exponent == 0.5
    assert ctlyap.bound("sgd-flow", **asked).bound.startswith("E[|grad(x(t))|^2] <=")


def test_the_exported_problem_is_about_the_measure():
    model = "x[k+1] = x[k] - grad(x[k])/10; y[k+1] = x[k+1] + (y[k] - x[k])/2"
    for rate, status in [(0.6, "optimal"), (0.4, "infeasible")]:
        problem = ctlyap.rate_problem(model, rate, mu=1, L=10, measure=GAP)
        assert ctlyap.solve(problem).status == status


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: ctlyap.rate_problem("nesterov", 0.9, mu=1, L=9, steps=3), "no --steps"),
        (lambda: ctlyap.rate_problem("nesterov", 0.9, mu=1, L=9, initial="value"), "no --initial"),
        (lambda: ctlyap.rate_problem("fast-gradient", 0.9, L=9), "constant coefficients"),
        (lambda: ctlyap.rate_problem("halpern", 0.9, params={"beta": 0.5}), "holds its start"),
        (lambda: ctlyap.bound("sgd-flow", L=1, steps=3), "no --steps"),
        (lambda: ctlyap.bound("sgd-flow", L=1, initial="value"), "no --initial"),
    ],
)
def test_an_option_without_a_meaning_is_refused(ask, cause):
    with pytest.raises(ModelError, match=cause):
        ask()
