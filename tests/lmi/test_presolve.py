import numpy as np
from flint import fmpq, fmpq_mat

from ctlyap.builders.build import build
from ctlyap.builders.family import to_family
from ctlyap.lmi.presolve import presolve
from ctlyap.model.setting import prepare
from ctlyap.sdp.cone import Cone, pack, unpack


def family(model, **options):
    setting = prepare(model, **options)
    return to_family(setting, build(setting, 0, False))


def test_packing_keeps_inner_products():
    a, b = np.random.default_rng(0).normal(size=(2, 4, 4))
    a, b = a + a.T, b + b.T
    assert np.isclose(pack(a) @ pack(b), np.trace(a @ b))
    assert np.allclose(unpack(pack(a)), a)
    assert np.isclose(Cone(psd=(4,)).lowest(pack(a)), np.linalg.eigvalsh(a)[0])


def test_the_face_depends_on_smoothness():
    assert presolve(family("damped-oscillator", mu=1)).cone.psd == (2, 2)
    assert presolve(family("damped-oscillator", mu=1, L=1e12)).cone.psd == (3, 3)


def test_the_inverse_map_satisfies_everything_that_was_removed():
    original, theta = family("damped-oscillator", mu=1), fmpq(7, 10)
    reduced = presolve(original)
    point = [fmpq(3 * i + 1, 5) for i in range(reduced.data.shape[2])]
    variables = reduced.inverse(fmpq_mat(len(point), 1, point), theta)
    data = original.in_rationals()
    slack = (data[0] + data[1] * theta) @ variables
    assert not any(np.delete(slack, reduced.rows))
    assert list(slack[reduced.rows]) == list((reduced.data[0] + reduced.data[1] * theta) @ point)
    named = dict(zip(original.layout.variables, variables, strict=True))
    assert named["P: x', x'"] == named["weights: f(x)"] / 2
    assert named["P: x, x'"] == named["decrease: interpolation(*, x)"] / 2
