"""The Lean file: shared definitions and lemmas, and then the theorem about one method."""

import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from importlib import resources
from typing import TYPE_CHECKING

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.numbers import ONE
from ctlyap.checker import quantities
from ctlyap.errors import ModelError
from ctlyap.proof.certificate import Certificate
from ctlyap.proof.lean.conditions import Conditions, exact
from ctlyap.proof.lean.method import Method
from ctlyap.proof.lean.names import comment
from ctlyap.proof.lean.refusal import covered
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
from ctlyap.proof.lean.window import DECIDE, Window
from ctlyap.proof.theorem import Theorem, theorem_of
from ctlyap.proof.verifier import verify

if TYPE_CHECKING:
    from ctlyap.proof.horizon.certificate import HorizonCertificate

_SHARED = ("definitions", "decision", "classes", "induction")
_WIDTH = 100
_PREFACE = """\
-- A theorem for Lean 4, written by ctlyap. Check it with `lean FILE.lean`; it needs no library.
-- To know what it says, read the definitions in part 1 and the statement in part 3.
"""


def lean_proof(certificate: Certificate | HorizonCertificate) -> str:
    """A self-contained Lean 4 file that proves a method's geometric rate on convex functions.

    Any other certificate is refused with a `ModelError` that says why.
    """
    certificate = covered(certificate)
    if (verdict := verify(certificate)).status != "proved":
        raise ModelError(f"this certificate proves nothing: {verdict.reason}")
    file = _File(theorem_of(certificate), Method(certificate.setting))
    own = "\n".join(file.lines())
    return f"{_PREFACE}\n{_shared(file.topics())}end Lemmas\nend\n\n{own}"


def _shared(topics: Collection[str]) -> str:
    """A line `-- § a b` begins a passage that is needed only if a and b are both topics."""
    passages = []
    for name in _SHARED:
        text = (resources.files(__package__) / f"{name}.lean").read_text(encoding="utf-8")
        common, *marked = re.split(r"(?m)^-- § (.*)\n", text)
        pairs = zip(marked[::2], marked[1::2], strict=True)
        passages += [common, *(own for needs, own in pairs if set(needs.split()) <= set(topics))]
    return "".join(passages)


def _indented(lines: Iterable[str], depth: int) -> Iterator[str]:
    for line in lines:
        yield textwrap.indent(line, " " * depth)


def _wrapped(line: str) -> str:
    """A long hypothesis or comment on several lines, broken between its terms."""
    if line.startswith("--"):
        return textwrap.fill(line, _WIDTH - 4, subsequent_indent="-- ", break_long_words=False)
    lines, depth = [""], 0
    for piece in re.split(r"(?= [-+] )", line):
        if lines[-1] and depth <= 1 and len(lines[-1]) + len(piece) > _WIDTH - 24:
            lines.append("   ")
        lines[-1] += piece
        depth += sum(map(piece.count, "(⟪[")) - sum(map(piece.count, ")⟫]"))
        depth += piece.count("‖") - 2 * piece.count("‖²")
    return "\n".join(lines)


