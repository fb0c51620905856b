"""The slowest member of the classes that can be exhibited: a quadratic, a cycle or a spiral."""

import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Literal

import numpy as np
from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.numbers import as_printed
from ctlyap.analysis.limits import OUT_OF_TIME
from ctlyap.analysis.rates.quadratics import Quadratic, worst_quadratic
from ctlyap.analysis.slow.linear import linear_member_rate
from ctlyap.language.relations import is_start
from ctlyap.model.setting import Setting

if TYPE_CHECKING:
    from ctlyap.analysis.rates.result import RateResult
    from ctlyap.analysis.slow.check import Orbit
    from ctlyap.analysis.slow.loop import Loop

_LEAST_MODULUS = 1e-3


@dataclass(frozen=True, eq=False)
class SlowMember:
    """A member of the classes, on which the measure is no faster than `rate` from some start."""

    setting: Setting
    rate: float
    quadratic: Quadratic | None = None
    loop: Loop | None = None
    orbit: Orbit | None = None
    """With `loop`, the path on a member that is not linear."""

    @property
    def kind(self) -> Literal["linear", "cycle", "spiral"]:
        """A linear member is made of quadratics and linear operators."""
        if self.orbit is None:
            return "linear"
        return "spiral" if self.orbit.turn is None else "cycle"

    @property
    def fails(self) -> bool:
        """Whether the measure does not tend to 0."""
        return self.rate >= 1 if self.setting.system.discrete else self.rate <= 0

    @property
    def length(self) -> int | None:
        """The steps of a cycle."""
        if self.loop is None or self.orbit is None or self.orbit.turn is None:
            return None
        return self.orbit.turn.denominator * self.loop.period


def slowest_for(result: RateResult) -> SlowMember | None:
    """The slowest that is found for the result's question. A failure ends the search."""
    setting, proved = result.setting, result.rate
    # A geometric or exponential rate cannot be set beside a power.
    must_fail = result.kind == "polynomial"
    if result.kind == "horizon" or (must_fail and proved) or OUT_OF_TIME in result.reason:
        return None
    if setting is None or not _is_constant(setting):
        return None
    if result.proof and not isinstance(result.proof.rate, fmpq):
        return None  # A formula is about more than this setting's numbers.
    if setting.sole and setting.sole.may_stall and not proved:
        return None  # The result's reason names a failure, which is not one of these.
    quadratic = worst_quadratic(setting, lambda rate: 1e-7 * abs(rate))
    rate = linear_member_rate(setting, quadratic)
    best = None if rate is None else SlowMember(setting, float(rate), quadratic)
    if not result.tight and not (best and best.fails and not proved):
        # A float that overflows or is singular only loses a candidate.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            best = _turning(setting, best, proved, must_fail) or best
    return best if best and (best.fails or not must_fail) else None


def _is_constant(setting: Setting) -> bool:
    """Whether the model is linear but for its oracles, and all its numbers are fixed rationals.

    A model that holds its start is left out, as its states cannot begin just anywhere.
    """
    system, form = setting.system, setting.form
    if system.searches or system.noise is not None or any(is_start(s.name) for s in system.states):
        return False
    arrays = [a for p in (system, *system.later) for a in (p.dynamics, p.points, p.measured)]
    constants = (c for own in setting.components.values() for c in own.constants.values() if c)
    arrays.append(np.array([*constants, *(form.weights if form else ())], dtype=object))
    return all(map(matrices.is_rational, [*arrays, form.P] if form else arrays))


def _turning(
    setting: Setting, linear: SlowMember | None, proved: float | None, must_fail: bool
) -> SlowMember | None:
    """A cycle, or else a spiral that is slower than the `linear` member."""
    from ctlyap.analysis.slow.loop import loop_of
    from ctlyap.analysis.slow.search import shortest_cycle, slowest_spiral

    loop = loop_of(setting)
    if loop is None:
        return None
    if loop.discrete and proved is None and (orbit := shortest_cycle(loop)):
        return SlowMember(setting, 1.0, loop=loop, orbit=orbit)
    if must_fail or linear is None:
        return None

    def growth(rate: float) -> float:
        """The log|z|, or a flow's Re(z), of that rate."""
        return loop.period * math.log(max(rate, _LEAST_MODULUS)) if loop.discrete else -rate / 2

    low, high = growth(linear.rate), 0.0 if proved is None else growth(proved)
    orbit = slowest_spiral(loop, low, high) if low < high else None
    if orbit is None:
        return None
    rate = _rate_of(orbit, loop.period) if loop.discrete else _rate_of_flow(orbit)
    return SlowMember(setting, rate, loop=loop, orbit=orbit) if growth(rate) > low else None


def _rate_of_flow(orbit: Orbit) -> float:
    """−2·Re(z), rounded up."""
    return float(to_digits(-2 * as_printed(orbit.z.real), 7, ROUND_CEILING))


def _rate_of(orbit: Orbit, period: int) -> float:
    """|z| for one step, rounded down to about six digits of its distance from 1."""
    estimate = abs(orbit.z) ** (1 / period)
    digits = min(6 - math.floor(math.log10(min(abs(1 - estimate), 0.5) + 1e-12)), 13)
    rate = to_digits(as_printed(estimate * (1 - 1e-14)), digits, ROUND_FLOOR)
    return float(rate) if rate ** (2 * period) <= orbit.squared_modulus else 0.0
