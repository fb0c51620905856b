"""Slow members, against published rates and against inequalities that are written out here."""

import cmath
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import ctlyap
from ctlyap.analysis.slow.check import Orbit, is_member
from ctlyap.analysis.slow.loop import loop_of
from ctlyap.analysis.slow.search import shortest_cycle, slowest_spiral
from ctlyap.model.setting import prepare

HEAVY_BALL = "x[k+1] = x[k] + beta*(x[k] - x[k-1]) - alpha*grad(x[k])"


def gaps(x, g, f, mu, L):
    """The interpolation inequality of F(mu, L) between each two of these complex points."""
    dx, dg = x[:, None] - x, g[:, None] - g
    linear = f[:, None] - f - (g.conj() * dx).real
    return linear - mu * abs(dx) ** 2 / 2 - abs(dg - mu * dx) ** 2 / (2 * (L - mu))


def interpolates(factors, gradient, value, mu, L):
    """Whether the points `factors` and 0 obey it, with the gradient and value scaled alike."""
    x = np.append(factors, 0)
    sizes = np.add.outer(abs(x) ** 2, abs(x) ** 2) * abs(gradient)
    return bool((gaps(x, gradient * x, value * abs(x) ** 2, mu, L) >= -1e-13 * sizes).all())


def heavy_ball(alpha, beta, mu=1, L=10, **more):
    return ctlyap.best_rate(HEAVY_BALL, mu=mu, L=L, params={"alpha": alpha, "beta": beta}, **more)


def heavy_ball_gradient(z, alpha, beta):
    """The gradient at x[0] = 1 with which x[k] = z^k."""
    return (1 + beta * (1 - 1 / z) - z) / alpha


def test_polyaks_tuning_cycles(cli):
    answer = cli("rate", "heavy-ball", "--mu", 1, "--L", 25, "--json")
    member = answer.json["slowest"]
    assert (answer.code, answer.json["status"], answer.json["attained"]) == (1, "none", 1)
    assert (member["kind"], member["length"]) == ("cycle", 3)
    x, g = (np.array([complex(*c[key]) for c in member["calls"]]) for key in ("point", "output"))
    f = np.array([call["value"] for call in member["calls"]])
    assert np.roll(x, -1) == pytest.approx(x + 4 / 9 * (x - np.roll(x, 1)) - g / 9)
    assert gaps(*(np.append(each, 0) for each in (x, g, f)), mu=1, L=25).min() >= 0
    assert complex(*member["start"]["x[-1]"]) == pytest.approx(x[-1])
    text = cli("rate", "heavy-ball", "--mu", 1, "--L", 25).out
    assert "cycle of length 3" in text.splitlines()[0] and "at x[2] = " in text


def test_nesterovs_rate_has_two_sides():
    result = ctlyap.best_rate("nesterov", mu=1, L=9)
    assert "slowest" not in vars(result)
    assert "the true rate is between 0.7363 and 0.7369" in str(result)
    assert pickle.loads(pickle.dumps(result)).attained == result.attained


@pytest.mark.parametrize(("alpha", "beta", "rate"), [(1.5, 0.55, 0.86465), (2.3, 0.27, 0.84194)])
@pytest.mark.parametrize("L", [10, 3.7e4])
def test_heavy_balls_spirals_in_any_units(alpha, beta, rate, L):
    result = heavy_ball(alpha / L, beta, mu=L / 10, L=L)
    assert result.attained == pytest.approx(rate, abs=2e-5)
    z, value = result.slowest.orbit.z, result.slowest.orbit.values[0]
    assert result.attained <= abs(z)
    gradient = heavy_ball_gradient(z, alpha / L, beta)
    assert interpolates(z ** np.arange(150), gradient, value, L / 10, L)


def test_a_narrow_peak_and_a_large_condition_number_are_found():
    assert ctlyap.best_rate("heavy-ball", mu=1, L=17.5).attained > 0.993
    result = ctlyap.best_rate("nesterov", mu=2e-3, L=3.7e4)
    assert 1 - result.rate < 1 - result.attained < 1.1 * (1 - result.rate)


def test_the_check_agrees_with_all_pairs():
    """Near the slowest spiral, only a far pair tells many of these apart."""
    result = heavy_ball(0.17, 0.7)
    loop, best = result.slowest.loop, result.slowest.orbit
    random, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        z = best.z * cmath.exp(complex(*random.normal(-0.01, 0.02, 2)))
        value = best.values[0] * random.uniform(0.9, 1.1)
        gradient = heavy_ball_gradient(z, 0.17, 0.7)
        verdicts.append(is_member(loop, Orbit(z, None, np.array([[gradient]]), np.array([value]))))
        assert verdicts[-1] == interpolates(z ** np.arange(80), gradient, value, 1, 10)
    assert 10 < sum(verdicts) < 140


