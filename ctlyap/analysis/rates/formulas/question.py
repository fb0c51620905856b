"""A question about a range, with what is asked of it more than once."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Unpack

from ctlyap.algebra.functions import exp
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ranges import Point
from ctlyap.algebra.ring import Scalar, T, rational
from ctlyap.analysis.options import Options
from ctlyap.analysis.rates.candidates import candidates_of
from ctlyap.analysis.rates.formulas.guesses import Guess, slowest
from ctlyap.analysis.rates.formulas.modes import modes_of
from ctlyap.analysis.rates.formulas.points import points_of
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import search
from ctlyap.analysis.rates.sublinear import sublinear_rate
from ctlyap.builders.build import default_history
from ctlyap.builders.shape import Goal
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.errors import TooHard
from ctlyap.language.scalars import CONSTANTS
from ctlyap.model.reading import ModelKeywords
from ctlyap.proof.certificate import Certificate, Timing, kind_of
from ctlyap.sdp.problem import Claim, Problem

_SOLVES_BEFORE_LOADING = 40
"""As many as take the time that a quicker engine needs to load."""


class Solver:
    """The options' engine. If they leave its choice open, a long search turns to a quicker one."""

    def __init__(self, options: Options) -> None:
        self._options, self._session, self.calls = options, Session(options.engine), 0

    def __call__(self, problem: Problem) -> Claim:
        """The engine's claim about `problem`."""
        self.count(1)
        return self._session(problem)

    def count(self, solves: int) -> None:
        """Take note of that many solves."""
        if self.calls < _SOLVES_BEFORE_LOADING <= self.calls + solves:
            self._session = Session(self._options.engine_in_time)
        self.calls += solves

    @property
    def engine(self) -> Engine:
        """The one that is now in use."""
        return self._session.engine


class Question:
    """The options, the model in formulas, and the best rates at single points."""

    def __init__(self, options: Options, solve: Solver | None = None) -> None:
        self.options, self.solve = options, solve or Solver(options)
        self.setting = options.prepare(exact=True, over_range=True)
        self.points = points_of(self.setting)
        self._results: dict[object, RateResult] = {}

    def changed(self, **keywords: Unpack[ModelKeywords]) -> Question:
        """The same question, but for these keywords."""
        return Question(self.options.changed(**keywords), self.solve)

    def in_chosen_measure(self) -> Question:
        """The question about the measure that the search in numbers settles on, at the first point.

        Unless the user names one, that search turns to another where the usual one has no rate.
        """
        measure = self.at(self.points[0]).measure
        if measure == self.setting.measure:
            return self
        other = copy(self)
        other.setting = self.options.changed(measure=measure).prepare(exact=True, over_range=True)
        vars(other).pop("guesses", None)
        return other

    @property
    def is_sublinear(self) -> bool:
        """Whether the first point has a rate, but no linear one."""
        first = self.at(self.points[0])
        return first.proof is not None and first.kind != kind_of(self.setting)

    def draft(self, rate: Scalar, history: int, goal: Goal = "contraction") -> Certificate:
        """A certificate that still lacks its values."""
        # Without a range, irrational numbers are verified as formulas in no symbol.
        timing = None if self.setting.ranges else Timing(ONE, ZERO)
        if timing and not self.setting.system.discrete:
            timing, rate = Timing(exp(rate * T), ZERO), ZERO
        return Certificate(self.setting, rate, history, self.options.psd, {}, goal, timing)

    @property
    def histories(self) -> list[int]:
        """The one that was asked for; or else the least, and the usual one."""
        if self.options.history is not None:
            return [self.options.history]
        return sorted({self.setting.least_history, default_history(self.setting)})

    @cached_property
    def guesses(self) -> list[Guess]:
        """The slowest mode at each of `points`. Empty if there are no modes."""
        try:
            modes = modes_of(self.setting)
            return [slowest(self.setting, modes, point) for point in self.points if modes]
        except TooHard:
            return []

    @property
    def mode_has_the_rate(self) -> bool:
        """Whether the slowest mode's rate may be the best one, to judge by the first point."""
        if not self.guesses:
            return False
        best, own = self.at(self.points[0]).rate, self.guesses[0].value
        gain = 1 - own if self.setting.system.discrete else own
        return best is None or abs(best - own) <= min(5e-6 * own + 1e-7, gain / 100)

    def at(self, point: Point, tol: float = 1e-6, history: int | None = None) -> RateResult:
        """The answer to the same question in numbers."""
        history = None if history == self.histories[-1] else history
        key = (*point.values(), tol, history)
        if key not in self._results:
            options = replace(self._options_at(point), tol=tol)
            if history is not None:
                options = replace(options, history=history)
            self._results[key] = search(options)
            self.solve.count(self._results[key].solves)
        return self._results[key]

    def has_no_rate(self, point: Point) -> bool:
        """Whether that answer is `none`. A constant V for 1/k quickly shows that it is not."""
        if self.is_sublinear and self.setting.system.discrete:
            options = self._options_at(point).changed(measure=self.setting.measure)
            quick = sublinear_rate(candidates_of(options), options.engine)
            self.solve.count(quick.solves)
            if quick.proof is not None:
                return False
        return self.at(point).status == "none"

    def _options_at(self, point: Point) -> Options:
        options = self.options.at_point(point)
        if "f" in (options.keywords.get("classes") or {}):  # Its class must agree with both.
            own = self.setting.specialised(point).constants
            mu, L = (None if c is None else rational(c) for c in map(own.get, CONSTANTS))
            options = options.changed(mu=mu, L=L)
        return replace(options, engine=self.solve.engine)
