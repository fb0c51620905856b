"""Bounds for flows with noise against those derived by hand."""

import pytest
import sympy as sp

from ctlyap import ModelError, bound, check
from ctlyap.algebra.as_sympy import TIME as T
from ctlyap.algebra.as_sympy import as_sympy
from ctlyap.proof.theorem import estimate_of

SGD = "x' = -h*grad(x) + h*noise"
AVERAGE = SGD + "; z' = (x - z)/t"
WEIGHTED = SGD + "; z' = u/integral(u)*(x - z)"
PRIMAL = "z' = -h*grad(x) + h*noise; x' = (z - x)/t"
SECOND = "x'' + b/t*x' + h*grad(x) + h*noise = 0"


def proved(model, params, **question):
    result = bound(model, params=params, **question)
    assert result.status == "proved", result.reason
    assert check(result.certificate).status == "proved"
    return result


@pytest.mark.parametrize(
    ("model", "params", "question", "bias", "variance", "logs"),
    [
        (SGD, {"h": 1}, {"mu": 1, "L": 2}, None, 0, 0),
        (SGD, {"h": 1}, {"L": 2}, 1, -1, 0),
        (SGD, {"h": "(t+1)^(-1/2)"}, {"L": 1}, 1 / 2, 0, 0),
        (SGD, {"h": "(t+1)^(-0.6)"}, {"L": 1}, 0.4, 0.2, 0),
        (SGD, {"h": "(t+1)^(-2/3)"}, {"L": 1}, 1 / 3, 1 / 3, 1),
        (SGD, {"h": "(t+1)^(-0.8)"}, {"L": 1}, 0.2, 0.2, 0),
        (SGD, {"h": "1/(t+1)"}, {"L": 1}, 0, 0, -1),
        (AVERAGE, {"h": 1}, {"at": "z"}, 1, 0, 0),
        (AVERAGE, {"h": "(t+1)^(-1/2)"}, {"at": "z", "L": 1}, 1 / 2, 1 / 2, 1),
        (AVERAGE, {"h": "(t+1)^(-1/4)"}, {"at": "z"}, 3 / 4, 1 / 4, 0),
        (WEIGHTED, {"h": "(t+1)^(-1/3)", "u": "(t+1)^(-1/2)"}, {"at": "z"}, 1 / 2, 1 / 3, 0),
        (WEIGHTED, {"h": "2/(t+1)", "u": "t+1"}, {"at": "z", "mu": 1}, 2, 1, 0),
        (PRIMAL, {"h": "(t+1)^(-1/2)"}, {}, 1 / 2, 1 / 2, 1),
        (SECOND, {"b": 3, "h": 1}, {}, 2, -1, 0),
        (SECOND, {"b": 3, "h": "t^(-3/2)"}, {}, 1 / 2, 1 / 2, 1),
        (SECOND + "; z' = (x - z)/t", {"b": 3, "h": 1}, {"at": "z"}, 1, -1, 0),
    ],
)
def test_exponents(model, params, question, bias, variance, logs):
    result = proved(model, params, **question)
    assert result.bias_exponent == (bias and pytest.approx(bias))
    assert (result.variance_exponent, result.variance.logs) == (pytest.approx(variance), logs)
    assert result.vanishes == (variance > 0 or logs < 0)


@pytest.mark.parametrize(
    ("model", "params", "question", "variance"),
    [
        (SGD, {"h": 1}, {"mu": 3, "L": 5}, 5 * (1 - sp.exp(-6 * T)) / 12),
        (SGD, {"h": 1}, {"L": 5}, sp.S.Half + 5 * T / 4),
        (AVERAGE, {"h": 3}, {"at": "z"}, 3 * sp.S.Half),
        (AVERAGE, {"h": "(t+1)^(-1/2)"}, {"at": "z"}, sp.sqrt(T + 1) * sp.log(T + 1) / (2 * T)),
        (WEIGHTED, {"h": "2/(t+1)", "u": "t+1"}, {"at": "z", "mu": 1}, 2 / (T + 2)),
        (SECOND, {"b": 3, "h": 1}, {}, T / 6),
        (SECOND, {"b": 3, "h": "t^(-3/2)"}, {}, sp.log(T) / (2 * sp.sqrt(T))),
    ],
)
def test_constants(model, params, question, variance):
    certificate = proved(model, params, **question).certificate
    estimate = estimate_of(certificate)
    over_time = (
        1 / as_sympy(estimate.weight)
        if estimate.weight
        else 1 - sp.exp(-as_sympy(estimate.decay) * T)
    )
    found = as_sympy(estimate.variance) * over_time
    assert sp.simplify(found - variance) == 0


@pytest.mark.parametrize(
    ("model", "params", "question", "best", "exponent"),
    [
        (SGD, {"h": "(t+1)^(-a)"}, {"L": 1}, "2/3", 1 / 3),
        (AVERAGE, {"h": "(t+1)^(-a)"}, {"at": "z"}, "1/2", 1 / 2),
        (SECOND, {"b": 3, "h": "t^(-a)"}, {}, "3/2", 1 / 2),
        (SECOND, {"b": 1, "h": "t^a"}, {"over": {"a": (-3, 0)}}, "-5/4", 1 / 4),
    ],
)
def test_the_best_schedule(model, params, question, best, exponent):
    result = proved(model, params, **question)
    assert str(result.parameters["a"]) == best
    assert min(result.bias_exponent, result.variance_exponent) == pytest.approx(exponent)


def test_averaging_on_strongly_convex_functions():
    result = proved(AVERAGE, {"h": "(t+1)^(-1/2)"}, at="z", mu=1, L=2)
    assert result.bias_exponent > 1.9
    assert result.variance_exponent == pytest.approx(0.5)


def test_only_the_value_at_the_average_gives_nothing():
    model = SECOND + "; z' = (x - z)/t"
    assert bound(model, params={"b": 3, "h": 1}, at="z", values=["z"]).status == "none"


def test_it_says_when_it_needs_a_finite_L(cli):
    answer = cli("bound", "sgd-flow")
    assert answer.code == 2
    assert "finite L" in answer.err
    assert cli("bound", "sgd-flow", "--mu", 1, "--measure", "distance").code == 0


def test_the_command(cli):
    answer = cli("bound", "sgd-flow", "--L", 1, "--certificate", "proof.json", "--json")
    assert (answer.json["bias_exponent"], answer.json["variance_exponent"]) == (1, -1)
    assert "does not tend to zero" in cli("bound", "sgd-flow", "--L", 1).out
    assert cli("check", "proof.json").code == 0


def test_a_given_function():
    result = bound("sgd-flow", L=1, lyapunov="t*f(x) + |x|^2/2")
    assert (result.status, result.bias_exponent, result.variance_exponent) == ("proved", 1, -1)
    assert bound("sgd-flow", L=1, lyapunov="2*t*f(x) + |x|^2/2").status == "none"


def test_each_command_refuses_the_other_kind_of_model(cli):
    assert "ctlyap bound" in cli("rate", "sgd-flow").err
    with pytest.raises(ModelError, match="no noise"):
        bound("gradient-flow")
