"""The ring against floating point and sympy, on random formulas."""

import math
import pickle
import random

import pytest
import sympy as sp
from flint import fmpq

from ctlyap import ModelError
from ctlyap.algebra import balls
from ctlyap.algebra.as_sympy import TIME
from ctlyap.algebra.calculus import at, derivative, integral, phases, shift, substitute
from ctlyap.algebra.ring import STEP, Formula, T, cycle, symbol
from ctlyap.errors import TooHard
from ctlyap.language.scalars import Scope

POINT = {"t": 1.37, "a": 0.83, "b": 2.9}


def read(text):
    return Scope({}, {}, exact=True).of_text(text)


def positive_formula(rng, depth):
    """Text that both Python and the reader take, with a positive value."""
    if depth == 0:
        number = f"{rng.uniform(0.1, 3):.2f}"
        return rng.choice(["t", "t", "a", "b", number, f"(t + {number})", "(t + 1)"])
    u, v = positive_formula(rng, depth - 1), positive_formula(rng, rng.randrange(depth))
    exponent = rng.choice(["2", "-1", "1/2", "-2/3", "0.37", "a", "a - 2"])
    forms = [f"({u} + {v})", f"({u} + {v})", f"({u}*{v})", f"({u}/{v})", f"({u})^({exponent})"]
    forms += [f"sqrt({u})", f"exp(-{u}/7)", f"log(1 + {u})", f"(2 + sin({u}))"]
    return rng.choice(forms)


def in_python(text, **point):
    return eval(text.replace("^", "**"), vars(math), POINT | point)


@pytest.mark.parametrize("seed", range(120))
def test_a_formula_keeps_its_value_in_every_form(seed):
    rng = random.Random(seed)
    text = f"{positive_formula(rng, 3)} - {positive_formula(rng, 2)}"
    value, expected = read(text), pytest.approx(in_python(text), rel=1e-9, abs=1e-12)
    assert balls.to_float(value, POINT) == expected
    assert not read(str(value)) - value, (text, value)
    assert pickle.loads(pickle.dumps(value)) == value
    slope = (in_python(text, t=1.37 + 1e-6) - in_python(text, t=1.37 - 1e-6)) / 2e-6
    assert balls.to_float(derivative(value), POINT) == pytest.approx(slope, rel=1e-5, abs=1e-6)
    later = at(value, T**2 + fmpq(1, 4))
    assert balls.to_float(later, POINT) == pytest.approx(in_python(text, t=1.37**2 + 0.25))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("(t^2 - 1)/(t - 1) - t", 1),
        ("sqrt(t + 1)^3/(t*sqrt(t + 1) + sqrt(t + 1))", 1),
        ("(t + 1)^(1/3)*(t + 1)^(1/6)/sqrt(t + 1)", 1),
        ("sqrt(t)*sqrt(t + 1)/sqrt(t^2 + t)", 1),
        ("sqrt(4*t + 2)/sqrt(t + 1/2)", 2),
        ("sqrt(8)/sqrt(2)", 2),
        ("1/(sqrt(2) + 1) - sqrt(2)", -1),
        ("sqrt(t/(t - 1))^2*(t - 1)/t", 1),
        ("exp(2*t + 1)/(exp(t)^2*exp(1))", 1),
        ("exp(a*log(t))/(t^(a - 2)*t^2)", 1),
        ("log(exp(3*t))/t", 3),
        ("exp((log(t) + log(10))*log(pi))/(exp(log(pi)*log(t))*exp(log(10)*log(pi)))", 1),
        ("integral(4.95*a*t/(t^2 + 2))/(a*integral(t/(20*t^2 + 40)))", 99),
        ("sin(-t) + sin(t) + cos(pi)", -1),
    ],
)
def test_a_formula_that_is_a_rational_becomes_one(text, number):
    value = read(text)
    assert isinstance(value, fmpq)
    assert value == number


@pytest.mark.parametrize("text", ["sqrt((t - 1)^2) - (t - 1)", "sqrt((a - b)^2) - (a - b)"])
def test_a_root_does_not_lose_an_absolute_value(text):
    assert balls.to_float(read(text), {"t": 0.25, "a": 1, "b": 1.75}) == pytest.approx(1.5)


@pytest.mark.parametrize(
    "text",
    [
        "t^2/2",
        "4*sqrt(mu)/3",
        "4*(t + 1)^(1/4) - 4",
        "t/sqrt(t + 1)",
        "1/(5 - t)",
        "p*t^(p - 2)/2",
        "exp(4*sqrt(t + 1) - 4)",
        "sqrt(6)/4",
        "integral(1/log(t + 2))",
    ],
)
def test_usual_formulas_print_as_they_are_typed(text):
    assert str(read(text)) == text


@pytest.mark.parametrize(
    "text",
    ["(t + 1)^(-0.37)", "t/(t + 2.5)", "t^2*cos(3*t)", "t*exp(-a*t)/(1 + a)", "log(t + 1)/(t + 1)"],
)
def test_closed_integrals_agree_with_quadrature(text):
    total = integral(read(text), fmpq(1, 2))
    assert "integral" not in str(total)
    integrand = sp.sympify(read(text)).subs(sp.Symbol("a", positive=True), POINT["a"])
    expected = sp.Integral(integrand, (TIME, 0.5, POINT["t"])).evalf()
    assert balls.to_float(total, POINT) == pytest.approx(float(expected))


def test_an_integral_without_a_closed_form_has_a_value_and_a_derivative():
    total = read("integral(exp(-t^2))")
    assert derivative(total) == read("exp(-t^2)")
    assert balls.to_float(total, POINT) == pytest.approx(math.erf(1.37) * math.sqrt(math.pi) / 2)


def test_no_one_integral_covers_an_exponent_that_may_be_minus_one():
    assert str(read("integral((t + 1)^(-a))")).startswith("integral(")


def test_the_shift_moves_k_and_cycles_but_nothing_else():
    k, a = STEP**1, symbol("a")
    momentum = (k - 1) / (k + a)
    assert shift(momentum, 2) == (k + 1) / (k + a + 2)
    assert substitute(shift(momentum, -1), {STEP: fmpq(5)}) == 3 / (a + 4)
    assert shift(T * a, 1) == T * a
    steps = cycle([fmpq(1), fmpq(2), fmpq(7, 2)])
    assert phases(shift(steps, 1)) == (2, fmpq(7, 2), 1)
    assert steps + shift(steps, 1) + shift(steps, 2) == fmpq(13, 2)


def test_a_cycle_holds_only_numbers():
    with pytest.raises(ModelError, match="each is a number"):
        cycle([fmpq(1), fmpq(2)]) * T


def test_long_exponents_stay_cheap_or_are_refused():
    weight = read("(t + 1)^0.1234567890123*t")
    assert isinstance(weight, Formula)
    assert derivative(weight) / weight == 1 / T + fmpq(1234567890123, 10**13) / (T + 1)
    with pytest.raises(TooHard, match="denominator"):
        (weight + 1) / (T + 2)
