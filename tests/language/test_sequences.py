"""Coefficients that change with k, and the start from rest."""

import math

import numpy as np
import pytest

from ctlyap import ModelError
from ctlyap.model.setting import prepare

STEP = "x[k+1] = x[k] - h[k]*grad(x[k])"
ROOT = (1 + 5**0.5) / 2


def step_sizes(model, steps=3, **asked):
    setting = prepare(model, L=1, steps=steps, **asked)
    first, coefficient = setting.rest.step, setting.system.dynamics[0, -1]
    return [-float(setting.sequences.at(coefficient, first + n)) for n in range(steps)]


@pytest.mark.parametrize(
    ("model", "params", "sizes"),
    [
        (STEP + "; h[k] = 1/(k + 1)", {}, [1, 1 / 2, 1 / 3]),
        (STEP + "; h[k+1] = 1/sqrt(k + 2)", {}, [1, 2**-0.5, 3**-0.5]),
        (STEP + "; h[0] = 1; h[k+1] = (1 + sqrt(1 + 4*h[k]^2))/2", {}, [1, ROOT, 2.193527085]),
        (STEP + "; h[0] = 0.3; h[k] = h[k-1]/2; h[steps-1] = 7", {}, [0.3, 0.15, 7]),
        (STEP + "; h[steps] = 1; h[k] = 2*h[k+1]", {}, [8, 4, 2]),
        (STEP + "; h[0] = 1.5; h[1] = 2; h[2] = c", {"c": 0.7}, [1.5, 2, 0.7]),
        (STEP + "; a[0] = 1; h[k] = 1/a[k]; a[k+1] = a[k] + h[k]", {}, [1, 1 / 2, 2 / 5]),
        (STEP + "; h[k] = a[steps-k]; a[0] = 0; a[k+1] = a[k] + 1", {}, [3, 2, 1]),
        (STEP, {"h": [1.4, "sqrt(2)", 2]}, [1.4, 2**0.5, 2]),
        (STEP, {"h": np.array([0.1, 0.2, 0.3])}, [0.1, 0.2, 0.3]),
        (STEP, {"h": "[1, 2/L, 3]"}, [1, 2, 3]),
        ("gradient-descent", {"alpha": "cycle(1, 2)/(k + 1)"}, [1, 1, 1 / 3]),
        ("gradient-descent", {"alpha": "min(1, 2/(k + 1))"}, [1, 1, 2 / 3]),
        ("gradient-descent", {"alpha": "1/sqrt(steps)"}, [3**-0.5] * 3),
        ("gradient-descent", {"alpha": "k(k+1) + 1"}, [1, 3, 7]),
        ("silver-steps", {}, [2**0.5, 2, 2**0.5]),
        ("x[k] = x[k-1] - grad(x[k-1])/k", {}, [1, 1 / 2, 1 / 3]),
        (
            r"t_0 = 2; t_{k+1} = t_k^2; x_{k+1} = x_k - \frac{1}{t_k} \nabla f(x_k)",
            {},
            [1 / 2, 1 / 4, 1 / 16],
        ),
    ],
)
def test_the_coefficient_at_each_step(model, params, sizes):
    assert step_sizes(model, params=params) == pytest.approx(sizes)


def test_a_long_recurrence_keeps_its_digits():
    sizes, h = step_sizes(STEP + "; h[0] = 0.5; h[k+1] = h[k] - h[k]^2", steps=2000), 0.5
    for _ in range(1999):
        h -= h * h
    assert math.isclose(sizes[-1], h, rel_tol=1e-12)


