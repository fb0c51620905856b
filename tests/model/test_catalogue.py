"""The methods that change with k, against the worst cases that their sources publish."""

import math

import pytest

import ctlyap

N, L = 7, 3.7e4


def theta(steps, last=4):
    value = 1.0
    for k in range(steps):
        value = (1 + math.sqrt(1 + (last if k == steps - 1 else 4) * value**2)) / 2
    return value


def item(q, steps):
    A = 0.0
    for _ in range(steps):
        A = ((1 + q) * A + 2 * (1 + math.sqrt((1 + A) * (1 + q * A)))) / (1 - q) ** 2
    return 1 / (1 + q * A)


TIGHT = {
    "fast-gradient": ({"L": L, "steps": 10}, L / 78),
    "ogm": ({"L": L}, L / (2 * theta(N, last=8) ** 2)),
    "ogm-g": ({"L": L}, 2 * L / theta(N, last=8) ** 2),
    "item": ({"mu": L / 100, "L": L}, item(0.01, N)),
    "silver-steps": ({"L": L}, L / (4 * (1 + math.sqrt(2)) ** 3 - 2)),
    "halpern": ({}, 4 / (N + 1) ** 2),
    "krasnoselskii-mann": ({}, 4 / (N + 1) * (N / (N + 1)) ** N),
    "accelerated-proximal-point": ({"params": {"gamma": 0.37}}, 1 / (0.37 * N) ** 2),
    "fast-extragradient": ({"L": L}, 4 * L**2 / N**2),
}


@pytest.mark.parametrize("name", TIGHT)
def test_the_worst_case_is_the_known_one(name):
    asked, constant = TIGHT[name]
    result = ctlyap.best_rate(name, **{"steps": N, **asked})
    assert result.constant == pytest.approx(constant, rel=2e-6)


def test_fista_has_pepits_worst_case_which_is_within_the_textbook_bound():
    constant = ctlyap.best_rate("fista", L=1.3, steps=4).constant
    assert constant == pytest.approx(0.06717528005, rel=2e-6)
    assert constant < 1.3 / (2 * theta(3) ** 2)
