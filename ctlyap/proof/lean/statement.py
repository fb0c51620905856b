"""The hypotheses of a theorem about one method, and their layout."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping

from ctlyap.proof.lean.method import Equation, Method
from ctlyap.proof.lean.names import Binder, comment
from ctlyap.proof.lean.sites import Sites
from ctlyap.proof.lean.terms import ZERO_TERM, Term, at, written

_WIDTH = 92


def indented(lines: Iterable[str], depth: int) -> Iterator[str]:
    """Each line moved to the right."""
    return (textwrap.indent(line, " " * depth) for line in lines)


def wrapped(line: str) -> str:
    """A long formula or comment on several lines, broken between its terms."""
    if line.startswith("--"):
        return textwrap.fill(line, _WIDTH, subsequent_indent="-- ", break_long_words=False)
    terms, depth = [""], 0
    for piece in re.split(r"(?= [-+] | ≤ (?!k →))", line):
        if depth <= line.startswith("("):
            terms.append("")
        terms[-1] += piece
        depth += sum(map(piece.count, "(⟪[")) - sum(map(piece.count, ")⟫]"))
        depth += piece.count("‖") - 2 * piece.count("‖²")
    lines = [""]
    for term in terms:
        if lines[-1] and len(lines[-1]) + len(term) > _WIDTH:
            lines.append("   ")
        lines[-1] += term
    return "\n".join(lines)


def binder_lines(binders: Iterable[Binder]) -> Iterator[str]:
    """One to a line, but variables share theirs."""
    line = ""
    for names, text, _ in binders:
        own = f"({names} : {text})" if names else comment(text)
        is_variable = bool(names and re.fullmatch(r"((Int|Rat|List E|E) → )*(E|K|Prop)", text))
        if line and not is_variable:
            yield line
            line = ""
        if is_variable:
            line = f"{line} {own}".lstrip()
        else:
            yield wrapped(own)
    if line:
        yield line


class Statement:
    """States the classes, the solution and the method, and defines whatever else a theorem holds.

    Make it once everything has been translated. `functions` has V, and any W, at step k.
    """

    def __init__(self, method: Method, sites: Sites, functions: Mapping[str, Term]) -> None:
        self._method, self._sites, self._functions = method, sites, functions
        names = method.names
        self._points = names.new("p"), names.new("q")
        own = [Equation(names.new(f"{V}_def"), at(V), form) for V, form in functions.items()]
        self.unfold = [equation.name for equation in own]
        """The hypotheses that define the functions."""
        definitions = (*method.definitions, *method.constants.values(), *own)
        self._definitions = {equation.left.text: equation for equation in definitions}

    @property
    def defined(self) -> list[Term]:
        """Every name that has a definition."""
        return [equation.left for equation in self._definitions.values()]

    def _needed(self, terms: Iterable[Term]) -> list[Equation]:
        """The definitions that some terms rest on, each after those that it uses."""
        found: dict[str, Equation] = {}
        seen: set[str] = set()

        def visit(term: Term) -> None:
            for name in (part.text for part in term.walk() if part.kind in ("at", "name")):
                if name in self._definitions and name not in seen:
                    seen.add(name)
                    visit(self._definitions[name].right)
                    found[name] = self._definitions[name]

        for term in terms:
            visit(term)
        return list(found.values())

    def _in_hypotheses(self) -> list[Term]:
        return [*(equation.zero for equation in self._method.equations), *self._sites.assumed]

    def _definition(self, equation: Equation) -> tuple[Binder, Binder]:
        """The name with its type, and the equation."""
        name, left, right = equation
        meaning = f"{written(left)} = {written(right)}"
        if left.kind == "name":
            return Binder(left.text, "E"), Binder(name, meaning)
        values = "K" if left.text in self._functions else "E"
        return Binder(left.text, f"Int → {values}"), Binder(name, f"∀ k : Int, {meaning}")

    def hypotheses(
        self, since: Callable[[int], str], terms: Iterable[Term], from_rest: bool = False
    ) -> Iterator[Binder]:
        """All of them, for a theorem about these terms. `since` writes a step of the method."""
        method, functions = self._method, self._method.functions.values()
        for f in functions:
            yield from f.hypotheses(*self._points)
        if method.has_search:
            (f,) = functions
            yield Binder(method.search, "E → List E → E")
            yield Binder(method.search_minimises, f"IsSearch {f.name} {method.search}")
        yield Binder("", f"{method.solution.text} minimises {' + '.join(method.functions)}.")
        yield Binder(method.solution.text, "E")
        for f in functions:
            yield from f.at_solution()
        if method.optimality.left != ZERO_TERM:
            yield Binder(method.optimality.name, f"{written(method.optimality.left)} = 0")

        own = self._in_hypotheses()
        definitions = self._needed([*own, *terms])
        parts = (part for term in (*own, *(d.right for d in definitions)) for part in term.walk())
        sequences = {part.text for part in parts if part.kind == "at"}
        sequences -= self._definitions.keys() - {d.left.text for d in self._needed(own)}
        yield Binder("", "The method.")
        yield Binder(" ".join(sorted(sequences)), "Int → E")
        firsts = method.first_steps(from_rest)
        for (name, left, right), first in zip(method.equations, firsts, strict=True):
            claim = f"∀ k : Int, {since(first)} ≤ k → {written(left)} = {written(right)}"
            yield Binder(name, claim, is_bounded=True)
        yield from self._sites.hypotheses(since)
        if definitions:
            yield Binder("", "Definitions.")
        for equation in definitions:
            variable, meaning = self._definition(equation)
            yield from [meaning] if variable.names in sequences else [variable, meaning]

    def introduce_others(self, terms: Iterable[Term]) -> Iterator[str]:
        """The tactics that define the names which a theorem about these terms does not state."""
        stated = self._needed([*self._in_hypotheses(), *terms])
        for equation in self._needed(self.defined):
            if equation not in stated:
                (name, kind, _), (fact, meaning, _) = self._definition(equation)
                proof = "rfl" if equation.left.kind == "name" else "fun _ => rfl"
                yield wrapped(f"obtain ⟨{name}, {fact}⟩ : ∃ {name} : {kind}, {meaning} :=")
                yield f"  ⟨_, {proof}⟩"
