"""What becomes of a method's proof in k: its sentence, its file and its printed proof."""

import json
from dataclasses import replace
from itertools import cycle

import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.algebra.calculus import shift
from ctlyap.algebra.numbers import HALF, ONE, ZERO
from ctlyap.algebra.ring import K
from ctlyap.builders.build import build, coefficients
from ctlyap.builders.conditions import FLOOR, Place
from ctlyap.language.as_latex import as_latex
from ctlyap.language.tree import stored
from ctlyap.model.setting import prepare
from ctlyap.proof.certificate import Certificate, FromRest, RestBound, Stepwise
from ctlyap.proof.fields import read_formula
from ctlyap.proof.theorem import to_json
from ctlyap.proof.verifier import verify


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


def descent(first=0, from_rest=None, **keywords):
    multipliers = {("decrease", 0, 1): K + 1, ("decrease", None, 0): 1}
    V, stepwise = "k*f(x[k]) + |x[k]|^2/2", Stepwise(first, power=ONE, from_rest=from_rest)
    return by_hand("gradient-descent", V, K, multipliers, stepwise, L=1, **keywords)


def descent_from_rest():
    """The same identities, added up over the first n steps, bound V[3] and each earlier value."""

    def summed(n, factor):
        steps = {Place("interpolation", k, k + 1): (k + 1) * factor for k in range(n)}
        solution = {Place("interpolation", None, k): factor for k in range(n)}
        return RestBound(HALF * factor, steps | solution)

    early = summed(1, ONE), summed(2, HALF)
    return descent(3, FromRest(HALF, summed(3, ONE), early, RestBound(ONE, {})))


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


def nonconvex(from_rest=None):
    """f falls by half the squared gradient at each step."""
    multipliers = {("decrease", 0, 1): 1}
    stepwise = Stepwise(3, power=ONE, least=HALF, from_rest=from_rest)
    keywords = {"classes": {"f": "smooth(1)"}, "measure": "gradient", "initial": "value"}
    model = "x[k+1] = x[k] - grad(x[k])"
    certificate = by_hand(model, "f(x[k])", fmpq(1, 2), multipliers, stepwise, "best", **keywords)
    (minimum,) = (u for u in certificate.values if u[:2] == ("positivity", "minimum(x[k], *)"))
    return replace(certificate, values={**certificate.values, minimum: ONE})


def nonconvex_from_rest():
    """Site 0 is the call for f(x[0]), which the first step repeats. Site k + 1 is x[k]."""

    def falls(n, factor):
        return {Place("interpolation", k and k + 1, k + 2): factor for k in range(n)}

    early = (
        RestBound(2 * ONE, falls(n, 2 * ONE) | {Place("minimum", n + 1, None): 2 * ONE})
        for n in (1, 2)
    )
    sign = RestBound(ONE, {Place("minimum", 0, None): ONE})
    return nonconvex(FromRest(2 * ONE, RestBound(ONE, falls(3, ONE)), tuple(early), sign))


def signed():
    """The value less a square may be negative, and then so may V."""
    measure = "f(x[k]) - |grad(x[k])|^2"
    multipliers = {("decrease", 0, 1): K + 1, ("decrease", None, 0): 1}
    V, stepwise = "k*f(x[k]) + |x[k]|^2/2", Stepwise(1, power=ONE)
    return by_hand("gradient-descent", V, K, multipliers, stepwise, L=1, measure=measure)


def growing():
    """Each step multiplies x by at most (k + 1)/(k + 2), so this V grows like k."""
    model = "x[k+1] = x[k] - grad(x[k])/(k + 2)"
    stepwise = Stepwise(2, growth=ONE, power=2 * ONE)
    V = "(k + 1)^3*|x[k]|^2"
    keywords = {"classes": {"f": "strongly-convex(1)&smooth(2)"}, "measure": "distance"}
    weight = (K + 2) * (K + 1) * 2
    multipliers = {("decrease", 0, None): weight, ("decrease", None, 0): weight}
    return by_hand(model, V, (K + 1) ** 3, multipliers, stepwise, **keywords)


def best(n):
    return (
        f"for k >= {n}, with x[k] replaced by the best iterate among x[{n}], x[{n + 1}], ..., x[k]"
    )


