"""Writes the tactics that hand one inequality to `Form.check` of decision.lean."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from ctlyap.algebra.forms import Combination
from ctlyap.algebra.numbers import ZERO
from ctlyap.algebra.ring import rational
from ctlyap.algebra.semidefinite import is_semidefinite
from ctlyap.proof.lean.functions import Site
from ctlyap.proof.lean.terms import Relations, Term, minus, number, operand, reflected

DECIDE = "(by decide +kernel)"


class Equality(NamedTuple):
    """left = right. Without a proof, both apply one function, to arguments that are equal."""

    left: Term
    right: Term
    proof: str = ""


type Fact = Equality | tuple[Site, Site]
"""An equation between numbers, or the two sites of a class's inequality."""


def vectors_in(forms: Iterable[Term], values: bool = True) -> list[Term]:
    """The factors of the inner products in some forms, and the points of their values."""
    parts = (part for form in forms for part in form.operands() if values or part.kind == "inner")
    return list(dict.fromkeys(vector for part in parts for vector in part.children))


def _arguments(call: Term) -> list[Term]:
    return [a for each in call.children for a in (each.children if each.kind == "list" else [each])]


def differences(equalities: Iterable[Equality]) -> list[Term]:
    """Those of the vectors that both sides are applied to."""
    pairs = (zip(_arguments(a), _arguments(b), strict=True) for a, b, _ in equalities)
    return [minus(u, v) for each in pairs for u, v in each if u.kind != "number" and u != v]


class Script:
    """Numbers the atoms, and writes the equations and the inequalities in those numbers."""

    def __init__(
        self,
        text: Callable[[Term], str],
        equations: list[Equality],
        known: list[tuple[fmpq, Fact]],
        gap: Term,
    ) -> None:
        self._text, self._equations, self._known = text, equations, known
        ties = [fact for _, fact in known if isinstance(fact, Equality)]
        pairs = (fact for _, fact in known if not isinstance(fact, Equality))
        self._sites = list(dict.fromkeys(site for pair in pairs for site in pair))
        forms = [gap, *(minus(a, b) for a, b, _ in ties), *(site.value for site in self._sites)]
        zeros = [minus(left, right) for left, right, _ in equations]
        vectors = [*zeros, *vectors_in(forms, values=False)]
        vectors += differences(each for each in (*equations, *ties) if not each.proof)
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
            left_text, right_text = map(self._text, (left, right))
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
            first, *later = map(self._why_equal, left.children, right.children, strict=True)
            proof = f"(congrArg {left.text} {first})"
            proof = f"(congr {proof} {later[0]})" if later else proof
        return f"{self._reflected(left, right)}\n  {proof}"

    def _fact(self, fact: Fact) -> str:
        """The proof that it gives a nonnegative form."""
        if isinstance(fact, Equality):
            return f".of_eq {self._equality(fact)}"
        f, (p, q) = fact[0].function, (f"site{self._sites.index(site)}'" for site in fact)
        if f.L is not None:
            return f"{f.bounds}.interpolation {p} {q}"
        return f"Lemmas.subgradients {f.convex} {p}{'.inside' if fact[0].has_output else ''} {q}"

    def lines(self, left: Term, right: Term) -> Iterator[str]:
        """The tactics."""
        vectors, values = (
            ", ".join(self._text(atom)[1:-1] for atom in atoms)
            for atoms in (self._vectors, self._values)
        )
        yield f"let atoms' : Lemmas.Atoms K E := ⟨\n  [{vectors}],\n  [{values}]⟩"
        yield "have zeros' : Lemmas.Zeros atoms' [] := .nil"
        for equation in self._equations:
            yield f"have zeros' := zeros'.and {self._equality(equation)}"
            self._so_far.impose(minus(equation.left, equation.right))
        for i, site in enumerate(self._sites):
            f, parts = site.function, map(self._reflected, (site.point, site.output, site.value))
            outputs = f.outputs if site.has_output else f"fun x' _ => {f.domain} x'"
            claim = f"Lemmas.Site.On atoms' {f.name} ({outputs}) ⟨{', '.join(parts)}⟩"
            yield f"have site{i}' : {claim} :=\n  ⟨{site.proof}, rfl⟩"
        yield "have known' : Lemmas.Nonneg atoms' .zero := .zero"
        for weight, fact in self._known:
            yield f"have known' := known'.plus {operand(number(weight).text)} ({self._fact(fact)})"
        sides = "\n  ".join(map(self._reflected, (left, right)))
        yield f"exact zeros'.le {len(self._vectors)}\n  {sides}\n  known' {DECIDE}"
