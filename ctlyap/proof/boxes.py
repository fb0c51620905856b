"""One rate for a whole range, with a V and multipliers for each of some boxes that cover it.

The parameters do not change during a run, so the V of any one box that holds them gives the bound.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from flint import fmpq

from ctlyap.algebra.bernstein import Ends, bernstein
from ctlyap.algebra.matrices import Matrix, from_flint, to_flint
from ctlyap.algebra.ranges import NO_RANGES, Range, Ranges
from ctlyap.algebra.ring import rational
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.in_parameters import InParameters, in_parameters
from ctlyap.proof.certificate import Box, Certificate
from ctlyap.proof.faults import require


def check_boxes(certificate: Certificate) -> None:
    """Raise a `Fault` unless the boxes cover the ranges, and the conditions hold on each."""
    ranges, boxes = certificate.setting.ranges, certificate.boxes
    is_linear = isinstance(certificate.decay, fmpq) and certificate.goal == "contraction"
    require(
        is_linear and certificate.second_rate is None,
        "boxes prove one linear rate, which is a number",
    )
    require(certificate.rest_bound is None, "boxes have no constant from rest")
    require(certificate.values == boxes[0].values, "V is not that of the first box")
    for box in boxes:
        has_volume = len(box.ends) == len(ranges) and all(a < b for a, b in box.ends)
        require(has_volume, "a box needs two different ends for each parameter")
        signs = (
            a >= 0 or not s.is_positive for s, (a, _) in zip(ranges.symbols, box.ends, strict=True)
        )
        require(all(signs), "a box holds negative values of a positive parameter")
    is_covered = _cover([box.ends for box in boxes], ranges.each)
    require(is_covered, "the boxes leave a gap in the ranges")
    for number, box in enumerate(boxes, 1):
        fault = box_fault(certificate, box)
        require(not fault, f"in box {number}, {fault}")


def _cover(
    boxes: Sequence[Sequence[Ends]], ranges: Sequence[Range], strip: Ranges = NO_RANGES
) -> bool:
    """Whether the boxes cover these ranges, while the earlier parameters lie in the `strip`.

    Their ends cut the first range into parts. Each part lies outside it, or else the boxes that
    span it cover the other ranges. The boxes are closed, so they then hold the cuts too.
    """
    if not boxes or not ranges:
        return bool(boxes)
    own, *others = ranges
    cuts = sorted({end for box in boxes for end in box[0]})
    if own.low is None or own.high is None:
        return False
    if not (strip.is_nonnegative(own.low - cuts[0]) and strip.is_nonnegative(cuts[-1] - own.high)):
        return False
    for a, b in pairwise(cuts):
        spanning = [box[1:] for box in boxes if box[0][0] <= a and b <= box[0][1]]
        narrower = Ranges((*strip, Range(own.symbol, a, b)))
        if not (_cover(spanning, others, narrower) or is_outside((a, b), own, strip)):
            return False
    return True


def is_outside(ends: Ends, own: Range, strip: Ranges) -> bool:
    """Whether the interval misses the range, while the earlier parameters lie in the `strip`."""
    assert own.low is not None and own.high is not None
    return strip.is_nonnegative(own.low - ends[1]) or strip.is_nonnegative(ends[0] - own.high)


def box_fault(certificate: Certificate, box: Box) -> str:
    """The first condition that cannot be shown on the box; empty if there is none."""
    setting, template = certificate.setting, certificate.inequalities.template
    if box.values[FLOOR] != 1:
        return "the floor is not 1"
    for unknown in template.unknowns:
        if unknown.sign != "free" and box.values[unknown] < 0:
            return f"{unknown.group}: {unknown.name} is negative"
    x = np.array([box.values[unknown] for unknown in template.unknowns], dtype=object)
    theta = rational(certificate.factors[1])
    sides = dict(zip(setting.ranges.symbols, box.ends, strict=True))
    expanded = in_parameters(setting, certificate.history, certificate.psd)
    for condition, own in zip(template.conditions, expanded, strict=True):
        if any((own.values[0] + own.values[1] * theta) @ x):
            return f"the function values do not cancel in the {condition.name} condition"
        variables = own.variables(sides)
        sign = denominator_sign(own, variables)
        if not sign:
            return "a denominator may change its sign"
        parts = _at(own.matrices, x * sign)
        polynomial = parts[..., 0, :, :] + parts[..., 1, :, :] * theta
        coefficients = bernstein(polynomial, variables).reshape(-1, *polynomial.shape[-2:])
        if not all(is_semidefinite(to_flint(M)) for M in coefficients):
            return (
                f"the matrix of the {condition.name} condition cannot be shown to be semidefinite"
            )
    return ""


def _at(array: Matrix, x: Matrix) -> Matrix:
    """array @ x, by FLINT."""
    product = to_flint(array.reshape(-1, len(x))) * to_flint(x[:, None])
    return from_flint(product).reshape(array.shape[:-1])


def denominator_sign(condition: InParameters, variables: Sequence[Ends]) -> int:
    """1 if D ≥ 0 on the box, −1 if D ≤ 0, and 0 if neither can be shown.

    Where D vanishes, the matrix is semidefinite by continuity.
    """
    coefficients = bernstein(condition.denominator, variables).ravel().tolist()
    return int(min(coefficients) >= 0) - int(max(coefficients) <= 0)
