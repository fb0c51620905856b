"""Multipliers for a given V when every coefficient is rational."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near
from ctlyap.analysis.verification.claims import FIXED, GAIN, Claim, Table
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.engines.session import Session
from ctlyap.lmi.asymptotic import (
    inequality,
)
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Memory, Solve, orthonormalise
from ctlyap.lmi.probe import Prober
from ctlyap.sdp.problem import Problem, usable

Found = dict[Unknown, Any]


def multipliers(table: Table, gain: fmpq, solve: Solve) -> Found | None:
    """Short exact multipliers that meet the condition with this gain."""
    for lmi in (attempt.lmi(gain) for attempt in table.attempts()):
        face = decide(lmi, solve)
        if point := face.verdict == "feasible" and face.point(solve):
            return table.solution(lmi, point)
    return None


def _recentred(table: Table, solve: Session, gaining: bool) -> tuple[fmpq, Found] | None:
    """Some gain and its multipliers, where V is so near the best that floats lose the margin."""
    if not table.size:
        return None
    probe = Prober(table.family(gaining), solve, solve.engine.tolerance, Memory())(1.0)
    if probe.point is None:
        return None
    one, gain, *values = probe.point()
    return gain / one, {u: value / one for u, value in zip(table.multipliers, values, strict=True)}


def decrease(claim: Claim, solve: Session) -> Found | None:
    """Multipliers that show that V falls at the claim's rate."""
    found = multipliers(claim.tables[1], ZERO, solve)
    if found is None and (thin := _recentred(claim.tables[1], solve, gaining=False)):
        return thin[1]
    return found


def _largest_gain(table: Table, solve: Solve, limit: fmpq | None = None) -> float:
    """An estimate, or 0 if there is none. It is sought on the LMI's face, where engines do well."""
    lmi = table.lmi()
    lmi.constraints += [] if limit is None else [inequality({FIXED: limit, GAIN: -ONE})]
    leading = decide(lmi, solve).leading
    if leading is None:
        return 0.0
    form = lmi.reduced({GAIN: ONE})
    gains = np.array([float(form.get(k, ZERO)) for k in leading.variables])
    gains *= leading.units / leading.units[0]
    basis = orthonormalise(leading.A[:, 1:]) if gains[1:].any() else None
    if basis is None:
        return float(gains[0])
    c = gains[1:] @ basis.to_variables
    claim = solve(Problem(-c / np.abs(c).max(), basis.Q, leading.A[:, 0].copy(), leading.cone))
    x = usable(claim.x, len(c))
    return 0.0 if x is None or claim.status == "unbounded" else float(gains[0] + c @ x)


def _approaching(best: float, step: float) -> Iterator[fmpq]:
    """The simple rational that `best` may be; then short decimals, further off by each `step`."""
    simple = near(best, abs(step) * 1e-6)
    if simple.p * simple.q < 100_000 or simple.p < 100:
        yield simple
    for share in (2e-8, 1e-7, 1e-6, 1e-4, 1e-2, 0.5):
        unit = fmpq(10) ** math.floor(math.log10(abs(step) * share))
        yield unit * round((best + step * share) / float(unit))


def positivity(claim: Claim, solve: Session, bounding: bool) -> Found | None:
    """Multipliers that show V ≥ floor·measure, with nearly the largest floor if `bounding`."""
    table = claim.tables[0]
    best = _largest_gain(table, solve) if bounding else 0
    for floor in _approaching(best, -best) if best > 0 else ():
        if floor > 0 and (found := multipliers(table, floor, solve)) is not None:
            return found | {FLOOR: floor}
    found = multipliers(table, ZERO, solve)
    if (bounding or found is None) and (thin := _recentred(table, solve, bounding)):
        floor, recentred = thin
        if bounding and floor:
            return recentred | {FLOOR: floor}
        if found is None:
            found = recentred
    return None if found is None else found | {FLOOR: ZERO}


def fastest(claim: Claim, solve: Solve) -> tuple[Claim, Found] | None:
    """The claim with nearly the best rate that V gives, if that is better, and its multipliers."""
    table, discrete, decay = claim.tables[1], claim.setting.system.discrete, claim.decay
    if discrete and not decay:
        return None
    power = 2 * (1 + len(claim.setting.system.later))
    gain = _largest_gain(table, solve, decay**power if discrete else None)
    best = max(0, float(decay**power) - gain) ** (1 / power) if discrete else float(decay) + gain
    step = min(1, 100 * abs(1 - best)) if discrete else -best
    for rate in _approaching(best, step) if gain > 0 and step else ():
        gain = decay**power - rate**power if discrete else rate - decay
        if rate >= 0 and gain > 0 and (found := multipliers(table, gain, solve)) is not None:
            return replace(claim, decay=rate), found
    return None
