"""The two towers of square roots, held against each other and against floats."""

import math
import random
from fractions import Fraction

import pytest
from flint import fmpq

from ctlyap.algebra.tower import VARIABLE, Tower
from ctlyap.checker import surds
from ctlyap.checker.algebra import Undecided
from ctlyap.checker.ratios import ratio
from ctlyap.errors import TooHard


def both(low):
    """Each tower with its variable."""
    own = surds.Tower(Fraction(low)), ratio({1: Fraction(1)})
    return [(Tower(fmpq(low)), VARIABLE**1), own]


def terms(sqrt, u, count=3):
    found = [u]
    while len(found) < count:
        found.append((1 + sqrt(1 + 4 * found[-1] * found[-1])) / 2)
    return found


@pytest.mark.parametrize("which", [0, 1])
def test_identities_of_the_recurrence_are_zeros(which):
    tower, u = both(1)[which]
    a, b, c = terms(tower.sqrt, u)
    assert not c * c - c - b * b
    assert not 1 / c - (c - 1) * (b - 1) * (b - 1) / (a * a * a * a)
    assert c * c - c - a * a


@pytest.mark.parametrize("which", [0, 1])
def test_a_root_that_is_already_there_is_found(which):
    tower, u = both(1)[which]
    a, b, c = terms(tower.sqrt, u)
    assert not tower.sqrt((a - c) * (a - c)) - (c - a)
    assert not tower.sqrt(c * c - c) - b
    assert not tower.sqrt(u + 1) * tower.sqrt(2 * u) - tower.sqrt(2 * u * u + 2 * u)


@pytest.mark.parametrize("which", [0, 1])
def test_a_root_needs_one_formula_on_the_whole_half_line(which):
    tower, u = both(1)[which]
    for square in (u - 2, (u - 2) * (u - 2)):
        with pytest.raises((TooHard, Undecided)):
            tower.sqrt(square)


@pytest.mark.parametrize("which", [0, 1])
def test_signs_that_no_grid_would_see(which):
    tower, u = both(1)[which]
    a, b, c = terms(tower.sqrt, u)
    assert tower.is_nonnegative(2 * (b - a) - 1)
    assert not tower.is_nonnegative(10**12 * (2 * (b - a) - 1) - 1)
    assert tower.is_nonnegative((c - 7) * (c - 7))
    assert not tower.is_nonnegative(10**30 * (c - 7) * (c - 7) - 1)


def test_a_zero_at_the_first_value_or_inside_is_seen():
    (tower, u), (other, v) = both(0)
    _, b, c = terms(tower.sqrt, u)
    assert tower.is_positive(c) and tower.is_positive(b + u - fmpq(1, 2))
    assert not tower.is_positive(b - 1) and not tower.is_positive((c - 7) ** 2)
    _, b, c = terms(other.sqrt, v)
    assert other.is_never_zero(c)
    assert not other.is_never_zero(b - 1) and not other.is_never_zero((c - 7) * (c - 7))


def test_random_signs_agree_with_each_other_and_with_floats():
    rng, verdicts = random.Random(1), set()
    towers = [(tower, terms(tower.sqrt, u)) for tower, u in both(1)]
    grid = [terms(math.sqrt, 1.02**n) for n in range(400)]
    for _ in range(12):
        w = [rng.randint(-4, 6) for _ in range(6)]

        def formula(a, b, c, w=w):
            return w[0] + w[1] * a + w[2] * b + w[3] * c + w[4] * a / c + w[5] / (b + 1)

        expected = all(formula(*point) >= 0 for point in grid)
        assert [tower.is_nonnegative(formula(*own)) for tower, own in towers] == [expected] * 2
        verdicts.add(expected)
    assert verdicts == {True, False}
