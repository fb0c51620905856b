"""Every search, with an engine that misbehaves at random. It may cost an answer, never a truth."""

import dataclasses
import math
import random

import numpy as np
import pytest
from scipy import linalg

import ctlyap
from ctlyap.sdp.problem import Claim


class Panic(BaseException):
    pass


@dataclasses.dataclass(frozen=True)
class Unreliable(ctlyap.Engine):
    share: float = 1.0
    rng: random.Random = dataclasses.field(default_factory=lambda: random.Random(0))
    name, finest = "unreliable", 1e-11

    def in_process(self, problem):
        return True

    def solve(self, problem):
        claim = ctlyap.get_engine("clarabel").solve(problem)
        if self.rng.random() >= self.share:
            return claim
        noise = np.random.default_rng(self.rng.randrange(1000)).normal
        x, z, slightly = claim.x, claim.z, 10 ** self.rng.uniform(-9, -2)
        faults = [
            Claim("infeasible"),
            Claim("infeasible", x * 0, noise(size=z.shape)),
            Claim("infeasible", x * 0, problem.cone.identity),
            Claim("optimal", noise(size=x.shape), z * 0),
            Claim("optimal", x * 0, z),
            Claim("optimal", -x, -z),
            Claim("optimal", x + slightly * noise(size=x.shape), z),
            Claim("optimal", x, z + slightly * noise(size=z.shape)),
            Claim("optimal", x * np.nan, z),
            Claim("optimal", np.full_like(x, 1e300), np.full_like(z, 1e300)),
            Claim("optimal", x[:-1], z[:, None]),
            Claim("optimal", "x", {}),
            ctlyap.get_engine("clarabel", max_iterations=self.rng.randint(1, 6)).solve(problem),
            None,
            SystemExit(0),
            Panic(),
        ]
        if isinstance(fault := self.rng.choice(faults), BaseException):
            raise fault
        return fault


def unreliable(seed):
    return Unreliable(share=[0.15, 0.4, 0.8, 1][seed % 4], rng=random.Random(seed))


RATES = [
    ("nesterov", {"mu": 1, "L": 10}, 0.7518212),
    ("heavy-ball", {"mu": 1, "L": 100, "above_one": True}, 1.3969790),
    ("damped-oscillator", {"mu": 1}, 4 / 3),
    ("damped-oscillator", {"mu": 1, "closed_form": True}, 4 / 3),
    ("line-search", {"mu": 1, "L": 10}, 9 / 11),
    ("forward-backward", {"mu": 1, "L": 2}, math.sqrt(3) / 2),
    ("gradient-descent", {"L": 1}, 1),
    ("nesterov-flow", {"params": {"r": 2}}, 4 / 3),
    ("x' = -grad(x)/(t + 1)", {"mu": 1}, 2),
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("model", "asked", "truth"), RATES)
def test_the_bracket_stays_true(model, asked, truth, seed):
    result = ctlyap.best_rate(model, **asked, engine=unreliable(seed))
    assert result.status != "none"
    assert result.bracket[0] - 1e-7 <= truth <= result.bracket[1] + 1e-7
    if result.status == "proved":
        assert ctlyap.check(result.certificate).status == "proved"
        assert not result.tight or result.rate == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_given_function_is_never_misjudged(seed):
    V = "f(x) + 4/9*|x|^2 + 4/3*<x, x'> + |x'|^2/2"
    for rate, wrong in (("4/3", "refuted"), ("1.34", "proved")):
        result = ctlyap.verify("damped-oscillator", V, mu=1, rate=rate, engine=unreliable(seed))
        assert result.status != wrong


@pytest.mark.parametrize("seed", range(4))
def test_a_bound_with_noise_stays_true(seed):
    result = ctlyap.bound("sgd-flow", L=1, params={"h": "(t + 1)^(-3/4)"}, engine=unreliable(seed))
    assert result.status != "none"
    assert result.status == "undecided" or result.bias_exponent <= 0.25


@pytest.mark.parametrize("seed", range(2))
def test_loops_stay_true(seed):
    asked = {"mu": 1, "L": 10, "engine": unreliable(seed)}
    steps = np.linspace(0.16, 0.23, 12).round(4)
    found = ctlyap.sweep("gradient-descent", {"alpha": steps}, jobs=1, **asked)
    truth = np.maximum(1 - steps, 10 * steps - 1)
    assert not (found.status == np.where(truth < 1, "none", "proved")).any()
    assert not (found.rate < truth - 1e-15).any()
    best = ctlyap.tune("gradient-descent", over={"alpha": (0.05, 0.3)}, **asked)
    assert best.status == "undecided" or best.rate >= 9 / 11


@pytest.mark.parametrize("seed", range(8))
def test_an_engine_that_often_fails_still_finds_the_rate(seed):
    engine = Unreliable(share=0.4, rng=random.Random(seed))
    result = ctlyap.best_rate("nesterov", mu=1, L=10, engine=engine)
    assert 0.75182115 <= result.rate == pytest.approx(0.7518212, rel=1e-4)
    assert len({probe.value for probe in result.trace}) == len(result.trace)


@pytest.mark.parametrize("seed", range(12))
def test_the_backend_stays_true(seed):
    A = np.random.default_rng(seed).normal(size=(3, 3))
    truth = -np.linalg.eigvals(A).real.max()
    lmi = ctlyap.Lmi()
    P, rate = lmi.symmetric("P", 3), lmi.parameter("rate")
    lmi.add("decay", A.T @ P + P @ A + 2 * rate * P << -1, strict=seed % 3 == 0)
    lmi.add("positive", P >> 0)
    result = ctlyap.bisect(lmi, tol=1e-3, engine=unreliable(seed))
    assert result.bracket[0] <= truth <= result.bracket[1]
    beyond = lmi.solve(minimise=P.trace(), at=truth + 0.1, engine=unreliable(seed))
    assert beyond.status in ("infeasible", "unknown")
    within = lmi.solve(minimise=P.trace(), at=truth - 0.1, engine=unreliable(seed))
    assert within.status in ("optimal", "unknown")
    if within.objective is not None:
        least = linalg.solve_continuous_lyapunov(A.T + (truth - 0.1) * np.eye(3), -np.eye(3))
        assert abs(within.objective - least.trace()) <= within.uncertainty


class Dead(Unreliable):
    def solve(self, problem):
        raise Panic


def test_an_engine_that_always_fails_decides_nothing():
    result = ctlyap.best_rate("nesterov", mu=1, L=10, engine=Dead())
    assert (result.status, result.rate, result.converged) == ("undecided", None, False)
    assert result.bracket[0] < 0.69
