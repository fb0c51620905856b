"""The independent checker on proofs in t: true ones, witnesses, damage, and its own algebra."""

import copy
import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from random import Random

import pytest

import ctlyap
from ctlyap import checker
from ctlyap.checker import statement
from ctlyap.checker.algebra import Refuted, Undecided
from ctlyap.checker.signs import limit
from ctlyap.checker.times import Times
from ctlyap.proof.theorem import to_json
from ctlyap.proof.verifier import verify

SAMPLES = Path(__file__).parents[1] / "samples"
STEP = "x' = -h*grad(x)"
SGD = "x' = -h*grad(x) + h*noise"
AVERAGE = SGD + "; z' = (x - z)/t"
WEIGHTED = SGD + "; z' = u/integral(u)*(x - z)"
SECOND = "x'' + 3/t*x' + h*grad(x) + h*noise = 0"
HORIZON = "t/(10 - t)*f(x) + (5 - t)/(10 - t)^2*|x|^2"


def rate(model, h=None, **question):
    return lambda: ctlyap.best_rate(model, params=h and {"h": h}, **question)


def bound(model, params, **question):
    return lambda: ctlyap.bound(model, params=params, **question)


def given(model, V, **question):
    return lambda: ctlyap.verify(model, V, **question)


PROVED = {
    "gradient flow": rate("gradient-flow"),
    "nesterov": rate("nesterov-flow"),
    "light damping": rate("x'' + 1.7/t*x' + grad(x) = 0"),
    "long exponent": rate("x'' + sqrt(2)/t*x' + grad(x) = 0"),
    "strongly convex": rate("x'' + 6/t*x' + grad(x) = 0", mu=1),
    "shifted": rate("x'' + 3/(t+1)*x' + grad(x) = 0"),
    "rational damping": rate("x'' + 3*t/(t^2 + 1)*x' + grad(x) = 0"),
    "root damping": rate("x'' + t^(-1/2)*x' + grad(x) = 0"),
    "constant damping": rate("x'' + x' + grad(x) = 0"),
    "mirror": rate("x' = 2/t*(z - x); z' = -t/2*grad(x)"),
    "hessian": rate("x'' + 3/t*x' + grad(x)' + grad(x) = 0"),
    "smooth hessian": rate("x'' + 3/t*x' + 0.1*grad(x)' + (1 + 0.15/t)*grad(x) = 0", L=100),
    "two functions": rate("x' = -grad(f, x) - grad(g, x)"),
    "root step": rate(STEP, "t^(-1/4)"),
    "late": rate(STEP, "1/t", mu=1),
    "exp of a square": rate(STEP, "t", mu=1),
    "exp of a root": rate(STEP, "(t+1)^(-1/2)", mu=1),
    "exp of an irrational": rate(STEP, "(t+3)^(-3/5)", mu=1),
    "constant noise": bound(SGD, {"h": 1}, mu=3, L=5),
    "rounded constants": bound(
        SGD, {"h": 1}, mu=0.37, L=5.3, measure="distance", lyapunov="3*f(x)"
    ),
    "growing noise": bound(SGD, {"h": 1}, L=5),
    "log in the variance": bound(SGD, {"h": "(t+1)^(-2/3)"}, L=1),
    "average": bound(AVERAGE, {"h": "(t+1)^(-1/4)"}, at="z"),
    "weighted": bound(WEIGHTED, {"h": "2/(t+1)", "u": "t+1"}, at="z", mu=1),
    "irrational start": bound(WEIGHTED, {"h": "(t+1)^(-1/3)", "u": "(t+1)^(-1/2)"}, at="z"),
    "second order": bound(SECOND, {"h": "t^(-3/2)"}),
    "horizon": given("gradient-flow", HORIZON, until=5),
    "from 1": given("gradient-flow", "t^2*f(x)", mu=1, start=1),
    "rate in t": given("x' = -grad(x)/t", "f(x)", mu=1, rate="2/t"),
    "no convergence": given("x' = -grad(x)/(t+1)^2", "t/(t+1)*f(x) + |x|^2/2"),
    "no bound": given("gradient-flow", "|x|^2/(t+1)", measure="value"),
    "moving point": given("x' = -grad(x); y' = -grad((y + t*x)/(t+1))", "t*f(x) + |x|^2/2"),
}
BEYOND = {
    "log": rate(STEP, "1/(t+1)"),
    "sin": rate(STEP, "2 + sin(t)"),
    "integral": rate(STEP, "1/log(t+2)"),
    "exp in the model": rate("x'' + x' + exp(t)*grad(x) = 0"),
    "symbol beside t": given("gradient-flow", "exp(2*mu*t)*f(x)", mu="mu"),
    "irrational": given("x' = -grad(x)", "t*f(x) + sqrt(2)*|x|^2"),
}


