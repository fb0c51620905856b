"""What an interval of times and the ranges of parameters share."""

from abc import ABC, abstractmethod

from ctlyap.algebra.ring import Scalar


class Region(ABC):
    """A set of values for the symbols, over which the sign of a formula may be shown."""

    @abstractmethod
    def sign(self, value: Scalar, strict: bool = False) -> int | None:
        """1 if value ≥ 0 throughout, −1 if ≤ 0, 0 if both, and None if that cannot be shown.

        With `strict`, 1 and −1 also mean that it never vanishes.
        """

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0 can be shown."""
        return self.sign(value, strict=True) == 1

    def is_nonnegative(self, value: Scalar) -> bool:
        """Whether value ≥ 0 can be shown."""
        return self.sign(value) in (0, 1)
