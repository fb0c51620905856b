"""The lemmas on one cycle of steps, and the theorem that repeats them."""

from collections.abc import Iterator

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import ONE
from ctlyap.checker import quantities
from ctlyap.proof.lean.conditions import Conditions, Multipliers, exact
from ctlyap.proof.lean.method import Method
from ctlyap.proof.lean.names import Binder
from ctlyap.proof.lean.script import DECIDE
from ctlyap.proof.lean.statement import Statement, binder_lines, indented, wrapped
from ctlyap.proof.lean.terms import (
    ZERO_TERM,
    Term,
    at,
    from_k,
    from_zero,
    number,
    operand,
    plus,
    times,
    written,
)
from ctlyap.proof.lean.window import Window
from ctlyap.proof.theorem import Theorem


class Steps:
    """Each lemma holds whenever k begins a cycle, for a method that begins at any step b' ≤ k."""

    def __init__(self, theorem: Theorem, method: Method, conditions: Conditions) -> None:
        self._theorem, self._method, self._conditions = theorem, method, conditions
        claim, names = theorem["claim"], method.names
        self.rate = number(exact(claim["decay"]), names.new("rate"))
        self.first = int(claim["first"])
        self.since = self.first - quantities.lag(theorem)
        """The k of the measure that V holds at its first step."""
        self.functions = {names.new(claim["function"]): conditions.V}
        if conditions.W is not None:
            self.functions[names.new(theorem["second_stage"]["function"])] = conditions.W
        self.statement = Statement(method, conditions.sites, self.functions)
        self._binders = list(self.statement.hypotheses("b' + {}".format, self.statement.defined))

        self.least = 1 / exact(theorem["lyapunov"]["floor"])
        """The constant in measure ≤ constant·V, before it is rounded up."""
        is_signed = (claim.get("quantity") or {}).get("signed")
        self._constant = self.least if is_signed else exact(claim["constant"])

    def level(self, step: str) -> str:
        """What falls at the rate: V, or the larger of V and W."""
        values = [f"{name} {step}" for name in self.functions]
        return f"max ({values[0]}) ({values[1]})" if values[1:] else values[0]

    def _lemma(self, name: str, window: Window, left: Term, right: Term) -> Iterator[str]:
        sides = " ≤ ".join(written(side, window.index) for side in (left, right))
        yield f"theorem {name} : ∀ k : Int, b' ≤ k → k % ({self._method.period} : Nat) = 0 →"
        yield f"    {sides} := by"
        yield "  intro k _ _"
        yield from indented(window.proof(left, right, self.functions, self.statement.unfold), 2)
        yield ""

    def bound(self, later: int, constant: fmpq, multipliers: Multipliers) -> Iterator[str]:
        """The measure, some steps into a cycle, is at most the constant times V, or times W."""
        conditions = self._conditions
        measure = conditions.measure.later(self.since + later)
        window = conditions.window_with(multipliers, ONE if later else constant)
        if not self._theorem["system"]["outputs"]:  # The one function is a quadratic.
            for weight, site in conditions.values_in(window, measure):
                window.use(weight, (site.function.solution, site))
        level = times(number(constant), at(list(self.functions)[-1], self.first))
        yield from self._lemma(f"bound{later}'", window, measure, level)

    def lemmas(self) -> Iterator[str]:
        """All but the bounds within a cycle."""
        conditions, period = self._conditions, self._method.period
        multipliers = self._theorem["multipliers"]
        V, *others = (at(name, self.first) for name in self.functions)
        positivity = multipliers["second_positivity" if others else "positivity"]
        yield from self.bound(0, self.least, positivity)
        if self._constant != self.least:
            window, measure = conditions.window(), conditions.measure.later(self.since)
            for weight, site in conditions.values_in(window, measure):
                window.use(weight, (site, site.function.solution))
            yield from self._lemma("sign'", window, ZERO_TERM, measure)
        slow = number(self.rate.value ** (2 * period), f"{self.rate.text} ^ (2 * {period})")
        window = conditions.window_with(multipliers["decrease"])
        yield from self._lemma("falls'", window, V.later(period), times(slow, V))
        for W in others:
            s = exact(self._theorem["second_stage"]["decay"])
            fast = number(s ** (2 * period), f"{operand(number_text(s))} ^ (2 * {period})")
            share = number(slow.value - fast.value, f"{slow.text} - {fast.text}")
            window = conditions.window_with(multipliers["second_decrease"])
            level = plus(times(fast, W), times(share, V))
            yield from self._lemma("follows'", window, W.later(period), level)

    def section(self, lemmas: list[str]) -> Iterator[str]:
        """The lemmas under their hypotheses."""
        binders = [binder for binder in (Binder("b'", "Int"), *self._binders) if binder.names]
        yield from ("section", "variable", *indented(binder_lines(binders), 2))
        yield from (f"include {' '.join(binder.names for binder in binders)}", "", *lemmas, "end")

    def _applied(self, lemma: str, start: int) -> str:
        """A lemma at step k, in a theorem that has all its hypotheses."""
        arguments = (
            f"(fun k _ => {names} k (by omega))" if is_bounded else names
            for names, _, is_bounded in self._binders
            if names
        )
        return f"({lemma} {from_zero(start)} {' '.join(arguments)} k a' c')"

    def repeated(
        self, measure: Term, shift: int, start: int, later: int, constant: fmpq
    ) -> Iterator[str]:
        """A proof of measure ≤ constant·rate^e·level, once in each cycle from step `start` on.

        The measure's k is `shift` more than that of the lemmas, and lies `later` into the cycle.
        """
        period, first = self._method.period, self.first
        bound, falls = (self._applied(name, start) for name in (f"bound{later}'", "falls'"))
        if not later and constant != self.least:
            bound = f"(Lemmas.rounded {self._applied("sign'", start)}\n    {bound} {DECIDE})"
        if len(self.functions) > 1:
            bound = f"(Lemmas.le_times_max {DECIDE} {bound})"
            follows = self._applied("follows'", start)
            falls = f"(Lemmas.max_falls {DECIDE} {falls}\n    {follows})"
        steps = (period, start, self.since + shift + later, first, first + period)
        yield f"(Lemmas.geometric (fun k => {written(measure)}) (fun k => {self.level('k')})"
        yield f"  {operand(number_text(constant))} {self.rate.text}"
        yield f"  {' '.join(map(from_zero, steps))} {DECIDE}"
        yield f"  (fun k a' c' => by\n    reindex []\n    exact {bound})"
        yield f"  (fun k a' c' => {falls})"
        yield "  k _ (by omega))"

    def theorem(self, name: str) -> Iterator[str]:
        """The bound in terms of V."""
        period, measure, steps = self._method.period, self._conditions.measure, from_k(-self.since)
        terms = [measure, *map(at, self.functions)]
        cycle = f" {steps} % {period} = 0 →" if period > 1 else ""
        factor = f"{operand(number_text(self._constant))} * {self.rate.text} ^ (2 * {steps})"
        level = self.level(from_zero(self.first))
        yield f"theorem {name}"
        yield from indented(binder_lines(self.statement.hypotheses(str, terms)), 4)
        yield f"    : ∀ k : Int, {self.since} ≤ k →{cycle}"
        yield from indented([wrapped(f"{written(measure)} ≤ ({factor}) • {level} := by")], 6)
        yield from indented(self.statement.introduce_others(terms), 2)
        yield f"  intro k _{' _' if cycle else ''}"
        yield "  exact"
        yield from indented(self.repeated(measure, 0, 0, 0, self._constant), 4)
