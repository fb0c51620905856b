"""The last step of a printed proof of a linear rate or a flow: its constant from rest."""

from collections.abc import Iterator

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import ONE
from ctlyap.checker import rest_sentence
from ctlyap.language.tree import Node, name, node, stored
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.derivation_from_rest import identities
from ctlyap.proof.horizon.text import multiplied
from ctlyap.proof.layout import Display, Paragraph, Passage, quoted, tree_of
from ctlyap.proof.rest_bound import runs_of
from ctlyap.proof.theorem import Theorem
from ctlyap.proof.written import relation


def claim_from_rest(theorem: Theorem) -> Iterator[Passage]:
    """What the claim adds to the bound in terms of V."""
    yield Paragraph(t"Let it start {quoted(rest_sentence.start_sentence(theorem))}. Then also")
    yield Display(quoted(rest_sentence.bound_sentence(theorem)))


class ConstantSteps:
    """The bounds of proof/rest_bound.py. `measure` is the name of m in m[k]."""

    def __init__(self, certificate: Certificate, theorem: Theorem, measure: str) -> None:
        assert certificate.rest_bound is not None
        self._certificate, self._theorem, self._measure = certificate, theorem, measure
        self._bounds = bounds = certificate.rest_bound
        self._whole = certificate.setting.from_rest
        self._runs = runs_of(certificate, bounds.step)
        keys = [key for key in ("claim", "second_stage") if key in theorem]
        self._functions: list[str] = [theorem[key]["function"] for key in keys]

    def rules(self) -> set[str]:
        """The names of the inequalities that they use."""
        runs, bounds = self._runs, self._bounds
        pairs = zip(
            [*runs.starts, *runs.early, *runs.between, runs.sign],
            [*bounds.starts, *bounds.early, *bounds.between, bounds.sign],
            strict=True,
        )
        return {multiplied(self._whole, run, p).text for run, b in pairs for p in b.multipliers}

    def _at(self, function: str, step: int) -> Node:
        if self._certificate.setting.system.discrete:
            return stored(f"{function}[{step}]")
        return node("call", function, stored("0"))

    def passages(self, number: int) -> Iterator[Passage]:
        """The identities, as step `number`."""
        certificate, runs, bounds = self._certificate, self._runs, self._bounds
        prose = t"From rest, each term on the right is nonnegative too. Substitute the start"
        if bounds.early or bounds.between:
            m = stored(f"{self._measure}[k]")
            prose += t", with {m} for the measure at iterate {name('k')}"
        yield Paragraph(prose + t", and expand both sides.", heading=f"Step {number}.")
        initial = tree_of(rest_sentence.level(self._theorem))
        names = [self._at(function, bounds.step) for function in self._functions]
        names += [self._at(self._measure, n) for n in range(1, 1 + len(bounds.early))]
        bounded = zip([*runs.starts, *runs.early], bounds.starts + bounds.early, names, strict=True)
        claims = [(run, bound, initial, [(ONE, quantity)]) for run, bound, quantity in bounded]
        if certificate.setting.initial not in (None, "distance"):
            claims.append((runs.sign, bounds.sign, initial, []))
        yield from identities(self._whole, self._theorem, claims)
        if bounds.between:
            yield Paragraph(t"Within a cycle, with its steps counted from 0 and from any state,")
            level = self._at(self._functions[-1], certificate.history)
            pairs = zip(runs.between, bounds.between, strict=True)
            claims = [
                (run, bound, level, [(ONE, self._at(self._measure, n))])
                for n, (run, bound) in enumerate(pairs, certificate.history - certificate.lag + 1)
            ]
            yield from identities(self._whole, self._theorem, claims)
        yield self._conclusion()

    def _conclusion(self) -> Paragraph:
        bounds, claim = self._bounds, self._theorem["claim"]
        prose = t"With that, the argument for the first bound gives the second"
        if claim["weight"] is not None and bounds.least != 1:
            share = stored(number_text(bounds.least))
            prose += t", since its weight is at least {share} times that of the second"
        if self._theorem["system"]["discrete"] and bounds.step != int(claim["first"]):
            prose += t", if it begins at {relation(name('k'), '=', stored(str(bounds.step)))}"
        return Paragraph(prose + t".")
