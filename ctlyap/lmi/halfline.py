"""An asymptotic LMI for every s from some start on, as an ordinary LMI with the same variables.

Both ways here write each matrix as M(s) = Σ w(s)·B(s)ᵀ G B(s). Each G is a constant matrix that
the ordinary LMI keeps semidefinite, and each weight w is plainly nonnegative on the half-line.
So a point of the ordinary LMI gives M(s) as a sum of squares, which is the *witness* of its sign.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import Scalar
from ctlyap.algebra.semidefinite import Squares, squares
from ctlyap.lmi.asymptotic import AsymptoticLmi, Constraint, Entry, FreeValues, s_to

_MOST_SQUARES = 24


class _Factors(NamedTuple):
    """w and B. Each row of B has one entry that is not 0, and is its column and its value."""

    weight: Scalar
    basis: list[tuple[int, Scalar]]


class _Summand(NamedTuple):
    """One w·BᵀGB. Formulas in s are worked out only when a witness is asked for."""

    gram: Constraint
    factors: Callable[[], _Factors]


@dataclass
class HalfLine:
    """An ordinary LMI whose points meet an asymptotic one on a half-line."""

    lmi: AsymptoticLmi
    _sums: list[tuple[Constraint, list[_Summand]]] = field(default_factory=list)

    def add(self, constraint: Constraint, summands: list[_Summand]) -> None:
        """Note that the constraint's matrix is this sum, and require each G to be semidefinite."""
        self._sums.append((constraint, summands))
        self.lmi.constraints += [summand.gram for summand in summands]

    def witness(self, point: FreeValues) -> dict[Hashable, Squares]:
        """At a point of `lmi`: each named constraint, as first built, as Σ weight·v vᵀ.

        The ring's t stands for s.
        """
        found = {}
        for constraint, summands in self._sums:
            if constraint.name is not None:
                parts = (self._squares(summand, constraint.size, point) for summand in summands)
                total = [square for part in parts for square in part]
                found[constraint.name] = constraint.as_first_built(total)
        return found

    def _squares(self, summand: _Summand, size: int, point: FreeValues) -> Squares:
        """w·BᵀGB = Σ w·d·(Bᵀu)(Bᵀu)ᵀ, where G = Σ d·u uᵀ."""
        gram, rows = summand.gram, range(summand.gram.size)
        G = [[self.lmi.value(gram.entry(i, j).get(ZERO, {}), point) for j in rows] for i in rows]
        constant = squares(G)
        if constant is None or any(d < 0 for d, _ in constant):
            raise ValueError("the point does not meet the LMI")
        weight, basis = summand.factors()
        result: Squares = []
        for d, u in gram.as_first_built(constant):
            vector: list[Scalar] = [ZERO] * size
            for coordinate, (column, value) in zip(u, basis, strict=True):
                vector[column] += coordinate * value
            result.append((d * weight, vector))
        return result


class _Matrix(NamedTuple):
    """A constraint on its rows that do not vanish, with the leading power of each."""

    constraint: Constraint
    orders: dict[int, fmpq]
    entries: dict[tuple[int, int], Entry]


def _matrices(lmi: AsymptoticLmi) -> list[_Matrix]:
    """The constraints as they stand once the LMI is settled. Later changes do not reach them."""
    lmi.settle()
    found = []
    for constraint in (each.copy() for each in lmi.constraints):
        orders = lmi.orders(constraint)
        places = ((i, j) for i in orders for j in orders if j <= i)
        entries = {place: lmi.cleaned(constraint.entry(*place)) for place in places}
        found.append(_Matrix(constraint, orders, entries))
    return found


def by_partial_sums(lmi: AsymptoticLmi, start: float) -> HalfLine:
    """A sufficient condition for s ≥ start > 0, by Abel's summation.

    With its rows scaled to order 0, a matrix is Σ_k s^(−d_k)·L_k, where 0 = d_0 < d_1 < ….
    Take rationals w_k with w_(k+1)/w_k ≥ start^(d_k − d_(k+1)), so that c_k = s^(−d_k)/w_k falls
    with k. The matrix is then Σ_k (c_k − c_(k+1))·G_k, with partial sums G_k = Σ_(m≤k) w_m·L_m.
    """
    matrices = _matrices(lmi)
    result = HalfLine(AsymptoticLmi([], lmi.solved))
    for matrix in matrices:
        result.add(matrix.constraint, list(_partial_sums(matrix, start)))
    return result


