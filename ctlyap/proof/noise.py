"""The bound that a verified certificate gives for a flow with noise: bias plus variance."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq

from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.ito import ito_terms
from ctlyap.model.errors import ModelError
from ctlyap.model.field import TooHard, simplified
from ctlyap.model.formulas import T, formula, integral
from ctlyap.model.numbers import ONE, ZERO
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.growth import growth, leading
from ctlyap.proof.signs import Range, limit_at


class NeedsSmoothness(ModelError):
    """The noise reaches a function value in V, and L is infinite."""

    def __init__(self) -> None:
        super().__init__(
            "the noise moves a point whose value V holds, which needs a finite L: give --L"
        )


class Decay(NamedTuple):
    """t^(−exponent)·log(t)^logs. The exponent is None for a decay faster than every power."""

    exponent: float | None
    logs: int = 0

    @property
    def vanishes(self) -> bool:
        return self.exponent is None or (self.exponent, -self.logs) > (0, 0)

    def __str__(self) -> str:
        if self.exponent is None:
            return "faster than every power"
        logs = {0: "", 1: "*log(t)", -1: "/log(t)"}.get(self.logs, f"*log(t)^{self.logs}")
        power = f"t^({-self.exponent:.7g})" if self.exponent else "1"
        return (
            f"like {power}{logs}".replace("like 1*", "like ")
            if logs or self.exponent
            else "like a constant"
        )


def injection(certificate: Certificate) -> Any:
    """I(t)/scale, where σ²·I bounds what Itô's formula adds to V'."""
    assert certificate.timing is not None
    times, total = Range(*certificate.timing[1:]), sp.S.Zero
    for terms, factor in ito_terms(certificate.setting, certificate.inequalities.template):
        part = sp.Add(*(formula(certificate.values[u]) * formula(c) for u, c in terms.items()))
        sign = times.sign(part)
        if sign is None:  # A sum that changes sign is at most its positive terms.
            signs = {term: times.sign(term) for term in sp.Add.make_args(sp.expand_mul(part))}
            if None in signs.values():
                raise TooHard(f"the sign of the Itô term {part} cannot be shown")
            part, sign = sp.Add(*(term for term in signs if signs[term] == 1)), 1
        if sign == 1 and factor is None:
            raise NeedsSmoothness
        total += part * formula(factor) if sign == 1 else 0
    return total


def first_time(certificate: Certificate) -> fmpq:
    """When the bound starts: at the certificate's own start, unless V or I is infinite there."""
    assert certificate.timing is not None
    scale, start, end = certificate.timing
    system = certificate.setting.system
    parts = [value for unknown, value in certificate.values.items() if unknown.in_function]
    if system.noise is not None:
        parts.append(injection(certificate))
    # Where a point runs off to infinity, so may its value, however small the weight.
    parts = [*(formula(part) * scale for part in parts), *system.points.flat]
    if all(limit_at(part, start) is not None for part in parts if formula(part).has(T)):
        return start
    return start + 1 if end is None else (start + end) / 2


def accumulated(certificate: Certificate) -> Any:
    """∫ I from the first time to t."""
    assert certificate.timing is not None
    whole = injection(certificate) * certificate.timing.scale
    with contextlib.suppress(TooHard):
        whole = simplified(whole)
    return integral(whole, first_time(certificate))


def decays(certificate: Certificate) -> tuple[Decay, Decay]:
    """How the bias V(t0)/ω and the variance σ²·∫I/ω behave for large t."""
    assert certificate.timing is not None
    scale, floor = certificate.timing.scale, certificate.values[FLOOR]
    slope, noise = (
        growth(scale, floor).slope,
        formula(simplified(injection(certificate) / formula(floor))),
    )
    relative = leading(noise)
    constant = not formula(scale * floor).has(T)
    if (slope is None and not constant) or (relative is None and noise != 0):
        raise TooHard("the bound holds, but its behaviour for large t cannot be found")
    if slope is not None and slope.power > -1:
        return Decay(None), Decay(
            float(slope.power - relative.power), relative.logs
        ) if relative else Decay(None)
    order = slope and (slope.power, slope.logs)
    power = slope.size if slope and order == (-ONE, 0) else ZERO
    own = leading(scale * floor) if formula(power).is_Rational and formula(power).q < 1000 else None
    bias = Decay(float(power), -own.logs if own else 0)
    if relative is None:
        return bias, Decay(None)
    excess = formula(power + relative.power + 1)
    if excess.is_negative:
        return bias, bias
    return bias, Decay(float(-relative.power - 1), relative.logs + (excess == 0))
