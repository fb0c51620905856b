"""The parameters with the best proved rate.

The rate has kinks, and the best point usually lies on one. So a spread of samples is followed by
Nelder-Mead, which starts afresh whenever its simplex has collapsed onto a ridge.

Many points may share the best power of a polynomial rate. A second descent then looks among those
for the least constant. After N steps there is no rate, and the constant is all that counts.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from scipy import optimize

from ctlyap.algebra.numbers import Number
from ctlyap.analysis.bounds.schedule import exponents
from ctlyap.analysis.horizon.answer import least_constant, undecided_constant
from ctlyap.analysis.horizon.result import HorizonResult
from ctlyap.analysis.limits import Offer
from ctlyap.analysis.options import Keywords, Options
from ctlyap.analysis.rates.result import RateResult
from ctlyap.analysis.rates.search import search, undecided
from ctlyap.analysis.rates.warm_start import WarmStart
from ctlyap.engines.watch import current
from ctlyap.errors import ModelError
from ctlyap.language.grammar import plain_name
from ctlyap.language.scalars import constant
from ctlyap.maps.cells import at_point, counts_steps
from ctlyap.maps.varied import (
    fixed_constants,
    options_after_steps,
    options_for_loop,
    require_valid_somewhere,
)
from ctlyap.model.setting import ModelLike
from ctlyap.proof.text import field_line
from ctlyap.sdp.cone import Floats

_NO_RATE = 1000.0
_ONLY_POLYNOMIAL = 500.0
"""Added to the loss of a polynomial rate, so that any linear rate beats it."""
_MOST_NAMES = 8
_STEPS_IN_RANGE = 30
_CONSTANT_TOL = 1e-3
_EXPONENT_DIGITS = 3
"""A power of t is handled through a root of it, whose degree must stay small."""


@dataclass(frozen=True)
class TuneResult(RateResult):
    """The rate at the best parameters that were found. That none are better is not proved."""

    parameters: Mapping[str, float] = field(default_factory=dict)
    evaluations: int = 0

    def __str__(self) -> str:
        if self.status != "proved":
            return super().__str__()
        values = ", ".join(f"{name} = {value:.12g}" for name, value in self.parameters.items())
        tuned = f"{values}, the best of {self.evaluations} points"
        if self.kind == "polynomial":
            tuned += " by their power, and then their constant from rest"
        return f"{super().__str__()}\n{field_line('tuned', tuned)}"

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "parameters": dict(self.parameters),
            "evaluations": self.evaluations,
        }


@dataclass(frozen=True)
class TunedConstant(TuneResult, HorizonResult):
    """The constant after N steps at the best parameters that were found."""


def _tuned(result: RateResult, parameters: Mapping[str, float], evaluations: int) -> TuneResult:
    kind = TunedConstant if isinstance(result, HorizonResult) else TuneResult
    own = {each.name: getattr(result, each.name) for each in fields(result)}
    own = {name: value for name, value in own.items() if name in kind.__dataclass_fields__}
    return kind(**own, parameters=parameters, evaluations=evaluations)


def _undecided(options: Options) -> RateResult:
    has_steps = options.keywords.get("steps") is not None
    return undecided_constant(options) if has_steps else undecided(options)


class _Landscape:
    """A loss on the unit cube, which remembers every rate that it proved."""

    def __init__(
        self, options: Options, names: list[str], ends: Floats, offer: Offer[TuneResult]
    ) -> None:
        self.options, self.names, self.ends, self._offer = options, names, ends, offer
        self.log = (ends[0] > 0) & (ends[1] > 100 * ends[0])
        """The ranges that are searched on a logarithmic scale."""
        self.results: dict[tuple[float, ...], RateResult | None] = {}
        self.best_loss = math.inf
        self.best_point: Floats = np.full(len(names), 0.5)
        self._losses: dict[tuple[float, ...], float] = {}
        self._power: float | None = None
        self._warm: WarmStart | None = WarmStart()
        self._searches = 0
        self._in_k = False
        """Whether each point needs a search for a V in k, which is slow in long numbers."""
        in_exponents = exponents(options.model, options.params)
        self._coarse = np.isin(names, [] if options.discrete else in_exponents)

    def values(self, u: Floats) -> tuple[float, ...]:
        """The parameters at a point of the cube, as short decimals."""
        (low, high), log = self.ends, self.log
        ratio = np.where(log, high, 1) / np.where(log, low, 1)
        x = np.where(log, low * ratio**u, low + (high - low) * u)
        x = np.where(self._coarse, x.round(_EXPONENT_DIGITS), x)
        if self._in_k:
            resolution = np.where(log, x, high - low) / _STEPS_IN_RANGE
            unit = 10 ** np.floor(np.log10(resolution))
            x = np.where((u > 0) & (u < 1), (x / unit).round() * unit, x)
        return tuple(np.clip([float(f"{value:.11g}") for value in x], low, high).tolist())

    def __call__(self, u: Floats) -> float:
        """Outside the cube, the loss at its nearest point plus the distance."""
        inside = np.clip(u, 0, 1)
        values = self.values(inside)
        if values not in self._losses:
            self._losses[values] = loss = self._loss(self._result(values))
            if loss < min(self.best_loss, _NO_RATE):
                self.best_loss, self.best_point = loss, inside
                if self._offer:
                    self._offer(self.answer())
        return self._losses[values] + float(np.abs(u - inside).sum())

    def _result(self, values: tuple[float, ...]) -> RateResult | None:
        if values not in self.results:
            self._searches += 1
            try:
                here = at_point(self.options, self.names, values)
                self.results[values] = found = replace(self._search(here, values), trace=())
                self._in_k |= bool(found.proof and found.proof.stepwise)
            except ModelError:
                self.results[values] = None
        return self.results[values]

    def _search(self, here: Options, values: tuple[float, ...]) -> RateResult:
        if here.keywords.get("steps") is None:
            return search(here, warm=self._warm.at(values) if self._warm else None)
        return least_constant(here).without_run()

    def _loss(self, result: RateResult | None) -> float:
        if isinstance(result, HorizonResult) and result.constant is not None:
            return math.log(max(result.constant, 1e-300))
        if result is None or result.rate is None or result.proof is None:
            return _NO_RATE
        if self._power is None:
            speed = 1 - result.rate if result.kind == "geometric" else result.rate
            loss = -math.log(max(speed, 1e-200))
            return loss + _ONLY_POLYNOMIAL if result.kind == "polynomial" else loss
        if result.kind != "polynomial" or result.rate < self._power:
            return _NO_RATE
        if result.proof.stepwise:
            return math.log(result.constant) if result.constant else _NO_RATE - 1
        from ctlyap.illustrate.from_rest import constant_from_rest

        return min(math.log(constant_from_rest(result.proof, self.options.engine)), _NO_RATE - 1)

    def prove_constants(self, measure: str, u: Floats) -> None:
        """From now on each point gets a V in k and its constant, if that works at this one."""
        options = self.options.changed(measure=measure)
        if search(at_point(options, self.names, self.values(u))).constant is None:
            return
        assert self._power is not None
        self.options, self._warm, self._in_k, self.results = options, None, True, {}
        self.rank_by_constant(self._power)

    def rank_by_constant(self, power: float) -> None:
        """From now on the loss is the constant's logarithm, wherever the rate is that power."""
        self._power = power
        self._losses = {}
        self.best_loss = math.inf
        self(self.best_point)

    def answer(self) -> TuneResult:
        """The result at the best point so far."""
        values, count = self.values(self.best_point), self._searches
        if self.best_loss < _NO_RATE and (result := self.results[values]):
            return _tuned(result, dict(zip(self.names, values, strict=True)), count)
        sought = "rate" if self.options.keywords.get("steps") is None else "constant"
        reason = f"none of {count} points in the ranges has a proved {sought}"
        reason += ", which rules out no other"
        return _tuned(_undecided(self.options).noting(reason), {}, count)


