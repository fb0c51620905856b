"""The MOSEK adapter without a licence: MOSEK grades another engine's solution of its task."""

from types import SimpleNamespace

import numpy as np
import pytest

import ctlyap
from ctlyap.lmi import planted
from ctlyap_backends.mosek import Mosek, read_claim
from ctlyap_backends.packing import by_columns

mosek = pytest.importorskip("mosek")
CASE = planted.optimal(ctlyap.Cone(2, 2, (1, 3, 4)), 8, seed=3)


def graded(order, sign=1):
    solution, interior = ctlyap.solve(CASE.problem, "clarabel"), mosek.soltype.itr
    task = Mosek().task(CASE.problem)
    task.putxx(interior, solution.x)
    parts = np.split(sign * solution.z[order], np.cumsum([2, 2, 1, 6]))
    for k, part in enumerate(parts):
        task.putaccdoty(interior, k, part)
    task.updatesolutioninfo(interior)
    violation = max(
        *task.getpviolacc(interior, range(5)),
        *task.getdviolacc(interior, range(5)),
        *task.getdviolvar(interior, range(8)),
    )
    return task, solution, violation


def test_mosek_accepts_our_solution_of_its_task():
    task, solution, violation = graded(by_columns(CASE.problem.cone))
    assert violation < 1e-6
    assert task.getdualobj(mosek.soltype.itr) == pytest.approx(CASE.objective, rel=1e-6)
    claim = read_claim(task, CASE.problem, "ok")
    assert np.allclose(claim.x, solution.x)
    assert np.allclose(claim.z, solution.z)


def test_that_grading_catches_wrong_packing_and_sign():
    assert graded(np.arange(CASE.problem.cone.rows))[2] > 1e-2
    assert graded(by_columns(CASE.problem.cone), sign=-1)[2] > 1e-2


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("optimal", "optimal"),
        ("prim_infeas_cer", "infeasible"),
        ("dual_infeas_cer", "unbounded"),
        ("prim_illposed_cer", "unknown"),
        ("prim_and_dual_feas", "unknown"),
    ],
)
def test_statuses(theirs, ours):
    task = graded(by_columns(CASE.problem.cone))[0]
    real = {
        name: getattr(task, name) for name in ("solutiondef", "getaccdotys", "getxx", "getintinf")
    }
    stub = SimpleNamespace(**real, getsolsta=lambda _: getattr(mosek.solsta, theirs))
    assert read_claim(stub, CASE.problem, "ok").status == ours


def test_options_reach_the_task():
    task = Mosek(accuracy=1e-5, max_iterations=7, time_limit=3, threads=2).task(CASE.problem)
    assert task.getdouparam(mosek.dparam.intpnt_co_tol_rel_gap) == 1e-5
    assert task.getintparam(mosek.iparam.intpnt_max_iterations) == 7
    assert task.getdouparam(mosek.dparam.optimizer_max_time) == 3
    assert task.getintparam(mosek.iparam.num_threads) == 2
    with pytest.raises(ctlyap.EngineError, match="option"):
        Mosek(options={"nonsense": 1}).task(CASE.problem)
