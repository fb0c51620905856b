"""The least constant, by column generation.

The search starts with the multipliers between neighbouring calls and with the solution. The dual
of each SDP is a worst case, and the multipliers of the inequalities that it breaks are added. Once
it breaks none, it bounds the constant from below, and the multipliers are rounded to a proof.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Linear
from ctlyap.algebra.numbers import from_decimal
from ctlyap.algebra.ring import rational
from ctlyap.analysis.horizon.face import CONSTANT, Face, open_directions
from ctlyap.analysis.horizon.pairs import Pairs
from ctlyap.analysis.horizon.paths import Members, Path, Propagation
from ctlyap.analysis.horizon.scaled import Basis, Scaled, matrix_of
from ctlyap.builders.conditions import Place
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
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
_DIGITS = 8
_ROUNDS = 30
_IDLE_ROUNDS = 3
"""The rounds that may change only the units."""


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
        self._run, self._session, self._width, self._offer = run, Session(engine), width, offer
        self._pairs = {key: Pairs(run, rule) for key, rule in run.rules.items()}
        self._open = open_directions(run)
        self._found = Found()
        propagation = Propagation(run)
        members = Members(run, propagation)
        self._basis = Basis(run, propagation, members)
        self._unit = 0.0
        """The size of the measure."""
        if (member := members.worst()) is not None:
            self._unit = abs(member.of(run.measure))
            if all((p.slacks(member) >= -p.rounding(member)).all() for p in self._pairs.values()):
                self._consider(member, loss=1e-12 * self._unit)

    def __call__(self) -> Found:
        """All that the search finds."""
        run, found = self._run, self._found
        places, idle = list(run.places(reach=1)), 0
        for _ in range(_ROUNDS):
            face = Face(run, places, self._open)
            if face.contradiction:
                face = self._widened()
            if face.contradiction or (solved := self._worst_case(face)) is None:
                found.unbounded = face.contradiction
                break
            broken = self._priced(face, solved)
            upper = float(solved.x[0] * solved.scaled.unit)
            is_last = not broken or _is_near(upper, found.lower, self._width / 2)
            if not solved.is_ray and (is_last or self._offer):
                self._prove(face, solved)
            idle += is_last
            if found.is_within(self._width) or idle > _IDLE_ROUNDS:
                break
            self._rescale(face, solved)
            places = self._next_places(face, solved, broken)
        found.solves = self._session.calls
        return found

    def _widened(self) -> Face:
        """The face of all multipliers, with only those that it keeps, the nearest pairs first."""
        whole = Face(self._run, list(self._run.places()), self._open)
        if whole.contradiction:
            return whole
        kept = sorted((whole.places[j] for j in whole.kept), key=_distance)
        places = [*dict.fromkeys([*self._run.places(reach=1), *kept])][:MOST_MULTIPLIERS]
        face = Face(self._run, places, self._open)
        if face.contradiction:
            face.contradiction = ""  # It holds only for these multipliers.
        return face

    def _is_null(self, face: Face) -> NDArray[np.bool_]:
        return np.isin(self._run.signals.basis, list(face.null))

    def _worst_case(self, face: Face) -> _Solved | None:
        """With a negative margin, the worst case pays for its length along a null direction."""
        signals = self._basis.signals(face.null)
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
        run, engine = self._run, self._session.engine
        unit = self._unit or float(np.abs(matrix_of(run.measure, signals)).max(initial=0)) or 1.0
        scaled = Scaled(run, self._pairs, signals, unit, face.places, numbers)
        problem, to_duals = scaled.problem(equations, margins * _MARGIN / len(margins), _GAP)
        needed = 0.0 if engine.takes_factors else 50.0 * len(problem.b) * len(problem.c)
        if reason := shortage(needed + engine.memory(problem), MOST_BYTES):
            self._found.failure = f"{engine.name} was not started, since {reason}"
            return None
        claim = self._session(problem if engine.takes_factors else problem.expanded())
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
        return Path(signals[:, ::-1], dict(zip(face.values, -solved.duals, strict=True)))

    def _priced(self, face: Face, solved: _Solved) -> list[Place]:
        """The absent multipliers whose inequalities the worst case breaks, the most broken first.

        To first order, mending an inequality costs the measure its violation times its multiplier.
        That is charged twice. An absent multiplier is taken to be as large as the largest.
        """
        path, scaled = self._path(face, solved), solved.scaled
        weights = dict(zip((face.places[j] for j in scaled.numbers[1:]), solved.x[1:], strict=True))
        largest = max(1.0, float(np.abs(solved.x).max()))
        loss, broken = 0.0, []
        for key, pairs in self._pairs.items():
            violations = np.maximum(-pairs.slacks(path), 0) / scaled.sizes[key]
            own = [p for p in weights if p.rule == key[1] and self._run.rule(p) is pairs.rule]
            present = pairs.indices(own)
            loss += float(violations[present] @ np.abs([weights[place] for place in own]))
            violations[present] = 0
            loss += largest * float(violations.max(axis=1).sum())
            for p, q in zip(*np.nonzero(violations > 1e-10), strict=True):
                place = Place(key[1], pairs.sites[p], pairs.sites[q])
                broken.append((violations[p, q], place))
        for j, x, unit in zip(scaled.numbers[1:], solved.x[1:], scaled.units[1:], strict=True):
            if face.places[j].rule == ORTHOGONALITY:
                residual = path.of(self._run.inequality(face.places[j])) * unit / scaled.unit
                loss += abs(residual) * max(abs(x), 1.0)
        loss *= 2 * scaled.unit
        if not solved.is_ray and loss <= self._width * abs(path.of(self._run.measure)):
            self._consider(path, loss)
        return [place for _, place in sorted(broken, key=lambda pair: -pair[0])]

    def _consider(self, path: Path, loss: float) -> None:
        initial = path.of(self._run.initial)
        if (
            initial > 0
            and (ratio := (path.of(self._run.measure) - loss) / initial) > self._found.lower
        ):
            self._found.lower, self._found.worst = ratio, path

    def _prove(self, face: Face, solved: _Solved) -> None:
        """Round the multipliers onto the face, and keep them if they are a better proof."""
        if not face.is_whole:
            signals = self._basis.signals(face.null)[:, ~self._is_null(face)]
            reduced = self._solve(face, signals, face.kept, face.equations, np.ones(len(signals.T)))
            if reduced is None or reduced.is_ray:
                return
            solved = reduced
        found, scaled = self._found, solved.scaled
        values = zip(scaled.numbers, (solved.x * scaled.units).tolist(), strict=True)
        guess = {j: from_decimal(f"{value:.12e}") for j, value in values if abs(value) > 1e-290}
        sizes = dict(zip(scaled.numbers[1:], solved.x[1:].tolist(), strict=True))
        exact = face.projected(guess, {j: size for j, size in sizes.items() if j in guess})
        if exact is None or (found.proof and exact[CONSTANT] >= found.proof.constant):
            return
        constant = exact.pop(CONSTANT)
        multipliers = {face.places[j]: exact[j] for j in sorted(exact) if exact[j]}
        proof = Proof(constant, multipliers, tuple(face.null.values()))
        for trial in (_with_short_constant(self._run, proof), proof):
            verdict = verify_run(self._run, trial)
            if verdict.status == "proved":
                found.proof, found.solves = trial, self._session.calls
                if self._offer:
                    self._offer(found)
                return
            found.failure = f"the engine's multipliers are no proof: {verdict.reason}"

    def _rescale(self, face: Face, solved: _Solved) -> None:
        """Take the units from this worst case. A ray has no scale, so it is taken to be huge."""
        path = self._path(face, solved)
        initial = max(path.of(self._run.initial), 1e-8 * float(solved.gram.max()), 1e-300)
        self._basis.fit(solved.gram / initial, np.flatnonzero(~self._is_null(face)))
        self._unit = max(abs(path.of(self._run.measure)) / initial, 1e-8 * solved.scaled.unit)

    def _next_places(self, face: Face, solved: _Solved, broken: list[Place]) -> list[Place]:
        """These and the most broken. To make room, far pairs with the least multipliers go."""
        added = broken[: min(max(100, 3 * len(self._run.calls)), MOST_MULTIPLIERS // 4)]
        places = list(face.places)
        if (excess := len(places) + len(added) - MOST_MULTIPLIERS) > 0:
            near = set(self._run.places(reach=1))
            order = (places[solved.scaled.numbers[1 + i]] for i in np.argsort(solved.x[1:]))
            dropped = set([place for place in order if place not in near][:excess])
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
