"""Rates against closed forms and independently bracketed values."""

from math import inf, sqrt

import numpy as np
import pytest

from ctlyap import best_rate, check


def assert_rate(result, expected, rel=2e-7, absolute=0.0):
    assert result.status == "proved"
    assert result.converged
    assert result.rate == pytest.approx(expected, rel=rel, abs=absolute)
    assert check(result.certificate).status == "proved"


def assert_encloses(result, exact):
    low, high = result.bracket
    assert low - 1e-14 * exact <= exact <= high + 1e-14 * exact


def oscillator(b, psd):
    if b >= (2 * sqrt(2) if psd else 3 / sqrt(2)):
        return b - sqrt(b * b - 4)
    if not psd:
        return 2 * b / 3
    if b >= 2:
        return b - b * b / 4
    roots = np.roots([1, -2 * b, b * b + 3, -2 * b])
    return roots[np.abs(roots.imag).argmin()].real


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("b", [0.01, 1, 2, 3 / sqrt(2), 2.5, 2 * sqrt(2), 4, 1000])
def test_damped_oscillator(engine, b, psd):
    result = best_rate("damped-oscillator", mu=1, params={"b": b}, psd=psd, engine=engine)
    assert_rate(result, oscillator(b, psd))


@pytest.mark.parametrize(("L", "rate"), [(2, 1.5960), (10, 1.4326), (100, 1.3634)])
def test_oscillator_with_finite_smoothness(engine, L, rate):
    assert_rate(best_rate("damped-oscillator", mu=1, L=L, engine=engine), rate, absolute=5e-5)


@pytest.mark.parametrize("measure", ["value", "distance"])
@pytest.mark.parametrize("L", [0.3, 0.31, 30, inf])
def test_gradient_flow(engine, L, measure):
    result = best_rate("gradient-flow", mu=0.3, L=L, measure=measure, engine=engine)
    assert_rate(result, 0.6)
    assert result.tight


@pytest.mark.parametrize("step", [0.001, 0.5, 1, 20 / 11, 1.999])
def test_gradient_descent(engine, step):
    result = best_rate("gradient-descent", mu=0.1, L=1, params={"alpha": step}, engine=engine)
    exact = max(abs(1 - step / 10), abs(1 - step))
    assert_rate(result, exact)
    assert_encloses(result, exact)
    assert result.bracket[1] - result.bracket[0] <= (1 - result.rate) / 1000


@pytest.mark.parametrize("measure", ["value", "distance"])
@pytest.mark.parametrize(
    ("name", "kappa", "rate"),
    [("heavy-ball", 10, 0.8602209), ("nesterov", 10, 0.7518212), ("nesterov", 100, 0.9279331)],
)
def test_momentum(engine, name, kappa, rate, measure):
    result = best_rate(name, mu=1, L=kappa, measure=measure, engine=engine)
    assert_rate(result, rate)
    assert not result.tight


@pytest.mark.parametrize(("kappa", "status"), [(17.9, "proved"), (18, "none"), (100, "none")])
def test_heavy_ball_loses_its_certificate(engine, kappa, status):
    assert best_rate("heavy-ball", mu=1, L=kappa, engine=engine).status == status


@pytest.mark.parametrize(
    ("name", "kappa", "rate"),
    [
        ("nesterov", 10, 0.7584),
        ("nesterov", 100, 0.9369),
        ("triple-momentum", 10, 0.7108),
        ("triple-momentum", 100, 0.9574),
    ],
)
def test_momentum_with_psd(engine, name, kappa, rate):
    result = best_rate(name, mu=1, L=kappa, psd=True, engine=engine)
    assert_rate(result, rate, absolute=5e-5)
    assert np.linalg.eigvalsh(np.array(result.lyapunov.P, dtype=float))[0] > -1e-12


@pytest.mark.parametrize("kappa", [1.5, 10, 100, 1e4, 1e6, 1e8])
def test_triple_momentum(engine, kappa):
    result = best_rate("triple-momentum", mu=1, L=kappa, engine=engine)
    assert_rate(result, 1 - kappa**-0.5)
    assert_encloses(result, 1 - kappa**-0.5)
    assert 1 - result.rate == pytest.approx(kappa**-0.5, rel=1e-3)
    assert result.tight


@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e8])
def test_units_do_not_matter(engine, unit):
    result = best_rate("damped-oscillator", mu=unit, engine=engine)
    assert_rate(result, 4 * sqrt(unit) / 3)
    assert_encloses(result, 4 * sqrt(unit) / 3)
    assert_rate(best_rate("damped-oscillator", mu=unit, psd=True, engine=engine), sqrt(unit))
    assert_rate(best_rate("nesterov", mu=unit / 100, L=unit, engine=engine), 0.9279331)


@pytest.mark.parametrize("L", [1e-6, 1e-3, 1, 1e3, 1e6])
@pytest.mark.parametrize("step", ["2/L", "2.001/L", "2.1/L"])
def test_a_divergent_step_has_no_rate(engine, step, L):
    result = best_rate("gradient-descent", mu=L / 10, L=L, params={"alpha": step}, engine=engine)
    assert (result.status, result.rate, result.certificate) == ("none", None, None)


def test_one_quadratic(engine):
    assert_rate(best_rate("damped-oscillator", mu=1, L=1, engine=engine), 2)
    halved = best_rate("gradient-descent", mu=3, L=3, params={"alpha": "1/(2*L)"}, engine=engine)
    assert_rate(halved, 0.5)


@pytest.mark.parametrize("name", ["gradient-descent", "heavy-ball", "triple-momentum"])
def test_rate_zero(engine, name):
    assert_rate(best_rate(name, mu=2, L=2, engine=engine), 0)


def test_rate_near_zero(engine):
    assert_rate(best_rate("gradient-descent", mu=1 - 1e-6, L=1, engine=engine), 1e-6, absolute=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        "x[k+1] = x[k] + 0*(x[k] - x[k-1]) - grad(x[k])/L",
        "x[k+1] = x[k] + 1e-12*(x[k] - x[k-1]) - grad(x[k])/L",
        "x[k+1] = x[k] - grad(x[k])/L; z[k+1] = 2*z[k] - x[k]",
        "x[k+1] = x[k] - grad(x[k])/L + 0.5*d[k]; d[k+1] = 0",
    ],
)
def test_redundant_memory(engine, model):
    assert_rate(best_rate(model, mu=1, L=10, engine=engine), 0.9)


@pytest.mark.parametrize(
    ("model", "constants"),
    [
        ("x'' + grad(x) = 0", {"mu": 1}),
        ("x'' + grad(x) = 0", {"mu": 1, "L": 1}),
        ("x' = grad(x)", {"mu": 1}),
        ("heavy-ball", {"mu": 0, "L": 1, "params": {"alpha": 3, "beta": 0.1}}),
        ("x[k+1] = x[k] - 1e-9*grad(x[k])", {"mu": 1}),
    ],
)
def test_no_convergence(engine, model, constants):
    assert best_rate(model, **constants, engine=engine).status == "none"


def test_implicit_step_is_the_proximal_point_method(engine):
    assert_rate(best_rate("x[k+1] = x[k] - 3*grad(x[k+1])", mu=1, engine=engine), 0.25)


def test_a_slow_average_limits_only_its_own_rate(engine):
    model = "x[k+1] = x[k] - grad(x[k])/L; z[k+1] = z[k] + 0.01*(x[k] - z[k])"
    assert_rate(best_rate(model, mu=1, L=10, engine=engine), 0.9)
    assert_rate(best_rate(model, mu=1, L=10, at="z", engine=engine), 0.99)