@pytest.mark.parametrize(
    ("proof", "bound"),
    [
        (descent, "f(x[k]) - f* <= V[0]/k for k >= 1"),
        (nesterov, "f(x[k]) - f* <= 4*V[0]/(k + 1)^2 for k >= 1"),
        (halpern, "|x[k] - T(x[k])|^2 <= 4*V[0]/(k + 1)^2 for k >= 1"),
        (nonconvex, f"|grad(x[k])|^2 <= 2*V[3]/(k - 2) {best(3)}"),
        (nonconvex_from_rest, f"|grad(x[k])|^2 <= 2*(f(x[0]) - f*)/k {best(1)}"),
        (descent_from_rest, "f(x[k]) - f* <= 0.5*|x[0] - x*|^2/k for k >= 1, at the last iterate"),
        (
            signed,
            "f(x[k]) - |grad(x[k])|^2 <= max(V[1], 0)/k for k >= 1, taking x* = 0 and f* = 0",
        ),
        (growing, "|x[k] - x*|^2 <= V[2]*(k/2)/(k + 1)^3 for k >= 2"),
    ],
)
def test_a_proof_in_k_is_stated_stored_and_checked(proof, bound, tmp_path):
    certificate, path = proof(), tmp_path / "proof.json"
    ctlyap.save_certificate(certificate, path)
    data = json.loads(path.read_text())
    assert (data["version"], data["bound"]) == (6 if "squares" in data else 4, bound)
    assert checker.check(data) == checker.Verification("proved")
    assert ctlyap.load_certificate(path).stepwise == certificate.stepwise
    report = " ".join(str(ctlyap.check(path)).split())
    assert f"for every k >= {certificate.stepwise.first}, and again by the independent" in report
    assert r"\le" in ctlyap.proof_text(certificate, latex=True)


def test_the_result_of_a_check_has_the_constant_and_a_function_that_can_be_pasted():
    certificate = descent_from_rest()
    facts = ctlyap.check(certificate).to_json()
    assert (facts["rate"], facts["constant"], facts["iterate"]) == (1, 0.5, "last")
    for proof in (nesterov(), halpern()):
        facts, model = ctlyap.check(proof).to_json(), proof.setting
        assert facts["constant"] is None
        keywords = {"params": model.parameters, "at": model.at, "L": model.constants["L"]}
        pasted = prepare(model.equations, lyapunov=facts["lyapunov"], **keywords).given
        assert (pasted.P.tolist(), pasted.weights) == (model.given.P.tolist(), model.given.weights)


def test_the_printed_proof_has_an_identity_in_k_and_the_steps_from_rest():
    proof = " ".join(ctlyap.proof_text(descent_from_rest()).split())
    assert "Let it start at rest: x[0] may lie anywhere." in proof
    assert (
        "V[k] - V[k+1] = (k + 1)*interpolation(x[k], x[k+1]) + interpolation(x*, x[k]) "
        "+ (k + 1)/2*|grad(x[k])|^2 + (k + 1)/2*|grad(x[k+1])|^2"
    ) in proof
    assert (
        "0.5*|x[0] - x*|^2 - m[1] = interpolation(x[0], x[1]) + interpolation(x*, x[0]) "
        "+ 0.5*|grad(x[1])|^2 + 0.5*|x[0] - grad(x[0])|^2 + 0.5*|grad(x[0])|^2"
    ) in proof
    assert "(f(x[0]) - f*) - V[3] - 0.5*m[1] - 0.5*m[2]" in ctlyap.proof_text(nonconvex_from_rest())


@pytest.mark.parametrize(
    ("step", "printed"),
    [("1/theta[k+1]", r"{\theta }_{k + 1}"), ("1/sqrt(k + 1)", r"\sqrt{(k + 1) + 1}")],
)
def test_a_formula_in_terms_is_read_back_and_printed(step, printed):
    sequence = "theta[0] = 1; theta[k+1] = sqrt(1 + theta[k]^2); " * ("theta" in step)
    setting = prepare(f"{sequence}x[k+1] = x[k] - {step}*grad(x[k])", L=1)
    coefficient = setting.system.points[0, 0] + setting.system.dynamics[0, 1]
    formula = coefficient * shift(coefficient, 1) + K / 3**200
    assert read_formula(str(formula), setting.sequences) == formula
    assert printed in as_latex(stored(str(formula)))


@pytest.mark.parametrize("proof", [nesterov, halpern, growing, nonconvex_from_rest])
def test_the_checker_agrees_with_the_verifier_on_changed_numbers(proof):
    certificate, verdicts = proof(), set()
    unknowns = [unknown for unknown, value in certificate.values.items() if value]
    for unknown, factor in zip(unknowns, cycle([1 + fmpq(1, 10**9), 1 - 1 / (K + 10**6)])):
        values = {**certificate.values, unknown: certificate.values[unknown] * factor}
        moved = replace(certificate, values=values)
        verdicts.add(status := verify(moved).status)
        assert checker.check(to_json(moved)).status == status
    assert "refuted" in verdicts
