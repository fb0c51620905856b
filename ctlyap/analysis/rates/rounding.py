"""The same proof in as few digits as still verify, and with a floor as large as its V allows.

On the proof's face, in coordinates where its own matrices are identities, V's coefficients are
rounded one at a time. Each gets the fewest digits that leave the matrices definite, while least
squares moves all that are not yet rounded to make up for it. The multipliers follow in the same
way. Only the verifier accepts an outcome.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING

import numpy as np
from flint import fmpq

from ctlyap.algebra.digits import number_text, to_digits
from ctlyap.algebra.numbers import from_float
from ctlyap.algebra.rationals import near
from ctlyap.algebra.ring import rational
from ctlyap.analysis.rates.face import ProofFace
from ctlyap.builders.conditions import FLOOR, Unknown, matrix_entry
from ctlyap.builders.second_stage import in_second
from ctlyap.lmi.margin import Solve
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.verifier import verify
from ctlyap.sdp.cone import Floats
from ctlyap.sdp.problem import Problem, usable

_MOST_DIGITS = 80
_SHORT = 5
"""A number with no more characters than this is not worth rounding."""
_MARGIN_FOR_V, _MARGIN_FOR_ALL = 0.8, 0.97
"""The shares that rounding may use. V leaves enough for `verify` to find multipliers again."""
_FLOOR_LOSS = 0.02
"""The share of the floor that shorter numbers may cost."""


def rounded(proof: Certificate) -> Certificate:
    """A verified certificate, scaled so that V's largest weight, or else entry of P, is 1."""
    unknowns = _in_order(proof)
    unit = abs(proof.values[unknowns[-1]])
    proof = replace(proof, values={u: value / unit for u, value in proof.values.items()})
    if max(_lengths(proof, unknowns)) <= _SHORT:
        return proof
    face = ProofFace(proof, unknowns)
    with np.errstate(all="ignore"):
        found = _first_proof(proof, face, _roundings(proof, face))
    V = [unknown for unknown in unknowns if unknown.in_function]
    return min(proof, found, key=lambda each: [sum(_lengths(each, own)) for own in (V, unknowns)])


def _first_proof(proof: Certificate, face: ProofFace, tries: Iterable[list[fmpq]]) -> Certificate:
    """With the first of these values for the free unknowns that verifies; or else as it is."""
    for free in tries:
        found = replace(proof, values=face.values(free))
        if found.values[FLOOR] > 0 and verify(found).status == "proved":
            return found
    return proof


def _multiples(proof: Certificate, unknowns: Sequence[Unknown]) -> list[int]:
    """Each unknown's multiple in its printed coefficient, which is 2 off the diagonal of P."""
    squares = {matrix_entry(name, name).name for name in proof.inequalities.template.vectors}
    return [2 if u.group.endswith("P") and u.name not in squares else 1 for u in unknowns]


def _lengths(proof: Certificate, unknowns: Sequence[Unknown]) -> list[int]:
    pairs = zip(_multiples(proof, unknowns), unknowns, strict=True)
    return [len(number_text(abs(n * proof.values[unknown]))) for n, unknown in pairs]


def _in_order(proof: Certificate) -> list[Unknown]:
    """The unknowns that are not 0, with those first that the equations should give.

    These are the large multipliers. V comes last, and ends with its largest weight.
    """
    ranks = {FLOOR.group: 1, "P": 3, "weights": 4}

    def place(unknown: Unknown) -> tuple[int, fmpq]:
        rank = 2 if in_second(unknown) else ranks.get(unknown.group, 0)
        size = abs(rational(proof.values[unknown]))
        return rank, size if rank else -size

    return sorted((unknown for unknown, value in proof.values.items() if value), key=place)


def _roundings(proof: Certificate, face: ProofFace) -> Iterator[list[fmpq]]:
    """Values for the free unknowns: the greedy ones, or if floats fail, ever more digits."""
    start = [rational(proof.values[unknown]) for unknown in face.free]
    multiples = _multiples(proof, face.free)
    try:
        yield _greedy(face, start, multiples, keeps_floor=proof.goal != "contraction")
    except ArithmeticError, ValueError, np.linalg.LinAlgError:
        yield start
    for digits in range(1, _MOST_DIGITS):
        yield [to_digits(n * v, digits) / n for n, v in zip(multiples, start, strict=True)]


