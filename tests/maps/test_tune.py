"""Tuning must find the known best parameters again."""

from math import sqrt

import pytest

from ctlyap import ModelError, best_rate, check, tune


@pytest.mark.parametrize("L", [3, 1e4])
def test_the_step_of_gradient_descent(L):
    result = tune("gradient-descent", {"alpha": (0, 1)}, mu=1, L=L)
    assert result.parameters["alpha"] == pytest.approx(2 / (L + 1), rel=1e-4)
    assert result.rate == pytest.approx((L - 1) / (L + 1), rel=1e-6)


def test_the_damping_of_the_oscillator():
    result = tune("damped-oscillator", {"b": "0:10*sqrt(mu)"}, mu=0.3)
    assert result.parameters["b"] == pytest.approx(3 * sqrt(0.15), rel=1e-5)
    assert result.rate == pytest.approx(sqrt(0.6), rel=1e-5)


def test_the_momentum_family_reaches_triple_momentum():
    result = tune("nesterov", {"alpha": "0:4/L", "beta": "0:1", "gamma": "0:1"}, mu=1, L=25)
    assert result.rate <= 0.8 + 1e-4
    assert check(result.certificate).status == "proved"


def test_heavy_ball_from_the_command_line(cli):
    over = ("--over", "alpha=0:4/L", "--over", "beta=0:1")
    found = cli(
        "tune", "heavy-ball", "--mu", 1, "--L", 10, *over, "--certificate", "c.json", "--json"
    ).json
    assert found["rate"] <= 0.7268
    assert cli("check", "c.json", "--json").json["rate"] == found["rate"]
    again = best_rate("heavy-ball", mu=1, L=10, params=found["parameters"])
    assert again.rate == pytest.approx(found["rate"], rel=2e-7)


def test_a_range_without_a_rate():
    result = tune("gradient-descent", {"alpha": (1, 2)}, mu=1, L=10)
    assert (result.status, result.rate, result.parameters) == ("undecided", None, {})


@pytest.mark.parametrize("over", [{}, {"alpha": (1, 0)}, {"step": (0, 1)}, {"alpha": "1"}])
def test_bad_ranges(over):
    with pytest.raises(ModelError):
        tune("gradient-descent", over, mu=1, L=10)
