"""Proofs in t keep the search's sums of squares, which the verifier and the checker both take."""

import subprocess
import sys
from dataclasses import replace

import pytest

import ctlyap
from ctlyap import checker
from ctlyap.proof import verifier

FLOWS = [
    ("nesterov-flow", {}),
    ("nesterov-flow", {"params": {"r": 1.7}}),
    ("nesterov-flow", {"mu": 0.3, "L": 7.5}),
    ("x'' + 3/(t + 1)*x' + grad(x) = 0", {"L": 2.5}),
    ("x'' + (3/t + 0.7/t^2)*x' + grad(x) = 0", {}),
    ("x'' + 3*t/(t^2 + 1)*x' + grad(x) = 0", {}),
    ("x'' + t^(-1/2)*x' + grad(x) = 0", {"mu": 1}),
    ("x'' + 3/t*x' + grad(x)' + grad(x) = 0", {}),
    ("x' = -grad(x)/sqrt(t + 1); z' = (x - z)/t", {"at": "z"}),
]


@pytest.mark.parametrize(("model", "question"), FLOWS)
def test_the_witness_stands_in_for_a_search_for_signs(model, question, monkeypatch, tmp_path):
    result = ctlyap.best_rate(model, **question)
    assert result.theorem["witness"]
    assert result.theorem["version"] == (6 if result.constant else 3)
    assert checker.check(result.theorem).status == "proved"
    assert verifier.verify(replace(result.certificate, witness=None)).status == "proved"
    monkeypatch.setattr(verifier, "squares", None)
    ctlyap.save_certificate(result.certificate, tmp_path / "proof.json")
    assert ctlyap.load_certificate(tmp_path / "proof.json").witness is not None


@pytest.mark.parametrize("damage", ["weight", "vector", "missing", "cancelling", "multiplier"])
def test_a_false_witness_is_refuted(damage):
    data = ctlyap.best_rate("x'' + 4/(t + 1)*x' + grad(x) = 0").theorem
    squares = data["witness"]["positivity"]["matrix"]
    match damage:
        case "weight":
            squares[0][0] = f"2*({squares[0][0]})"
        case "vector":
            squares[0][1][0] += " + 1/t"
        case "missing":
            squares.pop()
        case "cancelling":
            squares += [["t - 1", ["1", "0", "0"]], ["1 - t", ["1", "0", "0"]]]
        case "multiplier":
            data["witness"]["decrease"]["multipliers"][0] = []
    assert ctlyap.check(data).status == "refuted"
    assert checker.check(data).status == "refuted"


def test_a_semidefinite_P_has_a_witness_too():
    data = ctlyap.best_rate("nesterov-flow", psd=True).theorem
    assert data["witness"]["psd"]["matrix"]
    assert ctlyap.check(data).status == checker.check(data).status == "proved"


def test_flows_that_are_rational_in_a_root_of_t_load_no_sympy(tmp_path):
    program = """
import sys, ctlyap
results = [ctlyap.best_rate("nesterov-flow")]
results.append(ctlyap.best_rate("damped-oscillator", closed_form=True))
for h in ("1/(t + 1)", "1/t", "t", "(t + 1)^(-0.37)", "t/(t^2 + 1)", "1/(t + 1)^2"):
    for mu in (0, 0.5):
        results.append(ctlyap.best_rate("x' = -h*grad(x)", params={"h": h}, mu=mu))
        results.append(ctlyap.bound("sgd-flow", params={"h": h}, mu=mu, L=1))
results.append(ctlyap.best_rate("x'' + 1/t*x' + grad(x)'/t + grad(x)/sqrt(t) = 0"))
results.append(ctlyap.verify("gradient-flow", "t^2*f(x)", mu=1))
results.append(ctlyap.verify("nesterov-flow", "t^2*f(x) + 2*|x + t/2*x'|^2"))
proofs = [result.certificate for result in results if str(result) and result.certificate]
assert len(proofs) >= 20
for proof in proofs:
    assert ctlyap.check(proof).status == "proved" and ctlyap.proof_text(proof, latex=True)
assert "sympy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
