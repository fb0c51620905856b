"""Methods against closed forms, published figures and plain implementations of them."""

import csv
import itertools
import math

import numpy as np
import pytest
from flint import fmpq

import ctlyap
from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.ring import STEP
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.engines.session import Session
from ctlyap.lmi import probe
from ctlyap.model.setting import prepare
from ctlyap.paper import discrete


def proved(model, **asked):
    result = ctlyap.best_rate(model, **asked)
    assert result.status == "proved", result.reason
    assert ctlyap.check(result.certificate).status == "proved"
    return result


@pytest.mark.parametrize(("L", "kappa", "s"), [(1e-4, 1000, 1.9), (1, 10, 1), (1e4, 1.5, 0.05)])
def test_closed_forms(engine, L, kappa, s):
    mu, step, short = L / kappa, s / L, s / (kappa * L)
    delta = max((s - 1) / (s + 1), (1 - step * mu) / (1 + step * mu))
    for model, gamma, rate in [
        ("proximal-point", step, 1 / (1 + step * mu)),
        ("proximal-gradient", step, max(abs(1 - step * mu), abs(1 - s))),
        ("forward", short, math.sqrt(1 - 2 * short * mu + (short * L) ** 2)),
        ("forward-backward", short, math.sqrt(1 - 2 * short * mu + (short * L) ** 2)),
        ("douglas-rachford", step, (1 + delta) / 2),
        ("admm", step, (1 + delta) / 2),
        ("line-search", None, (kappa - 1) / (kappa + 1)),
    ]:
        found = proved(model, mu=mu, L=L, params=gamma and {"gamma": gamma}, engine=engine)
        assert -1e-14 <= found.rate - rate <= 2e-7, model


# Real members with mu = 1 and L = 10. Their solution is X, where no component's output is 0.
X, PUSH, CURVATURES = np.array([3.0, -2]), np.array([0.7, -0.7]), np.array([1.0, 10])
SPIRAL = np.array([[1, -(99**0.5)], [99**0.5, 1]])


def bent(x):
    """The gradient of a function whose curvature is 1 on one side of X and 10 on the other."""
    return np.where(x > X, CURVATURES, CURVATURES[::-1]) * (x - X)


def grad(x):
    return bent(x) - PUSH


def B(x):
    return SPIRAL @ (x - X) - PUSH


def prox_f(step, z):
    shifted = z + step * PUSH - X
    return X + shifted / (1 + step * np.where(shifted > 0, CURVATURES, CURVATURES[::-1]))


def prox_g(step, z):
    """Of g = 0.7 |x|_1, whose gradient at X is PUSH."""
    return np.sign(z) * np.maximum(np.abs(z) - 0.7 * step, 0)


def momentum(alpha, beta, gamma):
    return lambda x, old: (x + beta * (x - old) - alpha * bent(x + gamma * (x - old)), x)


def searched(x, *directions):
    """The exact minimiser of a quadratic over x + span(directions), in five dimensions."""
    D, H = np.array(directions).T, np.geomspace(1, 10, 5)[:, None]
    return x - D @ np.linalg.lstsq(D.T @ (H * D), D.T @ (H[:, 0] * x))[0]


def restarted(y, _):
    x, theta = y, 1
    for _ in range(5):
        new, larger = y - bent(y) / 10, (1 + math.sqrt(1 + 4 * theta**2)) / 2
        x, y, theta = new, new + (theta - 1) / larger * (new - x), larger
    return y, y


def tseng(x, _):
    y = prox_g(0.05, x - 0.05 * B(x))
    return y - 0.05 * (B(y) - B(x)), x


def douglas_rachford(_, z):
    x = prox_f(ROOT, z)
    return x, z + prox_g(ROOT, 2 * x - z) - x


def admm(_, state):
    z, u = np.resize(state, (2, 2))
    x = prox_f(ROOT, z - u)
    z = prox_g(ROOT, x + u)
    return x, np.array([z, u + x - z])


def davis_yin(_, z):
    x = (z + 0.1 * (2 * X - PUSH)) / 1.2  # The prox of |x - X|^2 + <PUSH, x>.
    return x, z + prox_g(0.1, 2 * x - z - 0.1 * (grad(x) - PUSH)) - x


