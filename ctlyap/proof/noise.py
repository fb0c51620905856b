"""The bound that a verified certificate gives for a flow with noise: bias plus variance."""

import math
from typing import NamedTuple

from ctlyap.algebra.asymptotics import BARELY_DIVERGENT, RECIPROCAL, Leading, eventually, leading
from ctlyap.algebra.calculus import log_derivative
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar, T, summands, symbols_in
from ctlyap.algebra.signs import Interval, is_positive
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


def injection(certificate: Certificate) -> Scalar:
    """I(t)/scale, where σ²·I bounds what Itô's formula adds to V'."""
    assert certificate.timing is not None
    total: Scalar = ZERO
    for term in ito_terms(certificate.setting, certificate.inequalities.template):
        value = term.weights.at(certificate.values)
        if excess := _positive_part(value, certificate.timing.interval):
            if term.curvature is None:
                raise NeedsSmoothness
            total += excess * term.curvature
    return total


def _positive_part(value: Scalar, times: Interval) -> Scalar:
    """At least max(value, 0). A sum that changes sign is at most its positive terms."""
    terms = [value] if times.sign(value) is not None else summands(value)
    signs = [times.sign(term) for term in terms]
    if None in signs:
        raise TooHard(f"the sign of the Itô term {value} cannot be shown")
    return sum((term for term, sign in zip(terms, signs, strict=True) if sign == 1), ZERO)


def decays(certificate: Certificate) -> tuple[Decay, Decay]:
    """How the bias V(t0)/ω and the variance σ²·∫I/ω behave for large t."""
    assert certificate.timing is not None
    floor = certificate.values[FLOOR]
    slope = log_derivative(certificate.timing.scale) + log_derivative(floor)
    bias, noise = _reciprocal(slope), injection(certificate) / floor
    if not noise:
        return bias, Decay(None)
    relative = _leading(noise)  # That of I/ω.
    if bias.exponent is None:  # The latest noise outweighs the rest: ∫I/ω behaves like I/ω'.
        speed = _leading(slope)
        return bias, Decay(float(speed.power - relative.power), relative.logs - speed.logs)
    if bias.exponent == -math.inf:
        return bias, bias
    # I behaves like t^(excess − 1)·log(t)^(logs − 1).
    excess = _power(slope) + relative.power + 1
    logs = relative.logs - bias.logs + 1
    if excess < 0 or (excess == 0 and logs < 0):
        return bias, bias  # ∫I converges.
    if excess == 0 and logs == 0:
        raise TooHard(_UNKNOWN)
    return bias, Decay(float(-relative.power - 1), relative.logs + int(excess == 0))


def _leading(value: Scalar) -> Leading:
    """The leading term, whose sign must not depend on a symbol."""
    found = leading(value)
    if found is None or not Interval().sign(found.size, strict=True):
        raise TooHard(_UNKNOWN)
    return found


def _number(value: Scalar) -> Scalar:
    if symbols_in(value):
        raise TooHard(_UNKNOWN)
    return value


def _power(slope: Scalar) -> Scalar:
    """The number p for which a slope that is O(1/t) is p/t + o(1/t)."""
    if not slope or (first := _leading(slope)).order != RECIPROCAL:
        return ZERO
    return _number(first.size)


def _reciprocal(slope: Scalar) -> Decay:
    """How 1/ω behaves, where ω'/ω = slope. That is p/t + q/(t·log t) for ω = t^p·log(t)^q."""
    if slope and (first := _leading(slope)).order > RECIPROCAL:
        return Decay(None if is_positive(first.size) else -math.inf)
    power = _power(slope)
    rest = slope - power / T
    if leading(rest) is None and eventually(rest * T**2) == 0:
        return Decay(float(power))
    second = _leading(rest)
    if second.order < BARELY_DIVERGENT:
        return Decay(float(power))
    logs = -float(_number(second.size))
    return Decay(float(power), int(logs) if logs.is_integer() else logs)
