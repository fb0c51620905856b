"""The least constant, by column generation.

The search starts with the multipliers between neighbouring calls and with the solution. The dual
of each SDP is a worst case, and the multipliers of the inequalities that it breaks are added. Once
it breaks none, it bounds the constant from below, and the multipliers are rounded to a proof.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Linear
from ctlyap.algebra.numbers import ZERO, from_decimal
from ctlyap.algebra.ring import rational
from ctlyap.analysis.horizon.face import CONSTANT, Face, open_directions
from ctlyap.analysis.horizon.pairs import Pairs
from ctlyap.analysis.horizon.paths import Members, Path, Propagation
from ctlyap.analysis.horizon.pricing import priced
from ctlyap.analysis.horizon.scaled import Basis, Scaled, matrix_of
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import Run
from ctlyap.engines.memory import shortage
from ctlyap.engines.protocol import Engine
from ctlyap.engines.session import Session
from ctlyap.proof.horizon.verifier import Proof, verify_run
from ctlyap.sdp.cone import Floats, unpack
from ctlyap.sdp.problem import usable

MOST_MULTIPLIERS = 4000
MOST_BYTES = 1.8e9
_MARGIN = 1.5e-7
"""The share of the constant that is given up for a matrix whose definiteness survives rounding."""
_GAP = 3e-8
_LARGEST = 1e135
"""A length whose square, and the inverse of that, floats hold with digits to spare."""
_DIGITS = 8
_ROUNDS = 30
_MARGINS = (1, 1, 3, 100, 10_000)
"""The margin's factor, by the number of roundings that have failed."""
_IDLE_ROUNDS = 5
"""The rounds that may change only the units or the margin."""


@dataclass
class Found:
    """What is known so far."""

    proof: Proof | None = None
    lower: float = -math.inf
    worst: Path | None = None
    """The run whose ratio of the measure to the initial quantity gives `lower`."""
    unbounded: str = ""
    """If no multipliers prove any constant: what it is that the inequalities do not bound."""
    failure: str = ""
    solves: int = 0

    def is_within(self, width: float) -> bool:
        """Whether the proved constant is within that share of the worst case."""
        return self.proof is not None and _is_near(float(self.proof.constant), self.lower, width)


def _is_near(upper: float, lower: float, width: float) -> bool:
    return upper - lower <= width * abs(upper)


class _Solved(NamedTuple):
    """An engine's claim: the scaled variables, the Gram matrix, and a dual for each equation."""

    scaled: Scaled
    x: Floats
    gram: Floats
    duals: Floats
    is_ray: bool


