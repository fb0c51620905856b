import json
import subprocess
import sys

import pytest


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_the_import_is_light():
    assert not loaded_by("import ctlyap") & {"numba", "sympy", "clarabel", "scs", "numpy"}


def test_a_single_question_waits_for_no_compiler():
    loaded = loaded_by("from ctlyap.cli.main import run; run('rate nesterov --mu 1 --L 9'.split())")
    assert "clarabel" in loaded
    assert not loaded & {"numba", "sympy"}


def test_rate_and_check(cli, tmp_path):
    done = cli(
        "rate", "triple-momentum", "--mu", 1, "--L", 100, "--certificate", "p.json", "--json"
    )
    assert done.code == 0
    assert done.json["rate"] == pytest.approx(0.9, rel=2e-7)
    assert done.json["bracket"][1] == done.json["rate"]
    assert [done.json[key] for key in ("kind", "measure", "at")] == ["geometric", "value", "y"]
    checked = cli("check", "p.json", "--json")
    assert (checked.code, checked.json["rate"]) == (0, done.json["rate"])
    path = tmp_path / "p.json"
    code = f"from ctlyap.cli.main import run; run(['check', {str(path)!r}])"
    assert not loaded_by(code) & {"numba", "clarabel", "ctlyap_backends"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rate": "0.89"}))
    refuted = cli("check", "p.json", "--json")
    assert (refuted.code, refuted.json["status"]) == (1, "refuted")


def test_the_report(cli):
    done = cli("rate", "x'' + 2*sqrt(mu)*x' + grad(x) = 0", "--mu", 0.1)
    for part in ("0.42163", "f(x) + 0.04444", "0.5*|x'|^2", "f(x(t)) - f* <= 9", "exact rational"):
        assert part in done.out


def test_none_writes_no_certificate(cli, tmp_path):
    done = cli("rate", "-x'' = grad(x)", "--mu", 1, "--certificate", "p.json", "--json")
    assert (done.code, done.json["status"], done.json["rate"]) == (1, "none", None)
    assert not list(tmp_path.iterdir())


def test_class_option(cli):
    done = cli("rate", "gradient-descent", "--class", "f=strongly-convex(1)&smooth(4)", "--json")
    assert done.json["rate"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    "arguments",
    [
        "rate nesterov --mu 2 --L 1",
        "rate nesterov --mu nan --L 1",
        "rate nesterov --mu 1 --L 2 --engine nope",
        "rate nesterov --mu 1 --L 2 --set beta",
        "rate nesterov --mu 1 --L 2 --set delta=1",
        "rate nesterov --mu 1 --L 2 --tol x",
        "rate nesterov --mu 1 --L 2 --certificate missing/p.json",
        "rate",
        "check missing.json",
        "nonsense",
    ],
)
def test_bad_input_is_one_line(cli, arguments):
    done = cli(*arguments.split())
    assert (done.code, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert cli(*arguments.split(), "--json").json["status"] == "error"


def test_listings(cli):
    assert "triple-momentum" in [model["name"] for model in cli("models", "--json").json["models"]]
    states = {info["name"]: info["state"] for info in cli("engines", "--json").json["engines"]}
    assert states["clarabel"] == states["native"] == "usable"
