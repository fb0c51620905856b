import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

import ctlyap
from ctlyap.illustrate.interpolant import Interpolant


def gap(f, mu, L, x, y):
    """The interpolation inequality, as published."""
    dx, dg = x - y, f.gradient(x) - f.gradient(y)
    excess = dg - mu * dx
    linear = f(x) - f(y) - f.gradient(y) @ dx
    return linear - mu * dx @ dx / 2 - excess @ excess / (2 * (L - mu))


def lyapunov(V, vectors, values):
    rows = np.array([vectors[name] for name in V.vectors])
    quadratic = np.sum(rows * (np.array(V.P, dtype=float) @ rows))
    return quadratic + sum(float(w) * values[name] for name, w in V.weights.items())


@pytest.mark.parametrize(("mu", "L"), [(0, 3), (0.5, 3), (0.5, math.inf), (-1, 3), (-1, math.inf)])
def test_an_interpolant_meets_its_points_and_lies_in_the_class(mu, L):
    random = np.random.default_rng(1)
    points = random.normal(size=(7, 2))
    values = mu * np.sum(points**2, 1) / 2 + 2 * np.sum(np.log(np.cosh(points)), 1)
    gradients = mu * points + 2 * np.tanh(points)
    f = Interpolant(mu, L, points, gradients, values)
    assert [f(x) for x in points] == pytest.approx(values, abs=1e-10)
    assert np.array([f.gradient(x) for x in points]) == pytest.approx(gradients, abs=1e-8)
    for x, y in permutations(2 * random.normal(size=(10, 2)), 2):
        assert gap(f, mu, L, x, y) > -1e-9
    for x, g in zip(points, gradients, strict=True):
        assert f.prox(x + 0.3 * g, 0.3) == pytest.approx(x, abs=1e-8)


def test_gradient_flow_has_the_published_worst_case():
    worst = ctlyap.worst_case(ctlyap.best_rate("gradient-flow", mu=0.1))
    f, x = worst.function, worst.states["x"]
    assert worst.dimension == 1
    assert f.gradient(x) @ f.gradient(x) / f(x) == pytest.approx(0.2)
    assert f(2.0) == pytest.approx(0.1 * 2.0**2 / 2)


@pytest.mark.parametrize("L", [10, math.inf])
def test_the_derivative_on_the_interpolant_attains_a_flows_rate(L):
    result = ctlyap.best_rate("damped-oscillator", mu=1, L=L)
    worst = ctlyap.worst_case(result)
    f, x, v = worst.function, worst.states["x"], worst.states["x'"]

    def V(h):
        moved = {"x": x + h * v, "x'": v - h * (2 * v + f.gradient(x))}
        return lyapunov(result.lyapunov, moved, {"f(x)": f(moved["x"])})

    assert V(0) == pytest.approx(1)
    assert (V(-1e-6) - V(1e-6)) / 2e-6 == pytest.approx(result.rate, abs=1e-4)


def test_a_step_on_the_interpolant_attains_heavy_balls_rate():
    result = ctlyap.best_rate("heavy-ball", mu=1, L=10)
    worst = ctlyap.worst_case(result)
    f, xs = worst.function, [worst.states["x[k-2]"], worst.states["x[k-1]"]]
    alpha, beta = 4 / (10**0.5 + 1) ** 2, ((10**0.5 - 1) / (10**0.5 + 1)) ** 2
    for _ in range(2):
        xs.append(xs[-1] + beta * (xs[-1] - xs[-2]) - alpha * f.gradient(xs[-1]))

    def V(run):
        named = dict(zip(("x[k-2]", "x[k-1]", "x[k]"), run, strict=False))
        vectors = named | {f"grad({n})": f.gradient(x) for n, x in named.items()}
        return lyapunov(result.lyapunov, vectors, {f"f({n})": f(x) for n, x in named.items()})

    assert worst.dimension == 2
    assert (V(xs[1:]) / V(xs)) ** 0.5 == pytest.approx(0.8602209, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("line-search", {"mu": 1, "L": 10}),
        ("restarted-nesterov", {"mu": 1, "L": 10}),
        ("douglas-rachford", {"mu": 1, "L": 10}),
        ("proximal-point", {"mu": 1}),
        ("gradient-descent", {"mu": 2, "L": 2, "params": {"alpha": 0.25}}),
        (
            "proximal-gradient",
            {"classes": {"f": "strongly-convex(2)&smooth(4)", "g": "weakly-convex(1)"}},
        ),
    ],
)
def test_a_methods_worst_case_is_tight_and_interpolated(model, asked):
    result = ctlyap.best_rate(model, **asked)
    worst = ctlyap.worst_case(result.certificate)
    assert worst.rate == pytest.approx(result.rate, abs=2e-6)
    for own in worst.components.values():
        for x, g, value in zip(own.points, own.outputs, own.values, strict=True):
            assert own.function(x) == pytest.approx(value, abs=1e-7)
            assert own.function.prox(x + 0.1 * g, 0.1) == pytest.approx(x, abs=1e-5)


def test_an_operators_worst_case_is_a_rotation():
    worst = ctlyap.worst_case(ctlyap.best_rate("forward", mu=1, L=3))
    own = worst.components["B"]
    x, b = own.points[0], own.outputs[0]
    assert own.function is None
    assert (x @ b, b @ b) == pytest.approx((x @ x, 9 * x @ x), rel=1e-5)


def test_a_time_varying_proof_is_taken_at_a_time():
    worst = ctlyap.worst_case(ctlyap.best_rate("nesterov-flow"), time=3)
    f, x, v = worst.function, worst.states["x"], worst.states["x'"]
    assert 9 * f(x) + 2 * np.sum((x + 1.5 * v) ** 2) == pytest.approx(1)
    assert f(x) > 0.01
    assert f.gradient(x) @ x == pytest.approx(f(x))


def test_a_worst_case_needs_a_proof_or_a_slow_member():
    result = ctlyap.best_rate("gradient-flow", mu=1)
    with pytest.raises(ctlyap.ModelError, match="proves nothing"):
        ctlyap.worst_case(replace(result.certificate, decay=2 * result.certificate.decay))
    with pytest.raises(ctlyap.ModelError, match="certificate is needed"):
        ctlyap.worst_case(ctlyap.best_rate("x' = -grad(x)/t^2", mu=1))


def test_the_command(cli, tmp_path):
    found = cli("worst-case", "tseng", "--mu", 1, "--L", 2, "--plot", "w.png", "--json")
    assert found.code == 0
    assert found.json["rate"] == pytest.approx(found.json["proved_rate"], abs=1e-5)
    assert (tmp_path / "w.png").read_bytes().startswith(b"\x89PNG")
    assert cli("worst-case", "x' = grad(x)", "--mu", 1).code == 1
    assert cli("worst-case", "nesterov-flow", "--time", -1).code == 2
    assert cli("worst-case", "gradient-flow", "--plot", "w.txt").code == 2
