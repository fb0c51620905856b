"""The vectors of a run, each free or a combination of a few earlier ones.

In the basis of the free vectors, a late iterate has coordinates of thousands of digits. These
definitions stay as short as the method's own coefficients.
"""

import heapq
import random
from collections.abc import Mapping

from flint import fmpq, nmod

from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.model.signals import Vector, signal

_PRIME = 2**61 - 1


class Signals:
    """Numbered vectors. The free ones are the basis."""

    def __init__(self) -> None:
        self.definitions: list[Vector | None] = []
        """None for a free vector."""
        self.basis: list[int] = []
        self._random = random.Random(0)
        self._residues: list[nmod] = []
        self._is_rational = True

    def free(self) -> int:
        """A new vector of the basis."""
        self.basis.append(len(self.definitions))
        self.definitions.append(None)
        self._residues.append(nmod(self._random.randrange(_PRIME), _PRIME))
        return self.basis[-1]

    def defined(self, vector: Vector) -> int:
        """The number of this combination."""
        if list(vector.values()) == [1]:
            return next(iter(vector))
        self.definitions.append(vector)
        self._residues.append(nmod(self.fingerprint(vector), _PRIME))
        return len(self.definitions) - 1

    def fingerprint(self, vector: Vector) -> int:
        """Its value modulo a prime, for random free vectors. Equal vectors have the same.

        An irrational coefficient counts by its hash, which only a vector in the basis can rely on.
        """
        self._is_rational &= all(isinstance(c, fmpq) for c in vector.values())
        if not self._is_rational:
            vector = self.expanded(vector)
        total = nmod(0, _PRIME)
        for number, c in vector.items():
            ratio = c if isinstance(c, fmpq) else fmpq(hash(c))
            total += self._residues[number] * ratio.p / (nmod(ratio.q, _PRIME) or 1)
        return int(total)

    def expanded(self, vector: Vector) -> Vector:
        """The same vector in the basis. The latest signal is replaced first, so each only once."""
        result = Vector(vector)
        pending = [-number for number in result]
        heapq.heapify(pending)
        while pending:
            number = -heapq.heappop(pending)
            definition = self.definitions[number]
            if definition is not None and number in result:
                for earlier in definition:
                    heapq.heappush(pending, -earlier)
                result.add(definition, result.pop(number))
        return result

    def are_equal(self, first: int, second: int) -> bool:
        """Whether two signals are the same vector."""
        return not self.expanded(signal(first) - signal(second))

    def along(self, direction: Mapping[int, Scalar]) -> dict[int, Scalar]:
        """The signals that are not 0, when the free vectors are these numbers or else 0."""
        values: dict[int, Scalar] = {}
        for number in range(min(direction), len(self.definitions)):
            definition = self.definitions[number]
            value = direction.get(number, ZERO) if definition is None else definition.at(values)
            if value:
                values[number] = value
        return values
