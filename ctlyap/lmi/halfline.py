"""A graded LMI for every s from some start on, as an ordinary LMI with the same variables."""

import math
from collections.abc import Iterator
from itertools import count

from flint import fmpq

from ctlyap.algebra.rationals import near
from ctlyap.lmi.asymptotic import ONE, ZERO, Entry, Graded, Linear, Matrix, add_to

_MOST_SQUARES = 24


def _terms(lmi: Graded) -> Iterator[tuple[Matrix, dict[int, fmpq], dict[tuple[int, int], Entry]]]:
    for matrix in lmi.matrices:
        orders = lmi.orders(matrix)
        entries = {
            (i, j): lmi.cleaned(matrix.entry(i, j)) for i in orders for j in orders if j <= i
        }
        if orders:
            yield matrix, orders, entries


def by_partial_sums(lmi: Graded, start: float) -> Graded:
    """Enough for s ≥ start: with the rows scaled to order 0, every partial sum at s = start.

    Later, each term has shrunk by more than the one before it, so the whole is a mix of those sums.
    """
    result = lmi.copy(matrices=False)
    for matrix, orders, entries in _terms(lmi):
        place = {i: k for k, i in enumerate(orders)}
        layers: dict[fmpq, list[tuple[tuple[int, int], Linear]]] = {}
        for (i, j), entry in entries.items():
            for power, form in entry.items():
                depth = (orders[i] + orders[j]) / 2 - power
                layers.setdefault(depth, []).append(((place[i], place[j]), form))
        total: dict[tuple[int, int], Linear] = {}
        weight, last = ONE, ZERO
        for depth in sorted(layers):
            ratio = start ** float(last - depth)
            weight, last = (
                weight * (near(ratio * 1.01, ratio / 100) if ratio < 0.98 else ONE),
                depth,
            )
            for key, form in layers[depth]:
                add_to(total.setdefault(key, {}), form, weight)
            sums = {key: {ZERO: dict(form)} for key, form in total.items()}
            result.matrices.append(Matrix(len(orders), sums, matrix.cost / len(layers)))
    return result


def by_squares(lmi: Graded, start: int, variables: int) -> Graded | None:
    """For s ≥ start (0 or 1): M = S + y·S' with S and S' sums of squares in y = s^(1/q) − start.

    That is also necessary. None if the degree is too high.
    """
    result, fresh = lmi.copy(matrices=False), count(variables)
    for matrix, orders, entries in _terms(lmi):
        powers = [power for entry in entries.values() for power in entry]
        if len(set(powers)) == 1 and len(orders) == 1:
            (form,) = next(iter(entries.values())).values()
            result.matrices.append(Matrix(1, {(0, 0): {ZERO: dict(form)}}, matrix.cost))
            continue
        root = math.lcm(*(int((power - powers[0]).q) for power in powers))
        # A diagonal congruence makes each entry a polynomial in s^(1/root).
        low = {i: min(entries[i, i]) for i in orders}
        lifts = {i: int(((powers[0] - low[i]) * root / 2).ceil()) for i in orders}
        for (i, j), entry in entries.items():
            lifts[i] += max(
                [0, *(int((powers[0] - p) * root) - lifts[i] - lifts[j] for p in entry)]
            )
        degrees = {i: int((orders[i] - powers[0]) * root) + 2 * lifts[i] for i in orders}
        if sum(degree // 2 + 1 for degree in degrees.values()) > _MOST_SQUARES:
            return None
        wanted: dict[tuple[int, int, int], Linear] = {}
        for (i, j), entry in entries.items():
            for power, form in entry.items():
                n = int((power - powers[0]) * root) + lifts[i] + lifts[j]
                for k in range(n + 1) if start else (n,):
                    add_to(wanted.setdefault((i, j, k), {}), form, math.comb(n, k))
        for odd in (0, 1):
            basis = [(i, k) for i in orders for k in range((degrees[i] - odd) // 2 + 1)]
            gram = Matrix(len(basis), {}, matrix.cost)
            for a, (i, m) in enumerate(basis):
                for b, (j, n) in enumerate(basis[: a + 1]):
                    variable = next(fresh)
                    gram.entry(a, b)[ZERO] = {variable: ONE}
                    share = {variable: ONE + (i == j and a != b)}
                    add_to(wanted.setdefault((i, j, m + n + odd), {}), share, -1)
            result.matrices.append(gram)
        result.impose(wanted.values())
    return result