def test_the_check_of_cycles_agrees_with_all_pairs():
    loop = loop_of(prepare(HEAVY_BALL, mu=1, L=100, params={"alpha": 0.005, "beta": 0.95}))
    verdicts = []
    for turn in {Fraction(p, q) for q in range(2, 50) for p in (1, 2) if p < q}:
        z = cmath.exp(2j * math.pi * turn)
        gradient = heavy_ball_gradient(z, 0.005, 0.95)
        value = gradient.real / 2
        verdicts.append(is_member(loop, Orbit(z, turn, np.array([[gradient]]), np.array([value]))))
        expected = interpolates(z ** np.arange(turn.denominator), gradient, value, 1, 100)
        assert verdicts[-1] == expected
    assert any(verdicts) and not all(verdicts)


def test_a_flows_spiral():
    result = ctlyap.best_rate("damped-oscillator", mu=1, L=10)
    assert result.rate < result.attained < 1.445
    loop, best = result.slowest.loop, result.slowest.orbit
    random, verdicts = np.random.default_rng(0), []
    for z in [best.z, *(best.z + random.normal(-0.03, 0.05, (25, 2)) @ [1, 1j])]:
        gradient = -z * z - 2 * z
        value = (gradient * z.conjugate()).real / (2 * z.real)  # f' = <gradient, x'>
        verdicts.append(is_member(loop, Orbit(z, None, np.array([[gradient]]), np.zeros(1))))
        path = np.exp(z * np.append(0, np.geomspace(1e-3, 20, 150)))
        assert verdicts[-1] == interpolates(path, gradient, value, 1, 10)
    assert verdicts[0] and not all(verdicts)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("nesterov", {}),
        ("accelerated-proximal-gradient", {}),
        ("heavy-ball", {"alpha": "cycle(0.06, 0.1)", "beta": 0.5}),
    ],
)
def test_no_path_is_slower_than_is_proved(model, params):
    """The search is sent beyond the proved rate, where it otherwise stops."""
    result = ctlyap.best_rate(model, mu=1, L=12, params=params)
    loop = loop_of(result.setting)
    assert shortest_cycle(loop) is None
    assert slowest_spiral(loop, loop.period * math.log(result.rate), 0) is None


@pytest.mark.parametrize(
    ("model", "asked", "rate"),
    [
        ("gradient-descent", {}, 0.9),
        ("gradient-descent", {"params": {"alpha": 0.3}}, 2),
        ("gradient-descent", {"params": {"alpha": 0.2}}, 1),
        ("gradient-descent", {"params": {"alpha": "1/30"}}, 0.966666666666),
        ("gradient-flow", {}, 2),
        ("x' = grad(x)", {}, -20),
    ],
)
def test_a_quadratics_rate_is_rounded_to_the_fast_side(model, asked, rate):
    result = ctlyap.best_rate(model, mu=1, L=10, **asked)
    assert (result.attained, result.slowest.kind) == (rate, "linear")
    assert result.tight == ("attained  " not in str(result))


def test_none_without_a_failure_does_not_suggest_one():
    result = heavy_ball(0.262, 0.448)
    assert result.status == "none" and 0.9 < result.attained < 1
    assert "no member was found on which the model fails" in str(result)
    assert str(result).startswith("none: a checked ray")


def test_only_true_members_count():
    """These inequalities admit the cycle, but need not be all that the class asks."""
    own = "strongly-convex(1)&smooth(25)&quadratic-growth(1)"
    params = {"alpha": "1/9", "beta": "4/9"}
    result = ctlyap.best_rate(HEAVY_BALL, classes={"f": own}, params=params)
    assert result.status == "none" and result.slowest.kind == "linear"


def test_a_measure_that_is_0_on_the_cycle_does_not_fail_there():
    def cycle(measure):
        return shortest_cycle(loop_of(prepare("heavy-ball", mu=1, L=25, measure=measure)))

    assert cycle("|x[k+1] - x[k]|^2").turn == Fraction(1, 3)
    blind = cycle("|x[k+1] + x[k] + x[k-1]|^2")
    assert blind is None or blind.turn != Fraction(1, 3)


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("gradient-descent", {"L": 1, "steps": 2}),
        ("gradient-flow", {}),
        ("line-search", {"mu": 1, "L": 10}),
    ],
)
def test_other_questions_have_no_member(model, asked):
    data = ctlyap.best_rate(model, **asked).to_json()
    assert data["status"] == "proved" and data["attained"] is None
