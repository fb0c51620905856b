"""Symbols for mu and L, and `ranges`."""

from typing import Any

import pytest
from flint import fmpq

from ctlyap.errors import ModelError
from ctlyap.model.setting import prepare

CLASS: dict[str, Any] = {"mu": "mu", "L": "L"}
STEP = CLASS | {"params": {"alpha": "a"}}
DESCENT = "gradient-descent"


@pytest.mark.parametrize(
    ("keywords", "text"),
    [
        (CLASS, "0 < mu < L"),
        ({"mu": "μ", "L": 1}, "0 < mu < 1"),
        ({"mu": 1, "L": "L"}, "L > 1"),
        ({"mu": "mu", "L": 1, "ranges": {"mu": "0.01:0.5"}}, "0.01 < mu < 0.5"),
        (STEP | {"ranges": {"a": (0, "2/(L+mu)")}}, "0 < mu < L and 0 < a < 2/(L + mu)"),
        (STEP, "0 < mu < L and a > 0"),
        ({"mu": 1, "L": 10, "ranges": {"alpha": "-inf:1/L"}}, "alpha < 0.1"),
        (CLASS | {"ranges": {"mu": "1:2"}}, "1 < mu < 2 and L > mu"),
        (CLASS | {"ranges": {"L": "mu:2*mu"}}, "mu > 0 and mu < L < 2*mu"),
        ({"mu": "L/kappa", "L": "L", "ranges": {"kappa": "1:inf"}}, "L > 0 and kappa > 1"),
        ({"classes": {"f": "strongly-convex(m)&smooth(M)"}, "ranges": {"m": "0:M"}}, "0 < m < M"),
    ],
)
def test_the_range(keywords: dict[str, Any], text: str) -> None:
    assert str(prepare(DESCENT, over_range=True, **keywords).ranges) == text


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (DESCENT, CLASS | {"ranges": {"alpha": "1:1"}}, "is empty"),
        (DESCENT, CLASS | {"ranges": {"alpha": "1:L"}}, "is empty at L = 1"),
        (DESCENT, CLASS | {"ranges": {"alpha": "0:b", "b": "0:alpha"}}, "depend on each other"),
        (DESCENT, CLASS | {"ranges": {"alpha": "0"}}, "must be LO:HI"),
        (DESCENT, CLASS | {"ranges": {"beta": "0:1"}}, "beta is unused"),
        (DESCENT, CLASS | {"ranges": {"x": "0:1"}}, "x is a variable"),
        (DESCENT, STEP | {"ranges": {"alpha": "0:1"}}, "both a value and a range"),
        (
            DESCENT,
            {"mu": "mu", "L": 1, "ranges": {"mu": "0:1.000000001"}},
            "mu < 1 cannot be shown",
        ),
        (DESCENT, {"mu": "mu", "L": 1, "ranges": {"mu": "0:2"}}, "leaves the class"),
        (DESCENT, {"mu": "mu", "L": 1, "ranges": {"mu": "-1:1"}}, "mu is negative"),
        (DESCENT, CLASS | {"params": {"alpha": "a/a"}, "ranges": {"a": "-1:1"}}, "a may be 0"),
        (DESCENT, CLASS | {"params": {"alpha": "sqrt(1 - mu)^2"}}, "may not be positive"),
        ("a*x' = -a*grad(x)", {"ranges": {"a": "-1:1"}}, "cannot be solved"),
        ("proximal-point", {"ranges": {"gamma": "-1:1"}}, "must be a positive number"),
        ("x[k+1] = T(x[k])", {"classes": {"T": "averaged(q)"}, "ranges": {"q": "0:2"}}, "exceeds"),
        ("x' = -f*grad(x)", {"ranges": {"f": "0:1"}}, "another name"),
        ("fast-gradient", CLASS, "nothing may depend on t, k"),
        (DESCENT, CLASS | {"steps": 2}, "not with --steps"),
    ],
)
def test_a_bad_range(model: str, keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(ModelError, match=message):
        prepare(model, over_range=True, **keywords)


def test_a_caller_that_needs_numbers_refuses_a_range() -> None:
    with pytest.raises(ModelError, match="only `rate` and `verify`"):
        prepare(DESCENT, **CLASS)


def test_a_specialised_setting_is_the_numeric_one() -> None:
    setting = prepare("triple-momentum", over_range=True, **CLASS)
    there = setting.specialised(dict(zip(setting.ranges.symbols, [fmpq(9), fmpq(4)], strict=True)))
    numeric = prepare("triple-momentum", mu=4, L=9)
    assert there.system.dynamics.tolist() == numeric.system.dynamics.tolist()
    assert there.components == numeric.components
