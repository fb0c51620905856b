import copy
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpz_mat

from ctlyap import CertificateError, check
from ctlyap.proof.verifier import positive_semidefinite

SAMPLES = sorted((Path(__file__).parent / "samples").glob("certificate-*.json"))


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


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_no_field_survives_damage(path):
    data = json.loads(path.read_text())
    for place, value in leaves(data):
        for damage in (None, "-1000000", "x", [], 0.5):
            if damage != value:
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
    assert positive_semidefinite(exact) == (np.linalg.eigvalsh(matrix)[0] > -1e-9)


def test_a_zero_pivot_needs_a_zero_row():
    assert not positive_semidefinite(fmpz_mat([[0, 1], [1, 10**50]]))
