"""What a certificate says about the measure along one run. It is NaN where nothing is said."""

import math
from dataclasses import replace

import numpy as np
from flint import arb

from ctlyap.algebra.calculus import integral
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.builders.conditions import FLOOR, RATE
from ctlyap.illustrate.floats import ConditionAt, ball_at
from ctlyap.illustrate.run import Run
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.horizon.certificate import HorizonCertificate
from ctlyap.proof.noise import injection
from ctlyap.proof.theorem import estimate_of
from ctlyap.sdp.cone import Floats

type Proof = Certificate | HorizonCertificate


def first_time(proof: Proof) -> float:
    """The time from which a flow's proof holds."""
    return (
        float(estimate_of(proof).first) if isinstance(proof, Certificate) and proof.timing else 0.0
    )


def applicable(proof: Proof | None, run: Run, notes: list[str]) -> Proof | None:
    """The proof, but without a bound from rest if the run starts otherwise."""
    if not isinstance(proof, Certificate) or proof.stepwise is None:
        return proof
    if proof.stepwise.from_rest is None or run.initial() is not None:
        return proof
    notes.append(f"the start is not at rest, so the bound is from V[{proof.stepwise.first}]")
    return replace(proof, stepwise=proof.stepwise._replace(from_rest=None))


def bound_along(run: Run, proof: Proof | None, sigma: float, notes: list[str]) -> Floats:
    """The bound at each time. `notes` gains a remark if it says nothing about this run."""
    bound = np.full(len(run.times), np.nan)
    if isinstance(proof, HorizonCertificate):
        if (initial := run.initial()) is None:
            notes.append("the bound is about a start at rest, which this is not")
        else:
            bound[run.times == proof.setting.steps] = proof.safe_constant * initial
        return bound
    if proof is None or not proof.values[FLOOR]:
        return bound
    if not proof.setting.system.discrete:
        _of_flow(bound, run, proof, sigma)
    elif proof.stepwise is None:
        _of_constant_method(bound, run, proof)
    elif proof.stepwise.from_rest and (initial := run.initial()) is not None:
        constant = float(proof.stepwise.from_rest.constant)
        bound[1:] = constant * initial / run.times[1:] ** float(proof.stepwise.power)
    else:
        _in_steps(bound, run, proof, proof.stepwise)
        if np.isnan(bound).all():
            notes.append(f"the bound begins at k = {proof.bounded_from}")
    return bound


def _of_constant_method(bound: Floats, run: Run, proof: Certificate) -> None:
    """From V at the first step that it covers, once in each cycle."""
    if proof.history >= len(run.signals):
        return
    positivity = ConditionAt(proof, "positivity")
    level = max(run.lyapunov(V, 0, proof.history) for V in positivity.functions)
    start = level / positivity.values[FLOOR]
    lag = proof.lag if proof.setting.form else max([0, *(d for _, d in proof.setting.sites)])
    covered = np.arange(run.instance.first_step + proof.history - lag, len(bound), len(run.phases))
    cycles = np.arange(len(covered))
    if proof.goal == "contraction":
        values = start * positivity.factors[RATE] ** cycles
    else:
        values = start / (cycles + 1)
    bound[covered[covered >= 0]] = values[covered >= 0]


def _in_steps(bound: Floats, run: Run, proof: Certificate, stepwise: Stepwise) -> None:
    """From V[K], by the inequalities in proof/in_steps.py."""
    number, last = run.instance.number, stepwise.first - run.instance.first_step
    if last >= len(run.signals):
        return
    V = ConditionAt(proof, "positivity", stepwise.first).lyapunov
    value, floors = run.lyapunov(V, last - proof.history, proof.history), 0.0
    for n in range(proof.first_iterate, len(bound)):
        floor = number(proof.values[FLOOR], n + proof.lag)
        floors = floor if proof.goal == "contraction" else floors + floor
        if n >= max(proof.bounded_from, 0):
            bound[n] = value / floors
        value *= number(proof.factors[RATE], n + proof.lag)


def _of_flow(bound: Floats, run: Run, proof: Certificate, sigma: float) -> None:
    """From V at the first time that it covers."""
    first = int(np.searchsorted(run.times, first_time(proof)))
    if first >= len(run.times):
        return
    time = float(run.times[first])
    if proof.timing:
        # V is continuous at the start of its range, where its formulas may still divide by zero.
        time = max(time, float(proof.timing.start) * (1 + 1e-12), 1e-40)
    positivity = ConditionAt(proof, "positivity", time)
    V = max(run.lyapunov(function, first, 0) for function in positivity.functions)
    if proof.timing is None:
        decay = np.exp(-float(proof.decay) * (run.times - run.times[0]))
        bound[:] = V / positivity.values[FLOOR] * decay
    else:
        bound[first:] = _bound_in_time(proof, V, time, run.times[first:], sigma)


def _bound_in_time(
    proof: Certificate, V: float, first: float, times: Floats, sigma: float
) -> list[float]:
    """(s(t0)·V + σ²·∫ s·I)/(s·c), for V's scale s, the floor c and Itô's term I, from t0 on."""
    assert proof.timing is not None
    scale = proof.timing.scale
    weight = scale * proof.values[FLOOR]
    added: Scalar = ZERO
    if proof.setting.system.noise is not None:
        added = integral(injection(proof) * scale, estimate_of(proof).first)

    def ball(value: Scalar, time: float) -> arb:
        return ball_at(value, max(float(time), first))

    start = V * ball(scale, first) - sigma**2 * ball(added, first)
    end = float(proof.timing.end or math.inf)
    return [
        float((start + sigma**2 * ball(added, t)) / ball(weight, t)) if t < end else math.nan
        for t in times
    ]