def _greedy(
    face: ProofFace, start: list[fmpq], multiples: list[int], keeps_floor: bool
) -> list[fmpq]:
    """With A = QR, an error e in unknown j moves the slack by at least e·R[j, j]·Q[:, j]."""
    A, cone = face.effects
    if keeps_floor:
        A = A.copy()
        A[[u for u in face.unknowns if u.sign != "free"].index(FLOOR)] /= _FLOOR_LOSS
    Q, R = np.linalg.qr(A[:, :-1])  # The last unknown sets the scale, and stays 1.
    found, slack = list(start), cone.identity
    changes = np.zeros(len(R.T))
    in_V = sum(unknown.in_function or in_second(unknown) for unknown in face.free[:-1])
    shares = np.r_[
        np.linspace(0, _MARGIN_FOR_V, in_V + 1)[1:],
        np.linspace(_MARGIN_FOR_V if in_V else 0, _MARGIN_FOR_ALL, len(changes) - in_V + 1)[1:],
    ]
    for j, share in zip(reversed(range(len(changes))), shares, strict=True):
        speed = R[j, j] if j < len(R) else 0.0
        shift = -R[j, j + 1 :] @ changes[j + 1 :] / speed if speed else 0.0
        centre = start[j] + from_float(float(shift))
        step = Q[:, j] * speed if speed else 0 * slack
        for digits in range(1, _MOST_DIGITS):
            found[j] = to_digits(multiples[j] * centre, digits) / multiples[j]
            error = float(found[j] - centre)
            if abs(error * speed) < 1e-3 or cone.lowest(slack + error * step) > 1 - share:
                break
        slack = slack + error * step
        changes[j] = float(found[j] - start[j])
    return found


def with_largest_floor(proof: Certificate, solve: Solve) -> Certificate:
    """The same V, and the same inequalities in V ≥ c·measure, with a c whose inverse is short."""
    conditions = proof.inequalities.template.conditions
    own = next(n for n, c in enumerate(conditions) if any(t.unknown == FLOOR for t in c.terms))
    moving = [*(u for u in conditions[own].places if proof.values[u]), FLOOR]
    fixed = [u for u, value in proof.values.items() if value and u not in moving]
    face = ProofFace(proof, moving + fixed, only=own)
    if FLOOR not in face.free:
        return proof
    count = face.free.index(FLOOR) + 1
    start = np.array([float(rational(proof.values[u])) for u in face.free[:count]])
    with np.errstate(all="ignore"):
        A, cone = face.effects
        units = np.linalg.norm(A[:, :count], axis=0)
        c = -np.eye(count)[-1]
        step = usable(solve(Problem(c, A[:, :count] / units, cone.identity, cone)).x, count)
    if step is None or not step[-1] > 0:
        return proof
    rest = [rational(proof.values[u]) for u in face.free[count:]]
    tries = (free + rest for free in _near_best(start + step / units, start))
    return _first_proof(proof, face, tries)


def _near_best(best: Floats, inner: Floats) -> Iterator[list[fmpq]]:
    """The best values, if they are simple fractions; and then short ones a little further in."""
    simple = [near(value, 1e-4 * abs(value) + 1e-6 * best[-1]) for value in best.tolist()]
    if all(len(number_text(value)) <= _SHORT for value in simple):
        yield simple
    least = from_float(1.0001 / float(best[-1]))
    constants = (to_digits(least, digits, ROUND_CEILING) for digits in (1, 2, 3))
    constant = next(c for c in constants if c * from_float(1 - _FLOOR_LOSS) <= least)
    share = min(1.0, (best[-1] - float(1 / constant)) / (best[-1] - inner[-1]))
    multipliers = list(map(from_float, (best + share * (inner - best))[:-1].tolist()))
    for digits in range(1, 12):
        yield [*(to_digits(value, digits) for value in multipliers), 1 / constant]
