"""The benchmark's arithmetic on made-up rows, and the command on real engines."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ctlyap
from ctlyap.sdp import planted
from ctlyap_benchmarks import cases, metrics, report, runner, store, suites
from ctlyap_benchmarks.cases import LEVELS, Case, Truth
from ctlyap_benchmarks.measure import Limits, Row, Task, measure

SAMPLE = Path(__file__).parents[1] / "samples/bench-v1.jsonl"
SMALL = planted.optimal(ctlyap.Cone(0, 2, (3,)), 4, seed=0)


def made_up(times):
    rows = [
        Row(f"p{k}", engine, "optimal", t is not None, cold=[1, 1, 1], warm=[t or 0] * 3)
        for engine, each in times.items()
        for k, t in enumerate(each)
    ]
    return store.Run(store.header_of("made up", 0, Limits(seconds=14)), rows)


def test_scores_by_hand():
    run = made_up({"a": [1, 2, 10], "b": [2, 7, None], "auto": [1, 4, 10]})
    a, auto, b = metrics.scores(run)
    assert [(s.engine, s.solved) for s in (a, auto, b)] == [("a", 3), ("auto", 3), ("b", 2)]
    assert a.warm == pytest.approx((3 * 4 * 12) ** (1 / 3) - 2)
    assert b.warm == pytest.approx((4 * 9 * 16) ** (1 / 3) - 2)
    assert (a.over_best, auto.over_best) == pytest.approx((1, 2 ** (1 / 3)))
    assert metrics.advice(run).startswith("Use a, which solved 3 of 3")


def test_two_runs_are_compared():
    old, new = made_up({"a": [2, None, 8, 1]}), made_up({"a": [1, 5, 1, None]})
    assert metrics.changes(old, new) == [("a", pytest.approx(0.25), ["p1"], ["p3"])]


@pytest.mark.parametrize("case", [*suites.lyapunov(), *suites.generated(3)], ids=lambda c: c.name)
def test_each_known_answer_is_found(case):
    subject = case.make() if case.make else case.question
    found = cases.answer(subject, case.truth, "native", LEVELS["standard"])
    assert found["solved"]
    assert not found["false_claim"]
    assert (found["error"] or 0) < 1e-6


def test_a_wrong_status_or_value_is_a_false_claim(monkeypatch):
    level = LEVELS["standard"]
    assert cases.answer(SMALL.problem, Truth("optimal", SMALL.objective + 1), "auto", level)[
        "false_claim"
    ]
    question = {"model": "gradient-descent", "mu": 1, "L": 10}
    assert cases.answer(question, Truth("proved", 0.91), "auto", level)["false_claim"]
    lie = ctlyap.Claim("optimal", SMALL.problem.c, SMALL.z)
    monkeypatch.setattr(type(ctlyap.get_engine("scs")), "prepare", lambda *_: lambda _: lie)
    found = cases.answer(SMALL.problem, Truth(), "scs", level)
    assert (found["claimed"], found["false_claim"]) == ("optimal", True)


class Unpacked:
    """Calls a function in whichever process unpickles it."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize(
    ("call", "limits", "status"),
    [
        ((os._exit, (3,)), Limits(), "crash"),
        ((time.sleep, (60,)), Limits(seconds=0.1), "timeout"),
        ((time.sleep, (60,)), Limits(gigabytes=0.001), "memory"),
        ((int, ("x",)), Limits(), "error"),
    ],
)
def test_a_failure_is_a_row(call, limits, status, monkeypatch):
    monkeypatch.setattr("ctlyap_benchmarks.measure._START_UP", 1.5)
    row = measure(Task(Case("bad", question={"model": Unpacked(*call)}), "clarabel", limits))
    assert (row.status, row.solved) == (status, False)


def test_a_folder_is_run_resumed_and_compared(cli):
    os.mkdir("data")
    ctlyap.write_problem(SMALL.problem, "data/<b>one.dat-s")
    Path("data/broken.cbf").write_text("nonsense")
    Path("data/optimal.csv").write_text(
        f"name;value\r\n<b>one;{SMALL.objective:.5f}\r\n".replace(".", ",")
    )
    command = ("bench", "--suite", "mine", "--data", "data", "--engine", "clarabel", "--json")
    first = cli(*command, "--out", "a").json
    assert [(row["status"], row["solved"]) for row in first["rows"]] == [
        ("optimal", True),
        ("error", False),
    ]
    assert first["rows"][0]["error"] < 1e-5
    page = Path("a/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;one" in page
    assert "<b>" not in page
    assert "http" not in page

    shutil.copytree("a", "b")
    Path("b/results.jsonl").write_bytes(Path("a/results.jsonl").read_bytes()[:-20])
    again = cli(*command, "--out", "b", "--against", "a").json
    assert (again["rows"], again["against"][0]["ratio"]) == (first["rows"], 1)
    assert "--overwrite" in cli(*command, "--out", "b", "--level", "low").err


def test_an_executor_runs_it(tmp_path):
    with ThreadPoolExecutor(2) as executor:
        run = runner.bench(
            "generated", tmp_path, engines=["clarabel"], only=["dense-4"], executor=executor
        )
    assert [row.solved for row in run.rows] == [True]
    assert store.load_run(tmp_path) == run


def test_stored_results_still_open():
    run = store.load_run(SAMPLE)
    assert [vars(row) for row in run.rows] == list(
        map(json.loads, SAMPLE.read_text().splitlines()[1:])
    )
    assert metrics.recommended(run) in report.report(run)


@pytest.mark.parametrize(
    "command", [("solve", "small.cbf"), ("rate", "gradient-descent", "--L", 1, "--mu", 0.1)]
)
def test_a_race(cli, command, monkeypatch):
    two = [info for info in ctlyap.list_engines() if info.name == "clarabel"]
    monkeypatch.setattr(ctlyap, "list_engines", lambda: two)
    ctlyap.write_problem(SMALL.problem, "small.cbf")
    found = cli(*command, "--compare", "--json").json
    assert found["recommended"] == "clarabel"
    assert [row["solved"] for row in found["rows"]] == [True, True]


@pytest.mark.parametrize(
    "extra",
    [
        ("--suite", "sdplib"),
        ("--suite", "generated", "--engine", "none"),
        ("--suite", "generated", "--only", "zzz"),
    ],
)
def test_bad_input(cli, extra):
    assert cli("bench", "--out", "out", *extra).code == 2
    assert os.listdir() == []
