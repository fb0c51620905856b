"""Signs on an interval: true ones are found, and no false one is given."""

import random

import numpy as np
import pytest
from flint import fmpq

from ctlyap.algebra import balls
from ctlyap.algebra.signs import Interval, zeros_and_poles
from ctlyap.language.scalars import Scope


def read(text):
    return Scope({}, {}, exact=True).of_text(text)


@pytest.mark.parametrize(
    ("text", "start", "end", "weak", "strict"),
    [
        ("t^2 - 2*t + 1.000001", 0, None, 1, 1),
        ("t^2 - 2*t + 1", 0, None, 1, None),
        ("t^2 - 2*t + 0.999999", 0, None, None, None),
        ("t^2 - 2*t + 0.999999", 2, None, 1, 1),
        ("1 - t/10^9", 0, None, None, None),
        ("exp(t/2) - 1", 10**8, None, 1, 1),
        ("exp(t/2) - exp(t)", 10**8, None, -1, -1),
        ("1 - t/10^9", 0, 10**9, 1, 1),
        ("sqrt(t + 1) - 1", 0, None, 1, 1),
        ("sqrt(2) - sqrt(t + 1)", 1, None, -1, -1),
        ("t^(1/3) - 1.26", 2, None, None, None),
        ("t^(1/3) - 1.259", 2, None, 1, 1),
        ("t - log(t + 1)", 0, None, 1, 1),
        ("exp(t) - 1 - t", 0, None, 1, 1),
        ("1 + sin(t)", 0, None, 1, None),
        ("2 + sin(t)", 0, None, 1, 1),
        ("(a - 1)^2", 0, None, 1, None),
        ("a*t + b", 0, None, 1, 1),
        ("a - b", 0, None, None, None),
        ("log(1 + (a - 1)^2*t)", 0, None, 1, None),
        ("(sin(t)^2 + cos(t)^2 - 1)^2", 0, None, None, None),
        ("integral(exp(-t^2))", 0, None, 1, 1),
        ("pi - 3.1415926535897932384626", 0, None, 1, 1),
    ],
)
def test_known_signs(text, start, end, weak, strict):
    times = Interval(fmpq(start), end and fmpq(end))
    assert times.sign(read(text), strict=True) == strict
    assert times.sign(read(text)) == weak


def test_random_signs_hold_on_a_grid():
    rng, decided = random.Random(3), 0
    parts = ["1", "t", "t^2", "sqrt(t + 1)", "1/(t + 1)", "log(t + 1)", "exp(-t)", "cos(t)"]
    for _ in range(300):
        terms = (f"({rng.uniform(-1, 2):.3f})*{part}" for part in rng.sample(parts, 3))
        value, start = read(" + ".join(terms)), rng.choice([0, 1, 7])
        if sign := Interval(fmpq(start)).sign(value, strict=True):
            decided += 1
            times = start + np.geomspace(1e-6, 1e6, 40)
            assert min(sign * balls.to_float(value, {"t": float(t)}) for t in times) > 0, value
    assert decided >= 150


@pytest.mark.parametrize(
    ("text", "start", "smooth"),
    [
        ("1/t + log(t)", 0, True),
        ("1/(t - 2)", 0, False),
        ("1/(t - 2)", 2, True),
        ("sqrt((t - 1)^2)", 0, False),
        ("sqrt(t - 1)", 0, False),
        ("1/log(t)", 0, False),
        ("tan(t)", 0, False),
        ("1/(a - 1)", 0, False),
        ("integral(exp(t)/(t - 1))", 2, False),
    ],
)
def test_smoothness(text, start, smooth):
    assert Interval(fmpq(start)).is_smooth(read(text)) is smooth


def test_zeros_and_poles_are_times():
    found = zeros_and_poles(read("(sqrt(t + 1) - 3)/((t + 1)^(3/2) - 2)"))
    assert sorted(map(float, found)) == pytest.approx([2 ** (2 / 3) - 1, 8])
