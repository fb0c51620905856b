"""What a certificate shows about the measure, as exact numbers and formulas."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import TIME, Scalar, depends_on_step, generators_in, holds, varies
from ctlyap.algebra.semidefinite import shortest_squares
from ctlyap.builders.conditions import Template, Unknown, matrix_entry
from ctlyap.checker import statement

_MOST_VECTORS = 6


@dataclass(frozen=True)
class Lyapunov:
    """V = Σ weights[f]·f + Σ P[i][j]·<vectors[i], vectors[j]>, with x* = 0 and f* = 0."""

    weights: dict[str, Scalar]
    vectors: tuple[str, ...]
    P: tuple[tuple[Scalar, ...], ...]
    definitions: dict[str, str]
    """What the names that are not in the model stand for."""

    def terms(self) -> list[tuple[Scalar, str]]:
        """Each nonzero term's coefficient and text."""
        terms = [(weight, name) for name, weight in self.weights.items()]
        for i, first in enumerate(self.vectors):
            terms.append((self.P[i][i], f"|{first}|^2"))
            later = enumerate(self.vectors[i + 1 :], i + 1)
            terms += [(2 * self.P[i][j], f"<{first}, {second}>") for j, second in later]
        return [term for term in terms if term[0]]

    @cached_property
    def squares(self) -> list[tuple[str, list[str]]]:
        """P as Σ weight·|Σ entry·vector|², if the squares are fewer than vectors, and shorter."""
        entries, size = [entry for row in self.P for entry in row], sum(map(any, self.P))
        if size > _MOST_VECTORS or not all(map(_is_plain, entries)):
            return []
        found = shortest_squares(self.P, allowed=_is_plain) or []
        texts = [(number_text(weight), list(map(number_text, row))) for weight, row in found]
        is_shorter = len(texts) < size and len(self._text(texts)) < len(self._text([]))
        return texts if is_shorter else []

    def _text(self, squares: list[tuple[str, list[str]]]) -> str:
        terms = statement.in_squares(spelled(self.terms()), squares, self.vectors)
        return statement.signed_sum(terms)

    def __str__(self) -> str:
        """V exactly, as `verify` reads it."""
        return statement.with_definitions(self._text(self.squares), self.definitions)


def _is_plain(value: Scalar) -> bool:
    """A number, or a polynomial in t, k, the terms of a sequence, and parameters or their roots.

    Parameters that are positive may also divide it.
    """
    if isinstance(value, fmpq):
        return True
    if value.field.roots.get(TIME, 1) > 1:
        return False
    bottom = value.field.quotient(value.bottom)
    has_no_pole = len(value.bottom) == 1 and not (varies(bottom) or holds("real", bottom))
    kinds = {generator.kind for generator in generators_in(value)}
    return has_no_pole and not depends_on_step(bottom) and kinds <= {"symbol", "real", "term"}


def spelled(terms: Iterable[tuple[Scalar, str]]) -> list[list[str]]:
    """The terms with their coefficients as exact text."""
    return [[number_text(c), text] for c, text in terms]


def function_of(
    template: Template, values: Mapping[Unknown, Scalar], definitions: Mapping[str, str]
) -> Lyapunov:
    """The function that has these values for the template's weights and entries of P."""
    names, places = template.vectors, range(len(template.vectors))
    P = tuple(
        tuple(values[matrix_entry(names[min(i, j)], names[max(i, j)])] for j in places)
        for i in places
    )
    weights = {u.name: values[u] for u in template.unknowns if u.group == "weights"}
    return Lyapunov(weights, names, P, dict(definitions))


@dataclass(frozen=True)
class Estimate:
    """V falls at the rate `decay`, and from `first` on the measure is at most V(first) times:

    - constant·exp(−decay·(t − first)), or its like for a method; or else
    - 1/weight(t), where the coefficients vary.

    A proof in k may have both, and V may grow as well.
    With neither, V is only nonnegative. Noise adds σ²·variance/weight, or with a constant,
    σ²·variance·(1 − exp(−decay·(t − first))), in which a decay of 0 leaves t − first.
    """

    V: Lyapunov
    decay: Scalar
    first: fmpq
    constant: Scalar | None = None
    weight: Scalar | None = None
    variance: Scalar | None = None
    start: Lyapunov | None = None
    """V at the first time, in the user's own variables."""
    pole: bool = False
    scale: Scalar = ONE
    """What the certificate's values were multiplied by, to give V."""
