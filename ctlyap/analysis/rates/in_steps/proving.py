"""From an LMI that is feasible for large k to a certificate for every k, with a small constant."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING
from functools import cached_property, partial

from flint import fmpq

from ctlyap.algebra.digits import to_digits
from ctlyap.algebra.forms import Combination, Linear
from ctlyap.algebra.numbers import ONE, from_float
from ctlyap.algebra.rationals import simple_constant
from ctlyap.algebra.ring import rational
from ctlyap.analysis.rates.in_steps.start import StartLmi
from ctlyap.analysis.rates.in_steps.trial import Speed, Trial
from ctlyap.builders.conditions import FLOOR
from ctlyap.builders.from_rest import Powered, rest_claims
from ctlyap.lmi import sampling
from ctlyap.lmi.asymptotic import ANCHOR, AsymptoticLmi, FreeValues
from ctlyap.lmi.faces import decide
from ctlyap.lmi.margin import Solve
from ctlyap.proof.certificate import Certificate, Stepwise
from ctlyap.proof.verifier import verify

_SLACKS = (1e-3, 0.02, 0.2, 1.0)
_SMALL = 60
"""The variables of a V whose digits are worth a second search, if there are more than `_SHORT`."""
_SHORT = 6
_MOST_ROUNDS = 5


@dataclass(frozen=True)
class Attempt:
    """A proof whose conditions hold from one iterate on."""

    trial: Trial
    speed: Speed
    iterate: int
    from_rest: bool
    solve: Solve

    @cached_property
    def _bound(self) -> Powered:
        trial = self.trial
        growth = rational(trial.growth(self.speed.power))
        return Powered(self.iterate + trial.conditions.lag, self.speed.power, growth, trial.least)

    @cached_property
    def start(self) -> StartLmi:
        """The bounds from rest."""
        trial, s = self.trial, fmpq(self.iterate + 1)
        V = {
            unknown: Combination({k: s ** int(power.p) for power, k in powers.items()})
            / trial.conditions.divisors[unknown]
            for unknown, powers in trial.ansatz.variables.items()
            if unknown.in_function
        }
        template = trial.conditions.template
        claims = rest_claims(trial.setting, template, trial.history, trial.goal, self._bound)
        return StartLmi(list(claims), V, trial.ansatz.count, trial.conditions.unit)

    @property
    def _count(self) -> int:
        """The number of variables."""
        return self.start.count if self.from_rest else self.trial.ansatz.count

    @cached_property
    def _lmi(self) -> AsymptoticLmi | None:
        """It is reduced to its face, if it has a point for large k."""
        lmi = self.trial.lmi(*self.speed)
        if self.from_rest:
            self.start.join(lmi)
        return lmi if self._is_feasible(lmi) else None

    @cached_property
    def least(self) -> float:
        """The least constant that the samples allow; infinite if they seem to allow none."""
        if self._lmi is None or not self.from_rest:
            return math.inf
        samples = self._sampled(self._lmi)
        if not self._is_feasible(samples):
            return math.inf
        found = sampling.least(samples, self.start.constant, self.solve)
        return found if found is not None and found > 0 else math.inf

    @property
    def simple(self) -> fmpq | None:
        """That constant, if it is a simple fraction times a power of the outputs' unit."""
        if self.least == math.inf:
            return None
        return simple_constant(self.least, self.trial.conditions.unit)

    def proof(self) -> Certificate | None:
        """A verified certificate. Samples only suggest its numbers."""
        lmi = self._lmi
        if lmi is None or (self.from_rest and self.least == math.inf):
            return None
        forms = self._with_constants(lmi) if self.from_rest else self._sparse_first(lmi)
        found = next(filter(None, map(self._by_cutting_planes, forms)), None)
        if found and self.trial.ansatz.count <= _SMALL and _digits(found) > _SHORT:
            return min(found, self._with_all_multipliers(lmi, found) or found, key=_digits)
        return found

    def _with_all_multipliers(self, lmi: AsymptoticLmi, found: Certificate) -> Certificate | None:
        """The same terms and constant. With few multipliers, V needs the digits of the model."""
        variables = self.trial.ansatz.variables
        absent = (u for u, value in found.values.items() if u.in_function and not value)
        zeros = [Combination({k: ONE}) for u in absent for k in variables[u].values()]
        if found.stepwise and found.stepwise.from_rest:
            zeros += self._with_constant(found.stepwise.from_rest.constant)
        fewer = self._restricted(lmi, zeros)
        return self._by_cutting_planes(fewer) if fewer else None

    def _with_constant(self, constant: fmpq) -> list[Linear]:
        return [Combination({self.start.constant: ONE, ANCHOR: -constant})]

    def _by_cutting_planes(self, lmi: AsymptoticLmi) -> Certificate | None:
        """Where a point fails between the samples, there is one more."""
        start = self.iterate + 1
        values = sampling.first_samples(start)
        for _ in range(_MOST_ROUNDS):
            samples, failures = sampling.sampled(lmi, values), set[fmpq]()
            for point in sampling.inner_points(samples, self.solve):
                value = partial(samples.value, point=point)
                failures = sampling.violations(lmi, value, start)
                if not failures and (found := self._certificate(samples, point)):
                    return found
            if failures <= set(values):
                return None
            values += sorted(failures.difference(values))
        return None

    def _sampled(self, lmi: AsymptoticLmi) -> AsymptoticLmi:
        return sampling.sampled(lmi, sampling.first_samples(self.iterate + 1))

    def _is_feasible(self, lmi: AsymptoticLmi) -> bool:
        return decide(lmi, self.solve, roughly=True).verdict == "feasible"

    def _restricted(self, lmi: AsymptoticLmi, zeros: Iterable[Linear]) -> AsymptoticLmi | None:
        """The LMI with these forms at 0, unless it then has no point for large k or at samples."""
        found = lmi.copy()
        found.impose(zeros)
        has_point = self._is_feasible(found) and self._is_feasible(self._sampled(found))
        return found if has_point else None

    def _with_constants(self, lmi: AsymptoticLmi) -> Iterator[AsymptoticLmi]:
        """With the least constant if that is a simple number; with larger ones; and with any."""
        simple = self.simple
        if simple and (tight := self._restricted(lmi, self._with_constant(simple))):
            yield from self._sparse_first(tight)
            simple = None
        for slack in _SLACKS:
            constant = to_digits(from_float(self.least * (1 + slack)), 3, ROUND_CEILING)
            loose = self._restricted(lmi, self._with_constant(constant))
            if loose is None:
                continue
            zeros = self._unused(loose)
            if simple:  # Its face is easier to find among fewer unknowns.
                yield from filter(
                    None, [self._restricted(lmi, zeros + self._with_constant(simple))]
                )
                simple = None
            yield self._restricted(loose, zeros) or loose
        yield lmi

    def _sparse_first(self, lmi: AsymptoticLmi) -> Iterator[AsymptoticLmi]:
        if self._is_feasible(self._sampled(lmi)):
            yield from filter(None, [self._restricted(lmi, self._unused(lmi)), lmi])

    def _unused(self, lmi: AsymptoticLmi) -> list[Linear]:
        """The variables that the samples can do without: by whole calls, and then one by one."""
        unknowns, zeros = self.trial.ansatz.variables, list[Linear]()
        decrease = self.trial.conditions.template.conditions[1]
        for site in reversed(range(len(decrease.sites))):
            touching = (u for u, place in decrease.places.items() if site in place[1:])
            own = [Combination({k: ONE}) for u in touching for k in unknowns[u].values()]
            if fewer := self._restricted(lmi, own):
                lmi, zeros = fewer, zeros + own

        variables: dict[Hashable, Iterable[int]] = {
            unknown: own.values() for unknown, own in unknowns.items() if unknown != FLOOR
        }
        sized = self._sampled(lmi)
        free = (unknown for unknown in unknowns if unknown.sign == "free")
        for size, unknown in enumerate(free, self._count):
            sized.constraints += sampling.size_constraints(unknown, variables[unknown], size)
        if self.from_rest:
            variables |= {k: [k] for k in self.start.signed}
        idle = sampling.idle(sized, variables, self.solve)
        more = [Combination({k: ONE}) for n, own in variables.items() if n in idle for k in own]
        return zeros + more if self._restricted(lmi, more) else zeros

    def _certificate(self, lmi: AsymptoticLmi, point: FreeValues) -> Certificate | None:
        trial, bound = self.trial, self._bound
        stepwise = Stepwise(
            bound.first,
            growth=bound.growth,
            power=bound.power,
            least=bound.least,
            from_rest=self.start.from_rest(lmi, point) if self.from_rest else None,
        )
        found = Certificate(
            trial.setting,
            decay=self.speed.factor,
            history=trial.history,
            psd=trial.psd,
            values=trial.ansatz.values(lmi, point),
            goal=trial.goal,
            stepwise=stepwise,
        )
        return found if verify(found).status == "proved" else None


def _digits(certificate: Certificate) -> int:
    """Those of the longest number in V."""
    V = " ".join(str(value) for u, value in certificate.values.items() if u.in_function)
    return max(len(number.strip("0")) for number in re.findall("[0-9]+", V + " 0"))
