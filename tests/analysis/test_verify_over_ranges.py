"""A given V, for all values of some parameters."""

import json
from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.algebra.ranges import Ranges
from ctlyap.builders.conditions import FLOOR
from ctlyap.errors import ModelError
from ctlyap.proof.verifier import verify

CLASS = {"mu": "mu", "L": "L"}
DESCENT, DISTANCE = "gradient-descent", "|x[k]|^2"
TEXTBOOK = "f(x[k]) + mu/2*|x[k-1] + sqrt(L/mu)*(x[k] - x[k-1])|^2"
ACCELERATED = "sqrt(1 - sqrt(mu/L))"
# As in the analyses of the triple momentum method, with its output sequence in the last square.
TRIPLE = (
    "f(y[k-1]) - |grad(y[k-1])|^2/(2*L) - mu/(2 - 2*mu/L)*|y[k-1] - grad(y[k-1])/L|^2"
    " + mu/(1 - mu/L)*|x[k] + r^2/(1 - r^2)*(x[k] - x[k-1])|^2"
)
TRUE = {
    "nesterov": ("nesterov", TEXTBOOK, ACCELERATED, CLASS | {"at": "x"}),
    "physical units": ("nesterov", TEXTBOOK, ACCELERATED, {"mu": "mu", "L": 3.7e4, "at": "x"}),
    "descent": (DESCENT, "f(x[k])", "1 - mu/L", CLASS),
    "triple momentum": (
        "triple-momentum",
        TRIPLE,
        "r",
        CLASS | {"params": {"r": "1 - sqrt(mu/L)"}, "measure": "value"},
    ),
    "proximal gradient": ("proximal-gradient", DISTANCE, "1 - mu/L", CLASS),
    "splitting": ("douglas-rachford", "|z[k]|^2", "1/(1 + sqrt(mu/L))", CLASS),
    "negative momentum": (
        "heavy-ball",
        "|x[k]|^2 + |x[k-1]|^2/4",
        "0.9",
        {"mu": 1, "L": 2, "params": {"alpha": 0.5}, "ranges": {"beta": (-0.05, 0.05)}},
    ),
    "room to spare": (
        "extragradient",
        "|x[k]|^2 + 0.046*<x[k], B(x[k])> + 0.079*|B(x[k])|^2",
        "0.914",
        {"mu": 1, "L": 4, "ranges": {"gamma": "0.12:0.13"}},
    ),
    "a class": (
        "x[k+1] = T(x[k])",
        DISTANCE,
        "q",
        {"classes": {"T": "contractive(q)"}, "ranges": {"q": "0:1"}},
    ),
    "flow": ("damped-oscillator", "f(x) + |x' + sqrt(mu)*x|^2/2", "sqrt(mu)", CLASS),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_true_function_is_proved_and_both_checks_agree(name):
    model, V, rate, keywords = TRUE[name]
    result = ctlyap.verify(model, V, rate=rate, **keywords)
    assert result.status == "proved", result.reason
    assert f"for all {result.certificate.setting.ranges}" in result.bound
    data = json.loads(json.dumps(result.theorem))
    assert checker.check(data) == checker.Verification("proved")
    assert ctlyap.check(data).status == "proved"
    assert ", for all $" in ctlyap.proof_text(result.certificate, latex=True)


def test_without_a_rate_that_of_the_slowest_quadratic_is_tried():
    assert ctlyap.verify(DESCENT, "f(x[k])", **CLASS).exact_rate == "1 - mu/L"


def test_the_rate_of_V_is_no_echo_of_the_claim():
    result = ctlyap.verify(DESCENT, "f(x[k])", rate=1, **CLASS)
    assert (result.certificate.decay, result.exact_rate) == (1, "1 - mu/L")
    model, V, rate, keywords = TRUE["negative momentum"]
    assert "V gives" not in str(ctlyap.verify(model, V, rate=rate, **keywords))


def test_that_V_does_not_rise_follows_from_a_faster_rate():
    result = ctlyap.verify("nesterov", TEXTBOOK, mu="mu", L=1, at="x")
    assert (result.status, result.exact_rate) == ("proved", "sqrt(1 - sqrt(mu))")


@pytest.mark.parametrize(
    ("rate", "keywords"),
    [
        ("1 - alpha*mu", CLASS | {"ranges": {"alpha": "0:2/L"}}),
        ("0.99", CLASS),
        ("(1 - mu)*(1 + (mu - 0.37)^2/10 - 1e-9)", {"mu": "mu", "L": 1}),
        ("sqrt(1 - 3*mu/L)", CLASS),
    ],
)
def test_a_false_claim_is_refuted_where_a_quadratic_is_slower(rate, keywords):
    result = ctlyap.verify(DESCENT, DISTANCE, rate=rate, **keywords)
    assert result.status == "refuted"
    point = {"L": 1, **result.counterexample.symbols}
    step = point.get("alpha", 1 / point["L"])
    claimed = eval(rate.replace("^", "**"), {"sqrt": np.sqrt}, point)
    assert 0 < point["mu"] < point["L"]
    assert max(abs(1 - step * point[name]) for name in ("mu", "L")) > abs(claimed)


def test_the_verifier_holds_a_proof_to_its_range():
    keywords = CLASS | {"ranges": {"alpha": "0:2/(L + mu)"}}
    proof = ctlyap.verify(DESCENT, DISTANCE, rate="1 - alpha*mu", **keywords).certificate
    *others, step = proof.setting.ranges
    wider = Ranges((*others, step._replace(high=step.high * fmpq(1000001, 1000000))))
    L = others[0].symbol ** 1
    for change in (
        {"setting": replace(proof.setting, ranges=wider)},
        {"decay": proof.decay * fmpq(999999, 1000000)},
        {"values": proof.values | {FLOOR: proof.values[FLOOR] / (L - 1) ** 2}},
    ):
        assert verify(replace(proof, **change)).status == "refuted"
    assert proof.converges
    assert not replace(proof, decay=L).converges


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: ctlyap.verify(DESCENT, DISTANCE, rate="r", **CLASS), "r, which has no value"),
        (lambda: ctlyap.verify(DESCENT, DISTANCE, start=2, **CLASS), "same at all times"),
        (lambda: ctlyap.verify(DESCENT, "k*f(x[k])", **CLASS), "nothing may depend"),
        (lambda: ctlyap.simulate(DESCENT, "x^2", x0=1, until=3, **CLASS), "needs a number"),
        (lambda: ctlyap.tune(DESCENT, over={"alpha": (0, 1)}, **CLASS), "needs a number"),
        (lambda: ctlyap.worst_case(ctlyap.verify(DESCENT, DISTANCE, **CLASS)), "about a range"),
    ],
)
def test_what_has_no_meaning_over_a_range_is_refused(ask, message):
    with pytest.raises(ModelError, match=message):
        ask()
