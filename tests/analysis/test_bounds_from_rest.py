"""The printed bounds for all k, against plain loops on seeded functions, operators and maps.

Each member has its solution at 0, and each run starts at distance 1 from it.
"""

import cmath
import re
from fractions import Fraction

import numpy as np
import pytest

import ctlyap

STEPS = 60
SENTENCE = re.compile(
    r"<= (?:([\d./e+-]+)\*)?(\|x\[0\] - x\*\|\^2|\(f\(x\[0\]\) - f\*\))/k(?:\^\(?([\d./]+)\)?)? "
    r"for k >= 1, (at the last iterate|with x\[k\] replaced by the best iterate among x\[1\])"
)


def hubers(rng, L):
    """Convex and L-smooth: from a quadratic to nearly a cone."""
    for width in [1, *10 ** rng.uniform(-3, 0, 30)]:
        for curvature in (L, L * 10 ** rng.uniform(-3, 0)):
            yield (
                lambda x, w=width, c=curvature: c * min(abs(x), w) * (abs(x) - min(abs(x), w) / 2),
                lambda x, w=width, c=curvature: c * max(-w, min(x, w)),
            )


def waves(rng, L):
    """L-smooth, and not convex."""
    for w in rng.uniform(1, 20, 40):
        yield lambda x, w=w: L * (1 - np.cos(w * x)) / w**2, lambda x, w=w: L * np.sin(w * x) / w


def monotone(rng, L):
    """L-Lipschitz on the complex plane: rotations by up to a right angle, and those saturated."""
    for size in [L, *L * 10 ** rng.uniform(-1.5, 0, 20)]:
        turn = cmath.rect(size, rng.uniform(-1, 1) * np.pi / 2)
        yield lambda x, size=size: 1j * size * x
        yield lambda x, turn=turn: turn * x
        yield lambda x, size=size: size * x / max(1, 5 * abs(x))


def nonexpansive(rng):
    """Rotations, and those after the projection on a disc."""
    for angle in [np.pi, *np.pi * 10 ** rng.uniform(-2, 0, 30)]:
        turn, radius = cmath.rect(1, angle), rng.uniform(0.1, 1)
        yield lambda x, turn=turn: turn * x
        yield lambda x, turn=turn, r=radius: turn * x / max(1, abs(x) / r)


def iterates(step, oracle):
    """x[1], x[2], ... of x[k+1] = step(oracle, k, x[k], x[k−1]), from rest at 1."""
    path = [1.0, 1.0]
    for k in range(STEPS):
        path.append(step(oracle, k, path[-1], path[-2]))
    return path[2:]


def share_of_bound(result, runs):
    """The most that any run, its initial value and its measures, takes of the printed bound."""
    found = SENTENCE.search(result.bound)
    assert found, result.bound
    constant, power = (float(Fraction(found[n] or 1)) for n in (1, 3))
    assert (result.constant, result.rate) == pytest.approx((constant, power))
    shares = []
    for value, measures in runs:
        bounded = measures if "last" in found[4] else np.minimum.accumulate(measures)
        initial = value if "f" in found[2] else 1
        shares.append(max(bounded * np.arange(1.0, STEPS + 1) ** power) / (constant * initial))
    return max(shares)


def assert_holds_and_is_near(share):
    assert 0.02 < share <= 1 + 1e-9


@pytest.mark.parametrize(("seed", "measure"), [(0, "value"), (1, "gradient")])
def test_gradient_descent(seed, measure):
    rng = np.random.default_rng(seed)
    L, size = round(10 ** rng.uniform(-2, 4), 3), round(rng.uniform(0.3, 1.7), 2)
    result = ctlyap.best_rate(
        "gradient-descent", L=L, params={"alpha": f"{size}/L"}, measure=measure
    )
    runs = []
    for f, grad in hubers(rng, L):
        path = iterates(lambda g, k, x, old: x - size / L * g(x), grad)
        runs.append((f(1), [f(x) if measure == "value" else grad(x) ** 2 for x in path]))
    assert_holds_and_is_near(share_of_bound(result, runs))


def test_momentum_that_grows_with_k():
    rng = np.random.default_rng(3)
    L, shift = round(10 ** rng.uniform(-2, 4), 3), round(rng.uniform(1, 2), 1)

    def step(grad, k, x, old):
        y = x + (k - 1) / (k + shift) * (x - old)
        return y - grad(y) / L

    result = ctlyap.best_rate("fast-gradient", L=L, params={"beta": f"(k - 1)/(k + {shift})"})
    runs = [(f(1), [f(x) for x in iterates(step, grad)]) for f, grad in hubers(rng, L)]
    assert_holds_and_is_near(share_of_bound(result, runs))


def test_the_best_gradient_without_convexity():
    rng = np.random.default_rng(4)
    L, size = round(10 ** rng.uniform(-2, 4), 3), round(rng.uniform(0.3, 1.5), 2)
    asked = {"classes": {"f": f"smooth({L})"}, "params": {"alpha": f"{size}/L"}}
    result = ctlyap.best_rate("gradient-descent", initial="value", **asked)
    runs = []
    for f, grad in [*waves(rng, L), *hubers(rng, L)]:
        path = iterates(lambda g, k, x, old: x - size / L * g(x), grad)
        runs.append((f(1), [grad(x) ** 2 for x in path]))
    assert_holds_and_is_near(share_of_bound(result, runs))


OPERATOR_STEPS = {
    "extragradient": lambda B, h, x, old: x - h * B(x - h * B(x)),
    "optimistic-gradient": lambda B, h, x, old: x - h * (2 * B(x) - B(old)),
}


@pytest.mark.parametrize("name", OPERATOR_STEPS)
def test_monotone_operators(name):
    rng = np.random.default_rng(5)
    L, size = round(10 ** rng.uniform(-2, 4), 3), round(rng.uniform(0.2, 0.4), 2)
    result = ctlyap.best_rate(name, L=L, params={"gamma": f"{size}/L"})
    runs = []
    for B in monotone(rng, L):
        path = iterates(lambda B, k, x, old: OPERATOR_STEPS[name](B, size / L, x, old), B)
        runs.append((None, [abs(B(x)) ** 2 for x in path]))
    assert_holds_and_is_near(share_of_bound(result, runs))


@pytest.mark.parametrize(("name", "seed"), [("halpern", 6), ("krasnoselskii-mann", 7)])
def test_nonexpansive_maps(name, seed):
    rng = np.random.default_rng(seed)
    shift, share = round(rng.uniform(2, 4), 1), round(rng.uniform(0.2, 0.8), 2)

    def step(T, k, x, old):
        if name == "halpern":
            return T(x) + (1 - T(x)) / (k + shift)
        return x + share * (T(x) - x)

    params = {"beta": f"1/(k + {shift})"} if name == "halpern" else {"lambda": share}
    result = ctlyap.best_rate(name, params=params)
    runs = [(None, [abs(x - T(x)) ** 2 for x in iterates(step, T)]) for T in nonexpansive(rng)]
    assert_holds_and_is_near(share_of_bound(result, runs))
