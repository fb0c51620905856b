"""A large floor c(k) with V[k] ≥ c(k)·measure, for a given V that depends on k.

Floats at a few steps show how large it can be. It is then sought as a simple multiple of one of V's
own coefficients, and failing that among the guesses for any formula.
"""

from collections.abc import Iterator
from dataclasses import replace

from ctlyap.algebra.calculus import shift
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Formula, Scalar
from ctlyap.analysis.verification.guesses import in_formulas, largest_gains
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.step_claims import SearchClaim, StepClaim
from ctlyap.builders.conditions import FLOOR
from ctlyap.engines.protocol import Engine
from ctlyap.errors import ModelError

_SAMPLES = 3
"""The later ones are too far apart in size for an engine."""
_MOST_TRIED = 3


def with_best_floor(claim: StepClaim, engine: Engine) -> tuple[StepClaim, list[float]]:
    """The claim, run one step ahead if V then bounds the measure far better; and those floors."""

    def floors(each: StepClaim) -> list[float]:
        return largest_gains(each.search.tables[0], each.search.samples[:_SAMPLES], engine)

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
    growths = [float(late(c) / middle(c)) for c in _shapes(claim) if middle(c)]
    return floors[-1] > 0 and 2 * floors[-1] >= max(growths) * floors[-2]


def _shapes(claim: SearchClaim) -> list[Scalar]:
    """V's weights, its other coefficients made monic, and 1: each now and one step on."""
    values = claim.whole.blank.values
    weights = [value for u, value in values.items() if u.group == "weights" and value]
    entries = [value for u, value in values.items() if u.group == "P"]
    monic = [c / c.top.leading_coefficient() for c in entries if isinstance(c, Formula)]
    formulas = [shift(c, later) for c in (*weights, *monic, ONE) for later in (0, 1)]
    reduced = map(claim.reduced, dict.fromkeys(formulas))
    return [shape for shape in reduced if claim.is_positive(shape)]


def _multiples(claim: SearchClaim, floors: list[float]) -> list[Scalar]:
    """For each shape, the simple multiple that about fits below the floors; the largest first.

    One that is a little smaller goes first if it is a coefficient of V as it stands.
    """
    samples, ranked = claim.samples[:_SAMPLES], []
    for shape in _shapes(claim):
        ratios = [floor / float(at(shape)) for floor, at in zip(floors, samples, strict=True)]
        if (ratio := min(ratios)) > 0:
            multiple = ONE if 0.999 < ratio < 1.2 else near(ratio * 0.96, ratio * 0.041)
            size = float(claim.samples[_SAMPLES](shape) * multiple)
            ranked.append((size * (1.2 if multiple == 1 else 1), shape * multiple))
    return [floor for _, floor in sorted(ranked, key=lambda pair: -pair[0])]


def _tries(claim: SearchClaim, floors: list[float]) -> Iterator[Scalar | None]:
    """None stands for the guesses' own search."""
    if floors and floors[-1] > 0:
        multiples = _multiples(claim, floors)[:_MOST_TRIED]
        late = claim.samples[_SAMPLES - 1]
        is_near = [float(late(floor)) > 0.8 * floors[-1] for floor in multiples]
        yield from (floor for floor, near_enough in zip(multiples, is_near) if near_enough)
        yield None
        yield from (floor for floor, near_enough in zip(multiples, is_near) if not near_enough)
        yield from (floor / 2 for floor in multiples[:1])
    yield ZERO


def positivity(claim: SearchClaim, floors: list[float], engine: Engine) -> Found | None:
    """The floor and the multipliers of the positivity condition. Without `floors` it is 0."""
    for floor in _tries(claim, floors):
        if found := in_formulas(claim, claim.tables[0], floor, engine):
            return found.multipliers | {FLOOR: found.gain}
    return None
