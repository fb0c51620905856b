"""What is claimed about a given V of a method, when V or the method depends on k."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flint import fmpq

from ctlyap.algebra.calculus import shift, substitute
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import HALF, ONE
from ctlyap.algebra.recurrences import Recurrent
from ctlyap.algebra.ring import STEP, Formula, K, Scalar, T, common_field, holds
from ctlyap.algebra.signs import zeros_and_poles
from ctlyap.algebra.steps import Steps
from ctlyap.algebra.tower import VARIABLE
from ctlyap.analysis.verification.claims import GivenClaim, MultiplierLmi
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.samples import Assignment, Sample
from ctlyap.builders.conditions import Unknown
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.in_steps import formulas_of, steps_of

_STEPS = (*range(11), 13, 16, 20, 25, 32, 50, 100, 300, 1000)
_FAR_STEPS = (10**4, 10**6)
"""A sequence is not followed this far."""
DISTANCES = tuple(map(fmpq, ("1", "8", "30", "1000", "137/101")))
"""How far the search's samples lie from the first step."""


@dataclass(frozen=True, eq=False)
class StepClaim(GivenClaim):
    """The claim for every k ≥ `start`, in the k of the user's V. Its samples are whole steps."""

    start: int = 0
    ahead: int = 0
    """The steps after those in V that the conditions hold, so as to see the measure."""

    @property
    def history(self) -> int:
        return super().history + self.ahead

    @property
    def first(self) -> int:
        """`start` in the k of the conditions."""
        assert self.setting.given is not None
        return self.start + self.setting.given.start + self.history

    def certificate(self, found: Mapping[Unknown, Scalar]) -> Certificate:
        return replace(super().certificate(found), stepwise=Stepwise(self.first))

    @cached_property
    def steps(self) -> Steps:
        """Those that the claim covers. `TooHard` if its sequences are beyond the verifier."""
        return steps_of(self.blank, self.first)

    @cached_property
    def samples(self) -> list[Sample]:
        later = _STEPS if holds("term", *self._formulas) else _STEPS + _FAR_STEPS
        return self.samples_at({STEP: fmpq(self.first + n)} for n in later)

    def places_between(self, functions: Sequence[Scalar]) -> Iterable[Assignment]:
        """Whole steps beside each zero and pole, and farther off on either side."""
        in_time = (substitute(f, {STEP: T}) for f in set(functions) if not holds("term", f))
        zeros = {int(zero.floor()) for function in in_time for zero in zeros_and_poles(function)}
        steps = {step for zero in zeros for step in (zero // 2, zero, zero + 1, 2 * zero)}
        return ({STEP: fmpq(step)} for step in sorted(steps) if step >= self.first)

    def is_positive(self, value: Scalar) -> bool:
        """A floor such as k need not be positive at iterate 0."""
        return self.steps.is_nonnegative(value) and self._bounded.is_positive(value)

    @cached_property
    def _bounded(self) -> Steps:
        first = self.blank.bounded_from + self.blank.lag
        return self.steps if first == self.first else steps_of(self.blank, first)

    def is_semidefinite(self, M: Matrix) -> bool:
        return self.steps.is_semidefinite(M) and all(map(self.steps.is_defined, set(M.flat)))

    def carried(self, shorter: StepClaim, multipliers: Found) -> Found:
        """The multipliers that a search found for the decrease of a claim with no more steps."""
        own = {
            place: u for u, place in self.blank.inequalities.template.conditions[1].places.items()
        }
        places = shorter.blank.inequalities.template.conditions[1].places
        earlier = shorter.ahead - self.ahead
        return {
            own[places[unknown]]: shift(shorter.search.restored(value), earlier)
            for unknown, value in multipliers.items()
        }

    @cached_property
    def search(self) -> SearchClaim:
        """The same claim, for the search for multipliers."""
        return SearchClaim(self.setting, self.decay, start=self.start, ahead=self.ahead, whole=self)


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchClaim(StepClaim):
    """A claim in which the ring sees every zero: a recurrence's terms are functions of one u."""

    whole: StepClaim

    @cached_property
    def steps(self) -> Steps:
        return self.whole.steps

    def reduced(self, value: Scalar) -> Scalar:
        """A formula as the tables have it."""
        return self.steps.reduced(value) if isinstance(self.steps, Recurrent) else value

    def restored(self, value: Scalar) -> Scalar:
        """The other way."""
        return self.steps.restored(value) if isinstance(self.steps, Recurrent) else value

    @cached_property
    def shapes(self) -> list[Scalar]:
        """What a floor may be a multiple of: 1, or a coefficient of V, now or one step on."""
        values = self.whole.blank.values
        weights = [value for u, value in values.items() if u.group == "weights" and value]
        entries = [value for u, value in values.items() if u.group == "P"]
        monic = [c / c.top.leading_coefficient() for c in entries if isinstance(c, Formula)]
        formulas = dict.fromkeys(shift(c, n) for c in (*weights, *monic, ONE) for n in (0, 1))
        return [self.reduced(shape) for shape in formulas if self.whole.is_positive(shape)]

    @cached_property
    def positivity(self) -> MultiplierLmi:
        """That condition's table."""
        return self.whole.tables[0].mapped(self.reduced)

    @cached_property
    def decrease(self) -> MultiplierLmi:
        """That condition's table."""
        return self.whole.tables[1].mapped(self.reduced)

    @cached_property
    def samples(self) -> list[Sample]:
        """From an early one to a late one, and then a generic one. They need not be whole steps."""
        steps = self.steps
        if not isinstance(steps, Recurrent):
            return [Sample(common_field([K]), {STEP: self.first + each}) for each in DISTANCES]
        for value in (*formulas_of(self.whole.blank), *self.shapes):
            steps.reduced(value)  # This completes the tower.
        field = common_field([VARIABLE**1, *(root**HALF for root in steps.tower.roots)])
        unit = steps.tower.low or ONE
        return [Sample(field, {VARIABLE: steps.tower.low + each * unit}) for each in DISTANCES]

    def is_positive(self, value: Scalar) -> bool:
        return self.whole.is_positive(self.restored(value))

    def is_semidefinite(self, M: Matrix) -> bool:
        """Of what is not yet in the terms, only a multiplier can fail to be finite."""
        if not self.steps.is_semidefinite(M):
            return False
        entries = set(M.flat) if len(M) == 1 or not isinstance(self.steps, Recurrent) else ()
        return all(self.steps.is_defined(self.restored(entry)) for entry in entries)
