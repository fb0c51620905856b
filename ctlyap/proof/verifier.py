"""The exact verifier: the only source of the word "proved". It uses no engine and no float.

A proof in formulas is checked for every t of its interval, and every positive value of its symbols;
or else throughout the ranges of its parameters.
"""

import numpy as np

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ranges import Ranges
from ctlyap.algebra.ring import Scalar, generators_in, varies
from ctlyap.algebra.semidefinite import Squares, add_up_to, is_semidefinite, squares
from ctlyap.algebra.signs import Interval
from ctlyap.builders.assembly import evaluate, evaluate_constants
from ctlyap.builders.conditions import FLOOR, Condition
from ctlyap.checker import Verification
from ctlyap.errors import TooHard
from ctlyap.model.equilibrium import rest_point
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.faults import Fault, require

_MAX_NESTING = 5
"""Each level of functions within functions multiplies the work."""


def verify(certificate: Certificate) -> Verification:
    """Check that V ≥ c·measure with c ≥ 0, and that V decreases as the certificate says."""
    try:
        if certificate.second_rate is not None:
            require(not (certificate.timing or certificate.stepwise), "two stages need constants")
        if certificate.setting.ranges:
            _check_over_ranges(certificate, certificate.setting.ranges)
        elif certificate.boxes:
            raise Fault("boxes need a range of parameters")
        elif certificate.stepwise is not None:
            from ctlyap.proof.in_steps import check_in_steps

            check_in_steps(certificate, certificate.stepwise)
        elif certificate.setting.rest is not None:
            raise Fault("this model needs a proof in k")
        elif certificate.timing is None:
            _check_constants(certificate)
        else:
            _check_domain(certificate, certificate.timing)
            _check_formulas(certificate, certificate.timing.interval)
        if certificate.rest_bound is not None:
            from ctlyap.proof.rest_bound import check_rest_bound

            check_rest_bound(certificate, certificate.rest_bound)
    except (Fault, TooHard) as fault:
        return Verification("refuted", str(fault))
    return Verification("proved")


def _check_constants(certificate: Certificate) -> None:
    setting, decay, values = certificate.setting, certificate.decay, certificate.values
    is_constant = not setting.symbolic and setting.system.noise is None
    require(is_constant, "this model needs a proof in formulas")
    fits = certificate.goal == "contraction" or (decay == 1 and setting.system.discrete)
    if decay < 0 or not fits:
        raise Fault(f"the rate {decay} does not fit this kind of proof")
    if certificate.second_rate is not None:
        is_faster = certificate.second_rate >= 0 and certificate.stage_gap >= 0
        require(is_faster, "the second stage is slower than the first")
    template, signals, _ = certificate.inequalities
    for unknown in template.unknowns:
        if unknown.sign != "free" and values[unknown] < 0:
            raise Fault(f"{unknown.group}: {unknown.name} is negative")
    for condition, basis in zip(template.conditions, signals, strict=True):
        c, M, _ = evaluate_constants(condition, basis, values, certificate.factors)
        _check_cancellation(condition, c)
        fault = f"the matrix of the {condition.name} condition is not positive semidefinite"
        require(is_semidefinite(M), fault)


def _check_cancellation(condition: Condition, coefficients: list[int] | list[Scalar]) -> None:
    for name, coefficient in zip(condition.values, coefficients, strict=True):
        if coefficient:
            raise Fault(f"{name} does not cancel in the {condition.name} condition")


def _check_domain(certificate: Certificate, timing: Timing) -> None:
    """Every formula is smooth on the interval, and the scale is positive."""
    system, times = certificate.setting.system, timing.interval
    is_empty = timing.end is not None and timing.end <= timing.start
    if timing.start < 0 or is_empty or certificate.goal != "contraction":
        raise Fault("the range of times or the goal does not fit a proof in formulas")
    if fault := certificate.setting.undefined_before(timing.end):
        raise Fault(fault)
    has_times = timing.scale != 1 or timing.start or timing.end
    if has_times if system.discrete else certificate.decay:
        raise Fault("a method has no scale or times, and a flow's rate belongs in its scale")
    _, signals, constants = certificate.inequalities
    formulas = [timing.scale, certificate.decay, *certificate.values.values(), *constants]
    formulas += signals[1].flat
    if system.noise is not None:
        formulas += system.noise.flat
    for value in dict.fromkeys(formulas):
        if any(generator.depth > _MAX_NESTING for generator in generators_in(value)):
            raise Fault(f"a formula nests more than {_MAX_NESTING} functions")
        if not times.is_smooth(value) or (system.discrete and varies(value)):
            raise Fault(f"{value} cannot be shown to be smooth for t > {timing.start}")
    is_positive = times.is_positive(timing.scale) and times.is_nonnegative(certificate.decay)
    require(is_positive, "the scale or the rate cannot be shown to be positive")


