"""The independent checker: alone, against damage, and against the fast verifier."""

import ast
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq

import ctlyap
from ctlyap import checker
from ctlyap.checker import statement
from ctlyap.checker.algebra import _shortened, semidefinite
from ctlyap.proof.theorem import to_json
from ctlyap.proof.verifier import verify

SAMPLES = Path(__file__).parents[1] / "samples"
FOLDER = Path(checker.__file__).parent
CONSTANT = ["method", "flow", "cycle", "splitting", "search", "own-class", "noise", "given"]


def sample(name, version=2):
    return json.loads((SAMPLES / f"certificate-v{version}-{name}.json").read_text())


def forged(data):
    """The data with its sentence and checksum made to fit, as a forger would."""
    return data | {"bound": statement.bound(data), "checksum": checker.checksum(data)}


def test_it_imports_only_the_standard_library():
    for path in FOLDER.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module.split(".")[0] in sys.stdlib_module_names
            elif isinstance(node, ast.Import):
                assert {alias.name for alias in node.names} <= sys.stdlib_module_names


@pytest.mark.parametrize("how", [["copy_"], ["-m", "copy_"], ["-m", "ctlyap.checker"]])
def test_it_runs_with_nothing_installed(how, tmp_path):
    for name in ("copy_", "ctlyap/checker"):
        shutil.copytree(FOLDER, tmp_path / name)
    shutil.copy(FOLDER.parent / "__init__.py", tmp_path / "ctlyap")
    (tmp_path / "false.json").write_text(json.dumps(sample("flow") | {"rate": "2"}))

    def run(path):
        command = [sys.executable, "-S", "-E", *how, path]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = run(SAMPLES / "certificate-v2-flow.json")
    assert done.returncode == 0, done.stderr
    assert "x'' = -2*x' - grad(x)" in done.stdout
    assert "f(x(t)) - f* <= 9*V(0)*exp(-4/3*t)" in done.stdout
    assert (run("false.json").returncode, run("missing.json").returncode) == (1, 2)


@pytest.mark.parametrize("name", [*CONSTANT, "symbols"])
def test_it_proves_constant_coefficients(name):
    assert checker.check(sample(name)) == checker.Verification("proved")


def test_what_is_beyond_it_is_undecided():
    assert checker.check(sample("flow", 1)).status == "undecided"


@pytest.mark.parametrize(
    ("name", "part", "key", "value", "reason"),
    [
        ("flow", "claim", "constant", "8.99", "constant"),
        ("flow", "claim", "decay", "1.34", "cancel"),
        ("flow", "claim", "V", [["1", "f(x)"]], "V of the claim"),
        ("flow", "classes", "f", "strongly-convex(1/2)", "semidefinite"),
        ("flow", "system", "measured", ["x", 1, ""], "two different"),
        ("flow", "system", "measured", ["x", 1, "f"], "two different"),
        ("flow", "system", "rest", [["1"], ["1"]], "rest"),
        ("flow", "system", "rest", [], "rest"),
        ("flow", "system", "states", [["x", 0, ""], ["x", -1, ""]], "two different"),
        ("flow", "claim", "function", "t", "two meanings"),
        ("flow", "claim", "function", "0*V", "plain word"),
        ("flow", "claim", "where", [["V", "0"]], "two meanings"),
        ("flow", "system", "noise", ["0", "1"], "malformed"),
        ("method", "claim", "first", "0", "steps"),
        ("method", "claim", "values", [[0, 1]], "another point"),
        ("method", "claim", "converges", False, "converges"),
        ("method", "lyapunov", "psd", True, "psd"),
        ("cycle", "claim", "period", 1, "period"),
        ("cycle", "lyapunov", "goal", "last", "goal"),
        ("cycle", "classes", "f", "smooth(1)", "semidefinite"),
        ("splitting", "classes", "A", "lipschitz(9)", "no inequality"),
        ("search", "system", "searches", [0, 0], "orthogonality"),
        ("own-class", "classes", "f", "smooth(10)", "state its inequalities"),
        ("noise", "claim", "noise", {"symbol": "sigma", "variance": "0.74"}, "variance"),
        ("noise", "classes", "f", "strongly-convex(1)", "curvature"),
    ],
)
def test_a_stronger_claim_is_refuted(name, part, key, value, reason):
    data = sample(name)
    data[part][key] = value
    verdict = checker.check(forged(data))
    assert verdict.status == "refuted"
    assert reason in verdict.reason
    assert ctlyap.check(forged(data)).status == "refuted"


def test_an_edit_to_the_text_is_noticed():
    data = sample("method")
    data["model"]["parameters"]["alpha"] = "1/2"
    assert "text was changed" in checker.check(data).reason
    assert ctlyap.check(forged(data)).status == "refuted"


def test_a_users_inequality_must_survive_moving_the_solution():
    data = sample("own-class")
    data["system"]["inequalities"]["f"][0].append([[2, 2], "1"])
    assert "where x* lies" in checker.check(forged(data)).reason


def test_the_inequality_that_is_printed_is_the_one_that_is_checked():
    data = sample("own-class")
    data["classes"]["f"] = "smooth(10)&inequality(f(x))"
    assert checker.check(data).status == "refuted"
    shown = dict(statement.checked_lines(forged(data)))["class"]
    assert shown == "f in smooth(10)&inequality(<grad(f, x), x> - <x, x>)"


