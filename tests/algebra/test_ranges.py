"""Signs over ranges of parameters."""

import random

import pytest
from flint import fmpq

from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar
from ctlyap.language.scalars import Scope
from ctlyap.model.ranges import read_ranges

CLASS = {"L": "0:inf", "mu": "0:L"}
STEP = CLASS | {"a": "0:2/(L + mu)"}
PLANE = {"x": "0:inf", "y": "0:inf"}


def ranges_of(spans: dict[str, str]) -> Ranges:
    return read_ranges({"ranges": spans}, {}, {})


def value_of(text: str, ranges: Ranges) -> Scalar:
    return Scope(ranges.named, {}, exact=True).of_text(text)


@pytest.mark.parametrize(
    ("spans", "text", "weak", "strict"),
    [
        (CLASS, "1 - mu/L", 1, 1),
        (CLASS, "sqrt(mu*L) - L", -1, -1),
        (CLASS, "L - 2*mu", None, None),
        (CLASS, "(L - 2*mu)^2", 1, None),
        (CLASS, "1 - sqrt(1 - sqrt(mu/L))", 1, 1),
        (CLASS, "sqrt(1 - mu/L) - 1 + mu/L", 1, 1),
        (CLASS, "L^2 - 4*mu*L + 4.000001*mu^2", 1, 1),
        (CLASS, "L^2 - 4*mu*L + 3.999999*mu^2", None, None),
        (STEP, "(1 - a*mu)^2 - (1 - a*L)^2", 1, 1),
        (STEP, "1 - a*L", None, None),
        (STEP, "2 - sqrt(a)*sqrt(L)", 1, 1),
        ({"mu": "0:37000"}, "1 - sqrt(mu/37000)", 1, 1),
        ({"mu": "0:37001"}, "1 - sqrt(mu/37000)", None, None),
        ({"mu": "0.01:0.5"}, "(1 - 2*mu)*(10*sqrt(mu) - 1)", 1, 1),
        ({"b": "-1:1"}, "b", None, None),
        ({"b": "-1:1"}, "b^2", 1, None),
        ({"b": "-inf:0"}, "b^3 + b", -1, -1),
        ({"b": "-inf:inf"}, "b^2 + b + 1", 1, 1),
        ({"b": "-inf:inf"}, "b + 1000000", None, None),
        (PLANE, "x^2 - x*y + y^2 + x^3", 1, 1),
        ({"L": "0.3:inf", "a": "0:inf"}, "1 - 0.6*a + a^2*L^2", 1, 1),
        ({"L": "0.3:inf", "a": "0:inf"}, "1 - 0.600001*a + a^2*L^2", None, None),
        (PLANE, "x^2*y^2 - x*y + 1/3", 1, 1),
        (PLANE, "(x - 1)^2 + (y - 2)^2 + 1/100", 1, 1),
        (PLANE, "(x - 1)^2 + (y - 2)^2 - 1/100000", None, None),
    ],
)
def test_sign(spans: dict[str, str], text: str, weak: int | None, strict: int | None) -> None:
    ranges = ranges_of(spans)
    value = value_of(text, ranges)
    assert (ranges.sign(value), ranges.sign(value, strict=True)) == (weak, strict)


def test_a_zero_on_a_cut_is_not_missed() -> None:
    ranges = ranges_of(PLANE)
    assert not ranges.is_positive(value_of("(x - 1)^2 + (y - 1)^2", ranges))


def test_a_sign_agrees_with_the_values_at_points() -> None:
    chance, ranges, decided = random.Random(0), ranges_of(STEP | {"b": "-a*L:1"}), 0
    monomials = ["1", "a*L", "a*mu", "b", "b^2", "sqrt(mu/L)", "a*b*L", "mu/L"]
    points = list(ranges.samples(dict.fromkeys(ranges.symbols[:2], 2)))
    assert all(map(ranges.contains, points))
    for _ in range(30):
        terms = (f"({chance.randint(-3, 5)})*{each}" for each in chance.sample(monomials, 3))
        value = value_of(" + ".join(terms), ranges)
        if sign := ranges.sign(value, strict=True):
            decided += 1
            assert all(substitute(value, point) * sign > 0 for point in points)
    assert decided > 8


def test_a_point_has_rational_roots() -> None:
    ranges = ranges_of({"mu": "0.002:37000"})
    point = ranges.point([fmpq(999, 1000)], dict.fromkeys(ranges.symbols, 2))
    assert ranges.contains(point)
    assert isinstance(substitute(value_of("sqrt(mu)", ranges), point), fmpq)
