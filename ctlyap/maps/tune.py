"""The parameters with the best proved rate.

The rate has kinks, and the best point usually lies on one. So a spread of samples is followed by
Nelder-Mead, which starts afresh whenever its simplex has collapsed onto a ridge.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
from scipy import optimize

from ctlyap.analysis.asking import Asked
from ctlyap.analysis.rate import Inquiry
from ctlyap.analysis.result import RateResult
from ctlyap.analysis.trail import Trail
from ctlyap.lmi.cone import Floats
from ctlyap.maps.cells import at_point
from ctlyap.maps.varied import fixed_constants, many_times, require_sense
from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import Number
from ctlyap.model.scalars import constant
from ctlyap.model.setting import ModelLike
from ctlyap.model.syntax import plain_name
from ctlyap.proof.text import field_line

_NO_RATE = 1000.0
_MOST_NAMES = 8


@dataclass(frozen=True)
class TuneResult(RateResult):
    """The rate at the best parameters that were found. That none are better is not proved."""

    parameters: Mapping[str, float] = field(default_factory=dict)
    evaluations: int = 0

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value:.12g}" for name, value in self.parameters.items())
        line = field_line("tuned", f"{values}, the best of {self.evaluations} points")
        return super().__str__() + f"\n{line}" * (self.status == "proved")

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "parameters": dict(self.parameters),
            "evaluations": self.evaluations,
        }


class _Landscape:
    """A loss on the unit cube, which remembers every rate that it proved."""

    def __init__(self, inquiry: Inquiry, names: list[str], ends: Floats) -> None:
        self.inquiry, self.names, self.ends = inquiry, names, ends
        self.log = (ends[0] > 0) & (ends[1] > 100 * ends[0])
        self.seen: dict[tuple[float, ...], float] = {}
        self.best: tuple[float, Floats] = math.inf, np.full(len(names), 0.5)
        self.result: RateResult | None = None
        self.undecided, self._trail = 0, Trail()

    def values(self, u: Floats) -> tuple[float, ...]:
        (low, high), log = self.ends, self.log
        ratio = np.where(log, high, 1) / np.where(log, low, 1)
        x = np.where(log, low * ratio**u, low + (high - low) * u)
        return tuple(np.clip([float(f"{value:.11g}") for value in x], low, high).tolist())

    def __call__(self, u: Floats) -> float:
        """Outside the cube, the loss at its nearest point plus the distance."""
        inside = np.clip(u, 0, 1)
        values = self.values(inside)
        if values not in self.seen:
            self.seen[values] = self._loss(values, inside)
        return self.seen[values] + float(np.abs(u - inside).sum())

    def _loss(self, values: tuple[float, ...], u: Floats) -> float:
        try:
            result = at_point(self.inquiry, self.names, values).answer(self._trail.at(values))
        except ModelError:
            return _NO_RATE
        self.undecided += result.status == "undecided"
        loss = _NO_RATE
        if result.rate is not None:
            speed = 1 - result.rate if result.kind == "geometric" else result.rate
            loss = -math.log(max(speed, 1e-200)) + 500 * (result.kind == "polynomial")
        if loss < self.best[0]:
            self.best, self.result = (loss, u), result
        return loss


def tune(
    model: ModelLike,
    over: Mapping[str, tuple[Number | str, Number | str] | str],
    *,
    psd: bool = False,
    history: int | None = None,
    tol: float = 1e-7,
    **asked: Unpack[Asked],
) -> TuneResult:
    """Find the parameters with the best proved rate, each within its range (LO, HI) in `over`.

    The other arguments are those of `best_rate`.
    """
    inquiry = many_times(model, asked, psd, history, False, tol)
    names, known = [plain_name(name) for name in over], fixed_constants(inquiry)
    spans = [span.split(":") if isinstance(span, str) else list(span) for span in over.values()]
    if not 0 < len(set(names)) == len(names) <= _MOST_NAMES or set(map(len, spans)) != {2}:
        raise ModelError(f"give --over NAME=LO:HI for 1 to {_MOST_NAMES} different parameters")
    ends = np.array(
        [[float(constant(e, n, known)) for e in s] for n, s in zip(names, spans, strict=True)]
    ).T
    if (ends[0] >= ends[1]).any():
        raise ModelError("a range must run from a lower to a higher value")
    landscape, rng = _Landscape(inquiry, names, ends), np.random.default_rng(0)
    samples = _samples(rng, len(names))
    require_sense(inquiry, names, map(landscape.values, samples))
    losses: list[float] = []
    for u in samples:
        losses.append(landscape(u))
        if len(losses) >= 20 * len(names) and sum(loss < _NO_RATE for loss in losses) > 3 * len(
            names
        ):
            break
    if landscape.best[0] < _NO_RATE:
        _descend(landscape, samples[np.argsort(losses)[:3]], rng, tol)
    result = landscape.result or at_point(inquiry, names, landscape.values(samples[0])).answer()
    parameters = dict(zip(names, landscape.values(landscape.best[1]), strict=True))
    if result.status != "proved":
        reason = f"none of {len(landscape.seen)} points in the ranges has a proved rate"
        result, parameters = (
            replace(result, status="undecided" if landscape.undecided else "none", reason=reason),
            {},
        )
    fields = {name: getattr(result, name) for name in RateResult.__dataclass_fields__}
    return TuneResult(**fields, parameters=parameters, evaluations=len(landscape.seen))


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
        before = landscape.best[0]
        simplex(landscape.best[1], 0.1 / 10 ** (round_ % 3), 3 * tol)
        idle = idle + 1 if before - landscape.best[0] < 30 * tol else 0
        if idle >= size - 1:
            break
