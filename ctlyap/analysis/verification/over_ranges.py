"""Proves a given V for all values of some parameters, or refutes it at one point."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import ROUND_DOWN

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.functions import power
from ctlyap.algebra.numbers import HALF, ZERO, from_float
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.formulas.guesses import slowest
from ctlyap.analysis.rates.formulas.modes import modes_of
from ctlyap.analysis.rates.formulas.question import Solver
from ctlyap.analysis.rates.formulas.unknowns import in_formulas
from ctlyap.analysis.verification import guesses, multipliers
from ctlyap.analysis.verification.ansatz import polynomial_multipliers
from ctlyap.analysis.verification.claims import MultiplierLmi
from ctlyap.analysis.verification.counterexample import Counterexample, counterexample
from ctlyap.analysis.verification.fewest import basic_multipliers
from ctlyap.analysis.verification.multipliers import Found
from ctlyap.analysis.verification.range_claims import RangeClaim
from ctlyap.analysis.verification.samples import Sample
from ctlyap.analysis.verification.verdict import VerifyResult, claim_text, unproved
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.errors import ModelError, TooHard
from ctlyap.model.ranges import require_sign
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify

_MOST_VECTORS_FOR_GUESSES = 3
"""With more, `guesses` factors matrices whose formulas take minutes."""
_SHARES_OF_FLOOR = (0.9, 0.5, 0.1)
_MOST_FAILURES = 12


def verify_over_ranges(
    setting: Setting, rate: Scalar, options: Options, offer: Offer[VerifyResult], bounding: bool
) -> VerifyResult:
    """The verdict. If `bounding`, V ≥ floor·measure is sought with a positive floor."""
    claim, solve, ranges = RangeClaim(setting, rate), Solver(options), setting.ranges
    text = claim_text(setting, rate, (ZERO, None))
    search = _Refutation(claim, solve)
    has_rate = ranges.is_smooth(rate) and ranges.is_nonnegative(rate)
    is_plausible = search.holds_at(claim.samples[:1]) and claim.samples and has_rate
    if is_plausible and (proof := _proof(claim, solve, bounding)):
        result = VerifyResult("proved", text, certificate=proof)
        if offer:
            offer(result)
        best = _faster(claim, proof, solve)
        shown = best if best and options.rate is None else proof
        return replace(result, certificate=shown, best=best)
    if is_plausible and options.rate is None:
        # With no room to spare, the equations may single out multipliers that were missed.
        for faster in _faster_rates(claim):
            if proof := _proof(RangeClaim(setting, faster), solve, bounding):
                return VerifyResult("proved", text, certificate=proof, best=proof)

    search.holds_at(_further_samples(claim, solve))
    if search.found is not None:
        return unproved(text, setting, rate, search.found.condition, search.found)
    if not ranges.is_smooth(rate):
        raise ModelError(f"the rate {options.rate} may not be defined for all {ranges}")
    require_sign(ranges, rate, "the rate is negative", f"{rate} >= 0", strict=False)
    reason = (
        "no formulas were found for the multipliers, and no counterexample; numbers were found "
        f"for them at {search.successes} of {search.successes + search.failures} points"
    )
    return VerifyResult("undecided", text, reason, setting=setting)


def _is_small(table: MultiplierLmi) -> bool:
    return table.size <= _MOST_VECTORS_FOR_GUESSES


def _further_samples(claim: RangeClaim, solve: Solver) -> Iterator[Sample]:
    """The usual ones, then more; and for a small model, those between changes of sign."""
    yield from claim.samples[1:]
    yield from claim.samples_at(claim.further_places())
    for table in filter(_is_small, claim.tables):
        yield from guesses.critical_samples(claim, table, solve.engine)


class _Refutation:
    """Looks for a counterexample at each sample that has no multipliers."""

    def __init__(self, claim: RangeClaim, solve: Solver) -> None:
        self._claim, self._solve = claim, solve
        self.found: Counterexample | None = None
        self.successes = self.failures = 0

    def holds_at(self, samples: Iterable[Sample]) -> bool:
        """Whether no counterexample is known after these samples too."""
        for sample in () if self._is_over else samples:
            self._look_at(sample)
            if self._is_over:
                break
        return self.found is None

    @property
    def _is_over(self) -> bool:
        return self.found is not None and self.found.realised

    def _look_at(self, sample: Sample) -> None:
        """Where solves keep failing, only the explicit members are tried."""
        claim, solve = self._claim, self._solve if self.failures < _MOST_FAILURES else None
        holds = solve is not None
        for table in reversed(claim.tables):
            if solve and multipliers.multipliers(table.mapped(sample), ZERO, solve) is not None:
                continue
            # The classes have explicit members only where their constants are numbers.
            there = replace(claim, setting=claim.setting.specialised(sample.place))
            found, holds = counterexample(there, table, [sample], solve), False
            if found and (self.found is None or (found.realised and not self._is_over)):
                self.found = found
        self.successes += holds
        self.failures += solve is not None and not holds


def _fixed(claim: RangeClaim) -> dict[Unknown, Scalar]:
    """V's coefficients."""
    return {u: value for u, value in claim.blank.values.items() if u.in_function}


