"""The rigorous check that a cycle or a spiral lies on a member of the classes.

The number z is a root of unity or has rational parts, and the outputs and values are the exact
numbers that their floats hold. All else is computed in ball arithmetic, and an inequality counts
only if its whole ball is positive.

Between one call at step k and another at step 0, an inequality reads, with w = z^k,

    F(w) = a + Re(b·w) + d·|w|² ≥ 0.

Here a and d are the same inequality with the solution in place of either call. Other pairs of steps
are these, scaled. For a spiral k is any integer, but F(w) > 0 once |w| < a/|b| or |w| > |b|/d.
"""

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
_MOST_LAGS = 20_000


class Orbit(NamedTuple):
    """A path on which each vector is multiplied by z at every step."""

    z: complex
    """For a spiral, its parts stand for the decimals that they print as."""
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
    """Whether the method takes this path on a member of the classes, with a positive measure."""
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
        length = None if orbit.turn is None else orbit.turn.denominator
        if not all(_holds(rule, calls, values, z, length) for rule in loop.rules):
            return False
        return bool(_measure(loop, signals, values, z) > 0)


def _state(loop: Loop, z: acb, outputs: Matrix) -> Matrix:
    """ξ = (z·I − A)⁻¹·B·g."""
    size = len(loop.dynamics)
    shifted = np.eye(size, dtype=int).astype(object) * z - loop.dynamics[:, :size]
    driven = loop.dynamics[:, size:] @ outputs
    return np.array(acb_mat(shifted.tolist()).solve(acb_mat(driven.tolist())).tolist())


def _product(matrix: Matrix, left: Matrix, right: Matrix) -> acb:
    """Σ matrix_ab·left_a·conj(right_b), whose real part is that sum of inner products."""
    return acb(np.sum(left * (matrix @ np.conjugate(right))))


def _holds(rule: Rule, calls: Matrix, values: list[arb], z: acb, length: int | None) -> bool:
    """Whether F(z^k) > 0 for all k, and against the solution. A cycle has that `length`."""
    p, q, M = calls[rule.first], calls[rule.second], rule.matrix
    d = _product(M[:2, :2], p, p).real + values[rule.first] * rule.weights[0]
    a = _product(M[2:, 2:], q, q).real + values[rule.second] * rule.weights[1]
    b = 2 * _product(M[:2, 2:], p, q)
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
