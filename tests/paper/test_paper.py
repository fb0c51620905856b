import json
import shlex
from pathlib import Path

import pytest

import ctlyap.paper
from ctlyap.paper.questions import QUESTIONS, Question


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    only = [*{question.source for question in QUESTIONS}, "Figure 1", "Figure 2"]
    return ctlyap.paper.reproduce(tmp_path_factory.mktemp("paper"), only)


def results(rows, source):
    return [row["result"] for row in rows if row["source"] == source]


def test_every_question_is_answered(rows):
    others = [(r["source"], r["status"]) for r in rows if r["status"] not in ("proved", "drawn")]
    assert others == [("Corollary 12", "refuted"), ("Theorem 20", "none")]


def test_the_rates_are_the_papers(rows):
    assert results(rows, "Corollary 6")[0]["exact_rate"] == "4*sqrt(mu)/3"
    rates = {"Theorem 4": [1], "Theorem 11": [2], "Damping r/t": [2, 4 / 3], "Remark 13": [4]}
    for source, expected in rates.items():
        assert [result["rate"] for result in results(rows, source)] == pytest.approx(expected)


def test_the_best_schedules_are_the_papers(rows):
    best = [
        (result["parameters"]["a"], result["variance_exponent"])
        for source in ("Corollary 16", "Corollary 18", "Theorem 21")
        for result in results(rows, source)
        if result["parameters"]
    ]
    expected = [(2 / 3, 1 / 3), (1 / 2, 1 / 2), (3 / 2, 1 / 2), (5 / 4, 1 / 4)]
    assert best == [pytest.approx(pair) for pair in expected]


def test_the_figures_show_the_papers_rates(rows):
    one, two = (row["answer"] for row in rows if row["status"] == "drawn")
    assert "2*mu^1;" in one
    assert two == "P free: 1.333333*mu^0.5; P semidefinite: 1*mu^0.5"


def test_the_manual_has_every_command_and_a_command_gives_its_row(rows, cli):
    manual = (Path(__file__).parents[2] / "docs" / "paper.md").read_text(encoding="utf-8")
    assert all(
        f"$ {question.command_line}\n" in manual.replace("  # exit 1", "") for question in QUESTIONS
    )
    row = next(row for row in rows if row["source"] == "Equation 29")
    assert cli(*shlex.split(row["command"])[1:], "--json").json["bound"] == row["result"]["bound"]


def test_a_failing_item_is_a_row(cli, monkeypatch, tmp_path):
    broken = Question("Theorem 4", "no equilibrium", "rate", "x' = -x - grad(x)", {})
    monkeypatch.setattr(ctlyap.paper, "QUESTIONS", (broken, *QUESTIONS))
    assert cli("paper", "--out", "a/b", "--only", "theorem 4").code == 1
    written = json.loads((tmp_path / "a/b/results.json").read_text())
    assert [row["status"] for row in written] == ["failed", "proved"]
    assert r"0.5*\|x\|^2" in (tmp_path / "a/b/results.md").read_text()
    assert cli("paper", "--out", "a", "--only", "Theorem 99").code == 2