@cache
def certificate_of(name):
    return (PROVED | BEYOND)[name]().certificate


@cache
def _data(name):
    if name in PROVED | BEYOND:
        return to_json(certificate_of(name))
    return json.loads((SAMPLES / f"certificate-v2-{name}.json").read_text())


def data_of(name):
    """A sample or a new proof, without any witness."""
    data = copy.deepcopy(_data(name))
    data.pop("witness", None)
    return data | {"version": checker.version_of(data)}


def forged(data):
    """The data with its sentence and checksum made to fit."""
    return data | {"bound": statement.bound(data), "checksum": checker.checksum(data)}


def edited(name, changes):
    """The data with a new value at each path, such as `claim.V.0.0`."""
    data = data_of(name)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
        part = data
        for key in parents:
            part = part[key]
        part[last] = value
    return forged(data)


@pytest.fixture
def fast_status(monkeypatch):
    """The verdict of `ctlyap check` without the checker."""

    def status(data):
        with monkeypatch.context() as patch:
            patch.setattr(checker, "check", lambda _: checker.Verification("proved"))
            return ctlyap.check(data).status

    return status


@pytest.mark.parametrize("name", [*PROVED, "pole", "varying-noise"])
def test_it_proves_a_proof_in_t(name):
    assert _data(name)["lyapunov"]["time"] is not None
    assert checker.check(_data(name)) == checker.Verification("proved")
    assert checker.check(data_of(name)) == checker.Verification("proved")


@pytest.mark.parametrize("name", BEYOND)
def test_other_formulas_are_undecided(name):
    assert checker.check(_data(name)).status == "undecided"


def test_it_runs_with_nothing_installed():
    folder, path = Path(checker.__file__).parent, SAMPLES / "certificate-v2-pole.json"
    done = subprocess.run(
        [sys.executable, "-S", "-E", folder, path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "<= V(0)/t^2, where V(0) = 2*|x|^2 + 2*<x, grad(x)>" in done.stdout
    assert "unchecked that the model's text gives this system: `ctlyap check`" in done.stdout


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("pole", {"claim.weight": "t^2 + 1e-30"}, "weight"),
        ("pole", {"claim.weight": "-t^2"}, "not positive"),
        ("pole", {"claim.constant": "1"}, "both"),
        ("pole", {"claim.decay": "1/(t + 1)^9"}, "claimed rate"),
        ("pole", {"claim.pole": False}, "pole"),
        ("pole", {"claim.start": [["2", "|x|^2"]]}, "V at the first time"),
        ("pole", {"claim.start.0.1": "|w|^2"}, "V at the first time"),
        ("pole", {"claim.V.0.1": "f(w)"}, "V of the claim"),
        ("pole", {"claim.where.0.1": "x' + (2/t)*grad(x)"}, "as it is defined"),
        ("pole", {"claim.where": []}, "V at the first time"),
        ("pole", {"claim.converges": False}, "converges"),
        ("pole", {"claim.until": "7"}, "large t"),
        ("pole", {"claim.average": True}, "average"),
        ("pole", {"claim.period": 2}, "out of range"),
        ("pole", {"claim.function": "x"}, "two meanings"),
        ("pole", {"claim.values": []}, "lacks a function"),
        ("pole", {"claim.noise": {"symbol": "sigma", "variance": "0"}}, "fit the noise"),
        ("pole", {"rate": "2.000001"}, "rate"),
        ("pole", {"kind": "exponential"}, "rate"),
        ("pole", {"kind": "formula"}, "kind"),
        ("pole", {"lyapunov.time.start": "1"}, "claimed times"),
        ("pole", {"lyapunov.time.end": "9"}, "claimed times"),
        ("pole", {"lyapunov.time.scale": "-t^2"}, "scale is not positive"),
        ("pole", {"lyapunov.time.scale": "t^2*exp(t/10^9)"}, "cancel"),
        ("pole", {"lyapunov.decay": "1"}, "in its scale"),
        ("pole", {"lyapunov.floor": "1/(t - 3)^2"}, "pole inside"),
        ("pole", {"lyapunov.floor": "sqrt(t - 3)"}, "root"),
        (
            "no bound",
            {"lyapunov.floor": "(t + 1)^2 - t^2 - 2*t - 1", "claim.weight": "1"},
            "weight",
        ),
        ("pole", {"lyapunov.floor": "1/(t - t)"}, "malformed"),
        ("pole", {"system.phases.0.dynamics.1.0": "1/t"}, "rest"),
        ("pole", {"system.noise": ["0", "1"], "claim.noise": None}, "fit the noise"),
        ("pole", {"version": 3}, "version"),
        ("varying-noise", {"classes.f": "convex"}, "curvature"),
        ("varying-noise", {"classes.f": "convex&smooth(1.01)"}, "variance"),
        ("varying-noise", {"claim.pole": True}, "pole"),
        ("late", {"claim.first": "0", "lyapunov.time.start": "0"}, "pole"),
        (
            "light damping",
            {"claim.first": "0", "claim.pole": True, "claim.start": None},
            "infinite",
        ),
        ("horizon", {"claim.until": None}, "claimed times"),
        ("horizon", {"claim.until": "5.1", "lyapunov.time.end": "5.1"}, "semidefinite"),
        ("from 1", {"claim.first": "0.99", "lyapunov.time.start": "0.99"}, "semidefinite"),
        ("no convergence", {"claim.converges": True}, "converges"),
        ("no convergence", {"kind": "polynomial", "rate": "1e-9"}, "rate"),
        ("no bound", {"claim.weight": "1", "kind": "formula"}, "weight"),
        ("constant noise", {"claim.constant": "0.99"}, "constant"),
    ],
)
def test_a_false_claim_is_refuted(name, changes, reason):
    verdict = checker.check(edited(name, changes))
    assert verdict.status == "refuted"
    assert reason in verdict.reason


