"""A small constant for a proof that is already there.

The measure at k = 1, or at t = 0, has a least constant of its own, which no C can beat. The
shortest proof takes V at its first step. If that is far from the least constant, then a larger
floor, a later step and then a second stage are tried.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING
from functools import cached_property, partial
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.digits import number_text, to_digits
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.analysis.rates.constant.first_stage import one_step_earlier, with_second_rate
from ctlyap.analysis.rates.constant.on_quadratics import largest_ratio
from ctlyap.analysis.rates.constant.problems import LargestFloor, LeastBound
from ctlyap.analysis.rates.two_stages import second_rates
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.horizon.run import Run
from ctlyap.builders.rest_runs import method_runs, weighted
from ctlyap.engines.registry import get_engine
from ctlyap.engines.session import Session
from ctlyap.errors import ModelError, TooHard
from ctlyap.model.setting import Setting
from ctlyap.model.signals import Form
from ctlyap.proof.certificate import Certificate, RestBound, RestConstant
from ctlyap.proof.rest_bound import functions_of, least_constant, require_start, runs_of, start_of
from ctlyap.proof.verifier import verify

type _Way = Callable[[int, RestBound], Certificate | None]
"""A proof, from a step and the bound on V there."""


class _Price(NamedTuple):
    """When a longer proof is worth having, in factors of the constant."""

    above_least: float
    """It is not tried if the constant so far is within this of the least one."""
    gain: float
    """It must lower the constant by this much."""


_LARGER_FLOOR = _Price(above_least=7, gain=1.05)
_LATER_STEP = _Price(above_least=7, gain=2)
_SECOND_STAGE = _Price(above_least=10, gain=2)
_MOST_FOR_TWO_STAGES = 200
"""Unknowns of a proof beyond which a second stage takes longer than the search did."""
_MOST_CALLS_IN_CYCLE = 12
"""Each step of a cycle has an SDP of its own, on all the calls before it."""
_SHORT = 4
"""A constant of more characters is rounded up, if that makes it shorter."""


class WithConstant(NamedTuple):
    """The certificate, with a constant from rest; or as it was, and why it has none."""

    certificate: Certificate
    reason: str = ""


def seeks_constant(certificate: Certificate) -> bool:
    """Whether it has a rate for which a missing constant calls for a reason.

    A power of k has its constant from the search for V. A range of parameters has none, which is
    worth saying only to someone who gave `--initial`.
    """
    setting, kind = certificate.setting, certificate.claim[0]
    if setting.system.noise is not None or certificate.rest_bound:
        return False
    if setting.ranges:
        return setting.initial is not None
    return kind == "geometric" if setting.system.discrete else certificate.rate is not None


def with_constant(certificate: Certificate) -> WithConstant:
    """A verified proof of the same rate by the same V, which also bounds the measure from rest.

    Its floor may be larger. Unless V was given, the proof may gain a second stage.
    """
    if not seeks_constant(certificate):
        return WithConstant(certificate)
    try:
        require_start(certificate)
        system = certificate.setting.system
        if system.later and (1 + len(system.later)) * len(system.outputs) > _MOST_CALLS_IN_CYCLE:
            raise ModelError(f"it is sought in cycles of up to {_MOST_CALLS_IN_CYCLE} oracle calls")
        search = _Search(certificate)
        found = search.in_time() if certificate.timing else search.best()
        return WithConstant(found) if found else WithConstant(certificate, search.why_not())
    except (ModelError, TooHard) as error:
        return WithConstant(certificate, str(error).partition("\n")[0])


class _Search:
    """The bounds of proof/rest_bound.py for one V."""

    def __init__(self, certificate: Certificate) -> None:
        self._certificate, self._setting = certificate, certificate.setting
        self._solve = Session(get_engine("native").without_waiting())
        is_small = len(certificate.values) <= _MOST_FOR_TWO_STAGES
        self._starts: dict[int, RestBound | None] = {}
        self._may_add_stage = is_small and not self._setting.given
        sizes = (size for c in self._setting.components.values() for size in (c.L, c.mu))
        self._unit = next((abs(size) for size in sizes if isinstance(size, fmpq) and size), ONE)

    def _least(self, run: Run) -> LeastBound:
        return LeastBound(run, self._unit, self._solve)

    @cached_property
    def _at_once(self) -> LeastBound:
        """The bound on the measure at k = 1, or at t = 0."""
        return self._least(_first_measure(self._setting))

    @cached_property
    def _below(self) -> float:
        """An estimate of the least constant from below: by quadratics, or else by its SDP."""
        least = largest_ratio(_first_measure(self._setting)) or self._at_once.optimum.value or 0.0
        is_method = self._setting.system.discrete
        return least / float(self._certificate.decay) ** 2 if is_method else least

    def best(self) -> Certificate | None:
        """The proof with the least constant, unless a shorter one has nearly as small a one."""
        drafts: list[Certificate] = []
        for way, step, price in self._ways():
            size = _size(drafts[-1]) if drafts else math.inf
            if size > price.above_least * self._below:
                start = self._start(step)
                if (draft := start and way(step, start)) and _size(draft) * price.gain < size:
                    drafts.append(draft)
        return next(filter(_is_proved, map(self._within_cycles, reversed(drafts))), None)

    def _ways(self) -> Iterator[tuple[_Way, int, _Price]]:
        """The proofs to try, shortest first, each with the step at which it takes V."""
        certificate, system = self._certificate, self._setting.system
        steps = [0]
        if system.discrete:
            method = method_runs(self._setting)
            first = method.first_step(certificate.history)
            steps = [first, first + method.period]
        is_staged = certificate.second_rate is not None
        if not is_staged:
            if not self._setting.given:  # The shortest proof has nearly the largest floor.
                yield self._as_it_is, steps[0], _LARGER_FLOOR
            yield self._in_one_stage, steps[0], _LARGER_FLOOR
            yield from ((self._in_one_stage, step, _LATER_STEP) for step in steps[1:])
        if is_staged or self._may_add_stage:
            yield self._with_best_W, steps[0], _SECOND_STAGE
            if system.discrete and not system.later and self._may_add_stage:
                price = _LATER_STEP if is_staged else _SECOND_STAGE
                yield partial(self._with_best_W, longer=True), steps[0], price
            if self._start(steps[0]) is None:
                yield from ((self._with_best_W, step, _SECOND_STAGE) for step in steps[1:])
        if is_staged:
            yield from ((self._with_own_W, step, _SECOND_STAGE) for step in steps)

    def _start(self, step: int) -> RestBound | None:
        """The bound on V at that step."""
        if step not in self._starts:
            self._starts[step] = self._bound_on(functions_of(self._certificate)[0], step)
        return self._starts[step]

    def _bound_on(self, function: Mapping[Unknown, Scalar], step: int) -> RestBound | None:
        run, forms = start_of(self._certificate, step)
        return self._least(replace(run, measure=weighted(forms, function))).proved()

    @cached_property
    def _with_largest_floor(self) -> Certificate:
        own = self._certificate
        found, _ = LargestFloor(own, None, self._unit, self._solve).proved() or (own, [])
        return max(own, found, key=lambda each: rational(each.values[FLOOR]))

    def _as_it_is(self, step: int, start: RestBound) -> Certificate | None:
        return self._draft(self._certificate, step, [start])

    def _in_one_stage(self, step: int, start: RestBound) -> Certificate | None:
        return self._draft(self._with_largest_floor, step, [start])

    def _with_best_W(self, step: int, start: RestBound, longer: bool = False) -> Certificate | None:
        """W need be no smaller at the start than V, so its floor is all there is to improve.

        A `longer` W also holds the step after V's last.
        """
        for s in self._second_rates():
            if (first := with_second_rate(self._certificate, s)) is None:
                break
            first, own_step = (one_step_earlier(first), step + 1) if longer else (first, step)
            level = (*start_of(first, own_step), start.constant)
            if found := LargestFloor(first, level, self._unit, self._solve).proved():
                return self._draft(found[0], own_step, [start, *found[1]])
        return None

    def _with_own_W(self, step: int, start: RestBound) -> Certificate | None:
        bound = self._bound_on(functions_of(self._certificate)[1], step)
        return bound and self._draft(self._certificate, step, [start, bound])

    def _second_rates(self) -> Iterator[fmpq]:
        certificate = self._certificate
        if certificate.second_rate is not None:
            yield rational(certificate.second_rate)
        elif certificate.converges:
            yield from second_rates(rational(certificate.decay), self._setting.system.discrete)

    def in_time(self) -> Certificate | None:
        """The proof of a flow whose V has a weight."""
        from ctlyap.analysis.rates.constant.weight import least_share

        (run,) = runs_of(self._certificate, 0).starts
        share = least_share(self._certificate)
        start = self._least(run).proved()
        found = start and self._draft(self._certificate, 0, [start], share)
        return found if _is_proved(found) else None

    def _draft(
        self, certificate: Certificate, step: int, starts: list[RestBound], least: fmpq = ONE
    ) -> Certificate | None:
        """The proof with all bounds but those within a cycle, which take a solve for each step."""
        runs = runs_of(certificate, step)
        problems = [self._at_once, *map(self._least, runs.early[1:])] if runs.early else []
        early, sign = _all_proved(problems), self._sign(runs.sign)
        if sign is None or early is None:
            return None
        return _with_bounds(
            certificate, RestConstant(ONE, step, tuple(starts), early, (), sign, least)
        )

    def _within_cycles(self, draft: Certificate) -> Certificate | None:
        """The draft with those bounds too."""
        assert draft.rest_bound is not None
        if not self._setting.system.later:
            return draft
        between = _all_proved(map(self._least, runs_of(draft, draft.rest_bound.step).between))
        return _with_bounds(draft, draft.rest_bound._replace(between=between)) if between else None

    def _sign(self, run: Run) -> RestBound | None:
        """That initial ≥ 0, as the bound −initial ≤ B·0."""
        if self._setting.initial in (None, "distance"):
            return RestBound(ONE, {})
        found = self._least(replace(run, initial=Form(), measure=-run.initial)).proved()
        return found and found._replace(constant=ONE)

    def why_not(self) -> str:
        """Why no constant was found."""
        setting, certificate = self._setting, self._certificate
        rest = setting.from_rest.rest
        assert rest is not None
        reason = f"no bound on V at the start in terms of {rest.initial} was found"
        is_exact = all(component.exact for component in setting.components.values())
        if not certificate.timing and is_exact and self._at_once.optimum.is_infeasible:
            when = "k = 1" if setting.system.discrete else "t = 0"
            reason = f"at {when} the measure is not bounded in terms of {rest.initial}"
        if setting.initial is None and _has_constant_in_value(certificate):
            reason += "; `--initial value` gives a constant"
        return reason


def _all_proved(problems: Iterable[LeastBound]) -> tuple[RestBound, ...] | None:
    found = [problem.proved() for problem in problems]
    return tuple(filter(None, found)) if all(found) else None


def _with_bounds(certificate: Certificate, bounds: RestConstant) -> Certificate:
    """With the constant that they give."""
    constant = least_constant(certificate, bounds)
    rounded = to_digits(constant, 3, ROUND_CEILING)
    if len(number_text(constant)) > max(_SHORT, len(number_text(rounded))):
        constant = rounded
    return replace(certificate, rest_bound=bounds._replace(constant=constant))


def _is_proved(certificate: Certificate | None) -> bool:
    return certificate is not None and verify(certificate).status == "proved"


def _size(certificate: Certificate | None) -> float:
    return float(certificate.constant) if certificate and certificate.constant else math.inf


def _first_measure(setting: Setting) -> Run:
    if setting.system.discrete:
        return method_runs(setting).measure(1)
    from ctlyap.proof.flow_at_rest import flow_run

    return flow_run(setting).measure()


def _has_constant_in_value(certificate: Certificate) -> bool:
    """Whether the same V gives a constant in terms of the initial value."""
    setting = certificate.setting
    assert setting.again is not None
    with suppress(ModelError):
        other = setting.again(initial="value", measure=setting.measure)
        return not with_constant(replace(certificate, setting=other)).reason
    return False
