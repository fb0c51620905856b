"""Vectors and numbers as Lean writes them, and the linear algebra on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from flint import fmpq

from ctlyap.algebra.digits import number_text
from ctlyap.algebra.forms import Combination, Elimination, Linear
from ctlyap.algebra.numbers import ONE

PHASE = "\0"
"""Where the text of a coefficient that cycles has its step."""

type Kind = Literal[
    "zero", "name", "at", "apply", "add", "sub", "neg", "times", "inner", "number", "list"
]
type Index = Callable[[int], str]
"""How the step k + offset is written."""

_ATOMS = ("name", "at", "apply")
_MANY = 10**6
_BINDING = {"add": 1, "sub": 1, "neg": 1, "times": 2, "at": 3, "apply": 3}


class Term(NamedTuple):
    """A vector, a member of the field, or a rational coefficient.

    kind             text               children
    name             a constant
    at               a sequence, at step k + `offset`
    apply            a function         its arguments
    add, sub, neg                       the operands
    times                               a number, and what it multiplies
    inner                               two vectors
    number           as Lean has it
    list                                the directions of a search

    The first three are *atoms*. A number has its `values` through a cycle, from k = 0 on.
    """

    kind: Kind
    text: str = ""
    children: tuple[Term, ...] = ()
    offset: int = 0
    values: tuple[fmpq, ...] = ()

    @property
    def value(self) -> fmpq:
        """That of a number, where k begins a cycle."""
        return self.values[self.offset % len(self.values)]

    def later(self, steps: int) -> Term:
        """The term with k + steps for k."""
        if self.kind == "at" or PHASE in self.text:
            return self._replace(offset=self.offset + steps)
        return self._replace(children=tuple(child.later(steps) for child in self.children))

    def walk(self) -> Iterator[Term]:
        """All the terms in it, innermost first."""
        for child in self.children:
            yield from child.walk()
        yield self

    def offsets(self) -> list[int]:
        """Those of its sequences."""
        return [term.offset for term in self.walk() if term.kind == "at"]

    def linear(self) -> Combination[Term]:
        """The term as a combination of atoms and inner products."""
        match self.kind, self.children:
            case "zero", _:
                return Combination()
            case "add", (left, right):
                return left.linear().add(right.linear())
            case "sub", (left, right):
                return left.linear().add(right.linear(), -1)
            case "neg", (only,):
                return -only.linear()
            case "times", (factor, only):
                return only.linear() * factor.value
        return Combination({self: ONE})

    def operands(self) -> Iterator[Term]:
        """The atoms and inner products that it is written with, even those that cancel."""
        if self.kind in (*_ATOMS, "inner"):
            yield self
        else:
            for child in self.children:
                yield from child.operands()


ZERO_TERM = Term("zero")


def at(sequence: str, offset: int = 0) -> Term:
    """sequence (k + offset)."""
    return Term("at", sequence, offset=offset)


def apply(function: str, *arguments: Term) -> Term:
    """A function's value."""
    return Term("apply", function, arguments)


def number(value: fmpq, text: str | None = None) -> Term:
    """A constant, by default as a numeral."""
    return Term("number", text or number_text(value), values=(value,))


def times(factor: Term, term: Term) -> Term:
    """factor • term."""
    return Term("times", children=(factor, term))


def plus(left: Term, right: Term) -> Term:
    """left + right."""
    return Term("add", children=(left, right))


def minus(left: Term, right: Term) -> Term:
    """left − right."""
    return Term("sub", children=(left, right))


def inner(left: Term, right: Term) -> Term:
    """⟪left, right⟫."""
    return Term("inner", children=(left, right))


def square(vector: Term) -> Term:
    """‖vector‖²."""
    return inner(vector, vector)


def signed_sum(terms: Iterable[tuple[str, Term]]) -> Term:
    """The sum of the terms, each after its sign. Zeros are left out."""
    total = ZERO_TERM
    for sign, term in terms:
        if total == ZERO_TERM:
            total = term if sign == "+" or term == ZERO_TERM else Term("neg", children=(term,))
        elif term != ZERO_TERM:
            total = plus(total, term) if sign == "+" else minus(total, term)
    return total


