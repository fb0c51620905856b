"""Both checks against second stages and constants from rest whose claims were made stronger."""

from functools import cache

import pytest

import ctlyap
from ctlyap import checker
from ctlyap.checker import statement

DESCENT = {"mu": 1, "L": 10}
REDUCED = "x[k+1] = (x[k] + y[k])/2 - grad(y[k])/10; y[k+1] = x[k+1]"
QUESTIONS = {
    "stages": ("triple-momentum", {"mu": 1, "L": 4}),
    "reduced": (REDUCED, DESCENT | {"at": "x"}),
    "cycle": ("x[k+1] = x[k] - cycle(0.25, 0.1)*grad(x[k])", DESCENT),
    "flow": ("x'' + 3*x' + 2*grad(x) = 0", {"mu": 1, "initial": "value"}),
    "power": ("nesterov-flow", {}),
}


@cache
def theorem(name):
    model, asked = QUESTIONS[name]
    return ctlyap.best_rate(model, **asked).theorem


@pytest.mark.parametrize(
    ("name", "edits", "complaint"),
    [
        *((name, {"rest_bound.constant": "0.9"}, "too small") for name in QUESTIONS),
        *((name, {"rest_bound.starts.0.constant": "1e-3"}, "") for name in QUESTIONS),
        ("stages", {"rest_bound.starts.1.constant": "1e-3"}, "semidefinite"),
        ("stages", {"second_stage.decay": "0.6"}, "slower than the first"),
        ("stages", {"second_stage.W.0.0": "0.001"}, "W is not"),
        ("stages", {"rest_bound.step": 3}, "cover each iterate"),
        ("stages", {"rest_bound.state.dynamics.1.0": "0"}, "does not rest"),
        ("flow", {"second_stage.decay": "1"}, "slower than the first"),
        ("flow", {"rest_bound.state.dynamics.1.0": "-1"}, "does not rest"),
        ("reduced", {"rest_bound.step": 0}, "not known"),
        ("reduced", {"rest_bound.method.embedding.0.0": "1/2"}, "does not follow"),
        ("reduced", {"rest_bound.method.phases.0.dynamics.0.2": "-1/5"}, "does not follow"),
        ("cycle", {"rest_bound.between": []}, "cover each iterate"),
        ("cycle", {"rest_bound.between.0.constant": "1e-3"}, ""),
        ("cycle", {"rest_bound.step": 1}, "not known"),
        ("power", {"rest_bound.least": "2", "rest_bound.constant": "1"}, "weight is too small"),
    ],
)
def test_a_stronger_claim_is_refuted(name, edits, complaint, forged):
    data = forged(theorem(name), edits)
    verdict = checker.check(data)
    assert verdict.status == "refuted"
    assert complaint in verdict.reason
    assert ctlyap.check(data).status == "refuted"


def test_the_checker_shows_the_whole_method_and_its_start():
    lines = statement.checked_lines(theorem("reduced"))
    assert ("method", "y[k+1] = 1/2*x[k] + 1/2*y[k] - 1/10*grad(y[k])") in lines
    assert ("start", "at rest: x[0] may lie anywhere") in [
        (k, v.split(", and")[0]) for k, v in lines
    ]