@pytest.mark.parametrize(
    "changes",
    [
        {"claim.weight": "t^2/2"},
        {"claim.weight": "t^3/(t + 1)"},
        {"claim.decay": "-1/t"},
        {"claim.start": None},
        {"claim.start.1.1": "<grad(x), x>"},
        {"rate": "3/2"},
        {"lyapunov.time.scale": "7*sqrt(t)^4"},
        {"lyapunov.P.0.0": "(2*t + 2)/(t^3 + t^2)"},
        {"claim.where.0.1": "grad(x)/t + x'"},
    ],
)
def test_a_weaker_claim_or_another_spelling_is_proved(changes):
    assert checker.check(edited("pole", changes)) == checker.Verification("proved")


@pytest.mark.parametrize(
    "changes",
    [
        {"lyapunov.floor": "(t + 1)^(10^9)"},
        {"lyapunov.floor": "9^9^9^9"},
        {"lyapunov.floor": "(" * 5000 + "1" + ")" * 5000},
        {"claim.weight": "+".join("t" * 9000)},
        {"lyapunov.floor": "1 + 0*z(and any words)"},
        {"lyapunov.floor": "2t"},
        {"claim.V.1.0": "1+1"},
        {"claim.weight": "t^2*(1 - exp(-t))"},
    ],
)
def test_what_is_too_large_or_unreadable_is_undecided(changes):
    assert checker.check(edited("pole", changes)).status == "undecided"


def test_a_variance_that_only_bounds_the_integral_is_not_refuted():
    data = edited("varying-noise", {"claim.noise.variance": "5"})
    assert checker.check(data).status == "undecided"


def test_a_definition_that_the_matrices_cannot_confirm_is_named():
    assert "w =" not in checker.unchecked(data_of("pole"))
    data = edited("pole", {"claim.where.0.1": "v + grad(x)/t"})
    assert checker.check(data).status == "proved"
    assert "and w = v + grad(x)/t:" in checker.unchecked(data)


