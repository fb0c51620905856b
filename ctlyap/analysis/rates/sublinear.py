"""The rate 1/k of a method with constant steps, from V⁺ ≤ V − c·measure."""

import math
from dataclasses import replace

from ctlyap.algebra.numbers import ONE
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.analysis.rates.linear import ruled_out
from ctlyap.analysis.rates.result import RateResult
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session


def sublinear_rate(candidates: Candidates, engine: Engine) -> RateResult:
    """A bound on the last iterate if the measure can be shown to fall, and else on the best."""
    solve = Session(engine)
    solves = 0
    for goal in ("last", "best"):
        these = replace(candidates, goal=goal)
        probe = these.on_face(ONE, solve)
        solves += probe.solves
        certificate = these.proof(ONE, probe.point()) if probe.point else None
        if certificate:
            break
    reason = "no V of this form gives a linear rate, or falls by the measure at each step"
    result = replace(
        ruled_out(candidates.setting, engine, reason), kind="polynomial", solves=solves
    )
    if certificate:
        return replace(
            result,
            status="proved",
            rate=1.0,
            bracket=(1.0, 1.0),
            reason="",
            proof=certificate,
        )
    if probe.verdict == "infeasible":
        return replace(result, bracket=(-math.inf, 0.0))
    reason = f"no V of this form gives a linear rate, and {engine.name} could not decide 1/k"
    return replace(
        result, status="undecided", bracket=(-math.inf, 1.0), converged=False, reason=reason
    )
