"""One rate for a whole range, with a V and multipliers for each of some boxes that cover it.

The parameters do not change during a run, so the V of any one box that holds them gives the bound.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from flint import fmpq

from ctlyap.algebra.bernstein import Ends, bernstein
from ctlyap.algebra.matrices import Matrix, from_flint, to_flint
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
    for axis, (symbol, low, high) in enumerate(ranges):
        ends = [end for box in boxes for end in box.ends[axis]]
        is_inside = low is not None and ranges.is_nonnegative(low - min(ends))
        is_inside = is_inside and high is not None and ranges.is_nonnegative(max(ends) - high)
        require(is_inside, f"the boxes do not reach the ends of {symbol.name}")
    sides = [box.ends for box in boxes]
    hull = [(min(a for a, _ in own), max(b for _, b in own)) for own in zip(*sides, strict=True)]
    require(_cover(sides, hull), "the boxes leave a gap")
    for number, box in enumerate(boxes, 1):
        fault = box_fault(certificate, box)
        require(not fault, f"in box {number}, {fault}")


def _cover(boxes: Sequence[Sequence[Ends]], hull: Sequence[Ends]) -> bool:
    """Between each two cuts of the first axis, the boxes that span it must cover the other axes."""
    if not boxes or not hull:
        return bool(boxes)
    cuts = sorted({*hull[0], *(end for box in boxes for end in box[0])})
    return all(
        _cover([box[1:] for box in boxes if box[0][0] <= a and b <= box[0][1]], hull[1:])
        for a, b in pairwise(cuts)
    )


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
