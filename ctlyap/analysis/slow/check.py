"""The rigorous check that a cycle or a spiral lies on a member of the classes.

The number z is a root of unity or has rational parts, and the outputs and values are the exact
numbers that their floats hold. All else is computed in ball arithmetic, and an inequality counts
only if its whole ball is positive.

Between one call at step k and another at step 0, an inequality reads, with w = z^k,

    F(w) = a + Re(b·w) + d·|w|² ≥ 0.

Here a and d are the same inequality with the solution in place of either call. Other pairs of steps
are these, scaled. For a spiral k is any integer, but F(w) > 0 once |w| < a/|b| or |w| > |b|/d.

A flow has one call, and w = exp(z·t) for all real t. As F is 0 at t = 0, so must its slope be, and
that fixes the function's value.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, ctx, fmpq
from numpy.typing import NDArray

from ctlyap.algebra.matrices import Matrix
from ctlyap.algebra.numbers import as_printed
from ctlyap.algebra.ring import rational
from ctlyap.analysis.slow.loop import Loop, Rule
from ctlyap.sdp.cone import Floats

type Complexes = NDArray[np.complex128]

_BITS = 128
_ORDER = 6
"""That of Taylor's remainder. On the slowest spirals F is very flat at t = 0."""
_MOST_LAGS = 20_000


class Orbit(NamedTuple):
    """A path on which each vector is multiplied by z at every step."""

    z: complex
    """A flow's is its exponent. A spiral's parts stand for the decimals that they print as."""
    turn: Fraction | None
    """For a cycle, z is exactly exp(2πi·turn)."""
    outputs: Complexes
    """A row for each call, with one complex coordinate or more."""
    values: Floats

    @property
    def squared_modulus(self) -> fmpq:
        """|z|², exactly."""
        if self.turn is not None:
            return fmpq(1)
        return as_printed(self.z.real) ** 2 + as_printed(self.z.imag) ** 2


def is_member(loop: Loop, orbit: Orbit) -> bool:
    """Whether the model takes this path on a member of the classes, with a positive measure."""
    with ctx.workprec(_BITS):
        if orbit.turn is None:
            z = acb(arb(as_printed(orbit.z.real)), arb(as_printed(orbit.z.imag)))
        else:
            z = acb(arb(2 * fmpq(*orbit.turn.as_integer_ratio()))).exp_pi_i()
        outputs = np.array([list(map(acb, row)) for row in orbit.outputs.tolist()])
        try:
            signals = np.concatenate([_state(loop, z, outputs), outputs])
        except ZeroDivisionError:
            return False
        values = list(map(arb, orbit.values.tolist()))
        calls = np.stack([loop.points @ signals, outputs], axis=1)
        if loop.discrete:
            length = None if orbit.turn is None else orbit.turn.denominator
            holds = all(_holds(rule, calls, values, z, length) for rule in loop.rules)
        else:
            values = [_value_on_flow(loop.rules[0], calls, z)]
            holds = len(loop.rules) == 1 and _holds_on_flow(loop.rules[0], calls, values, z)
        return holds and bool(_measure(loop, signals, values, z) > 0)


def _state(loop: Loop, z: acb, outputs: Matrix) -> Matrix:
    """ξ = (z·I − A)⁻¹·B·g."""
    size = len(loop.dynamics)
    shifted = np.eye(size, dtype=int).astype(object) * z - loop.dynamics[:, :size]
    driven = loop.dynamics[:, size:] @ outputs
    return np.array(acb_mat(shifted.tolist()).solve(acb_mat(driven.tolist())).tolist())


def _product(matrix: Matrix, left: Matrix, right: Matrix) -> acb:
    """Σ matrix_ab·left_a·conj(right_b), whose real part is that sum of inner products."""
    return acb(np.sum(left * (matrix @ np.conjugate(right))))


def _coefficients(rule: Rule, calls: Matrix, values: list[arb]) -> tuple[arb, acb, arb]:
    """F's a, b and d, from each call's point and output."""
    p, q, M = calls[rule.first], calls[rule.second], rule.matrix
    d = _product(M[:2, :2], p, p).real + values[rule.first] * rule.weights[0]
    a = _product(M[2:, 2:], q, q).real + values[rule.second] * rule.weights[1]
    return a, 2 * _product(M[:2, 2:], p, q), d


