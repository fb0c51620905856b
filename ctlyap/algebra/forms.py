"""Sparse linear combinations, generic over the scalar."""

from typing import Any, Self


class Combination[Key](dict[Key, Any]):
    """A map from keys to nonzero coefficients, with the arithmetic of a vector."""

    def add(self, other: Combination[Key], weight: Any = 1) -> Self:
        """Add `weight * other` in place."""
        plain = type(weight) is int and weight == 1
        for key, value in other.items():
            total = value if plain else weight * value
            total = self[key] + total if key in self else total
            if total:
                self[key] = total
            else:
                self.pop(key, None)
        return self

    def __add__(self, other: Combination[Key]) -> Self:
        return type(self)(self).add(other)

    def __sub__(self, other: Combination[Key]) -> Self:
        return type(self)(self).add(other, -1)

    def __mul__(self, weight: Any) -> Self:
        return type(self)({key: weight * value for key, value in self.items()} if weight else {})

    __rmul__ = __mul__

    def __truediv__(self, weight: Any) -> Self:
        return type(self)({key: value / weight for key, value in self.items()})

    def __neg__(self) -> Self:
        return self * -1
