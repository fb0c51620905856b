"""Timings side by side. Run with `pytest benchmarks`; each group's table gives the ratios."""

import itertools
import random
import subprocess
import sys
from dataclasses import replace

import clarabel
import pytest
from scipy import sparse

import ctlyap
from ctlyap_benchmarks.peer import autolyap_heavy_ball

ROUNDS = 60


def fresh_parameters():
    """Heavy ball with a new step, momentum and condition number at each call."""
    rng = random.Random(0)
    while True:
        yield rng.uniform(0.3, 1.6), rng.uniform(0.05, 0.7), rng.uniform(0.02, 0.2)


def our_rate(alpha, beta, mu, engine="auto"):
    params = {"alpha": alpha, "beta": beta}
    return ctlyap.best_rate("heavy-ball", mu=mu, L=1, params=params, engine=engine).rate


@pytest.mark.benchmark(group="a rate, warm")
@pytest.mark.parametrize("rate", [our_rate, autolyap_heavy_ball], ids=["ctlyap", "autolyap"])
def test_rate(benchmark, rate):
    stream = fresh_parameters()
    benchmark.pedantic(rate, setup=lambda: (next(stream), {}), rounds=ROUNDS, warmup_rounds=3)
    assert rate(1, 0, 0.1) == pytest.approx(0.9, abs=1e-3)


@pytest.fixture(scope="module")
def problems():
    """The margin problems that rate searches really pose."""
    seen = []

    class Recorder(type(ctlyap.get_engine("native"))):
        def prepare(self, problem):
            if len(problem.cone.psd) == 2:
                seen.append(problem)
            return super().prepare(problem)

    for parameters in itertools.islice(fresh_parameters(), 30):
        our_rate(*parameters, engine=Recorder())
    return seen[:50]


ACCURACY = 1e-9


@pytest.mark.benchmark(group="50 solves")
@pytest.mark.parametrize("hints", ["as in a search", "without hints"])
def test_native(benchmark, problems, hints):
    """In a search the kernel starts from the last probe, and stops when the sign is clear."""
    if hints == "without hints":
        problems = [replace(problem, start=None, enough=0.0) for problem in problems]
    engine = type(ctlyap.get_engine("native"))(accuracy=ACCURACY)
    claims = benchmark(lambda: [engine.solve(problem) for problem in problems])
    assert all(claim.status == "optimal" for claim in claims)


@pytest.mark.benchmark(group="50 solves")
def test_clarabel_called_directly(benchmark, problems):
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = ACCURACY
    prepared = [
        (
            sparse.csc_array((len(p.c), len(p.c))),
            p.c,
            sparse.csc_array(-p.A),
            p.b,
            [
                clarabel.NonnegativeConeT(p.cone.nonnegative),
                *map(clarabel.PSDTriangleConeT, p.cone.psd),
            ],
        )
        for p in problems
    ]
    results = benchmark(
        lambda: [clarabel.DefaultSolver(*data, settings).solve() for data in prepared]
    )
    assert all("Solved" in str(result.status) for result in results)


PEER = "from ctlyap_benchmarks.peer import autolyap_heavy_ball as f; print(f(1.8, 0.4, 0.1))"
OURS = "-m ctlyap rate heavy-ball --mu 0.1 --L 1 --set alpha=1.8 --set beta=0.4"


@pytest.mark.benchmark(group="a rate, from a new process")
@pytest.mark.parametrize("line", [OURS.split(), ["-c", PEER]], ids=["ctlyap", "autolyap"])
def test_cold(benchmark, line):
    run = benchmark.pedantic(subprocess.check_output, ([sys.executable, *line],), rounds=7)
    assert b"0.8" in run
