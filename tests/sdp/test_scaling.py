"""Rescaling, on problems whose variables and constraints each come in a unit of their own."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import ctlyap
from ctlyap.sdp import planted
from ctlyap.sdp.cone import Cone
from ctlyap.sdp.problem import Problem, dense
from ctlyap.sdp.scaling import around, as_given, equilibrate, power_of_two, without_units

CONE = Cone(2, 3, (3, 4))
SEEDS = range(8)


def in_units(problem, seed, decades=6):
    """The same problem, with units between 10^(−decades) and 10^decades that are no round numbers.

    Each block is changed by a diagonal congruence, as when a state goes from metres to microns.
    """
    rng = np.random.default_rng(seed)
    first, second = problem.cone.entries
    states = 10 ** rng.uniform(-decades / 2, decades / 2, first.max() + 1)
    rows = states[first] * states[second]
    columns = 10 ** rng.uniform(-decades, decades, len(problem.c))
    A = dense(problem.A) * rows[:, None] * columns
    return replace(problem, c=problem.c * columns, A=A, b=problem.b * rows)


def physical(seed):
    return in_units(planted.optimal(CONE, 8, seed).problem, seed)


def rescaled(problem):
    return without_units(problem.A, problem.cone, problem.b).scaled(problem)


def are_powers_of_two(values):
    return (np.frexp(values)[0] == 0.5).all()


def assert_is_the_same_problem(scaled, problem):
    """Undoing the units gives back every bit of the data, and maps the cone onto itself."""
    rows = scaled.z_unit / scaled.objective_unit
    assert are_powers_of_two(np.r_[scaled.x_unit, scaled.z_unit, scaled.objective_unit])
    assert np.array_equal(dense(scaled.problem.A), dense(problem.A) * rows[:, None] * scaled.x_unit)
    assert np.array_equal(scaled.problem.b, problem.b * rows)
    assert np.array_equal(scaled.problem.c, problem.c * scaled.x_unit / scaled.objective_unit)
    first, second = problem.cone.entries
    diagonal = rows[first == second]
    assert np.array_equal(rows**2, diagonal[first] * diagonal[second])


def test_the_nearest_power_of_two():
    assert power_of_two(np.array([1.41, 1.42, 0.3, 9.81e3])).tolist() == [1, 2, 0.25, 8192]


@pytest.mark.parametrize("seed", SEEDS)
def test_rescaling_changes_no_digit(seed):
    problem = physical(seed)
    assert_is_the_same_problem(rescaled(problem), problem)
    assert_is_the_same_problem(equilibrate(problem.A, CONE).scaled(problem), problem)
    assert_is_the_same_problem(as_given(problem), problem)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_data_comes_out_of_size_one(seed):
    problem = physical(seed)
    assert np.linalg.cond(problem.A) > 1e6
    result = rescaled(problem).problem
    sizes = np.r_[np.linalg.norm(result.A, axis=0), np.abs(result.b).max(), np.abs(result.c).max()]
    assert (np.abs(np.log2(sizes)) <= 0.5).all()
    assert np.linalg.cond(result.A) < 30


@pytest.mark.parametrize("seed", SEEDS)
def test_the_result_hardly_depends_on_the_units_that_came(seed):
    problem = planted.optimal(CONE, 8, seed).problem
    one, other = (rescaled(in_units(problem, seed + shift)).problem.A for shift in (0, 100))
    bits = np.log2(one[one != 0] / other[one != 0])
    assert np.abs(bits).max() < 4  # The data differed by up to 80 bits.


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rounding_error_in_place_of_a_zero_does_not_set_the_units(seed):
    problem = planted.optimal(CONE, 8, seed).problem
    noise = np.where(problem.A == 0, 1.3e-17, 0)
    clean, noisy = (
        rescaled(in_units(replace(problem, A=A), seed)).problem.A
        for A in (problem.A, problem.A + noise)
    )
    assert noise.any()
    assert np.abs(np.log2(noisy[clean != 0] / clean[clean != 0])).max() <= 4


def test_a_sparse_matrix_gets_the_units_of_a_dense_one():
    problem = physical(0)
    expected = rescaled(problem)
    found = rescaled(replace(problem, A=sparse.csr_array(problem.A)))
    assert sparse.issparse(found.problem.A)
    assert np.array_equal(dense(found.problem.A), expected.problem.A)


def test_many_units_are_fitted_iteratively():
    case = planted.optimal(Cone(0, 350, (6,)), 100, seed=0, density=0.1)
    problem = in_units(case.problem, seed=0)
    scaled = rescaled(problem)
    assert_is_the_same_problem(scaled, problem)
    assert np.linalg.cond(scaled.problem.A) < 30 < 1e8 < np.linalg.cond(problem.A)


def test_the_sizes_of_cancelled_terms_follow_the_matrix():
    problem = physical(1)
    result = rescaled(replace(problem, sizes=3 * np.abs(problem.A))).problem
    assert np.array_equal(result.sizes, 3 * np.abs(result.A))


def test_an_unused_variable_and_an_empty_row_keep_finite_units():
    A = np.array([[4.7e-9, 0], [0, 0], [2.2e5, 0]])
    problem = Problem(np.zeros(2), A, np.array([3.3e-3, 0, 1.5]), Cone(0, 3))
    assert_is_the_same_problem(rescaled(problem), problem)


@pytest.mark.parametrize("seed", SEEDS)
def test_units_around_a_point_bring_its_slack_and_objective_to_size_one(seed):
    problem = physical(seed)
    solution = ctlyap.solve(problem)
    scaled = around(as_given(problem), solution.x, solution.z)
    assert_is_the_same_problem(scaled, problem)
    x, z, result = solution.x / scaled.x_unit, solution.z / scaled.z_unit, scaled.problem
    assert 0.7 < abs(result.c @ x) < 1.42
    # Where no unit keeps both below 1, the terms of the slack and the dual share the excess.
    terms = (np.abs(result.b) + np.abs(result.A) @ np.abs(x))[CONE.diagonal]
    duals = z[CONE.diagonal]
    assert (np.maximum(terms, duals) <= 4 * np.maximum(1, np.sqrt(terms * duals))).all()


def test_a_point_that_has_run_away_leaves_the_units_alone():
    scaled = rescaled(physical(0))
    assert around(scaled, 1e80 * scaled.x_unit, scaled.z_unit) is scaled


@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_is_the_same_in_any_units(seed, engine):
    case = planted.optimal(CONE, 8, seed)
    solution = ctlyap.solve(in_units(case.problem, seed, decades=4), engine)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(case.objective, rel=1e-5)
