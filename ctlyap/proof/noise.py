"""The bound that a verified certificate gives for a flow with noise: bias plus variance."""

import math
from typing import Any, NamedTuple

import sympy as sp

from ctlyap.algebra.asymptotics import Leading, eventually, leading, log_slope
from ctlyap.algebra.field import simplified
from ctlyap.algebra.formulas import T, formula
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.signs import Range
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.noise import ito_terms
from ctlyap.errors import ModelError, TooHard
from ctlyap.proof.certificate import Certificate

_UNKNOWN = "the bound holds, but its behaviour for large t cannot be found"


class NeedsSmoothness(ModelError):
    """The noise reaches a function value in V, and L is infinite."""

    def __str__(self) -> str:
        return "the noise moves a point whose value V holds, which needs a finite L: give --L"


class Decay(NamedTuple):
    """t^(−exponent)·log(t)^logs.

    The exponent is None for a decay faster than every power, and −inf for such a growth.
    """

    exponent: float | None
    logs: float = 0

    @property
    def vanishes(self) -> bool:
        return self.exponent is None or (self.exponent, -self.logs) > (0, 0)

    def __str__(self) -> str:
        if self.exponent is None:
            return "falls faster than every power"
        if self.exponent == -math.inf:
            return "grows faster than every power"
        logs = {0.0: "", 1.0: "*log(t)", -1.0: "/log(t)"}.get(
            self.logs, f"*log(t)^({self.logs:.7g})"
        )
        power = f"t^({-self.exponent:.7g})" if self.exponent else "1"
        if not (logs or self.exponent):
            return "behaves like a constant"
        return f"behaves like {power}{logs}".replace("like 1*", "like ")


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


def decays(certificate: Certificate) -> tuple[Decay, Decay]:
    """How the bias V(t0)/ω and the variance σ²·∫I/ω behave for large t."""
    assert certificate.timing is not None
    scale, floor = certificate.timing.scale, certificate.values[FLOOR]
    slope = formula(simplified(log_slope(scale) + log_slope(floor)))
    noise = formula(simplified(injection(certificate) / formula(floor)))
    bias = _reciprocal(slope)
    if noise == 0:
        return bias, Decay(None)
    relative = _leading(noise)  # That of I/ω.
    if bias.exponent is None:  # The latest noise outweighs the rest: ∫I/ω behaves like I/ω'.
        speed = _leading(slope)
        return bias, Decay(float(speed.power - relative.power), relative.logs - speed.logs)
    if bias.exponent == -math.inf:
        return bias, bias
    # I behaves like t^(excess − 1)·log(t)^(logs − 1).
    excess = formula(_power(slope) + relative.power + 1)
    logs = relative.logs - bias.logs + 1
    if excess.is_negative or (excess == 0 and logs < 0):
        return bias, bias  # ∫I converges.
    if excess == 0 and logs == 0:
        raise TooHard(_UNKNOWN)
    return bias, Decay(float(-relative.power - 1), relative.logs + int(excess == 0))


def _leading(value: Any) -> Leading:
    """The leading term, whose sign must not depend on a symbol."""
    found = leading(value)
    if found is None or not (formula(found.size).is_positive or formula(found.size).is_negative):
        raise TooHard(_UNKNOWN)
    return found


def _power(slope: Any) -> Any:
    """The number p for which a slope that is O(1/t) is p/t + o(1/t)."""
    first = None if slope == 0 else _leading(slope)
    if first is None or (first.power, first.logs) != (-ONE, 0):
        return ZERO
    if not formula(first.size).is_number:
        raise TooHard(_UNKNOWN)
    return first.size


def _reciprocal(slope: Any) -> Decay:
    """How 1/ω behaves, where ω'/ω = slope. That is p/t + q/(t·log t) for ω = t^p·log(t)^q."""
    first = None if slope == 0 else _leading(slope)
    if first is not None and (first.power, first.logs) > (-1, 0):
        return Decay(None if formula(first.size).is_positive else -math.inf)
    power = _power(slope)
    rest = formula(simplified(slope - formula(power) / T))
    if rest == 0 or (leading(rest) is None and eventually(rest * T**2) == 0):
        return Decay(float(power))
    second = _leading(rest)
    if (second.power, second.logs) < (-1, -1):
        return Decay(float(power))
    if not formula(second.size).is_number:
        raise TooHard(_UNKNOWN)
    logs = -float(second.size)
    return Decay(float(power), int(logs) if logs.is_integer() else logs)
