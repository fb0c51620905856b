"""Certificates of a bound after N steps: both checks must refuse every false one."""

import copy
import json
import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.builders.horizon.run import Run
from ctlyap.builders.horizon.signals import Signals
from ctlyap.checker import horizon
from ctlyap.checker.algebra import Refuted, total
from ctlyap.checker.horizon import statement
from ctlyap.checker.horizon.vectors import Vectors
from ctlyap.model.signals import Form, Vector, signal
from ctlyap.proof.horizon.verifier import Proof, verify_run

SAMPLES = Path(__file__).parents[1] / "samples"


def forged(name, path, change):
    """A sample with one change, and with a sentence and a checksum that fit it."""
    data = inner = json.loads((SAMPLES / f"certificate-v5-{name}.json").read_text())
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = change(copy.deepcopy(inner[path[-1]])) if callable(change) else change
    return data | {"bound": statement.bound(data), "checksum": horizon.checksum(data)}


def scaled(factor):
    return lambda text: str(Fraction(text) * Fraction(factor))


@pytest.mark.parametrize(
    ("name", "path", "change", "failure"),
    [
        ("momentum", ["constant"], scaled("0.999999"), "not positive semidefinite"),
        ("momentum", ["classes", "f"], "convex&smooth(2501/1000)", "not positive semidefinite"),
        ("momentum", ["multipliers", 0, 3], "-1e-20", "negative"),
        ("momentum", ["multipliers", 5, 3], scaled("1.000000000001"), "do not cancel"),
        ("momentum", ["multipliers", 0, 0], "domination", "no inequality"),
        ("momentum", ["system", "steps", 1, "dynamics", 0, 0], "8/5", "does not rest"),
        ("momentum", ["system", "steps", 1, "dynamics", 0, 2], "-1/5", "not positive semidefinite"),
        ("momentum", ["system", "steps", 1, "points", 0], None, "not positive semidefinite"),
        ("momentum", ["system", "start", "dynamics", 1, 0], "0", "does not rest"),
        ("momentum", ["system", "repeats"], [[3, 2]], "not at the point"),
        ("momentum", ["system", "states", 1, 1], -2, "names two different vectors"),
        ("momentum", ["steps"], 2, "x[2] is not given"),
        ("momentum", ["claim", "measure", "sites"], [2], "not taken at the point"),
        ("momentum", ["claim", "measure", "sites"], [3, 3], "each component once"),
        ("momentum", ["measure"], "distance", "do not cancel"),
        ("momentum", ["null"], [[[0, "1"]]], "does not vanish"),
        ("null-directions", ["constant"], scaled("0.99"), "do not cancel"),
        ("null-directions", ["null"], lambda null: [*null, [[3, "1"]]], "does not vanish"),
        ("null-directions", ["claim", "initial", "sites"], lambda s: s[:1], "each component once"),
    ],
)
def test_a_false_certificate_is_refuted(name, path, change, failure):
    data = forged(name, path, change)
    verdict = checker.check(data)
    assert verdict.status == "refuted" and failure in verdict.reason
    assert ctlyap.check(data).status == "refuted"


@pytest.mark.parametrize("name", ["momentum", "null-directions"])
def test_the_sentence_and_the_text_are_tied_to_the_numbers(name):
    data = forged(name, ["steps"], lambda steps: steps)
    assert checker.check(data).status == "proved"
    assert checker.check(data | {"bound": data["bound"].replace("<= ", "<= 0.5*")}).reason
    other = forged(name, ["model", "equations"], lambda text: text.replace("- ", "- 2*", 1))
    assert ctlyap.check(other).status == "refuted"


@pytest.mark.parametrize("value", [None, "x", [["interpolation", [0], None, "1"]], [[1]]])
def test_malformed_multipliers(value):
    data = forged("momentum", ["multipliers"], value)
    assert checker.check(data).status == "refuted"
    with pytest.raises(ctlyap.CertificateError):
        ctlyap.check(data)


def test_the_checker_needs_only_python():
    path = SAMPLES / "certificate-v5-null-directions.json"
    call = [sys.executable, "-I", "-S", Path(checker.__file__).parent, path]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert json.loads(path.read_text())["bound"] in done.stdout


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_both_checks_see_one_tiny_eigenvalue(seed, sign):
    """Σ w·|v|² over a triangular basis v is semidefinite exactly if no weight w is negative."""
    generator = random.Random(seed)
    weights = [Fraction(generator.randint(1, 99), 7) for _ in range(12)]
    weights[generator.randrange(12)] = Fraction(sign, 10 ** (20 + 30 * seed))
    signals, vectors, ours, theirs = Signals(), Vectors(), [], []
    for _ in weights:
        factors = [Fraction(generator.randint(-300, 300), 97) for _ in ours[-2:]]
        earlier = {n: fmpq(*c.as_integer_ratio()) for n, c in zip(ours[-2:], factors, strict=True)}
        ours.append(signals.defined(signal(signals.free()) + Vector(earlier)))
        terms = [v * c for v, c in zip(theirs[-2:], factors, strict=True)]
        theirs.append(vectors.defined(total([vectors.free(), *terms])))

    form = Form({(n, n): fmpq(*w.as_integer_ratio()) for n, w in zip(ours, weights, strict=True)})
    run = Run(signals, {}, {}, {}, measure=Form(), initial=form, directions={}, steps=1)
    assert verify_run(run, Proof(fmpq(1), {}, ())).status == ("proved" if sign > 0 else "refuted")
    squares = total((v @ v) * w for v, w in zip(theirs, weights, strict=True))
    if sign > 0:
        vectors.check_semidefinite(squares, [])
    else:
        with pytest.raises(Refuted):
            vectors.check_semidefinite(squares, [])
