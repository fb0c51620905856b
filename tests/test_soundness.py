"""Proved rates against quadratics and simulations that share no code with the builder."""

import numpy as np
import pytest

from ctlyap import best_rate, check


@pytest.mark.parametrize("seed", range(25))
def test_no_method_beats_a_quadratic(engine, seed):
    rng = np.random.default_rng(seed)
    L, kappa = 10.0 ** rng.integers(-6, 7), rng.choice([2, 10, 100])
    a, b, c, d = rng.uniform([0.05, -0.2, 0, -0.1], [2.4, 0.9, 0.9, 0.2]).round(3)
    d *= seed % 2
    model = (
        "y[k] = x[k] + c*(x[k] - x[k-1]);"
        "x[k+1] = x[k] + b*(x[k] - x[k-1]) + d*(x[k-1] - x[k-2]) - a/L*grad(y[k])"
    )
    params = {"a": a, "b": b, "c": c, "d": d}
    result = best_rate(model, mu=L / kappa, L=L, params=params, engine=engine)
    radius = max(
        np.abs(np.roots([1, a * q * (1 + c) - 1 - b, b - d - a * q * c, d])).max()
        for q in np.linspace(1 / kappa, 1, 50)
    )
    assert result.converged
    if result.status == "proved":
        assert radius - 1e-9 <= result.rate < 1
        assert check(result.certificate).status == "proved"
    assert result.status == "none" or radius < 1


@pytest.mark.parametrize("seed", range(25))
def test_no_flow_beats_a_quadratic(engine, seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.uniform([0.5, 0.5, 0, 0], [5, 8, 2, 1]).round(3)
    L = rng.choice([2, 30, np.inf])
    model = "x''' + a*x'' + b*x' + grad(x + c*x' + d*x'') = 0"
    result = best_rate(model, mu=1, L=L, params={"a": a, "b": b, "c": c, "d": d}, engine=engine)
    decay = min(
        -2 * np.roots([1, a + q * d, b + q * c, q]).real.max()
        for q in np.geomspace(1, min(L, 1e6), 50)
    )
    assert result.converged
    assert result.status == "none" or 0 < result.rate <= decay * (1 + 1e-9)


def kinked(mu, L, rng):
    """A one-dimensional member of F(mu, L) whose curvature jumps between mu and L."""
    knots = np.sort(
        np.concatenate([[-1e3, 0, 1e3], rng.normal(size=12) * 10.0 ** rng.integers(-4, 1, 12)])
    )
    curvature = rng.choice([mu, L], len(knots) - 1)
    slopes = np.concatenate([[0], np.cumsum(curvature * np.diff(knots))])
    slopes -= np.interp(0, knots, slopes)

    def gradient(x):
        return np.interp(x, knots, slopes)

    def value(x):
        grid = np.unique(np.concatenate([[0, x], knots[(knots - x) * knots < 0]]))
        return np.trapezoid(gradient(grid), grid) * np.sign(x)

    return gradient, value


@pytest.mark.parametrize("seed", range(10))
def test_the_function_decreases_along_simulated_steps(seed):
    rng = np.random.default_rng(seed)
    alpha, beta, gamma = rng.uniform([0.05, 0.1, 0], [0.12, 0.6, 0.5]).round(3)
    params = {"alpha": alpha, "beta": beta, "gamma": gamma}
    result = best_rate("nesterov", mu=1, L=10, params=params)
    V = result.lyapunov
    assert V.vectors == ("x[k-1]", "x[k-2]", "grad(y[k-1])", "grad(y[k])")
    P, weights = np.array(V.P, dtype=float), np.array(list(V.weights.values()), dtype=float)
    gradient, value = kinked(1, 10, rng)
    x, y = list(rng.normal(size=2)), []
    for _ in range(25):
        y.append(x[-1] + gamma * (x[-1] - x[-2]))
        x.append(x[-1] + beta * (x[-1] - x[-2]) - alpha * gradient(y[-1]))
    levels = []
    for k in range(1, 25):
        w = np.array([x[k], x[k - 1], gradient(y[k - 1]), gradient(y[k])])
        levels.append(w @ P @ w + weights @ [value(y[k - 1]), value(y[k])])
    assert min(levels) > 0
    assert (np.divide(levels[1:], levels[:-1]) <= result.rate**2 * (1 + 1e-6)).all()
