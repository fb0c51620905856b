"""A claimed rate with all the numbers that are said to prove it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from flint import fmpq

from ctlyap.algebra.calculus import log_derivative
from ctlyap.algebra.numbers import ONE, ZERO, from_float
from ctlyap.algebra.ring import STEP, K, Scalar, symbols_in
from ctlyap.algebra.semidefinite import Squares
from ctlyap.algebra.signs import Interval, is_positive
from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR, RATE, Inequalities, Place, Unknown
from ctlyap.builders.shape import Goal
from ctlyap.model.setting import Setting

if TYPE_CHECKING:
    from ctlyap.algebra.asymptotics import Growth

type Kind = Literal["exponential", "geometric", "polynomial", "formula", "lyapunov", "horizon"]


class CertificateError(ValueError):
    """A file that is no certificate, or a proof that does not hold: the message names the cause."""


def kind_of(setting: Setting) -> Kind:
    """Whether a linear rate means measure ≤ C·exp(−rate·t) or measure ≤ C·rate^(2k)."""
    return "geometric" if setting.system.discrete else "exponential"


class Timing(NamedTuple):
    """V is `scale` times the certificate's formulas, for t after `start` and before any `end`."""

    scale: Scalar
    start: fmpq
    end: fmpq | None = None

    @property
    def interval(self) -> Interval:
        """The times that the proof covers."""
        return Interval(self.start, self.end)


class RestBound(NamedTuple):
    """Some quantity ≤ constant·initial from rest, by multipliers on the first few steps."""

    constant: fmpq
    multipliers: Mapping[Place, fmpq]


class FromRest(NamedTuple):
    """Why measure ≤ constant·initial/k^power at each iterate k ≥ 1.

    With m[n], K, n0, a, p and q as in proof/in_steps.py, and w[j] = j^p − (j − 1)^p:

        bound    goal           its quantity                     its constant is at most
        start    contraction    V[K]                             constant·a·n0^q
                 best           V[K] + a·Σ_(0<j<n0) w[j]·m[j]    constant·a
        early    contraction    m[n]                             constant/n^p
                 best           Σ_(0<j≤n) w[j]·m[j]              constant

    There is one early bound for each 0 < n < n0. `sign` says that 0 ≤ initial.
    """

    constant: fmpq
    start: RestBound
    early: tuple[RestBound, ...]
    sign: RestBound


class RestConstant(NamedTuple):
    """Why a rate holds from rest with this constant. proof/rest_bound.py lists the bounds."""

    constant: fmpq
    step: int
    """K, at which V is bounded. It is 0 for a flow."""
    starts: tuple[RestBound, ...]
    early: tuple[RestBound, ...]
    between: tuple[RestBound, ...]
    sign: RestBound
    least: fmpq = ONE
    """a, if a flow has a weight."""


class Stepwise(NamedTuple):
    """What a method's proof in k adds to its values. proof/in_steps.py has the formulas."""

    first: int
    """K, from which the conditions hold."""
    growth: fmpq = ZERO
    """q."""
    power: fmpq = ZERO
    """p; or 0 if no power is claimed, and the bound is in terms of the floor alone."""
    least: fmpq = ONE
    """a."""
    from_rest: FromRest | None = None


class Box(NamedTuple):
    """The two ends of each parameter, and the unknowns' values between them, ends included."""

    ends: tuple[tuple[fmpq, fmpq], ...]
    values: Mapping[Unknown, fmpq]


type Witness = Mapping[str | Unknown, Squares]
"""Each condition's matrix, by its name, and each multiplier, as a sum of weighted squares."""


