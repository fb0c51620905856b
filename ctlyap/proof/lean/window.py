"""The proof of one inequality, on a few consecutive steps.

The method's equations at those steps are linear in their atoms. The inequality holds if, less some
multiples of known inequalities, it is a sum of squares wherever the equations hold. Lean decides
that by `Form.check`. This file finds the equations that are needed, and decides it beforehand.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import HALF, ZERO
from ctlyap.algebra.ring import rational
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.method import Equation, Method
from ctlyap.proof.lean.refusal import NOT_RESTATED, refusal
from ctlyap.proof.lean.terms import (
    Relations,
    Term,
    apply,
    from_zero,
    inner,
    minus,
    number,
    operand,
    plus,
    reflected,
    square,
    times,
    written,
)

DECIDE = "(by decide +kernel)"


class Equality(NamedTuple):
    """left = right. Without a proof, both apply one function, to arguments that are equal."""

    left: Term
    right: Term
    proof: str = ""


class Window:
    """The equations at some steps from k on, or from 0 on, and the inequalities that are known."""

    def __init__(self, method: Method, steps: range, from_start: bool = False) -> None:
        self.method, self.steps, self._from_start = method, steps, from_start
        self._relations = Relations()
        self._equations: list[Equality] = []
        self._calls: dict[Term, None] = {}
        self._closed = 0, 0
        """The numbers of equations and of calls when equal calls were last looked for."""
        self._known: list[tuple[fmpq, Equality | tuple[Site, Site]]] = []
        """Multipliers, each with an equation between numbers, or the two sites of an inequality."""
        for name, left, right in (method.optimality, *method.constants.values()):
            self._add(Equality(left, right, name))
        for step in steps:
            for equation in method.equations:
                self._add_at(equation, step, " (by omega)")
        for step in range(steps.start - method.reach, steps.stop):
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

    def use(self, weight: fmpq, fact: Equality | tuple[Site, Site]) -> None:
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
        for vector in _vectors([gap, *remainder]):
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
        equations = self._needed([*_vectors(remainder, values=False), *_differences(ties)])
        script = _Script(self, equations, self._known, gap)
        if not script.is_nonnegative(remainder):
            raise refusal(NOT_RESTATED)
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
            vectors = _differences(self._equations[i] for i in more if not self._equations[i].proof)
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


def _vectors(forms: Iterable[Term], values: bool = True) -> list[Term]:
    """The factors of the inner products in some forms, and the points of their values."""
    parts = (part for form in forms for part in form.operands() if values or part.kind == "inner")
    return list(dict.fromkeys(vector for part in parts for vector in part.children))


def _arguments(call: Term) -> list[Term]:
    return [a for each in call.children for a in (each.children if each.kind == "list" else [each])]


def _differences(equalities: Iterable[Equality]) -> list[Term]:
    """Those of the vectors that both sides are applied to."""
    pairs = (zip(_arguments(a), _arguments(b), strict=True) for a, b, _ in equalities)
    return [minus(u, v) for each in pairs for u, v in each if u.kind != "number" and u != v]


class _Script:
    """Numbers the atoms, and writes the equations and the inequalities in those numbers."""

    def __init__(
        self,
        window: Window,
        equations: list[Equality],
        known: list[tuple[fmpq, Equality | tuple[Site, Site]]],
        gap: Term,
    ) -> None:
        self._window, self._equations, self._known = window, equations, known
        ties = [fact for _, fact in known if isinstance(fact, Equality)]
        pairs = (fact for _, fact in known if not isinstance(fact, Equality))
        self._sites = list(dict.fromkeys(site for pair in pairs for site in pair))
        forms = [gap, *(minus(a, b) for a, b, _ in ties), *(site.value for site in self._sites)]
        zeros = [minus(left, right) for left, right, _ in equations]
        vectors = [*zeros, *_vectors(forms, values=False)]
        vectors += _differences(each for each in (*equations, *ties) if not each.proof)
        vectors += [vector for site in self._sites for vector in (site.point, site.output)]
        atoms = dict.fromkeys(atom for vector in vectors for atom in vector.operands())

        # Lean removes the atoms in order. Those that the equations give must come first, and with
        # the latest variables first the equations stay short.
        self._relations = relations = Relations(atoms)
        for zero in zeros:
            relations.impose(zero)
        self._vectors = sorted(atoms, key=lambda a: (relations.is_solved(a), relations.number(a)))
        self._vectors.reverse()
        self._so_far = Relations(atoms)
        """The equations that have been written. Lean lists the latest first."""
        parts = (part for form in forms for part in form.operands())
        self._values = list(dict.fromkeys(part for part in parts if part.kind != "inner"))
        self._places = {a: i for each in (self._vectors, self._values) for i, a in enumerate(each)}

    def is_nonnegative(self, form: Combination[Term]) -> bool:
        """Whether its values cancel, and the equations leave a sum of squares."""
        if any(part.kind != "inner" for part in form):
            return False
        free = [
            self._relations.number(a) for a in self._vectors if not self._relations.is_solved(a)
        ]
        sides = [fmpq_mat(len(form), len(free)) for _ in range(2)]
        for i, (product, weight) in enumerate(form.items()):
            for side, vector, factor in zip(sides, product.children, (weight, 1), strict=True):
                row = self._relations.normal(vector)
                for j, atom in enumerate(free):
                    side[i, j] = rational(row.get(atom, ZERO) * factor)
        half = sides[0].transpose() * sides[1]
        return is_semidefinite(half + half.transpose())

    def _reflected(self, *terms: Term) -> str:
        return " ".join(reflected(term, self._places) for term in terms)

    def _why_equal(self, left: Term, right: Term) -> str:
        """For two arguments of a function."""
        if left == right:
            return "rfl"
        if left.kind == "number":
            left_text, right_text = map(self._window.text, (left, right))
            return f"(show ({left_text} : Rat) = {right_text} from {DECIDE})"
        if left.kind != "list":
            places = sorted(
                self._so_far.count - 1 - i for i in self._so_far.used(minus(left, right))
            )
            sides = f"{len(self._vectors)} {self._reflected(left, right)}"
            return f"((zeros'.only {places}).eq {sides} {DECIDE})"
        proof = "(rfl : ([] : List E) = [])"
        for u, v in reversed(list(zip(left.children, right.children, strict=True))):
            proof = f"(congr (congrArg List.cons {self._why_equal(u, v)}) {proof})"
        return proof

    def _equality(self, equality: Equality) -> str:
        """Both sides, and the proof."""
        left, right, proof = equality
        if not proof:
            first, *later = map(self._why_equal, left.children, right.children)
            proof = f"(congrArg {left.text} {first})"
            proof = f"(congr {proof} {later[0]})" if later else proof
        return f"{self._reflected(left, right)}\n  {proof}"

    def lines(self, left: Term, right: Term) -> Iterator[str]:
        """The tactics."""
        vectors, values = (
            ", ".join(self._window.text(atom)[1:-1] for atom in atoms)
            for atoms in (self._vectors, self._values)
        )
        yield f"let atoms' : Lemmas.Atoms K E := ⟨\n  [{vectors}],\n  [{values}]⟩"
        yield "have zeros' : Lemmas.Zeros atoms' [] := .nil"
        for equation in self._equations:
            yield f"have zeros' := zeros'.and {self._equality(equation)}"
            self._so_far.impose(minus(equation.left, equation.right))
        for i, site in enumerate(self._sites):
            f, parts = site.function, map(self._reflected, (site.point, site.output, site.value))
            claim = f"Lemmas.Site.On atoms' {f.name} {f.outputs} ⟨{', '.join(parts)}⟩"
            yield f"have site{i}' : {claim} :=\n  ⟨{site.proof}, rfl⟩"
        yield "have known' : Lemmas.Nonneg atoms' .zero := .zero"
        for weight, fact in self._known:
            if isinstance(fact, Equality):
                proof = f".of_eq {self._equality(fact)}"
            else:
                f, sites = fact[0].function, (f"site{self._sites.index(site)}'" for site in fact)
                rule = (
                    f"Lemmas.subgradients {f.convex}"
                    if f.L is None
                    else f"{f.bounds}.interpolation"
                )
                proof = " ".join([rule, *sites])
            yield f"have known' := known'.plus {operand(number(weight).text)} ({proof})"
        sides = "\n  ".join(map(self._reflected, (left, right)))
        yield f"exact zeros'.le {len(self._vectors)}\n  {sides}\n  known' {DECIDE}"
