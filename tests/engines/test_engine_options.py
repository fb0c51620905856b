"""An engine's own option is either obeyed, or refused by name."""

import math

import numpy as np
import pytest

import ctlyap
from ctlyap import Cone, EngineError
from ctlyap.engines.registry import is_usable
from ctlyap.sdp import planted

CASE = planted.optimal(Cone(1, 2, (3, 4)), 8, seed=0)
# Presolve answers this one: its only variable is fixed.
FIXED = ctlyap.Problem(np.ones(1), np.ones((1, 1)), np.ones(1), Cone(zero=1))


def require(engine):
    if not is_usable(engine):
        pytest.skip(f"{engine} is not usable")


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("native", {"kernel": "no"}),
        ("native", {"kernal": False}),
        ("clarabel", {"max_iter": 2.0}),
        ("clarabel", {"max_iter": None}),
        ("clarabel", {"tol_feas": -1}),
        ("clarabel", {"max_step_fraction": 2}),
        ("clarabel", {"direct_solve_method": "magic"}),
        ("clarabel", {"default": 1}),
        ("clarabel", {"equilibrate_min_scaling": 1e6}),
        ("clarabel", {"pardiso_verbose": True}),
        ("scs", {"alpha": 3}),
        ("scs", {"max_iters": True}),
        ("scs", {"linear_solver": "magic"}),
        ("scs", {"log_csv_filename": "no/such/folder.csv"}),
        ("cvxopt", {"kktreg": 1e-9}),
        ("cvxopt", {"kktreg": 1e-9, "kktsolver": "qr"}),
        ("cvxopt", {"kktsolver": "magic"}),
        ("cvxopt", {"refinement": -1}),
        ("cvxopt", {"abstol": 0, "reltol": 0}),
        ("sdpa", {"maxIteration": 2.0}),
        ("sdpa", {"epsilonStar": math.nan}),
        ("sdpa", {"gammaStar": 1}),
        ("sdpa", {"betaStar": 0.5}),
        ("sdpa", {"lowerBound": 1, "upperBound": 0}),
        ("qics", {"max_iter": "many"}),
        ("qics", {"ir": "no"}),
        ("picos", {"max_iterations": 2.5}),
        ("picos", {"solver": "magic"}),
        ("picos", {"timelimit": 5}),
        ("picos", {"gurobi_params": {}}),
        ("picos", {"cvxopt_kktreg": 1e-9}),
    ],
    ids=str,
)
def test_a_bad_option_is_refused_even_if_the_engine_never_runs(engine, options):
    require(engine)
    with pytest.raises(EngineError, match=next(iter(options))):
        ctlyap.solve(FIXED, engine, options=options)


@pytest.mark.parametrize(
    "settings", [{"accuracy": -1}, {"max_iterations": True}, {"options": {"kernel": False}}]
)
def test_auto_refuses_bad_settings_too(settings):
    assert ctlyap.solve(FIXED).engine == "presolve"
    with pytest.raises(EngineError, match=next(iter(settings))):
        ctlyap.solve(FIXED, **settings)


def test_every_way_in_refuses_a_bad_option(cli):
    asked = {"engine": "clarabel", "options": {"tol_feas": -1}}
    lmi = ctlyap.Lmi()
    lmi.add("bound", lmi.parameter("alpha") * lmi.scalar("x") >= 1)
    with pytest.raises(EngineError, match="tol_feas"):
        ctlyap.bisect(lmi, **asked)
    with pytest.raises(EngineError, match="tol_feas"):
        ctlyap.best_rate("gradient-flow", mu=1, time_limit=30, **asked)
    done = cli("rate", "gradient-flow", "--mu", 1, "--engine", "scs", "--option", "alpha=.5e1")
    assert (done.code, "alpha=5.0" in done.err) == (2, True)


def test_an_option_that_does_not_suit_the_problem_is_refused_from_the_worker():
    require("cvxopt")
    with pytest.raises(EngineError, match="kktsolver='chol2'"):
        ctlyap.solve(CASE.problem, "cvxopt", options={"kktsolver": "chol2"})


def test_cvxopt_obeys_its_kkt_options():
    require("cvxopt")

    def status(kktreg):
        options = {"kktsolver": "ldl", "kktreg": kktreg, "maxiters": 20}
        return ctlyap.solve(CASE.problem, "cvxopt", options=options, retry=False).status

    assert (status(1e-10), status(1e3)) == ("optimal", "unknown")


def test_sdpa_obeys_numbers_of_other_types():
    require("sdpa")

    def iterations(**options):
        return ctlyap.solve(CASE.problem, "sdpa", options=options).attempts[0].iterations

    assert iterations(maxIteration=np.int64(2)) == 2
    assert iterations(epsilonStar=1, epsilonDash=1) < iterations(epsilonStar=1e-7)


def test_the_command_line_reads_values_by_their_type(cli):
    ctlyap.write_problem(CASE.problem, "p.cbf")
    pairs = ("time_limit=inf", "max_iter=50", "presolve_enable=False", "direct_solve_method=qdldl")
    options = [word for pair in pairs for word in ("--option", pair)]
    assert cli("solve", "p.cbf", "--engine", "clarabel", *options).code == 0
