"""The fastest weight ω(t) for which a flow has a V made of sums of powers.

Leading terms decide a rate, since they outweigh the rest from some time on. Sums of squares then
find a V that holds from t = 0 if there is one, and partial sums one that holds from a later time.
docs/derivation.md explains each step.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near, simplest
from ctlyap.algebra.ring import Scalar, symbol
from ctlyap.builders.ansatz import Ansatz
from ctlyap.builders.assembly import Source
from ctlyap.builders.build import build
from ctlyap.builders.conditions import Unknown
from ctlyap.builders.flow_ansatz import PowerConditions
from ctlyap.builders.noise import ito_terms, with_bounded_noise
from ctlyap.builders.powers import denominator, powers_of
from ctlyap.lmi.asymptotic import AsymptoticLmi, Entry
from ctlyap.lmi.bisection import Edge, largest_feasible
from ctlyap.lmi.faces import decide
from ctlyap.lmi.halfline import HalfLine, by_partial_sums, by_squares
from ctlyap.lmi.margin import Solve, Verdict
from ctlyap.lmi.reduction import is_plainly_infeasible
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing, Witness
from ctlyap.proof.transfer import transferred
from ctlyap.proof.verifier import verify

LEAST_RATE = fmpq(1, 10**6)
"""Slower weights are not looked for."""

MOST_VARIABLES = 450
DEEPEST = 2
"""The number of defects by which a power may be moved."""

_STARTS = (0, 1, 3, 10, 100, 10**4, 10**8)
_MOST_TRADES = 3


class Trial(NamedTuple):
    """An ansatz for one setting, perhaps with a power that the noise's terms must stay below."""

    setting: Setting
    ansatz: Ansatz
    noise_limit: fmpq | None = None

    def lmi(self, theta: Scalar) -> AsymptoticLmi:
        """The conditions at the rate θ."""
        lmi, limit = self.ansatz.lmi(theta), self.noise_limit
        if limit is not None:
            for entry in self.noise():
                lmi.impose(form for power, form in entry.items() if power >= limit)
        return lmi

    def noise(self) -> Iterator[Entry]:
        """Each term of I/ω, where σ²·I is what the noise adds to V'.

        Only its powers matter, so a denominator, which tends to 1, is left out.
        """
        conditions = self.ansatz.conditions
        for term in ito_terms(self.setting, conditions.template):
            entry: Entry = {}
            for unknown, weight in term.weights.items():
                in_s = conditions.base.in_s(weight)
                self.ansatz.add(entry, Source(unknown), powers_of(in_s * denominator(in_s)))
            yield entry


class Weight(NamedTuple):
    """The best rate found for one speed, and the trials that may attain it, simplest first."""

    trials: list[Trial]
    rate: fmpq
    edge: Edge
    noise: fmpq | None
    """The highest power in I/ω."""

    @property
    def ansatz(self) -> Ansatz:
        """The simplest that attains the rate."""
        return self.trials[0].ansatz

    @property
    def bias_exponent(self) -> float:
        """The power of s at which 1/ω falls."""
        is_power = self.ansatz.speed == self.ansatz.conditions.base.derivative_power
        return float(self.rate) if is_power else math.inf

    @property
    def variance_exponent(self) -> float:
        """The power of s at which ∫I/ω falls."""
        if self.noise is None:
            return math.inf
        return min(self.bias_exponent, float(self.ansatz.speed - self.noise))


class _Decided(NamedTuple):
    verdict: Verdict
    lmi: AsymptoticLmi
    """Reduced to its face."""


