"""What a report says beside its rate: its range, its V, its members and its reasons."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest

import ctlyap
from ctlyap import ModelError, best_rate, bound, tune, verify

PROX = "x[k+1] = prox(f, 0.7, x[k])"


def test_the_start_at_a_pole_is_in_the_users_variables():
    found = best_rate("x'' + 3/t*x' + grad(x)'/t + grad(x) = 0")
    assert found.bound.endswith("V(0) = 2*|x|^2 + 2*<x, grad(x)> + 0.5*|grad(x)|^2 at t = 0")
    assert "finite limits at t = 0" in str(found)


@pytest.mark.parametrize(
    ("ask", "first"),
    [
        (lambda: best_rate("x' = -grad(x)/t; z' = (x - z)/t", mu=1, at="z"), "1"),
        (lambda: verify("x' = -grad(x)/t", "t^2*f(x)", mu=1), "1"),
        (lambda: verify("x' = -grad(x)/(t - 2)", "(t - 2)^2*f(x)", mu=1, start=2), "3"),
        (lambda: verify("x' = -grad(x)/t", "f(x)", mu=1, rate="2/t"), "1"),
        (lambda: best_rate("x' = -0.3*grad(x)/t", mu=2.5), "1"),
        (lambda: best_rate("x' = -grad(x)/sqrt(t)"), "0"),
        (lambda: best_rate("nesterov-flow"), "0"),
        (lambda: best_rate("x' = -grad(x); z' = (x - z)/t", at="z"), "0"),
    ],
)
def test_a_bound_starts_at_a_pole_only_if_paths_can(ask, first):
    found = ask()
    assert f"<= V({first})/" in found.bound
    assert f"V({first}) = 0 " not in found.bound


def test_a_cycle_names_its_steps_and_its_iterates():
    steps = {"alpha": "cycle(0.13, 0.25)"}
    found = best_rate("gradient-descent", mu=1, L=10, params=steps, history=1)
    assert ctlyap.check(found.proof).theorem["bound"].endswith("for k = 1, 3, 5, ...")
    steps = {"alpha": "cycle(0.3, 0.5, 0.4)", "beta": 0.3}
    found = best_rate("heavy-ball", L=1, params=steps, history=1)
    assert found.bound.endswith("among x[1], x[4], ..., x[k], or by their average")


@pytest.mark.parametrize(
    ("weight", "bias", "variance"),
    [
        ("exp(-t/10)", -math.inf, -math.inf),
        ("exp(-sqrt(t + 1))", -math.inf, -math.inf),
        ("1/(t + 1)", -1, -1),
        ("1", 0, 0),
    ],
)
def test_a_bound_that_grows_does_not_vanish(weight, bias, variance):
    found = bound("sgd-flow", params={"h": "1/(t+1)"}, lyapunov=f"{weight}*|x|^2")
    assert (found.status, found.vanishes) == ("proved", False)
    assert (found.bias_exponent, found.variance_exponent) == (bias, variance)
    assert found.to_json()["bias_exponent"] <= 0


def test_the_reports_names_avoid_the_users():
    found = bound("x' = -grad(x) + sigma*noise", mu=1, L=3, params={"sigma": 0.5})
    assert found.bound.endswith("sigma_noise^2*0.1875*(1 - exp(-2*t))")
    found = best_rate("X' = V; V' = -2*V - grad(X)", mu=1)
    assert found.bound == "f(X(t)) - f* <= 9*V1(0)*exp(-4/3*t)"
    found = best_rate("x'' + w*x' + grad(x)' + grad(x) = 0", mu=1, params={"w": 2})
    assert "where w1 = x' + grad(x)" in str(found.lyapunov)


def pasted(model, **asked):
    """The verdict of `verify` on the printed V, with the printed rate and first time."""
    noisy = "sgd" in model
    found = (bound if noisy else best_rate)(model, **asked)
    assert found.status == "proved"
    line = re.search(r"(?ms)^  V +(.*?)^  \w", str(found))[1]
    asked = {name: value for name, value in asked.items() if name != "history"}
    if not noisy and found.kind in ("geometric", "exponential"):
        asked["rate"] = found.exact_rate
    if since := re.search(r"for t >= (\d+)", found.bound):
        asked["start"] = since[1]
    return verify(model, line, **asked)


@pytest.mark.parametrize("constants", [{"mu": 1, "L": 10}, {"mu": 3.7e-5, "L": 4.13e-4}], ids=str)
def test_the_printed_function_of_the_catalogue_is_proved(classic, constants):
    assert pasted(classic, **constants).status == "proved"


def test_the_printed_function_of_a_map_is_proved():
    assert pasted("halpern").status == "proved"


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("x'' + 3*x' + 2*grad(x) = 0", {"mu": 1}),
        ("nesterov", {"mu": 1, "L": 2e8}),
        ("nesterov", {"mu": 2, "L": 2}),
        ("nesterov-flow", {"mu": 0.5, "L": 2, "params": {"r": 4}}),
        ("nesterov-flow", {"params": {"r": 2}}),
        ("restarted-nesterov", {"mu": 1, "L": 10, "params": {"N": 1}}),
        ("subspace-search", {"mu": 1, "L": 10, "history": 2}),
        ("proximal-gradient", {"L": 371.3}),
        ("gradient-descent", {"mu": 1, "L": 9, "params": {"alpha": "cycle(.1, .2)"}, "history": 1}),
        ("x'' + x' + grad(x + 0.3*x') = 0", {"mu": 0.7}),
        ("x'' + 3/t*x' + grad(x)'/t + grad(x) = 0", {}),
        ("x' = -(2 + 1/(t + 1))*grad(x)", {"mu": 1}),
        (
            "x[k+1] = prox(g, cycle(2, 1), x[k] - cycle(2, 1)*grad(x[k]))",
            {"L": 1.1, "mu": 0.1, "measure": "value"},
        ),
        (
            "x[k+1] = x[k] + (x[k] - x[k-1])/2 - 1e12*(grad(x[k]) + grad(x[k-1])/5)",
            {"mu": 1e-14, "L": 1e-12},
        ),
    ],
)
def test_any_printed_function_is_proved(model, asked):
    assert pasted(model, **asked).status == "proved"


@pytest.mark.parametrize(
    ("model", "asked", "most"),
    [
        ("gradient-descent", {"L": 1, "params": {"alpha": "cycle(1.014114938, 1)"}}, 3),
        ("gradient-descent", {"L": 1, "params": {"alpha": 1.014114938}}, 5),
        ("nesterov", {"mu": 1, "L": 10}, 7),
        ("x'' + 3*x' + 2*grad(x) = 0", {"mu": 1}, 2),
    ],
)
def test_the_printed_function_is_short(model, asked, most):
    numbers = re.findall(r"(?<![\w^-])[0-9.]+", str(best_rate(model, **asked).lyapunov))
    assert max(len(number.replace(".", "").strip("0")) for number in numbers) <= most


def test_the_printed_function_bounds_the_measure():
    found = best_rate("x'' + 3*x' + 2*grad(x) = 0", mu=1)
    at = {"f(x)": Fraction(1, 2), "|x|^2": 1, "<x, x'>": -2, "|x'|^2": 4}
    functions = found.theorem["claim"]["V"], found.theorem["second_stage"]["W"]
    level = max(sum(Fraction(c) * at[term] for c, term in terms) for terms in functions)
    assert Fraction(found.theorem["claim"]["constant"]) * level >= Fraction(1, 2)


@pytest.mark.parametrize(
    ("model", "V"),
    [
        (PROX, "|grad(x[k+1])|^2"),
        (PROX, "|grad(x[k])|^2"),
        (PROX, "|x[k+1] - x[k]|^2"),
        ("x[k+1] = resolvent(A, 0.7, x[k])", "|A(x[k+1])|^2"),
        ("y[k] = prox(f, 0.7, x[k]); x[k+1] = y[k]", "|grad(y[k])|^2"),
        ("y[k] = prox(f, 0.7, x[k]); x[k+1] = y[k]", "|grad(x[k+1])|^2"),
        ("x[k+1] = prox(f, cycle(0.7, 2), x[k])", "|grad(x[k+1])|^2"),
    ],
)
def test_an_output_at_a_proximal_point_is_the_steps_own(model, V):
    assert verify(model, V).status == "proved"


def test_a_value_alone_does_not_put_off_the_first_step():
    assert verify(PROX, "f(x[k]) + |x[k]|^2").claim == "V >= 0 and V[k+1] <= V[k]"
    assert verify(PROX, "|grad(x[k])|^2").claim.endswith("for k >= 1")


def test_a_function_is_not_judged_before_the_first_step():
    model = "x[k+1] = x[k] - grad(x[k])/L; z[k] = (x[k] + x[k-1])/2"
    found = verify(model, best_rate(model, L=4).lyapunov, L=4)
    assert found.status == "proved"
    assert ctlyap.check(found.certificate).status == "proved"


@pytest.mark.parametrize(
    ("model", "params", "weight"),
    [("heavy-ball", {}, 0), ("gradient-descent", {"alpha": "cycle(0.1, 0.5)"}, 1)],
)
def test_a_counterexample_has_the_steps_of_the_given_function(model, params, weight):
    V = "|x[k]|^2" + " + |x[k-1]|^2" * weight
    found = verify(model, V, mu=1, L=9, params=params).counterexample
    x = {name: np.array(vector) for name, vector in found.vectors.items()}
    if weight:  # At k = 1 the step is 0.5, and then 0.1.
        assert x["x[k+1]"] == pytest.approx(x["x[k]"] - 0.5 * x["grad(x[k])"])
        x["x[k+1]"], x["x[k]"] = (
            np.r_[x["x[k+1]"], x["x[k+1]"] - 0.1 * x["grad(x[k+1])"]],
            np.r_[x["x[k]"], x["x[k-1]"]],
        )
    assert x["x[k+1]"] @ x["x[k+1]"] - x["x[k]"] @ x["x[k]"] == pytest.approx(found.violation)


def test_a_claim_says_what_it_leaves_out():
    assert verify("sgd-flow", "f(x)", mu=1).claim.endswith("without the noise")
    found = verify("douglas-rachford", "|z[k] - x*|^2", mu=1, L=4)
    assert "its own value at the solution" in found.claim


def test_two_subgradients_at_one_point_refute_nothing():
    model = "x[k+1] = prox(f, 1, x[k]); z[k+1] = z[k] + (x[k+1] - z[k])/2 + grad(x[k+1])"
    assert verify(model, "|x[k+1] - x[k] + grad(x[k+1])|^2").status != "refuted"


@pytest.mark.parametrize(
    ("model", "asked"), [("x[k+1] = resolvent(A, 1, x[k])", {}), ("extragradient", {"L": 1})]
)
def test_a_flat_member_is_not_called_divergent(model, asked):
    found = best_rate(model, measure="distance", **asked)
    assert found.status == "none"
    assert "every point is a solution" in found.reason
    assert "does not converge" not in found.reason


@pytest.mark.parametrize(
    ("classes", "reason"),
    [
        ("convex&lipschitz(1)", "Huber function with curvature 100 and slope 1"),
        ("strongly-convex(1)&lipschitz(1)", "no V of this form"),
        ("convex", "does not converge on f = 100*|x|^2/2"),
    ],
)
def test_a_cited_member_is_in_the_class(classes, reason):
    assert (
        reason
        in best_rate("gradient-descent", classes={"f": classes}, params={"alpha": 0.1}).reason
    )


def test_only_a_member_makes_a_rate_tight():
    assert "f = 1/3*|x|^2/2 attains" in best_rate("gradient-descent", mu="1/3", L=10).reason
    assert not best_rate("proximal-point", classes={"f": "strongly-convex(1)&lipschitz(1)"}).tight


def test_a_closed_form_cites_a_member_of_the_class_that_was_asked_for():
    assert "f = 4*|x|^2/2" in best_rate("x'' + grad(x) = 0", mu=4, closed_form=True).reason


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("douglas-rachford", {"L": 1, "params": {"gamma": 1}, "measure": "distance"}),
        ("gradient-flow", {"measure": "distance"}),
        ("gradient-descent", {"classes": {"f": "pl(1)&smooth(10)"}, "measure": "distance"}),
    ],
)
def test_another_measure_or_point_with_a_rate_is_named(model, asked):
    found = best_rate(model, **asked)
    measure, at = re.search(r"but --measure (\w+) --at (\w+) gives", found.reason).groups()
    assert found.status == "none"
    assert best_rate(model, **asked | {"measure": measure, "at": at}).status == "proved"


@pytest.mark.parametrize(
    ("model", "status"),
    [
        ("x'' + 1e-7/t*x' + grad(x) = 0", "undecided"),
        ("x'' + 1e-30/(t + 1)*x' + grad(x) = 0", "undecided"),
        ("x'' + x'/t^2 + grad(x) = 0", "none"),
        ("x'' - x'/t + grad(x) = 0", "none"),
    ],
)
def test_a_search_that_stopped_is_undecided(model, status):
    assert best_rate(model).status == status


@pytest.mark.parametrize(
    ("model", "over", "asked", "best"),
    [
        ("proximal-point", {"gamma": (0.1, 10)}, {}, 10),  # R²/(2γk)
        ("gradient-descent", {"alpha": (0, 0.2)}, {"L": 4}, 0.2),  # R²/(2αk)
        ("gradient-descent", {"alpha": (0, "1/L")}, {"L": 3e7}, 1 / 3e7),
        ("x' = -t^a*grad(x)", {"a": (-0.5, 0.5)}, {}, 0.5),  # The power 1 + a.
        ("nesterov-flow", {"r": (1, 8)}, {}, 3),  # (r − 1)R²/t²
    ],
)
def test_equal_powers_are_ranked_by_their_constant(model, over, asked, best):
    (value,) = tune(model, over, **asked).parameters.values()
    assert value == pytest.approx(best, rel=0.01)


def test_brackets_about_a_product_are_kept():
    found = best_rate("x' = -(mu(t+1))^(-1)*grad(x)", mu=4)
    assert (found.kind, found.rate) == ("polynomial", 2)
    assert "x' = -(mu*(t + 1))^(-1)*grad(x)" in str(found)


@pytest.mark.parametrize(
    "model",
    [
        "v ← β v + ∇f(x_k); x_{k+1} ← x_k − α v",
        "v = beta*v + grad(x[k]); x[k+1] = x[k] - alpha*v",
        "v_k ← β v_k + ∇f(x_k); x_{k+1} ← x_k − α v_k",
        "x_{k+1} ← x_k − α v; v ← β ∇f(x_k)",
        "u = v; v = beta*u + grad(x[k]); x[k+1] = x[k] - alpha*v",
    ],
)
def test_an_update_in_place_is_refused(model):
    with pytest.raises(ModelError, match=r"\w\[k\] for the old one and \w\[k\+1\] for the new"):
        best_rate(model, mu=1, L=10, params={"alpha": 0.05, "beta": 0.5})


@pytest.mark.parametrize(
    "model",
    [
        "g ← ∇f(x_k); x_{k+1} ← x_k − g/10",
        "x_{k+1} ← x_k − ∇f(x_{k+1})/9",
        "y[k] = x[k] + (x[k] - y[k]); x[k+1] = y[k] - grad(y[k])/10",
    ],
)
def test_an_assignment_or_an_implicit_step_is_read(model):
    assert best_rate(model, mu=1, L=10).rate == pytest.approx(0.9)


@pytest.mark.parametrize(
    "model",
    [
        "g ← ∇f(x); x_k ← x_{k-1} − 0.5 g",
        "v_{k+1} ← 0.5 v_k + ∇f(x_k); x_{k+1} ← x_k − 0.1 v",
    ],
)
def test_a_missing_index_is_refused(model):
    with pytest.raises(ModelError, match="its old or its new value"):
        best_rate(model, mu=1, L=10)


@pytest.mark.parametrize(
    "step",
    [
        "h^2(t)",
        "h²(t + 1)",
        r"\sqrt{h}(t)",
        "(1 + h)(t)",
        "h(1)",
        "t^1/2",
        "t^-1/2",
        "1/(t + 1)^2/3*",
        r"1\frac{1}{2}",
    ],
)
def test_a_step_with_two_meanings_is_refused(step):
    with pytest.raises(ModelError, match=r"ambiguous|unclear|may be"):
        best_rate(f"x' = -{step} grad(x) - h*grad(x); h = 1/t", mu=1)


def test_an_answer_without_a_proof_echoes_the_question():
    assert "x' = (mu*(t + 1))*grad(x)" in str(best_rate("x' = mu(t + 1)grad(x)", mu=1))
    assert "V         -2*|x|^2" in str(verify("gradient-flow", "-2‖x‖²"))


def test_a_reason_says_when_it_starts_to_hold():
    assert best_rate("x' = -grad(x)/(1 - t)^2", mu=1).reason.startswith("from t = 2 on")


def test_a_constant_that_nothing_uses_is_refused():
    model = "x[k+1] = resolvent(A, g, x[k] - g*B(x[k]))"
    asked = {"classes": {"B": "strongly-monotone(1)&lipschitz(2)"}, "L": 2}
    with pytest.raises(ModelError, match="nothing uses --mu or --L"):
        best_rate(model, mu=1, L=2, params={"g": 0.1})
    with pytest.raises(ModelError, match="nothing uses --mu,"):
        best_rate(model, mu=1, params={"g": "1/L^2"}, **asked)
    assert best_rate(model, params={"g": "1/L^2"}, **asked).status == "proved"
    assert ctlyap.sweep(model, {"g": "0.1:1/L^2:2"}, jobs=1, **asked).best == 1
    assert best_rate("forward-backward", mu=1, L=2).rate == pytest.approx(0.75**0.5)


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        # Comparing the subproblem's value with that at x* gives the rate 1/2.
        ("proximal-point", {"classes": {"f": "quadratic-growth(0.3)"}, "params": {"gamma": 10}}),
        ("proximal-point", {"classes": {"f": "pl(0.5)"}}),
        (
            "proximal-gradient",
            {"mu": 2, "L": 2.5, "classes": {"g": "weakly-convex(1.5)"}, "params": {"gamma": 0.7}},
        ),
    ],
)
def test_a_prox_that_may_be_nonconvex_rules_nothing_out(model, asked):
    found = best_rate(model, **asked)
    assert found.status == "undecided"
    assert "nonconvex" in found.reason


@pytest.mark.parametrize(("gamma", "status"), [(0.4, "refuted"), (1, "undecided")])
def test_only_a_true_prox_refutes(gamma, status):
    asked = {"classes": {"f": "weakly-convex(2)"}, "params": {"gamma": gamma}}
    assert verify("proximal-point", "|x[k] - x[k-1]|^2", **asked).status == status


def test_a_weakly_convex_member_with_a_prox_is_cited():
    asked = {"classes": {"g": "weakly-convex(1.5)"}, "params": {"gamma": 0.6}}
    assert "g = -1.5*|x|^2/2" in best_rate("proximal-gradient", mu=2, L=2.5, **asked).reason


def test_a_ray_says_when_the_class_is_not_exact():
    params = {"alpha": 0.6, "beta": 0.8}
    found = best_rate("heavy-ball", classes={"f": "pl(0.5)&smooth(2.5)"}, params=params)
    assert found.status == "none"
    assert "not exact" in found.reason


def test_a_mu_that_was_never_given_is_echoed():
    model = r"v_{k+1} = \mu v_k - 0.7\nabla f(x_k); x_{k+1} = x_k + v_{k+1}"
    assert "with mu = 0" in str(best_rate(model, L=2.5))


def test_json_says_how_the_steps_of_v_were_moved():
    found = verify("gradient-descent", "|x[k+1]|^2", mu=0.3, L=2.5, rate=0.9).to_json()
    assert (found["lyapunov"], found["index"][-3:]) == ("|x[k]|^2", "k-1")
