"""Time-varying flows against closed forms, and against integrated trajectories."""

import math

import numpy as np
import pytest
import sympy as sp
from flint import fmpq
from scipy.integrate import solve_ivp

from ctlyap import ModelError, best_rate, check
from ctlyap.algebra.as_sympy import TIME as T
from ctlyap.algebra.as_sympy import as_sympy

STEP = "x' = -h*grad(x)"
AVERAGE = STEP + "; z' = (x - z)/t"


def proved(model, **question):
    result = best_rate(model, **question)
    assert result.status == "proved", result.reason
    assert check(result.certificate).status == "proved"
    return result


def weight(result):
    certificate = result.certificate
    floor = next(value for unknown, value in certificate.values.items() if unknown.group == "floor")
    return as_sympy(floor * certificate.timing.scale)


def test_gradient_flow_on_convex_functions(engine):
    result = proved("gradient-flow", engine=engine)
    assert (result.kind, result.rate, result.converged) == ("polynomial", 1, True)
    assert str(result.lyapunov) == "t*f(x) + 0.5*|x|^2"


@pytest.mark.parametrize("r", ["0.3", "1", "1.7", "2.5", "3", "4", "50"])
def test_vanishing_damping(engine, r):
    result = proved("nesterov-flow", params={"r": r}, engine=engine)
    exact = min(sp.Integer(2), 2 * sp.Rational(r) / 3)
    assert as_sympy(result.certificate.rate) == exact
    assert result.rate <= exact <= result.bracket[1]
    assert ("for t >= 1" in result.bound) == (exact < 2)


def test_nesterov_flow_has_the_sharp_constant():
    assert "V(0)/t^2, where V(0) = 2*|x|^2" in proved("nesterov-flow").bound


def test_an_irrational_power_is_bracketed():
    result = proved("nesterov-flow", params={"r": "sqrt(2)"})
    assert result.rate <= 2 * math.sqrt(2) / 3 <= result.bracket[1] <= result.rate * (1 + 2e-7)


@pytest.mark.parametrize(
    ("model", "question", "kind", "rate"),
    [
        ("x'' + 4/t*x' + 9/4*t*grad(x) = 0", {}, "polynomial", 3),
        ("x'' + 2/t*x' + grad(x)/(4*t) = 0", {}, "polynomial", 1),
        ("x'' + 3/(t+1)*x' + grad(x) = 0", {}, "polynomial", 2),
        ("x'' + (3/t + 1/t^2)*x' + grad(x) = 0", {}, "polynomial", 2),
        ("x'' + 3*t/(t^2 + 1)*x' + grad(x) = 0", {}, "polynomial", 2),
        ("x'' + x' + grad(x) = 0", {}, "polynomial", 1),
        ("x'' + t^(-1/2)*x' + grad(x) = 0", {}, "polynomial", 1.5),
        ("x'' + x' + exp(t)*grad(x) = 0", {}, "exponential", 1),
        ("x' = 2/t*(z - x); z' = -t/2*grad(x)", {}, "polynomial", 2),
        ("x'' + 3/t*x' + grad(x)' + grad(x) = 0", {}, "polynomial", 2),
        ("x'' + 3/t*x' + 0.1*grad(x)' + (1 + 0.15/t)*grad(x) = 0", {"L": 100}, "polynomial", 2),
        ("x' = -grad(f, x) - grad(g, x)", {}, "polynomial", 1),
        ("nesterov-flow", {"mu": 1, "params": {"r": 6}}, "polynomial", 4),
        (STEP, {"params": {"h": "t"}}, "polynomial", 2),
        (STEP, {"params": {"h": "t^(-0.25)"}}, "polynomial", 0.75),
        (STEP, {"params": {"h": "1/(t+1)"}, "mu": 3}, "polynomial", 6),
        (AVERAGE, {"params": {"h": 1}, "at": "z"}, "polynomial", 1),
        (AVERAGE, {"params": {"h": "(t+1)^(-1/2)"}, "at": "z"}, "polynomial", 0.5),
    ],
)
def test_known_powers(model, question, kind, rate):
    result = proved(model, **question)
    assert (result.kind, result.rate) == (kind, rate)


