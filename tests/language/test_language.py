"""One method, however it is written, is one system; and bad models say what is wrong."""

from fractions import Fraction

import numpy as np
import pytest

import ctlyap
from ctlyap import ModelError, best_rate
from ctlyap.model.setting import prepare

NESTEROV = {"mu": 1, "L": 9, "params": {"alpha": "1/9", "beta": 0.5}}


@pytest.mark.parametrize(
    "model",
    [
        "y[k] = x[k] + beta*(x[k] - x[k-1]); x[k+1] = y[k] - alpha*grad(y[k])",
        "x[k+1] = y[k] - alpha*grad(y[k]); y[k+1] = x[k+1] + beta*(x[k+1] - x[k])",
        "x[k] = y[k-1] - alpha*grad(f, y[k-1])\r\ny[k] = (1 + beta)*x[k] - beta*x[k-1]  # y\r\n",
        "y[k] = x[k] + beta*(x[k] - x[k-1]); x[k+2] = y[k+1] - alpha*grad(y[k+1])",
        "v[k+1] = beta*v[k] - alpha*grad(x[k] + beta*v[k]); x[k+1] - x[k] = v[k+1]",
        "y = x[k] + beta*v[k]; g = grad(y); x[k+1] = y - alpha*g; v[k+1] = x[k+1] - x[k]",
        "y[k] = x[k] + beta*(v[k] + x[k] - x[k-1])/2; x[k+1] = y[k] - alpha*grad(y[k]);"
        "v[k+1] = x[k+1] - x[k]",
        "\ufeffy_k = x_k + β(x_k − x_{k−1}); x_{k+1} = y_k − α∇f(y_k)",
    ],
)
def test_spellings_of_one_method(model):
    expected = best_rate("nesterov", **NESTEROV).rate
    assert best_rate(model, **NESTEROV).rate == pytest.approx(expected, rel=2e-7)


@pytest.mark.parametrize(
    "model",
    [
        "x'' + 2*sqrt(mu)*x' + grad(x) = 0",
        "x' = v; v' = -2*mu^(1/2)*v - grad(x)",
        "-x'' = 2 mu**0.5 x' + grad(x)",
        "x″ + 2√μ x′ + ∇f(x) = 0",
        "c = 2*sqrt(mu); (x' + c*x)' = -grad(x)",
        "x'' + 2*sqrt(mu)*x' + grad(x)/4 + 3/4*grad(y) = 0; y = x",
    ],
)
def test_spellings_of_one_flow(model):
    assert best_rate(model, mu=9).rate == pytest.approx(4, rel=2e-7)


def test_a_file_of_equations(tmp_path):
    path = tmp_path / "method.txt"
    path.write_text(
        "# plain\r\nalpha = 1/L\r\n\r\nx[k+1] = x[k] - alpha*grad(x[k])\r\n", "utf-8-sig"
    )
    assert best_rate(path, mu=1, L=10).rate == pytest.approx(0.9)
    assert best_rate(str(path), mu=1, L=10, params={"alpha": 0.05}).rate == pytest.approx(0.95)


def test_python_objects():
    x, y, k, alpha, beta = ctlyap.symbols("x y k alpha beta")
    model = (y[k] == x[k] + beta * (x[k] - x[k - 1])) & (
        x[k + 1] == y[k] - alpha * ctlyap.grad(y[k])
    )
    assert best_rate(model, **NESTEROV).rate == pytest.approx(
        best_rate("nesterov", **NESTEROV).rate
    )
    flow = x.diff(2) + np.float64(2) * x.diff() + ctlyap.grad(x) == 0
    convex = ctlyap.SmoothStronglyConvex(mu=Fraction(1))
    assert best_rate(flow, classes={"f": convex}).rate == pytest.approx(4 / 3)


def test_state_space_in_floats():
    beta = (10**0.5 - 1) / (10**0.5 + 1)
    model = ctlyap.state_space(
        [[1 + beta, -beta], [1, 0]], [-0.1, 0], [1 + beta, -beta], discrete=True
    )
    result = best_rate(model, mu=1, L=10)
    assert result.rate == pytest.approx(0.7518212, rel=2e-7)
    assert ctlyap.check(result.certificate).status == "proved"
    flow = ctlyap.state_space(np.array([[0, 1], [0, -2.0]]), [[0], [-1]], [[1, 0]], discrete=False)
    assert best_rate(flow, mu=1).rate == pytest.approx(4 / 3)


