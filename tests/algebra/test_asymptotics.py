"""Limits and growth, against values from calculus."""

import math

import pytest
from flint import fmpq

from ctlyap.algebra.asymptotics import eventually, growth, limit_at
from ctlyap.language.scalars import Scope


def read(text):
    return None if text is None else Scope({}, {}, exact=True).of_text(text)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("(sqrt(t + 1) - 1)/t", "1/2"),
        ("log(t + 1)/t", "1"),
        ("(1 - cos(a*t))/t^2", "a^2/2"),
        ("t*log(t)", "0"),
        ("t^t", "1"),
        ("exp(-1/t)/t", "0"),
        ("integral(exp(-t^2))/t", "1"),
        ("t^a", "0"),
        ("1/t", None),
        ("log(t)", None),
        ("sin(1/t)", None),
        ("t^(a - 1)", None),
    ],
)
def test_limits_at_zero(text, limit):
    assert limit_at(read(text), fmpq(0)) == read(limit)


def test_limits_at_infinity():
    assert eventually(read("(3*t + 1)/(2*t + sqrt(t))")) == fmpq(3, 2)
    assert eventually(read("log(t)^5/t^0.01")) == 0
    assert eventually(read("log(t) - t")) == -math.inf
    assert eventually(read("2 + t*exp(-t)")) == 2
    assert eventually(read("sin(t)")) is None
    assert eventually(read("(a - 1)*t")) is None


@pytest.mark.parametrize(
    ("text", "kind", "rate", "unbounded"),
    [
        ("t^2*(t + 3)/(t + 1)", "polynomial", "2", True),
        ("t*log(t + 2)", "polynomial", "1", True),
        ("t/log(t + 2)", "formula", None, True),
        ("t*exp(a*t)", "exponential", "a", True),
        ("exp(t)/t", "formula", None, True),
        ("log(t + 1)", "formula", None, True),
        ("integral(1/log(t + 2))", "formula", None, True),
        ("integral(exp(-t^2))", "formula", None, False),
        ("t/(t + 1)", "formula", None, False),
    ],
)
def test_growth(text, kind, rate, unbounded):
    assert growth(read(text)) == (kind, read(rate), unbounded)
