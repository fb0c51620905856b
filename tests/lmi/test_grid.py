"""A search on the decimal grid ends at one value, whatever path it takes."""

import math
import random
from decimal import Decimal

import pytest

import ctlyap
from ctlyap.analysis.rates.linear import bracket_width
from ctlyap.lmi.bisection import search
from ctlyap.lmi.grid import DecimalGrid
from ctlyap.lmi.probe import Probe

OF_FLOWS, OF_METHODS = bracket_width(False, 1e-7), bracket_width(True, 1e-7)


@pytest.mark.parametrize(
    ("width", "value", "below", "above"),
    [
        (OF_FLOWS, 1.43259533, 1.4325953, 1.4325954),
        (OF_FLOWS, 7654.32178, 7654.3215, 7654.322),
        (OF_METHODS, 0.75182123, 0.7518212, 0.75182125),
        (OF_METHODS, 0.49033788123, 0.49033788, 0.49033789),
        (OF_METHODS, 0.9, 0.89999999, 0.90000001),
        (OF_METHODS, 1 - 3.21234e-9, 0.999999996787, 0.999999996788),
    ],
)
def test_the_points_around_a_value(width, value, below, above):
    grid = DecimalGrid(width)
    assert (grid.floor(value), grid.after(value)) == (below, above)


@pytest.mark.parametrize("tol", [1e-2, 3e-4, 1e-7, 2.5e-11])
def test_neighbours_are_within_the_width(tol):
    rng = random.Random(0)
    for discrete in (False, True):
        width = bracket_width(discrete, tol)
        grid = DecimalGrid(width)
        for _ in range(500):
            size = round(rng.uniform(0.1, 0.94), rng.choice([1, 2, 12])) * 10.0 ** -rng.randrange(8)
            u = 1 - size if discrete else 1000 * size
            below, above = grid.floor(u), grid.after(u)
            assert below <= u < above <= below + min(width(below), width(above))
            assert grid.floor(below) == below


@pytest.mark.parametrize("seed", range(40))
def test_every_path_ends_at_the_same_point(seed):
    rng = random.Random(seed)
    end = rng.uniform(1, 10) * 10.0 ** rng.randint(-5, 5)
    roots = [lambda v: math.nan, lambda v: end + (v - end) / 50, lambda v: rng.uniform(0, 2 * end)]
    for root in roots:
        for hints in ({}, {"bound": 3 * end}, {"guess": end}, {"guess": end * rng.uniform(0.5, 2)}):

            def probe(value, root=root):
                return Probe(value, "feasible" if value <= end else "infeasible", root=root(value))

            found = search(probe, OF_FLOWS, maximise=True, least=0, on_grid=True, **hints)
            assert found.converged
            assert found.best.value == DecimalGrid(OF_FLOWS).floor(end)


@pytest.mark.parametrize("end", [0.3, 0.31234567])
def test_a_point_that_decides_nothing_does_not_keep_the_bracket_open(end):
    def probe(value):
        verdict = "feasible" if value < end else "infeasible" if value > end else "unknown"
        return Probe(value, verdict, root=end)

    found = search(probe, OF_FLOWS, maximise=True, least=0, bound=1, on_grid=True)
    assert found.converged
    assert found.best.value < end < found.beyond


def test_an_attained_round_rate_takes_one_probe():
    result = ctlyap.best_rate("gradient-descent", mu=1, L=10, engine="clarabel")
    assert (result.exact_rate, result.tight) == ("0.9", True)
    assert [probe.solves for probe in result.trace] == [1]


@pytest.mark.parametrize("seed", range(16))
def test_engines_and_repeated_calls_agree(seed):
    rng = random.Random(seed)
    model = ("damped-oscillator", "nesterov", "heavy-ball", "triple-momentum")[seed % 4]
    asked = {"mu": 1, "L": round(rng.uniform(2, 17), 2)}
    engines = ("clarabel", "native", "auto", "auto")
    results = [ctlyap.best_rate(model, engine=engine, **asked) for engine in engines]
    (rate,) = {result.exact_rate for result in results}
    assert all(result.converged for result in results)
    assert len(Decimal(rate).as_tuple().digits) <= 9


def test_a_sweep_agrees_with_single_calls():
    momenta = [0.3 + step / 100 for step in range(20)]
    asked = {"mu": 1, "L": 10, "params": {"alpha": 0.15}}
    swept = ctlyap.sweep("heavy-ball", {"beta": momenta}, jobs=1, **asked)
    assert not all(cell.tight for cell in swept.cells)
    for beta, rate in zip(momenta, swept.rate, strict=True):
        asked["params"]["beta"] = beta
        single = ctlyap.best_rate("heavy-ball", **asked)
        # Only a single call goes on from the grid's next point to a simple rational.
        assert single.rate == rate or (single.exact_rate, rate) == ("0.75", 0.75000001)


@pytest.mark.parametrize("L", [3, 7.5, 20])
def test_engines_agree_on_the_rate_of_a_given_function(L):
    V = "f(x) + |0.9*x + x'|^2/2"
    found = [
        ctlyap.verify("damped-oscillator", V, mu=1, L=L, engine=engine).best.decay
        for engine in ("clarabel", "native")
    ]
    assert found[0] == found[1] > 0


@pytest.mark.parametrize("offset", [-2e-9, 2e-9])
def test_a_point_too_near_the_end_costs_one_probe(offset):
    def run(blind):
        end = 1.4325953 + offset

        def probe(value):
            if abs(value - end) < blind:
                return Probe(value, "unknown")
            verdict = "feasible" if value < end else "infeasible"
            return Probe(value, verdict, root=end + (value - end) / 1000)

        return search(probe, OF_FLOWS, maximise=True, least=0, bound=3, on_grid=True)

    clear, blurred = run(0), run(5e-9)
    assert blurred.converged
    assert blurred.best.value == 1.4325952
    assert len(blurred.trace) <= len(clear.trace) + 1