def chambolle_pock(x, u):
    new = prox_f(ROOT, x - ROOT * u)
    v = u + (2 * new - x) / ROOT
    return new, v - prox_g(ROOT, v * ROOT) / ROOT


def accelerated(x, old):
    y = x + S * (x - old)
    return prox_g(0.1, y - 0.1 * grad(y)), x


ROOT = 0.1**0.5
S, R, RHO = (1 - ROOT) / (1 + ROOT), 1 - ROOT, 1 - (ROOT + 0.1) / 2
STEPS = {
    "gradient-descent": momentum(0.1, 0, 0),
    "heavy-ball": momentum(0.4 / (1 + ROOT) ** 2, S**2, 0),
    "nesterov": momentum(0.1, S, S),
    "triple-momentum": momentum((1 + R) / 10, R**2 / (2 - R), R**2 / (2 - R) / (1 + R)),
    "robust-momentum": momentum(
        (1 - RHO) ** 2 * (1 + RHO), RHO**3 / 0.9, RHO**3 / (9 * (1 - RHO) ** 2 * (1 + RHO))
    ),
    "restarted-nesterov": restarted,
    "proximal-point": lambda x, _: (prox_f(1, x - PUSH), x),
    "proximal-gradient": lambda x, _: (prox_g(0.1, x - 0.1 * grad(x)), x),
    "accelerated-proximal-gradient": accelerated,
    "forward": lambda x, _: (x - 0.01 * (B(x) + PUSH), x),
    "forward-backward": lambda x, _: (prox_g(0.01, x - 0.01 * B(x)), x),
    "extragradient": lambda x, _: (x - 0.05 * (B(x - 0.05 * (B(x) + PUSH)) + PUSH), x),
    "optimistic-gradient": lambda x, old: (x - (2 * B(x) - B(old) + PUSH) / 30, x),
    "tseng": tseng,
    "forward-reflected-backward": lambda x, old: (prox_g(1 / 30, x - (2 * B(x) - B(old)) / 30), x),
    "douglas-rachford": douglas_rachford,
    "admm": admm,
    "davis-yin": davis_yin,
    "chambolle-pock": chambolle_pock,
}


# tests/model/test_catalogue.py runs these.
IN_STEPS = {
    *("fast-gradient", "fista", "ogm", "ogm-g", "item", "silver-steps"),
    *("halpern", "krasnoselskii-mann", "accelerated-proximal-point", "fast-extragradient"),
}


def test_every_method_of_the_catalogue_is_run():
    methods = {name for name, model in ctlyap.CATALOGUE.items() if "[k" in model.equations}
    assert methods == {*STEPS, *IN_STEPS, "line-search", "subspace-search"}
    assert all(model.source for model in ctlyap.CATALOGUE.values())


@pytest.mark.parametrize("name", STEPS)
def test_a_plain_implementation_is_no_slower_than_proved(name, engine):
    result = proved(name, mu=1, L=10, engine=engine)
    assert result.converged
    factor = result.rate ** (5 if name == "restarted-nesterov" else 1)
    x, other = np.random.default_rng(1).normal(size=(2, 2)) * 5
    for _ in range(int(-25 / math.log(factor))):
        x, other = STEPS[name](x, other)
    assert np.linalg.norm(x - X) < 300 * math.exp(-25)


@pytest.mark.parametrize("name", ["line-search", "subspace-search"])
def test_a_real_search_is_no_slower_than_proved(name):
    rate, x, old = proved(name, mu=1, L=10).rate, np.ones(5), np.ones(5)
    for _ in range(12):
        directions = [np.geomspace(1, 10, 5) * x] + [x - old] * (name == "subspace-search")
        x, old = searched(x, *directions), x
    assert np.linalg.norm(x) < 5 * rate**12


def test_robust_momentum_has_its_design_rate():
    assert proved("robust-momentum", mu=1, L=10).rate == pytest.approx(RHO, abs=2e-7)


