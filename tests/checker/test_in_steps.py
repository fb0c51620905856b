"""Both checks against certificates of version 4 whose claims were made stronger."""

import json
import re
from pathlib import Path

import pytest

import ctlyap
from ctlyap import checker
from ctlyap.checker import statement
from ctlyap.checker.algebra import Refuted, Undecided
from ctlyap.checker.steps import Steps

SAMPLES = Path(__file__).parents[1] / "samples"
NAMES = ["momentum", "anchor", "late-start", "best-iterate", "growth", "expression"]


def sample(name):
    return json.loads((SAMPLES / f"certificate-v4-{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_it_proves_each_sample(name):
    assert checker.check(sample(name)) == checker.Verification("proved")


@pytest.mark.parametrize(
    ("name", "edits", "reason"),
    [
        ("momentum", {"from_rest.constant": "1.999"}, "constant is too small"),
        ("momentum", {"from_rest.constant": "1", "from_rest.start.constant": "1"}, "semidefinite"),
        ("momentum", {"rate": "3", "claim.steps.power": "3"}, "too small for the power"),
        ("momentum", {"rate": "3"}, "the rate"),
        ("momentum", {"claim.steps.least": "2"}, "too small for the power"),
        ("momentum", {"lyapunov.floor": "2*k^2"}, "positivity"),
        ("momentum", {"claim.first": "-2"}, "before the first"),
        ("momentum", {"from_rest.state.dynamics.1.0": "0"}, "does not rest"),
        ("momentum", {"system.phases.0.dynamics.0.0": "2"}, "does not rest"),
        ("momentum", {"initial": "value", "from_rest.initial": {"sites": []}}, "each component"),
        ("momentum", {"measure": "distance"}, "positivity"),
        ("momentum", {"claim.quantity.start": 1}, "another point|range|iterate|names"),
        ("momentum", {"classes.f": "convex&smooth(2)"}, "semidefinite"),
        ("anchor", {"claim.constant": "3.99"}, "constant too small"),
        ("anchor", {"claim.weight": "(k + 2)^2"}, "weight is too large"),
        ("anchor", {"claim.steps.since": -1}, "claimed steps"),
        ("anchor", {"system.phases.0.dynamics.1": ["1", "0", "0"]}, "two different"),
        ("anchor", {"system.maps": []}, "no class"),
        ("late-start", {"from_rest.early": []}, "each iterate"),
        ("late-start", {"from_rest.early.1.constant": "1/2"}, "constant is too small"),
        ("late-start", {"from_rest.early.0.multipliers": []}, "cancel"),
        ("best-iterate", {"from_rest.constant": "1.99"}, "constant is too small"),
        ("best-iterate", {"from_rest.sign.multipliers": []}, "cancel"),
        ("best-iterate", {"claim.average": True}, "average"),
        ("best-iterate", {"lyapunov.goal": "contraction"}, "weight is too large"),
        ("best-iterate", {"claim.weight": "k"}, "sum of the floors"),
        ("growth", {"rate": "3", "claim.steps.power": "3", "claim.steps.growth": "0"}, "decrease"),
        ("growth", {"claim.first": "0"}, "after iterate 0"),
        ("expression", {"claim.quantity.signed": False}, "may be negative"),
        ("expression", {"claim.quantity.weights.0": "2"}, "positivity"),
    ],
)
def test_a_stronger_claim_is_refuted(edited_v4, name, edits, reason):
    data = edited_v4(name, edits)
    verdict = checker.check(data)
    assert verdict.status == "refuted"
    assert re.search(reason, verdict.reason)
    assert ctlyap.check(data).status == "refuted"


def test_the_expression_that_is_shown_is_the_one_that_is_checked(edited_v4):
    edits = {"claim.quantity.text": "2*f(x[k])", "measure": "2*f(x[k])"}
    data = edited_v4("expression", edits)
    assert ctlyap.check(data).status == "refuted"
    assert (
        "text was changed"
        in checker.check(data | {"checksum": sample("expression")["checksum"]}).reason
    )
    assert dict(statement.checked_lines(data))["bound"].startswith("f(x[k]) - |grad(x[k])|^2 <= ")


def test_a_coefficient_must_be_finite_and_a_weight_positive_at_the_first_step():
    steps = Steps(2)
    assert steps.later(-1).read("1/k") == steps.read("1/(k - 1)")
    for text in ("1/(k - 2)", "1/(k - 1000)"):
        with pytest.raises(Refuted, match="pole"):
            steps.read(text)
    with pytest.raises(Undecided):
        steps.read("sqrt(k)")
    positive = [
        steps.is_positive_at_steps(steps.read(c)) for c in ("k", "k - 2", "(k - 9)^2", "-k")
    ]
    assert positive == [True, False, False, False]
