"""A claimed rate with all the numbers that are said to prove it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from flint import fmpq

from ctlyap.builders.build import build
from ctlyap.builders.conditions import Inequalities, Unknown
from ctlyap.model.setting import Setting

Kind: TypeAlias = Literal["exponential", "geometric"]


def kind_of(setting: Setting) -> Kind:
    """Whether a rate means measure ≤ C·exp(−rate·t) or measure ≤ C·rate^(2k)."""
    return "geometric" if setting.system.discrete else "exponential"


@dataclass(frozen=True, eq=False)
class Certificate:
    """A Lyapunov function and its multipliers, in exact rationals. Only `verify` vouches for it."""

    setting: Setting
    rate: fmpq
    history: int
    psd: bool
    values: Mapping[Unknown, fmpq]

    @property
    def inequalities(self) -> Inequalities:
        """The conditions that the values must meet, built from the model."""
        return build(self.setting, self.history, self.psd)

    @property
    def safe_rate(self) -> float:
        """The float nearest the rate that claims no more than it."""
        nearest, discrete = float(self.rate), self.setting.system.discrete
        excess = fmpq(*nearest.as_integer_ratio()) - self.rate
        if excess < 0 if discrete else excess > 0:
            return math.nextafter(nearest, math.inf if discrete else 0.0)
        return nearest

    def __repr__(self) -> str:
        return f"<Certificate of the {kind_of(self.setting)} rate {self.rate}>"