def _proof(claim: RangeClaim, solve: Solver, bounding: bool) -> Certificate | None:
    """First without a floor. Then with the first that will do, and the same decrease."""
    bare = _completed(claim, {}, ZERO, solve)
    if bare is None or not bounding:
        return bare
    decrease = {u: value for u, value in bare.values.items() if u.group == "decrease"}
    proofs = (_completed(claim, decrease, floor, solve) for floor in _floors(claim, solve))
    return next((proof for proof in proofs if proof and proof.values[FLOOR]), bare)


def _floors(claim: RangeClaim, solve: Solver) -> Iterator[Scalar | None]:
    """The usual ones; then a number somewhat below the largest floor at each sample."""
    yield from claim.floors(bounding=True)[:-1]
    least = min(guesses.largest_gains(claim, claim.tables[0], claim.samples, solve.engine))
    for share in _SHARES_OF_FLOOR if least > 0 else ():
        yield to_digits(from_float(least * share), 1, ROUND_DOWN)


def _completed(
    claim: RangeClaim, known: Found, floor: Scalar | None, solve: Solver
) -> Certificate | None:
    """The proof with these multipliers of the decrease, if any, and this floor.

    Each search is for what the quicker ones before it have missed. A floor of None is left open.
    """
    positivity, decrease = claim.tables
    missing = {positivity: floor} if known else {positivity: floor, decrease: ZERO}
    known = known | ({} if floor is None else {FLOOR: floor})
    for table, gain in list(missing.items()):
        if gain is not None and (found := basic_multipliers(claim, table, gain)) is not None:
            known |= found
            del missing[table]
    if missing and (proof := in_formulas(claim.blank, _fixed(claim) | known, solve)):
        return proof
    for table, gain in missing.items():
        if (found := _with_room(claim, table, gain, solve)) is None:
            return None
        known |= found
    proof = claim.certificate(known)
    return proof if verify(proof).status == "proved" else None


def _with_room(
    claim: RangeClaim, table: MultiplierLmi, gain: Scalar | None, solve: Solver
) -> Found | None:
    """Multipliers that no equations single out: polynomials, or else a guess on a line."""
    found = None if gain is None else polynomial_multipliers(claim, table, gain, solve)
    if found is not None or not _is_small(table):
        return found
    guessed = guesses.in_formulas(claim, table, gain, solve.engine)
    return guessed and guessed.multipliers | ({FLOOR: guessed.gain} if gain is None else {})


def _faster_rates(claim: RangeClaim) -> list[Scalar]:
    """The rate of the slowest quadratic, which no V beats, and the one that takes twice as long.

    Textbook functions for momentum have the second. Each is kept if it converges, and if it is at
    least as fast as the claim, throughout the ranges.
    """
    setting, ranges = claim.setting, claim.setting.ranges
    try:
        modes = modes_of(setting)
        best = slowest(setting, modes, claim.samples[-1].place).formula if modes else None
        if best is None or not ranges.is_nonnegative(best):
            return []
        is_method = setting.system.discrete
        rates = [best, power(best, HALF) if is_method else best / 2]
        return [
            rate
            for rate in rates
            if ranges.is_smooth(rate)
            if ranges.is_positive(1 - rate**2 if is_method else rate)
            if ranges.is_nonnegative(claim.decay**2 - rate**2 if is_method else rate - claim.decay)
        ]
    except TooHard:
        return []


def _faster(claim: RangeClaim, proof: Certificate, solve: Solver) -> Certificate | None:
    """The proof at the first of those rates that this V gives."""
    fixed = _fixed(claim) | {FLOOR: proof.values[FLOOR]}
    for rate in _faster_rates(claim):
        if rate == claim.decay:
            return proof
        if found := in_formulas(replace(proof, decay=rate), fixed, solve):
            return found
    return None