def weighted_sum(terms: Iterable[tuple[fmpq, Term]]) -> Term:
    """Σ weight • term."""
    return signed_sum(
        ("+" if weight > 0 else "-", term if abs(weight) == 1 else times(number(abs(weight)), term))
        for weight, term in terms
        if weight
    )


def from_k(offset: int) -> str:
    """A step as a statement has it."""
    return f"(k {'+' if offset > 0 else '-'} {abs(offset)})" if offset else "k"


def from_zero(offset: int) -> str:
    """A step, where k = 0."""
    return f"({offset})" if offset < 0 else str(offset)


def operand(text: str) -> str:
    """A number's text, in brackets unless it is one word."""
    return text if not set(text) & set(" +-*/^") else f"({text})"


def written(term: Term, index: Index = from_k, phase: Index | None = None) -> str:
    """A term in Lean. `phase` writes the step of a coefficient, if `index` is not to."""

    def text(term: Term, binding: int = 0) -> str:
        """In brackets, unless it binds at least that tightly."""
        if term.kind == "number":
            plain = term.text.replace(PHASE, (phase or index)(term.offset))
            return operand(plain) if binding else plain
        return f"({bare(term)})" if _BINDING.get(term.kind, 4) < binding else bare(term)

    def bare(term: Term) -> str:
        match term.kind, term.children:
            case "at", _:
                return f"{term.text} {index(term.offset)}"
            case "apply", arguments:
                return " ".join([term.text, *(text(each, 4) for each in arguments)])
            case "add" | "sub", (left, right):
                return f"{text(left)} {'+' if term.kind == 'add' else '-'} {text(right, 2)}"
            case "neg", (only,):
                return f"-{text(only, 3)}"
            case "times", (factor, only):
                return f"{text(factor, 4)} • {text(only, 2)}"
            case "inner", (left, right):
                return f"‖{text(left)}‖²" if left == right else f"⟪{text(left)}, {text(right)}⟫"
            case "list", items:
                return f"[{', '.join(map(text, items))}]"
        return term.text or "0"

    return text(term)


def reflected(term: Term, places: Mapping[Term, int]) -> str:
    """A term as a `Vec` or a `Form` of decision.lean, which knows each atom by its place."""
    if term.kind in _ATOMS:
        return f"(.atom {places[term]})"
    if term.kind == "number":
        return operand(written(term, from_zero))
    parts = [f".{term.kind}", *(reflected(child, places) for child in term.children)]
    return f"({' '.join(parts)})" if term.children else ".zero"


class Relations:
    """Linear equations, each solved for its last atom.

    Terms of sequences come after all other atoms, by their steps. Otherwise the order is that in
    which the atoms were first seen.
    """

    def __init__(self, first: Iterable[Term] = ()) -> None:
        self.atoms: dict[int, Term] = {}
        self._numbers: dict[Term, int] = {}
        self._elimination = Elimination()
        self.count = 0
        for atom in first:
            self.number(atom)

    def number(self, atom: Term) -> int:
        """Its place in the order."""
        if atom not in self._numbers:
            rank = _MANY + atom.offset if atom.kind == "at" else 0
            self._numbers[atom] = place = rank * _MANY + len(self._numbers)
            self.atoms[place] = atom
        return self._numbers[atom]

    def _reduced(self, vector: Term) -> Linear:
        return self._elimination.reduced({self.number(a): c for a, c in vector.linear().items()})

    def impose(self, zero: Term) -> None:
        """Add the next equation. Equation i holds the variable −1 − i, which traces its use."""
        self.count += 1
        form = self._reduced(zero).add({-self.count: ONE})
        if max(form) >= 0:
            self._elimination.impose([form])

    def is_solved(self, atom: Term) -> bool:
        """Whether the equations give it in terms of others."""
        return self.number(atom) in self._elimination.solved

    def normal(self, vector: Term) -> Linear:
        """The vector in the numbers of the free atoms."""
        return Combination({i: c for i, c in self._reduced(vector).items() if i >= 0})

    def used(self, vector: Term) -> set[int]:
        """The equations that bring it to that form."""
        return {-1 - i for i in self._reduced(vector) if i < 0}
