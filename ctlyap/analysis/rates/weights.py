"""The fastest weight ω(t) for which a flow has a V made of sums of powers.

Leading terms decide a rate, since they outweigh the rest from some time on. Sums of squares then
find a V that holds from t = 0 if there is one, and partial sums one that holds from a later time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import sympy as sp
from flint import fmpq

from ctlyap.algebra.field import Field
from ctlyap.algebra.numbers import ONE, ZERO
from ctlyap.algebra.rationals import near, simplest
from ctlyap.builders.ansatz import Ansatz
from ctlyap.builders.build import build
from ctlyap.builders.conditions import Unknown
from ctlyap.builders.family import aligned
from ctlyap.builders.noise import affordable, ito_terms
from ctlyap.builders.powers import Powers
from ctlyap.lmi.asymptotic import (
    AsymptoticLmi,
    Entry,
)
from ctlyap.lmi.bisection import Edge, largest_feasible
from ctlyap.lmi.faces import decide, is_plainly_infeasible
from ctlyap.lmi.halfline import by_partial_sums, by_squares
from ctlyap.lmi.margin import Solve, Verdict
from ctlyap.model.classes import Component
from ctlyap.model.setting import Setting
from ctlyap.proof.certificate import Certificate, Timing
from ctlyap.proof.verifier import verify

LEAST_RATE = fmpq(1, 10**6)
"""Slower weights are not looked for."""
_MOST_VARIABLES = 450
_LATER = (1, 3, 10, 100, 10**4, 10**8)


class Form(NamedTuple):
    """One family of functions. `quiet` is a power that the noise's terms must stay below."""

    setting: Setting
    ansatz: Ansatz
    quiet: fmpq | None = None

    def lmi(self, theta: fmpq) -> AsymptoticLmi:
        """The conditions at the rate θ."""
        lmi, limit = self.ansatz.lmi(theta), self.quiet
        if limit is not None:
            lmi.impose(form for e in self.noise() for power, form in e.items() if power >= limit)
        return lmi

    def noise(self) -> Iterator[Entry]:
        """Each term that Itô's formula adds, over ω and but for its denominator."""
        for terms, _ in ito_terms(self.setting, self.ansatz.template):
            entry: Entry = {}
            for unknown, c in terms.items():
                self.ansatz.entry(unknown, Powers(self.ansatz.base.fraction(c)[0]), entry)
            yield entry


class Weight(NamedTuple):
    """The best rate found for one clock, and the forms that may attain it, simplest first."""

    forms: list[Form]
    edge: Edge
    noise: fmpq | None
    """The power of the noise's largest term, over ω."""

    @property
    def exponents(self) -> tuple[float, float]:
        """The powers of s at which the bias and the variance fall."""
        ansatz, theta = self.forms[0].ansatz, float(self.edge.best or 0)
        bias = math.inf if ansatz.clock > ansatz.base.slope - 1 else theta
        return bias, math.inf if self.noise is None else min(bias, float(ansatz.clock - self.noise))


