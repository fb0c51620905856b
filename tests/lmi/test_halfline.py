"""Asymptotic LMIs on a half-line, against answers known by hand, and their witnesses."""

import random

import pytest
from flint import fmpq

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula
from ctlyap.engines.registry import get_engine
from ctlyap.engines.session import Session
from ctlyap.lmi.asymptotic import AsymptoticLmi, Constraint, add_term, inequality, s_to
from ctlyap.lmi.faces import decide
from ctlyap.lmi.halfline import by_partial_sums, by_squares

HALF = fmpq(1, 2)


def matrix(size, entries, name="M"):
    """Each entry maps powers of s to a constant, or to a form {variable: coefficient}."""
    built = {}
    for place, terms in entries.items():
        for power, form in terms.items():
            pairs = form.items() if isinstance(form, dict) else [(0, form)]
            add_term(built.setdefault(place, {}), fmpq(power), {k: fmpq(c) for k, c in pairs})
    return Constraint(size, built, name=name)


def polynomial(terms):
    return matrix(1, {(0, 0): terms})


def at(value, s):
    """A formula in s, at a number."""
    if not isinstance(value, Formula):
        return float(value)
    (root,) = value.field.roots.values()
    r = fmpq(*(s ** (1 / root)).as_integer_ratio())
    return float(value.top(r) / value.bottom(r))


def witnessed(constraints, method, start):
    """Whether the LMI holds from `start` on. If so, its witness is checked on the way."""
    solve = Session(get_engine("clarabel"))
    lmi = AsymptoticLmi([inequality({0: ONE}), *(each.copy() for each in constraints)])
    verdict = decide(lmi, solve).verdict
    if verdict == "feasible":
        halfline = by_squares(lmi, start, 100) if method is by_squares else method(lmi, start)
        face = decide(halfline.lmi, solve)
        verdict = face.verdict
    assert verdict != "unknown"
    if verdict == "infeasible":
        return False
    point = face.point(solve)
    witness = halfline.witness(point)
    assert set(witness) == {constraint.name for constraint in constraints}
    for constraint in constraints:
        squares = witness[constraint.name]
        assert all(len(vector) == constraint.size for _, vector in squares)
        for i in range(constraint.size):
            for j in range(i + 1):
                terms = constraint.entry(i, j).items()
                entry = sum((s_to(p) * halfline.lmi.value(f, point) for p, f in terms), ZERO)
                assert entry == sum((w * v[i] * v[j] for w, v in squares), ZERO)
        for step in (1e-6, 0.3, 1, 50, 1e6):
            assert all(at(weight, start + step) > 0 for weight, _ in squares)
    return True


@pytest.mark.parametrize(
    ("terms", "from_0", "from_1"),
    [
        ({1: 1, 0: -1}, False, True),
        ({2: 1, 1: -4, 0: 4}, True, True),
        ({2: 1, 1: -4, 0: 3}, False, False),
        ({1: 1, HALF: -1}, False, True),
        ({0: 1, -1: -2, -2: 2}, True, True),
        ({fmpq(-2, 3): 5}, True, True),
        ({3: -1, 0: 1000}, False, False),
    ],
)
def test_squares_decide_the_sign_of_a_sum_of_powers(terms, from_0, from_1):
    assert witnessed([polynomial(terms)], by_squares, 0) == from_0
    assert witnessed([polynomial(terms)], by_squares, 1) == from_1


@pytest.mark.parametrize(
    ("root", "start", "holds"),
    [(5, 10, True), (5, 3, False), (1, 1, True), (fmpq(3, 4), 0.5, False), (HALF**2, 0.5, True)],
)
def test_partial_sums_hold_only_after_the_last_root(root, start, holds):
    assert witnessed([polynomial({1: 1, 0: -root})], by_partial_sums, start) == holds


def test_partial_sums_are_not_necessary():
    square = [polynomial({2: 1, 1: -4, 0: 4})]
    assert not witnessed(square, by_partial_sums, 3)
    assert witnessed(square, by_partial_sums, 10)


def test_a_degree_that_is_too_high_is_refused():
    lmi = AsymptoticLmi([inequality({0: ONE}), polynomial({60: 1, 1: 1, 0: 1})])
    assert by_squares(lmi, 0, 1) is None


@pytest.mark.parametrize(("method", "start"), [(by_squares, 0), (by_partial_sums, 3)])
def test_the_witness_undoes_congruences_and_keeps_rows_that_vanished(method, start):
    """On rows 0 and 2, M = (s, 1)(s, 1)ᵀ + diag(1, 0): its leading terms are singular."""
    entries = {(0, 0): {2: 1, 0: 1}, (2, 0): {1: 1}, (2, 2): {0: 1}, (1, 0): {1: {0: 2, 1: -1}}}
    constraints = [matrix(3, entries), matrix(1, {(0, 0): {0: {0: 2, 1: -1}}}, "zero")]
    lmi = AsymptoticLmi([inequality({0: ONE}), constraints[0].copy()])
    decide(lmi, Session(get_engine("clarabel")))
    assert lmi.constraints[1].shears
    assert witnessed(constraints, method, start)


@pytest.mark.parametrize("seed", range(12))
def test_random_sums_of_squares_have_witnesses(seed):
    """M = x·I + Σ v vᵀ with random vectors v in s^(1/q), and 0 ≤ x ≤ 1."""
    rng = random.Random(seed)
    size, root = rng.randint(1, 3), rng.randint(1, 2)
    M = matrix(size, {(i, i): {0: {1: 1}} for i in range(size)})
    for _ in range(size + 1):
        v = [{fmpq(k, root): fmpq(rng.randint(-3, 3)) for k in range(2)} for _ in range(size)]
        for i in range(size):
            for j in range(i + 1):
                for p, a in v[i].items():
                    for q, b in v[j].items():
                        add_term(M.entry(i, j), p + q, Combination({0: a}), b)
    limits = [inequality({1: ONE}, name="low"), inequality({0: ONE, 1: -ONE}, name="high")]
    assert witnessed([M, *limits], by_squares, seed % 2)
    assert witnessed([M, *limits], by_partial_sums, 10**4)


def test_a_point_that_is_not_feasible_has_no_witness():
    lmi = AsymptoticLmi([inequality({0: ONE}), polynomial({1: {1: 1}})])
    with pytest.raises(ValueError, match="does not meet"):
        by_squares(lmi, 0, 2).witness({0: ONE, 1: -ONE})
