"""What becomes of a method's proof in k: its sentence, its file and its printed proof."""

import json
from dataclasses import replace

import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import K
from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR
from ctlyap.model.setting import prepare
from ctlyap.proof.certificate import Certificate, Stepwise


def by_hand(model, V, floor, multipliers, stepwise, goal="contraction", decay=ONE, **keywords):
    """A textbook proof, whose multipliers are keyed by their condition and their two sites."""
    setting = prepare(model, lyapunov=V, in_steps=True, **keywords)
    template = build(setting, setting.given.history, False, goal).template
    values = dict.fromkeys(template.unknowns, ZERO) | coefficients(setting.given, template)
    for condition in template.conditions:
        for unknown, place in condition.places.items():
            if place.rule in ("interpolation", "nonexpansiveness"):
                values[unknown] = ONE * multipliers.get((condition.name, *place[1:]), 0)
    values[FLOOR] = ONE * floor
    history = setting.given.history
    return Certificate(setting, decay, history, False, values, goal, stepwise=stepwise)


def descent(**keywords):
    multipliers = {("decrease", 0, 1): K + 1, ("decrease", None, 0): 1}
    V, stepwise = "k*f(x[k]) + |x[k]|^2/2", Stepwise(0, power=ONE)
    return by_hand("gradient-descent", V, K, multipliers, stepwise, L=1, **keywords)


def nesterov():
    """Su, Boyd and Candès (2016). The sites are y[k], x[k], y[k+1] and x[k+1]."""
    V = "(k + 1)^2/4*f(x[k]) + |x[k] + (k - 1)/2*(x[k] - x[k-1])|^2/2"
    multipliers = {
        ("decrease", 0, 3): (K + 2) ** 2 / 4,
        ("decrease", 1, 0): K * (K + 2) / 4,
        ("decrease", None, 0): (K + 2) / 2,
        ("decrease", 1, None): fmpq(1, 4),
    }
    stepwise = Stepwise(0, power=2 * ONE, least=fmpq(1, 4))
    return by_hand("fast-gradient", V, (K + 1) ** 2 / 4, multipliers, stepwise, L=1)


def halpern():
    g = "x[k] - T(x[k])"
    V = f"k*(k + 1)/2*|{g}|^2 + (k + 1)*<{g}, x[k] - x[0]> + |x[0]|^2"
    multipliers = {("decrease", 0, 1): (K + 1) * (K + 2) / 2, ("positivity", 0, None): (K + 1) / 2}
    stepwise = Stepwise(0, power=2 * ONE, least=fmpq(1, 4))
    return by_hand("halpern", V, (K + 1) ** 2 / 4, multipliers, stepwise)


def nonconvex(first=1):
    """f falls by half the squared gradient at each step."""
    multipliers = {("decrease", 0, 1): 1}
    stepwise = Stepwise(first, power=ONE, least=fmpq(1, 2))
    keywords = {"classes": {"f": "smooth(1)"}, "measure": "gradient", "initial": "value"}
    model = "x[k+1] = x[k] - grad(x[k])"
    certificate = by_hand(model, "f(x[k])", fmpq(1, 2), multipliers, stepwise, "best", **keywords)
    (minimum,) = (u for u in certificate.values if u[:2] == ("positivity", "minimum(x[k], *)"))
    return replace(certificate, values={**certificate.values, minimum: ONE})


def growing():
    """Each step multiplies x by at most (k + 1)/(k + 2), so this V grows like k."""
    model = "x[k+1] = x[k] - grad(x[k])/(k + 2)"
    stepwise = Stepwise(2, growth=ONE, power=2 * ONE)
    V = "(k + 1)^3*|x[k]|^2"
    keywords = {"classes": {"f": "strongly-convex(1)&smooth(2)"}, "measure": "distance"}
    weight = (K + 2) * (K + 1) * 2
    multipliers = {("decrease", 0, None): weight, ("decrease", None, 0): weight}
    return by_hand(model, V, (K + 1) ** 3, multipliers, stepwise, **keywords)


BEST = "with x[k] replaced by the best iterate among x[3], x[4], ..., x[k]"


@pytest.mark.parametrize(
    ("proof", "bound"),
    [
        (descent, "f(x[k]) - f* <= V[0]/k for k >= 1"),
        (nesterov, "f(x[k]) - f* <= 4*V[0]/(k + 1)^2 for k >= 1"),
        (halpern, "|x[k] - T(x[k])|^2 <= 4*V[0]/(k + 1)^2 for k >= 1"),
        (lambda: nonconvex(3), f"|grad(x[k])|^2 <= 2*V[3]/(k - 2) for k >= 3, {BEST}"),
        (growing, "|x[k] - x*|^2 <= V[2]*(k/2)/(k + 1)^3 for k >= 2"),
    ],
)
def test_a_proof_in_k_is_stated_stored_and_checked(proof, bound, tmp_path):
    certificate, path = proof(), tmp_path / "proof.json"
    ctlyap.save_certificate(certificate, path)
    data = json.loads(path.read_text())
    assert (data["version"], data["bound"]) == (4, bound)
    assert checker.check(data) == checker.Verification("proved")
    assert ctlyap.load_certificate(path).stepwise == certificate.stepwise
    report = " ".join(str(ctlyap.check(path)).split())
    assert f"for every k >= {certificate.stepwise.first}, and again by the independent" in report
    assert r"\le" in ctlyap.proof_text(certificate, latex=True)
