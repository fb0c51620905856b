"""Each kind of cone, and their product, against the definitions."""

import math
import pickle

import numpy as np
import pytest
from scipy.linalg import block_diag

from ctlyap.sdp.cone import Cone, pack, unpack
from ctlyap.sdp.kinds import Free, Kind, Nonnegative, Semidefinite, Zero

KINDS = [Zero(), Free(), Nonnegative(), Semidefinite(1), Semidefinite(4)]
MIXED = Cone(2, 3, (3, 1, 3, 0, 4))


def stack_of(kind, packed):
    """Members that are given as the rows of `packed`."""
    return packed[:, kind.layout]


def packed_again(kind, stack):
    packed = np.empty((len(stack), kind.size))
    packed[:, kind.layout] = stack
    return packed


def test_every_kind_is_tested():
    def leaves(parent):
        children = parent.__subclasses__()
        return {leaf for child in children for leaf in leaves(child)} if children else {parent}

    assert {type(kind) for kind in KINDS} == leaves(Kind)


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_moreaus_decomposition(kind):
    """v = s − z with s·z = 0, where s is v's projection on K, and z is that of −v on K*."""
    v = np.random.default_rng(0).normal(size=(20, kind.size))
    s = packed_again(kind, kind.nearest(stack_of(kind, v)))
    z = packed_again(kind, kind.dual.nearest(stack_of(kind, -v)))
    assert s - z == pytest.approx(v, abs=1e-12)
    assert (s * z).sum(axis=1) == pytest.approx(0, abs=1e-12)
    assert (s @ z.T >= -1e-12).all()
    assert kind.dual.dual == kind


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.identity.any()], ids=repr)
def test_the_least_eigenvalue_is_the_distance_to_the_boundary_along_the_identity(kind):
    v = np.random.default_rng(1).normal(size=(5, kind.size))
    boundary = v - kind.lowest(stack_of(kind, v)) * kind.identity
    inside = stack_of(kind, boundary + 1e-6 * kind.identity)
    outside = stack_of(kind, boundary - 1e-6 * kind.identity)
    assert np.array_equal(kind.nearest(inside), inside)
    assert np.abs(kind.nearest(outside) - outside).max() > 1e-8
    assert kind.holds_despite(inside, np.full_like(inside, 1e-10))
    assert not kind.holds_despite(inside, np.full_like(inside, 1e-5))
    assert not kind.holds_despite(outside, np.zeros_like(outside))


def test_the_sign_of_a_matrix_shows_whatever_its_units():
    units = np.diag([1e-12, 1e9])
    cone = Cone(psd=(2,))
    for coupling, is_inside in ((0.999, True), (1.001, False)):
        vector = pack(units @ np.array([[1, coupling], [coupling, 1]]) @ units)
        assert cone.holds_despite(vector, 1e-6 * np.abs(vector)) == is_inside


def test_the_tables_of_a_product():
    cone = Cone(1, 2, (2, 1))
    assert (cone.rows, cone.degree) == (7, 5)
    assert cone.identity.tolist() == [0, 1, 1, 1, 0, 1, 1]
    assert cone.weights.tolist() == [1, 1, 1, 1, math.sqrt(2), 1, 1]
    assert cone.owners.tolist() == [0, 1, 2, 3, 3, 3, 4]
    assert cone.orders.tolist() == [1, 1, 1, 2, 1]
    assert np.array(cone.entries).tolist() == [[0, 1, 2, 3, 4, 4, 5], [0, 1, 2, 3, 3, 4, 5]]
    assert np.array(cone.local_entries).tolist() == [[0, 0, 0, 0, 1, 1, 0], [0, 0, 0, 0, 0, 1, 0]]
    assert cone.blocks == (slice(3, 6), slice(6, 7))
    assert cone.restricted(np.array([False, True, False, False, True])) == Cone(0, 1, (1,))


@pytest.mark.parametrize("seed", range(5))
def test_a_product_acts_as_one_block_diagonal_matrix(seed):
    def matrix(vector):
        blocks = (unpack(vector[rows]) for rows in MIXED.blocks)
        return block_diag(np.diag(vector[MIXED.linear]), *blocks)

    v = np.random.default_rng(seed).normal(size=MIXED.rows)
    values, vectors = np.linalg.eigh(matrix(v))
    assert MIXED.lowest(v) == pytest.approx(values[0])
    for cone, equalities in ((MIXED, [0, 0]), (MIXED.dual, v[:2].tolist())):
        nearest = cone.nearest(v)
        assert matrix(nearest) == pytest.approx(vectors * values.clip(0) @ vectors.T, abs=1e-12)
        assert nearest[:2].tolist() == equalities


def test_equalities_set_no_limit_to_a_margin():
    assert Cone(2).lowest(np.array([-1.0, 1.0])) == Cone().lowest(np.zeros(0)) == math.inf


def test_a_nan_is_never_inside():
    cone, vector = Cone(0, 1, (1,)), np.array([math.nan, 1.0])
    assert not cone.lowest(vector) > 0
    assert not cone.holds_despite(vector, np.zeros(2))


def test_a_cone_is_a_value():
    cone = Cone(0, 1, (2,))
    assert cone.dual is cone
    copy = pickle.loads(pickle.dumps(cone))
    assert {cone: "found"}[copy] == "found"
    assert repr(copy) == "Cone(zero=0, nonnegative=1, psd=(2,))"
