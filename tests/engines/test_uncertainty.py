"""Optima in physical units, small optima, and what the attempts make of each other."""

import dataclasses
import json
from decimal import Decimal

import numpy as np
import pytest
from scipy import signal

import ctlyap
from ctlyap import Claim, Cone, Lmi, Problem
from ctlyap.engines.evidence import Evidence
from ctlyap.engines.solution import known_digits
from ctlyap.sdp import check, planted, rays
from ctlyap.sdp.scaling import as_given, without_units
from ctlyap_benchmarks import control, plants


def butterworth(order, cutoff):
    """A low-pass filter in companion form, with its cutoff in radians a second."""
    return plants.Plant(*signal.tf2ss(*signal.butter(order, cutoff, analog=True)))


def assert_solved(solution, truth):
    assert solution.status == "optimal", solution.reason
    assert abs(solution.objective - truth) <= solution.uncertainty <= 1e-5 * abs(truth)
    assert max(map(abs, solution.errors)) <= 1e-6


def resonance(stiffness, damping, gain):
    plant = plants.plant([[0, 1], [-stiffness, -damping]], [0, gain], [1, 0])
    return plant, gain / (damping * np.sqrt(stiffness - damping**2 / 4))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    ("plant", "norm"),
    [
        resonance(80, 6, 1 / 250),
        resonance(1000, 0.5, 1 / 1000),
        *((butterworth(*pair), 1) for pair in [(2, 1000), (3, 100), (4, 100), (6, 10)]),
    ],
)
def test_norms_in_physical_units(plant, norm, positive, engine):
    assert plants.peak_gain(plant) == pytest.approx(norm, rel=1e-11)
    assert_solved(ctlyap.solve(control.bounded_real(plant, positive), engine), norm)


@pytest.mark.parametrize("seed", [0, 11])
def test_the_control_suite(seed):
    cases, solved = list(control.control(seed)), 0
    for case in cases:
        solution = ctlyap.solve(case.make())
        assert solution.status in ("unknown", case.truth.status), case.name
        if solution.status == "optimal" and case.truth.value is not None:
            assert_solved(solution, case.truth.value)
        solved += solution.status != "unknown"
    assert solved >= 0.95 * len(cases)