def _partial_sums(matrix: _Matrix, start: float) -> Iterator[_Summand]:
    constraint, orders, entries = matrix
    row = {i: k for k, i in enumerate(orders)}
    layers: dict[fmpq, dict[tuple[int, int], Linear]] = {}
    for (i, j), entry in entries.items():
        for power, form in entry.items():
            depth = (orders[i] + orders[j]) / 2 - power
            layers.setdefault(depth, {})[row[i], row[j]] = form
    depths, weights = sorted(layers), [ONE]
    for k in range(1, len(depths)):
        weights.append(weights[-1] * _just_above(start ** float(depths[k - 1] - depths[k])))

    def c(k: int) -> Scalar:
        return s_to(-depths[k]) / weights[k] if k < len(depths) else ZERO

    def factors(k: int) -> _Factors:
        least = min(orders.values())
        basis = [(i, s_to((order - least) / 2)) for i, order in orders.items()]
        return _Factors(s_to(least) * (c(k) - c(k + 1)), basis)

    total: dict[tuple[int, int], Linear] = {}
    for k, depth in enumerate(depths):
        for place, form in layers[depth].items():
            total.setdefault(place, Combination()).add(form, weights[k])
        gram = Constraint.ordinary(len(orders), total, constraint.cost / len(depths))
        yield _Summand(gram, partial(factors, k))


def _just_above(ratio: float) -> fmpq:
    """A simple positive rational from `ratio` up to 2% more."""
    if 0.98 <= ratio <= 1:
        return ONE
    ratio = max(ratio, 1e-300)
    return near(ratio * 1.01, ratio / 100)


def by_squares(lmi: AsymptoticLmi, start: int, variables: int) -> HalfLine | None:
    """For s ≥ start (0 or 1): M = S + y·S', with S and S' sums of squares in y = s^(1/q) − start.

    That is also necessary. The entries of their Gram matrices are new variables, numbered from
    `variables` on. None if the degree is too high.
    """
    matrices, fresh = _matrices(lmi), count(variables)
    result = HalfLine(AsymptoticLmi([], lmi.solved))
    for matrix in matrices:
        constraint = matrix.constraint
        if sum(map(len, matrix.entries.values())) <= 1:
            # A single term has the sign of its coefficient, which is its one partial sum.
            result.add(constraint, list(_partial_sums(matrix, 1.0)))
            continue
        polynomial = _Polynomial(matrix, start)
        if sum(degree // 2 + 1 for degree in polynomial.degrees.values()) > _MOST_SQUARES:
            return None
        residuals, summands = polynomial.coefficients(), []
        for odd in (0, 1):
            monomials, forms = polynomial.monomials(odd), {}
            for a, (i, m) in enumerate(monomials):
                for b, (j, n) in enumerate(monomials[: a + 1]):
                    forms[a, b] = {next(fresh): ONE}
                    copies = 2 if i == j and a != b else 1
                    residual = residuals.setdefault((i, j, m + n + odd), Combination())
                    residual.add(forms[a, b], -copies)
            gram = Constraint.ordinary(len(monomials), forms, constraint.cost)
            summands.append(_Summand(gram, partial(polynomial.factors, odd)))
        result.add(constraint, summands)
        result.lmi.impose(residuals.values())
    return result


class _Polynomial:
    """N[i, j] = s^(−base)·r^(lift_i + lift_j)·M[i, j], a polynomial in r = s^(1/root)."""

    def __init__(self, matrix: _Matrix, start: int) -> None:
        _, orders, entries = matrix
        powers = [power for entry in entries.values() for power in entry]
        self.entries, self.start, self.base = entries, start, powers[0]
        self.root = math.lcm(*(int((power - self.base).q) for power in powers))
        self.lifts = {i: -(self._exponent(min(entries[i, i])) // 2) for i in orders}
        for (i, j), entry in entries.items():
            lowest = min((self._degree(i, j, power) for power in entry), default=0)
            self.lifts[i] += max(0, -lowest)
        self.degrees = {i: self._degree(i, i, order) for i, order in orders.items()}

    def _exponent(self, power: fmpq) -> int:
        return int((power - self.base) * self.root)

    def _degree(self, i: int, j: int, power: fmpq) -> int:
        """The power of r in N[i, j] that comes from s^power in M[i, j]."""
        return self._exponent(power) + self.lifts[i] + self.lifts[j]

    def coefficients(self) -> dict[tuple[int, int, int], Linear]:
        """For each (i, j, k), the coefficient of y^k in N[i, j], where r = y + start."""
        found: dict[tuple[int, int, int], Linear] = {}
        for (i, j), entry in self.entries.items():
            for power, form in entry.items():
                n = self._degree(i, j, power)
                for k in range(n + 1) if self.start else (n,):
                    found.setdefault((i, j, k), Combination()).add(form, math.comb(n, k))
        return found

    def monomials(self, odd: int) -> list[tuple[int, int]]:
        """Each (i, k) for which y^k·e_i may enter a square that is multiplied by y^odd."""
        return [(i, k) for i, top in self.degrees.items() for k in range((top - odd) // 2 + 1)]

    def factors(self, odd: int) -> _Factors:
        """What takes the Gram matrix of those monomials back to M."""
        y = s_to(fmpq(1, self.root)) - self.start
        basis = [(i, y**k * s_to(fmpq(-self.lifts[i], self.root))) for i, k in self.monomials(odd)]
        return _Factors(s_to(self.base) * y**odd, basis)