def test_an_old_file_with_an_ambiguous_model_warns(cli):
    answer = cli("check", SAMPLES / "certificate-v1-update-in-place.json")
    assert "v[k] = beta*v[k] + grad(f, x[k])" in answer.out
    assert "two meanings" in answer.out


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "zero", ["(sqrt(2)+1)*(sqrt(2)-1)-1", "(a+1)^2-a^2-2*a-1", "sin(1)^2+cos(1)^2-1"]
)
def test_a_floor_that_is_zero_in_disguise_proves_nothing(version, zero):
    data = sample("given", 1)
    if version == 2:
        data = to_json(ctlyap.load_certificate(SAMPLES / "certificate-v1-given.json"))
    data["rate"], time = "1/100", {"scale": "1", "start": "0", "end": None}
    nothing = {"P": [["0", "0"]] * 2, "weights": {"f(x[k])": "0"}, "given": None}
    data["lyapunov"] |= nothing | {"decay": "1/100", "floor": zero, "time": time}
    for name, multipliers in data["multipliers"].items():
        data["multipliers"][name] = dict.fromkeys(multipliers, "0") if version == 1 else []
    data["bound"] = f"|x[k] - x*|^2 <= V[0]*(1/100)^(2*(k - 0))/({zero}) for k = 0, 1, ..."
    verdict = ctlyap.check(data)
    # The ring sees through the first two, and a floor of 0 gives no rate.
    is_hidden = zero.startswith("sin")
    reason = "the floor cannot be shown to be positive" if is_hidden else "kind does not follow"
    assert verdict.status == "refuted"
    assert verdict.reason.startswith(reason)


def test_it_agrees_with_the_fast_verifier(classic):
    """On each proof of the catalogue, and on copies with one number moved by much or by little."""
    ask = ctlyap.bound if "sgd" in classic else ctlyap.best_rate
    certificate = ask(classic, mu=0.37, L=5.3).certificate
    if certificate.timing:
        assert checker.check(to_json(certificate)).status != "refuted"
        return
    assert checker.check(to_json(certificate)).status == "proved"
    rng, verdicts = np.random.default_rng(0), set()
    unknowns = [unknown for unknown, value in certificate.values.items() if value]
    for size in (1, 1, 2, 4, 7, 10, 14, 30):
        unknown = unknowns[rng.integers(len(unknowns))]
        value = certificate.values[unknown] * (1 + fmpq(int(rng.choice([-9, 9])), 10**size))
        moved = replace(certificate, values={**certificate.values, unknown: value})
        verdicts.add(verify(moved).status)
        assert checker.check(to_json(moved)).status == verify(moved).status
    assert "refuted" in verdicts


@pytest.mark.parametrize("seed", range(30))
def test_semidefiniteness_agrees_with_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    factor = rng.integers(-2, 3, (5, rng.integers(1, 7)))
    matrix = factor @ np.diag(rng.choice([1, 1, 1, 1, -1], factor.shape[1])) @ factor.T
    truth = np.linalg.eigvalsh(matrix)[0] > -1e-9
    units = [7 ** int(n) for n in rng.integers(0, 300, 5)]
    long = [[int(matrix[i, j]) * units[i] * units[j] for j in range(5)] for i in range(5)]
    assert semidefinite(long) == truth
    assert truth or not semidefinite(_shortened(long))


def test_a_tiny_negative_eigenvalue_is_not_rounded_away():
    big = 3**500
    for gap, truth in ((1, False), (0, True)):
        matrix = [[big, big + gap], [big + gap, big]]
        assert (semidefinite(_shortened(matrix)) or semidefinite(matrix)) == truth


def test_a_false_proof_is_neither_saved_nor_printed(tmp_path, cli, monkeypatch):
    result = ctlyap.best_rate("gradient-descent", mu=1, L=10)
    false = replace(result.certificate, decay=fmpq(*Fraction("0.89").as_integer_ratio()))
    with pytest.raises(ctlyap.CertificateError):
        ctlyap.save_certificate(false, tmp_path / "false.json")
    assert not (tmp_path / "false.json").exists()
    monkeypatch.setattr(checker, "check", lambda _: checker.Verification("refuted", "a fault"))
    answer = cli("rate", "gradient-descent", "--mu", 1, "--L", 10)
    assert (answer.out, answer.code) == ("", 2)
    assert "independent checker" in answer.err


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("pole", "where V(0) = 2*|x|^2 + 2*<x, grad(x)> + 0.5*|grad(x)|^2 at t = 0"),
        ("late-start", "<= V(1)/t for t >= 1"),
        ("cycle-with-history", "for k = 1, 3, 5, ..."),
    ],
)
def test_a_false_sentence_of_version_1_gets_its_true_form(name, sentence, cli):
    answer = cli("check", SAMPLES / f"certificate-v1-{name}.json", "--json")
    assert answer.json["status"] == "proved"
    assert sentence in answer.json["bound"]
    edited = sample(name, 1)
    edited["bound"] = edited["bound"].replace("<= ", "<= 0.5*")
    assert ctlyap.check(edited).status == "refuted"


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("certificate-v1-*")), ids=lambda p: p.stem)
def test_version_1_is_written_again_whole(path, cli):
    assert cli("check", path, "--certificate", "new.json").code == 0
    old, new = ctlyap.load_certificate(path), ctlyap.load_certificate("new.json")
    assert json.loads(Path("new.json").read_text())["version"] in (2, 6)
    assert to_json(old) == to_json(new)
