"""Functions of one variable u ≥ low that are made of square roots within square roots.

They form a tower of fields Q(u) ⊂ Q(u)(√d₁) ⊂ Q(u)(√d₁)(√d₂) ⊂ …. A root joins the tower only if it
is not in it already, and the ring clears each root from a denominator. So every function has one
form, and `not value` is a complete test for zero.

The *norm* of a + b√d is a² − b²d, which vanishes wherever a + b√d does. Taking it once for each
root leaves a polynomial in u. A function keeps its sign between two real roots of that polynomial,
so one sample in each gap decides.
"""

from itertools import pairwise

from flint import arb, fmpq, fmpq_mpoly, fmpq_poly

from ctlyap.algebra import balls
from ctlyap.algebra.numbers import HALF, ONE, ZERO, exact_power
from ctlyap.algebra.polynomials import TOWER
from ctlyap.algebra.ring import Field, Formula, Generator, Scalar
from ctlyap.errors import TooHard

VARIABLE = Generator("symbol", name="the tower's variable")
"""u. No formula of the user's can hold this name."""

_MOST_ROOTS = 7
_MOST_DEGREE = 1500


class Tower:
    """The roots so far, and signs for all u ≥ `low`."""

    def __init__(self, low: fmpq) -> None:
        self.low = low
        self.roots: list[Generator] = []

    def sqrt(self, value: Scalar) -> Scalar:
        """The root that is not negative. `TooHard` unless the value can be shown to have one."""
        if not self.is_nonnegative(value):
            raise TooHard("a square root's argument cannot be shown to be nonnegative")
        found = _square_root(value, self.roots)
        if found is None:
            if len(self.roots) == _MOST_ROOTS:
                raise TooHard(f"the formulas need more than {_MOST_ROOTS} square roots")
            outside = _square_factors(value)
            self.roots.append(Generator("radicand", (value / outside**2,), TOWER))
            found = self.roots[-1] ** HALF * outside
        sign = self.sign(found)
        if sign is None:
            raise TooHard("a square root is an absolute value, which has no one formula")
        return found * sign

    def sign(self, value: Scalar, strict: bool = False) -> int | None:
        """1 if value ≥ 0 wherever it is finite, −1 if ≤ 0, 0 if both, and None if neither.

        With `strict`, 1 and −1 also mean that it has no zero and no pole.
        """
        if isinstance(value, fmpq):
            return balls.sign(value)
        field = value.field
        roots = self._roots(_norm(field, value.top) * _norm(field, value.bottom))
        ends = [(self.low, self.low), *map(_ends, roots)]
        gaps = [(before, after) for (_, before), (after, _) in pairwise(ends)]
        if any(before >= after for before, after in gaps):
            raise TooHard("two zeros of a formula are too close to tell apart")
        samples = [(before + after) / 2 for before, after in gaps] + [ends[-1][1] + 1]
        places: list[fmpq | arb] = [*samples, self.low, *roots] if strict else [*samples]
        signs = {_sign_at(value, place) for place in places}
        return signs.pop() if len(signs) == 1 else None

    def is_positive(self, value: Scalar) -> bool:
        """Whether value > 0 can be shown."""
        return self.sign(value, strict=True) == 1

    def is_nonnegative(self, value: Scalar) -> bool:
        """Whether value ≥ 0 can be shown."""
        return self.sign(value) in (0, 1)

    def _roots(self, polynomial: fmpq_poly) -> list[arb]:
        """The real roots above `low`, in order, as balls that hold one each."""
        kept = fmpq_poly([1])
        for factor, _ in polynomial.factor()[1]:
            moved = factor(fmpq_poly([self.low, 1]))
            signs = [c > 0 for c in moved.coeffs() if c]
            if any(a != b for a, b in pairwise(signs)):  # Otherwise Descartes' rule allows none.
                kept *= factor
        return [root for root in balls.real_roots(kept) if _ends(root)[1] > self.low]


def parts(value: Scalar, root: Generator) -> tuple[Scalar, Scalar]:
    """The a and b for which value = a + b·√d, where that root is the last that it may hold."""
    if not isinstance(value, Formula) or root not in value.field.generators:
        return value, ZERO
    field = value.field
    place = field.generators.index(root)
    a, b = value.top.subs({place: 0}), value.top.derivative(place)
    return field.quotient(a, value.bottom), field.quotient(b, value.bottom)


def _square_root(value: Scalar, roots: list[Generator]) -> Scalar | None:
    """A function in the field of these roots whose square is the value, if there is one.

    (x + y√d)² = a + b√d says that b = 2xy, and that x² = (a ± √(a² − b²d))/2.
    """
    if not roots:
        return _rational_root(value)
    *lower, last = roots
    (a, b), d = parts(value, last), last.arguments[0]
    if not b:
        if (x := _square_root(a, lower)) is not None:
            return x
        y = _square_root(a / d, lower)
        return None if y is None else y * last**HALF
    gap = _square_root(a * a - b * b * d, lower)
    if gap is None:
        return None
    x = _square_root((a + gap) / 2, lower) or _square_root((a - gap) / 2, lower)
    return x + b / (2 * x) * last**HALF if x else None


def _rational_root(value: Scalar) -> Scalar | None:
    """The same in Q(u)."""
    outside = _square_factors(value)
    inside = value / outside**2
    root = exact_power(inside, HALF) if isinstance(inside, fmpq) and inside >= 0 else None
    return None if root is None else root * outside


def _square_factors(value: Scalar) -> Scalar:
    """An s for which value/s² is a polynomial without a repeated factor."""
    if isinstance(value, fmpq):
        return ONE
    found = value.field.one
    for factor, count in (value.top * value.bottom).factor_squarefree()[1]:
        found *= factor ** (count // 2)
    return value.field.quotient(found, value.bottom)


def _norm(field: Field, polynomial: fmpq_mpoly) -> fmpq_poly:
    """The product of a polynomial's conjugates, in which each root is taken with either sign."""
    for place, generator in enumerate(field.generators):
        if generator != VARIABLE and polynomial.degrees()[place] > 0:
            root = field.context.gen(place)
            polynomial *= polynomial - 2 * root * polynomial.derivative(place)
            for relation in field.relations:
                polynomial %= relation
            if polynomial.total_degree() > _MOST_DEGREE:
                raise TooHard("a formula grows too long")
    terms = {sum(powers): c for powers, c in polynomial.terms()}
    return fmpq_poly([terms.get(n, ZERO) for n in range(polynomial.total_degree() + 1)])


def _ends(ball: arb) -> tuple[fmpq, fmpq]:
    centre, radius = balls.midpoint(ball), balls.midpoint(ball.rad())
    return centre - radius, centre + radius


def _sign_at(value: Scalar, place: fmpq | arb) -> int | None:
    """1 or −1, or None if the value may be 0 or infinite there."""
    ball = balls.tight_enclosure(value, {VARIABLE.name: place})
    if not ball.is_finite() or ball.contains(0):
        return None
    return 1 if ball > 0 else -1
