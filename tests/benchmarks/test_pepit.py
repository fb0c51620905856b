"""PEPit's examples: figures recorded from PEPit 0.5.1 with Clarabel, and the manual's table."""

import re
from pathlib import Path

import pytest

from ctlyap_benchmarks.pepit import LACKING, QUESTIONS, agree
from ctlyap_benchmarks.pepit.__main__ import main

RECORDED = {
    "minimization.accelerated_douglas_rachford_splitting": 0.17371083,
    "minimization.accelerated_proximal_gradient": 0.06717528,
    "minimization.douglas_rachford_splitting": 0.06268866,
    "models.accelerated_gradient_flow_strongly_convex": -0.5,
    "problems.krasnoselskii_mann_increasing_step_sizes": 0.11963371,
    "problems.optimal_contractive_halpern_iteration": 0.06122273,
    "inequalities.optimal_strongly_monotone_proximal_point": 0.04642767,
    "inequalities.three_operator_splitting": 0.77968900,
    "optimization.gradient_descent_quadratic_lojasiewicz_naive": 0.52892562,
    "minimization.accelerated_proximal_point": 0.01456697,
    "minimization.gradient_descent_qg_convex_decreasing": 0.12981882,
    "minimization.heavy_ball_momentum": 0.61211062,
    "minimization.triple_momentum": 0.23892506,
}
EXAMPLES = [q.example for q in QUESTIONS] + [name for names in LACKING.values() for name in names]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_figure(name):
    (question,) = (q for q in QUESTIONS if q.example.endswith(name))
    assert question.ours() == pytest.approx(RECORDED[name], rel=1e-5)


def test_a_missing_or_different_value_does_not_agree():
    assert agree(1.00005, 1)
    assert not any([agree(None, 0), agree(1.0002, 1), agree(0, 1e-5)])


def test_each_example_is_listed_once():
    folder = Path(pytest.importorskip("PEPit").__file__).parent / "examples"
    modules = [f"{path.parent.name}.{path.stem}" for path in folder.glob("*/[a-z]*.py")]
    assert sorted(EXAMPLES) == sorted(modules)


def test_the_comparison_runs(capsys):
    pytest.importorskip("PEPit")
    assert main(["fixed_point_problems.halpern"]) == 0
    assert "1 of 1 agree" in capsys.readouterr().out


def test_the_manual_lists_each_example_as_the_table_has_it():
    page = (Path(__file__).parents[2] / "docs" / "pepit.md").read_text(encoding="utf-8")
    answers = {q.example: q.how + ", against a solution" * q.is_contraction for q in QUESTIONS}
    answers |= {name: f"no: needs {why}" for why, names in LACKING.items() for name in names}
    listed, folder = {}, ""
    for first, name, answer in re.findall(r"(?m)^\| (?:`(\w+)` )?\| `(\w+)` \| (.*) \|$", page):
        folder = first or folder
        listed[f"{folder}.{name}"] = answer
    assert listed == answers
