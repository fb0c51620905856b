"""The sign of a polynomial where all of its variables are positive.

A polynomial with positive coefficients is positive there. Any other is multiplied by such a one
(Pólya), or the orthant is cut in two, and each half mapped onto the whole again. In one variable
that is Descartes' rule with bisection.
"""

from flint import fmpq_mat, fmpq_mpoly

from ctlyap.algebra.polynomials import moved

_MOST_PIECES = 600
_MOST_DEGREE = 200
"""Beyond it a cut takes seconds, so only the signs of the coefficients are read."""
_MOST_TERMS_FOR_POLYA = 200


def orthant_sign(polynomial: fmpq_mpoly, strict: bool) -> int | None:
    """1 if it is ≥ 0 throughout, −1 if ≤ 0, and None if that cannot be shown, or it is 0.

    With `strict`, it also never vanishes.
    """
    if not polynomial:
        return None
    sign = 1 if polynomial.leading_coefficient() > 0 else -1
    polynomial = _dehomogenised(polynomial * sign)
    if polynomial.total_degree() > _MOST_DEGREE:
        return sign if min(polynomial.coeffs()) > 0 else None
    is_positive = _has_no_real_root(polynomial, strict) or _is_positive(polynomial, strict)
    return sign if is_positive else None


def _has_no_real_root(polynomial: fmpq_mpoly, strict: bool) -> bool:
    """Whether it is a·s² + b·s + c in some variable s, with a > 0 and b² ≤ 4ac.

    That serves where it vanishes somewhere on the boundary, which a cut may never meet.
    """
    if min(polynomial.coeffs()) > 0:
        return False
    polynomial /= polynomial.term_content()
    for place in (k for k, degree in enumerate(polynomial.degrees()) if degree == 2):
        c, b = (each.subs({place: 0}) for each in (polynomial, polynomial.derivative(place)))
        a = polynomial.derivative(place).derivative(place) / 2
        if all(orthant_sign(part, strict) == 1 for part in (a, 4 * a * c - b * b)):
            return True
    return False


def _dehomogenised(polynomial: fmpq_mpoly) -> fmpq_mpoly:
    """One with the same signs and the fewest variables: p(x/y)·y^n becomes p(x).

    Where the differences of its exponents have rank r, a scaling brings all but r variables to 1.
    """
    first, *others = polynomial.monoms()
    if not others:
        return polynomial
    steps = [[int(a - b) for a, b in zip(powers, first, strict=True)] for powers in others]
    reduced, rank = fmpq_mat(steps).rref()
    pivots = {next(j for j, entry in enumerate(row) if entry) for row in reduced.tolist()[:rank]}
    return polynomial.subs({j: 1 for j in range(len(first)) if j not in pivots})


def _is_positive(polynomial: fmpq_mpoly, strict: bool) -> bool:
    pieces = [(polynomial, 0)]
    for _ in range(_MOST_PIECES):
        piece, turn = pieces.pop()
        if not piece or _is_negative_at_a_corner(piece) or sum(piece.coeffs()) < 0:
            return False  # The sum is its value at (1, ..., 1).
        piece /= piece.term_content()
        if not _has_positive_multiple(piece):
            used = [j for j, degree in enumerate(piece.degrees()) if degree > 0]
            place = used[turn % len(used)]
            if strict and not _is_positive(piece.subs({place: 1}), strict):
                return False  # Neither half holds the cut itself.
            pieces += [(half, turn + 1) for half in _halves(piece, place)]
        if not pieces:
            return True
    return False


def _is_negative_at_a_corner(polynomial: fmpq_mpoly) -> bool:
    """Whether a negative term outgrows the others as each variable in turn tends to 0 or ∞."""
    groups = [list(polynomial.terms())]
    for place in range(len(polynomial.degrees())):
        extremes = (
            (group, n)
            for group in groups
            for n in {pick(powers[place] for powers, _ in group) for pick in (min, max)}
        )
        groups = [[term for term in group if term[0][place] == n] for group, n in extremes]
    return any(c < 0 for ((_, c),) in groups)


def _has_positive_multiple(polynomial: fmpq_mpoly) -> bool:
    """Whether it has positive coefficients, or has once it is multiplied by its own monomials.

    That serves where it vanishes at a corner, as x² − xy + y² does, which no cut removes.
    """
    if min(polynomial.coeffs()) > 0:
        return True
    corners = 2 ** sum(degree > 0 for degree in polynomial.degrees())
    degrees, monomials = polynomial.degrees(), polynomial.monoms()
    at_corners = sum(
        all(n in (0, degree) for n, degree in zip(powers, degrees, strict=True))
        for powers in monomials
    )
    if at_corners == corners or len(monomials) > _MOST_TERMS_FOR_POLYA:
        return False
    multiplier = polynomial.context().from_dict(dict.fromkeys(monomials, 1))
    return min((polynomial * multiplier**2).coeffs()) > 0


def _halves(polynomial: fmpq_mpoly, place: int) -> list[fmpq_mpoly]:
    """With s/(2 + s) for the variable s, which covers s < 1; and with 1 + 2s."""
    s = polynomial.context().gen(place)
    return [moved(polynomial, place, s, 2 + s), moved(polynomial, place, 1 + 2 * s, s**0)]
