"""One rate for a whole range, with a V and multipliers for each of some boxes that cover it.

On a box, each condition is a matrix of polynomials, once its denominators are cleared. Writing each
variable as (low + high·s)/(1 + s) gives a polynomial in s ≥ 0, whose coefficients are matrices:
Bernstein's, up to positive factors. If each of them is semidefinite, so is the whole.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

from .algebra import Row, Sum, Undecided, rational, require, semidefinite
from .claim import check_constants
from .conditions import Proof
from .parameters import Parameters
from .polynomials import (
    Polynomial,
    Powers,
    collected,
    common_divisor,
    over,
    product,
    substituted,
    with_power,
)
from .quotients import ROOT

_MOST_BOXES = 1000
_MOST_CUTS = 8
_OWN = ("weights", "P")
_ROOT = re.compile(r"\bsqrt\(([1-9][0-9]{0,30})\)")
_SCALE = 2**64


class OnBox(Parameters):
    """The domain in which a matrix need be semidefinite only on one closed box."""

    box: Sequence[Sequence[Fraction]] = ()

    def __init__(self, ranges: Sequence[Sequence[Any]], unit: Fraction) -> None:
        super().__init__(ranges, unit)
        self.unit = unit

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        """The form is Σ c·<u, v>. Two more variables have the row and the column as exponents."""
        form = Sum({key: c for key, c in form.items() if c})
        if not form:
            return True
        used, width = sorted({i for key in form for i in key}), len(vectors[0])
        places = [(i, j) for i in used for j in range(width) if vectors[i][j]]
        # The vectors' denominator enters squared, so only that of the c has a sign.
        entries, _ = self._over_one_denominator(vectors[i][j] for i, j in places)
        weights, denominator = self._over_one_denominator(form.values())
        sign = self._sign(denominator, strict=True)
        require(sign, "a denominator vanishes inside the ranges")
        rows: dict[int, Polynomial] = {i: {} for i in used}
        for (i, j), entry in zip(places, entries, strict=True):
            rows[i].update({(*powers, j, 0): c for powers, c in entry.items()})
        sums: dict[int, Polynomial] = {i: {} for i in used}
        for (i, j), weight in zip(form, weights, strict=True):
            term = product(
                rows[j], {(*powers, 0, 0): c * (sign or 0) for powers, c in weight.items()}
            )
            sums[i] = collected([*sums[i].items(), *term.items()])
        terms: list[tuple[Powers, int]] = []
        for i in used:
            columns = {(*powers[:-2], 0, powers[-2]): c for powers, c in sums[i].items()}
            terms += product(rows[i], columns).items()
        M = collected([*terms, *(((*e[:-2], e[-1], e[-2]), c) for e, c in terms)])
        strides = [math.gcd(ROOT, *(powers[n] for powers in M)) for n in range(len(self.origin))]
        sides = [self._side(*pair) for pair in zip(self.box, strides, strict=True)]
        return not M or _is_semidefinite_on(M, width, strides, sides)

    def _over_one_denominator(self, values: Iterable[Any]) -> tuple[list[Polynomial], Polynomial]:
        parts = list(map(self.parts, values))
        common: Polynomial = {self.origin: 1}
        for bottom in {frozenset(bottom.items()): bottom for _, bottom in parts}.values():
            common = product(common, over(bottom, common_divisor(bottom, common)))
        return [product(top, over(common, bottom)) for top, bottom in parts], common

    def _side(self, ends: Sequence[Fraction], stride: int) -> tuple[Fraction, Fraction]:
        """The ends of a parameter's variable, to the power `stride`, rounded outwards."""
        root = ROOT // stride
        require(root == 1 or ends[0] >= 0, "a box holds a negative number under a root")
        low, high = (self._root_of_end(ends[n] / self.unit, root, n == 1)[0] for n in (0, 1))
        return low, high


