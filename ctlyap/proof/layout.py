"""Sentences of prose and formulas, and the blocks of a printed proof, in text and in LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from string.templatelib import Template

from ctlyap.checker import statement
from ctlyap.language import tree
from ctlyap.language.as_latex import as_latex, escaped
from ctlyap.language.tree import Node
from ctlyap.proof.text import NO_BREAK, with_whole_factors, wrapped

type Sentence = list[str | Node]
"""Prose and formulas, in the order in which they are read."""

type Passage = Paragraph | Display | Identity

_WIDTH = 100


def sentence(template: Template) -> Sentence:
    """From a t-string, whose fields are formulas, sentences, or else prose."""
    pieces: Sentence = []
    for part in template:
        value = part if isinstance(part, str) else part.value
        if isinstance(value, list):
            pieces += value
        else:
            pieces.append(value if isinstance(value, Node) else str(value))
    return pieces


def joined(separator: str, items: Iterable[Template]) -> Sentence:
    """The items, with prose between them."""
    return [piece for item in items for piece in (separator, *sentence(item))][1:]


def tree_of(formula: statement.Formula | str) -> Node:
    """A formula of the checker, which shares no code with the equation language, as a tree."""
    if isinstance(formula, str):
        return tree.stored(formula)
    children = map(tree_of, formula.children)
    if formula.kind == "product":
        return tree.product(zip(formula.text, children, strict=True))
    return tree.node(formula.kind, formula.text, *children)


def quoted(stated: statement.Sentence) -> Sentence:
    """A sentence of the checker."""
    return [piece if isinstance(piece, str) else tree_of(piece) for piece in stated]


def sentence_text(pieces: Sentence) -> str:
    """On one line."""
    return "".join(map(str, pieces))


def sentence_latex(pieces: Sentence) -> str:
    """With its formulas in mathematics mode, and its prose escaped."""
    return "".join(escaped(p) if isinstance(p, str) else f"${as_latex(p)}$" for p in pieces)


@dataclass(frozen=True)
class Paragraph:
    """Running text, perhaps after a heading such as "Proof."."""

    body: Template
    heading: str = ""

    def text(self) -> str:
        """After an empty line."""
        words = f"{self.heading} {sentence_text(sentence(self.body))}".lstrip()
        return "\n" + wrapped(words, _WIDTH)

    def latex(self) -> str:
        """After an empty line, with the heading in bold."""
        heading = f"\\textbf{{{self.heading}}} " if self.heading else ""
        return f"\n\\noindent {heading}{sentence_latex(sentence(self.body))}"


@dataclass(frozen=True)
class Display:
    """A formula, or a sentence of them, on lines of its own."""

    body: Sentence

    def text(self) -> str:
        """Indented."""
        return _displayed(sentence_text(self.body), indent=4, hanging=8)

    def latex(self) -> str:
        """As a quotation."""
        return _quotation(sentence_latex(self.body))


@dataclass(frozen=True)
class Identity:
    """left = the sum of the signed terms, with a line for each term."""

    left: Node
    terms: list[tuple[str, Node]]

    def _lines(self) -> list[tuple[str, Node]]:
        return [("=", tree.total(self.terms[:1])), *self.terms[1:]]

    def text(self) -> str:
        """Indented."""
        right = (_displayed(f"{sign} {term}", indent=6, hanging=10) for sign, term in self._lines())
        return "\n".join([_displayed(str(self.left), indent=4, hanging=10), *right])

    def latex(self) -> str:
        """As a quotation."""
        right = (f"\\quad ${{}}{sign} {as_latex(term)}$" for sign, term in self._lines())
        return _quotation("\\\\[3pt]\n".join([f"${as_latex(self.left)}$", *right]))


def _displayed(text: str, indent: int, hanging: int) -> str:
    """Broken only before the signs of a sum, and before a clause."""
    joined_up = with_whole_factors(
        re.sub(r" (?!([-+]|for|with|where|taking|each) )", NO_BREAK, text)
    )
    return wrapped(joined_up, _WIDTH, indent, hanging)


def _quotation(body: str) -> str:
    return f"\\begin{{quote}}\\raggedright\n{body}\n\\end{{quote}}"
