"""The best power of k, or geometric factor, that a V which is polynomial in k gives.

Leading terms decide it, as for a flow. The last iterate is bounded if it can be, and else the best.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, product
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import symbol
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.in_steps.proving import Attempt
from ctlyap.analysis.rates.in_steps.trial import Speed, Trial
from ctlyap.analysis.rates.weights import LEAST_RATE, is_positive_near_zero
from ctlyap.builders.shape import Goal
from ctlyap.lmi.bisection import largest_feasible
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve, Verdict
from ctlyap.lmi.reduction import is_plainly_infeasible
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate

_HIGHEST_DEGREE = 8
_HIGHEST_POWER = 50
_MOST_POINTS = 6
"""Oracle calls in the decrease condition, beyond which no longer history is tried."""
_MOST_EARLY_CALLS = 8
_MOST_RIVALS = 2
_GAPS = (fmpq(1, 1000), fmpq(1, 20))
_LATE_ITERATES = (1, 10, 100, 1000)
_FACTOR_TOLERANCE = 1e-4
"""Nearer the limit's own factor, the conditions would hold only after very many steps."""


class Best(NamedTuple):
    """The fastest speed that some trial has for large k, and a slower end that none has."""

    trial: Trial
    speed: Speed
    beyond: Speed | None


