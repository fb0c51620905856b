"""`simulate` on methods that change with k, on maps and with each measure, against plain loops."""

import math

import numpy as np
import pytest

import ctlyap

CURVATURES, X0 = np.array([1.0, 0.07]), np.array([1.0, -2])
TURN = np.array([[0.6, -0.8], [0.8, 0.6]])


def descent(sizes):
    path = [X0]
    for size in sizes:
        path.append(path[-1] * (1 - size * CURVATURES))
    return np.array(path)


def squares(rows):
    return np.sum(rows**2, axis=1)


def test_a_list_of_steps_is_bounded_at_its_end():
    sizes = [math.sqrt(2), 2, math.sqrt(2)]
    path = ctlyap.simulate(
        "gradient-descent", CURVATURES, x0=X0, until=3, L=1, params={"alpha": sizes}
    )
    assert path.points == pytest.approx(descent(sizes))
    assert np.isnan(path.bound[:3]).all()
    assert path.bound[3] == pytest.approx(0.04691816 * 5, rel=1e-6)
    assert path.status == "within"


def test_a_measure_that_needs_a_step_beyond_the_list_is_left_out():
    sizes = [1, 1.5, 0.5]
    asked = {"x0": X0, "L": 1, "params": {"alpha": sizes}, "measure": "step"}
    path = ctlyap.simulate("gradient-descent", CURVATURES, until=3, **asked)
    assert path.measure[:3] == pytest.approx(squares(np.diff(descent(sizes), axis=0)))
    assert path.to_json()["measure"][3] is None
    assert path.status == "unbounded"
    with pytest.raises(ctlyap.ModelError, match="a list of 3 numbers"):
        ctlyap.simulate("gradient-descent", CURVATURES, until=4, **asked)


def test_until_is_the_number_of_steps_in_the_coefficients():
    """The optimized gradient method's last step makes x²/2 a worst case."""
    path = ctlyap.simulate("ogm", "x^2/2", x0=3, until=5, L=1)
    assert path.measure[5] == pytest.approx(path.bound[5], rel=1e-5)
    with pytest.raises(ctlyap.ModelError, match="has 4 steps"):
        ctlyap.simulate("ogm", "x^2/2", x0=3, until=5, L=1, steps=4)


def test_the_initial_value_is_measured_from_a_moved_minimum():
    path = ctlyap.simulate("ogm-g", "(x - 2)^2/2 + 7", x0=5, until=4, L=1)
    assert path.bound[4] == pytest.approx(path.certificate.safe_constant * 4.5)
    assert path.measure[4] == pytest.approx(path.bound[4], rel=1e-5)


def test_a_stored_bound_is_not_drawn_for_another_start():
    proof = ctlyap.best_rate("fast-gradient", L=1, steps=4)
    asked = {"x0": X0, "until": 4, "certificate": proof, "L": 1}
    assert ctlyap.simulate("fast-gradient", CURVATURES, **asked).status == "within"
    moved = ctlyap.simulate("fast-gradient", CURVATURES, start={"x[k-1]": [9, 9]}, **asked)
    assert moved.status == "unbounded"
    assert "at rest" in moved.notes[0]


@pytest.mark.parametrize(
    "T",
    [
        TURN,
        lambda x: TURN @ x,
        "0.6*x1 - 0.8*x2, 0.8*x1 + 0.6*x2",
        "[(3*x1-4*x2)/5, (4*x1+3*x2)/5]",
    ],
)
def test_a_map_is_given_as_itself(T):
    path = ctlyap.simulate("halpern", T, x0=X0, until=6, steps=6)
    x = X0
    for k in range(6):
        x = (X0 + (k + 1) * TURN @ x) / (k + 2)
    assert path.points[6] == pytest.approx(x)
    assert path.measure[6] == pytest.approx(np.sum((x - TURN @ x) ** 2))
    assert path.status == "within"


