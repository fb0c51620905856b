"""The last steps of a printed proof in k: from rest to V's first step. `FromRest` lists them."""

from collections.abc import Iterable, Iterator, Sequence

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import DIGITS, ONE
from ctlyap.builders.from_rest import Powered, rest_claims
from ctlyap.builders.horizon.run import Run
from ctlyap.checker.horizon.statement import initial
from ctlyap.checker.notation import raised, times
from ctlyap.checker.rest_words import as_horizon
from ctlyap.language.tree import Node, name, stored
from ctlyap.model.setting import Setting
from ctlyap.model.system import fresh_names
from ctlyap.proof.certificate import Certificate, RestBound
from ctlyap.proof.horizon.text import multiplied, sum_of_squares
from ctlyap.proof.layout import Identity, Paragraph, Passage, tree_of
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import Term, on_remainder, relation, signed, weighted_sum


def identities(
    setting: Setting,
    theorem: Theorem,
    claims: Iterable[tuple[Run, RestBound, Node, Sequence[Term]]],
) -> Iterator[Passage]:
    """For each run, bound, level and quantity: constant·level − quantity, as nonnegative terms."""
    R, has_remainder = name(next(fresh_names("R", setting.echo.names))), False
    for run, bound, level, quantity in claims:
        left = [(bound.constant, level), *((-c, term) for c, term in quantity)]
        right: list[Term] = [(c, multiplied(setting, run, p)) for p, c in bound.multipliers.items()]
        form = run.remainder(*bound)
        # The run has a sequence's irrational terms rounded, so they have no exact squares.
        is_rounded = "sequence" in theorem["system"] and any(
            len(str(c)) > DIGITS / 2 for c in form.values()
        )
        squares = None if is_rounded else sum_of_squares(theorem, run, form)
        has_remainder |= squares is None
        yield Identity(
            weighted_sum(left), signed(right + ([(ONE, R)] if squares is None else squares))
        )
    if has_remainder:
        yield on_remainder(R)


class RestSteps:
    """The bounds from rest of a verified certificate. `measure` is the name of m in m[k]."""

    def __init__(self, certificate: Certificate, theorem: Theorem, measure: str) -> None:
        stepwise, setting = certificate.stepwise, certificate.setting
        assert stepwise and stepwise.from_rest and setting.sequences
        self._certificate, self._theorem, self._stepwise = certificate, theorem, stepwise
        self._measure, self._rest = measure, stepwise.from_rest
        self._V = stored(f"{theorem['claim']['function']}[{stepwise.first}]")
        powered = Powered(stepwise.first, stepwise.power, stepwise.growth, stepwise.least)
        template = certificate.inequalities.template
        claims = rest_claims(setting, template, certificate.history, certificate.goal, powered)
        V = {u: setting.sequences.at(c, stepwise.first) for u, c in certificate.values.items()}
        bounds = (self._rest.start, *self._rest.early, self._rest.sign)
        self._runs = [(c.with_values(V), bound) for c, bound in zip(claims, bounds, strict=True)]

    def rules(self) -> set[str]:
        """The names of the inequalities that they use."""
        setting = self._certificate.setting
        pairs = ((run, place) for run, bound in self._runs for place in bound.multipliers)
        return {multiplied(setting, run, place).text for run, place in pairs}

    def _measures(self, n: int) -> list[Term]:
        """m[n]; or for the best iterate, Σ w[j]·m[j] up to n."""
        if self._certificate.goal != "best":
            return [(ONE, stored(f"{self._measure}[{n}]"))]
        p = int(self._stepwise.power)
        weights = {j: fmpq(j**p - (j - 1) ** p) for j in range(1, n + 1)}
        return [(weight, stored(f"{self._measure}[{j}]")) for j, weight in weights.items()]

    def _quantities(self) -> list[list[Term]]:
        """What each bound is about."""
        count = len(self._rest.early)
        terms: list[Term] = [(ONE, self._V)]
        if self._certificate.goal == "best":
            terms += [(c * self._stepwise.least, m) for c, m in self._measures(count)]
        return [terms, *map(self._measures, range(1, count + 1)), []]

    def passages(self, number: int) -> Iterator[Passage]:
        """The identities, as step `number`."""
        prose = t"From rest, each term on the right is nonnegative too. Substitute the first steps"
        if self._rest.early:
            prose += (
                t", with {stored(f'{self._measure}[k]')} for the measure at iterate {name('k')}"
            )
        yield Paragraph(prose + t", and expand both sides.", heading=f"Step {number}.")
        setting, level = self._certificate.setting, tree_of(initial(as_horizon(self._theorem)))
        claims = [
            (run, bound, level, quantity)
            for (run, bound), quantity in zip(self._runs, self._quantities(), strict=True)
            if quantity or setting.initial not in (None, "distance")  # A distance is nonnegative.
        ]
        yield from identities(setting, self._theorem, claims)
        yield self._conclusion(number)

    def _conclusion(self, number: int) -> Paragraph:
        stepwise, first = self._stepwise, _from(self._certificate.bounded_from)
        p, a = (number_text(value) for value in (stepwise.power, stepwise.least))
        total = tree_of(times(a, raised("k", p)))
        if self._certificate.goal == "best":
            return Paragraph(
                t"Add the sum of step 2 to the first identity of step {number}. The weights of "
                t"the measures up to iterate {name('k')} add up to {total}, and the best measure "
                t"is at most their weighted mean. "
                t"That is the claim for {first}{self._early(number)}."
            )
        degree = number_text(stepwise.power + stepwise.growth)
        floor = tree_of(times(a, raised("k", degree)))
        return Paragraph(
            t"In step 1 the weight of the measure at iterate {name('k')} is at least {floor}, and "
            t"step {number} bounds {self._V}. That is the claim for {first}{self._early(number)}."
        )

    def _early(self, number: int) -> str:
        return f", and step {number} has it for each earlier iterate" if self._rest.early else ""


def _from(iterate: int) -> Node:
    return relation(name("k"), ">=", stored(str(iterate)))
