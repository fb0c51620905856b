"""The text of a formula as a tree.

    sum      = product {("+" | "-") product}
    product  = signed {("*" | "/") signed}
    signed   = ("+" | "-") signed | atom [index] ["^" signed]
    index    = "[k" [("+" | "-") numeral] "]"
    atom     = numeral | name | ["sqrt" | "exp" | "log"] "(" sum ")"

A name may have primes and an argument, as x' and grad(f, x) do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .algebra import Undecided

_LONGEST = 20_000
_TOKEN = re.compile(
    r"[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"
    r"|(?:sqrt|exp|log)(?=\()"
    r"|[^\W\d]\w*'*(?:\([^()]*\))?"
    r"|\[k(?:[-+][0-9]{1,3})?\]"
    r"|[^ ]",
    re.DOTALL,
)


class Tree(NamedTuple):
    """An operator, index or function with its operands; or without any, a numeral or a name."""

    head: str
    operands: tuple[Tree, ...] = ()

    def nodes(self) -> Iterator[Tree]:
        """Every subtree, each after those inside it."""
        for operand in self.operands:
            yield from operand.nodes()
        yield self


def parse(text: str) -> Tree:
    """The tree, in which −x is 0 − x, and sqrt(x) is x^0.5."""
    if len(text) > _LONGEST:
        raise Undecided(f"a formula is longer than {_LONGEST} characters")
    tokens = ["", *reversed(_TOKEN.findall(text))]  # The next is the last, and "" is the end.
    unreadable = Undecided(f"the formula {text!r:.40} is not read here")

    def take(expected: str) -> None:
        if tokens.pop() != expected:
            raise unreadable

    def sum_() -> Tree:
        tree = product()
        while tokens[-1] in ("+", "-"):
            tree = Tree(tokens.pop(), (tree, product()))
        return tree

    def product() -> Tree:
        tree = signed()
        while tokens[-1] in ("*", "/"):
            tree = Tree(tokens.pop(), (tree, signed()))
        return tree

    def signed() -> Tree:
        if tokens[-1] in ("+", "-"):
            return Tree(tokens.pop(), (Tree("0"), signed()))
        base = atom()
        if tokens[-1].startswith("[k"):
            base = Tree(tokens.pop(), (base,))
        return Tree(tokens.pop(), (base, signed())) if tokens[-1] == "^" else base

    def atom() -> Tree:
        if tokens[-1] == "(":
            return bracketed()
        token = tokens.pop()
        if token == "sqrt":
            return Tree("^", (bracketed(), Tree("0.5")))
        if token in ("exp", "log"):
            return Tree(token, (bracketed(),))
        if not token[:1].isalnum():
            raise unreadable
        return Tree(token)

    def bracketed() -> Tree:
        take("(")
        tree = sum_()
        take(")")
        return tree

    whole = sum_()
    take("")
    return whole
