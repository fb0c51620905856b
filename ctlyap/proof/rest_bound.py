"""Why a rate holds from rest: measure ≤ C·initial·w for all k ≥ 1, or t > 0.

Write m[n] for the measure at iterate n, c for the floor, and n0 for the iterate that V[K] holds.
Each bound below says quantity ≤ B·level, by multipliers on a few steps:

    bound       quantity     level      C is at least
    start       V[K]         initial    B/(c·ρ^(2·n0))
    early       m[n]         initial    B/ρ^(2n),  for each 0 < n < n0
    between     m[n0 + j]    V[K]       B·(that of start)/ρ^(2·(n0 + j)),  for each 0 < j < period
    sign        0            initial

In two stages W has a start too, the larger B counts, and `between` is in terms of W. Those bounds
hold from any state, and so in every cycle. A flow has only `start` and `sign`, at t = 0. Its C is
at least B/c; or B/a, if it has a weight that is at least a·t^rate or a·exp(rate·t).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra import matrices
from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.ring import Scalar, T, rational
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.builders.conditions import FLOOR, Unknown
from ctlyap.builders.from_rest import in_basis
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
from ctlyap.builders.rest_runs import Forms, method_runs, weighted
from ctlyap.builders.second_stage import of_second
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate, RestBound, RestConstant
from ctlyap.proof.faults import Fault, require

_LATEST_STEP = 50


class RestRuns(NamedTuple):
    """The run of each bound of a `RestConstant`."""

    starts: list[Run]
    early: list[Run]
    between: list[Run]
    sign: Run


def require_start(certificate: Certificate) -> None:
    """Raise a `ModelError` that says why, if this proof can have no such constant."""
    setting, (kind, rate) = certificate.setting, certificate.claim
    system = setting.system
    if certificate.stepwise:
        raise ModelError("it is not sought for a geometric rate whose proof depends on k")
    if not isinstance(rate, fmpq) or setting.ranges or (system.discrete and setting.symbolic):
        raise ModelError("it is sought only where the rate and the parameters are rational numbers")
    if certificate.goal != "contraction" or system.noise is not None:
        raise ModelError("this kind of proof has none")
    if not system.outputs:
        raise ModelError("it is not sought for a class of one quadratic")
    if kind == "geometric" and not rate:
        raise ModelError("at the rate 0 the measure is 0 once the bound above begins")


def functions_of(certificate: Certificate) -> list[dict[Unknown, Scalar]]:
    """The coefficients of V, and in two stages also those of W under the same names."""
    values = certificate.values
    V = {unknown: value for unknown, value in values.items() if unknown.in_function}
    if certificate.second_rate is None:
        return [V]
    return [V, {unknown: values[of_second(unknown)] for unknown in V}]


def start_of(certificate: Certificate, step: int) -> tuple[Run, Forms]:
    """The run from rest, and what the coefficients of a constant V multiply at that step."""
    setting, template = certificate.setting, certificate.inequalities.template
    if setting.system.discrete:
        return method_runs(setting).function(template, certificate.history, step)
    from ctlyap.proof.flow_at_rest import flow_run

    flow = flow_run(setting)
    return flow.start, flow.forms(template.vectors, template.values, certificate.psd)


def runs_of(certificate: Certificate, step: int) -> RestRuns:
    """The runs, when V is bounded at that step."""
    setting = certificate.setting
    if certificate.timing:
        from ctlyap.proof.flow_at_rest import flow_run
        from ctlyap.proof.in_time import function_at_0

        flow = flow_run(setting)
        return RestRuns([flow.with_function(function_at_0(certificate))], [], [], flow.start)
    run, forms = start_of(certificate, step)
    functions = functions_of(certificate)
    starts = [replace(run, measure=weighted(forms, values)) for values in functions]
    if not setting.system.discrete:
        return RestRuns(starts, [], [], run)
    method, template = method_runs(setting), certificate.inequalities.template
    early = [method.measure(n) for n in range(1, step - method.lag)]
    between = [
        method.in_cycle(template, certificate.history, later, functions[-1])
        for later in range(1, method.period)
    ]
    return RestRuns(starts, early, between, method.start)


def least_constant(certificate: Certificate, bounds: RestConstant) -> fmpq:
    """The C that these bounds give."""
    level = max(bound.constant for bound in bounds.starts)
    if certificate.timing:
        return level / bounds.least
    floor, theta = rational(certificate.values[FLOOR]), rational(certificate.decay) ** 2
    if not certificate.setting.system.discrete:
        return level / floor
    first = bounds.step - certificate.lag
    limits = {first: level / floor}
    limits |= {n: bound.constant for n, bound in enumerate(bounds.early, 1)}
    limits |= {n: bound.constant * level for n, bound in enumerate(bounds.between, first + 1)}
    return max(limit / theta**n for n, limit in limits.items())


def spare_weight(certificate: Certificate, least: fmpq) -> Scalar:
    """A flow's weight less a·t^rate, or less a·exp(rate·t). It must not be negative."""
    from ctlyap.algebra.functions import exp, power
    from ctlyap.proof.in_time import weight_of

    kind, rate = certificate.claim
    assert rate is not None
    growth = exp(rate * T) if kind == "exponential" else power(T, rate)
    return weight_of(certificate) - least * growth


def check_rest_bound(certificate: Certificate, bounds: RestConstant) -> None:
    """Raise a `Fault` unless each bound holds, and they give the constant."""
    try:
        require_start(certificate)
        _check_step(certificate, bounds.step)
        runs = runs_of(certificate, bounds.step)
    except ModelError as error:
        raise Fault(f"there is no constant from rest: {error}") from None
    stated = (bounds.starts, bounds.early, bounds.between, [bounds.sign])
    for own, found in zip((*runs[:3], [runs.sign]), stated, strict=True):
        require(len(own) == len(found), "the bounds from rest do not cover each iterate")
        for run, bound in zip(own, found, strict=True):
            check_bound(run, bound)
    if timing := certificate.timing:
        spare = spare_weight(certificate, bounds.least)
        is_above = bounds.least > 0 and timing.interval.is_nonnegative(spare)
        require(is_above, "the weight cannot be shown to be as large as the constant needs")
    is_enough = bounds.constant >= least_constant(certificate, bounds)
    require(is_enough, "the constant is too small for the bounds from rest")


def _is_semidefinite(M: Matrix) -> bool:
    return is_semidefinite(matrices.to_flint(M))


def check_bound(
    run: Run, bound: RestBound, is_square: Callable[[Matrix], bool] = _is_semidefinite
) -> None:
    """Raise a `Fault` unless the run's measure is at most the constant times its `initial`."""
    require(bound.constant > 0, "the constant is too small for a bound from rest")
    require(all(map(run.has, bound.multipliers)), "a bound from rest has a false inequality")
    signed = (c for place, c in bound.multipliers.items() if place.rule != ORTHOGONALITY)
    require(all(c >= 0 for c in signed), "a bound from rest has a negative multiplier")
    size = len(run.signals.basis)
    M = matrices.zeros(size, size)
    for key, c in in_basis(run, run.remainder(*bound)).items():
        require(len(key) == 2, "a value does not cancel in a bound from rest")
        M[key[0], key[1]] = M[key[1], key[0]] = c
    require(is_square(M), "the matrix of a bound from rest is not positive semidefinite")


def _check_step(certificate: Certificate, step: int) -> None:
    steps = range(1)
    if certificate.setting.system.discrete:
        method = method_runs(certificate.setting)
        first = method.first_step(certificate.history)
        steps = range(first, first + _LATEST_STEP, method.period)
    require(step in steps, f"the bound from rest cannot take V at step {step}")
