"""Multipliers for a given V when every coefficient is rational."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from flint import fmpq

from ctlyap.algebra.numbers import ONE, ZERO, as_printed
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.analysis.rates.linear import bracket_width
from ctlyap.analysis.verification.claims import GAIN, GivenClaim, MultiplierLmi
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.engines.session import Session
from ctlyap.lmi.asymptotic import (
    ANCHOR,
    inequality,
)
from ctlyap.lmi.bisection import search
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Memory, Solve
from ctlyap.lmi.probe import Probe, Prober
from ctlyap.sdp.problem import usable

type Found = dict[Unknown, Scalar]

_TOL = 1e-7


def multipliers(table: MultiplierLmi, gain: fmpq, solve: Solve) -> Found | None:
    """Short exact multipliers that meet the condition with this gain."""
    for lmi in (attempt.lmi(gain) for attempt in table.attempts()):
        face = decide(lmi, solve)
        if face.verdict == "feasible" and (point := face.point(solve)):
            return table.solution(lmi, point)
    return None


def _recentred(table: MultiplierLmi, solve: Session, gaining: bool) -> tuple[fmpq, Found] | None:
    """Some gain and its multipliers, where V is so near the best that floats lose the margin."""
    if not table.size:
        return None
    probe = Prober(table.family(gaining), solve, solve.engine.tolerance, Memory())(1.0)
    if probe.point is None:
        return None
    one, gain, *values = probe.point()
    return gain / one, {u: value / one for u, value in zip(table.multipliers, values, strict=True)}


def decrease(claim: GivenClaim, solve: Session) -> Found | None:
    """Multipliers that show that V falls at the claim's rate."""
    found = multipliers(claim.tables[1], ZERO, solve)
    if found is None and (recentred := _recentred(claim.tables[1], solve, gaining=False)):
        return recentred[1]
    return found


def _largest_gain(table: MultiplierLmi, solve: Solve, limit: fmpq | None = None) -> float:
    """An estimate, or 0 if there is none. It is sought on the LMI's face, where engines do well."""
    lmi = table.lmi()
    if limit is not None:
        lmi.constraints.append(inequality({ANCHOR: limit, GAIN: -ONE}))
    leading = decide(lmi, solve).leading
    if leading is None:
        return 0.0
    form = lmi.reduced({GAIN: ONE})
    gains = np.array([float(form.get(k, ZERO)) for k in leading.variables])
    gains *= leading.units / leading.units[0]
    basis = leading.basis() if gains[1:].any() else None
    if basis is None:
        return float(gains[0])
    c = gains[1:] @ basis.to_variables
    claim = solve(leading.problem(-c / np.abs(c).max(), basis))
    x = usable(claim.x, len(c))
    return 0.0 if x is None or claim.status == "unbounded" else float(gains[0] + c @ x)


def _best_gain(
    table: MultiplierLmi,
    gain_at: Callable[[fmpq], fmpq],
    estimate: float,
    solve: Solve,
    is_factor: bool,
) -> tuple[fmpq, Found] | None:
    """The best value near an estimate whose gain is positive and has multipliers; and those.

    That is the largest value, or the smallest if it `is_factor` of a method. Unless it is a simple
    rational, it lies on the grid that rates are reported on.
    """
    found: dict[fmpq, Found | None] = {}

    def has_multipliers(value: fmpq) -> bool:
        if value >= 0 and gain_at(value) > 0:
            found[value] = multipliers(table, gain_at(value), solve)
        return found.get(value) is not None

    def probe(value: float) -> Probe:
        exact = as_printed(value)
        is_known = gain_at(exact) <= 0  # No better than the claim.
        return Probe(value, "feasible" if is_known or has_multipliers(exact) else "infeasible")

    fine = bracket_width(is_factor, _TOL)
    scale = min(1, 100 * abs(1 - estimate)) if is_factor else abs(estimate)
    if not scale:
        return None
    value = near(estimate, scale * 1e-6)
    is_simple = value.p * value.q < 100_000 or value.p < 100
    if not (is_simple and has_multipliers(value)):
        best = search(
            probe,
            # Far from the estimate floats have failed, and many digits would not repay the solves.
            lambda value: max(fine(value), abs(value - estimate) / 4),
            maximise=not is_factor,
            least=estimate + scale / 2 if is_factor else estimate / 2,
            guess=estimate,
            on_grid=True,
        ).best
        if best is None:
            return None
        value = as_printed(best.value)
    own = found.get(value)
    return None if own is None else (value, own)


def positivity(claim: GivenClaim, solve: Session, bounding: bool) -> Found | None:
    """Multipliers that show V ≥ floor·measure, with nearly the largest floor if `bounding`."""
    table = claim.tables[0]
    best = _largest_gain(table, solve) if bounding else 0
    if best > 0 and (
        largest := _best_gain(table, lambda floor: floor, best, solve, is_factor=False)
    ):
        floor, own = largest
        return own | {FLOOR: floor}
    found = multipliers(table, ZERO, solve)
    if (bounding or found is None) and (recentred := _recentred(table, solve, bounding)):
        floor, own = recentred
        if bounding and floor:
            return own | {FLOOR: floor}
        if found is None:
            found = own
    return None if found is None else found | {FLOOR: ZERO}


def fastest(claim: GivenClaim, solve: Solve) -> tuple[GivenClaim, Found] | None:
    """The claim with nearly the best rate that V gives, if that is better, and its multipliers."""
    table, discrete, decay = claim.tables[1], claim.setting.system.discrete, rational(claim.decay)
    if discrete and not decay:
        return None
    power = 2 * (1 + len(claim.setting.system.later))

    def gain_at(rate: fmpq) -> fmpq:
        return decay**power - rate**power if discrete else rate - decay

    gain = _largest_gain(table, solve, decay**power if discrete else None)
    if not gain > 0:
        return None
    if discrete:
        estimate = max(0.0, float(decay**power) - gain) ** (1 / power)
    else:
        estimate = float(decay) + gain
    best = _best_gain(table, gain_at, estimate, solve, is_factor=discrete)
    return best and (replace(claim, decay=best[0]), best[1])
