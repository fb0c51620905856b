"""Both checks against a certificate whose coefficients hold the terms of a sequence."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.builders.conditions import FLOOR
from ctlyap.checker import statement
from ctlyap.proof.verifier import verify

SAMPLE = Path(__file__).parents[1] / "samples/certificate-v4-recurrence.json"
NEARLY = "1000000000000000000000000000000000000000000000000001/10^51"
"""So near 1 that a sequence which is rounded to 40 digits would not tell them apart."""


def test_the_sample_opens_and_states_its_sequence(edited_v4):
    data = edited_v4("recurrence", {})
    assert checker.check(data).status == ctlyap.check(data).status == "proved"
    assert ("system", "theta[0] = 1") in statement.checked_lines(data)


@pytest.mark.parametrize(
    ("edits", "status", "reason"),
    [
        ({"system.sequence.rule": "(1 + sqrt(1.001 + 4*theta[k]^2))/2"}, "refuted", "cancel"),
        ({"system.sequence.rule": "theta[k-1] + 1"}, "refuted", "another term"),
        ({"system.sequence.rule": "theta[k] - 1"}, "undecided", "denominator"),
        ({"system.sequence.value": NEARLY}, "refuted", "cancel"),
        ({"system.sequence.index": 1}, "refuted", "before the first"),
        ({"system.sequence.earliest": 0}, "refuted", "before the first"),
        ({"system.sequence.meanings": {"2": "3"}}, "refuted", "another meaning"),
        ({"lyapunov.floor": "theta[k]^2"}, "refuted", "positivity"),
        ({"multipliers.decrease.0.3": "theta[k]^2 + 1/10^50"}, "refuted", "cancel"),
        ({"claim.steps.least": "0.2500000001"}, "refuted", "too small for the power"),
        ({"rate": "3", "claim.steps.power": "3"}, "refuted", "too small for the power"),
        ({"from_rest.constant": "1.999"}, "refuted", "constant is too small"),
        ({"classes.f": "convex&smooth(1001/1000)"}, "refuted", "semidefinite"),
    ],
)
def test_a_tampered_certificate_fails_both_checks(edited_v4, edits, status, reason):
    data = edited_v4("recurrence", edits)
    verdict = checker.check(data)
    assert verdict.status == status
    assert re.search(reason, verdict.reason)
    assert ctlyap.check(data).status == "refuted"


def test_the_verifier_refuses_by_itself_what_fails_only_after_many_steps():
    proof = ctlyap.load_certificate(SAMPLE)
    larger = proof.stepwise._replace(least=fmpq(1, 4) + fmpq(1, 10**12), from_rest=None)
    assert "too small for the power" in verify(replace(proof, stepwise=larger)).reason
    values = proof.values | {FLOOR: proof.values[FLOOR] * (1 + fmpq(1, 10**50))}
    assert "positivity" in verify(replace(proof, values=values)).reason
