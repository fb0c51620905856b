"""Exact elimination and the test of semidefiniteness."""

import numpy as np
import pytest
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.calculus import at
from ctlyap.algebra.ring import T
from ctlyap.algebra.semidefinite import is_semidefinite, squares


def decimals(rng, *shape):
    return rng.integers(-999, 999, shape).astype(object) * fmpq(1, 100)


@pytest.mark.parametrize("seed", range(10))
def test_the_echelon_form_of_formulas_is_that_of_their_values(seed):
    rng = np.random.default_rng(seed)
    matrix = decimals(rng, 4, 2) @ (decimals(rng, 2, 5) + decimals(rng, 2, 5) * (1 / (T + 1)))
    rows, pivots = matrices.echelon(matrix)

    def at_three(array):
        return matrices.each(lambda entry: at(entry, fmpq(3)), array)

    expected, expected_pivots = matrices.echelon(at_three(matrix))
    assert (at_three(rows).tolist(), pivots) == (expected.tolist(), expected_pivots)
    assert not any((matrix @ matrices.kernel(matrix).T).flat)


@pytest.mark.parametrize("seed", range(10))
def test_a_singular_gram_matrix_is_semidefinite_and_nothing_below_it_is(seed):
    factor = decimals(np.random.default_rng(seed), 5, 3)
    gram = factor @ factor.T
    assert is_semidefinite(matrices.to_flint(gram))
    assert not is_semidefinite(matrices.to_flint(gram - matrices.identity(5) / 10**80))
    parts = [np.outer(vector, vector) * weight for weight, vector in squares(gram.tolist())]
    assert len(parts) == 3
    assert sum(parts).tolist() == gram.tolist()