def tune(
    model: ModelLike,
    over: Mapping[str, tuple[Number | str, Number | str] | str],
    *,
    psd: bool = False,
    history: int | None = None,
    tol: float = 1e-7,
    **keywords: Unpack[Keywords],
) -> TuneResult:
    """Find the parameters with the best proved rate, each within its range (LO, HI) in `over`.

    Among equal powers of a polynomial rate, the best has the least constant from rest. With
    `steps`, it has the least constant after that many steps. The other arguments are those of
    `best_rate`.
    """
    options = replace(options_for_loop(model, keywords), psd=bool(psd), history=history, tol=tol)
    names = [plain_name(name) for name in over]
    known = fixed_constants(options)
    spans = [span.split(":") if isinstance(span, str) else list(span) for span in over.values()]
    are_distinct = len(set(names)) == len(names)
    if not (are_distinct and 0 < len(names) <= _MOST_NAMES and all(len(s) == 2 for s in spans)):
        raise ModelError(f"give --over NAME=LO:HI for 1 to {_MOST_NAMES} different parameters")
    named = zip(names, spans, strict=True)
    ends = np.array([[float(constant(end, name, known)) for end in span] for name, span in named]).T
    if (ends[0] >= ends[1]).any():
        raise ModelError("a range must run from a lower to a higher value")
    if "steps" in names and counts_steps(options):
        raise ModelError("steps cannot be tuned: give a number with --steps, or sweep over it")
    options = replace(options, used=known.used)
    if keywords.get("steps") is not None:
        options = options_after_steps(options, keywords)
    nothing = partial(_tuned, _undecided(options), {}, 0)
    return options.answered(partial(_tune, names=names, ends=ends), nothing)