class Search:
    """One search. Without `offer`, only the last round's multipliers are rounded to a proof."""

    def __init__(
        self, run: Run, engine: Engine, width: float, offer: Callable[[Found], None] | None = None
    ) -> None:
        self._run, self._engine, self._width, self._offer = run, engine, width, offer
        self._pairs = {key: Pairs(run, rule) for key, rule in run.rules.items()}
        self._open = open_directions(run)
        self._found = Found()
        self._failures = self._idle = 0
        propagation = Propagation(run)
        members = Members(run, propagation)
        self._basis = Basis(run, propagation, members)
        self._unit = 0.0
        """The size of the measure."""
        if (member := members.worst()) is not None:
            self._unit = abs(member.of(run.measure))
            if all((p.slacks(member) >= -p.rounding(member)).all() for p in self._pairs.values()):
                self._consider(member, loss=_GAP * self._unit)

    def __call__(self) -> Found:
        """All that the search finds."""
        run, found = self._run, self._found
        places = list(run.places(near=True))
        for round_ in range(_ROUNDS):
            face = Face(run, places, self._open)
            if face.contradiction:
                face = self._widened()
            if face.contradiction or (solved := self._worst_case(face)) is None:
                found.unbounded = face.contradiction
                break
            path = self._path(face, solved)
            loss, wanted = priced(run, self._pairs, path, solved.scaled, solved.x)
            if not solved.is_ray and loss <= self._width * abs(path.of(run.measure)):
                self._consider(path, loss)
            upper = float(solved.x[0] * solved.scaled.unit)
            is_settled = not wanted or _is_near(upper, found.lower, self._width / 2)
            if not solved.is_ray and (is_settled or self._offer or round_ == _ROUNDS - 1):
                self._prove(face, solved)
                self._failures += is_settled and not self._has_proof_near(upper)
            self._idle += is_settled
            if found.is_within(self._width) or self._idle >= _IDLE_ROUNDS:
                break
            self._rescale(face, solved, path)
            places = self._next_places(solved, wanted)
        return found

    def _has_proof_near(self, upper: float) -> bool:
        proof = self._found.proof
        return proof is not None and _is_near(float(proof.constant), upper, 1e-3)

    def _widened(self) -> Face:
        """The face of all multipliers, with only those that it keeps, the nearest pairs first."""
        whole = Face(self._run, list(self._run.places()), self._open)
        if whole.contradiction:
            return whole
        kept = sorted((whole.places[j] for j in whole.kept), key=_distance)
        places = [*dict.fromkeys([*self._run.places(near=True), *kept])][:MOST_MULTIPLIERS]
        face = Face(self._run, places, self._open)
        if face.contradiction:
            face.contradiction = ""  # It holds only for these multipliers.
        return face

    def _is_null(self, face: Face) -> NDArray[np.bool_]:
        return np.isin(self._run.signals.basis, list(face.null))

    def _worst_case(self, face: Face) -> _Solved | None:
        """With a negative margin, the worst case pays for its length along a null direction."""
        signals = self._basis.signals(face.null)
        lengths = np.abs(signals).max(axis=1)
        if not all(1 / _LARGEST < length < _LARGEST for length in lengths if length):
            self._found.failure = (
                "the run's vectors leave the range of floating point: take fewer steps"
            )
            return None
        margins = np.where(self._is_null(face), -1.0, 1.0)
        return self._solve(face, signals, range(len(face.places)), [*face.values.values()], margins)

    def _solve(
        self,
        face: Face,
        signals: Floats,
        numbers: Sequence[int],
        equations: Sequence[Linear],
        margins: Floats,
    ) -> _Solved | None:
        run, engine = self._run, self._engine
        if engine.accuracy is None and not self._idle:
            # Aiming further costs much, so that waits until a round has fallen short.
            engine = replace(engine, accuracy=max(engine.finest, _GAP / 3))
        unit = self._unit or float(np.abs(matrix_of(run.measure, signals)).max(initial=0)) or 1.0
        scaled = Scaled(run, self._pairs, signals, unit, face.places, numbers)
        margin = _MARGIN * _MARGINS[self._failures] / len(margins)
        problem, to_duals = scaled.problem(equations, margins * margin, _GAP)
        needed = 0.0 if engine.takes_factors else 50.0 * len(problem.b) * len(problem.c)
        if reason := shortage(needed + engine.memory(problem), MOST_BYTES):
            self._found.failure = f"{engine.name} was not started, since {reason}"
            return None
        claim = Session(engine)(problem if engine.takes_factors else problem.expanded())
        self._found.solves += 1
        x, z = usable(claim.x, len(problem.c)), usable(claim.z, len(problem.b))
        is_ray = claim.status == "infeasible"
        if z is None or (x is None and not is_ray):
            self._found.failure = f"{engine.name} gave no answer"
            return None
        return _Solved(
            scaled=scaled,
            x=np.ones(len(problem.c)) if x is None or is_ray else x,
            gram=unpack(z[problem.cone.linear.stop :]),
            duals=to_duals @ z[: problem.cone.zero],
            is_ray=is_ray,
        )

    def _path(self, face: Face, solved: _Solved) -> Path:
        eigenvalues, axes = np.linalg.eigh(solved.gram)
        signals = self._basis.signals(face.null) @ (axes * np.sqrt(eigenvalues.clip(0)))
        return Path(signals[:, ::-1], dict(zip(face.values, (-solved.duals).tolist(), strict=True)))

    def _consider(self, path: Path, loss: float) -> None:
        initial = path.of(self._run.initial)
        if (
            initial > 0
            and (ratio := (path.of(self._run.measure) - loss) / initial) > self._found.lower
        ):
            self._found.lower, self._found.worst = ratio, path

    def _on_face(self, face: Face) -> _Solved | None:
        """The solution without the null directions.

        The margin costs the constant the worst case's squared lengths. Where these are larger than
        the basis expects, as in a limit along a null direction, the problem is scaled again.
        """
        signals = self._basis.signals(face.null)[:, ~self._is_null(face)]
        if not signals.size:  # Only equations are left, so a block that always holds stands in.
            signals = np.zeros((len(signals), 1))
            return self._solve(face, signals, face.kept, face.equations, -np.ones(1))
        for _ in range(2):
            solved = self._solve(face, signals, face.kept, face.equations, np.ones(len(signals.T)))
            if solved is None or solved.is_ray:
                return None
            squares = np.maximum(solved.gram.diagonal(), 1)
            if squares.mean() < 2:
                break
            signals = signals * np.sqrt(squares)
        return solved

    def _prove(self, face: Face, solved: _Solved) -> None:
        """Round the multipliers onto the face, and keep them if they are a better proof."""
        if not face.is_whole:
            if (reduced := self._on_face(face)) is None:
                return
            solved = reduced
        found, scaled = self._found, solved.scaled
        values = zip(scaled.numbers, (solved.x * scaled.units).tolist(), strict=True)
        guess = {j: from_decimal(f"{value:.12e}") for j, value in values if abs(value) > 1e-290}
        exact = face.projected({CONSTANT: ZERO} | guess)
        if exact is None or (found.proof and exact[CONSTANT] >= found.proof.constant):
            return
        constant = exact.pop(CONSTANT)
        multipliers = {face.places[j]: exact[j] for j in sorted(exact) if exact[j]}
        proof = Proof(constant, multipliers, tuple(face.null.values()))
        for trial in (_with_short_constant(self._run, proof), proof):
            verdict = verify_run(self._run, trial)
            if verdict.status == "proved":
                found.proof = trial
                if self._offer:
                    self._offer(found)
                return
            found.failure = f"the engine's multipliers are no proof: {verdict.reason}"

    def _rescale(self, face: Face, solved: _Solved, path: Path) -> None:
        """Take the units from this worst case. A ray has no scale, so it is taken to be huge."""
        initial = max(path.of(self._run.initial), 1e-8 * float(solved.gram.max()), 1e-300)
        shrinkage = max(abs(path.of(self._run.measure)) / initial / solved.scaled.unit, 1e-8)
        floors = np.where(self._is_null(face), 1.0, min(1.0, shrinkage**0.5))
        self._basis.fit(solved.gram / initial, floors)
        self._unit = shrinkage * solved.scaled.unit

    def _next_places(self, solved: _Solved, wanted: list[Place]) -> list[Place]:
        """These and the most wanted. To make room, far pairs with the least multipliers go."""
        places = solved.scaled.places
        added = wanted[: min(max(100, 3 * len(self._run.calls)), MOST_MULTIPLIERS // 4)]
        if (excess := len(places) + len(added) - MOST_MULTIPLIERS) > 0:
            near = set(self._run.places(near=True))
            far = [places[i] for i in np.argsort(solved.x[1:]) if places[i] not in near]
            dropped = set(far[:excess])
            places = [place for place in places if place not in dropped]
        return places + added


def _distance(place: Place) -> int:
    return 0 if place.first is None or place.second is None else abs(place.first - place.second)


def _with_short_constant(run: Run, proof: Proof) -> Proof:
    """The constant rounded up. What that adds to an initial value, f ≥ f* takes away again."""
    short = to_digits(proof.constant, _DIGITS, ROUND_CEILING)
    multipliers: dict[Place, fmpq] = dict(proof.multipliers)
    for key, weight in run.initial.items():
        if len(key) == 1:
            function = run.calls[key[0]].function
            rule = "minimum" if (function, "minimum") in run.rules else "interpolation"
            place = Place(rule, key[0], None)
            multipliers[place] = multipliers.get(place, 0) + rational(weight) * (
                short - proof.constant
            )
    return proof._replace(constant=short, multipliers=multipliers)
