"""The real method, run on a function through a slow member's points, is that slow."""

import numpy as np
import pytest

import ctlyap

TWO_CALLS = "y[k] = x[k] + 0.6*(x[k] - x[k-1]) - grad(x[k])/20; x[k+1] = y[k] - grad(y[k])/20"


def test_heavy_ball_stays_on_its_cycle():
    worst = ctlyap.worst_case(ctlyap.best_rate("heavy-ball", mu=1, L=25))
    old, x = worst.states["x[-1]"], worst.states["x[0]"]
    for _ in range(300):
        old, x = x, x + 4 / 9 * (x - old) - worst.function.gradient(x) / 9
    assert x == pytest.approx(worst.states["x[0]"], abs=1e-9)
    for path in (
        ctlyap.simulate("heavy-ball", worst),
        ctlyap.simulate("heavy-ball", worst, until=9, mu=1, L=25),
    ):
        assert path.in_class and path.points[3:] == pytest.approx(path.points[:-3], abs=1e-9)
    other = ctlyap.simulate("nesterov", worst, x0=[1, 0], until=60, mu=1, L=25)
    assert other.status == "within" and other.measure[-1] < 1e-6
    with pytest.raises(ctlyap.ModelError, match="another model"):
        ctlyap.simulate("gradient-descent", worst)


@pytest.mark.parametrize(
    ("model", "asked", "kind"),
    [
        ("nesterov", {}, "spiral"),
        ("nesterov", {"at": "x", "measure": "gradient"}, "spiral"),
        ("accelerated-proximal-gradient", {}, "spiral"),
        (TWO_CALLS, {}, "spiral"),
        ("heavy-ball", {"params": {"alpha": "cycle(0.11, 0.105)", "beta": 0.75}}, "cycle"),
        ("triple-momentum", {}, "linear"),
        ("forward-backward", {}, "linear"),
    ],
)
def test_the_measure_falls_at_the_attained_rate(model, asked, kind):
    result = ctlyap.best_rate(model, mu=1, L=25, **asked)
    path = ctlyap.simulate(model, ctlyap.worst_case(result, attained=True), until=60)
    assert result.slowest.kind == kind and path.in_class and path.holds is not False
    assert (path.measure[58] / path.measure[2]) ** (1 / 112) == pytest.approx(result.attained, 1e-5)


def test_a_spirals_function_is_in_the_class_at_every_scale():
    f = ctlyap.worst_case(ctlyap.best_rate("nesterov", mu=1, L=9), attained=True).function
    random = np.random.default_rng(0)
    for scale in 10.0 ** random.uniform(-20, 20, 100):
        x, y = scale * (random.normal(size=2) + random.normal(0, 0.2, (2, 2)))
        dx, dg = x - y, f.gradient(x) - f.gradient(y)
        gap = f(x) - f(y) - f.gradient(y) @ dx - dx @ dx / 2 - (dg - dx) @ (dg - dx) / 16
        assert gap >= -1e-9 * scale**2


def test_a_class_of_one_quadratic():
    result = ctlyap.best_rate("heavy-ball", mu=2, L=2, params={"beta": 0.25})
    path = ctlyap.simulate("heavy-ball", ctlyap.worst_case(result, attained=True))
    assert path.measure[1:] == pytest.approx(0.25 * path.measure[:-1])
    with pytest.raises(ctlyap.ModelError, match="about 0"):
        ctlyap.simulate("damped-oscillator", "(x - 1)^2", x0=3, until=1, mu=2, L=2)
    with pytest.raises(ctlyap.ModelError, match="at once"):
        ctlyap.simulate("gradient-descent", "worst-case", mu=1, L=1)


def test_the_commands(cli, tmp_path):
    question = ("heavy-ball", "--mu", 1, "--L", 25)
    found = cli("worst-case", *question, "--plot", "cycle.png", "--json")
    assert (found.code, found.json["status"], found.json["attained"]) == (1, "none", 1)
    assert found.json["components"]["f"]["names"] == ["x[0]", "x[1]", "x[2]", "x*"]
    run = cli("simulate", *question, "--function", "worst-case", "--plot", "path.png", "--json")
    assert run.json["points"][30] == pytest.approx(run.json["points"][0], abs=1e-9)
    assert (tmp_path / "cycle.png").exists() and (tmp_path / "path.png").exists()
    assert "--x0" in cli("simulate", *question, "--function", "x^2", "--until", 3).err
    assert "no slow member" in cli("worst-case", "gradient-flow", "--attained").err
