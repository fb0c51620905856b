"""The same proof with as few digits in V as still verify.

The proof lies inside a face of its LMI: the values cancel, and each matrix has some kernel. Those
equations give a few unknowns exactly from the others, which are free to be rounded. In coordinates
where the proof's own matrices are identities, V's coefficients are then rounded one at a time, each
to the fewest digits that leave the matrices definite, while least squares moves all that are not
yet rounded to make up for it. New multipliers from a solve may then spare another digit or two.
Only the verifier accepts an outcome.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq, fmpq_mat

from ctlyap.algebra import matrices
from ctlyap.algebra.digits import number_text, to_digits
from ctlyap.algebra.matrices import Matrix, from_flint, from_floats, to_flint
from ctlyap.algebra.numbers import as_printed, from_float
from ctlyap.algebra.ring import Scalar, rational
from ctlyap.analysis.rates.candidates import Candidates
from ctlyap.builders.assembly import evaluate_constants, table_of
from ctlyap.builders.conditions import FLOOR, Condition, Unknown, matrix_entry
from ctlyap.engines.registry import get_engine
from ctlyap.engines.session import Session
from ctlyap.lmi.family import congruence
from ctlyap.lmi.probe import Prober
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify
from ctlyap.sdp.cone import Cone, Floats, shared_cone, triangle

_MOST_DIGITS = 80
_SHORT = 4
"""A V whose coefficients have no more characters than this stays as it is."""
_KEPT_MARGIN = 0.1
"""The share of the proof's margin that is left, so that `verify` can find its multipliers again."""
_FLOOR_LOSS = 0.02
"""The share of the floor that a shorter V may cost. Beside a linear rate, a digit is worth half."""
_MOST_UNKNOWNS = 600
"""Beyond this many, a digit is not worth another solve."""


type _Product = tuple[int, tuple[int, ...], Scalar]
"""An unknown's number, two signals, and the coefficient of their product."""


def shortened(certificate: Certificate) -> Certificate:
    """A verified certificate, scaled so that V's largest weight, or else entry of P, is 1."""
    if certificate.timing is not None:
        return certificate
    return _with_new_multipliers(_on_its_face(_scaled(certificate)))


def _values(certificate: Certificate) -> dict[Unknown, fmpq]:
    """Its unknowns, which are rationals where V is constant."""
    return {unknown: rational(value) for unknown, value in certificate.values.items()}


def _scaled(certificate: Certificate) -> Certificate:
    unit = abs(certificate.values[_in_order(_values(certificate))[-1]])
    return replace(certificate, values={u: v / unit for u, v in certificate.values.items()})


def _on_its_face(certificate: Certificate) -> Certificate:
    if max(_lengths(certificate), default=0) <= _SHORT:
        return certificate
    face = _Face(certificate, _in_order(_values(certificate)))
    with np.errstate(all="ignore"):
        for free in face.roundings():
            rounded = replace(certificate, values={**certificate.values, **face.values(free)})
            if rounded.values[FLOOR] > 0 and verify(rounded).status == "proved":
                return min(certificate, rounded, key=lambda each: sum(_lengths(each)))
    return certificate


def _with_new_multipliers(certificate: Certificate) -> Certificate:
    """Take a digit off all of V at a time, for as long as a solve finds multipliers for it."""
    multiples = _multiples(certificate)
    V = {unknown: n * rational(certificate.values[unknown]) for unknown, n in multiples.items()}
    is_linear = certificate.goal == "contraction"
    rate = rational(certificate.decay)
    # A rate that is an exact fraction leaves V no room.
    if not V or len(certificate.values) > _MOST_UNKNOWNS or as_printed(float(rate)) != rate:
        return certificate
    least = certificate.values[FLOOR] * from_float(0.5 if is_linear else 1 - _FLOOR_LOSS)
    # The few multipliers of a proof of 1/k pin V to long fractions, which others need not.
    most = min(max(map(_digits, V.values())), _MOST_DIGITS if is_linear else 6)
    for digits in range(most - 1, 0, -1):
        found = _solved(certificate, {u: to_digits(V[u], digits) / n for u, n in multiples.items()})
        if found is None or found.values[FLOOR] < least:
            break
        certificate = min(found, certificate, key=lambda each: sum(_lengths(each)))
    return certificate


