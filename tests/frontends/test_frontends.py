import json

import numpy as np
import pytest
from scipy import linalg

import ctlyap
from ctlyap import Lmi, LmiError, block

A = np.array([[-1, 2], [-3, -4]])


def decay(rate=None):
    lmi = Lmi()
    P = lmi.symmetric("P", 2)
    alpha = lmi.parameter("alpha") if rate is None else rate
    lmi.add("decay", A.T @ P + P @ A + 2 * alpha * P << 0)
    lmi.add("scale", P >> np.eye(2))
    return lmi, P


def test_the_best_decay_rate(engine):
    result = ctlyap.bisect(decay()[0], engine=engine)
    assert result.converged
    assert result.bracket[0] == result.value <= 2.5 <= result.bracket[1] < 2.5 + 1e-6
    P = result["P"]
    assert np.linalg.eigvalsh(P)[0] >= 1
    assert np.linalg.eigvalsh(A.T @ P + P @ A + 2 * result.value * P)[-1] <= 0
    assert ctlyap.bisect(decay()[0], low=3).status == "infeasible"
    assert ctlyap.bisect(decay()[0], high=2).value == pytest.approx(2)


def test_a_bisection_as_plain_data():
    data = json.loads(json.dumps(ctlyap.bisect(decay()[0]).to_json(), allow_nan=False))
    assert data["value"] == pytest.approx(2.5)
    assert np.shape(data["values"]["P"]) == (2, 2)
    endless = ctlyap.bisect(decay()[0], "smallest").to_json()
    assert endless["bracket"][0] is None
    assert "as far as was searched" in endless["reason"]


def test_any_dependence_on_the_parameter():
    assert ctlyap.bisect(lambda v: decay(1 / v)[0], "smallest", low=0.01).value == pytest.approx(
        0.4
    )
    for square, best in ((lambda r: r**2, 10**0.5), (lambda r: r**2 + 3 * r, 2)):
        lmi = Lmi()
        P, rho = lmi.symmetric("P", 2), lmi.parameter("rho")
        lmi.add("decay", A.T @ P @ A << square(rho) * P)
        lmi.add("scale", P >> 1)
        assert ctlyap.bisect(lmi, "smallest", low=0).value == pytest.approx(best)


def test_values_and_duals_by_name():
    lmi = Lmi()
    P = lmi.symmetric("P", 2)
    lmi.add("lyapunov", A.T @ P + P @ A << -np.eye(2))
    solution = lmi.solve(minimise=P.trace() + 1)
    assert solution["P"] == pytest.approx(
        linalg.solve_continuous_lyapunov(A.T, -np.eye(2)), abs=1e-6
    )
    assert solution.duals["lyapunov"] == pytest.approx(
        linalg.solve_continuous_lyapunov(A, -np.eye(2)), abs=1e-6
    )
    assert solution.objective == pytest.approx(np.trace(solution["P"]) + 1)
    assert decay()[0].solve(at=2.6).status == "infeasible"


def test_blocks_and_vectors():
    lmi = Lmi()
    x, t = lmi.vector("x", 3), lmi.scalar("t")
    lmi.add("norm", block([[t * np.eye(3), x], [x.T, t]]) >> 0)
    lmi.add("plane", np.array([1, 2, 2]) @ x == 9)
    solution = lmi.solve(minimise=t)
    assert solution["x"] == pytest.approx([1, 2, 2], abs=1e-4)
    assert (solution["t"], solution.duals["plane"]) == pytest.approx((3, 1 / 3))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda lmi, P: P @ P, "not linear"),
        (lambda lmi, P: A @ P >> 0, "symmetric"),
        (lambda lmi, P: P + np.eye(3), "shapes"),
        (lambda lmi, P: P * np.nan, "finite"),
        (lambda lmi, P: 0 <= P <= 1, "separately"),
        (lambda lmi, P: lmi.add("scale", P >> 0), "twice"),
        (lambda lmi, P: lmi.solve(), "needs a value"),
        (lambda lmi, P: lmi.solve(minimise=decay()[1].trace(), at=1), "another problem"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(LmiError, match=message):
        mistake(*decay())


def test_cvxpy_with_duals():
    cp = pytest.importorskip("cvxpy")
    rng = np.random.default_rng(0)
    X, y, C = cp.Variable((3, 3), symmetric=True), cp.Variable(2), rng.normal(size=(3, 3))
    constraints = [X >> 0, cp.trace(X) == 1, X[0, 0] <= 0.1 + y[0], cp.norm(y) <= 0.1]
    problem = cp.Problem(cp.Maximize(cp.trace(C @ X) + y[1] + 2), constraints)
    expected = [problem.solve(solver="CLARABEL"), X.value, *(c.dual_value for c in constraints)]
    found = [
        problem.solve(solver=ctlyap.CvxpySolver()),
        X.value,
        *(c.dual_value for c in constraints),
    ]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)
    assert problem.solver_stats.extra_stats.status == "optimal"
    for extra, status in (([X[0, 0] <= -1], "infeasible"), ([], "unbounded")):
        problem = cp.Problem(cp.Maximize(X[1, 1]), [X >> 0, *extra])
        problem.solve(solver=ctlyap.CvxpySolver("native"))
        assert problem.status == status
    with pytest.raises(cp.SolverError, match="check"):
        cp.Problem(cp.Minimize(y[1]), constraints).solve(
            solver=ctlyap.CvxpySolver(), max_iterations=1
        )


def test_picos_with_duals():
    picos = pytest.importorskip("picos")
    model, X = picos.Problem(), picos.SymmetricVariable("X", 3)
    y = picos.RealVariable("y", lower=0, upper=0.05)
    constraints = model.add_list_of_constraints([X >> 0, picos.trace(X) == 1, X[2, 2] <= 0.1 + y])
    model.set_objective("max", (X | np.arange(9.0).reshape(3, 3)) + 2)
    model.solve(solver="cvxopt")
    expected = [model.value, X.np, *(np.array(c.dual) for c in constraints)]
    X.value = None
    solution = ctlyap.solve_picos(model)
    found = [solution.objective, X.np, *(np.array(c.dual) for c in constraints)]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3, abs=2e-3)
    model.add_constraint(abs(X) <= 1)
    with pytest.raises(LmiError, match="neither"):
        ctlyap.from_picos(model)


@pytest.mark.parametrize("steps", [1, 4, 10])
def test_pepit(steps):
    examples = pytest.importorskip("PEPit.examples.unconstrained_convex_minimization")
    worst, _ = examples.wc_gradient_descent(
        3, 1 / 3, steps, solver=ctlyap.CvxpySolver(), verbose=-1
    )
    assert worst == pytest.approx(3 / (4 * steps + 2), rel=1e-5)