@dataclass
class WeightSearch:
    """The search for one setting. `unsure` records a probe that decided nothing."""

    setting: Setting
    psd: bool
    solve: Solve
    tol: float
    solves: int = 0
    unsure: bool = False
    _faces: dict[tuple[Form, fmpq], tuple[Verdict, AsymptoticLmi]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Convexity alone is tried first: what it proves needs no constant, and often no t0."""
        setting, components = self.setting, self.setting.components.values()
        settings = [setting]
        self._curved = any(c.mu or c.L or not c.plain for c in components)
        if self._curved and setting.measure == "value" and all(c.convex for c in components):
            convex = {c.name: Component(c.name, False, {"convex": None}, {}) for c in components}
            settings.insert(0, affordable(replace(setting, components=convex)))
        self._forms = []
        for each in settings:
            inequalities = build(each, 0, self.psd)
            inequalities = inequalities._replace(signals=aligned(each, inequalities))
            self._forms.append(
                Form(each, Ansatz(each.system, inequalities, each.measure == "value"))
            )

    def best(self, after: Weight | None = None) -> Weight | None:
        """The fastest weight, if there is any; `after` one, the fastest with less noise."""
        ansatz = self._forms[0].ansatz
        flat = all(c.plain and not c.mu for c in self.setting.components.values())
        # On flat functions, a weight beats every power only if a coefficient does.
        clocks = ansatz.clocks()[-1:] if flat else ansatz.clocks()
        for clock in (c for c in clocks if not after or c <= after.forms[0].ansatz.clock):
            forms = list(self._chosen(clock, after and after.noise))
            best: tuple[Form, Edge] | None = None
            for form in forms:
                theta = best[1].best if best else None
                if theta is None:
                    if self._hopeful(form):
                        best = form, self._edge(form, ONE)
                elif (
                    self._probe(form, more := simplest(theta, theta * (1 + self._slack)))
                    == "feasible"
                ):
                    best = form, self._edge(form, more)
            if best and best[1].best:
                lmi = self._faces[best[0], best[1].best][1]
                powers = [power for entry in best[0].noise() for power in lmi.cleaned(entry)]
                return Weight(forms[forms.index(best[0]) :], best[1], max(powers, default=None))
        return None

    def rules_out_every_rate(self) -> bool:
        """Whether each form that was tried is infeasible at an infinitesimal rate, or even at 0.

        A V for one rate is also one for any slower rate, so that settles those below `LEAST_RATE`.
        """
        epsilon = sp.Dummy("epsilon", positive=True)
        numbers = Field([epsilon])

        def is_positive(number: Any) -> bool:
            """The lowest power of epsilon outweighs the others."""
            ratio = numbers(number)
            return bool(ratio and ratio.top.coeffs()[-1] * ratio.bottom.coeffs()[-1] > 0)

        return all(
            is_plainly_infeasible(form.lmi(cast(fmpq, numbers(epsilon))), is_positive)
            or self._probe(form, ZERO) == "infeasible"
            for form in dict.fromkeys(form for form, _ in list(self._faces))
        )

    @property
    def _slack(self) -> fmpq:
        return near(self.tol, self.tol / 8)

    def _hopeful(self, form: Form) -> bool:
        verdict = self._probe(form, LEAST_RATE)
        return "feasible" in (verdict, verdict == "unknown" and self._probe(form, ONE))

    def _edge(self, form: Form, guess: fmpq) -> Edge:
        return largest_feasible(lambda theta: self._probe(form, theta), self.tol, guess)

    def _chosen(self, clock: fmpq, quiet: fmpq | None) -> Iterator[Form]:
        for setting, ansatz, _ in self._forms:
            curved = self._curved and setting is self.setting
            if clock != ansatz.clocks()[-1] and not curved:
                continue
            defects = ansatz.defects(clock, curved)
            for depth in range(3 if defects else 1):
                chosen = ansatz.chosen(clock, defects, depth)
                if not depth or chosen.count <= _MOST_VARIABLES:
                    yield Form(setting, chosen, quiet)

    def _probe(self, form: Form, theta: fmpq) -> Verdict:
        if (form, theta) not in self._faces:
            lmi = form.lmi(theta)
            face = decide(lmi, self.solve)
            self.solves += face.solves
            self.unsure |= face.verdict == "unknown"
            self._faces[form, theta] = face.verdict, lmi
        return self._faces[form, theta][0]

    def quietest(self) -> Weight | None:
        """The weight whose bias and variance together fall fastest."""
        found = [self.best()]
        while (last := found[-1]) and last.exponents[1] < last.exponents[0] and len(found) < 4:
            found.append(self.best(after=last))
        return max(filter(None, found), key=lambda weight: weight.exponents[1], default=None)

    def proofs(self, weight: Weight) -> Iterator[Certificate]:
        """Verified certificates: the best rate first, and for each rate the earliest start."""
        best = weight.edge.best
        assert best is not None
        forms = [form for form in weight.forms if form.setting is weight.forms[0].setting]
        for theta in (
            best,
            *(near(float(best) * (1 - e), float(best) * e / 2) for e in (1e-5, 1e-2)),
        ):
            for start in (0, *_LATER):
                for form in (f for f in forms if self._probe(f, theta) == "feasible"):
                    yield from self._from(form, theta, start)

    def _from(self, form: Form, theta: fmpq, start: int) -> Iterator[Certificate]:
        lmi, timing = self._faces[form, theta][1], Timing(form.ansatz.scale(theta), fmpq(start))
        values, solves = formulas_from(form.ansatz, lmi, timing.start, self.solve)
        self.solves += solves
        if values is not None:
            certificate = Certificate(form.setting, ZERO, 0, self.psd, values, timing=timing)
            if verify(certificate := moved(certificate, self.setting)).status == "proved":
                yield certificate


def formulas_from(
    ansatz: Ansatz, lmi: AsymptoticLmi, start: fmpq, solve: Solve
) -> tuple[dict[Unknown, Any] | None, int]:
    """Unknowns that meet the LMI at all times after `start`, if found; and the solves taken."""
    offset = ansatz.base.field.offset
    first = 2.718 ** min(float(start), 100) if ansatz.base.slope else float(start + offset)
    finite = None if start or first < 0 else by_squares(lmi, int(first >= 1), ansatz.count)
    if finite is None and first > 0:
        finite = by_partial_sums(lmi, first)
    if finite is None:
        return None, 0
    face = decide(finite.lmi, solve)
    point = face.point(solve) if face.verdict == "feasible" else None
    return ansatz.formulas(finite.lmi, point) if point else None, face.solves


def moved(certificate: Certificate, setting: Setting) -> Certificate:
    """The same numbers for a setting with smaller classes or more values, whose others are 0."""
    unknowns = build(setting, 0, certificate.psd).template.unknowns
    values = {unknown: certificate.values.get(unknown, ZERO) for unknown in unknowns}
    return replace(certificate, setting=setting, values=values)
