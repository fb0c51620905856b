"""The MOSEK adapter without a licence: another engine solves its task, and MOSEK grades that."""

import dataclasses
import pickle

import numpy as np
import pytest

import ctlyap
from ctlyap.sdp import planted
from ctlyap_backends.mosek import Mosek, put_vectors, read_claim
from ctlyap_backends.packing import by_columns

mosek = pytest.importorskip("mosek")
INTERIOR = mosek.soltype.itr
CONE = ctlyap.Cone(2, 2, (1, 3, 4))
CASE = planted.optimal(CONE, 8, seed=3)


def put_solution(task, cone, x, z, order=by_columns):
    """Our x and z as MOSEK's solution of the task."""
    task.puty(INTERIOR, -x)
    entries = (z / cone.weights)[order(cone)]
    task.putxx(INTERIOR, entries[: cone.linear.stop])
    for block, rows in enumerate(cone.blocks):
        task.putbarxj(INTERIOR, block, entries[rows])


def violation(task, problem, x, z, order=by_columns):
    """MOSEK's grade of a solution: its largest primal or dual violation."""
    cone, slack = problem.cone, problem.b + problem.A @ x
    put_solution(task, cone, x, z, order)
    task.putxc(INTERIOR, problem.c)
    task.putslc(INTERIOR, np.maximum(-x, 0))
    task.putsuc(INTERIOR, np.maximum(x, 0))
    task.putslx(INTERIOR, slack[: cone.linear.stop])
    for block, rows in enumerate(cone.blocks):
        task.putbarsj(INTERIOR, block, (slack / cone.weights)[order(cone)][rows])
    task.updatesolutioninfo(INTERIOR)
    equalities, scalars, blocks = range(len(x)), range(cone.linear.stop), range(len(cone.psd))
    return max(
        *task.getpviolcon(INTERIOR, equalities),
        *task.getpviolvar(INTERIOR, scalars),
        *task.getpviolbarvar(INTERIOR, blocks),
        *task.getdviolcon(INTERIOR, equalities),
        *task.getdviolvar(INTERIOR, scalars),
        *task.getdviolbarvar(INTERIOR, blocks),
    )


def solved_from_file(task, folder):
    task.writedata(str(folder / "task.cbf"))
    return ctlyap.solve(ctlyap.read_problem(folder / "task.cbf"), "clarabel")


def test_the_task_has_one_equality_for_each_variable():
    task = Mosek().task(CASE.problem)
    assert (task.getnumcon(), task.getnumbarvar(), task.getnumacc()) == (8, 3, 0)


@pytest.mark.parametrize("cone", [CONE, ctlyap.Cone(0, 12), ctlyap.Cone(0, 0, (5,))], ids=str)
def test_mosek_accepts_our_solution_of_its_task(cone):
    case = planted.optimal(cone, 8, seed=3)
    task, solution = Mosek().task(case.problem), ctlyap.solve(case.problem, "clarabel")
    assert violation(task, case.problem, solution.x, solution.z) < 1e-6
    assert task.getprimalobj(INTERIOR) == pytest.approx(-case.objective, rel=1e-6)
    assert task.getdualobj(INTERIOR) == pytest.approx(-case.objective, rel=1e-6)
    claim = read_claim(task, case.problem, "ok")
    assert np.allclose(claim.x, solution.x)
    assert np.allclose(claim.z, solution.z)


def test_that_grading_catches_wrong_packing_and_sign():
    task, solution = Mosek().task(CASE.problem), ctlyap.solve(CASE.problem, "clarabel")
    x, z = solution.x, solution.z
    assert violation(task, CASE.problem, x, z, lambda cone: np.arange(cone.rows)) > 1e-2
    assert violation(task, CASE.problem, -x, z) > 1e-2
    assert violation(task, CASE.problem, x, -z) > 1e-2
    assert violation(task, CASE.problem, x, 2 * z) > 1e-2


def test_new_vectors_replace_the_old(tmp_path):
    task = Mosek().task(CASE.problem)
    assert solved_from_file(task, tmp_path).objective == pytest.approx(-CASE.objective)
    b = CONE.identity
    b[CONE.blocks[0]] = 0
    other = dataclasses.replace(CASE.problem, b=b, c=2 * CASE.problem.c)
    put_vectors(task, other)
    expected = -ctlyap.solve(other, "clarabel").objective
    assert solved_from_file(task, tmp_path).objective == pytest.approx(expected)