def _solved(certificate: Certificate, V: Mapping[Unknown, fmpq]) -> Certificate | None:
    setting, rate, goal = certificate.setting, rational(certificate.decay), certificate.goal
    multiples = Candidates(setting, certificate.history, certificate.psd, goal, V=V)
    solve = Session(get_engine("native").without_waiting())
    if goal == "contraction":
        probe = Prober(multiples.family, solve, solve.engine.tolerance)(float(rate))
    else:
        probe = multiples.on_face(rate, solve)
    found = multiples.proof(rate, probe.point()) if probe.point else None
    return _scaled(found) if found else None


def _multiples(certificate: Certificate) -> dict[Unknown, int]:
    """V's unknowns, each with its multiple in the printed coefficient: 2 off the diagonal."""
    squares = {matrix_entry(name, name) for name in certificate.inequalities.template.vectors}
    own = (unknown for unknown in certificate.values if unknown.in_function)
    return {u: 2 if u.group == "P" and u not in squares else 1 for u in own}


def _lengths(certificate: Certificate) -> list[int]:
    multiples = _multiples(certificate).items()
    return [len(number_text(abs(n * certificate.values[unknown]))) for unknown, n in multiples]


def _in_order(values: Mapping[Unknown, fmpq]) -> list[Unknown]:
    """The unknowns that are not 0, with those first that the equations should give.

    These are the large multipliers. V comes last, and ends with its largest weight.
    """

    def place(unknown: Unknown) -> tuple[int, fmpq]:
        rank = {FLOOR.group: 1, "P": 2, "weights": 3}.get(unknown.group, 0)
        return rank, abs(values[unknown]) if rank else -abs(values[unknown])

    return sorted((unknown for unknown, value in values.items() if value), key=place)


def _digits(value: fmpq) -> int:
    """Its significant digits, or _MOST_DIGITS if it has more."""
    return next((n for n in range(1, _MOST_DIGITS) if to_digits(value, n) == value), _MOST_DIGITS)


