"""The best rate that a Lyapunov function proves."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from flint import fmpq

from ctlyap.analysis.quadratics import worst_quadratic
from ctlyap.builders.build import build, default_history
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.family import to_family
from ctlyap.engines.choice import engine_for_search
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.lmi.bisection import search
from ctlyap.lmi.probe import Probe, Prober, exact_value
from ctlyap.model.errors import ModelError
from ctlyap.model.numbers import Number, short
from ctlyap.model.setting import Classes, Measure, ModelLike, Parameters, Setting, prepare
from ctlyap.proof.certificate import Certificate, Kind, kind_of
from ctlyap.proof.text import Lyapunov, bound_of, decimal_text, field_line, lyapunov_of, statement
from ctlyap.proof.verifier import verify


@dataclass(frozen=True)
class RateResult:
    """What is known about a model's rate."""

    status: Literal["proved", "none", "undecided"]
    kind: Kind
    measure: Measure
    at: str
    rate: float | None
    """The proved end of the bracket, rounded to the safe side."""
    bracket: tuple[float, float]
    """The best rate of any Lyapunov function of the family lies in here."""
    converged: bool
    tight: bool
    """Whether a member of the class is known to attain the rate, within the tolerance."""
    engine: str
    solves: int
    reason: str = ""
    certificate: Certificate | None = None
    trace: tuple[Probe, ...] = field(default=(), repr=False)

    @cached_property
    def lyapunov(self) -> Lyapunov | None:
        """The function that proves the rate."""
        return lyapunov_of(self.certificate) if self.certificate else None

    @cached_property
    def bound(self) -> str | None:
        """The inequality that is proved."""
        return bound_of(self.certificate) if self.certificate else None

    def __str__(self) -> str:
        """The report that `ctlyap rate` prints."""
        if self.certificate is None:
            return f"{self.status}: {self.reason}"
        low, high = self.bracket
        width = "" if self.converged else f", wider than asked: {self.engine} could decide no more"
        search = f"the best rate of any such V is in [{low:.12g}, {high:.12g}]{width}"
        return "\n".join(
            [
                f"proved: {self.kind} rate {decimal_text(self.certificate.rate)}",
                statement(self.certificate),
                field_line("search", f"{search} ({self.engine}, solves: {self.solves})"),
                *([field_line("tight", self.reason)] if self.tight else []),
            ]
        )

    def to_json(self) -> dict[str, Any]:
        """The result as plain data, with None for an infinite end of the bracket."""
        names = ("status", "kind", "measure", "at", "rate", "converged", "tight", "engine")
        return {name: getattr(self, name) for name in (*names, "solves", "reason", "bound")} | {
            "bracket": [end if math.isfinite(end) else None for end in self.bracket],
            "lyapunov": self.lyapunov and str(self.lyapunov),
            "trace": [
                {"rate": p.value, "verdict": p.verdict, "solves": p.solves} for p in self.trace
            ],
        }


def best_rate(
    model: ModelLike,
    *,
    mu: Number | str | None = None,
    L: Number | str | None = None,
    classes: Classes | None = None,
    params: Parameters | None = None,
    measure: Measure | None = None,
    at: str | None = None,
    psd: bool = False,
    engine: str | Engine = "auto",
    tol: float = 1e-7,
    **engine_options: Any,
) -> RateResult:
    """Find the best rate of a flow or method, and prove it in exact arithmetic.

    `model` is a catalogue name, equations, a file of them or a `Model`. The class is F(mu, L), by
    default with mu = 0 and L infinite, or `classes["f"]`. The rate is about `measure` (by default
    f − f*) at the variable `at` (by default the first gradient's point). `psd` asks for P ⪰ 0 and
    nonnegative weights. `tol` is the bracket's relative width. Other options go to the engine.
    """
    if not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ModelError(f"tol must lie between 0 and 1, but is {tol}")
    setting = prepare(model, mu=mu, L=L, classes=classes, params=params, measure=measure, at=at)
    return _search(setting, bool(psd), engine_for_search(engine, **engine_options), tol)


def _width(discrete: bool, tol: float) -> Callable[[float], float]:
    if discrete:
        return lambda rate: min(tol * max(rate, 0.01), abs(1 - rate) / 1000)
    return lambda rate: tol * abs(rate)


def _search(setting: Setting, psd: bool, engine: Engine, tol: float) -> RateResult:
    discrete = setting.system.discrete
    width, useless = _width(discrete, tol), float(discrete)
    about: dict[str, Any] = {
        "kind": kind_of(setting),
        "measure": setting.measure,
        "at": setting.at,
        "engine": engine.name,
    }
    quadratic = worst_quadratic(setting, width)
    witness = f"{setting.function} = {short(quadratic.curvature)}*|x|^2/2"
    nothing = (1.0, math.inf) if discrete else (-math.inf, 0.0)
    if not quadratic.converges:
        reason = f"the model does not converge on {witness}"
        if not quadratic.curvature:
            reason = f"with mu = 0, ever flatter quadratics leave no {about['kind']} rate"
        return RateResult(
            "none",
            rate=None,
            bracket=nothing,
            converged=True,
            tight=False,
            solves=0,
            reason=reason,
            **about,
        )

    history = default_history(setting)
    inequalities = build(setting, history, psd)
    proved: list[Certificate] = []

    def accept(probe: Probe) -> bool:
        if probe.value == useless or probe.point is None:
            return probe.value == useless
        values = dict(zip(inequalities.template.unknowns, probe.point(), strict=True))
        certificate = Certificate(
            setting, exact_value(probe.value), history, psd, _normalised(values)
        )
        if verify(certificate).status == "proved":
            proved.append(certificate)
        return bool(proved)

    prober = Prober(to_family(setting, inequalities), Session(engine), engine.tolerance)
    bound = quadratic.rate if math.isfinite(quadratic.rate) else None
    found = search(prober, width, maximise=not discrete, bound=bound, least=useless, accept=accept)
    about |= {"solves": found.solves, "trace": found.trace}
    if proved:
        rate = proved[0].safe_rate
        tight = abs(rate - quadratic.rate) <= width(rate)
        return RateResult(
            "proved",
            rate=rate,
            bracket=(found.beyond, rate) if discrete else (rate, found.beyond),
            converged=found.converged,
            tight=tight,
            reason=f"{witness} attains it" if tight else "",
            certificate=proved[0],
            **about,
        )
    about |= {"rate": None, "tight": False}
    if found.beyond == useless and any(probe.verdict == "infeasible" for probe in found.trace):
        reason = "a checked ray shows that no Lyapunov function of this form decreases"
        return RateResult("none", bracket=nothing, converged=True, reason=reason, **about)
    bracket = (found.beyond, math.inf) if discrete else (-math.inf, found.beyond)
    reason = f"{engine.name} could neither find a Lyapunov function nor rule one out"
    if math.isfinite(found.beyond):
        reason += f"; no rate better than {short(found.beyond)} can be proved"
    return RateResult("undecided", bracket=bracket, converged=False, reason=reason, **about)


def _normalised(values: dict[Unknown, fmpq]) -> dict[Unknown, fmpq]:
    """The same proof, scaled so that V's largest weight (or else entry of P) is 1."""
    largest = (
        max((abs(v) for unknown, v in values.items() if unknown.group == group), default=0)
        for group in ("weights", "P", FLOOR.group)
    )
    scale = next(filter(None, largest), 1)
    return {unknown: value / scale for unknown, value in values.items()}
