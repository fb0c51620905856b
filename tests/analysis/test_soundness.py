"""Proved rates against quadratics and simulations that share no code with the builder."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq

from ctlyap import ModelError, best_rate, bound, check, verify
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.signs import Interval
from ctlyap.language.scalars import Scope
from ctlyap.model.setting import prepare
from ctlyap.proof.noise import injection
from ctlyap.proof.theorem import to_json


def method_status(engine, seed):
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
    assert result.converged, seed
    if result.status == "proved":
        assert radius - 1e-9 <= result.rate < 1, seed
        assert check(result.certificate).status == "proved", seed
    assert result.status == "none" or radius < 1, seed
    return result.status


def test_no_method_beats_a_quadratic(engine):
    statuses = Counter(method_status(engine, seed) for seed in range(25))
    assert statuses == {"proved": 17, "none": 8}


def flow_status(engine, seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.uniform([0.5, 0.5, 0, 0], [5, 8, 2, 1]).round(3)
    L = rng.choice([2, 30, np.inf])
    model = "x''' + a*x'' + b*x' + grad(x + c*x' + d*x'') = 0"
    result = best_rate(model, mu=1, L=L, params={"a": a, "b": b, "c": c, "d": d}, engine=engine)
    decay = min(
        -2 * np.roots([1, a + q * d, b + q * c, q]).real.max()
        for q in np.geomspace(1, min(L, 1e6), 50)
    )
    assert result.converged, seed
    assert result.status == "none" or 0 < result.rate <= decay * (1 + 1e-9), seed
    return result.status


def test_no_flow_beats_a_quadratic(engine):
    statuses = Counter(flow_status(engine, seed) for seed in range(25))
    assert statuses == {"proved": 25}


@pytest.mark.parametrize("L", [1e-12, 1e-6, 1e12])
@pytest.mark.parametrize(
    ("model", "mu"),
    [
        ("x'' + 2/t*x' + grad(x)/L = 0", 0.1),
        ("x[k+1] = x[k] + 0.3*(x[k] - x[k-1]) - 0.5/L*grad(x[k])", 0),
    ],
)
def test_units_do_not_change_a_polynomial_rate(model, mu, L):
    scaled, plain = best_rate(model, mu=mu * L, L=L), best_rate(model, mu=mu, L=1)
    assert scaled.status == "proved"
    assert scaled.bracket == pytest.approx(plain.bracket, rel=1e-4)


def test_a_step_that_turns_positive_late_is_not_ruled_out():
    assert best_rate("x' = -(t - 2000)/t*grad(x)", mu=1).status != "none"


def test_a_clock_that_starts_late_can_be_stored():
    result = best_rate("x' = -(t - 1)/(t^2 + 1)*grad(x)", mu=1)
    assert (result.rate, check(result.certificate).status) == (2, "proved")


def test_a_rate_too_slow_to_look_for_stays_in_the_bracket():
    assert best_rate("nesterov-flow", params={"r": 3e-8}).bracket[1] >= 2e-8


def test_a_rate_in_symbols_holds_for_all_of_them():
    V = "(1 + t*{0})*f(x) + {0}/2*|x|^2"
    assert verify("gradient-flow", V.format("(a + 1)^2")).rate == 1
    stalling = verify("gradient-flow", V.format("(a - 1)^2"))
    assert (stalling.rate, stalling.certificate.converges) == (None, False)


def test_zero_in_disguise_is_not_positive():
    zero = Scope({}, {}, exact=True).of_text("integral((sin(t)^2 + cos(t)^2 - 1)^2)")
    assert Interval(ZERO).sign(zero, strict=True) is None


def test_noise_can_raise_a_negative_multiple_of_a_nonconvex_function():
    V = "-f(x)/4 + |x|^2"
    question = {"classes": {"f": "smooth(2)&inequality(<grad(x), x> - 2*|x|^2)"}}
    result = bound("sgd-flow", lyapunov=V, measure="distance", **question)
    assert injection(result.certificate) == fmpq(5, 4)


def test_only_a_convex_function_is_bounded_at_the_average():
    model = "x[k+1] = x[k] + 0.3*(x[k] - x[k-1]) - cycle(0.5, 0.6)*grad(x[k])"
    found = best_rate(model, L=1).certificate
    assert "average" in to_json(found)["bound"]
    wider = prepare(found.setting.equations, classes={"f": "smooth(1)"})
    assert "average" not in to_json(replace(found, setting=wider))["bound"]


@pytest.mark.parametrize(
    "text", ["strongly-convex(t)", "smooth(cycle(1, 2))", "weakly-convex(a)&smooth(b)"]
)
def test_a_class_needs_constants_that_can_be_compared(text):
    with pytest.raises(ModelError, match=r"change with time|cannot be compared"):
        verify("gradient-flow", "f(x)", classes={"f": text})


def test_quadratic_growth_alone_may_leave_a_second_stationary_point():
    def status(text):
        return best_rate("x[k+1] = x[k] - 0.1*grad(x[k])", classes={"f": text}).status

    assert status("quadratic-growth(1)&smooth(10)") == "none"
    assert status("quadratic-growth(1)&smooth(10)&weakly-convex(0.1)") == "proved"


def test_a_family_without_interior_is_soon_searched_on_its_face():
    result = best_rate("gradient-flow", classes={"f": "pl(1)"})
    assert result.rate == 2
    assert result.solves < 50


def test_growth_that_no_factor_bounds_is_none():
    assert best_rate("x[k+1] = x[k] - grad(x[k])", mu=1, above_one=True).status == "none"


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("x' = (exp(1e-50) - 1)*1e50*grad(x)", {}),
        ("x' = (a - sqrt(2))*1e50*grad(x)", {"a": "sqrt(2 + 1e-50)"}),
        ("x' = (t*exp(1e-50) - t)*grad(x)", {}),
    ],
)
def test_a_coefficient_that_rounding_destroys_proves_nothing(model, params):
    assert verify(model, "f(x)", params=params).status != "proved"
    with pytest.raises(ModelError, match="loses its digits"):
        best_rate(model, mu=1, params=params)


def test_irrationals_may_cancel_exactly():
    model = "x' = -(1 + (sqrt(2)^2 - 2) + (a - sqrt(3)))*grad(x)"
    result = best_rate(model, mu=1, params={"a": "sqrt(3)"})
    assert result.rate == pytest.approx(2)
    assert check(result.certificate).status == "proved"


def test_an_integral_does_not_run_through_a_pole():
    with pytest.raises(ModelError, match="diverges at t = 1"):
        verify("gradient-flow", "-integral(1/(t - 1)^2)*f(x) + |x|^2", start=2)
    with pytest.raises(ModelError, match="diverges at t = 1"):
        best_rate("x' = integral(1/(t - 1)^2)*grad(x)", mu=1)
    V = "integral(1/(t - 4)^2)*f(x) + |x|^2"
    proof = verify("gradient-flow", V, until=3).certificate
    later = replace(proof, timing=proof.timing._replace(start=fmpq(5), end=fmpq(6)))
    assert "diverges" in check(later).reason


def test_an_integral_that_cannot_be_sampled_is_no_error():
    V = "integral(t^(a - 2))*f(x) + |x|^2/2"
    assert verify("x' = -t^(a - 2)*grad(x)", V).status == "undecided"


def test_a_hint_says_when_its_rate_is_a_power():
    result = verify("x' = -grad(x)/(t + 1)", "f(x)", mu=1, rate=2)
    assert (result.status, result.hint) == ("refuted", "V gives the polynomial rate 2")


@pytest.mark.parametrize("model", ["gradient-flow", "nesterov-flow"])
def test_a_failed_search_says_when_the_class_is_not_exact(model):
    result = best_rate(model, classes={"f": "inequality(<grad(x), x> - |x|^2)"})
    assert result.status != "proved"
    assert "they are not exact" in result.reason
