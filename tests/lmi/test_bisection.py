"""The search, on made-up probes."""

import math
import random

import pytest
from flint import fmpq

import ctlyap
from ctlyap.lmi.bisection import largest_feasible, search
from ctlyap.lmi.probe import Probe


def below(end, root=lambda value: math.nan, fails=lambda value: False):
    def probe(value):
        verdict = "unknown" if fails(value) else "feasible" if value <= end else "infeasible"
        return Probe(value, verdict, root=root(value))

    return probe


def relative(value):
    return 1e-7 * abs(value)


def assert_no_repeats(trace):
    assert len({probe.value for probe in trace}) == len(trace)


@pytest.mark.parametrize("end", [-3e40, -2.5, 1e-9, 0.7, 1.0, 12345.678, 7e60])
def test_the_bracket_has_no_cap(end):
    found = search(below(end), relative, maximise=True)
    assert found.converged
    assert found.best.value <= end < found.beyond <= found.best.value + relative(end) * 1.01


def test_minimising():
    def probe(value):
        return Probe(value, "feasible" if value >= 3 else "infeasible")

    found = search(probe, relative, maximise=False)
    assert found.beyond < 3 <= found.best.value < 3 + 1e-6


def test_an_unbounded_family_ends():
    found = search(below(math.inf), relative, maximise=True)
    assert found.beyond == math.inf
    assert not found.converged


def test_tangents_save_probes_and_wrong_ones_do_no_harm():
    good = search(
        below(0.3, lambda v: 0.3 + (v - 0.3) ** 2), relative, maximise=True, bound=0.5, least=0
    )
    assert good.converged
    assert len(good.trace) <= 7
    rng = random.Random(0)
    for root in (lambda v: v + 1e-12, lambda v: v * 0.999, lambda v: rng.uniform(-1, 1)):
        found = search(below(0.3, root), relative, maximise=True, bound=0.5, least=0)
        assert found.converged
        assert found.best.value <= 0.3 < found.beyond


def test_a_bound_that_is_attained_takes_one_probe():
    assert len(search(below(2.0), relative, maximise=True, bound=2.0).trace) == 1


@pytest.mark.parametrize("seed", range(20))
def test_failed_probes_move_nothing(seed):
    rng = random.Random(seed)
    found = search(
        below(0.3, fails=lambda _: rng.random() < 0.25), relative, maximise=True, bound=1, least=0
    )
    assert found.best.value <= 0.3 < found.beyond
    assert found.beyond - found.best.value < 1e-5
    assert_no_repeats(found.trace)


def test_it_stops_where_accuracy_ends():
    found = search(
        below(0.3, fails=lambda v: abs(v - 0.3) < 1e-4), relative, maximise=True, bound=1
    )
    assert not found.converged
    assert 0.2997 < found.best.value < 0.3 < found.beyond < 0.301
    assert_no_repeats(found.trace)


def test_a_rejected_point_is_not_reported():
    found = search(below(0.3), relative, maximise=True, bound=1, accept=lambda p: p.value < 0.29)
    assert found.best.value < 0.29
    assert found.beyond > 0.3
    assert not found.converged


def test_a_tolerance_beyond_reach_is_reported(engine):
    result = ctlyap.best_rate("damped-oscillator", mu=1, params={"b": 1}, tol=1e-18, engine=engine)
    assert (result.status, result.converged) == ("proved", False)
    assert result.bracket[0] <= 2 / 3 <= result.bracket[1] < result.bracket[0] + 1e-10


def fraction_search(verdict_at):
    tried = []

    def probe(value):
        tried.append(value)
        return verdict_at(value)

    return largest_feasible(probe, 1e-7, fmpq(1)), tried


@pytest.mark.parametrize(
    ("end", "most"), [("1", 2), ("2", 6), ("2/3", 11), ("1/5", 11), ("17/15", 77), ("1000", 44)]
)
def test_a_simple_fraction_is_found_exactly(end, most):
    end = fmpq(end)
    edge, tried = fraction_search(lambda value: "feasible" if value <= end else "infeasible")
    assert edge.converged
    assert edge.best == end < edge.beyond <= end * (1 + fmpq(1, 10**7))
    assert len(set(tried)) == len(tried) <= most


def test_fractions_close_in_on_an_end_that_is_not_attained_or_not_rational():
    for holds in (lambda value: value < 2, lambda value: value**2 < 2):
        edge, _ = fraction_search(lambda v, holds=holds: "feasible" if holds(v) else "infeasible")
        assert edge.converged
        assert holds(edge.best)
        assert not holds(edge.beyond)


def test_fractions_end_where_nothing_or_everything_is_feasible():
    assert fraction_search(lambda value: "infeasible")[0] == (None, fmpq(1, 10**6), False)
    edge, _ = fraction_search(lambda value: "feasible")
    assert edge.best > 10**6
    assert (edge.beyond, edge.converged) == (None, False)


def test_an_undecided_fraction_is_no_end_of_the_bracket():
    edge, _ = fraction_search(lambda value: "feasible" if value <= fmpq(3, 2) else "unknown")
    assert edge == (fmpq(3, 2), None, False)
