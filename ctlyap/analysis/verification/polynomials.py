"""Multipliers for a given V that is polynomial in k, found as `rate` finds its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Formula, Scalar, holds, rational
from ctlyap.analysis.rates.in_steps.known import has_start
from ctlyap.analysis.rates.in_steps.proving import Attempt
from ctlyap.analysis.rates.in_steps.trial import Speed, Trial
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.step_claims import StepClaim
from ctlyap.builders.ansatz import Ansatz
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.powers import powers_of
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi
from ctlyap.lmi.margin import Solve
from ctlyap.proof.in_steps import formulas_of

_HIGHEST_DEGREE = 8


@dataclass(frozen=True)
class _GivenTrial(Trial):
    """A multiple of V lies above n^degree times the measure; or without a floor, V lies above 0."""

    V: Mapping[Unknown, Scalar] = field(default_factory=dict, compare=False)
    has_floor: bool = True

    @cached_property
    def ansatz(self) -> Ansatz:
        ansatz = self.conditions.ansatz(self.degree, self.extra)
        if self.has_floor:
            return ansatz
        powers = {u: [] if u == FLOOR else list(own) for u, own in ansatz.variables.items()}
        return self.conditions.numbered(ZERO, powers, first=ANCHOR + 1)

    def lmi(self, power: Scalar, factor: fmpq = ONE) -> AsymptoticLmi:
        lmi = super().lmi(power, factor)
        lmi.impose(self._multiple_of_V())
        return lmi

    def _multiple_of_V(self) -> Iterator[Linear]:
        coefficients: dict[int, Scalar] = {}
        for unknown, value in self.V.items():
            own = powers_of(self.conditions.base.in_s(value) * self.conditions.divisors[unknown])
            coefficients |= {k: own.get(p, ZERO) for p, k in self.ansatz.variables[unknown].items()}
        first = next(variable for variable, c in coefficients.items() if c)
        multiple = {first: 1 / coefficients[first]} if self.has_floor else {ANCHOR: ONE}
        return (Combination({k: ONE}).add(multiple, -c) for k, c in coefficients.items())


def in_polynomials(claim: StepClaim, power: int, solve: Solve) -> Found | None:
    """The multipliers of both conditions, with a floor of that power; or with none, if it is 0.

    A V that contracts gets a constant floor if it has one.
    """
    blank = claim.blank
    V = {unknown: value for unknown, value in blank.values.items() if unknown.in_function}
    formulas = [value for value in V.values() if isinstance(value, Formula)]
    degree = max([power, *(int(value.top.total_degree()) for value in formulas)])
    is_polynomial = all(value.bottom.is_one() for value in formulas) and any(V.values())
    if not is_polynomial or holds("term", *formulas_of(blank)) or degree > _HIGHEST_DEGREE:
        return None
    if blank.first_iterate < 0 or (power and claim.decay != 1):
        return None
    speed, from_rest = Speed(fmpq(power), rational(claim.decay)), bool(power) and has_start(blank)
    floors = [bool(power)] if claim.decay == 1 else [True, False]
    for has_floor, divided in product(floors, sorted({False, claim.setting.system.changes_with_k})):
        trial = _GivenTrial(
            claim.setting,
            claim.history,
            psd=False,
            goal="contraction",
            degree=power,
            extra=degree - power,
            divided=divided,
            V=V,
            has_floor=has_floor,
        )
        if proof := Attempt(trial, speed, blank.first_iterate, from_rest, solve).proof():
            unknown = next(unknown for unknown, value in V.items() if value)
            scale = V[unknown] / proof.values[unknown]
            if isinstance(scale, fmpq) and scale > 0:
                return {u: value * scale for u, value in proof.values.items() if u not in V}
    return None
