"""A large floor c(k) with V[k] ≥ c(k)·measure, for a given V that depends on k.

Floats at a few steps show how large it can be. It is then sought as a simple multiple of one of V's
own coefficients, and failing that among the guesses for any formula.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.verification.guesses import in_formulas, largest_gains
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.step_claims import DISTANCES, SearchClaim, StepClaim
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.protocol import Engine
from ctlyap.errors import ModelError

_SAMPLES = 3
"""The later ones are too far apart in size for an engine."""
_MOST_TRIED = 3


def with_best_floor(claim: StepClaim, engine: Engine) -> tuple[StepClaim, list[float]]:
    """The claim, run one step ahead if V then bounds the measure far better; and those floors."""

    def floors(each: StepClaim) -> list[float]:
        search = each.search
        return largest_gains(search, search.positivity, search.samples[:_SAMPLES], engine)

    own = floors(claim)
    if _holds_the_measure(claim.search, own):
        return claim, own
    try:
        ahead = replace(claim, ahead=1)
        later = floors(ahead)
    except ModelError:
        return claim, own
    return (ahead, later) if later[-1] > 4 * own[-1] else (claim, own)


def _holds_the_measure(claim: SearchClaim, floors: list[float]) -> bool:
    """Whether the floor grows nearly as fast as any coefficient of V."""
    *_, middle, late = claim.samples[:_SAMPLES]
    growths = [float(late(c) / middle(c)) for c in claim.shapes if middle(c)]
    return floors[-1] > 0 and 2 * floors[-1] >= max(growths) * floors[-2]


def power_of(floors: list[float]) -> int:
    """The whole power of k that these floors are about like."""
    if not floors or not min(floors[-2:]) > 0:
        return 0
    middle, late = (float(DISTANCES[n]) for n in (_SAMPLES - 2, _SAMPLES - 1))
    return max(0, math.floor(math.log(floors[-1] / floors[-2]) / math.log(late / middle) + 0.65))


def is_nearly_best(claim: SearchClaim, floor: Scalar, floors: list[float]) -> bool:
    """Whether a floor comes near the estimates, or those give no power."""
    return not power_of(floors) or float(claim.samples[_SAMPLES - 1](floor)) > 0.8 * floors[-1]


def _multiples(claim: SearchClaim, floors: list[float]) -> list[Scalar]:
    """For each shape, a simple multiple that fits below the floors; the largest first."""
    found = []
    for shape in claim.shapes:
        ratios = [
            floor / float(at(shape)) for floor, at in zip(floors, claim.samples, strict=False)
        ]
        # A ratio that still falls is taken to fall as much again.
        ratio = min(*ratios, max(2 * ratios[-1] - ratios[-2], ratios[-1] / 2))
        if 0.999 < min(ratios) < 1.2:
            found.append(shape)
        if ratio > 0:
            found.append(shape * near(ratio * 0.96, ratio * 0.041))
    return sorted(found, key=claim.samples[_SAMPLES], reverse=True)


def _tries(claim: SearchClaim, floors: list[float]) -> Iterator[Scalar | None]:
    """First a coefficient of V that is nearly the best. None stands for the guesses' own search."""
    if floors and floors[-1] > 0:
        multiples = _multiples(claim, floors)
        own = [c for c in multiples if c in claim.shapes and is_nearly_best(claim, c, floors)]
        yield from dict.fromkeys([*own, None, *multiples[:_MOST_TRIED]])
        yield from (floor / 2 for floor in multiples[:1])
    yield ZERO


def positivity(claim: SearchClaim, floors: list[float], engine: Engine) -> Found | None:
    """The floor and the multipliers of the positivity condition. Without `floors` it is 0."""
    for floor in _tries(claim, floors):
        if found := in_formulas(claim, claim.positivity, floor, engine):
            return found.multipliers | {FLOOR: found.gain}
    return None
