"""A witness writes a matrix as M = Σ weight·v·vᵀ, which shows M ⪰ 0 if each weight is ≥ 0."""

from __future__ import annotations

from typing import Any

from .algebra import Domain, Row, combine, require


def check_squares(squares: Any, M: list[Row], domain: Domain, name: str) -> None:
    """Refute the list of [weight, v] unless it is such a sum for the symmetric M.

    A weight or a vector may have poles. M has none, so it is ⪰ 0 there too, by continuity.
    """
    weights = [domain.read(weight, poles=True) for weight, _ in squares]
    vectors = [[domain.read(entry, poles=True) for entry in v] for _, v in squares]
    failure = f"the witness of {name}"
    require(all(len(v) == len(M) for v in vectors), f"{failure} has a vector of the wrong length")
    require(all(map(domain.is_nonnegative, weights)), f"{failure} has a negative weight")
    for i, row in enumerate(M):
        shares = [weight * v[i] for weight, v in zip(weights, vectors, strict=True)]
        lower = combine(shares, vectors, i + 1)  # Both sides are symmetric.
        require(lower == row[: i + 1], f"{failure} does not add up to it")
