"""Presolve, the check and the automatic choice, on problems with known answers."""

import dataclasses

import numpy as np
import pytest

import ctlyap
from ctlyap import Cone, Lmi, LmiError, Problem, block
from ctlyap.sdp import check, planted
from ctlyap.sdp.scaling import equilibrate


def linear(c, rows, zero=0):
    rows = np.array(rows, dtype=float).reshape(-1, len(c) + 1)
    return Problem(c, rows[:, 1:], rows[:, 0], Cone(zero, len(rows) - zero))


@pytest.mark.parametrize(
    ("problem", "status", "objective"),
    [
        (linear([1], [[2e5, 1]]), "optimal", -2e5),
        (linear([1], [[-1, 1], [1e12, -1]]), "optimal", 1),
        (linear([1, 0], [[-1, 1, 0], [3, 0, 0]]), "optimal", 1),
        (linear([1, 1], [[-1, 1, 0]]), "unbounded", None),
        (linear([1, 1], [[-1, 1, 0], [0, -1, 0]]), "infeasible", None),
        (linear([1], [[-1, 1], [-1e-9, 0]]), "infeasible", None),
        (linear([1, 1], [[-1, 1, 1], [5, -1, -1]]), "optimal", 1),
        (linear([1, 2], [[-1, 1, 1], [5, -1, -1]]), "unbounded", None),
        (linear([1, 1], [[-1, 1, 1], [-3, 2, 2]], zero=2), "infeasible", None),
        (linear([1, 1], [[-1, 1, 1], [0, 1, -1]], zero=2), "optimal", 1),
        (linear([1, 2], [[-1, 1, 1], [1, -1, -1], [0, 0, 1]]), "optimal", 1),
        (linear([0], []), "optimal", 0),
        (linear([1], []), "unbounded", None),
        (linear([], [[1]]), "optimal", 0),
    ],
)
def test_degenerate_problems(problem, status, objective, any_engine):
    solution = ctlyap.solve(problem, any_engine)
    assert solution.status == status
    assert solution.objective == (None if objective is None else pytest.approx(objective, rel=1e-5))


def test_a_huge_solution_is_not_called_infeasible(any_engine):
    lmi = Lmi()
    x = lmi.scalar("x")
    lmi.add("c", block([[x, 1], [1, 1e-10]]) >> 0)
    solution = lmi.solve(minimise=x, engine=any_engine)
    assert solution.status == "unknown" or solution.objective == pytest.approx(1e10, rel=1e-5)


def test_a_weakly_infeasible_problem_is_not_optimal(any_engine):
    lmi = Lmi()
    x = lmi.scalar("x")
    lmi.add("c", block([[x, 1], [1, 0]]) >> 0)
    assert lmi.solve(minimise=x, engine=any_engine).status in ("unknown", "infeasible")
    assert lmi.solve(engine=any_engine).status in ("unknown", "infeasible")


def test_tiny_data_does_not_hide_a_wrong_point():
    case = planted.optimal(Cone(0, 2, (3,)), 4, seed=0)
    tiny = dataclasses.replace(case.problem, b=case.problem.b * 1e-9)
    scaled = equilibrate(tiny.A, tiny.cone).scaled(tiny)
    point = check.Point(tiny, scaled, np.zeros(4), case.z)
    assert max(map(abs, point.errors)) < 1e-6 < point.fault.size


def test_dimacs_errors_by_hand():
    problem = linear([1, 2], [[-1, 1, 0], [-3, 0, 1]], zero=1).validated()
    errors = check.dimacs(problem, np.array([2.0, 1.0]), np.array([1.0, -1.0]))
    assert errors == pytest.approx([3 / 3, 1 / 3, 1 / 4, 2 / 4, 6 / 7, 2 / 7])


@pytest.mark.parametrize("seed", range(12))
def test_planted_problems_on_the_general_method(seed):
    rng = np.random.default_rng(seed)
    cone = Cone(seed % 3, int(rng.integers(0, 20)), tuple(rng.integers(1, 45, 3).tolist()))
    case = planted.optimal(cone, 40, seed, density=rng.choice([0.003, 0.05, 1]))
    engine = ctlyap.get_engine("native", options={"kernel": False})
    assert ctlyap.solve(case.problem, engine).objective == pytest.approx(case.objective, rel=1e-6)
    for make in (planted.infeasible, planted.unbounded):
        case = make(cone, 10, seed)
        assert ctlyap.solve(case.problem, engine).status == case.status


@pytest.mark.parametrize("size", [15, 41])
def test_a_matrix_variable_is_dualised(size):
    """The max-cut relaxation of an odd cycle is n(1 + cos(π/n))/2."""
    lmi = Lmi()
    X = lmi.symmetric("X", size)
    lmi.add("psd", X >> 0)
    lmi.add("unit", X.diagonal() == 1)
    cut = (np.roll(np.eye(size), 1, axis=0) * (1 - X)).sum() / 2
    solution = lmi.solve(maximise=cut)
    assert solution.objective == pytest.approx(size * (1 + np.cos(np.pi / size)) / 2, rel=1e-6)
    lmi.add("impossible", X[0, 1] >= 2)
    assert lmi.solve(maximise=cut).status == "infeasible"


def test_auto_says_what_it_picked_and_minds_memory():
    case = planted.optimal(Cone(0, 0, (60,)), 20, seed=0, density=0.02)
    solution = ctlyap.solve(case.problem)
    assert (solution.status, solution.engine) == ("optimal", "native")
    assert solution.choice.startswith("native, since")
    refused = ctlyap.solve(case.problem, memory_limit=1e4)
    assert refused.status == "unknown"
    assert all("not started" in attempt.detail for attempt in refused.attempts)


def test_auto_moves_on_when_the_check_fails(monkeypatch):
    from ctlyap_backends.clarabel import Clarabel

    case = planted.optimal(Cone(0, 2, (3,)), 4, seed=0)
    wrong = ctlyap.Claim("optimal", np.ones(4), case.z)
    monkeypatch.setattr(Clarabel, "prepare", lambda *_: lambda _: wrong)
    monkeypatch.setattr("ctlyap.engines.choice.SMALL", 0)
    solution = ctlyap.solve(case.problem)
    assert (solution.attempts[0].engine, solution.attempts[0].verdict) == ("clarabel", "unknown")
    assert solution.objective == pytest.approx(case.objective)
    assert ctlyap.solve(case.problem, "clarabel").status == "unknown"


@pytest.mark.parametrize(
    "problem",
    [
        linear([np.nan], [[1, 1]]),
        linear([1], [[np.inf, 1]]),
        Problem([1], [[1]], [1, 2], Cone(0, 2)),
    ],
)
def test_bad_data_is_refused(problem):
    with pytest.raises(LmiError):
        ctlyap.solve(problem)
