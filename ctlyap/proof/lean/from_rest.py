"""The second theorem: measure ≤ C·initial·rate^(2k) for a method that starts at rest.

proof/rest_bound.py says which bounds give that.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ctlyap.algebra.digits import number_text
from ctlyap.checker import quantities
from ctlyap.proof.lean.conditions import Conditions, exact
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.method import Equation, Method
from ctlyap.proof.lean.names import Binder
from ctlyap.proof.lean.refusal import Refusal
from ctlyap.proof.lean.script import DECIDE
from ctlyap.proof.lean.statement import binder_lines, indented, wrapped
from ctlyap.proof.lean.steps import Steps
from ctlyap.proof.lean.terms import (
    ZERO_TERM,
    Term,
    at,
    from_zero,
    number,
    operand,
    signed_sum,
    square,
    times,
    weighted_sum,
    written,
)
from ctlyap.proof.lean.window import Window
from ctlyap.proof.theorem import Theorem

_MOST_CALLS = 7
"""Each step of a cycle needs two inequalities of its own, each on all the steps before it."""


class FromRest:
    """The start and the initial quantity. In their terms k is 0."""

    def __init__(self, theorem: Theorem, method: Method) -> None:
        self._theorem, self._method = theorem, method
        self._rest = rest = theorem["rest_bound"]
        self._whole = rest["method"] or theorem["system"]
        for label in self._whole["outputs"]:
            method.labelled(label)
        self._starts = [method.vector(method.read(text)) for text in rest["state"]["vectors"]]
        self._calls = [
            self._call(name, method.vector(method.read(text)))
            for name, text in rest["state"]["calls"]
        ]
        self._initial = self._initial_quantity()

    def _call(self, name: str, point: Term) -> Site:
        """At the start, a nonsmooth function is only assumed to be finite."""
        f = self._method.functions[name]
        if f.L is not None:
            return f.gradient_at(point)
        proof = self._method.names.new(f"start_in_{f.domain}")
        return Site(f, point, ZERO_TERM, proof, has_output=False)

    def _initial_quantity(self) -> Term:
        method = self._method
        if self._theorem["initial"] in (None, "distance"):
            return signed_sum(("+", square(method.centred(start))) for start in self._starts)
        if self._theorem["initial"] == "value":
            return method.objective(self._starts[0])
        return method.quadratic(method.read(self._rest["initial"]["text"]))

    def _start(self) -> Iterator[Equation]:
        """What each state is at first, unless it is free."""
        method, rest = self._method, self._rest
        basis = [*self._starts, *(call.output for call in self._calls)]
        for label, row in zip(self._whole["states"], rest["state"]["dynamics"], strict=True):
            if label[2] and method.functions[label[2]].L is None:
                raise Refusal("the start holds a subgradient")
            state = method.labelled(label, rest["begins"])
            value = weighted_sum(zip(map(exact, row), basis, strict=True))
            if state != value:
                yield Equation(method.names.new("at_rest"), state, value)

    def lemmas(self, steps: Steps) -> Iterator[str]:
        """The bounds within a cycle."""
        if (
            self._rest["between"]
            and self._method.period * len(self._whole["outputs"]) > _MOST_CALLS
        ):
            raise Refusal(f"Lean would take long on a cycle of over {_MOST_CALLS} oracle calls")
        for later, bound in enumerate(self._rest["between"], 1):
            yield from steps.bound(later, exact(bound["constant"]), bound["multipliers"])

    def theorem(self, name: str, steps: Steps, conditions: Conditions) -> Iterator[str]:
        """Its statement and its proof."""
        rest, start = self._rest, list(self._start())
        shift = quantities.measured(self._theorem)[1]
        measure = conditions.measure.later(-shift)
        terms = [measure, self._initial, *(equation.zero for equation in start)]
        binders = list(
            steps.statement.hypotheses(lambda k: str(rest["begins"] + k), terms, from_rest=True)
        )
        assumed = [
            Binder(fact, f"{written(left, from_zero)} = {written(right, from_zero)}")
            for fact, left, right in start
        ]
        assumed += [
            Binder(call.proof, f"{call.function.domain} ({written(call.point, from_zero)})")
            for call in self._calls
            if not call.has_output
        ]
        if assumed:
            binders += [Binder("", "The method starts at rest."), *assumed]
        factor = f"{operand(rest['constant'])} * {steps.rate.text} ^ (2 * k)"
        bound = written(times(Term("number", factor), self._initial), from_zero)
        yield f"theorem {name}"
        yield from indented(binder_lines(binders), 4)
        yield "    : ∀ k : Int, 1 ≤ k →"
        yield from indented([wrapped(f"{written(measure)} ≤ {bound} := by")], 6)
        yield from indented(steps.statement.introduce_others(terms), 2)
        bounded = partial(self._bounded, steps, conditions, start)
        yield from indented(bounded("sign_at_rest'", ZERO_TERM, rest["sign"]), 2)
        for i, (V, own) in enumerate(zip(steps.functions, rest["starts"], strict=True)):
            yield from indented(bounded(f"start{i}'", at(V, rest["step"]), own), 2)
        for n, own in enumerate(rest["early"], 1):
            yield from indented(bounded(f"early{n}'", measure.later(n), own), 2)
        yield from indented(self._cases(steps, measure, shift), 2)

    def _bounded(
        self,
        steps: Steps,
        conditions: Conditions,
        start: list[Equation],
        name: str,
        quantity: Term,
        bound: dict[str, Any],
    ) -> Iterator[str]:
        """quantity ≤ constant·initial."""
        begins, calls = self._rest["begins"], self._calls
        last = self._rest["step"] + 2 + self._method.reach
        window = Window(self._method, range(begins, last), start)

        def site(place: int) -> Site:
            if place < len(calls):
                return calls[place]
            return conditions.site(window, self._whole["outputs"], begins, place - len(calls))

        multipliers = [  # On a run from rest, an orthogonality has the opposite sign.
            [rule, *places, str(-exact(weight)) if rule == "orthogonality" else weight]
            for rule, *places, weight in bound["multipliers"]
        ]
        conditions.use(window, multipliers, site, self._whole["searches"])
        level = times(number(exact(bound["constant"])), self._initial)
        yield f"have {name} : {window.text(quantity)} ≤ {window.text(level)} := by"
        yield from indented(
            window.proof(quantity, level, steps.functions, steps.statement.unfold), 2
        )

    def _cases(self, steps: Steps, measure: Term, shift: int) -> Iterator[str]:
        """Each early iterate, and then each place in the cycle."""
        rest, period = self._rest, self._method.period
        begin = rest["step"] - steps.first
        first = begin + steps.since + shift
        level = operand(number_text(max(exact(bound["constant"]) for bound in rest["starts"])))
        yield f"have initial' := Lemmas.nonneg_of_times sign_at_rest' {DECIDE}"
        starts = [
            f"(Lemmas.times_mono (C := {level}) initial' start{i}' {DECIDE})"
            for i in range(len(steps.functions))
        ]
        yield f"have level' := {'Lemmas.max_le ' if starts[1:] else ''}{' '.join(starts)}"
        cases = [f"k = {n}" for n in range(1, first)]
        cases += [
            f"{n} ≤ k ∧ (k - {from_zero(n)}) % {period} = 0" for n in range(first, first + period)
        ]
        yield "intro k _"
        yield f"rcases (by omega : {' ∨ '.join(cases)}) with {' | '.join(["case'"] * len(cases))}"
        for n in range(1, first):
            yield f"· subst case'; exact Lemmas.times_mono initial' early{n}' {DECIDE}"
        constants = [steps.least, *(exact(bound["constant"]) for bound in rest["between"])]
        for later, constant in enumerate(constants):
            yield f"· exact Lemmas.by_initial (k := k) {from_zero(first + later)} initial' level'"
            yield from indented(steps.repeated(measure, shift, begin, later, constant), 4)
            yield f"    {DECIDE}"