def stronger_claims(data, rng):
    """Changes to each formula of the claim, by much or by little, that make it false."""
    claim = data["claim"]

    def small():
        return f"{rng.randint(1, 9)}/10^{rng.choice([1, 4, 12, 30])}"

    # Beside a constant, a V of one term may be made larger.
    for key in ("V", "start") if claim["weight"] or len(claim["V"]) > 1 else ():
        for i, (c, _) in enumerate(claim[key] or []):
            yield {f"claim.{key}.{i}.0": f"({c})*(1 + {small()})"}
    yield {"claim.decay": f"{claim['decay']} + {small()}"}
    if claim["weight"]:
        yield {"claim.weight": f"({claim['weight']})*(1 + {small()}/(t + 1))"}
        yield {"claim.pole": not claim["pole"]}
    if claim["constant"]:
        yield {"claim.constant": f"{claim['constant']}*0.9999"}
    if claim["noise"] and claim["constant"]:  # Both are rounded up.
        yield {"claim.noise.variance": f"{claim['noise']['variance']}*0.9999"}
    elif claim["noise"]:
        yield {"claim.noise.variance": f"{claim['noise']['variance']} - {small()}"}
        yield {"claim.noise.variance": f"({claim['noise']['variance']})*(1 - {small()})"}
    if data["rate"]:
        yield {"rate": str(Fraction(data["rate"]) + Fraction(1, 10 ** rng.randint(0, 30)))}
    yield {"claim.converges": not claim["converges"]}


@pytest.mark.parametrize("name", [name for name in PROVED if name != "no bound"])
def test_each_stronger_claim_is_refuted(name, fast_status):
    for changes in stronger_claims(data_of(name), Random(name)):
        data = edited(name, changes)
        assert (checker.check(data).status, fast_status(data)) == ("refuted",) * 2, changes


@pytest.mark.parametrize("name", PROVED)
def test_it_agrees_with_the_fast_verifier_on_moved_numbers(name):
    certificate, rng = certificate_of(name), Random(name)
    unknowns = [unknown for unknown, value in certificate.values.items() if value]
    for size in (1, 2, 7, 30):
        unknown, whole = rng.choice(unknowns), 10**size
        value = certificate.values[unknown] * (whole + rng.choice([-9, 9])) / whole
        moved = replace(certificate, values={**certificate.values, unknown: value})
        assert checker.check(to_json(moved)).status == verify(moved).status, (unknown, value)


def witnessed(changes=None):
    """The sample with a pole, and a witness. Its V is f + 2·|x + t·w/2|²/t²."""
    witness = {
        "positivity": {"matrix": [["2/t^2", ["1", "t/2", "0"]]], "multipliers": []},
        "decrease": {"matrix": DECREASE, "multipliers": [[["2", ["1/sqrt(t)"]]]]},
    }
    return edited("pole", {"version": 3, "witness": copy.deepcopy(witness), **(changes or {})})


DECREASE = [["1/t", ["0", "0", "1"]]]
PSD = {"matrix": [["1/2", ["2/t", "1"]]], "multipliers": []}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "witness.decrease.matrix": [
                ["1/(t + 1)", ["0", "0", "1"]],
                ["1/(t + 1)", ["0", "0", "t^(-1/2)"]],
            ]
        },
        {"witness.decrease.matrix": [["(t - 1)^2/t", ["0", "0", "1/(t - 1)"]]]},
        {"lyapunov.psd": True, "witness.psd": PSD},
    ],
)
def test_a_witness_is_checked(changes):
    assert checker.check(witnessed(changes)) == checker.Verification("proved")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"version": 2}, "version"),
        ({"witness.psd": PSD}, "does not fit"),
        ({"lyapunov.psd": True}, "does not fit"),
        ({"witness.decrease.multipliers": []}, "its multipliers"),
        ({"witness.decrease.multipliers.0": []}, "add up"),
        ({"witness.decrease.multipliers.0": [["3/t", ["1"]], ["-1/t", ["1"]]]}, "negative"),
        ({"witness.decrease.matrix": []}, "add up"),
        (
            {"witness.decrease.matrix": [["1/t - 1", ["0", "0", "1"]], ["1", ["0", "0", "1"]]]},
            "negative",
        ),
        ({"witness.positivity.matrix.0.1.1": "-t/2"}, "add up"),
        ({"witness.positivity.matrix.0.1": ["1", "t/2"]}, "length"),
        ({"lyapunov.weights.f(x)": "1/2"}, "cancel"),
    ],
)
def test_a_witness_that_fails_is_refuted(changes, reason):
    verdict = checker.check(witnessed(changes))
    assert verdict.status == "refuted"
    assert reason in verdict.reason


