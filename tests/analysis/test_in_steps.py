"""Powers of k and their constants from rest, against published bounds."""

from dataclasses import replace
from fractions import Fraction

import pytest
from flint import fmpq

import ctlyap
from ctlyap.algebra.ring import K
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.from_rest import power_below
from ctlyap.proof.verifier import verify

MOMENTUM = "y[k] = x[k] + (k-1)/(k+r-1)*(x[k] - x[k-1]); "
NESTEROV = MOMENTUM + "x[k+1] = y[k] - grad(y[k])/L"
FISTA = MOMENTUM + "x[k+1] = prox(g, 1/L, y[k] - grad(y[k])/L)"
R3 = {"params": {"r": 3}, "at": "x"}


@pytest.mark.parametrize(
    ("model", "asked", "power", "constant", "iterate"),
    [
        (NESTEROV, {"L": 3.7e4, **R3}, 2, 7.4e4, "last"),  # Su, Boyd and Candès 2016
        (FISTA, {"L": 1, **R3}, 2, 2, "last"),
        ("gradient-descent", {"L": 2e-3}, 1, 5e-4, "last"),  # Drori and Teboulle 2014
        ("gradient-descent", {"L": 3, "measure": "gradient"}, 2, 9, "last"),
        ("gradient-descent", {"classes": {"f": "smooth(1.5)"}, "initial": "value"}, 1, 2, "best"),
        ("halpern", {}, 2, 4, "last"),  # Lieder 2021
        ("krasnoselskii-mann", {}, 1, 4, "last"),
        ("x[k+1] = resolvent(A, 0.37, x[k])", {"measure": "step"}, 1, 1, "last"),
        ("fast-extragradient", {"L": 2.5}, 2, 25, "last"),  # Lee and Kim 2021
        ("accelerated-proximal-point", {"params": {"gamma": 0.5}}, 2, 4, "last"),  # Kim 2021
        ("proximal-point", {"params": {"gamma": "(k + 1)^2"}}, 3, 1.5, "last"),  # Güler 1991
    ],
)
def test_known_bounds(model, asked, power, constant, iterate):
    found = ctlyap.best_rate(model, **asked).to_json()
    assert (found["status"], found["kind"], found["rate"]) == ("proved", "polynomial", power)
    assert (found["constant"], found["iterate"]) == (constant, iterate)


def test_extragradient_at_the_last_iterate():
    """Gorbunov, Loizou and Gidel 2022."""
    found = ctlyap.best_rate("extragradient", L=1, params={"gamma": 0.6})
    assert (found.rate, found.measure, found.to_json()["iterate"]) == (1, "gradient", "last")
    assert found.constant <= 1 / (0.6**2 * (1 - 0.6**2))


@pytest.mark.parametrize("r", ["1", "2.1", "5"])
def test_momentum_has_the_power_of_its_flow(r):
    found = ctlyap.best_rate(NESTEROV, L=1, params={"r": r})
    assert Fraction(found.exact_rate) == min(2, 2 * Fraction(r) / 3)
    # At r = 1 the first step's momentum is −1/0.
    assert (found.constant is None) == ("no constant" in found.reason) == (r == "1")


def test_a_chosen_initial_quantity_lowers_the_power():
    found = ctlyap.best_rate("gradient-descent", L=1, measure="gradient", initial="value")
    assert found.bound.startswith("|grad(x[k])|^2 <= (f(x[0]) - f*)/k for k >= 1")


def test_a_geometric_rate_comes_before_any_power():
    """The momentum tends to 1, where a quadratic has the rate √(1 − μ/L)."""
    found = ctlyap.best_rate("fast-gradient", mu=0.1, L=1)
    assert (found.kind, found.constant) == ("geometric", None)
    assert found.bracket[0] <= 0.9**0.5 <= found.rate < 0.95


@pytest.mark.parametrize("step", ["1/(k + 1)", "3*(k + 1)/(k + 2)", "1/sqrt(k + 1)"])
def test_no_power_is_claimed_without_a_proof(step):
    found = ctlyap.best_rate("gradient-descent", L=1, params={"alpha": step})
    assert found.status != "proved"
    assert "--steps" in found.reason


def test_python_symbols_write_a_method_in_k():
    x, k = ctlyap.symbols("x k")
    anchored = x[k + 1] == x[0] / (k + 2) + (k + 1) / (k + 2) * (x[k] - 2 * ctlyap.grad(x[k]))
    assert ctlyap.best_rate(anchored, L=1, measure="gradient").constant == 1


@pytest.fixture(scope="module")
def proof():
    found = ctlyap.best_rate("fast-gradient", L=1, params={"beta": "(k - 1)/(k + 1.5)"}, at="y")
    assert found.proof.stepwise.growth and found.proof.stepwise.from_rest
    return found.proof


def changed(proof, **fields):
    return replace(proof, stepwise=proof.stepwise._replace(**fields))


def test_a_stronger_claim_is_refuted(proof):
    stepwise, rest = proof.stepwise, proof.stepwise.from_rest
    smaller = rest.constant * fmpq(9, 10)
    start = rest.start._replace(constant=rest.start.constant * fmpq(9, 10))
    forged = [
        changed(proof, power=stepwise.power + fmpq(1, 100)),
        changed(proof, power=fmpq(2), growth=fmpq(0)),
        changed(proof, least=fmpq(2)),
        changed(proof, first=-3),
        changed(proof, first=stepwise.first + 1),
        changed(proof, from_rest=rest._replace(constant=smaller)),
        changed(proof, from_rest=rest._replace(constant=smaller, start=start)),
        changed(proof, from_rest=rest._replace(start=rest.start._replace(multipliers={}))),
        replace(proof, values={**proof.values, FLOOR: K**3}),
        replace(proof, stepwise=None),
    ]
    assert verify(proof).status == "proved"
    assert [verify(each).status for each in forged] == ["refuted"] * len(forged)


def test_a_pole_between_two_steps_is_not_passed_over(proof):
    multiplier = next(u for u, value in proof.values.items() if u.group == "decrease" and value)
    values = {**proof.values, multiplier: proof.values[multiplier] / (2 * K - 101)}
    assert "finite" in verify(replace(proof, values=values)).reason


@pytest.mark.parametrize("base", [1, 2, 7])
@pytest.mark.parametrize("exponent", [fmpq(2, 3), fmpq(-137, 150), fmpq(3), fmpq(-2)])
def test_a_power_is_bounded_from_below(base, exponent):
    below = power_below(base, exponent)
    assert below ** int(exponent.q) <= fmpq(base) ** int(exponent.p)
    assert float(below) >= 0.85 * base ** float(exponent)