class _File:
    """Part 3: the coefficients, and the theorem with its proof."""

    def __init__(self, theorem: Theorem, method: Method) -> None:
        self._theorem, self._method = theorem, method
        self._conditions = conditions = Conditions(theorem, method)
        method.require_period()
        claim, names = theorem["claim"], method.names
        self._rate = number(exact(claim["decay"]), names.new("rate"))
        self._first = int(claim["first"])
        self._since = self._first - quantities.lag(theorem)
        """The iterate whose measure V holds at its first step."""
        self._floor = exact(theorem["lyapunov"]["floor"])
        is_signed = (claim.get("quantity") or {}).get("signed")
        self._constant = number(1 / self._floor if is_signed else exact(claim["constant"]))
        self._functions = {names.new(claim["function"]): conditions.V}
        if conditions.W is not None:
            self._functions[names.new(theorem["second_stage"]["function"])] = conditions.W
        self._unfold = {name: names.new(f"{name}_def") for name in self._functions}
        self._points = names.new("p"), names.new("q")

    def topics(self) -> set[str]:
        """The passages of the shared files that it needs."""
        functions = self._method.functions.values()
        needs = {
            "smooth": any(f.L is not None for f in functions),
            "nonsmooth": any(f.L is None for f in functions),
            "prox": any(f.has_prox for f in functions),
            "search": self._theorem["system"]["searches"],
            "cycle": self._method.coefficients.cycles,
            "stages": self._conditions.W is not None,
        }
        return {topic for topic, is_needed in needs.items() if is_needed}

    def lines(self) -> Iterator[str]:
        """All of part 3."""
        name = self._method.names.new("geometric_rate")
        yield from ("/-! # Part 3: the theorem -/", "", "namespace Method", "")
        yield from map(_wrapped_comment, self._method.coefficients.definitions)
        yield f"def {self._rate.text} : Rat := {number_text(self._rate.value)}"
        yield ""
        yield f"theorem {name}"
        statement = [*self._setting(), *self._definitions(), *self._conclusion()]
        yield from _indented(map(_wrapped, statement), 4)
        yield from _indented(self._proof(), 2)
        yield from ("", "end Method", "", f"#print axioms Method.{name}")

    def _setting(self) -> Iterator[str]:
        """The hypotheses: the classes, the solution and the method."""
        method = self._method
        functions = method.functions.values()
        for f in functions:
            yield from f.hypotheses(*self._points)
        if self._theorem["system"]["searches"]:
            (f,) = functions
            meaning = f"{method.search_minimises} : IsSearch {f.name} {method.search}"
            yield f"({method.search} : E → List E → E) ({meaning})"
        yield comment(f"{method.solution.text} minimises {' + '.join(method.functions)}.")
        yield f"({method.solution.text} : E)"
        for f in functions:
            yield from f.at_solution()
        if method.optimality.left != ZERO_TERM:
            yield f"({method.optimality.name} : {written(method.optimality.left)} = 0)"
        own = self._in_equations()
        yield comment("The method, from any start.")
        yield f"({' '.join(own)} : Int → E)"
        for name, left, right in method.equations:
            yield f"({name} : ∀ k : Int, 0 ≤ k → {written(left)} = {written(right)})"

    def _in_equations(self) -> list[str]:
        """The sequences that the user's equations hold."""
        sides = (side for _, *both in self._method.equations for side in both)
        return sorted({term.text for side in sides for term in side.walk() if term.kind == "at"})

    def _definitions(self) -> Iterator[str]:
        """Hypotheses that only give names."""
        method = self._method
        further = [each.left.text for each in method.definitions]
        further += [each.output.text for each in method.subgradients.values()]
        further = [name for name in dict.fromkeys(further) if name not in self._in_equations()]
        if further:
            yield f"({' '.join(further)} : Int → E)"
        yield from self._conditions.sites.hypotheses()
        if method.definitions or method.constants:
            yield comment("Abbreviations.")
        for name, left, right in method.definitions:
            yield f"({name} : ∀ k : Int, {written(left)} = {written(right)})"
        for name, left, right in method.constants.values():
            yield f"({left.text} : E) ({name} : {left.text} = {written(right)})"
        yield comment(f"The Lyapunov function{'s' if len(self._functions) > 1 else ''}.")
        for name, form in self._functions.items():
            yield f"({name} : Int → K)"
            yield f"({self._unfold[name]} : ∀ k : Int, {name} k = {written(form)})"

    def _level(self, step: str) -> str:
        """What falls at the rate: V, or the larger of V and W."""
        values = [f"{name} {step}" for name in self._functions]
        return f"max ({values[0]}) ({values[1]})" if values[1:] else values[0]

    def _conclusion(self) -> Iterator[str]:
        period, steps = self._method.period, from_k(-self._since)
        cycle = f" {steps} % {period} = 0 →" if period > 1 else ""
        factor = f"{operand(self._constant.text)} * {self._rate.text} ^ (2 * {steps})"
        yield f": ∀ k : Int, {self._since} ≤ k →{cycle}"
        yield f"  {written(self._conditions.measure)}"
        yield f"  ≤ ({factor}) • {self._level(from_zero(self._first))} := by"

    def _lemma(self, name: str, window: Window, left: Term, right: Term) -> Iterator[str]:
        """left ≤ right whenever k begins a cycle."""
        sides = (written(side, window.index) for side in (left, right))
        yield f"have {name} : ∀ k : Int, 0 ≤ k → k % ({self._method.period} : Nat) = 0 →"
        yield f"    {' ≤ '.join(sides)} := by"
        yield "  intro k _ _"
        yield from _indented(window.proof(left, right, self._functions, self._unfold.values()), 2)

    def _proof(self) -> Iterator[str]:
        conditions, first, period = self._conditions, self._first, self._method.period
        V, *others = (at(name, first) for name in self._functions)
        C, rate = self._constant, self._rate
        factor = number(rate.value ** (2 * period), f"{rate.text} ^ (2 * {period})")
        measure = conditions.measure.later(self._since)

        window = conditions.window("second_positivity" if others else "positivity", C.value)
        conditions.with_measure(window, measure, C.value * self._floor - ONE)
        yield from self._lemma("bound'", window, measure, times(C, others[0] if others else V))
        window = conditions.window("decrease")
        yield from self._lemma("falls'", window, V.later(period), times(factor, V))
        bound, falls = "bound' k a' b'", "falls' k a' b'"
        if others:
            (W,), s = others, exact(self._theorem["second_stage"]["decay"])
            fast = number(s ** (2 * period), f"{operand(number_text(s))} ^ (2 * {period})")
            rest = number(factor.value - fast.value, f"{factor.text} - {fast.text}")
            window, level = (
                conditions.window("second_decrease"),
                plus(times(fast, W), times(rest, V)),
            )
            yield from self._lemma("follows'", window, W.later(period), level)
            bound = f"Lemmas.le_times_max {DECIDE} ({bound})"
            falls = f"Lemmas.max_falls {DECIDE} ({falls}) (follows' k a' b')"
        steps = " ".join(map(from_zero, (period, self._since, first, first + period)))
        yield "intros"
        yield f"refine Lemmas.geometric (fun k => {written(conditions.measure)})"
        yield f"  (fun k => {self._level('k')}) {operand(C.text)} {rate.text} {steps} {DECIDE}"
        yield f"  (fun k a' b' => by reindex []; exact {bound})"
        yield f"  (fun k a' b' => {falls}) _ _ (by omega)"


def _wrapped_comment(line: str) -> str:
    return _wrapped(line) if line.startswith("--") else line