class _Face:
    """The unknowns that are free on a proof's face, and how they move its matrices."""

    def __init__(self, certificate: Certificate, unknowns: list[Unknown]) -> None:
        self._certificate, self._unknowns = certificate, unknowns
        self._factors = certificate.factors
        template, signals, _ = certificate.inequalities
        self._blocks: list[tuple[list[_Product], fmpq_mat, fmpq_mat]] = []
        """For each condition: its products, its matrix on its range, and its signals there."""
        equations = [self._add(*pair) for pair in zip(template.conditions, signals, strict=True)]
        rows, self._given = matrices.echelon(np.concatenate(equations))
        self._free = sorted(set(range(len(unknowns))) - set(self._given))
        self._dependence = -rows[:, self._free]
        self._start = [rational(certificate.values[unknowns[k]]) for k in self._free]
        multiples = _multiples(certificate)
        self._multiples = [multiples.get(unknowns[k], 1) for k in self._free]

    def _add(self, condition: Condition, signals: Matrix) -> Matrix:
        """Keep a condition's matrix on its range, and return the equations that hold it there."""
        column = {unknown: k for k, unknown in enumerate(self._unknowns)}
        terms = [
            (column[unknown], key, c)
            for unknown, key, c in table_of(condition).for_constants(self._factors)
            if unknown in column
        ]
        values = matrices.zeros(len(condition.values), len(column))
        for k, key, c in (term for term in terms if len(term[1]) == 1):
            values[key[0], k] += c
        products = sorted(term for term in terms if len(term[1]) == 2)
        if not products:
            return values
        _, whole, bottom = evaluate_constants(
            condition, signals, self._certificate.values, self._factors
        )
        gram = fmpq_mat(whole) / bottom
        kept, equations = list(range(gram.nrows())), [values]
        if gram.rank() < len(kept):
            kept = matrices.echelon(from_flint(gram))[1]
            for heights in matrices.kernel(from_flint(gram)) @ signals.T:
                image = matrices.zeros(len(signals), len(column))
                for k, (i, j), c in products:
                    image[i, k] += c * heights[j]
                    image[j, k] += c * heights[i]
                equations.append(from_flint(to_flint(signals.T) * to_flint(image)))
        if kept:
            part = to_flint(from_flint(gram)[np.ix_(kept, kept)])
            self._blocks.append((products, part, to_flint(signals[:, kept])))
        return np.concatenate(equations)

    def values(self, free: Sequence[fmpq]) -> dict[Unknown, fmpq]:
        """Each unknown, from the free ones."""
        given = self._dependence @ np.array(free, dtype=object) if self._given else []
        pairs = zip([*self._free, *self._given], [*free, *given], strict=True)
        return {self._unknowns[k]: value for k, value in pairs}

    def roundings(self) -> Iterator[list[fmpq]]:
        """Values for the free unknowns: the greedy ones, or if floats fail, ever more digits."""
        try:
            yield self._greedy()
        except ArithmeticError, ValueError, np.linalg.LinAlgError:
            yield self._start
        for digits in range(1, _MOST_DIGITS):
            yield [
                to_digits(n * v, digits) / n
                for n, v in zip(self._multiples, self._start, strict=True)
            ]

    def _effects(self) -> tuple[Floats, Cone]:
        """How each free unknown moves the slack, in a cone where the proof's is the identity."""
        values, size = self._certificate.values, len(self._unknowns)
        signed = [k for k, unknown in enumerate(self._unknowns) if unknown.sign != "free"]
        parts = [np.zeros((len(signed), size))]
        for row, k in zip(parts[0], signed, strict=True):
            unknown = self._unknowns[k]
            row[k] = 1 / float(values[unknown]) / (_FLOOR_LOSS if unknown == FLOOR else 1)
        for products, gram, signals in self._blocks:
            owners, keys, coefficients = (np.array(each) for each in zip(*products, strict=True))
            entries = congruence(_whitened(gram, signals), *keys.T) * coefficients.astype(float)
            columns, starts = np.unique(owners, return_index=True)
            parts.append(np.zeros((len(entries), size)))
            parts[-1][:, columns] = np.add.reduceat(entries, starts, axis=1)
            parts[-1] *= triangle(gram.nrows())[2][:, None]
        A = np.concatenate(parts)
        cone = shared_cone(0, len(signed), tuple(gram.nrows() for _, gram, _ in self._blocks))
        return A[:, self._free] + A[:, self._given] @ self._dependence.astype(float), cone

    def _greedy(self) -> list[fmpq]:
        """With A = QR, an error e in unknown j moves the slack by at least e·R[j, j]·Q[:, j]."""
        A, cone = self._effects()
        Q, R = np.linalg.qr(A[:, :-1])  # The last unknown sets the scale, and stays 1.
        found, slack = list(self._start), cone.identity
        changes = np.zeros(len(R.T))
        count = sum(self._unknowns[k].in_function for k in self._free[:-1])
        for done, j in enumerate(reversed(range(len(changes))), 1):
            speed = R[j, j] if j < len(R) else 0.0
            shift = -R[j, j + 1 :] @ changes[j + 1 :] / speed if speed else 0.0
            centre = self._start[j] + from_float(float(shift))
            step = Q[:, j] * speed if speed else 0 * slack
            for digits in range(1, _MOST_DIGITS):
                found[j] = to_digits(self._multiples[j] * centre, digits) / self._multiples[j]
                error = float(found[j] - centre)
                if done > count:  # A multiplier takes next to none of the margin.
                    if abs(error * speed) < _KEPT_MARGIN / 20 / math.sqrt(len(changes)):
                        break
                elif cone.lowest(slack + error * step) > 1 - (1 - _KEPT_MARGIN) * done / count:
                    break
            slack = slack + error * step
            changes[j] = float(found[j] - self._start[j])
        return found


def _whitened(gram: fmpq_mat, signals: fmpq_mat) -> Floats:
    """The signals in a basis where the definite matrix `gram` is the identity.

    Floats resolve only so many of its eigenvalues at once, so the exact change is repeated.
    """
    for _ in range(4):
        M = from_flint(gram).astype(float)
        units = M.diagonal() ** -0.5
        levels, vectors = np.linalg.eigh(M * np.outer(units, units))
        change = to_flint(
            from_floats(units[:, None] * vectors / np.sqrt(np.maximum(levels, 1e-14)))
        )
        gram, signals = change.transpose() * gram * change, signals * change
        if levels[0] > 1e-11:
            break
    return from_flint(signals).astype(float)
