"""The constant from rest of a linear rate or a flow, against worst cases and simulations."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import ctlyap

DESCENT = {"mu": 1, "L": 10}
REDUCED = "x[k+1] = (x[k] + y[k])/2 - grad(y[k])/10; y[k+1] = x[k+1]"
STORED = "g[k] = grad(x[k]); x[k+1] = x[k] - 0.06*g[k] + 0.02*g[k-1]"


@pytest.mark.parametrize(
    ("model", "asked", "constant"),
    [
        ("gradient-descent", DESCENT, 5),
        ("gradient-descent", {"mu": 2e-3, "L": 3.7e4}, 18500),
        ("gradient-descent", DESCENT | {"initial": "value"}, 1),
        ("proximal-gradient", DESCENT, 1),
        ("gradient-flow", {"mu": 0.3, "L": 7}, 3.5),
        ("gradient-flow", {}, 0.5),
        ("nesterov-flow", {}, 2),
    ],
)
def test_a_textbook_constant_comes_out_exactly(model, asked, constant):
    result = ctlyap.best_rate(model, **asked)
    assert result.constant == result.to_json()["constant"] == constant
    assert ctlyap.check(result.theorem).to_json()["constant"] == constant


@pytest.mark.parametrize(("mu", "kappa"), [(1, 100), (2e-3, 50), (3.7, 1e4)])
def test_triple_momentum_is_within_ten_times_its_first_step(mu, kappa):
    """On the steepest quadratic, y[1] = (1 − α·L·(1 + γ))·x[0]."""
    result = ctlyap.best_rate("triple-momentum", mu=mu, L=mu * kappa)
    rho = 1 - kappa**-0.5
    first = mu * kappa / 2 * (1 - (1 + rho) - rho**2 / (2 - rho)) ** 2 / rho**2
    assert result.rate == pytest.approx(rho, abs=1e-6)
    assert first <= result.constant <= 10 * first
    assert "max(V[" in result.bound
    assert "W" not in str(result.lyapunov)


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("nesterov", {"mu": 1, "L": 9}),
        ("admm", DESCENT),
        ("line-search", DESCENT),
        ("forward-reflected-backward", {"mu": 1, "L": 3}),
        ("proximal-gradient", DESCENT | {"measure": "value"}),
        ("gradient-descent", DESCENT | {"measure": "step", "initial": "|x[0]|^2 + f(x[0])"}),
        ("x[k] = x[k-1] - cycle(0.05, 0.29, 0.1)*grad(x[k-1])", DESCENT),
        (REDUCED, DESCENT | {"at": "x"}),
        (STORED, DESCENT),
    ],
)
def test_the_constant_covers_the_worst_case_of_each_early_step(model, asked):
    result = ctlyap.best_rate(model, **asked)
    asked = asked | {"measure": result.measure, "at": result.at}
    worst = [
        ctlyap.best_rate(model, steps=n, tol=1e-3, **asked).bracket[0] / result.rate ** (2 * n)
        for n in (1, 2, 3)
    ]
    assert max(worst) <= result.constant <= 12 * max(worst)


@pytest.mark.parametrize(
    ("model", "damping", "hessian"),
    [("x'' + 3*x' + 2*grad(x) = 0", 3, 0), ("x'' + 2*x' + 0.5*grad(x)' + 2*grad(x) = 0", 2, 0.5)],
)
def test_a_flow_from_rest_stays_below_its_constant(model, damping, hessian):
    """f has the curvature 10 at the minimiser, and nearly 1 away from it."""
    result = ctlyap.best_rate(model, initial="value", **DESCENT)

    def f(x):
        return x**2 / 2 + 9 * (np.hypot(1, x) - 1)

    def velocity(_, state):
        x, v = state
        root = math.hypot(1, x)
        return v, -(damping + hessian * (1 + 9 / root**3)) * v - 2 * (x + 9 * x / root)

    times, ratios = np.linspace(0, 4, 200), []
    for start in (0.01, 3, 1000):
        path = solve_ivp(velocity, (0, 4), (start, 0), t_eval=times, rtol=1e-8, atol=1e-12).y[0]
        ratios.append(max(f(path) * np.exp(result.rate * times)) / f(start))
    assert max(ratios) <= result.constant <= 12 * max(ratios)


@pytest.mark.parametrize(
    ("model", "asked", "reason"),
    [
        ("gradient-flow", {"mu": 1}, "not bounded in terms of |x(0)|^2; `--initial value` gives"),
        ("gradient-flow", DESCENT | {"initial": "-f(x)"}, "in terms of -f(x(0))"),
        ("nesterov-flow", {"params": {"r": 2}}, "begins at t = 1"),
    ],
)
def test_a_missing_constant_has_a_reason(model, asked, reason):
    result = ctlyap.best_rate(model, **asked)
    assert (result.status, result.constant) == ("proved", None)
    assert reason in result.why_no_constant
    assert ("--initial" in result.why_no_constant) == ("--initial" in reason)
    assert "from rest no constant: " in str(result)


def test_the_constant_is_found_only_when_it_is_read():
    result = ctlyap.best_rate("nesterov", mu=1, L=9)
    settled = result.status, result.rate, result.bracket
    assert result.proof.rest_bound is None
    assert result.certificate.rest_bound is not None
    assert (result.status, result.certificate.safe_rate, result.bracket) == settled


def test_a_flows_start_is_typeset_with_its_derivatives():
    result = ctlyap.best_rate("damped-oscillator", mu=1, initial="f(x) + |x'|^2/2")
    assert r"f(x(0)) + " in (text := ctlyap.proof_text(result.certificate, latex=True))
    assert r"\|x'(0)\|" in text


def test_a_given_function_gets_its_own_constant():
    result = ctlyap.verify("gradient-descent", "3*|x[k]|^2", **DESCENT)
    assert (result.constant, str(result.lyapunov)) == (5, "3*|x[k]|^2")


@pytest.mark.parametrize(
    ("initial", "complaint"), [("t*|x|^2", "depend on t"), ("|x'(0)|^2", "is 0 at rest")]
)
def test_a_flow_refuses_a_bad_initial_quantity(initial, complaint):
    with pytest.raises(ctlyap.ModelError, match=complaint):
        ctlyap.best_rate("damped-oscillator", mu=1, initial=initial)