def test_state_space_with_two_gradients():
    model = ctlyap.state_space([[1]], [[0, -0.05]], [[1], [1]], [[0, 0], [-0.05, 0]], discrete=True)
    result = best_rate(model, mu=1, L=10)
    assert result.at == "y1"
    assert result.rate == pytest.approx(1 - 0.05 + 0.05**2)


def test_state_space_does_not_repair_a_real_leak():
    with pytest.raises(ModelError, match="equilibrium"):
        best_rate(ctlyap.state_space([[1 - 1e-12]], [-0.1], [1], discrete=True), mu=1, L=10)
    with pytest.raises(ModelError, match="n×n"):
        ctlyap.state_space([[1, 0]], [1], [1], discrete=True)


def test_decimals_are_exact_and_irrationals_are_rounded_once():
    setting = prepare(
        "x[k+1] = (1 + sqrt(a))*x[k] - sqrt(a)*x[k-1] - a*grad(x[k])", mu=1, L=2, params={"a": 0.1}
    )
    assert str(setting.parameters["a"]) == "1/10"
    assert abs(Fraction(str(setting.rounded["sqrt(a)"])) ** 2 * 10 - 1) < 1e-35


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("x' = -x - grad(x)", {}, "not an equilibrium"),
        ("x[k+1] = 0.5*x[k] - grad(x[k])", {}, "not an equilibrium"),
        ("x' = -grad(x) - grad(2*x)", {}, "not an equilibrium"),
        ("x' = 1 - grad(x)", {}, "not an equilibrium"),
        ("x' = v; v' = -v - grad(x)", {"at": "v"}, "not the minimiser"),
        ("x' = -grad(x)", {"at": "q"}, "must name a variable"),
        ("x' = -a*grad(x)", {}, "a has no value"),
        ("x' = -grad(x)", {"params": {"a": 1}}, "a is unused"),
        ("x' = -a*grad(x)", {"params": {"a": "b", "b": "a"}}, "defined by itself"),
        ("x' = -a*grad(x)", {"params": {"a": float("nan")}}, "finite"),
        ("x' = -a*grad(x)", {"params": {"a": "nan"}}, "finite"),
        ("x' = -a*grad(x)", {"params": {"a": "1/0"}}, "division by zero"),
        ("x' = -a*grad(x)", {"params": {"a": "sqrt(-1)"}}, "negative"),
        ("x' = -a*grad(x)", {"params": {"a": "9^9^9^9"}}, "too many digits"),
        ("x' = -a*grad(x)", {"params": {"a": "__import__('os')"}}, "unexpected"),
        ("x' = -x*grad(x)", {}, "nonlinear"),
        ("x' = -grad(x)^2", {}, "nonlinear"),
        ("x' = -sin(grad(x))", {}, "nonlinear"),
        ("x' = -1/2mu grad(x)", {}, "ambiguous"),
        ("x' = -grad(x) + y; y' = -y; y' = y", {}, "more equations"),
        ("x' = y' - grad(x)", {}, "do not determine"),
        ("x' = x[k]", {}, "derivative"),
        ("x[2*k] = x[k] - grad(x[k])", {}, "index"),
        ("x' = -x", {}, "never calls"),
        ("x' = " + "(" * 500 + "-" * 500 + "grad(x)" + ")" * 500, {}, "nested"),
        ("heavy-bal", {}, "did you mean heavy-ball"),
        ("gradient-descent", {}, "needs a finite L"),
        ("damped-oscillator", {"mu": 0}, "needs mu > 0"),
        ("gradient-flow", {"mu": 2, "L": 1}, "must not exceed"),
        ("gradient-flow", {"mu": -1}, "negative"),
        ("gradient-flow", {"tol": float("nan")}, "tol"),
    ],
)
def test_bad_models(model, options, message):
    with pytest.raises(ModelError, match=message):
        best_rate(model, **{"mu": 1, **options})


@pytest.mark.parametrize(
    ("model", "place"), [("x' = -grda(x)", 6), ("x' = -grad(x))", 13), ("x' = -2 $ grad(x)", 8)]
)
def test_a_typo_is_pointed_at(model, place):
    with pytest.raises(ModelError) as caught:
        best_rate(model, mu=1)
    assert str(caught.value).splitlines()[1:] == [f"  {model}", "  " + " " * place + "^"]
