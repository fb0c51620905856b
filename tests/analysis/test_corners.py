"""The corners of a class lie in it, and both `rate` and `verify` name them alike."""

import pytest
from flint import fmpq

from ctlyap import best_rate, verify
from ctlyap.analysis.corners import corners
from ctlyap.model.setting import prepare


def corners_of(text, alone=True, model="x' = -A(x)"):
    operator = prepare(model, classes={"A": text}).sole
    return corners(operator, alone, (fmpq(0), fmpq(1, 2), fmpq(1)), fmpq(1), far=fmpq(1000))


@pytest.mark.parametrize(
    ("text", "least", "room"),
    [
        ("monotone&lipschitz(2)", 0, lambda a: 4),
        ("strongly-monotone(1)&lipschitz(3)", 1, lambda a: 9),
        ("lipschitz(1/3)", fmpq(-1, 3), lambda a: fmpq(1, 9)),
        ("cocoercive(1/7)&lipschitz(5)", 0, lambda a: min(7 * a, 25)),
    ],
)
def test_rotations_lie_just_inside_the_edge(text, least, room):
    gains = corners_of(text)
    assert gains[0] == (least, 0)
    assert all(a >= least and a * a + b * b <= room(a) for a, b in gains)
    shares = [float((a * a + b * b) / room(a)) for a, b in gains if b]
    assert shares and min(shares) > 1 - 1e-12


@pytest.mark.parametrize(
    ("text", "centre", "radius"),
    [("nonexpansive", 0, 1), ("contractive(0.37)", 0, 0.37), ("averaged(0.3)", 0.7, 0.3)],
)
def test_the_rotations_of_a_map_lie_on_its_circle(text, centre, radius):
    gains = corners_of(text, model="x[k+1] = A(x[k])")
    maps = [1 - complex(float(a), float(b)) for a, b in gains]
    assert all(abs(T - centre) <= radius + 1e-15 for T in maps)
    assert [abs(T - centre) for T in maps if T.imag] == pytest.approx([radius])


def test_a_rational_corner_is_exact_and_has_its_mirror_image_in_company():
    assert (3, 4) in corners_of("strongly-monotone(3)&lipschitz(5)")
    assert (3, -4) not in corners_of("strongly-monotone(3)&lipschitz(5)")
    assert (3, -4) in corners_of("strongly-monotone(3)&lipschitz(5)", alone=False)


def test_a_rate_and_a_counterexample_name_the_same_member():
    model, classes = "x[k+1] = x[k] - A(x[k])/2", {"A": "monotone&lipschitz(2)"}
    member = "A(x) = (0 + 2*i)*x on the complex plane"
    assert best_rate(model, classes=classes).reason == f"the model does not converge on {member}"
    assert verify(model, "|x[k]|^2", classes=classes).counterexample.member == member


@pytest.mark.parametrize(
    ("step", "classes", "status"),
    [
        ("grad(x[k])/c", {"f": "convex&smooth(c)"}, "proved"),
        ("3*grad(x[k])/c", {"f": "convex&smooth(c)"}, "refuted"),
        ("c*A(x[k])", {"A": "cocoercive(c)"}, "proved"),
        ("3*c*A(x[k])", {"A": "cocoercive(c)"}, "refuted"),
    ],
)
def test_a_class_may_have_a_symbol_for_a_constant(step, classes, status):
    assert verify(f"x[k+1] = x[k] - {step}", "|x[k]|^2", classes=classes).status == status


def test_rotations_that_cancel_give_way_to_the_member_zero():
    reason = best_rate("tseng", L=1, measure="distance").reason
    assert "a solution for B(x) = 0*x, A(x) = 0*x; but --measure gradient" in reason
