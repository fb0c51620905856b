"""Given functions in k, and in a sequence's terms: textbook ones are proved, false ones refuted."""

import math

import numpy as np
import pytest

import ctlyap
from ctlyap import checker

THETA = "t[0] = 1; t[k+1] = (1 + sqrt(1 + 4*t[k]^2))/2; "
PROX = "prox(g, 1/L, y[k] - grad(f, y[k])/L)"
NESTEROV = "y[k] = x[k] + (k-1)/(k+2)*(x[k] - x[k-1]); x[k+1] = y[k] - grad(y[k])/L"
THIRD_VARIABLE = (
    f"{THETA}x[k+1] = {PROX}; y[k+1] = x[k+1] + (t[k] - 1)/t[k+1]*(x[k+1] - x[k]); "
    "z[k+1] = x[k] + t[k]*(x[k+1] - x[k])"
)
COUPLED = (
    f"{THETA}y[k] = (1 - 1/t[k])*x[k] + z[k]/t[k]; x[k+1] = {PROX}; "
    "z[k+1] = z[k] + t[k]*(x[k+1] - y[k])"
)
FROM_ONE = (
    f"t[1] = 1; t[k+1] = (1 + sqrt(1 + 4*t[k]^2))/2; x[k] = {PROX}; "
    "y[k+1] = x[k] + (t[k] - 1)/t[k+1]*(x[k] - x[k-1])"
)
FALLING = (
    "h[0] = 1; h[k+1] = (sqrt(h[k]^4 + 4*h[k]^2) - h[k]^2)/2; y[k] = (1 - h[k])*x[k] + h[k]*z[k]; "
    "z[k+1] = z[k] - grad(y[k])/(L*h[k]); x[k+1] = (1 - h[k])*x[k] + h[k]*z[k+1]"
)
SUMMED = (
    "A[0] = 0; a[k+1] = (1 + sqrt(1 + 4*A[k]))/2; A[k+1] = A[k] + a[k+1]; "
    "y[k] = (A[k]*x[k] + a[k+1]*z[k])/A[k+1]; x[k+1] = y[k] - grad(y[k])/L; "
    "z[k+1] = z[k] - a[k+1]*grad(y[k])/L"
)

HALPERN = "k*(k+1)/2*|x[k] - T(x[k])|^2 + (k+1)*<x[k] - T(x[k]), x[k] - x[0]>"
FISTA = "theta[k-1]^2*(f + g)(x[k]) + L/2*|x[k-1] + theta[k-1]*(x[k] - x[k-1])|^2"
IN_Z = "t[k-1]^2*(f + g)(x[k]) + L/2*|z[k]|^2"
OGM = (
    "2*theta[k]^2*(f(x[k]) - |grad(x[k])|^2/(2*L)) + L/2*|z[k+1]|^2, "
    "where z[k] = theta[k]*x[k] - (theta[k] - 1)*y[k]"
)
ITEM = (
    "a[k]*(f(y[k-1]) - |grad(y[k-1])|^2/(2*L) - mu/(2*(1 - q))*|y[k-1] - grad(y[k-1])/L|^2) "
    "+ (L + mu*a[k])/(1 - q)*|z[k]|^2"
)
AT_X = {"L": 3, "at": "x"}

