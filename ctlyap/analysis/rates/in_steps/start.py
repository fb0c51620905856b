"""The bounds from rest as constraints of an LMI, in which the constant C is a variable."""

from collections.abc import Mapping
from itertools import count

from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE
from ctlyap.algebra.ring import rational
from ctlyap.builders.conditions import Place, Unknown
from ctlyap.builders.from_rest import RestClaim, in_basis
from ctlyap.builders.horizon.run import ORTHOGONALITY
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, FreeValues, inequality
from ctlyap.model.signals import Form, Key
from ctlyap.proof.certificate import FromRest, RestBound


class StartLmi:
    """The claims, with C as variable `first` and their multipliers after it.

    `V` gives each coefficient of V at step K as a linear form. `unit` is the size of an output.
    """

    def __init__(
        self, claims: list[RestClaim], V: Mapping[Unknown, Linear], first: int, unit: fmpq
    ) -> None:
        self.constant, self._claims, numbers = first, claims, count(first + 1)
        self._multipliers = [{p: next(numbers) for p in claim.run.places()} for claim in claims]
        self.count = next(numbers)
        self._constraints = [inequality({self.constant: ONE}, cost=1.0)]
        self._equalities: list[Linear] = []
        self.signed: list[int] = []
        """The multipliers of inequalities. Each is also the name of its constraint."""
        for claim, multipliers in zip(claims, self._multipliers, strict=True):
            self._add(claim, multipliers, V, unit)

    def _add(
        self,
        claim: RestClaim,
        multipliers: Mapping[Place, int],
        V: Mapping[Unknown, Linear],
        unit: fmpq,
    ) -> None:
        """share·C·initial − the quantity − Σ multiplier·inequality is a sum of squares."""
        run = claim.run
        terms: list[tuple[Form, Linear]] = [
            (run.initial, Combination({self.constant: claim.share})),
            (claim.fixed, Combination({ANCHOR: -ONE})),
            *((form, -V[unknown]) for unknown, form in claim.forms.items()),
            *((run.inequality(p), Combination({k: -ONE})) for p, k in multipliers.items()),
        ]
        sizes = [ONE if number in run.starts else unit for number in run.signals.basis]
        cells: dict[Key, Linear] = {}
        for form, weight in terms:
            for key, c in in_basis(run, form).items():
                scale = sizes[key[0]] * sizes[key[1]] if len(key) == 2 else ONE
                cells.setdefault(key, Combination()).add(weight, c * scale)
        self._equalities += [cell for key, cell in cells.items() if len(key) == 1]
        entries = {(key[0], key[1]): cell for key, cell in cells.items() if len(key) == 2}
        self._constraints.append(Constraint.ordinary(len(sizes), entries))
        signed = [k for place, k in multipliers.items() if place.rule != ORTHOGONALITY]
        self.signed += signed
        self._constraints += [inequality({k: ONE}, name=k) for k in signed]

    def join(self, lmi: AsymptoticLmi) -> None:
        """Add them to an LMI."""
        lmi.constraints += [constraint.copy() for constraint in self._constraints]
        lmi.impose(self._equalities)

    def from_rest(self, lmi: AsymptoticLmi, point: FreeValues) -> FromRest:
        """The certificate's part, at a point of that LMI."""

        def value(variable: int) -> fmpq:
            return rational(lmi.value({variable: ONE}, point))

        constant, bounds = value(self.constant), []
        for claim, multipliers in zip(self._claims, self._multipliers, strict=True):
            used = {place: value(k) for place, k in multipliers.items() if value(k)}
            bounds.append(RestBound(constant * claim.share, used))
        start, *early, sign = bounds
        return FromRest(constant, start, tuple(early), sign)