def _holds(rule: Rule, calls: Matrix, values: list[arb], z: acb, length: int | None) -> bool:
    """Whether F(z^k) > 0 for all k, and against the solution. A cycle has that `length`."""
    a, b, d = _coefficients(rule, calls, values)
    if not (a > 0 and d > 0):
        return False
    # Between a point and itself, an inequality says 0 ≥ 0.
    if rule.first != rule.second and not a + b.real + d > 0:
        return False
    if length is not None:
        return _holds_inward(a, b, d, z, length)
    inward = z if abs(z) < 1 else 1 / z
    # F(1/w)·|w|² = d + Re(conj(b)·w) + a·|w|².
    return _holds_inward(a, b, d, inward) and _holds_inward(d, b.conjugate(), a, inward)


def _holds_inward(a: arb, b: acb, d: arb, z: acb, length: int | None = None) -> bool:
    """Whether F(z^k) > 0 for all k ≥ 1, given a, d > 0 and |z| < 1; or for a cycle's k < `length`.

    A step changes F by at most |z − 1|·r·(|b| + 2d·r) from r = |z|^k on, so some k are skipped.
    """
    size, modulus, move = abs(b), abs(z), abs(z - 1)
    if length is None and not modulus < 1:
        return False
    k = 1
    for _ in range(_MOST_LAGS):
        radius = modulus**k
        if size * radius < a or (length is not None and k >= length):
            return True
        height = a + (b * z**k).real + d * radius * radius
        if not height > 0:
            return False
        safe_steps = (height / (move * radius * (size + 2 * d * radius))).lower()
        k += 1 + int(0.99 * float(safe_steps)) if 0 < safe_steps < 1e12 else 1
    return False


def _value_on_flow(rule: Rule, calls: Matrix, z: acb) -> arb:
    """The one with which F has the slope Re(b·z) + 2d·Re(z) = 0 at t = 0."""
    _, b, d = _coefficients(rule, calls, [arb(0)])
    return -(d + (b * z).real / (2 * z.real)) / rational(rule.weights[0])


def _holds_on_flow(rule: Rule, calls: Matrix, values: list[arb], z: acb) -> bool:
    """Whether F(exp(z·t)) > 0 for all t but 0, where F and its slope are 0."""
    a, b, d = _coefficients(rule, calls, values)
    if not (a > 0 and d > 0 and z.real < 0):
        return False
    return _holds_later(a, b, d, z) and _holds_later(d, b.conjugate(), a, z)


def _holds_later(a: arb, b: acb, d: arb, z: acb) -> bool:
    """The same for t > 0, by Taylor's theorem on one interval after another."""
    orders = range(_ORDER + 1)
    turning = [b * z**n / math.factorial(n) for n in orders]
    shrinking = [d * (2 * z.real) ** n / math.factorial(n) for n in orders]
    time = arb(0)
    for _ in range(_MOST_LAGS):
        w = (z * time).exp()
        radius = abs(w)
        if abs(b) * radius < a:
            return True
        # F(time + h) ≥ Σ series_n·h^n for all h ≥ 0.
        square = radius * radius
        series = [(turning[n] * w).real + shrinking[n] * square for n in orders[:-1]]
        series.append(-abs(turning[-1]) * radius - abs(shrinking[-1]) * square)
        series[0] += a
        reach = _positive_until(series[2:] if time == 0 else series)
        if not reach * abs(z) > 1e-10:  # Steps shrink without end towards a root of F.
            return False
        time = (time + reach).lower()
    return False


def _positive_until(series: list[arb]) -> arb:
    """An h up to which the polynomial is positive: its term n takes at most 2⁻ⁿ of the first."""
    if not series[0] > 0:
        return arb(0)
    terms = [(n, abs(c).upper()) for n, c in enumerate(series) if not c >= 0]
    return min((series[0] / size).root(n).lower() for n, size in terms) / 2


def _measure(loop: Loop, signals: Matrix, values: list[arb], z: acb) -> arb:
    """The measure at one step, or a distance that bounds it below. A step multiplies it by |z|²."""
    if loop.is_bounded_below:
        measured = loop.measured @ signals
        return acb(np.sum(measured * np.conjugate(measured))).real
    form, size = loop.setting.quantity, len(loop.dynamics)
    in_period = loop.period * len(loop.setting.system.outputs)
    rows, vectors, total = list(range(size)), list(signals[:size]), arb(0)
    for place, weight in enumerate(form.weights):
        periods, number = divmod(place, in_period)
        if number in loop.numbers:
            call = loop.numbers.index(number)
            rows.append(size + place)
            vectors.append(signals[size + call] * z**periods)
            total += values[call] * abs(z) ** (2 * periods) * rational(weight)
    return total + _product(form.P[np.ix_(rows, rows)], np.array(vectors), np.array(vectors)).real
