"""However a method is spelled, its start, its measure and its steps are those that are meant."""

import numpy as np
import pytest

import ctlyap
from ctlyap import checker


def constant(model, steps=3, **asked):
    return ctlyap.best_rate(model, steps=steps, **asked).constant


@pytest.mark.parametrize(
    ("named", "plain"),
    [
        (
            "g[k] = grad(x[k]); x[k+1] = x[k] - 0.3*(2*g[k] - g[k-1])",
            "x[k+1] = x[k] - 0.3*(2*grad(x[k]) - grad(x[k-1]))",
        ),
        ("g[k+1] = grad(x[k+1]); x[k+1] = x[k] - g[k]", "x[k+1] = x[k] - grad(x[k])"),
        (
            "d[k] = grad(f, x[k]); x[k] = prox(g, 1, x[k-1] - d[k-1])",
            "x[k+1] = prox(g, 1, x[k] - grad(f, x[k]))",
        ),
        (
            "d[k] = grad(f, x[k]); x[k+1] = prox(g, 1/3, x[k] - (2*d[k] - d[k-1])/3)",
            "x[k+1] = prox(g, 1/3, x[k] - (2*grad(f, x[k]) - grad(f, x[k-1]))/3)",
        ),
    ],
)
def test_a_name_for_a_gradient_changes_nothing(named, plain):
    assert constant(named, L=1) == pytest.approx(constant(plain, L=1), rel=2e-6)


def test_the_report_says_what_rest_is():
    found = ctlyap.best_rate("heavy-ball", mu=1, L=4, steps=2)
    assert "x[-1] = x[0]" in str(found)
    assert "x[-1] = x[0]" in " ".join(ctlyap.proof_text(found.certificate).split())


def test_an_earlier_output_that_no_step_needs_is_still_checked():
    model = "x[k+1] = x[k] - grad(x[k]) + k*grad(x[k-1])/(2*k + 2)"
    found = ctlyap.best_rate(model, L=1, steps=1)
    assert found.constant == pytest.approx(1 / 6)
    assert "f(x[1]) - f*" in found.bound


def test_a_bound_on_one_of_several_functions_names_its_tangent():
    found = ctlyap.best_rate("proximal-gradient", L=1, steps=2, measure="f(x[k]) - f(x*)")
    assert "tangent" in found.bound


def test_a_bound_without_a_known_limit_is_not_said_to_stall():
    model = "x[k+1] = prox(f, A[k], x[k]); A[0] = 1; A[k+1] = 2*A[k]"
    found = ctlyap.verify(model, lyapunov="(A[k] - 1)*f(x[k]) + |x[k]|^2/2")
    assert "it is not proved that this bound tends to 0" in str(found)


def test_a_list_is_read_from_its_first_entry():
    sizes = {"L": 1, "steps": 2, "params": {"h": [1, 1.5]}}
    assert constant("x[k] = x[k-1] - h[k-1]*grad(x[k-1])", **sizes) == pytest.approx(1 / 12)
    with pytest.raises(ctlyap.ModelError, match="counts from 0"):
        constant("x[k] = x[k-1] - h*grad(x[k-1])", **sizes)


def test_the_gradient_is_taken_at_the_measured_variable():
    averaged = "x[k+1] = prox(f, 1, x[k]); z[k+1] = z[k] + (x[k+1] - z[k])/(k + 1)"
    assert ctlyap.best_rate(averaged, steps=3, at="z", measure="gradient").status == "none"


def test_a_value_by_its_expression():
    assert constant("proximal-point", steps=2, measure="f(x[k])") == pytest.approx(1 / 8)


def test_a_bound_from_the_values_alone():
    assert constant("line-search", steps=2, initial="value") == pytest.approx(1)


def test_points_that_may_be_no_run_say_so():
    found = ctlyap.best_rate("line-search", mu=1, L=10, steps=1)
    assert "may be no run" in ctlyap.worst_case(found).to_json()["caution"]


def test_a_sweep_has_one_measure():
    found = ctlyap.sweep("forward", {"mu": [0, 0.5]}, L=1, params={"gamma": 0.2}, steps=2, jobs=1)
    measure = found.to_json()["measure"]
    assert f"measure: {measure}" in str(found)
    asked = {"L": 1, "params": {"gamma": 0.2}, "steps": 2, "measure": measure}
    assert found.constant.tolist() == [constant("forward", mu=mu, **asked) for mu in (0, 0.5)]


def test_a_sweep_does_not_change_its_measure_for_one_cell():
    assert ctlyap.sweep("line-search", {"L": [1]}, jobs=1).status.tolist() == ["none"]


@pytest.mark.parametrize("first", ["t[-1] = 1; t[0] = 1", "t[-1] = 0"])
def test_a_sequence_with_a_term_before_the_first_step(first):
    model = (
        f"{first}; t[k+1] = (1 + sqrt(1 + 4*t[k]^2))/2; x[k+1] = y[k] - grad(y[k]); "
        "y[k] = x[k] + (t[k-1] - 1)/t[k]*(x[k] - x[k-1])"
    )
    found = ctlyap.best_rate(model, L=1, at="x")
    assert (found.rate, found.constant) == (2, 2)
    assert checker.check(found.theorem).status == "proved"
    early = found.theorem | {
        "system": found.theorem["system"]
        | {"sequence": found.theorem["system"]["sequence"] | {"index": 3}}
    }
    assert checker.check(early).status == "refuted"


def test_a_step_that_divides_by_zero_is_refused():
    with pytest.raises(ctlyap.ModelError, match="divides by zero at k = 20"):
        ctlyap.best_rate("gradient-descent", L=1, params={"alpha": "1 + 1/(k - 20)"})


def test_the_power_does_not_depend_on_the_units():
    model = (
        "y[k] = (k*x[k] + 2*z[k])/(k + 2); z[k+1] = z[k] - (k + 1)/(2*L)*grad(y[k]); "
        "x[k+1] = y[k] - grad(y[k])/L"
    )
    found = ctlyap.best_rate(model, L=1e4, at="x")
    assert (found.rate, found.constant) == (2, 2e4)


def test_a_printed_function_that_contracts_is_proved():
    asked = {"mu": 0.1, "L": 1}
    found = ctlyap.best_rate("fast-gradient", **asked)
    again = ctlyap.verify("fast-gradient", found.lyapunov, rate=found.exact_rate, start=1, **asked)
    assert again.bound.startswith("f(x[k]) - f* <=")


def test_tuning_compares_proved_constants():
    """The constant is 1/(λ(1 − λ))."""
    found = ctlyap.tune("krasnoselskii-mann", {"lambda": (0.2, 0.9)})
    assert found.constant == pytest.approx(4, rel=0.01)


def test_an_array_is_a_list_in_a_sweep(tmp_path):
    asked = {"params": {"alpha": np.array([0.5, 0.5])}, "steps": 2, "out": tmp_path / "a.csv"}
    assert ctlyap.sweep("gradient-descent", {"L": [2]}, jobs=1, **asked).constant == pytest.approx(
        0.2
    )
