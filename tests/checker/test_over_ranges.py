"""The checker on proofs whose constants are formulas in parameters."""

import json
import random
from fractions import Fraction
from pathlib import Path

import pytest

import ctlyap
from ctlyap import checker
from ctlyap.checker import statement
from ctlyap.checker.algebra import Refuted
from ctlyap.checker.parameters import Parameters
from ctlyap.language.scalars import Scope
from ctlyap.model.ranges import read_ranges

SAMPLE = Path(__file__).parents[1] / "samples" / "certificate-v6-ranges.json"
CLASS = [["L", "0", None], ["mu", "0", "L"]]
STEP = [*CLASS, ["a", "0", "2/(L + mu)"]]
PLANE = [["x", "0", None], ["y", "0", None]]


def test_it_proves_the_sample():
    assert checker.check(json.loads(SAMPLE.read_text())) == checker.Verification("proved")


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("ranges", 2, 2), "2.000001/(L + mu)", "negative"),
        (("ranges", 2, 1), "-1/1000000/L", "negative"),
        (("ranges", 2, 1), "2/(L + mu)", "empty"),
        (("ranges", 2, 1), "1/mu", "empty"),
        (("ranges", 1, 2), "2*L", "leave the class"),
        (("ranges", 1, 0), "L", "used twice"),
        (("ranges", 2, 0), "x", "two meanings"),
        (("claim", "constant"), "L/3", "too small"),
        (("claim", "decay"), "1 - alpha*mu*1.001", "negative"),
        (("claim", "decay"), "(1 - alpha*mu)*0.999", "semidefinite"),
        (("claim", "V", 0, 0), "L", "V of the claim"),
        (("lyapunov", "floor"), "1/(L - 1)^2", "pole"),
        (("classes", "f"), "strongly-convex(mu/2)&smooth(L)", "semidefinite"),
        (("rate",), "1 - 2*alpha*mu", "rate"),
    ],
)
def test_a_stronger_claim_is_refuted(path, value, reason):
    data = inner = json.loads(SAMPLE.read_text())
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    data |= {"bound": statement.bound(data), "checksum": checker.checksum(data)}
    verdict = checker.check(data)
    assert verdict.status == "refuted"
    assert reason in verdict.reason
    assert ctlyap.check(data).status == "refuted"


@pytest.mark.parametrize(
    ("ranges", "text", "weak", "strict"),
    [
        (CLASS, "L - sqrt(mu*L)", True, True),
        (CLASS, "L - 2*mu", False, False),
        (CLASS, "(L - 2*mu)^2*(L - mu)", True, False),
        (CLASS, "(L - 2*mu)^3", False, False),
        (CLASS, "L^2 - 4*mu*L + 4.000001*mu^2", True, True),
        (CLASS, "L^2 - 4*mu*L + 3.999999*mu^2", False, False),
        (STEP, "(1 - a*mu)^2 - (1 - a*L)^2", True, True),
        ([["mu", "0.01", "0.5"]], "(1 - 2*mu)*(10*sqrt(mu) - 1)", True, True),
        ([["b", "-1", "1"]], "b", False, False),
        ([["b", "-1", "1"]], "b^2*(1 - b)", True, False),
        ([["b", None, "0"]], "-b^3 - b", True, True),
        ([["b", None, None]], "b + 1000000", False, False),
        ([["L", "0.3", None], ["a", "0", None]], "1 - 0.6*a + a^2*L^2", True, True),
        (PLANE, "x^2 - x*y + y^2 + x^3", True, True),
        (PLANE, "(x - 1)^2 + (y - 2)^2 - 1/100000", False, False),
    ],
)
def test_signs(ranges, text, weak, strict):
    domain = Parameters(ranges)
    value = domain.read(text)
    assert (domain.is_nonnegative(value), domain.is_positive(value)) == (weak, strict)


def test_a_unit_makes_the_root_of_a_number_rational():
    domain = Parameters([["mu", "0", "10"]], unit=Fraction(10))
    assert domain.is_positive(domain.read("1 - sqrt(10)*sqrt(mu)/10"))
    assert not domain.is_positive(domain.read("0.99 - sqrt(10)*sqrt(mu)/10"))


def test_a_root_needs_a_positive_radicand():
    with pytest.raises(Refuted, match="not positive"):
        Parameters([["b", "-1", "1"]]).read("sqrt(b)^2")


def test_its_signs_are_those_of_the_fast_verifier():
    listed, chance = [*STEP, ["b", "-a*L", "1"]], random.Random(1)
    ranges = read_ranges({"ranges": {name: ends for name, *ends in listed}}, {}, {})
    domain, scope = Parameters(listed), Scope(ranges.named, {}, exact=True)
    monomials = ["1", "a*L", "a*mu", "b", "b^2", "sqrt(mu/L)", "a*b*L", "mu/L"]
    verdicts = []
    for _ in range(20):
        text = " + ".join(f"({chance.randint(-2, 5)})*{m}" for m in chance.sample(monomials, 3))
        verdicts.append(domain.is_nonnegative(domain.read(text)))
        assert verdicts[-1] == ranges.is_nonnegative(scope.of_text(text)), text
    assert 3 < sum(verdicts) < 17