def test_cycles_of_steps(engine):
    asked = {"mu": 1, "L": 10, "engine": engine}
    found = proved("gradient-descent", params={"alpha": "cycle(0.13, 0.25)"}, **asked)
    assert found.rate == pytest.approx(math.sqrt(0.87 * 0.75), abs=2e-7)
    found = proved("proximal-point", params={"gamma": "cycle(1, 2, 4)"}, **asked)
    assert found.rate == pytest.approx(30 ** (-1 / 3), abs=2e-7)


@pytest.mark.parametrize(
    ("model", "kappa", "asked", "published"),
    [
        ("subspace-search", 10, {}, 0.771729),
        ("restarted-nesterov", 5.011872, {"params": {"N": 5}}, 0.670747),
        ("restarted-nesterov", 20.1959, {"params": {"N": 11}}, 0.865280),
        ("nesterov", 100, {"psd": True}, 0.9369),
    ],
)
def test_figures_of_2018(engine, model, kappa, asked, published):
    found = proved(model, mu=1, L=kappa, engine=engine, **asked)
    assert found.converged
    assert found.rate == pytest.approx(published, abs=2e-4)


@pytest.mark.parametrize(
    ("model", "published"),
    [("heavy-ball", 153320), ("nesterov", 177307), ("subspace-search", 134277)],
)
def test_three_published_rates_have_no_lyapunov_function(model, published):
    candidates = Candidates(prepare(model, mu=1, L=10**0.125), 1, False)
    solve = Session(ctlyap.get_engine("clarabel"))
    assert candidates.on_face(fmpq(published + 200, 10**6), solve).verdict == "infeasible"


@pytest.mark.parametrize("alpha", ["cycle(1.4, 2, 1.4, 4, 1.4, 2)", "cycle(1, 3, 0.5, 1.5, 2.5)"])
def test_leaving_multipliers_out_loses_nothing(monkeypatch, alpha):
    rates = []
    for fewest in (1, math.inf):
        monkeypatch.setattr(probe, "_FEWEST_TO_GENERATE", fewest)
        asked = {"params": {"alpha": alpha, "beta": 0.1}, "history": 1, "above_one": True}
        rates.append(proved("heavy-ball", mu=0.1, L=1, **asked).rate)
    assert rates[0] == pytest.approx(rates[1], abs=2e-7)


def test_history_helps_a_subspace_search():
    short, long = (proved("subspace-search", mu=1, L=10, history=h).rate for h in (0, 1))
    assert long < short - 1e-3


def test_a_factor_above_one(engine):
    assert ctlyap.best_rate("heavy-ball", mu=1, L=100, engine=engine).status == "none"
    found = proved("heavy-ball", mu=1, L=100, above_one=True, engine=engine)
    assert found.rate == pytest.approx(1.3969790, abs=2e-7)


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("davis-yin", {"L": 10, "classes": {"g": "convex"}}),
        ("davis-yin", {"L": 10, "classes": {"g": "indicator", "h": "indicator"}}),
        ("douglas-rachford", {"params": {"gamma": 1}}),
        ("x[k+1] = 2*resolvent(A, 1, x[k]) - x[k]", {}),
    ],
)
def test_ever_steeper_members_rule_out_a_linear_rate(model, asked):
    found = ctlyap.best_rate(model, mu=1, **asked)
    assert (found.status, found.solves) == ("none", 0)


def test_a_mode_that_the_measure_never_shows_rules_out_nothing():
    model = "x[k+1] = prox(f, 1, x[k]); z[k+1] = 2*prox(f, 1, z[k]) - z[k]"
    assert proved(model, mu=1, at="x").rate == pytest.approx(0.5, abs=2e-7)


@pytest.mark.parametrize(
    ("model", "classes", "rate"),
    [
        ("x' = -B(x)", {"B": "strongly-monotone(3)"}, 6),
        ("x' = -B(x) - grad(x)", {"B": "monotone", "f": "strongly-convex(1)"}, 2),
        ("x' = resolvent(A, 1, x) - x", {"A": "strongly-monotone(1)"}, 1),
        ("x'' + 3*x' + grad(g, x) + grad(x) = 0", {"f": "strongly-convex(1)"}, 3 - 5**0.5),
    ],
)
def test_flows_with_operators_and_sums(engine, model, classes, rate):
    assert proved(model, classes=classes, engine=engine).rate == pytest.approx(rate, rel=2e-7)


