import json
import random
import subprocess
import sys

import pytest

from ctlyap.cli.main import app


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
    assert "ctlyap_backends" in loaded
    assert not loaded & {"numba", "sympy", "scipy"}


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


def test_an_equation_may_start_like_an_option(cli):
    done = cli("rate", "-h*grad(x) = x'", "--mu", 1, "--set", "h=2", "--json")
    assert done.json["rate"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rate nesterov --mu 1 --tolerance 9", "--tol"),
        ("rat nesterov", "did you mean rate"),
        ("rate x' = grad(x)", "quotes"),
        ("rate nesterov --set alpha=1,beta=2", "repeat the option"),
        ("rate nesterov --mu 0,1", "decimal point"),
        ("solve p.cbf --memory-limit nan", "positive"),
    ],
)
def test_slips_get_advice(cli, arguments, message):
    assert message in cli(*arguments.split()).err


@pytest.mark.parametrize(
    "line",
    [
        "rate gradient-flow --mu 1",
        "export gradient-flow --mu 1 --rate 1 --out p.cbf",
        "sweep gradient-flow --vary mu=1:2:2 --out map.csv --overwrite --engine clarabel --jobs 1",
    ],
)
def test_odd_values_of_any_option_give_one_object(cli, line):
    options = [p for p in app.get_command(None, line.split()[0]).params if p.opts[0][0] == "-"]
    names = [p.opts[0] for p in options if not p.is_flag and p.name != "scheduler"]
    values = ["", "nan", "-inf", "-1", "0", "1e308", "9" * 12, "a=", "mu=0:1:1e12", "é", "1,5"]
    rng = random.Random(0)
    for _ in range(40):
        done = cli(*line.split(), rng.choice(names), rng.choice(values), "--json")
        assert (done.code == 2) == (done.json["status"] == "error")


def test_short_ways_to_give_a_class(cli):
    done = cli("--json", "rate", "gradient-flow", "--class", "strongly-convex(2)")
    assert done.json["rate"] == pytest.approx(4)
    line = "sweep gradient-descent --mu L/10 --vary L=1:5:2 --out a.csv --engine clarabel --json"
    assert cli(*line.split()).json["best"]["rate"] == pytest.approx(0.9)


def test_a_function_may_be_written_with_its_argument(cli):
    line = "simulate gradient-flow --mu 1 --function f(x)=x² --x0 1 --until 1"
    assert cli(*line.split()).code == 0


def test_an_interrupt_inside_a_callback_is_not_lost():
    script = """
import time, ctlyap.cli.main as cli
class Callback:
    def __del__(self): raise KeyboardInterrupt
cli.app.main = lambda *_, **__: (bool(Callback()), time.sleep(1))
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stderr.split()) == (130, [b"error:", b"interrupted"])