def _check_over_ranges(certificate: Certificate, ranges: Ranges) -> None:
    """The formulas are in the parameters alone, and smooth throughout their ranges."""
    setting, decay = certificate.setting, certificate.decay
    is_steady = not (certificate.timing or certificate.stepwise or certificate.witness)
    require(is_steady and setting.system.noise is None, "a proof over a range has no t or k")
    fits = certificate.goal == "contraction" or (decay == 1 and setting.system.discrete)
    require(fits, f"the rate {decay} does not fit this kind of proof")
    _, signals, constants = certificate.inequalities
    formulas = [decay, *certificate.values.values(), *constants, *signals[1].flat]
    if certificate.second_rate is not None:
        formulas.append(certificate.second_rate)
    if setting.form:
        formulas += [*setting.form.P.flat, *setting.form.weights]
    if setting.system.outputs and (rest := rest_point(setting.system)) is not None:
        formulas += rest.flat
    for value in dict.fromkeys(ZERO + value for value in formulas):
        if any(generator.depth > _MAX_NESTING for generator in generators_in(value)):
            raise Fault(f"a formula nests more than {_MAX_NESTING} functions")
        if not (ranges.covers(value) and ranges.is_smooth(value)):
            raise Fault(f"{value} cannot be shown to be defined for all {ranges}")
    require(ranges.is_nonnegative(decay), "the rate cannot be shown to be nonnegative")
    if certificate.second_rate is not None:
        is_faster = ranges.is_nonnegative(certificate.stage_gap)
        require(is_faster, "the second stage cannot be shown to be faster than the first")
    if certificate.boxes:
        from ctlyap.proof.boxes import check_boxes

        check_boxes(certificate)
    else:
        _check_formulas(certificate, ranges)


def _check_formulas(certificate: Certificate, times: Interval | Ranges) -> None:
    template, signals, _ = certificate.inequalities
    values, witness = certificate.values, certificate.witness or {}
    # Only the plain 0 claims nothing. A formula that is 0 in disguise would claim a bound.
    if values[FLOOR] and not times.is_positive(values[FLOOR]):
        raise Fault("the floor cannot be shown to be positive")
    for unknown in (u for u in template.unknowns if u.sign == "nonnegative" and values[u]):
        if not is_sum_of_squares(np.array([[values[unknown]]]), times, witness.get(unknown)):
            raise Fault(f"{unknown.group}: {unknown.name} cannot be shown to be nonnegative")
    for condition, basis in zip(template.conditions, signals, strict=True):
        c, M = evaluate(condition, basis, values, certificate.factors)
        _check_cancellation(condition, c)
        fault = f"the matrix of the {condition.name} condition cannot be shown to be semidefinite"
        require(is_sum_of_squares(M, times, witness.get(condition.name)), fault)


def is_sum_of_squares(M: Matrix, times: Interval | Ranges, witness: Squares | None = None) -> bool:
    """Whether a smooth M is Σ d·v vᵀ with each d ≥ 0: by the witness, or else by its own pivots.

    Where a pivot vanishes, and v has a pole, M is semidefinite by continuity.
    """
    if witness is None:
        found = squares(M.tolist())
        return found is not None and all(times.sign(weight) == 1 for weight, _ in found)
    are_smooth = all(times.is_smooth(c) for weight, vector in witness for c in (weight, *vector))
    has_signs = are_smooth and all(times.is_nonnegative(weight) for weight, _ in witness)
    return has_signs and add_up_to(witness, M.tolist())
