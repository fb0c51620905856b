"""One numeric rate for a bounded range, by covering it with boxes.

No rate is better than the best one at the worst point. The first cover gives up half of what that
rate gains on no progress at all. Each later one gives up less, and starts from the last one's
boxes: a box on which no V is found is cut in two. That goes on while the boxes are few.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR

from flint import fmpq

from ctlyap.algebra.bernstein import Ends, bounds_on
from ctlyap.algebra.digits import number_text, to_digits
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ranges import Point, Range, Ranges, point_text
from ctlyap.algebra.rationals import decimal_near
from ctlyap.algebra.ring import Generator, Scalar
from ctlyap.analysis.rates.formulas.box import BoxSearch
from ctlyap.analysis.rates.formulas.question import Question
from ctlyap.errors import TooHard
from ctlyap.model.setting import Setting
from ctlyap.model.specialising import number_at
from ctlyap.proof.boxes import is_outside
from ctlyap.proof.certificate import Box, Certificate, kind_of
from ctlyap.proof.verifier import verify

type _Sides = tuple[Ends, ...]

_LOSSES = (0.5, 0.1, 0.02, 0.004, 0.001)
_MOST_BOXES = 64
_MOST_FIRST_BOXES = 200
_MOST_CUTS = 14
_SLICES = 64
_SMALL_GAIN = 1e-4
_NEAR_THE_END = fmpq(1, 10**6)


def is_coverable(setting: Setting) -> bool:
    """Whether there are one or two parameters, in a bounded range."""
    is_bounded = all(own.low is not None and own.high is not None for own in setting.ranges)
    return len(setting.ranges) <= 2 and is_bounded and _hull(setting) is not None


def _hull(setting: Setting) -> _Sides | None:
    """A box that holds the ranges, and little more. None if an end has no bound."""
    box: dict[Generator, Ends] = {}
    for symbol, low, high in setting.ranges:
        assert low is not None and high is not None
        try:
            least, most = _bound(low, box, ROUND_FLOOR), _bound(high, box, ROUND_CEILING)
        except TooHard:
            return None
        box[symbol] = max(least, ZERO) if symbol.is_positive else least, most
    return tuple(box.values())


def _bound(end: Scalar, box: Mapping[Generator, Ends], rounding: str) -> fmpq:
    """A lower or an upper bound of an end on the box, from its bounds on thin slices."""
    if isinstance(end, fmpq):
        return end
    slices = [
        {
            s: (a + (b - a) * n / _SLICES, a + (b - a) * (n + 1) / _SLICES)
            for s, (a, b) in box.items()
        }
        for n in range(_SLICES)
    ]
    bounds = [bound for own in slices for bound in bounds_on(end, own)]
    return to_digits(min(bounds) if rounding == ROUND_FLOOR else max(bounds), 8, rounding)


def _corners(setting: Setting) -> list[Point]:
    """A point just inside each corner of the ranges."""
    points: list[dict[Generator, fmpq]] = [{}]
    for symbol, low, high in setting.ranges:
        assert low is not None and high is not None
        inside = (low + (high - low) * share for share in (_NEAR_THE_END, 1 - _NEAR_THE_END))
        points = [p | {symbol: to_digits(number_at(v, p), 12)} for v in inside for p in points]
    return list(filter(setting.ranges.contains, points))


class Covering:
    """The covers of a question's range, and the worst point that has turned up."""

    def __init__(self, question: Question) -> None:
        self._question, self._setting = question, question.setting
        self._hull = _hull(self._setting) or ()
        points = [*_corners(self._setting), question.points[0]]
        self.worst: Point = min(points, key=self._gain)
        self._failure = ""
        # Less history makes each box far cheaper, so it serves until it is seen to cost rate.
        self._history = question.histories[0]
        if self._gain(self.worst, self._history) < self._gain(self.worst) * (1 - _LOSSES[-1] / 2):
            self._history = question.histories[-1]

    @property
    def obstacle(self) -> str:
        """Why `proofs` gave none."""
        gain, where = self._gain(self.worst), point_text(self.worst)
        if gain <= 0:
            return f"at {where} no {kind_of(self._setting)} rate was found"
        if gain < _SMALL_GAIN:
            limit = int(self._setting.system.discrete)
            return f"at {where} the best rate is within {gain:.1e} of {limit}, and {self._failure}"
        return self._failure

    def _gain(self, point: Point, history: int | None = None) -> float:
        """How far the best rate at the point lies from no progress; −1 if there is none."""
        result = self._question.at(point, history=history)
        if result.rate is None or result.kind != kind_of(self._setting):
            return -1.0 if result.status == "none" else 0.0
        return 1 - result.rate if self._setting.system.discrete else result.rate

    def proofs(self) -> Iterator[Certificate]:
        """Verified certificates, each with a rate nearer to the worst point's than the last."""
        setting = self._setting
        sides, losses, most = [self._hull], list(_LOSSES), _MOST_FIRST_BOXES
        while losses and (gain := self._gain(self.worst)) > 0:
            worst, history = self.worst, self._history
            kept = decimal_near(gain * (1 - losses[0] * 0.9), gain * losses[0] * 0.1)
            rate = 1 - kept if setting.system.discrete else kept
            draft = self._question.draft(rate, history)
            boxes = self._covered(BoxSearch(draft, self._question.solve), sides, most)
            if (self.worst, self._history) != (worst, history):
                continue
            if boxes is None:
                return
            boxes.sort(key=lambda box: not _holds(box.ends, worst))
            found = replace(draft, values=boxes[0].values, boxes=tuple(boxes))
            if (verdict := verify(found)).status != "proved":
                self._failure = verdict.reason
                return
            yield found
            growth, sides = len(boxes) / len(sides), [box.ends for box in boxes]
            losses, most = losses[1:], _MOST_BOXES
            if len(boxes) * min(growth, 2.5) > most:
                return

    def with_small_functions(self, proof: Certificate) -> Certificate:
        """The same cover, with each V as small beside the measure as its box allows."""
        search = BoxSearch(proof, self._question.solve)
        boxes = tuple(search.proof(box.ends, raises_floor=True) or box for box in proof.boxes)
        found = replace(proof, values=boxes[0].values, boxes=boxes)
        return found if verify(found).status == "proved" else proof

    def _covered(self, search: BoxSearch, sides: list[_Sides], most: int) -> list[Box] | None:
        """None if that takes too many boxes, or if the rate or the history must be revised."""
        pending, boxes = [(own, 0) for own in sides], list[Box]()
        while pending:
            own, cuts = pending.pop()
            if box := search.proof(own):
                boxes.append(box)
                continue
            if cuts % 2 and self._is_revised(search, own):
                return None
            if cuts == _MOST_CUTS or len(boxes) + len(pending) + 2 > most:
                ends = zip(self._setting.ranges.symbols, own, strict=True)
                where = Ranges(tuple(Range(symbol, *side) for symbol, side in ends))
                self._failure = (
                    "no constant V and multipliers were found for the rate "
                    f"{number_text(search.draft.decay)} on the box {where}"
                )
                if cuts < _MOST_CUTS:
                    self._failure += f", and to cut it would make more than {most} boxes"
                return None
            # The worst point's half goes first, since it is the likeliest to fail.
            halves = sorted(
                filter(self._meets_ranges, self._halves(own)),
                key=lambda half: _holds(half, self.worst),
            )
            pending += [(half, cuts + 1) for half in halves]
        return boxes

    def _is_revised(self, search: BoxSearch, sides: _Sides) -> bool:
        """If the rate fails even at the box's middle, that is a worse point, or needs history."""
        ranges, middle = self._setting.ranges, list(map(_middle, sides))
        point = dict(zip(ranges.symbols, middle, strict=True))
        if not ranges.contains(point) or search.point([(m, m) for m in middle]) is not None:
            return False
        before = self.worst, self._history
        if self._gain(point) < self._gain(self.worst):
            self.worst = point
        else:
            self._history = self._question.histories[-1]
        return (self.worst, self._history) != before

    def _meets_ranges(self, sides: _Sides) -> bool:
        """False if it lies beyond an end of the last parameter, which may depend on the first."""
        *earlier, last = self._setting.ranges
        strip = (Range(own.symbol, *ends) for own, ends in zip(earlier, sides, strict=False))
        return not is_outside(sides[-1], last, Ranges(tuple(strip)))

    def _halves(self, sides: _Sides) -> Iterator[_Sides]:
        """The box, cut across the side that is the largest share of its range."""
        axis = max(range(len(sides)), key=lambda n: _width(sides[n], self._hull[n]))
        (a, b), middle = sides[axis], _middle(sides[axis])
        for half in ((a, middle), (middle, b)):
            yield (*sides[:axis], half, *sides[axis + 1 :])


def _width(ends: Ends, whole: Ends) -> float:
    """The share of the whole; in logarithms, if that is positive."""
    (a, b), (low, high) = ends, whole
    return math.log(b / a) / math.log(high / low) if low > 0 else float((b - a) / (high - low))


def _middle(ends: Ends) -> fmpq:
    """A short decimal near the middle; in logarithms, if the ends are positive."""
    a, b = map(float, ends)
    centre = math.sqrt(a) * math.sqrt(b) if a > 0 else (a + b) / 2
    found = decimal_near(centre, min(centre - a, b - centre) / 8)
    return found if ends[0] < found < ends[1] else (ends[0] + ends[1]) * HALF


def _holds(sides: _Sides, point: Point) -> bool:
    return all(a <= value <= b for (a, b), value in zip(sides, point.values(), strict=True))
