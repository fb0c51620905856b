import copy
import json
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from flint import fmpz_mat

import ctlyap
from ctlyap import CertificateError, check, checker
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.proof.theorem import to_json

SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("certificate-*.json"))


def sample(name):
    return json.loads((SAMPLES[0].parent / f"certificate-v1-{name}.json").read_text())


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from leaves(data[key], (*path, key))
    else:
        yield path, data


def changed(data, path, value):
    result = inner = copy.deepcopy(data)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return result


def accepted(data):
    try:
        return check(data).status == "proved"
    except CertificateError:
        return False


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_stored_certificates_still_verify(path):
    assert check(path).status == "proved"


@pytest.mark.parametrize(("name", "factor"), [("method", "0.999999"), ("flow", "1.000001")])
def test_a_better_rate_is_refuted(name, factor):
    data = sample(name)
    data["rate"] = data["lyapunov"]["decay"] = str(Fraction(data["rate"]) * Fraction(factor))
    verdict = check(data)
    assert verdict.status == "refuted"
    assert "decrease" in verdict.reason


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("model", "parameters", "alpha"), "21/100"),
        (("model", "equations"), "x[k+1] = x[k] - alpha*beta*gamma*grad(x[k])"),
        (("classes", "f"), "strongly-convex(1)&smooth(11)"),
        (("classes", "f"), "strongly-convex(1)"),
        (("measure",), "distance"),
        (("at",), "x"),
        (("kind",), "exponential"),
        (("bound",), "f(y[k]) - f* <= 0"),
        (("lyapunov", "floor"), "0"),
        (("lyapunov", "psd"), True),
        (("lyapunov", "history"), 10**9),
    ],
)
def test_a_changed_statement_is_refuted(path, value):
    assert check(changed(sample("method"), path, value)).status == "refuted"


@pytest.mark.parametrize("key", ["claim", "initial", "from_rest"])
def test_no_new_field_of_version_4_survives_damage(key):
    data = json.loads((SAMPLES[0].parent / "certificate-v4-best-iterate.json").read_text())
    for (place, value), damage in zip(leaves(data[key], (key,)), cycle([[], "-1000000", 0.5, "x"])):
        assert damage == value or not accepted(changed(data, place, damage)), (place, damage)