def test_a_map_in_one_variable_has_its_fixed_point_found():
    asked = {"x0": 3, "until": 9, "classes": {"T": "contractive(0.5)"}}
    path = ctlyap.simulate("x[k+1] = T(x[k])", "(cos(x) + max(1, 0))/2", **asked)
    assert 2 * path.minimiser == pytest.approx(np.cos(path.minimiser) + 1)
    assert path.status == "within"
    assert ctlyap.simulate("x[k+1] = T(x[k])", "0.6*x", **asked).status == "outside"
    with pytest.raises(ctlyap.ModelError, match="each coordinate"):
        ctlyap.simulate("x[k+1] = T(x[k])", "x, x", **asked)


@pytest.mark.parametrize(
    ("measure", "along"),
    [
        ("gradient", lambda x: squares(x * CURVATURES)[:-1]),
        ("step", lambda x: squares(np.diff(x, axis=0))),
        ("f(x[k+1]) + |x[k]|^2", lambda x: x[1:] ** 2 @ CURVATURES / 2 + squares(x[:-1])),
    ],
)
def test_each_measure_is_shown_below_its_geometric_bound(measure, along):
    asked = {"mu": 0.07, "L": 1, "measure": measure}
    path = ctlyap.simulate("gradient-descent", CURVATURES, x0=X0, until=8, **asked)
    assert path.measure == pytest.approx(along(descent([1] * 9)))
    assert path.status == "within"
    assert path.bound[2:] / path.bound[1:-1] == pytest.approx([0.93**2] * 7)


def test_a_flow_shows_its_measure():
    asked = {"mu": 0.07, "L": 1, "measure": "gradient"}
    path = ctlyap.simulate("gradient-flow", CURVATURES, x0=X0, until=3, **asked)
    exact = squares(CURVATURES * X0 * np.exp(-np.outer(path.times, CURVATURES)))
    assert path.measure == pytest.approx(exact, rel=1e-6)
    assert path.status == "within"


def test_the_command_takes_a_map_and_draws_one_bound(cli, tmp_path):
    asked = ["--function", "T=-x2,x1", "--x0", "1,2", "--until", 5, "--steps", 5]
    done = cli("simulate", "halpern", *asked, "--plot", "path.png")
    assert done.code == 0
    assert "|x[k] - T(x[k])|^2" in done.out
    assert (tmp_path / "path.png").exists()


def test_the_bound_from_rest_is_drawn_for_every_k():
    """Halpern's 4/(k + 1)² is attained by a reflection, at each even k."""
    path = ctlyap.simulate("halpern", "6 - x", x0=1, until=40)
    assert path.bound[1:] == pytest.approx(4 * 2**2 / path.times[1:] ** 2)
    assert path.measure[::2] == pytest.approx(4 * 2**2 / (path.times[::2] + 1) ** 2)
    assert path.status == "within"


def test_another_start_is_bounded_through_V():
    start = {"x[k-1]": [30, -40]}
    path = ctlyap.simulate("fast-gradient", CURVATURES, x0=X0, until=30, L=1, start=start)
    assert path.measure[1] > 2 * X0 @ X0
    assert path.status == "within"
    assert "not at rest" in path.notes[0]


def test_a_model_without_a_rate_is_still_run():
    path = ctlyap.simulate("silver-steps", CURVATURES, x0=X0, until=3, L=1)
    assert path.points == pytest.approx(descent([math.sqrt(2), 2, math.sqrt(2)]))
    assert path.status == "unbounded"


def test_a_V_in_k_has_a_worst_case_at_each_step():
    proof = ctlyap.verify("gradient-descent", "k*f(x[k]) + |x[k]|^2/2", L=1)
    worst = ctlyap.worst_case(proof, time=5)
    f, x = worst.function, worst.states["x[k]"]
    later = x - f.gradient(x)
    assert 5 * f.value(x) + x @ x / 2 == pytest.approx(1)
    assert 6 * f.value(later) + later @ later / 2 == pytest.approx(1 - worst.slack, abs=1e-6)
    assert "at k = 5" in str(worst)
    with pytest.raises(ctlyap.ModelError, match="whole number"):
        ctlyap.worst_case(proof, time=2.5)
