"""The passages of a proof as one text. No number is rounded, so a long one gets a name."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from string.templatelib import Interpolation, Template

from ctlyap.algebra.numbers import short
from ctlyap.language.as_latex import as_latex
from ctlyap.language.tree import Node, name, node, stored
from ctlyap.proof.layout import Display, Identity, Paragraph, Passage, sentence

_LONGEST_NUMBER = 28
_NUMBER = re.compile(r"(?<![\w./^])[0-9]+/[0-9]+(?![\w.^])|(?<![\w.])[0-9][0-9.]*(e[-+]?[0-9]+)?")
"""A fraction that stands as one factor, or else a decimal."""


@dataclass(frozen=True)
class _Numbers:
    """The values of some names, each on a line of its own."""

    values: dict[str, str]

    def _lines(self) -> Iterator[tuple[str, str, str]]:
        for own, exact in self.values.items():
            yield own, short(float(Fraction(exact))), exact

    def text(self) -> str:
        """Unbroken, so that a number can be copied."""
        lines = (f"      {own} = {exact} (about {near})" for own, near, exact in self._lines())
        return "\n".join(["    where", *lines])

    def latex(self) -> str:
        """In small type, with the digits free to break across lines."""
        lines = []
        for own, near, exact in self._lines():
            digits = re.sub(
                r"[0-9]{5}(?=[0-9/])", r"\g<0>\\allowbreak ", as_latex(node("number", exact))
            )
            lines.append(f"${as_latex(name(own))} = {digits} \\approx {as_latex(stored(near))}$")
        body = ",\\\\\n".join(lines)
        return f"\\begin{{quote}}\\raggedright\\footnotesize\nwhere {body}\n\\end{{quote}}"


class _Naming:
    """Calls the long numbers c1, c2, …, but for the names that are taken."""

    def __init__(self, taken: Collection[str]) -> None:
        self._fresh = (own for n in count(1) if (own := f"c{n}") not in taken)
        self._names: dict[str, str] = {}
        self._new: dict[str, str] = {}

    def _name(self, match: re.Match[str]) -> str:
        number = match[0]
        if len(number) <= _LONGEST_NUMBER or number.endswith("..."):
            return number
        if number not in self._names:
            self._names[number] = next(self._fresh)
            self._new[self._names[number]] = number
        return self._names[number]

    def _tree(self, tree: Node) -> Node:
        if tree.kind == "stored":
            return replace(tree, text=_NUMBER.sub(self._name, tree.text))
        return replace(tree, children=tuple(map(self._tree, tree.children)))

    def _piece(self, piece: str | Node) -> str | Node:
        return piece if isinstance(piece, str) else self._tree(piece)

    def passages(self, passage: Passage) -> Iterator[Passage | _Numbers]:
        """The passage with names for its long numbers, and after a formula the new ones' values."""
        match passage:
            case Paragraph(body, heading):
                pieces = list(map(self._piece, sentence(body)))
                yield Paragraph(Template(Interpolation(pieces)), heading)
            case Display(pieces):
                yield Display(list(map(self._piece, pieces)))
            case Identity(left, terms):
                yield Identity(self._tree(left), [(sign, self._tree(term)) for sign, term in terms])
        if self._new and not isinstance(passage, Paragraph):
            yield _Numbers(self._new)
            self._new = {}


def document(passages: Iterable[Passage], taken: Collection[str], latex: bool) -> str:
    """As text, or as the body of a LaTeX document. `taken` has the model's own names."""
    naming = _Naming(taken)
    blocks = [block for passage in passages for block in naming.passages(passage)]
    if not latex:
        return "\n".join(block.text() for block in blocks).strip()
    body = "\n".join(block.latex() for block in blocks).strip()
    return f"\\begin{{sloppypar}}\n{body}\n\\end{{sloppypar}}"
