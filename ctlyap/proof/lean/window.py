"""The proof of one inequality, on a few consecutive steps.

The method's equations at those steps are linear in their atoms. The inequality holds if, less some
multiples of known inequalities, it is a sum of squares wherever the equations hold. Lean decides
that by `Form.check`. This file finds the equations that are needed, and decides it beforehand.
"""

from collections.abc import Iterable, Iterator, Mapping

from flint import fmpq

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import HALF
from ctlyap.algebra.ring import rational
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.method import Equation, Method
from ctlyap.proof.lean.refusal import NOT_RESTATED, Refusal
from ctlyap.proof.lean.script import DECIDE, Equality, Fact, Script, differences, vectors_in
from ctlyap.proof.lean.terms import (
    Relations,
    Term,
    apply,
    from_zero,
    inner,
    minus,
    number,
    plus,
    square,
    times,
    written,
)


class Window:
    """The equations at some steps from k on, or from 0 on, and the inequalities that are known."""

    def __init__(self, method: Method, steps: range, start: list[Equation] | None = None) -> None:
        """The method begins at the first of the steps. With a `start` from rest, k is 0."""
        self.method, self.steps, self._from_start = method, steps, start is not None
        self._relations = Relations()
        self._equations: list[Equality] = []
        self._calls: dict[Term, None] = {}
        self._closed = 0, 0
        """The numbers of equations and of calls when equal calls were last looked for."""
        self._known: list[tuple[fmpq, Fact]] = []
        """Each with its multiplier."""
        for name, left, right in (method.optimality, *method.constants.values(), *(start or ())):
            self._add(Equality(left, right, name))
        firsts = method.first_steps(self._from_start)
        for step in range(steps.start - method.reach, steps.stop):
            for equation, first in zip(method.equations, firsts, strict=True):
                if step >= steps.start + first:
                    self._add_at(equation, step, " (by omega)")
            for equation in method.definitions:
                self._add_at(equation, step, "")

    def index(self, offset: int) -> str:
        """A step, in the form that the tactic `reindex` gives it."""
        return from_zero(offset) if self._from_start else f"(k + {offset})"

    def text(self, term: Term) -> str:
        """A term in that form, in brackets."""
        return f"({written(term, self.index, from_zero)})"

    @property
    def _cycles(self) -> list[str]:
        """The facts that each coefficient is at k + i what it is at i."""
        count = 0 if self._from_start else len(self.method.coefficients.cycles)
        return [f"cycle{i}'" for i in range(count)]

    def instance(self, hypothesis: str, step: int, bound: str) -> str:
        """The proof of a hypothesis at one step."""
        taken = f"have h' := {hypothesis} {self.index(step)}{bound}"
        return f"(by {taken}; reindex [{', '.join(self._cycles)}] at h'; exact h')"

    def _add_at(self, equation: Equation, step: int, bound: str) -> None:
        name, left, right = equation
        self._add(Equality(left.later(step), right.later(step), self.instance(name, step, bound)))

    def _add(self, equation: Equality) -> None:
        zero = minus(equation.left, equation.right)
        self._equations.append(equation)
        self._relations.impose(zero)
        self._notice(zero)

    def _notice(self, term: Term) -> None:
        """Record the calls of oracles in a term, with the equations that they obey."""
        for call in term.walk():
            if call.kind == "apply" and call not in self._calls:
                self._calls[call] = None
                for equation in self._laws(call):
                    self._add(equation)

    def _laws(self, call: Term) -> Iterator[Equality]:
        """A smooth function's prox is an implicit step. With μ = L its gradient is linear."""
        for f in self.method.functions.values():
            arguments = " ".join(map(self.text, call.children))
            if call.text == f.prox and f.L is not None:
                size, start = call.children
                proof = f"({f.bounds}.prox {f.minimises} {arguments} {DECIDE})"
                yield Equality(plus(call, times(size, apply(f.grad, call))), start, proof)
            if call.text == f.grad and f.mu == f.L:
                move = times(number(f.mu), minus(call.children[0], f.solution.point))
                proof = f"({f.bounds}.linear {arguments} {f.solution.point.text})"
                yield Equality(minus(call, f.solution.output), move, proof)

    def _meaning(self, term: Term) -> object:
        """What equal arguments have in common."""
        if term.kind == "number":
            return term.value
        if term.kind == "list":
            return tuple(map(self._meaning, term.children))
        return frozenset(self._relations.normal(term).items())

    def _call_meaning(self, call: Term) -> object:
        return call.text, tuple(map(self._meaning, call.children))

    def _close(self) -> None:
        """Equate the calls of one oracle at equal points, until no more follow."""
        while self._closed != (size := (len(self._equations), len(self._calls))):
            self._closed = size
            first: dict[object, Term] = {}
            for call in list(self._calls):
                other = first.setdefault(self._call_meaning(call), call)
                if self._relations.normal(minus(call, other)):
                    self._add(Equality(call, other))

    def are_equal(self, left: Term, right: Term) -> bool:
        """Whether the equations make two vectors equal."""
        self._notice(minus(left, right))
        self._close()
        return not self._relations.normal(minus(left, right))

    def equal(self, point: Term, candidates: Iterable[Term]) -> Term | None:
        """The first candidate that they make equal to the point."""
        return next((each for each in candidates if self.are_equal(each, point)), None)

    def calls(self, oracle: str) -> list[Term]:
        """Those of one oracle."""
        return [call for call in self._calls if call.text == oracle]

    def use(self, weight: fmpq, fact: Fact) -> None:
        """Add a multiple of left − right = 0, or of the inequality between two sites."""
        if isinstance(fact, Equality) and weight < 0:
            proof = fact.proof and f"{fact.proof}.symm"
            weight, fact = -weight, Equality(fact.right, fact.left, proof)
        if weight:
            self._known.append((weight, fact))

    def _remainder(self, gap: Term) -> Combination[Term]:
        """The gap less what is known, in values and inner products."""
        total = gap.linear()
        for weight, fact in self._known:
            form = minus(fact.left, fact.right) if isinstance(fact, Equality) else _between(*fact)
            total.add(form.linear(), -weight)
        return total

    def proof(
        self, left: Term, right: Term, functions: Mapping[str, Term], unfold: Iterable[str]
    ) -> list[str]:
        """The tactics that prove left ≤ right. The facts in `unfold` define the `functions`."""
        left, right = _unfolded(left, functions), _unfolded(right, functions)
        gap = minus(right, left)
        remainder = self._remainder(gap)
        for vector in vectors_in([gap, *remainder]):
            self._notice(vector)
        self._close()
        first: dict[object, Term] = {}
        for value, weight in remainder.items():
            if value.kind == "apply":
                other = first.setdefault(self._call_meaning(value), value)
                if other != value:
                    self.use(rational(weight), Equality(value, other))

        remainder = self._remainder(gap)
        ties = [fact for _, fact in self._known if isinstance(fact, Equality) and not fact.proof]
        equations = self._needed([*vectors_in(remainder, values=False), *differences(ties)])
        script = Script(self.text, equations, self._known, gap)
        if not script.is_nonnegative(remainder):
            raise Refusal(NOT_RESTATED)
        lengths = zip(self._cycles, self.method.coefficients.cycles.items(), strict=False)
        return [
            *(
                f"have {fact} : ∀ i', {name} (k + i') = {name} i' := "
                f"Lemmas.cycle_shift {length} (by omega) rfl"
                for fact, (name, length) in lengths
            ),
            f"reindex [{', '.join([*unfold, *self._cycles])}]",
            *script.lines(left, right),
        ]

    def _needed(self, vectors: list[Term]) -> list[Equality]:
        """The equations that bring these vectors to normal form, and those that they rest on."""
        found: set[int] = set()
        while more := {i for vector in vectors for i in self._relations.used(vector)} - found:
            found |= more
            vectors = differences(self._equations[i] for i in more if not self._equations[i].proof)
        return [self._equations[i] for i in sorted(found)]


def _unfolded(form: Term, functions: Mapping[str, Term]) -> Term:
    if form.kind == "at" and form.text in functions:
        return functions[form.text].later(form.offset)
    return form._replace(children=tuple(_unfolded(child, functions) for child in form.children))


def _between(p: Site, q: Site) -> Term:
    """What `Smooth.interpolation`, or `subgradients`, says is ≥ 0."""
    mu, L, move = p.function.mu, p.function.L, minus(p.point, q.point)
    gap = minus(minus(p.value, q.value), inner(q.output, move))
    gap = minus(gap, times(number(mu / 2, "μ/2"), square(move)))
    if L is None or mu == L:
        return gap
    excess = minus(minus(p.output, q.output), times(number(mu, "μ"), move))
    return minus(gap, times(number(HALF / (L - mu), "1/2(L − μ)"), square(excess)))