# The model, V, the keywords, and the power and the constant that its paper derives from V.
TRUE = {
    "gradient descent": ("gradient-descent", "k*f(x[k]) + L*|x[k]|^2/2", {"L": 3.7e4}, 1, 1.85e4),
    "its gradient": (
        "gradient-descent",
        "k*|grad(x[k])|^2/2 + f(x[k])",
        {"L": 1, "measure": "gradient", "initial": "value"},
        1,
        2,
    ),
    "Su, Boyd and Candes": (
        NESTEROV,
        "(k+1)^2*f(x[k]) + 2*L*|(k+2)/2*y[k] - k/2*x[k]|^2",
        {"L": 2, "at": "x"},
        2,
        5,  # V[0] = f(x[0]) + 2*L*|x[0]|^2
    ),
    "Halpern": ("halpern", f"{HALPERN} + |x[0]|^2", {}, 2, 4),
    "proximal point": (
        "x[k+1] = resolvent(A, 1, x[k])",
        "k*|x[k+1] - x[k]|^2 + |x[k]|^2",
        {"measure": "step"},
        1,
        1,
    ),
    "FISTA": ("fista", FISTA, {"L": 2e-3}, 2, 4e-3),
    "FISTA in x and y": (
        "fista",
        "theta[k-1]^2*(f(x[k]) + g(x[k])) + |theta[k]*y[k] - (theta[k] - 1)*x[k]|^2/2",
        {"L": 1},
        2,
        2,
    ),
    "FISTA with a third variable": (THIRD_VARIABLE, IN_Z, AT_X, 2, 6),
    "FISTA as a coupling": (COUPLED, IN_Z, AT_X, 2, 6),
    "Beck and Teboulle": (
        FROM_ONE,
        "2/L*t[k]^2*(f + g)(x[k]) + |t[k]*x[k] - (t[k] - 1)*x[k-1]|^2",
        AT_X,
        2,
        6,
    ),
    "a falling sequence": (FALLING, "(1 - h[k])/h[k]^2*f(x[k]) + L/2*|z[k]|^2", AT_X, 2, 6),
    "two sequences": (SUMMED, "A[k]*f(x[k]) + L/2*|z[k]|^2", AT_X, 2, 6),
    "OGM": ("ogm", OGM, {"L": 37123.5, "at": "y"}, 2, 37123.5),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_textbook_function_gives_its_bound(name):
    model, V, keywords, power, constant = TRUE[name]
    result = ctlyap.verify(model, V, **keywords)
    assert (result.status, result.kind, result.rate) == ("proved", "polynomial", power)
    assert result.constant == pytest.approx(constant, rel=1e-12)
    assert checker.check(result.theorem).status == "proved"


def test_item_is_bounded_by_its_own_sequence():
    result = ctlyap.verify("item", ITEM, mu=1, L=10)
    assert result.bound == "|z[k] - x*|^2 <= 0.9*V[1]/(a[k] + 10) for k >= 1"
    assert (result.kind, result.constant) == ("formula", None)


def test_a_first_value_that_the_start_does_not_bound_gives_no_constant():
    model = f"y[k] = x[k] + (k-1)/(k+2)*(x[k] - x[k-1]); x[k+1] = {PROX}"
    V = "(k+1)^2*(f + g)(x[k]) + 2*L*|(k+2)/2*y[k] - k/2*x[k]|^2"
    result = ctlyap.verify(model, V, **AT_X)
    assert (result.rate, result.constant) == (2, None)
    assert "--from 1" in result.hint


def theta(k):
    return 1.0 if k == 0 else (1 + math.sqrt(1 + 4 * theta(k - 1) ** 2)) / 2


def test_a_counterexample_to_a_nearly_true_function_is_a_step_of_the_method():
    result = ctlyap.verify("ogm", OGM.replace("2*theta[k]^2", "2.001*theta[k]^2"), L=1)
    found = result.counterexample
    k = int(found.time)
    assert (result.status, found.where) == ("refuted", f"k = {k}")
    names = ("x[k]", "y[k]", "grad(x[k])", "x[k+1]", "grad(x[k+1])")
    x, y, g, x1, g1 = (np.array(found.vectors[name]) for name in names)
    f, f1 = found.values["f(x[k])"], found.values["f(x[k+1])"]
    momentum = (theta(k) - 1) * (x - g - y) - theta(k) * g
    assert x1 == pytest.approx(x - g + momentum / theta(k + 1))

    def V(k, x, y, g, f):
        z = theta(k) * x - (theta(k) - 1) * y - 2 * theta(k) * g
        return 2.001 * theta(k) ** 2 * (f - g @ g / 2) + z @ z / 2

    assert V(k + 1, x1, x - g, g1, f1) > V(k, x, y, g, f)
    points = [(x, g, f), (x1, g1, f1), (0 * x, 0 * g, 0)]
    for (p, gp, fp), (q, gq, fq) in ((a, b) for a in points for b in points):
        assert fp - fq - gq @ (p - q) - (gp - gq) @ (gp - gq) / 2 > -1e-12


@pytest.mark.parametrize(
    ("model", "V", "condition", "steps", "hint"),
    [
        ("gradient-descent", "k^2*f(x[k]) + |x[k]|^2/2", "decrease", range(1, 3), ""),
        ("gradient-descent", "(k - 3)*f(x[k]) + |x[k]|^2/2", "decrease", [0], "--from 2"),
        ("gradient-descent", "(k + k^2/1000)*f(x[k]) + |x[k]|^2", "decrease", [1000], ""),
        ("gradient-descent", "2^k*|x[k]|^2", "decrease", [0], ""),
        ("halpern", HALPERN, "positivity", [1], "multiple of |x[0]|^2"),
        ("ogm", OGM.replace("L/2*", "L*"), "decrease", [1], ""),
    ],
)
def test_a_false_function_fails_at_a_whole_step(model, V, condition, steps, hint):
    result = ctlyap.verify(model, V, **({} if model == "halpern" else {"L": 1}))
    assert (result.status, result.counterexample.condition) == ("refuted", condition)
    assert result.counterexample.time in steps
    assert hint in result.hint


@pytest.mark.parametrize(
    ("V", "reason"),
    [
        ("(k + k^2/10^30)*f(x[k]) + |x[k]|^2", "no multipliers"),
        ("f(x[k])/(k - 5) + |x[k]|^2/2", "finite"),
        ("log(k + 1)*f(x[k]) + |x[k]|^2", "neither rational nor a square root"),
    ],
)
def test_what_holds_at_each_step_that_is_tried_is_not_proved_by_that(V, reason):
    result = ctlyap.verify("gradient-descent", V, L=1)
    assert result.status == "undecided"
    assert reason in result.reason


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--lyapunov", "k*f(x[k]) + c*|x[k]|^2"], "c needs a value"),
        (["--lyapunov", "k*f(x[k])", "--from", "1/2"], "whole step"),
        (["--lyapunov", "k*f(x[k])", "--until", "3"], "only a flow"),
        (["--lyapunov", "k*f(x[k])", "--rate", "0"], "above 0"),
        (["--lyapunov", "theta[k]*f(x[k])"], "theta"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, cause):
    done = cli("verify", "gradient-descent", "--L", "1", *arguments)
    assert done.code == 2
    assert cause in done.err


@pytest.mark.parametrize(
    ("model", "keywords", "constant"),
    [
        ("fista", {"L": 37123.45, "params": {"gamma": 2e-5}}, 2 / 2e-5),
        ("ogm", {"L": 2e-3}, 4e-3),
    ],
)
def test_rate_finds_a_function_in_the_terms(model, keywords, constant):
    result = ctlyap.best_rate(model, **keywords)
    assert (result.status, result.rate) == ("proved", 2)
    assert result.constant == pytest.approx(constant, rel=1e-12)
    assert checker.check(result.theorem).status == "proved"


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        ("item", {"mu": 1}),
        ("silver-steps", {}),
        (f"{THETA}x[k+1] = x[k] - grad(x[k])/(L*t[k])", {}),
    ],
)
def test_otherwise_rate_points_to_steps(model, keywords):
    result = ctlyap.best_rate(model, L=10, **keywords)
    assert result.status == "undecided"
    assert "--steps" in result.reason


@pytest.mark.parametrize("L", [2.5e-6, 3.7e5, 1e8])
def test_a_textbook_function_gives_its_constant_in_any_units(L):
    V = "2/L*theta[k]^2*((f+g)(x[k+1])) + |theta[k]*x[k+1] - (theta[k] - 1)*x[k]|^2"
    assert ctlyap.verify("fista", L=L, lyapunov=V).constant == pytest.approx(2 * L)