@pytest.mark.parametrize(
    ("model", "asked", "iterate"),
    [
        ("gradient-descent", {"L": 1e-4}, "last"),
        ("proximal-point", {"params": {"gamma": 1e4}}, "last"),
        ("proximal-gradient", {"L": 1e4}, "last"),
        ("proximal-gradient", {"L": 7, "params": {"gamma": "0.37/L"}}, "last"),
        ("gradient-descent", {"L": 1, "params": {"alpha": "cycle(1.5, 2.2)"}}, "last"),
        ("heavy-ball", {"L": 1, "params": {"alpha": 0.5, "beta": 0.3}}, "last"),
        ("heavy-ball", {"L": 1, "params": {"alpha": "cycle(0.5, 0.6)", "beta": 0.3}}, "best"),
    ],
)
def test_one_over_k(engine, model, asked, iterate):
    found = proved(model, engine=engine, **asked)
    assert (found.kind, found.rate, found.to_json()["iterate"]) == ("polynomial", 1, iterate)


@pytest.mark.parametrize(
    ("model", "params"), [("gradient-descent", {"alpha": 2}), ("line-search", {})]
)
def test_no_one_over_k(model, params):
    assert ctlyap.best_rate(model, L=1, params=params, measure="value").status == "none"


def test_the_figures_are_written(tmp_path, monkeypatch):
    for grid in ("_KAPPAS", "_RESTART_KAPPAS"):
        monkeypatch.setattr(discrete, grid, [10])
    monkeypatch.setattr(discrete, "_BEST_KAPPAS", [5])
    monkeypatch.setattr(discrete, "_PERIODS", (1, 5))
    records = discrete.discrete_figures(tmp_path)
    assert [record["proved"] for record in records] == [4, 4, 4, 3]
    assert all((tmp_path / name).stat().st_size for record in records for name in record["files"])
    *_, best = csv.DictReader((tmp_path / "restarts.csv").read_text().splitlines())
    assert int(best["period"]) == 5  # As published for kappa 5.01.


@pytest.mark.parametrize("mu", [0, 1])
def test_the_value_of_a_sum_obeys_the_proved_bound(mu):
    """Proximal gradient on bent(x) - <PUSH, x> + 0.7 |x|_1, with V evaluated as documented."""
    result = proved("proximal-gradient", mu=mu, L=10, measure="value", at="x")
    certificate, weights = result.certificate, {}
    for unknown, value in certificate.values.items():
        weights.setdefault(unknown.group, {})[unknown.name] = value

    def at(value, k):
        return float(substitute(value, {STEP: fmpq(k)}))

    xs = [np.array([9.0, 5])]
    for _ in range(40):
        xs.append(STEPS["proximal-gradient"](xs[-1], None)[0])

    def parts(x):
        return bent(x) @ (x - X) / 2, 0.7 * np.abs(x).sum() - PUSH @ x

    def V(k):
        vectors, values = {}, {}
        for name, j in (("x[k-1]", k - 1), ("x[k]", k), ("x[k+1]", k + 1)):
            subgradient = (xs[j - 1] - xs[j]) * 10 - grad(xs[j - 1])
            vectors |= {name: xs[j] - X, f"grad({name})": bent(xs[j])}
            vectors[f"grad(g, {name})"] = subgradient - PUSH
            values[f"f({name})"], values[f"g({name})"] = parts(xs[j])
        total = sum(at(weight, k) * values[name] for name, weight in weights["weights"].items())
        for a, b in itertools.product(vectors, repeat=2):
            total += (
                at(weights["P"].get(f"{a}, {b}", 0), k) * (vectors[a] @ vectors[b]) * (1 + (a != b))
            )
        return total

    for k in range(2, 38):
        gap = at(weights["floor"]["c"], k) * sum(parts(xs[k]))
        assert V(k + 1) <= (result.rate**2 if mu else 1) * V(k) + 1e-9 * V(2)
        assert V(k) >= gap > 0