@pytest.mark.parametrize(
    ("step", "mu", "expected"),
    [
        ("1/(t+1)", 0, sp.log(T + 1)),
        ("t", 1, sp.exp(T**2)),
        ("2 + sin(t)", 0, 2 * T + 1 - sp.cos(T)),
        ("(t+1)^(-1/2)", 1, sp.exp(4 * sp.sqrt(T + 1) - 4)),
    ],
)
def test_weights_that_are_formulas(step, mu, expected):
    result = proved(STEP, params={"h": step}, mu=mu)
    assert (result.kind, result.rate) == ("formula", None)
    assert sp.simplify(weight(result) / expected) == 1


def test_a_step_without_an_elementary_integral():
    assert "integral(1/log(t + 2))" in proved(STEP, params={"h": "1/log(t+2)"}).bound


@pytest.mark.parametrize(
    "model",
    [
        "x' = -grad(x)/(t+1)^2",
        "x' = t*grad(x)",
        "x'' - x'/t + grad(x) = 0",
        "x'' + x'/t^2 + grad(x) = 0",
    ],
)
def test_flows_that_do_not_converge(model):
    assert best_rate(model).status == "none"


def test_a_coefficient_out_of_reach_is_named():
    result = best_rate("x'' + (2 + sin(t))*x' + grad(x) = 0")
    assert result.status == "undecided"
    assert "sin(t)" in result.reason


@pytest.mark.parametrize("seed", range(8))
def test_the_function_falls_along_a_trajectory(seed):
    """On a smoothed |x|, for x'' + (r/t + c/t²)x' + t^p·f'(x) = 0."""
    rng = np.random.default_rng(seed)
    r, c, p = rng.integers(2, 12) / 2, rng.integers(0, 3), rng.integers(-2, 4) / 2
    result = proved(f"x'' + ({r}/t + {c}/t^2)*x' + t^({p})*grad(x) = 0")
    start = max(1.0, float(result.certificate.timing.start))
    times = np.linspace(start, start + 12, 200)

    def field(t, z):
        return z[1], -(r / t + c / t**2) * z[1] - t**p * np.tanh(5 * z[0])

    x, v = solve_ivp(
        field, times[[0, -1]], rng.normal(size=2), t_eval=times, rtol=1e-10, atol=1e-12
    ).y
    f, V = np.log(np.cosh(5 * x)) / 5, result.lyapunov

    def at(value):
        value = as_sympy(value) if isinstance(value, fmpq) else value
        return sp.lambdify(T, sp.sympify(value, strict=True))(times)

    levels = at(V.weights["f(x)"]) * f + at(V.P[0][0]) * x * x + 2 * at(V.P[0][1]) * x * v
    levels += at(V.P[1][1]) * v * v
    assert np.diff(levels).max() <= 1e-7 * levels[0]
    assert (at(weight(result)) * f <= levels * (1 + 1e-9)).all()


@pytest.mark.parametrize(("b", "mu", "rate"), [("2", 1, "4/3"), ("1", 1, "2/3"), ("2.5", 1, "1")])
def test_an_attained_rate_is_exact(engine, b, mu, rate):
    result = proved("damped-oscillator", mu=mu, params={"b": b}, engine=engine)
    assert result.exact_rate == rate


def test_hessian_damping_is_a_change_of_variables():
    """With a·b = 1 on quadratics, the modes are −a and −bμ."""
    result = proved("x'' + 2*x' + 0.5*grad(x)' + grad(x) = 0", mu=1)
    assert (result.rate, result.tight) == (1, True)


def test_the_oscillator_for_every_mu():
    result = proved("damped-oscillator", closed_form=True)
    root = sp.sqrt(sp.Symbol("mu", positive=True))
    assert result.certificate.rate == 4 * root / 3
    P = sp.Matrix([[as_sympy(entry) for entry in row] for row in result.lyapunov.P])
    assert sp.Matrix([[4 * root**2 / 9, 2 * root / 3], [2 * root / 3, sp.S.Half]]) == P
    assert proved("damped-oscillator", closed_form=True, mu=9).rate == pytest.approx(4)


def test_closed_forms_of_other_models():
    assert proved("gradient-flow", mu="mu", measure="distance").exact_rate == "2*mu"
    assert proved("gradient-descent", mu=1, L=7, closed_form=True).exact_rate == "6/7"
    assert best_rate("x'' + x' + grad(x) = 0", closed_form=True).status == "undecided"
    with pytest.raises(ModelError, match="closed form"):
        best_rate("nesterov-flow", closed_form=True)