@pytest.mark.parametrize("path", [p for p in SAMPLES if "v4" not in p.stem], ids=lambda p: p.stem)
def test_no_field_survives_damage(path):
    data = json.loads(path.read_text())
    places = list(leaves(data))
    if data["version"] == 6:  # Its other keys are those of the earlier versions.
        places = [leaf for leaf in places if leaf[0][0] in checker.OPTIONAL_KEYS]
        places = places[:: 1 + len(places) // 40]
    # A proof in formulas takes far longer to check, and its other fields are like any proof's.
    slow = data["version"] > 1 and data.get("lyapunov", {}).get("time")
    slow = (slow and data["version"] < 6) or data.get(
        "null"
    )  # Any multiple of a null direction is one too.
    kinds = cycle([(None, "-1000000"), ("x", 0.5), ([], "cycle(1, 2)")])
    for place, value in [leaf for leaf in places if leaf[0][0] == "claim"] if slow else places:
        # Without its given V, or with another unused mu or L, it says nothing false.
        idle = "given" in place or ("constants" in place and "splitting" in path.name)
        idle &= data["version"] == 1
        for damage in next(kinds):
            if damage != value and not idle:
                assert not accepted(changed(data, place, damage)), (place, damage)


def test_the_zero_function_proves_nothing():
    data = sample("flow")
    for path, _ in leaves(data):
        if path[0] == "multipliers" or path[1:2] in (("P",), ("weights",), ("floor",)):
            data = changed(data, path, "0")
    assert check(data).status == "refuted"


@pytest.mark.parametrize("seed", range(40))
def test_semidefiniteness_agrees_with_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    factor = rng.integers(-2, 3, (5, rng.integers(1, 6)))
    matrix = factor @ np.diag(rng.choice([1, 1, 1, -1], factor.shape[1])) @ factor.T
    exact = fmpz_mat(matrix.tolist())
    assert is_semidefinite(exact) == (np.linalg.eigvalsh(matrix)[0] > -1e-9)


def test_a_zero_pivot_needs_a_zero_row():
    assert not is_semidefinite(fmpz_mat([[0, 1], [1, 10**50]]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_certificate_survives_an_editor(path, encoding, tmp_path):
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True)
    (tmp_path / "c.json").write_text(text, encoding=encoding, newline="\r\n")
    assert check(tmp_path / "c.json").status == "proved"


@pytest.mark.parametrize(
    ("name", "path", "same", "other"),
    [
        ("closed-form", ("rate",), "(4*mu + 4*sqrt(mu))/(3*sqrt(mu) + 3)", "sqrt(2*mu)"),
        (
            "hessian",
            ("lyapunov", "definitions", "w"),
            "x' + (1 - 1/(1 + t))*grad(x)",
            "x' + (1 + 1/(1 + t))*grad(x)",
        ),
        ("formula", ("classes", "f"), "strongly-convex(0)", "weakly-convex(1)"),
    ],
)
def test_how_a_formula_is_written_does_not_matter(name, path, same, other):
    assert accepted(changed(sample(name), path, same))
    assert not accepted(changed(sample(name), path, other))


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("symbols", ("lyapunov", "time", "scale"), "1/100"),
        ("formula", ("lyapunov", "decay"), "5"),
        ("integral", ("lyapunov", "time", "start"), "9" * 5000),
    ],
)
def test_no_field_is_ignored(name, path, value):
    assert not accepted(changed(sample(name), path, value))


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9",
        "sin(exp(exp(99))) + 2",
        "sin(exp(exp(t + 99))) + t",
        "exp(exp(exp(exp(t + 9))))",
        "exp(1e100*t) + exp(t) - t",
        "(t + 1)^(1/2999) + (t + 2)^(1/2971) - t",
        "log(" * 30 + "t + 9" + ")" * 30,
        "50" + "".join(f" + sin({n}*t)" for n in range(1, 40)),
    ],
    ids=lambda text: text[:12],
)
def test_a_hostile_formula_is_refused(text):
    assert not accepted(changed(sample("formula"), ("lyapunov", "floor"), text))


@pytest.mark.parametrize(
    ("ask", "converges"),
    [
        (lambda: ctlyap.best_rate("heavy-ball", mu=1, L=100, above_one=True), False),
        (lambda: ctlyap.verify("gradient-flow", "f(x)"), False),
        (lambda: ctlyap.verify("gradient-flow", "(2 - 1/(t + 1))*f(x) + |x|^2/2"), False),
        (lambda: ctlyap.verify("x'' + x' + grad(x) = 0", "|x + x'|^2 + 2*f(x)", L=1), False),
        (lambda: ctlyap.verify("gradient-flow", "t*f(x) + |x|^2/2", until=3), False),
        (lambda: ctlyap.verify("gradient-flow", "t*f(x) + |x|^2/2"), True),
        (lambda: ctlyap.best_rate("gradient-descent", L=1), True),
    ],
)
def test_check_says_when_a_bound_shows_no_convergence(cli, ask, converges):
    Path("c.json").write_text(json.dumps(to_json(ask().certificate)))
    assert ("does not show convergence" in cli("check", "c.json").out) != converges


def test_symbols_in_a_class_survive_a_file():
    result = ctlyap.verify("gradient-flow", "f(x)", classes={"f": "pl(exp(1)*a)&smooth(b)"})
    assert check(result.certificate).status == "proved"


@pytest.mark.parametrize("wrong", ["2*{}", "{} - 1", "{} + t"])
def test_a_stated_integral_must_equal_the_closed_form(wrong):
    data = json.loads((SAMPLES[0].parent / "certificate-v2-unreduced-integral.json").read_text())
    variance = wrong.format(data["claim"]["noise"]["variance"])
    result = check(changed(data, ("claim", "noise", "variance"), variance))
    assert result.reason == "claim.noise.variance does not follow from the rest"
