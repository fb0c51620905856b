"""What is claimed about a given V for all values of some parameters."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice

from flint import fmpq

from ctlyap.algebra.calculus import substitute
from ctlyap.algebra.numbers import HALF
from ctlyap.algebra.ranges import Ranges, roots_in
from ctlyap.algebra.ring import TIME, Formula, Generator, Scalar, T
from ctlyap.algebra.signs import Interval
from ctlyap.analysis.rates.formulas.points import value_at
from ctlyap.analysis.verification.claims import GivenClaim
from ctlyap.analysis.verification.samples import Assignment, Sample, places_between_zeros
from ctlyap.errors import ModelError, TooHard

_USUAL_SAMPLES = 20
_GENERIC_SHARES = (fmpq(17, 31), fmpq(13, 37), fmpq(27, 43))


@dataclass(frozen=True, eq=False)
class RangeClaim(GivenClaim):
    """The claim throughout the setting's ranges."""

    @property
    def domain(self) -> Ranges:
        return self.setting.ranges

    @cached_property
    def _roots(self) -> dict[Generator, int]:
        return roots_in(self.decay, *map(self.field.variable, range(len(self.field.generators))))

    @cached_property
    def samples(self) -> list[Sample]:
        """Points in the middle and near the ends, and last a generic one."""
        usual = islice(self.domain.samples(self._roots), _USUAL_SAMPLES)
        generic = self.place(list(islice(cycle(_GENERIC_SHARES), len(self.domain))))
        return self.samples_at([*usual, generic])

    def place(self, shares: Sequence[fmpq]) -> Assignment:
        """A point with rational roots, close to these shares of the ranges."""
        return self.domain.point(shares, self._roots, width=fmpq(1, 100))

    def samples_at(self, places: Iterable[Assignment]) -> list[Sample]:
        """Only where the rate is a real number."""
        return super().samples_at(p for p in places if math.isfinite(value_at(self.decay, p)))

    def further_places(self) -> Iterator[Assignment]:
        """The points that `samples` leaves out."""
        return islice(self.domain.samples(self._roots), _USUAL_SAMPLES, None)

    def places_between(self, functions: Sequence[Scalar]) -> Iterator[Assignment]:
        """On a line along each parameter."""
        formulas = list(dict.fromkeys(f for f in functions if isinstance(f, Formula)))
        for symbol in self.domain.symbols:
            with suppress(ModelError, TooHard):
                yield from self._along(symbol, formulas)

    def _along(self, symbol: Generator, formulas: list[Formula]) -> Iterator[Assignment]:
        """As t runs from 0 on, one parameter crosses its range. The others stay in the middle."""
        middle = self.domain.point([HALF] * len(self.domain), self._roots)
        line: dict[Generator, Scalar] = {}
        for own in self.domain:
            here, root = own.at(line), self._roots.get(own.symbol, 1)
            if own.symbol == symbol:
                line[own.symbol] = here.covering(T, root) ** root
            elif symbol in line and here != own.at(middle):
                line[own.symbol] = here.covering(fmpq(1), root) ** root
            else:
                line[own.symbol] = middle[own.symbol]
        for place in places_between_zeros([substitute(f, line) for f in formulas], Interval()):
            values = (substitute(value, {TIME: place[TIME]}) for value in line.values())
            point = {s: v for s, v in zip(line, values, strict=True) if isinstance(v, fmpq)}
            if len(point) == len(line) and self.domain.contains(point):
                yield point
