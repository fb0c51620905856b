import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import j0

import ctlyap
from ctlyap.illustrate.functions import oracle


def test_a_formula_has_the_gradient_of_its_values():
    text = "x1^4/(2 + x2^2) + log(exp(x1) + 2^x2) + max(x1, -x2, 0.1) + abs(x1)^1.5 + |x|^2"
    f = oracle(text, "f", 2, 0)
    for x in np.random.default_rng(0).normal(size=(5, 2)):
        a, b = x
        value = a**4 / (2 + b * b) + np.log(np.exp(a) + 2**b) + max(a, -b, 0.1) + abs(a) ** 1.5
        assert f.value(x) == pytest.approx(value + x @ x)
        slopes = [(f.value(x + h) - f.value(x - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
        assert f.output(x) == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(("text", "at_kink"), [("abs(x)", 0.05), ("max(x, -x)", 0.025)])
def test_a_kink_is_rounded_off_only_within_its_width(text, at_kink):
    f = oracle(text, "f", 1, 0.1)
    x = np.array([[-2], [0], [0.1], [3]])
    assert f.kinked
    assert f.value(x) == pytest.approx([2, at_kink, 0.1, 3])
    assert f.output(x)[:, 0] == pytest.approx([-1, 0, 1, 1])


def test_gradient_flow_attains_its_bound_about_a_moved_minimiser():
    pair = (lambda x: (x[0] - 3) ** 2 + 7, lambda x: 2 * (x - 3))
    path = ctlyap.simulate("gradient-flow", pair, x0=1, until=2, mu=2)
    assert path.minimiser == pytest.approx([3])
    assert path.measure == pytest.approx(4 * np.exp(-4 * path.times), rel=1e-4)
    assert path.bound == pytest.approx(path.measure, rel=1e-4)
    assert path.status == "within"


def test_a_pole_at_zero_gives_the_bessel_function():
    path = ctlyap.simulate("nesterov-flow", "50*x^2", x0=1, until=3, params={"r": 1})
    assert path.points[:, 0] == pytest.approx(j0(10 * path.times), abs=1e-6)
    assert path.holds
    assert np.isnan(path.bound[path.times < 1]).all()


def test_nesterovs_bound_is_attained_on_a_cone():
    path = ctlyap.simulate("nesterov-flow", "abs(x)", x0=1, until=2.5)
    assert path.bound[1:] == pytest.approx(2 / path.times[1:] ** 2)
    assert max(path.measure / path.bound) == pytest.approx(1, abs=1e-3)


def test_hessian_damping_starts_at_rest():
    model = "x'' + 2*x' + 0.5*grad(x)' + grad(x) = 0"
    path = ctlyap.simulate(model, "x^2/2 + x^4/4", x0=1, until=4, mu=1)

    def field(_, z):
        return z[1], -2 * z[1] - 0.5 * (1 + 3 * z[0] ** 2) * z[1] - z[0] - z[0] ** 3

    exact = solve_ivp(field, (0, 4), (1, 0), t_eval=path.times, rtol=1e-10, atol=1e-12)
    assert path.points[:, 0] == pytest.approx(exact.y[0], abs=1e-6)
    assert path.holds


@pytest.mark.parametrize(
    ("model", "asked", "drift", "noise", "since"),
    [
        ("sgd-flow", {"mu": 2, "L": 2}, lambda t: [[-2]], lambda t: [1], 0),
        (
            "sgd-flow",
            {"L": 2, "params": {"h": "(t+1)^(-2/3)"}},
            lambda t: [[-2 * (t + 1) ** (-2 / 3)]],
            lambda t: [(t + 1) ** (-2 / 3)],
            0,
        ),
        (
            "averaged-sgd-flow",
            {"at": "z"},
            lambda t: [[-1 / t, 1 / t], [0, -2]],
            lambda t: [0, 1],
            1e-9,
        ),
        (
            "x'' + 3/t*x' + t^(-3/2)*(grad(x) + noise) = 0",
            {},
            lambda t: [[0, 1], [-2 * t**-1.5, -3 / t]],
            lambda t: [0, t**-1.5],
            1,
        ),
    ],
)
def test_noisy_paths_and_bounds_against_exact_moments(model, asked, drift, noise, since):
    path = ctlyap.simulate(model, [[2]], x0=1, until=6, sigma=0.7, paths=4000, **asked)
    size = len(noise(1))
    start = np.array([1, "averaged" in model][:size], dtype=float)

    def moments(t, flat):
        moved = np.array(drift(t)) @ flat.reshape(size, size)
        return (moved + moved.T + 0.49 * np.outer(noise(t), noise(t))).ravel()

    first = np.outer(start, start).ravel()
    exact = solve_ivp(moments, (since, 6), first, "LSODA", path.times, rtol=1e-9, atol=1e-12).y[0]
    assert np.all(abs(path.measure - exact) <= 5 * path.error + 2e-3)
    known = ~np.isnan(path.bound)
    assert known.sum() > 300
    assert np.all(exact[known] <= path.bound[known] * (1 + 1e-6) + 5 * path.error[known][0])
    if asked.get("mu"):
        assert path.bound == pytest.approx(exact, rel=1e-5)


def test_proximal_gradient_soft_thresholds():
    functions = {"f": "(x1 - 3)^2/2 + 2*(x2 - 0.1)^2", "g": "abs(x1) + abs(x2)"}
    path = ctlyap.simulate("proximal-gradient", functions, x0=[-1, 2], until=8, mu=1, L=4)
    x = np.array([-1.0, 2])
    for point in path.points:
        assert point == pytest.approx(x, abs=1e-8)
        y = x - np.array([1, 4]) * (x - [3, 0.1]) / 4
        x = np.sign(y) * np.maximum(abs(y) - 1 / 4, 0)
    assert path.minimiser == pytest.approx([2, 0], abs=1e-7)
    assert path.status == "within"


def test_line_search_zigzags_at_its_rate():
    path = ctlyap.simulate("line-search", [1, 10], x0=[10, 1], until=8, mu=1, L=10)
    assert path.measure == pytest.approx(55 * (9 / 11) ** (2 * path.times))
    assert path.holds


@pytest.mark.parametrize(
    "model", ["heavy-ball", "restarted-nesterov", "admm", "chambolle-pock", "tseng"]
)
@pytest.mark.parametrize("measure", [None, "distance"])
def test_methods_keep_to_their_bounds(model, measure):
    smooth = "(x1 - 1)^2/2 + 2*(x2 + 2)^2 + log(1 + exp(x1))"
    functions = {
        "admm": {"f": smooth, "g": "x1^2 + 3*x2"},
        "chambolle-pock": {"f": smooth, "g": "x1^2 + 3*x2"},
        "tseng": {"A": lambda x: x**3 - 1, "B": [[1, 3], [-3, 1]]},
    }.get(model, smooth)
    path = ctlyap.simulate(model, functions, x0=[3, 1], until=40, mu=1, L=4, measure=measure)
    assert path.status == "within"
    assert np.nanmin(path.bound) < 1e-2 * np.nanmax(path.bound)


def test_a_sublinear_bound():
    path = ctlyap.simulate("gradient-descent", "sqrt(1 + x^2)", x0=20, until=40, L=1)
    assert path.holds
    assert np.nanmax(path.measure / path.bound) > 0.4


def test_a_worst_case_can_be_run():
    result = ctlyap.best_rate("gradient-descent", mu=1, L=10)
    worst = ctlyap.worst_case(result)
    path = ctlyap.simulate(
        "gradient-descent", worst, x0=worst.states["x[k]"], until=1, certificate=result
    )
    assert path.measure[1] / path.measure[0] == pytest.approx(0.81, abs=1e-3)
    with pytest.raises(ctlyap.ModelError, match="another model"):
        ctlyap.simulate("heavy-ball", worst, x0=1, until=1, certificate=result)


def test_a_worst_case_without_a_function_cannot_be_run():
    result = ctlyap.best_rate("forward", mu=1, L=3)
    with pytest.raises(ctlyap.ModelError, match="only points of B"):
        ctlyap.simulate("forward", ctlyap.worst_case(result), x0=1, until=1, certificate=result)


def test_a_function_outside_the_class_is_reported(cli):
    found = cli(
        "simulate",
        "gradient-descent",
        "--mu",
        1,
        "--L",
        2,
        "--function",
        "5*x^2",
        "--x0",
        1,
        "--until",
        500,
        "--json",
    )
    assert (found.code, found.json["status"], found.json["holds"]) == (1, "outside", False)
    assert "diverges" in found.json["notes"][-1]


def test_the_command(cli, tmp_path):
    common = ("damped-oscillator", "--mu", 1)
    assert cli("rate", *common, "--certificate", "c.json").code == 0
    run = ("--function", "f=x^2/2 + abs(x)", "--x0", -1, "--start", "x'=2", "--until", 3)
    found = cli("simulate", *common, *run, "--certificate", "c.json", "--plot", "p.svg", "--json")
    assert found.code == 0
    assert found.json["bound"][0] == pytest.approx(9 * (1.5 + 4 / 9 - 8 / 3 + 2), rel=1e-3)
    assert (tmp_path / "p.svg").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("--function", "y^2"), "use x and not y"),
        (("--function", "open(x)"), "cannot read"),
        (("--function", "x"), "no minimiser"),
        (("--function", "log(-x)"), "not finite"),
        (("--function", "g=x^2"), "one function for each of f"),
        (("--x0", "one"), "x0 must be"),
        (("--until", "nan"), "until must be"),
        (("--start", "v=1"), "a start is"),
    ],
)
def test_bad_input(cli, change, message):
    given = {"--function": "x^2", "--x0": 1, "--until": 1} | dict([change])
    found = cli(
        "simulate", "gradient-flow", "--mu", 1, *(w for pair in given.items() for w in pair)
    )
    assert found.code == 2
    assert message in found.err


def test_the_bound_is_the_printed_one_on_a_fast_time_scale():
    path = ctlyap.simulate("x' = -grad(x)/(t + 1e-9)", "x^2/2", x0=3, until=10, mu=1)
    assert path.bound == pytest.approx(4.5 / (1e9 * path.times + 1) ** 2, rel=1e-9, abs=0)


@pytest.mark.parametrize(("step", "mu"), [("1/sqrt(2*t + 1)", 0), ("(t + 1)^(-0.6)", 0.5)])
def test_a_bound_with_an_irrational_factor_or_an_integral(step, mu):
    path = ctlyap.simulate(
        "sgd-flow", "x^2/2", x0=3, until=10, mu=mu, L=1, params={"h": step}, paths=50
    )
    assert path.status == "within"