def _is_semidefinite_on(
    M: Polynomial,
    width: int,
    strides: list[int],
    sides: list[tuple[Fraction, Fraction]],
    cuts: int = 0,
) -> bool:
    """If a coefficient fails that belongs to no corner of the box, the box is cut in two."""
    moved, origin = M, (0,) * (len(sides) + 2)
    for place, (low, high) in enumerate(sides):
        s, common = with_power(origin, place, 1), low.denominator * high.denominator
        top = collected([(origin, int(low * common)), (s, int(high * common))])
        moved = substituted(moved, place, top, {origin: common, s: common}, strides[place])
    coefficients: dict[tuple[int, ...], list[list[int]]] = {}
    for (*powers, i, j), c in moved.items():
        coefficients.setdefault(tuple(powers), [[0] * width for _ in range(width)])[i][j] = c
    failing = [powers for powers, own in coefficients.items() if not semidefinite(own)]
    if not failing:
        return True
    degrees = [max(powers[n] for powers in M) // stride for n, stride in enumerate(strides)]
    if any(all(n in (0, d) for n, d in zip(powers, degrees, strict=True)) for powers in failing):
        return False
    if cuts == _MOST_CUTS:
        raise Undecided("a matrix is too near to singular on a box")
    place = cuts % len(sides)
    low, high = sides[place]
    halves = ((low, (low + high) / 2), ((low + high) / 2, high))
    return all(
        _is_semidefinite_on(
            M, width, strides, [*sides[:place], half, *sides[place + 1 :]], cuts + 1
        )
        for half in halves
    )


def with_roots_as_parameters(data: Any) -> Any:
    """A wider claim, in which each root of a number is any number very near to it."""
    text = json.dumps(data)
    require("root_of_" not in text, "a name has two meanings")
    wider = json.loads(_ROOT.sub(r"root_of_\1", text))
    for number in sorted(set(_ROOT.findall(text))):
        near = math.isqrt(int(number) * _SCALE**2)
        ends = [str(Fraction(near + side, _SCALE)) for side in (-1, 1)]
        wider["ranges"].insert(0, [f"root_of_{number}", *ends])
        for box in wider["boxes"]:
            box["ends"].insert(0, ends)
    return wider


def check_boxes(data: Any, domain: OnBox) -> None:
    """Refute the certificate unless its boxes cover the ranges, and each has a proof.

    The claim is checked with the first box. The others differ only in V and the multipliers.
    """
    boxes, function = data["boxes"], data["lyapunov"]
    require(0 < len(boxes) <= _MOST_BOXES, "there are no boxes, or too many")
    require(
        function["goal"] == "contraction" and "second_stage" not in data, "boxes prove one rate"
    )
    require("rest_bound" not in data, "boxes have no constant from rest")
    sides = [[(rational(a), rational(b)) for a, b in box["ends"]] for box in boxes]
    for side in sides:
        has_volume = len(side) == len(data["ranges"]) and all(a < b for a, b in side)
        require(has_volume, "a box needs two different ends for each parameter")
    require(_cover(sides, data["ranges"], [], domain), "the boxes leave a gap in the ranges")
    decay = rational(function["decay"])
    for number, (box, domain.box) in enumerate(zip(boxes, sides, strict=True)):
        own = data | {
            "lyapunov": function | {key: box[key] for key in _OWN},
            "multipliers": box["multipliers"],
        }
        if number == 0:
            require(own == data, "V is not that of the first box")
            check_constants(data, domain)
        else:
            Proof(own, domain, decay).check()


def _cover(
    boxes: list[list[tuple[Fraction, Fraction]]], ranges: Any, strip: list[list[str]], whole: OnBox
) -> bool:
    """Whether the boxes cover the ranges, while the earlier parameters lie in the `strip`.

    Between two neighbouring ends, the first parameter is outside its range, or else the boxes that
    span them cover the other ranges. The boxes are closed, so they then hold those ends too.
    """
    if not boxes or not ranges:
        return bool(boxes)
    (name, *ends), *others = ranges
    require(None not in ends, f"no boxes cover the range of {name}")
    domain = Parameters(strip, whole.unit) if strip else whole
    low, high = map(domain.read, ends)
    cuts = sorted({end for box in boxes for end in box[0]})
    if not (low >= cuts[0] and high <= cuts[-1]):
        return False
    for a, b in pairwise(cuts):
        spanning = [rest for (least, most), *rest in boxes if least <= a < b <= most]
        narrower = [*strip, [name, str(a), str(b)]]
        if not (_cover(spanning, others, narrower, whole) or low >= b or high <= a):
            return False
    return True