@dataclass(frozen=True, eq=False)
class Certificate:
    """A Lyapunov function and its multipliers, all exact. Only `verify` vouches for it.

    Without `timing` they are rationals, and V falls at the rate `decay`. With it they are
    formulas, and a flow's V does not rise. With `stepwise` they are formulas in k. A floor of 0
    claims only that V ≥ 0. If the setting has ranges, there is no `timing`, and the numbers are
    formulas in its parameters.
    """

    setting: Setting
    decay: Scalar
    history: int
    psd: bool
    values: Mapping[Unknown, Scalar]
    goal: Goal = "contraction"
    timing: Timing | None = None
    witness: Witness | None = None
    """Why the formulas have their signs, if the search that found them showed that too."""
    stepwise: Stepwise | None = None
    second_rate: Scalar | None = None
    """The s of a proof in two stages. The floor is then that of W, in builders/second_stage.py."""
    rest_bound: RestConstant | None = None
    """The constant from rest of a linear rate or of a flow. A proof in k has its own."""
    boxes: tuple[Box, ...] = ()
    """If the values hold on one part of the ranges: that part, and others that cover the rest."""

    @property
    def lag(self) -> int:
        """V[k] holds the measure at iterate k − lag."""
        return self.setting.quantity.start + self.setting.quantity.history

    @property
    def first_iterate(self) -> int:
        """The one whose measure V[K] holds, in a proof in k."""
        assert self.stepwise is not None
        return self.stepwise.first - self.lag

    @property
    def bounded_from(self) -> int:
        """The first iterate that V[K] bounds. A floor such as k says nothing at iterate 0."""
        assert self.stepwise is not None
        return max(self.first_iterate, 1) if self.decay == 1 else self.first_iterate

    @property
    def inequalities(self) -> Inequalities:
        """The conditions that the values must meet, built from the model."""
        return build(self.setting, self.history, self.psd, self.goal, self.second_rate)

    @property
    def constant(self) -> fmpq | None:
        """The C in measure ≤ C·initial·w from rest, where w falls at the rate."""
        bounds = self.stepwise.from_rest if self.stepwise else self.rest_bound
        return bounds.constant if bounds else None

    @property
    def stage_gap(self) -> Scalar:
        """θ − σ for a method and σ − θ for a flow, which must not be negative in two stages."""
        assert self.second_rate is not None
        system, theta = self.setting.system, self.factors[RATE]
        if system.discrete:
            return theta - self.second_rate ** (2 + 2 * len(system.later))
        return self.second_rate - theta

    @cached_property
    def factors(self) -> tuple[Scalar, ...]:
        """What the terms' factors stand for: 1, θ and the constants of the classes.

        In a flow with a scale, θ = scale'/scale, so the conditions have the scale divided out.
        """
        system, theta = self.setting.system, self.decay
        if system.discrete:
            theta = self.decay ** (2 + 2 * len(system.later))
            if self.stepwise and self.stepwise.growth:
                theta *= 1 + self.stepwise.growth / (K - self.lag + 1)
        elif self.timing:
            theta = log_derivative(self.timing.scale)
        return ONE, theta, *self.inequalities.constants

    @cached_property
    def _growth(self) -> Growth | None:
        """That of the weight scale·floor, if this is a flow's proof in formulas."""
        if self.timing is None or self.setting.system.discrete:
            return None
        from ctlyap.algebra.asymptotics import growth

        return growth(self.timing.scale * self.values[FLOOR])

    @property
    def _is_bounded_below(self) -> bool:
        """Whether the floor is a constant, or a polynomial in k."""
        floor = self.values[FLOOR]
        return isinstance(floor, fmpq) or (floor.field.roots == {STEP: 1} and floor.bottom.is_one())

    @cached_property
    def claim(self) -> tuple[Kind, Scalar | None]:
        """The kind of rate that follows if the conditions hold, and the exact rate."""
        if not self.values[FLOOR]:
            return "lyapunov", None
        if self.timing and self.timing.end:
            return "formula", None
        if self.stepwise and self.stepwise.power:
            return "polynomial", self.stepwise.power
        if self.stepwise and (
            self.decay == 1 or self.stepwise.growth or not self._is_bounded_below
        ):
            return "formula", None
        if self.goal != "contraction":
            return "polynomial", ONE
        if self._growth is None:
            return kind_of(self.setting), self.decay
        return self._growth.kind, self._growth.rate

    @cached_property
    def converges(self) -> bool:
        """Whether the bound, but for any noise, is known to tend to 0."""
        if not self.values[FLOOR] or (self.timing and self.timing.end):
            return False
        if self.stepwise:
            return bool(self.stepwise.power) or (self.claim[0] == "geometric" and self.decay < 1)
        if self.goal != "contraction":
            return True
        if self._growth is not None:
            return self._growth.unbounded
        if ranges := self.setting.ranges:
            is_method = self.setting.system.discrete
            return ranges.is_positive(1 - self.decay**2 if is_method else self.decay)
        return is_positive(1 - self.decay if self.setting.system.discrete else self.decay)

    @property
    def rate(self) -> Scalar | None:
        """The exact rate: a rational, a formula, or None."""
        return self.claim[1]

    @property
    def safe_rate(self) -> float | None:
        """The float nearest the rate that claims no more than it; None if it is no number."""
        kind, rate = self.claim
        if rate is None or symbols_in(rate):
            return None
        nearest, side = float(rate), 1 if kind == "geometric" else -1
        while (from_float(nearest) - rate) * side < 0:
            nearest = math.nextafter(nearest, side * math.inf)
        return nearest

    def __repr__(self) -> str:
        return f"<Certificate of the {self.claim[0]} rate {self.rate}>"