def times(start=0, end=None, offset=0):
    return Times(Fraction(start), end and Fraction(end), Fraction(offset))


@pytest.mark.parametrize("seed", range(60))
def test_signs_agree_with_known_roots(seed):
    """A product of powers of s − root, with s = (t + 1)^(1/q), times one without real roots."""
    rng = Random(seed)
    q, start = rng.randint(1, 4), rng.choice([0, 1, 3, 7, 15])
    end = rng.choice([None, start + 1, start + 12])
    s = f"(t + 1)^(1/{q})"
    orders = {Fraction(rng.randint(1, 10), 2): rng.randint(1, 4) for _ in range(rng.randint(1, 3))}
    text = "*".join(f"({s} - {root})^{n}" for root, n in orders.items()) + f"*(({s} - 2)^2 + 1e-9)"
    beyond = [n for root, n in orders.items() if end is not None and root**q >= end + 1]
    inside = [n for root, n in orders.items() if start + 1 < root**q < (end or 10**9) + 1]
    domain = times(start, end, offset=1)
    c = domain.read(text)
    one_sign = all(n % 2 == 0 for n in inside)
    assert domain.is_nonnegative(c) == (one_sign and sum(beyond) % 2 == 0)
    assert domain.is_nonnegative(-c) == (one_sign and sum(beyond) % 2 == 1)
    assert domain.has_pole(1 / c) == bool(inside)


@pytest.mark.parametrize(
    ("text", "start", "nonnegative"),
    [
        ("(t^2 - 2)^2", 0, True),
        ("(t^2 - 2)^2 - 1e-40", 0, False),
        ("1 - t/10^30", 0, False),
        ("(t - 2)/sqrt(t)", 2, True),
        ("(t - 2)/sqrt(t)", "1.999999", False),
        ("t^(91237/64712) - 1", 1, True),
        ("t^(91237/64712) - 3", 2, False),
    ],
)
def test_signs_at_the_edge(text, start, nonnegative):
    domain = times(start)
    assert domain.is_nonnegative(domain.read(text)) == nonnegative


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("-t^2", "0 - t*t"),
        ("2^3^2*t^-1*t", "512"),
        ("1/2/t - 1 - 1", "0.5/t - 2e0"),
        ("t/(sqrt(t + 1) - 1)", "sqrt(4*t + 4)/2 + 1"),
        ("t^(4/3)*t^(2/3)", "t^2"),
        ("exp(t)^2*exp(1 - t)", "exp(t + 1)"),
        ("1/(2^(1/3) - 1)", "1 + 2^(1/3) + 4^(1/3)"),
        ("1/(sqrt(3) - sqrt(2))", "sqrt(12)/2 + sqrt(2)"),
        ("exp(t - sqrt(8))*exp(sqrt(2))", "exp(t)/exp(sqrt(2))"),
        ("log(12)", "2*log(2) + log(3)"),
    ],
)
def test_two_spellings_of_one_formula(left, right):
    domain = times(offset=1)
    assert not domain.read_formula(left) - domain.read_formula(right)


def test_a_zero_in_disguise_is_never_refuted():
    domain = times()
    with pytest.raises(Undecided):
        domain.require_zero(domain.read_formula("log((t + 1)^2) - 2*log(t + 1)"), "they differ")
    with pytest.raises(Refuted):
        domain.require_zero(domain.read_formula("log((t + 1)^2) - 3*log(t + 1)"), "they differ")


@pytest.mark.parametrize(
    ("text", "start", "value"),
    [
        ("t/(sqrt(t + 1) - 1)", 0, "2"),
        ("t^(3/2)/(sqrt(t + 1) - 1)", 0, "0"),
        ("t^(1/2)/(sqrt(t + 1) - 1)", 0, None),
        ("(t^2 + 4*t)^(1/2)/t^(1/2)", 0, "2"),
        ("1/(sqrt(t + 1) - 1)", 1, "sqrt(2) + 1"),
        ("exp(t)*log(t + 1)", 3, "2*exp(3)*log(2)"),
    ],
)
def test_limits_at_the_first_time(text, start, value):
    domain = times(start, offset=1)
    found = limit(domain.read_formula(text), domain.low)
    assert found is None if value is None else not found - domain.read_formula(value)