@pytest.mark.parametrize(
    ("plant", "of_the_task", "theirs"),
    [
        (planted.infeasible, "unbounded", "dual_infeas_cer"),
        (planted.unbounded, "infeasible", "prim_infeas_cer"),
    ],
)
def test_rays(plant, of_the_task, theirs, tmp_path, monkeypatch):
    case = plant(CONE, 5, seed=4)
    task, ray = Mosek().task(case.problem), ctlyap.solve(case.problem, "clarabel")
    assert solved_from_file(task, tmp_path).status == of_the_task
    x = np.zeros(5) if ray.x is None else ray.x
    z = np.zeros(CONE.rows) if ray.z is None else ray.z
    put_solution(task, CONE, x, z)
    monkeypatch.setattr(mosek.Task, "getsolsta", lambda *_: getattr(mosek.solsta, theirs))
    claim = read_claim(task, case.problem, "ok")
    assert claim.status == case.status
    assert np.allclose(claim.x, x)
    assert np.allclose(claim.z, z)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("optimal", "optimal"), ("prim_illposed_cer", "unknown"), ("prim_and_dual_feas", "unknown")],
)
def test_other_statuses(theirs, ours, monkeypatch):
    task = Mosek().task(CASE.problem)
    put_solution(task, CONE, np.zeros(8), CASE.z)
    monkeypatch.setattr(mosek.Task, "getsolsta", lambda *_: getattr(mosek.solsta, theirs))
    assert read_claim(task, CASE.problem, "ok").status == ours


def test_memory_grows_with_the_variables_and_not_with_the_entries_squared():
    few, many = (planted.optimal(ctlyap.Cone(0, 0, (60,)), m, 0, 0.002).problem for m in (2, 600))
    assert Mosek().memory(few) < 8 * few.cone.rows**2 / 10
    assert Mosek().memory(many) > Mosek().memory(few) + 8 * 600**2


def test_options_reach_the_task():
    options = {
        "MSK_IPAR_PRESOLVE_USE": mosek.presolvemode.off,
        "MSK_IPAR_INTPNT_SCALING": "MSK_SCALING_NONE",
        mosek.iparam.intpnt_diff_step: mosek.onoffkey.off,
        mosek.dparam.intpnt_co_tol_infeas: np.float64(1e-9),
    }
    engine = Mosek(accuracy=1e-5, max_iterations=7, time_limit=3, threads=2, options=options)
    task = pickle.loads(pickle.dumps(engine)).task(CASE.problem)
    assert task.getdouparam(mosek.dparam.intpnt_co_tol_rel_gap) == 1e-5
    assert task.getintparam(mosek.iparam.intpnt_max_iterations) == 7
    assert task.getdouparam(mosek.dparam.optimizer_max_time) == 3
    assert task.getintparam(mosek.iparam.num_threads) == 2
    assert task.getintparam(mosek.iparam.presolve_use) == mosek.presolvemode.off
    assert task.getintparam(mosek.iparam.intpnt_scaling) == mosek.scalingtype.none
    assert task.getintparam(mosek.iparam.intpnt_diff_step) == mosek.onoffkey.off
    assert task.getdouparam(mosek.dparam.intpnt_co_tol_infeas) == 1e-9


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("nonsense", 1),
        (mosek.onoffkey.on, 1),
        (mosek.iparam.presolve_use, 7),
        ("MSK_IPAR_PRESOLVE_USE", "MSK_NONSENSE"),
        ("MSK_IPAR_NUM_THREADS", 2.5),
        ("MSK_IPAR_NUM_THREADS", 2**32 + 1),
        ("MSK_IPAR_NUM_THREADS", None),
        ("MSK_IPAR_OPTIMIZER", mosek.optimizertype.free_simplex),
        ("MSK_DPAR_INTPNT_CO_TOL_PFEAS", np.nan),
        ("MSK_DPAR_INTPNT_CO_TOL_PFEAS", mosek.onoffkey.on),
    ],
)
def test_bad_options_are_refused_when_the_engine_is_made(name, value):
    with pytest.raises(ctlyap.EngineError, match=f"option {name}="):
        Mosek(options={name: value})


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("err_missing_license_file", "MOSEKLM_LICENSE_FILE"),
        ("err_license_expired", "renew"),
        ("err_license_version", "older version"),
        ("err_license_feature", "lacks a feature"),
        ("err_license_cannot_connect", "cannot be reached"),
        ("err_license_max", "tokens are in use"),
        ("err_license_invalid_hostid", "host ID"),
        ("err_flexlm", "its own words"),
    ],
)
def test_each_licence_error_has_its_advice(code, advice, monkeypatch):
    def refuse(*_):
        raise mosek.Error(getattr(mosek.rescode, code), "its own\nwords")

    monkeypatch.setattr(mosek.Env, "checkoutlicense", refuse)
    monkeypatch.setattr(mosek.Task, "optimize", refuse)
    state, remedy = Mosek.availability()
    assert state == "unlicensed"
    assert advice in remedy
    claim = Mosek().solve(CASE.problem)
    assert (claim.status, claim.detail) == ("unknown", remedy)
