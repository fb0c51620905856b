"""The sentences about a gradient, a step, an expression and a map, held against real runs."""

import numpy as np
import pytest

import ctlyap
from ctlyap.checker import statement

DESCENT = {"mu": 1, "L": 10}


@pytest.mark.parametrize(
    ("model", "keywords", "left", "right"),
    [
        (
            "proximal-gradient",
            DESCENT | {"measure": "gradient"},
            "|grad(x[k]) + grad(g, x[k])|^2",
            "^(2*(k - 1)) for k >= 1",
        ),
        (
            "x[k+1] = x[k] - cycle(0.1, 0.15)*grad(x[k])",
            DESCENT | {"measure": "step"},
            "|x[k+1] - x[k]|^2",
            "for k = 0, 2, 4, ...",
        ),
        (
            "gradient-descent",
            DESCENT | {"measure": "<z[k], x[k]>, where z[k] = x[k] - grad(x[k])/5"},
            "<z[k], x[k]>",
            "where z[k] = x[k] - grad(x[k])/5, taking x* = 0 and f* = 0",
        ),
        (
            "damped-oscillator",
            {"mu": 1, "measure": "|x'|^2 + f(x)"},
            "|x'|^2 + f(x)",
            "*V(0)*exp(-4/3*t), taking x* = 0 and f* = 0",
        ),
        (
            "x' = T(x) - x",
            {"classes": {"T": "contractive(0.5)"}, "measure": "gradient"},
            "|x(t) - T(x(t))|^2",
            "*V(0)*exp(-t)",
        ),
    ],
)
def test_the_sentence_names_the_measure(model, keywords, left, right):
    result = ctlyap.best_rate(model, **keywords)
    assert result.bound.startswith(f"{left} <= ")
    assert result.bound.endswith(right)
    assert ("max(V" in result.bound) == left.startswith("<")
    assert result.theorem["version"] == (6 if result.constant else 4)
    assert ctlyap.check(result.theorem).status == "proved"
    assert r"\le" in ctlyap.proof_text(result.certificate, latex=True)


def test_a_step_is_bounded_at_the_iterate_that_is_named():
    """On A(x) = x the proximal point method halves x, so V and the bound can be worked out."""
    model, classes = "x[k+1] = resolvent(A, 1, x[k])", {"A": "strongly-monotone(1)"}
    result = ctlyap.best_rate(model, classes=classes, measure="step")
    assert result.lyapunov.vectors == ("x[k-1]", "A(x[k])", "A(x[k+1])")
    assert result.bound.startswith("|x[k+1] - x[k]|^2 <= ")
    assert "V[1]" in result.bound and result.bound.endswith("^(2*(k - 1)) for k >= 1")
    x = 0.5 ** np.arange(3)
    V = x @ np.array(result.lyapunov.P, dtype=float) @ x
    assert (x[2] - x[1]) ** 2 <= float(result.theorem["claim"]["constant"]) * V


def test_a_map_has_a_fixed_point_and_brackets_around_its_output():
    result = ctlyap.best_rate("x[k+1] = (x[k] + T(x[k]))/2", classes={"T": "contractive(0.5)"})
    lines = dict(statement.checked_lines(result.theorem))
    assert lines["system"] == "x[k+1] = x[k] - 1/2*(x[k] - T(x[k]))"
    assert lines["V"].endswith("taking x* = 0, where x* is a fixed point")
    assert "- (p - T(p)) + (q - T(q))|^2 >= 0" in ctlyap.proof_text(result.certificate)
