"""The one expression tree. The grammar reads it, and `as_text` and `as_latex` print it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctlyap.errors import ModelError
from ctlyap.language.as_text import as_text

MAX_DEPTH = 100


@dataclass(frozen=True, slots=True)
class Node:
    """One node of an expression.

    kind          text                                    children
    number, name  its spelling
    sum           + or - for each child                   the terms
    product       * or / for each child, or a space       the factors
                  where they stand side by side
    power                                                 the base and the exponent
    primed        the primes                              what is differentiated
    index         the name of a sequence                  the step
    call          the name of a function                  the arguments
    norm, inner                                           one vector, or two
    equation                                              the two sides

    The grammar yields only those. A formula that is built to be printed may also have:

    stored        an expression as a certificate spells it
    brackets                                              what they enclose
    applied                                               x' and t, or f + g and a point
    star                                                  x or f, for x* or f*
    expectation                                           a random quantity
    relation      =, >, <= or >=                          the two sides
    list                                                  the items
    """

    kind: str
    text: str
    children: tuple[Node, ...]
    position: int
    depth: int
    bracketed: bool = False
    """Whether it stood in brackets of its own."""
    bare_root: bool = False
    """Whether it is a √ with no brackets about its argument."""

    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __str__(self) -> str:
        return as_text(self)


def node(kind: str, text: str, *children: Node, position: int = 0) -> Node:
    """A node, with its depth worked out."""
    depth = 1 + max((child.depth for child in children), default=0)
    if depth > MAX_DEPTH:
        raise ModelError(f"an expression is nested more than {MAX_DEPTH} deep")
    return Node(kind, text, children, position, depth)


def name(text: str) -> Node:
    """A variable, a parameter or a function."""
    return node("name", text)


def stored(text: str) -> Node:
    """A number, a coefficient or a vector, as a certificate spells it."""
    return node("stored", text)


def total(terms: Iterable[tuple[str, Node]]) -> Node:
    """The sum of the terms, each after its sign."""
    signed = list(terms)
    if not signed:
        return node("number", "0")
    if len(signed) == 1 and signed[0][0] == "+":
        return signed[0][1]
    return node("sum", "".join(sign for sign, _ in signed), *(term for _, term in signed))


def product(factors: Iterable[tuple[str, Node]]) -> Node:
    """The product of the factors, each after its operator. a*(b/c) is taken as a*b/c."""
    operators, children = "", list[Node]()
    for operator, factor in factors:
        if operator == "*" and factor.kind == "product" and not factor.bracketed:
            operators += factor.text
            children += factor.children
        else:
            operators += operator
            children.append(factor)
    return node("product", operators, *children)


def squared(base: Node) -> Node:
    """base^2."""
    return node("power", "", base, node("number", "2"))
