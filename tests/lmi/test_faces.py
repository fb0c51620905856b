"""Facial reduction, on LMIs whose faces are known by hand."""

import random

import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.engines.registry import get_engine
from ctlyap.engines.session import Session
from ctlyap.lmi.asymptotic import AsymptoticLmi, Constraint, inequality
from ctlyap.lmi.faces import decide
from ctlyap.lmi.reduction import cancelling, is_plainly_infeasible, smallest_face
from ctlyap.sdp.cone import Cone

one, x, y, z = (Combination({k: ONE}) for k in range(4))
zero = Combination()


@pytest.fixture(params=["clarabel", "native"])
def solve(request):
    return Session(get_engine(request.param))


def lmi_of(*constraints):
    """Each constraint is a form, or the rows of a lower triangle of forms."""
    built = [inequality(one)]
    for each in constraints:
        rows = [[each]] if isinstance(each, Combination) else each
        forms = {(i, j): form for i, row in enumerate(rows) for j, form in enumerate(row)}
        built.append(Constraint.ordinary(len(rows), forms))
    return AsymptoticLmi(built)


def solution(solve, *constraints):
    """The values of 1, x, y and z, checked against the constraints as given."""
    lmi = lmi_of(*constraints)
    face = decide(lmi, solve)
    assert face.verdict == "feasible"
    point = face.point(solve)
    values = {k: lmi.value({k: ONE}, point) for k in range(4)}
    for constraint in lmi_of(*constraints).constraints:
        rows = range(constraint.size)
        matrix = [[constraint.entry(i, j)[ZERO].at(values) for j in rows] for i in rows]
        assert is_semidefinite(fmpq_mat(matrix))
    return list(values.values())


def test_only_positive_combinations_cancel():
    assert cancelling([x - y, z, y - x]) == [0, 2]
    assert cancelling([x - y, y - z, 2 * (z - x), one]) == [0, 1, 2]
    assert cancelling([one, x - one, y, x * fmpq(7, 10) - y, y - x]) == [0, 1, 2, 3, 4]
    assert cancelling([x, zero]) == [1]
    assert cancelling([x, 2 * x]) == []
    assert cancelling([x - y, y - x + z, z, one - z]) == []


def test_a_zero_on_the_diagonal_takes_its_row_in_turn():
    lmi = lmi_of([[zero], [x, y], [zero, z - one, x]])
    assert not is_plainly_infeasible(lmi)
    assert (lmi.reduced(x), lmi.reduced(z)) == (zero, one)
    assert list(lmi.orders(lmi.constraints[1])) == [1]


@pytest.mark.parametrize(
    "constraints",
    [
        [[[zero], [one, x]]],
        [x - one, -x],
        [[[x], [one, y]], -x],  # Weakly infeasible: x·y ≥ 1 with x ≤ 0.
    ],
)
def test_exact_reasoning_needs_no_solve(constraints, solve):
    face = decide(lmi_of(*constraints), solve)
    assert (face.verdict, face.solves, solve.calls) == ("infeasible", 0, 0)


def test_a_ray_rules_out_what_exact_reasoning_cannot(solve):
    lmi = lmi_of([[x], [2 * one, y]], one - x, one - y)
    assert not is_plainly_infeasible(lmi.copy())
    assert decide(lmi, solve).verdict == "infeasible"


def test_a_single_feasible_point_is_found_exactly(solve):
    """x·y ≥ 1 and 9x + 4y ≤ 12 touch at (2/3, 3/2)."""
    values = solution(solve, [[x], [one, y]], 12 * one - 9 * x - 4 * y)
    assert values[:3] == [1, fmpq(2, 3), fmpq(3, 2)]


@pytest.mark.parametrize("gap", [fmpq(1, 10**3), fmpq(1, 10**6), fmpq(1, 10**12)])
def test_a_near_miss_is_never_feasible(gap, solve):
    verdict = decide(lmi_of([[x], [one, y]], (12 - gap) * one - 9 * x - 4 * y), solve).verdict
    assert verdict == "infeasible" or (verdict == "unknown" and gap < fmpq(1, 10**8))


def test_an_irrational_point_is_not_ruled_out(solve):
    """x² ≤ 2 and x² ≥ 2 with x ≥ 0 leave only √2."""
    lmi = lmi_of([[one], [x, 2 * one]], [[x], [2 * one, 2 * x]])
    assert decide(lmi, solve).verdict == "unknown"


@pytest.mark.parametrize("seed", range(10))
def test_a_face_that_a_change_of_basis_hides(seed, solve):
    """BᵀMB for M = [[1, ·, ·], [y, z, ·], [x − c, 0, 0]], whose zero row forces x = c."""
    rng = random.Random(seed)
    c = fmpq(rng.randint(-9, 9), rng.randint(1, 7))
    M = [[one, y, x - one * c], [y, z, zero], [x - one * c, zero, zero]]
    B = [[1, 0, rng.randint(1, 3)], [0, 1, rng.randint(-3, 3)], [0, 0, 1]]
    pairs = [(k, m) for k in range(3) for m in range(3)]
    rows = [
        [sum((M[k][m] * (B[k][i] * B[m][j]) for k, m in pairs), zero) for j in range(i + 1)]
        for i in range(3)
    ]
    assert solution(solve, rows, y - one)[1] == c


@pytest.mark.parametrize(("power", "verdict"), [(1, "feasible"), (2, "infeasible")])
def test_an_entry_may_not_outgrow_its_diagonal(power, verdict, solve):
    """[[s²·x, s^power], [s^power, y]] for large s."""
    entries = {(0, 0): {fmpq(2): x * 1}, (1, 0): {fmpq(power): one * 1}, (1, 1): {ZERO: y * 1}}
    lmi = AsymptoticLmi([inequality(one), Constraint(2, entries)])
    assert decide(lmi, solve).verdict == verdict


def test_a_lower_power_counts_once_the_leading_one_must_vanish(solve):
    """s·x − 1 ≥ 0 for large s needs x > 0."""
    entries = {(0, 0): {ONE: x * 1, ZERO: -one}}
    lmi = AsymptoticLmi([inequality(one), Constraint(1, entries)])
    assert decide(lmi.copy(), solve).verdict == "feasible"
    lmi.constraints.append(inequality(-x))
    assert decide(lmi, solve).verdict == "infeasible"


def family_data(*rows):
    """Each row is its form times θ⁰ and its form times θ¹."""
    return np.array([[[row[p].get(k, ZERO) for k in range(4)] for row in rows] for p in (0, 1)])


def test_the_face_of_a_family_holds_for_every_parameter():
    """x = 0 makes the corner θ·x vanish. In the second family, 1 − θ vanishes at one θ only."""
    cone, strict = Cone(1, 1, (2,)), np.array([1])
    data = family_data((x, zero), (one, zero), (zero, x), (y, zero), (z, zero))
    rows, face, has_strict = smallest_face(data, cone, strict)
    assert (rows.tolist(), face, has_strict) == ([1, 4], Cone(0, 1, (1,)), True)
    data = family_data((x, zero), (one, zero), (one, -one), (y, zero), (z, zero))
    assert smallest_face(data, cone, strict)[1:] == (Cone(0, 1, (2,)), True)


def test_the_face_keeps_a_strict_row_that_must_vanish():
    data = family_data((one, zero), (zero, zero), (one, zero), (x, zero))
    rows, _, has_strict = smallest_face(data, Cone(0, 1, (2,)), np.array([0]))
    assert (rows.tolist(), has_strict) == ([0, 3], False)
