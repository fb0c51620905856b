"""The worst case after N steps, against closed forms, PEPit's figures and simulated runs."""

import math

import numpy as np
import pytest

import ctlyap
from ctlyap import ModelError, best_rate

GD = "gradient-descent"
SEARCH = "x[k+1] = search(x[k], grad(x[k]))"


def theta(steps):
    """The last term of the optimized gradient method's sequence."""
    value = 1.0
    for k in range(steps):
        value = (1 + math.sqrt(1 + (8 if k == steps - 1 else 4) * value**2)) / 2
    return value


CLOSED_FORMS = {
    "value": (GD, {"L": 3.7e4, "steps": 12}, 3.7e4 / 50),
    "gradient": (GD, {"L": 2e-3, "steps": 9, "measure": "gradient"}, 2e-3**2 / 100),
    "from the value": (GD, {"L": 3, "steps": 6, "measure": "gradient", "initial": "value"}, 6 / 13),
    "diverging": (GD, {"L": 1, "steps": 10, "params": {"alpha": 5}}, 4.0**20 / 2),
    "no step": (GD, {"L": 1, "steps": 3, "params": {"alpha": [1, 0, 1]}}, 1 / 10),
    "tiny": (
        GD,
        {"mu": 1, "L": 2, "params": {"alpha": "2/3"}, "steps": 30, "measure": "distance"},
        3.0**-60,
    ),
    "tinier": (GD, {"mu": 0.999999, "L": 1, "steps": 10, "measure": "distance"}, 1e-120),
    "one quadratic": (GD, {"mu": 2, "L": 2, "params": {"alpha": 0.25}, "steps": 5}, 0.25**5),
    "momentum in k": ("fast-gradient", {"L": 1, "steps": 10}, 1 / 78),
    "recurrence": ("ogm", {"L": 1, "steps": 40}, 1 / (2 * theta(40) ** 2)),
    "backward recurrence": ("ogm-g", {"L": 1, "steps": 5}, 2 / theta(5) ** 2),
    "nonsmooth": ("proximal-point", {"params": {"gamma": 0.7}, "steps": 8}, 1 / (4 * 0.7 * 8)),
    "composite": ("proximal-gradient", {"L": 3.7e4, "steps": 4}, 3.7e4 / 16),
    "in a limit": ("proximal-gradient", {"L": 1, "steps": 3, "initial": "value"}, 1),
    "anchor": ("halpern", {"steps": 15}, 4 / 16**2),
    "contraction": (
        "x[k+1] = T(x[k])",
        {"classes": {"T": "contractive(0.3)"}, "steps": 9},
        0.3**18,
    ),
    "resolvent": ("accelerated-proximal-point", {"steps": 7}, 1 / 49),
    "search": (SEARCH, {"mu": 1, "L": 10, "steps": 4, "initial": "value"}, (9 / 11) ** 8),
    "expression": (GD, {"L": 1, "steps": 3, "measure": "k*f(x[k]) + |x[k]|^2/2"}, 1 / 2),
    "indicator": (
        "proximal-point",
        {"classes": {"f": "indicator"}, "steps": 3, "measure": "distance"},
        1,
    ),
    "own inequality": (
        GD,
        {
            "classes": {"f": "inequality(f(x) - f(y) - <grad(y), x-y> - |grad(x) - grad(y)|^2/2)"},
            "params": {"alpha": 1},
            "measure": "value",
            "steps": 5,
        },
        1 / 22,
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_bracket_holds_the_closed_form(name):
    model, keywords, truth = CLOSED_FORMS[name]
    result = best_rate(model, **keywords)
    low, high = result.bracket
    assert (result.status, result.kind, result.rate) == ("proved", "horizon", None)
    assert result.converged and result.constant == high
    assert truth * (1 - 1e-6) < low <= truth * (1 + 1e-12)
    assert truth <= high < truth * (1 + 1e-6)
    assert ctlyap.check(result.theorem).status == "proved"


@pytest.mark.parametrize(
    ("model", "keywords", "figure"),
    [
        (GD, {"L": 1, "params": {"alpha": ["sqrt(2)", 2, "sqrt(2)"]}, "steps": 3}, 0.04691816),
        ("heavy-ball", {"L": 1, "params": {"alpha": 1, "beta": 0.5}, "steps": 20}, 0.01058127),
        (GD, {"classes": {"f": "smooth(7.3)"}, "measure": "value", "steps": 4}, 1.828571),
    ],
)
def test_figures_from_pepit(model, keywords, figure):
    result = best_rate(model, **keywords)
    assert result.tight and result.constant == pytest.approx(figure, rel=1e-6)


def run(gradient, start, steps, momenta):
    x = before = start
    for step, momentum in zip(steps, momenta, strict=True):
        x, before = x - step * gradient(x) + momentum * (x - before), x
    return x


@pytest.mark.parametrize("seed", range(6))
def test_a_random_method_obeys_its_bound_and_attains_it(seed):
    generator = np.random.default_rng(seed)
    L, count = [3.7e4, 2e-3, 1.0][seed % 3], 3 + seed
    mu = L * (seed % 2) / 8
    steps, momenta = generator.uniform(0.3, 2, count) / L, generator.uniform(0, 0.7, count)
    params = {"alpha": steps, "beta": momenta}
    result = best_rate("heavy-ball", mu=mu, L=L, params=params, steps=count)

    for width in np.geomspace(1e-3, 10, 60):

        def huber(x, width=width):
            return mu * x + (L - mu) * np.clip(x, -width, width)

        x = run(huber, 1.0, steps, momenta)
        inner = min(abs(x), width)
        assert mu * x**2 / 2 + (L - mu) * inner * (abs(x) - inner / 2) <= result.constant

    worst = ctlyap.worst_case(result)
    start = worst.states["x[0]"]
    value = worst.function(run(worst.function.gradient, start, steps, momenta))
    assert value / (start @ start) == pytest.approx(result.constant, rel=1e-4)


def test_an_average_of_proximal_points_needs_far_pairs():
    """Its subgradient is unbounded, but its value is at most the mean of theirs."""
    model = "x[k+1] = prox(f, 1, x[k]); a[k+1] = (k*a[k] + x[k+1])/(k + 1)"
    result = best_rate(model, steps=4, at="a")
    assert result.converged and result.theorem["null"]
    assert result.constant <= 1 / 8  # Güler's bound on the mean of the values.


@pytest.mark.parametrize(
    ("model", "keywords", "cause"),
    [
        ("x[k+1] = x[k] - grad(x[k])", {}, "the output of f at x[3]"),
        (GD, {"L": 1, "measure": "distance", "initial": "value"}, "x[0]"),
        (GD, {"L": 1, "initial": "|grad(x[0])|^2"}, "x[0]"),
    ],
)
def test_an_unbounded_worst_case(model, keywords, cause):
    result = best_rate(model, steps=3, **keywords)
    assert (result.status, result.constant, result.certificate) == ("none", None, None)
    assert result.reason.endswith(f"do not bound {cause}")


def test_inequalities_that_are_not_exact_rule_nothing_out():
    result = best_rate(SEARCH, L=1, steps=2, measure="distance")
    assert result.status == "undecided" and "may exist" in result.reason


def test_coefficients_beyond_the_last_step_are_not_needed():
    assert best_rate(GD, L=1, steps=4, params={"alpha": "1/(4 - k)"}).converged
    with pytest.raises(ModelError, match="no value at k = 4"):
        best_rate(GD, L=1, steps=5, params={"alpha": "1/(4 - k)"})


def test_an_oracle_is_called_only_where_it_is_needed():
    calls = best_rate("fast-gradient", L=1, steps=6).certificate.horizon.run.calls
    assert [call.name for call in calls.values()] == [*(f"y[{k}]" for k in range(6)), "x[6]"]


def test_a_run_beyond_floating_point_is_undecided():
    result = best_rate(GD, mu=0.9, L=1, steps=200)
    assert result.status == "undecided" and "floating point" in result.reason


def test_another_engine_is_given_the_whole_matrix():
    keywords = {"L": 1, "params": {"alpha": 1, "beta": 0.5}, "steps": 6}
    ours, other = (best_rate("heavy-ball", engine=e, **keywords) for e in ("auto", "clarabel"))
    assert other.engine == "clarabel" and other.constant == pytest.approx(ours.constant, rel=1e-6)


def test_an_engine_that_stops_early_proves_nothing_false():
    for iterations in (2, 6, 9):
        result = best_rate(GD, L=1, steps=3, max_iterations=iterations)
        assert result.bracket[0] <= 1 / 14 <= result.bracket[1]


def test_a_time_limit_returns_the_proof_from_its_process():
    result = best_rate(GD, L=1, steps=3, time_limit=60)
    assert "x[3]" in ctlyap.proof_text(result.certificate)
    assert ctlyap.worst_case(result).attained == pytest.approx(1 / 14)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rate gradient-flow --steps 3", "a flow has no steps"),
        ("rate ogm --L 1 --steps 501", "at most 500 steps"),
        ("rate fista --L 1 --steps 251", "at most 250 steps"),
        ("rate ogm --L 1 --steps 0", "whole number"),
        ("rate ogm --L 1 --steps 3 --history 0", "--history has no meaning"),
        ("rate ogm --L 1 --steps 3 --closed-form", "--closed-form has no meaning"),
        ("rate ogm --L 1 --steps 3 --tol 1e-9", "at best 1e-06"),
        ("rate ogm --L 1 --steps 1 --measure |x[k]-x[k-2]|^2", "needs 2 steps"),
        ("worst-case ogm --L 1 --steps 3 --time 1", "--time has no meaning"),
        ("sweep ogm --L 1 --vary steps=1:3:3 --psd --out a.csv", "--psd has no meaning"),
        ("sweep ogm --L 1 --vary steps=1:3:3 --steps 2 --out a.csv", "both varied and given"),
        ("sweep ogm --L 1 --vary steps=1:900:3 --out a.csv", "at most 500 steps"),
        ("tune ogm --L 1 --over steps=1:3", "cannot be tuned"),
    ],
)
def test_refusals(cli, line, cause):
    answer = cli(*line.split())
    assert answer.code == 2 and cause in answer.err


def test_the_command_and_its_certificate(cli):
    question = ("rate", "halpern", "--steps", 3)
    data = cli(*question, "--json", "--certificate", "proof.json").json
    assert (data["kind"], data["rate"], data["steps"]) == ("horizon", None, 3)
    assert data["bracket"][0] <= 1 / 4 <= data["constant"] == data["bracket"][1]
    assert data["bound"].startswith("|x[3] - T(x[3])|^2 <= 0.250000")
    checked = cli("check", "proof.json", "--json").json
    assert (checked["bound"], checked["constant"]) == (data["bound"], data["constant"])
    assert cli(*question, "--proof", "latex").out.startswith("\\begin{sloppypar}")
    assert ctlyap.worst_case(ctlyap.load_certificate("proof.json")).slack < 1e-6
