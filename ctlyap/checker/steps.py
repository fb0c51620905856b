"""The domain of a proof in k: its coefficients are ratios in u = k − first, for every u ≥ 0."""

from __future__ import annotations

from fractions import Fraction
from typing import Protocol

from .algebra import Constants, Domain, Row, Sum, Undecided, require
from .grammar import parse
from .ratios import Coefficient, parts, whole_power
from .times import Times


class StepDomain(Domain, Protocol):
    """The steps k from some first one on."""

    def is_positive_at_steps(self, c: Coefficient) -> bool:
        """Whether c > 0 at each of them."""

    def is_above_power(self, text: str, least: Fraction, lag: int, degree: int) -> bool:
        """Whether the text is at least least·(k − lag)^degree at each of them."""


class Steps(Times):
    """What is shown for every real u > 0 holds at u = 0 by continuity, since nothing has a pole."""

    clock = "k"

    def __init__(self, first: int, shift: int = 0) -> None:
        """Each text is read with k + shift for k."""
        super().__init__(Fraction(first + shift), None, offset=Fraction(-first - shift))
        self._first, self._shift = first, shift
        self._known: dict[str, Coefficient] = {}
        self._later = {0: self}

    def read(self, text: str, poles: bool = False) -> Coefficient:
        if text not in self._known:
            self._known[text] = self._finite(text)
        return self._known[text]

    def _finite(self, text: str) -> Coefficient:
        for node in parse(text).nodes():
            is_root = node.head == "^" and not node.operands[1].head.isdecimal()
            is_unknown = node.head[0].isalpha() and node.head != self.clock
            if is_root or is_unknown:
                raise Undecided(f"{text:.40} is not rational in k")
        c = self._value(parse(text)).coefficient()
        is_finite = min(parts(c)[0], default=0) >= 0 and not self.has_pole(c)
        require(is_finite, f"{text:.40} has a pole at some k >= {self.start}")
        return c

    def later(self, steps: int) -> Steps:
        if steps not in self._later:
            self._later[steps] = Steps(self._first, self._shift + steps)
        return self._later[steps]

    def is_positive_at_steps(self, c: Coefficient) -> bool:
        top, _ = parts(c)
        return 0 in top and self.is_nonnegative(c) and not self._roots(top)

    def is_above_power(self, text: str, least: Fraction, lag: int, degree: int) -> bool:
        power = whole_power(self.read("k") - lag, degree)
        return self.is_nonnegative(self.read(text) - power * least)


class OneStep(Steps):
    """The single step k, at which each coefficient is a number."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.t = Fraction(k)

    def later(self, steps: int) -> OneStep:
        return OneStep(self._first + steps)

    def is_semidefinite(self, form: Sum, vectors: list[Row]) -> bool:
        return Constants().is_semidefinite(form, vectors)
