"""A claimed rate with all the numbers that are said to prove it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, cast

from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.builders.build import build
from ctlyap.builders.conditions import FLOOR, Inequalities, Unknown
from ctlyap.builders.shape import Goal
from ctlyap.model.setting import Setting

type Kind = Literal["exponential", "geometric", "polynomial", "formula", "lyapunov"]


class CertificateError(ValueError):
    """A file that is no certificate, or a proof that does not hold: the message names the cause."""


def kind_of(setting: Setting) -> Kind:
    """Whether a linear rate means measure ≤ C·exp(−rate·t) or measure ≤ C·rate^(2k)."""
    return "geometric" if setting.system.discrete else "exponential"


class Timing(NamedTuple):
    """V is `scale` times the certificate's formulas, for t after `start` and before any `end`."""

    scale: Any
    start: fmpq
    end: fmpq | None = None


@dataclass(frozen=True, eq=False)
class Certificate:
    """A Lyapunov function and its multipliers, all exact. Only `verify` vouches for it.

    Without `timing` they are rationals, and V falls at the rate `decay`. With it they are
    formulas, and a flow's V does not rise. A floor of 0 claims only that V ≥ 0.
    """

    setting: Setting
    decay: Any
    history: int
    psd: bool
    values: Mapping[Unknown, Any]
    goal: Goal = "contraction"
    timing: Timing | None = None

    @property
    def inequalities(self) -> Inequalities:
        """The conditions that the values must meet, built from the model."""
        return build(self.setting, self.history, self.psd, self.goal)

    @cached_property
    def claim(self) -> tuple[Kind, Any]:
        """The kind of rate that follows if the conditions hold, and the exact rate."""
        discrete = self.setting.system.discrete
        if not self.values[FLOOR] or (self.timing and self.timing.end):
            return "formula" if self.values[FLOOR] else "lyapunov", None
        if self.goal != "contraction":
            return "polynomial", ONE
        if self.timing is None or discrete:
            return kind_of(self.setting), self.decay
        from ctlyap.algebra.asymptotics import growth

        found = growth(self.timing.scale, self.values[FLOOR])
        return cast(Kind, found.kind), found.rate

    @cached_property
    def converges(self) -> bool:
        """Whether the bound, but for any noise, is known to tend to 0."""
        if not self.values[FLOOR] or (self.timing and self.timing.end):
            return False
        discrete = self.setting.system.discrete
        if self.timing is None:
            return self.goal != "contraction" or (self.decay < 1 if discrete else self.decay > 0)
        from ctlyap.algebra.asymptotics import growth
        from ctlyap.algebra.signs import Range

        if discrete:
            return Range(ZERO).sign(1 - self.decay, strict=True) == 1
        return growth(self.timing.scale, self.values[FLOOR]).unbounded

    @property
    def rate(self) -> Any:
        """The exact rate: a rational, a formula, or None."""
        return self.claim[1]

    @property
    def safe_rate(self) -> float | None:
        """The float nearest the rate that claims no more than it; None if it is no number."""
        kind, rate = self.claim
        if rate is None or getattr(rate, "free_symbols", None):
            return None
        nearest, side = float(rate), 1 if kind == "geometric" else -1
        if isinstance(rate, fmpq) and (fmpq(*nearest.as_integer_ratio()) - rate) * side >= 0:
            return nearest
        return math.nextafter(nearest, side * math.inf)

    def __repr__(self) -> str:
        return f"<Certificate of the {self.claim[0]} rate {self.rate}>"