@pytest.mark.parametrize("seed", range(4))
def test_the_uncertainty_covers_the_error_in_any_units(seed, any_engine):
    rng = np.random.default_rng(seed)
    case = planted.optimal(Cone(seed % 2, 3, (3, 5)), 9, seed, degeneracy=0.3 * (seed // 2))
    c, A, b, cone = case.problem.c, case.problem.A, case.problem.b, case.problem.cone
    roots, columns = 10 ** rng.uniform(-2, 2, cone.zero + cone.degree), 10 ** rng.uniform(-4, 4, 9)
    rows = roots[cone.entries[0]] * roots[cone.entries[1]]
    problem = Problem(c * columns * 1e-7, A * rows[:, None] * columns, b * rows, cone)
    assert_solved(ctlyap.solve(problem, any_engine), case.objective * 1e-7)
    for iterations in range(4, 10):
        rough = ctlyap.solve(problem, "clarabel", max_iterations=iterations, retry=False)
        if rough.objective is not None:
            assert abs(rough.objective - case.objective * 1e-7) <= rough.uncertainty


@pytest.mark.parametrize("steps", [10, 13])
def test_a_small_optimum_has_its_digits(steps):
    examples = pytest.importorskip("PEPit.examples.fixed_point_problems")
    worst, theory = examples.wc_optimal_contractive_halpern_iteration(
        steps, 2.15, solver=ctlyap.CvxpySolver(), verbose=-1
    )
    assert worst == pytest.approx(theory, rel=1e-5, abs=0)


def test_a_problem_with_a_free_direction_is_not_called_unbounded():
    cp = pytest.importorskip("cvxpy")
    examples = pytest.importorskip("PEPit.examples.fixed_point_problems")
    try:
        worst, _ = examples.wc_inconsistent_halpern_iteration(
            10, solver=ctlyap.CvxpySolver(), verbose=-1
        )
    except cp.SolverError as error:
        assert "no answer that passes" in str(error)
    else:
        assert 0.13 < worst <= 0.1956


def test_a_huge_idle_direction_makes_no_ray():
    """x₂ ≤ 1 + x₀ − x₁ ≤ 1. Along (1, 1, 0) nothing changes, so any residual looks small."""
    A = np.array([[1.0, -1, -1], [-1, 1, 0], [1, 0, 0]])
    problem = Problem(np.array([0, 0, -1.0]), A, np.array([1.0, 0, 0]), Cone(0, 3))
    for size in (1e4, 1e8, 1e12, 1e15, 1e18):
        assert rays.unbounded_ray(problem, np.array([size, size, 1]), None) is None
    rising = dataclasses.replace(problem, c=-A[2])
    ray = rays.unbounded_ray(rising, np.array([1, 1.001, 0]), None)
    assert ray.vector[0] == pytest.approx(1)
    assert (A @ ray.vector >= -1e-14).all()


def test_a_ray_inside_the_cone_needs_a_slack_and_a_gain_beyond_the_rounding():
    """x₀ ≥ x₁ ≥ 0, along x = (1 + d, 1). A last digit of A or of c explains a d of 2e-16."""
    A = np.array([[1.0, -1], [0, 1]])
    problem = Problem(-A[0], A, np.zeros(2), Cone(0, 2))
    ray = rays.unbounded_ray(problem, np.array([1.25, 1]), None)
    assert ray.is_regular
    assert ray.vector == pytest.approx([5, 4])
    assert rays.unbounded_ray(problem, np.array([1 + 2e-16, 1]), None) is None
    well_inside = dataclasses.replace(problem, A=np.eye(2))
    corrected = rays.unbounded_ray(well_inside, np.array([1 + 2e-16, 1]), None)
    assert corrected.vector == pytest.approx([1, 0])


@pytest.mark.parametrize("gap", [1.0, 1e-3, 1e-5, 1e-7, 1e-10])
def test_a_ray_inside_the_cone_must_meet_the_equalities(gap):
    """x₀ = x₁ = (1 + gap)·x₀ leaves only x₀ = 0. With one equality, x₀ can grow."""
    A = np.array([[0.3, -0.3, 0], [1 + gap, -1, 0], [1, 0, 0], [0, 0, 1]])
    c, guess = np.array([-1.0, 0, 0]), np.array([1, 1 + gap / 1000, 1])
    assert rays.unbounded_ray(Problem(c, A, np.zeros(4), Cone(2, 2)), guess, None) is None
    ray = rays.unbounded_ray(Problem(c, A[1:], np.zeros(3), Cone(1, 2)), guess, None)
    assert ray.vector[:2] == pytest.approx([1, 1 + gap], rel=1e-14)


def test_an_attempt_is_weighed_against_the_others():
    """The minimum of x₀ − 1e-7·x₁ is 0.9. Alone, the residual at x₁ = 0 looks harmless."""
    A, b = np.array([[1.0, 0], [0, 1], [0, -1], [0, 1]]), np.array([-1, 0, 1e6, 1])
    problem = Problem(np.array([1, 0.0]), A, b, Cone(0, 4))
    A[0, 1] = 1e-7
    stuck = Claim("optimal", np.array([1.0, 0]), np.array([1.0, 0, 0, 0]))
    better = Claim("unknown", np.array([0.90001, 1e6]), np.array([1.0, 0, 1.001e-7, 1e-10]))
    alone, both = (Evidence(problem, as_given(problem), 1e-6) for _ in range(2))
    alone.add("", stuck)
    both.add("", better)
    both.add("", stuck)
    assert alone.optimum().objective == 1
    assert both.optimum() is None
    assert ctlyap.solve(problem).objective == pytest.approx(0.9)


@pytest.mark.parametrize("seed", range(10))
def test_a_violation_in_small_entries_is_seen_beside_large_ones(seed):
    basis = np.linalg.qr(np.random.default_rng(seed).normal(size=(4, 4)))[0]
    units = np.outer(*[[1e-9, 1e9, 1, 1e5]] * 2)
    slack = ctlyap.pack(basis * [-1e-4, 1, 2, 3] @ basis.T * units)
    problem = Problem(np.zeros(1), ctlyap.pack(units)[:, None], slack, Cone(0, 0, (4,)))
    scaled = without_units(problem.A, problem.cone, problem.b).scaled(problem)
    assert check.Point(problem, scaled, np.zeros(1), np.zeros(10)).infeasibility > 1e-6


def test_a_tiny_cost_is_not_ignored(engine):
    lmi = Lmi()
    x, y = lmi.scalar("x"), lmi.scalar("y")
    lmi.add("x", x >= 1)
    lmi.add("y", y >= 0)
    assert lmi.solve(minimise=x - 1e-10 * y, engine=engine).status in ("unbounded", "unknown")


@pytest.mark.parametrize("least", [0, 3e-7, 1e-9])
def test_an_objective_near_zero(least, engine):
    lmi = Lmi()
    x, t = lmi.scalar("x"), lmi.scalar("t")
    lmi.add("square", ctlyap.block([[t - least, x - 0.7], [x - 0.7, 1]]) >> 0)
    solution = lmi.solve(minimise=t, engine=engine)
    if solution.status == "unknown":
        assert least == 1e-9
    elif least:
        assert_solved(solution, least)
    else:
        assert abs(solution.objective) <= solution.uncertainty < 1e-9
        assert str(solution).startswith("optimal: objective 0 ±")
        assert "cannot be told from 0" in str(solution)


@pytest.mark.parametrize("seed", range(40))
def test_no_digit_is_printed_beyond_the_uncertainty(seed):
    rng = np.random.default_rng(seed)
    value = rng.normal() * 10.0 ** rng.integers(-30, 30)
    uncertainty = abs(value) * 10 ** rng.uniform(-14, 1)
    shown, spread = map(Decimal, known_digits(value, uncertainty).split(" ± "))
    assert not shown or 10.0 ** shown.as_tuple().exponent >= uncertainty
    assert abs(shown - Decimal(value)) + Decimal(uncertainty) <= spread * Decimal("1.000001")


def test_the_command_reports_the_uncertainty(cli):
    plant, norm = resonance(80, 6, 1 / 250)
    ctlyap.write_problem(control.bounded_real(plant), "norm.dat-s")
    assert cli("solve", "norm.dat-s").out.startswith("optimal: objective 0.00007911")
    found = json.loads(cli("solve", "norm.dat-s", "--json").out)
    assert abs(found["objective"] - norm) <= found["uncertainty"] <= 1e-5 * norm


def test_a_point_far_from_feasible_is_not_shown():
    problem = planted.optimal(Cone(2, 2, (3, 4)), 8, seed=3).problem
    solution = ctlyap.solve(problem, "scs", max_iterations=2, retry=False)
    assert (solution.status, solution.objective, solution.x) == ("unknown", None, None)


def test_attempts_stop_when_they_bring_nothing():
    ctlyap.get_engine("native").load()  # The general method overshoots this accuracy, and passes.
    solution = ctlyap.solve(planted.optimal(Cone(0, 2, (3, 4)), 7, 1).problem, accuracy=1e-4)
    assert solution.status == "unknown" and len(solution.attempts) <= 7
    assert len({attempt.engine for attempt in solution.attempts}) == 2


@pytest.mark.parametrize("status", ["unknown", "optimal"])
def test_a_ray_counts_whatever_the_engine_calls_it(status):
    class Vague(ctlyap.Engine):
        name = "vague"

        def in_process(self, problem):
            return True

        def solve(self, problem):
            claim = ctlyap.get_engine("clarabel").solve(problem)
            return dataclasses.replace(claim, status=status)

    problem = planted.infeasible(Cone(0, 2, (3, 4)), 5, seed=4).problem
    feasibility = dataclasses.replace(problem, c=problem.c * 0)
    assert ctlyap.solve(feasibility, Vague(), retry=False).status == "infeasible"


def test_a_long_chain_of_masses_in_physical_units():
    """With 28 states, the units are fitted by conjugate gradients."""
    springs = 4.7e5 * (2 * np.eye(14) - np.eye(14, k=1) - np.eye(14, k=-1)) / 3.3
    A = np.block([[np.zeros((14, 14)), np.eye(14)], [-springs, -2e-3 * springs]])
    plant = plants.plant(A, np.eye(28)[14] / 3.3, np.eye(28)[13])
    assert_solved(ctlyap.solve(control.bounded_real(plant, True)), plants.peak_gain(plant))


@pytest.mark.parametrize("gap", [3e-6, 3e-7, 3e-8, 3e-9, 3e-10])
def test_nearly_dependent_equalities_both_count(gap, engine):
    """Together they force y = 0, although any y misses the second by only gap·y."""
    lmi = ctlyap.Lmi()
    x, y = lmi.scalar("x"), lmi.scalar("y")
    lmi.add("first", x + y == 1.3)
    lmi.add("second", x + (1 + gap) * y == 1.3)
    lmi.add("cap", y <= 5)
    solution = lmi.solve(maximise=x + 2 * y, engine=engine)
    if gap > 1e-8 or solution.status != "unknown":
        assert solution.status == "optimal"
        assert abs(solution.objective - 1.3) <= solution.uncertainty


@pytest.mark.parametrize("gap", [2.0**-20, 2.0**-24, 2.0**-27, 2.0**-30, 2.0**-33])
def test_nearly_dependent_variables_both_count(gap, engine):
    """The two sums are independent, so 2·second − first falls to −3, at v = −2/gap."""
    lmi = ctlyap.Lmi()
    u, v = lmi.scalar("u"), lmi.scalar("v")
    first, second = u + v, u + (1 + gap) * v
    for number, side in enumerate([first, -first, second, -second]):
        lmi.add(f"side {number}", side <= 1)
    solution = lmi.solve(minimise=2 * second - first, engine=engine)
    if gap > 1e-8 or solution.status != "unknown":
        assert solution.status == "optimal"
        assert abs(solution.objective + 3) <= solution.uncertainty
