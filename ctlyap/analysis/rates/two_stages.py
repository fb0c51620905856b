"""A rate at which V cannot bound the measure, proved in two stages."""

from collections.abc import Iterator
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.rationals import decimal_near
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.lmi.margin import Solve
from ctlyap.proof.certificate import Certificate

_SPEEDUPS = (1.5, 1.1, 1.01)
"""By how much the second stage may be faster than the first, as a ratio of exponents."""


def second_rates(rate: fmpq, discrete: bool) -> Iterator[fmpq]:
    """Short numbers s to try, ever closer to the rate. A faster one gives a smaller constant."""
    for speedup in _SPEEDUPS:
        s = float(rate) ** speedup if discrete else float(rate) * speedup
        if gap := abs(s - float(rate)):
            yield decimal_near(s, min(gap, s) / 8)


def in_two_stages(candidates: Candidates, rate: fmpq, solve: Solve) -> Certificate | None:
    """A verified proof of exactly this rate, with a second function that bounds the measure."""
    for s in second_rates(rate, candidates.setting.system.discrete):
        these = replace(candidates, second_rate=s, like=None)
        probe = these.on_face(rate, solve, smallest=False)
        if probe.point and (found := these.proof(rate, probe.point())):
            return found
    return None
