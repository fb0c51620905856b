"""Stability verdicts against eigenvalues, on data that rounding has touched."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import linalg, sparse

import ctlyap
from ctlyap import Lmi, LmiError, block

ROTATION = np.array([[0, 1], [-1, 0]])
exact = np.vectorize(Fraction, otypes=[object])


def is_positive_definite(matrix):
    """By elimination in fractions."""
    while len(matrix) and matrix[0, 0] > 0:
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / matrix[0, 0]
    return not len(matrix)


def decay(A, discrete=False, strict=False):
    lmi = Lmi()
    P, rate = lmi.symmetric("P", len(A)), lmi.parameter("rate")
    change = A.T @ P @ A - rate**2 * P if discrete else A.T @ P + P @ A + 2 * rate * P
    lmi.add("decay", change << 0, strict=strict)
    lmi.add("scale", P >> (0 if strict else 1), strict=strict)
    return lmi


def checked_bisection(A, truth, discrete=False, strict=False, engine="native", tol=1e-7):
    seek = "smallest" if discrete else "largest"
    result = ctlyap.bisect(decay(A, discrete, strict), seek, engine=engine, tol=tol)
    assert result.bracket[0] - 1e-12 <= truth <= result.bracket[1] + 1e-12
    A, P, rate = exact(A), exact(result["P"]), Fraction(result.value)
    assert is_positive_definite(P if strict else P - exact(np.eye(len(A))))
    change = A.T @ P @ A - rate**2 * P if discrete else A.T @ P + P @ A + 2 * rate * P
    assert is_positive_definite(-change)
    return result


def test_an_unstable_system_has_a_negative_decay_rate(engine):
    A = np.array([[-0.2, -0.4], [-0.4, 0.8]])
    result = checked_bisection(A, -0.3 - 0.41**0.5, engine=engine)
    assert result.converged
    assert result.value == pytest.approx(-0.9403124, abs=2e-7)


@pytest.mark.parametrize("order", [2, 3, 4, 6, 9, 20])
@pytest.mark.parametrize("discrete", [False, True])
def test_random_systems_against_eigenvalues(order, discrete):
    A = np.random.default_rng(order).normal(size=(order, order))
    truth = -np.linalg.eigvals(A).real.max()
    if discrete:
        A, truth = A * 1.05 / np.abs(np.linalg.eigvals(A)).max(), 1.05
    tol = 1e-6 if order < 10 else 1e-3
    assert checked_bisection(A, truth, discrete, strict=order % 3 == 0, tol=tol).converged


def test_a_quickly_sampled_system_whose_coefficients_cancel():
    A = linalg.expm(np.array([[-0.2, -0.4, 0.1], [-0.4, 0.8, 0.3], [0.2, 0.0, -1.1]]) * 1e-6)
    checked_bisection(A, np.abs(np.linalg.eigvals(A)).max(), discrete=True)
    for strict in (False, True):
        assert decay(A, True, strict).solve(at=1).status in ("infeasible", "unknown")


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_repeated_pole_leaves_the_bracket_open_but_true(order):
    """Near the end, P is too ill-conditioned for floats, and rays that hold to 1e-15 are false."""
    result = checked_bisection(linalg.companion(np.poly([-1.5] * order)), 1.5, strict=order == 3)
    assert not result.converged
    assert "rounding" in result.reason


@pytest.mark.parametrize("strict", [False, True])
def test_a_controllable_plant_has_no_fastest_feedback(strict):
    """Every rate can be reached, but only by a P that is ever more ill-conditioned."""
    A = np.array([[-0.313, 56.7, 0], [-0.0139, -0.426, 0], [0, 56.7, 0]])
    B = np.array([[0.232], [0.0203], [0]])
    lmi = Lmi()
    P, Y, rate = lmi.symmetric("P", 3), lmi.matrix("Y", 1, 3), lmi.parameter("rate")
    closed = A @ P + B @ Y + rate * P
    lmi.add("decay", closed + closed.T << 0, strict=strict)
    lmi.add("scale", P >> (0 if strict else 1), strict=strict)
    result = ctlyap.bisect(lmi, engine="native")
    assert result.value > 100
    assert result.bracket[1] == np.inf
    far = lmi.solve(at=1e6)
    assert far.status == "unknown" or "does not rule out" in far.reason


@pytest.mark.parametrize("radius", [1e-2, 1e-4, 1e-5, 1e-6])
def test_a_nearly_deadbeat_feedback_is_never_ruled_out(radius, engine):
    """A controllable plant allows any poles. The margin is about radius³ of the terms."""
    A, B = np.array([[0.447, -0.325], [0.618, 0.843]]), np.array([[0.325], [0.157]])
    lmi = Lmi()
    Q, Y = lmi.symmetric("Q", 2), lmi.matrix("Y", 1, 2)
    N = A @ Q + B @ Y
    lmi.add("poles", block([[radius * Q, N], [N.T, radius * Q]]) >> 0, strict=True)
    solution = lmi.solve(engine=engine)
    if solution.status == "infeasible":
        assert radius**3 < 1e-14
        assert "does not rule out a solution whose margin is below 1e-14" in solution.reason
    elif radius > 1e-3:
        assert solution.status == "optimal"


def test_a_search_without_an_end_says_so():
    result = ctlyap.bisect(decay(np.array([[-1, 2], [-3, -4]])), "smallest")
    assert (result.status, result.converged, result.bracket[0]) == ("feasible", False, -np.inf)
    assert result.reason.startswith("feasible as far as was searched")


def test_a_diagonal_entry_that_must_vanish_is_removed():
    """(s + 2)/((s + 1)(s + 3)) stays passive when shifted by up to 1."""
    A, B, C = np.diag([-1.0, -3.0]), np.ones((2, 1)), np.array([[0.5, 0.5]])
    lmi = Lmi()
    P, shift = lmi.symmetric("P", 2), lmi.parameter("shift")
    side = P @ B - C.T
    lmi.add("passive", block([[A.T @ P + P @ A + 2 * shift * P, side], [side.T, 0]]) << 0)
    lmi.add("positive", P >> 0)
    result = ctlyap.bisect(lmi, engine="native")
    assert result.value == pytest.approx(1, rel=1e-6)
    assert result["P"] @ B == pytest.approx(C.T, abs=1e-14)


def lyapunov(A, margin=0, strict=False):
    lmi = Lmi()
    P = lmi.symmetric("P", len(A))
    lmi.add("decay", A.T @ P + P @ A << -margin, strict=strict)
    lmi.add("scale", P >> 1)
    return lmi, P


@pytest.mark.parametrize("A", [ROTATION, np.array([[0.3, 1], [-2.7, -0.3]])])
def test_an_undamped_system_is_stable_only_if_nothing_is_strict(A, engine):
    assert lyapunov(A)[0].solve(engine=engine).status == "optimal"
    for lmi, P in (lyapunov(A, 1e-9), lyapunov(A, strict=True)):
        assert lmi.solve(engine=engine).status == "infeasible"
        assert lmi.solve(minimise=P.trace(), engine=engine).status == "infeasible"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("growth", [-1e-7, 1e-7, 0.4])
def test_strict_stability_against_eigenvalues(seed, growth):
    A = np.random.default_rng(seed).normal(size=(seed + 2, seed + 2))
    A += (growth - np.linalg.eigvals(A).real.max()) * np.eye(len(A))
    solution = decay(A, strict=True).solve(at=0)
    assert solution.status == ("optimal" if growth < 0 else "infeasible")
    if growth < 0:
        A, P = exact(A), exact(solution["P"])
        assert is_positive_definite(P) and is_positive_definite(-A.T @ P - P @ A)


def test_a_strict_minimum_is_approached_from_inside(any_engine):
    A = np.array([[-0.1, 2.3], [-3.7, -0.4]])
    lmi, P = lyapunov(A, 1, strict=True)
    solution = lmi.solve(minimise=P.trace(), engine=any_engine)
    truth = linalg.solve_continuous_lyapunov(A.T, -np.eye(2)).trace()
    assert solution.status == "optimal"
    assert 0 < solution.objective - truth <= solution.uncertainty <= 1e-5 * truth
    A, P = exact(A), exact(solution["P"])
    assert is_positive_definite(-A.T @ P - P @ A - exact(np.eye(2)))


def test_strict_scalars():
    lmi = Lmi()
    x = lmi.scalar("x")
    lmi.add("above", x >= 0, strict=True)
    least = lmi.solve(minimise=x)
    assert least.status == "optimal" and 0 < least["x"] <= least.uncertainty < 1e-6
    assert lmi.solve(maximise=x).status == "unbounded"
    lmi.add("below", x <= 0)
    assert lmi.solve(maximise=x).status == lmi.solve().status == "infeasible"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda lmi, P: P > 0, "strict=True"),
        (lambda lmi, P: np.eye(2) > P, "strict=True"),
        (lambda lmi, P: lmi.add("trace", P.trace() == 1, strict=True), "cannot be strict"),
        (lambda lmi, P: lmi.problem(), "strict inequality decay"),
        (lambda lmi, P: P * sparse.csr_matrix(ROTATION), "write @"),
        (lambda lmi, P: sparse.csr_matrix(ROTATION).todense() * P, "write @"),
        (lambda lmi, P: lmi.solve(minimize=P.trace()), "spelt minimise"),
        (lambda lmi, P: ctlyap.solve(lmi), "expected a Problem"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(LmiError, match=message):
        mistake(*lyapunov(ROTATION, strict=True))


@pytest.mark.parametrize("engine", ["auto", "clarabel", ctlyap.get_engine("scs")])
def test_an_unknown_keyword_is_named(engine):
    with pytest.raises(ctlyap.EngineError, match="verbose"):
        lyapunov(ROTATION)[0].solve(engine=engine, verbose=True)