def _tune(options: Options, offer: Offer[TuneResult], names: list[str], ends: Floats) -> TuneResult:
    landscape = _Landscape(options, names, ends, offer)
    rng = np.random.default_rng(0)
    samples = _samples(rng, len(names))
    landscape.options = require_valid_somewhere(options, names, map(landscape.values, samples))
    losses: list[float] = []
    for u in samples:
        losses.append(landscape(u))
        proved = sum(loss < _NO_RATE for loss in losses)
        if len(losses) >= 20 * len(names) and proved > 3 * len(names):
            break
        if (watch := current.get()) and watch.has_given_up:
            return landscape.answer()
    if landscape.best_loss >= _NO_RATE:
        return landscape.answer()
    _descend(landscape, samples[np.argsort(losses)[:3]], rng, options.tol)
    best = landscape.answer()
    if best.kind == "polynomial" and best.rate is not None:
        starts = np.vstack([landscape.best_point, samples[: len(losses)]])
        landscape.rank_by_constant(best.rate * (1 - options.tol))
        starts = starts[np.argsort(list(map(landscape, starts)))[:2]]
        if best.proof and not best.proof.stepwise and options.discrete:
            landscape.prove_constants(best.measure, starts[0])
        _descend(landscape, starts, rng, _CONSTANT_TOL)
    return landscape.answer()


def _samples(rng: np.random.Generator, size: int) -> Floats:
    """Points of the unit cube. Later ones crowd towards its faces, where thin regions lie."""
    samples = rng.random((200 * size, size))
    crowded = samples ** (1 + np.linspace(0, 12, len(samples))[:, None] * rng.random(samples.shape))
    return np.where(rng.random(samples.shape) < 0.3, 1 - crowded, crowded)


def _descend(landscape: _Landscape, starts: Floats, rng: np.random.Generator, tol: float) -> None:
    size = starts.shape[1]

    def simplex(start: Floats, radius: float, accuracy: float) -> None:
        directions = np.linalg.qr(rng.normal(size=(size, size)))[0]
        reach = radius * np.clip(4 * np.minimum(start, 1 - start), 0.02, 1)
        corners = np.vstack([start, start + directions * reach])
        options = {
            "initial_simplex": corners,
            "fatol": accuracy,
            "xatol": 1.0 if size > 1 else accuracy,
            "maxfev": 120 * size,
        }
        optimize.minimize(landscape, start, method="Nelder-Mead", options=options)  # type: ignore[call-overload]

    for start in starts:
        simplex(start, 0.15, 1e-2)
    idle = 0
    for round_ in range(6 * size):
        before = landscape.best_loss
        simplex(landscape.best_point, 0.1 / 10 ** (round_ % 3), 3 * tol)
        idle = idle + 1 if before - landscape.best_loss < 30 * tol else 0
        if idle >= size - 1:
            break