@pytest.mark.parametrize(
    ("model", "asked", "message"),
    [
        (STEP, {"params": {"h": [1, 2]}}, "list of 2 numbers"),
        (STEP, {"params": {"h": []}}, "empty"),
        (STEP + "; h[k+1] = h[k]/2", {}, "a first term"),
        (STEP + "; h[1] = 1; h[k+1] = h[k]/2", {}, r"h\[0\] does not follow"),
        (STEP + "; h[0] = 1; h[k+1]^2 - h[k+1] = h[k]^2", {}, "solve a recurrence"),
        (STEP + "; h[0] = 1; h[0] = 2; h[k+1] = h[k]", {}, "defined twice"),
        (STEP + "; h[k] = 1/k", {}, "no value at k = 0"),
        (STEP + "; h[k] = valuation(k, 2)", {}, "n not 0"),
        ("x[k+1] = x[k] - grad(x[k]); x[0] = 1", {}, "no initial values"),
        ("x[k+1] = x[k] - grad(x[k]) + (x[1] - x[k])/9", {}, "an index must be 0"),
        ("x[k+1] = prox(f, k, x[k])", {}, "not positive at k = 0"),
        ("x[k+1] = x[k]*k/(k + 1) - grad(x[k])", {}, "not an equilibrium"),
        ("x[k] = prox(f, 1, z[k]); z[k+1] = (x[0] + x[k])/2", {}, "not where the method starts"),
        ("gradient-descent", {"initial": "|x[k+1]|^2"}, "only the start"),
        ("gradient-descent", {"initial": "gap"}, "distance, value or an expression"),
        ("gradient-descent", {"measure": "gradeint"}, "step or an expression"),
        ("gradient-descent", {"measure": "|x[k] - x[k]|^2"}, "always 0"),
        ("gradient-descent", {"steps": 0}, "from 1 on"),
        ("gradient-flow", {}, "a flow has no steps"),
    ],
)
def test_a_refusal_names_its_cause(model, asked, message):
    with pytest.raises(ModelError, match=message):
        step_sizes(model, **asked)


@pytest.mark.parametrize(
    ("model", "asked", "message"),
    [
        ("ogm-g", {"L": 1}, "give one with --steps"),
        ("gradient-descent", {"L": 1, "params": {"alpha": "cycle(1, 2)/(k + 1)"}}, "need --steps"),
        ("x' = -k*grad(x)", {}, "only a method has a step k"),
        ("halpern", {"classes": {"T": "contractive(1.2)"}}, "at most 1"),
        ("halpern", {"classes": {"T": "nonexpansive&monotone"}}, "is a map"),
        ("gradient-descent", {"L": 1, "classes": {"f": "smooth(k)"}}, "step k|cannot change"),
    ],
)
def test_what_is_refused_for_all_k(model, asked, message):
    with pytest.raises(ModelError, match=message):
        prepare(model, **asked)


@pytest.mark.parametrize("line", ["h[k] = 0.1", "h[k] = cycle(0.1, 0.2)"])
def test_a_sequence_that_does_not_change_is_a_constant(line):
    assert prepare(f"{STEP}; {line}", mu=1, L=10).rest is None


@pytest.mark.parametrize(
    ("model", "step", "starts", "state"),
    [
        ("x[k+1] = x[k] + v[k+1]; v[k+1] = v[k]/2 - grad(x[k])", 0, ("x[0]",), [[0], [1]]),
        ("x[k+1] = x[k] - 2*grad(x[k]) + grad(x[k-1])", 0, ("x[0]",), [[1, 0], [0, 1]]),
        (r"x_{k+1} = (x_0 + k x_k)/(k + 1) - \nabla f(x_k)", 0, ("x[0]",), [[1], [1]]),
        (
            "x[k+1] = prox(f, 1, z[k] - u[k]); z[k+1] = prox(g, 1, x[k+1] + u[k]); "
            "u[k+1] = u[k] + x[k+1] - z[k+1]",
            0,
            ("z[0]", "u[0]"),
            [[0, 1], [1, 0]],
        ),
        (
            "t[1] = 1; t[k+1] = t[k] + 1; x[k] = y[k] - grad(y[k]); "
            "y[k+1] = x[k] + (t[k] - 1)/t[k+1]*(x[k] - x[k-1])",
            1,
            ("x[0]",),
            [[1], [1]],
        ),
    ],
)
def test_the_start_from_rest(model, step, starts, state):
    rest = prepare(model, L=1, steps=2).rest
    assert (rest.step, rest.starts, rest.state.tolist()) == (step, starts, state)
