"""The SDPs behind a constant: the least bound on a run, and the largest floor under a given V."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from flint import fmpq

from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.ring import Scalar
from ctlyap.analysis.rates.constant.optimum import OBJECTIVE, Optimum
from ctlyap.builders import second_stage
from ctlyap.builders.assembly import effects
from ctlyap.builders.conditions import FLOOR, RATE, Place, Unknown
from ctlyap.builders.from_rest import in_basis
from ctlyap.builders.horizon.run import ORTHOGONALITY, Run
from ctlyap.builders.rest_runs import Forms
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, Constraint, inequality
from ctlyap.lmi.margin import Solve
from ctlyap.model.signals import Form, Key
from ctlyap.proof.certificate import Certificate, RestBound

type _Terms = Iterable[tuple[Form, Mapping[int, Scalar]]]
"""Forms in a basis, each with the linear form in the variables that multiplies it."""

_MOST_CALLS = 8
"""In a run with more, only neighbours get multipliers."""
_MOST_MULTIPLIERS = 60
"""The same for a condition with more of them."""


class _Problem:
    """An LMI in the objective, and in the variables that are named as it is built."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._multipliers: list[int] = []
        signs = [inequality({ANCHOR: ONE}), inequality({OBJECTIVE: ONE}, name=OBJECTIVE)]
        self._lmi = AsymptoticLmi(signs)
        self._equalities: list[Linear] = []

    def variable(self, name: Hashable) -> int:
        """The number of a free variable."""
        return self._numbers.setdefault(name, OBJECTIVE + 1 + len(self._numbers))

    def multiplier(self, name: Hashable, is_signed: bool) -> int:
        """The number of a new multiplier."""
        self._multipliers.append(k := self.variable(name))
        if is_signed:
            self._lmi.constraints.append(inequality({k: ONE}, name=k))
        return k

    def require_square(self, terms: _Terms, size: int) -> None:
        """The function values cancel in that sum, and its matrix is positive semidefinite."""
        cells: dict[Key, Linear] = {}
        for form, weight in terms:
            for key, c in form.items():
                cells.setdefault(key, Combination()).add(weight, c)
        self._equalities += [cell for key, cell in cells.items() if len(key) == 1]
        entries = {(key[0], key[1]): cell for key, cell in cells.items() if len(key) == 2}
        self._lmi.constraints.append(Constraint.ordinary(size, entries))

    def require_bound(self, run: Run, slack: _Terms) -> None:
        """That sum of forms in the run's signals is nonnegative for every member of the classes."""
        terms = list(slack)
        for place in run.places(near=len(run.calls) > _MOST_CALLS):
            k = self.multiplier(place, is_signed=place.rule != ORTHOGONALITY)
            terms.append((run.inequality(place), {k: -ONE}))
        in_own_basis = ((in_basis(run, form), weight) for form, weight in terms)
        self.require_square(in_own_basis, len(run.signals.basis))

    def optimum(self, sign: int, unit: fmpq, solve: Solve, roughly: bool = False) -> Optimum:
        """The least objective, or with `sign` −1 the largest."""
        self._lmi.impose(self._equalities)
        count = OBJECTIVE + 1 + len(self._numbers)
        return Optimum(self._lmi, count, self._multipliers, sign, unit, solve, roughly)

    def named[Name](self, point: list[fmpq], kind: type[Name]) -> dict[Name, fmpq]:
        """The variables with names of that kind, unless they are 0."""
        pairs = self._numbers.items()
        return {name: point[k] for name, k in pairs if isinstance(name, kind) and point[k]}


class LeastBound:
    """The least B for which a run's measure is at most B times its `initial`."""

    def __init__(self, run: Run, unit: fmpq, solve: Solve) -> None:
        self._problem = _Problem()
        slack = [(run.initial, {OBJECTIVE: ONE}), (run.measure, {ANCHOR: -ONE})]
        self._problem.require_bound(run, slack)
        self.optimum = self._problem.optimum(1, unit, solve)

    def proved(self) -> RestBound | None:
        """That bound, or one just above it in short numbers."""
        if (point := self.optimum.point()) is None:
            return None
        return RestBound(point[OBJECTIVE], self._problem.named(point, Place))


class LargestFloor:
    """The largest floor under the certificate's V, which stays as it is.

    If the certificate has a `second_rate`, the floor is that of a W which is sought too. `start`
    then has the run from rest, what W's coefficients multiply there, and a B with W ≤ B·initial.
    """

    def __init__(
        self,
        certificate: Certificate,
        start: tuple[Run, Forms, fmpq] | None,
        unit: fmpq,
        solve: Solve,
    ) -> None:
        self._certificate, self._start, self._problem = certificate, start, _Problem()
        names = [second_stage.POSITIVITY, second_stage.DECREASE] if start else ["positivity"]
        template, signals, constants = certificate.inequalities
        weights: dict[Unknown, Mapping[int, Scalar]] = {FLOOR: {OBJECTIVE: ONE}}
        for unknown in template.unknowns:
            if unknown.in_function and certificate.values[unknown]:
                weights[unknown] = {ANCHOR: certificate.values[unknown]}
            elif second_stage.in_second(unknown):
                weights[unknown] = {self._problem.variable(unknown): ONE}
        for condition, basis in zip(template.conditions, signals, strict=True):
            if condition.name not in names:
                continue
            for unknown in condition.places:
                if len(condition.places) <= _MOST_MULTIPLIERS or unknown not in condition.remote:
                    weights[unknown] = {
                        self._problem.multiplier(unknown, unknown.sign != "free"): ONE
                    }
            used = replace(
                condition, terms=tuple(t for t in condition.terms if t.unknown in weights)
            )
            terms = [
                (
                    form * certificate.factors[RATE] if source.has_rate else form,
                    weights[source.unknown],
                )
                for source, form in effects(used, basis, constants).items()
                if source.operand != "derivative"
            ]
            self._problem.require_square(terms, basis.shape[1])
        self._sought = [
            FLOOR,
            *(u for u in template.unknowns if u.group in names or second_stage.in_second(u)),
        ]
        if start:
            run, forms, level = start
            W = [(-form, weights[second_stage.of_second(u)]) for u, form in forms.items()]
            self._problem.require_bound(run, [(run.initial, {ANCHOR: level}), *W])
        self.optimum = self._problem.optimum(-1, unit, solve, roughly=start is not None)

    def proved(self) -> tuple[Certificate, list[RestBound]] | None:
        """The certificate with about that floor, and the bound on any W at the start."""
        if (point := self.optimum.point()) is None or not point[OBJECTIVE]:
            return None
        values = {**self._certificate.values, **dict.fromkeys(self._sought, ZERO)}
        values |= self._problem.named(point, Unknown) | {FLOOR: point[OBJECTIVE]}
        bounds = (
            [RestBound(self._start[2], self._problem.named(point, Place))] if self._start else []
        )
        return replace(self._certificate, values=values), bounds