@dataclass
class StepSearch:
    """The search for one setting."""

    setting: Setting
    options: Options
    solve: Solve
    _verdicts: dict[tuple[Trial, Speed], Verdict] = field(default_factory=dict)

    def _trials(self, goal: Goal, degree: int) -> Iterator[Trial]:
        """The simplest first: then with denominators, and then with a longer history."""
        setting, asked = self.setting, self.options.history
        least = setting.least_history if asked is None else min(asked, setting.least_history)
        plain = Trial(setting, least, self.options.psd, goal, degree, extra=1)
        yield plain
        if setting.system.changes_with_k:
            yield replace(plain, divided=True)
        if asked is None and (least + 3) * len(setting.system.outputs) <= _MOST_POINTS:
            yield replace(plain, history=least + 1)
        elif asked is not None and asked > least:
            yield replace(plain, history=asked)

    def _probe(self, trial: Trial, speed: Speed) -> Verdict:
        if speed.power > _HIGHEST_POWER:
            return "unknown"
        if (trial, speed) not in self._verdicts:
            lmi = trial.lmi(*speed)
            self._verdicts[trial, speed] = decide(lmi, self.solve, roughly=True).verdict
        return self._verdicts[trial, speed]

    def _fastest(
        self, trials: Iterator[Trial], speed_of: Callable[[fmpq], Speed], tol: float
    ) -> Best | None:
        """The largest number whose speed is feasible. A later trial must beat the best so far."""
        found, best, beyond = None, ZERO, None
        for trial in trials:
            if trial.degree > 4 and not (found and found.speed.power > trial.degree - 3):
                continue  # A high degree serves only a power that is near it.
            probe = partial(self._probe_number, trial, speed_of)
            guess = best * (1 + near(tol / 2, tol / 8)) if found else ONE
            if beyond and beyond.q < best.q and float(beyond / best) < 1 + 2 * tol:
                guess = beyond  # The earlier trial came near this number, but did not attain it.
            verdict = probe(guess)
            if not found and verdict != "feasible":
                verdict = probe(LEAST_RATE)
            if verdict != "feasible":
                continue
            edge = largest_feasible(
                probe, tol, guess if guess == beyond else fmpq(best.floor() + 1)
            )
            if edge.best and edge.best > best:
                best, beyond = edge.best, edge.beyond
                if not edge.converged:  # Too near the end, the margin is too small to be seen.
                    nearer = (
                        best * (1 + gap) for gap in _GAPS if not beyond or best * (1 + gap) < beyond
                    )
                    beyond = next((u for u in nearer if probe(u) == "infeasible"), beyond)
                found = Best(trial, speed_of(best), speed_of(beyond) if beyond else None)
        return found

    def _probe_number(self, trial: Trial, speed_of: Callable[[fmpq], Speed], u: fmpq) -> Verdict:
        return self._probe(trial, speed_of(u))

    def geometric(self) -> Best | None:
        """The least factor 1/(1 + u)."""
        trials = (replace(trial, extra=0) for trial in self._trials("contraction", 0))
        tol = max(self.options.tol, _FACTOR_TOLERANCE)
        return self._fastest(trials, lambda u: Speed(factor=1 / (1 + u)), tol)

    def last_iterate(self) -> Best | None:
        """The largest power."""
        simplest, *others = self._trials("contraction", 2)
        higher = (replace(simplest, degree=d) for d in range(4, _HIGHEST_DEGREE + 1, 2))
        return self._fastest(chain([simplest], higher, others), Speed, self.options.tol)

    def best_iterate(self) -> Best | None:
        """The largest whole power."""
        found = None
        for degree in range(_HIGHEST_DEGREE):
            speed = Speed(fmpq(degree + 1))
            trials = self._trials("best", degree)
            trial = next((t for t in trials if self._probe(t, speed) == "feasible"), None)
            if trial is None:
                break
            found = Best(trial, speed, speed)
        return found

    def rules_out_every_power(self) -> bool:
        """Whether each form of V so far fails; for the last iterate, at an infinitesimal power."""
        for trial in dict.fromkeys(trial for trial, speed in list(self._verdicts) if speed.power):
            if trial.goal == "best":
                fails = self._probe(trial, Speed(ONE)) == "infeasible"
            else:
                fails = is_plainly_infeasible(trial.lmi(symbol("epsilon")), is_positive_near_zero)
                fails = fails or self._probe(trial, Speed()) == "infeasible"
            if not fails:
                return False
        return True

    def proof(self, best: Best) -> Certificate | None:
        """That of the best speed, or of one a little slower; from rest if that can be had.

        If the user has chosen the initial quantity, a bound in terms of it is worth a lower power.
        """
        speeds = _slower(best)
        if self.setting.initial not in (None, "distance") and best.speed.power:
            whole = (Speed(fmpq(p)) for p in range(math.ceil(float(best.speed.power)) - 1, 0, -1))
            attempts = (
                self._attempts(best.trial, s, True) for s in dict.fromkeys([*speeds, *whole])
            )
            if found := _first_proof(chain.from_iterable(attempts)):
                return found
        attempts = (self._attempts(best.trial, s, rest) for s in speeds for rest in (True, False))
        return _first_proof(chain.from_iterable(attempts))

    def _attempts(self, trial: Trial, speed: Speed, from_rest: bool) -> Iterator[Attempt]:
        """The simplest first, unless its constant is no simple number and another's is less."""
        trials = islice((t for t in _like(trial, speed) if self._probe(t, speed) == "feasible"), 2)
        iterates = self._first_iterates(trial, speed, from_rest)
        first = next(trials, None) if iterates else None
        if first is None:
            return
        simplest = Attempt(first, speed, iterates[0], from_rest, self.solve)
        if simplest.simple or not from_rest:
            yield simplest
        others = list(product(iterates, [first, *trials]))[1:]
        attempts = [replace(simplest, iterate=iterate, trial=each) for iterate, each in others]
        if from_rest and not simplest.simple:
            rivals = [simplest, *attempts[:_MOST_RIVALS]]
            least = min(attempt.least for attempt in rivals)
            yield from sorted(rivals, key=lambda attempt: max(attempt.least, least * 1.01))
            attempts = attempts[_MOST_RIVALS:]
        yield from attempts

    def _first_iterates(self, trial: Trial, speed: Speed, from_rest: bool) -> list[int]:
        """Those from which the conditions may hold. V holds only steps that the method has made."""
        setting = self.setting
        assert setting.rest is not None
        earliest = max(1, setting.rest.step + trial.history - trial.conditions.lag)
        if not from_rest:
            return [max(earliest, iterate) for iterate in _LATE_ITERATES]
        if not speed.power or setting.rest.fault or 1 + setting.quantity.start < setting.rest.step:
            return []
        latest = max(earliest, _MOST_EARLY_CALLS // len(setting.system.outputs))
        return sorted({min(earliest + later, latest) for later in (0, 1, 3)})


def _like(trial: Trial, speed: Speed) -> Iterator[Trial]:
    """Trials for one speed, by their degree: the least has the best constant."""
    degrees = [int(speed.power.p) - 1 if trial.goal == "best" else trial.degree]
    if trial.goal == "contraction" and speed.power:
        least = int(speed.power.ceil())
        degrees = list(range(least, max(least, trial.degree) + 1))
    for degree in degrees:
        yield replace(trial, degree=degree, divided=False)
        if trial.setting.system.changes_with_k:
            yield replace(trial, degree=degree, divided=True)


def _first_proof(attempts: Iterable[Attempt]) -> Certificate | None:
    return next(filter(None, (attempt.proof() for attempt in attempts)), None)


def _slower(best: Best) -> list[Speed]:
    """The best speed if it is simple, and then some a little slower."""
    power, factor = best.speed
    if not power:
        gap = float(1 - factor)
        return [Speed(factor=1 - _below(gap, share)) for share in (1e-3, 1e-2, 0.1)]
    powers = [power] if power.q <= 10**4 else []
    if best.trial.goal == "contraction":
        powers += [_below(float(power), share) for share in (1e-3, 0.03)]
        powers += [fmpq(whole) for whole in [math.ceil(float(power)) - 1] if whole]
    return list(map(Speed, dict.fromkeys(powers)))


def _below(value: float, share: float) -> fmpq:
    return near(value * (1 - share), value * share / 2)