@dataclass
class WeightSearch:
    """The search for one setting."""

    setting: Setting
    psd: bool
    solve: Solve
    tol: float
    solves: int = 0

    def __post_init__(self) -> None:
        """Convexity alone is tried first: what it proves needs no constant, and often no t0."""
        setting, components = self.setting, self.setting.components.values()
        self._is_curved = any(c.mu or c.L or not c.plain for c in components)
        settings = [setting]
        if self._is_curved and setting.measure == "value" and all(c.convex for c in components):
            convex = {c.name: Component(c.name, False, {"convex": None}, {}) for c in components}
            settings.insert(0, with_bounded_noise(replace(setting, components=convex)))
        self._conditions = {
            each: PowerConditions(each, build(each, 0, self.psd)) for each in settings
        }
        self._decided: dict[tuple[Trial, fmpq], _Decided] = {}

    @property
    def is_unsure(self) -> bool:
        """Whether some probe decided nothing."""
        return any(decided.verdict == "unknown" for decided in self._decided.values())

    def best(self, after: Weight | None = None) -> Weight | None:
        """The fastest weight, if there is any; `after` one, the fastest with less noise."""
        speeds = next(iter(self._conditions.values())).speeds()
        if all(c.plain and not c.mu for c in self.setting.components.values()):
            # Without strong convexity, only ω = s^θ is tried.
            speeds = speeds[-1:]
        if after is not None:
            speeds = [speed for speed in speeds if speed <= after.ansatz.speed]
        for speed in speeds:
            if weight := self._best_of(list(self._trials(speed, after.noise if after else None))):
                return weight
        return None

    def best_with_noise(self) -> Weight | None:
        """The weight whose bias and variance together fall fastest."""
        found: list[Weight] = []
        weight = self.best()
        while weight is not None:
            found.append(weight)
            if weight.variance_exponent >= weight.bias_exponent or len(found) > _MOST_TRADES:
                break
            weight = self.best(after=weight)
        return max(found, key=lambda weight: weight.variance_exponent, default=None)

    def _trials(self, speed: fmpq, noise_limit: fmpq | None) -> Iterator[Trial]:
        for setting, conditions in self._conditions.items():
            is_curved = self._is_curved and setting is self.setting
            if speed != conditions.base.derivative_power and not is_curved:
                continue
            defects = conditions.defects(speed, is_curved)
            for depth in range(DEEPEST + 1 if defects else 1):
                ansatz = conditions.ansatz(speed, defects, depth)
                if depth == 0 or ansatz.count <= MOST_VARIABLES:
                    yield Trial(setting, ansatz, noise_limit)

    def _best_of(self, trials: list[Trial]) -> Weight | None:
        """A later trial is searched only if it beats the rate so far."""
        found = None
        for place, trial in enumerate(trials):
            if found is None:
                guess, is_worth = ONE, self._has_some_rate(trial)
            else:
                guess = simplest(found.rate, found.rate * (1 + near(self.tol, self.tol / 8)))
                is_worth = self._probe(trial, guess) == "feasible"
            if not is_worth:
                continue
            edge = largest_feasible(partial(self._probe, trial), self.tol, guess)
            if edge.best:
                lmi = self._decided[trial, edge.best].lmi
                powers = [power for entry in trial.noise() for power in lmi.cleaned(entry)]
                found = Weight(trials[place:], edge.best, edge, max(powers, default=None))
        return found

    def _has_some_rate(self, trial: Trial) -> bool:
        verdict = self._probe(trial, LEAST_RATE)
        if verdict == "unknown":
            verdict = self._probe(trial, ONE)
        return verdict == "feasible"

    def _probe(self, trial: Trial, theta: fmpq) -> Verdict:
        if (trial, theta) not in self._decided:
            lmi = trial.lmi(theta)
            face = decide(lmi, self.solve)
            self.solves += face.solves
            self._decided[trial, theta] = _Decided(face.verdict, lmi)
        return self._decided[trial, theta].verdict

    def rules_out_every_rate(self) -> bool:
        """Whether each trial so far is infeasible at an infinitesimal rate, or even at 0.

        A V for one rate is also one for any slower rate, so that settles those below `LEAST_RATE`.
        """
        return all(
            is_plainly_infeasible(trial.lmi(symbol("epsilon")), is_positive_near_zero)
            or self._probe(trial, ZERO) == "infeasible"
            for trial in dict.fromkeys(trial for trial, _ in list(self._decided))
        )

    def proofs(self, weight: Weight) -> Iterator[Certificate]:
        """Verified certificates: the best rate first, and for each rate the earliest start."""
        trials = [trial for trial in weight.trials if trial.setting is weight.trials[0].setting]
        best = float(weight.rate)
        slower = [near(best * (1 - share), best * share / 2) for share in (1e-5, 1e-2)]
        for theta, start, trial in product([weight.rate, *slower], map(fmpq, _STARTS), trials):
            if self._probe(trial, theta) != "feasible":
                continue
            found = solve_on_half_line(
                trial.ansatz, self._decided[trial, theta].lmi, start, self.solve
            )
            self.solves += found.solves
            if found.values is None:
                continue
            certificate = Certificate(
                trial.setting,
                decay=ZERO,
                history=0,
                psd=self.psd,
                values=found.values,
                timing=Timing(trial.ansatz.scale(theta), start),
                witness=found.witness,
            )
            certificate = transferred(certificate, self.setting)
            if verify(certificate).status == "proved":
                yield certificate


def is_positive_near_zero(value: Scalar) -> bool:
    """For a function of one small symbol, whose lowest power outweighs the others."""
    if isinstance(value, fmpq):
        return value > 0
    return value.top.coeffs()[-1] * value.bottom.coeffs()[-1] > 0


class HalfLineSolution(NamedTuple):
    """Formulas that meet the conditions at all times after some start, if any were found."""

    solves: int
    values: dict[Unknown, Scalar] | None = None
    witness: Witness | None = None


def solve_on_half_line(
    ansatz: Ansatz, lmi: AsymptoticLmi, start: fmpq, solve: Solve
) -> HalfLineSolution:
    """From an LMI that is feasible for large t, a solution for every t > start."""
    half_line = _half_line(ansatz, lmi, start)
    if half_line is None:
        return HalfLineSolution(solves=0)
    face = decide(half_line.lmi, solve)
    point = face.point(solve) if face.verdict == "feasible" else None
    if not point:
        return HalfLineSolution(face.solves)
    witness = ansatz.witness(half_line.witness(point))
    return HalfLineSolution(face.solves, ansatz.values(half_line.lmi, point), witness)


def _half_line(ansatz: Ansatz, lmi: AsymptoticLmi, start: fmpq) -> HalfLine | None:
    """By sums of squares from t = 0, where their degree allows; else by partial sums."""
    base = ansatz.conditions.base
    first = 2.718 ** min(float(start), 100) if base.is_exponential else float(start + base.offset)
    if start == 0 and first >= 0 and (found := by_squares(lmi, int(first >= 1), ansatz.count)):
        return found
    return by_partial_sums(lmi, first) if first > 0 else None
